"""Survival whose hazard depends on a true feature of each patient's tissue."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import brentq

from ..tissue import checks
from ..tissue.arrays import Bools, Floats, Seed
from ..tissue.cells import Cells
from ..tissue.convert import CellsLike, in_a_plane


def survival_times(
    feature: Any,
    *,
    log_hazard_ratio: float,
    median: float = 36.0,
    censored: float = 0.3,
    rng: Seed = None,
) -> pd.DataFrame:
    """A table of feature, time and event, with a row for each patient's value of a feature.

    Times are exponential. The hazard rises by `log_hazard_ratio` for each standard deviation of
    the feature, and `median` is the survival at its mean. Follow-up ends at independent uniform
    times, over a span that leaves the share `censored` on average.
    """
    series, generator = pd.Series(feature), np.random.default_rng(rng)
    values = checks.numbers("feature", series, (1,))
    checks.whole("The number of patients", len(values))
    standard = (values - values.mean()) / (values.std() or 1)
    risk = checks.number("log_hazard_ratio", log_hazard_ratio, -5, 5) * standard
    hazards = math.log(2) / checks.positive("median", median) * np.exp(risk)
    time, event = exponential_times(
        hazards, checks.number("censored", censored, 0, 0.99), generator
    )
    table = {"feature": values, "time": time, "event": event}
    return pd.DataFrame(table, series.index.rename("patient"))


def exponential_times(
    hazards: Floats, censored: float, rng: np.random.Generator
) -> tuple[Floats, Bools]:
    """Each patient's time and event, with this share censored on average."""
    deaths, ends = rng.exponential(1 / hazards), np.full(len(hazards), np.inf)
    if censored:

        def excess(log_span: float) -> float:
            exposure = hazards * math.exp(log_span)
            return float(np.mean(-np.expm1(-exposure) / exposure) - censored)

        ends = rng.uniform(0, math.exp(brentq(excess, -200, 200)), len(hazards))
    return np.minimum(deaths, ends), deaths <= ends


def add_survival(
    cells: CellsLike, feature: Callable[[Cells], float], *, rng: Seed = None, **options: Any
) -> Cells:
    """Put `survival_times` in `truth["survival"]`. A patient's feature is the mean of
    `feature(image)` over their images, taken now: before any sampling or faults."""
    cells = in_a_plane(cells)
    values = {
        patient: np.mean([feature(cells.image(cells.samples[sample])) for sample in samples])
        for patient, samples in cells.samples_by_patient.items()
    }
    table = survival_times(values, rng=rng, **options)
    return dataclasses.replace(cells, truth={**cells.truth, "survival": table})
