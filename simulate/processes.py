"""Poisson, cluster and Cox processes. Intensities are in cells per unit area."""

import math
from collections.abc import Callable, Hashable, Mapping

import numpy as np
from numpy.typing import ArrayLike

from ..tissue import checks
from ..tissue.arrays import Floats, Seed
from ..tissue.cells import Cells
from ..tissue.spatial.windows import WindowLike, as_window
from .fields import gaussian_field
from .points import (
    BACKGROUND,
    DEFAULT_WINDOW,
    box_area,
    check_size,
    grown,
    image_in,
    poisson_points,
)

_COX_PIXELS_PER_SCALE = 5


def poisson(
    intensity: float | Callable[[Floats, Floats], ArrayLike],
    *,
    max_intensity: float | None = None,
    window: WindowLike = DEFAULT_WINDOW,
    cell_type: Hashable = BACKGROUND,
    rng: Seed = None,
) -> Cells:
    """Independent points. A varying `intensity(x, y)` needs `max_intensity`, a bound on it."""
    rng, region = np.random.default_rng(rng), as_window(window)
    if not callable(intensity):
        x, y = poisson_points(region.bounds, checks.number("intensity", intensity, 0), rng)
        return image_in(region, x, y, (cell_type,), {"name": "poisson", "intensity": intensity})
    bound = checks.positive("max_intensity", max_intensity)
    truth = {"name": "varying poisson", "intensity": intensity}
    proposed = image_in(region, *poisson_points(region.bounds, bound, rng), (cell_type,), truth)
    values = np.broadcast_to(np.asarray(intensity(proposed.x, proposed.y), float), len(proposed))
    if not np.all((values >= 0) & (values <= bound * (1 + 1e-12))):
        raise ValueError(
            f"intensity must stay between 0 and max_intensity={bound:g}, "
            f"but runs from {values.min():g} to {values.max():g}."
        )
    return proposed.subset(rng.random(len(proposed)) * bound < values)


def thomas(
    intensity: float,
    *,
    cluster_size: float,
    scale: float,
    window: WindowLike = DEFAULT_WINDOW,
    cell_type: Hashable = BACKGROUND,
    rng: Seed = None,
) -> Cells:
    """Gaussian clusters with standard deviation `scale` and `cluster_size` cells on average."""
    generator, scale = np.random.default_rng(rng), checks.positive("scale", scale)

    def offsets(n: int) -> Floats:
        return generator.normal(0, scale, (2, n))

    return _clusters(
        "thomas", intensity, cluster_size, scale, 5 * scale, offsets, window, cell_type, generator
    )


def matern(
    intensity: float,
    *,
    cluster_size: float,
    scale: float,
    window: WindowLike = DEFAULT_WINDOW,
    cell_type: Hashable = BACKGROUND,
    rng: Seed = None,
) -> Cells:
    """Clusters uniform in discs of radius `scale`, with `cluster_size` cells on average."""
    generator, scale = np.random.default_rng(rng), checks.positive("scale", scale)

    def offsets(n: int) -> Floats:
        distance, angle = scale * np.sqrt(generator.random(n)), generator.uniform(0, math.tau, n)
        return np.stack([distance * np.cos(angle), distance * np.sin(angle)])

    return _clusters(
        "matern", intensity, cluster_size, scale, scale, offsets, window, cell_type, generator
    )


def _clusters(
    name: str,
    intensity: float,
    cluster_size: float,
    scale: float,
    reach: float,
    offsets: Callable[[int], Floats],
    window: WindowLike,
    cell_type: Hashable,
    rng: np.random.Generator,
) -> Cells:
    intensity = checks.number("intensity", intensity, 0)
    cluster_size = checks.positive("cluster_size", cluster_size)
    region = as_window(window)
    box = grown(region, reach)  # clusters centred outside the window reach into it
    check_size(intensity * box_area(box))
    centres = np.stack(poisson_points(box, intensity / cluster_size, rng))
    sizes = rng.poisson(cluster_size, centres.shape[1])
    points = offsets(int(np.sum(sizes)))
    points += np.repeat(centres, sizes, axis=1)
    truth = {
        "name": name,
        "intensity": intensity,
        "cluster_size": cluster_size,
        "scale": scale,
        "centres": centres.T,
    }
    return image_in(region, points[0], points[1], (cell_type,), truth)


def log_gaussian_cox(
    intensity: float | Mapping[Hashable, float],
    *,
    scale: float,
    variance: float = 1.0,
    correlation: ArrayLike = 0.0,
    window: WindowLike = DEFAULT_WINDOW,
    rng: Seed = None,
) -> Cells:
    """Poisson points whose log intensities are Gaussian fields, one for each type.

    `intensity` maps types to mean intensities. `correlation`, between the types' fields, is one
    number or a matrix; 0 makes the types independent. The cross pair correlation at distance d
    is exp(correlation × variance × exp(−d² / 2 scale²)).
    """
    rng, region = np.random.default_rng(rng), as_window(window)
    means = dict(intensity) if isinstance(intensity, Mapping) else {BACKGROUND: intensity}
    levels = np.array([checks.number("intensity", value, 0) for value in means.values()])
    variance, scale = checks.number("variance", variance, 0), checks.positive("scale", scale)
    mixing = _correlation_root(correlation, len(means))
    xmin, ymin, xmax, ymax = region.bounds
    n_columns = math.ceil((xmax - xmin) / scale * _COX_PIXELS_PER_SCALE)
    n_rows = math.ceil((ymax - ymin) / scale * _COX_PIXELS_PER_SCALE)
    check_size(n_rows * n_columns * len(means), "pixels")
    width, height = (xmax - xmin) / n_columns, (ymax - ymin) / n_rows
    grid_x = np.tile(xmin + width * (np.arange(n_columns) + 0.5), n_rows)
    grid_y = np.repeat(ymin + height * (np.arange(n_rows) + 0.5), n_columns)
    fields = [gaussian_field(scale, window=region, rng=rng)(grid_x, grid_y) for _ in means]
    expected = np.exp(math.sqrt(variance) * mixing @ np.stack(fields) - variance / 2)
    expected *= levels[:, None] * width * height
    check_size(expected.sum())
    counts = rng.poisson(expected)
    pixels = np.repeat(np.tile(np.arange(len(grid_x)), len(means)), counts.ravel())
    x = grid_x[pixels] + rng.uniform(-width / 2, width / 2, len(pixels))
    y = grid_y[pixels] + rng.uniform(-height / 2, height / 2, len(pixels))
    truth = {
        "name": "log-gaussian cox",
        "intensity": means,
        "scale": scale,
        "variance": variance,
        "correlation": correlation,
    }
    codes = np.repeat(np.arange(len(means)), counts.sum(axis=1))
    return image_in(region, x, y, tuple(means), truth, codes)


def _correlation_root(correlation: ArrayLike, n_types: int) -> Floats:
    """The symmetric square root, which unlike Cholesky's exists at a correlation of ±1."""
    matrix = np.array(correlation, float)
    if matrix.ndim == 0:
        matrix = np.where(np.eye(n_types), 1.0, checks.number("correlation", float(matrix), -1, 1))
    if (
        n_types > 0
        and matrix.shape == (n_types, n_types)
        and np.allclose(matrix, matrix.T)
        and np.allclose(np.diag(matrix), 1)
    ):
        values, vectors = np.linalg.eigh(matrix)
        if values[0] > -1e-10:
            return np.asarray((vectors * np.sqrt(np.maximum(values, 0))) @ vectors.T)
    raise ValueError(
        f"correlation={correlation!r} is impossible for {n_types} types. Give a number, or a "
        "symmetric matrix with 1 on its diagonal, that is positive semidefinite."
    )
