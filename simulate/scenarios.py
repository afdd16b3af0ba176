"""Named tissues in which types "A" and "B" do not interact. Lengths are µm."""

import dataclasses
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..tissue import checks
from ..tissue.arrays import Bools, Floats, Seed
from ..tissue.cells import Cells
from ..tissue.spatial.windows import Rectangle, Window
from ..tissue.units import MICRONS
from .cohorts import cohort
from .compose import label_by_odds, label_randomly, superpose, thin
from .fields import gaussian_field
from .outlines import ragged_window
from .planting import plant_attraction
from .points import BACKGROUND
from .processes import poisson, thomas
from .repulsion import lattice

DENSITY = 3000 / 800**2
_PACKED_DENSITY = 5500 / 800**2
_ENRICHMENT = 5


@dataclass(frozen=True)
class _Image:
    """What a tissue's recipe is given: a window, the shares of A and B, and random numbers."""

    window: Window
    shares: dict[str, float]
    rng: np.random.Generator


def _random(image: _Image) -> Cells:
    sites = poisson(DENSITY, window=image.window, rng=image.rng)
    return label_randomly(sites, image.shares, rng=image.rng)


def _clustered(image: _Image, density: float = DENSITY, boost: float = 1) -> Cells:
    clusters = [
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
    rest = density * (1 - sum(image.shares.values()))
    return superpose(*clusters, poisson(rest, window=image.window, rng=image.rng))


def _packed(image: _Image) -> Cells:
    def odds(share: float) -> Callable[[Floats, Floats], Floats]:
        field = gaussian_field(40, window=image.window, rng=image.rng)
        return lambda x, y: share * np.exp(1.5 * field(x, y) - 1.5**2 / 2)

    rest = 1 - sum(image.shares.values())
    return label_by_odds(
        lattice(_PACKED_DENSITY, window=image.window, rng=image.rng),
        {**{name: odds(share) for name, share in image.shares.items()}, BACKGROUND: rest},
        rng=image.rng,
    )


def _in_outline(recipe: Callable[[_Image], Cells]) -> Callable[[_Image], Cells]:
    def ragged(image: _Image) -> Cells:
        # An outline fills about two thirds of its box, so the box grows to match.
        outline = ragged_window([1.25 * edge for edge in image.window.bounds], rng=image.rng)
        return recipe(dataclasses.replace(image, window=outline))

    return ragged


def _varying_density(image: _Image) -> Cells:
    field = gaussian_field(100, window=image.window, rng=image.rng)
    dense = _clustered(image, 2 * DENSITY)
    return thin(dense, lambda x, y: 1 / (1 + np.exp(-1.5 * field(x, y))), rng=image.rng)


def _shared_niche(image: _Image, clustered: bool) -> Cells:
    side = image.window.bounds[2]
    radius = 0.275 * side
    centre = image.rng.uniform(radius, side - radius, 2)
    outside = 1 / (1 + (_ENRICHMENT - 1) * math.pi * radius**2 / side**2)

    def in_niche(x: Floats, y: Floats) -> Bools:
        return np.asarray(np.hypot(x - centre[0], y - centre[1]) <= radius)

    def enriched(share: float) -> Callable[[Floats, Floats], Floats]:
        return lambda x, y: share * outside * np.where(in_niche(x, y), _ENRICHMENT, 1)

    if clustered:
        cells = _clustered(image, boost=_ENRICHMENT * outside)
        lucky = image.rng.random(len(cells)) < 1 / _ENRICHMENT
        cells = cells.subset(cells.is_type(BACKGROUND) | in_niche(cells.x, cells.y) | lucky)
    else:
        shares = {name: enriched(share) for name, share in image.shares.items()}
        sites = poisson(DENSITY, window=image.window, rng=image.rng)
        cells = label_randomly(sites, shares, rng=image.rng)
    return cells.with_marks(niche=in_niche(cells.x, cells.y).astype(np.int64))


_RECIPES: dict[str, tuple[Callable[[_Image], Cells], str]] = {
    "random": (_random, "uniform cells with random labels"),
    "clustered": (_clustered, "A and B in independent clusters, among uniform cells"),
    "packed": (_packed, "packed cells, for which patches of A and of B compete"),
    "outline": (_in_outline(_random), "random labels in a ragged outline with holes"),
    "clustered outline": (
        _in_outline(_clustered),
        "independent clusters in a ragged outline with holes",
    ),
    "varying density": (_varying_density, "independent clusters; all cells share a density field"),
    "niche": (
        lambda image: _shared_niche(image, clustered=False),
        "A and B both five times as common in one niche, which the mark 'niche' gives",
    ),
    "clustered niche": (
        lambda image: _shared_niche(image, clustered=True),
        "independent clusters, both five times as dense in one niche (the mark 'niche')",
    ),
}
TISSUES = {name: description for name, (_, description) in _RECIPES.items()}


def scenario(
    tissue: str = "clustered",
    *,
    strength: float = 0.0,
    reach: float = 15.0,
    n_patients: int = 1,
    images_per_patient: int = 1,
    side: float = 800.0,
    share: float = 0.1,
    patient_sd: float = 0.0,
    rng: Seed = None,
) -> Cells:
    """A cohort of one of the named `TISSUES`, with attraction of "A" to "B" planted in it.

    Images are squares of `side` µm; 800 gives about 3,000 cells (5,500 if packed). A and B each
    make up about `share` of the cells. Between patients their abundances vary log-normally, with
    standard deviation `patient_sd`. `strength` and `reach` are those of `plant_attraction`.
    """
    checks.one_of("tissue", tissue, _RECIPES)
    window = Rectangle(0, 0, checks.positive("side", side), side)
    share = checks.number("share", share, 0, 0.49)
    patient_sd = checks.number("patient_sd", patient_sd, 0)
    recipe, rng = _RECIPES[tissue][0], np.random.default_rng(rng)

    def patient(rng: np.random.Generator) -> dict[str, dict[str, float]]:
        weights = share * rng.lognormal(0, patient_sd, 2)
        weights /= weights.sum() + 1 - 2 * share
        return {"shares": dict(zip("AB", weights.tolist(), strict=True))}

    null = cohort(
        lambda rng, shares: recipe(_Image(window, shares, rng)),
        n_patients=n_patients,
        images_per_patient=images_per_patient,
        patient=patient,
        rng=rng,
    )
    named = dataclasses.replace(null, truth={**null.truth, "name": tissue}, unit=MICRONS)
    return plant_attraction(named, "A", "B", strength=strength, reach=reach, rng=rng)
