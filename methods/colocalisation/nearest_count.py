"""Monkeybread's test: how many A cells have a B within the radius, against redrawn B cells."""

import math

import numpy as np

from ...tissue.arrays import Array, Floats, Ints
from ...tissue.compiled import kernel, over_threads
from ...tissue.spatial.neighbours import index_points, list_neighbours
from ..nulls.permutation import SUBSETS_AT_ONCE, draw_seeds, random_subsets
from ..nulls.pieces import Piece


def nearest_counts(
    piece: Piece, a: Ints, b: Ints, radius: float, n_draws: int, rng: np.random.Generator
) -> Floats:
    """For each pair: the observed count, then the counts with B redrawn among the non-A cells."""
    seeds = draw_seeds(math.ceil(n_draws / SUBSETS_AT_ONCE), rng)
    counts = np.zeros((len(a), 1 + n_draws))
    present = (piece.type_counts[a] > 0) & (piece.type_counts[b] > 0)
    for code in np.unique(a[present]):
        is_a = piece.type_codes == code
        pool = index_points(piece.x[~is_a], piece.y[~is_a], radius)
        starts, places = list_neighbours(pool, piece.x[is_a], piece.y[is_a], radius)
        pool_codes = piece.type_codes[~is_a][pool.order]
        for test in np.flatnonzero(present & (a == code)):
            is_b = pool_codes == b[test]
            counts[test, 0] = _covered(starts, places, is_b.astype(np.uint64))[0]
            counts[test, 1:] = _redraw(starts, places, len(is_b), int(is_b.sum()), seeds)[:n_draws]
    return counts


def _redraw(starts: Ints, places: Ints, n_pool: int, n_b: int, seeds: Array) -> Ints:
    parts = over_threads(
        lambda i, j: _null(starts, places, n_pool, n_b, seeds[i:j]),
        len(seeds),
        2 * SUBSETS_AT_ONCE * n_b + len(places),
    )
    return np.concatenate(parts).ravel()


@kernel
def _covered(starts: Ints, places: Ints, bits: Array) -> Ints:
    """For each of 64 choices of B, one in each bit: the number of A cells with a B neighbour."""
    counts = np.zeros(SUBSETS_AT_ONCE, np.int64)
    for i in range(len(starts) - 1):
        near = np.uint64(0)
        for k in range(starts[i], starts[i + 1]):
            near |= bits[np.uint64(places[np.uint64(k)])]
        for subset in range(len(counts)):
            counts[subset] += np.int64((near >> np.uint64(subset)) & np.uint64(1))
    return counts


@kernel
def _null(starts: Ints, places: Ints, n_pool: int, n_b: int, seeds: Array) -> Ints:
    counts = np.empty((len(seeds), SUBSETS_AT_ONCE), np.int64)
    bits, state = np.empty(n_pool, np.uint64), np.empty(1, np.uint64)
    for block in range(len(seeds)):
        state[0] = seeds[block]
        random_subsets(bits, n_b, state)
        covered = _covered(starts, places, bits)
        for subset in range(SUBSETS_AT_ONCE):
            counts[block, subset] = covered[subset]
    return counts
