"""Spearman's correlation between the columns of two matrices."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from ...tissue import checks
from ...tissue.arrays import Floats, Ints
from ...tissue.compiled import kernel, over_threads
from .resampling import SMALLEST_PVALUE


@dataclass(frozen=True, eq=False)
class Correlations:
    """ρ, its two-sided p-value and the rows used: a row for each column of x, a column for each
    of y. A one-dimensional input drops its axis."""

    statistic: Any
    pvalue: Any
    n: Any


def spearman(x: ArrayLike, y: ArrayLike) -> Correlations:
    """Correlate every column of `x` with every column of `y`, by rank.

    Ties share their mean rank. Each pair of columns uses the rows in which neither is NaN. The
    p-value is the usual t approximation, which takes rows to be independent; cells are not, so
    for markers and niches use `niche_phenotypes`. A constant column gives NaN.

    Examples
    --------
    >>> from ecotone.methods import spearman
    >>> spearman([1, 2, 3, 4], [[1, 9], [4, 7], [9, 8], [16, 1]]).statistic.round(2).tolist()
    [1.0, -0.8]
    """
    left, right = (checks.numbers(n, v, (1, 2), missing=True) for n, v in (("x", x), ("y", y)))
    if len(left) != len(right):
        raise ValueError(f"x and y need the same rows, but have {len(left)} and {len(right)}.")
    rho, n = rank_correlations(np.atleast_2d(left.T), np.atleast_2d(right.T))
    shape = left.shape[1:] + right.shape[1:]
    return Correlations(*(each.reshape(shape)[()] for each in (rho, t_pvalue(rho, n), n)))


def t_pvalue(rho: Floats, n: Ints) -> Floats:
    """The two-sided p-value of t = ρ √((n − 2) / (1 − ρ²))."""
    halves = np.where(n > 2, (n - 2) / 2, np.nan)
    return np.asarray(np.maximum(special.betaincc(0.5, halves, rho**2), SMALLEST_PVALUE))


def rank_correlations(left: Floats, right: Floats) -> tuple[Floats, Ints]:
    """ρ and the number of complete pairs, between the rows of two matrices."""
    rho, n = np.full((len(left), len(right)), np.nan), np.zeros((len(left), len(right)), np.int64)
    right_groups = _by_gaps(right)
    for rows in _by_gaps(left):
        for columns in right_groups:
            kept = ~np.isnan(left[rows[0]]) & ~np.isnan(right[columns[0]])
            chosen = slice(None) if kept.all() else kept
            a, b = centred_ranks(left[rows][:, chosen]), centred_ranks(right[columns][:, chosen])
            norms = np.sqrt(np.outer(np.einsum("ij,ij->i", a, a), np.einsum("ij,ij->i", b, b)))
            rho[np.ix_(rows, columns)] = a @ b.T / np.where(norms > 0, norms, np.nan)
            n[np.ix_(rows, columns)] = kept.sum()
    return np.clip(rho, -1, 1), n


def _by_gaps(matrix: Floats) -> list[list[int]]:
    """Rows that lack the same entries, and so can be ranked together."""
    groups: dict[bytes, list[int]] = {}
    for row, gaps in enumerate(np.packbits(np.isnan(matrix), axis=1)):
        groups.setdefault(gaps.tobytes(), []).append(row)
    return list(groups.values())


def centred_ranks(matrix: Floats) -> Floats:
    """Each row's mid-ranks, less their mean."""
    values, ranks = np.array(matrix, order="C"), np.empty(matrix.shape)
    over_threads(
        lambda i, j: _mid_ranks(values[i:j], np.argsort(values[i:j], axis=1), ranks[i:j]),
        len(values),
        15 * values.shape[1],
    )
    return ranks


@kernel
def _mid_ranks(values: Floats, orders: Ints, ranks: Floats) -> None:
    n = values.shape[1]
    for row in range(len(values)):
        order, start = orders[row], 0
        for stop in range(1, n + 1):
            if stop == n or values[row, order[stop]] != values[row, order[start]]:
                for place in range(start, stop):
                    ranks[row, order[place]] = (start + stop - n) / 2
                start = stop
