"""Null draws of whole curves: shifts for the default, and random labels."""

import functools
import math
from collections.abc import Hashable

import numpy as np

from ...tissue.arrays import Array, Floats, Ints
from ...tissue.cells import Cells
from ...tissue.compiled import kernel
from ..colocalisation.fields import Influence, anchor_fields, annulus
from ..colocalisation.label_shift import (
    ShiftedPiece,
    crowding,
    informative,
    reliability,
    shift_scores,
)
from ..colocalisation.pair_counts import count_pairs
from ..inference.patients import across_patients, is_cohort
from ..inference.resampling import Draws, Evidence
from ..nulls.labels import SUBSETS_AT_ONCE, draw_seeds, shuffle
from ..nulls.pieces import Piece, by_patient
from ..nulls.shift_frames import ShiftFrame, draw_shifts
from ..nulls.shifted_marks import shifted_covariances, whole_marks, z_scores
from .close_pairs import Pairs, over_pairs
from .k_function import members, window_of
from .pcf import Weighting, exposures
from .rings import rings_of

_CROWDING_RADII = 4
_CLEAR_OF_CONTACT = 1.4  # nearer than this many contact distances, only cells' bodies are seen


def _scales(
    pieces: list[Piece], radii: Floats, width: float | None
) -> tuple[list[ShiftFrame], list[tuple[float, Influence]]]:
    """One frame for each piece, so that all radii share its shifts; each ring's reach and shape."""
    outer = radii + (width or 0)
    finest = min(outer[outer > 0][0], 2 * (width or np.inf))
    frames = [ShiftFrame.around(piece.index, max(finest, outer[-1] / 5)) for piece in pieces]
    inner = radii / outer if width else np.zeros(len(radii))
    return frames, [
        (float(r), annulus(round(float(i), 9))) for r, i in zip(outer, inner, strict=True)
    ]


def shifted_types(
    pieces: list[Piece],
    a: int,
    b: int,
    radii: Floats,
    width: float | None,
    n_draws: int,
    rng: np.random.Generator,
) -> Evidence:
    """The two-way label shift, with a test for each ring."""
    (frames, scales), patients = _scales(pieces, radii, width), by_patient(pieces)
    pair, reaches = np.array([[a, b]]), np.array([reach for reach, _ in scales])
    # Crowding weakens with distance, so that at a smaller radius is a safe stand-in.
    levels = np.geomspace(
        max(reaches[reaches > 0][0], reaches[-1] / 16), reaches[-1], _CROWDING_RADII
    )
    counts = [count_pairs(pieces, float(level)) for level in levels]
    room = [crowding(each, pair) for each in counts]
    nearest = np.maximum(np.searchsorted(levels, reaches * (1 + 1e-9)) - 1, 0)
    contacts = np.array([frame.contact for frame in frames])
    usable = informative(counts[-1], *pair.T) & (reaches > _CLEAR_OF_CONTACT * contacts[:, None])

    def draw(own: list[int], tests: Ints, n: int) -> Draws:
        shifts = draw_shifts(n, rng, short=is_cohort(weights))
        parts = [
            shift_scores(
                [
                    ShiftedPiece(pieces[i], frames[i], usable[i, [t]], room[nearest[t]][i])
                    for i in own
                ],
                pair,
                scales[t][0],
                scales[t][1],
                shifts,
            )
            for t in tests.tolist()
        ]
        return Draws(
            *(
                np.concatenate(each)
                for each in zip(*((p.upper, p.lower, p.null) for p in parts), strict=True)
            )
        )

    expected = usable * counts[-1].expected[:, a, b, None] * (reaches / reaches[-1]) ** 2
    weights = np.array([reliability(expected[own].mean(axis=0)) for own in patients])
    return across_patients(
        [functools.partial(draw, own) for own in patients], weights, n_draws, ways=2
    )


def shifted_marks(
    pieces: list[Piece],
    a: int,
    b: int,
    weigh: Weighting,
    radii: Floats,
    width: float,
    n_draws: int,
    rng: np.random.Generator,
) -> Evidence:
    """Shift the marked cells over the centres' rings; a test for each ring and target."""
    (frames, scales), patients = _scales(pieces, radii, width), by_patient(pieces)

    def draw(own: list[int], tests: Ints, n: int) -> Draws:
        # With one way alone there is no slack, and long shifts lose too much of a smooth mark.
        shifts = draw_shifts(n, rng, short=True)
        moments = np.zeros((2, len(radii), len(weigh.targets), 1 + n))
        for piece, frame in ((pieces[i], frames[i]) for i in own):
            marked = weigh.marked(piece, np.flatnonzero(piece.type_codes == b))
            if len(marked) > 2 and piece.type_counts[a]:
                marks = whole_marks(weigh(piece.rows[marked]))
                for ring, scale in enumerate(scales):
                    fields = anchor_fields(piece, frame, np.array([a]), *scale)[0]
                    moments[:, ring] += shifted_covariances(
                        frame, fields, 1, marked, marks, shifts
                    )[:, :, 0]
        return Draws.of(z_scores(moments).reshape(-1, 1 + n)[tests])

    weights = np.ones((len(patients), len(radii) * len(weigh.targets)))
    return across_patients([functools.partial(draw, own) for own in patients], weights, n_draws)


def relabelled_sums(
    cells: Cells,
    piece: Piece,
    a: int,
    b: int,
    radii: Floats,
    width: float | None,
    n_draws: int,
    rng: np.random.Generator,
) -> Floats:
    """Edge-corrected pair counts (1 + draws × rings): as given, then with labels shuffled."""
    rings, everyone = rings_of(radii, width), np.arange(len(piece.x))
    if piece.type_counts[a] == 0 or piece.type_counts[b] <= (a == b):
        return np.zeros((1 + n_draws, len(radii)))
    roles = ((piece.type_codes == a) + 2 * (piece.type_codes == b)).astype(np.uint8)
    bits = _shuffled_roles(roles, draw_seeds(math.ceil((1 + n_draws) / SUBSETS_AT_ONCE), rng))

    def use(pairs: Pairs) -> Floats:
        ends = pairs.centre, pairs.neighbour, pairs.weight, len(radii) + 1
        first = _sums_by_draw(bits, pairs.first, *ends)
        stop = _sums_by_draw(bits, pairs.stop, *ends) if width else np.zeros_like(first)
        return rings.totals(first.T, stop.T)

    blocks = over_pairs(use, piece, window_of(cells, piece), everyone, everyone, rings, "isotropic")
    return sum(blocks, np.zeros((bits.shape[2] * SUBSETS_AT_ONCE, len(radii))))[: 1 + n_draws]


def remarked_sums(
    cells: Cells,
    piece: Piece,
    a: Hashable,
    b: Hashable,
    weigh: Weighting,
    radii: Floats,
    width: float,
    n_draws: int,
    rng: np.random.Generator,
) -> Floats:
    """The wPCF's numerator (1 + draws × radii × targets): as marked, then with marks shuffled."""
    centres, marked = (
        members(cells, piece, a, "a"),
        weigh.marked(piece, members(cells, piece, b, "b")),
    )
    if len(centres) == 0 or len(marked) == 0:
        return np.zeros((1 + n_draws, len(radii), len(weigh.targets)))
    blocks = exposures(
        piece, window_of(cells, piece), centres, np.ones((len(centres), 1)), marked, radii, width
    )
    exposure, weights = (
        np.concatenate([sums[..., 0] for _, sums, _ in blocks]).T,
        weigh(piece.rows[marked]),
    )
    return np.array(
        [exposure @ (rng.permutation(weights) if k else weights) for k in range(1 + n_draws)]
    )


@kernel
def _shuffled_roles(roles: Array, seeds: Array) -> Array:
    """bits[0 or 1, cell, word]: whether it is an a, or a b, in 64 draws. Draw 0 is as given."""
    bits, state = np.zeros((2, len(roles), len(seeds)), np.uint64), np.empty(1, np.uint64)
    for word in range(len(seeds)):
        state[0], drawn = seeds[word], roles.copy()
        as_a, as_b = np.zeros(len(roles), np.uint64), np.zeros(len(roles), np.uint64)
        for draw in range(SUBSETS_AT_ONCE):
            if word or draw:
                shuffle(drawn, state)
            for i in range(len(roles)):
                as_a[i] |= np.uint64(drawn[i] & 1) << np.uint64(draw)
                as_b[i] |= np.uint64(drawn[i] >> 1) << np.uint64(draw)
        for i in range(len(roles)):
            bits[0, i, word], bits[1, i, word] = as_a[i], as_b[i]
    return bits


@kernel
def _sums_by_draw(
    bits: Array, ring: Ints, centre: Ints, neighbour: Ints, weight: Floats, n_rings: int
) -> Floats:
    sums = np.zeros((n_rings, bits.shape[2] * SUBSETS_AT_ONCE))
    for pair in range(len(ring)):
        i, j, own, value = (
            np.uint64(centre[pair]),
            np.uint64(neighbour[pair]),
            np.uint64(ring[pair]),
            weight[pair],
        )
        for word in range(bits.shape[2]):
            both = bits[0, i, word] & bits[1, j, word]
            for draw in range(SUBSETS_AT_ONCE if both else 0):
                counted = (both >> np.uint64(draw)) & np.uint64(1)
                sums[own, np.uint64(word * SUBSETS_AT_ONCE + draw)] += value if counted else 0.0
    return sums
