"""Comparing groups of patients, as a plain case of `cohort_test`."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from ...tissue import checks
from ...tissue.arrays import Seed
from ...tissue.groups import as_groups
from ..inference.options import Alternative
from .cohort_test import cohort_test
from .feature_sets import Features
from .image_tables import by_patient_name


def compare_groups(
    effects: pd.DataFrame | pd.Series,
    groups: Mapping[Any, Hashable] | pd.Series,
    *,
    covariates: pd.DataFrame | None = None,
    contrast: Sequence[Hashable] | None = None,
    method: Literal["calibrated", "welch"] = "calibrated",
    alternative: Alternative = "two-sided",
    rng: Seed = 0,
) -> pd.DataFrame:
    """Does each effect differ between groups of patients?

    An effect that itself depends on abundance, or on a type's own clustering, will differ when
    they do. For colocalisation, use `compare_colocalisation`.

    Parameters
    ----------
    effects
        A column for each effect, indexed by patient. A patient's rows in one group are averaged.
    groups, covariates
        Indexed by patient. With the very index of `effects`, a patient may be in several groups,
        as before and after treatment, and is then compared with themselves.
    contrast
        Two groups; the patients of any others are left out. By default, all groups are compared,
        in the order of their declared categories, or else sorted.
    method, alternative, rng
        As in `cohort_test`.

    Returns
    -------
    DataFrame
        As from `cohort_test`. Of two groups, `estimate` is the first's mean less the second's,
        adjusted for the covariates.

    Examples
    --------
    >>> import pandas as pd
    >>> from ecotone.methods import compare_groups
    >>> effects = pd.Series([5.0, 6, 7, 1, 2, 3], list("pqrstu"), name="mixing")
    >>> groups = dict(zip("pqrstu", ["responder"] * 3 + ["stable"] * 3))
    >>> compare_groups(effects, groups)[["estimate", "pvalue"]].round(4).to_numpy().tolist()
    [[4.0, 0.008]]
    """
    values = pd.DataFrame(effects)
    grouping = Grouping.of(values.index, groups, covariates, contrast)
    options: dict[str, Any] = {"method": method, "alternative": alternative, "rng": rng}
    table = grouping.test(values.reset_index(drop=True)[grouping.included], **options)
    names = values.columns.to_frame(index=False)
    if not isinstance(values.columns, pd.MultiIndex):
        names.columns = ["effect"]
    found = names.join(table.drop(columns="feature"))
    found.attrs = table.attrs
    return found


@dataclass(frozen=True)
class Grouping:
    """A design of groups and covariates. Its rows are numbered, and have their `patient`."""

    design: pd.DataFrame
    names: list[Hashable]

    @classmethod
    def of(
        cls, patients: pd.Index, groups: Any, covariates: Any, contrast: Sequence[Hashable] | None
    ) -> "Grouping":
        """Match groups and covariates to each row's patient."""
        labels = _for_rows("groups", as_groups(pd.Series(groups), "groups"), patients).iloc[:, 0]
        found = list(labels.cat.remove_unused_categories().cat.categories)
        names = found if contrast is None else list(contrast)
        if len(set(names)) < 2 or (contrast is not None and len(names) != 2):
            raise ValueError(f"Name two of the groups {checks.listing(found)} with contrast=.")
        for name in names:
            checks.one_of("contrast", name, found)
        design = pd.DataFrame({"patient": patients.get_level_values(0)})
        design["group"] = labels.cat.set_categories(names)
        design["included"] = labels.isin(names) | labels.isna()  # which are named as left out
        if covariates is not None:
            table = _for_rows("covariates", covariates, patients)
            if (gaps := table.isna().any(axis=1) & labels.isin(names)).any():
                missing = checks.listing(design.loc[gaps, "patient"].astype(str).unique())
                raise ValueError(f"covariates are missing for patients {missing}.")
            design = design.join(table.set_axis(range(table.shape[1]), axis=1).add_prefix("x"))
        return cls(design, names)

    @property
    def included(self) -> Any:
        """Which rows are not of other groups."""
        return np.asarray(self.design["included"])

    def test(self, values: Any, **options: Any) -> pd.DataFrame:
        """`cohort_test` of the groups, for the values of the `included` rows."""
        design = self.design[self.included]
        formula = " + ".join(design.columns.drop(["patient", "included"]))
        pair = self.names if len(self.names) == 2 else None
        design = None if isinstance(values, Features) else design
        table = cohort_test(values, design, formula, term="group", contrast=pair, **options)
        return table if pair is None else table.drop(columns="contrast")


def _for_rows(argument: str, given: Any, patients: pd.Index) -> pd.DataFrame:
    table = pd.DataFrame(given)
    if not table.index.equals(patients):
        table = by_patient_name(argument, table, list(patients.get_level_values(0)))
    return table.reset_index(drop=True)
