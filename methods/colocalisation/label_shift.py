"""The two-way label-shift test of pairs of types.

One way, B is the anchor: among the cells that are not B, is being an A correlated with the
amount of B nearby? Sliding those cells over B's field gives that correlation's null, with each
type's own clustering and the tissue's shape intact. The other way swaps A and B. On real tissue
either way alone can be biased, so a test rejects only if both do.
"""

import functools
import math
from typing import NamedTuple

import numpy as np

from ...tissue.arrays import Bools, Floats, Ints
from ...tissue.compiled import inlined, kernel
from ..inference.patients import across_patients, is_cohort
from ..inference.resampling import Draws, Evidence
from ..nulls.pieces import Piece, by_patient
from ..nulls.shift_frames import MAX_FIELDS, ShiftFrame, draw_shifts, shifted_sums
from .fields import Influence, anchor_fields
from .pair_counts import PairCounts

_PAIRS_FOR_HALF_WEIGHT = 5.0


def informative(counts: PairCounts, a: Ints, b: Ints) -> Bools:
    """Which pieces (rows) have both types of each pair, a third type, and any neighbours."""
    n_a, n_b = counts.type_counts[:, a], counts.type_counts[:, b]
    others = counts.type_counts.sum(axis=1, keepdims=True) - n_a - n_b
    return np.asarray((counts.expected[:, a, b] > 0) & (others > 0))


def expected_pairs(counts: PairCounts, a: Ints, b: Ints) -> Floats:
    """Pairs to expect in each piece if one type were as clustered as it is, and the other
    took random places among the remaining cells; the mean of the two ways."""
    n = counts.type_counts
    unlike = counts.observed.sum(axis=1) - np.diagonal(counts.observed, axis1=1, axis2=2)
    per_cell = unlike / np.maximum(n.sum(axis=1, keepdims=True) - n, 1)
    return np.asarray((n[:, a] * per_cell[:, b] + n[:, b] * per_cell[:, a]) / 2)


def reliability(expected: Floats) -> Floats:
    """A weight up to 1. Scores with hardly a pair to expect would only dilute the others."""
    return np.asarray(np.sqrt(expected / (expected + _PAIRS_FOR_HALF_WEIGHT)))


def label_shift(
    pieces: list[Piece],
    counts: PairCounts,
    a: Ints,
    b: Ints,
    radius: float,
    influence: Influence,
    n_draws: int,
    rng: np.random.Generator,
) -> Evidence:
    """Test each pair of different types (a[i], b[i])."""
    usable, patients = informative(counts, a, b), by_patient(pieces)
    pairs = np.stack([a, b], axis=1)
    room = crowding(counts, pairs)

    @functools.cache
    def frame(place: int) -> ShiftFrame:
        return ShiftFrame.around(pieces[place].index, radius)

    def draw(places: list[int], tests: Ints, n: int) -> Draws:
        own = [
            ShiftedPiece(pieces[i], frame(i), usable[i, tests], room[i, tests])
            for i in places
            if usable[i, tests].any()
        ]
        return shift_scores(
            own,
            pairs[tests],
            radius,
            influence,
            draw_shifts(n, rng, short=is_cohort(weights)),
        )

    expected = np.where(usable, counts.expected[:, a, b], 0)
    typical = np.array(
        [expected[own].sum(axis=0) / len({pieces[i].sample for i in own}) for own in patients]
    )
    weights = reliability(typical)
    return across_patients(
        [functools.partial(draw, own) for own in patients], weights, n_draws, ways=2
    )


def crowding(counts: PairCounts, pairs: Ints) -> Floats:
    """For each piece, pair and type in it: how many third-type neighbours one of its cells has,
    relative to a third-type cell; at most 1.

    Where patches of A crowd out every other type, they crowd out B by as much. Only a shortfall
    beyond that is avoidance.
    """
    *own, other_other, n_other = counts.with_others(pairs[:, 0], pairs[:, 1])
    usual = counts.type_counts[:, pairs] * (other_other / np.maximum(n_other, 1))[..., None]
    return np.asarray(np.minimum(1, (np.stack(own, axis=-1) + 1) / (usual + 1)))


class ShiftedPiece(NamedTuple):
    """A piece and its frame, with which pairs it can speak of and their `crowding`."""

    piece: Piece
    frame: ShiftFrame
    usable: Bools
    crowding: Floats


def shift_scores(
    pieces: list[ShiftedPiece], pairs: Ints, radius: float, influence: Influence, shifts: Floats
) -> Draws:
    """One patient's scores. Their pieces move together, so repeating an image adds no evidence."""
    totals, allowance = np.zeros((3, len(pairs), 2, 1 + len(shifts))), np.zeros((len(pairs), 2))
    for each in pieces:
        if each.usable.any():
            _add_piece(each, pairs, radius, influence, shifts, totals, allowance)
    (upper, lower), null = np.empty((2, len(pairs), 2)), np.empty((len(pairs), 2, len(shifts)))
    _standardise(totals, allowance, upper, lower, null)
    return Draws(upper, lower, null)


def _add_piece(
    shifted: ShiftedPiece,
    pairs: Ints,
    radius: float,
    influence: Influence,
    shifts: Floats,
    totals: Floats,
    allowance: Floats,
) -> None:
    piece, frame, slots = shifted.piece, shifted.frame, np.flatnonzero(shifted.usable)
    pairs, room = pairs[slots], shifted.crowding[slots]
    types = np.flatnonzero(np.bincount(pairs.ravel()))
    group_of_type = np.full(piece.n_types, len(types))  # the types not under test share a group
    group_of_type[types] = np.arange(len(types))
    groups = group_of_type[piece.type_codes]
    for anchors in np.array_split(types, math.ceil(len(types) / MAX_FIELDS)):
        fields, step = anchor_fields(piece, frame, anchors, radius, influence)
        sums, squares = shifted_sums(frame, fields, groups, len(types) + 1, shifts)
        first, paired = group_of_type[anchors[0]], group_of_type[pairs]
        _add_moments(
            sums, squares, step, first, len(anchors), paired, room, slots, totals, allowance
        )


@kernel
def _add_moments(
    sums: Ints,
    squares: Ints,
    step: float,
    first_anchor: int,
    n_anchors: int,
    pairs: Ints,
    room: Floats,
    slots: Ints,
    totals: Floats,
    allowance: Floats,
) -> None:
    """Add the field's sum over the marked cells, and its mean and variance under random labels.

    They add over pieces, as in a Mantel–Haenszel test.
    """
    n_shifts, n_groups = sums.shape[0], sums.shape[1]
    inverse, mean, spread = np.empty(n_shifts), np.empty(n_shifts), np.empty(n_shifts)
    for anchor in range(first_anchor, first_anchor + n_anchors):
        lane = 1 + anchor - first_anchor
        for k in range(n_shifts):
            n = total = square = 0
            for group in range(n_groups):
                if group != anchor:
                    n += sums[k, group, 0]
                    total += sums[k, group, lane]
                    square += squares[k, group, lane]
            inverse[k] = 1 / max(n, 1)
            mean[k] = step * total / max(n, 1)
            spread[k] = step * step * (square - total * (total / max(n, 1))) / max(n - 1, 1)
        for test in range(len(pairs)):
            for way in range(2):
                if pairs[test, 1 - way] == anchor:
                    group, slot = pairs[test, way], slots[test]
                    for k in range(n_shifts):
                        marked = sums[k, group, 0]
                        totals[0, slot, way, k] += step * sums[k, group, lane]
                        totals[1, slot, way, k] += marked * mean[k]
                        totals[2, slot, way, k] += marked * (1 - marked * inverse[k]) * spread[k]
                    extra = step * sums[0, group, lane] * (1 / room[test, way] - 1)
                    allowance[slot, way] += extra * (1 - sums[0, group, 0] * inverse[0])


@inlined
def _z(excess: float, variance: float) -> float:
    return excess / math.sqrt(variance) if variance > 1e-12 else 0.0


@kernel
def _standardise(
    totals: Floats, allowance: Floats, upper: Floats, lower: Floats, null: Floats
) -> None:
    for test in range(null.shape[0]):
        for way in range(2):
            seen, mean, variance = totals[0, test, way], totals[1, test, way], totals[2, test, way]
            draws = null[test, way]
            for k in range(len(draws)):
                draws[k] = _z(seen[k + 1] - mean[k + 1], variance[k + 1])
            upper[test, way] = _z(seen[0] - mean[0], variance[0])
            lower[test, way] = _z(seen[0] + allowance[test, way] - mean[0], variance[0])
            # With no pair at all, the unshifted cells score lowest only for being the most
            # numerous. Every shift that has no pair either must tie with them.
            if seen[0] == 0:
                for k in range(len(draws)):
                    if seen[k + 1] == 0:
                        lower[test, way] = max(lower[test, way], draws[k])
