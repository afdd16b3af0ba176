"""The smallest simplex around a cloud."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import optimize

from ...tissue import checks
from ...tissue.arrays import Floats, Seed
from ...tissue.compiled import kernel
from .archetypes import Archetypes, check_cloud, find_corners
from .components import simplex_components

_SMOOTHINGS = (0.1, 0.01, 1e-3, 1e-4, 1e-5, 1e-6)


def fit_enclosing_simplex(
    x: ArrayLike, k: int, *, penalty: float | None = None, n_restarts: int = 3, rng: Seed = None
) -> Archetypes:
    """The simplex of least volume that holds the rows of `x`, in their first k − 1 components.

    Its corners, unlike archetypes, may lie beyond the data, so it suits data with no pure
    samples. With a `penalty`, some points may stay outside: the fit minimises log volume +
    `penalty` × the sum of negative barycentric coordinates. Like every such fit, it is a local
    optimum: the best of `n_restarts`.
    """
    points = check_cloud(x, k)
    checks.whole("n_restarts", n_restarts)
    if penalty is not None:
        checks.positive("penalty", penalty)
    components, generator = simplex_components(points, k), np.random.default_rng(rng)
    corners = enclosing_corners(components.scores(points), penalty, n_restarts, generator)
    return Archetypes.of(points, components.restore(corners), converged=True)


def enclosing_corners(
    scores: Floats, penalty: float | None, n_restarts: int, rng: np.random.Generator
) -> Floats:
    """Corners around points that fill their k − 1 columns."""
    k, best, least = scores.shape[1] + 1, scores, np.inf
    centre, scale = scores.mean(axis=0), scores.std(axis=0)
    points = (scores - centre) / scale
    # The facets' multipliers sum to k − 1, so any larger penalty leaves no point outside.
    weight, smoothings = (2.0 * k, _SMOOTHINGS) if penalty is None else (penalty, _SMOOTHINGS[:3])
    for restart in range(n_restarts):
        start = rng.normal(size=(k, k - 1)) if restart else find_corners(points, k, 1, 1e-2, rng)[0]
        corners = _inflate(points, start)
        for smoothing in smoothings:
            corners, value = _shrink(points, corners, weight, smoothing)
        if value < least:
            best, least = corners, value
    return np.asarray(centre + scale * (_inflate(points, best) if penalty is None else best))


def barycentric(points: Floats, corners: Floats) -> Floats:
    """Coordinates that sum to 1, and are negative beyond a facet."""
    inverse = np.linalg.pinv(np.column_stack([corners, np.ones(len(corners))]))
    return np.asarray(points @ inverse[:-1] + inverse[-1])


def _inflate(points: Floats, corners: Floats) -> Floats:
    """Move each facet, keeping its direction, until it touches the cloud."""
    lowest = barycentric(points, corners).min(axis=0)
    return np.asarray((lowest + (1 - lowest.sum()) * np.eye(len(corners))) @ corners)


def _shrink(
    points: Floats, corners: Floats, penalty: float, smoothing: float
) -> tuple[Floats, float]:
    """Optimise the map from the present simplex's coordinates to a new one's."""
    k, coordinates = len(corners), np.ascontiguousarray(barycentric(points, corners).T)

    def full(free: Floats) -> Floats:
        change = free.reshape(k, k) * 0.1  # keeps the optimiser's first step short
        return np.asarray(np.eye(k) + change - change.mean(axis=0))

    def objective(free: Floats) -> tuple[float, Floats]:
        mapping = full(free)
        outside, gradient = _hinge(mapping, coordinates, smoothing)
        gradient = penalty * gradient - np.linalg.inv(mapping).T
        value = penalty * outside - np.linalg.slogdet(mapping)[1]
        return value, 0.1 * (gradient - gradient.mean(axis=0)).ravel()

    fit = optimize.minimize(
        objective, np.zeros(k * k), jac=True, method="L-BFGS-B", options={"ftol": 1e-3 * smoothing}
    )
    log_volume = np.linalg.slogdet(corners[1:] - corners[0])[1]
    return np.asarray(np.linalg.solve(full(fit.x).T, corners), float), float(fit.fun + log_volume)


@kernel
def _hinge(mapping: Floats, coordinates: Floats, smoothing: float) -> tuple[float, Floats]:
    """The summed negative parts of mapped coordinates, rounded off at 0, and its gradient."""
    k, n = coordinates.shape
    total, gradient, mapped = 0.0, np.zeros((k, k)), np.empty(n)
    for j in range(k):
        mapped[:] = 0
        for i in range(k):
            factor, source = mapping[j, i], coordinates[i]
            for p in range(n):
                mapped[p] -= factor * source[p]
        for p in range(n):
            if mapped[p] > 0:
                slope = min(mapped[p] / smoothing, 1.0)
                total += slope * (mapped[p] - slope * smoothing / 2)
                for i in range(k):
                    gradient[j, i] -= slope * coordinates[i, p]
    return total, gradient
