"""Colocalisation under nulls that pool the images: Monkeybread's, random labels and the torus."""

import numpy as np

from ...tissue.arrays import Floats, Ints
from ..inference.counts import cumulant_tails
from ..inference.effects import Effect
from ..inference.findings import Assessment
from ..inference.options import Options
from ..inference.resampling import Evidence
from ..nulls.pieces import Piece
from .few_cells import are_few, counted_tails
from .folds import pair_reasons
from .nearest_count import nearest_counts
from .pair_counts import PairCounts
from .torus_count import torus_counts


def under_labels(
    pieces: list[Piece], counts: PairCounts, a: Ints, b: Ints, radius: float
) -> Assessment:
    """Pair counts against their exact moments under random labels."""
    if are_few(pieces):
        tails = counted_tails(pieces, a, b, radius)
    else:
        tails = cumulant_tails(counts.cumulants(a, b).sum(axis=1))
    evidence = Evidence(counts.z()[a, b][:, None, None], tails[..., None])
    moments = (counts.observed, counts.expected, counts.variance)
    effect = Effect.over_expected(*(each[:, a, b].sum(axis=0) for each in moments))
    n_cells = (counts.variance[:, a, b] > 0) * counts.type_counts.sum(axis=1, keepdims=True)
    return Assessment(evidence, effect, pieces, n_cells, pair_reasons(pieces, a, b))


def resampled(
    pieces: list[Piece], counts: PairCounts, a: Ints, b: Ints, radius: float, options: Options
) -> Assessment:
    """Pairs of different types, by the method "published" or "torus"."""
    count = nearest_counts if options.method == "published" else torus_counts
    rng = np.random.default_rng(options.rng)

    def draw(tests: Ints, n: int) -> Floats:
        total = np.zeros((len(tests), 1 + n))
        for piece in pieces:
            total += count(piece, a[tests], b[tests], radius, n, rng)
        return total[:, None]

    usable = counts.expected[:, a, b] > 0
    draws = draw(np.arange(len(a)), options.n_resamples)
    null = draws[:, 0, 1:]
    effect = Effect.over_expected(draws[:, 0, 0], null.mean(axis=1), null.var(axis=1))
    n_cells = usable * counts.type_counts.sum(axis=1, keepdims=True)
    evidence = Evidence.drawn(draws, np.asarray(usable.any(axis=0)), draw)
    return Assessment(evidence, effect, pieces, n_cells, pair_reasons(pieces, a, b))
