"""Cells split into the pieces that a null treats separately: samples, or parts of samples."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from ...tissue.arrays import Bools, Floats, Ints
from ...tissue.cells import Cells
from ...tissue.convert import CellsLike, aligned, as_cells, in_a_plane
from ...tissue.samples import group_rows
from ...tissue.spatial.neighbours import PointIndex, check_work, index_points
from ...tissue.spatial.spacing import cell_spacing, index_by_spacing
from ...tissue.spatial.windows import Bounds, Rectangle, as_window

# A mark's name, a label for each cell, or a mapping from regions' names to windows.
Within: TypeAlias = Any


@dataclass(frozen=True, eq=False)
class Piece:
    """The cells of one sample, or of one niche or fragment in it, in search order."""

    index: PointIndex
    rows: Ints
    type_codes: Ints
    n_types: int
    sample: int
    patient: int
    rectangle: Bounds | None
    compared_as: Ints | None = None

    @property
    def x(self) -> Floats:
        return self.index.x

    @property
    def y(self) -> Floats:
        return self.index.y

    @property
    def points(self) -> Floats:
        """A row of two or three coordinates for each cell."""
        return np.column_stack([self.x, self.y, self.index.z][: 3 if len(self.index.z) else 2])

    @property
    def groups(self) -> Ints:
        """The type as which each cell is compared with others. It is counted as its own."""
        return self.type_codes if self.compared_as is None else self.compared_as

    @cached_property
    def type_counts(self) -> Ints:
        return np.bincount(self.type_codes, minlength=self.n_types)

    @cached_property
    def spacing(self) -> float:
        return cell_spacing(self.index)

    def subset(self, chosen: Bools) -> "Piece":
        """Some of the cells, indexed afresh."""
        index = index_points(self.x[chosen], self.y[chosen], self.index.strip_height)
        kept = np.flatnonzero(chosen)[index.order]
        return replace(self, index=index, rows=self.rows[kept], type_codes=self.type_codes[kept])

    def regrouped(self, group_of_type: Ints, n_groups: int) -> "Piece":
        """The same cells, with their types merged into groups."""
        return replace(self, type_codes=group_of_type[self.type_codes], n_types=n_groups)


def prepare(
    cells: CellsLike,
    radius: float | None,
    within: Within = None,
    marks: Sequence[str] = (),
    types: Mapping[str, Hashable] | None = None,
    typed: bool = True,
    solid: bool = False,
    windowed: bool = False,
) -> tuple[Cells, list[Piece]]:
    """Split cells into pieces, indexed for a radius if the statistic has one.

    `types` maps arguments' names to the only types that the pieces need to hold. Cells in 3-D are
    refused unless the statistic can be `solid`. If it is `windowed`, images with no area have no
    piece.
    """
    within = aligned(cells, within, "within")
    marks = [*marks, within] if isinstance(within, str) else marks
    cells = (as_cells if solid else in_a_plane)(cells, marks=marks, typed=typed)
    if len(cells) == 0:
        raise ValueError("cells is empty. Check the filter or the file that it came from.")
    niches = None if within is None else region_labels(cells, within, "within")[0]
    if niches is not None and niches.max() < 0:
        raise ValueError(
            "within puts no cell in any niche or region. Check its labels or its unit."
        )
    wanted = np.full(len(cells.types), types is None)
    wanted[[cells.type_code(name, argument) for argument, name in (types or {}).items()]] = True
    pieces = []
    windows = list(cells.windows.values())
    for patient, samples in enumerate(cells.samples_by_patient.values()):
        for sample in samples:
            groups, window = [cells.sample_rows[sample]], windows[sample]
            if windowed and not window.is_known and any(each.is_known for each in windows):
                continue
            box = window.bounds if isinstance(window, Rectangle) and niches is None else None
            if types is not None:
                groups = [groups[0][wanted[cells.type_codes[groups[0]]]]]
            if niches is not None:
                groups = [groups[0][niches[groups[0]] >= 0]]
                present, codes = np.unique(niches[groups[0]], return_inverse=True)
                groups = [groups[0][rows] for rows in group_rows(codes, len(present))]
            for rows in groups if types else filter(len, groups):
                x, y = cells.x[rows], cells.y[rows]
                index = index_points(x, y, float(radius)) if radius else index_by_spacing(x, y)
                check_work(index, float(radius or 0))
                rows = rows[index.order]
                if cells.z is not None:
                    index = index._replace(z=cells.z[rows])
                codes = cells.type_codes[rows]
                pieces.append(Piece(index, rows, codes, len(cells.types), sample, patient, box))
    return cells, pieces


def by_patient(pieces: Sequence[Piece]) -> list[list[int]]:
    """For each patient with any cells, the places of their pieces."""
    groups: dict[int, list[int]] = {}
    for place, piece in enumerate(pieces):
        groups.setdefault(piece.patient, []).append(place)
    return list(groups.values())


def patient_sums(pieces: Sequence[Piece], values: Floats) -> Floats:
    """Values for each piece (the first axis), summed for each patient of `by_patient`."""
    starts = np.flatnonzero(np.diff([piece.patient for piece in pieces], prepend=-1))
    return np.asarray(np.add.reduceat(values, starts, axis=0))


def samples_used(pieces: Sequence[Piece], usable: Bools) -> Bools:
    """`usable` (pieces × tests), kept only at the first usable piece of each sample."""
    first = usable.copy()
    seen = np.zeros(usable.shape[1], np.bool_)
    for place, piece in enumerate(pieces):
        if place and piece.sample != pieces[place - 1].sample:
            seen[:] = False
        first[place] &= ~seen
        seen |= usable[place]
    return first


def image_counts(pieces: Sequence[Piece], usable: Bools) -> Floats:
    """For each patient and test, the number of images with a usable piece; at least 1."""
    return np.asarray(
        np.maximum(patient_sums(pieces, samples_used(pieces, usable).astype(float)), 1)
    )


def region_labels(cells: Cells, regions: Within, argument: str) -> tuple[Ints, list[Hashable]]:
    """Each cell's place in the list of regions' names; −1 for a cell in none of them."""
    if isinstance(regions, Mapping):
        codes = np.full(len(cells), -1)
        for code, region in enumerate(regions.values()):
            codes[(codes < 0) & as_window(region).contains(cells.x, cells.y)] = code
        return codes, list(regions)
    from ...tissue.frames import encode_with_gaps

    labels = cells.mark(regions, argument) if isinstance(regions, str) else np.asarray(regions)
    if labels.shape != cells.x.shape:
        raise ValueError(
            f"{argument} must be a column's name, a mapping from names to regions, or a label for "
            f"each of the {len(cells):,} cells, not an array of shape {labels.shape}."
        )
    codes, names = encode_with_gaps(labels)
    if len(names) > max(len(cells) / 4, 10):
        raise ValueError(
            f"{argument} has {len(names):,} labels for {len(cells):,} cells. It needs one label "
            "for each niche or region, not a continuous value."
        )
    return codes, list(names)
