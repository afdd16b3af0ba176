"""What a null is."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar, Protocol, runtime_checkable

import numpy as np

from ...tissue import checks
from ...tissue.arrays import Bools, Ints
from ...tissue.cells import Cells


@runtime_checkable
class Null(Protocol):
    """Any object with this method can be the null of `spatial_test`."""

    def draws(self, image: Cells, rng: np.random.Generator) -> Iterator[Cells]:
        """Endless rearrangements of one image, each as likely as the image under the null."""


@dataclass(frozen=True)
class Rearrangement:
    """A null that moves some types' cells, or else some marks among those cells."""

    types: Sequence[Hashable] = ()
    marks: Sequence[str] = ()

    name: ClassVar[str]
    hypothesis: ClassVar[str]

    def __post_init__(self) -> None:
        object.__setattr__(self, "types", tuple(checks.several(self.types)))
        object.__setattr__(self, "marks", tuple(checks.several(self.marks)))

    def __str__(self) -> str:
        moved = " and ".join(map(str, self.marks or self.types))
        subject = f"{moved} and all else" if moved else "The types"
        return f"{subject} are {self.hypothesis}."

    def chosen_cells(self, image: Cells) -> Bools:
        """The cells of `types`, or all."""
        codes = [image.type_code(name, "types") for name in self.types or image.types]
        return np.isin(image.type_codes, codes)

    def with_marks_from(self, image: Cells, rows: Ints, sources: Ints) -> Cells:
        """The image with the `marks` of `sources` in `rows`."""
        order = np.arange(len(image))
        order[rows] = sources
        return image.with_marks(**{name: image.mark(name, "marks")[order] for name in self.marks})
