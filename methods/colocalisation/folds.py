"""The fold: how many A cells lie around a B cell, over how many lie around a reference cell."""

import dataclasses
import functools
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from ...tissue.arrays import Array, Bools, Ints
from ...tissue.cells import Cells
from ..inference.effects import Effect
from ..inference.families import Family
from ..inference.findings import Assessment, weigh
from ..inference.options import Options
from ..nulls.fragments import split_fragments
from ..nulls.pieces import Piece
from ..nulls.shift_frames import ShiftFrame
from .area import with_area_points
from .contrasts import Contrast, Measured, contrast
from .few_cells import are_few, counted_tails
from .fields import TAPERED, Influence, measure_fields
from .pair_counts import PairCounts, count_pairs
from .self_pairs import area_cumulants, label_cumulants, self_evidence

Reference: TypeAlias = Literal["others", "area"] | Sequence[Hashable] | None

_STRAYS_IN_AN_IMAGE = 3
_SHARE_OF_STRAYS = 0.005


def chosen_types(cells: Cells, names: Hashable | Sequence[Hashable], argument: str) -> Bools:
    """Which types a name, or a list of names, stands for."""
    several = isinstance(names, set | frozenset) or np.ndim(np.asarray(names, object)) > 0
    chosen = np.zeros(len(cells.types), np.bool_)
    for name in list(names) if several else [names]:  # type: ignore[arg-type]
        chosen[cells.type_code(name, argument)] = True
    if not chosen.any():
        raise ValueError(f"{argument} must name at least one type, not {names!r}.")
    return chosen


def reference_types(cells: Cells, reference: Reference, tested: Bools | None) -> Bools | None:
    """Which types may serve as the reference, or None for the area.

    The area is the default where all but a few strays are of the `tested` types, or of any two.
    """
    if reference is None:
        counts = np.bincount(cells.type_codes, minlength=len(cells.types))
        rest = np.sort(counts)[:-2].sum() if tested is None else counts[~tested].sum()
        strays = min(_STRAYS_IN_AN_IMAGE * len(cells.samples), _SHARE_OF_STRAYS * len(cells))
        reference = "others" if rest > strays else "area"
    if not isinstance(reference, str):
        return chosen_types(cells, reference, "reference")
    if reference not in ("others", "area"):
        raise ValueError(
            f'reference must be "others", "area" or a list of types, not {reference!r}. '
            f"For one type, pass [{reference!r}]."
        )
    return np.ones(len(cells.types), np.bool_) if reference == "others" else None


def reference_setting(cells: Cells, compared: Bools | None, tested: Bools) -> str | list[str]:
    """The reference that was used, as a result records it."""
    if compared is None:
        return "area"
    return (
        "others"
        if compared.all()
        else [str(cells.types[i]) for i in np.flatnonzero(compared & ~tested)]
    )


@dataclass(frozen=True)
class Folds:
    """Tissue made ready for folds. With `by_area`, its last type is points that stand for area."""

    pieces: list[Piece]
    reference: Bools
    by_area: bool
    radius: float
    influence: Influence
    frame_of: Callable[[int], ShiftFrame]
    _latest: dict[bytes, list[Measured]] = dataclasses.field(init=False, default_factory=dict)

    @classmethod
    def of(
        cls,
        cells: Cells,
        pieces: list[Piece],
        radius: float,
        reference: Bools | None,
        influence: Influence = TAPERED,
        finest: float | None = None,
    ) -> "Folds":
        """`reference` is None for the area. Frames resolve fields as small as `finest`."""
        by_area = reference is None
        if reference is None:
            pieces = with_area_points(cells, pieces, radius)
            reference = np.arange(pieces[0].n_types) == pieces[0].n_types - 1
        else:
            pieces = split_fragments(pieces, radius)

        @functools.cache
        def frame_of(place: int) -> ShiftFrame:
            owning = reference[pieces[place].type_codes] if by_area else None
            return ShiftFrame.around(pieces[place], finest or radius, owning)

        return cls(pieces, reference, by_area, radius, influence, frame_of)

    def at(self, radius: float, influence: Influence) -> "Folds":
        """The same tissue and frames, for a smaller radius or another influence."""
        return dataclasses.replace(self, radius=radius, influence=influence)

    def contrast(self, a: Ints, b: Ints, about: str | None) -> Contrast:
        """Each a[i] around b[i]."""
        sources, field = np.unique(a, return_inverse=True)
        key = sources.tobytes() + str(about).encode()
        if key not in self._latest:  # a table asks twice: for unlike types, and for like
            self._latest.clear()
            self._latest[key] = [self._measure(piece, sources, about) for piece in self.pieces]
        measured = self._latest[key]
        odds = self.influence.amount == "any"
        return contrast(
            self.pieces, self.frame_of, measured, sources, self.reference, (field, b), odds
        )

    def tests(
        self, a: Ints, b: Ints, about: str | None, both_orders: bool = False
    ) -> tuple[Family, Effect, Ints]:
        """For pairs of different types: tests, effects, and the cells that each piece gives.

        The area makes a fold symmetric, so there, or if asked, `both_orders` are pooled.
        """
        if not (both_orders or self.by_area):
            found = self.contrast(a, b, about)
            return found.family, found.effect, self._n_cells(found, a, b)
        found = self.contrast(np.append(a, b), np.append(b, a), about)
        n_cells = np.maximum(
            *np.split(self._n_cells(found, np.append(a, b), np.append(b, a)), 2, 1)
        )
        return found.family.mirrored(), found.effect.mirrored(), n_cells

    def assess(self, a: Ints, b: Ints, options: Options) -> Assessment:
        """Test pairs of different types, or else types with themselves."""
        if (a != b).all():
            family, effect, n_cells = self.tests(a, b, options.about)
            evidence = weigh(family, options)
        else:
            found = self.contrast(a, b, options.about)
            effect, n_cells = found.effect, self._n_cells(found, a, b)
            if self.by_area:
                cumulants = area_cumulants(found)
            elif self.reference.all():
                cumulants = self.pair_counts.cumulants(a, a)
            else:
                cumulants = label_cumulants(self.pieces, self.radius, a, self.reference)
            evidence = self_evidence(self.pieces, cumulants, found, options)
            one_image = len({piece.sample for piece in self.pieces}) == 1
            if one_image and self.reference.all() and are_few(self.pieces):
                counted = counted_tails(self.pieces, a, a, self.radius)[..., None]
                tails = np.where(np.isnan(evidence.tails), np.nan, counted)
                evidence = dataclasses.replace(evidence, tails=tails)
        return Assessment(evidence, effect, self.pieces, n_cells, self.reasons(a, b))

    def reasons(self, a: Ints, b: Ints) -> Array:
        """Why each pair would have no answer."""
        return pair_reasons(self.pieces, a, b, self.reference)

    @functools.cached_property
    def pair_counts(self) -> PairCounts:
        """The pieces' pairs of neighbours."""
        return count_pairs(self.pieces, self.radius)

    def _measure(self, piece: Piece, sources: Ints, about: str | None) -> Measured:
        fields, amounts = measure_fields(piece, sources, self.radius, self.influence)
        return Measured.of(piece, fields, amounts, piece.type_counts[sources].astype(float), about)

    def _n_cells(self, found: Contrast, a: Ints, b: Ints) -> Ints:
        neighbours = np.array([piece.type_counts for piece in self.pieces])[:, a] * (a != b)
        compared = 0 if self.by_area else found.n_reference
        total = (found.n_centres > 0) * (found.n_centres + compared + neighbours)
        return np.asarray(np.rint(total), np.int64)


def pair_reasons(pieces: list[Piece], a: Ints, b: Ints, reference: Bools | None = None) -> Array:
    """Why each pair would have no answer. Only a fold needs `reference` cells."""
    counts = np.array([piece.type_counts for piece in pieces])
    both = (counts[:, a] > (a == b)) & (counts[:, b] > 0)
    compared = np.ones_like(both)
    if reference is not None:
        counts = counts * reference
        compared = counts.sum(axis=1, keepdims=True) > counts[:, a] + counts[:, b] * (a != b)
    split = len({piece.sample for piece in pieces}) < len(pieces)
    nowhere = "No niche or separate piece of tissue" if split else "No sample"
    causes = {
        f"{nowhere} has two cells of this type.": ~both.any(axis=0) & (a == b),
        f"{nowhere} has both types.": ~both.any(axis=0),
        f"{nowhere} with these cells has any others to compare them with.": (
            ~(both & compared).any(axis=0)
        ),
    }
    otherwise = (
        "The statistic cannot vary: no cells are within the radius, or all are, so check its unit."
    )
    first = np.select(list(causes.values()), [0, 1, 2], 3)
    return np.asarray(np.array([*causes, otherwise], object)[first])
