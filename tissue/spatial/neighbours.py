"""The neighbour search: points sorted along horizontal strips.

Unlike a grid of bins, strips need no memory for empty space, so stray points and widely
separated cores cost nothing. The sort also gives an order that does not depend on the input's.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints
from ..compiled import inlined, kernel, over_threads

# A pair exactly one radius apart must stay a pair after a change of origin or unit rounds it.
TIE_TOLERANCE = 1e-9
# Bin edges start this far into a bin, so that gridded coordinates never lie on one.
EDGE_OFFSET = 1 / math.pi
MAX_STORED_PAIRS = 400_000_000
MAX_VISITED_PAIRS = 50_000_000_000

_X_BITS, _Y_BITS = 24, 16
_MAX_STRIPS = 1 << 22


class PointIndex(NamedTuple):
    """Points in search order: `x` and `y` are the input's `x[order]` and `y[order]`.

    So is `z`, or it is empty for points in a plane.
    """

    x: Floats
    y: Floats
    order: Ints
    strip_starts: Ints
    bottom: float
    strip_height: float
    x_disorder: float
    z: Floats = np.empty(0)


def index_points(x: Floats, y: Floats, radius: float, z: Floats | None = None) -> PointIndex:
    """Index points for searches at any radius; those near `radius` are fastest."""
    if len(x) == 0:
        return PointIndex(
            np.empty(0), np.empty(0), np.empty(0, int), np.zeros(1, int), 0.0, 1.0, 0.0
        )
    left, low = float(x.min()), float(y.min())
    width, height = float(x.max()) - left, float(y.max()) - low
    strip_height = max(radius, height / min(len(x), _MAX_STRIPS))
    bottom = low - EDGE_OFFSET * strip_height
    x_step = max(width, radius) / ((1 << _X_BITS) - 1)
    keys, strip_starts = _sort_keys(
        x - left, y - bottom, x_step, strip_height, int(height / strip_height) + 2
    )
    order = np.argsort(keys)
    index = PointIndex(x[order], y[order], order, strip_starts, bottom, strip_height, 2 * x_step)
    return index if z is None else index._replace(z=z[order])


@kernel
def _sort_keys(
    x: Floats, y: Floats, x_step: float, strip_height: float, n_strips: int
) -> tuple[Ints, Ints]:
    keys = np.empty(len(x), np.int64)
    starts = np.zeros(n_strips + 1, np.int64)
    for i in range(len(x)):
        level = int(y[i] / strip_height * (1 << _Y_BITS))
        strip = level >> _Y_BITS
        column = int(x[i] / x_step + EDGE_OFFSET)
        keys[i] = (((strip << _X_BITS) + column) << _Y_BITS) + (level & ((1 << _Y_BITS) - 1))
        starts[strip + 1] += 1
    for strip in range(n_strips):
        starts[strip + 1] += starts[strip]
    return keys, starts


@inlined
def find_neighbours(
    index: PointIndex, x: float, y: float, radius: float, found: Ints, least: int = 0
) -> int:
    """Write the places, in search order, of the points within `radius` of (x, y); count them.

    `found` needs room for one more than all indexed points. A point finds itself. Places below
    `least` are passed over, so that each pair can be visited once.
    """
    reach = radius * (1 + TIE_TOLERANCE)
    n_strips = len(index.strip_starts) - 1
    first = int(min(max((y - reach - index.bottom) / index.strip_height, 0.0), n_strips))
    stop = int(min(max((y + reach - index.bottom) / index.strip_height + 1, 0.0), n_strips))
    left, right = x - reach - index.x_disorder, x + reach + index.x_disorder
    count = 0
    for strip in range(first, stop):
        j, end = max(index.strip_starts[strip], least), index.strip_starts[strip + 1]
        span = end - j
        while span > 1:  # bisection without a branch to mispredict
            half = span >> 1
            j += half * (index.x[np.uint64(j + half)] < left)
            span -= half
        while j < end and index.x[np.uint64(j)] <= right:
            dx, dy = index.x[np.uint64(j)] - x, index.y[np.uint64(j)] - y
            found[np.uint64(count)] = j
            count += dx * dx + dy * dy <= reach * reach
            j += 1
    return count


@inlined
def find_around(index: PointIndex, i: int, radius: float, found: Ints) -> int:
    """`find_neighbours` of the index's own point i, in a plane or in 3-D."""
    count = find_neighbours(index, index.x[i], index.y[i], radius, found)
    if len(index.z):
        return _keep_in_sphere(index, index.x[i], index.y[i], index.z[i], radius, found, count)
    return count


@inlined
def _keep_in_sphere(
    index: PointIndex, x: float, y: float, z: float, radius: float, found: Ints, n_found: int
) -> int:
    reach = radius * (1 + TIE_TOLERANCE)
    count = 0
    for k in range(n_found):
        j = found[k]
        found[count] = j
        count += (index.x[j] - x) ** 2 + (index.y[j] - y) ** 2 + (index.z[j] - z) ** 2 <= reach**2
    return count


def count_neighbours(
    index: PointIndex, x: Floats, y: Floats, radius: float, z: Floats | None = None
) -> Ints:
    """The number of indexed points within `radius` of each (x, y), or (x, y, z)."""
    x, y = np.array(x), np.array(y)  # one compiled signature, whatever the input's flags
    heights = np.empty(0) if z is None else np.array(z)
    parts = over_threads(
        lambda i, j: _count(index, x[i:j], y[i:j], heights[i:j], radius), len(x), 100
    )
    return np.concatenate(parts)


@kernel
def _count(index: PointIndex, x: Floats, y: Floats, z: Floats, radius: float) -> Ints:
    found = np.empty(len(index.x) + 1, np.int64)
    counts = np.empty(len(x), np.int64)
    for i in range(len(x)):
        counts[i] = find_neighbours(index, x[i], y[i], radius, found)
        if len(z):
            counts[i] = _keep_in_sphere(index, x[i], y[i], z[i], radius, found, counts[i])
    return counts


def list_neighbours(index: PointIndex, x: Floats, y: Floats, radius: float) -> tuple[Ints, Ints]:
    """Neighbours of point i, as places in search order, are `places[starts[i]:starts[i + 1]]`."""
    if len(x) * len(index.x) > MAX_STORED_PAIRS:  # judged by a few first, so as to refuse at once
        few = slice(None, None, 1 + len(x) // 256)
        likely = len(x) * count_neighbours(index, x[few], y[few], radius).mean()
        _check_pairs(int(likely), MAX_STORED_PAIRS, radius)
    starts = np.zeros(len(x) + 1, np.int64)
    np.cumsum(count_neighbours(index, x, y, radius), out=starts[1:])
    _check_pairs(int(starts[-1]), MAX_STORED_PAIRS, radius)
    return starts, _list(index, np.array(x), np.array(y), radius, starts)


@kernel
def _list(index: PointIndex, x: Floats, y: Floats, radius: float, starts: Ints) -> Ints:
    places = np.empty(starts[-1] + 1, np.int64)
    for i in range(len(x)):
        find_neighbours(index, x[i], y[i], radius, places[starts[i] :])
    return places[:-1]


def neighbour_pairs(
    x: Floats, y: Floats, samples: Iterable[Ints], radius: float, z: Floats | None = None
) -> tuple[Ints, Ints]:
    """Every ordered pair of different points within `radius`, among each sample's rows."""
    ones, others = [np.empty(0, np.int64)], [np.empty(0, np.int64)]
    for rows in samples:
        index = index_points(x[rows], y[rows], radius)
        starts, places = list_neighbours(index, x[rows], y[rows], radius)
        one, other = np.repeat(rows, np.diff(starts)), rows[index.order][places]
        kept = one != other
        if z is not None:
            squares = sum((axis[one] - axis[other]) ** 2 for axis in (x, y, z))
            kept &= squares <= (radius * (1 + TIE_TOLERANCE)) ** 2
        ones.append(one[kept])
        others.append(other[kept])
    return np.concatenate(ones), np.concatenate(others)


def check_work(index: PointIndex, radius: float) -> None:
    """Refuse at once a radius whose search would take hours, judging by a few cells."""
    n = len(index.x)
    if n * n > MAX_VISITED_PAIRS:
        counts = count_neighbours(index, index.x[:: n // 64], index.y[:: n // 64], radius)
        _check_pairs(int(n * counts.mean()), MAX_VISITED_PAIRS, radius)


def _check_pairs(n_pairs: int, limit: int, radius: float) -> None:
    if n_pairs > limit:
        raise ValueError(
            f"radius={radius:g} gives about {n_pairs:.2g} pairs of neighbours, and the limit is "
            f"{limit:.2g}. Check that the radius is in the unit of the coordinates."
        )
