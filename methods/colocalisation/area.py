"""The tissue's area as a reference: points spread evenly over it, which stand in for cells."""

import dataclasses
import math

import numpy as np
import shapely

from ...tissue.arrays import Floats, Ints
from ...tissue.cells import Cells
from ...tissue.spatial.neighbours import index_points
from ...tissue.spatial.windows import EstimatedWindow, Window
from ..nulls.fragments import split_fragments
from ..nulls.pieces import Piece

_POINTS_PER_DISC = 12
_POINTS_PER_CELL = (2, 12)
_FEWEST_POINTS = 2000
# Multiples of these fill the unit square more evenly than random points (Roberts's sequence).
_STRIDES = np.array([[0.7548776662466927], [0.5698402909980532]])


def with_area_points(cells: Cells, pieces: list[Piece], radius: float) -> list[Piece]:
    """The pieces, with points of a last type. Each point joins its nearest cell's piece.

    Cells outside a window's interior are still counted, but are compared as a spare type, and so
    are no centres. Empty space inside a given window is tissue, so only estimated windows have
    fragments.
    """
    windows = list(cells.windows.values())
    by_sample: dict[int, list[Piece]] = {}
    for piece in pieces:
        estimated = isinstance(windows[piece.sample], EstimatedWindow)
        parts = split_fragments([piece], radius) if estimated else [piece]
        by_sample.setdefault(piece.sample, []).extend(parts)
    result = []
    for sample, own in by_sample.items():
        rows = cells.sample_rows[sample]
        if not any(piece.spacing for piece in own):
            result += [_joined(piece, np.empty((2, 0)), None, radius) for piece in own]
            continue
        window = windows[sample].interior
        points = _even_points(window, len(rows), radius)
        homes = _homes(cells, rows, own, points)
        inner = None if window is windows[sample] else window
        result += [_joined(p, points[:, homes == i], inner, radius) for i, p in enumerate(own)]
    return result


def _even_points(window: Window, n_cells: int, radius: float) -> Floats:
    wanted = _POINTS_PER_DISC * window.area / (math.pi * radius**2)
    wanted = max(np.clip(wanted, *np.multiply(n_cells, _POINTS_PER_CELL)), _FEWEST_POINTS)
    found = []
    for part in shapely.get_parts(window.polygon):
        low, high = np.reshape(part.bounds, (2, 2, 1))
        n = int(wanted * np.prod(high - low) / window.area + 1 / math.pi)
        # Starting from the number of cells gives images with one window different errors.
        points = low + (high - low) * (_STRIDES * (n_cells + np.arange(n)) % 1)
        shapely.prepare(part)
        found.append(points[:, shapely.intersects_xy(part, *points)])
    return np.hstack(found)


def _homes(cells: Cells, rows: Ints, pieces: list[Piece], points: Floats) -> Ints:
    """The place in `pieces` of each point's nearest cell, or −1 if that cell is in none."""
    if len(pieces[0].rows) == len(rows):
        return np.zeros(points.shape[1], np.int64)
    from scipy.spatial import KDTree

    homes = np.full(len(rows), -1)
    for place, piece in enumerate(pieces):
        homes[np.searchsorted(rows, piece.rows)] = place
    nearest = KDTree(np.column_stack([cells.x[rows], cells.y[rows]])).query(points.T)[1]
    return np.asarray(homes[nearest])


def _joined(piece: Piece, points: Floats, inner: Window | None, radius: float) -> Piece:
    index = index_points(np.append(piece.x, points[0]), np.append(piece.y, points[1]), radius)
    groups = piece.type_codes
    if inner is not None:
        groups = np.where(inner.contains(piece.x, piece.y), groups, piece.n_types)

    def extended(values: Ints, added: int) -> Ints:
        return np.append(values, np.full(points.shape[1], added))[index.order]

    return dataclasses.replace(
        piece,
        index=index,
        rows=extended(piece.rows, -1),
        type_codes=extended(piece.type_codes, piece.n_types + 1),
        compared_as=extended(groups, piece.n_types + 1),
        n_types=piece.n_types + 2,
    )
