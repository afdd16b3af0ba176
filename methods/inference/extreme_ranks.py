"""One p-value and a simultaneous band for a whole family of tests, by extreme rank lengths.

After Myllymäki, Mrkvička, Grabarnik, Seijo and Hahn (2017).
"""

from dataclasses import dataclass

import numpy as np

from ...tissue.arrays import Floats
from .effects import Estimates
from .ranks import centred_ranks
from .resampling import tail_probability


@dataclass(frozen=True)
class GlobalTest:
    """`departures` has the largest standard score of the data, and then of each draw.

    The data's is at the point `strongest`, among `n_points` that could vary.
    """

    pvalue: float
    observed: Floats
    lower: Floats
    upper: Floats
    departures: Floats
    strongest: int
    n_points: int

    @classmethod
    def of(cls, draws: Floats, alternative: str, alpha: float = 0.05) -> "GlobalTest":
        """From points × ways × (1 + draws), with NaN at points that have no answer.

        The way with the largest p-value decides.
        """
        filled = np.nan_to_num(draws)
        varies = np.ptp(filled, axis=2) > 1e-12 * np.abs(filled).max(axis=2)
        varies = varies.all(axis=1) & ~np.isnan(draws).any(axis=(1, 2))
        observed, lower, upper = np.tile(draws[:, 0, 0], (3, 1))
        if not varies.any():
            return cls(np.nan, observed, lower, upper, np.full(1, np.nan), 0, 1)
        tests = [rank_envelope(way, alternative, alpha) for way in draws[varies].swapaxes(0, 1)]
        way = int(np.argmax([test[0] for test in tests]))
        curves = draws[varies, way]
        pvalue, lower[varies], upper[varies] = tests[way]
        observed[varies] = curves[:, 0]
        z = (curves - curves.mean(axis=1, keepdims=True)) / curves.std(axis=1, keepdims=True)
        z = {"greater": z, "less": -z}.get(alternative, np.abs(z))
        strongest = int(np.flatnonzero(varies)[z[:, 0].argmax()])
        return cls(pvalue, observed, lower, upper, z.max(axis=0), strongest, int(varies.sum()))

    def interval(self, estimates: Estimates) -> tuple[Floats, Floats, Floats]:
        """The strongest point's effect, with an interval that allows for having picked it."""
        estimate, low, high = np.array(estimates.interval(self.n_points))[:, [self.strongest]]
        return estimate, low, high


def rank_envelope(curves: Floats, alternative: str, alpha: float) -> tuple[float, Floats, Floats]:
    """The p-value of the first column (points × curves) among the rest, and a band at level alpha.

    Curves are ordered by their most extreme pointwise rank, then by their next, and so on. The
    band holds all those that are not significant.
    """
    size = np.abs(curves).max(axis=1, keepdims=True)
    ranks = centred_ranks(np.round(curves / np.where(size > 0, size, 1), 11))  # rounding makes ties
    extremeness = {"greater": ranks, "less": -ranks}.get(alternative, np.abs(ranks))
    # As big-endian bytes, a curve's sorted ranks compare as one word in a dictionary.
    digits = np.sort((2 * extremeness + curves.shape[1]).T.astype(np.uint32, order="C"), axis=1)
    words = digits[:, ::-1].astype(">u4", order="C").view(f"V{4 * len(curves)}")[:, 0]
    _, place, counts = np.unique(words, return_inverse=True, return_counts=True)
    at_least_as_extreme = np.cumsum(counts[::-1])[::-1][place]
    pvalues = tail_probability(at_least_as_extreme - 1, curves.shape[1] - 1)
    usual = curves[:, pvalues > alpha * (1 + 1e-12)]
    unbounded = np.full(len(curves), np.inf)
    lower = -unbounded if alternative == "greater" else usual.min(axis=1)
    return float(pvalues[0]), lower, unbounded if alternative == "less" else usual.max(axis=1)
