"""The outline of the tissue mask, as a polygon."""

import numpy as np
import shapely
from scipy import ndimage

from .arrays import Floats
from .mask import GAP, Raster, close_gaps, tissue_mask
from .spacing import cell_spacing, index_by_spacing
from .windows import polygon_above

_PIXELS_PER_SPACING = 4


def trace_outline(x: Floats, y: Floats) -> shapely.Geometry:
    """The region that the cells cover. Every cell lies inside it."""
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
    mask = tissue_mask(raster, x, y, spacing)
    # Contours cut the corners of pixels, so each cell's pixel needs its four neighbours too.
    occupied = np.zeros_like(mask)
    occupied[raster.locate(x, y)] = True
    mask |= ndimage.binary_dilation(occupied)
    n_rows, n_columns = raster.shape
    outline = polygon_above(np.arange(n_columns) + 0.5, np.arange(n_rows) + 0.5, 1.0 * mask, 0.5)
    outline = shapely.simplify(outline, 0.01, preserve_topology=False)  # joins straight runs

    def restore(points: Floats) -> Floats:
        closed = np.array([raster.left, raster.bottom]) + points * raster.pixel
        return np.column_stack(
            [np.interp(v, *k[::-1]) for v, k in zip(closed.T, knots, strict=True)]
        )

    return shapely.transform(outline, restore)
