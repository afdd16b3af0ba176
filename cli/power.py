"""`ecotone power`."""

import dataclasses
import itertools
from pathlib import Path
from typing import Any

import numpy as np
from rich.console import Console

from ..plot import power_tables
from ..plot.power_report import power_report
from ..tissue import checks
from ..tissue.readers import read_cells
from ..validation.power import PowerPlan
from ..validation.study_files import DEFAULT_STUDY, load_plan, pilot_plan
from .output import print_table, write_csv

_ROLES = ("x", "y", "cell_type", "sample", "patient")


def choose_plan(
    study: str | None,
    pilot: Path | None,
    types: tuple[str, str] | None,
    radius: float | None,
    columns: list[str],
) -> PowerPlan:
    """The study that the arguments ask for."""
    if pilot is None:
        if types or columns or radius is not None:
            raise ValueError("--types, --radius and --column describe a pilot. Add --pilot PATH.")
        return load_plan(study or DEFAULT_STUDY)
    if study is not None:
        raise ValueError(f"Give either {study} or --pilot, not both.")
    names: dict[str, Any] = {role: name for role, _, name in (c.partition("=") for c in columns)}
    for role in names:
        checks.one_of("--column's role", role, _ROLES)
    cells = read_cells(pilot, **names)
    if types is None:
        raise ValueError(f"--pilot needs --types A B. It has {checks.listing(cells.types, 40)}.")
    return pilot_plan(cells, *types, radius=radius)


def resize(
    plan: PowerPlan,
    effects: str | None,
    sizes: str | None,
    replicates: int | None,
    seed: int | None,
) -> PowerPlan:
    """The plan with any of its figures replaced."""
    grid = dict(plan.grid)
    for option, name, text in (("--effects", plan.effect, effects), ("--sizes", plan.size, sizes)):
        if text is None:
            continue
        if name is None:
            raise ValueError(f"{option} does not apply: the study names no {option[2:-1]}.")
        try:
            values = {float(part) for part in text.split(",")}
        except ValueError:
            raise ValueError(
                f"{option} must be numbers with commas between, not {text!r}."
            ) from None
        values |= {0.0} if name == plan.effect and 0 in np.ravel(grid[name]) else set()
        grid[name] = [int(value) if value.is_integer() else value for value in sorted(values)]
    return dataclasses.replace(
        plan,
        grid=grid,
        replicates=plan.replicates if replicates is None else replicates,
        seed=plan.seed if seed is None else seed,
    )


def run_power(plan: PowerPlan, jobs: int, out: Path | None) -> None:
    """Run a plan, print its table and answer, and write its folder."""
    if out is None:
        names = (f"ecotone-power-{n}" if n > 1 else "ecotone-power" for n in itertools.count(1))
        out = next(Path(name) for name in names if not Path(name).exists())
    summary, report = out / "summary.csv", out / "report.html"
    if summary.exists() or report.exists():
        raise ValueError(f"{out} already holds results. Choose another --out, or delete it.")
    console = Console(markup=False, highlight=False, emoji=False)
    console.print(plan.title, style="bold", soft_wrap=True)
    plan.rehearse()
    result = plan.run(n_jobs=jobs, out=out)
    write_csv(result.table, summary)
    report.write_text(power_report(result), encoding="utf-8")

    print_table(console, power_tables.rates_table(result, intervals=False))
    if result.liberal_methods():
        console.print(f"{power_tables.LIBERAL} Too many false positives: its power means nothing.")
    print_table(console, power_tables.estimates_table(result))
    print_table(console, power_tables.failures_table(result))
    console.print(f"\n{result.answer()}\n", style="bold")
    console.print(f"Report: {report}", soft_wrap=True)
