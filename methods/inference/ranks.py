"""Spearman's correlation between the columns of two matrices."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from ...tissue import checks
from ...tissue.arrays import Bools, Floats, Ints
from ...tissue.compiled import kernel, over_threads
from ...tissue.labelled import matched
from .resampling import SMALLEST_PVALUE

_SORTED_AT_ONCE = 1 << 15  # keeps a sort's scratch space in cache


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
    x, y = matched(x=x, y=y)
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
    for rows, left_gaps in _by_gaps(left):
        for columns, right_gaps in right_groups:
            kept = ~(left_gaps | right_gaps)
            a, b = (
                centred_ranks(_part(left, rows, kept)),
                centred_ranks(_part(right, columns, kept)),
            )
            norms = np.sqrt(np.outer(np.einsum("ij,ij->i", a, a), np.einsum("ij,ij->i", b, b)))
            rho[np.ix_(rows, columns)] = a @ b.T / np.where(norms > 0, norms, np.nan)
            n[np.ix_(rows, columns)] = kept.sum()
    return np.clip(rho, -1, 1), n


def _by_gaps(matrix: Floats) -> list[tuple[list[int], Bools]]:
    """Rows that lack the same entries, and so can be ranked together; and those entries."""
    gaps, groups = np.isnan(matrix), dict[bytes, list[int]]()
    for row, key in enumerate(np.packbits(gaps, axis=1) if gaps.any() else gaps[:, :0]):
        groups.setdefault(key.tobytes(), []).append(row)
    return [(rows, gaps[rows[0]]) for rows in groups.values()]


def _part(matrix: Floats, rows: list[int], kept: Bools) -> Floats:
    return matrix if len(rows) == len(matrix) and kept.all() else matrix[rows].compress(kept, 1)


def centred_ranks(matrix: Floats) -> Floats:
    """Each row's mid-ranks, less their mean."""
    ranks, size = (
        np.array(matrix, float, order="C"),
        max(1, _SORTED_AT_ONCE // max(matrix.shape[1], 1)),
    )

    def work(first: int, last: int) -> None:
        for start in range(first, last, size):
            block = ranks[start : min(start + size, last)]
            _mid_ranks(block, np.argsort(block, axis=1))

    over_threads(work, len(ranks), 15 * ranks.shape[1])
    return ranks


@kernel
def _mid_ranks(values: Floats, orders: Ints) -> None:
    """Replace values by ranks. A run of ties is found from both ends, with no branch."""
    n = values.shape[1]
    ordered, firsts = np.empty(n), np.empty(n, np.int64)
    for row in range(len(values)):
        own, order, first, last = values[row], orders[row], 0, n - 1
        for i in range(n):
            ordered[i] = own[np.uint64(order[i])]
            first = max(first, i * (ordered[i] != ordered[max(i - 1, 0)]))
            firsts[i] = first
        for i in range(n - 1, -1, -1):
            last = min(last, i + n * (ordered[i] == ordered[min(i + 1, n - 1)]))
            own[np.uint64(order[i])] = (firsts[i] + last + 1 - n) / 2
