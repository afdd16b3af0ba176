"""The null of independent patterns that are stationary across a rectangle."""

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ...tissue.arrays import Floats, Ints
from ...tissue.cells import Cells
from ...tissue.spatial.windows import Rectangle, Window
from .base import Rearrangement

_MOST_STEPS = 1000


def torus_offsets(n: int, rng: np.random.Generator, *shape: int) -> Floats:
    """No shift, and then n uniform ones, as shares of the two sides: (1 + n, *shape, 2)."""
    return np.concatenate([np.zeros((1, *shape, 2)), rng.random((n, *shape, 2))])


@dataclass(frozen=True)
class Torus(Rearrangement):
    """A null for `spatial_test`: each type is shifted round the window's bounding rectangle.

    It holds only for tissue that fills that rectangle evenly.

    Parameters
    ----------
    types
        The types to move, each on its own. The default is all but the most common.
    marks
        Marks to move instead of cells. Each cell of `types`, or of any type, then takes them from
        the shifted cell that lands nearest to it.
    """

    name = "torus"
    hypothesis = "independent patterns that are stationary across a full rectangle"

    def regions(self, image: Cells) -> list[tuple[Window, Ints]]:
        """The regions within which cells move, each with its cells' rows."""
        return [(Rectangle(*image.window.bounds), np.arange(len(image)))]

    def draws(self, image: Cells, rng: np.random.Generator) -> Iterator[Cells]:
        """Endless rearrangements of one image."""
        chosen = self.chosen_cells(image)
        if not (self.types or self.marks):
            chosen &= image.type_codes != np.bincount(image.type_codes).argmax()
        regions = [(region, rows[chosen[rows]]) for region, rows in self.regions(image)]
        still = np.ones(len(image), np.bool_)
        for _, rows in regions:
            still[rows] = False
        patterns = np.zeros_like(image.type_codes) if self.marks else image.type_codes
        points = np.column_stack([image.x, image.y])
        while True:
            offsets = torus_offsets(1, rng, len(image.types))[1]
            parts = [(np.flatnonzero(still), points[still])]
            for region, rows in regions:
                own, places = self.move(region, points[rows], offsets[patterns[rows]])
                parts.append((rows[own], places))
            sources, moved = map(np.concatenate, zip(*parts, strict=True))
            if not self.marks:
                order = np.argsort(sources, kind="stable")
                x, y = moved[order].T.copy()
                yield dataclasses.replace(image.take(sources[order]), x=x, y=y)
            elif (donors := chosen[sources]).any():
                nearest = _nearest(moved[donors], points[chosen])
                yield self.with_marks_from(image, np.flatnonzero(chosen), sources[donors][nearest])
            else:
                yield image

    def move(self, region: Window, points: Floats, offsets: Floats) -> tuple[Ints, Floats]:
        """The rows of the points that a draw has, and their places. `offsets` are from 0 to 1."""
        return np.arange(len(points)), _step_round(region, points, offsets)


def _nearest(points: Floats, places: Floats) -> Ints:
    from scipy.spatial import KDTree

    return np.asarray(KDTree(points).query(places)[1])


def _step_round(region: Window, points: Floats, offsets: Floats) -> Floats:
    """Step round the bounding torus until back in the region, which keeps density uniform."""
    low, high = np.reshape(region.bounds, (2, 2))
    shares = (points - low) / (high - low)
    moved = points.copy()
    waiting = np.arange(len(points))
    for step in range(1, _MOST_STEPS):
        trial = low + (shares[waiting] + step * offsets[waiting]) % 1 * (high - low)
        back = region.contains(*trial.T)
        moved[waiting[back]] = trial[back]
        waiting = waiting[~back]
        if not len(waiting):
            break
    return moved
