"""UTAG: domains as clusters of each cell's markers, averaged over its neighbours."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import pandas as pd

from ...tissue import checks
from ...tissue.arrays import Floats, Ints, Seed
from ...tissue.compiled import kernel, over_threads, without_openmp
from ...tissue.convert import CellsLike, aligned, marker_table, row_labels
from ...tissue.spatial.neighbours import PointIndex, find_neighbours
from ..nulls.pieces import Piece, prepare, region_labels
from ..simplex.components import Components
from .clustering import Landmarks, by_size, k_means, leiden, neighbour_graph, parc_graph
from .preprocessing import preprocess

_COMPONENTS = 10
_GRAPH_NEIGHBOURS = 15


@dataclass(frozen=True, eq=False)
class Domains:
    """`labels` number each cell's domain from 0, commonest first.

    `partitions` has a column of labels for each resolution; `labels` is the first. The profiles
    have a row for each domain: its mean preprocessed markers, and its shares of the types.
    """

    labels: pd.Series = field(repr=False)
    partitions: pd.DataFrame = field(repr=False)
    marker_profiles: pd.DataFrame
    type_profiles: pd.DataFrame = field(repr=False)
    _cluster: Callable[[np.random.Generator], list[Ints]] = field(repr=False)

    def stability(self, *, n_seeds: int = 5, rng: Seed = None) -> pd.Series:
        """For each resolution, the mean adjusted Rand index between clusterings with new seeds."""
        from sklearn.metrics import adjusted_rand_score

        generator = np.random.default_rng(rng)
        runs = [self._cluster(generator) for _ in range(checks.whole("n_seeds", n_seeds, 2))]
        scores = [list(map(adjusted_rand_score, *two)) for two in itertools.combinations(runs, 2)]
        return pd.Series(np.mean(scores, axis=0), self.partitions.columns, name="stability")


def utag_domains(
    cells: CellsLike,
    markers: Any,
    *,
    radius: float,
    n_domains: int | None = None,
    resolution: float | Sequence[float] | None = None,
    clusterer: Any = None,
    aggregate: Literal["mean", "sum"] = "mean",
    log: bool | None = None,
    batch: Any = "sample",
    whiten: bool = True,
    max_clustered: int = 15_000,
    rng: Seed = None,
) -> Domains:
    """Find domains shared by all images.

    Parameters
    ----------
    markers
        Names of columns or of an AnnData's variables, or a table with a row for each cell.
    radius, aggregate
        Each cell takes the mean or sum of the markers within this radius, its own included.
    n_domains, resolution, clusterer
        Give `n_domains` for k-means. Give one or more resolutions for Leiden, on the plain graph
        or, with `clusterer="parc"`, on PARC's pruned one; these need the `leiden` extra. Or give a
        scikit-learn clusterer.
    log
        Whether to take log(1 + x) first; by default, unless a value is negative.
    batch
        What ComBat evens out: "sample", a column's name, a label for each cell, or None.
        Differences between cell types are kept. If images differ in their domains and the types
        do not show it, use None.
    whiten
        Measure differences between neighbourhoods against those between adjacent cells. Without
        it, as in the paper, a large mixed domain is often split by chance mixtures of its cells.
    max_clustered
        Past this many cells a random sample is clustered, and the rest join the nearest cluster.
    """
    checks.one_of("aggregate", aggregate, ("mean", "sum"))
    checks.whole("max_clustered", max_clustered, 100)
    settings, cluster = _clusterer(n_domains, resolution, clusterer)
    radius, index = checks.positive("radius", radius), row_labels(cells)
    names, values = marker_table(cells, markers)
    batch = aligned(cells, batch, "batch")
    by_sample = isinstance(batch, str) and batch == "sample"
    cells, pieces = prepare(
        cells,
        radius,
        marks=[batch] if isinstance(batch, str) and not by_sample else (),
        typed=False,
    )
    batches = (
        cells.sample_codes
        if by_sample
        else None
        if batch is None
        else region_labels(cells, batch, "batch")[0]
    )
    values = preprocess(checks.numbers("markers", values, (2,)), log, batches, cells.type_codes)
    if not values.any():
        raise checks.NotApplicableError(
            "markers do not vary between cells, so they hold no domains."
        )
    passed = np.zeros(values.shape)
    for piece in pieces:
        pass_messages(piece, values, radius, aggregate == "mean", passed)
    if whiten:
        passed = passed @ _whitening(values, pieces)
    # Rounding keeps the last digits, which depend on the order of the rows, out of the result.
    scores = Components.of(passed, _COMPONENTS).scores(passed).round(6)
    del passed

    def run(generator: np.random.Generator) -> list[Ints]:
        landmarks = Landmarks.of(scores, max_clustered, generator)
        return [by_size(found) for found in cluster(landmarks, generator)]

    partitions = pd.DataFrame(
        dict(zip(settings, run(np.random.default_rng(rng)), strict=True)), index
    )
    labels = partitions.iloc[:, 0].rename("domain")
    profiles = pd.DataFrame(values, columns=names, copy=False).groupby(labels.to_numpy()).mean()
    counts = np.zeros((len(profiles), len(cells.types)))
    np.add.at(counts, (labels.to_numpy(), cells.type_codes), 1)
    types = pd.DataFrame(counts / counts.sum(axis=1, keepdims=True), columns=list(cells.types))
    return Domains(
        labels, partitions, profiles.rename_axis("domain"), types.rename_axis("domain"), run
    )


def pass_messages(piece: Piece, values: Floats, radius: float, mean: bool, out: Floats) -> None:
    """Add to `out` the sum or mean of `values` over each cell's neighbours and itself."""
    over_threads(
        lambda i, j: _pass(piece.index, piece.rows, values, radius, mean, out, i, j),
        len(piece.rows),
        300,
    )


def _whitening(values: Floats, pieces: list[Piece]) -> Floats:
    """The inverse root of the markers' covariance between cells that are next in search order."""
    scatter = np.zeros((values.shape[1],) * 2)
    for piece in pieces:
        for start in range(0, len(piece.rows), 1 << 16):
            steps = np.diff(values[piece.rows[start : start + (1 << 16)]], axis=0)
            scatter += steps.T @ steps
    variances, vectors = np.linalg.eigh(scatter / len(values))
    # The floor stops near-duplicate markers from magnifying their tiny differences.
    floor = 0.1 * variances.mean() or 1.0
    return np.asarray(vectors / np.sqrt(np.maximum(variances, floor)) @ vectors.T)


def _clusterer(
    n_domains: int | None, resolution: Any, clusterer: Any
) -> tuple[list[Any], Callable[[Landmarks, np.random.Generator], list[Ints]]]:
    own = hasattr(clusterer, "fit_predict")
    if (n_domains is not None) + (resolution is not None) + own != 1:
        raise ValueError("Give one of n_domains, resolution and a scikit-learn clusterer.")
    if own:
        from sklearn.base import clone

        def fit(landmarks: Landmarks, rng: np.random.Generator) -> list[Ints]:
            model = clone(clusterer)
            if model.get_params().get("random_state", 0) is None:
                model.set_params(random_state=int(rng.integers(1 << 31)))
            with without_openmp():
                found = np.unique(model.fit_predict(landmarks.features), return_inverse=True)[1]
            return [found[landmarks.nearest]]

        return [type(clusterer).__name__], fit
    if n_domains is not None:
        checks.one_of("With n_domains, clusterer", clusterer, (None, "kmeans"))
        k = checks.whole("n_domains", n_domains)
        return [k], lambda landmarks, rng: [k_means(landmarks, k, rng)]
    checks.one_of("With a resolution, clusterer", clusterer, (None, "leiden", "parc"))
    levels = list(
        dict.fromkeys(checks.positive("resolution", r) for r in np.ravel(resolution).tolist())
    )
    checks.whole("The number of resolutions", len(levels))

    def communities(landmarks: Landmarks, rng: np.random.Generator) -> list[Ints]:
        features = landmarks.features
        graph = (
            parc_graph(features)
            if clusterer == "parc"
            else neighbour_graph(features, _GRAPH_NEIGHBOURS)
        )
        return [leiden(features, graph, level, rng)[landmarks.nearest] for level in levels]

    return levels, communities


@kernel
def _pass(
    index: PointIndex,
    rows: Ints,
    values: Floats,
    radius: float,
    mean: bool,
    out: Floats,
    start: int,
    stop: int,
) -> None:
    found = np.empty(len(rows) + 1, np.int64)
    for i in range(start, stop):
        n_found, own = (
            find_neighbours(index, index.x[i], index.y[i], radius, found),
            np.uint64(rows[i]),
        )
        share = 1 / n_found if mean else 1.0
        for k in range(n_found):
            other = np.uint64(rows[found[k]])
            for marker in range(values.shape[1]):
                out[own, marker] += share * values[other, marker]
