"""Where results go: the terminal, a folder, and spreadsheets."""

import itertools
from pathlib import Path

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table

from ..plot.tables import TextTable

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def console() -> Console:
    """The terminal, where users' text is not markup."""
    return Console(markup=False, highlight=False, emoji=False)


def new_folder(name: str) -> Path:
    """The first of name, name-2, name-3… that does not exist."""
    names = (f"{name}-{n}" if n > 1 else name for n in itertools.count(1))
    return next(Path(each) for each in names if not Path(each).exists())


def results_folder(out: Path | None, name: str, resumable: str) -> Path:
    """The given folder or a new one. Results there must be of a study that can go on."""
    out = out or new_folder(name)
    taken = any((out / file).exists() for file in ("summary.csv", "report.html"))
    if taken and not (out / resumable).exists():
        raise ValueError(f"{out} already holds results. Choose another --out, or delete it.")
    return out


def print_table(content: TextTable | None) -> None:
    """Print a table, if there is one."""
    if content is not None:
        table = Table(box=box.SIMPLE_HEAD, padding=(0, 1, 0, 0), pad_edge=False)
        for header in content.headers:
            table.add_column(header, overflow="fold")
        for row in content.rows:
            table.add_row(*row)
        console().print(table)


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Write a table in which a spreadsheet takes no text for a formula."""

    def as_text(value: object) -> object:
        return (
            f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA_STARTS) else value
        )

    text = {name: table[name].map(as_text) for name in table if table[name].dtype.kind == "O"}
    content = table.assign(**text).rename(columns=as_text).to_csv(index=False)
    # Without a byte-order mark, Excel garbles accents.
    path.write_bytes(content.encode("utf-8" if content.isascii() else "utf-8-sig"))
