"""Power against the number of patients, with the doubt that a small pilot leaves."""

import functools
from dataclasses import dataclass

import numpy as np
from scipy import special

from ...tissue.arrays import Floats, Ints
from .questions import Question

CONFIDENCE = 0.9
MOST_PATIENTS = 1024
_N_POPULATIONS = 40
_BATCH = 100  # replicates, as from one population
_MARGIN = 1.0  # in log₂, for the ladder to reach the effect in other populations
_STRIDE = 1.5
_FURTHEST = 8  # times the solved size, beyond which a size's upper limit is not sought


@dataclass(frozen=True)
class Power:
    """At one size: in the pilot's patients, its limits, and its mean over what may be true."""

    power: float
    power_low: float
    power_high: float
    power_average: float


class PowerCurve:
    """One effect's power. A replicate with no answer is a miss.

    The population that a pilot came from is unknown. Resamples of its patients stand for what it
    may be, and each is shifted until it has the same effect. A resample cannot hold the patients
    that the pilot missed, so each also gets a spread from the χ² law, by scaling that effect.
    """

    def __init__(self, question: Question, effect: float, replicates: int, seed: int) -> None:
        self._question = question
        self._replicates = replicates
        self._seed = seed
        self.shift = question.shift_for(effect)
        self._effect = effect
        self.power = functools.cache(self._power)
        self.at = functools.cache(self._at)

    @functools.cached_property
    def _populations(self) -> list[tuple[list[Ints], float]]:
        question, rng = self._question, np.random.default_rng(self._seed)
        question.make_room(self.shift, _MARGIN)
        df = sum(len(arm) - 1 for arm in question.arms)
        quantiles = (np.arange(_N_POPULATIONS) + 0.5) / _N_POPULATIONS
        scales = np.sqrt(special.chdtri(df, quantiles) / df)
        found = []
        for scale in np.where(question.is_standardised, 1, scales):
            population = [rng.choice(arm, len(arm)) for arm in question.arms]
            found.append((population, question.shift_in(population, self._effect * scale)))
        return found

    def _rate(self, population: list[Ints], shift: float, n: int, size: int, key: int) -> float:
        rng = np.random.default_rng([self._seed, n, key])
        patients = [rng.choice(arm, (n, size)) for arm in (population[0], population[-1])]
        return float(
            np.mean(self._question.pvalues(patients, shift, rng) <= self._question.testing.alpha)
        )

    def _power(self, n: int) -> float:
        starts = range(0, self._replicates, _BATCH)
        sizes = np.diff([*starts, self._replicates])
        rates = [
            self._rate(self._question.arms, self.shift, n, size, 2 * key)
            for key, size in enumerate(sizes)
        ]
        return float(np.average(rates, weights=sizes))

    def _at(self, n: int) -> Power:
        size = _BATCH
        rates = np.array(
            [self._rate(*each, n, size, 2 * key + 1) for key, each in enumerate(self._populations)]
        )
        noise = np.mean(rates * (1 - rates)) / (size - 1)
        # The spread that is only Monte Carlo error is no doubt about the population.
        kept = np.sqrt(max(1 - noise / max(rates.var(ddof=1), 1e-12), 0))
        rates = rates.mean() + kept * (rates - rates.mean())
        low, high = np.quantile(rates, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2], method="hazen")
        power = self.power(n)
        error = special.ndtri((1 + CONFIDENCE) / 2) * np.sqrt(
            power * (1 - power) / self._replicates
        )
        low, high = np.clip([min(low, power - error), max(high, power + error)], 0, 1)
        return Power(power, float(low), float(high), float(rates.mean()))

    def solve(self, target: float) -> float:
        """The fewest patients that reach this power, or infinity if over `MOST_PATIENTS`."""
        low, high = self._question.fewest - 1, self._question.fewest
        while self.power(high) < target:
            if high >= MOST_PATIENTS:
                return np.inf
            low, high = high, 2 * high
        while high - low > max(1, high // 50):
            middle = (low + high) // 2
            low, high = (middle, high) if self.power(middle) < target else (low, middle)
        return high

    def sizes_around(self, solved: float, target: float) -> list[int]:
        """Sizes from where even the best case falls short to where even the worst suffices."""
        if np.isinf(solved):
            return [16, 128, MOST_PATIENTS]
        sizes = [int(solved)]
        while sizes[0] > self._question.fewest and self.at(sizes[0]).power_high >= target:
            sizes.insert(0, max(int(sizes[0] / _STRIDE), self._question.fewest))
        furthest = min(_FURTHEST * solved, MOST_PATIENTS)
        while sizes[-1] < furthest and self.at(sizes[-1]).power_low < target:
            sizes.append(round(min(_STRIDE * sizes[-1], furthest)))
        return sizes


def size_reaching(sizes: list[int], powers: Floats, target: float) -> float:
    """Between two sizes, the probit of power is nearly linear in the root of the size."""
    if powers.max() < target:
        return np.inf
    probits = special.ndtri(np.maximum.accumulate(powers).clip(1e-3, 1 - 1e-3))
    return float(np.ceil(np.interp(special.ndtri(target), probits, np.sqrt(sizes)) ** 2 - 1e-9))
