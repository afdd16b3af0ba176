"""Are types enriched in zones that were drawn on the tissue?"""

import functools
import itertools
from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from ...tissue import checks
from ...tissue.arrays import Floats, Ints, Seed
from ...tissue.convert import CellsLike, aligned
from ..inference.multiplicity import benjamini_hochberg
from ..inference.patients import across_patients, is_cohort
from ..inference.resampling import Alternative, Draws, Method, TableOptions
from ..inference.two_by_two import Tables, tiles
from ..nulls.pieces import Piece, Within, by_patient, prepare, region_labels
from ..nulls.shift_frames import MAX_FIELDS, ShiftFrame, draw_shifts, shifted_sums
from ..nulls.shifted_marks import nearest_value_fields, z_scores
from .label_shift import reliability


def zone_enrichment(
    cells: CellsLike,
    zones: Within,
    *,
    outside: Hashable | Sequence[Hashable] = (),
    method: Method = "calibrated",
    alternative: Alternative = "greater",
    n_resamples: int = 999,
    fdr: float = 0.05,
    rng: Seed = None,
) -> pd.DataFrame:
    """For every zone and type: (inside the zone or not) × (that type or not).

    `zones` is a column's name, a label for each cell, or a mapping from names to polygons (where
    they overlap, the first wins). Cells in no zone, or in one named in `outside`, count only as
    outside. Zones that were themselves found from the types make any test of them circular.

    The default p-value shifts the cells over the zones, so a type's own clusters are no evidence.
    "published" is Fisher's exact test.

    Returns
    -------
    DataFrame
        `share_of_zone` and `share_of_type` are the two composition tables, in long form. The
        ratios are those of `fisher_neighbourhoods`.
    """
    options = TableOptions(method, alternative, n_resamples, fdr, rng)
    zones = aligned(cells, zones, "zones")
    cells, pieces = prepare(cells, None, marks=[zones] if isinstance(zones, str) else ())
    codes, names = region_labels(cells, zones, "zones")
    for name in checks.several(outside):
        checks.one_of("outside", name, names)
        code = names.index(name)
        codes = np.where(codes == code, -1, codes - (codes > code))
        names.remove(name)
    if not names:
        raise ValueError("zones names no zone. Label some cells, or give polygons.")
    per_piece = []
    for piece in pieces:
        tile, n_tiles = tiles(piece, len(by_patient(pieces)))
        shape = n_tiles, 1 + len(names), piece.n_types
        places = np.ravel_multi_index((tile, 1 + codes[piece.rows], piece.type_codes), shape)
        per_piece.append(np.bincount(places, minlength=np.prod(shape)).reshape(shape))
    counts = np.stack(per_piece)
    both, typed = counts[:, :, 1:], counts.sum(axis=2, keepdims=True)
    margins = both.sum(axis=3, keepdims=True), typed, typed.sum(axis=3, keepdims=True)
    tables = Tables.from_margins(pieces, both, *margins)
    if method == "published":
        pvalues = tables.fisher_pvalues(alternative)
    else:
        pvalues = _shift_pvalues(pieces, codes, tables.strata, options)
    inside, others, elsewhere, _ = tables.strata.sum(axis=1)
    table = pd.DataFrame(itertools.product(names, cells.types), columns=["zone", "cell_type"])
    return table.assign(
        n_cells=inside.astype(np.int64),
        share_of_zone=inside / np.where(inside + others > 0, inside + others, np.nan),
        share_of_type=inside / np.where(inside + elsewhere > 0, inside + elsewhere, np.nan),
        **tables.effects(independent_cells=method == "published"),
        pvalue=pvalues,
        qvalue=benjamini_hochberg(pvalues),
        reason=np.where(np.isnan(pvalues), "No sample has cells in and out of both.", ""),
    )


def _shift_pvalues(
    pieces: list[Piece], zones: Ints, strata: Floats, options: TableOptions
) -> Floats:
    rng, patients, n_types = (
        np.random.default_rng(options.rng),
        by_patient(pieces),
        pieces[0].n_types,
    )
    frames = [ShiftFrame.around(piece.index) for piece in pieces]

    def draw(places: list[int], tests: Ints, n: int) -> Draws:
        shifts, moments = (
            draw_shifts(n, rng, short=is_cohort(weights)),
            np.zeros((2, len(tests), 1 + n)),
        )
        zone, code = np.divmod(tests, n_types)
        wanted = np.unique(zone)
        for place, start in itertools.product(places, range(0, len(wanted), MAX_FIELDS)):
            piece, block = pieces[place], wanted[start : start + MAX_FIELDS]
            inside = 1.0 * (zones[piece.rows, None] == block)
            fields = nearest_value_fields(frames[place], np.arange(len(inside)), inside)
            sums, squares = shifted_sums(frames[place], fields, piece.type_codes, n_types, shifts)
            own = np.flatnonzero(np.isin(zone, block))
            lanes, totals = 1 + np.searchsorted(block, zone[own]), sums.sum(axis=1)
            kept, marked = np.maximum(totals[:, :1], 1), sums[:, code[own], 0]
            mean = totals[:, lanes] / kept
            spread = (squares.sum(axis=1)[:, lanes] - kept * mean**2) / np.maximum(kept - 1, 1)
            moments[0, own] += (sums[:, code[own], lanes] - marked * mean).T
            moments[1, own] += (marked * (1 - marked / kept) * spread).T
        return Draws.of(z_scores(moments))

    a, b, c, d = strata
    least_expected = np.minimum(a + b, c + d) * np.minimum(a + c, b + d) / (a + b + c + d)
    weights = np.array([reliability(least_expected[own].mean(axis=0)) for own in patients])
    draws = [functools.partial(draw, own) for own in patients]
    rows = np.arange(strata.shape[-1])
    evidence = across_patients(draws, weights, options.n_resamples)
    return evidence.table_pvalues(
        np.full(len(rows), np.nan), rows, rows, options.alternative, options.fdr
    )
