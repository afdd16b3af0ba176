"""Radii and annuli, and which of them a distance falls in."""

from typing import Any, NamedTuple

import numpy as np

from ...tissue import checks
from ...tissue.arrays import Array, Floats, Ints
from ...tissue.compiled import inlined
from ...tissue.spatial.neighbours import TIE_TOLERANCE

MAX_RADII = 10_000


class Thresholds(NamedTuple):
    """Sorted distances, with a table that finds a distance's place among them in a step or two."""

    values: Floats
    scale: float
    table: Ints


def thresholds(values: Floats) -> Thresholds:
    """Prepare sorted values for `passed`. Distances may be up to twice the largest."""
    size = 8 * len(values)
    scale = size / (values[-1] or 1.0)
    table = np.searchsorted(values, (np.arange(size + 1) - 0.01) / scale)
    return Thresholds(np.append(values, np.inf), float(scale), table)


@inlined
def passed(limits: Thresholds, distance: float) -> int:
    """How many thresholds are at most this distance."""
    count = limits.table[np.uint64(int(min(distance * limits.scale, len(limits.table) - 1)))]
    count += limits.values[np.uint64(count)] <= distance
    while limits.values[np.uint64(count)] <= distance:
        count += 1
    return int(count)


def check_radii(radii: Any) -> Floats:
    """Radii as a rising array."""
    values = np.atleast_1d(checks.numbers("radii", radii, (0, 1))).copy()
    if not 0 < len(values) <= MAX_RADII or values[0] < 0 or (np.diff(values) <= 0).any():
        raise ValueError(
            f"radii must be 1 to {MAX_RADII:,} rising distances from 0 up, "
            f"not {checks.listing(values.tolist())}."
        )
    return values


class Rings(NamedTuple):
    """A distance is in rings `passed(outer, d)` up to, but not including, `passed(inner, d)`."""

    inner: Thresholds
    outer: Thresholds
    reach: float

    def totals(self, starts: Array, stops: Array) -> Floats:
        """Each ring's sum, from sums by first ring and by stop, along the last axis."""
        return np.asarray(np.cumsum(starts - stops, axis=-1)[..., :-1])


def rings_of(radii: Floats, width: float | None) -> Rings:
    """Annuli [r, r + width), or with no width the discs [0, r]. Exact ties survive rounding."""
    if width is None:
        outer = np.nextafter(radii * (1 + TIE_TOLERANCE), np.inf)
        return Rings(thresholds(np.zeros(len(radii))), thresholds(outer), float(radii[-1]))
    inner, outer = radii * (1 - TIE_TOLERANCE), (radii + width) * (1 - TIE_TOLERANCE)
    return Rings(thresholds(inner), thresholds(outer), float(radii[-1] + width))
