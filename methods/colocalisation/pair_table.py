"""The colocalisation of every pair of types."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ...tissue import checks
from ...tissue.arrays import Array, Seed
from ...tissue.convert import CellsLike
from ..inference.findings import Findings
from ..inference.options import About, Alternative, Options, as_setting
from ..nulls.pieces import Piece, Within, prepare
from .all_pairs import all_folds, all_pairs, pair_table
from .fields import TAPERED
from .folds import Reference
from .other_nulls import resampled, under_labels
from .pair_counts import PairCounts, count_pairs
from .pair_test import METHODS, Method, check_fold_only

if TYPE_CHECKING:
    import pandas as pd


def colocalisation(
    cells: CellsLike,
    *,
    radius: float,
    method: Method = "calibrated",
    alternative: Alternative = "greater",
    reference: Reference = None,
    within: Within = None,
    min_effect: float = 0.0,
    about: About = None,
    n_resamples: int = 999,
    fdr: float = 0.05,
    rng: Seed = None,
) -> pd.DataFrame:
    """`colocalisation_test` for every ordered pair of types, with Benjamini–Hochberg q-values.

    Parameters
    ----------
    cells, radius, method, alternative, reference, within, min_effect, about, n_resamples, rng
        As in `colocalisation_test`.
    fdr
        A pair gets more than `n_resamples` draws where only their number keeps its q-value above
        this.

    Returns
    -------
    DataFrame
        A row for `a` around `b`. `observed` counts ordered pairs of neighbours; `expected` and
        `z` are exact under random labels, whatever the method. `estimate`, `ci_low`, `ci_high`
        and `pvalue` are those of `colocalisation_test`, `reference` says what the fold is against,
        and `direction` is the estimate's. Types with themselves are a family of their own for
        `qvalue`. `n_patients`, `n_samples` and `n_cells` contributed, and `reason` says why a
        p-value is NaN. ``attrs["settings"]`` records the options.

    Examples
    --------
    >>> from ecotone.methods import colocalisation
    >>> from ecotone.simulate import scenario
    >>> cells = scenario("clustered", strength=0.3, n_patients=6, rng=0)
    >>> table = colocalisation(cells, radius=20, rng=0).set_index(["a", "b"])
    >>> table.loc[("A", "B"), "direction"]
    'attraction'
    """
    options = Options(method, alternative, n_resamples, rng, about, fdr, min_effect, METHODS)
    radius = checks.positive("radius", radius)
    check_fold_only(method, reference=reference)
    cells, pieces = prepare(cells, radius, within, solid=method == "labels")
    options = options.settled(cells)
    all_pairs(len(cells.types))  # refuses too many types before any work
    settings = options.settings(radius=radius, within=as_setting(within), fdr=fdr)
    if method != "calibrated":
        counts = count_pairs(pieces, radius)
        found = _under_other_nulls(pieces, counts, radius, options)
        return pair_table(cells, found, _count_columns(counts), settings)

    found, references, folds = all_folds(cells, pieces, radius, reference, TAPERED, options)
    whole = len(folds.pieces) == len(pieces) and not folds.by_area
    columns = _count_columns(folds.pair_counts if whole else count_pairs(pieces, radius))
    columns["reference"] = references
    settings["reference"] = references[min(1, len(references) - 1)]
    return pair_table(cells, found, columns, settings)


def _count_columns(counts: PairCounts) -> dict[str, Array]:
    return {
        "observed": counts.observed.sum(axis=0).ravel(),
        "expected": counts.expected.sum(axis=0).ravel(),
        "z": counts.z().ravel(),
    }


def _under_other_nulls(
    pieces: list[Piece], counts: PairCounts, radius: float, options: Options
) -> Findings:
    a, b = all_pairs(pieces[0].n_types)
    found = Findings.blank(len(a))
    by_labels = (a == b) | (options.method == "labels")
    assessed = under_labels(pieces, counts, a[by_labels], b[by_labels], radius)
    found.fill(np.flatnonzero(by_labels), assessed.findings(options))
    if len(rows := np.flatnonzero(~by_labels)):
        assessed = resampled(pieces, counts, a[rows], b[rows], radius, options)
        # Only the published table corrects types with themselves along with the rest.
        others = np.where(options.method == "published", found.pvalue, np.nan)
        found.fill(rows, assessed.findings(options, others, rows))
    return found
