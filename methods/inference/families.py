"""What a statistic gives the core: for each patient, its value and its draws under a null."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from ...tissue.arrays import Floats, Ints
from ..nulls.shift_frames import Moves

# (patient, tests, number of draws, seed) → moments (4, tests, 1 + draws), as observed and then
# under each draw. They are a sum's excess over its mean among independent cells, its variance
# there, and how far it could fall below that mean and rise above it (0 for no limit). All four
# add over images.
Sampler: TypeAlias = Callable[[int, Ints, int, int], Floats]

_PAIRS_FOR_HALF_WEIGHT = 5.0


@dataclass(frozen=True)
class Family:
    """Tests of one statistic.

    `across` draws for a conclusion about patients, and its excess must have mean 0 under the
    null. `within` has the ways to draw for one about the images, all of which must reject.

    `weights` (patients × tests) multiply the excess, and are 0 where a patient has nothing to
    say. They must not depend on how the things that are compared line up. `reliability` may.
    """

    across: Sampler
    within: Sequence[Sampler]
    weights: Floats
    reliability: Floats

    @classmethod
    def shifted(
        cls, moments: Callable[[int, Ints, Moves], Floats], weights: Floats, reliability: Floats
    ) -> "Family":
        """Tests under shifts. A patient's images share theirs, so a repeat adds no evidence."""

        def sample(
            wrapped: bool, detrended: bool, patient: int, tests: Ints, n: int, seed: int
        ) -> Floats:
            return moments(patient, tests, Moves.draw(n, seed, wrapped, detrended))

        cropped = [functools.partial(sample, False, detrended) for detrended in (False, True)]
        return cls(functools.partial(sample, True, False), cropped, weights, reliability)

    @classmethod
    def of_draws(cls, values: Floats) -> "Family":
        """From statistics (patients, tests, 1 + draws), each followed by all the draws it needs."""
        excess = values - values[..., 1:].mean(axis=-1, keepdims=True)
        weights = 1.0 * (np.ptp(values, axis=-1) > 0)
        varies = np.ptp(values[..., 1:], axis=-1) > 0
        variance = np.where(varies, excess[..., 1:].var(axis=-1), excess.var(axis=-1))
        moments = np.stack(np.broadcast_arrays(excess, variance[..., None], 0.0, 0.0), axis=1)

        def sample(patient: int, tests: Ints, n: int, seed: int) -> Floats:
            return np.ascontiguousarray(moments[patient][:, tests, : 1 + n])

        # The variance is that of the draws, so this reliability undoes the scaling by it.
        return cls(sample, [sample], weights, np.sqrt(variance))

    @classmethod
    def joined(cls, families: Sequence["Family"]) -> "Family":
        """The families' tests in turn, under the same draws."""
        starts = np.cumsum([0] + [family.weights.shape[1] for family in families])

        def sample(
            parts: Sequence[Sampler], patient: int, tests: Ints, n: int, seed: int
        ) -> Floats:
            moments = np.empty((4, len(tests), 1 + n))
            for part, start, stop in zip(parts, starts, starts[1:], strict=False):
                if (own := (tests >= start) & (tests < stop)).any():
                    moments[:, own] = part(patient, tests[own] - start, n, seed)
            return moments

        ways = zip(*(family.within for family in families), strict=True)
        return cls(
            functools.partial(sample, [family.across for family in families]),
            [functools.partial(sample, parts) for parts in ways],
            np.hstack([family.weights for family in families]),
            np.hstack([family.reliability for family in families]),
        )

    def take(self, rows: Ints) -> "Family":
        """Only these tests."""

        def sample(part: Sampler, patient: int, tests: Ints, n: int, seed: int) -> Floats:
            return part(patient, rows[tests], n, seed)

        within = [functools.partial(sample, part) for part in self.within]
        across = functools.partial(sample, self.across)
        return Family(across, within, self.weights[:, rows], self.reliability[:, rows])

    def mirrored(self) -> "Family":
        """Each shift test of the first half, added to its match in the second with the two
        patterns' roles swapped. To move one pattern is to move the other the opposite way."""
        half = self.weights.shape[1] // 2

        def sample(part: Sampler, patient: int, tests: Ints, n: int, seed: int) -> Floats:
            both = np.append(tests, tests + half)
            moments = weighted(part(patient, both, n + n % 2, seed), self.weights[patient, both])
            opposite = np.append(0, 1 + (np.arange(n) ^ 1))
            return np.asarray(
                moments[:, : len(tests), : 1 + n] + moments[:, len(tests) :, opposite]
            )

        return Family(
            functools.partial(sample, self.across),
            [functools.partial(sample, part) for part in self.within],
            (self.weights[:, :half] + self.weights[:, half:] > 0).astype(float),
            (self.reliability[:, :half] + self.reliability[:, half:]) / 2,
        )


def weighted(moments: Floats, weights: Floats) -> Floats:
    """The moments of the sums times a weight for each test."""
    return np.asarray(moments * np.stack([weights, weights**2, weights, weights])[..., None])


def reliability(expected: Floats) -> Floats:
    """A weight up to 1. Scores with hardly a pair to expect would only dilute the others."""
    return np.asarray(np.sqrt(expected / (expected + _PAIRS_FOR_HALF_WEIGHT)))


def expected_pairs(weights: Floats) -> Floats:
    """The inverse of `reliability`."""
    return np.asarray(_PAIRS_FOR_HALF_WEIGHT * weights**2 / (1 - weights**2))
