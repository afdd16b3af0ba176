"""Tails of permutation tests that draw until they are settled, and go below their least value.

Few patients can be arranged in few ways, so a plain permutation p-value has a floor. Where no other
arrangement is as extreme as the data, an analytic tail says how far beyond the next they lie.
"""

from collections.abc import Callable

import numpy as np

from ...tissue.arrays import Floats, Ints
from .options import MAX_RESAMPLES

_ENOUGH_EXTREMES = 100  # which gives a p-value to about a tenth of itself
_FEWEST_DRAWS = 8192
_TIE = 1e-9


def draws_for_a_table(n_tests: int, n_small: int) -> float:
    """Enough for `n_small` p-values to pass the correction of `n_tests`, four times over."""
    return min(max(160 * n_tests / n_small, _FEWEST_DRAWS), MAX_RESAMPLES)


class PermutedTails:
    """Counts of draws beyond statistics whose size is about 1.

    The last statistic is a probe, which ties only in draws that repeat the data's arrangement.
    """

    def __init__(self, observed: Floats) -> None:
        self._observed = np.array([observed, -observed])
        self._n_draws = np.zeros(len(observed), np.int64)
        self._repeats = np.zeros(len(observed), np.int64)
        self._extremes = np.zeros((2, len(observed)), np.int64)
        self._runner_up = np.full((2, len(observed)), -np.inf)

    def add(self, draws: Floats, tests: Ints) -> None:
        """Take draws × tests, of which the last is the probe."""
        repeated = np.abs(draws[:, -1] - self._observed[0, -1]) <= _TIE
        others = draws[~repeated]
        self._n_draws[tests] += len(draws)
        self._repeats[tests] += np.count_nonzero(repeated)
        for side, own in enumerate((others, -others)):
            self._extremes[side, tests] += np.sum(own >= self._observed[side, tests] - _TIE, axis=0)
            largest = own.max(axis=0, initial=-np.inf)
            self._runner_up[side, tests] = np.maximum(self._runner_up[side, tests], largest)

    def unsettled(self, tests: Ints, analytic: Floats) -> Ints:
        """The tests whose smaller tail is still rough, and may exceed its `analytic` value."""
        counts = self._extremes[:, tests] + self._repeats[tests]
        highest = (counts + 3 * np.sqrt(counts) + 3) / self._n_draws[tests]
        rough = (counts < _ENOUGH_EXTREMES) & (highest > analytic[:, tests])
        return np.asarray(tests[rough.any(axis=0)])

    def tails(self, analytic_tail: Callable[[Floats], Floats]) -> Floats:
        """Upper and lower tails. `analytic_tail` gives a rough upper tail of (2 × tests) values."""
        extremes, repeats, n = self._extremes[:, :-1], self._repeats[:-1], self._n_draws[:-1]
        runner_up = self._runner_up[:, :-1]
        known = np.isfinite(runner_up)
        own, next_ = (
            np.log(np.clip(analytic_tail(each), 1e-300, 1 - 1e-9))
            for each in (self._observed[:, :-1], np.where(known, runner_up, 0))
        )
        # Skewed data have longer tails than the analytic one, by a power that the draws show.
        power = np.minimum(np.log((2 + repeats) / (2 + n)) / next_, 1)
        beyond = np.exp(power * np.minimum(own - next_, 0)) * known
        share = np.where(extremes == 0, beyond, 0.5 if repeats.any() else 1)
        return np.asarray((extremes + share * (1 + repeats)) / (1 + n))
