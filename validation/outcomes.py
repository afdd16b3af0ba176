"""What an analysis returned, as one row of a study's table."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from ..tissue import checks

Outcome: TypeAlias = dict[str, Any]

_TAKEN = ("method", "replicate", "error", "_condition", "_analysis")
_ATTRIBUTES = ("pvalue", "statistic", "estimate", "se", "ci_low", "ci_high")


def failure(error: Exception, stage: str = "") -> Outcome:
    """The row for an exception."""
    return {"pvalue": math.nan, "error": f"{stage}{type(error).__name__}: {error}"}


def read_outcome(result: object) -> Outcome:
    """Read a p-value, a mapping of numbers or a test's result."""
    reason = getattr(result, "reason", "")
    if isinstance(result, Mapping):
        values = {str(name): value for name, value in result.items() if name != "reason"}
        reason = result.get("reason", "")
    elif hasattr(result, "pvalue") or hasattr(result, "estimate"):
        found = {name: getattr(result, name) for name in _ATTRIBUTES if hasattr(result, name)}
        values = {k: v for k, v in found.items() if k == "pvalue" or isinstance(v, Real)}
    elif isinstance(result, bool | np.bool_):
        raise ValueError("The analysis returned a decision. Return its p-value instead.")
    else:
        values = {"pvalue": result}
    if not values:
        raise ValueError("The analysis returned no values.")
    row: Outcome = {"pvalue": math.nan, "error": None}
    for name, value in values.items():
        if name in _TAKEN:
            raise ValueError(f"The analysis returned {name!r}, which is a column. Rename it.")
        row[name] = _number(name, value)
    if row["pvalue"] < 0 or row["pvalue"] > 1:
        raise ValueError(f"The analysis returned pvalue={row['pvalue']!r}, outside 0 to 1.")
    main = next((name for name in ("pvalue", "detected", "estimate") if name in values), "")
    if main != "pvalue" and (misspelt := {"p", "p_value", "pval", "p-value"} & set(values)):
        raise ValueError(f"The analysis returned {misspelt.pop()!r}. Name it 'pvalue'.")
    if main and not math.isfinite(row[main]):
        row["error"] = str(reason) or f"The {main} is {row[main]}."
    return row


def table_row(table: Any, row: Mapping[str, Any]) -> dict[str, Any]:
    """The result in the one row of a table of tests that has these values."""
    chosen = np.ones(len(table), np.bool_)
    for column, value in row.items():
        checks.one_of("row's column", column, table.columns)
        values = table[column].to_numpy()
        checks.one_of(f"row's {column}", value, dict.fromkeys(values))
        chosen &= values == value
    if chosen.sum() != 1:
        raise ValueError(f"row={dict(row)} must select one row, not {chosen.sum()}.")
    names = [
        name for name in ("pvalue", "estimate", "ci_low", "ci_high", "reason") if name in table
    ]
    return {name: table[name].iloc[chosen.argmax()] for name in names}


def _number(name: str, value: Any) -> float:
    if isinstance(value, Real | np.bool_):
        return float(value)
    if isinstance(value, np.ndarray) and value.size == 1:
        return float(value.item())
    raise ValueError(
        f"The analysis gave {name} as {type(value).__name__}, not a number. It must return a "
        "p-value, a result with .pvalue, or a mapping of numbers."
    )
