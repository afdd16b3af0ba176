"""The simulations and analyses that the built-in studies of survival and domains name."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score

from .. import methods, simulate
from ..tissue import checks
from ..tissue.cells import Cells

_SLIDE = (0, 0, 3000, 3000)
_N_DOMAINS = 5


def imaged_cohort(
    rng: np.random.Generator, log_hazard_ratio: float, n_patients: int, n_fields: int
) -> pd.DataFrame:
    """Survival follows the log density of patchy cells on a slide; a few fields measure it."""
    slides = simulate.cohort(
        lambda rng, level: simulate.log_gaussian_cox(level, scale=300, window=_SLIDE, rng=rng),
        n_patients=n_patients,
        patient=lambda rng: {"level": rng.lognormal(np.log(1e-4), 0.5)},
        rng=rng,
    )
    slides = simulate.add_survival(
        slides, lambda slide: np.log(len(slide) + 1), log_hazard_ratio=log_hazard_ratio, rng=rng
    )
    measured = methods.patient_densities(
        simulate.sample_fields(slides, n_fields, size=500, rng=rng)
    )
    return slides.truth["survival"].assign(feature=measured.iloc[:, 0])


def measured_cohort(
    rng: np.random.Generator, log_hazard_ratio: float, n_patients: int
) -> pd.DataFrame:
    """A normal feature, known exactly."""
    return simulate.survival_times(
        rng.normal(size=n_patients), log_hazard_ratio=log_hazard_ratio, rng=rng
    )


def screen(table: pd.DataFrame, rng: np.random.Generator, **options: Any) -> float:
    """`survival_screen` of the one feature."""
    found = methods.survival_screen(
        table["feature"], table["time"], table["event"], n_resamples=999, rng=rng, **options
    )
    return float(found["pvalue"].iloc[0])


def anatomy(rng: np.random.Generator, wrong_labels: float, noise: float) -> Cells:
    """Two layered images with batch effects. Markers follow the true types, not the given ones."""
    cells = simulate.add_markers(
        simulate.layered_tissue(n_patients=2, rng=rng), noise=noise, batch_sd=0.3, rng=rng
    )
    return simulate.mislabel(cells, wrong_labels, rng=rng)


def domain_recovery(
    cells: Cells, rng: np.random.Generator, method: str, radius: float
) -> dict[str, float]:
    """The adjusted Rand index of five found domains against the true ones."""
    checks.one_of("method", method, ("utag", "profiles", "niches"))
    if method == "utag":
        labels = methods.utag_domains(
            cells, cells.truth["markers"], radius=radius, n_domains=_N_DOMAINS, rng=rng
        ).labels
    elif method == "profiles":
        labels = methods.profile_niches(cells, radius=radius, n_niches=_N_DOMAINS, rng=rng)
    else:
        niches = methods.fit_niches(cells, _N_DOMAINS, radius=radius, rng=rng)
        labels = methods.niche_weights(cells, niches).idxmax(axis=1)
    return {"estimate": adjusted_rand_score(cells.marks["domain"], labels)}
