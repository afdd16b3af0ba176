"""Figures for choosing a study's size."""

import math

from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from ..validation.design.pilot_fit import PilotFit
from ..validation.design.solver import Solution
from .style import GREY, INK, axes, colour, legend
from .text import in_any_script, literal


@in_any_script
def solution_curve(solution: Solution, *, ax: Axes | None = None) -> Axes:
    """The power at each value tried, the monotone curve, and the crossing's 95% interval."""
    ax, curve = axes(ax), solution.curve
    ax.vlines(curve["value"], curve["ci_low"], curve["ci_high"], color=colour(0), alpha=0.4)
    sizes = 8 + 60 * curve["n"] / curve["n"].max()
    handles: dict[str, object] = {
        "tried (larger with more replicates)": ax.scatter(
            curve["value"], curve["rejection_rate"], sizes, colour(0), zorder=3
        ),
        "monotone fit": ax.plot(curve["value"], curve["monotone"], color=INK, linewidth=1)[0],
    }
    if not math.isnan(solution.value):
        high = min(solution.ci_high, curve["value"].max())
        handles["solution"] = ax.axvspan(solution.ci_low, high, color=GREY, zorder=0)
    ax.axhline(solution.power, color=INK, linewidth=0.8, linestyle=":")
    ax.set(xlabel=literal(solution.name), ylabel="Power", ylim=(-0.02, 1.02))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    legend(ax, handles, loc="lower right")
    return ax


@in_any_script
def pilot_summaries(fit: PilotFit, *, ax: Axes | None = None) -> Axes:
    """Each type's clustering: the pilot's images as points, and the simulator's as a band.

    Both span 10% to 90% of the images. The legend compares the densities.
    """
    ax, handles = axes(ax), {}
    for place, (name, rows) in enumerate(fit.summaries.groupby("cell_type", sort=False)):
        density, rows, shade = rows.iloc[0], rows[1:], colour(place)
        x = rows["radius"] * (1 + 0.02 * place)  # so that bars do not hide one another
        ax.fill_between(
            x, rows["simulated_low"], rows["simulated_high"], color=shade, alpha=0.2, lw=0
        )
        ax.plot(x, rows["simulated"], color=shade, linewidth=1)
        ax.vlines(x, rows["pilot_low"], rows["pilot_high"], color=shade)
        label = f"{name}: density {density['pilot']:.2g}, simulated {density['simulated']:.2g}"
        (handles[label],) = ax.plot(x, rows["pilot"], "o", color=shade)
    ax.axhline(1, color=INK, linewidth=0.8, linestyle=":")
    ax.set(xlabel="Distance", ylabel="Clustering, K / πr²")
    ax.set_title("Points: the pilot. Lines and bands: the simulator", size=10)
    legend(ax, handles)
    return ax
