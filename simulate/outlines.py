"""Ragged tissue outlines with holes."""

import math

import numpy as np
import shapely

from ..tissue import checks
from ..tissue.arrays import Floats, Seed
from ..tissue.spatial.windows import Outline, WindowLike, as_window
from .points import DEFAULT_WINDOW

_VERTICES = 128
_HARMONICS = np.arange(2, 13)


def ragged_window(
    window: WindowLike = DEFAULT_WINDOW,
    *,
    raggedness: float = 0.15,
    n_holes: int = 4,
    hole_size: float = 0.08,
    rng: Seed = None,
) -> Outline:
    """A random piece of tissue that spans a window, for any simulator's `window=`.

    `raggedness` is the standard deviation of the log of the outline's radius. Holes are ragged
    too, and have a radius of about `hole_size` × the window's shorter side.
    """
    generator, region = np.random.default_rng(rng), as_window(window)
    raggedness = checks.number("raggedness", raggedness, 0, 1)
    hole_size = checks.number("hole_size", hole_size, 0, 0.25)
    angles = np.linspace(0, math.tau, _VERTICES, endpoint=False)
    amplitudes = raggedness / _HARMONICS / np.linalg.norm(1 / _HARMONICS)

    def blob() -> Floats:
        cosine, sine = generator.normal(0, amplitudes, (2, len(amplitudes)))
        phases = np.outer(angles, _HARMONICS)
        radius = np.exp(np.cos(phases) @ cosine + np.sin(phases) @ sine)
        return np.column_stack([radius * np.cos(angles), radius * np.sin(angles)])

    low, high = np.reshape(region.bounds, (2, 2))
    shell = blob()
    shell = low + (shell - shell.min(axis=0)) / np.ptp(shell, axis=0) * (high - low)
    tissue = shapely.Polygon(shell).intersection(region.polygon)
    for _ in range(checks.whole("n_holes", n_holes, 0) if hole_size else 0):
        centre = low + (high - low) * generator.uniform(0.2, 0.8, 2)
        tissue = tissue.difference(shapely.Polygon(centre + hole_size * min(high - low) * blob()))
    return Outline(tissue)
