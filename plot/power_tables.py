"""A power study's tables as text, for the terminal and the report alike."""

import pandas as pd

from ..validation.power import PowerStudy
from .tables import LIBERAL, TextTable, rate_text


def rates_table(result: PowerStudy, *, intervals: bool) -> TextTable | None:
    """A row for each method and design: its false-positive rate, then its power at each effect."""
    plan, table = result.plan, result.table
    if table["rejection_rate"].isna().all():
        return None
    keys = ["method", *plan.settings, *filter(None, [plan.size])]
    effects = sorted(table[plan.effect].unique(), key=abs) if plan.effect else []
    headers = [plan.label(key) for key in keys]
    headers += [f"power at {e:g}" if e else "false positives" for e in effects] or ["rejections"]
    ranks = table["method"].map(result.study.methods.index)
    table = table.loc[ranks.sort_values(kind="stable").index]
    rows = []
    for _, group in table.groupby(keys, sort=False, dropna=False):
        records = group.to_dict("records")
        cells = [str(records[0][key]) for key in keys]
        for row in sorted(records, key=lambda row: abs(row.get(plan.effect, 0))):
            flagged = row.get(plan.effect) == 0 and row["holds_level"] is False
            cells.append(rate_text(row, intervals) + f" {LIBERAL}" * flagged)
        rows.append(cells)
    return TextTable(headers, rows)


def designs_table(result: PowerStudy) -> TextTable | None:
    """The size that each method needs for each effect."""
    plan, designs = result.plan, result.smallest_designs()
    if plan.size is None or plan.effect is None or designs.empty:
        return None
    keys, liberal = [plan.effect, *plan.settings], result.liberal_methods()
    rows = []
    for _, group in designs.groupby(keys, sort=False, dropna=False):
        records = group.to_dict("records")
        cells = [str(records[0][key]) for key in keys]
        for row in records:
            size = f"{row[plan.size]:g}" if row["reached"] else f"more than {row[plan.size]:g}"
            cells.append(f"not valid {LIBERAL}" if row["method"] in liberal else size)
        rows.append(cells)
    return TextTable([*map(plan.label, keys), *result.study.methods], rows)


def only_estimates(result: PowerStudy) -> pd.DataFrame:
    """The summary's rows that have an estimate and no rate."""
    table = result.table
    if "estimate" not in table:
        return table[:0]
    return table[table["rejection_rate"].isna() & table["estimate"].notna()]


def estimates_table(result: PowerStudy) -> TextTable | None:
    """Mean estimates, for methods that give no p-value."""
    table = only_estimates(result)
    keys = ["method", *result.plan.grid]
    rows = [
        [str(row[key]) for key in keys] + [f"{row['estimate']:.3g}", f"{row['empirical_se']:.2g}"]
        for row in table.to_dict("records")
    ]
    return TextTable([*map(result.plan.label, keys), "mean", "SD"], rows) if rows else None


def failures_table(result: PowerStudy) -> TextTable | None:
    """The commonest reasons why replicates gave no answer."""
    counts = result.study.replicates.value_counts(["method", "error"]).head(10)
    rows = [[method, f"{n:,}", error] for (method, error), n in counts.items()]
    return TextTable(["method", "replicates", "why there was no answer"], rows) if rows else None
