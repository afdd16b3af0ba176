"""The resampling p-value, and more draws for the tests that need them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ...tissue.arrays import Bools, Floats, Ints
from .multiplicity import benjamini_hochberg
from .options import MAX_RESAMPLES

SMALLEST_PVALUE = float(np.finfo(float).tiny)
_TIE_TOLERANCE = 1e-11
_BATCH = 4096


def count_extremes(observed: Floats, null: Floats) -> Ints:
    """How many draws (the last axis) are ≥ `observed`, and how many are ≤ it, stacked.

    Ties are judged against the size of the draws, so that they also count around zero.
    """
    slack = _TIE_TOLERANCE * np.maximum(null.max(axis=-1), -null.min(axis=-1))
    return np.stack(
        [
            np.count_nonzero(null >= (observed - slack)[..., None], axis=-1),
            np.count_nonzero(null <= (observed + slack)[..., None], axis=-1),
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
    extremes = count_extremes(np.asarray(observed, float), null)
    return choose_tail(tail_probability(extremes, null.shape[-1]), alternative)


@dataclass(frozen=True)
class Evidence:
    """A family of tests after its first draws.

    `draws` (tests, ways, 1 + draws) has each statistic and then its null. A test that is made in
    several ways rejects only if all of them do. `tails` (2, tests, ways) is NaN for a test with
    no answer. `draw_more(tests, n)` gives n more draws, unless the tails come from a formula.
    `design_effect` is how many times the null's variance exceeds that of independent cells, for
    each test, or for each patient and test.
    """

    draws: Floats
    tails: Floats
    draw_more: Callable[[Ints, int], Floats] | None = None
    design_effect: Floats | float = 1.0

    @classmethod
    def drawn(
        cls,
        draws: Floats,
        answered: Bools,
        draw_more: Callable[[Ints, int], Floats],
        design_effect: Floats | float = 1.0,
    ) -> "Evidence":
        """Evidence from resampling, for the tests that can be `answered`."""
        extremes = count_extremes(draws[..., 0], draws[..., 1:])
        tails = tail_probability(extremes, draws.shape[-1] - 1)
        return cls(draws, np.where(answered[:, None], tails, np.nan), draw_more, design_effect)

    def answered_draws(self) -> Floats:
        """The draws, with NaN for a test that has no answer."""
        return np.where(np.isnan(self.tails[0, :, :, None]), np.nan, self.draws)

    def deciding_draws(self, test: int, alternative: str) -> Floats:
        """A test's statistic and draws, in the way that gave its p-value."""
        greater, less = self.tails[:, test]
        use_less = (
            less.max() < greater.max() if alternative == "two-sided" else alternative == "less"
        )
        return np.asarray(self.draws[test, np.argmax(less if use_less else greater)])

    def refined_tails(self, others: Floats, rows: Ints, alternative: str, fdr: float) -> Floats:
        """Both tails, with more draws wherever only their number keeps a q-value above `fdr`.

        Test i is row `rows[i]` of a table, and `others` has the p-values of the rest.
        """
        tails = self.tails.copy()
        sides = 2 if alternative == "two-sided" else 1
        enough = min(2 * sides * len(others) / fdr, MAX_RESAMPLES)
        n_draws = self.draws.shape[-1] - 1
        extremes = np.rint(np.nan_to_num(tails) * (1 + n_draws) - 1).astype(np.int64)
        waiting = np.ones(len(rows), np.bool_)
        table = others.copy()
        while self.draw_more is not None and n_draws < enough:
            table[rows] = choose_tail(tails.max(axis=-1), alternative)
            waiting &= table[rows] <= sides * tail_probability(np.array(1), n_draws) * (1 + 1e-9)
            if not waiting.any() or (benjamini_hochberg(table)[rows][waiting] < fdr).all():
                break
            tests = np.flatnonzero(waiting)
            extra = min(n_draws + 1, MAX_RESAMPLES - n_draws)
            for start in range(0, extra, _BATCH):
                more = self.draw_more(tests, min(_BATCH, extra - start))
                extremes[:, tests] += count_extremes(more[..., 0], more[..., 1:])
            n_draws += extra
            tails[:, tests] = tail_probability(extremes[:, tests], n_draws)
        return np.asarray(tails.max(axis=-1))
