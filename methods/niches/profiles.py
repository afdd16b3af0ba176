"""What surrounds each cell."""

import math
from collections.abc import Hashable, Sequence
from typing import Literal

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from ...tissue import checks
from ...tissue.arrays import Floats, Ints
from ...tissue.compiled import kernel, over_threads
from ...tissue.convert import CellsLike, as_cells, row_labels
from ...tissue.frames import decode
from ...tissue.samples import group_rows
from ...tissue.spatial.densities import kernel_sums
from ...tissue.spatial.neighbours import PointIndex, count_neighbours, find_around, index_points
from ...tissue.units import Microns, checked_length
from ..colocalisation.all_pairs import all_pairs
from ..nulls.pieces import Piece, prepare

_COUNT_RADIUS = Microns(75)
_QUERIES_AT_ONCE = 1 << 22
_EXACT_CUT = 8.0  # standard deviations, past which a term is under 1e-13


def neighbourhood_profiles(
    cells: CellsLike,
    *,
    radius: float | None = None,
    n_neighbours: int | None = None,
    scale: Literal["counts", "shares", "z"] = "shares",
    clip: tuple[float | None, float | None] | None = None,
) -> pd.DataFrame:
    """For each cell, the types of the other cells within `radius`, or of its `n_neighbours`.

    "shares" divides by the row's total, and leaves 0 for a cell with no neighbour. "z" then
    standardises each column. `clip` bounds the result; either bound may be None.
    """
    checks.one_of("scale", scale, ("counts", "shares", "z"))
    if (radius is None) == (n_neighbours is None):
        raise ValueError("Give one of radius and n_neighbours.")
    reach = None if radius is None else checks.positive("radius", radius)
    tissue, pieces = prepare(cells, reach, solid=True)
    values = np.zeros((len(tissue), len(tissue.types)))
    for piece in pieces:
        if reach is None:
            _add_nearest(piece, checks.whole("n_neighbours", n_neighbours, 1, 10_000), values)
        else:
            _add_within(piece, reach, values)
    if scale != "counts":
        values /= np.maximum(values.sum(axis=1, keepdims=True), 1)
    if scale == "z":
        values -= values.mean(axis=0)
        spread = np.sqrt(np.einsum("ij,ij->j", values, values) / max(len(values) - 1, 1))
        values /= np.where(spread > 1e-12, spread, np.inf)
    if clip is not None:
        low, high = -np.inf if clip[0] is None else clip[0], np.inf if clip[1] is None else clip[1]
        values.clip(low, high, out=values)
    return pd.DataFrame(values, row_labels(cells), list(tissue.types), copy=False)


def neighbour_counts(
    cells: CellsLike, a: Hashable, b: Hashable, *, radius: float = _COUNT_RADIUS
) -> pd.Series:
    """For each `a` cell, zeros included, the other `b` cells within `radius` (75 µm by default)."""
    tissue = as_cells(cells, marks=())
    radius = checked_length("radius", radius, tissue)
    tissue, pieces = prepare(tissue, radius, types={"a": a, "b": b}, solid=True)
    code_a, code_b = tissue.type_code(a, "a"), tissue.type_code(b, "b")
    counts = np.zeros(len(tissue), np.int64)
    for piece in pieces:
        is_a, is_b = piece.type_codes == code_a, piece.type_codes == code_b
        centres, counted = piece.points[is_a].T, piece.points[is_b].T
        index = index_points(counted[0], counted[1], radius, *counted[2:])
        found = count_neighbours(index, centres[0], centres[1], radius, *centres[2:])
        counts[piece.rows[is_a]] = found
    return pd.Series(counts - (code_a == code_b), row_labels(cells), name=b)[tissue.is_type(a)]


def nearest_distances(cells: CellsLike) -> pd.DataFrame:
    """For every pair, the median over `a` cells of the distance to the nearest other `b`.

    It is taken over the `n_cells` of `a` whose sample has such a `b`.
    """
    tissue, pieces = prepare(cells, None, solid=True)
    a, b = all_pairs(len(tissue.types))
    by_type = group_rows(tissue.type_codes, len(tissue.types))

    def towards(code: int) -> list[tuple[float, int]]:
        distances = np.full(len(tissue), np.inf)
        for piece in pieces:
            points, own = piece.points, piece.type_codes == code
            tree = KDTree(points[own], balanced_tree=False)
            distances[piece.rows] = tree.query(points)[0]
            distances[piece.rows[own]] = tree.query(points[own], [2])[0][:, 0]
        found = [own[np.isfinite(own)] for own in (distances[rows] for rows in by_type)]
        return [(float(np.median(own)) if len(own) else np.nan, len(own)) for own in found]

    parts = over_threads(
        lambda i, j: list(map(towards, range(i, j))), len(by_type), 300 * len(tissue)
    )
    medians, counts = np.concatenate(parts).T
    names = {"a": decode(a, tissue.types), "b": decode(b, tissue.types)}
    return pd.DataFrame({**names, "median": medians.ravel(), "n_cells": counts.ravel().astype(int)})


def cell_density(
    cells: CellsLike,
    types: Hashable | Sequence[Hashable] | None = None,
    *,
    bandwidth: float,
    exact: bool = False,
    rescale: bool = True,
) -> pd.Series:
    """At each cell, Σ exp(−d² / `bandwidth`²) over the cells of some types, itself included.

    By default the sum passes through a grid, and each term is within 0.001 of its exact value.
    `rescale` maps the range over all cells to [0, 1], as Monkeybread does; without it, the result
    is in cells per unit area.
    """
    width = checks.positive("bandwidth", bandwidth) / math.sqrt(2)
    tissue, pieces = prepare(cells, _EXACT_CUT * width if exact else None, typed=types is not None)
    names = tissue.types if types is None else checks.several(types)
    wanted = np.isin(np.arange(len(tissue.types)), [tissue.type_code(n, "types") for n in names])
    values = np.empty(len(tissue))
    for piece in pieces:
        own = wanted[piece.type_codes]
        sources = piece.x[own], piece.y[own], np.zeros(own.sum(), np.int64), 1
        cut = _EXACT_CUT if exact else None
        values[piece.rows] = kernel_sums(*sources, piece.x, piece.y, width, cut)[:, 0]
    if rescale:
        values = (values - values.min()) / (np.ptp(values) or 1)
    return pd.Series(values, row_labels(cells), name="density")


def _add_within(piece: Piece, radius: float, values: Floats) -> None:
    over_threads(
        lambda i, j: _tally(piece.index, piece.type_codes, piece.rows, radius, values, i, j),
        len(piece.rows),
        100,
    )


@kernel
def _tally(
    index: PointIndex, codes: Ints, rows: Ints, radius: float, values: Floats, start: int, stop: int
) -> None:
    found = np.empty(len(codes) + 1, np.int64)
    for i in range(start, stop):
        for k in range(find_around(index, i, radius, found)):
            values[rows[i], codes[found[k]]] += found[k] != i


def _add_nearest(piece: Piece, k: int, values: Floats) -> None:
    points, k = piece.points, min(k, len(piece.x) - 1)
    tree, block = KDTree(points), _QUERIES_AT_ONCE // (k + 1)
    for start in range(0, len(points) if k else 0, block):
        found = tree.query(points[start : start + block], k + 1)[1]
        own = np.arange(len(found))[:, None]
        # Among coincident cells, a cell need not be its own first neighbour, or be found at all.
        others = found != start + own
        others[others.all(axis=1), -1] = False
        places = (own * piece.n_types + piece.type_codes[found])[others]
        tally = np.bincount(places, minlength=len(found) * piece.n_types)
        values[piece.rows[start : start + block]] = tally.reshape(len(found), -1)
