"""An analysis's main results, as sentences."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from .result import FDR, Analysis

_MOST_OF_A_KIND = 2


def findings(result: Analysis) -> list[str]:
    """The outcomes first, since they are what a study is for, and then the tissue."""
    return [*_model(result), *_groups(result), *_survival(result), *_pairs(result), *_rest(result)]


def strongest_first(table: pd.DataFrame, prefix: str = "") -> pd.DataFrame:
    """The tested rows. Many p-values tie at the least that draws allow, so size breaks ties."""
    tested = table.dropna(subset=f"{prefix}pvalue")
    return tested.iloc[np.lexsort((-tested[f"{prefix}estimate"].abs(), tested[f"{prefix}pvalue"]))]


def _passed(table: pd.DataFrame, prefix: str = "") -> Iterator[Any]:
    rows = strongest_first(table[table[f"{prefix}qvalue"] <= FDR], prefix)
    return (row for _, row in rows[:_MOST_OF_A_KIND].iterrows())


def _count(table: pd.DataFrame, what: str) -> str:
    passed, tested = (table["qvalue"] <= FDR).sum(), table["pvalue"].count()
    return f"{passed:,} of {tested:,} {what} (q ≤ {FDR})."


def _number(value: float) -> str:
    return f"{value:,.0f}" if 100 <= abs(value) < 1e9 else f"{value:.3g}"


def _size(estimate: float, low: float, high: float, noun: str = "") -> str:
    return f"{_number(estimate)}{noun} (95% interval {_number(low)} to {_number(high)})"


def _effect(row: Any, is_fold: bool, prefix: str = "", noun: str = "") -> str:
    values = row[[f"{prefix}estimate", f"{prefix}ci_low", f"{prefix}ci_high"]].to_numpy(float)
    estimate, low, high = np.exp2(values.clip(-99, 99)) if is_fold else values
    return _size(estimate, low, high, noun)


def _change(row: Any, is_fold: bool) -> str:
    verb = "is multiplied" if is_fold else "differs"
    return f"{verb} by {_effect(row, is_fold)}, q = {row['qvalue']:.2g}."


def _named(feature: str, unit: str) -> str:
    if feature.startswith("density of "):
        return f"the {feature} per {'mm²' if unit == 'µm' else f'million square {unit}'}"
    return f"the {feature}" if feature.startswith("share of ") else f"the fold of {feature}"


def _groups(result: Analysis) -> Iterator[str]:
    names = [name for name in ("group_abundance", "group_colocalisation") if name in result.tables]
    both = pd.concat([result.tables[name] for name in names]) if names else pd.DataFrame()
    for column, table in both.groupby("column", sort=False) if names else ():
        where = " within patients" if column in result.columns.within else ""
        sentences = [_count(table, f"comparisons by {column}{where} find a difference")]
        for row in _passed(table):
            is_fold = pd.isna(row["effect"])
            name = _named(
                f"{row['a']} around {row['b']}" if is_fold else row["effect"], result.unit
            )
            sentences.append(
                f"In {row['first']} against {row['second']}, {name} {_change(row, is_fold)}"
            )
        yield " ".join(sentences)


def _model(result: Analysis) -> Iterator[str]:
    if "model" not in result.tables:
        return
    for (formula, term), table in result.tables["model"].groupby(["formula", "term"], sort=False):
        sentences = [_count(table, f"features depend on {term}, in the model {formula}")]
        for row in _passed(table):
            step = f"each unit of {term}" if row["contrast"] == term else row["contrast"]
            name = _named(row["feature"], result.unit)
            sentences.append(f"For {step}, {name} {_change(row, row['kind'] == 'fold')}")
        yield " ".join(sentences)


def _survival(result: Analysis) -> Iterator[str]:
    if (table := result.tables.get("survival")) is None:
        return
    sentences = [_count(table, "features go with survival")]
    for row in _passed(table):
        where = f", where {row['occasion']}," if "occasion" in row else ""
        sentences.append(
            f"One standard deviation of {_named(row['feature'], result.unit)}{where} multiplies "
            f"the hazard by {_size(*row[['hazard_ratio', 'ci_low', 'ci_high']])}, "
            f"q = {row['qvalue']:.2g}."
        )
    yield " ".join(sentences)


def _pairs(result: Analysis) -> Iterator[str]:
    if (table := result.tables.get("colocalisation")) is None:
        return
    table = table[table["a"] != table["b"]]
    attracted = table["estimate"] > 0

    def sentence(row: Any, reference: str, prefix: str = "") -> str:
        return (
            f"{row['a']} cells are {_effect(row, True, prefix, ' times as dense')} within "
            f"{result.radius:g} {result.unit} of {row['b']} cells as {reference}, "
            f"q = {row[f'{prefix}qvalue']:.2g}."
        )

    sentences = [_count(table, "ordered pairs of types attract or avoid each other")]
    for side in (attracted, ~attracted):
        for row in list(_passed(table[side]))[:1]:
            by_area = row["reference"] == "area"
            sentences.append(sentence(row, "elsewhere" if by_area else "around other cells"))
    yield " ".join(sentences)
    if "within_qvalue" in table:
        found = table[attracted & (table["qvalue"] <= FDR)].dropna(subset="within_pvalue")
        kept = found[(found["within_estimate"] > 0) & (found["within_qvalue"] <= FDR)]
        sentences = [
            f"Of the {len(found):,} attractions that can be tested within a compartment, "
            f"{len(kept):,} hold there. The rest may only reflect the shared compartment."
        ]
        rest = "around the compartment's other cells"
        yield " ".join(sentences + [sentence(r, rest, "within_") for r in _passed(kept, "within_")])


def _rest(result: Analysis) -> Iterator[str]:
    test = result.niche_test
    if test is not None and not test.reason:
        found = (
            "The types vary together, as in" if test.pvalue <= FDR else "There is no evidence of"
        )
        yield f"{found} niches (p = {test.pvalue:.2g})."
    if (table := result.tables.get("phenotypes")) is not None:
        yield _count(table, "associations of a type's marker with a niche hold")
