"""The cheapest design that reaches a target power."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import pandas as pd

from ..conditions import Grid, condition_table, expand_grid
from .solver import solve


def cheapest_design(
    generate: Callable[..., Any],
    analysis: Callable[..., Any],
    name: str,
    bounds: tuple[float, float],
    *,
    choices: Grid,
    cost: Callable[..., float],
    fixed: Mapping[str, Any] | None = None,
    **options: Any,
) -> pd.DataFrame:
    """`solve` for `name` under each of the `choices`, and price the designs, cheapest first.

    `choices` is a grid of other keywords, such as the fields for each patient and their size.
    `cost` takes those and `name`: `lambda n_patients, fields: n_patients * (900 + 60 * fields)`.

    Returns
    -------
    DataFrame
        The choices, `name`, and `cost` with the 95% interval that the solution's gives it. A
        `contender` has an interval that overlaps the cheapest design's.
    """
    conditions, rows = expand_grid(choices), []
    for choice in conditions:
        cost(**choice, **{name: bounds[0]})  # a wrong keyword fails before the long part
    for choice in conditions:
        settings = {**(fixed or {}), **choice}
        found = solve(generate, analysis, name, bounds, fixed=settings, **options)
        sizes = {"cost": found.value, "cost_low": found.ci_low, "cost_high": found.ci_high}
        row = {name: found.value} | dict.fromkeys(sizes, math.nan)
        if not math.isnan(found.value):
            rounded = math.ceil if isinstance(found.value, int) else float
            for column, size in sizes.items():
                row[column] = cost(**choice, **{name: rounded(min(size, bounds[1]))})
        rows.append(row | {"false_positive_rate": found.false_positive_rate})
    table = pd.concat([condition_table(conditions), pd.DataFrame(rows)], axis=1)
    table = table.sort_values("cost", kind="stable", ignore_index=True)
    return table.assign(contender=table["cost_low"] <= table["cost_high"].iloc[0])
