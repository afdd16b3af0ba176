"""An analysis's figures of groups, models and survival."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ..methods.overview.findings import strongest_first
from ..methods.overview.outcomes import occasions
from ..methods.overview.result import FDR, Analysis
from .cohorts import forest_plot, patient_points
from .domains import kaplan_meier
from .text import NAME_WIDTH, literal

_IN_A_FOREST = 12
_AS_POINTS = 3
_MOST_GROUPS_DRAWN = 10


def _above_and_below(n_rows: int, lower: float) -> tuple[Figure, Any, Any]:
    upper = 0.8 + 0.21 * n_rows
    figure = Figure(figsize=(9, upper + lower), layout="constrained")
    parts: Any = figure.subfigures(2, height_ratios=[upper, lower])
    return figure, parts[0].add_subplot(), parts[1]


def _comparisons(name: str, result: Analysis) -> Figure | None:
    rows = strongest_first(result.tables[name])[:_IN_A_FOREST]
    if rows.empty:
        return None
    if name == "group_colocalisation":
        features = [f"{a} around {b}" for a, b in rows[["a", "b"]].to_numpy()]
    else:
        features = list(rows["feature" if name == "model" else "effect"])
        spreads = result.image_features.values[features].std().to_numpy()
        rows = rows.assign(**{c: rows[c] / spreads for c in ("estimate", "ci_low", "ci_high")})
    if name == "model":
        terms, contrasts = rows["term"], rows["contrast"]
    else:
        terms, contrasts = rows["column"], rows["first"] + " − " + rows["second"]
    figure, ax, bottom = _above_and_below(len(rows), 3)
    several = contrasts.nunique() > 1
    names = [f"{f}: {c}" if several else f for f, c in zip(features, contrasts, strict=True)]
    forest_plot(rows, names, fdr=FDR, ax=ax)
    ax.set_xlabel("Estimate" if several else literal(contrasts.iloc[0]), size=9)
    drawn = list(dict.fromkeys(zip(features, terms, strict=True)))[:_AS_POINTS]
    for place, (feature, term) in enumerate(drawn, start=1):
        _points(result, feature, term, bottom.add_subplot(1, _AS_POINTS, place))
    return figure


def _points(result: Analysis, feature: str, term: str, ax: Any) -> None:
    """A feature against a term's variables, with those within patients varying fastest."""
    images, values = result.columns.images, result.image_features.values[feature]
    names = [term] if term in images else [name for name in images if name in term]
    design = images[sorted(names, key=lambda name: name in result.columns.within)].dropna()
    values, patients = values[design.index], images.loc[design.index, "patient"]
    groups = design.groupby(list(design), observed=True)
    if groups.ngroups <= _MOST_GROUPS_DRAWN:
        titles = ["\n".join(map(str, np.atleast_1d(key))) for key in groups.size().index]
        labels = pd.Categorical.from_codes(groups.ngroup(), titles)
        patient_points(values.to_numpy(), labels, patients.to_numpy(), ax=ax)
    else:
        across = design.loc[:, design.nunique().idxmax()]
        means = values.groupby([patients, across], observed=True).mean()
        ax.scatter(means.index.get_level_values(1), means, 14, linewidths=0)
        ax.spines[["top", "right"]].set_visible(False)
        ax.set_xlabel(literal(across.name, NAME_WIDTH), size=8)
    title = literal(feature, 2 * NAME_WIDTH).replace(" around ", "\naround ")
    ax.set_title(title.replace("density of ", "density of\n"), size=9)
    ax.set_ylabel("log₂ fold" if " around " in feature else "", size=8)
    ax.tick_params(labelsize=8)


def _survival(result: Analysis) -> Figure | None:
    rows = strongest_first(result.tables["survival"])[:_IN_A_FOREST]
    if rows.empty:
        return None
    names = rows["feature"] + ": " + rows["occasion"] if "occasion" in rows else rows["feature"]
    figure, ax, bottom = _above_and_below(len(rows), 4)
    forest_plot(rows, list(names), fdr=FDR, ax=ax)
    best = rows.iloc[0]
    values = occasions(result)[best.get("occasion", "")].by_patient()[best["feature"]].dropna()
    outcome = result.columns.patients[list(result.columns.survival or ())].dropna()
    outcome, values = outcome.align(values, join="inner", axis=0)
    halves = np.where(values > values.median(), "above the median", "the rest")
    ax = kaplan_meier(outcome.iloc[:, 0], outcome.iloc[:, 1], halves, ax=bottom.add_subplot())
    ax.set_title(literal(names.iloc[0]), size=10)  # in place of a p-value that choosing flatters
    return figure


OUTCOME_FIGURES: dict[str, Callable[[Analysis], Figure | None]] = {
    "group_abundance": partial(_comparisons, "group_abundance"),
    "group_colocalisation": partial(_comparisons, "group_colocalisation"),
    "model": partial(_comparisons, "model"),
    "survival": _survival,
}
