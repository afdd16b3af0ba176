"""Strimmer's false discovery rates: a fitted share of nulls, and a Grenander density."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import isotonic_regression

from ...tissue import checks
from ...tissue.arrays import Floats
from .multiplicity import benjamini_hochberg

SMALL_FAMILY = 200


@dataclass(frozen=True, eq=False)
class FalseDiscoveryRates:
    """Tail-area and local rates, shaped like the p-values, and the share of true nulls."""

    qvalues: Floats
    local_fdr: Floats
    null_share: float


def strimmer_fdr(
    pvalues: ArrayLike, *, method: Literal["calibrated", "published"] = "calibrated"
) -> FalseDiscoveryRates:
    """q-values and local false discovery rates. NaN stays NaN and is not a test.

    "published" gives the results of R's fdrtool on p-values. The default differs in two ways: no
    q-value is below its p-value, and a family under 200, too small to fit, has a null share of 1
    and Benjamini–Hochberg q-values.

    Examples
    --------
    >>> from ecotone.methods import strimmer_fdr
    >>> strimmer_fdr([0.001, 0.002, 0.003, 0.004, 0.005]).qvalues.round(6).tolist()
    [0.005, 0.005, 0.005, 0.005, 0.005]
    """
    checks.one_of("method", method, ("calibrated", "published"))
    given = checks.numbers("pvalues", pvalues, (1, 2), missing=True)
    qvalues, local = np.full((2, given.size), np.nan)
    order = np.flatnonzero(~np.isnan(given))
    order = order[np.argsort(given.ravel()[order])]
    p, share = given.ravel()[order], 1.0
    if len(p):
        for extreme in (p[0], p[-1]):
            checks.number("each of pvalues", float(extreme), 0, 1)
        fitted = method == "published" or len(p) >= SMALL_FAMILY
        share = _null_share(p) if fitted else 1.0
        distribution, density = _grenander(p, share if fitted else None)
        q = _ratio(share * p, distribution) if fitted else benjamini_hochberg(p)
        qvalues[order] = q if method == "published" else np.maximum(q, p)
        local[order] = _ratio(np.full(len(p), share), density)
    return FalseDiscoveryRates(qvalues.reshape(given.shape), local.reshape(given.shape), share)


def _null_share(p: Floats) -> float:
    """The share of sorted p-values above a cut-off, over the share that nulls alone would give.

    The cut-off rises from a rough guess for as long as that lowers the estimated share of
    non-nulls above it.
    """
    n, flipped = len(p), 1 - p[::-1]
    levels = np.arange(19) * 0.05
    rough = np.quantile(np.minimum((n - np.searchsorted(p, levels)) / n / (1 - levels), 1), 0.1)

    def missed(width: float) -> float:
        above = np.searchsorted(flipped, width) / n
        return float(max(0, (above - rough * width) / above)) if above else 0.0

    place = (n - 1) * min(rough, 0.99)
    low, high = flipped[int(place)], flipped[min(int(place) + 1, n - 1)]
    width = low if low == high else (1 - place % 1) * low + place % 1 * high
    while missed(0.9 * width) < missed(width):
        width *= 0.9
    cutoff = 1 - width
    return float(min(1, (n - np.searchsorted(p, cutoff)) / n / (1 - cutoff))) if cutoff < 1 else 1.0


def _grenander(p: Floats, share: float | None) -> tuple[Floats, Floats]:
    """The least concave distribution function over the empirical one, and its slope, at each p.

    Given a null share, the empirical function is first held within what that share allows.
    """
    last = np.flatnonzero(np.append(p[1:] > p[:-1], True))
    x, y = p[last], (last + 1) / len(p)
    if share is not None:
        y = np.clip(y, share * x, 1 - share * (1 - x))
    starts_above_zero = int(x[0] > 0)
    x = np.concatenate([[0.0] * starts_above_zero, x, [1.0] * int(x[-1] < 1)])
    y = np.concatenate([[0.0] * starts_above_zero, y, [1.0] * int(p[-1] < 1)])
    if share is not None:
        y[-2] = 1 - share * (1 - x[-2])  # the density ends at the null share
    widths = np.maximum(np.diff(x), 1e-300)
    knots = isotonic_regression(np.diff(y) / widths, weights=widths, increasing=False).blocks
    slopes = np.diff(y[knots]) / np.maximum(np.diff(x[knots]), 1e-300)
    counts = np.diff(np.append(np.searchsorted(p, x[knots[:-1]]), len(p)))
    return np.interp(p, x[knots], y[knots]), np.repeat(slopes, counts)


def _ratio(top: Floats, bottom: Floats) -> Floats:
    """top / bottom, at most 1; 0 where the top is."""
    return np.asarray(top / np.maximum(np.maximum(bottom, top), 1e-320))
