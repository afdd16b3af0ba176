"""Tissues for the question: is "A" more common where the mark "zone" is "core"?"""

from functools import partial

import numpy as np

from ...tissue.cells import Cells
from ..zones import broad_gradient, enriched_in_core, with_patchy_zones
from .colocalisation import TISSUES as BASES
from .tissue import Design, Tissue, alike_images, asking

_QUESTION = "zones"


def zoned(base: Tissue) -> Tissue:
    """A tissue's cells, under patchy zones that are unrelated to them."""
    return asking(_QUESTION, base, _zone_and_enrich, "a patchy zone covers 30%")


def _enrich(cells: Cells, design: Design, rng: np.random.Generator) -> Cells:
    return enriched_in_core(cells, design.strength, rng)


def _zone_and_enrich(cells: Cells, design: Design, rng: np.random.Generator) -> Cells:
    return _enrich(with_patchy_zones(cells, rng), design, rng)


def _slide(side: float, rng: np.random.Generator) -> Cells:
    return broad_gradient(side=side, scale=side / 2, rng=rng)


ENTRIES = (
    zoned(BASES["random"]),
    zoned(BASES["clustered"]),
    zoned(BASES["clustered outline"]),
    zoned(BASES["varying density"]),
    zoned(BASES["packed"]),
    zoned(BASES["rare types"]),
    zoned(BASES["patient differences"]),
    Tissue(
        "broad gradient",
        "A follows a gradient half as wide as the slide, unrelated to a zone along one edge",
        _QUESTION,
        frozenset({_QUESTION}),
        partial(alike_images, _slide),
        _enrich,
        side=2400.0,
    ),
)
