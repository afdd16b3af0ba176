"""Maps of niche weights, grown by NIPMAP's reaction–diffusion equation."""

import dataclasses
import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from ..tissue import checks
from ..tissue.arrays import Floats, Seed, frozen
from ..tissue.compiled import kernel
from .points import check_size

_DURATION = 99.0
_SEARCH_STEPS = 12


@dataclass(frozen=True, eq=False)
class NicheMap:
    """Weights of shape (niches, rows, columns), which sum to 1, on a grid that wraps round."""

    weights: Floats = dataclasses.field(repr=False)
    spacing: float

    def __call__(self, x: ArrayLike, y: ArrayLike) -> Floats:
        """The weights (points × niches) at each (x, y), interpolated bilinearly."""
        places = np.array([np.ravel(y), np.ravel(x)], float) / self.spacing
        return np.column_stack(
            [ndimage.map_coordinates(w, places, order=1, mode="grid-wrap") for w in self.weights]
        )

    @property
    def prevalence(self) -> Floats:
        """For each niche, the share of the nodes at which it is the largest."""
        largest = self.weights.argmax(axis=0).ravel()
        return np.bincount(largest, minlength=len(self.weights)) / len(largest)


def niche_map(
    n_niches: int = 4,
    *,
    size: float | tuple[float, float] = 800.0,
    prevalence: float | None = None,
    start_share: float | None = None,
    spacing: float = 16.0,
    diffusion: float = 40.0,
    rng: Seed = None,
) -> NicheMap:
    """Grow patches of niches over a square, or a (width, height), in µm.

    Each node starts in one niche. Each field a then follows, for 99 days and with K = 1 / niches,
    ∂a/∂t = a [a⁴ / (a⁵ + K⁵) − 1 / 2K] + `diffusion` ∇²a, and the fields are scaled to sum to 1.

    The first niche can be made rare, either by the `start_share` of the nodes that it starts
    with, or by the `prevalence` that it should end with. Patches come and go whole, so that is
    met only as nearly as this map's random start allows: read the result's own `prevalence`.
    """
    checks.whole("n_niches", n_niches, 2, 100)
    spacing, diffusion = (
        checks.positive("spacing", spacing),
        checks.number("diffusion", diffusion, 0),
    )
    sides = [checks.positive("size", side) for side in np.broadcast_to(size, 2).tolist()]
    shape = [max(math.ceil(side / spacing), 3) for side in reversed(sides)]
    rate = diffusion / spacing**2
    n_steps = math.ceil(_DURATION * max(5, 1.25 * n_niches, 8 * rate))
    check_size(n_niches * math.prod(shape) * max(1, n_steps / 500), "nodes of a niche map")
    if prevalence is not None and start_share is not None:
        raise ValueError("Give prevalence or start_share, not both.")
    generator = np.random.default_rng(rng)
    luck, common = generator.random(shape), generator.integers(1, n_niches, shape)

    def grow(share: float) -> NicheMap:
        start = np.where(luck < share, 0, common) == np.arange(n_niches)[:, None, None]
        fields = _react_and_diffuse(1.0 * start, rate, n_steps) + 1e-300
        return NicheMap(frozen(fields / fields.sum(axis=0)), spacing)

    if prevalence is None:
        return grow(
            1 / n_niches if start_share is None else checks.number("start_share", start_share, 0, 1)
        )
    target, low, high, tried = checks.number("prevalence", prevalence, 0, 1), 0.0, 1.0, []
    for _ in range(_SEARCH_STEPS):
        tried.append(grow((low + high) / 2))
        excess = tried[-1].prevalence[0] - target
        if abs(excess) <= 0.03 * target:
            break
        low, high = (low, (low + high) / 2) if excess > 0 else ((low + high) / 2, high)
    return min(tried, key=lambda each: abs(each.prevalence[0] - target))


@kernel
def _react_and_diffuse(fields: Floats, rate: float, n_steps: int) -> Floats:
    """Euler steps, with a five-point Laplacian; `rate` is diffusion over the spacing squared."""
    n_niches, n_rows, n_columns = fields.shape
    dt, threshold, width = _DURATION / n_steps, n_niches**-5.0, n_columns + 2
    now, then = np.zeros((n_rows + 2) * width), np.zeros((n_rows + 2) * width)
    for field in fields:
        for row in range(n_rows):
            for column in range(n_columns):
                now[(row + 1) * width + column + 1] = field[row, column]
        for _ in range(n_steps):
            # A border of copies stands in for wrapping, so that one flat loop does every node.
            for row in range(1, n_rows + 1):
                now[row * width] = now[row * width + n_columns]
                now[row * width + width - 1] = now[row * width + 1]
            for column in range(width):
                now[column] = now[n_rows * width + column]
                now[(n_rows + 1) * width + column] = now[width + column]
            here, out = now[width:], then[width:]
            west, east, north = now[width - 1 :], now[width + 1 :], now[2 * width :]
            for i in range(n_rows * width):
                a = here[i]
                fourth = max(a, 1e-30) ** 4  # spares the processor subnormal numbers
                growth = a * (fourth / (fourth * a + threshold) - n_niches / 2)
                out[i] = a + dt * (growth + rate * (west[i] + east[i] + now[i] + north[i] - 4 * a))
            now, then = then, now
        for row in range(n_rows):
            for column in range(n_columns):
                field[row, column] = now[(row + 1) * width + column + 1]
    return fields
