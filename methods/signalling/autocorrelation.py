"""How much spatial smoothness widens the null of a weighted sum of cells' values.

After Clifford, Richardson and Hémon (1989). Unlike a shift, it leaves every cell where it is.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import fft, special

from ...tissue.arrays import Floats, Ints
from ...tissue.spatial.mask import Raster

_RINGS_PER_DOUBLING = 3


@dataclass(frozen=True, eq=False)
class Lags:
    """Sorts all pairs of some points into rings by their distance, through Fourier transforms."""

    shape: tuple[int, int]
    places: Ints
    rings: Ints
    n_pairs: Floats

    @classmethod
    def of(cls, x: Floats, y: Floats, resolution: float) -> "Lags":
        """Distances are told apart down to about `resolution`."""
        extent = max(np.ptp(x), np.ptp(y))
        raster = Raster.around(x, y, min(resolution, extent / 16) or resolution, 0)
        rows, columns = (fft.next_fast_len(2 * size, real=True) for size in raster.shape)
        down, across = (np.minimum(np.arange(n), n - np.arange(n)) for n in (rows, columns))
        distance = np.hypot(down[:, None], across)
        rings = (_RINGS_PER_DOUBLING * np.log2(1 + distance) + 1 / math.pi).astype(np.int64)
        places = np.ravel_multi_index(raster.locate(x, y), (rows, columns))
        empty = cls((rows, columns), places, rings.ravel(), np.empty(0))
        return cls(empty.shape, places, empty.rings, np.rint(empty.products(np.ones(len(x)))))

    def products(self, values: Floats) -> Floats:
        """For each ring, the sum of the values' products over its pairs of different points."""
        spectrum = fft.rfft2(
            np.bincount(self.places, values, math.prod(self.shape)).reshape(self.shape)
        )
        sums = np.bincount(self.rings, fft.irfft2(np.abs(spectrum) ** 2, self.shape).ravel())
        sums[0] -= np.square(values).sum()
        return np.asarray(sums)

    def shrink(self, values: Floats, weights: Floats, n_cells: int) -> float:
        """Σ weight × value, shrunk until it can be judged against shuffles of the centred values.

        `n_cells` is how many of the weights carry information.
        """
        total = float((weights * values).sum())
        plain = np.square(values).mean() * np.square(weights).sum()
        if plain == 0:
            return 0.0
        covariances = self.products(values) / np.where(self.n_pairs > 0, self.n_pairs, np.inf)
        inflation = max(1 + (covariances * self.products(weights)).sum() / plain, 1)
        t = abs(total) / math.sqrt(plain * inflation)
        # The inflation is estimated, from about as many independent cells as it leaves. A
        # shuffle already allows for n_cells, so only the difference in freedom counts.
        tail = max(special.stdtr(max(n_cells / inflation - 2, 1), -t), 1e-100)
        return math.copysign(special.stdtrit(max(n_cells - 2, 1), tail) * math.sqrt(plain), total)
