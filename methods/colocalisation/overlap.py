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
from ..inference.effects import Effect
from ..inference.findings import Findings
from ..inference.options import About, Alternative, Method, Options, as_setting
from ..inference.resampling import choose_tail
from ..nulls.pieces import Piece, Within, prepare
from .all_pairs import all_folds, all_pairs, pair_table
from .fields import DISC_OVERLAP
from .folds import pair_reasons
from .pair_counts import count_pairs

_LINES = 12  # scanlines in a radius
_STEPS = 1024  # along a scanline, in a radius; whole steps make the sums exact


def overlap_neighbourhoods(
    cells: CellsLike,
    *,
    radius: float,
    method: Method = "calibrated",
    alternative: Alternative = "greater",
    within: Within = None,
    about: About = None,
    n_resamples: int = 999,
    fdr: float = 0.05,
    rng: Seed = None,
) -> pd.DataFrame:
    """For every pair, how much the discs of this `radius` around their cells overlap.

    Parameters
    ----------
    radius
        The discs' radius. They meet at twice that.
    method
        The default tests a fold, as `colocalisation` does, with each pair of cells weighted by
        the area that their discs share. "published" is the atlas's binomial test, which has
        almost no power.
    cells, alternative, within, about, n_resamples, fdr, rng
        As in `colocalisation`.

    Returns
    -------
    DataFrame
        `overlap` is the `shared_area` that both types cover, over the area that either does. For a
        type with itself, it is the share of its area that is covered twice. `estimate` is log₂ of
        the area that a disc of `b` shares with discs of `a`, over that for a `reference` cell; for
        "published", of `overlap` over what the atlas expects. The rest is as in `colocalisation`.

    Examples
    --------
    >>> from ecotone import methods, simulate
    >>> cells = simulate.scenario("random", strength=0.5, rng=0)
    >>> table = methods.overlap_neighbourhoods(cells, radius=10, rng=0).set_index(["a", "b"])
    >>> table.loc[("A", "B"), "direction"]
    'attraction'
    """
    options = Options(method, alternative, n_resamples, rng, about, fdr)
    radius = checks.positive("radius", radius)
    cells, pieces = prepare(cells, 2 * radius, within)
    options = options.settled(cells)
    a, b = all_pairs(len(cells.types))
    areas = sum((_disc_areas(piece, radius) for piece in pieces), np.zeros((1, 1)))
    shared = areas[a, b]
    covered = areas[:-1, -1]
    union = np.where(a == b, covered[a], covered[a] + covered[b] - shared)
    n = np.sum([piece.type_counts for piece in pieces], axis=0)
    overlap = shared / np.where((n[a] > 0) & (n[b] > 0), union, np.nan)
    columns = {"shared_area": shared * radius**2, "overlap": overlap}
    if method == "published":
        found = _binomial_tests(pieces, radius, overlap, areas, alternative)
    else:
        found, columns["reference"], _ = all_folds(
            cells, pieces, 2 * radius, None, DISC_OVERLAP, options
        )
    settings = options.settings(radius=radius, within=as_setting(within), fdr=fdr)
    return pair_table(cells, found, columns, settings)


def _binomial_tests(
    pieces: list[Piece], radius: float, overlap: Floats, areas: Floats, alternative: str
) -> Findings:
    a, b = all_pairs(pieces[0].n_types)
    counts = count_pairs(pieces, 2 * radius)
    n = counts.type_counts.sum(axis=0)
    covered = areas[:-1, -1]
    tissue = areas[-1, -1]
    # The chance that a point is covered twice, given that it is covered.
    miss = 1 - min(math.pi / tissue, 1 - 1e-9)
    twice = 1 - n * (1 - miss) * miss ** (n - 1.0) / np.maximum(1 - miss**n, 1e-300)
    chance = np.clip(np.where(a == b, twice[a], np.maximum(covered[a], covered[b]) / tissue), 0, 1)
    trials = np.minimum(n[a], n[b])
    hits = np.floor(np.nan_to_num(overlap) * trials)
    tails = np.stack([special.bdtrc(hits, trials, chance), special.bdtr(hits, trials, chance)])
    usable = counts.expected[:, a, b] > 0
    pvalues = np.where(usable.any(axis=0), choose_tail(tails, alternative), np.nan)
    effect = Effect.over_expected(hits, trials * chance, trials * chance * (1 - chance))
    n_cells = usable * counts.type_counts.sum(axis=1, keepdims=True)
    interval = effect.estimates("images", 1).interval()
    return Findings.of(pvalues, interval, pieces, n_cells, pair_reasons(pieces, a, b), "images")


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
