"""The simulations and analyses that the built-in studies of niches name."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .. import methods, simulate
from ..methods.niches.fit import match_niches, site_archetypes
from ..tissue import checks
from ..tissue.arrays import Floats
from ..tissue.cells import Cells

_SITES_PER_IMAGE = 326  # their discs add up to one image's area
_SIDE = 800.0
# Each is an error, and the most of it that counts as recovery.
_ERRORS: dict[str, tuple[Callable[[Floats, Floats], Any], float]] = {
    "cosine": (
        lambda found, true: 1 - found @ true / np.linalg.norm(found) / np.linalg.norm(true),
        0.1,
    ),
    "printed": (lambda found, true: np.linalg.norm(found - true) / math.sqrt(len(true)), 4.5e-4),
    "published": (lambda found, true: np.linalg.norm(found - true) / len(true), 4.5e-4),
}


def rare_niche_tissue(rng: np.random.Generator, prevalence: float, n_images: int) -> Cells:
    """Images that share one map, as in NIPMAP's study, each with cells of its own."""
    layout = simulate.niche_map(prevalence=prevalence, rng=rng)
    return simulate.niche_tissue(n_patients=n_images, layout=layout, rng=rng)


def rare_niche_recovery(
    cells: Cells, rng: np.random.Generator, noise_free: bool = False, error: str = "cosine"
) -> dict[str, float]:
    """Whether any fitted niche is close to the first true one.

    `noise_free` takes sites as exact mixtures, with no cells. `error` is "cosine" (similarity
    above 0.9), "printed" (the paper's equation) or "published" (its program, which is laxer).
    """
    checks.one_of("error", error, _ERRORS)
    truth = cells.truth["composition"].to_numpy()
    if noise_free:
        layouts = [image["layout"] for image in cells.truth["images"].values()]
        weights = np.vstack(
            [each(*rng.uniform(0, _SIDE, (2, _SITES_PER_IMAGE))) for each in layouts]
        )
        found = site_archetypes(weights @ truth, len(truth), rng).archetypes
    else:
        found = methods.fit_niches(cells, len(truth), rng=rng).composition.to_numpy()
    measure, most = _ERRORS[error]
    least = min(measure(niche, truth[0]) for niche in found)
    return {"detected": least < most, "estimate": least}


@dataclass(frozen=True)
class Sampling:
    """One fixed cohort, its niches at ten times its area in sites, and an intensity to try."""

    cells: Cells
    reference: Floats
    intensity: float


def sampling(rng: np.random.Generator, intensity: float, n_patients: int = 10) -> Sampling:
    """Only the sites vary between replicates, so `rng` is not used."""
    return Sampling(*_fixed_cohort(n_patients), intensity)


@functools.cache
def _fixed_cohort(n_patients: int) -> tuple[Cells, Floats]:
    cells = simulate.niche_tissue(n_patients=n_patients, rng=0)
    return cells, methods.fit_niches(cells, 4, sampling_intensity=10, rng=0).composition.to_numpy()


def sampling_error(data: Sampling, rng: np.random.Generator) -> dict[str, float]:
    """The root mean square error of the niches, in cells per mm²."""
    fit = methods.fit_niches(data.cells, 4, sampling_intensity=data.intensity, rng=rng)
    errors = match_niches(fit.composition.to_numpy(), data.reference) - data.reference
    return {"estimate": 1e6 * math.sqrt(np.mean(errors**2))}


def site_shuffle_test(cells: Cells, rng: np.random.Generator, k: int, n_resamples: int) -> Any:
    """The t-ratio test on overlapping sites, as NIPMAP applies it."""
    sites = methods.site_densities(cells, rng=rng).densities
    return methods.t_ratio_test(sites, k, method="published", n_resamples=n_resamples, rng=rng)


def marked_tissue(
    rng: np.random.Generator, effect: float, n_patients: int, **noise: float
) -> Cells:
    """Macrophages whose marker rises by `effect` for each SD of the inflammatory weight."""
    cells = simulate.niche_tissue(n_patients=n_patients, rng=rng)
    return simulate.add_niche_marker(
        cells,
        "marker",
        niche="inflammatory",
        effect=effect,
        cell_type="Macrophages",
        rng=rng,
        **noise,
    )


def phenotype_test(cells: Cells, rng: np.random.Generator, **options: Any) -> dict[str, Any]:
    """`niche_phenotypes` for the one planted association, given the true weights."""
    planted = cells.truth["associations"][0]
    weights: pd.DataFrame = simulate.true_weights(cells)[[planted["niche"]]]
    table = methods.niche_phenotypes(
        cells, weights, [planted["marker"]], cell_types=[planted["cell_type"]], rng=rng, **options
    )
    return {name: table[name].iloc[0] for name in ("pvalue", "reason")}
