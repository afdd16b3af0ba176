"""A hazard ratio for each feature, with covariates and strata."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from ...tissue.arrays import Bools, Floats
from ..cohorts.permutations import Exchanges, Permutations
from ..cohorts.regression import Contrasts, span
from ..inference.resampling import choose_tail
from .cox import RiskSets
from .risk_sets import FollowUp

_VALUES_AT_ONCE = 1 << 21
# With more events and less skew, for their root, the likelihood ratio follows its χ² law.
_MANY_EVENTS, _MOST_SKEW = 40, 0.1


@dataclass(frozen=True)
class Hazards:
    """Log hazard ratios for one unit, their standard errors, and the likelihood ratio's χ²."""

    estimate: Floats
    error: Floats
    statistic: Floats

    @classmethod
    def of(cls, data: FollowUp, features: Floats, covariates: Floats) -> "Hazards":
        """`features` is features × patients, with NaN for none; `covariates` is columns × them."""
        step = max(_VALUES_AT_ONCE // (features.shape[1] * (1 + len(covariates)) ** 2), 1)
        blocks = (features[start : start + step] for start in range(0, len(features), step))
        return cls(*np.hstack([_fit(data, block, covariates) for block in blocks]))

    def test(
        self, data: FollowUp, features: Floats, covariates: Floats, seed: int | None
    ) -> tuple[Floats, Floats]:
        """The likelihood ratio of these features, which rise with those fitted, and its p-value.

        With a `seed`, a skewed feature or a few events get no smaller one than by permutation.
        """
        tested = Hazards.of(data, features, covariates)
        # No side is claimed that the estimate is not on.
        agree = np.sign(tested.estimate) == np.sign(self.estimate)
        statistic = np.where(agree, tested.statistic, np.minimum(tested.statistic, self.statistic))
        root = np.sign(tested.estimate) * np.sqrt(statistic)
        tails = special.ndtr([-root, root])
        n_events = ~np.isnan(features) @ data.event
        skew = np.sum(_standardised(features)[0] ** 3, axis=1) / np.isfinite(features).sum(
            axis=1
        ).clip(1)
        doubtful = (n_events < _MANY_EVENTS) | (np.abs(skew) > _MOST_SKEW * np.sqrt(n_events))
        known = ~np.isnan(features)
        patterns, place = np.unique(known, axis=0, return_inverse=True)
        for number, rows in enumerate(patterns if seed is not None else ()):
            own = np.flatnonzero((place.ravel() == number) & doubtful & ~np.isnan(root))
            contrasts = _against_residuals(data, covariates, rows) if len(own) else ""
            if not isinstance(contrasts, str) and seed is not None:
                exchanges = Exchanges.of(contrasts.starts, np.ones(rows.sum(), np.bool_), False)
                residuals = contrasts.residuals(features[np.ix_(own, rows)].T, restricted=True)
                df = np.full(len(own), contrasts.df)
                permutations = Permutations(contrasts, exchanges, seed)
                permuted = permutations.tails(residuals, tails[:, own], df, len(features))
                tails[:, own] = np.maximum(tails[:, own], permuted)
        return statistic, choose_tail(tails, "two-sided")


def _standardised(values: Floats) -> tuple[Floats, Floats]:
    masked = np.ma.masked_invalid(values)
    spread = masked.std(axis=1, keepdims=True).filled(0)
    spread = np.where(
        spread > 1e-12 * np.abs(masked).max(axis=1, keepdims=True).filled(0), spread, np.inf
    )
    return ((masked - masked.mean(axis=1, keepdims=True)) / spread).filled(0), spread[:, 0]


def _fit(data: FollowUp, features: Floats, covariates: Floats) -> Floats:
    sets = RiskSets(data, ~np.isnan(features))
    own, spread = _standardised(features)
    others = np.broadcast_to(_standardised(covariates)[0][:, None], (len(covariates), *own.shape))
    full = sets.fit(np.concatenate([own[None], others]))
    without = sets.fit(np.concatenate([0 * own[None], others]))
    variance = full.covariance[:, 0, 0]
    # A feature that the covariates determine adds no rank.
    ranks = [np.linalg.matrix_rank(each.covariance, hermitian=True) for each in (full, without)]
    answered = (ranks[0] > ranks[1]) & (variance > 0)
    statistic = np.maximum(2 * (full.log_likelihood - without.log_likelihood), 0)
    found = full.coefficients[:, 0] / spread, np.sqrt(np.abs(variance)) / spread, statistic
    return np.where(answered, found, np.nan)


def _against_residuals(data: FollowUp, covariates: Floats, rows: Bools) -> Contrasts | str:
    """The score is a feature's covariance with the martingale residuals of the model without it."""
    sets = RiskSets(data, rows[None])
    x = np.vstack([np.zeros(len(rows)), _standardised(covariates)[0]])[:, None]
    risks = np.exp(np.einsum("kmn,mk->mn", x, sets.fit(x).coefficients))
    strata = np.repeat(np.eye(len(data.starts) - 1), np.diff(data.starts), axis=0)
    nuisance = span(np.hstack([strata, x[:, 0].T])[rows])
    matrix = np.column_stack([sets.martingale_residuals(risks)[0, rows], nuisance])
    everyone = np.arange(len(matrix))
    found = Contrasts.of(matrix, np.eye(matrix.shape[1])[:1], everyone, 0 * everyone)
    return found if isinstance(found, str) else found.pooled()
