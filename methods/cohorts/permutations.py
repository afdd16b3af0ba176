"""The studentised statistic, with patients' residuals exchanged (Freedman and Lane).

It is exact where the groups are alike, however skewed. Student's tails are right where they differ
in variance. A test reports the larger of the two.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import special

from ...tissue.arrays import Array, Bools, Floats, Ints
from ...tissue.compiled import kernel, over_threads
from ..inference.tails import PermutedTails, draws_for_a_table
from ..nulls.permutation import draw_seeds, shuffle
from .regression import Contrasts

FIRST_DRAWS = 1024
_DRAWS_PER_SEED = 64
_VALUES_AT_ONCE = 1 << 22


@dataclass(frozen=True)
class Exchanges:
    """Blocks of rows that may swap places.

    Block i has `sizes[i]` rows from `firsts[i]`. Those from `strata[s]` to `strata[s + 1]` swap.
    """

    firsts: Ints
    sizes: Ints
    strata: Ints

    @classmethod
    def of(cls, starts: Ints, involved: Bools, within: bool) -> "Exchanges":
        """Patients swap with those who have as many occasions. For a term that changes `within`
        patients, their occasions swap instead."""
        sizes = np.diff(starts, append=len(involved))
        if within:
            firsts = np.arange(len(involved))
            keys = 2 * np.repeat(np.where(sizes > 1, 1 + starts, 0), sizes) + involved
            sizes = np.ones_like(firsts)
        else:
            firsts, keys = starts, 2 * sizes + involved[starts]
        order = np.argsort(keys, kind="stable")
        strata = np.append(np.flatnonzero(np.diff(keys[order], prepend=-1)), len(keys))
        return cls(firsts[order], sizes[order], strata)


@dataclass(frozen=True)
class Permutations:
    """Statistics are effect / √(effect² + variance), which ranks as t does and is bounded."""

    contrasts: Contrasts
    exchanges: Exchanges
    seed: int

    def observed(self, residuals: Floats) -> Floats:
        """The statistic of each column, as it is."""
        fixed = np.arange(len(self.exchanges.firsts) + 1)
        return np.asarray(self._draw(residuals, fixed, np.zeros(1, np.uint64))[0])

    def draws(self, residuals: Floats, start: int, stop: int) -> Iterator[Floats]:
        """Blocks of draws × columns. A draw is the same whatever the other columns."""
        seeds = draw_seeds(stop // _DRAWS_PER_SEED, np.random.default_rng(self.seed))
        step = max(_VALUES_AT_ONCE // (_DRAWS_PER_SEED * residuals.shape[1]), 1)
        for first in range(start // _DRAWS_PER_SEED, len(seeds), step):
            yield self._draw(residuals, self.exchanges.strata, seeds[first : first + step])

    def tails(self, residuals: Floats, analytic: Floats, df: Floats, n_tests: int) -> Floats:
        """Both tails, with more draws where they could exceed the `analytic` ones."""
        # A column of no pattern ties only where a draw repeats the design itself.
        probe = np.sin(np.arange(1.0, len(residuals) + 1) ** 2)[:, None]
        columns = np.hstack([residuals, self.contrasts.residuals(probe, restricted=True)])
        tally = PermutedTails(self.observed(columns))
        open_ = np.arange(columns.shape[1])
        start, stop = 0, FIRST_DRAWS
        while len(open_) > 1 and start < draws_for_a_table(n_tests, len(open_) - 1):
            for block in self.draws(columns[:, open_], start, stop):
                tally.add(block, open_)
            open_ = np.append(tally.unsettled(open_[:-1], analytic), open_[-1])
            start, stop = stop, 2 * stop
        return tally.tails(lambda statistic: self._analytic_tail(statistic, df))

    def quantiles(self, residuals: Floats, level: float) -> Floats:
        """How far the t statistic goes up, and down, at a one-sided level; 0 if too few
        arrangements exist to tell."""
        draws = np.vstack(list(self.draws(residuals, 0, FIRST_DRAWS)))
        n_distinct = 1 + np.count_nonzero(np.diff(np.sort(draws, axis=0), axis=0) > 1e-9, axis=0)
        reach = as_t(np.quantile(draws, [level, 1 - level], axis=0)) * [[1], [-1]]
        return np.where(n_distinct * (1 - level) >= 4, reach, 0)

    def _analytic_tail(self, statistic: Floats, df: Floats) -> Floats:
        t = as_t(statistic)
        if self.contrasts.n_tested > 1:
            return np.asarray(special.fdtrc(self.contrasts.n_tested, df, t**2))
        return np.asarray(special.stdtr(df, -t))

    def _draw(self, residuals: Floats, strata: Ints, seeds: Array) -> Floats:
        own = self.contrasts
        ends = np.append(own.starts, len(residuals))
        design = own.basis, own.adjusted, ends, self.exchanges.firsts, self.exchanges.sizes, strata
        design = tuple(np.ascontiguousarray(each) for each in design)  # type: ignore[assignment]
        columns = np.ascontiguousarray(residuals)
        cost = _DRAWS_PER_SEED * own.basis.size * (2 + residuals.shape[1] / 2)
        parts = over_threads(
            lambda i, j: _statistics(columns, *design, seeds[i:j]), len(seeds), cost
        )
        return np.vstack(parts)


def as_t(statistic: Floats) -> Floats:
    """A bounded statistic as Student's t."""
    return np.asarray(statistic / np.sqrt(np.maximum(1 - statistic**2, 1e-16)))


@kernel
def _statistics(
    residuals: Floats,
    basis: Floats,
    adjusted: Floats,
    ends: Ints,
    firsts: Ints,
    sizes: Ints,
    strata: Ints,
    seeds: Array,
) -> Floats:
    n_features = residuals.shape[1]
    n_tested = adjusted.shape[1]
    draws = np.empty((len(seeds) * _DRAWS_PER_SEED, n_features))
    state = np.empty(1, np.uint64)
    source = np.empty(len(residuals), np.int64)
    blocks = firsts.copy()
    coefficients = np.empty((basis.shape[1], n_features))
    scores = np.empty((n_tested, n_features))
    left = np.empty(n_features)
    variance = np.empty(n_features)
    for draw in range(len(draws)):
        if draw % _DRAWS_PER_SEED == 0:
            state[0] = seeds[draw // _DRAWS_PER_SEED]
            for block in range(len(blocks)):
                blocks[block] = firsts[block]
        for stratum in range(len(strata) - 1):
            shuffle(blocks[strata[stratum] : strata[stratum + 1]], state)
        for block in range(len(blocks)):
            for k in range(sizes[block]):
                source[firsts[block] + k] = blocks[block] + k
        coefficients[:] = 0
        variance[:] = 0
        scores[:] = 0
        for i in range(len(source)):
            row = np.uint64(source[i])
            for k in range(basis.shape[1]):
                weight = basis[i, k]
                for f in range(n_features):
                    coefficients[k, f] += weight * residuals[row, f]
        for patient in range(len(ends) - 1):
            for i in range(ends[patient], ends[patient + 1]):
                row = np.uint64(source[i])
                for f in range(n_features):
                    left[f] = residuals[row, f]
                for k in range(basis.shape[1]):
                    weight = basis[np.uint64(i), k]
                    for f in range(n_features):
                        left[f] -= weight * coefficients[k, f]
                for j in range(n_tested):
                    weight = adjusted[np.uint64(i), j]
                    for f in range(n_features):
                        scores[j, f] += weight * left[f]
            for j in range(n_tested):
                for f in range(n_features):
                    variance[f] += scores[j, f] * scores[j, f]
                    scores[j, f] = 0
        for f in range(n_features):
            size = 0.0
            for j in range(n_tested):
                size += coefficients[j, f] ** 2
            effect = coefficients[0, f] if n_tested == 1 else np.sqrt(size)
            draws[draw, f] = effect / np.sqrt(size + variance[f] + 1e-300)
    return draws
