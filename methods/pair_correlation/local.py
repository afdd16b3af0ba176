"""The topographical correlation map, and the neighbourhood correlation function of three types."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy import ndimage

from ...tissue import checks
from ...tissue.arrays import Floats, Ints, Seed
from ...tissue.compiled import inlined, kernel, over_threads
from ...tissue.convert import CellsLike, row_labels
from ...tissue.spatial.neighbours import PointIndex, count_neighbours, find_neighbours, index_points
from ...tissue.spatial.windows import Bounds, Window
from ..inference.options import Method
from ..nulls.pieces import Piece, prepare
from .boundary import disc_areas
from .curves import Curve, pool
from .k_function import members, window_of
from .rings import Rings, check_radii, passed, rings_of

MAX_PIXELS = 100_000_000
MAX_TRIPLES = 50_000_000_000


@dataclass(frozen=True, eq=False)
class CorrelationMap:
    """`values[row, column]` cover `bounds`, from the bottom row up. `scores` are the centres'."""

    values: Floats = field(repr=False)
    bounds: Bounds
    scores: pd.Series = field(repr=False)


def correlation_map(
    cells: CellsLike,
    a: Hashable,
    b: Hashable,
    *,
    radius: float,
    sigma: float | None = None,
    saturation: float = 5.0,
    pixel: float | None = None,
    method: Method = "calibrated",
) -> CorrelationMap:
    """Where in one image `a` cells have more `b` within `radius` than chance, and where fewer.

    Each `a` scores from −1 (`saturation` times too few) to 1 (as many times too many). The map is
    the sum of the scores under unnormalised Gaussians of width `sigma`, by default the radius.
    "published" rounds centres down to a pixel and cuts the Gaussians at 3 `sigma`. It describes,
    and tests nothing.
    """
    checks.one_of("method", method, ("calibrated", "published"))
    radius, saturation = (
        checks.positive("radius", radius),
        checks.number("saturation", saturation, 1.001),
    )
    sigma = radius if sigma is None else checks.positive("sigma", sigma)
    pixel = sigma / 10 if pixel is None else checks.number("pixel", pixel, sigma / 1000)
    tissue, (piece, *_) = prepare(cells, radius, types={"a": a, "b": b})
    window, centres, others = (
        tissue.window,
        members(tissue, piece, a, "a"),
        members(tissue, piece, b, "b"),
    )
    same = np.array_equal(centres, others)
    if len(centres) == 0 or len(others) <= same:
        raise ValueError(f"The image needs cells of both {a!r} and {b!r}.")
    x, y = piece.x[centres], piece.y[centres]
    rows, areas = disc_areas(window, x, y, np.array([radius]))
    counts = (
        count_neighbours(index_points(piece.x[others], piece.y[others], radius), x, y, radius)
        - same
    )
    ratio = np.clip(
        counts / ((len(others) - same) / window.area * areas[rows, 0]), 1 / saturation, saturation
    )
    scores = np.where(ratio >= 1, ratio - 1, 1 - 1 / ratio) / (saturation - 1)

    xmin, ymin, xmax, ymax = window.bounds
    shape = [math.ceil(side / pixel - 1e-9) for side in (ymax - ymin, xmax - xmin)]
    checks.whole("The number of pixels", math.prod(shape), 1, MAX_PIXELS)
    published, grid = method == "published", np.zeros(np.add(shape, 2))
    # The grid has a spare pixel all round. By default a centre is shared among four pixels.
    down, across = (
        (v - low) / pixel + (1 if published else 0.5) for v, low in ((y, ymin), (x, xmin))
    )
    for i, j in np.ndindex((1, 1) if published else (2, 2)):
        share = 1 if published else abs(1 - i - down % 1) * abs(1 - j - across % 1)
        np.add.at(grid, (down.astype(np.int64) + i, across.astype(np.int64) + j), share * scores)
    half = round((3 if published else 5) * sigma / pixel)
    bell = np.exp(-((np.arange(-half, half + 1) * pixel / sigma) ** 2) / 2)
    for axis in (0, 1):
        grid = ndimage.correlate1d(grid, bell, axis, mode="constant")
    by_cell = np.full(len(tissue), np.nan)
    by_cell[piece.rows[centres]] = scores
    bounds = xmin, ymin, xmin + pixel * shape[1], ymin + pixel * shape[0]
    return CorrelationMap(
        grid[1:-1, 1:-1], bounds, pd.Series(by_cell, row_labels(cells), name="score").dropna()
    )


def neighbourhood_correlation(
    cells: CellsLike,
    types: Sequence[Hashable],
    *,
    radii: Any,
    width: float,
    n_draws: int = 100_000,
    rng: Seed = None,
) -> Curve:
    """How much more often than chance one cell of each of three types just fits in a circle whose
    radius is in [r, r + `width`).

    Chance is estimated from `n_draws` triples for each radius, with an error near 1% by default.
    """
    radii, width = check_radii(radii), checks.positive("width", width)
    checks.whole("n_draws", n_draws, 100, 10_000_000)
    if isinstance(types, str | bytes) or len(types) != 3 or len(set(types)) != 3:
        raise ValueError(f"types must be a list of three different types, not {types!r}.")
    rings, rng = rings_of(radii, width), np.random.default_rng(rng)
    cells, pieces = prepare(
        cells, 2 * rings.reach, types={f"types[{i}]": t for i, t in enumerate(types)}, windowed=True
    )

    def measure(piece: Piece) -> tuple[int, Floats, Floats]:
        first, *rest = sorted((members(cells, piece, name, "types") for name in types), key=len)
        if len(first) == 0:
            return piece.patient, np.zeros(len(radii)), np.zeros(len(radii))
        x, y = piece.x[first], piece.y[first]
        second, third = (index_points(piece.x[own], piece.y[own], rings.reach) for own in rest)
        near = [count_neighbours(index, x, y, 2 * rings.reach) for index in (second, third)]
        work = checks.whole("The number of triples", int(near[0] @ near[1]), 0, MAX_TRIPLES)
        parts = over_threads(
            lambda i, j: _triples(x[i:j], y[i:j], second, third, rings), len(x), 10 * work / len(x)
        )
        chance = _chance(window_of(cells, piece), radii, width, n_draws, rng)
        return (
            piece.patient,
            rings.totals(*np.sum(parts, axis=0, dtype=float)),
            chance * len(x) * len(second.x) * len(third.x),
        )

    return Curve("NCF", radii, *pool(map(measure, pieces)), width)


@inlined
def _enclosing_radius(bx: float, by: float, cx: float, cy: float) -> float:
    """Of the smallest circle round the origin and two points."""
    p, q, r = bx * bx + by * by, cx * cx + cy * cy, (bx - cx) ** 2 + (by - cy) ** 2
    longest = max(p, q, r)
    if 2 * longest >= p + q + r:
        return math.sqrt(longest) / 2
    return math.sqrt(p * q * r) / (2 * abs(bx * cy - by * cx))


@kernel
def _triples(x: Floats, y: Floats, second: PointIndex, third: PointIndex, rings: Rings) -> Ints:
    counts = np.zeros((2, len(rings.outer.values)), np.int64)
    seconds, thirds = np.empty(len(second.x) + 1, np.int64), np.empty(len(third.x) + 1, np.int64)
    for i in range(len(x)):
        n_thirds = find_neighbours(third, x[i], y[i], 2 * rings.reach, thirds)
        for j in seconds[: find_neighbours(second, x[i], y[i], 2 * rings.reach, seconds)]:
            for k in thirds[:n_thirds]:
                radius = _enclosing_radius(
                    second.x[j] - x[i], second.y[j] - y[i], third.x[k] - x[i], third.y[k] - y[i]
                )
                counts[0, passed(rings.outer, radius)] += 1
                counts[1, passed(rings.inner, radius)] += 1
    return counts


@kernel
def _enclosing_radii(offsets: Floats) -> Floats:
    radii = np.empty(offsets.shape[2])
    for i in range(len(radii)):
        radii[i] = _enclosing_radius(
            offsets[0, 0, i], offsets[1, 0, i], offsets[0, 1, i], offsets[1, 1, i]
        )
    return radii


def _chance(
    window: Window, radii: Floats, width: float, n_draws: int, rng: np.random.Generator
) -> Floats:
    """The probability that three uniform points of the window fall in each ring.

    In the plane, the measure of the second and third points within radius r is 9π²r⁴. So only the
    share of such triangles that fit in the window is simulated, and small radii lose nothing.
    """
    offsets = rng.uniform(-2, 2, (2, 2, 3 * n_draws))
    sizes = _enclosing_radii(offsets)
    shapes = (offsets / sizes)[..., sizes <= 1]
    low, high = np.reshape(window.bounds, (2, 2, 1))
    first = low + (high - low) * rng.random((2, shapes.shape[2]))
    kept = window.contains(*first)
    first, shapes, luck = first[:, kept], shapes[..., kept], rng.random(kept.sum())
    chances = []
    for inner, outer in zip(radii**4, (radii + width) ** 4, strict=True):
        x, y = first[:, None] + shapes * (inner + luck * (outer - inner)) ** 0.25
        fits = window.contains(x[0], y[0]) & window.contains(x[1], y[1])
        chances.append(9 * math.pi**2 * (outer - inner) * fits.sum() / max(len(fits), 1))
    return np.asarray(np.divide(chances, window.area**2))
