"""`ecotone analyse`."""

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import Progress

from ..methods.overview.analysis import STEPS, analyse
from ..plot.analysis_report import analysis_report
from ..tissue.cells import Cells
from .options import in_their_words
from .output import console, new_folder, write_csv

_REPORT, _PER_CELL = "report.html", "cells.parquet"
_TABLES = (
    "samples niches phenotypes colocalisation pair_correlation domains group_abundance "
    "group_colocalisation survival"
)
_FILES = [_REPORT, _PER_CELL, *(f"{name}.csv" for name in _TABLES.split())]


def run_analysis(
    load: Callable[[], Cells], out: Path | None, overwrite: bool, **options: Any
) -> None:
    """Analyse a cohort, and write its tables and report."""
    out = out or new_folder("ecotone-analysis")
    if out.exists() and not out.is_dir():
        raise ValueError(f"--out must be a folder, and {out} is a file.")
    if not overwrite and (taken := [name for name in _FILES if (out / name).exists()]):
        raise ValueError(f"{out} has a {taken[0]} already. Choose another --out, or --overwrite.")
    bar = Progress(console=Console(stderr=True), transient=True)
    with warnings.catch_warnings(record=True) as caught:
        cells = load()
        console().print(repr(cells))
        with bar:
            row = bar.add_task("", total=len(STEPS) + 1, completed=-1)

            def show(step: str) -> None:
                bar.update(row, description=step.capitalize(), advance=1)
                if not bar.console.is_terminal:
                    bar.console.print(f"{step.capitalize()}…")

            result = analyse(cells, on_step=show, **options)
            show("report")
            notes = list(dict.fromkeys(str(each.message) for each in caught))
            page = analysis_report(result, notes)
    out.mkdir(parents=True, exist_ok=True)
    for name in _FILES:  # an earlier run's tables would pass for this one's
        (out / name).unlink(missing_ok=True)
    for name, table in result.tables.items():
        write_csv(table, out / f"{name}.csv")
    result.per_cell.astype({"sample": str, "cell_type": str}).to_parquet(out / _PER_CELL)
    (out / _REPORT).write_text(page, encoding="utf-8")
    for note in notes:
        console().print(f"Note: {in_their_words(note)}")
    for step, reason in result.skipped.items():
        console().print(f"Not done: {step}. {reason}")
    console().print(f"Report: {out / _REPORT}", soft_wrap=True)
