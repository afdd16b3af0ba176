"""Which markers, in which cell types, rise in which niches?"""

import functools
import itertools
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from ...tissue import checks
from ...tissue.arrays import Array, Bools, Floats, Ints, Seed
from ...tissue.convert import CellsLike, aligned, marker_table
from ...tissue.frames import UNLABELLED
from ..inference.correlations import Marked, correlations
from ..inference.effects import Effect
from ..inference.families import Family
from ..inference.findings import Assessment, Findings, weigh
from ..inference.options import About, Method, Options
from ..inference.ranks import centred_ranks, rank_correlations, t_pvalue
from ..inference.strimmer import strimmer_fdr
from ..nulls.fragments import split_fragments
from ..nulls.pieces import Piece, prepare
from ..nulls.shift_frames import ShiftFrame
from .interfaces import BETWEEN, interface_weights

# (cell type, marker, niche). None matches anything, and a niche covers its interfaces.
Exclusion: TypeAlias = tuple[Hashable | None, Hashable | None, Hashable | None]

MIN_CELLS = 20
_NO_ANSWER = f"No image has {MIN_CELLS} cells in which both vary."
_UNTYPED = ("Unidentified", UNLABELLED)


def niche_phenotypes(
    cells: CellsLike,
    weights: Any,
    markers: Any,
    *,
    method: Method = "calibrated",
    cell_types: Sequence[Hashable] | None = None,
    interfaces: bool = True,
    exclude: Iterable[Exclusion] = (),
    min_rho: float = 0.3,
    fdr: float = 0.01,
    about: About = None,
    n_resamples: int = 999,
    rng: Seed = None,
) -> pd.DataFrame:
    """Correlate each marker, within each cell type, with each niche's and interface's weight.

    Parameters
    ----------
    weights
        `niche_weights`: a row for each cell.
    markers
        Names of the cells' columns (or an AnnData's variables), or a table with a row for each
        cell. Values may be missing.
    method
        The default takes ρ within each image that has 20 cells of the type, and tests it by
        shifting the cells over the weights. q-values are Benjamini–Hochberg's. "published" pools
        all cells, as if independent, with fdrtool's q-values; differences between patients alone
        make it reject.
    cell_types
        By default all but "Unidentified" and "unlabelled".
    exclude
        Triples (cell type, marker, niche) to leave untested, as for known spill-over. None
        matches anything, and a niche covers its interfaces.
    min_rho, fdr
        A `hit` has ρ above `min_rho` and q below `fdr`.
    interfaces
        Whether to test the interface of each two niches too.
    cells, about, n_resamples, rng
        As in `colocalisation`.

    Returns
    -------
    DataFrame
        `rho` is the paper's, over all `n_cells` of the type. `patient_rho` is the mean within
        patients. `estimate` is the one that was tested and that a `hit` needs: `patient_rho` by
        default. p-values are two-sided. A type is tested in a niche only if one of its cells has
        weight above ½ there (⅛ for an interface). The rest is as in `colocalisation`.

    Examples
    --------
    >>> from ecotone import methods, simulate
    >>> cells = simulate.add_field_mark(simulate.scenario(rng=0), "depth", scale=30, rng=0)
    >>> weights = {"deep": (cells.marks["depth"] > 0).astype(float)}
    >>> table = methods.niche_phenotypes(cells, weights, ["depth"], cell_types=["A"], rng=0)
    >>> table["direction"].tolist()
    ['positive']
    """
    options = Options(method, "two-sided", n_resamples, rng, about, fdr)
    checks.number("min_rho", min_rho, -1, 1)
    checks.whole("The number of cells", len(cells))
    marker_names, values = marker_table(cells, markers)
    weights = aligned(cells, weights, "weights")
    cells, pieces = prepare(cells, None)
    niche_names, places, thresholds = _niches(weights, len(cells), interfaces)
    if cell_types is None:
        cell_types = [name for name in cells.types if name not in _UNTYPED] or cells.types
    codes = [cells.type_code(name, "cell_types") for name in cell_types]
    checks.whole("The number of cell_types", len(codes))

    keys = [[cells.types[code] for code in codes], marker_names, niche_names]
    table = pd.DataFrame(itertools.product(*keys), columns=["cell_type", "marker", "niche"])
    type_rows = [np.flatnonzero(cells.type_codes == code) for code in codes]
    pooled = [rank_correlations(values[rows].T, places[rows].T) for rows in type_rows]
    rho, n_cells = (np.ravel(each) for each in zip(*pooled, strict=True))
    present = np.array([(places[rows] > thresholds).any(axis=0) for rows in type_rows])
    causes = {
        "Excluded.": _excluded(table, exclude),
        "No cell of this type lies mostly here.": ~np.repeat(present, len(marker_names), 0).ravel(),
        "The marker or the weight is missing or constant.": np.isnan(rho) | (n_cells < 3),
    }
    found = Findings.blank(len(table))
    found.reason[:] = np.select(list(causes.values()), list(causes), "")
    rows = np.flatnonzero(found.reason == "")
    options = options.settled(cells)
    weighted = np.asarray(~np.isnan(places).any(axis=1))
    if not weighted.all():
        pieces = [p.subset(weighted[p.rows]) for p in pieces if weighted[p.rows].any()] or pieces
    pieces = split_fragments(pieces)
    family, effect, used = _within_images(pieces, values, places, codes)
    patient_rho = effect.estimates(options.about, 1).interval()[0]
    if method == "published" and len(rows):
        found.fill(rows, _pooled(pieces, rho[rows], n_cells[rows], used[:, rows]))
    elif len(rows):
        evidence = weigh(family.take(rows), options)
        assessed = Assessment(evidence, effect.take(rows), pieces, used[:, rows], _NO_ANSWER)
        found.fill(rows, assessed.findings(options))
    columns = dict(table) | {"rho": rho, "patient_rho": patient_rho, "n_cells": n_cells}
    settings = options.settings(min_rho=min_rho, fdr=fdr)
    table = found.table(columns, settings, ("positive", "negative"))
    if method == "published":
        table["qvalue"] = strimmer_fdr(found.pvalue, method="published").qvalues
    table["n_patients"] = np.count_nonzero(family.weights, axis=0)
    table["hit"] = (table["qvalue"] < fdr) & (table["estimate"] > min_rho)
    return table


def _within_images(
    pieces: list[Piece], markers: Floats, weights: Floats, codes: list[int]
) -> tuple[Family, Effect, Ints]:
    """Tests that run through types, then markers, then niches."""
    frame_of = functools.cache(lambda place: ShiftFrame.around(pieces[place]))
    fields = [_ranks(weights[piece.rows]).astype(np.float32) for piece in pieces]

    def measure(piece: Piece, ranks: Array, code: int) -> Marked | None:
        members = np.flatnonzero(piece.type_codes == code)
        if len(members) < MIN_CELLS:
            return None
        rows = piece.rows[members]
        rho, n = rank_correlations(markers[rows].T, weights[rows].T)
        spread = np.nan_to_num(weights[rows].std(axis=0))
        return Marked(members, _ranks(markers[rows]), ranks, rho, n * (n >= MIN_CELLS), spread)

    shape = markers.shape[1], weights.shape[1]
    found = []
    for code in codes:
        marked = [measure(piece, own, code) for piece, own in zip(pieces, fields, strict=True)]
        found.append(correlations(pieces, frame_of, marked, shape))
    families, effects, n_cells = zip(*found, strict=True)
    return Family.joined(families), Effect.joined(effects), np.hstack(n_cells)


def _pooled(pieces: list[Piece], rho: Floats, n: Ints, used: Ints) -> Findings:
    """The paper's test, with Fisher's interval for independent cells."""
    scores = np.arctanh(np.clip(rho, -1 + 1e-12, 1 - 1e-12))[None]
    variances = 1 / np.maximum(n - 3, 1e-3)[None]
    effect = Effect.of_means(scores, variances, np.ones_like(scores), "correlation")
    _, low, high = effect.estimates("images", 1).interval()
    return Findings.of(t_pvalue(rho, n), (rho, low, high), pieces, used, "", "images")


def _ranks(values: Floats) -> Floats:
    """Ranks down each column, as shares of its known values. NaN stays NaN."""
    unknown = np.isnan(values)
    ranks = centred_ranks(np.where(unknown, np.inf, values).T).T + (len(values) + 1) / 2
    return np.where(unknown, np.nan, ranks / (1 + len(values) - unknown.sum(axis=0)))


def _niches(weights: Any, n_cells: int, interfaces: bool) -> tuple[list[Hashable], Floats, Floats]:
    """The names, weights and thresholds of eligibility of the niches and their interfaces."""
    table = pd.DataFrame(weights)
    if len(table) != n_cells or table.shape[1] == 0 or not table.columns.is_unique:
        raise ValueError(
            f"weights needs a row for each of the {n_cells:,} cells and a distinct column for each "
            f"niche, but has shape {table.shape}."
        )
    checks.numbers("weights", table, (2,), missing=True)
    if interfaces and not any(BETWEEN in str(name) for name in table.columns):
        table = table.assign(**{name: v.to_numpy() for name, v in interface_weights(table).items()})
    thresholds = np.array([1 / 8 if BETWEEN in str(name) else 1 / 2 for name in table.columns])
    return list(table.columns), checks.numbers("weights", table, (2,), missing=True), thresholds


def _excluded(table: pd.DataFrame, exclude: Iterable[Exclusion]) -> Bools:
    excluded = np.zeros(len(table), np.bool_)
    for rule in exclude:
        if not isinstance(rule, tuple | list) or len(rule) != 3:
            raise ValueError(f"exclude must hold (cell type, marker, niche) triples, not {rule!r}.")
        matches = np.ones(len(table), np.bool_)
        for column, name in zip(table.columns, rule, strict=True):
            if name is not None:
                checks.one_of(f"exclude's {column}", name, table[column].unique())
                covered = [v == name or str(name) in str(v).split(BETWEEN) for v in table[column]]
                matches &= covered
        excluded |= matches
    return excluded
