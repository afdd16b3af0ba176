"""Hypothesis strategies for testing statistics of your own. They need the `test` extra.

Each draws a seed and a few structural choices, so examples are realistic in size and still shrink.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import shapely

from ..tissue.arrays import Floats
from ..tissue.cells import Cells
from ..tissue.extras import import_extra
from ..tissue.spatial.windows import Outline, Rectangle, Window

st: Any = import_extra("hypothesis.strategies", "test")
seeds = st.integers(0, 2**32 - 1)


def _built(make: Callable[..., Any], **choices: Any) -> Any:
    return st.builds(make, seeds.map(np.random.default_rng), **choices)


def cell_tables(min_cells: int = 30, max_cells: int = 300, max_samples: int = 2) -> Any:
    """DataFrames of x, y, cell_type ("A" to "C" or "D") and sample, with cells about 10 apart.

    Half lie on a grid, so that distances tie and cells coincide.
    """

    def make(
        rng: np.random.Generator, n: int, height: float, grid: bool, types: str, n_samples: int
    ) -> pd.DataFrame:
        x, y = rng.random((2, n)) * 10 * np.sqrt(n) * np.array([[1], [height]])
        if grid:
            x, y = 5 * np.round(x / 5), 5 * np.round(y / 5)
        names = rng.permutation(np.resize(list(types), n)).tolist()
        samples = rng.integers(n_samples, size=n)
        return pd.DataFrame({"x": x, "y": y, "cell_type": names, "sample": samples})

    return _built(
        make,
        n=st.integers(min_cells, max_cells),
        height=st.sampled_from([1, 0.4]),
        grid=st.booleans(),
        types=st.sampled_from(["ABC", "ABCD"]),
        n_samples=st.integers(1, max_samples),
    )


def cells(min_cells: int = 30, max_cells: int = 300, max_samples: int = 2) -> Any:
    """`cell_tables` as Cells, with estimated windows."""
    return cell_tables(min_cells, max_cells, max_samples).map(Cells.from_frame)


def windows() -> Any:
    """Rectangles and star-shaped outlines, some with a hole, from tiny to huge and far away."""

    def make(rng: np.random.Generator, corners: int, hole: bool, scale: float, far: int) -> Window:
        window: Window = Rectangle(0, 0, 1, rng.uniform(0.1, 1))
        if corners > 4:
            turns = np.exp(2j * np.pi * (np.arange(corners) + rng.random(corners) / 2) / corners)
            rim = turns * rng.uniform(0.4, 1, corners)
            polygon = shapely.Polygon(np.column_stack([rim.real, rim.imag]))
            window = Outline(polygon - shapely.Point(0, 0).buffer(0.15, 2) if hole else polygon)
        return window.moved(scale, far * scale, -far * scale)

    return _built(
        make,
        corners=st.sampled_from([4, 5, 9, 40]),
        hole=st.booleans(),
        scale=st.sampled_from([100.0, 1e-3, 1e5]),
        far=st.sampled_from([0, 1000]),
    )


def simplex_data(max_corners: int = 5, max_points: int = 200) -> Any:
    """(points, corners, weights), with points = weights @ corners. The corners are among them."""

    def make(
        rng: np.random.Generator, k: int, spare: int, n: int, concentration: float
    ) -> tuple[Floats, Floats, Floats]:
        rotation = np.linalg.qr(rng.normal(size=(k + spare, k + spare)))[0]
        corners = (np.eye(k, k + spare) + rng.uniform(0, 0.5 / k, (k, k + spare))) @ rotation
        weights = rng.permutation(np.vstack([np.eye(k), rng.dirichlet([concentration] * k, n)]))
        return weights @ corners, corners, weights

    return _built(
        make,
        k=st.integers(2, max_corners),
        spare=st.integers(0, 3),
        n=st.integers(1, max_points),
        concentration=st.sampled_from([1, 0.2, 5]),
    )


def pvalue_families(max_size: int = 500) -> Any:
    """Arrays of p-values in (0, 1]: any share of them small, and some tied as by resampling."""

    def make(rng: np.random.Generator, n: int, share: float, draws: int) -> Floats:
        pvalues = (1 - rng.random(n)) ** np.where(rng.random(n) < share, 12, 1)
        return np.asarray(np.ceil(pvalues * draws) / draws if draws else pvalues)

    return _built(
        make,
        n=st.integers(1, max_size),
        share=st.sampled_from([0, 0.1, 0.5, 1]),
        draws=st.sampled_from([0, 20, 1000]),
    )


def survival_data(max_patients: int = 80, max_groups: int = 4) -> Any:
    """DataFrames of time, event and group, with or without ties and censoring.

    Every group has a patient, and there is an event while all are at risk.
    """

    def make(rng: np.random.Generator, n: int, k: int, tied: bool, censored: float) -> pd.DataFrame:
        time = rng.integers(2, 8, n + k) if tied else 1 + rng.exponential(size=n + k)
        event = rng.random(n + k) >= censored
        time[-1], event[-1] = 1, True
        group = np.append(np.arange(k), rng.integers(k, size=n))
        return pd.DataFrame({"time": time, "event": event, "group": group}).sample(
            frac=1, random_state=rng, ignore_index=True
        )

    return _built(
        make,
        n=st.integers(1, max_patients),
        k=st.integers(2, max_groups),
        tied=st.booleans(),
        censored=st.sampled_from([0, 0.3, 0.8]),
    )
