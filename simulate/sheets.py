"""Confluent sheets of cells, and the drawing of their types."""

import math
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from ..tissue import checks
from ..tissue.arrays import Array, Floats
from ..tissue.cells import Cells
from ..tissue.headers import MICRONS
from ..tissue.samples import ONLY_SAMPLE
from ..tissue.spatial.windows import Rectangle, Window
from .points import check_size

_JITTER = 0.25  # of the spacing, each way along each axis


def sheet(
    side: float, spacing: float, rng: np.random.Generator
) -> tuple[Floats, Floats, Rectangle]:
    """As many whole rows of a jittered hexagonal sheet as fit in a square, and their window."""
    spacing = checks.positive("spacing", spacing)
    side = checks.number("side", side, spacing)
    rise = spacing * math.sqrt(3) / 2
    n_columns = int(side / spacing)
    n_rows = int(side / rise)
    check_size(n_rows * n_columns)
    play = 2 * _JITTER * spacing
    x, y = rng.uniform(0, play, (2, n_rows, n_columns))
    x += spacing * np.arange(n_columns)
    x[1::2] += spacing / 2
    y += rise * np.arange(n_rows)[:, None]
    window = Rectangle(0, 0, (n_columns - 0.5) * spacing + play, (n_rows - 1) * rise + play)
    return x.ravel(), y.ravel(), window


def typed_image(
    x: Floats,
    y: Floats,
    window: Window,
    odds: Mapping[Hashable, float | Floats],
    truth: Mapping[str, Any],
    rng: np.random.Generator,
    **marks: Array,
) -> Cells:
    """One image in µm, whose cells each draw a type in proportion to its odds there."""
    draws = rng.random(len(x)) * sum(odds.values())
    codes = np.zeros(len(x), np.int64)
    for own in list(odds.values())[:-1]:
        draws -= own
        codes += draws >= 0
    samples = np.zeros(len(x), np.int64)
    windows: dict[Hashable, Window] = {ONLY_SAMPLE: window}
    return Cells(x, y, codes, tuple(odds), samples, windows, marks=marks, truth=truth, unit=MICRONS)
