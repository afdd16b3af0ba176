"""Pictures of tissue."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from ..tissue.cells import Cells
from ..tissue.convert import CellsLike, in_a_plane
from .style import GREY, axes, colour, legend
from .text import in_any_script

_MOST_TYPES = 8


def one_image(cells: CellsLike, sample: Hashable | None) -> Cells:
    """The named image, or the first."""
    tissue = in_a_plane(cells, marks=())
    return tissue.image(tissue.samples[0] if sample is None else sample)


def commonest_types(cells: Cells) -> list[Hashable]:
    """As many types as there are colours."""
    order = np.argsort(-np.bincount(cells.type_codes), kind="stable")
    return [cells.types[code] for code in order[:_MOST_TYPES]]


def dot_size(n_cells: int) -> float:
    """A diameter in points at which an image's cells nearly touch."""
    return float(np.clip(150 / np.sqrt(max(n_cells, 1)), 0.3, 6))


@in_any_script
def tissue_map(
    cells: CellsLike,
    *,
    types: Sequence[Hashable] | None = None,
    sample: Hashable | None = None,
    ax: Axes | None = None,
) -> Axes:
    """One image (the first, by default) with some types in colour and all other cells in grey.

    By default the eight commonest types are coloured.
    """
    cells = in_a_plane(cells, marks=())
    image, ax = one_image(cells, sample), axes(ax)
    if types is None:
        types = commonest_types(cells)
    size = dot_size(len(image))
    dots: dict[str, Any] = {
        "marker": "o",
        "linestyle": "",
        "markeredgewidth": 0,
        "rasterized": True,
    }
    ax.plot(image.x, image.y, color=GREY, markersize=size * 0.85, **dots)
    handles = {}
    for place, name in enumerate(types):
        own = image.is_type(name)
        (handles[name],) = ax.plot(
            image.x[own], image.y[own], color=colour(place), markersize=size, **dots
        )
    ax.set_aspect("equal")
    ax.margins(0.01)
    legend(
        ax, handles, loc="upper center", bbox_to_anchor=(0.5, -0.08), ncols=2, markerscale=6 / size
    )
    return ax
