"""A conclusion about patients in general.

Each patient gives one score, and the statistic is the scores' t-ratio. Its null takes one draw
from each patient, so it has the skew of rare or clustered types. Where patients differ by more
than their draws do, the null gets that spread too, and tends to Student's.
"""

import numpy as np

from ...tissue.arrays import Array, Floats, Ints
from ...tissue.compiled import kernel, over_threads
from .families import Family
from .resampling import Evidence

DRAWS_PER_PATIENT = 64
# Scaling a patient by their standard deviation gains power, but leaves a bias of a few hundredths
# of it. Beyond this many patients the scaling fades, so that the bias cannot add up.
_FULLY_SCALED = 6
# A few patients can agree closely by chance. They are credited with no less than this share
# of the variance of their own draws.
_LEAST_VARIANCE = 0.1
# Skewed scores often vary this many times as much as their draws, with no true differences.
_USUAL_VARIANCE = 2.0
# Draws vary less than this share of independent cells' variance only by missing a rare pair.
LEAST_DESIGN_EFFECT = 0.25


def across_patients(family: Family, n_draws: int, rng: np.random.Generator) -> Evidence:
    """Evidence whose statistics are t-ratios. A test needs two patients."""
    observed, pools, scales, design_effect = patient_scores(family, rng)
    used = scales > 0
    n = np.maximum(used.sum(axis=0), 2)
    mean = observed.sum(axis=0) / n
    variance = np.square((observed - mean) * used).sum(axis=0) / (n - 1)
    noise = np.maximum(np.square(scales).sum(axis=0) / n, 1e-300)
    ratios = mean / np.sqrt(np.maximum(variance, _LEAST_VARIANCE * noise) / n)
    spreads = scales * np.sqrt(np.maximum(variance / noise - _USUAL_VARIANCE, 0))

    def draw(tests: Ints, size: int) -> Floats:
        picks = rng.integers(DRAWS_PER_PATIENT, size=(size, len(pools)))
        effects = rng.standard_normal(picks.shape)
        own = (pools.take(tests, axis=2), spreads.take(tests, axis=1), n[tests], noise[tests])
        draws = np.empty((len(tests), 1, 1 + size))
        draws[:, 0, 0] = ratios[tests]

        def work(i: int, j: int) -> None:
            draws[:, 0, 1 + i : 1 + j] = _t_ratios(*own, picks[i:j], effects[i:j]).T

        over_threads(work, size, len(pools) * (4 + len(tests) / 2))
        return draws

    draws = draw(np.arange(len(n)), n_draws)
    return Evidence.drawn(draws, used.sum(axis=0) >= 2, draw, np.maximum(design_effect, 1))


def patient_scores(
    family: Family, rng: np.random.Generator
) -> tuple[Floats, Array, Floats, Floats]:
    """Scores, their draws (patients, draws, tests), standard deviations and design effects."""
    n_patients, n_tests = family.weights.shape
    observed, plain, design_effect = np.zeros((3, n_patients, n_tests))
    pools = np.zeros((n_patients, DRAWS_PER_PATIENT, n_tests), np.float32)
    for patient, seed in enumerate(map(int, rng.integers(1 << 63, size=(n_patients,)))):
        if len(own := np.flatnonzero(family.weights[patient])):
            moments = family.across(patient, own, DRAWS_PER_PATIENT, seed)
            outputs = (observed, pools, plain, design_effect)
            _standardise(moments, own, *(each[patient] for each in outputs))
    used = plain > 0
    scaled = np.minimum(1, np.sqrt(_FULLY_SCALED / np.maximum(used.sum(axis=0), 1)))
    weights = used * (family.weights * plain) ** (1 - scaled) * family.reliability**scaled
    weights /= np.maximum(weights.max(axis=0), 1e-300)
    pools *= weights[:, None].astype(np.float32)
    design_effect = np.maximum(design_effect, LEAST_DESIGN_EFFECT)
    return observed * weights, pools, weights * np.sqrt(design_effect), design_effect


@kernel
def _standardise(
    moments: Floats, tests: Ints, scores: Floats, pool: Array, plain: Floats, inflation: Floats
) -> None:
    """Centre on the draws, and scale by the `plain` standard deviation of independent cells.

    The draws' own spread would not do. It grows with a broad pattern as the excess does, which
    leaves little but signs, and a few of those often agree.
    """
    n = len(pool)
    for place, test in enumerate(tests):
        excess = moments[0, place]
        centre = 0.0
        independent = 0.0
        for k in range(1, n + 1):
            centre += excess[k] / n
            independent += moments[1, place, k] / n
        if independent > 0:
            plain[test] = np.sqrt(independent)
            scores[test] = (excess[0] - centre) / plain[test]
            for k in range(n):
                draw = (excess[k + 1] - centre) / plain[test]
                pool[k, test] = draw
                inflation[test] += draw**2 / (n - 1)


@kernel
def _t_ratios(
    pools: Array, spreads: Floats, n: Ints, noise: Floats, picks: Ints, effects: Floats
) -> Floats:
    ratios = np.empty((len(picks), len(n)))
    sums = np.empty(len(n))
    squares = np.empty(len(n))
    for cohort in range(len(picks)):
        sums[:] = 0
        squares[:] = 0
        for patient in range(len(pools)):
            pick = np.uint64(picks[cohort, patient])
            effect = effects[cohort, patient]
            for test in range(len(n)):
                score = pools[patient, pick, test] + effect * spreads[patient, test]
                sums[test] += score
                squares[test] += score * score
        for test in range(len(n)):
            variance = (squares[test] - sums[test] ** 2 / n[test]) / (n[test] - 1)
            ratios[cohort, test] = sums[test] / np.sqrt(n[test] * max(variance, 1e-8 * noise[test]))
    return ratios
