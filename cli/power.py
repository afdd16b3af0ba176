"""`ecotone power`."""

import dataclasses
from pathlib import Path
from typing import Any

import numpy as np

from ..plot import power_tables
from ..plot.power_report import power_report
from ..plot.tables import LIBERAL
from ..tissue.cells import Cells
from ..validation.power import PowerPlan
from ..validation.study_files import DEFAULT_STUDY, load_plan, pilot_plan
from .options import numbers
from .output import as_csv, console, print_table
from .results import study_folder


def choose_plan(
    study: str | None, pilot: Cells | None, types: tuple[str, str] | None, radius: float | None
) -> PowerPlan:
    """The study that the arguments ask for."""
    if pilot is None or types is None:
        if radius is not None:
            raise ValueError("--radius describes a pilot. Add --pilot.")
        return load_plan(study or DEFAULT_STUDY)
    if study is not None:
        raise ValueError(f"Give either {study} or --pilot, not both.")
    return pilot_plan(pilot, *types, radius=radius)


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
        null = [0] if name == plan.effect and 0 in np.ravel(grid[name]) else []
        grid[name] = sorted({*(numbers(option, text) or ()), *null})
    return dataclasses.replace(
        plan,
        grid=grid,
        replicates=plan.replicates if replicates is None else replicates,
        seed=plan.seed if seed is None else seed,
    )


def run_power(plan: PowerPlan, inputs: list[Path | None], out: Path | None, **running: Any) -> None:
    """Run a plan, print its table and answer, and write its folder."""
    folder = study_folder(out, "ecotone-power", "manifest.json", inputs)
    console().print(plan.title, style="bold", soft_wrap=True)
    plan.rehearse(running["timeout"])
    result = plan.run(out=folder.path, **running)
    page = power_report(result).encode()
    folder.replace({"summary.csv": as_csv(result.table), "report.html": page})

    print_table(power_tables.rates_table(result, intervals=False))
    if result.liberal_methods():
        console().print(f"{LIBERAL} Too many false positives: its power means nothing.")
    print_table(power_tables.estimates_table(result))
    print_table(power_tables.failures_table(result))
    console().print(f"\n{result.answer()}\n", style="bold")
    console().print(f"Report: {folder.path / 'report.html'}", soft_wrap=True)
