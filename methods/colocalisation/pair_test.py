"""Do cells of one type lie near cells of another?"""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, TypeAlias

import numpy as np

from ...tissue import checks
from ...tissue.arrays import Bools, Floats, Ints, Seed
from ...tissue.convert import CellsLike
from ..inference.resampling import (
    Alternative,
    Draws,
    Evidence,
    check_options,
    pooled_evidence,
)
from ..inference.results import TestResult
from ..nulls.pieces import Piece, Within, prepare
from .fields import TAPERED
from .label_shift import expected_pairs, informative, label_shift
from .nearest_count import nearest_counts
from .pair_counts import PairCounts, count_pairs, label_pvalues
from .pair_tables import all_pairs, pair_table, reasons, samples_used, unordered_pairs
from .torus_count import torus_counts

if TYPE_CHECKING:
    import pandas as pd

Method: TypeAlias = Literal["calibrated", "published", "labels", "torus"]

_NULLS = {
    "calibrated": (
        "Given the tissue's shape and each type's own clustering, where {a} lies among the other "
        "cells is unrelated to where {b} lies, or the reverse."
    ),
    "published": "With {a} held in place, {b} is a random choice of the remaining cells.",
    "labels": "Types are assigned to the cells at random, so no type forms clusters.",
    "torus": "{a} and {b} are independent patterns that are stationary across a full rectangle.",
}


def colocalisation_test(
    cells: CellsLike,
    a: Hashable,
    b: Hashable,
    *,
    radius: float,
    method: Method = "calibrated",
    alternative: Alternative = "greater",
    within: Within = None,
    n_resamples: int = 999,
    rng: Seed = None,
) -> TestResult:
    """Test whether types `a` and `b` are neighbours more (or less) often than by chance.

    Parameters
    ----------
    cells
        Cells, a DataFrame or an AnnData, of one image or a cohort.
    a, b
        The two types. Naming one twice tests its self-clustering against random labels.
    radius
        Cells at most this far apart are neighbours.
    method
        "calibrated" is the two-way label-shift test, which holds its level when types cluster
        on their own, and takes patients as the units. The others pool the samples, and hold only
        under their own nulls: "published" (Monkeybread's count of `a` cells with a `b` in
        reach), "labels" (random labels, from exact moments) and "torus" (toroidal shifts).
    alternative
        "greater" for attraction, "less" for avoidance, or "two-sided".
    within
        Niches or regions to condition on: a column's name, a label for each cell, or a mapping
        from names to polygons. Only cells of one niche are then compared or counted as pairs,
        and cells in none are left out.
    n_resamples, rng
        The number of null draws, and their seed or generator.

    Returns
    -------
    TestResult
        `estimate` is log₂ of the observed count over what the method's null expects.

    Examples
    --------
    >>> from ecotone.methods import colocalisation_test
    >>> from ecotone.simulate import scenario
    >>> cells = scenario("clustered", strength=0.3, n_patients=6, rng=0)
    >>> colocalisation_test(cells, "A", "B", radius=20, rng=0).pvalue < 0.05
    True
    """
    checks.one_of("method", method, _NULLS)
    check_options(alternative, n_resamples)
    cells, pieces = prepare(cells, checks.positive("radius", radius), within)
    code_a, code_b = np.array([cells.type_code(a, "a")]), np.array([cells.type_code(b, "b")])
    counts = count_pairs(pieces, float(radius))
    used = "labels" if code_a == code_b else method
    if used == "labels":
        pvalue = label_pvalues(pieces, counts, code_a, code_b, method, alternative)[0]
        statistic, null = counts.z()[code_a, code_b][0], np.empty(0)
        estimate = _label_estimates(counts, code_a, code_b)[0]
        usable = counts.variance[:, code_a, code_b] > 0
    else:
        tests = _resample(pieces, counts, code_a, code_b, float(radius), method, n_resamples, rng)
        pvalue = tests.evidence.pvalues(alternative)[0]
        way = tests.evidence.deciding_way(alternative)[0]
        statistic, null = tests.evidence.first.upper[0, way], tests.evidence.first.null[0, way]
        estimate, usable = tests.estimates[0], tests.usable
    answered = not np.isnan(pvalue)
    contributed = samples_used(pieces, usable, len(cells.samples))[:, 0]
    return TestResult(
        statistic=float(statistic) if answered else np.nan,
        pvalue=float(pvalue),
        estimate=float(estimate) if answered else np.nan,
        null_distribution=null if answered else np.empty(0),
        method=used,
        null=_NULLS[used].format(a=a, b=b)
        + (" This holds within each niche." * (within is not None)),
        alternative=alternative,
        reason="" if answered else str(reasons(counts, code_a, code_b)[0]),
        left_out=tuple(name for name, ok in zip(cells.samples, contributed, strict=True) if not ok),
    )


def colocalisation(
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
    """`colocalisation_test` for every ordered pair of types, with Benjamini–Hochberg q-values.

    A pair gets more than `n_resamples` draws where only their number keeps its q-value above
    `fdr`.

    Returns
    -------
    DataFrame
        `observed` counts ordered pairs of neighbours; `expected` and `z` are exact under random
        labels, whatever the method. `estimate`, `pvalue` and `qvalue` follow the method.
        `n_samples` contributed, and `reason` says why a p-value is NaN.
    """
    checks.one_of("method", method, _NULLS)
    check_options(alternative, n_resamples)
    checks.number("fdr", fdr, 1e-6, 1)
    cells, pieces = prepare(cells, checks.positive("radius", radius), within)
    a, b = all_pairs(len(cells.types))
    counts = count_pairs(pieces, float(radius))
    by_labels = (a == b) | (method == "labels")
    pvalues, estimates = np.full(len(a), np.nan), _label_estimates(counts, a, b)
    pvalues[by_labels] = label_pvalues(
        pieces, counts, a[by_labels], b[by_labels], method, alternative
    )
    usable = counts.variance[:, a, b] > 0
    if not by_labels.all():
        rows, mirrors = unordered_pairs(len(cells.types))
        if method != "calibrated":
            rows = mirrors = np.flatnonzero(a != b)
        tests = _resample(pieces, counts, a[rows], b[rows], float(radius), method, n_resamples, rng)
        pvalues = tests.evidence.table_pvalues(pvalues, rows, mirrors, alternative, fdr)
        estimates[rows] = estimates[mirrors] = tests.estimates
        usable[:, rows] = usable[:, mirrors] = tests.usable
    columns = {
        "observed": counts.observed.sum(axis=0).ravel(),
        "expected": counts.expected.sum(axis=0).ravel(),
        "z": counts.z().ravel(),
        "estimate": np.where(np.isnan(pvalues), np.nan, estimates),
    }
    return pair_table(cells, pieces, counts, columns, pvalues, usable)


@dataclass(frozen=True)
class _Resampled:
    evidence: Evidence
    estimates: Floats
    usable: Bools


def _resample(
    pieces: list[Piece],
    counts: PairCounts,
    a: Ints,
    b: Ints,
    radius: float,
    method: str,
    n_resamples: int,
    rng: Seed,
) -> _Resampled:
    generator = np.random.default_rng(rng)
    if method == "calibrated":
        usable = informative(counts, a, b)
        evidence = label_shift(pieces, counts, a, b, radius, TAPERED, n_resamples, generator)
        observed = (usable * counts.observed[:, a, b]).sum(axis=0)
        expected = (usable * expected_pairs(counts, a, b)).sum(axis=0)
        return _Resampled(evidence, log_ratio(observed, expected), usable)

    count = nearest_counts if method == "published" else torus_counts

    def draw(tests: Ints, n: int) -> Draws:
        total = np.zeros((len(tests), 1 + n))
        for piece in pieces:
            total += count(piece, a[tests], b[tests], radius, n, generator)
        return Draws.of(total)

    usable = counts.expected[:, a, b] > 0
    evidence = pooled_evidence(draw, len(a), n_resamples)
    evidence.tails[:, ~usable.any(axis=0)] = np.nan
    first = evidence.first
    return _Resampled(evidence, log_ratio(first.upper[:, 0], first.null[:, 0].mean(axis=1)), usable)


def _label_estimates(counts: PairCounts, a: Ints, b: Ints) -> Floats:
    return log_ratio(counts.observed[:, a, b].sum(axis=0), counts.expected[:, a, b].sum(axis=0))


def log_ratio(observed: Floats | Ints, expected: Floats) -> Floats:
    """log₂ of observed over expected, with a half added to each so that it is finite."""
    return np.asarray(np.log2((observed + 0.5) / (expected + 0.5)))
