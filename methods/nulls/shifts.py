"""The null of independent patterns that share one outline."""

from dataclasses import dataclass

import numpy as np
import shapely

from ...tissue.arrays import Floats, Ints
from ...tissue.cells import Cells
from ...tissue.spatial.windows import Outline, Rectangle, Window
from .mirrors import mirrored
from .torus import Torus

# A share of each side. Longer shifts fold so much of a broad trend back that they are liberal.
_LONGEST_MIRRORED = 0.2


@dataclass(frozen=True)
class Shifts(Torus):
    """The default null of `spatial_test`: each type slides over the tissue as one rigid pattern.

    A cell that lands off the tissue steps on, round the torus, until it is back. Each part of the
    window that does not touch the rest is its own torus. Every draw therefore has all the cells,
    the same window and, but for the seams, each type's own clusters. The outermost cells of an
    estimated window stay where they are.

    Seams narrow the null of a broad pattern. So for a conclusion about the images, shifts are at
    most a fifth of each side, and the tissue's edges are mirrors: a draw loses the cells that cross
    one, and gains mirror images in the strip that opens behind them.

    Parameters
    ----------
    types
        The types to move, each on its own. The default is all but the most common.
    marks
        Marks to move instead of cells. Each cell of `types`, or of any type, then takes them from
        the shifted cell that lands nearest to it.

    Examples
    --------
    >>> from ecotone.methods import Shifts
    >>> print(Shifts(marks="Ki67"))
    Ki67 and all else are independent patterns in the tissue, which may each form clusters.
    """

    name = "shift"
    hypothesis = "independent patterns in the tissue, which may each form clusters"

    def regions(self, image: Cells) -> list[tuple[Window, Ints]]:
        """The parts of the window, each with its cells' rows."""
        if isinstance(image.window, Rectangle):
            return super().regions(image)
        parts = shapely.get_parts(image.window.interior.polygon)
        points = shapely.STRtree(shapely.points(image.x, image.y))
        part, rows = points.query(parts, predicate="intersects")
        return [(Outline(parts[i]), rows[part == i]) for i in np.unique(part)]

    def for_images(self) -> "Shifts":
        """The same null, for a conclusion about the images."""
        return _MirroredShifts(self.types, self.marks)


class _MirroredShifts(Shifts):
    def move(self, region: Window, points: Floats, offsets: Floats) -> tuple[Ints, Floats]:
        low, high = np.reshape(region.bounds, (2, 2))
        return mirrored(region, points, (2 * offsets - 1) * _LONGEST_MIRRORED * (high - low))
