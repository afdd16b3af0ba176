"""The one estimate and interval: a ratio of sums over patients, or over tiles of an image.

Two errors are found, and the wider interval stands. One is the spread between those units, which
holds whatever the effect but is erratic when they are few or skewed. The other is the error of
independent cells times the design effect of the null's draws.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy import special

from ...tissue.arrays import Floats, Ints

CONFIDENCE = 0.95
_MOST_LEVERAGE = 0.99


@dataclass(frozen=True)
class Effect:
    """Each test's effect is Σ `top` / Σ `bottom`, which have the shape (patients, tiles, tests).

    `variance` (patients × tests) is that of top − bottom among independent cells. A "ratio" is
    reported as its log₂. A "correlation" is a mean of Fisher's z, and is reported as its tanh.
    """

    top: Floats
    bottom: Floats
    variance: Floats
    scale: Literal["ratio", "correlation", "difference"] = "ratio"

    @classmethod
    def of_means(
        cls,
        values: Floats,
        variances: Floats,
        weights: Floats,
        scale: Literal["correlation", "difference"],
    ) -> "Effect":
        """The weighted mean of patients' values, which may be NaN where the weight is 0."""
        top = np.where(weights > 0, weights * values, 0)
        variance = np.where(weights > 0, weights**2 * variances, 0)
        return cls(top[:, None], weights[:, None], variance, scale)

    @classmethod
    def over_expected(cls, observed: Floats, expected: Floats, variance: Floats) -> "Effect":
        """Pooled counts over their null means, with a half added to each."""
        return cls(observed[None, None] + 0.5, expected[None, None] + 0.5, variance[None])

    @classmethod
    def joined(cls, effects: Sequence["Effect"]) -> "Effect":
        """The effects' tests in turn."""
        top = np.concatenate([effect.top for effect in effects], axis=-1)
        bottom = np.concatenate([effect.bottom for effect in effects], axis=-1)
        return cls(top, bottom, np.hstack([each.variance for each in effects]), effects[0].scale)

    def take(self, rows: Ints) -> "Effect":
        """Only these tests."""
        return Effect(
            self.top[..., rows], self.bottom[..., rows], self.variance[:, rows], self.scale
        )

    def mirrored(self) -> "Effect":
        """Each test of the first half, pooled with its match in the second."""
        top, bottom, variance = (
            np.add(*np.split(each, 2, axis=-1)) for each in (self.top, self.bottom, self.variance)
        )
        return replace(self, top=top, bottom=bottom, variance=variance)

    def estimates(self, about: str | None, design_effect: Floats | float) -> "Estimates":
        """The effects and their errors."""
        top = self.top.sum(axis=(0, 1))
        bottom = self.bottom.sum(axis=(0, 1))
        variance = (self.variance * design_effect).sum(axis=0)
        known = (bottom > 0) | ((top > 0) & (self.scale == "ratio"))
        top = np.where(known, top, np.nan)
        bottom = np.where(known, bottom, np.nan)
        empty = np.zeros(len(top), np.int64)
        if self.scale == "ratio":
            # With no pair on one side, half a pair on both keeps the logarithm finite.
            empty = (bottom == 0).astype(np.int64) - (top == 0)
            half = np.abs(empty) * self.variance.sum(axis=0) / (top + bottom) / 2
            top = np.maximum(top + half, 1e-150)
            bottom = np.maximum(bottom + half, 1e-150)
        if about == "patients":
            tops, bottoms = self.top.sum(axis=1), self.bottom.sum(axis=1)
        else:
            tops, bottoms = (each.reshape(-1, len(top)) for each in (self.top, self.bottom))
        shares = bottoms / bottom
        if self.scale == "ratio":
            centre = np.log(top / bottom)
            within = np.sqrt(variance / (top * bottom))
            residuals = (tops / top - shares) * (empty == 0)
            shares = (tops / top + shares) / 2
        else:
            centre = top / bottom
            within = np.sqrt(variance) / bottom
            residuals = tops / bottom - centre * shares
        shares = np.clip(shares, 0, _MOST_LEVERAGE)
        n = np.maximum(np.count_nonzero(shares, axis=0), 1)
        between = np.sqrt(np.square(residuals / (1 - shares)).sum(axis=0) * (n - 1) / n)
        if about != "patients" and self.top.shape[1] == 1:
            between[:] = 0  # without tiles, only differences between patients would be left
        df = np.maximum(1 / np.maximum(np.square(shares).sum(axis=0), 1e-9) - 1, 1)
        return Estimates(centre, within, between, df, empty, self.scale)


@dataclass(frozen=True)
class Estimates:
    """Effects on the scale of their errors. `empty` is −1 or 1 for a ratio of 0 or infinity."""

    centre: Floats
    within: Floats
    between: Floats
    df: Floats
    empty: Ints
    scale: str

    def interval(self, n_compared: int = 1) -> tuple[Floats, Floats, Floats]:
        """The estimate and its interval, which holds for the best of `n_compared` at once."""
        level = 1 - (1 - CONFIDENCE) / 2 / n_compared
        reach = np.maximum(
            special.ndtri(level) * self.within, special.stdtrit(self.df, level) * self.between
        )
        if self.scale == "ratio":
            reach = 2 * np.arcsinh(reach / 2)  # as for counts, whose variance grows with the mean
        low = np.where(self.empty < 0, -np.inf, self.centre - reach)
        high = np.where(self.empty > 0, np.inf, self.centre + reach)
        return self._reported(self.centre), self._reported(low), self._reported(high)

    def tails(self, least: float = 0.0) -> Floats:
        """p-values for an effect above `least` and below −`least`, to match the interval."""
        beyond = np.array([[1], [-1]]) * self.centre
        if self.scale == "ratio":
            beyond = 2 * np.sinh((beyond - least * math.log(2)) / 2)
        else:
            beyond = beyond - least
        between = special.stdtr(self.df, -beyond / np.maximum(self.between, 1e-150))
        within = special.ndtr(-beyond / np.maximum(self.within, 1e-150))
        # The smaller tail takes the wider error, and the other is its complement.
        tails = np.where(beyond > 0, np.maximum(within, between), np.minimum(within, between))
        return np.asarray(tails)

    def _reported(self, values: Floats) -> Floats:
        if self.scale == "correlation":
            return np.tanh(values)
        return values / math.log(2) if self.scale == "ratio" else values
