"""Entries like the catalogue's, made from real images."""

import dataclasses
from collections.abc import Callable, Hashable, Sequence
from functools import partial

import numpy as np

from ...tissue import checks
from ...tissue.cells import Cells
from ...tissue.convert import CellsLike, in_a_plane
from ...tissue.headers import MICRONS
from ...tissue.units import require_microns
from ..donors import type_counts
from ..pilot import MIXES, Mix, from_pilot
from ..points import BACKGROUND
from .colocalisation import attract
from .marks import marked
from .niches import relabelled
from .signalling import expressing
from .tissue import QUESTIONS, Design, Tissue
from .zones import zoned

_COMMON = 0.1  # the share of the images in which a common type has `min_cells`
_DERIVED: dict[str, Callable[[Tissue], Tissue]] = {
    "zones": zoned,
    "marks": marked,
    "ligand-receptor": expressing,
    "niches": relabelled,
}


def pilot_tissue(
    pilot: CellsLike,
    types: Sequence[Hashable] | None = None,
    *,
    mix: Mix = "paint",
    min_cells: int = 20,
    question: str = "colocalisation",
) -> Tissue:
    """A `Tissue` whose cohorts `from_pilot` makes from real images.

    Its cohorts call the two types "A" and "B", and all the rest "other". ``truth["types"]`` holds
    the pair's real names.

    Parameters
    ----------
    pilot
        Real images, in µm.
    types
        The types to call A and B. By default each cohort draws a pair at random, from the types
        that have `min_cells` in at least a tenth of the images.
    mix, min_cells
        As in `from_pilot`. "paint" is an exact null for colocalisation. "union" is one only for
        ``reference="area"``, which its `keywords` say.
    question
        What the tissue is for. "zones", "marks" and "ligand-receptor" add the catalogue's
        simulated marks to the real cells, and "niches" gives them six types at random.

    Returns
    -------
    Tissue
        Its images have their real size, so `generate` takes no `side`.

    Examples
    --------
    >>> from ecotone import simulate
    >>> pilot = simulate.layered_tissue(n_patients=2, rng=0)
    >>> tissue = simulate.pilot_tissue(pilot, ("T cell", "macrophage"))
    >>> tissue.generate(n_patients=3, rng=0).types
    ('A', 'B', 'other')
    """
    checks.one_of("mix", mix, MIXES)
    checks.one_of("question", question, QUESTIONS)
    cells = in_a_plane(pilot, marks=())
    require_microns(cells, "A pilot tissue", "Rescale the pilot")
    cells = dataclasses.replace(cells, marks={}, truth={}, unit=MICRONS)  # workers get a copy
    checks.whole("min_cells", min_cells)
    if types is None:
        choices = _common_types(cells, min_cells)
        pair = "two common types"
    else:
        choices = _named_types(cells, types)
        pair = f"{choices[0]} (A) and {choices[1]} (B)"
        from_pilot(cells, *choices, mix=mix, min_cells=min_cells, rng=0)  # refuses too few now
    tissue = Tissue(
        "pilot",
        f"real images, with {pair} from different images, mixed by {mix}",
        "colocalisation",
        frozenset({"colocalisation"}),
        partial(_place, cells, choices, types is None, mix, min_cells),
        attract,
        keywords={"reference": "area"} if mix == "union" else {},
        side=None,
    )
    return _DERIVED[question](tissue) if question in _DERIVED else tissue


def _common_types(cells: Cells, min_cells: int) -> tuple[Hashable, ...]:
    n_images = np.sum(type_counts(cells) >= min_cells, axis=0)
    common = n_images / max(len(cells.samples), 1) >= _COMMON
    names = tuple(cells.types[code] for code in np.flatnonzero(common))
    if len(names) < 2:
        raise ValueError(
            f"The pilot has fewer than two types with min_cells={min_cells} cells in a tenth of "
            "its images. Lower min_cells, or name the types."
        )
    return names


def _named_types(cells: Cells, types: Sequence[Hashable]) -> tuple[Hashable, ...]:
    if np.ndim(np.asarray(types, object)) != 1 or len(types) != 2:
        raise ValueError(f"types must be two of the pilot's cell types, not {types!r}.")
    a, b = (cells.types[cells.type_code(name, "types")] for name in types)
    if a == b:
        raise ValueError(f"types must differ, but both are {a!r}.")
    return a, b


def _place(
    pilot: Cells,
    choices: tuple[Hashable, ...],
    at_random: bool,
    mix: Mix,
    min_cells: int,
    design: Design,
    rng: np.random.Generator,
) -> Cells:
    a, b = (choices[i] for i in rng.permutation(len(choices))[:2]) if at_random else choices
    cells = from_pilot(
        pilot,
        a,
        b,
        n_patients=design.n_patients,
        images_per_patient=design.images_per_patient,
        mix=mix,
        min_cells=min_cells,
        rng=rng,
    )
    renamed = np.full(len(cells.types), 2)
    renamed[[cells.type_code(a), cells.type_code(b)]] = 0, 1
    return dataclasses.replace(
        cells,
        type_codes=renamed[cells.type_codes],
        types=("A", "B", BACKGROUND),
        truth={**cells.truth, "planted": (), "types": (a, b)},
    )
