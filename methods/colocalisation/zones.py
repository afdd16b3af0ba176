"""Are types enriched in zones that were drawn on the tissue?"""

import functools
import itertools
from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from ...tissue import checks
from ...tissue.arrays import Ints, Seed
from ...tissue.convert import CellsLike, aligned
from ..inference.findings import Assessment, Findings, weigh
from ..inference.options import About, Alternative, Method, Options, as_setting
from ..nulls.fragments import split_fragments
from ..nulls.pieces import Piece, Within, prepare, region_labels
from ..nulls.shift_frames import ShiftFrame
from .contrasts import Measured, contrast
from .two_by_two import Tables

_NO_ANSWER = "No piece of tissue has cells in and out of both."


def zone_enrichment(
    cells: CellsLike,
    zones: Within,
    *,
    outside: Hashable | Sequence[Hashable] = (),
    method: Method = "calibrated",
    alternative: Alternative = "greater",
    about: About = None,
    n_resamples: int = 999,
    fdr: float = 0.05,
    rng: Seed = None,
) -> pd.DataFrame:
    """For every zone and type: (inside the zone or not) × (that type or not).

    Zones that were themselves found from the types make any test of them circular.

    Parameters
    ----------
    zones
        A column's name, a label for each cell, or a mapping from names to polygons. Where those
        overlap, the first wins.
    outside
        Zones whose cells, like those in no zone, count only as outside.
    method
        The default shifts the cells over the zones, so neither a type's own clusters nor a trend
        across the image is evidence. "published" is Fisher's exact test.
    cells, alternative, about, n_resamples, fdr, rng
        As in `colocalisation`.

    Returns
    -------
    DataFrame
        `n_cells` of the type lie in the zone. `share_of_zone` and `share_of_type` are the two
        composition tables, in long form. The ratios, and the rest, are those of
        `fisher_neighbourhoods`.

    Examples
    --------
    >>> from ecotone import methods, simulate
    >>> table = methods.zone_enrichment(simulate.layered_tissue(rng=0), "domain", rng=0)
    >>> table.set_index(["zone", "cell_type"]).loc[("mantle", "B cell"), "direction"]
    'enriched'
    """
    options = Options(method, alternative, n_resamples, rng, about, fdr)
    zones = aligned(cells, zones, "zones")
    cells, pieces = prepare(cells, None, marks=[zones] if isinstance(zones, str) else ())
    codes, names = region_labels(cells, zones, "zones")
    for name in (outside := checks.several(outside)):
        checks.one_of("outside", name, names)
        code = names.index(name)
        codes = np.where(codes == code, -1, codes - (codes > code))
        names.remove(name)
    if not names:
        raise ValueError("zones names no zone. Label some cells, or give polygons.")
    options = options.settled(cells)
    pieces = pieces if method == "published" else split_fragments(pieces)
    shape = 1 + len(names), len(cells.types)
    places = [np.ravel_multi_index((1 + codes[p.rows], p.type_codes), shape) for p in pieces]
    counts = np.stack([np.bincount(own, minlength=np.prod(shape)).reshape(shape) for own in places])
    both = counts[:, 1:]
    typed = counts.sum(axis=1, keepdims=True)
    margins = both.sum(axis=2, keepdims=True), typed, typed.sum(axis=2, keepdims=True)
    tables = Tables.from_margins(pieces, both, *margins)
    if method == "published":
        found = tables.published(alternative, _NO_ANSWER)
    else:
        found = _shifted(pieces, codes, len(names), options)
    inside, others, elsewhere, _ = tables.strata.sum(axis=1)
    keys = pd.DataFrame(itertools.product(names, cells.types), columns=["zone", "cell_type"])
    columns = dict(keys) | {
        "n_cells": inside.astype(np.int64),
        "share_of_zone": inside / np.where(inside + others > 0, inside + others, np.nan),
        "share_of_type": inside / np.where(inside + elsewhere > 0, inside + elsewhere, np.nan),
    }
    settings = options.settings(zones=as_setting(zones), outside=list(map(str, outside)), fdr=fdr)
    return found.table(
        columns | tables.ratios(found), settings, ("enriched", "depleted"), neutral=1
    )


def _shifted(pieces: list[Piece], zones: Ints, n_zones: int, options: Options) -> Findings:
    n_types = pieces[0].n_types
    measured = []
    for piece in pieces:
        inside = (zones[piece.rows, None] == np.arange(n_zones)).astype(np.float32)
        share = inside.mean(axis=0, dtype=float)
        sizes = len(inside) * share * (1 - share)
        measured.append(Measured.of(piece, inside, inside, sizes, options.about))
    frame_of = functools.cache(lambda place: ShiftFrame.around(pieces[place]))
    tests = np.divmod(np.arange(n_zones * n_types), n_types)
    everyone = np.ones(n_types, np.bool_)
    found = contrast(pieces, frame_of, measured, np.full(n_zones, -1), everyone, tests, odds=True)
    n_cells = (found.n_centres + found.n_reference).astype(np.int64)
    assessed = Assessment(weigh(found.family, options), found.effect, pieces, n_cells, _NO_ANSWER)
    return assessed.findings(options).unlogged()
