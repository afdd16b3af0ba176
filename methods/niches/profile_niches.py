"""Monkeybread's niches: clusters of the cells' neighbourhood profiles."""

from typing import Any

import numpy as np
import pandas as pd

from ...tissue import checks
from ...tissue.arrays import Seed
from ...tissue.convert import CellsLike, aligned
from ..domains.clustering import Landmarks, by_size, k_means, leiden, neighbour_graph
from .profiles import neighbourhood_profiles

_CLIP = 5.0
_MOST_CLUSTERED = 20_000


def profile_niches(
    cells: CellsLike,
    *,
    radius: float | None = None,
    n_neighbours: int | None = None,
    n_niches: int | None = None,
    resolution: float = 0.25,
    graph_neighbours: int = 100,
    subset: Any = None,
    min_size: int = 0,
    rng: Seed = None,
) -> pd.Series:
    """Label each cell "niche 1", "niche 2" and so on, commonest first.

    Profiles are z-scored shares, clipped at ±5. With `n_niches` they are clustered by k-means;
    otherwise by Leiden (the `leiden` extra) on the graph of `graph_neighbours` nearest profiles.
    Past 20,000 cells, a random 20,000 are clustered and the rest join the nearest cluster.

    `subset` is a mask of the cells to cluster, after scaling; the others get no label. Niches of
    fewer than `min_size` cells become "other".
    """
    profiles = neighbourhood_profiles(
        cells, radius=radius, n_neighbours=n_neighbours, scale="z", clip=(-_CLIP, _CLIP)
    )
    subset = aligned(cells, subset, "subset")
    chosen = np.ones(len(profiles), np.bool_) if subset is None else np.asarray(subset)
    if chosen.dtype != np.bool_ or chosen.shape != (len(profiles),) or not chosen.any():
        raise ValueError(f"subset must hold True or False for each of {len(profiles):,} cells.")
    rng = np.random.default_rng(rng)
    # Rounding keeps the last digits, which depend on the order of the rows, out of the result.
    landmarks = Landmarks.of(profiles.to_numpy()[chosen].round(6), _MOST_CLUSTERED, rng)
    if n_niches is None:
        k = checks.whole("graph_neighbours", graph_neighbours, 1, 1000)
        graph = neighbour_graph(landmarks.features, k)
        found = leiden(landmarks.features, graph, checks.positive("resolution", resolution), rng)
        found = found[landmarks.nearest]
    else:
        found = k_means(landmarks, checks.whole("n_niches", n_niches), rng)
    codes = np.full(len(profiles), -1)
    codes[chosen] = by_size(found)
    sizes = np.bincount(codes[chosen])
    n_large = int(np.sum(sizes >= checks.whole("min_size", min_size, 0)))
    names = [f"niche {number + 1}" for number in range(n_large)] + ["other"] * (
        n_large < len(sizes)
    )
    return pd.Series(
        pd.Categorical.from_codes(np.minimum(codes, n_large), names), profiles.index, name="niche"
    )
