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
# Layers are correlated far in one direction alone, so rings are cut into sectors. Each sector
# adds noise, so there are only as many as leave this many pairs in each, on average.
_PAIRS_PER_SECTOR = 200
_MOST_SECTORS = 48


@dataclass(frozen=True, eq=False)
class Lags:
    """Bins all pairs of some points by distance and direction, through Fourier transforms."""

    shape: tuple[int, int]
    places: Ints
    bins: Ints
    n_pairs: Floats

    @classmethod
    def of(cls, x: Floats, y: Floats, resolution: float) -> "Lags":
        """Distances are told apart down to about `resolution`."""
        extent = max(np.ptp(x), np.ptp(y))
        raster = Raster.around(x, y, min(resolution, extent / 16) or resolution, 0)
        rows, columns = (fft.next_fast_len(2 * size, real=True) for size in raster.shape)
        down = fft.fftfreq(rows, 1 / rows)[:, None]
        across = fft.fftfreq(columns, 1 / columns)
        rings = (_RINGS_PER_DOUBLING * np.log2(1 + np.hypot(down, across)) + 1 / math.pi).astype(
            int
        )
        n_sectors = int(
            np.clip(len(x) ** 2 / _PAIRS_PER_SECTOR / (1 + rings.max()), 1, _MOST_SECTORS)
        )
        sectors = np.rint(np.arctan2(down, across) / math.pi * n_sectors + 1e-6).astype(int)
        bins = rings * n_sectors + sectors % n_sectors
        places = np.ravel_multi_index(raster.locate(x, y), (rows, columns))
        empty = cls((rows, columns), places, bins.ravel(), np.empty(0))
        return cls(empty.shape, places, empty.bins, np.rint(empty.products(np.ones(len(x)))))

    def products(self, values: Floats) -> Floats:
        """For each bin, the sum of the values' products over its pairs of different points."""
        spectrum = fft.rfft2(
            np.bincount(self.places, values, math.prod(self.shape)).reshape(self.shape)
        )
        sums = np.bincount(self.bins, fft.irfft2(np.abs(spectrum) ** 2, self.shape).ravel())
        sums[0] -= np.square(values).sum()
        return np.asarray(sums)

    def inflation(self, values: Floats, weights: Floats) -> float:
        """The variance of Σ weight × value, over that with the centred values shuffled."""
        plain = np.square(values).mean() * np.square(weights).sum()
        if plain == 0:
            return 1.0
        covariances = self.products(values) / np.where(self.n_pairs > 0, self.n_pairs, np.inf)
        return float(max(1 + (covariances * self.products(weights)).sum() / plain, 1))


def shrink(z: float, inflation: float, n_cells: int) -> float:
    """A standard score, shrunk until it can be judged against shuffles.

    The inflation is estimated, from about as many independent cells as it leaves of the `n_cells`
    that carry information. A shuffle already allows for those, so only the lost freedom counts.
    """
    freedom = max(n_cells / inflation - 2, 1)
    tail = max(special.stdtr(freedom, -abs(z) / math.sqrt(inflation)), 1e-100)
    return math.copysign(special.stdtrit(max(n_cells - 2, 1), tail), z)
