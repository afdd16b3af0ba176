"""Figures of functions of distance."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import TwoSlopeNorm

from ..methods.pair_correlation.curves import Curve
from ..methods.pair_correlation.envelopes import EnvelopeResult
from ..methods.pair_correlation.local import CorrelationMap
from ..tissue.arrays import Floats
from .style import GREY, INK, axes, colour, legend
from .text import in_any_script


@in_any_script
def curve(
    found: Curve,
    *,
    targets: Sequence[float] | None = None,
    band: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """A function against its value by chance, with a cohort's bootstrap band.

    For a wPCF, the slices nearest to some `targets`; by default five across their range.
    """
    if len(found.targets) > 1:
        raise ValueError("A wPCF of two marks has no single slice. Plot a part of its values.")
    ax, x, handles = axes(ax), _middles(found), {}
    limits = found.band(rng=0) if band and len(found.numerators) > 1 else None
    slices: dict[str, Any] = {"": ...}
    if found.targets:
        levels = found.targets[0]
        chosen = np.linspace(levels.min(), levels.max(), 5) if targets is None else targets
        slices = {
            f"mark {levels[i]:g}": (..., i) for i in (abs(levels - t).argmin() for t in chosen)
        }
    for place, (name, part) in enumerate(slices.items()):
        (handles[name],) = ax.plot(x, found.values[part], color=colour(place))
        if limits is not None:
            ax.fill_between(
                x, limits[0][part], limits[1][part], color=colour(place), alpha=0.2, linewidth=0
            )
    if found.name != "mark variogram":
        ax.plot(x, {"K": np.pi * x**2, "L": x}.get(found.name, np.ones(len(x))), ":", color=INK)
    ax.set(xlabel="Distance", ylabel=found.name)
    legend(ax, handles if found.targets else {})
    return ax


@in_any_script
def envelope(result: EnvelopeResult, *, ax: Axes | None = None) -> Axes:
    """The observed curve in its simultaneous band; for a wPCF, dots on its heatmap."""
    found, title = result.curve, f"Global p = {result.pvalue:.2g}"
    if found.targets:
        ax, (rows, columns) = wpcf_heatmap(found, ax=ax), np.nonzero(result.outside)
        ax.plot(_middles(found)[rows], found.targets[0][columns], "k.", markersize=3)
        ax.set_title(f"{title}; dots are outside the band", size=10)
        return ax
    ax, x = axes(ax), _middles(found)
    (line,) = ax.plot(x, result.observed, color=colour(0))
    shown = np.concatenate([result.observed, result.lower, result.upper, [0]])
    ends = shown[np.isfinite(shown)].min(), shown[np.isfinite(shown)].max()
    band = ax.fill_between(
        x, result.lower.clip(*ends), result.upper.clip(*ends), color=GREY, linewidth=0
    )
    (dots,) = ax.plot(
        x[result.outside], result.observed[result.outside], "o", color=colour(1), markersize=4
    )
    scale = found.name if result.method == "labels" else f"Shift score for {found.name}"
    ax.set(xlabel="Distance", ylabel="t-ratio" if result.about == "patients" else scale)
    ax.set_title(title, size=10)
    legend(ax, {"observed": line, f"{1 - result.alpha:.0%} global band": band, "outside it": dots})
    return ax


@in_any_script
def wpcf_heatmap(found: Curve, *, ax: Axes | None = None) -> Axes:
    """A wPCF of one mark: red above 1, blue below, and grey where no cell has weight."""
    if len(found.targets) != 1:
        raise ValueError("This needs the result of wpcf with one mark.")
    return surface(_middles(found), found.targets[0], found.values, ax)


def surface(radii: Floats, targets: Floats, values: Floats, ax: Axes | None) -> Axes:
    """A heatmap of radii × targets, about 1."""
    ax, known = axes(ax), values[np.isfinite(values)]
    top = max(2.0, float(np.quantile(known, 0.99))) if len(known) else 2.0
    colours = colormaps["RdBu_r"].with_extremes(bad=GREY)
    mesh = ax.pcolormesh(
        radii, targets, values.T, cmap=colours, norm=TwoSlopeNorm(1, 0, top), rasterized=True
    )
    ax.figure.colorbar(
        mesh, ax=ax, label="wPCF", extend="max", ticks=[0, 0.5, 1, round((1 + top) / 2, 1)]
    )
    ax.set(xlabel="Distance", ylabel="Target mark")
    return ax


@in_any_script
def correlation_map(found: CorrelationMap, *, ax: Axes | None = None) -> Axes:
    """A topographical correlation map: red where the types gather, blue where they part."""
    ax, (xmin, ymin, xmax, ymax), top = axes(ax), found.bounds, np.abs(found.values).max() or 1
    picture = ax.imshow(
        found.values, "RdBu_r", vmin=-top, vmax=top, origin="lower", extent=(xmin, xmax, ymin, ymax)
    )
    ax.figure.colorbar(picture, ax=ax, shrink=0.7, label="Local correlation")
    return ax


def _middles(found: Curve) -> Floats:
    return found.radii + (found.width or 0) / 2
