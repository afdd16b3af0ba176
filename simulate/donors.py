"""Pilot images wrapped on a torus, on which any place has a nearest cell."""

import math
import weakref
from dataclasses import dataclass

import numpy as np

from ..tissue.arrays import Floats, Ints
from ..tissue.cells import Cells
from ..tissue.compiled import kernel
from ..tissue.spatial.neighbours import PointIndex, find_neighbours, index_points
from ..tissue.spatial.spacing import cell_spacing, index_by_spacing

_PAINT_REACH = 2.0  # in cell spacings; stops a cell beside a hole from painting the whole hole
_WIDEST_GAP = 4.0  # in cell spacings, between strays or sections along an axis
_MOST_MOVES = 200


@dataclass(frozen=True)
class Torus:
    """One image, with the copies of its cells that lie within `reach` of its edges."""

    index: PointIndex
    type_codes: Ints  # in the index's order
    periods: tuple[float, float]
    reach: float

    def nearest_types(self, x: Floats, y: Floats, rng: np.random.Generator | None) -> Ints:
        """The type of the cell nearest to each point, or -1 if none is within reach.

        With `rng`, the points are first turned, reflected and moved together. Each is then
        uniform on the torus, so all have the same chance of any type, wherever they lay. Those
        that miss the tissue move again, so that its outline does not thin the types.
        """
        types = np.full(len(x), -1)
        for _ in range(1 if rng is None else _MOST_MOVES):
            missed = np.flatnonzero(types < 0)
            if self.reach == 0 or len(missed) == 0:
                break
            types[missed] = self._after_a_move(x[missed], y[missed], rng)
        return types

    def _after_a_move(self, x: Floats, y: Floats, rng: np.random.Generator | None) -> Ints:
        axes = [x - x.min(), y - y.min()]
        if rng is not None:
            turned = axes if rng.random() < 0.5 else axes[::-1]
            axes = [
                (values if rng.random() < 0.5 else -values) + period * rng.random()
                for values, period in zip(turned, self.periods, strict=True)
            ]
        x, y = (values % period for values, period in zip(axes, self.periods, strict=True))
        return _nearest_types(self.index, self.type_codes, x, y, self.reach)


# A study draws from one pilot many thousands of times. Cells are immutable, so these stay true.
_TORI: weakref.WeakKeyDictionary[Cells, dict[int, Torus]] = weakref.WeakKeyDictionary()
_COUNTS: weakref.WeakKeyDictionary[Cells, Ints] = weakref.WeakKeyDictionary()


def type_counts(pilot: Cells) -> Ints:
    """The number of cells, samples × types."""
    if pilot not in _COUNTS:
        shape = len(pilot.samples), len(pilot.types)
        places = pilot.sample_codes * shape[1] + pilot.type_codes
        _COUNTS[pilot] = np.bincount(places, minlength=math.prod(shape)).reshape(shape)
    return _COUNTS[pilot]


def donor_torus(pilot: Cells, sample: int) -> Torus:
    """One of the pilot's images, which must have a cell."""
    known = _TORI.setdefault(pilot, {})
    if sample not in known:
        rows = pilot.sample_rows[sample]
        known[sample] = _wrapped(pilot.x[rows], pilot.y[rows], pilot.type_codes[rows])
    return known[sample]


def tile_period(values: Floats, n_cells: int) -> float:
    """The cells' extent and one typical gap, so that cells of opposite edges do not coincide."""
    return float(np.ptp(values) if len(values) else 0) * (1 + 1 / math.sqrt(n_cells))


def without_gaps(x: Floats, y: Floats) -> tuple[Floats, Floats, float]:
    """The cells with strays and separate sections drawn in, and their spacing."""
    spacing = cell_spacing(index_by_spacing(x, y))

    def closed(values: Floats) -> Floats:
        order = np.argsort(values)
        gaps = np.diff(values[order], prepend=values[order[:1]])
        moved = values.copy()
        moved[order] -= np.cumsum(np.maximum(gaps - _WIDEST_GAP * spacing, 0))
        return moved if spacing else values

    return closed(x), closed(y), spacing


def _wrapped(x: Floats, y: Floats, type_codes: Ints) -> Torus:
    x, y, spacing = without_gaps(x, y)
    reach = _PAINT_REACH * spacing
    width, height = (tile_period(values, len(x)) or reach or 1.0 for values in (x, y))
    steps = np.array([-1, 0, 1])
    copies_x = x - x.min() + width * np.tile(steps, 3)[:, None]
    copies_y = y - y.min() + height * np.repeat(steps, 3)[:, None]
    near = np.abs(copies_x - width / 2) <= width / 2 + reach
    near &= np.abs(copies_y - height / 2) <= height / 2 + reach
    index = index_points(copies_x[near], copies_y[near], reach or 1.0)
    return Torus(index, type_codes[np.nonzero(near)[1][index.order]], (width, height), reach)


@kernel
def _nearest_types(index: PointIndex, type_codes: Ints, x: Floats, y: Floats, reach: float) -> Ints:
    found = np.empty(len(index.x) + 1, np.int64)
    nearest = np.full(len(x), -1)
    for i in range(len(x)):
        least = np.inf
        for place in range(find_neighbours(index, x[i], y[i], reach, found)):
            j = found[place]
            squared = (index.x[j] - x[i]) ** 2 + (index.y[j] - y[i]) ** 2
            if squared < least:
                least = squared
                nearest[i] = type_codes[j]
    return nearest
