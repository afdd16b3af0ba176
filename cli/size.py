"""`ecotone power --pilot`."""

from pathlib import Path
from typing import Any

from ..plot.size_report import powers_table, size_report
from ..tissue.cells import Cells
from ..tissue.units import Microns
from ..validation.sizing.study import size_study
from .output import as_csv, console, print_table
from .results import ResultsFolder

_RADIUS = Microns(20)
_FILES = ("summary.csv", "sizes.csv", "report.html")


def run_size_study(
    pilot: Cells, types: tuple[str, str], path: Path | None, out: Path | None, **options: Any
) -> None:
    """Size a study, print its table and answer, and write its folder. None is no option."""
    folder = ResultsFolder(
        out, "ecotone-power", _FILES, [path], "Choose another --out, or delete it."
    )
    given: dict[str, Any] = {"radius": _RADIUS}
    given |= {name: value for name, value in options.items() if value is not None}
    with console().status("Simulating…"):
        study = size_study(pilot, *types, **given)
        files = {"summary.csv": as_csv(study.table), "report.html": size_report(study).encode()}
    folder.replace(files | ({"sizes.csv": as_csv(study.sizes)} if len(study.sizes) else {}))
    print_table(powers_table(study))
    console().print(f"\n{study.answer()}\n", style="bold")
    console().print(f"Report: {folder.path / 'report.html'}", soft_wrap=True)
