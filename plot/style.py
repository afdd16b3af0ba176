"""What the figures share."""

from typing import Any

from matplotlib.axes import Axes

# Okabe and Ito's colours, which readers with colour blindness can tell apart.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999933")
GREY = "#C8C8C8"
INK = "#444444"


def colour(place: int) -> str:
    """The colour for the nth series."""
    return _COLOURS[place % len(_COLOURS)]


def literal(text: object) -> str:
    """Users' text, safe from being read as mathematics."""
    return str(text).replace("$", r"\$")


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
        names = [literal(name) for name in handles]
        ax.legend(list(handles.values()), names, frameon=False, fontsize="small", **options)
