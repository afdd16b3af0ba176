"""Nearest neighbours among rows of features, in about ten dimensions.

There a tree prunes too little to repay its branching. Rows go in compact blocks instead: a block
is skipped by its bounding box, or else measured whole with vector instructions.
"""

import numpy as np
from scipy.spatial import KDTree

from ...tissue.arrays import Array, Floats, Ints
from ...tissue.compiled import kernel, over_threads

_BLOCK = 128


def nearest_rows(reference: Floats, queries: Floats | None, k: int) -> Ints:
    """Each query's k nearest reference rows; with no queries, each row's k nearest others.

    The nearest comes first. Distances are compared in single precision.
    """
    centre, scale = reference.mean(axis=0), np.ptp(reference) or 1.0
    points = ((reference - centre) / scale).astype(np.float32)
    asked = points if queries is None else ((queries - centre) / scale).astype(np.float32)
    order = KDTree(points, leafsize=_BLOCK // 8).indices
    rows = np.pad(order, (0, -len(order) % _BLOCK), constant_values=-1).reshape(-1, _BLOCK)
    blocks = points[np.where(rows < 0, order[-1], rows)].transpose(0, 2, 1).copy()
    boxes = np.array([blocks.min(axis=2).T, blocks.max(axis=2).T], order="C")
    asked, found = np.ascontiguousarray(asked), np.empty((len(asked), k), np.int64)
    over_threads(
        lambda i, j: _search(blocks, rows, boxes, asked, queries is None, found, i, j),
        len(asked),
        len(order) // 4,
    )
    return found


@kernel
def _search(
    blocks: Array,
    rows: Ints,
    boxes: Array,
    queries: Array,
    skip_self: bool,
    found: Ints,
    start: int,
    stop: int,
) -> None:
    n_blocks, n_features, width = blocks.shape
    bounds, squares = np.empty(n_blocks, np.float32), np.empty(width, np.float32)
    best = np.empty(found.shape[1], np.float32)
    for i in range(start, stop):
        bounds[:], best[:] = 0, np.inf
        for f in range(n_features):
            value = queries[i, f]
            for b in range(n_blocks):
                gap = max(boxes[0, f, b] - value, value - boxes[1, f, b], np.float32(0))
                bounds[b] += gap * gap
        first = np.argmin(bounds)
        for step in range(n_blocks):
            block = first + step - n_blocks * (first + step >= n_blocks)
            worst = best[-1]
            if bounds[block] >= worst:
                continue
            squares[:] = 0
            for f in range(n_features):
                value = queries[i, f]
                for j in range(width):
                    gap = blocks[block, f, j] - value
                    squares[j] += gap * gap
            n_closer = 0
            for j in range(width):
                n_closer += squares[j] < worst
            for j in range(width if n_closer else 0):
                if squares[j] < best[-1]:
                    row, place = rows[block, j], len(best) - 1
                    if row < 0 or (skip_self and row == i):
                        continue
                    while place and best[place - 1] > squares[j]:
                        best[place], found[i, place] = best[place - 1], found[i, place - 1]
                        place -= 1
                    best[place], found[i, place] = squares[j], row
