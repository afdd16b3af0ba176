"""A window's edges, and the share of each pixel that it covers."""

import math

import numpy as np

from ..arrays import Floats
from ..compiled import kernel
from .mask import Raster
from .windows import Window

_SCANLINES = 64


def coverage(window: Window, raster: Raster) -> Floats:
    """The share of each pixel inside a window, which the raster must enclose."""
    corner = np.tile([raster.left, raster.bottom], 2)
    steps = _crossings((window.edges - corner) / raster.pixel, raster.shape)
    return np.asarray(np.clip(steps.cumsum(axis=1)[:, :-1], 0, 1))


@kernel
def _crossings(segments: Floats, shape: tuple[int, int]) -> Floats:
    """How the coverage changes along each row, from where edges cross its scanlines."""
    steps = np.zeros((shape[0], shape[1] + 1))
    for i in range(len(segments)):
        x0, y0, x1, y1 = segments[i, 0], segments[i, 1], segments[i, 2], segments[i, 3]
        entering = (1.0 if y1 < y0 else -1.0) / _SCANLINES
        first = math.ceil(min(y0, y1) * _SCANLINES - 0.5)
        for line in range(first, math.ceil(max(y0, y1) * _SCANLINES - 0.5)):
            x = x0 + (x1 - x0) * ((line + 0.5) / _SCANLINES - y0) / (y1 - y0)
            steps[line // _SCANLINES, int(x)] += entering * (1 - x % 1)
            steps[line // _SCANLINES, int(x) + 1] += entering * (x % 1)
    return steps
