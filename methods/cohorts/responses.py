"""What is regressed: plain values, or folds whose logarithm a small count would bias."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...tissue.arrays import Bools, Floats, Ints

# A field that is expected to have this many pairs gets half the full weight. Below it, its pairs
# count linearly.
_PAIRS_FOR_HALF_WEIGHT = 50
_ITERATIONS = 30


@dataclass(frozen=True)
class Response:
    """Measurements (fields × features), where field i belongs to the design's row `rows[i]`.

    `weights` are 0 where a field has no value. `variances` are from within fields alone. For log₂
    folds, `values` over `bottoms` is the fold, and `pairs` is what one pair adds to either.
    """

    rows: Ints
    values: Floats
    weights: Floats
    variances: Floats | None = None
    bottoms: Floats | None = None
    pairs: Floats | None = None

    @classmethod
    def of_values(
        cls, values: Floats, weights: Floats | float = 1.0, variances: Floats | None = None
    ) -> "Response":
        """A field for each row of the design. NaN is no value."""
        known = np.isfinite(values) & (np.asarray(weights) > 0)
        variances = None if variances is None else np.where(known, np.nan_to_num(variances), 0)
        filled = np.where(known, values, 0)
        return cls(np.arange(len(values)), filled, np.where(known, weights, 0.0), variances)

    def on(self, occasion_of_row: Ints) -> "Response":
        """With occasions for rows, in order. A field that repeats another adds no precision."""
        occasions = occasion_of_row[self.rows]
        kept = np.argsort(occasions, kind="stable")
        if self.variances is not None:
            keys = np.column_stack([occasions, self.values.sum(axis=1), self.variances.sum(axis=1)])
            kept = np.unique(keys, axis=0, return_index=True)[1]
        kept = kept[occasions[kept] >= 0]
        arrays: dict[str, Any] = {
            name: own[kept] for name, own in vars(self).items() if own is not None
        }
        arrays["rows"] = occasions[kept]
        return replace(self, **arrays)

    def columns(self, chosen: Bools) -> "Response":
        """Only some features."""
        arrays = {name: own for name, own in vars(self).items() if np.ndim(own) == 2}
        return replace(self, **{name: own[:, chosen] for name, own in arrays.items()})

    def means(self, values: Floats, n: int, power: int = 1) -> Floats:
        """Weighted means for each of n rows, or with `power` 2 their variances; NaN for none."""
        sums, totals = np.zeros((2, n, values.shape[1]))
        starts = np.flatnonzero(np.diff(self.rows, prepend=-1))
        if len(starts):
            sums[self.rows[starts]] = np.add.reduceat(self.weights**power * values, starts)
            totals[self.rows[starts]] = np.add.reduceat(self.weights, starts)
        return np.asarray(sums / np.where(totals > 0, totals, np.nan) ** power)

    def outcomes(
        self, matrix: Floats, nuisance: Floats | None = None
    ) -> tuple[Floats, Floats | None]:
        """A value for each row of a model's matrix, and its variance from within its fields.

        Folds are linearised around that model's fit, or for a test, around the fit of only its
        `nuisance` columns.
        """
        n = len(matrix)
        if self.bottoms is None:
            variances = None if self.variances is None else self.means(self.variances, n, 2)
            return self.means(self.values, n), variances
        columns = matrix if nuisance is None else nuisance
        fitted = np.zeros((n, self.values.shape[1]))
        known = ~np.isnan(self.means(self.values, n))
        for iteration in range(_ITERATIONS):
            residuals, slopes, variances = (np.nan_to_num(each) for each in self._scores(fitted))
            steps = _regressed(columns, residuals, slopes) if columns.size else 0 * fitted
            if np.abs(steps).max(initial=0) < 1e-7 or iteration == _ITERATIONS - 1:
                break
            fitted = np.clip(fitted + steps.clip(-2, 2), -30, 30)
        # A group with fewer pairs has flatter residuals, so each group gets its own slope.
        typical = slopes.sum(axis=0) / np.maximum(known.sum(axis=0), 1)
        slopes = np.maximum(_regressed(matrix, slopes, 1.0 * known), 0.05 * typical + 1e-12)
        values = np.where(known, fitted + residuals / slopes, np.nan) / np.log(2)
        return values, variances / (slopes * np.log(2)) ** 2

    def _scores(self, fitted: Floats) -> tuple[Floats, Floats, Floats]:
        """log((T + c) / (B + c)), for the fold's top and bottom brought level by the fit; how it
        falls as the fit rises; and its variance."""
        assert self.bottoms is not None
        assert self.pairs is not None
        assert self.variances is not None
        # Half a pair, shared among all, keeps the fit finite for a group that has none.
        added = self.pairs / 2 / np.maximum(np.count_nonzero(self.weights, axis=0), 1)
        level = np.exp(fitted[self.rows] / 2)
        above = (self.values + added) / level
        below = (self.bottoms + added) * level
        cushion = _PAIRS_FOR_HALF_WEIGHT * self.pairs
        residuals = np.log((above + cushion) / (below + cushion))
        slopes = (above / (above + cushion) + below / (below + cushion)) / 2
        variances = self.variances / ((above + below) / 2 + cushion) ** 2
        n = len(fitted)
        return self.means(residuals, n), self.means(slopes, n), self.means(variances, n, 2)


def _regressed(matrix: Floats, sums: Floats, weights: Floats) -> Floats:
    """Each column's fit by weighted least squares, from its values times their weights."""
    products = (matrix[:, :, None] * matrix[:, None]).reshape(len(matrix), -1)
    information = (weights.T @ products).reshape(-1, matrix.shape[1], matrix.shape[1])
    inverse = np.linalg.pinv(information, hermitian=True)
    return np.asarray(matrix @ (inverse @ (sums.T @ matrix)[..., None])[..., 0].T)
