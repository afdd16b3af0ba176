"""Tissue built from real images, in which two types are known not to interact."""

import dataclasses
import math
from collections.abc import Hashable
from typing import Literal

import numpy as np
from scipy.spatial import KDTree

from ..tissue import checks
from ..tissue.arrays import Bools, Floats, Ints, Seed
from ..tissue.cells import ONLY_SAMPLE, Cells
from ..tissue.convert import CellsLike, as_cells
from ..tissue.spatial.neighbours import count_neighbours, index_points
from ..tissue.spatial.spacing import cell_spacing, index_by_spacing
from ..tissue.spatial.windows import EstimatedWindow
from ..tissue.units import Microns, checked_length
from .cohorts import assemble
from .planting import plant_attraction
from .points import BACKGROUND

_REACH = Microns(15)
_PAINT_REACH = 2.0  # in cell spacings; stops a cell beside a hole from painting the whole hole


def from_pilot(
    pilot: CellsLike,
    a: Hashable,
    b: Hashable,
    *,
    n_patients: int = 1,
    images_per_patient: int = 1,
    strength: float = 0.0,
    reach: float = _REACH,
    mix: Literal["paint", "overlay", "union"] = "paint",
    move: bool = True,
    min_cells: int = 1,
    rng: Seed = None,
) -> Cells:
    """A cohort in which each patient has a host's tissue and another patient's pattern of `a`.

    The donor's image is turned, reflected and moved at random (unless `move=False`), so even one
    image can be its own donor. The host's own `a` cells become "other". Then attraction is
    planted as by `plant_attraction`; `strength=0` is the null. `reach` is in µm by default.

    - `mix="paint"`: host cells other than `b` become `a` where the nearest donor cell is one.
      Cells stay packed as they really were.
    - `mix="overlay"`: the donor's `a` cells are added.
    - `mix="union"`: all the donor's cells are added, its `b` as "other".

    Hosts need `min_cells` of `b` and donors as many of `a`. No host is used twice until all have
    been used.
    """
    cells, rng = as_cells(pilot, marks=()), np.random.default_rng(rng)
    reach = checked_length("reach", reach, cells) if strength else reach
    checks.whole("n_patients", n_patients)
    checks.whole("images_per_patient", images_per_patient)
    checks.one_of("mix", mix, ("paint", "overlay", "union"))
    code_a, code_b = cells.type_code(a, "a"), cells.type_code(b, "b")
    if code_a == code_b:
        raise ValueError(f"a and b must differ, but both are {a!r}.")
    hosts, donors = _eligible(cells, code_b, min_cells), _eligible(cells, code_a, min_cells)
    names = list(hosts)
    turns = [i for _ in range(0, n_patients, len(names)) for i in rng.permutation(len(names))]
    images, settings = [], []
    for host in (names[i] for i in turns[:n_patients]):
        strangers = [name for name in donors if name != host]
        if not strangers and not move:
            raise ValueError("move=False needs a donor other than the host. Pass move=True.")
        donor = strangers[rng.integers(len(strangers))] if strangers else host
        own = [
            np.resize(rng.permutation(samples), images_per_patient)
            for samples in (hosts[host], donors[donor])
        ]
        images.append(
            [_mix(cells, i, j, code_a, code_b, mix, move, rng) for i, j in zip(*own, strict=True)]
        )
        settings.append({"host": host, "donor": donor})
    null = dataclasses.replace(assemble(images, settings, f"pilot {mix}"), unit=cells.unit)
    return plant_attraction(null, a, b, strength=strength, reach=reach, rng=rng)


def _eligible(cells: Cells, code: int, min_cells: int) -> dict[Hashable, list[int]]:
    """Each patient's images that have enough cells of a type."""
    counts = np.bincount(cells.sample_codes[cells.type_codes == code], minlength=len(cells.windows))
    enough = counts >= checks.whole("min_cells", min_cells)
    found = {
        patient: [sample for sample in samples if enough[sample]]
        for patient, samples in cells.samples_by_patient.items()
        if enough[samples].any()
    }
    if not found:
        raise ValueError(
            f"No pilot image has min_cells={min_cells} cells of type {cells.types[code]!r}; "
            f"the most is {counts.max(initial=0)}."
        )
    return found


def _mix(
    cells: Cells,
    host: int,
    donor: int,
    a: int,
    b: int,
    mix: str,
    move: bool,
    rng: np.random.Generator,
) -> Cells:
    types = tuple(dict.fromkeys([*cells.types, BACKGROUND]))
    other = types.index(BACKGROUND)
    if other in (a, b):
        types, other = (*types, f"not {BACKGROUND}"), len(types)
    rows, donor_rows = cells.sample_rows[host], cells.sample_rows[donor]
    x, y, codes = cells.x[rows], cells.y[rows], cells.type_codes[rows]
    codes[codes == a] = other
    donor_x, donor_y, source = _lay_over(cells.x[donor_rows], cells.y[donor_rows], x, y, move, rng)
    donor_codes = cells.type_codes[donor_rows[source]]
    window = cells.windows[cells.samples[host]]
    if mix == "paint":
        codes[_nearest_is(donor_x, donor_y, donor_codes == a, x, y) & (codes != b)] = a
    else:
        added = (donor_codes == a) | (mix == "union")
        donor_codes[donor_codes == b] = other
        x, y = np.append(x, donor_x[added]), np.append(y, donor_y[added])
        codes, window = np.append(codes, donor_codes[added]), EstimatedWindow(x, y)
    truth = {"name": mix, "host": cells.samples[host], "donor": cells.samples[donor]}
    return Cells(x, y, codes, types, np.zeros_like(codes), {ONLY_SAMPLE: window}, truth=truth)


def _lay_over(
    x: Floats, y: Floats, host_x: Floats, host_y: Floats, move: bool, rng: np.random.Generator
) -> tuple[Floats, Floats, Ints]:
    """Tile the host's bounding box with the donor's; also say which donor cell each point is."""
    axes = [x, y] if not move or rng.random() < 0.5 else [y, x]
    source = np.arange(len(x))
    for axis, target in enumerate((host_x, host_y)):
        values = -axes[axis] if move and rng.random() < 0.5 else axes[axis]
        extent = float(np.ptp(target))
        # One typical gap is added, so that cells of opposite edges do not coincide.
        period = float(np.ptp(values) if len(values) else 0) * (1 + 1 / math.sqrt(len(x)))
        period = period or extent or 1.0
        start = (values - values.min(initial=np.inf) + move * period * rng.random()) % period
        tiled = start + period * np.arange(int(extent / period) + 1)[:, None]
        copy, kept = np.nonzero(tiled <= extent)
        axes = [each[kept] for each in axes]
        axes[axis], source = target.min() + tiled[copy, kept], source[kept]
    return axes[0], axes[1], source


def _nearest_is(donor_x: Floats, donor_y: Floats, chosen: Bools, x: Floats, y: Floats) -> Bools:
    """Whether the nearest donor cell to each (x, y) is a chosen one, and is close."""
    result = np.zeros(len(x), np.bool_)
    reach = _PAINT_REACH * cell_spacing(index_by_spacing(donor_x, donor_y)) if len(donor_x) else 0
    if reach > 0:
        index = index_points(donor_x[chosen], donor_y[chosen], reach)
        close = np.flatnonzero(count_neighbours(index, x, y, reach))
        tree = KDTree(np.column_stack([donor_x, donor_y]), balanced_tree=False, compact_nodes=False)
        result[close] = chosen[tree.query(np.column_stack([x[close], y[close]]))[1]]
    return result
