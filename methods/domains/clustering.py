"""Clustering rows of features, at any number of rows."""

import random
import threading
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from ...tissue import checks
from ...tissue.arrays import Floats, Ints
from ...tissue.compiled import without_openmp
from ...tissue.extras import import_extra
from .nearest_rows import nearest_rows

_SMALLEST_COMMUNITY = 10
_IGRAPH_LOCK = threading.Lock()  # igraph has one generator for the whole process


@dataclass(frozen=True, eq=False)
class Landmarks:
    """Of all `rows`, the `features` that get clustered. `order` sorts the rows."""

    rows: Floats
    order: Ints
    features: Floats

    @classmethod
    def of(cls, rows: Floats, most: int, rng: np.random.Generator) -> "Landmarks":
        """All rows, or a random `most`. Their order does not depend on the input's."""
        direction = np.sqrt(np.arange(2, 2 + rows.shape[1]) + 0.5)
        order = chosen = np.argsort(np.einsum("ij,j->i", rows, direction))
        if len(rows) > most:
            chosen = order[np.sort(rng.choice(len(rows), most, replace=False))]
        return cls(rows, order, rows[chosen])

    @cached_property
    def nearest(self) -> Ints:
        """For every row, the place of its nearest landmark."""
        if len(self.features) == len(self.rows):
            return np.argsort(self.order)
        return nearest_rows(self.features, self.rows, 1)[:, 0]


def neighbour_graph(features: Floats, n_neighbours: int) -> Any:
    """The upper triangle of the graph that links each row to its nearest."""
    n, k = len(features), min(n_neighbours, len(features) - 1)
    ends = nearest_rows(features, None, k).ravel() if k else np.empty(0, np.int64)
    links = sparse.csr_array((np.ones(n * k), ends, k * np.arange(n + 1)), (n, n))
    return sparse.triu(links.maximum(links.T), format="coo")


def parc_graph(features: Floats) -> Any:
    """PARC's graph (Stassen et al. 2020): of each row's 30 links, those not three standard
    deviations longer than its others, weighted by shared neighbours, less the weaker half."""
    n, k = len(features), min(30, len(features) - 1)
    if k < 2:
        return neighbour_graph(features, 1)
    near = nearest_rows(features, None, k)
    lengths = np.linalg.norm(features[near] - features[:, None], axis=2)
    kept = lengths <= lengths.mean(axis=1, keepdims=True) + 3 * lengths.std(axis=1, keepdims=True)
    links = sparse.csr_array((np.ones(kept.sum()), (np.nonzero(kept)[0], near[kept])), (n, n))
    links = links.maximum(links.T)
    degree, shared = links.sum(axis=1), sparse.triu((links @ links).multiply(links), format="coo")
    jaccard = shared.data / (degree[shared.row] + degree[shared.col] - shared.data)
    strong = jaccard >= np.median(jaccard) if len(jaccard) else slice(None)
    return sparse.coo_array((jaccard[strong], (shared.row[strong], shared.col[strong])), (n, n))


def leiden(features: Floats, graph: Any, resolution: float, rng: np.random.Generator) -> Ints:
    """Leiden communities by modularity. Rows in crumbs of under ten join their nearest other."""
    igraph = import_extra("igraph", "leiden")
    edges = list(zip(graph.row.tolist(), graph.col.tolist(), strict=True))  # arrays read slowly
    network = igraph.Graph(len(features), edges)
    with _IGRAPH_LOCK:
        igraph.set_random_number_generator(random.Random(int(rng.integers(1 << 62))))
        try:
            found = network.community_leiden("modularity", graph.data, resolution, n_iterations=2)
        finally:
            igraph.set_random_number_generator(random)
    labels = np.array(found.membership)
    stray = np.bincount(labels)[labels] < _SMALLEST_COMMUNITY
    if stray.any() and not stray.all():
        labels[stray] = labels[~stray][nearest_rows(features[~stray], features[stray], 1)[:, 0]]
    return labels


def k_means(landmarks: Landmarks, k: int, rng: np.random.Generator) -> Ints:
    """Every row's cluster, from the best of several runs of k-means on the landmarks."""
    from sklearn.cluster import KMeans

    features = landmarks.features
    distinct = 1 + np.count_nonzero(np.diff(features, axis=0).any(axis=1))  # they are sorted
    if distinct < k:
        raise checks.NotApplicableError(
            f"{k} clusters need as many distinct cells, and there are {distinct}."
        )
    with without_openmp():
        model = KMeans(k, n_init=5, random_state=int(rng.integers(1 << 31))).fit(features)
        return np.asarray(model.predict(landmarks.rows))


def by_size(labels: Ints) -> Ints:
    """Labels renumbered from 0, commonest first."""
    return np.asarray(np.argsort(np.argsort(-np.bincount(labels), kind="stable"))[labels])
