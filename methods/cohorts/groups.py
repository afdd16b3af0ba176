"""Comparing two groups of patients on one number a patient."""

import warnings
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from ...tissue import checks
from ...tissue.arrays import Bools, Floats
from ...tissue.groups import as_groups
from ..inference.effects import Estimates
from ..inference.multiplicity import benjamini_hochberg
from ..inference.options import Alternative, check_options
from ..inference.resampling import choose_tail

TOO_FEW = "Each group needs two patients whose values vary, and more than the covariates use."


def compare_groups(
    effects: pd.DataFrame | pd.Series,
    groups: Mapping[Any, Hashable] | pd.Series,
    *,
    covariates: pd.DataFrame | None = None,
    contrast: Sequence[Hashable] | None = None,
    method: Literal["calibrated", "welch"] = "calibrated",
    alternative: Alternative = "two-sided",
) -> pd.DataFrame:
    """Does each effect (a column) differ between two groups of patients?

    `effects`, `groups` and `covariates` are indexed by patient. Rows of one patient, such as
    their images, are averaged. `contrast` names two groups, and `estimate` is the first's mean
    less the second's, adjusted for the covariates; by default the groups are in the order of
    their declared categories, or else sorted.

    The groups may differ in variance. "welch" is Welch's t-test or, with covariates, least squares
    with HC2 errors. Skewed effects in a few patients make that liberal, so the default takes the
    larger jackknife (HC3) errors, and one degree of freedom less. An effect that itself depends on
    abundance or on a type's own clustering will differ when they do: for colocalisation, use
    `compare_colocalisation`.

    Examples
    --------
    >>> import pandas as pd
    >>> from ecotone.methods import compare_groups
    >>> effects = pd.Series([5.0, 6, 7, 1, 2, 3], list("pqrstu"), name="mixing")
    >>> groups = dict(zip("pqrstu", ["responder"] * 3 + ["stable"] * 3))
    >>> compare_groups(effects, groups)[["estimate", "pvalue"]].round(4).to_numpy().tolist()
    [[4.0, 0.028]]
    """
    check_options(alternative, 1)
    checks.one_of("method", method, ("calibrated", "welch"))
    table = pd.DataFrame(effects).replace([np.inf, -np.inf], np.nan)
    checks.numbers("effects", table, (2,), missing=True)
    means = table.groupby(level=0, sort=False).mean()
    design = Design.of(list(means.index), groups, covariates, contrast)
    fit = design.fit(means.to_numpy(float, na_value=np.nan), cautious=method == "calibrated")
    names = means.columns.to_frame(index=False)
    if not isinstance(means.columns, pd.MultiIndex):
        names.columns = ["effect"]
    pvalues = choose_tail(fit.tails(), alternative)
    estimate, low, high = fit.interval()
    return names.assign(
        **{f"mean_{name}": mean for name, mean in fit.means.items()},
        n_patients=fit.n.astype(int),
        estimate=estimate,
        ci_low=low,
        ci_high=high,
        pvalue=pvalues,
        qvalue=benjamini_hochberg(pvalues),
        reason=np.where(np.isnan(pvalues), TOO_FEW, ""),
    )


@dataclass(frozen=True)
class Differences:
    """For each effect: the two groups' means and sizes, and their adjusted difference."""

    means: dict[Hashable, Floats]
    n: Floats
    difference: Estimates

    def tails(self) -> Floats:
        """Upper and lower tail probabilities."""
        return self.difference.tails()

    def interval(self) -> tuple[Floats, Floats, Floats]:
        """The estimate and its 95% interval."""
        return self.difference.interval()


@dataclass(frozen=True)
class Design:
    """Rows are patients. The first column marks the first group, and the second is constant."""

    names: tuple[Hashable, Hashable]
    matrix: Floats
    included: Bools

    @classmethod
    def of(
        cls,
        patients: list[Hashable],
        groups: Any,
        covariates: pd.DataFrame | None,
        contrast: Sequence[Hashable] | None,
    ) -> "Design":
        """Match groups and covariates to patients by name."""
        labels = by_patient_name("groups", as_groups(pd.Series(groups), "groups"), patients)
        labels = labels.iloc[:, 0].cat.remove_unused_categories()
        found = list(labels.cat.categories)
        names = found if contrast is None else list(contrast)
        if len(set(names)) != 2 or len(names) != 2:
            raise ValueError(f"Name two of the groups {checks.listing(found)} with contrast=.")
        for name in names:
            checks.one_of("contrast", name, found)
        included = labels.isin(names).to_numpy()
        if len(gaps := labels.index[labels.isna()]):
            warnings.warn(f"Left out for having no group: {checks.listing(gaps)}.", stacklevel=3)
        columns = [labels.isin(names[:1]).to_numpy(float), np.ones(len(patients))]
        if covariates is not None:
            table = by_patient_name("covariates", covariates, patients)
            if len(gaps := table.index[included & table.isna().any(axis=1).to_numpy()]):
                raise ValueError(f"covariates are missing for patients {checks.listing(gaps)}.")
            values = pd.get_dummies(table.infer_objects(), drop_first=True).fillna(0)
            for column in checks.numbers("covariates", values, (2,)).T:
                if np.ptp(column[included]):
                    columns.append((column - column[included].mean()) / column[included].std())
        matrix = np.column_stack(columns)
        if np.linalg.matrix_rank(matrix[included, 1:]) == np.linalg.matrix_rank(matrix[included]):
            raise ValueError("The covariates determine the groups, so none can be compared.")
        return cls((names[0], names[1]), matrix, included)

    def fit(
        self, values: Floats, least_variances: Floats | None = None, cautious: bool = False
    ) -> Differences:
        """Regress every column. `least_variances` of the values put a floor under the errors."""
        known = ~np.isnan(values) & self.included[:, None]
        first, second, estimate, se, df = np.full((5, values.shape[1]), np.nan)
        least_se = np.zeros(values.shape[1])
        patterns, place = np.unique(known, axis=1, return_inverse=True)
        for number, rows in enumerate(patterns.T):
            x, own = self.matrix[rows], np.flatnonzero(place.ravel() == number)
            y, sides = values[np.ix_(rows, own)], [x[:, 0] == 1, x[:, 0] == 0]
            sizes = np.sum(sides, axis=1, keepdims=True)
            if sizes.min() < 2:
                continue
            first[own], second[own] = (y[side].mean(axis=0) for side in sides)
            inverse = np.linalg.pinv(x)
            leverage = np.einsum("ij,ji->i", x, inverse)
            if abs(inverse[0] @ x[:, 0] - 1) > 1e-8 or len(x) - leverage.sum() < 1.5:
                continue
            terms = (inverse[0, :, None] * (y - x @ (inverse @ y))) ** 2
            terms /= np.maximum(1 - leverage, 1e-4)[:, None] ** (1 + cautious)
            parts = np.array([terms[side].sum(axis=0) for side in sides])
            variance = parts.sum(axis=0)
            variance[variance <= 1e-24 * np.square(y).max(axis=0)] = np.nan
            freedom = np.array([[max(np.sum(1 - leverage[side]), 0.5)] for side in sides])
            estimate[own], df[own] = inverse[0] @ y, variance**2 / (parts**2 / freedom).sum(axis=0)
            if cautious:
                df[own] = np.maximum(df[own] - 1, 0.5)
            if least_variances is not None:
                least_se[own] = np.sqrt(inverse[0] ** 2 @ least_variances[np.ix_(rows, own)])
            se[own] = np.sqrt(variance)
        means = dict(zip(self.names, (first, second), strict=True))
        empty = np.zeros(len(df), np.int64)
        difference = Estimates(estimate, least_se, se, df, empty, "difference")
        return Differences(means, known.sum(axis=0), difference)


def by_patient_name(argument: str, given: Any, patients: list[Hashable]) -> pd.DataFrame:
    """One row for each patient, matched as text so that 7 finds "7"."""
    table = pd.DataFrame(given).rename(index=str)
    table = table[~table.reset_index(names="patient name").duplicated().to_numpy()]
    if not table.index.is_unique:
        twice = table.index[table.index.duplicated()].unique()
        raise ValueError(f"{argument} has several values for patients {checks.listing(twice)}.")
    if absent := [name for name in patients if str(name) not in table.index]:
        raise ValueError(
            f"{argument} has no entry for patients {checks.listing(absent)}; "
            f"it has {checks.listing(table.index)}."
        )
    return table.loc[[str(name) for name in patients]]
