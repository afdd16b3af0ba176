"""The simulations that the built-in studies of neighbourhoods name."""

from typing import Any

import numpy as np

from .. import simulate
from ..tissue.cells import Cells


def signalling_tissue(
    rng: np.random.Generator, n_patients: int, tissue: str = "clustered", **expression: Any
) -> Cells:
    """A named tissue with a ligand in "A" and a receptor in "B"."""
    cells = simulate.scenario(tissue, n_patients=n_patients, rng=rng)
    return simulate.add_ligand_receptor(cells, "A", "B", rng=rng, **expression)


def responders(
    rng: np.random.Generator,
    strength: float,
    n_patients: int,
    responder_share: float = 0.1,
    **tissue: Any,
) -> Cells:
    """Two groups of `n_patients`. Only responders have attraction, and they may have more cells."""
    groups = {"responder": {"strength": strength, "share": responder_share}, "stable": {}}
    return simulate.grouped_cohort(
        lambda rng, **own: simulate.scenario(rng=rng, **tissue, **own),
        groups,
        n_patients=n_patients,
        rng=rng,
    )


def zoned_tissue(
    rng: np.random.Generator, enrichment: float, n_patients: int, tissue: str = "clustered"
) -> Cells:
    """The catalogue's "zones: `tissue`". "A" is 1 + `enrichment` times as dense in the "core"."""
    return simulate.scenario(
        f"zones: {tissue}", strength=enrichment, n_patients=n_patients, rng=rng
    )
