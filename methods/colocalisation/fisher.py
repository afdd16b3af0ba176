"""The lymph-node atlas's test: are cells near a type more often of another?"""

import numpy as np
import pandas as pd

from ...tissue import checks
from ...tissue.arrays import Ints, Seed
from ...tissue.compiled import kernel, over_threads
from ...tissue.convert import CellsLike
from ...tissue.spatial.neighbours import PointIndex, find_neighbours
from ..inference.resampling import Alternative, Method, TableOptions
from ..inference.two_by_two import Tables, tiles
from ..nulls.pieces import Piece, Within, by_patient, prepare
from .fields import ANY_WITHIN
from .pair_counts import count_pairs
from .pair_tables import all_pairs, pair_table, shift_pvalues


def fisher_neighbourhoods(
    cells: CellsLike,
    *,
    radius: float,
    method: Method = "calibrated",
    alternative: Alternative = "greater",
    within: Within = None,
    n_resamples: int = 999,
    fdr: float = 0.05,
    rng: Seed = None,
) -> pd.DataFrame:
    """For every pair, among cells that are not `a`: (within `radius` of an `a`) × (`b` or not).

    The default p-value is the two-way label shift's, with the field "any anchor in reach".
    "published" is Fisher's exact test, which takes cells as independent. The other keywords are
    those of `colocalisation`.

    Returns
    -------
    DataFrame
        `near_b`, `near_other`, `far_b` and `far_other` are the table. `odds_ratio` has the 95%
        interval `ci_low` to `ci_high`. `proportion_ratio` is the share of `b` near over its share
        far, which the atlas calls an odds ratio. Both ratios are stratified by sample. A type
        with itself has no such table, and gets NaN.
    """
    options = TableOptions(method, alternative, n_resamples, fdr, rng)
    radius = checks.positive("radius", radius)
    cells, pieces = prepare(cells, radius, within)
    (a, b), counts = all_pairs(len(cells.types)), count_pairs(pieces, radius)
    n_patients = len(by_patient(pieces))
    # A cell finds itself, so the diagonal counts each type's cells.
    near = np.stack([_near_counts(piece, radius, n_patients) for piece in pieces])
    totals = np.diagonal(near, axis1=2, axis2=3)[:, :, None, :]
    unlike = 1 - np.eye(len(cells.types), dtype=np.int64)
    near, typed = near * unlike, totals * unlike
    margins = near.sum(axis=3, keepdims=True), typed, typed.sum(axis=3, keepdims=True)
    tables = Tables.from_margins(pieces, near, *margins)
    if method == "published":
        pvalues, usable = tables.fisher_pvalues(alternative), counts.expected[:, a, b] > 0
    else:
        untested = np.full(len(cells.types), np.nan)
        pvalues, usable = shift_pvalues(pieces, counts, radius, ANY_WITHIN, untested, options)
    names = "near_b", "near_other", "far_b", "far_other"
    columns = dict(zip(names, tables.strata.sum(axis=1).astype(np.int64), strict=True))
    columns |= tables.effects(independent_cells=method == "published")
    table = pair_table(cells, pieces, counts, columns, pvalues, usable & (a != b))
    table.loc[a == b, "reason"] = "The table leaves a out; colocalisation tests self-clustering."
    return table


def _near_counts(piece: Piece, radius: float, n_patients: int) -> Ints:
    """For each tile, a and b: the number of b cells with an a in reach."""
    tile, n_tiles = tiles(piece, n_patients)
    shape = n_tiles, piece.n_types, piece.n_types
    parts = over_threads(
        lambda i, j: _count(piece.index, piece.type_codes, tile, shape, radius, i, j),
        len(tile),
        100,
    )
    return np.asarray(np.sum(parts, axis=0))


@kernel
def _count(
    index: PointIndex,
    codes: Ints,
    tile: Ints,
    shape: tuple[int, int, int],
    radius: float,
    start: int,
    stop: int,
) -> Ints:
    near, last_seen_by = np.zeros(shape, np.int64), np.full(shape[1], -1)
    found = np.empty(len(codes) + 1, np.int64)
    for i in range(start, stop):
        for k in range(find_neighbours(index, index.x[i], index.y[i], radius, found)):
            code = codes[found[k]]
            near[tile[i], code, codes[i]] += last_seen_by[code] != i
            last_seen_by[code] = i
    return near
