"""The lengths that the cells themselves set."""

import math

import numpy as np

from ..arrays import Floats
from .neighbours import PointIndex, count_neighbours, index_points


def index_by_spacing(x: Floats, y: Floats) -> PointIndex:
    """An index for searches over a few cells, where no radius is given."""
    extent = float(max(np.ptp(x), np.ptp(y))) if len(x) else 0.0
    return index_points(x, y, 2 * extent / math.sqrt(len(x)) if extent else 1.0)


def cell_spacing(index: PointIndex) -> float:
    """One over the square root of the density around a typical cell; 0 if the cells coincide.

    The density is the median over a spread of cells, so holes, outlines and strays do not count.
    Cells at one position, as on a spot, count as one.
    """
    distinct = np.append(True, (np.diff(index.x) != 0) | (np.diff(index.y) != 0))
    if not distinct.all():
        index = index_points(index.x[distinct], index.y[distinct], index.strip_height)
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
