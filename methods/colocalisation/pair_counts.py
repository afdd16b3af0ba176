"""Counts of neighbouring pairs by type, with their exact moments under random labels."""

from dataclasses import dataclass

import numpy as np

from ...tissue.arrays import Floats, Ints
from ...tissue.compiled import kernel, over_threads
from ...tissue.spatial.neighbours import PointIndex, find_neighbours
from ..inference.counts import count_tails, skewed_tail
from ..inference.patients import MIN_PATIENTS, t_test_tails
from ..inference.resampling import choose_tail
from ..nulls.pieces import Piece, by_patient

# The chance that two of a cell's neighbours are neighbours too.
_CLOSED_FORKS = 1 - 3**1.5 / (4 * np.pi)
_DEGREE_CORRELATION = 0.75  # between neighbours; from that chance up to 1, as density varies more


@dataclass(frozen=True)
class PairCounts:
    """Counts by piece, type and type. Pairs are ordered, so a type's own count twice."""

    observed: Ints
    expected: Floats
    variance: Floats
    type_counts: Ints
    forks: Floats

    def z(self, pieces: list[int] | slice = slice(None)) -> Floats:
        """The z-score of the counts summed over some pieces; NaN where they cannot vary."""
        variance = self.variance[pieces].sum(axis=0)
        excess = (self.observed[pieces] - self.expected[pieces]).sum(axis=0)
        return np.asarray(excess / np.sqrt(np.where(variance > 0, variance, np.nan)))

    def with_others(self, a: Ints, b: Ints) -> tuple[Ints, Ints, Ints, Ints]:
        """Pairs of a, of b and of all third types with third types; and those types' cells."""
        pairs, n = self.observed, self.type_counts
        degree = pairs.sum(axis=2)
        a_other = degree[:, a] - pairs[:, a, a] - pairs[:, a, b]
        b_other = degree[:, b] - pairs[:, b, b] - pairs[:, a, b]
        rest = degree.sum(axis=1)[:, None] - degree[:, a] - degree[:, b] - a_other - b_other
        return a_other, b_other, rest, n.sum(axis=1)[:, None] - n[:, a] - n[:, b]

    def tails(self, a: Ints, b: Ints, shares: Floats) -> Floats:
        """Both tails, under random labels, of the counts summed with a share for each piece."""
        times = np.where(a == b, 2, 1)
        count, mean, variance = (
            shares @ values[:, a, b] / times**power
            for values, power in ((self.observed, 1), (self.expected, 1), (self.variance, 2))
        )
        tails = count_tails(count, mean, variance)
        third = shares @ self._third_cumulant(a, b)
        sd = np.sqrt(np.where(variance > 0, variance, np.nan))
        skewness = (
            third / times**3 + variance * (2 * variance / np.maximum(mean, 1e-300) - 1)
        ) / sd**3
        upper = skewed_tail((count - 0.5 - mean) / sd, skewness)
        lower = skewed_tail((mean - count - 0.5) / sd, -skewness)
        return np.asarray(np.maximum(tails, [upper * (third > 0), lower * (third < 0)]))

    def _third_cumulant(self, a: Ints, b: Ints) -> Floats:
        """The further skew, roughly, where cells have many neighbours: from triangles among them,
        and from crowded cells lying next to one another."""
        n, forks = self.type_counts.sum(axis=1, keepdims=True), self.forks[:, None]
        ends, p = self.observed.sum(axis=(1, 2))[:, None], self.type_counts / n
        p_a, p_b = p[:, a], p[:, b]
        own_a, own_b, cross = p_a * (1 - p_a), p_b * (1 - p_b), p_a * ((a == b) - p_b)
        triangles = _CLOSED_FORKS * forks * (6 * own_a * own_b * cross + 2 * cross**3)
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


def label_pvalues(
    pieces: list[Piece], counts: PairCounts, a: Ints, b: Ints, method: str, alternative: str
) -> Floats:
    """p-values under random labels. With "calibrated", a patient counts as their average image,
    and a cohort's patients must agree too."""
    patients, shares = by_patient(pieces), np.ones(len(pieces))
    for own in patients if method == "calibrated" else ():
        shares[own] /= len({pieces[place].sample for place in own})
    tails = counts.tails(a, b, shares)
    if method == "calibrated" and len(patients) >= MIN_PATIENTS:
        scores = np.array([counts.z(own)[a, b] for own in patients])
        many = np.isfinite(scores).sum(axis=0) >= MIN_PATIENTS
        tails[:, many] = np.maximum(tails[:, many], t_test_tails(scores[:, many]))
    return choose_tail(tails, alternative)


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
        n_found = find_neighbours(index, index.x[i], index.y[i], radius, found)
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
