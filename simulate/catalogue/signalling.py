"""Tissues for the question: do "A" cells with more "ligand" have "B" neighbours with more
"receptor"?"""

from functools import partial
from typing import Any

import numpy as np

from ...tissue.cells import Cells
from ..planting import plant_attraction
from ..signalling import add_ligand_receptor, layered_genes
from .colocalisation import TISSUES as BASES
from .tissue import Design, Tissue, alike_images, asking

_QUESTION = "ligand-receptor"
# The types attract each other, so that a test must tell signalling from mere nearness.
_RECRUITED = 0.3


def expressing(
    base: Tissue, words: str = "each gene varies smoothly", name: str = "", **expression: Any
) -> Tissue:
    """A tissue's cells, with counts of two genes that are independent given the depth."""
    settings = expression or {"field_sd": 0.7}
    return asking(_QUESTION, base, partial(_express, **settings), words, name)


def _express(
    cells: Cells,
    design: Design,
    rng: np.random.Generator,
    patient_loss: float = 0.0,
    **expression: Any,
) -> Cells:
    cells = plant_attraction(cells, "A", "B", strength=_RECRUITED, reach=design.reach, rng=rng)
    cells = add_ligand_receptor(cells, "A", "B", coupling=design.strength, rng=rng, **expression)
    if not patient_loss:
        return cells
    kept = np.exp(-rng.exponential(patient_loss, design.n_patients))
    chance = kept[cells.sample_codes // design.images_per_patient]
    return cells.with_marks(
        **{gene: rng.binomial(cells.marks[gene], chance) for gene in ("ligand", "receptor")}
    )


def _layers(design: Design, rng: np.random.Generator) -> Cells:
    return alike_images(partial(layered_genes, coupling=design.strength), design, rng)


def _as_placed(cells: Cells, design: Design, rng: np.random.Generator) -> Cells:
    return cells


ENTRIES = (
    expressing(BASES["random"], "cells' counts are independent", field_sd=0),
    expressing(BASES["clustered"]),
    expressing(BASES["clustered outline"]),
    expressing(BASES["varying density"], "the genes share a smooth depth", depth_sd=0.7),
    expressing(BASES["packed"], "counts are sparse", mean_count=0.15, depth_sd=0.5),
    expressing(BASES["rare types"]),
    expressing(BASES["patient differences"], "both genes are low in some patients", patient_loss=1),
    expressing(
        BASES["shared clusters"],
        "each gene has high counts, and varies over 100 µm with little noise",
        name="smooth genes",
        field_sd=1,
        scale=100,
        noise=0.1,
        mean_count=30,
    ),
    Tissue(
        "layered genes",
        "random labels on packed cells; each gene varies across layers",
        _QUESTION,
        frozenset({_QUESTION}),
        _layers,
        _as_placed,
        side=600.0,
    ),
)
