"""Tables for the terminal and for spreadsheets."""

from pathlib import Path

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table

from ..plot.power_tables import TextTable

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def print_table(console: Console, content: TextTable | None) -> None:
    """Print a table, if there is one."""
    if content is not None:
        table = Table(box=box.SIMPLE_HEAD)
        for header in content.headers:
            table.add_column(header, overflow="fold")
        for row in content.rows:
            table.add_row(*row)
        console.print(table)


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Write a table in which a spreadsheet takes no text for a formula."""

    def as_text(value: object) -> object:
        return (
            f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA_STARTS) else value
        )

    text = {name: table[name].map(as_text) for name in table if table[name].dtype.kind == "O"}
    table.assign(**text).rename(columns=as_text).to_csv(path, index=False)
