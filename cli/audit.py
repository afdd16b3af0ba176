"""`ecotone audit`."""

from pathlib import Path
from typing import Any

import pandas as pd

from ..plot import audits as tables
from ..plot.audit_report import audit_report
from ..validation.auditing.battery import audit_together
from ..validation.auditing.scoreboard import scoreboard
from ..validation.study_files import Call
from .output import as_csv, console, print_table
from .results import study_folder


def run_audit(
    test: str | None, kind: str | None, inputs: list[Path | None], out: Path | None, **options: Any
) -> bool:
    """Audit a test, or all of ours, and say whether it or every default passed."""
    if test is not None and ":" not in test:
        raise ValueError(f"Name the test as module:function, not {test!r}.")
    call = None if test is None else Call(test, {}, Path.cwd())
    function = None if call is None else call.load()
    folder = study_folder(out, "ecotone-audit", "studies", inputs)
    out = folder.path
    if test is None or function is None:
        audits = scoreboard(None if kind is None else [kind], out=out / "studies", **options)
    else:
        tests, kind = {test.rpartition(":")[2]: function}, kind or "colocalisation"
        audits = audit_together(tests, kind=kind, out=out / "studies" / "own", **options)
    rows = [each.table.assign(test=each.name, kind=each.kind) for each in audits]
    table = pd.concat(rows).set_index(["kind", "test"]).reset_index()
    folder.replace({"summary.csv": as_csv(table), "report.html": audit_report(audits).encode()})

    print_table(tables.findings_table(audits[0]) if test else tables.verdicts_table(audits))
    judged = [each for each in audits if not each.designed_for]
    for each in judged:
        if test or not each.passed:
            console().print(f"{each.answer()}\n", style="bold")
    console().print(f"Report: {out / 'report.html'}", soft_wrap=True)
    return all(each.passed for each in judged)
