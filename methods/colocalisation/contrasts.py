"""Is an amount higher at one group of cells, the centres, than at reference cells?

Folds, odds ratios and overlaps are all such contrasts. Pieces are strata, as in Mantel and
Haenszel's ratio.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ...tissue.arrays import Array, Bools, Floats, Ints
from ...tissue.compiled import kernel
from ..inference.effects import Effect
from ..inference.families import Family, reliability
from ..nulls.pieces import Piece, by_patient, image_counts, patient_sums
from ..nulls.shift_frames import Moves, ShiftFrame
from ..nulls.shifted_groups import add_group_moments

_TILES = 16
_CELLS_FOR_HALF_WEIGHT = 10


def tiles(piece: Piece, about: str | None) -> tuple[Ints, int]:
    """Each cell's tile, and the number of tiles: one, if patients are the units."""
    if about == "patients":
        return np.zeros(len(piece.x), np.int64), 1
    few = slice(None, None, 1 + len(piece.x) // 512)
    x = np.sort(piece.x[few])
    y = np.sort(piece.y[few])
    width, height = (each[3 * len(x) // 4] - each[len(x) // 4] for each in (x, y))
    aspect = width / height if width and height else 1.0
    across = int(np.clip(2 ** round(math.log2(_TILES * aspect) / 2 + 0.01), 1, _TILES))
    column = np.searchsorted(x[np.arange(1, across) * len(x) // across], piece.x)
    down = _TILES // across
    row = np.searchsorted(y[np.arange(1, down) * len(y) // down], piece.y)
    return row * across + column, _TILES


@dataclass(frozen=True)
class Measured:
    """One piece's fields (cells × fields), and its amounts summed by tile, group and field.

    `abundance` says how much of each field's source there is.
    """

    fields: Array
    sums: Floats
    squares: Floats
    sizes: Floats
    abundance: Floats

    @classmethod
    def of(
        cls, piece: Piece, fields: Array, amounts: Array, abundance: Floats, about: str | None
    ) -> "Measured":
        tallies = _tally(amounts, piece.groups, piece.n_types, *tiles(piece, about))
        return cls(fields, *tallies, abundance)


@dataclass(frozen=True)
class Contrast:
    """Tests and effects. The rest is for each piece and test, and 0 where it has nothing to say.

    `expected` is what the centres would sum to at the reference cells' mean.
    """

    family: Family
    effect: Effect
    n_centres: Floats
    n_reference: Floats
    observed: Floats
    expected: Floats


def contrast(
    pieces: list[Piece],
    frame_of: Callable[[int], ShiftFrame],
    measured: Sequence[Measured],
    sources: Ints,
    reference: Bools,
    tests: tuple[Ints, Ints],
    odds: bool = False,
) -> Contrast:
    """`sources`, `reference` and `tests` are as in `add_group_moments`.

    The effect is a ratio of means, or with `odds`, an odds ratio of amounts that are 0 or 1.
    """
    field, centre = tests
    compared = reference[:, None] & (np.arange(len(reference))[:, None] != sources)

    def split(values: Floats) -> tuple[Floats, Floats]:
        """From (…, groups, fields): the centres' values and the reference cells'."""
        own = values[..., centre, field]
        everyone = np.einsum("...gf,gf->...f", values, compared)[..., field]
        rest = everyone - own * compared[centre, field]
        return own, np.where(rest > 1e-12 * everyone, rest, 0)

    sizes = np.stack([each.sizes for each in measured])[..., None]
    n_centres, n_reference = split(np.broadcast_to(sizes, (*sizes.shape[:-1], len(sources))))
    at_centres, at_reference = split(np.stack([each.sums for each in measured]))
    squares = np.add(*split(np.stack([each.squares for each in measured])))
    same = sources[field] == centre
    # A cell of the field's own type has one fewer of that type to meet.
    n_centres = n_centres * (1 - same / np.maximum(n_centres.sum(axis=1, keepdims=True), 1))
    table = np.stack([at_centres, at_reference, n_centres, n_reference])
    observed, elsewhere, marked, unmarked = table.sum(axis=2)
    n = np.maximum(marked + unmarked, 1)
    mean = (observed + elsewhere) / n
    spread = squares / n - mean**2
    usable = (marked > 0) & (unmarked > 0) & (spread > 1e-6 * mean**2)
    variance = usable * (1 + same) * marked * unmarked * spread / np.maximum(n - 1, 1)

    abundance = np.stack([each.abundance for each in measured])[:, field]
    weights, shares, n_images = patient_weights(pieces, abundance, usable)
    pairs = usable * (marked * unmarked / n * mean) ** 2 / np.maximum(variance, 1e-300)
    patients = by_patient(pieces)

    def moments(patient: int, chosen: Ints, moves: Moves) -> Floats:
        total = np.zeros((4, len(chosen), 1 + len(moves.offsets)))
        for place in patients[patient]:
            if len(slots := np.flatnonzero(usable[place, chosen])):
                labelled = (measured[place].fields, sources, pieces[place].groups, reference)
                own = (field[chosen[slots]], centre[chosen[slots]])
                add_group_moments(total, slots, frame_of(place), *labelled, own, moves)
        return total

    if odds:
        table[2:] -= table[:2]
    tiled = (table * usable[:, None], n_centres + n_reference)
    return Contrast(
        Family.shifted(moments, weights, reliability(patient_sums(pieces, pairs) / n_images)),
        cross_ratio(pieces, *tiled, variance, shares),
        usable * (marked + same),
        usable * unmarked,
        usable * observed,
        usable * marked * elsewhere / np.maximum(unmarked, 1),
    )


def patient_weights(
    pieces: list[Piece], abundance: Floats, usable: Bools
) -> tuple[Floats, Floats, Floats]:
    """Each patient's weight in a test and in an estimate, and their number of images.

    A patient counts as their average image, and hardly more for having more of the field's
    source. Weights that looked at the centres too would bias a large cohort.
    """
    n_images = image_counts(pieces, usable)
    typical = patient_sums(pieces, usable * abundance) / n_images
    typical = np.where(typical > 0, typical, np.inf)
    in_estimate = 1 / (n_images * (typical + _CELLS_FOR_HALF_WEIGHT))
    return 1 / (n_images * np.sqrt(typical)), in_estimate, n_images


def cross_ratio(
    pieces: list[Piece], table: Floats, sizes: Floats, variance: Floats, weights: Floats
) -> Effect:
    """Σ a·d/n over Σ b·c/n, from a, b, c and d, and n, by piece, tile and test.

    Each tile gets its first-order share of a piece's product. `weights` are the patients'.
    """
    n = np.maximum(sizes.sum(axis=1, keepdims=True), 1e-300)
    totals = table.sum(axis=2, keepdims=True)

    def product(one: int, other: int) -> Floats:
        whole = totals[one] * totals[other] / n
        shares = (table[one] * totals[other] + totals[one] * table[other] - whole * sizes) / n
        return np.asarray(patient_sums(pieces, shares) * weights[:, None])

    return Effect(product(0, 3), product(1, 2), patient_sums(pieces, variance) * weights**2)


@kernel
def _tally(
    amounts: Array, groups: Ints, n_groups: int, tile: Ints, n_tiles: int
) -> tuple[Floats, Floats, Floats]:
    sums = np.zeros((n_tiles, n_groups, amounts.shape[1]))
    squares = np.zeros((n_groups, amounts.shape[1]))
    sizes = np.zeros((n_tiles, n_groups))
    for i in range(len(amounts)):
        own_sums = sums[tile[i], groups[i]]
        own_squares = squares[groups[i]]
        sizes[tile[i], groups[i]] += 1
        for k in range(amounts.shape[1]):
            own_sums[k] += amounts[i, k]
            own_squares[k] += np.float64(amounts[i, k]) ** 2
    return sums, squares, sizes
