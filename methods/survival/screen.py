"""Screening many features of patients against survival."""

import itertools
import warnings
from collections.abc import Hashable
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy import special

from ...tissue import checks
from ...tissue.arrays import Floats, Seed
from ...tissue.convert import CellsLike, relabelled
from ...tissue.groups import as_groups
from ..cohorts.feature_sets import Features
from ..cohorts.image_tables import by_patient_name
from ..inference.effects import CONFIDENCE
from ..inference.multiplicity import benjamini_hochberg
from ..inference.options import MAX_RESAMPLES, Method, Options
from ..inference.resampling import resampling_pvalue
from .hazards import Hazards
from .logrank import logrank_test, sort_patients

_LEAST_SIDE = 0.1  # of the patients, for a searched cut
_SHUFFLED_AT_ONCE = 1 << 22


def survival_screen(
    features: pd.DataFrame | pd.Series | Features,
    time: Any,
    event: Any,
    *,
    split: Literal["tertiles", "median", "continuous", "best"] = "tertiles",
    covariates: Any = None,
    strata: Any = None,
    follow_up: float | None = None,
    method: Method = "calibrated",
    n_resamples: int = 9999,
    fdr: float = 0.05,
    rng: Seed = None,
) -> pd.DataFrame:
    """Each feature's hazard ratio from Cox's model, with its interval, p-value and q-value.

    Parameters
    ----------
    features
        A column for each feature, indexed by patient; or `image_features`. Rows of one patient
        are averaged, and a patient is left out of a feature that they lack. As in UTAG, a feature
        that is 0 in three quarters of the patients is not tested, unless it is boolean.
    time, event
        Series indexed by patient, or arrays in the patients' order. An event is 1.
    split
        "tertiles" is UTAG's top third against its bottom third, and "median" those above the
        median against the rest. "best" is the best cut that leaves a tenth on each side, whose
        p-value allows for the search. Each of those compares a feature of two values as it is.
        "continuous" takes the values themselves, and has the most power. Its p-value rests on
        their normal scores, so that no outlier decides it.
    covariates, strata
        A table of numbers or labels to adjust for, and labels within which hazards are compared.
        They are matched as `time` is.
    follow_up
        Later times are censored here.
    method
        "published" takes the χ² law for the values as they are, and never permutes.
    n_resamples, fdr
        A log-rank test that permutes has at least this many draws, and enough to pass this rate.
    rng
        A seed or generator.

    Returns
    -------
    DataFrame
        `hazard_ratio`, between `ci_low` and `ci_high`, is that of high to low, or for "continuous"
        that of one standard deviation. `estimate` is its logarithm. For a best `cut` it is
        exaggerated by the search. `statistic` is the log-rank χ² or, with covariates or
        "continuous", the likelihood ratio's.

    References
    ----------
    Cox (1972). Regression models and life-tables. doi:10.1111/j.2517-6161.1972.tb00899.x

    Examples
    --------
    >>> import numpy as np
    >>> from ecotone import methods, simulate
    >>> table = simulate.survival_times(np.arange(80.0), log_hazard_ratio=1, rng=0)
    >>> outcome = table["time"], table["event"]
    >>> found = methods.survival_screen(table["feature"], *outcome, split="continuous", rng=0)
    >>> bool(found["ci_low"][0] < np.e < found["ci_high"][0])
    True
    """
    checks.one_of("split", split, ("tertiles", "median", "continuous", "best"))
    Options(method, "greater", n_resamples, rng, fdr=fdr)
    if split == "best" and (covariates is not None or strata is not None):
        raise ValueError('split="best" takes no covariates or strata. Use another split.')
    rng = np.random.default_rng(rng)
    table = features.by_patient() if isinstance(features, Features) else pd.DataFrame(features)
    checks.numbers("features", table, (2,), missing=True)
    is_flag = (table.dtypes == "bool").to_numpy()
    table = table.groupby(level=0, sort=False).mean().astype(float)
    patients = list(table.index)
    given = {"time": time, "event": event, "strata": strata}
    time, event, strata = (
        by_patient_name(name, v, patients).iloc[:, 0] if isinstance(v, pd.Series | dict) else v
        for name, v in given.items()
    )
    data, order = sort_patients(time, event, strata, follow_up, "logrank")
    if len(order) != len(table):
        raise ValueError(f"features has {len(table)} patients, but time has {len(order)}.")
    adjusted = _covariate_columns(covariates, patients)[:, order]
    table = table.iloc[order]
    rare = ((table.quantile(0.75) == 0) & (table.min() == 0) & ~is_flag).to_numpy()
    # Enough draws for a lone discovery to pass the correction.
    n_draws = int(min(max(n_resamples, 2 * table.shape[1] / fdr), MAX_RESAMPLES))
    extra: dict[str, Any] = {}
    if split == "best":
        searches = [_best_cut(data.time, data.event, v, n_draws, rng) for v in table.to_numpy().T]
        extra["cut"], searched = np.transpose(searches)
    values = _split(table, split, extra.get("cut")).to_numpy()
    hazards = Hazards.of(data, values.T, adjusted)
    if split == "continuous" or len(adjusted):
        seed = int(rng.integers(1 << 63)) if method == "calibrated" else None
        scores = special.ndtri((table.rank() - 0.5) / table.count()).to_numpy()
        tested = scores.T if split == "continuous" and seed is not None else values.T
        statistic, pvalues = hazards.test(data, tested, adjusted, seed)
    else:
        test = logrank_test(
            data.time,
            data.event,
            values,
            strata=np.repeat(data.starts[:-1], np.diff(data.starts)),
            method="published" if split == "best" else method,
            n_resamples=n_draws,
            rng=rng,
        )
        statistic, pvalues = test.statistic, searched if split == "best" else test.pvalue
    causes = {
        "It is 0 in three quarters of the patients.": rare,
        "It does not divide the patients who are at risk of an event.": np.isnan(statistic),
    }
    reason = np.select(list(causes.values()), list(causes), "")
    pvalues = np.where(reason == "", pvalues, np.nan)
    reach = special.ndtri(0.5 + CONFIDENCE / 2) * hazards.error
    low, high = hazards.estimate - reach, hazards.estimate + reach
    doubtful = pvalues > 1 - CONFIDENCE  # an interval claims no more than the test does
    low, high = np.where(doubtful, [np.minimum(low, 0), np.maximum(high, 0)], [low, high])
    names = table.columns.to_frame(index=False)
    if not isinstance(table.columns, pd.MultiIndex):
        names.columns = ["feature"]
    with np.errstate(over="ignore"):
        ratios = np.exp([hazards.estimate, low, high])
    return names.assign(
        n_patients=np.count_nonzero(~np.isnan(values), axis=0),
        **extra,
        **dict(zip(("hazard_ratio", "ci_low", "ci_high"), ratios, strict=True)),
        estimate=hazards.estimate,
        statistic=statistic,
        pvalue=pvalues,
        qvalue=benjamini_hochberg(pvalues),
        reason=reason,
    )


def _split(table: pd.DataFrame, split: str, cuts: Floats | None) -> pd.DataFrame:
    """Standard scores; or 1 for high, 0 for low, and NaN between."""
    if split == "continuous":
        return (table - table.mean()) / table.std().where(lambda spread: spread > 0, np.inf)
    if cuts is None:
        low, high = (
            table.quantile(q) for q in ((1 / 3, 2 / 3) if split == "tertiles" else (0.5, 0.5))
        )
        two_values = table.nunique() == 2
        low, high = low.mask(two_values, table.min()), high.mask(two_values, table.max())
    else:
        low = high = cuts
    return table.gt(low).astype(float).where(table.le(low) | table.ge(high))


def _covariate_columns(covariates: Any, patients: list[Hashable]) -> Floats:
    """Columns × patients, with labels as indicators."""
    if covariates is None:
        return np.empty((0, len(patients)))
    labelled = isinstance(covariates, pd.DataFrame | pd.Series | dict)
    table = (
        by_patient_name("covariates", covariates, patients)
        if labelled
        else pd.DataFrame(covariates)
    )
    if len(table) != len(patients):
        raise ValueError(f"covariates has {len(table)} rows, for {len(patients)} patients.")
    if (gaps := table.isna().any(axis=1).to_numpy()).any():
        missing = checks.listing(itertools.compress(patients, gaps))
        raise ValueError(f"covariates are missing for patients {missing}.")
    columns = [
        own
        if own.dtype.kind in "biuf"
        else pd.get_dummies(as_groups(own, "covariates")).iloc[:, 1:]
        for _, own in table.infer_objects().items()
    ]
    return np.vstack([checks.numbers("covariates", pd.DataFrame(c), (2,)).T for c in columns])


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
