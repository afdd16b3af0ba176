"""Single images of "A", "B" and "other", in which the shares can be set. Lengths are µm."""

import dataclasses
import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...tissue.arrays import Bools, Floats
from ...tissue.cells import Cells
from ...tissue.spatial.windows import Rectangle, Window
from ..compose import label_by_odds, label_randomly, superpose, thin
from ..fields import gaussian_field
from ..outlines import ragged_window
from ..planting import plant_avoidance
from ..points import BACKGROUND
from ..processes import log_gaussian_cox, matern, poisson, thomas
from ..repulsion import lattice, packed

DENSITY = 3000 / 800**2
_PACKED_DENSITY = 5500 / 800**2
_ENRICHMENT = 5


@dataclass(frozen=True)
class Image:
    """What a tissue's recipe is given: a window, the shares of A and B, and random numbers."""

    window: Window
    shares: dict[str, float]
    rng: np.random.Generator


def random_labels(image: Image) -> Cells:
    sites = poisson(DENSITY, window=image.window, rng=image.rng)
    return label_randomly(sites, image.shares, rng=image.rng)


def _background(image: Image, density: float = DENSITY) -> Cells:
    rest = density * (1 - sum(image.shares.values()))
    return poisson(rest, window=image.window, rng=image.rng)


def clusters(image: Image, density: float = DENSITY, boost: float = 1) -> Cells:
    parts = [
        thomas(
            density * share * boost,
            cluster_size=20,
            scale=20,
            window=image.window,
            cell_type=name,
            rng=image.rng,
        )
        for name, share in image.shares.items()
    ]
    return superpose(*parts, _background(image, density))


def _patchy_odds(image: Image, share: float) -> Callable[[Floats, Floats], Floats]:
    field = gaussian_field(40, window=image.window, rng=image.rng)
    return lambda x, y: share * np.exp(1.5 * field(x, y) - 1.5**2 / 2)


def competing_patches(image: Image) -> Cells:
    sites = lattice(_PACKED_DENSITY, window=image.window, rng=image.rng)
    odds = {name: _patchy_odds(image, share) for name, share in image.shares.items()}
    rest = 1 - sum(image.shares.values())
    return label_by_odds(sites, {**odds, BACKGROUND: rest}, rng=image.rng)


def painted_patches(image: Image) -> Cells:
    """B is painted on the cells that A left, so it takes none from A and is an exact null."""
    sites = lattice(_PACKED_DENSITY, window=image.window, rng=image.rng)
    codes = np.full(len(sites), 2)
    rest = 1.0
    for code, share in enumerate(image.shares.values()):
        rest -= share
        free = np.flatnonzero(codes == 2)
        odds = _patchy_odds(image, share)(sites.x[free], sites.y[free])
        codes[free[image.rng.random(len(free)) * (odds + rest) < odds]] = code
    return dataclasses.replace(sites, type_codes=codes, types=(*image.shares, BACKGROUND))


def in_outline(recipe: Callable[[Image], Cells], image: Image) -> Cells:
    # An outline fills about two thirds of its box, so the box grows to match.
    outline = ragged_window([1.25 * edge for edge in image.window.bounds], rng=image.rng)
    return recipe(dataclasses.replace(image, window=outline))


def varying_density(image: Image) -> Cells:
    field = gaussian_field(100, window=image.window, rng=image.rng)
    dense = clusters(image, 2 * DENSITY)
    return thin(dense, lambda x, y: 1 / (1 + np.exp(-1.5 * field(x, y))), rng=image.rng)


def shared_niche(image: Image, clustered: bool) -> Cells:
    side = image.window.bounds[2]
    radius = 0.275 * side
    centre = image.rng.uniform(radius, side - radius, 2)
    outside = 1 / (1 + (_ENRICHMENT - 1) * math.pi * radius**2 / side**2)

    def in_niche(x: Floats, y: Floats) -> Bools:
        return np.asarray(np.hypot(x - centre[0], y - centre[1]) <= radius)

    def enriched(share: float) -> Callable[[Floats, Floats], Floats]:
        return lambda x, y: share * outside * np.where(in_niche(x, y), _ENRICHMENT, 1)

    if clustered:
        cells = clusters(image, boost=_ENRICHMENT * outside)
        lucky = image.rng.random(len(cells)) < 1 / _ENRICHMENT
        cells = cells.subset(cells.is_type(BACKGROUND) | in_niche(cells.x, cells.y) | lucky)
    else:
        shares = {name: enriched(share) for name, share in image.shares.items()}
        sites = poisson(DENSITY, window=image.window, rng=image.rng)
        cells = label_randomly(sites, shares, rng=image.rng)
    return cells.with_marks(niche=in_niche(cells.x, cells.y).astype(np.int64))


def independent_gradients(image: Image) -> Cells:
    parts = []
    for name, share in image.shares.items():
        field = gaussian_field(image.window.bounds[2] / 2, window=image.window, rng=image.rng)
        dense = poisson(2 * DENSITY * share, window=image.window, cell_type=name, rng=image.rng)
        chance = (1 + np.tanh(field(dense.x, dense.y))) / 2
        parts.append(dense.subset(image.rng.random(len(dense)) < chance))
    return superpose(*parts, _background(image))


def wide_clusters(image: Image) -> Cells:
    shape: dict[str, Any] = {"cluster_size": 20, "scale": 120, "window": image.window}
    parts = [
        matern(DENSITY * share, cell_type=name, rng=image.rng, **shape)
        for name, share in image.shares.items()
    ]
    return superpose(*parts, _background(image))


def thin_strip(image: Image) -> Cells:
    side = image.window.bounds[2]
    return clusters(dataclasses.replace(image, window=Rectangle(0, 0, 5 * side, side / 5)))


def _cox_patches(image: Image, **field: float) -> Cells:
    means: dict[Hashable, float] = {name: DENSITY * own for name, own in image.shares.items()}
    return log_gaussian_cox(means, window=image.window, rng=image.rng, **field)


def patches_among_discs(image: Image) -> Cells:
    rest = DENSITY * (1 - sum(image.shares.values()))
    discs = packed(rest, diameter=8, window=image.window, rng=image.rng)
    return superpose(_cox_patches(image, scale=50, variance=1.5), discs)


def correlated_patches(image: Image) -> Cells:
    """The fold is the same at any abundance, since only the fields' correlation sets it."""
    return superpose(_cox_patches(image, scale=30, correlation=0.6), _background(image))


def shared_clusters(image: Image) -> Cells:
    shape: dict[str, Any] = {"scale": 20, "window": image.window, "rng": image.rng}
    parts = [
        thomas(DENSITY * share / 2, cluster_size=20, cell_type=name, **shape)
        for name, share in image.shares.items()
    ]
    total = sum(image.shares.values())
    if total:
        common = thomas(DENSITY * total / 2, cluster_size=40, **shape)
        parts.append(label_by_odds(common, image.shares, rng=image.rng))
    return superpose(*parts, _background(image))


def avoidance(image: Image) -> Cells:
    return plant_avoidance(clusters(image), "A", "B", strength=0.8, reach=20, rng=image.rng)
