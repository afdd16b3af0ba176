"""Least squares with errors that take each patient as one unit, whatever their variance.

The errors are Bell and McCaffrey's bias-reduced sandwich (CR2), with Satterthwaite's degrees of
freedom. Several contrasts are tested together by Brunner, Dette and Munk's ANOVA-type statistic.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from ...tissue.arrays import Bools, Floats, Ints

_RANK_TOLERANCE = 1e-9
_MOST_SKEW = 0.025  # 16 patients against 18 pass, and 15 against 19 do not
_MOST_UNEVEN = 1.3
_CHANCE_OF_UNEQUAL = 0.05
_LEAST_VARIANCE_SEEN = 0.9  # a group of one patient shows none of its own


def starts_of(patient: Ints) -> Ints:
    """Where each patient's occasions start."""
    return np.flatnonzero(np.diff(patient, prepend=-1))


def whitened(values: Floats, patient: Ints, ratio: float) -> Floats:
    """Rows made independent, if patients vary `ratio` times as much as their occasions do."""
    starts = starts_of(patient)
    if ratio == 0 or len(starts) == len(patient):
        return values
    sizes = np.diff(starts, append=len(patient))[:, None]
    shared = np.add.reduceat(values, starts) / sizes * (1 - 1 / np.sqrt(1 + sizes * ratio))
    return np.asarray(values - np.repeat(shared, sizes[:, 0], axis=0))


def span(matrix: Floats) -> Floats:
    """Orthonormal columns that span a matrix's."""
    vectors, sizes, _ = np.linalg.svd(matrix, full_matrices=False)
    return np.asarray(vectors[:, sizes > _RANK_TOLERANCE * max(sizes.max(initial=0), 1)])


def variance_ratios(values: Floats, matrix: Floats, patient: Ints) -> Floats:
    """For each column: the variance between patients over that within, to a power of two.

    It sets only how patients with unlike occasions are weighted, so it can be rough.
    """
    n = len(patient)
    if len(starts_of(patient)) == n:
        return np.zeros(values.shape[1])
    matrix = matrix / np.maximum(np.abs(matrix).max(axis=0), 1e-300)
    own = whitened(values, patient, np.inf)
    pooled, inner = span(matrix), span(whitened(matrix, patient, np.inf))
    df = n - len(starts_of(patient)) - inner.shape[1]
    exposure = n - np.square(np.add.reduceat(pooled, starts_of(patient))).sum()
    if df < 1 or exposure < 1e-6:
        return np.ones(values.shape[1])
    # Henderson's third method.
    within = np.square(own - inner @ (inner.T @ own)).sum(axis=0) / df
    total = np.square(values - pooled @ (pooled.T @ values)).sum(axis=0)
    between = (total - (n - pooled.shape[1]) * within) / exposure
    ratios = np.clip(between / np.maximum(within, 1e-300), 1e-3, 1e6)
    return np.where(ratios < 0.1, 0, 2 ** np.round(np.log2(ratios)))


@dataclass(frozen=True)
class Contrasts:
    """One hypothesis in one whitened design.

    The first columns of the orthonormal `basis` are the hypothesis's, and the rest the nuisance's.
    For a single contrast, its estimate is `scale` times the first coefficient. `adjusted` has the
    hypothesis's columns as they multiply residuals. `df` is for equal variances, and `arm_df` is
    each arm's own.
    """

    basis: Floats
    scale: float
    adjusted: Floats
    starts: Ints
    arms: Ints
    df: float
    arm_df: Floats
    robust: "Contrasts | None" = None

    @classmethod
    def of(cls, matrix: Floats, hypothesis: Floats, patient: Ints, arms: Ints) -> "Contrasts | str":
        """The contrasts, or why there are none."""
        sizes = np.maximum(np.abs(matrix).max(axis=0, initial=0), 1e-300)
        sizes = np.where(sizes > 1e-12 * sizes.max(), sizes, 1)
        matrix, hypothesis = matrix / sizes, hypothesis / sizes
        weights = hypothesis @ np.linalg.pinv(matrix, _RANK_TOLERANCE)
        if np.abs(weights @ matrix - hypothesis).max() > 1e-6 * np.abs(hypothesis).max():
            return "Among the patients with a value, the term cannot be told from the others."
        norms = np.linalg.norm(weights, axis=1)
        tested = weights.T / norms if len(weights) == 1 else span(weights.T / norms)
        everything = span(matrix)
        basis = np.hstack([tested, span(everything - tested @ (tested.T @ everything))])
        starts = starts_of(patient)
        adjusted = _bias_reduced(basis, tested, starts)
        own_arms = arms[starts]
        groups = [np.ones(len(starts), np.bool_), *(own_arms == a for a in np.unique(own_arms))]
        seen, df = np.transpose([_freedom(basis, adjusted, starts, each) for each in groups])
        n_arms = np.count_nonzero(
            np.bincount(own_arms, np.square(tested).sum(axis=1)[starts]) > 1e-9
        )
        if seen[0] < _LEAST_VARIANCE_SEEN * tested.shape[1] or np.sum(seen[1:] > 1e-9) < n_arms:
            return "Each group needs two patients with a value, and more than the other terms use."
        codes = np.unique(own_arms, return_inverse=True)[1]
        return cls(basis, float(norms[0]), adjusted, starts, codes, df[0], df[1:])

    @property
    def n_tested(self) -> int:
        """How many contrasts there are."""
        return int(self.adjusted.shape[1])

    def pooled(self) -> "Contrasts":
        """With the classical error, unless the values show that their variances differ.

        For a slope, the sandwich rests on a few outlying patients, and costs much power.
        """
        df = len(self.basis) - self.basis.shape[1]
        adjusted = np.full_like(self.adjusted, df**-0.5)
        return replace(self, adjusted=adjusted, df=df, arm_df=np.array([df]), robust=self)

    def is_balanced(self, within: bool) -> bool:
        """Whether skew in the values cancels, as between two groups of one size."""
        tested = self.basis[:, : self.n_tested]
        starts = np.arange(len(tested)) if within else self.starts
        leverages = np.add.reduceat(np.square(tested).sum(axis=1), starts)
        if self.n_tested > 1:
            return bool(leverages.max() < _MOST_UNEVEN * leverages.min())
        # The third cumulant of the estimate, for values whose own is 1.
        signs = np.sign(tested[starts, 0])
        return bool(abs(signs @ leverages**1.5) < _MOST_SKEW)

    def residuals(self, values: Floats, restricted: bool) -> Floats:
        """What is left by the whole model, or by the model without the hypothesis's terms."""
        basis = self.basis[:, self.n_tested :] if restricted else self.basis
        return np.asarray(values - basis @ (basis.T @ values))

    def fit(self, values: Floats, least_variances: Floats | None, welch: bool = False) -> "Fit":
        """Fit each column. Its occasions' `least_variances` put a floor under its error."""
        if self.robust is not None:
            classical = replace(self, robust=None).fit(values, least_variances)
            return classical.unless_below(self.robust.fit(values, least_variances))
        tested = self.basis[:, : self.n_tested]
        residuals = self.residuals(values, restricted=False)
        scores = np.add.reduceat(self.adjusted[:, :, None] * residuals[:, None], self.starts)
        parts = np.eye(len(self.arm_df))[self.arms].T @ np.square(scores).sum(axis=1)
        variance = parts.sum(axis=0)
        variance[variance <= 1e-24 * np.square(values).max(axis=0)] = np.nan
        df = 1 / (np.square(parts / variance) / np.maximum(self.arm_df, 0.5)[:, None]).sum(axis=0)
        covariance = np.einsum("gjf,gkf->jkf", scores, scores) / variance
        floor = np.zeros(len(variance))
        if least_variances is not None:
            floor = np.square(tested).sum(axis=1) @ least_variances
        return Fit(
            tested.T @ values,
            variance,
            floor,
            1 / np.square(covariance).sum(axis=(0, 1)),
            # A small group that agrees by chance would lend itself the large group's freedom.
            df if welch else np.minimum(df, self.df),
        )


@dataclass(frozen=True)
class Fit:
    """Standardised `effects` (contrasts × features), with their summed `variance` and its floor."""

    effects: Floats
    variance: Floats
    floor: Floats
    numerator_df: Floats
    df: Floats

    def tails(self) -> Floats:
        """Upper and lower tails of one contrast. Of several, both are their one tail."""
        floor = np.maximum(self.floor, 1e-300)
        if len(self.effects) > 1:
            size, df = np.square(self.effects).sum(axis=0), self.numerator_df
            spread = special.fdtrc(df, self.df, size / self.variance)
            least = special.chdtrc(len(self.effects), len(self.effects) * size / floor)
            return np.asarray(np.tile(np.maximum(spread, least), (2, 1)))
        size = np.abs(self.effects[0])
        spread = special.stdtr(self.df, -size / np.sqrt(self.variance))
        beyond = np.maximum(spread, special.ndtr(-size / np.sqrt(floor)))
        sides = [self.effects[0] > 0, self.effects[0] < 0]
        return np.asarray(np.where(sides, beyond, 1 - beyond))

    def unless_below(self, robust: "Fit") -> "Fit":
        """This classical fit, or the `robust` one where its variance is larger beyond chance."""
        excess_df = 1 / np.maximum(1 / robust.df - 1 / self.df, 1e-9)
        chance = special.chdtrc(excess_df, excess_df * robust.variance / self.variance)
        unequal = chance < _CHANCE_OF_UNEQUAL
        variance = np.where(unequal, robust.variance, self.variance)
        return replace(self, variance=variance, df=np.where(unequal, robust.df, self.df))

    def reach(self, level: float) -> Floats:
        """How far an interval of one contrast extends, at this one-sided level."""
        spread = special.stdtrit(self.df, level) * np.sqrt(self.variance)
        return np.asarray(np.maximum(spread, special.ndtri(level) * np.sqrt(self.floor)))


def _bias_reduced(basis: Floats, tested: Floats, starts: Ints) -> Floats:
    """Each patient's rows of `tested`, times the inverse root of their block of I − H."""
    sizes = np.diff(starts, append=len(basis))
    adjusted = np.empty_like(tested)
    for size in np.unique(sizes):
        rows = starts[sizes == size, None] + np.arange(size)
        values, vectors = np.linalg.eigh(np.eye(size) - basis[rows] @ basis[rows].mT)
        roots = np.where(values > 1e-8, np.abs(values), np.inf) ** -0.5
        adjusted[rows] = (vectors * roots[:, None]) @ vectors.mT @ tested[rows]
    return adjusted


def _freedom(basis: Floats, adjusted: Floats, starts: Ints, chosen: Bools) -> tuple[float, float]:
    """The mean of some patients' part of the variance, and its degrees of freedom."""
    own = np.add.reduceat(adjusted[:, :, None] * adjusted[:, None], starts)[chosen]
    shared = np.add.reduceat(adjusted[:, :, None] * basis[:, None], starts)[chosen]
    mean = np.trace(own, axis1=1, axis2=2).sum() - np.square(shared).sum()
    squares = (
        np.square(own).sum()
        - 2 * np.sum(own * (shared @ shared.mT))
        + np.square(np.einsum("gjk,gjl->kl", shared, shared)).sum()
    )
    return float(mean), float(mean**2 / max(squares, 1e-300))
