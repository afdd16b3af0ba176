"""For each question: the pilot's effect, and the p-values of cohorts drawn from its patients.

Each runs the very test that the study will, with the replicates as the columns of one table.
"""

import functools
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special, stats

from ...methods.cohorts.comparisons import compare
from ...methods.cohorts.image_folds import fold_response
from ...methods.cohorts.models import Model
from ...methods.cohorts.responses import Response
from ...methods.colocalisation.folds import Folds
from ...methods.inference.effects import Effect
from ...methods.inference.families import Family
from ...methods.inference.findings import agreeing_tails
from ...methods.inference.patients import across_patients
from ...methods.inference.resampling import choose_tail
from ...methods.survival.hazards import Hazards
from ...methods.survival.logrank import sort_patients
from ...simulate.survival import exponential_times
from ...tissue.arrays import Bools, Floats, Ints
from .ladder import Ladder, any_of
from .pilot import PAIR, PilotModel

_FEWEST_DRAWS = 399
_DRAWS_IN_THE_TAIL = 4


@dataclass(frozen=True)
class Testing:
    """How the study will be tested. `alpha` is already divided among its tests."""

    alternative: str
    alpha: float
    dropout: float


class Question(ABC):
    """A population is a list of the pilot's patients for each arm, and effects are in log₂."""

    arms: list[Ints]
    ladder: Ladder
    fewest = 2
    is_standardised = False  # an effect for one standard deviation does not depend on the spread

    def __init__(self, model: PilotModel, testing: Testing) -> None:
        self.model = model
        self.testing = testing

    @abstractmethod
    def effects(self, measures: dict[str, Floats], population: list[Ints]) -> Floats:
        """A population's effect on each rung."""

    @abstractmethod
    def pvalues(self, patients: list[Ints], shift: float, rng: np.random.Generator) -> Floats:
        """From each arm's patients (patients × replicates)."""

    def own_effect(self) -> tuple[float, float, float] | None:
        """The pilot's estimate and interval, if it shows the effect."""
        return None

    def shift_for(self, effect: float) -> float:
        """The shift that gives the pilot's patients an effect."""
        return self.ladder.shift_for(effect, functools.partial(self.effects, population=self.arms))

    def make_room(self, shift: float, margin: float) -> None:
        """Extend the ladder around a shift, for other populations."""
        self.ladder.cover(shift - margin, shift + margin)

    def shift_in(self, population: list[Ints], effect: float) -> float:
        """The same for another population, as nearly as the ladder allows."""
        return self.ladder.nearest_shift(effect, self.effects(self.ladder.measures, population))

    def _staying(self, shape: tuple[int, ...], rng: np.random.Generator) -> Bools:
        return np.asarray(rng.random(shape) >= self.testing.dropout)


class Colocalisation(Question):
    """`colocalisation_test`."""

    def __init__(self, model: PilotModel, testing: Testing) -> None:
        super().__init__(model, testing)
        self.arms = [np.arange(len(model.choices))]
        self.ladder = model.ladder

    def effects(self, measures: dict[str, Floats], population: list[Ints]) -> Floats:
        return self.model.pooled_folds(measures, population[0])

    def own_effect(self) -> tuple[float, float, float]:
        result = self.model.own_result
        estimate = self.model.own_estimate
        change = estimate - result.estimate  # fewer images weigh patients differently
        return estimate, result.ci_low + change, result.ci_high + change

    def pvalues(self, patients: list[Ints], shift: float, rng: np.random.Generator) -> Floats:
        units = any_of(self.model.first_choices, patients[0], rng)
        measures = self.ladder.at(shift)
        staying = self._staying(units.shape, rng)
        weights, reliability, top, bottom, variance = (
            measures[name][units] * staying
            for name in ("weights", "reliability", "top", "bottom", "variance")
        )
        moments = measures["moments"].swapaxes(0, 1)

        def sample(patient: int, tests: Ints, n_draws: int, seed: int) -> Floats:
            return np.asarray(moments.take(units[patient, tests], axis=1))

        n_draws = max(_FEWEST_DRAWS, round(2 * _DRAWS_IN_THE_TAIL / self.testing.alpha) - 1)
        evidence = across_patients(Family(sample, (), weights, reliability), n_draws, rng)
        effect = Effect(top[:, None], bottom[:, None], variance)
        estimates = effect.estimates("patients", evidence.design_effect)
        tails = agreeing_tails(evidence.tails[..., 0], estimates)
        return choose_tail(tails, self.testing.alternative)


class _OfImages(Question):
    """Questions that `cohort_test` or `survival_screen` answers, from each image's fold."""

    def __init__(self, model: PilotModel, testing: Testing) -> None:
        super().__init__(model, testing)
        self.ladder = model.ladder_of(
            [[code] for code in range(len(model.cells.samples))], self._seen
        )
        self.images = list(model.cells.samples_by_patient.values())
        self.arms = [np.arange(len(self.images))]
        self._table = np.full((len(self.images), max(map(len, self.images))), -1)
        for row, own in zip(self._table, self.images, strict=True):
            row[: len(own)] = own
        self.width = model.images_per_patient or self._table.shape[1]

    def _seen(self, folds: Folds) -> dict[str, Floats]:
        images = np.arange(len(self.model.cells.samples))
        found = vars(fold_response(folds, images, *PAIR, self.model.seed)[0])
        names = {"top": "values"} | {
            name: name for name in ("weights", "variances", "bottoms", "pairs")
        }
        return {name: found[attribute][:, 0] for name, attribute in names.items()}

    def shuffled_images(self, patients: Ints, rng: np.random.Generator) -> Ints:
        """Each patient's images in a random order, on a last axis. −1 is none, and comes last."""
        images = self._table[patients]
        return np.take_along_axis(images, np.argsort(rng.random(images.shape) + (images < 0)), -1)

    def response(self, parts: list[tuple[Ints, dict[str, Floats]]]) -> Response:
        """From images (occasions, replicates, images of one), each with their measures."""
        columns = {
            name: np.concatenate([measures[name][images] for images, measures in parts])
            for name in parts[0][1]
        }
        columns["weights"] = columns["weights"].round() * (
            np.concatenate([p[0] for p in parts]) >= 0
        )
        columns["pairs"] = np.where(columns["weights"] > 0, columns["pairs"], 1)
        n_occasions, n_replicates, width = columns["top"].shape
        flat = {name: v.swapaxes(1, 2).reshape(-1, n_replicates) for name, v in columns.items()}
        return Response(np.repeat(np.arange(n_occasions), width), flat.pop("top"), **flat)

    def folds(self, measures: dict[str, Floats], patients: Ints) -> Floats:
        """These patients' log₂ folds, linearised around their mean; a column for each rung."""
        by_rung = {name: values.T.ravel() for name, values in measures.items()}
        n_rungs = len(measures["top"])
        images = self._table[patients][:, None]
        places = np.where(images < 0, -1, images * n_rungs + np.arange(n_rungs)[:, None])
        return self.response([(places, by_rung)]).outcomes(np.ones((len(patients), 1)))[0]

    def mean_folds(self, measures: dict[str, Floats], patients: Ints) -> Floats:
        """Their mean on each rung."""
        folds = self.folds(measures, patients)
        return np.asarray(np.nansum(folds, axis=0) / np.isfinite(folds).sum(axis=0).clip(1))


class _Contrast(_OfImages):
    """The first arm or occasion is shifted, and the second is as it was."""

    is_paired = False

    def effects(self, measures: dict[str, Floats], population: list[Ints]) -> Floats:
        own = {name: values[None] for name, values in self.ladder.own.items()}
        return self.mean_folds(measures, population[0]) - self.mean_folds(own, population[-1])

    def compared(self, first: Ints, second: Ints, shift: float, seed: int) -> Any:
        """Test images (patients, replicates, images of one) against others."""
        known = np.append(self.ladder.own["weights"] > 0, False)
        sides = [first, second]
        # With the patients who have no fold last, most replicates share one design.
        missing = [~known[images].any(axis=-1) for images in sides]
        keys = [2 * missing[0] + missing[1]] * 2 if self.is_paired else missing
        for side, key in enumerate(keys):
            order = np.argsort(key, axis=0, kind="stable")[..., None]
            sides[side] = np.take_along_axis(sides[side], order, 0)
        response = self.response([(sides[0], self.ladder.at(shift)), (sides[1], self.ladder.own)])
        model = _two_levels(len(first), len(second), self.is_paired)
        n_tests = max(round(0.05 / self.testing.alpha), 1)
        return compare(
            response, model, model.hypotheses(None)[0], self.testing.alternative, seed, n_tests
        )

    def _lost(self, images: Ints, rng: np.random.Generator) -> Ints:
        return np.where(self._staying(images.shape[:2], rng)[..., None], images, -1)


@functools.lru_cache(maxsize=64)
def _two_levels(n_first: int, n_second: int, is_paired: bool) -> Model:
    rows = np.arange(n_first + n_second)
    patients = rows % n_first if is_paired else rows
    design = pd.DataFrame({"patient": patients, "first": 1.0 * (rows < n_first)})
    return Model.of(design, "C(first)", None, "patient")


class Groups(_Contrast):
    """`compare_colocalisation`. `arms` are the pilot's own two groups, if it has them."""

    def __init__(self, model: PilotModel, testing: Testing, arms: list[Ints] | None) -> None:
        super().__init__(model, testing)
        self.arms = arms or self.arms

    def own_effect(self) -> tuple[float, float, float] | None:
        if len(self.arms) == 1:
            return None
        first, second = (self._table[arm][:, None] for arm in self.arms)
        found = self.compared(first, second, 0, self.model.seed)
        return found.estimate[0], found.ci_low[0], found.ci_high[0]

    def pvalues(self, patients: list[Ints], shift: float, rng: np.random.Generator) -> Floats:
        first, second = (
            self._lost(self.shuffled_images(own, rng)[..., : self.width], rng) for own in patients
        )
        return np.asarray(self.compared(first, second, shift, int(rng.integers(1 << 63))).pvalue)


class Paired(_Contrast):
    """`cohort_test` of a timepoint. The occasions are different images of one patient.

    If the pilot has too few of those, they are different patients', so pairing gains nothing.
    """

    is_paired = True

    def __init__(self, model: PilotModel, testing: Testing) -> None:
        super().__init__(model, testing)
        self.width = model.images_per_patient or 1
        repeated = np.flatnonzero([len(own) >= 2 * self.width for own in self.images])
        self.has_repeats = len(repeated) >= max(len(self.images) / 2, 3)
        self.arms = [repeated] if self.has_repeats else self.arms

    def pvalues(self, patients: list[Ints], shift: float, rng: np.random.Generator) -> Floats:
        images = self.shuffled_images(patients[0], rng)
        before = (
            images[..., self.width :]
            if self.has_repeats
            else self.shuffled_images(patients[1], rng)
        )
        after = self._lost(images[..., : self.width], rng)
        seed = int(rng.integers(1 << 63))
        return np.asarray(self.compared(after, before[..., : self.width], shift, seed).pvalue)


class Survival(_OfImages):
    """`survival_screen` of each patient's fold, as a continuous feature. No label is moved."""

    fewest = 4
    is_standardised = True

    def __init__(self, model: PilotModel, testing: Testing, censored: float) -> None:
        super().__init__(model, testing)
        self.censored = censored

    def effects(self, measures: dict[str, Floats], population: list[Ints]) -> Floats:
        return self.ladder.shifts

    def shift_for(self, effect: float) -> float:
        return effect

    def make_room(self, shift: float, margin: float) -> None:
        pass

    def shift_in(self, population: list[Ints], effect: float) -> float:
        return effect

    def pvalues(self, patients: list[Ints], shift: float, rng: np.random.Generator) -> Floats:
        images = self.shuffled_images(patients[0], rng)[..., : self.width]
        folds = self.response([(images, self.ladder.own)]).outcomes(np.ones((len(images), 1)))[0]
        kept = folds[self._staying(folds.shape, rng) & np.isfinite(folds)]
        n_replicates = folds.shape[1]
        n = len(kept) // n_replicates
        if n < 2:
            return np.full(n_replicates, np.nan)
        values = kept[: n * n_replicates].reshape(n_replicates, n)
        spreads = np.maximum(values.std(axis=1, ddof=1, keepdims=True), 1e-9)
        values = (values - values.mean(axis=1, keepdims=True)) / spreads
        event = self._typical_events(2 ** (shift * values), rng)
        values = np.take_along_axis(values, _leaving(shift * np.log(2) * values, event, rng), 1)
        data = sort_patients(1 + np.arange(n), event, None, None, "logrank")[0]
        nothing = np.empty((0, n))
        hazards = Hazards.of(data, values, nothing)
        scores = special.ndtri((stats.rankdata(values, axis=1) - 0.5) / n)
        pvalues = hazards.test(data, scores, nothing, int(rng.integers(1 << 63)))[1]
        greater = np.where(hazards.estimate > 0, pvalues / 2, 1 - pvalues / 2)
        return choose_tail(np.array([greater, 1 - greater]), self.testing.alternative)

    def _typical_events(self, hazards: Floats, rng: np.random.Generator) -> Floats:
        """Whether the first patient to leave has an event, the second, and so on, on average.

        Cox's model sees only that order, so replicates that share it can be tested together.
        """
        outcomes = [exponential_times(own, self.censored, rng) for own in hazards]
        counts = np.mean([event[time.argsort()].cumsum() for time, event in outcomes], axis=0)
        return np.asarray(np.diff(np.floor(counts + 0.5), prepend=0))


def _leaving(log_hazards: Floats, event: Floats, rng: np.random.Generator) -> Ints:
    """Each replicate's order of patients: an event takes one by hazard, and censoring any."""
    order = np.empty(log_hazards.shape, np.int64)
    replicates = np.arange(len(order))
    # Waiting times have no memory, so one race of each kind serves for every step.
    waits = np.log(rng.exponential(size=(2, *order.shape)))
    waits[1] -= log_hazards
    for step, kind in enumerate(event.astype(int)):
        order[:, step] = waits[kind].argmin(axis=1)
        waits[:, replicates, order[:, step]] = np.inf
    return order
