"""Screening many features of patients against survival."""

import itertools
import warnings
from typing import Any, Literal

import numpy as np
import pandas as pd

from ...tissue import checks
from ...tissue.arrays import Floats, Seed
from ...tissue.convert import CellsLike, relabelled
from ..cohorts.groups import by_patient_name
from ..inference.multiplicity import benjamini_hochberg
from ..inference.options import MAX_RESAMPLES, Method, Options
from ..inference.resampling import resampling_pvalue
from .logrank import logrank_test, sort_patients

_LEAST_SIDE = 0.1  # of the patients, for a searched cut
_SHUFFLED_AT_ONCE = 1 << 22


def survival_screen(
    features: pd.DataFrame | pd.Series,
    time: Any,
    event: Any,
    *,
    split: Literal["tertiles", "median", "continuous", "best"] = "tertiles",
    follow_up: float | None = None,
    method: Method = "calibrated",
    n_resamples: int = 9999,
    fdr: float = 0.05,
    rng: Seed = None,
) -> pd.DataFrame:
    """A log-rank test of each feature (a column; rows are patients), with q-values.

    `time` and `event` are Series indexed by patient, or arrays in the rows' order. A patient is
    left out of a feature that they lack. Rows of one patient are averaged.

    `split` is UTAG's top third against its bottom third; above the median against the rest; a
    trend over all patients' ranks, which has the most power; or the best cut that leaves a tenth
    on each side, whose p-value allows for the search. As in UTAG, a feature that is 0 in three
    quarters of the patients is not tested.

    Returns
    -------
    DataFrame
        `estimate` is the log hazard ratio of high to low, or for one standard deviation of the
        ranks. For a best `cut` it is exaggerated by the search.
    """
    checks.one_of("split", split, ("tertiles", "median", "continuous", "best"))
    Options(method, "greater", n_resamples, rng, fdr=fdr)
    table, rng = pd.DataFrame(features), np.random.default_rng(rng)
    checks.numbers("features", table, (2,), missing=True)
    table = table.groupby(level=0, sort=False).mean().astype(float)
    time, event = (
        by_patient_name(name, v, list(table.index)).iloc[:, 0]
        if isinstance(v, pd.Series | dict)
        else v
        for name, v in (("time", time), ("event", event))
    )
    data, order = sort_patients(time, event, None, follow_up, "logrank")
    if len(order) != len(table):
        raise ValueError(f"features has {len(table)} patients, but time has {len(order)}.")
    table = table.iloc[order]
    rare = ((table.quantile(0.75) == 0) & (table.min() == 0)).to_numpy()
    # Enough draws for a lone discovery to pass the correction.
    n_draws = int(min(max(n_resamples, 2 * table.shape[1] / fdr), MAX_RESAMPLES))
    extra: dict[str, Any] = {}
    if split == "continuous":
        groups = (table.rank() - table.rank().mean()) / table.rank().std()
    else:
        low, high = table.quantile(1 / 3), table.quantile(2 / 3)
        if split == "median":
            low = high = table.median()
        elif split == "best":
            searches = [
                _best_cut(data.time, data.event, v, n_draws, rng) for v in table.to_numpy().T
            ]
            low = high = extra["cut"] = np.array([cut for cut, _ in searches])
        groups = table.gt(low).astype(float).where(table.le(low) | table.ge(high))
    searched = split == "best"
    test = logrank_test(
        data.time,
        data.event,
        groups.to_numpy(),
        trend=split == "continuous",
        method="published" if searched else method,
        n_resamples=n_draws,
        rng=rng,
    )
    pvalues = np.array([p for _, p in searches]) if searched else test.pvalue
    causes = {
        "It is 0 in three quarters of the patients.": rare,
        "It does not divide the patients who are at risk of an event.": np.isnan(test.pvalue),
    }
    reason = np.select(list(causes.values()), list(causes), "")
    pvalues = np.where(reason == "", pvalues, np.nan)
    names = table.columns.to_frame(index=False)
    if not isinstance(table.columns, pd.MultiIndex):
        names.columns = ["feature"]
    return names.assign(
        n_patients=groups.notna().sum().to_numpy(),
        **extra,
        estimate=test.estimate,
        statistic=test.statistic,
        pvalue=pvalues,
        qvalue=benjamini_hochberg(pvalues),
        reason=reason,
    )


def patient_densities(cells: CellsLike, labels: Any = None) -> pd.DataFrame:
    """Each patient's cells per unit area, of each type or other label.

    Parameters
    ----------
    cells
        Cells, a DataFrame or an AnnData.
    labels
        A column's name, or a label for each cell, to count in place of the types.

    Returns
    -------
    DataFrame
        A row for each patient, over all their windows. An image of one position has no area, and
        is left out with a warning; a patient with no other gets NaN.
    """
    cells = relabelled(cells, labels)
    known = np.array([window.is_known for window in cells.windows.values()])
    if not known.all():
        names = checks.listing(itertools.compress(cells.samples, ~known))
        warnings.warn(f"Left out for having no area: {names}.", stacklevel=2)
    totals = np.zeros((len(known), 1 + len(cells.types)))
    for code in np.flatnonzero(known):
        counts = np.bincount(cells.type_codes[cells.sample_rows[code]], minlength=len(cells.types))
        totals[code] = cells.windows[cells.samples[code]].area, *counts
    patients = cells.samples_by_patient
    sums = np.reshape([totals[own].sum(axis=0) for own in patients.values()], (-1, totals.shape[1]))
    densities = sums[:, 1:] / np.where(sums[:, :1] > 0, sums[:, :1], np.nan)
    return pd.DataFrame(densities, pd.Index(list(patients), name="patient"), list(cells.types))


def _best_cut(
    time: Floats, event: Floats, values: Floats, n_draws: int, rng: np.random.Generator
) -> tuple[float, float]:
    """The cut with the largest standardised sum of log-rank scores, and that maximum's p-value."""
    time, event, values = (each[~np.isnan(values)] for each in (time, event, values))
    n, order = len(values), np.argsort(values)
    below = 1 + np.flatnonzero(np.diff(values[order]) > 0)
    below = below[np.minimum(below, n - below) >= _LEAST_SIDE * n]
    if len(below) == 0:
        return np.nan, np.nan
    # A patient's score is their event less the cumulative hazard at their time.
    hazard = np.cumsum(event / (n - np.searchsorted(time, time)))
    scores = event - hazard[np.searchsorted(time, time, "right") - 1]

    def standardised(arranged: Floats) -> Floats:
        return np.asarray(
            np.abs(arranged.cumsum(axis=-1)[..., below - 1]) / np.sqrt(below * (n - below))
        )

    observed, size, pool = (
        standardised(scores[order]),
        max(1, _SHUFFLED_AT_ONCE // n),
        np.sort(scores),
    )
    null = [
        standardised(rng.permuted(np.tile(pool, (min(size, n_draws - done), 1)), axis=1)).max(
            axis=1
        )
        for done in range(0, n_draws, size)
    ]
    cut = values[order][below[observed.argmax()] - 1]
    return float(cut), float(resampling_pvalue(observed.max(), np.concatenate(null), "greater"))
