"""The lengths that the cells themselves set."""

import math

import numpy as np

from ..arrays import Floats
from .neighbours import EDGE_OFFSET, PointIndex, count_neighbours, index_points, list_neighbours

_RINGS_PER_SPACING = 24
_FREE_DENSITY = 0.85  # of the average; rings sparser than this are where cells get in the way


def index_by_spacing(x: Floats, y: Floats) -> PointIndex:
    """An index for searches over a few cells, where no radius is given."""
    extent = float(max(np.ptp(x), np.ptp(y))) if len(x) else 0.0
    return index_points(x, y, 2 * extent / math.sqrt(len(x)) if extent else 1.0)


def cell_spacing(index: PointIndex) -> float:
    """One over the square root of the density around a typical cell; 0 if the cells coincide.

    The density is the median over a spread of cells, so holes, outlines and strays do not count.
    """
    n = len(index.x)
    radius = math.hypot(np.ptp(index.x), np.ptp(index.y)) * math.sqrt(2 / n) if n > 1 else 0.0
    if radius == 0:
        return 0.0
    wanted = min(12, n / 2)
    step = max(1, n // 256)
    for _ in range(40):
        counts = count_neighbours(index, index.x[::step], index.y[::step], radius)
        others = max(float(np.sort(counts)[len(counts) // 2]) - 1, 0.5)
        spacing = radius * math.sqrt(math.pi / others)
        if wanted / 2 <= others <= 2 * wanted:
            break
        radius *= math.sqrt(wanted / others)
    return spacing


def contact_distance(index: PointIndex, spacing: float) -> float:
    """The distance below which cells' bodies keep their centres apart; about 0 for mere points."""
    if spacing == 0:
        return 0.0
    step = max(1, len(index.x) // 512)
    x, y = index.x[::step], index.y[::step]
    starts, places = list_neighbours(index, x, y, spacing)
    asker = np.repeat(np.arange(len(x)), np.diff(starts))
    distances = np.hypot(index.x[places] - x[asker], index.y[places] - y[asker]) / spacing
    rings = (distances * _RINGS_PER_SPACING + 1 - EDGE_OFFSET).astype(np.int64)
    seen = np.bincount(rings, minlength=_RINGS_PER_SPACING)[:_RINGS_PER_SPACING].cumsum()
    edges = (np.arange(_RINGS_PER_SPACING) + EDGE_OFFSET) / _RINGS_PER_SPACING
    return float(spacing * edges[np.argmax(_FREE_DENSITY * len(x) * math.pi * edges**2 - seen)])
