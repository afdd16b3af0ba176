"""What the figures share."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_hex

from .text import labels, literal

# Okabe and Ito's colours, which readers with colour blindness can tell apart.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999933")
GREY = "#C8C8C8"
INK = "#444444"


def colour(place: int) -> str:
    """The colour for the nth series."""
    if place < len(_COLOURS):
        return _COLOURS[place]
    return to_hex(colormaps["tab20b"](7 * place % 20))


def axes(ax: Axes | None) -> Axes:
    """The given axes or new ones, without the box."""
    if ax is None:
        from matplotlib import pyplot

        _, ax = pyplot.subplots(layout="constrained")
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def legend(ax: Axes, handles: dict[Any, Any], **options: Any) -> None:
    """A legend that also shows names that start with an underscore."""
    if handles:
        names = labels(handles)
        ax.legend(list(handles.values()), names, frameon=False, fontsize="small", **options)


def heatmap(
    values: pd.DataFrame,
    label: str,
    *,
    dots: pd.DataFrame | None = None,
    limits: tuple[float, float] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """A labelled table of colours, about zero unless `limits` are given. NaN is grey."""
    ax, matrix = axes(ax), values.to_numpy(float)
    extreme = np.abs(matrix[np.isfinite(matrix)]).max(initial=1e-12)
    low, high = limits or (-extreme, extreme)
    colours = colormaps["Blues" if limits else "RdBu_r"].with_extremes(bad=GREY)
    picture = ax.imshow(np.clip(matrix, low, high), colours, vmin=low, vmax=high, aspect="auto")
    size = float(np.clip(260 / max(matrix.shape), 3, 9))
    ax.set_yticks(range(len(values)), labels(values.index), size=size)
    slanted = max(len(str(name)) for name in values.columns) > 4
    slant: dict[str, Any] = (
        {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if slanted else {}
    )
    ax.set_xticks(range(values.shape[1]), labels(values.columns), size=size, **slant)
    ax.spines[:].set_visible(False)
    if dots is not None:
        rows, columns = np.nonzero(dots.to_numpy(bool))
        ax.scatter(columns, rows, size**2 / 4, "black", edgecolors="white", linewidths=0.4)
    ax.figure.colorbar(picture, ax=ax, shrink=0.7, label=literal(label))
    return ax
