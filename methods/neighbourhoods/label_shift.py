"""The two-way label-shift test of pairs of types.

One way, B is the anchor: among the cells that are not B, is being an A correlated with the
amount of B nearby? Sliding those cells over B's field gives that correlation's null, with each
type's own clustering and the tissue's shape intact. The other way swaps A and B. On real tissue
either way alone can be biased, so a test rejects only if both do.
"""

import functools
import math

import numpy as np

from ...tissue.arrays import Bools, Floats, Ints
from ...tissue.compiled import inlined, kernel
from ..inference.patients import across_patients
from ..inference.pieces import Piece, by_patient
from ..inference.resampling import Draws, Evidence
from ..inference.shifts import MAX_FIELDS, ShiftFrame, draw_shifts, shifted_sums
from .anchor_fields import Influence, anchor_fields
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
    usable = informative(counts, a, b)
    patients = by_patient(pieces)
    ends = np.stack([a, b], axis=1)
    crowding = np.stack([_crowding(counts, a, b), _crowding(counts, b, a)], axis=-1)

    @functools.cache
    def frame(place: int) -> ShiftFrame:
        return ShiftFrame.around(pieces[place].index, radius)

    def draw(places: list[int], tests: Ints, n: int) -> Draws:
        # A patient's pieces move together, so repeating an image adds no evidence.
        shifts = draw_shifts(n, rng, len(patients))
        totals = np.zeros((3, len(tests), 2, 1 + n))
        allowance = np.zeros((len(tests), 2))
        for place in places:
            own = np.flatnonzero(usable[place, tests])
            if len(own):
                pairs, room = ends[tests[own]], crowding[place, tests[own]]
                arguments = pairs, room, own, totals, allowance
                _add_piece(pieces[place], frame(place), radius, influence, shifts, *arguments)
        upper, lower = np.empty((2, len(tests), 2))
        null = np.empty((len(tests), 2, n))
        _standardise(totals, allowance, upper, lower, null)
        return Draws(upper, lower, null)

    expected = np.where(usable, counts.expected[:, a, b], 0)
    typical = np.array(
        [expected[own].sum(axis=0) / len({pieces[i].sample for i in own}) for own in patients]
    )
    weights = reliability(typical)
    return across_patients(
        [functools.partial(draw, own) for own in patients], weights, n_draws, ways=2
    )


def _crowding(counts: PairCounts, a: Ints, b: Ints) -> Floats:
    """How many third-type neighbours an `a` has, relative to a third-type cell; at most 1.

    Where patches of `a` crowd out every other type, they crowd out `b` by as much. Only a
    shortfall beyond that is avoidance.
    """
    a_other, _, other_other, n_other = counts.with_others(a, b)
    usual = counts.type_counts[:, a] * other_other / np.maximum(n_other, 1)
    return np.asarray(np.minimum(1, (a_other + 1) / (usual + 1)))


def _add_piece(
    piece: Piece,
    frame: ShiftFrame,
    radius: float,
    influence: Influence,
    shifts: Floats,
    pairs: Ints,
    crowding: Floats,
    slots: Ints,
    totals: Floats,
    allowance: Floats,
) -> None:
    types = np.flatnonzero(np.bincount(pairs.ravel()))
    group_of_type = np.full(piece.n_types, len(types))  # the types not under test share a group
    group_of_type[types] = np.arange(len(types))
    groups = group_of_type[piece.type_codes]
    for anchors in np.array_split(types, math.ceil(len(types) / MAX_FIELDS)):
        fields, step = anchor_fields(piece, frame, anchors, radius, influence)
        sums, squares = shifted_sums(frame, fields, groups, len(types) + 1, shifts)
        first, paired = group_of_type[anchors[0]], group_of_type[pairs]
        _add_moments(
            sums, squares, step, first, len(anchors), paired, crowding, slots, totals, allowance
        )


@kernel
def _add_moments(
    sums: Ints,
    squares: Ints,
    step: float,
    first_anchor: int,
    n_anchors: int,
    pairs: Ints,
    crowding: Floats,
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
                    extra = step * sums[0, group, lane] * (1 / crowding[test, way] - 1)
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
