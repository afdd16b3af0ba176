"""A formula and one of its terms, as matrices over the patients' occasions.

An occasion is all of one patient's rows that have the same values in the formula, such as the
images of one biopsy. They are averaged, so that more images bring no more patients.
"""

import itertools
import warnings
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import formulaic
import numpy as np
import pandas as pd

from ...tissue import checks
from ...tissue.arrays import Bools, Floats, Ints
from ...tissue.groups import as_groups
from ...tissue.headers import PATIENT, first_matching

DEFAULT_PATIENT = "patient"


@dataclass(frozen=True)
class Hypothesis:
    """That some combinations of the coefficients, the rows of `matrix`, are all 0.

    `effects` names the combinations that are worth reporting. `involved` marks the occasions whose
    groups are compared.
    """

    matrix: Floats
    effects: dict[str, Floats]
    involved: Bools


@dataclass(frozen=True)
class Model:
    """Occasions come by patient, and within one in the order of the term's variables.

    `occasion_of_row` is −1 for a row that was left out. `arms` number the groups of patients
    that the term compares, which may differ in variance. `levels` are a plain factor's.
    """

    matrix: Floats
    patient: Ints
    occasion_of_row: Ints
    term: str
    columns: dict[str, int]
    arms: Ints
    is_within: bool
    levels: pd.Categorical | None

    @classmethod
    def of(cls, design: pd.DataFrame, formula: str, term: str | None, patient: str) -> "Model":
        """Read a design, which has a row for each image or patient."""
        parsed = parse_formula(formula)
        people = patients_of(design, patient)
        table = _variables(design, sorted(parsed.required_variables))
        known = table.notna().all(axis=1).to_numpy()
        if not known.all():
            gaps = checks.listing(table.columns[table.isna().any()])
            rows = checks.listing(dict.fromkeys(people[~known]))
            warnings.warn(f"Left out for having no {gaps}: rows of patients {rows}.", stacklevel=4)
        table = table[known].apply(_without_unused)
        checks.whole("The number of rows with every value of the formula", int(known.sum()))
        matrix, spec = _model_matrix(parsed, table)
        chosen = _chosen_term(spec, term)
        own = table[[name for name in table if name in spec.term_variables[chosen]]]
        codes = np.unique(people[known].astype(str), return_inverse=True)[1]
        ranks = [pd.factorize(own[name], sort=True)[0] for name in own]
        keys = np.column_stack([codes, *ranks, matrix])
        _, first, occasions = np.unique(keys, axis=0, return_index=True, return_inverse=True)
        occasion_of_row = np.full(len(design), -1)
        occasion_of_row[known] = occasions.ravel()
        varies = [_varies_within(codes, each) for each in ranks]
        factors = [isinstance(own[name].dtype, pd.CategoricalDtype) for name in own]
        arms = np.zeros(len(first), np.int64)
        for name, each, within, factor in zip(own, ranks, varies, factors, strict=True):
            if not within and (factor or each.max() == 1 or f"C({name}" in str(chosen)):
                arms = arms * (each.max() + 1) + each[first]
        is_factor = own.shape[1] == 1 and (factors[0] or str(chosen).startswith("C("))
        return cls(
            matrix[first],
            codes[first],
            occasion_of_row,
            str(chosen),
            {_in_words(spec.column_names[at], own): at for at in spec.term_indices[chosen]},
            np.unique(arms, return_inverse=True)[1],
            bool(varies) and all(varies),
            pd.Categorical(own.iloc[first, 0]) if is_factor else None,
        )

    def groups_of_rows(self) -> Ints | None:
        """Each row's value of a term that has only a few; −1 for a row that was left out."""
        values = np.column_stack([self.matrix[:, list(self.columns.values())], self.arms])
        found, groups = np.unique(values, axis=0, return_inverse=True)
        few = len(found) <= len(values) / 2
        return np.append(groups.ravel(), -1)[self.occasion_of_row] if few else None

    def hypotheses(self, contrast: str | Sequence[Hashable] | None) -> list[Hypothesis]:
        """The whole term; each of its effects, for "each"; or one level less another."""
        everyone = np.ones(len(self.matrix), np.bool_)
        whole = np.eye(self.matrix.shape[1])[list(self.columns.values())]
        if not len(whole):
            raise checks.NotApplicableError(f"{self.term} has only one value, so nothing differs.")
        scaled = self.matrix / np.maximum(np.abs(self.matrix).max(axis=0), 1e-300)
        others = np.delete(scaled, list(self.columns.values()), axis=1)
        if others.size and np.linalg.matrix_rank(others) == np.linalg.matrix_rank(scaled):
            raise checks.NotApplicableError(
                f"The other terms determine the {self.term} values, so those cannot be compared."
            )
        if self.levels is None:
            if contrast is not None and contrast != "each":
                raise ValueError(f"contrast needs a term that is one factor, not {self.term}.")
            named = zip(self.columns, whole, strict=True)
            each = [Hypothesis(row[None], {name: row}, everyone) for name, row in named]
        elif contrast is None or isinstance(contrast, str):
            checks.one_of("contrast", contrast, (None, "each"))
            pairs = itertools.combinations(self.levels.categories, 2)
            each = [self._difference(later, earlier) for earlier, later in pairs]
        else:
            if len(set(contrast)) != 2 or len(contrast) != 2:
                raise ValueError(f"contrast must name two different levels, not {contrast!r}.")
            return [self._difference(*contrast)]
        if contrast is not None or len(each) == 1:
            return each
        effects = {name: row for one in each for name, row in one.effects.items()}
        return [Hypothesis(whole, effects, everyone)]

    def _difference(self, first: Hashable, second: Hashable) -> Hypothesis:
        assert self.levels is not None
        for name in (first, second):
            checks.one_of("contrast", name, self.levels.categories)
        columns = list(self.columns.values())
        one, other = (np.argmax(self.levels == name) for name in (first, second))
        row = np.zeros(self.matrix.shape[1])
        row[columns] = self.matrix[one, columns] - self.matrix[other, columns]
        return Hypothesis(
            row[None], {f"{first} − {second}": row}, self.levels.isin([first, second])
        )


def parse_formula(formula: str) -> Any:
    """A right-hand side."""
    if not isinstance(formula, str) or "|" in formula or "~" in formula.strip().lstrip("~"):
        raise ValueError(
            f'formula must be a right-hand side, such as "timepoint * arm + batch", not '
            f"{formula!r}. The patient needs no term."
        )
    try:
        return formulaic.Formula(formula.strip().lstrip("~"))
    except (formulaic.errors.FormulaicError, SyntaxError) as error:
        cause = str(error).partition("\n")[0]
        raise ValueError(f"formula={formula!r} cannot be read: {cause}") from None


def patients_of(design: pd.DataFrame, patient: str) -> Any:
    """Each row's patient: a column, a level of the index, or else the index itself."""
    names = [*design.columns, *filter(None, design.index.names)]
    if patient == DEFAULT_PATIENT and patient not in names:
        patient = next(iter(first_matching(PATIENT, names)), patient)
    if patient in design:
        people = design[patient]
    elif patient in names:
        people = design.index.get_level_values(patient)
    else:
        checks.one_of("patient", patient, [*names, DEFAULT_PATIENT])
        people = design.index.to_flat_index()
    if (gaps := np.asarray(pd.isna(people))).any():
        raise ValueError(f"{patient!r} is missing in rows {checks.listing(design.index[gaps])}.")
    return np.asarray(people, object)


def _variables(design: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    columns = {}
    for name in names:
        if name in design:
            column = design[name].infer_objects()
        else:
            checks.one_of("The formula's variable", name, [*design.columns, *design.index.names])
            column = design.index.get_level_values(name).to_series()
        column = column.reset_index(drop=True)
        if column.dtype.kind in "iuf":
            columns[name] = checks.numbers(repr(name), column, (1,), missing=True)
        else:
            columns[name] = as_groups(column, repr(name))
    return pd.DataFrame(columns, pd.RangeIndex(len(design)))


def _without_unused(column: pd.Series) -> pd.Series:
    return column.cat.remove_unused_categories() if column.dtype == "category" else column


def _model_matrix(formula: Any, table: pd.DataFrame) -> tuple[Floats, Any]:
    try:
        matrix = formula.get_model_matrix(table, output="numpy", na_action="raise", context={})
    except formulaic.errors.FormulaicError as error:
        raise ValueError(f"The formula cannot be applied: {error}") from None
    return checks.numbers("The formula's columns", matrix, (2,)), matrix.model_spec


def _chosen_term(spec: Any, term: str | None) -> Any:
    """The term by any order of its factors. With none named, the formula must have just one."""
    terms = [each for each in spec.term_indices if str(each) != "1"] or list(spec.term_indices)
    if term is None and len(terms) == 1:
        return terms[0]
    wanted = {part.strip(" `") for part in str(term).replace("*", ":").split(":")}
    wanted = {"1"} if wanted == {"Intercept"} else wanted
    for each in spec.term_indices:
        if wanted == {str(factor) for factor in each.factors}:
            return each
    for each in terms:  # "batch" for "C(batch)"
        if wanted == {str(name) for name in spec.term_variables[each]} - {"C"}:
            return each
    raise ValueError(f"term={term!r} is not known. {checks.suggestion(term, map(str, terms))}")


def _in_words(column: str, variables: pd.DataFrame) -> str:
    """A coefficient such as "time[T.post]:arm[T.b]" as "(post − pre) × (b − a)"."""
    for name, values in variables.select_dtypes("category").items():
        reference, *others = values.cat.categories
        for level in others:
            column = column.replace(f"{name}[T.{level}]", f"({level} − {reference})")
    return column.replace("):", ") × ").replace(":(", " × (")


def _varies_within(patients: Ints, values: Ints) -> bool:
    return len(np.unique(patients * (values.max() + 1) + values)) > int(patients.max()) + 1
