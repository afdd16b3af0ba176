"""Figures and tables of audits."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from ..validation.auditing.battery import Audit
from .style import GREY, INK, axes, colour
from .tables import LIBERAL, TextTable, rate_text
from .text import in_any_script, literal

# Marks at 0% and 100% show whole. Left in the layout, an empty line would squeeze the axes flat.
_UNCLIPPED: dict[str, Any] = {"clip_on": False, "in_layout": False}


@in_any_script
def audit_rates(audit: Audit, *, ax: Axes | None = None) -> Axes:
    """Each scenario's rejection rate, with its 95% interval. Failures are orange."""
    ax, rows = axes(ax), audit.table[audit.table["check"] != "invariance"]
    for place, row in enumerate(rows.itertuples()):
        shade = colour(1) if not row.passed else colour(0 if row.check == "level" else 2)
        ax.plot([row.ci_low, row.ci_high], [place] * 2, color=shade)
        ax.plot(row.rejection_rate, place, "o", color=shade, **_UNCLIPPED)
    n_nulls = int((rows["check"] == "level").sum())
    ax.axhline(n_nulls - 0.5, color=GREY)
    for words, top in (("no effect: false positives", -0.3), ("an effect: power", n_nulls - 0.3)):
        ax.text(0.5, top, words, ha="center", va="top", color=INK, size=9, style="italic")
    _percent_axis(ax, [literal(name) for name in rows["scenario"]], audit.alpha)
    ax.set_xlabel("Replicates rejected")
    return ax


@in_any_script
def scoreboard(audits: Sequence[Audit], *, axs: Sequence[Axes] | None = None) -> Sequence[Axes]:
    """A row for each test: its false positives under each null, and its power in each alternative.

    Tests that pass are blue. A ring marks the null that a test was designed for.
    """
    if axs is None:
        from matplotlib import pyplot

        size = 8, 1 + 0.22 * len(audits)
        axs = pyplot.subplots(1, 2, figsize=size, sharey=True, layout="constrained")[1]
    names = [audit.name for audit in audits]
    labels = [a.name if names.count(a.name) == 1 else f"{a.name}: {a.kind}" for a in audits]
    titles = {"level": "False positives, in each null", "power": "Power, in each alternative"}
    for ax, (check, title) in zip(axs, titles.items(), strict=True):
        for place, audit in enumerate(audits):
            rows = audit.table[audit.table["check"] == check]
            rates, shade = rows["rejection_rate"].to_numpy(float), colour(0 if audit.passed else 1)
            style = {"color": shade, **_UNCLIPPED}
            ax.plot(np.sort(rates), np.full(len(rates), place), "-o", ms=3.5, lw=1, **style)
            own = rates[rows["scenario"] == audit.designed_for]
            ax.plot(own, [place] * len(own), "o", ms=8, mfc="none", mec=INK, **_UNCLIPPED)
            if place and audit.kind != audits[place - 1].kind:
                ax.axhline(place - 0.5, color=GREY, linewidth=0.6)
        _percent_axis(axes(ax), [literal(label) for label in labels], audits[0].alpha)
        ax.set_title(title, size=10)
    return axs


def _percent_axis(ax: Axes, names: list[str], alpha: float) -> None:
    ax.axvline(alpha, color=INK, linewidth=0.8, linestyle=":")
    ax.set_yticks(range(len(names)), names, size=9)
    ax.set(xlim=(0, 1), ylim=(len(names) - 0.5, -0.5))
    ax.xaxis.set_major_formatter(PercentFormatter(1))


def findings_table(audit: Audit) -> TextTable:
    """A row for each scenario and check of one test."""
    rows = []
    for row in audit.table.to_dict("records"):
        measured = row["check"] != "invariance"
        note = f"{row['n_failed']} gave no answer: {row['note']}" if measured else row["note"]
        verdict = row["verdict"] + f" {LIBERAL}" * (not row["passed"])
        rate = rate_text(row, True) if measured else ""
        rows.append([row["check"], row["scenario"], rate, verdict, note * bool(row["note"])])
    return TextTable(["check", "scenario", "rejected (95% interval)", "verdict", "note"], rows)


def scores_tables(audits: Sequence[Audit]) -> list[TextTable]:
    """For tests of one kind, false positives and power: a row a test, and a column a scenario."""
    tables = []
    for check, title in (("level", "false positives"), ("power", "power")):
        rows = []
        for audit in audits:
            rates = audit.table[audit.table["check"] == check].to_dict("records")
            cells = [
                rate_text(row, False).rstrip("%")
                + "*" * (row["scenario"] == audit.designed_for)
                + f" {LIBERAL}" * (not row["passed"])
                for row in rates
            ]
            rows.append([audit.name, *cells])
        tables.append(TextTable([f"{title}, %", *(row["scenario"] for row in rates)], rows))
    return tables


def verdicts_table(audits: Sequence[Audit]) -> TextTable:
    """A short row for each test."""
    rows = []
    for audit in audits:
        table = audit.table.set_index("scenario")
        level, power = (
            table.loc[table["check"] == c, "rejection_rate"] for c in ("level", "power")
        )
        own = f"{level[audit.designed_for]:.1%}" if audit.designed_for else ""
        verdict = "passes" if audit.passed else f"fails {LIBERAL}"
        span = f"{100 * power.min():.0f}–{power.max():.0%}"
        rows.append([str(audit.kind), audit.name, own, f"{level.max():.1%}", span, verdict])
    return TextTable(["kind", "test", "its own null", "worst null", "power", "verdict"], rows)
