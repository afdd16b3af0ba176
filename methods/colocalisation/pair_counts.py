"""Counts of neighbouring pairs by type, with their exact moments under random labels."""

from dataclasses import dataclass

import numpy as np

from ...tissue.arrays import Floats, Ints
from ...tissue.compiled import kernel, over_threads
from ...tissue.spatial.neighbours import PointIndex, find_around
from ..nulls.pieces import Piece

# The chance that two of a cell's neighbours are neighbours too.
CLOSED_FORKS = 1 - 3**1.5 / (4 * np.pi)
_DEGREE_CORRELATION = 0.75  # between neighbours; from that chance up to 1, as density varies more


@dataclass(frozen=True)
class PairCounts:
    """Counts by piece, type and type. Pairs are ordered, so a type's own count twice."""

    observed: Ints
    expected: Floats
    variance: Floats
    type_counts: Ints
    forks: Floats

    def z(self) -> Floats:
        """The z-score of the counts summed over the pieces; NaN where they cannot vary."""
        variance = self.variance.sum(axis=0)
        excess = (self.observed - self.expected).sum(axis=0)
        return np.asarray(excess / np.sqrt(np.where(variance > 0, variance, np.nan)))

    def cumulants(self, a: Ints, b: Ints) -> Floats:
        """What `cumulant_tails` needs, for each piece and pair. A type's own pairs count once."""
        times = np.where(a == b, 2, 1)
        return np.stack(
            [
                self.observed[:, a, b] / times,
                self.expected[:, a, b] / times,
                self.variance[:, a, b] / times**2,
                self._third_cumulant(a, b) / times**3,
            ]
        )

    def _third_cumulant(self, a: Ints, b: Ints) -> Floats:
        """The further skew, roughly, where cells have many neighbours: from triangles among them,
        and from crowded cells lying next to one another."""
        n, forks = self.type_counts.sum(axis=1, keepdims=True), self.forks[:, None]
        ends, p = self.observed.sum(axis=(1, 2))[:, None], self.type_counts / n
        p_a, p_b = p[:, a], p[:, b]
        own_a, own_b, cross = p_a * (1 - p_a), p_b * (1 - p_b), p_a * ((a == b) - p_b)
        triangles = CLOSED_FORKS * forks * (6 * own_a * own_b * cross + 2 * cross**3)
        crowds = _DEGREE_CORRELATION * forks / np.maximum(ends, 1) * (forks + ends - ends**2 / n)
        return np.asarray(
            triangles + 6 * crowds * (p_b * own_a + p_a * cross) * (p_a * own_b + p_b * cross)
        )


def count_pairs(pieces: list[Piece], radius: float) -> PairCounts:
    """Count the pairs of cells at most `radius` apart, in each piece."""
    n_types = pieces[0].n_types
    observed = np.empty((len(pieces), n_types, n_types), np.int64)
    forks = np.empty(len(pieces))
    for place, piece in enumerate(pieces):
        observed[place], forks[place] = _count_piece(piece, radius)
    type_counts = np.array([piece.type_counts for piece in pieces])
    return PairCounts(observed, *_moments(observed, forks, type_counts), type_counts, forks)


def _count_piece(piece: Piece, radius: float) -> tuple[Ints, float]:
    parts = over_threads(
        lambda i, j: _count(piece.index, piece.type_codes, piece.n_types, radius, i, j),
        len(piece.x),
        100,
    )
    return np.sum([counts for counts, _ in parts], axis=0), sum(forks for _, forks in parts)


@kernel
def _count(
    index: PointIndex, codes: Ints, n_types: int, radius: float, start: int, stop: int
) -> tuple[Ints, int]:
    """Also count forks: ordered pairs of edges that meet at a cell."""
    counts, forks = np.zeros((n_types, n_types), np.int64), 0
    found = np.empty(len(codes) + 1, np.int64)
    for i in range(start, stop):
        n_found = find_around(index, i, radius, found)
        row = counts[codes[i]]
        for k in range(n_found):
            row[np.uint64(codes[np.uint64(found[k])])] += 1
        row[codes[i]] -= 1
        forks += (n_found - 1) * (n_found - 2)
    return counts, forks


def _moments(observed: Ints, forks: Floats, type_counts: Ints) -> tuple[Floats, Floats]:
    """Join-count moments: two edges are the same, share a cell, or lie apart."""
    edges, forks = observed.sum(axis=(1, 2), keepdims=True) / 2, forks[:, None, None]
    apart = edges * (edges - 1) - forks
    a, b = 1.0 * type_counts[:, :, None], 1.0 * type_counts[:, None, :]
    n = a.sum(axis=1, keepdims=True)
    n2 = np.maximum(n * (n - 1), 1)
    n3 = n2 * np.maximum(n - 2, 1)
    n4 = n3 * np.maximum(n - 3, 1)
    a2, same = a * (a - 1), np.eye(type_counts.shape[1], dtype=bool)
    mean = 2 * edges * np.where(same, a2, a * b) / n2
    square = np.where(
        same,
        2 * mean + 4 * a2 * (a - 2) * (forks / n3 + apart * (a - 3) / n4),
        mean + forks * a * b * (a + b - 2) / n3 + 4 * apart * a2 * b * (b - 1) / n4,
    )
    variance = square - mean**2
    return mean, np.where(variance > 1e-14 * square, variance, 0.0)
