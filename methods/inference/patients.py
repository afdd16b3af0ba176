"""Combination across patients.

Each patient gives one score, centred and scaled by their own null draws. A few patients are
judged against the sum of those draws. From `MIN_PATIENTS` on, a t-test across patients must
reject as well, so one striking patient cannot carry a cohort. The t-test alone would not do:
scores for rare or clustered types are skewed, which makes its lower tail far too light.
"""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np
from scipy import special

from ...tissue.arrays import Floats, Ints
from ...tissue.compiled import kernel
from .counts import skewed_tail
from .resampling import Draws, Evidence, tail_probability

MIN_PATIENTS = 5
# Fields of view are chosen alike, centred on a tumour say, so even patterns from different
# patients share a slight trend, which enough patients would call significant. The mean score is
# allowed a systematic error of this many null standard deviations.
SHARED_BIAS = 0.15

# (tests, number of draws) → one patient's statistics for those tests, with new null draws.
PatientDraws: TypeAlias = Callable[[Ints, int], Draws]


def is_cohort(weights: Floats) -> bool:
    """Whether any test has patients enough for a t-test across them."""
    return bool(np.count_nonzero(weights, axis=0).max() >= MIN_PATIENTS)


def across_patients(
    patients: Sequence[PatientDraws], weights: Floats, n_draws: int, ways: int = 1
) -> Evidence:
    """Combine patients. `weights` (patients × tests) is 0 where a patient has nothing to say."""
    n_patients, n_tests = weights.shape
    standards: dict[int, tuple[Floats, Floats]] = {}
    scores = np.full((2, n_patients, n_tests, ways), np.nan)
    second, third = np.zeros((2, n_tests, ways))

    def draw(tests: Ints, n: int) -> Draws:
        totals, null = np.zeros((2, len(tests), ways)), np.zeros((len(tests), ways, n))
        for patient in np.flatnonzero(weights[:, tests].any(axis=1)).tolist():
            places = np.flatnonzero(weights[patient, tests])
            own = tests[places]
            draws = patients[patient](own, n)
            is_first = patient not in standards
            if is_first:
                standards[patient] = np.zeros((n_tests, ways)), np.zeros((n_tests, ways))
            centre, factor = standards[patient]
            if is_first:
                centre[own], variance, skew = _moments(draws.null)
                factor[own] = _ratio(weights[patient, own, None], np.sqrt(variance))
                second[own] += variance * factor[own] ** 2
                third[own] += skew * factor[own] ** 3
            score = (np.stack([draws.upper, draws.lower]) - centre[own]) * factor[own]
            if is_first:
                scores[:, patient, own] = np.where(factor[own] > 0, score, np.nan)
            totals[:, places] += score
            _add_scaled(null, places, draws.null, centre[own], factor[own])
        unit = _ratio(np.ones(1), np.sqrt(second[tests]))
        null *= unit[..., None]
        return Draws(totals[0] * unit, totals[1] * unit, null)

    first = draw(np.arange(n_tests), n_draws)
    tails = tail_probability(first.extremes(), n_draws)
    used = np.isfinite(scores[0]).sum(axis=0).min(axis=-1)
    many = used >= MIN_PATIENTS
    if many.any():
        skewness = third[many] / second[many] ** 1.5
        bias = SHARED_BIAS * weights[:, many].sum(axis=0)[:, None]
        shrink = 1 / np.sqrt(1 + bias**2 / second[many])
        within = [
            skewed_tail(shrink * first.upper[many], skewness),
            skewed_tail(-shrink * first.lower[many], -skewness),
        ]
        between = [t_test_tails(scores[tail][:, many])[tail] for tail in (0, 1)]
        tails[:, many] = np.maximum(within, between)
    tails[:, used == 0] = np.nan
    return Evidence(first, tails, (used > 0) & ~many, draw)


def t_test_tails(values: Floats, weights: Floats | float = 1.0) -> Floats:
    """Both tails of a t-test down the first axis, which may hold NaN; by default, Student's.

    The error is a sandwich estimate, so the weights need not be inverse variances.
    """
    weights = np.where(np.isnan(values), 0.0, weights)
    shares, values = weights / weights.sum(axis=0), np.nan_to_num(values)
    mean, squares = (shares * values).sum(axis=0), (shares**2).sum(axis=0)
    variance = ((shares * (values - mean)) ** 2 / (1 - 2 * shares + squares)).sum(axis=0)
    # Between the effective sizes for the mean and for its variance, which bracket the truth.
    df = np.sqrt((1 / squares - 1) * np.maximum(squares**2 / (shares**4).sum(axis=0) - 1, 0.5))
    t = mean / np.sqrt(np.maximum(variance, 1e-300))
    return np.asarray(special.stdtr(df, [-t, t]))


def _ratio(top: Floats, bottom: Floats) -> Floats:
    return np.asarray(np.where(bottom > 0, top, 0) / np.where(bottom > 0, bottom, 1))


@kernel
def _moments(null: Floats) -> tuple[Floats, Floats, Floats]:
    """The mean and the second and third central moments along the last axis."""
    moments = np.zeros((3, null.shape[0], null.shape[1]))
    n = null.shape[2]
    for test in range(null.shape[0]):
        for way in range(null.shape[1]):
            draws, mean, second, third = null[test, way], 0.0, 0.0, 0.0
            for value in draws:
                mean += value - draws[0]  # exactly 0 for constant draws
            mean = draws[0] + mean / n
            for value in draws:
                second += (value - mean) ** 2
                third += (value - mean) ** 3
            moments[0, test, way] = mean
            moments[1, test, way] = second / n
            moments[2, test, way] = third / n
    return moments[0], moments[1], moments[2]


@kernel
def _add_scaled(total: Floats, places: Ints, null: Floats, centre: Floats, factor: Floats) -> None:
    for test in range(len(places)):
        for way in range(null.shape[1]):
            target, draws = total[places[test], way], null[test, way]
            for k in range(len(draws)):
                target[k] += (draws[k] - centre[test, way]) * factor[test, way]
