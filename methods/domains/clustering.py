"""Clustering rows of features, at any number of rows."""

import random
import threading
from dataclasses import dataclass

import numpy as np

from ...tissue.arrays import Floats, Ints
from ...tissue.extras import import_extra

_IGRAPH_LOCK = threading.Lock()  # igraph has one generator for the whole process


@dataclass(frozen=True, eq=False)
class Landmarks:
    """The rows that get clustered, and for every row the place of its nearest among them."""

    features: Floats
    nearest: Ints

    @classmethod
    def of(cls, features: Floats, most: int, rng: np.random.Generator) -> "Landmarks":
        """All rows, or a random `most`. Their order does not depend on the input's."""
        direction = np.sqrt(np.arange(2, 2 + features.shape[1]) + 0.5)
        order = np.argsort(np.einsum("ij,j->i", features, direction), kind="stable")
        if len(features) <= most:
            return cls(features[order], np.argsort(order))
        chosen = features[order[np.sort(rng.choice(len(features), most, replace=False))]]
        return cls(chosen, nearest_rows(chosen, features, 1)[:, 0])


def nearest_rows(reference: Floats, queries: Floats | None, k: int) -> Ints:
    """Each query's k nearest reference rows; with no queries, each row's k nearest others."""
    from sklearn.neighbors import NearestNeighbors

    algorithm = "kd_tree" if reference.shape[1] <= 6 else "brute"
    search = NearestNeighbors(n_neighbors=k, algorithm=algorithm).fit(reference)
    return np.asarray(search.kneighbors(queries, return_distance=False))


def leiden(
    features: Floats, n_neighbours: int, resolution: float, rng: np.random.Generator
) -> Ints:
    """Leiden communities, by modularity, of the graph that links each row to its nearest."""
    igraph = import_extra("igraph", "leiden")
    n, k = len(features), min(n_neighbours, len(features) - 1)
    if k == 0:
        return np.zeros(n, np.int64)
    ends = np.sort([np.repeat(np.arange(n), k), nearest_rows(features, None, k).ravel()], axis=0)
    graph = igraph.Graph(n, np.column_stack(np.divmod(np.unique(ends[0] * n + ends[1]), n)))
    with _IGRAPH_LOCK:
        igraph.set_random_number_generator(random.Random(int(rng.integers(1 << 62))))
        try:
            found = graph.community_leiden("modularity", resolution=resolution, n_iterations=2)
        finally:
            igraph.set_random_number_generator(random)
    return np.array(found.membership)


def k_means(features: Floats, k: int, rng: np.random.Generator) -> Ints:
    """The best of several runs of k-means."""
    from sklearn.cluster import KMeans

    distinct = len(np.unique(features, axis=0))
    if distinct < k:
        raise ValueError(f"{k} clusters need as many distinct cells, and there are {distinct}.")
    return np.asarray(
        KMeans(k, n_init=5, random_state=int(rng.integers(1 << 31))).fit_predict(features)
    )


def by_size(labels: Ints) -> Ints:
    """Labels renumbered from 0, commonest first."""
    return np.asarray(np.argsort(np.argsort(-np.bincount(labels), kind="stable"))[labels])
