"""Random labels on a few cells, where the arrangements themselves can be counted."""

import itertools
import math

import numpy as np
from scipy.spatial.distance import cdist

from ...tissue.arrays import Floats, Ints
from ...tissue.spatial.neighbours import TIE_TOLERANCE
from ..nulls.pieces import Piece

_MOST_CELLS = 60  # beyond this, a curve with the count's moments serves
_MOST_ARRANGEMENTS = 50_000


def are_few(pieces: list[Piece]) -> bool:
    """Whether `counted_tails` is needed."""
    return sum(len(piece.rows) for piece in pieces) <= _MOST_CELLS


def counted_tails(pieces: list[Piece], a: Ints, b: Ints, radius: float) -> Floats:
    """Upper and lower tails (2 × pairs) of the number of neighbouring pairs, over all the pieces.

    They are exact, or else from a fixed sample of 50,000 arrangements. NaN if it cannot vary.
    """
    tails = np.full((2, len(a)), np.nan)
    graphs = [cdist(own.points, own.points) <= radius * (1 + TIE_TOLERANCE) for own in pieces]
    graphs = [graph - np.eye(len(graph)) for graph in graphs]
    for test, pair in enumerate(zip(a, b, strict=True)):
        observed = 0
        chances = np.ones(1)
        for piece, graph in zip(pieces, graphs, strict=True):
            is_a, is_b = (1.0 * (piece.type_codes == code) for code in pair)
            observed += round(is_a @ graph @ is_b)
            arranged = _arrangements(is_a, is_b * (pair[0] != pair[1]))
            centres = arranged[0] if pair[0] == pair[1] else arranged[1]
            counts = np.einsum("ij,ij->i", arranged[0] @ graph, centres).round().astype(np.int64)
            chances = np.convolve(chances, np.bincount(counts) / len(counts))
        if np.count_nonzero(chances) > 1:
            tails[:, test] = chances[observed:].sum(), chances[: observed + 1].sum()
    return np.asarray(np.minimum(tails, 1))


def _arrangements(is_a: Floats, is_b: Floats) -> Floats:
    """Indicators (2, arrangements, cells) of two types' places. The observed are among them."""
    n, n_a, n_b = len(is_a), int(is_a.sum()), int(is_b.sum())
    if math.comb(n, n_a) * math.comb(n - n_a, n_b) <= _MOST_ARRANGEMENTS:
        first = _subsets(n, n_a)
        second = _subsets(n - n_a, n_b)
        labels = np.repeat(first, len(second), axis=0)
        labels[labels == 0] = 2 * np.tile(second, (len(first), 1)).ravel()
    else:
        observed = is_a + 2 * is_b
        copies = np.tile(np.sort(observed), (_MOST_ARRANGEMENTS - 1, 1))
        labels = np.vstack([observed, np.random.default_rng(0).permuted(copies, axis=1)])
    return np.array([labels == 1, labels == 2], float)


def _subsets(n: int, size: int) -> Ints:
    chosen = np.array(list(itertools.combinations(range(n), size)), np.int64)
    members = np.zeros((len(chosen), n), np.int64)
    np.put_along_axis(members, chosen, 1, axis=1)
    return members
