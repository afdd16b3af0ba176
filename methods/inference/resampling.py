"""The resampling p-value, and more draws for the tests of a table that need them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypeAlias, get_args

import numpy as np

from ...tissue import checks
from ...tissue.arrays import Bools, Floats, Ints, Seed
from .multiplicity import benjamini_hochberg

Alternative: TypeAlias = Literal["greater", "less", "two-sided"]
Method: TypeAlias = Literal["calibrated", "published"]

MAX_RESAMPLES = 1_000_000
SMALLEST_PVALUE = float(np.finfo(float).tiny)
_TIE_TOLERANCE = 1e-11
_BATCH = 4096


def check_options(alternative: str, n_resamples: int) -> None:
    """Check the options that every resampling test has."""
    checks.one_of("alternative", alternative, get_args(Alternative))
    checks.whole("n_resamples", n_resamples, 1, MAX_RESAMPLES)


@dataclass(frozen=True)
class TableOptions:
    """The checked options of a table of tests that has a calibrated and a published method."""

    method: str
    alternative: str
    n_resamples: int
    fdr: float
    rng: Seed

    def __post_init__(self) -> None:
        checks.one_of("method", self.method, get_args(Method))
        check_options(self.alternative, self.n_resamples)
        checks.number("fdr", self.fdr, 1e-6, 1)


def count_extremes(upper: Floats, lower: Floats, null: Floats) -> Ints:
    """How many draws (the last axis) are ≥ `upper`, and how many ≤ `lower`, stacked.

    Ties are judged against the size of the draws, so that they also count around zero.
    """
    slack = _TIE_TOLERANCE * np.maximum(null.max(axis=-1), -null.min(axis=-1))
    return np.stack(
        [
            np.count_nonzero(null >= (upper - slack)[..., None], axis=-1),
            np.count_nonzero(null <= (lower + slack)[..., None], axis=-1),
        ]
    )


def tail_probability(extremes: Ints, n_draws: int | Ints) -> Floats:
    """The observed value counts as one of the draws, so the result is never 0."""
    return np.asarray((1 + extremes) / (1 + n_draws))


def choose_tail(tails: Floats, alternative: str) -> Floats:
    """The p-value, from upper and lower tail probabilities stacked on the first axis."""
    greater, less = np.maximum(tails, SMALLEST_PVALUE)
    if alternative == "two-sided":
        return np.asarray(np.minimum(1.0, 2 * np.minimum(greater, less)))
    return np.asarray(greater if alternative == "greater" else less)


def resampling_pvalue(observed: Floats | float, null: Floats, alternative: str) -> Floats:
    """The p-value of each observed statistic against its draws, which lie along the last axis."""
    values = np.asarray(observed, float)
    extremes = count_extremes(values, values, null)
    return choose_tail(tail_probability(extremes, null.shape[-1]), alternative)


@dataclass(frozen=True)
class Draws:
    """Statistics of shape (tests, ways), and their null draws, of shape (tests, ways, draws).

    A test with several ways rejects only if all of them do. `lower` is the value that is set
    against the lower tail; it differs from `upper` where that tail needs an allowance.
    """

    upper: Floats
    lower: Floats
    null: Floats

    @classmethod
    def of(cls, values: Floats) -> "Draws":
        """One-way tests, from rows that hold the observed statistic and then its draws."""
        return cls(values[:, :1], values[:, :1], values[:, None, 1:])

    def extremes(self) -> Ints:
        """Counts of shape (2 tails, tests, ways)."""
        return count_extremes(self.upper, self.lower, self.null)


@dataclass(frozen=True)
class Evidence:
    """A family of tests after its first draws.

    `tails` (2, tests, ways) is NaN for a test with no answer. `draw_more(tests, n)` gives n more
    draws for tests that are `resampled`; the others have tails from a formula.
    """

    first: Draws
    tails: Floats
    resampled: Bools
    draw_more: Callable[[Ints, int], Draws]

    def pvalues(self, alternative: str) -> Floats:
        """Each test's p-value from the first draws."""
        return choose_tail(self.tails.max(axis=-1), alternative)

    def deciding_way(self, alternative: str) -> Ints:
        """For each test, the way that gave its p-value."""
        greater, less = self.tails.max(axis=-1)
        use_less = less < greater if alternative == "two-sided" else alternative == "less"
        return np.asarray(np.where(use_less, *self.tails.argmax(axis=-1)[::-1]))

    def table_pvalues(
        self, others: Floats, rows: Ints, mirrors: Ints, alternative: str, fdr: float
    ) -> Floats:
        """A table's p-values, with more draws wherever only their number keeps q above `fdr`.

        Test i fills `rows[i]` and `mirrors[i]`, and `others` has the rest.
        """

        def family(pvalues: Floats) -> Floats:
            table = others.copy()
            table[rows] = table[mirrors] = pvalues
            return table

        pvalues, tails = self.pvalues(alternative), self.tails.copy()
        sides = 2 if alternative == "two-sided" else 1
        enough = min(2 * sides * len(others) / fdr, MAX_RESAMPLES)
        n_draws = self.first.null.shape[-1]
        extremes = np.rint(np.nan_to_num(tails) * (1 + n_draws) - 1).astype(np.int64)
        waiting = self.resampled.copy()
        while n_draws < enough:
            waiting &= pvalues <= sides * tail_probability(np.array(1), n_draws) * (1 + 1e-9)
            if (
                not waiting.any()
                or (benjamini_hochberg(family(pvalues))[rows][waiting] < fdr).all()
            ):
                break
            tests = np.flatnonzero(waiting)
            extra = min(n_draws + 1, MAX_RESAMPLES - n_draws)
            for start in range(0, extra, _BATCH):
                extremes[:, tests] += self.draw_more(tests, min(_BATCH, extra - start)).extremes()
            n_draws += extra
            tails[:, tests] = tail_probability(extremes[:, tests], n_draws)
            pvalues = choose_tail(tails.max(axis=-1), alternative)
        return family(pvalues)


def pooled_evidence(draw: Callable[[Ints, int], Draws], n_tests: int, n_draws: int) -> Evidence:
    """Evidence from plain resampling."""
    first = draw(np.arange(n_tests), n_draws)
    tails = tail_probability(first.extremes(), n_draws)
    return Evidence(first, tails, np.ones(n_tests, np.bool_), draw)
