"""Tissues for the question: do the types vary together, as they would in niches?"""

import dataclasses
from collections.abc import Callable, Hashable, Mapping
from functools import partial
from typing import Any

import numpy as np

from ...tissue import checks
from ...tissue.cells import Cells
from ...tissue.spatial.windows import WindowLike
from ..cohorts import cohort
from ..compose import label_randomly, superpose, thin
from ..fields import gaussian_field
from ..niche_maps import niche_map
from ..outlines import ragged_window
from ..processes import log_gaussian_cox, poisson, thomas
from ..repulsion import lattice
from .tissue import Design, Place, Tissue, alike_images, asking

_QUESTION = "niches"
_DENSITY = 0.0075
_SIX: Mapping[Hashable, float] = dict.fromkeys("ABCDEF", 1 / 6)
_THREE_RARE: Mapping[Hashable, float] = {
    **dict.fromkeys("ABC", 1 / 3 - 0.005),
    **dict.fromkeys("DEF", 0.005),
}
_N_NICHES = 3
# A type's odds outside its own niche, and what they gain in it.
_ODDS_OUTSIDE = 0.07
_ODDS_GAINED = 0.29


def relabelled(base: Tissue) -> Tissue:
    """A tissue's cells, each given one of six types at random."""
    return asking(_QUESTION, base, _relabel_and_plant, "six types are then drawn at random")


def _relabel_and_plant(cells: Cells, design: Design, rng: np.random.Generator) -> Cells:
    return _plant_niches(label_randomly(cells, _SIX, rng=rng), design, rng)


def _plant_niches(cells: Cells, design: Design, rng: np.random.Generator) -> Cells:
    """A share `strength` of the cells draw their type again, from the niche in which they lie."""
    if not checks.number("strength", design.strength, 0, 1):
        return cells
    homes = _N_NICHES * np.arange(len(cells.types)) // len(cells.types)
    codes = cells.type_codes.copy()
    for window, rows in zip(cells.windows.values(), cells.sample_rows, strict=True):
        xmin, ymin, xmax, ymax = window.bounds
        layout = niche_map(_N_NICHES, size=(xmax - xmin, ymax - ymin), rng=rng)
        drawn = rows[rng.random(len(rows)) < design.strength]
        weights = layout(cells.x[drawn] - xmin, cells.y[drawn] - ymin)
        odds = np.cumsum(_ODDS_OUTSIDE + _ODDS_GAINED * weights[:, homes], axis=1)
        codes[drawn] = (rng.random((len(drawn), 1)) * odds[:, -1:] >= odds[:, :-1]).sum(axis=1)
    planted = (*cells.truth.get("planted", ()), {"name": "niches", "strength": design.strength})
    return dataclasses.replace(cells, type_codes=codes, truth={**cells.truth, "planted": planted})


def _labelled(
    side: float, rng: np.random.Generator, shares: Mapping[Hashable, float] = _SIX
) -> Cells:
    return label_randomly(poisson(_DENSITY, window=(0, 0, side, side), rng=rng), shares, rng=rng)


def _clustered(
    side: float, rng: np.random.Generator, density: float = _DENSITY, ragged: bool = False
) -> Cells:
    window: WindowLike = (0, 0, side, side)
    if ragged:
        window = ragged_window(window, rng=rng)
    shape: dict[str, Any] = {"cluster_size": 30, "scale": 25, "window": window, "rng": rng}
    return superpose(*(thomas(density / 6, cell_type=name, **shape) for name in _SIX))


def _thinned(image: Callable[..., Cells], side: float, rng: np.random.Generator) -> Cells:
    field = gaussian_field(80, window=(0, 0, side, side), rng=rng)
    return thin(image(side, rng), lambda x, y: (1 + np.tanh(field(x, y))) / 2, rng=rng)


def _packed(side: float, rng: np.random.Generator) -> Cells:
    return label_randomly(lattice(_DENSITY, window=(0, 0, side, side), rng=rng), _SIX, rng=rng)


def _cox_patches(side: float, rng: np.random.Generator) -> Cells:
    means = dict.fromkeys(_SIX, _DENSITY / 6)
    return log_gaussian_cox(means, scale=60, window=(0, 0, side, side), rng=rng)


def _unlike_patients(design: Design, rng: np.random.Generator) -> Cells:
    return cohort(
        partial(_labelled, design.side),
        n_patients=design.n_patients,
        images_per_patient=design.images_per_patient,
        patient=lambda rng: {"shares": dict(zip(_SIX, rng.dirichlet([1] * 6), strict=True))},
        rng=rng,
    )


def _grown_niches(composition: Any, design: Design, rng: np.random.Generator) -> Cells:
    from ..niche_cells import niche_tissue  # keeps pandas out of the other tissues

    return niche_tissue(
        composition,
        n_patients=design.n_patients,
        images_per_patient=design.images_per_patient,
        window=(0, 0, design.side, design.side),
        rng=rng,
    )


def _null(name: str, description: str, place: Place, side: float = 800.0) -> Tissue:
    null_for = frozenset({_QUESTION})
    return Tissue(
        f"{_QUESTION}: {name}", description, _QUESTION, null_for, place, _plant_niches, side=side
    )


def _with_niches(name: str, description: str, composition: Any) -> Tissue:
    place = partial(_grown_niches, composition)
    return Tissue(name, description, _QUESTION, frozenset(), place, _plant_niches)


def _images(image: Callable[..., Cells], *given: Any, **settings: Any) -> Place:
    return partial(alike_images, partial(image, *given, **settings))


ENTRIES = (
    _null("random", "six equal types at random", _images(_labelled)),
    _null("clustered", "six types in independent clusters", _images(_clustered)),
    _null(
        "clustered outline",
        "independent clusters in a ragged outline with holes",
        _images(_clustered, ragged=True),
    ),
    _null(
        "varying density", "random labels; all share a density field", _images(_thinned, _labelled)
    ),
    _null("packed", "random labels on packed cells", _images(_packed)),
    _null("rare types", "three of six types are 0.5% each", _images(_labelled, shares=_THREE_RARE)),
    _null(
        "patient differences",
        "each patient is a uniform mixture of their own",
        _unlike_patients,
        side=400.0,
    ),
    _null("Cox patches", "six types in independent patches", _images(_cox_patches)),
    _null(
        "clusters of varying density",
        "independent clusters; all share a density field",
        _images(_thinned, partial(_clustered, density=2 * _DENSITY)),
    ),
    _with_niches("breast niches", "four niches of 17 types, as in breast tumours", None),
    _with_niches(
        "pure niches",
        "three niches of one type each",
        dict(zip("ABC", (_DENSITY * np.eye(3)).tolist(), strict=True)),
    ),
)
