"""Tables as text, for the terminal and the reports alike."""

import math
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import pandas as pd

LIBERAL = "!"


@dataclass(frozen=True)
class TextTable:
    """Headers, and rows of the same length. A cell that ends in " !" is shown as a warning."""

    headers: list[str]
    rows: list[list[str]]

    @classmethod
    def of(cls, table: pd.DataFrame) -> "TextTable":
        """A DataFrame with its numbers to three figures."""
        rows = [[as_text(value) for value in row] for row in table.itertuples(index=False)]
        return cls([str(name) for name in table.columns], rows)


def as_text(value: Any) -> str:
    """One cell. A missing value is a dash."""
    if pd.isna(value) is True:
        return "–"
    if isinstance(value, bool) or not isinstance(value, Real):
        return str(value)
    whole = isinstance(value, Integral) or 1000 <= abs(float(value)) < 1e9
    return f"{float(value):,.0f}" if whole else f"{float(value):.3g}"


def rate_text(row: Any, interval: bool) -> str:
    """A summary row's rejection rate as a percentage."""
    if math.isnan(row["rejection_rate"]):
        return "–"
    bounds = f" ({100 * row['ci_low']:.0f}–{100 * row['ci_high']:.0f})"
    return f"{row['rejection_rate']:.1%}" + bounds * interval
