"""Figures of patients' features and their effects."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ..tissue import checks
from ..tissue.groups import as_groups
from ..tissue.labelled import matched
from .style import GREY, INK, axes, colour
from .text import in_any_script, labels, literal

_MOST_ROWS = 60
_JITTER = 0.16
_GOLDEN = (5**0.5 - 1) / 2


@in_any_script
def forest_plot(
    table: pd.DataFrame,
    names: Sequence[str] | None = None,
    *,
    fdr: float = 0.05,
    ax: Axes | None = None,
) -> Axes:
    """Each row's estimate and interval, filled where q ≤ `fdr`.

    Parameters
    ----------
    table
        At most 60 rows, with `ci_low`, `ci_high`, `qvalue`, and `estimate` or `hazard_ratio`.
    names
        A name for each row. The default is the first column, or "a around b".
    fdr
        The false discovery rate.
    ax
        Where to draw.

    Returns
    -------
    Axes
        Hazard ratios are on a logarithmic scale. An interval with no end runs to the edge.
    """
    checks.whole("The number of rows", len(table), 1, _MOST_ROWS)
    value = "hazard_ratio" if "hazard_ratio" in table else "estimate"
    for column in (value, "ci_low", "ci_high", "qvalue"):
        checks.one_of("The column", column, table.columns)
    if names is None and list(table.columns[:2]) == ["a", "b"]:
        names = [f"{a} around {b}" for a, b in table[["a", "b"]].to_numpy()]
    ax, rows = axes(ax), np.arange(len(table))
    none = float(value == "hazard_ratio")
    ax.set_xscale("log" if none else "linear")
    ax.axvline(none, color=GREY, linewidth=1)
    ends = table[["ci_low", "ci_high"]].to_numpy(float)
    drawn = np.append(ends, table[value])
    drawn = np.append(drawn[np.isfinite(drawn) & ((drawn > 0) | (not none))], none)
    ax.hlines(rows, *ends.clip(drawn.min(), drawn.max()).T, color=colour(0), linewidth=1.3)
    faces = np.where(table["qvalue"] <= fdr, colour(0), "white")
    ax.scatter(table[value], rows, 28, faces, edgecolors=colour(0), zorder=3)
    shown = [literal(name, 60) for name in (table.iloc[:, 0] if names is None else names)]
    ax.set_yticks(rows, shown, size=8)
    ax.set(ylim=(len(table) - 0.5, -0.5), xlabel=value.replace("_", " ").capitalize())
    if none:
        ax.xaxis.set_major_formatter("{x:g}")
        ax.xaxis.set_minor_formatter("{x:g}" if drawn.max() < 10 * drawn.min() else "")
    ax.tick_params(axis="x", which="both", labelsize=8)
    return ax


@in_any_script
def patient_points(values: Any, group: Any, patient: Any, *, ax: Axes | None = None) -> Axes:
    """A point for each patient in each group, with the groups' means.

    Parameters
    ----------
    values, group, patient
        One of each for every image. A patient's images in one group are averaged, and a patient
        who is in several groups has their points joined.
    ax
        Where to draw.

    Returns
    -------
    Axes
        Groups are in the order of their declared categories, or else sorted.
    """
    values, group, patient = matched(values=values, group=group, patient=patient)
    groups = as_groups(pd.Series(group), "group").array
    rows = pd.Series(checks.numbers("values", values, (1,), missing=True))
    means = rows.groupby([pd.factorize(np.asarray(patient))[0], groups.codes]).mean().unstack()
    means = means.reindex(columns=range(len(groups.categories)))
    offsets = _JITTER * (2 * (np.arange(len(means)) * _GOLDEN % 1) - 1)
    across = np.arange(means.shape[1]) + offsets[:, None]
    ax = axes(ax)
    ax.plot(across.T, means.to_numpy().T, color=GREY, linewidth=0.7, zorder=1)
    for place, own in means.items():
        ax.scatter(across[:, place], own, 14, colour(place), linewidths=0, zorder=2)
        ax.hlines(own.mean(), place - 0.3, place + 0.3, color=INK, linewidth=1.5, zorder=3)
    ax.set_xticks(range(means.shape[1]), labels(groups.categories))
    ax.set_xlim(-0.5, means.shape[1] - 0.5)
    return ax
