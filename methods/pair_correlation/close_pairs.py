"""Pairs of a centre and a neighbour, in blocks, each with its rings and its edge correction."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal, TypeAlias, TypeVar

import numpy as np
from scipy import fft, ndimage

from ...tissue.arrays import Floats, Ints
from ...tissue.compiled import kernel, over_threads
from ...tissue.spatial.coverage import coverage
from ...tissue.spatial.mask import Raster
from ...tissue.spatial.neighbours import PointIndex, count_neighbours, find_neighbours, index_points
from ...tissue.spatial.windows import Rectangle, Window
from ..nulls.pieces import Piece
from .boundary import Boundary, boundary_for, edges_near, inside_disc
from .rings import Rings, passed

Correction: TypeAlias = Literal["isotropic", "translation", "none"]
Result = TypeVar("Result")

_LARGEST_WEIGHT = 100.0  # as in spatstat
_PAIRS_IN_BLOCK = 100_000


@dataclass(frozen=True)
class Pairs:
    """Places in the piece of each pair's two cells. It is in rings `first` up to `stop`."""

    centre: Ints
    neighbour: Ints
    first: Ints
    stop: Ints
    weight: Floats

    def ring_sums(self, rings: Rings, values: Floats | None = None) -> Floats:
        """For each ring, the sum over its pairs of the weight, times any values."""
        terms, size = (
            self.weight if values is None else self.weight * values,
            len(rings.outer.values),
        )
        return rings.totals(
            np.bincount(self.first, terms, size), np.bincount(self.stop, terms, size)
        )


def over_pairs(
    use: Callable[[Pairs], Result],
    piece: Piece,
    window: Window,
    centres: Ints,
    neighbours: Ints,
    rings: Rings,
    correction: str,
) -> Iterator[Result]:
    """`use` each block of pairs of different cells. Blocks do not depend on the threads."""
    if len(centres) == 0 or len(neighbours) == 0:
        return
    x, y = piece.x[centres], piece.y[centres]
    index = index_points(piece.x[neighbours], piece.y[neighbours], rings.reach / 2 or 1.0)
    # Only the isotropic correction reads the boundary, which takes time to trace.
    edge = (window, x, y) if correction == "isotropic" else (Rectangle(0, 0, 1, 1), x[:0], y[:0])
    neighbours, boundary = neighbours[index.order], boundary_for(*edge, rings.reach)
    overlap = _overlap_with_copy(window, rings.reach) if correction == "translation" else None
    step = max(1, len(x) // 256)
    typical = 1 + count_neighbours(index, x[::step], y[::step], rings.reach).mean()
    size = max(1, int(_PAIRS_IN_BLOCK / typical))
    room = int(1.5 * size * typical) + len(neighbours) + 1

    def block(start: int) -> list[Result]:
        results, stop = [], min(start + size, len(x))
        while start < stop:
            start, found, weight = _pairs(
                index,
                neighbours,
                centres,
                x,
                y,
                start,
                stop,
                rings,
                boundary,
                correction == "isotropic",
                room,
            )
            if overlap is not None:
                dx, dy = (values[found[1]] - values[found[0]] for values in (piece.x, piece.y))
                weight = 1 / np.maximum(overlap(dx, dy), 1 / _LARGEST_WEIGHT)
            results.append(use(Pairs(found[0], found[1], found[2], found[3], weight)))
        return results

    starts = range(0, len(x), size)
    for batch in (starts[i : i + 16] for i in range(0, len(starts), 16)):
        parts = over_threads(
            lambda i, j, own=batch: [r for start in own[i:j] for r in block(start)],  # type: ignore[misc]
            len(batch),
            20 * min(size, len(x)) * typical,
        )
        yield from (result for part in parts for result in part)


@kernel
def _pairs(
    index: PointIndex,
    neighbours: Ints,
    centres: Ints,
    x: Floats,
    y: Floats,
    start: int,
    stop: int,
    rings: Rings,
    boundary: Boundary,
    isotropic: bool,
    room: int,
) -> tuple[int, Ints, Floats]:
    """The pairs of as many centres as there is room for, and the first centre that is left."""
    pairs, weights, n = np.empty((4, room), np.int64), np.empty(room), 0
    found = np.empty(max(len(neighbours), len(boundary.edges)) + 1, np.int64)
    near = np.empty((len(boundary.edges) + 1, 3))
    while start < stop and n + len(neighbours) <= room:
        n_near = edges_near(boundary, start, rings.reach, found, near) if isotropic else 0
        for k in range(find_neighbours(index, x[start], y[start], rings.reach, found)):
            j, at = np.uint64(found[k]), np.uint64(n)
            distance = math.sqrt((index.x[j] - x[start]) ** 2 + (index.y[j] - y[start]) ** 2)
            pairs[0, at], pairs[1, at], weights[at] = centres[start], neighbours[j], 1.0
            pairs[2, at], pairs[3, at] = (
                passed(rings.outer, distance),
                passed(rings.inner, distance),
            )
            if n_near and distance > 0:
                angle = inside_disc(near, n_near, boundary.inside[start], distance)[0]
                weights[at] = math.tau / max(angle, math.tau / _LARGEST_WEIGHT)
            n += neighbours[j] != centres[start]
        start += 1
    return start, pairs[:, :n], weights[:n]


def _overlap_with_copy(window: Window, reach: float) -> Callable[[Floats, Floats], Floats]:
    """The share of the window that its copy, moved by (dx, dy), covers."""
    xmin, ymin, xmax, ymax = window.bounds
    if isinstance(window, Rectangle):
        return lambda dx, dy: (1 - np.abs(dx) / (xmax - xmin)) * (1 - np.abs(dy) / (ymax - ymin))
    pixel = math.sqrt((xmax - xmin) * (ymax - ymin)) / 512
    raster = Raster.around(np.array([xmin, xmax]), np.array([ymin, ymax]), pixel, pixel)
    shape = [
        fft.next_fast_len(n + min(n, int(reach / raster.pixel) + 2), True) for n in raster.shape
    ]
    shares = fft.irfft2(np.abs(fft.rfft2(coverage(window, raster), shape)) ** 2, shape)
    shares *= raster.pixel**2 / window.area
    return lambda dx, dy: ndimage.map_coordinates(
        shares, [dy / raster.pixel, dx / raster.pixel], order=1, mode="grid-wrap"
    )
