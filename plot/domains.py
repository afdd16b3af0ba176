"""Figures of domains and of survival."""

import itertools
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ..methods.survival.logrank import logrank_test, sort_patients
from ..tissue.convert import CellsLike, relabelled
from ..tissue.groups import as_groups
from ..tissue.labelled import matched
from .style import INK, axes, colour
from .text import NAME_WIDTH, in_any_script, literal
from .tissue import tissue_map


@in_any_script
def domain_map(
    cells: CellsLike, labels: Any, *, sample: Hashable | None = None, ax: Axes | None = None
) -> Axes:
    """One image coloured by labels: a column's name, or one for each cell."""
    tissue = relabelled(cells, labels)
    return tissue_map(tissue, types=tissue.types, sample=sample, ax=ax)


@in_any_script
def contact_network(contacts: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """The table of `contacts` on a circle. A line's width shows the number of contacts, and its
    label their log fold change; red is more than by chance, and blue fewer."""
    ax, table = axes(ax), contacts.set_index(["a", "b"])
    names = list(contacts["a"].unique())
    places = np.exp(2j * np.pi * (0.25 - np.arange(len(names)) / len(names)))
    most = contacts.loc[contacts["a"] != contacts["b"], "observed"].max()
    for (a, start), (b, end) in itertools.combinations(zip(names, places, strict=True), 2):
        count, change = table.loc[(a, b), ["observed", "log_fold_change"]]
        if count > 0:
            shade, middle = colour(1 if change > 0 else 5), 0.55 * start + 0.45 * end
            ax.plot(
                [start.real, end.real],
                [start.imag, end.imag],
                color=shade,
                linewidth=0.3 + 8 * count / most,
            )
            if len(names) <= 8:
                box = {"facecolor": "white", "edgecolor": "none", "pad": 1}
                ax.text(
                    middle.real,
                    middle.imag,
                    f"{change:+.1f}",
                    size=8,
                    ha="center",
                    va="center",
                    bbox=box,
                )
    for number, (name, place) in enumerate(zip(names, places, strict=True)):
        ax.plot(
            place.real, place.imag, "o", color=colour(number), markersize=16, markeredgecolor=INK
        )
        ax.text(
            1.2 * place.real,
            1.2 * place.imag,
            literal(name, NAME_WIDTH),
            ha="left" if place.real > 0.1 else "right" if place.real < -0.1 else "center",
            va="center",
        )
    ax.set(xlim=(-1.9, 1.9), ylim=(-1.35, 1.35), aspect="equal")
    ax.set_axis_off()
    return ax


@in_any_script
def kaplan_meier(time: Any, event: Any, group: Any, *, ax: Axes | None = None) -> Axes:
    """Each group's survival curve with its 95% band, the numbers at risk and the log-rank p."""
    from lifelines import KaplanMeierFitter

    time, event, group = matched(time=time, event=event, group=group)
    test, ax = logrank_test(time, event, group, rng=0), axes(ax)
    data, order = sort_patients(time, event, None, None, "logrank")
    groups = as_groups(pd.Series(group), "group").array[order]
    table = pd.DataFrame({"time": data.time, "event": data.event, "group": groups})
    for place, (name, rows) in enumerate(table.groupby("group", observed=True)):
        fit = KaplanMeierFitter(label=literal(name, NAME_WIDTH)).fit(rows["time"], rows["event"])
        fit.plot_survival_function(
            ax=ax, color=colour(place), show_censors=True, censor_styles={"ms": 5}
        )
    ax.set(xlabel="Time", ylabel="Survival", ylim=(0, 1.02), xlim=(0, table["time"].max()))
    ax.set_title(f"Log-rank p = {test.pvalue:.2g}", size=10)
    ax.legend(frameon=False)
    # lifelines has such a table, but not in the last release that allows pandas 3.
    ticks = [tick for tick in ax.get_xticks() if 0 <= tick <= table["time"].max()]
    below: dict[str, Any] = {
        "xycoords": ax.get_xaxis_transform(),
        "textcoords": "offset points",
        "va": "top",
    }
    ax.annotate("At risk", (0, 0), (-14, -36), ha="right", size=9, **below)
    for place, (_, times) in enumerate(table.groupby("group", observed=True)["time"]):
        style = {"ha": "center", "size": 9, "color": colour(place), **below}
        for tick in ticks:
            ax.annotate(str((times >= tick).sum()), (tick, 0), (0, -36 - 12 * place), **style)
    return ax
