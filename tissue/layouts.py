"""How the groups of cells that share a label lie: over one another, apart, or side by side."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd

from .arrays import Array, Floats, Ints

Positions: TypeAlias = Mapping[str, Floats]  # x, y and any z

_SEEN = 4000
_MOST_JUDGED = 4  # samples; the largest
_FEWEST_IN_AN_IMAGE = 5
_FEWEST_IN_A_BLOCK = 15
_MOST_COMPARED = 2000


class Glance:
    """Enough of one sample's `rows` to judge by. Labels are given for those rows."""

    def __init__(self, positions: Positions, rows: Ints) -> None:
        self._all = positions, rows
        self.rows = rows[:: 1 + len(rows) // _SEEN]
        self.x = positions["x"][self.rows]
        self.y = positions["y"][self.rows]
        self._upwards = np.argsort(positions["z"][self.rows]) if "z" in positions else None

    @classmethod
    def at_largest(cls, positions: Positions, samples: Sequence[Ints]) -> list["Glance"]:
        """A glance at each of the largest samples."""
        largest = sorted(samples, key=len)[-_MOST_JUDGED:]
        return [cls(positions, rows) for rows in largest if len(rows)]

    @cached_property
    def _path(self) -> Ints:
        """An order in which each cell is near the last."""
        ranks = np.argsort(np.argsort(self.x, kind="stable"))
        strips = ranks // math.ceil(math.sqrt(len(ranks)))
        return np.lexsort((np.where(strips % 2, self.y, -self.y), strips))

    def layout(self, labels: Any) -> Literal["lie over one another", "lie apart", ""]:
        """What shows the labels to be of different images, if anything does."""
        codes = pd.factorize(labels, use_na_sentinel=False)[0]
        sizes = np.bincount(codes)
        if not 1 < len(sizes) <= len(codes) / _FEWEST_IN_AN_IMAGE:
            return ""
        upwards = self._upwards
        if upwards is not None and np.count_nonzero(np.diff(codes[upwards])) < len(sizes):
            return ""  # they are the layers of one stack
        points = np.column_stack([self.x, self.y])[np.argsort(codes)]
        starts = np.cumsum(sizes) - sizes
        low = np.minimum.reduceat(points, starts)
        high = np.maximum.reduceat(points, starts)
        spacing = np.median(np.sqrt((high - low).prod(axis=1) / sizes))
        if self._are_mingled(codes, sizes):
            # The rows of a raster mingle too, but each is one cell wide.
            wide = np.median((high - low).min(axis=1)) > 2 * spacing
            return "lie over one another" if wide else ""
        if sizes.min() < _FEWEST_IN_AN_IMAGE or len(sizes) > _MOST_COMPARED or spacing == 0:
            return ""
        gaps = np.maximum(low[:, None] - high, low - high[:, None]).max(axis=2)
        np.fill_diagonal(gaps, np.inf)
        return "lie apart" if np.mean(gaps.min(axis=1) > 2 * spacing) > 0.5 else ""

    @cached_property
    def cells_never_collide(self) -> bool:
        """Segmented cells keep their distance, which those of images laid together do not."""
        from scipy.spatial import KDTree

        positions, rows = self._all
        points = np.column_stack([values[rows] for values in positions.values()])
        away = np.abs(points - points[len(points) // 2]).max(axis=1)
        points = points[np.argsort(away)[:_SEEN]]
        nearest = KDTree(points).query(points, [2])[0]
        # Without that, a fortieth would be within half the distance that a tenth are.
        expected = len(points) / 40
        return bool(
            expected >= 8 and np.sum(nearest <= np.quantile(nearest, 0.1) / 2) < expected / 4
        )

    def _are_mingled(self, codes: Ints, sizes: Ints) -> bool:
        """Whether neighbours differ in label nearly as often as random cells would."""
        path = codes[self._path]
        at_random = 1 - np.square(sizes / len(codes)).sum()
        return bool(at_random > 0.05 and np.mean(path[1:] != path[:-1]) > at_random * 0.6)


def in_blocks(changes: Array) -> bool:
    """Whether a label that `changes` between these rows and the next comes in long runs."""
    if not 0 < np.count_nonzero(changes) < len(changes) / _FEWEST_IN_AN_IMAGE:
        return False
    runs = np.bincount(np.append(0, changes.cumsum()))
    return bool(np.median(runs) >= _FEWEST_IN_A_BLOCK)


def follows_types(labels: Any, types: Ints) -> bool:
    """Whether labels split or merge several types, as a lineage does. Images share their types."""
    codes = pd.factorize(labels, use_na_sentinel=False)[0]
    n_pairs = len(np.unique(codes * (types.max() + 1) + types))
    n_types = len(np.unique(types))
    return n_types > 1 and n_pairs in (n_types, codes.max() + 1)
