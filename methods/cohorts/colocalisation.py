"""Does colocalisation, or another effect, differ between groups of patients?"""

from collections.abc import Callable, Hashable, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from ...tissue import checks
from ...tissue.arrays import Floats, Seed
from ...tissue.cells import Cells
from ...tissue.convert import CellsLike, as_cells
from ...tissue.frames import decode
from ..colocalisation.all_pairs import all_pairs, pair_blocks
from ..colocalisation.folds import Folds, Reference, reference_setting, reference_types
from ..inference.families import expected_pairs
from ..inference.findings import Findings
from ..inference.options import Alternative, Options, as_setting
from ..inference.patients import DRAWS_PER_PATIENT, patient_scores
from ..inference.resampling import choose_tail
from ..nulls.pieces import Within, by_patient, image_counts, prepare
from .groups import TOO_FEW, Design, Differences

# A patient who is expected to have this many pairs in an image gets half the full weight. Below
# it their pairs count linearly, because the logarithm of a small count is biased.
_PAIRS_FOR_HALF_WEIGHT = 50
_ITERATIONS = 30


def compare_colocalisation(
    cells: CellsLike,
    groups: Any,
    *,
    radius: float,
    reference: Reference = None,
    covariates: Any = None,
    contrast: Sequence[Hashable] | None = None,
    alternative: Alternative = "two-sided",
    within: Within = None,
    rng: Seed = 0,
) -> pd.DataFrame:
    """For each ordered pair of different types: is the fold larger in one group of patients?

    Patients with many pairs count equally, by their log fold. Those with few count by their
    pairs, so that a rare or clustered type does not bias a group.

    Parameters
    ----------
    groups
        A column's name, or a mapping from patients to groups.
    covariates
        Columns' names, or a table indexed by patient.
    contrast, alternative
        As in `compare_groups`.
    cells, radius, reference, within
        As in `colocalisation_test`.
    rng
        The seed of the shifts that measure how precise each patient's fold is.

    Returns
    -------
    DataFrame
        Each ``mean_<group>`` is that group's typical log₂ fold of `a` around `b`. `estimate` is
        log₂ of the first group's fold over the second's, adjusted for the covariates. The rest is
        as in `colocalisation`.

    Examples
    --------
    >>> from ecotone import methods, simulate
    >>> settings = {"responder": {"strength": 0.5}, "stable": {}}
    >>> cells = simulate.grouped_cohort(simulate.scenario, settings, n_patients=6, rng=0)
    >>> methods.compare_colocalisation(cells, "group", radius=20)["direction"][0]
    'higher in responder'
    """
    options = Options("calibrated", alternative, DRAWS_PER_PATIENT, rng, "patients")
    radius = checks.positive("radius", radius)
    named = [groups] if isinstance(groups, str) else []
    if isinstance(covariates, str | list | tuple):
        covariates = [covariates] if isinstance(covariates, str) else list(covariates)
        named += covariates
    cells, pieces = prepare(cells, radius, within, named)
    options = options.settled(cells)
    everyone = list(cells.samples_by_patient)
    design = Design.of(
        [everyone[pieces[own[0]].patient] for own in by_patient(pieces)],
        _patient_marks(cells, [groups])[groups] if isinstance(groups, str) else groups,
        _patient_marks(cells, covariates) if isinstance(covariates, list) else covariates,
        contrast,
    )
    a, b = all_pairs(len(cells.types))
    a, b = a[a != b], b[a != b]
    compared = reference_types(cells, reference, None)
    folds = Folds.of(cells, pieces, radius, compared)
    included = np.repeat(design.included, [len(own) for own in by_patient(folds.pieces)])
    found = Findings.blank(len(a))
    means = {f"mean_{name}": np.full(len(a), np.nan) for name in design.names}
    blocks = pair_blocks(folds, a, options)
    seed = np.random.default_rng(options.rng).integers(1 << 63)
    for block in np.unique(blocks):
        rows = np.flatnonzero(blocks == block)
        family, effect, n_cells = folds.tests(a[rows], b[rows], "patients")
        design_effect = patient_scores(family, np.random.default_rng(seed))[-1]
        per_image = effect.variance * image_counts(folds.pieces, n_cells > 0)
        one_pair = np.sqrt(per_image / np.maximum(expected_pairs(family.reliability), 1e-300))
        own = (effect.top[:, 0], effect.bottom[:, 0], one_pair, effect.variance * design_effect)
        fit = _difference(design, design.matrix, *own)
        # Residuals from the fit with no groups are exchangeable between like groups.
        pvalues = choose_tail(_difference(design, design.matrix[:, 1:], *own).tails(), alternative)
        n_cells *= included[:, None]
        found.fill(rows, Findings.of(pvalues, fit.interval(), folds.pieces, n_cells, TOO_FEW, None))
        for column, mean in zip(means.values(), fit.means.values(), strict=True):
            column[rows] = mean
    settings = options.settings(radius=radius, within=as_setting(within))
    settings["reference"] = reference_setting(cells, compared, np.zeros(len(cells.types), np.bool_))
    first, second = design.names
    types = {"a": decode(a, cells.types), "b": decode(b, cells.types)}
    return found.table(types | means, settings, (f"higher in {first}", f"higher in {second}"))


def _difference(
    design: Design, model: Floats, top: Floats, bottom: Floats, one_pair: Floats, variance: Floats
) -> Differences:
    """The groups' difference in log₂ fold, one step from the fit of the `model`'s columns.

    What is fitted is (T − B) / (T + B + c), where T and B are the top and bottom of a patient's
    fold, brought level by the fit. That is nearly half the residual log fold where there are many
    pairs, and linear in the pairs where there are few.
    """
    known = (variance > 0) & (top + bottom > 0) & design.included[:, None]
    in_first = design.matrix[:, :1] == 1

    def group_mean(values: Floats) -> Floats:
        sides = [known & in_first, known & ~in_first]
        means = [(values * side).sum(axis=0) / np.maximum(side.sum(axis=0), 1) for side in sides]
        return np.asarray(np.maximum(np.where(in_first, *means), 1e-9))

    one_pair = np.where(known, one_pair, 1)
    # Half a pair, shared among all, keeps the fit finite for a group that has none.
    added = one_pair / 2 / np.maximum(known.sum(axis=0), 1)
    rows = known.T[:, :, None] * model
    fitted = np.zeros_like(top)
    for _ in range(_ITERATIONS):
        above = (top + added) * np.exp(-fitted / 2)
        below = (bottom + added) * np.exp(fitted / 2)
        scale = above + below + 2 * _PAIRS_FOR_HALF_WEIGHT * one_pair
        residuals = known * (above - below) / scale
        slopes = (above + below) / scale / 2
        information = np.einsum("tpj,pt,tpk->tjk", rows, slopes, rows, optimize=True)
        scores = np.einsum("tpk,pt->tk", rows, residuals)
        steps = np.einsum("tjk,tk->jt", np.linalg.pinv(information, hermitian=True), scores)
        fitted = np.clip(fitted + model @ steps, -30, 30)
        if np.abs(steps).max(initial=0) < 1e-9:
            break
    slope = group_mean(slopes - residuals**2 / 2) * np.log(2)
    values = np.where(known, fitted / np.log(2) + residuals / slope, np.nan)
    return design.fit(values, variance / (scale * slope) ** 2)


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


def _patient_marks(cells: Cells, names: list[str]) -> pd.DataFrame:
    patients = [cells.patients.get(sample, sample) for sample in cells.samples]
    table = pd.DataFrame({name: cells.mark(name, "column") for name in names})
    distinct = ~table.assign(**{" sample": cells.sample_codes}).duplicated().to_numpy()
    return table[distinct].set_axis(decode(cells.sample_codes[distinct], patients))
