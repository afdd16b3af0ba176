"""Figures of level and power."""

from collections.abc import Collection

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter
from numpy.typing import ArrayLike
from scipy import special

from .style import GREY, INK, axes, colour, heatmap, legend
from .text import in_any_script, literal


@in_any_script
def power_curves(
    summary: pd.DataFrame,
    x: str,
    *,
    reference: float | None = None,
    invalid: Collection[str] = (),
    ax: Axes | None = None,
) -> Axes:
    """Each method's rejection rate against one grid column, with its 95% interval.

    `summary` holds rows of `Study.summary()`, one for each method and value of `x`. A line is
    drawn at `reference`, and methods named in `invalid` are dashed. A test of one patient is about
    their images alone, which is another question, so no line joins `n_patients=1` to the rest.
    """
    if summary.duplicated([x, "method"]).any():
        raise ValueError(f"summary has several rows for one method and {x}. Select one setting.")
    ax, handles = axes(ax), {}
    for place, (method, rows) in enumerate(summary.groupby("method", sort=False)):
        rows = rows.sort_values(x)
        name = f"{method} (too many false positives)" if method in invalid else method
        alone = (rows[x] == 1) & (x == "n_patients")
        for _, part in rows.groupby(alone):
            band = part["ci_low"], part["ci_high"]
            ax.fill_between(part[x], *band, color=colour(place), alpha=0.13, linewidth=0)
            (handles[name],) = ax.plot(
                part[x],
                part["rejection_rate"],
                "--o" if method in invalid else "-o",
                color=colour(place),
                linewidth=2.2 if place == 0 else 1.3,
                markersize=4,
                zorder=3 if place == 0 else 2,
            )
    if reference is not None:
        ax.axhline(reference, color=INK, linewidth=0.8, linestyle=":")
    if summary[x].nunique() <= 8:
        ax.set_xticks(summary[x].unique())
    ax.set(xlabel=literal(x), ylabel="Rejection rate", ylim=(-0.02, 1.02))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    legend(ax, handles)
    return ax


@in_any_script
def pvalue_qq(pvalues: ArrayLike, *, series: int = 0, ax: Axes | None = None) -> Axes:
    """Null p-values against uniform ones, on −log₁₀ scales, with a pointwise 95% band.

    Points above the band are too small: the test is liberal. Those past the top are triangles.
    """
    ax, values = axes(ax), np.asarray(pvalues, float)
    values = np.sort(values[~np.isnan(values)])
    rank, n = np.arange(1, len(values) + 1), len(values)
    expected, top = -np.log10(rank / (n + 1)), np.log10(n + 1) + 1.5
    band = -np.log10(special.betaincinv(rank, n + 1 - rank, [[0.025], [0.975]]))
    ax.fill_between(expected, band[0], band[1], color=GREY, alpha=0.6, linewidth=0)
    ax.axline((0, 0), slope=1, color=INK, linewidth=0.8)
    seen = -np.log10(np.maximum(values, 10**-top))
    for shown, marker in ((seen < top - 1e-9, "o"), (seen >= top - 1e-9, "^")):
        ax.plot(
            expected[shown],
            seen[shown],
            marker,
            color=colour(series),
            markersize=3,
            rasterized=True,
        )
    ax.set(xlabel="Expected −log₁₀ p", ylabel="Observed −log₁₀ p", ylim=(-0.05, top + 0.15))
    return ax


@in_any_script
def power_surface(summary: pd.DataFrame, x: str, y: str, *, ax: Axes | None = None) -> Axes:
    """One method's rejection (or detection) rate over two grid columns."""
    if summary.duplicated([x, y]).any():
        raise ValueError(f"summary has several rows for one {x} and {y}. Select one method.")
    rates = 100 * summary.pivot(index=y, columns=x, values="rejection_rate").iloc[::-1]
    ax = heatmap(rates, "Power (%)", limits=(0, 100), ax=ax)
    for (row, column), rate in np.ndenumerate(rates.to_numpy()):
        shade = "white" if rate > 60 else "black"
        ax.text(column, row, f"{rate:.0f}", ha="center", va="center", color=shade, size=9)
    ax.set(xlabel=literal(x), ylabel=literal(y))
    return ax


@in_any_script
def estimate_curves(summary: pd.DataFrame, x: str, *, ax: Axes | None = None) -> Axes:
    """Each method's mean estimate against one grid column, with bars of one standard deviation."""
    ax, handles = axes(ax), {}
    for place, (method, rows) in enumerate(summary.groupby("method", sort=False)):
        rows = rows.sort_values(x)
        handles[method] = ax.errorbar(
            rows[x], rows["estimate"], rows["empirical_se"], marker="o", color=colour(place)
        )
    if summary[x].min() > 0 and summary[x].max() > 30 * summary[x].min():
        ax.set_xscale("log")
    ax.set(xlabel=literal(x), ylabel="Mean estimate")
    legend(ax, handles)
    return ax
