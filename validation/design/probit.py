"""Where a power curve crosses a target.

For many tests the probit of power is close to a line in the root of the size. Others level off,
as they do with more fields from the same patients. So only values near the crossing are fitted,
and the fit may bend.
"""

import math
import warnings
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import optimize, special

from ...tissue.arrays import Bools, Floats

# How far from the crossing a value may be, in probits and as a ratio of roots.
_WINDOW, _WINDOW_RATIO = 0.9, 1.45  # 0.9 probits span 48% to 96% for a target of 80%
_FLANK, _FLANK_RATIO = 0.55, 1.28  # the same for the values that are tried to learn the slope
_Z = 1.96
_SURE = 3.0  # standard errors, to say that a bound is on the wrong side


@dataclass(frozen=True)
class Crossing:
    """The estimate, its 95% interval, and a value on each side to try next.

    `slope_z` is the curve's slope there, in standard errors.
    """

    estimate: float
    low: float
    high: float
    flanks: tuple[float, float]
    slope_z: float = 0.0


def find_crossing(values: ArrayLike, n: ArrayLike, rates: ArrayLike, power: float) -> Crossing:
    """From the rejection `rates` in `n` replicates at each of the sorted `values`."""
    values, n, rates = (np.asarray(each, float) for each in (values, n, rates))
    margins = _SURE * np.sqrt(power * (1 - power) / n)
    if np.all(rates + margins < power):
        return Crossing(math.inf, math.inf, math.inf, (values[-1], values[-1]))
    monotone = optimize.isotonic_regression(rates, weights=n).x
    if monotone[0] - margins[0] > power:
        return Crossing(0.0, 0.0, 0.0, (0.0, 0.0))
    after = int(np.searchsorted(monotone, power))
    if after == len(values):
        return Crossing(math.inf, 0.0, math.inf, (math.inf, math.inf))
    if after == 0:
        return Crossing(0.0, 0.0, math.inf, (0.0, 0.0))
    roots, target, ends = np.sqrt(values), special.ndtri(power), [after - 1, after]
    bracket = np.isin(np.arange(len(values)), ends)
    centre = guess = float(np.interp(power, monotone[ends], roots[ends]))
    probits = special.ndtri(monotone)
    # Choosing by the fitted line, and not by each noisy rate, leaves the rates unbiased.
    for degree in (1, 1, 2):
        close = (roots < centre * _WINDOW_RATIO) & (centre < roots * _WINDOW_RATIO)
        near = bracket | (close & (np.abs(probits - target) <= _WINDOW))
        (level, slope), covariance = _fit(roots - centre, n, rates, near, degree)
        gap = target - level
        # Fieller's interval: the roots at which the tangent is within _Z errors of the target.
        a = slope**2 - _Z**2 * covariance[1, 1]
        b = slope * gap + _Z**2 * covariance[0, 1]
        c = gap**2 - _Z**2 * covariance[0, 0]
        if slope <= 0 or a <= 0 or not roots[near][0] <= centre + gap / slope <= roots[near][-1]:
            return Crossing(guess**2, 0.0, math.inf, _flanks(guess, np.ptp(roots[ends]), slope))
        half, probits = math.sqrt(b**2 - a * c), level + slope * (roots - centre)
        low, high = (max(centre + (b + side * half) / a, 0) ** 2 for side in (-1, 1))
        centre += gap / slope
    return Crossing(
        centre**2, low, high, _flanks(centre, 0, slope), slope / covariance[1, 1] ** 0.5
    )


def _flanks(root: float, least_width: float, slope: float) -> tuple[float, float]:
    reach = max(_FLANK / slope, least_width / 4) if slope > 0 else math.inf
    return max(root - reach, root / _FLANK_RATIO) ** 2, min(root + reach, root * _FLANK_RATIO) ** 2


def _fit(x: Floats, n: Floats, rates: Floats, near: Bools, degree: int) -> tuple[Floats, Floats]:
    """The level and slope at 0 of a probit polynomial, and their covariance."""
    from statsmodels.genmod import families
    from statsmodels.genmod.generalized_linear_model import GLM

    # A little is added to both outcomes, so that rates of 0 and 1 have a finite fit.
    outcomes = np.column_stack([rates * n, (1 - rates) * n])[near] + 0.25
    design = np.vander(x[near], min(degree + 1, near.sum()), increasing=True)
    with warnings.catch_warnings(action="ignore"):  # few values fit exactly, which it warns of
        fit = GLM(outcomes, design, families.Binomial(families.links.Probit())).fit()
    return fit.params[:2], fit.cov_params()[:2, :2]
