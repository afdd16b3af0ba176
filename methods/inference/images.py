"""A conclusion about the images in hand: their pooled statistic against its pooled null."""

import numpy as np

from ...tissue.arrays import Floats, Ints
from ...tissue.compiled import kernel
from .families import Family, Sampler, weighted
from .resampling import Evidence


def in_images(family: Family, n_draws: int, rng: np.random.Generator) -> Evidence:
    """Evidence whose statistics are standard scores."""
    n_patients, n_tests = family.weights.shape

    def pooled(sample: Sampler, tests: Ints, n: int, seeds: list[int]) -> Floats:
        total = np.zeros((4, len(tests), 1 + n))
        for patient, weights in enumerate(family.weights[:, tests]):
            if len(own := np.flatnonzero(weights)):
                moments = sample(patient, tests[own], n, seeds[patient])
                if len(own) == len(tests) and n_patients == 1:
                    return moments
                total[:, own] += weighted(moments, weights[own])
        return total

    def draw(tests: Ints, n: int) -> tuple[Floats, Floats]:
        seeds = list(map(int, rng.integers(1 << 63, size=(n_patients,))))
        scores = np.empty((len(tests), len(family.within), 1 + n))
        design_effect = np.ones(len(tests))
        for way, sample in enumerate(family.within):
            _standardise(pooled(sample, tests, n, seeds), scores, way, design_effect)
        return scores, design_effect

    scores, design_effect = draw(np.arange(n_tests), n_draws)
    answered = np.asarray(family.weights.any(axis=0))
    return Evidence.drawn(scores, answered, lambda *more: draw(*more)[0], design_effect)


@kernel
def _standardise(moments: Floats, scores: Floats, way: int, design_effect: Floats) -> None:
    """Each excess over its own standard deviation, which allows for cropped cells.

    Near either of its limits, a cropped draw would be less extreme than the whole image only for
    being smaller. The share of the room that is left is therefore scaled as a logarithm, and
    sums that reach a limit tie.
    """
    for test in range(moments.shape[1]):
        excess = moments[0, test]
        variance = moments[1, test]
        floor = 1e-12 * variance.max()
        limits = moments[2:, test, 0] / np.sqrt(variance[0])
        bounded = variance[0] > floor and limits.min() > 0
        squares = 0.0
        total = 0.0
        for k in range(len(excess)):
            spread = np.sqrt(variance[k]) if variance[k] > floor else np.inf
            score = excess[k] / spread
            if bounded:
                # A draw that cannot vary is at both limits, and ties at the nearer.
                side = int(score > 0) if variance[k] > floor else int(limits[1] < limits[0])
                room = moments[2 + side, test, k]
                share = 1.0
                if abs(excess[k]) < room * (1 - 1e-9):
                    exponent = room / spread / limits[side]
                    share = -np.expm1(exponent * np.log1p(-abs(excess[k]) / room))
                score = (2 * side - 1) * limits[side] * share
            scores[test, way, k] = score
            if k:
                squares += excess[k] ** 2
                total += variance[k]
        if way == 0 and total > 0:
            design_effect[test] = max(squares / total, 1)
