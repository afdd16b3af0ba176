"""Zones of tissue, and types that favour them. Lengths are µm."""

import dataclasses
from collections.abc import Hashable

import numpy as np

from ..tissue import checks
from ..tissue.arrays import Array, Bools, Floats, Seed
from ..tissue.cells import Cells
from .fields import add_field_mark, gaussian_field
from .points import BACKGROUND
from .sheets import sheet, typed_image

_PATCH_SCALE = 80.0
_PATCH_LEVEL = 0.5  # a standard normal field is above this in 31% of the tissue


def broad_gradient(
    *,
    scale: float = 1200.0,
    odds: float = 0.2,
    zone_share: float = 1 / 3,
    side: float = 2400.0,
    spacing: float = 14.0,
    rng: Seed = None,
) -> Cells:
    """A slide with a zone along one edge, and a broad gradient of A that is unrelated to it.

    Parameters
    ----------
    scale
        The scale, in µm, of the Gaussian field that the log odds of A follow.
    odds
        The median odds that a cell is A.
    zone_share
        The share of the slide's height that the zone covers.
    side, spacing
        The slide's side and the distance between neighbouring cells, in µm.
    rng
        A seed or generator.

    Returns
    -------
    Cells
        One image of the types "A" and "other". The mark "zone" is "core" or "margin".
    """
    rng = np.random.default_rng(rng)
    x, y, window = sheet(side, spacing, rng)
    field = gaussian_field(scale, window=window, rng=rng)
    by_type: dict[Hashable, float | Floats] = {
        "A": checks.positive("odds", odds) * np.exp(field(x, y)),
        BACKGROUND: 1.0,
    }
    core = y < checks.number("zone_share", zone_share, 0, 1) * window.ymax
    truth = {"name": "broad gradient", "scale": scale}
    return typed_image(x, y, window, by_type, truth, rng, zone=_zone_names(core))


def with_patchy_zones(cells: Cells, rng: np.random.Generator) -> Cells:
    """Add the mark "zone", whose "core" is patches that are unrelated to the cells."""
    height = add_field_mark(cells, "height", scale=_PATCH_SCALE, rng=rng).marks["height"]
    return cells.with_marks(zone=_zone_names(height > _PATCH_LEVEL))


def enriched_in_core(cells: Cells, strength: float, rng: np.random.Generator) -> Cells:
    """Thin A outside the "core", so that it is 1 + `strength` times as dense inside."""
    if checks.number("strength", strength, 0):
        lucky = rng.random(len(cells)) < 1 / (1 + strength)
        cells = cells.subset((cells.marks["zone"] == "core") | ~cells.is_type("A") | lucky)
    planted = (*cells.truth.get("planted", ()), {"name": "enrichment", "strength": strength})
    return dataclasses.replace(cells, truth={**cells.truth, "planted": planted})


def _zone_names(core: Bools) -> Array:
    return np.array(["margin", "core"]).take(core)
