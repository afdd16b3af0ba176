"""The outline of the tissue mask, as a polygon."""

from typing import Any, cast

import contourpy
import numpy as np
import shapely

from ..arrays import Bools, Floats
from .mask import GAP, Raster, close_gaps, tissue_mask
from .spacing import cell_spacing, index_by_spacing

_PIXELS_PER_SPACING = 4


def trace_outline(x: Floats, y: Floats, interior: bool = False) -> shapely.Geometry:
    """The region that holds all the cells, or its `interior` if it has any."""
    extent = max(np.ptp(x), np.ptp(y)) if len(x) else 0.0
    if extent == 0:
        raise ValueError(
            "A window cannot be estimated from fewer than two distinct positions. Pass window=."
        )
    spacing = cell_spacing(index_by_spacing(x, y))
    pixel = spacing / _PIXELS_PER_SPACING
    knots = close_gaps(x, y, pixel, 4 * GAP * spacing)
    x, y = (np.interp(values, *each) for values, each in zip((x, y), knots, strict=True))
    raster = Raster.around(x, y, pixel, GAP * spacing)
    if raster.pixel > spacing:
        raise ValueError("The cells are too scattered to estimate a window from. Pass window=.")
    mask = tissue_mask(raster, x, y, spacing, interior)
    if not (interior and mask.any()):
        mask = tissue_mask(raster, x, y, spacing) if interior else mask
        # Contours cut the corners of pixels, so each cell's pixel needs its four neighbours too.
        rows, columns = raster.locate(x, y)
        for down, across in ((0, 1), (1, 0), (0, -1), (-1, 0)):
            mask[rows + down, columns + across] = True

    def restore(points: Floats) -> Floats:
        closed = np.array([raster.left, raster.bottom]) + (points + 0.5) * raster.pixel
        return np.column_stack(
            [np.interp(v, *k[::-1]) for v, k in zip(closed.T, knots, strict=True)]
        )

    return shapely.transform(_polygon_of(mask), restore)


def _polygon_of(mask: Bools) -> shapely.Geometry:
    """The set pixels, with the centre of each at (column, row)."""
    contours = contourpy.contour_generator(
        z=mask, corner_mask=False, fill_type="ChunkCombinedOffsetOffset"
    )
    (points,), (ring_starts,), (part_starts,) = cast(Any, contours.filled(0.5, np.inf))
    # Points in the middle of straight runs add nothing.
    steps = np.diff(points, axis=0)
    corners = np.ones(len(points), np.bool_)
    corners[1:-1] = steps[:-1, 0] * steps[1:, 1] != steps[:-1, 1] * steps[1:, 0]
    corners[ring_starts[:-1]] = corners[ring_starts[1:] - 1] = True
    ring_starts = np.append(0, corners.cumsum())[ring_starts]
    offsets = ring_starts, part_starts.astype(np.int64), np.array([0, len(part_starts) - 1])
    return shapely.from_ragged_array(shapely.GeometryType.MULTIPOLYGON, points[corners], offsets)[0]
