"""Null draws of whole curves: shifts for the default, and random labels."""

import math
from collections.abc import Hashable

import numpy as np
from scipy import special

from ...tissue.arrays import Array, Bools, Floats, Ints
from ...tissue.cells import Cells
from ...tissue.compiled import kernel
from ...tissue.spatial.windows import Window
from ..colocalisation.fields import Influence, annulus, measure_fields
from ..colocalisation.folds import Folds
from ..inference.correlations import Marked, correlations
from ..inference.effects import Effect
from ..inference.families import Family
from ..nulls.permutation import SUBSETS_AT_ONCE, draw_seeds, shuffle
from ..nulls.pieces import Piece
from ..nulls.shift_frames import ShiftFrame
from ..nulls.shifted_marks import centred
from .boundary import disc_areas
from .close_pairs import Pairs, over_pairs
from .k_function import members, window_of
from .pcf import Weighting, exposures
from .rings import rings_of

_MOST_COUNTED = 60
_LEAST_SHARE = 0.1  # of a ring, so that no cell at a tip outweighs the rest


def _rings(radii: Floats, width: float | None) -> list[tuple[float, Influence]]:
    """Each ring's outer radius and its shape. A disc of radius 0 holds only coincident cells."""
    outer = np.maximum(radii + (width or 0), 1e-9 * radii[-1])
    inner = radii / outer if width else np.zeros(len(radii))
    return [(float(r), annulus(float(share))) for r, share in zip(outer, inner, strict=True)]


def ring_folds(
    cells: Cells, pieces: list[Piece], radii: Floats, width: float | None, reference: Bools | None
) -> Folds:
    """Tissue with one frame for each piece, so that all rings share its shifts."""
    outer = radii + (width or 0)
    finest = max(min(outer[outer > 0][0], 2 * (width or np.inf)), outer[-1] / 5)
    return Folds.of(cells, pieces, float(outer[-1]), reference, finest=float(finest))


def shifted_types(
    folds: Folds, a: int, b: int, radii: Floats, width: float | None, about: str | None
) -> tuple[Family, Effect, Ints]:
    """The fold of a around b in each ring."""
    pair = np.array([a]), np.array([b])
    rings = [folds.at(*ring).tests(*pair, about) for ring in _rings(radii, width)]
    families, effects, n_cells = zip(*rings, strict=True)
    return Family.joined(families), Effect.joined(effects), np.hstack(n_cells)


def shifted_marks(
    cells: Cells, folds: Folds, a: int, b: int, weigh: Weighting, radii: Floats, width: float | None
) -> tuple[Family, Effect, Ints]:
    """For each ring and then target: b's weight at the target, against the a in its ring."""

    def measure(place: int, piece: Piece) -> Marked | None:
        own = weigh.marked(piece, np.flatnonzero(piece.type_codes == b))
        if len(own) == 0 or piece.type_counts[a] == 0:
            return None
        marks = centred(weigh(piece.rows[own]))
        found = [measure_fields(piece, np.array([a]), *ring) for ring in _rings(radii, width)]
        fields, amounts = (np.hstack(each) for each in zip(*found, strict=True))
        losses = _edge_losses(
            window_of(cells, piece), piece, radii, width, amounts[own].mean(axis=0)
        )
        observed = np.cbrt(amounts[own]) / losses[own]  # a marked cell is not its own neighbour
        fields /= losses
        fields = _matched(folds.frame_of(place), fields, _distances(piece, a), observed)
        fields[own] = observed
        seen = centred(fields[own].astype(float))
        norms = np.outer(np.linalg.norm(marks, axis=0), np.linalg.norm(seen, axis=0))
        rho = marks.T @ seen / np.where(norms > 0, norms, np.nan)
        return Marked(own, marks, fields, rho, len(own))

    shape = len(weigh.targets), len(radii)
    marked = [measure(place, piece) for place, piece in enumerate(folds.pieces)]
    family, effect, n_cells = correlations(folds.pieces, folds.frame_of, marked, shape)
    order = np.arange(math.prod(shape)).reshape(shape).T.ravel()
    return family.take(order), effect.take(order), n_cells[:, order]


def _edge_losses(
    window: Window, piece: Piece, radii: Floats, width: float | None, means: Floats
) -> Floats:
    """The share of the cube root of each ring's count that a cell keeps, near an edge.

    A mark that differs at the edges, as under uneven staining, would otherwise go with fewer a.
    """
    shares = np.ones((len(piece.x), len(radii)))
    if window.is_known:
        outer = radii + (width or 0)
        inner = radii if width else 0 * radii
        rows, discs = disc_areas(window, piece.x, piece.y, np.append(inner, outer))
        rings = np.diff(discs.reshape(len(discs), 2, -1), axis=1)[:, 0]
        shares = np.divide(rings, rings[0], out=np.ones_like(rings), where=rings[0] > 0)[rows]
    # A rare count's root falls with the area, and a large one's with the area's root.
    counts = np.arange(_MOST_COUNTED)[:, None]
    means = means.clip(1e-3, _MOST_COUNTED / 2)
    chances = np.exp(counts * np.log(means) - means - special.gammaln(counts + 1))
    powers = (
        np.sum(chances * np.cbrt(counts) * counts, axis=0) / (np.cbrt(counts.T) @ chances) - means
    )
    return np.asarray(shares.clip(_LEAST_SHARE, 1) ** powers)


def _distances(piece: Piece, code: int) -> Floats:
    from scipy.spatial import KDTree

    points = np.column_stack([piece.x, piece.y])
    return np.asarray(KDTree(points[piece.type_codes == code]).query(points)[0])


def _matched(frame: ShiftFrame, fields: Array, distances: Floats, observed: Array) -> Array:
    """Fields in the same order over the tissue, but with the distribution of `observed`.

    The null takes the cells' places as given. If b gathers round a, shifted cells would otherwise
    meet far less a than they really do, and their sums would have another skew.
    """
    areas = np.bincount(frame.owners, minlength=len(fields) + 1)[:-1]
    far_first = np.argsort(-distances, kind="stable")
    matched = np.empty_like(fields)
    for column, values in enumerate(np.sort(observed, axis=0).T):
        order = far_first[np.argsort(fields[far_first, column], kind="stable")]
        shares = (np.cumsum(areas[order]) - areas[order] / 2) / areas.sum()
        ranks = np.minimum((shares * len(values)).astype(np.int64), len(values) - 1)
        matched[order, column] = values[ranks]
    return matched


def relabelled_sums(
    cells: Cells,
    a: int,
    b: int,
    radii: Floats,
    width: float | None,
    n_draws: int,
    rng: np.random.Generator,
    piece: Piece,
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
    a: Hashable,
    b: Hashable,
    weigh: Weighting,
    radii: Floats,
    width: float,
    n_draws: int,
    rng: np.random.Generator,
    piece: Piece,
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
