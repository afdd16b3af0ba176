"""Spending replicates near the value at which power crosses a target."""

import bisect
import math
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from ...tissue.arrays import Floats
from .probit import Crossing, find_crossing

_FIRST_POINTS, _FIRST_REPLICATES = 6, 15
_LEAST_ROUND = 100
_FLANK_SHARES = 1 / 3, 0.1  # of a round, for each: while the slope is unknown, and afterwards


@dataclass(frozen=True)
class Range:
    """The values that may be tried."""

    low: float
    high: float
    whole: bool

    def nearest(self, value: float) -> float:
        """Few digits make the values easy to read, and to meet again."""
        value = min(max(value, self.low), self.high)
        return round(value) if self.whole else min(max(float(f"{value:.3g}"), self.low), self.high)


def search(
    measure: Callable[[Mapping[float, int]], Floats],
    allowed: Range,
    power: float,
    tolerance: float,
    max_replicates: int,
) -> Crossing:
    """`measure({value: replicates})` gives the power at each of the sorted values."""
    first = np.geomspace(allowed.low or allowed.high / 30, allowed.high, _FIRST_POINTS)
    counts = Counter(dict.fromkeys(map(allowed.nearest, first.tolist()), _FIRST_REPLICATES))
    while True:
        tried, spent = dict(sorted(counts.items())), counts.total()
        found = find_crossing(list(tried), list(tried.values()), measure(tried), power)
        excess = _imprecision(found, list(tried), tolerance, allowed.whole)
        if _slope_is_doubtful(found, spent, tolerance):
            excess = max(excess, 1.01)
        if excess <= 1 or spent >= max_replicates:
            return found
        more = np.clip(spent * (excess**2 - 1), max(_LEAST_ROUND, spent / 10), 0.6 * spent + 50)
        flank = _FLANK_SHARES[math.isfinite(excess)]
        # Replicates at the crossing itself locate it whatever the curve's shape.
        values = found.flanks[0], found.estimate, found.estimate, found.flanks[1]
        shares = flank, 0.5 - flank, 0.5 - flank, flank
        for place, (value, share) in enumerate(zip(values, shares, strict=True)):
            if allowed.whole and math.isfinite(value):  # two on each side, however steep the curve
                value = math.floor(value) + place // 2
            counts[allowed.nearest(value)] += math.ceil(share * min(more, max_replicates - spent))


def _slope_is_doubtful(found: Crossing, spent: int, tolerance: float) -> bool:
    """In few replicates, a slope that is steep by chance gives a falsely narrow interval."""
    usual_replicates = 6 / tolerance**2  # about what a t-test's size needs
    least_z = min(max(0.3 / tolerance, 3.5), 7)
    return 0 < found.slope_z < least_z and spent < usual_replicates


def _imprecision(found: Crossing, tried: list[float], tolerance: float, whole: bool) -> float:
    """The interval's half-width, in tolerances; 0 if it cannot change the answer."""
    if found.low > tried[-1] or found.high < tried[0]:
        return 0
    if not math.isfinite(found.high):
        return math.inf
    excess = (found.high - found.low) / 2 / max(tolerance * found.estimate, 1e-300)
    after = min(max(bisect.bisect_left(tried, found.estimate), 1), len(tried) - 1)
    if tried[after] - tried[after - 1] > max(2 * tolerance * found.estimate, whole):
        return max(excess, 1.01)  # the curve between them is still a guess
    return (
        0 if whole and found.low > 0 and math.ceil(found.low) == math.ceil(found.high) else excess
    )
