"""Where results go: the terminal, and spreadsheets."""

import re

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table

from ..plot.tables import TextTable

_FORMULA = re.compile(r"(?![-+]\d*\.?\d*\Z)[-+=@\t\r]")  # a label such as -1 is none


def console() -> Console:
    """The terminal, where users' text is not markup."""
    return Console(markup=False, highlight=False, emoji=False)


def print_table(content: TextTable | None) -> None:
    """Print a table, if there is one."""
    if content is not None:
        table = Table(box=box.SIMPLE_HEAD, padding=(0, 1, 0, 0), pad_edge=False)
        for header in content.headers:
            table.add_column(header, overflow="fold")
        for row in content.rows:
            table.add_row(*row)
        console().print(table)


def as_csv(table: pd.DataFrame) -> bytes:
    """A table in which a spreadsheet takes no text for a formula."""

    def as_text(value: object) -> object:
        return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value

    text = {name: table[name].map(as_text) for name in table if table[name].dtype.kind == "O"}
    content = table.assign(**text).rename(columns=as_text).to_csv(index=False)
    # Without a byte-order mark, Excel garbles accents.
    return bytes(content.encode("utf-8" if content.isascii() else "utf-8-sig"))
