"""The HTML report of a power study."""

import math
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ..tissue.cells import Cells
from ..validation.performance import highest_valid_rate
from ..validation.power import PowerStudy
from . import power_tables
from .html import embedded, render
from .power import estimate_curves, power_curves, power_surface, pvalue_qq
from .text import literal
from .tissue import commonest_types, tissue_map

_PANELS_ACROSS = 4
_MOST_SETTINGS = 12


def power_report(result: PowerStudy) -> str:
    """One page, with no outside files: the answer, curves, tables, QQ plots and the method."""
    examples = _examples(result)
    return render(
        "power.html",
        plan=result.plan,
        study=result.study,
        answer=result.answer(),
        liberal=result.liberal_methods(),
        highest_rate=highest_valid_rate(result.plan.alpha, result.plan.replicates),
        curves=_curves(result),
        surface=_surface(result),
        estimate_curves=_estimates(result),
        most_settings=_MOST_SETTINGS,
        rates=power_tables.rates_table(result, intervals=True),
        designs=power_tables.designs_table(result),
        estimates=power_tables.estimates_table(result),
        failures=power_tables.failures_table(result),
        tissues=_tissues(result, examples),
        qq=_qq(result),
        nulls=result.nulls(),
    )


def _panels(n: int, height: float = 3.0, width: float = 2.6) -> tuple[Figure, list[Any]]:
    across = min(n, _PANELS_ACROSS)
    down = math.ceil(n / across)
    figure = Figure(figsize=(max(width * across, 7), height * down), layout="constrained")
    return figure, [figure.add_subplot(down, across, place + 1) for place in range(n)]


def _curves(result: PowerStudy) -> list[tuple[str, str]]:
    """For each setting: the null's panel, then a panel for each effect."""
    plan, table = result.plan, result.table
    table = table[table["method"].isin(table.dropna(subset="rejection_rate")["method"])]
    x = plan.size or plan.effect
    if x is None or table.empty:
        return []
    figures = []
    groups = (
        table.groupby(plan.settings, sort=False, dropna=False) if plan.settings else [((), table)]
    )
    for values, rows in list(groups)[:_MOST_SETTINGS]:
        parts: list[tuple[Any, pd.DataFrame]] = [(None, rows)]
        if plan.size and plan.effect:
            parts = sorted(rows.groupby(plan.effect), key=lambda part: abs(part[0]))
        figure, panels = _panels(len(parts), 3.3)
        for place, (ax, (effect, part)) in enumerate(zip(panels, parts, strict=True)):
            reference = plan.alpha if effect == 0 else plan.target_power
            power_curves(part, x, reference=reference, invalid=result.liberal_methods(), ax=ax)
            ax.set(
                xlabel=literal(plan.label(x)), ylabel="" if place else "Studies with a detection"
            )
            if effect is not None:
                title = f"Power\n{plan.label(plan.effect or '')} {effect:g}"
                ax.set_title(literal(title if effect else "False positives\nno effect"), size=10)
            names = [text.get_text() for text in ax.get_legend().get_texts()]
            handles = ax.get_legend().legend_handles
            ax.get_legend().remove()
        figure.legend(handles, names, loc="outside lower center", ncols=4, frameon=False)
        setting = plan.describe(dict(zip(plan.settings, values, strict=True)))
        figures.append((setting, embedded(figure)))
    return figures


def _surface(result: PowerStudy) -> str | None:
    """Where no null stands beside the effects, as for recovery, a surface reads better."""
    plan, table = result.plan, result.table.dropna(subset="rejection_rate")
    if (
        not (plan.size and plan.effect)
        or plan.settings
        or table.empty
        or (table[plan.effect] == 0).any()
    ):
        return None
    groups = list(table.groupby("method", sort=False))
    figure, panels = _panels(len(groups), width=3.5)
    for ax, (method, rows) in zip(panels, groups, strict=True):
        power_surface(rows, plan.size, plan.effect, ax=ax)
        ax.set(xlabel=literal(plan.label(plan.size)), ylabel=literal(plan.label(plan.effect)))
        ax.set_title(literal(method), size=10)
    return embedded(figure)


def _estimates(result: PowerStudy) -> str | None:
    plan, table = result.plan, power_tables.only_estimates(result)
    if table.empty or not (x := plan.size or plan.effect):
        return None
    others = [name for name in plan.grid if name != x]
    groups = list(table.groupby(others, sort=False, dropna=False)) if others else [((), table)]
    figure, panels = _panels(min(len(groups), _MOST_SETTINGS))
    for ax, (values, rows) in zip(panels, groups, strict=False):
        estimate_curves(rows, x, ax=ax).set_xlabel(literal(plan.label(x)))
        ax.set_title(literal(plan.describe(dict(zip(others, values, strict=True)))), size=10)
    return embedded(figure)


def _examples(result: PowerStudy) -> list[tuple[str, Any]]:
    """The first dataset under the weakest effect and under the strongest."""
    plan, conditions = result.plan, result.study.conditions
    ordered = sorted(conditions, key=lambda each: abs(each[plan.effect]) if plan.effect else 0)
    chosen = [ordered[0]]
    if plan.effect and ordered[-1][plan.effect] != ordered[0][plan.effect]:
        chosen.append({**ordered[0], plan.effect: ordered[-1][plan.effect]})
    examples = []
    for condition in chosen:
        shown = {name: value for name, value in condition.items() if name != plan.size}
        examples.append((plan.describe(shown), result.example(condition)))
    return examples


def _tissues(result: PowerStudy, examples: list[tuple[str, Any]]) -> str | None:
    tissues = [(title, data) for title, data in examples if isinstance(data, Cells) and len(data)]
    if not tissues:
        return None
    figure, panels = _panels(len(tissues), 4.4)
    planted = tissues[-1][1].truth.get("planted", ())
    types = [effect[role] for effect in planted[:1] for role in "ab" if role in effect]
    types = types or commonest_types(tissues[-1][1])
    for ax, (title, cells) in zip(panels, tissues, strict=True):
        tissue_map(cells, types=[name for name in types if name in cells.types], ax=ax)
        ax.set_title(literal(title), size=10)
        ax.tick_params(labelsize=8)
    return embedded(figure)


def _qq(result: PowerStudy) -> str | None:
    plan, rows = result.plan, result.study.replicates
    if plan.effect is None:
        return None
    groups = list(
        rows[rows[plan.effect] == 0].dropna(subset="pvalue").groupby("method", sort=False)
    )
    if not groups:
        return None
    figure, panels = _panels(len(groups), 2.7)
    for place, (ax, (method, group)) in enumerate(zip(panels, groups, strict=True)):
        pvalue_qq(np.asarray(group["pvalue"]), series=place, ax=ax)
        ax.set_title(literal(method), size=10)
        if place % _PANELS_ACROSS:
            ax.set_ylabel("")
    return embedded(figure)
