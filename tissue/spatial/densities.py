"""The density of each type around a point, under a Gaussian kernel."""

import functools
import math

import numpy as np
from scipy import ndimage, special

from ..arrays import Floats, Ints
from ..compiled import inlined, kernel, over_threads
from .bumps import TAPS, bump
from .coverage import coverage
from .mask import Raster
from .neighbours import EDGE_OFFSET, PointIndex, find_neighbours, index_points
from .windows import Rectangle, Window

PUBLISHED_CUT = 2.0  # radii
_FULL_CUT = 4.5  # leaves out 0.004% of the kernel
_LEAST_MASS = 0.02
_STEPS = 256
_DECAYS = np.exp(-np.arange(33 * _STEPS) / _STEPS)  # out to eight radii


def kernel_sums(
    x: Floats,
    y: Floats,
    codes: Ints,
    n_types: int,
    site_x: Floats,
    site_y: Floats,
    radius: float,
    cut: float | None = None,
) -> Floats:
    """Σ exp(−d² / 2 radius²) / (2π radius²) by type, for each site, over cells within `cut` radii.

    With no cut, the sum passes through a lattice where that is small, at a cost that does not
    grow with the radius. Either way, each term is then within 0.001 of the kernel's peak.
    """
    sums = np.zeros((len(site_x), n_types))
    if len(x) == 0 or len(site_x) == 0:
        return sums
    step = radius / math.sqrt(2)
    left, bottom = min(x.min(), site_x.min()), min(y.min(), site_y.min())
    sides = max(y.max(), site_y.max()) - bottom, max(x.max(), site_x.max()) - left
    n_rows, n_columns = (int(side / step) + TAPS + 1 for side in sides)
    if cut is None and n_rows * n_columns <= max(2 * len(x), 10_000):

        def places(values: Floats, origin: float) -> Floats:
            return (values - origin) / step + EDGE_OFFSET

        lattice = np.zeros((n_rows, n_columns * n_types))
        _spread(lattice, places(y, bottom), places(x, left), np.array(codes), n_types)
        rows, columns = places(site_y, bottom), places(site_x, left)
        over_threads(
            lambda i, j: _read(lattice, rows[i:j], columns[i:j], sums[i:j]), len(sums), 200
        )
        sums /= 2 * math.pi**2 * radius**2
        return sums
    reach = radius * (cut or _FULL_CUT)
    index = index_points(x, y, reach)
    if np.array_equal(x, site_x) and np.array_equal(y, site_y):
        sums[index.order] = _sum_among(index, codes[index.order], n_types, radius, reach)
        return sums
    codes, site_x, site_y = codes[index.order], np.array(site_x), np.array(site_y)
    over_threads(
        lambda i, j: _sum_directly(
            index, codes, site_x[i:j], site_y[i:j], radius, reach, sums[i:j]
        ),
        len(sums),
        1000,
    )
    sums /= 2 * math.pi * radius**2
    return sums


def _sum_among(index: PointIndex, codes: Ints, n_types: int, radius: float, reach: float) -> Floats:
    """Each pair adds to both of its cells. Bands that do not touch run at once, in fixed order."""
    sums, edges = np.zeros((len(codes), n_types)), np.append(index.strip_starts[::2], len(codes))
    for turn in (0, 1):
        bands = np.column_stack([edges[turn:-1:2], edges[turn + 1 :: 2]])
        work = functools.partial(_sum_pairs, index, codes, radius, reach, sums, bands)
        over_threads(work, len(bands), 150 * len(codes) / max(len(bands), 1))
    return sums


def kernel_mass(window: Window, x: Floats, y: Floats, radius: float) -> Floats:
    """How much of the kernel around each point lies in the window: exact for a rectangle."""
    xmin, ymin, xmax, ymax = window.bounds
    if isinstance(window, Rectangle):
        across = special.ndtr((xmax - x) / radius) - special.ndtr((xmin - x) / radius)
        mass = across * (special.ndtr((ymax - y) / radius) - special.ndtr((ymin - y) / radius))
    else:
        pixel = min(radius / 4, max(xmax - xmin, ymax - ymin) / 32)
        raster = Raster.around(np.array([xmin, xmax]), np.array([ymin, ymax]), pixel, pixel)
        # The pixels and the interpolation between them each blur a little too.
        width = math.sqrt(max((radius / raster.pixel) ** 2 - 1 / 4, 0))
        smooth = coverage(window, raster)
        for axis, size in enumerate(raster.shape):
            reach = np.arange(-min(int(4 * width + 1), size), min(int(4 * width + 1), size) + 1)
            weights = np.exp(-(reach**2) / max(2 * width**2, 1e-9))
            weights /= max(weights.sum(), width * math.sqrt(math.tau))
            smooth = ndimage.correlate1d(smooth, weights, axis, mode="constant")
        places = [(y - raster.bottom) / raster.pixel - 0.5, (x - raster.left) / raster.pixel - 0.5]
        mass = ndimage.map_coordinates(smooth, places, order=1)
    return np.asarray(np.maximum(mass, _LEAST_MASS * mass.max(initial=1e-300)))


@kernel
def _spread(lattice: Floats, rows: Floats, columns: Floats, codes: Ints, n_types: int) -> None:
    down, across = np.empty(TAPS), np.empty(TAPS)
    for i in range(len(rows)):
        bump(rows[i], down)
        bump(columns[i], across)
        row, start = int(rows[i]), int(columns[i]) * n_types + codes[i]
        for j in range(TAPS):
            for k in range(TAPS):
                lattice[np.uint64(row + j), np.uint64(start + k * n_types)] += down[j] * across[k]


@kernel
def _read(lattice: Floats, rows: Floats, columns: Floats, sums: Floats) -> None:
    n_types = sums.shape[1]
    down, across, line = np.empty(TAPS), np.empty(TAPS), np.empty(TAPS * n_types)
    for i in range(len(rows)):
        bump(rows[i], down)
        bump(columns[i], across)
        row, start = int(rows[i]), int(columns[i]) * n_types
        for k in range(len(line)):
            value = 0.0
            for j in range(TAPS):
                value += down[j] * lattice[np.uint64(row + j), np.uint64(start + k)]
            line[k] = value
        for code in range(n_types):
            value = 0.0
            for k in range(TAPS):
                value += across[k] * line[np.uint64(k * n_types + code)]
            sums[i, code] = value


@inlined
def _decay(t: float) -> float:
    """exp(−t) to 1e-13, from a table and a short series; this is quicker than math.exp."""
    place = min(int(t * _STEPS), len(_DECAYS) - 1)
    r = place / _STEPS - t
    return float(_DECAYS[np.uint64(place)] * (1 + r + r * r * (1 / 2 + r * (1 / 6 + r * (1 / 24)))))


@kernel
def _sum_directly(
    index: PointIndex, codes: Ints, x: Floats, y: Floats, radius: float, reach: float, sums: Floats
) -> None:
    found, rate = np.empty(len(codes) + 1, np.int64), 0.5 / radius**2
    for i in range(len(x)):
        for k in range(find_neighbours(index, x[i], y[i], reach, found)):
            j = np.uint64(found[k])
            squared = (index.x[j] - x[i]) ** 2 + (index.y[j] - y[i]) ** 2
            sums[i, np.uint64(codes[j])] += _decay(rate * squared)


@kernel
def _sum_pairs(
    index: PointIndex,
    codes: Ints,
    radius: float,
    reach: float,
    sums: Floats,
    bands: Ints,
    start: int,
    stop: int,
) -> None:
    found, rate = np.empty(len(codes) + 1, np.int64), 0.5 / radius**2
    peak = 1 / (2 * math.pi * radius**2)
    for band in range(start, stop):
        for i in range(bands[band, 0], bands[band, 1]):
            x, y, own, row = index.x[i], index.y[i], np.uint64(codes[i]), sums[i]
            row[own] += peak
            for k in range(find_neighbours(index, x, y, reach, found, i + 1)):
                j = np.uint64(found[k])
                term = peak * _decay(rate * ((index.x[j] - x) ** 2 + (index.y[j] - y) ** 2))
                row[np.uint64(codes[j])] += term
                sums[j, own] += term
