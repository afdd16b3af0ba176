"""Cox's model with Efron's ties, fitted for many features at once."""

from dataclasses import dataclass

import numpy as np

from ...tissue.arrays import Bools, Floats, Ints
from .risk_sets import FollowUp

_ITERATIONS = 25
_LONGEST_STEP = 1.5  # for columns of unit variance; Newton's own can overshoot


@dataclass(frozen=True)
class CoxFit:
    """For each model: its coefficients, their covariance, and the log partial likelihood."""

    coefficients: Floats
    covariance: Floats
    log_likelihood: Floats


class RiskSets:
    """Sums over those at risk, for models (the first axis) that may each lack some patients."""

    def __init__(self, data: FollowUp, known: Bools) -> None:
        stratum = np.repeat(np.arange(len(data.starts) - 1), np.diff(data.starts))
        is_first = np.append(True, (np.diff(data.time) != 0) | (np.diff(stratum) != 0))
        tie = is_first.cumsum() - 1
        self._tie_start: Ints = np.flatnonzero(is_first)[tie]
        self._tie_end: Ints = np.append(np.flatnonzero(is_first)[1:], len(tie))[tie]
        self._start: Ints = data.starts[stratum]
        self._end: Ints = data.starts[stratum + 1]
        self.known = known
        self.events = known * data.event
        earlier = self._between(self.events, self._tie_start, np.arange(len(tie)))
        tied = self._between(self.events, self._tie_start, self._tie_end)
        self._gone = earlier / np.maximum(tied, 1)

    @staticmethod
    def _between(values: Floats, starts: Ints, ends: Ints) -> Floats:
        """Sums along the last axis, taken from its end, where the risk sets are small."""
        later = np.zeros((*values.shape[:-1], values.shape[-1] + 1))
        later[..., :-1] = values[..., ::-1].cumsum(axis=-1)[..., ::-1]
        return np.asarray(later[..., starts] - later[..., ends])

    def at_risk(self, values: Floats) -> Floats:
        """Of (…, models, patients): the sum at each patient's time, less the tied events before."""
        everyone = self._between(values, self._tie_start, self._end)
        tied = self._between(values * self.events, self._tie_start, self._tie_end)
        return np.asarray(everyone - self._gone * tied)

    def martingale_residuals(self, risks: Floats) -> Floats:
        """Each patient's event, less their cumulative hazard."""
        hazards = self.events / np.maximum(self.at_risk(risks * self.known), 1e-300)
        return np.asarray(self.events - risks * self._between(hazards, self._start, self._tie_end))

    def fit(self, x: Floats) -> CoxFit:
        """`x` is (columns, models, patients), standardised. A constant column gets 0."""
        beta = np.zeros((x.shape[1], len(x)))
        for _ in range(_ITERATIONS):
            scores = np.einsum("kmn,mk->mn", x, beta)
            risks = self.known * np.exp(scores - scores.max(axis=1, keepdims=True))
            totals = np.maximum(self.at_risk(risks), 1e-300)
            means = self.at_risk(risks * x) / totals * self.events
            squares = self.at_risk(risks * x * x[:, None]) / totals * self.events
            information = (squares - means * means[:, None]).sum(axis=-1).transpose(2, 0, 1)
            gradient = (self.events * x - means).sum(axis=-1).T
            covariance = np.linalg.pinv(information, 1e-10, hermitian=True)
            steps = (covariance @ gradient[..., None])[..., 0]
            longest = np.abs(steps).max(axis=1, keepdims=True, initial=0)
            if longest.max() < 1e-9:
                break
            beta += steps * np.minimum(1, _LONGEST_STEP / np.maximum(longest, 1e-300))
        chances = np.log(np.maximum(risks, 1e-300)) - np.log(totals)
        return CoxFit(beta, covariance, (self.events * chances).sum(axis=1))
