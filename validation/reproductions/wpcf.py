"""Bull and Byrne (2023)."""

import functools
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

import numpy as np

from ... import methods, simulate
from ...tissue.cells import Cells
from ...tissue.reading.readers import read_cells
from .figures import Figure

_CURVES = {
    "wPCF from vessels": "Vessel-wPCF",
    "wPCF from tumour cells": "Tumour-wPCF",
    "PCF of vessels to tumour": "VesselToTumour-PCF",
}


def _snapshot(folder: Path, run: int) -> Cells:
    path = folder / "bull" / f"ID-{run}_time-500_From2ParamSweep_Data.csv"
    return read_cells(
        path, x="points_x", y="points_y", cell_type="celltypes", window=(0, 0, 50, 50)
    )


def _curve_error(folder: Path, place: int, file: str, excess: float = 0) -> float:
    errors = []
    for run in (11, 16):
        signature = methods.pcf_signature(_snapshot(folder, run), mark="phenotypes")
        path = folder / "bull" / f"{run}_ParamSweep2_Time-500_{file}.csv"
        theirs = np.nan_to_num(np.loadtxt(path, delimiter=","), nan=1) - excess
        errors.append(np.abs(list(methods.signature_parts(signature).values())[place] - theirs))
    return float(np.max(errors))


def _ridge(shape: Literal["linear", "squared"]) -> float:
    radii, cells = np.arange(50) / 50, [simulate.line_pattern(shape, rng=i) for i in range(5)]
    curves = [
        methods.wpcf(c, "A", "B", "mark", radii=radii, width=0.02, targets=[0.5]) for c in cells
    ]
    return float(radii[np.mean([curve.values for curve in curves], axis=0).argmax()])


def _final_count(folder: Path, name: str) -> float:
    snapshot = _snapshot(folder, 11)
    vessels = snapshot.to_frame().loc[snapshot.is_type("Vessel"), ["x", "y"]]
    run = simulate.tumour_model(
        chi_csf=0.5, half_max_csf=0.1, entry="published", vessels=vessels, rng=0
    )
    return float(run.is_type(name).sum() / snapshot.is_type(name).sum())


def figures(folder: Path) -> Iterator[Figure]:
    """The curves are those of the authors' simulations 11 and 16."""
    for place, (name, file) in enumerate(_CURVES.items()):
        error = functools.partial(_curve_error, folder, place, file)
        reason = "The authors' code adds 1 / (number of centres), here 1/35." * (place == 2)
        yield Figure(f"{name}, largest error", 0, 1e-10, error, "bull", reason)
    yield Figure("The same, less that 1/35", 0, 1e-10, lambda: error(1 / 35), "bull")
    yield Figure("Figure 3: ridge at P = 0.5, linear mark", 0.5, 0.1, lambda: _ridge("linear"))
    yield Figure("The same, squared mark", 0.5**0.5, 0.1, lambda: _ridge("squared"))
    tumour = functools.partial(_final_count, folder, "Tumour")
    yield Figure("Tumour cells at 500 h, over simulation 11's", 1, 0.25, tumour, "bull")
    yield Figure(
        "Classifier's accuracy",
        0.915,
        reason="It takes hundreds of simulations: run benchmarks/sweep_tumour_model.py.",
    )
