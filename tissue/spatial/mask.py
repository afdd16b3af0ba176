"""The tissue mask: which pixels of an image the cells cover, holes and outline included."""

import math
from dataclasses import dataclass

import numpy as np

from ..arrays import Array, Bools, Floats, Ints
from ..compiled import kernel, over_threads
from .neighbours import EDGE_OFFSET

# In cell spacings: gaps narrower than twice GAP are tissue, which ends MARGIN past the last cells.
GAP = 2.5
MARGIN = 0.4
INSET = 0.5  # this far inside the last cells, no cell has shaped the outline
_MAX_REACH = 30_000  # pixels; row distances are 16-bit


@dataclass(frozen=True)
class Raster:
    """Square pixels over an image. Pixel (row, column) starts at (left, bottom) + their sides."""

    left: float
    bottom: float
    pixel: float
    shape: tuple[int, int]

    @classmethod
    def around(cls, x: Floats, y: Floats, pixel: float, border: float) -> "Raster":
        """Cover the points and a border, with pixels enlarged if memory demands it."""
        left, bottom = float(x.min()), float(y.min())
        width, height = float(x.max()) - left, float(y.max()) - bottom
        most_pixels = max(4_000_000, 12 * len(x))
        pixel = max(
            pixel,
            math.sqrt((width + 2 * border) * (height + 2 * border) / most_pixels),
            16 * max(width, height) / most_pixels,
        )
        pad = (math.ceil(border / pixel - EDGE_OFFSET) + 1 + EDGE_OFFSET) * pixel
        shape = int((height + 2 * pad) / pixel) + 1, int((width + 2 * pad) / pixel) + 1
        return cls(left - pad, bottom - pad, pixel, shape)

    def locate(self, x: Floats, y: Floats, parts: int = 1) -> tuple[Ints, Ints]:
        """The row and column of each point, counted in `parts` of a pixel."""
        scale = parts / self.pixel
        return (
            ((y - self.bottom) * scale).astype(np.int64),
            ((x - self.left) * scale).astype(np.int64),
        )


def close_gaps(x: Floats, y: Floats, pixel: float, widest: float) -> list[tuple[Floats, Floats]]:
    """For x and for y, knots (true, closed) of a map that narrows empty bands to `widest`.

    Strays and far-apart cores would otherwise force coarse pixels. Where these pixels fit as they
    are, the map changes nothing.
    """
    knots, fits = [], Raster.around(x, y, pixel, widest).pixel == pixel
    for values in (x, y):
        ordered = np.array([values.min(), values.max()]) if fits else np.sort(values)
        wide = np.flatnonzero((np.diff(ordered) > widest) & (not fits))
        inner = np.column_stack([ordered[wide] + 0.45 * widest, ordered[wide + 1] - 0.45 * widest])
        true = np.array([ordered[0] - widest, *inner.ravel(), ordered[-1] + widest])
        steps = np.diff(true)
        steps[1::2] = 0.1 * widest
        knots.append((true, true[0] + np.append(0, np.cumsum(steps))))
    return knots


def without_gaps(x: Floats, y: Floats, pixel: float, widest: float) -> tuple[Floats, Floats]:
    """The points, after the map of `close_gaps`."""
    if Raster.around(x, y, pixel, widest).pixel == pixel:
        return x, y
    across, down = close_gaps(x, y, pixel, widest)
    return np.interp(x, *across), np.interp(y, *down)


def tissue_mask(
    raster: Raster, x: Floats, y: Floats, spacing: float, interior: bool = False
) -> Bools:
    """Close the gaps between cells: grow a disc round each, then shrink the union back.

    The raster needs a border of `GAP` spacings. The `interior` leaves out the outermost cells.
    """
    occupied = np.zeros(raster.shape, np.bool_)
    occupied[raster.locate(x, y)] = True
    pixels = min(spacing / raster.pixel, _MAX_REACH / GAP)
    grown = _dilate(occupied, GAP * pixels)
    if interior:
        return ~_dilate(~grown, (GAP + INSET) * pixels)
    return ~_dilate(~grown, (GAP - MARGIN) * pixels) | occupied


def _dilate(image: Bools, radius: float) -> Bools:
    """Pixels within `radius` of a set one, from each pixel's distance to one in its own row."""
    radius *= 1 + 1e-7  # whole-pixel distances must not turn on rounding
    along_row, result = np.empty(image.shape, np.int16), np.zeros(image.shape, np.bool_)
    n_rows, cost = len(image), 2 * image.shape[1]
    over_threads(
        lambda i, j: _along_rows(image[i:j], int(radius) + 1, along_row[i:j]), n_rows, cost
    )
    over_threads(lambda i, j: _across_rows(along_row, radius, result, i, j), n_rows, cost / 2)
    return result


@kernel
def _along_rows(image: Bools, far: int, distances: Array) -> None:
    for row in range(len(image)):
        distance = far
        for column in range(image.shape[1]):
            distance = min(distance + 1, far) * (not image[row, column])
            distances[row, column] = distance
        distance = far
        for column in range(image.shape[1] - 1, -1, -1):
            distance = min(distance + 1, distances[row, np.uint64(column)])
            distances[row, np.uint64(column)] = distance


@kernel
def _across_rows(along_row: Array, radius: float, result: Bools, start: int, stop: int) -> None:
    for row in range(start, stop):
        target = result[row]
        for other in range(max(row - int(radius), 0), min(row + int(radius) + 1, len(result))):
            half_width = np.int16(math.sqrt(radius * radius - (other - row) ** 2))
            source = along_row[other]
            for column in range(len(target)):
                target[column] |= source[column] <= half_width
