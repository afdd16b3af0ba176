"""`ecotone analyse`."""

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import Progress

from ..methods.overview.analysis import STEPS, analyse
from ..plot.analysis_report import analysis_report
from ..tissue import checks
from ..tissue.cells import Cells
from .options import in_their_words
from .output import as_csv, console
from .results import ResultsFolder

_REPORT, _PER_CELL = "report.html", "cells.parquet"
_TABLES = (
    "samples niches phenotypes colocalisation pair_correlation domains group_abundance "
    "group_colocalisation model survival"
)
_FILES = [_REPORT, _PER_CELL, *(f"{name}.csv" for name in _TABLES.split())]


def run_analysis(
    load: Callable[[], Cells],
    inputs: list[Path | None],
    out: Path | None,
    overwrite: bool,
    **options: Any,
) -> None:
    """Analyse a cohort, and write its tables and report."""
    mend = None if overwrite else "Choose another --out, or --overwrite."
    folder = ResultsFolder(out, "ecotone-analysis", _FILES, inputs, mend)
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
    files = {f"{name}.csv": as_csv(table) for name, table in result.tables.items()}
    files[_PER_CELL] = result.per_cell.astype({"sample": str, "cell_type": str}).to_parquet()
    folder.replace(files | {_REPORT: page.encode()})
    for reason, names in result.left_out.items():
        console().print(f"Left out: {reason}: {checks.listing(names, 12)}.")
    for note in notes:
        console().print(f"Note: {in_their_words(note)}")
    for step, reason in result.skipped.items():
        console().print(f"Not done: {step}. {reason}")
    for finding in result.findings:
        console().print(f"\n• {finding}")
    console().print(f"\nReport: {folder.path / _REPORT}", soft_wrap=True)
