"""Tail probabilities of a count, from its moments."""

import numpy as np
from scipy import special

from ...tissue.arrays import Floats


def count_tails(count: Floats, mean: Floats, variance: Floats) -> Floats:
    """P(X ≥ count) and P(X ≤ count) for the binomial or negative binomial with these moments.

    A normal curve would make one chance pair of rare types highly significant.
    """
    varies = variance > 0
    mean = np.where(varies, mean, 1.0)
    excess = np.where(varies, variance, 1.0) / mean - 1
    excess = np.where(np.abs(excess) < 1e-6, 1e-6, excess)
    size = mean / np.abs(excess)
    chance = np.where(excess > 0, excess / (1 + excess), -excess)

    def shapes(k: Floats) -> tuple[Floats, Floats, Floats]:
        """P(X ≥ k) is the beta distribution function at these arguments."""
        return (
            np.maximum(k, 1e-300),
            np.where(excess > 0, size, np.maximum(size - k + 1, 1e-300)),
            chance,
        )

    # A count past the fitted binomial's last value gets that value's probability.
    upper = special.betainc(*shapes(np.where(excess > 0, count, np.minimum(count, size))))
    lower = special.betaincc(*shapes(count + 1))
    return np.where(varies, np.stack([upper, lower]), np.nan)


def cumulant_tails(cumulants: Floats) -> Floats:
    """Both tails, from a count, its mean, its variance, and the part of its third cumulant that
    `count_tails` does not allow for."""
    count, mean, variance, third = cumulants
    sd = np.sqrt(np.where(variance > 0, variance, np.nan))
    skewness = count_skewness(cumulants)
    upper = _skewed_tail((count - 0.5 - mean) / sd, skewness)
    lower = _skewed_tail((mean - count - 0.5) / sd, -skewness)
    tails = count_tails(count, mean, variance)
    return np.asarray(np.maximum(tails, [upper * (third > 0), lower * (third < 0)]))


def count_skewness(cumulants: Floats) -> Floats:
    """The skewness of the count that `cumulant_tails` describes."""
    _, mean, variance, third = cumulants
    sd = np.sqrt(np.where(variance > 0, variance, np.nan))
    return np.asarray((third + variance * (2 * variance / np.maximum(mean, 1e-300) - 1)) / sd**3)


def _skewed_tail(z: Floats, skewness: Floats) -> Floats:
    """P(Z ≥ z) for a shifted gamma variable with mean 0, variance 1 and this skewness."""
    shape = 4 / np.maximum(np.abs(skewness), 1e-3) ** 2
    point = np.maximum(shape + np.where(skewness < 0, -z, z) * np.sqrt(shape), 0)
    below, above = special.gammainc(shape, point), special.gammaincc(shape, point)
    return np.asarray(np.where(skewness < 0, below, above))
