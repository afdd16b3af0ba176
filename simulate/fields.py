"""Smooth Gaussian random fields, which can be read at any point."""

import dataclasses
import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..tissue import checks
from ..tissue.arrays import Floats, Seed
from ..tissue.cells import Cells
from ..tissue.compiled import kernel
from ..tissue.convert import CellsLike, in_a_plane
from ..tissue.spatial.bumps import TAPS, bump
from ..tissue.spatial.windows import Bounds, WindowLike, as_window
from ..tissue.units import checked_length
from .points import DEFAULT_WINDOW, check_size


@dataclass(frozen=True, eq=False)
class GaussianField:
    """A stationary field with mean 0, variance 1 and covariance exp(−d² / 2 scale²).

    It is a lattice of white noise under Gaussian bumps as wide as the lattice's step. That gives
    the covariance to within 0.001 at every point, with no pixels and no wrapping.
    """

    bounds: Bounds
    scale: float
    noise: Floats = dataclasses.field(repr=False)

    def __call__(self, x: ArrayLike, y: ArrayLike) -> Floats:
        """The field's value at each (x, y)."""
        xs, ys = np.broadcast_arrays(np.asarray(x, float), np.asarray(y, float))
        step = _step(self.scale)
        columns = (xs.ravel() - self.bounds[0]) / step + 1
        rows = (ys.ravel() - self.bounds[1]) / step + 1
        for places, size in zip((rows, columns), self.noise.shape, strict=True):
            if len(places) and not (places.min() >= 0 and places.max() < size - TAPS + 1):
                raise ValueError(f"The field covers only {self.bounds}; x and y must lie within.")
        return _smooth(self.noise, rows, columns).reshape(xs.shape)


def gaussian_field(
    scale: float, *, window: WindowLike = DEFAULT_WINDOW, rng: Seed = None
) -> GaussianField:
    """Draw a field over a window's bounding box. Call the result as `field(x, y)`."""
    scale = checks.positive("scale", scale)
    xmin, ymin, xmax, ymax = bounds = as_window(window).bounds
    shape = [int(side / _step(scale)) + TAPS + 2 for side in (ymax - ymin, xmax - xmin)]
    check_size(math.prod(shape), "field nodes")
    return GaussianField(bounds, scale, np.random.default_rng(rng).standard_normal(shape))


def add_field_mark(
    cells: CellsLike,
    name: str,
    *,
    scale: float,
    sd: float = 1.0,
    noise: float = 0.0,
    rng: Seed = None,
) -> Cells:
    """Add a continuous mark: `sd` × a Gaussian field, new in each image, plus white noise."""
    cells = in_a_plane(cells)
    rng = np.random.default_rng(rng)
    sd, noise = checks.number("sd", sd, 0), checks.number("noise", noise, 0)
    scale = checked_length("scale", scale, cells) if sd else checks.positive("scale", scale)
    values = rng.normal(0, noise, len(cells))
    for window, rows in zip(cells.windows.values(), cells.sample_rows, strict=True):
        field = gaussian_field(scale, window=window, rng=rng)
        values[rows] += sd * field(cells.x[rows], cells.y[rows])
    marks = {**cells.truth.get("marks", {}), name: {"scale": scale, "sd": sd, "noise": noise}}
    marked = cells.with_marks(**{name: values})
    return dataclasses.replace(marked, truth={**cells.truth, "marks": marks})


def _step(scale: float) -> float:
    return scale / math.sqrt(2)


@kernel
def _smooth(noise: Floats, rows: Floats, columns: Floats) -> Floats:
    values = np.empty(len(rows))
    down, across = np.empty(TAPS), np.empty(TAPS)
    for i in range(len(rows)):
        bump(rows[i], down)
        bump(columns[i], across)
        row, column = int(rows[i]), int(columns[i])
        total = 0.0
        for j in range(TAPS):
            line = 0.0
            for k in range(TAPS):
                line += across[k] * noise[np.uint64(row + j), np.uint64(column + k)]
            total += down[j] * line
        values[i] = total / math.sqrt(math.pi)
    return values
