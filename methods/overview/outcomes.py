"""The steps of `analyse` that set features against groups, a formula and survival."""

import itertools
from typing import Any

import pandas as pd

from ...tissue import checks
from ..cohorts.cohort_test import cohort_test
from ..cohorts.feature_sets import Features
from ..cohorts.models import parse_formula
from ..inference.multiplicity import benjamini_hochberg
from ..survival.screen import survival_screen
from .result import Analysis, need

_MOST_LEVELS = 10
_MOST_PARTIAL = 0.1  # of the patients, with a time or an event but not both


def compare_each_column(result: Analysis) -> None:
    """Every two groups of each column, adjusted for the batch and for columns within patients."""
    columns = result.columns
    if columns.formula is not None and not columns.groups:
        return
    need(columns.groups, "It needs a column that parts the patients or their images into groups.")
    parts = []
    for column in columns.groups:
        labels = columns.images[column]
        sizes = columns.images["patient"].groupby(labels, observed=True).nunique()
        need(len(sizes) <= _MOST_LEVELS, f"{column!r} has {len(sizes)} values, and may have ten.")
        levels = list(sizes.index[sizes >= 2])
        alone = columns.images.loc[~labels.isin(levels), "patient"].unique()
        result.leave_out(f"Patients with no {column!r}, or alone in theirs, from its groups", alone)
        formula = _formula([column, *columns.within, *columns.batch])
        for pair in itertools.combinations(levels[::-1] if columns.within else levels, 2):
            chosen = labels.isin(pair).to_numpy()
            table = _test(result, result.image_features.of_images(chosen), formula, column, pair)
            if table is not None:
                means = {f"mean_{pair[0]}": "mean_first", f"mean_{pair[1]}": "mean_second"}
                names = {"column": column, "first": pair[0], "second": pair[1]}
                table = table.rename(columns=means).drop(columns="contrast")
                parts.append(table.assign(**names).set_index(list(names)))
    need(parts, "No two groups can be compared, with two patients each.")
    table = pd.concat(parts).reset_index()
    is_fold = table.pop("kind") == "fold"
    abundance = table[~is_fold].drop(columns=["a", "b"]).rename(columns={"feature": "effect"})
    result.tables["group_abundance"] = _corrected(abundance)
    if len(result.cells.types) > 1:
        result.tables["group_colocalisation"] = _corrected(table[is_fold].drop(columns="feature"))


def fit_model(result: Analysis) -> None:
    """The formula's terms; or whether each change within patients differs between groups."""
    columns = result.columns
    if columns.formula is None:
        between = [name for name in columns.groups if name not in columns.within]
        pairs = list(itertools.product(columns.within, between))
        if not pairs:  # most cohorts need no model, so it is not reported as skipped
            return
        models = [
            (" + ".join([_formula(pair, " * "), *map(_quoted, columns.batch)]), ":".join(pair))
            for pair in pairs
        ]
    else:
        models = [(columns.formula, term) for term in _outer_terms(columns.formula, columns.batch)]
    parts = []
    for formula, term in models:
        if (table := _test(result, result.image_features, formula, term, None)) is not None:
            table = table.drop(columns=table.filter(regex="^mean_"))
            parts.append(table.assign(formula=formula, term=term).set_index(["formula", "term"]))
    need(parts, "No term can be tested.")
    result.tables["model"] = _corrected(pd.concat(parts).reset_index(), by_kind=True)


def screen_survival(result: Analysis) -> None:
    """Each feature's hazard ratio, within batches, and apart for each occasion."""
    columns = result.columns
    time, event = _outcome(result)
    batches = columns.patients.filter(columns.batch).astype(str)
    strata = batches.agg(" ".join, axis=1) if batches.shape[1] else None
    parts = []
    for occasion, features in occasions(result).items():
        values = features.by_patient().reindex(time.index)
        options: dict[str, Any] = {"split": "continuous", "strata": strata, "rng": result.seed}
        table = survival_screen(values, time, event, **options)
        table.insert(1, "kind", features.names["kind"])
        if occasion:
            table.insert(2, "occasion", occasion)
        parts.append(table)
    result.tables["survival"] = _corrected(pd.concat(parts), by_kind=True)


def occasions(result: Analysis) -> dict[str, Features]:
    """The features at each value of the columns that differ within patients, or else all."""
    within, features = result.columns.within, result.image_features
    if not within:
        return {"": features}
    labels = result.columns.images[within].dropna()
    names = labels.apply(lambda row: ", ".join(f"{c} is {v}" for c, v in row.items()), axis=1)
    names = names.reindex(features.design.index)
    return {
        name: features.of_images((names == name).to_numpy()) for name in names.dropna().unique()
    }


def _outcome(result: Analysis) -> tuple[pd.Series, pd.Series]:
    need(result.columns.survival, "It needs each patient's time, and event (1, or 0 if censored).")
    given = result.columns.patients[list(result.columns.survival or ())]
    outcome = given.apply(pd.to_numeric, errors="coerce")
    time, event = outcome.iloc[:, 0], outcome.iloc[:, 1]
    for name, valid, what in (
        (time.name, time >= 0, "times"),
        (event.name, event.isin([0, 1]), "1 for an event, and 0 if censored"),
    ):
        odd = given.loc[~valid, name].dropna().unique().tolist()
        need(not odd, f"{name!r} must hold {what}, but has {checks.listing(odd)}.")
    whole = time.notna() & event.notna()
    partial = time.notna() != event.notna()
    # Blanks that go with the outcome, such as no time for the living, would bias the rest.
    need(
        not partial.any() or (partial.mean() <= _MOST_PARTIAL and event[whole].nunique() == 2),
        f"Patients {checks.listing(given.index[partial])} have only one of {time.name!r} and "
        f"{event.name!r}. The living need their time of last follow-up, and an event of 0.",
    )
    need(whole.sum() > 1, "It needs two patients with a time and an event.")
    result.leave_out("Patients with no time or no event, from survival", given.index[~whole])
    return time[whole], event[whole]


def _test(
    result: Analysis, features: Features, formula: str, term: str, contrast: Any
) -> pd.DataFrame | None:
    """A term's table, or None with its reason recorded."""
    design = result.columns.images.loc[features.design.index]
    gaps = design[sorted(parse_formula(formula).required_variables)].isna().any(axis=1)
    result.leave_out(f"Images with a gap in {formula}", design.index[gaps])
    features = features.of_images(~gaps.to_numpy())
    try:
        need(not gaps.all(), "No image has every value.")
        return cohort_test(features, design, formula, term=term, contrast=contrast, rng=result.seed)
    except checks.NotApplicableError as reason:
        compared = term if contrast is None else f"{contrast[0]} against {contrast[1]}"
        result.leave_out(f"{reason} In {formula}", [compared])
        return None


def _quoted(name: str) -> str:
    return name if name.isidentifier() else f"`{name}`"


def _formula(names: Any, operator: str = " + ") -> str:
    return operator.join(map(_quoted, dict.fromkeys(names)))


def _outer_terms(formula: str, batch: list[str]) -> list[str]:
    """The terms that are not part of an interaction, nor the batch."""
    terms = {str(term): set(term.factors) for term in parse_formula(formula) if term.degree}
    return [
        name
        for name, factors in terms.items()
        if not any(factors < others for others in terms.values())
        and name not in (*batch, *(f"C({each})" for each in batch))
    ]


def _corrected(table: pd.DataFrame, by_kind: bool = False) -> pd.DataFrame:
    """With q-values over all its rows. `by_kind`, the many folds are a family of their own."""
    table = table.reset_index(drop=True)
    families = table["kind"] == "fold" if by_kind else pd.Series(0, table.index)
    qvalues = table["pvalue"].groupby(families).transform(lambda own: benjamini_hochberg(own.array))
    return table.assign(qvalue=qvalues)
