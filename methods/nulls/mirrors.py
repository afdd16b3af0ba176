"""Shifts in which the tissue's edges are mirrors, so that no seam cuts a pattern."""

import numpy as np

from ...tissue.arrays import Floats, Ints
from ...tissue.compiled import kernel
from ...tissue.spatial.windows import Window


def mirrored(region: Window, points: Floats, steps: Floats) -> tuple[Ints, Floats]:
    """Move each point by its step, along x and then y: the rows that remain, and their places.

    Points that cross an edge are lost, and the strip that opens behind them is filled by their
    neighbours' mirror images. A uniform density stays uniform.
    """
    sources = np.arange(len(points))
    for axis, edges in enumerate((region.edges, region.edges[:, ::-1].copy())):
        order = np.argsort(points[:, 1 - axis], kind="stable")
        points = points[order]
        sources = sources[order]
        along = points[:, axis].copy()
        start, stop = _chords(along, points[:, 1 - axis].copy(), edges)
        length = stop - start
        free = np.isfinite(length) & (length > 0)
        start = np.where(free, start, along)
        length = np.where(free, length, 1.0)
        places = (np.outer([1, -1], along - start) + steps[sources, axis] * free) % (2 * length)
        copy, kept = np.nonzero((places < length) & [np.ones_like(free), free])
        points = points[kept]
        points[:, axis] = start[kept] + places[copy, kept]
        sources = sources[kept]
    return sources, points


@kernel
def _chords(along: Floats, across: Floats, edges: Floats) -> tuple[Floats, Floats]:
    """Where the line through each point enters the region and leaves it. `across` is sorted."""
    start = np.full(len(along), -np.inf)
    stop = np.full(len(along), np.inf)
    for edge in range(len(edges)):
        x0, y0, x1, y1 = edges[edge]
        for i in range(np.searchsorted(across, min(y0, y1)), np.searchsorted(across, max(y0, y1))):
            crossing = x0 + (across[i] - y0) * (x1 - x0) / (y1 - y0)
            if y1 < y0 and crossing <= along[i]:
                start[i] = max(start[i], crossing)
            elif y1 > y0 and crossing >= along[i]:
                stop[i] = min(stop[i], crossing)
    return start, stop
