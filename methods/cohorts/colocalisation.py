"""Does colocalisation, or another effect, differ between groups of patients?"""

from collections.abc import Callable, Hashable, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from ...tissue import checks
from ...tissue.arrays import Floats, Ints
from ...tissue.cells import Cells
from ...tissue.convert import CellsLike, as_cells
from ...tissue.frames import decode
from ..colocalisation.pair_counts import PairCounts, count_pairs
from ..colocalisation.pair_tables import all_pairs
from ..inference.resampling import Alternative, check_options, choose_tail
from ..nulls.pieces import Within, by_patient, prepare
from .groups import Design, pvalue_columns

_FEWEST_PAIRS = 1.0  # to expect in a patient's average image


def compare_colocalisation(
    cells: CellsLike,
    groups: Any,
    *,
    radius: float,
    covariates: Any = None,
    contrast: Sequence[Hashable] | None = None,
    alternative: Alternative = "two-sided",
    within: Within = None,
) -> pd.DataFrame:
    """For each pair of different types: do they colocalise more in one group of patients?

    `groups` is a column's name, or maps patients to groups. `covariates` are columns' names, or
    a table indexed by patient. The rest is as in `compare_groups`.

    A patient's enrichment is their A–B pairs over those expected, pooled over their images. What
    to expect can be judged from B's other neighbours, from A's, or from how both crowd the other
    cells. Abundance or self-clustering can move any one of the three, so a difference must show
    in all. `estimate` and its interval are those of the one that shows it least.
    """
    check_options(alternative, 1)
    named = [groups] * isinstance(groups, str)
    if isinstance(covariates, str | list | tuple):
        covariates = [covariates] if isinstance(covariates, str) else list(covariates)
        named += covariates
    cells, pieces = prepare(cells, checks.positive("radius", radius), within, named)
    patients, everyone = by_patient(pieces), list(cells.samples_by_patient)
    design = Design.of(
        [everyone[pieces[own[0]].patient] for own in patients],
        _patient_marks(cells, [groups])[groups] if isinstance(groups, str) else groups,
        _patient_marks(cells, covariates) if isinstance(covariates, list) else covariates,
        contrast,
    )
    a, b = all_pairs(len(cells.types))
    a, b, counts = a[a != b], b[a != b], count_pairs(pieces, float(radius))
    expected = _expectations(counts, a, b)
    inflation = _clumping([counts, *(count_pairs(pieces, n * radius) for n in (2.0, 4.0))], a, b)
    observed = np.where(expected[0] > 0, counts.observed[:, a, b], 0)
    ratios, variances = np.full((2, 3, len(patients), len(a)), np.nan)
    for patient, own in enumerate(patients):
        totals, n_images = expected[:, own].sum(axis=1), len({pieces[i].sample for i in own})
        totals[:, totals[:2].min(axis=0) < _FEWEST_PAIRS * n_images] = np.nan
        ratios[:, patient] = observed[own].sum(axis=0) / totals
        # An image that is listed twice errs twice in the same way.
        _, kind, copies = np.unique(
            counts.observed[own], axis=0, return_inverse=True, return_counts=True
        )
        spread = expected[:, own] * inflation[own] * copies[kind.ravel(), None]
        variances[:, patient] = spread.sum(axis=1) / totals**2
    fits = [design.fit(*way) for way in zip(ratios, variances, strict=True)]
    pvalues = choose_tail(np.max([fit.tails() for fit in fits], axis=0), alternative)
    weakest = np.nan_to_num([abs(fit.estimate) / fit.se for fit in fits]).argmin(axis=0)
    ways = [fit.columns() for fit in fits]
    columns = {name: np.choose(weakest, [way[name] for way in ways]) for name in ways[0]}
    types = {"a": decode(a, cells.types), "b": decode(b, cells.types)}
    return pd.DataFrame(types | columns | pvalue_columns(pvalues))


def patient_effects(
    cells: CellsLike, statistic: Callable[[Cells], Any], column: str = "estimate"
) -> pd.DataFrame:
    """A row for each patient, for `compare_groups`: `statistic` of that patient's cells alone.

    It returns a number, a Series, a test's result, or a table, whose rows are named by its first
    two or three columns and valued by `column`.
    """
    cells, rows = as_cells(cells), {}
    for patient, samples in cells.samples_by_patient.items():
        own = np.isin(cells.sample_codes, samples)
        if not own.any():
            continue
        result = statistic(cells.subset(own))
        if isinstance(result, pd.DataFrame):
            checks.one_of("column", column, result.columns)
            n_keys = next((n for n in (2, 3) if not result.iloc[:, :n].duplicated().any()), 4)
            result = result.set_index(list(result.columns[:n_keys]))[column]
        elif not isinstance(result, pd.Series):
            value = result if isinstance(result, Real) else getattr(result, column, None)
            if not isinstance(value, Real):
                raise ValueError(
                    f"statistic returned {result!r}, which has no number column={column!r}."
                )
            result = pd.Series({column: value})
        rows[patient] = result
    return pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="patient"))


def _expectations(counts: PairCounts, a: Ints, b: Ints) -> Floats:
    """The three expectations for each piece and pair."""
    a_other, b_other, other_other, n_other = counts.with_others(a, b)
    n_a, n_b = counts.type_counts[:, a], counts.type_counts[:, b]
    others = np.maximum(n_other, 1)
    expected = np.stack(
        [
            n_a * b_other / others,
            n_b * a_other / others,
            a_other * (b_other / np.maximum(other_other, 1)),
        ]
    )
    expected[:, (expected == 0).any(axis=0)] = 0
    return expected


def _clumping(counts: list[PairCounts], a: Ints, b: Ints) -> Floats:
    """The variance of a pair count over its mean, for independent types that cluster as these do.

    A few patients with clustered types often all miss the rare overlap of two clusters, and then
    look far more alike than they are. `counts` are at one, two and four radii.
    """
    surplus = [np.diagonal(c.observed - c.expected, axis1=1, axis2=2) for c in counts]
    rings = np.diff(surplus, axis=0, prepend=0) / np.maximum(counts[0].type_counts, 1)
    rings = np.maximum(rings, 0)
    both = np.tensordot([1, 1 / 3, 1 / 12], rings[:, :, a] * rings[:, :, b], 1)
    return np.asarray(1 + 0.6 * (rings[0][:, a] + rings[0][:, b]) + both)


def _patient_marks(cells: Cells, names: list[str]) -> pd.DataFrame:
    patients = [cells.patients.get(sample, sample) for sample in cells.samples]
    table = pd.DataFrame({name: cells.mark(name, "column") for name in names})
    distinct = ~table.assign(**{" sample": cells.sample_codes}).duplicated().to_numpy()
    return table[distinct].set_axis(decode(cells.sample_codes[distinct], patients))
