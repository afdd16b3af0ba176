"""`ecotone reproduce`."""

from pathlib import Path

from ..plot.tables import TextTable
from ..validation.reproductions.table import DIFFERS, NEEDS_DATA, reproduce
from .output import console, print_table


def run_reproduce(data: Path | None) -> bool:
    """Print the table. Say whether every difference has its reason."""
    with console().status("Reproducing"):
        table = reproduce(data)
    notes = {reason: n for n, reason in enumerate(filter(None, table["reason"].unique()), 1)}
    marks = table["reason"].map(lambda reason: f" [{notes[reason]}]" if reason else "")
    verdicts = table["verdict"].str.partition(",")[0] + marks
    shown = TextTable.of(table.assign(verdict=verdicts).drop(columns=["paper", "reason"]))
    for place, paper in reversed(list(table["paper"].drop_duplicates().items())):
        shown.rows.insert(place, [f"\n{paper.upper()}"])
    print_table(shown)
    for reason, number in notes.items():
        console().print(f"[{number}] {reason}")
    if (table["verdict"] == NEEDS_DATA).any():
        console().print(
            "\nPut those folders in one, and name it with ECOTONE_DATA or --data. "
            "docs/reproduction.md lists their files."
        )
    return not (table["verdict"] == DIFFERS).any()
