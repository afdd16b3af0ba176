"""Estimates, intervals and p-values of one hypothesis, for every feature."""

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.linalg import null_space

from ...tissue.arrays import Array, Bools, Floats, Ints
from ..inference.effects import CONFIDENCE
from ..inference.resampling import choose_tail
from .models import Hypothesis, Model
from .permutations import Exchanges, Permutations
from .regression import Contrasts, variance_ratios, whitened
from .responses import Response


@dataclass(frozen=True)
class Comparison:
    """A value for each feature. `values` has one for each occasion too."""

    contrast: Array
    estimate: Floats
    ci_low: Floats
    ci_high: Floats
    pvalue: Floats
    n_patients: Ints
    reason: Array
    values: Floats


@dataclass(frozen=True)
class Outcomes:
    """For each occasion and feature: `values` to estimate from, `scores` to test, and the least
    variances of each."""

    values: Floats
    variances: Floats | None
    scores: Floats
    score_variances: Floats | None

    @classmethod
    def of(cls, response: Response, model: Model, hypothesis: Hypothesis) -> "Outcomes":
        """Average each occasion's fields."""
        response = response.on(model.occasion_of_row)
        values = response.outcomes(model.matrix)
        if response.bottoms is None:
            return cls(*values, *values)
        nuisance = model.matrix @ null_space(hypothesis.matrix)
        return cls(*values, *response.outcomes(model.matrix, nuisance))

    def part(self, rows: Bools, features: Ints, patient: Ints, ratio: float) -> "Outcomes":
        """Some occasions and features, whitened."""
        own = np.ix_(np.flatnonzero(rows), features)
        values, scores = (
            whitened(each[own], patient, ratio) for each in (self.values, self.scores)
        )
        variances = [v if v is None else v[own] for v in (self.variances, self.score_variances)]
        if ratio:  # whitening shrinks what a patient's occasions share
            sizes = np.bincount(patient)[patient, None]
            variances = [v if v is None else v / (1 + sizes * ratio) for v in variances]
        return Outcomes(values, variances[0], scores, variances[1])

    def alike(self, model: Model) -> Iterator[tuple[Bools, Ints, float]]:
        """Occasions with a value, the features that have those, and their ratio of variances."""
        known = ~np.isnan(self.values)
        groups: dict[bytes, list[int]] = {}
        for feature, key in enumerate(np.packbits(known, axis=0).T):
            groups.setdefault(key.tobytes(), []).append(feature)
        for features in map(np.array, groups.values()):
            if (rows := known[:, features[0]]).any():
                values = self.values[np.ix_(rows, features)]
                ratios = variance_ratios(values, model.matrix[rows], model.patient[rows])
                for ratio in np.unique(ratios):
                    yield rows, features[ratios == ratio], float(ratio)


def compare(
    response: Response,
    model: Model,
    hypothesis: Hypothesis,
    alternative: str,
    seed: int | None,
    n_tests: int,
) -> Comparison:
    """Test a hypothesis. With no `seed` nothing is permuted, which is Welch's test."""
    outcomes = Outcomes.of(response, model, hypothesis)
    n = outcomes.values.shape[1]
    contrast = np.full(n, next(iter(hypothesis.effects)), object)
    reason = np.full(n, "No patient has a value.", object)
    found = Comparison(
        contrast, *np.full((4, n), np.nan), np.zeros(n, np.int64), reason, outcomes.values
    )  # type: ignore[call-arg]
    for rows, features, ratio in outcomes.alike(model):
        patient = model.patient[rows]
        found.n_patients[features] = len(np.unique(patient[hypothesis.involved[rows]]))
        design = whitened(model.matrix[rows], patient, ratio), patient, model.arms[rows]
        contrasts = Contrasts.of(design[0], hypothesis.matrix, *design[1:])
        if isinstance(contrasts, str):
            reason[features] = contrasts
            continue
        own = outcomes.part(rows, features, patient, ratio)
        is_slope = len(hypothesis.matrix) == 1 and np.ptp(model.arms) == 0
        if is_slope and len(contrasts.starts) == len(patient) and seed is not None:
            contrasts = contrasts.pooled()
        permutations = None
        if seed is not None and not contrasts.is_balanced(model.is_within):
            exchanges = Exchanges.of(contrasts.starts, hypothesis.involved[rows], model.is_within)
            permutations = Permutations(contrasts, exchanges, seed)
        tails = _tails(own, contrasts, permutations, n_tests, welch=seed is None)
        if contrasts.n_tested == 1:
            pvalues = choose_tail(tails, alternative)
            interval = _interval(own, contrasts, permutations, welch=seed is None)
            doubtful = choose_tail(tails, "two-sided") > 1 - CONFIDENCE
        else:
            contrast[features], interval, least = _strongest(own, hypothesis, *design)
            # Where one small group varies most, the whole is less sure than its clearest part.
            least = np.minimum(least * np.sqrt(contrasts.n_tested), 1)
            pvalues = np.maximum(choose_tail(tails, "greater"), least)
            doubtful = pvalues > 1 - CONFIDENCE
        estimate, low, high = np.where(np.isnan(pvalues), np.nan, interval)
        found.pvalue[features] = pvalues
        found.estimate[features] = estimate
        # An interval claims no more than the test does.
        found.ci_low[features] = np.where(doubtful, np.minimum(low, 0), low)
        found.ci_high[features] = np.where(doubtful, np.maximum(high, 0), high)
        reason[features] = np.where(np.isnan(pvalues), "The patients' values do not vary.", "")
    return found


def _tails(
    own: Outcomes,
    contrasts: Contrasts,
    permutations: Permutations | None,
    n_tests: int,
    welch: bool,
) -> Floats:
    fit = contrasts.fit(own.scores, own.score_variances, welch)
    tails = fit.tails()
    if permutations is not None and (varies := ~np.isnan(tails[0])).any():
        if contrasts.n_tested > 1:
            tails[1, varies] = 1  # their size has only an upper tail
        residuals = contrasts.residuals(own.scores[:, varies], restricted=True)
        permuted = permutations.tails(residuals, tails[:, varies], fit.df[varies], n_tests)
        tails[:, varies] = np.maximum(tails[:, varies], permuted)
    return tails


def _interval(
    own: Outcomes,
    contrasts: Contrasts,
    permutations: Permutations | None,
    welch: bool,
    n_compared: int = 1,
) -> Floats:
    """Student's, widened on each side to the permuted t's quantile, under the null or not."""
    level = 1 - (1 - CONFIDENCE) / 2 / n_compared
    fit = contrasts.fit(own.values, own.variances, welch)
    reach = np.tile(fit.reach(level), (2, 1))
    if permutations is not None:
        residuals = [contrasts.residuals(own.values, restricted) for restricted in (True, False)]
        quantiles = np.split(permutations.quantiles(np.hstack(residuals), level), 2, axis=1)
        reach = np.maximum(reach, np.maximum(*quantiles) * np.sqrt(fit.variance))
    effect = fit.effects[0]
    return np.asarray(contrasts.scale * np.array([effect, effect - reach[0], effect + reach[1]]))


def _strongest(
    own: Outcomes, hypothesis: Hypothesis, matrix: Floats, patient: Ints, arms: Ints
) -> tuple[Array, Floats, Floats]:
    """The clearest of several effects; an interval that allows for having picked it; and its own
    p-value, which does not."""
    pvalues = np.ones((len(hypothesis.effects), own.values.shape[1]))
    intervals = np.full((len(hypothesis.effects), 3, own.values.shape[1]), np.nan)
    for place, row in enumerate(hypothesis.effects.values()):
        if not isinstance(contrasts := Contrasts.of(matrix, row[None], patient, arms), str):
            intervals[place] = _interval(own, contrasts, None, False, len(intervals))
            tails = contrasts.fit(own.scores, own.score_variances).tails()
            pvalues[place] = np.nan_to_num(choose_tail(tails, "two-sided"), nan=1)
    best = pvalues.argmin(axis=0)
    names = np.array(list(hypothesis.effects), object)
    return names[best], intervals[best, :, np.arange(len(best))].T, pvalues.min(axis=0)


def joined(parts: list[Comparison]) -> Comparison:
    """The parts' features in turn."""
    names = [field.name for field in dataclasses.fields(Comparison)]
    return Comparison(*(np.concatenate([getattr(p, n) for p in parts], axis=-1) for n in names))
