"""The HTML report of an analysis."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ..methods.overview.analysis import SITE_RADII
from ..methods.overview.findings import strongest_first
from ..methods.overview.result import FDR, Analysis
from ..validation.running.storage import package_versions
from .analysis_outcomes import OUTCOME_FIGURES
from .curves import curve
from .domains import domain_map
from .html import embedded, render
from .neighbourhoods import pair_heatmap
from .niches import association_heatmap, niche_compositions, niche_map, niche_simplex
from .style import heatmap
from .tables import TextTable, as_text
from .text import NAME_WIDTH, labels, literal, width_of
from .tissue import tissue_map

_ROWS_SHOWN = 10
_IMAGES_SHOWN = 3
_HIDDEN = "reason statistic n_cells n_samples direction patient_rho observed expected z reference"
_HIDDEN += " kind formula mean_first mean_second within_pvalue ci_low ci_high within_ci_low"
_HIDDEN += " within_ci_high"


def analysis_report(result: Analysis, notes: Sequence[str] = ()) -> str:
    """One page, with no outside files: each step's findings, null and figures, and the methods."""
    cells, tables = result.cells, result.tables
    return render(
        "analysis.html",
        result=result,
        cells=cells,
        notes=notes,
        unit=result.unit,
        site_radius=SITE_RADII * result.radius,
        fdr=FDR,
        found={name: _found(name, result) for name, t in tables.items() if "qvalue" in t},
        figures={
            name: embedded(figure, 130)
            for name, draw in (_FIGURES | OUTCOME_FIGURES).items()
            if name in tables and (figure := draw(result)) is not None
        },
        versions=package_versions(),
    )


def _found(name: str, result: Analysis) -> dict[str, Any]:
    """How many of a table's tests pass, and its strongest rows."""
    table = result.tables[name]
    if name == "colocalisation":
        table = table[table["a"] != table["b"]]
    tested = strongest_first(table)
    return {
        "n_tested": len(tested),
        "n_passed": int((tested["qvalue"] <= FDR).sum()),
        "untested": table.loc[table["pvalue"].isna(), "reason"].value_counts().to_dict(),
        "table": TextTable.of(_narrowed(tested[:_ROWS_SHOWN])),
    }


def _narrowed(rows: pd.DataFrame) -> pd.DataFrame:
    """Few enough columns to fit the page, with each interval beside its estimate."""
    shown = rows.drop(columns=_HIDDEN.split(), errors="ignore")
    if "hazard_ratio" in rows:
        shown = shown.drop(columns="estimate")
    for name, prefix in (("estimate", ""), ("hazard_ratio", ""), ("within_estimate", "within_")):
        if name in shown and f"{prefix}ci_low" in rows:
            bounds = rows[[name, f"{prefix}ci_low", f"{prefix}ci_high"]].to_numpy()
            shown[name] = [
                "–" if np.isnan(own[0]) else "{} ({} to {})".format(*map(as_text, own))
                for own in bounds
            ]
    if "first" in rows:
        shown["column"] = [
            f"{column}: {first} − {second}"
            for column, first, second in rows[["column", "first", "second"]].to_numpy()
        ]
        shown = shown.drop(columns=["first", "second"]).rename(columns={"column": "comparison"})
    if "term" in rows:
        shown = shown.drop(columns=["a", "b"])
    return shown.rename(columns=lambda name: name.replace("_", " ").replace("value", ""))


def _figure(width: float, height: float) -> Figure:
    return Figure(figsize=(width, height), layout="constrained")


def _halves(figure: Figure, *heights: float) -> Any:
    return figure.subfigures(2, height_ratios=heights)


def _maps(figure: Any, result: Analysis, draw: Callable[..., Any]) -> None:
    """The largest images side by side, under one legend."""
    cells = result.cells
    order = np.argsort([-len(rows) for rows in cells.sample_rows], kind="stable")[:_IMAGES_SHOWN]
    for place, code in enumerate(order, start=1):
        ax = draw(sample=cells.samples[code], ax=figure.add_subplot(1, len(order), place))
        ax.set_title(literal(cells.samples[code], NAME_WIDTH), size=9)
        ax.tick_params(labelsize=7)
        key = ax.get_legend()
        key.remove()
    names = [text.get_text() for text in key.get_texts()]
    figure.legend(
        key.legend_handles,
        names,
        loc="outside lower center",
        ncols=min(100 // (6 + max(map(width_of, names))), 12),
        frameon=False,
    )


def _samples(result: Analysis) -> Figure:
    figure = _figure(9, 3.9)
    _maps(figure, result, lambda **where: tissue_map(result.cells, **where))
    return figure


def _niches(result: Analysis) -> Figure:
    niches = result.niches
    assert niches is not None
    lower = max(3.5, 0.24 * min(niches.composition.shape[1], 60))
    figure = _figure(9, 3.6 + lower)
    top, bottom = _halves(figure, 3.6, lower)
    _maps(top, result, lambda **where: niche_map(result.cells, niches, **where))
    left, right = bottom.subplots(1, 2)
    niche_compositions(niches, ax=left)
    niche_simplex(niches, components=(1, min(2, niches.composition.shape[1])), ax=right)
    return figure


def _phenotypes(result: Analysis) -> Figure:
    table = result.tables["phenotypes"]
    shown = table[table["hit"]] if table["hit"].any() else table
    rows = shown.groupby(["cell_type", "marker"]).ngroups
    figure = _figure(8, 2 + 0.2 * min(rows, 30))
    association_heatmap(table, value="patient_rho", most=30, ax=figure.add_subplot())
    return figure


def _colocalisation(result: Analysis) -> Figure:
    side = float(np.clip(2.5 + 0.27 * len(result.cells.types), 4, 9))
    figure = _figure(max(side + 1.2, 7), side)
    ax = pair_heatmap(result.tables["colocalisation"], fdr=FDR, ax=figure.add_subplot())
    ax.set(xlabel="Around this type", ylabel="Density of this type")
    return figure


def _pair_correlation(result: Analysis) -> Figure:
    down = math.ceil(len(result.curves) / 3)
    figure = _figure(9, 2.5 * down)
    for place, ((a, b), found) in enumerate(result.curves.items(), start=1):
        ax = curve(found, ax=figure.add_subplot(down, 3, place))
        ax.set_title("\naround ".join(labels([a, b])), size=9)
    return figure


def _domains(result: Analysis) -> Figure:
    domains = result.domains
    assert domains is not None
    figure = _figure(9, 6.8)
    top, bottom = _halves(figure, 3.8, 3)
    _maps(top, result, lambda **where: domain_map(result.cells, domains.labels, **where))
    if len(result.cells.types) > 1:
        ax = heatmap(
            domains.type_profiles, "Share of cells", limits=(0, 1), ax=bottom.add_subplot()
        )
    else:
        ax = heatmap(domains.marker_profiles, "Mean z-score", ax=bottom.add_subplot())
    ax.set_ylabel("Domain")
    return figure


_FIGURES = {
    "samples": _samples,
    "niches": _niches,
    "phenotypes": _phenotypes,
    "colocalisation": _colocalisation,
    "pair_correlation": _pair_correlation,
    "domains": _domains,
}
