"""Tissue built from real images, in which two types are known not to interact."""

import dataclasses
from collections.abc import Hashable
from typing import Literal, TypeAlias

import numpy as np

from ..tissue import checks
from ..tissue.arrays import Floats, Ints, Seed
from ..tissue.cells import Cells
from ..tissue.convert import CellsLike, in_a_plane
from ..tissue.samples import ONLY_SAMPLE
from ..tissue.spatial.windows import EstimatedWindow
from ..tissue.units import Microns, checked_length
from .cohorts import assemble
from .donors import donor_torus, tile_period, type_counts, without_gaps
from .planting import plant_attraction
from .points import BACKGROUND

Mix: TypeAlias = Literal["paint", "overlay", "union"]
MIXES = ("paint", "overlay", "union")
_REACH = Microns(15)


def from_pilot(
    pilot: CellsLike,
    a: Hashable,
    b: Hashable,
    *,
    n_patients: int = 1,
    images_per_patient: int = 1,
    strength: float = 0.0,
    reach: float = _REACH,
    mix: Mix = "paint",
    move: bool = True,
    min_cells: int = 1,
    rng: Seed = None,
) -> Cells:
    """A cohort in which each patient has `a` from one real image and `b` from another.

    Each simulated patient has a host, whose tissue it takes, and a donor, who gives the pattern
    of one type. No host is used twice until all have been used.

    Parameters
    ----------
    pilot
        Real images. Repeated calls are fastest when given the same `Cells`.
    a, b
        The type that is counted, and the type around which it is counted.
    n_patients, images_per_patient
        The cohort's size.
    strength, reach
        Attraction to plant afterwards, as by `plant_attraction`. `reach` is in µm by default.
    mix
        How the two are combined, which decides the reference cells for which the fold is 1.

        - "paint": the host keeps its `a`, and its `b` become "other". Its cells other than `a`
          become `b` where the nearest donor cell is one, each with exactly the same chance. Cells
          stay packed as they were. An exact null for ``reference="others"``; no null for "area",
          since `b` is never painted on `a`.
        - "overlay": the host keeps its `b`, its `a` become "other", and the donor's `a` cells are
          added. A null for "others", but for the image's edge; within about 2% of one for "area".
        - "union": as "overlay", with all the donor's cells added, its `b` as "other". A null for
          "area"; no null for "others", since half of those come from the same image as `a`.
    move
        Whether the donor's image is turned, reflected and moved at random, on a torus. The nulls
        rest on this, and it lets one image be its own donor.
    min_cells
        The fewest cells that an image needs of the type that it gives: with "paint", hosts of `a`
        and donors of `b`; otherwise hosts of `b` and donors of `a`.
    rng
        A seed or generator.

    Returns
    -------
    Cells
        The cohort. ``truth["patients"]`` names each patient's host and donor.
    """
    cells, rng = in_a_plane(pilot, marks=()), np.random.default_rng(rng)
    reach = checked_length("reach", reach, cells) if strength else reach
    checks.whole("n_patients", n_patients)
    checks.whole("images_per_patient", images_per_patient)
    checks.one_of("mix", mix, MIXES)
    code_a, code_b = cells.type_code(a, "a"), cells.type_code(b, "b")
    if code_a == code_b:
        raise ValueError(f"a and b must differ, but both are {a!r}.")
    kept, given = (code_a, code_b) if mix == "paint" else (code_b, code_a)
    hosts = _eligible(cells, kept, min_cells)
    donors = _eligible(cells, given, min_cells)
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
    counts = type_counts(cells)[:, code]
    enough = (counts >= checks.whole("min_cells", min_cells)).tolist()
    found = {
        patient: [sample for sample in samples if enough[sample]]
        for patient, samples in cells.samples_by_patient.items()
        if any(enough[sample] for sample in samples)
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
    window = cells.windows[cells.samples[host]]
    if mix == "paint":
        codes[codes == b] = other
        free = np.flatnonzero(codes != a)
        nearest = donor_torus(cells, donor).nearest_types(x[free], y[free], rng if move else None)
        codes[free[nearest == b]] = b
    else:
        codes[codes == a] = other
        compact = without_gaps(cells.x[donor_rows], cells.y[donor_rows])[:2]
        donor_x, donor_y, source = _lay_over(*compact, x, y, move, rng)
        donor_codes = cells.type_codes[donor_rows[source]]
        added = (donor_codes == a) | (mix == "union")
        if window.is_known:
            added[added] = window.contains(donor_x[added], donor_y[added])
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
        period = tile_period(values, len(x)) or extent or 1.0
        start = (values - values.min(initial=np.inf) + move * period * rng.random()) % period
        tiled = start + period * np.arange(int(extent / period) + 1)[:, None]
        copy, kept = np.nonzero(tiled <= extent)
        axes = [each[kept] for each in axes]
        axes[axis], source = target.min() + tiled[copy, kept], source[kept]
    return axes[0], axes[1], source
