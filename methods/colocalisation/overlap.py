"""The lymph-node atlas's overlap of the discs around two types' cells."""

import math

import numpy as np
import pandas as pd
from scipy import special

from ...tissue import checks
from ...tissue.arrays import Floats, Ints, Seed
from ...tissue.compiled import kernel, over_threads
from ...tissue.convert import CellsLike
from ...tissue.spatial.neighbours import EDGE_OFFSET
from ..inference.resampling import Alternative, Method, TableOptions, choose_tail
from ..nulls.pieces import Piece, Within, prepare
from .fields import DISC_OVERLAP
from .pair_counts import count_pairs, label_pvalues
from .pair_tables import all_pairs, pair_table, shift_pvalues

_LINES = 12  # scanlines in a radius
_STEPS = 1024  # along a scanline, in a radius; whole steps make the sums exact


def overlap_neighbourhoods(
    cells: CellsLike,
    *,
    radius: float,
    method: Method = "calibrated",
    alternative: Alternative = "greater",
    within: Within = None,
    n_resamples: int = 999,
    fdr: float = 0.05,
    rng: Seed = None,
) -> pd.DataFrame:
    """For every pair, how much the discs of this `radius` around their cells overlap.

    `overlap` is the area that both types cover over the area that either does. For a type with
    itself, it is the share of its area that is covered twice. Discs meet at twice the radius.

    The default p-value is the two-way label shift's, with each pair weighted by the area that its
    discs share; a type with itself is set against random labels. "published" is the atlas's
    binomial test, which has almost no power. The other keywords are those of `colocalisation`.
    """
    options = TableOptions(method, alternative, n_resamples, fdr, rng)
    radius = checks.positive("radius", radius)
    cells, pieces = prepare(cells, 2 * radius, within)
    (a, b), counts = all_pairs(len(cells.types)), count_pairs(pieces, 2 * radius)
    areas = sum((_disc_areas(piece, radius) for piece in pieces), np.zeros((1, 1)))
    shared, covered, tissue = areas[a, b], areas[:-1, -1], areas[-1, -1]
    union = np.where(a == b, covered[a], covered[a] + covered[b] - shared)
    n = counts.type_counts.sum(axis=0)
    overlap = shared / np.where((n[a] > 0) & (n[b] > 0), union, np.nan)
    if method == "published":
        # The chance that a point is covered twice, given that it is covered.
        miss = 1 - min(math.pi / tissue, 1 - 1e-9)
        twice = 1 - n * (1 - miss) * miss ** (n - 1.0) / np.maximum(1 - miss**n, 1e-300)
        chance = np.clip(
            np.where(a == b, twice[a], np.maximum(covered[a], covered[b]) / tissue), 0, 1
        )
        trials = np.minimum(n[a], n[b])
        hits = np.floor(np.nan_to_num(overlap) * trials)
        tails = np.stack([special.bdtrc(hits, trials, chance), special.bdtr(hits, trials, chance)])
        usable = counts.expected[:, a, b] > 0
        pvalues = np.where(usable.any(axis=0), choose_tail(tails, alternative), np.nan)
    else:
        own = label_pvalues(pieces, counts, a[a == b], b[a == b], method, alternative)
        pvalues, usable = shift_pvalues(pieces, counts, 2 * radius, DISC_OVERLAP, own, options)
    columns = {"shared_area": shared * radius**2, "overlap": overlap}
    return pair_table(cells, pieces, counts, columns, pvalues, usable)


def _disc_areas(piece: Piece, radius: float) -> Floats:
    """Areas in squared radii that two types both cover, or that one covers twice.

    A last row and column stand for all cells together.
    """
    order = np.argsort(piece.y)
    x = (piece.x[order] - piece.x.min()) / radius * _STEPS + _STEPS + EDGE_OFFSET
    y = (piece.y[order] - piece.y.min()) / radius * _LINES + _LINES + EDGE_OFFSET
    codes, n_lines = piece.type_codes[order], int(y[-1]) + _LINES + 1
    parts = over_threads(
        lambda i, j: _sweep(x, y, codes, piece.n_types, i, j), n_lines, 3000 * len(x) / n_lines
    )
    return np.asarray(np.sum(parts, axis=0) / (_STEPS * _LINES))


@kernel
def _sweep(x: Floats, y: Floats, codes: Ints, n_types: int, line: int, stop: int) -> Ints:
    """Walk each scanline through the ends of its chords, keeping a list of the types present."""
    lengths = np.zeros((n_types + 1, n_types + 1), np.int64)
    depth, since, twice_since = np.zeros((3, n_types), np.int64)
    present, n_present, any_since = np.empty(n_types, np.int64), 0, 0
    ends, first, last = np.empty(2 * len(x), np.int64), 0, 0
    while line < stop:
        while first < len(y) and y[first] <= line - _LINES:
            first += 1
        while last < len(y) and y[last] < line + _LINES:
            last += 1
        if first == last:
            line = max(line + 1, int(y[first]) - _LINES) if first < len(y) else stop
            continue
        for i in range(first, last):
            half = _STEPS * math.sqrt(1 - ((y[i] - line) / _LINES) ** 2)
            # One number holds the place, whether the chord ends there, and the type.
            ends[2 * (i - first)] = (int(x[i] - half) << 10) + codes[i]
            ends[2 * (i - first) + 1] = (int(x[i] + half) << 10) + 512 + codes[i]
        events = ends[: 2 * (last - first)]
        events.sort()
        for event in events:
            place, code = event >> 10, event & 511
            if not event & 512:
                depth[code] += 1
                if depth[code] == 2:
                    twice_since[code] = place
                elif depth[code] == 1:
                    any_since = any_since if n_present else place
                    present[n_present], since[code] = code, place
                    n_present += 1
                continue
            depth[code] -= 1
            if depth[code] == 1:
                lengths[code, code] += place - twice_since[code]
            elif depth[code] == 0:
                n_present -= 1
                for k in range(n_present):
                    other = present[k] = present[n_present] if present[k] == code else present[k]
                    lengths[code, other] += place - max(since[code], since[other])
                    lengths[other, code] += place - max(since[code], since[other])
                lengths[code, n_types] += place - since[code]
                lengths[n_types, n_types] += 0 if n_present else place - any_since
        line += 1
    return lengths
