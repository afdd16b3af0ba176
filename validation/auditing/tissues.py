"""The tissues that several kinds of audit share. In each, types "A" and "B" do not interact."""

import dataclasses
import functools
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from ... import simulate
from ...tissue.cells import Cells
from ...tissue.convert import CellsLike, as_cells
from ...tissue.units import MICRONS, require_microns

REACH = 15.0
PATIENTS = "patient differences"
PILOT = "pilot"
_FEWEST_PILOT_CELLS = 20


@dataclass(frozen=True)
class Tissue:
    """`make(rng=…)` gives Cells."""

    description: str
    make: Callable[..., Cells]

    def attracted(self, strength: float, *, rng: np.random.Generator) -> Cells:
        """The tissue with this share of "A" recruited to "B"."""
        cells = self.make(rng=rng)
        return simulate.plant_attraction(cells, "A", "B", strength=strength, reach=REACH, rng=rng)


def hot_and_cold(rng: np.random.Generator) -> Cells:
    """Six patients, in some of whom both types are common."""
    return simulate.cohort(
        functools.partial(simulate.scenario, "random", side=400),
        n_patients=6,
        patient=lambda rng: {"share": 0.03 * 8 ** rng.random()},
        rng=rng,
    )


def _named(tissue: str) -> Tissue:
    return Tissue(simulate.TISSUES[tissue], functools.partial(simulate.scenario, tissue))


TISSUES = {
    "random labels": _named("random"),
    "self-clustering": _named("clustered"),
    "outline and holes": _named("clustered outline"),
    "density gradients": _named("varying density"),
    "packed cells": _named("packed"),
    "rare types": Tissue(
        "random labels, with about 30 cells each of A and B",
        functools.partial(simulate.scenario, "random", share=0.01),
    ),
    PATIENTS: Tissue("six patients with random labels; A and B are common together", hot_and_cold),
}


def pilot_tissue(pilot: CellsLike, types: Sequence[Hashable] | None) -> Tissue:
    """Real images, with one patient's pattern of the first type painted onto another's."""
    cells = as_cells(pilot, marks=())
    if types is None or isinstance(types, str) or len(types) != 2:
        raise ValueError(f"A pilot needs types=(A, B), two of its cell types, not {types!r}.")
    require_microns(cells, "An audit", "Rescale the pilot")
    a, b = (cells.type_code(name, "types") for name in types)
    if a == b:
        raise ValueError(f"types must differ, but both are {types[0]!r}.")
    codes = np.select([cells.type_codes == a, cells.type_codes == b], [0, 1], 2)
    renamed = dataclasses.replace(
        cells, type_codes=codes, types=("A", "B", "other"), marks={}, unit=MICRONS
    )
    make = functools.partial(simulate.from_pilot, renamed, "A", "B", min_cells=_FEWEST_PILOT_CELLS)
    make(rng=0)  # so that a pilot with too few cells is refused now
    return Tissue(f"real images, with {types[0]} (A) painted on, and {types[1]} as B", make)
