"""The lymph-node atlas's test: are cells near a type more often of another?"""

import numpy as np
import pandas as pd

from ...tissue import checks
from ...tissue.arrays import Ints, Seed
from ...tissue.compiled import kernel, over_threads
from ...tissue.convert import CellsLike
from ...tissue.spatial.neighbours import PointIndex, find_neighbours
from ..inference.findings import Findings
from ..inference.options import About, Alternative, Method, Options, as_setting
from ..nulls.pieces import Piece, Within, prepare
from .all_pairs import all_pairs, find_folds, pair_table
from .fields import ANY_WITHIN
from .folds import Folds, pair_reasons
from .two_by_two import Tables


def fisher_neighbourhoods(
    cells: CellsLike,
    *,
    radius: float,
    method: Method = "calibrated",
    alternative: Alternative = "greater",
    within: Within = None,
    about: About = None,
    n_resamples: int = 999,
    fdr: float = 0.05,
    rng: Seed = None,
) -> pd.DataFrame:
    """For every pair: are the cells around `b` more often `a` than the cells elsewhere?

    Among the cells that are not `b`, the table is (within `radius` of a `b`) × (`a` or not).

    Parameters
    ----------
    method
        The default tests the odds ratio by shifts, with patients as the units. "published" is
        Fisher's exact test, which takes cells as independent.
    cells, radius, alternative, within, about, n_resamples, fdr, rng
        As in `colocalisation`.

    Returns
    -------
    DataFrame
        `near_a`, `near_other`, `far_a` and `far_other` are the table. `odds_ratio` is the
        `estimate`, and has the 95% interval `ci_low` to `ci_high`. `proportion_ratio` is the share
        of `a` near over its share far, which the atlas calls an odds ratio. Both are stratified by
        sample, and by default also by fragment. A type with itself has no such table, and gets
        NaN. The rest is as in `colocalisation`.

    Examples
    --------
    >>> from ecotone import methods, simulate
    >>> cells = simulate.scenario("random", strength=0.5, rng=0)
    >>> table = methods.fisher_neighbourhoods(cells, radius=20, rng=0).set_index(["a", "b"])
    >>> bool(table.loc[("A", "B"), "ci_low"] > 1)
    True
    """
    options = Options(method, alternative, n_resamples, rng, about, fdr)
    radius = checks.positive("radius", radius)
    cells, pieces = prepare(cells, radius, within)
    options = options.settled(cells)
    a, b = all_pairs(len(cells.types))
    everyone = np.ones(len(cells.types), np.bool_)
    if method == "calibrated":
        folds = Folds.of(cells, pieces, radius, everyone, ANY_WITHIN)
        pieces = folds.pieces
    # A cell finds itself, so the diagonal counts each type's cells.
    near = np.stack([_near_counts(piece, radius) for piece in pieces])
    unlike = 1 - np.eye(len(cells.types), dtype=np.int64)
    typed = np.diagonal(near, axis1=1, axis2=2)[:, :, None] * unlike
    near = near * unlike
    margins = near.sum(axis=1, keepdims=True), typed, typed.sum(axis=1, keepdims=True)
    tables = Tables.from_margins(pieces, near, *margins)
    if method == "published":
        found = tables.published(alternative, pair_reasons(pieces, a, b, everyone))
    else:
        # Here it is b that makes the field, and a that is set against the other cells.
        found = Findings.blank(len(a))
        rows = np.flatnonzero(a != b)
        found.fill(rows, find_folds(folds, b[rows], a[rows], options).unlogged())
    found.reason[a == b] = "The table leaves b out; colocalisation tests self-clustering."
    names = "near_a", "near_other", "far_a", "far_other"
    columns = dict(zip(names, tables.strata.sum(axis=1).astype(np.int64), strict=True))
    settings = options.settings(radius=radius, within=as_setting(within), fdr=fdr)
    return pair_table(cells, found, columns | tables.ratios(found), settings, neutral=1)


def _near_counts(piece: Piece, radius: float) -> Ints:
    """For each a and b: the number of a cells with a b in reach."""
    parts = over_threads(
        lambda i, j: _count(piece.index, piece.type_codes, piece.n_types, radius, i, j),
        len(piece.x),
        100,
    )
    return np.asarray(np.sum(parts, axis=0))


@kernel
def _count(
    index: PointIndex, codes: Ints, n_types: int, radius: float, start: int, stop: int
) -> Ints:
    near = np.zeros((n_types, n_types), np.int64)
    last_seen_by = np.full(n_types, -1)
    found = np.empty(len(codes) + 1, np.int64)
    for i in range(start, stop):
        for k in range(find_neighbours(index, index.x[i], index.y[i], radius, found)):
            code = codes[found[k]]
            near[codes[i], code] += last_seen_by[code] != i
            last_seen_by[code] = i
    return near
