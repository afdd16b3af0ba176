"""The HTML report of one audit, or of many."""

import itertools
from collections.abc import Sequence

from matplotlib.figure import Figure

from ..validation.auditing.battery import Audit
from . import audits as parts
from .html import embedded, render
from .power import pvalue_qq
from .text import literal

_PANELS_ACROSS = 4


def audit_report(audits: Audit | Sequence[Audit]) -> str:
    """One page, with no outside files: verdicts, rates, and what each scenario is."""
    every = [audits] if isinstance(audits, Audit) else list(audits)
    first, alone = every[0], len(every) == 1
    height = 0.27 * first.table["n"].count() if alone else 0.22 * len(every)
    figure = Figure(figsize=(8, 1 + height), layout="constrained")
    if alone:
        parts.audit_rates(first, ax=figure.add_subplot())
    else:
        parts.scoreboard(every, axs=figure.subplots(1, 2, sharey=True))
    kinds = [list(group) for _, group in itertools.groupby(every, lambda audit: audit.kind)]
    return render(
        "audit.html",
        audits=every,
        figure=embedded(figure),
        qq=_qq(first) if alone else None,
        replicates=int((first.table["n"] + first.table["n_failed"]).max()),
        sections=[
            (own, [parts.findings_table(first)] if alone else parts.scores_tables(own))
            for own in kinds
        ],
    )


def _qq(audit: Audit) -> str:
    rows = audit.study.replicates
    rows = rows[rows["method"] == audit.name]
    names = list(audit.table.loc[audit.table["check"] == "level", "scenario"])
    down = -(-len(names) // _PANELS_ACROSS)
    figure = Figure(figsize=(9, 2.3 * down), layout="constrained")
    for place, name in enumerate(names):
        ax = figure.add_subplot(down, _PANELS_ACROSS, place + 1)
        pvalue_qq(rows.loc[rows["scenario"] == name, "pvalue"], ax=ax)
        ax.set_title(literal(name), size=10)
        if place % _PANELS_ACROSS:
            ax.set_ylabel("")
    return embedded(figure)
