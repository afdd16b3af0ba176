"""One p-value and a simultaneous band for a whole curve, by extreme rank lengths.

After Myllymäki, Mrkvička, Grabarnik, Seijo and Hahn (2017).
"""

import numpy as np

from ...tissue.arrays import Floats
from .ranks import centred_ranks
from .resampling import tail_probability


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
