"""The null of random labels."""

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ...tissue.cells import Cells
from .base import Rearrangement


@dataclass(frozen=True)
class Labels(Rearrangement):
    """A null for `spatial_test`: types are shuffled among the cells, which stay where they are.

    It holds only if no type forms clusters.

    Parameters
    ----------
    types
        The types to shuffle among one another. The default is all.
    marks
        Marks to shuffle instead, among the cells of `types`.
    """

    name = "labels"
    hypothesis = "assigned to the cells at random, so nothing forms clusters"

    def draws(self, image: Cells, rng: np.random.Generator) -> Iterator[Cells]:
        """Endless rearrangements of one image."""
        rows = np.flatnonzero(self.chosen_cells(image))
        rows = rows[np.lexsort((image.x[rows], image.y[rows]))]  # whatever the input's order
        while True:
            sources = rng.permutation(rows)
            if self.marks:
                yield self.with_marks_from(image, rows, sources)
            else:
                codes = image.type_codes.copy()
                codes[rows] = codes[sources]
                yield dataclasses.replace(image, type_codes=codes)
