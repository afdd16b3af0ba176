"""Where a power curve crosses a target.

For most tests the probit of power is close to a line in the root of the size. Only the values
near the crossing are fitted, so the curve need be straight only there.
"""

import math
import warnings
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import optimize, special

from ...tissue.arrays import Bools, Floats

_WINDOW = 0.9  # probits either side of the target: 48% to 96% for a target of 80%
_FLANK = 0.35  # where the next replicates go: near enough to be straight, apart enough for a slope
_Z = 1.96
_SURE = 3.0  # standard errors, to say that a bound is on the wrong side


@dataclass(frozen=True)
class Crossing:
    """The estimate, its 95% interval, and the two values to try next."""

    estimate: float
    low: float
    high: float
    flanks: tuple[float, float]


def find_crossing(values: ArrayLike, n: ArrayLike, rates: ArrayLike, power: float) -> Crossing:
    """From the rejection `rates` in `n` replicates at each of the sorted `values`."""
    values, n, rates = (np.asarray(each, float)[np.asarray(n) > 0] for each in (values, n, rates))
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
    roots, target = np.sqrt(values), special.ndtri(power)
    bracket = np.isin(np.arange(len(values)), [after - 1, after])
    near = bracket | (np.abs(special.ndtri(monotone) - target) <= _WINDOW)
    # Choosing by the fitted line, and not by each noisy rate, leaves the rates unbiased.
    for _ in range(2):
        (level, slope), covariance, centre = _fit(roots, n, rates, near)
        near = bracket | (np.abs(level + slope * (roots - centre) - target) <= _WINDOW)
    gap = target - level
    # Fieller's interval: the roots at which the line is within _Z errors of the target.
    a = slope**2 - _Z**2 * covariance[1, 1]
    b = slope * gap + _Z**2 * covariance[0, 1]
    c = gap**2 - _Z**2 * covariance[0, 0]
    if slope <= 0 or a <= 0:
        ends = roots[after - 1], roots[after]
        middle, width = np.mean(ends), max(np.ptp(ends) / 4, 0.1 * ends[1])
        return Crossing(middle**2, 0.0, math.inf, (_square(middle - width), (middle + width) ** 2))
    half = math.sqrt(b**2 - a * c)
    offsets = gap / slope, (b - half) / a, (b + half) / a, (gap - _FLANK) / slope
    estimate, low, high, below = (_square(centre + offset) for offset in offsets)
    return Crossing(estimate, low, high, (below, _square(centre + (gap + _FLANK) / slope)))


def _square(root: float) -> float:
    return float(max(root, 0) ** 2)


def _fit(roots: Floats, n: Floats, rates: Floats, near: Bools) -> tuple[Floats, Floats, float]:
    """A probit line about the mean root: its level and slope, their covariance, and that mean."""
    from statsmodels.genmod import families
    from statsmodels.genmod.generalized_linear_model import GLM

    centre = float(np.average(roots[near], weights=n[near]))
    # A little is added to both outcomes, so that rates of 0 and 1 have a finite fit.
    outcomes = np.column_stack([rates * n, (1 - rates) * n])[near] + 0.25
    design = np.column_stack([np.ones(near.sum()), roots[near] - centre])
    with warnings.catch_warnings(action="ignore"):  # two values fit exactly, which it warns of
        fit = GLM(outcomes, design, families.Binomial(families.links.Probit())).fit(method="newton")
    return fit.params, fit.cov_params(), centre
