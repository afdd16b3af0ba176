"""Archetypal analysis: the k points within a cloud's hull whose mixtures come closest to it.

With each point's weights solved exactly, the residual is a smooth function of the archetypes
alone. It is minimised by projected gradients with spectral step lengths.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ...tissue import checks
from ...tissue.arrays import Floats, Ints, Seed, frozen
from ...tissue.compiled import kernel
from .nearest import nearest_in_hull, simplex_weights
from .unmixing import unmix

MAX_ARCHETYPES = 60
_TOLERANCE = 1e-7  # on a step, in units of the cloud's root mean square radius
_RESTART_TOLERANCE = 2e-3
_MAX_STEPS = 5000
_MEMORY = 8
_BLOCK = 8192


@dataclass(frozen=True, eq=False)
class Archetypes:
    """`weights @ archetypes` approximates the points, with residual sum of squares `rss`.

    Archetypes are in order of their total weight.
    """

    archetypes: Floats
    weights: Floats
    rss: float
    explained_variance: float
    converged: bool

    @classmethod
    def of(cls, points: Floats, corners: Floats, converged: bool) -> "Archetypes":
        """Unmix points into given corners."""
        weights = unmix(points, corners)
        centre = points.mean(axis=0)
        rss = float(np.square(weights @ (corners - centre) - (points - centre)).sum())
        order = np.argsort(-weights.sum(axis=0).round(6), kind="stable")
        explained = 1 - rss / float(np.square(points - centre).sum())
        return cls(frozen(corners[order]), frozen(weights[:, order]), rss, explained, converged)


def fit_archetypes(x: ArrayLike, k: int, *, n_restarts: int = 6, rng: Seed = None) -> Archetypes:
    """Fit k archetypes to the rows of `x`, to convergence and whatever their unit.

    Restarts run on a weighted sample that favours outlying rows. The best is then refined on all.

    Examples
    --------
    >>> from ecotone.methods import fit_archetypes
    >>> fit = fit_archetypes([[0, 0], [4, 0], [0, 4], [1, 1], [1, 2]], 3, rng=0)
    >>> sorted((fit.archetypes.round(6) + 0).tolist())
    [[0.0, 0.0], [0.0, 4.0], [4.0, 0.0]]
    """
    points = check_cloud(x, k)
    checks.whole("n_restarts", n_restarts)
    generator = np.random.default_rng(rng)
    return Archetypes.of(points, *find_corners(points, k, n_restarts, _TOLERANCE, generator))


def check_cloud(x: ArrayLike, k: int) -> Floats:
    """The points as an array, if k corners can be fitted to them."""
    points = checks.numbers("x", x, (2,))
    checks.whole("k", k, 1, MAX_ARCHETYPES)
    if len(points) < k or not (points != points[0]).any():
        raise checks.NotApplicableError(
            f"x needs at least k={k} rows that vary, and has shape {points.shape}."
        )
    return points


def find_corners(
    points: Floats, k: int, n_restarts: int, tolerance: float, rng: np.random.Generator
) -> tuple[Floats, bool]:
    """The archetypes alone, and whether they converged."""
    centre = points.mean(axis=0)
    cloud = points - centre
    squared = np.einsum("ij,ij->i", cloud, cloud)
    scale = math.sqrt(squared.mean())
    order = np.argsort(-squared)  # far points first, so that searches of the hull stop early
    cloud, squared = cloud[order] / scale, squared[order] / scale**2
    lengths, ones = np.sqrt(squared), np.ones(len(cloud))

    # Systematic sampling, with chances that grow with the squared distance from the centre.
    chances = np.minimum(max(100 * k, len(cloud) // 40) * (0.2 + 0.8 * squared) / len(cloud), 1)
    chosen = np.diff(np.floor(np.cumsum(chances) + rng.random()), prepend=0) > 0
    # The first start takes the farthest points, which is exact if the cloud has k corners.
    farthest = _spread_out(cloud, np.zeros(k))
    chosen[farthest], chances[farthest] = True, 1
    sample, masses = cloud[chosen], 1 / chances[chosen]
    best, least = cloud[:k], np.inf
    for restart in range(n_restarts):
        start = sample[_spread_out(sample, rng.random(k))] if restart else cloud[farthest]
        corners, _ = _descend(sample, masses, sample, lengths[chosen], start, _RESTART_TOLERANCE)
        loss = _loss(cloud, ones, corners, np.zeros(len(cloud), np.int64))[0]
        if loss < least * (1 - 1e-9):
            best, least = corners, loss
    corners, converged = _descend(cloud, ones, cloud, lengths, best, tolerance)
    return centre + scale * corners, converged


@kernel
def _spread_out(points: Floats, draws: Floats) -> Ints:
    """Pick points one by one, by squared distance from the span of those picked so far.

    A draw of 0 takes the farthest. Once the span is full, the distance is to the nearest pick.
    """
    n, d = points.shape
    picks, rest = np.empty(len(draws), np.int64), points.copy()
    off_span, to_pick, axis = np.zeros(n), np.full(n, np.inf), np.empty(d)
    for p in range(n):
        for i in range(d):
            off_span[p] += rest[p, i] ** 2
    for j in range(len(draws)):
        odds = off_span if j == 0 or off_span.sum() > 1e-12 * n else to_pick
        pick, left = int(np.argmax(odds)), draws[j] * odds.sum()
        if draws[j] > 0:
            pick = 0
            while pick < n - 1 and left > odds[pick]:
                left -= odds[pick]
                pick += 1
        picks[j], length = pick, math.sqrt(max(off_span[pick], 1e-300))
        for i in range(d):
            axis[i] = rest[pick, i] / length
        for p in range(n):
            along = gap = squared = 0.0
            for i in range(d):
                along += rest[p, i] * axis[i]
                gap += (points[p, i] - points[pick, i]) ** 2
            for i in range(d):
                rest[p, i] -= (along if j else length) * axis[i]
                squared += rest[p, i] ** 2
            off_span[p], to_pick[p] = squared, min(to_pick[p], gap)
    return picks


@kernel
def _loss(
    points: Floats, masses: Floats, corners: Floats, faces: Ints
) -> tuple[float, Floats, Floats]:
    """The residual, half its downhill gradient, and a curvature for each corner."""
    k, d = corners.shape
    loss, pull, curvature = 0.0, np.zeros((k, d)), np.full(k, 1e-9)
    weights, residual = np.empty((min(len(points), _BLOCK), k)), np.empty(d)
    inside = (1 << k) - 1 if k == d + 1 else -1
    for start in range(0, len(points), _BLOCK):
        block, own = points[start : start + _BLOCK], faces[start : start + _BLOCK]
        simplex_weights(corners, block, weights, own)
        for p in range(len(block)):
            if own[p] == inside:
                continue
            mass, squared = masses[start + p], 0.0
            for i in range(d):
                value = block[p, i]
                for j in range(k):
                    value -= weights[p, j] * corners[j, i]
                residual[i] = value
                squared += value * value
            if squared > 1e-24:
                loss += mass * squared
                for j in range(k):
                    share = mass * weights[p, j]
                    curvature[j] += share * weights[p, j]
                    for i in range(d):
                        pull[j, i] += share * residual[i]
    return loss, pull, curvature


@kernel
def _descend(
    points: Floats, masses: Floats, hull: Floats, lengths: Floats, start: Floats, tolerance: float
) -> tuple[Floats, bool]:
    k, d = start.shape
    corners, trial, move = start.copy(), np.empty((k, d)), np.empty((k, d))
    target, nearest = np.empty(d), np.empty(d)
    # Each corner's last mixture of hull points is where its next projection starts.
    members, mixtures = np.zeros((k, d + 2), np.int64), np.ones((k, d + 2))
    sizes, faces = np.ones(k, np.int64), np.zeros(len(points), np.int64)
    loss, pull, curvature = _loss(points, masses, corners, faces)
    recent, stride = np.full(_MEMORY, loss), 1.0
    for step in range(_MAX_STEPS):
        slope = longest = 0.0
        for j in range(k):
            for i in range(d):
                target[i] = corners[j, i] + stride * pull[j, i] / curvature[j]
            sizes[j] = nearest_in_hull(
                hull, lengths, target, members[j], mixtures[j], sizes[j], nearest
            )
            for i in range(d):
                move[j, i] = nearest[i] - corners[j, i]
                slope += 2 * pull[j, i] * move[j, i]
                longest = max(longest, abs(move[j, i]))
        if longest < tolerance * min(stride, 1.0) or slope <= 1e-14 * loss:
            return corners, True
        part, ceiling = 1.0, recent.max()
        while True:
            for j in range(k):
                for i in range(d):
                    trial[j, i] = corners[j, i] + part * move[j, i]
            new_loss, new_pull, curvature = _loss(points, masses, trial, faces)
            if new_loss <= ceiling - 1e-4 * part * slope:
                break
            if part < 1e-9:  # rounding has the last word
                return corners, True
            part *= max(0.1, min(0.5, part * slope / (2 * (new_loss - loss + part * slope))))
        travelled = bent = 0.0
        for j in range(k):
            for i in range(d):
                change = pull[j, i] - new_pull[j, i]
                travelled += curvature[j] * (part * move[j, i]) ** 2
                bent += part * move[j, i] * change
        stride = min(max(travelled / bent, 1e-2), 1e4) if bent > 0 else min(10 * stride, 1e4)
        corners, trial, loss, pull = trial, corners, new_loss, new_pull
        recent[step % _MEMORY] = loss
    return corners, False
