"""The HTML report of a sample size."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..methods.cohorts.features import image_features
from ..methods.pair_correlation.pcf import cross_pcf
from ..tissue.cells import Cells
from ..validation.running.storage import package_versions
from ..validation.sizing.results import SizeStudy
from .cohorts import patient_points
from .html import embedded, render
from .style import GREY, axes, colour, legend
from .tables import TextTable
from .tissue import tissue_map

_RINGS = 12


def size_curves(study: SizeStudy, *, ax: Axes | None = None) -> Axes:
    """Power against the number of patients for each fold, with its 90% band.

    Parameters
    ----------
    study
        From `size_study`.
    ax
        Where to draw.

    Returns
    -------
    Axes
        The grey line is the power that is wanted.
    """
    ax, handles = axes(ax), {}
    ax.axhline(100 * study.settings["power"], color=GREY, linewidth=1)
    for place, (fold, rows) in enumerate(study.table.groupby("fold", sort=False)):
        sizes = rows["n_patients"]
        power, low, high = (100 * rows[name] for name in ("power", "power_low", "power_high"))
        ax.fill_between(sizes, low, high, color=colour(place), alpha=0.12, linewidth=0)
        ax.vlines(sizes, low, high, color=colour(place), alpha=0.5, linewidth=1)
        (handles[f"{fold:.3g}"],) = ax.plot(sizes, power, "o-", color=colour(place), markersize=4)
    each = " in each arm" if study.settings["question"] == "groups" else ""
    ax.set(xscale="log", xlabel=f"Patients{each}", ylabel="Power, %", ylim=(0, 101))
    sizes = study.table["n_patients"]
    ticks = np.unique(np.geomspace(sizes.min(), sizes.max(), 7).round())
    ax.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    ax.set_xticks([], minor=True)
    legend(ax, handles, title=study.effect_name.capitalize(), loc="lower right")
    return ax


def size_report(study: SizeStudy) -> str:
    """One page: the answer, real and simulated tissue side by side, and a protocol's paragraph.

    Parameters
    ----------
    study
        From `size_study`.

    Returns
    -------
    str
        HTML that needs no other file.
    """
    fold, shift = max(study.shifts.items(), key=lambda each: abs(each[1]))
    tissues = {
        "Real": study.model.cells,
        "Simulated": study.model.shifted(study.model.cells, shift),
    }
    options: dict[str, Any] = study.model.keywords
    features = {name: image_features(own, field=None, **options) for name, own in tissues.items()}
    patients = pd.concat({name: own.by_patient() for name, own in features.items()})
    summary = patients.groupby(level=0).agg(
        **{
            "Median density of A": ("density of A", "median"),
            "Median density of B": ("density of B", "median"),
            "Mean log₂ fold of A around A": ("A around A", "mean"),
            "Mean log₂ fold of A around B": ("A around B", "mean"),
            "Its SD between patients": ("A around B", "std"),
        }
    )
    curves = Figure(figsize=(7, 3.8), layout="constrained")
    size_curves(study, ax=curves.add_subplot())
    return render(
        "size.html",
        study=study,
        fold=fold,
        sizes=sizes_table(study),
        powers=powers_table(study),
        summary=TextTable.of(summary.T.reset_index(names="")),
        curves=embedded(curves, 130),
        tissues=embedded(_side_by_side(tissues, patients["A around B"], options["radius"]), 130),
        versions=package_versions(),
    )


def sizes_table(study: SizeStudy) -> TextTable | None:
    """The solved sizes, if there are any."""
    names = [study.effect_name.capitalize(), "Patients", "At least", "At most", "To be assured"]
    sizes = study.sizes.replace(np.inf, np.nan).set_axis(names, axis=1)
    return TextTable.of(sizes) if len(sizes) else None


def powers_table(study: SizeStudy) -> TextTable:
    """The power at each fold and size."""
    rows = [
        [
            f"{r.fold:.3g}",
            f"{r.n_patients:,}",
            f"{r.power:.0%}",
            f"{r.power_low:.0%}–{r.power_high:.0%}",
        ]
        for r in study.table.itertuples()
    ]
    return TextTable([study.effect_name.capitalize(), "Patients", "Power", "90% interval"], rows)


def _side_by_side(tissues: dict[str, Cells], folds: pd.Series, radius: float) -> Figure:
    figure = Figure(figsize=(9, 7.6), layout="constrained")
    parts: Any = figure.subfigures(2, height_ratios=[4.6, 3])
    real = tissues["Real"]
    both = [min(np.bincount(real.type_codes[rows], minlength=2)[:2]) for rows in real.sample_rows]
    shown = real.samples[np.argsort(both, kind="stable")[3 * len(both) // 4]]
    for place, (name, cells) in enumerate(tissues.items(), start=1):
        ax = tissue_map(cells, types=["A", "B"], sample=shown, ax=parts[0].add_subplot(1, 2, place))
        ax.set_title(name)
    *pairs, spread = parts[1].subplots(1, 3)
    width = radius / 3
    for ax, centre in zip(pairs, "BA", strict=True):
        handles = {}
        for place, (name, cells) in enumerate(tissues.items()):
            curve = cross_pcf(cells, centre, "A", radii=width * np.arange(_RINGS), width=width)
            (handles[name],) = ax.plot(curve.radii + width / 2, curve.values, color=colour(place))
        axes(ax).axhline(1, color=GREY, linewidth=1)
        ax.set(xlabel="Distance", ylabel=f"g of A around {centre}", ylim=(0, None))
    legend(pairs[1], handles)
    names = folds.index.get_level_values
    patient_points(folds.to_numpy(), np.asarray(names(0)), np.asarray(names(1)), ax=spread)
    spread.set_ylabel("Each patient's log₂ fold")
    return figure
