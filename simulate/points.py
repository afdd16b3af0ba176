"""What every point-pattern simulator shares."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from ..tissue.arrays import Floats, Ints
from ..tissue.cells import Cells
from ..tissue.samples import ONLY_SAMPLE
from ..tissue.spatial.windows import Bounds, Window

DEFAULT_WINDOW = (0.0, 0.0, 800.0, 800.0)
BACKGROUND = "other"
MAX_POINTS = 100_000_000


def grown(window: Window, margin: float) -> Bounds:
    """The window's bounding box with a margin on every side."""
    xmin, ymin, xmax, ymax = window.bounds
    return xmin - margin, ymin - margin, xmax + margin, ymax + margin


def box_area(bounds: Bounds) -> float:
    """The area of (xmin, ymin, xmax, ymax)."""
    return (bounds[2] - bounds[0]) * (bounds[3] - bounds[1])


def check_size(count: float, what: str = "points") -> None:
    """Refuse a simulation that would not fit in memory."""
    if not count <= MAX_POINTS:
        raise ValueError(
            f"This needs about {count:.3g} {what}, and the limit is {MAX_POINTS:,}. Check that "
            "lengths and intensities (cells per unit area) are in the unit of the window."
        )


def uniform_points(bounds: Bounds, n: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """n independent uniform points in a box."""
    return rng.uniform(bounds[0], bounds[2], n), rng.uniform(bounds[1], bounds[3], n)


def poisson_points(
    bounds: Bounds, intensity: float, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """A uniform Poisson pattern in a box."""
    expected = intensity * box_area(bounds)
    check_size(expected)
    return uniform_points(bounds, rng.poisson(expected), rng)


def image_in(
    window: Window,
    x: Floats,
    y: Floats,
    types: tuple[Hashable, ...],
    truth: Mapping[str, Any],
    type_codes: Ints | None = None,
) -> Cells:
    """One image of the points that fall in a window."""
    inside = window.contains(x, y)
    if not inside.all():
        x, y = x[inside], y[inside]
        type_codes = None if type_codes is None else type_codes[inside]
    zeros = np.zeros(len(x), np.int64)
    codes = zeros if type_codes is None else type_codes
    return Cells(x, y, codes, types, zeros, {ONLY_SAMPLE: window}, truth=truth)
