"""BRAQUE: cell phenotypes from markers, by lognormal shrinkage, UMAP and HDBSCAN."""

import warnings
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ...tissue import checks
from ...tissue.arrays import Floats, Ints, Seed
from ...tissue.compiled import without_openmp
from ...tissue.extras import import_extra
from ...tissue.labelled import matched
from .clustering import Landmarks, by_size
from .valleys import adopt_strays, join_unparted

NOISE = "unclear"
_MOST_FOR_MIXTURE = 3000
_UMAP_NEIGHBOURS = 50


def lognormal_shrinkage(
    markers: Any, *, n_components: int = 15, contraction: float = 5.0, rng: Seed = None
) -> pd.DataFrame:
    """Pull each marker's values towards the centres of a mixture fitted to their logs.

    That opens gaps between its levels. The results are then centred on their median and scaled by
    their mean absolute deviation. The mixture is fitted to at most 3,000 quantiles of the marker.
    """
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.mixture import BayesianGaussianMixture

    table, rng = pd.DataFrame(markers), np.random.default_rng(rng)
    values = checks.numbers("markers", table, (2,))
    checks.number("The least value of markers", float(values.min(initial=0)), 0)
    checks.whole("n_components", n_components)
    checks.number("contraction", contraction, 1)
    result = np.zeros(values.shape)
    for column in np.flatnonzero(np.ptp(values, axis=0)) if len(values) else ():
        logs = _logs(values[:, column])
        step = -(-len(logs) // _MOST_FOR_MIXTURE)
        sample = np.sort(logs)[step // 2 :: step, None]
        size = min(n_components, len(np.unique(sample)))
        mixture = BayesianGaussianMixture(
            n_components=size,
            covariance_type="spherical",
            tol=0.1,
            max_iter=200,
            random_state=int(rng.integers(1 << 31)),
        )
        with warnings.catch_warnings(), without_openmp():
            warnings.simplefilter("ignore", ConvergenceWarning)  # spare components drift slowly
            centres = mixture.fit(sample).means_[mixture.predict(logs[:, None]), 0]
        shrunk = 2 ** (centres + (logs - centres) / contraction)
        result[:, column] = (shrunk - np.median(shrunk)) / _mean_deviation(shrunk)
    return pd.DataFrame(result, table.index, table.columns)


@dataclass(frozen=True, eq=False)
class Phenotypes:
    """`labels` are "1", "2", … by size, "1.2" for a sub-cluster, or "unclear".

    `embedding` is the first level's UMAP, and `ranking` is `rank_markers` of the labels.
    """

    labels: pd.Series = field(repr=False)
    embedding: pd.DataFrame = field(repr=False)
    ranking: pd.DataFrame


def braque_phenotypes(
    markers: Any,
    *,
    levels: int = 1,
    min_size: int | None = None,
    epsilon: float = 0.1,
    merge: bool = True,
    max_clustered: int = 100_000,
    rng: Seed = None,
    **shrinkage: Any,
) -> Phenotypes:
    """Cluster cells (rows) by their markers, which must not be negative. Needs the `umap` extra.

    Each of the further `levels` repeats the whole process inside every cluster. `min_size` is by
    default the larger of 10 and 0.005% of the cells; `epsilon` is HDBSCAN's. Past `max_clustered`
    cells, a random sample is embedded and the rest follow their nearest.

    Shrinkage opens gaps in noise too, which splits each phenotype into many clusters. `merge`
    joins those that no valley of density parts in the markers' own logs, and gives them the
    unclear cells in their midst. BRAQUE does neither.
    """
    table, generator = pd.DataFrame(markers), np.random.default_rng(rng)
    size = (
        max(10, round(0.00005 * len(table)))
        if min_size is None
        else checks.whole("min_size", min_size, 2)
    )
    checks.whole("The number of cells", len(table), _UMAP_NEIGHBOURS + 1)
    checks.whole("max_clustered", max_clustered, 100)
    epsilon = checks.number("epsilon", epsilon, 0)
    if not np.ptp(checks.numbers("markers", table, (2,)), axis=0).any():
        raise ValueError("markers do not vary between cells, so they hold no phenotypes.")

    def divide(rows: Ints) -> tuple[Ints, Floats]:
        shrunk = lognormal_shrinkage(table.iloc[rows], rng=generator, **shrinkage).to_numpy()
        codes, places = _embed_and_cluster(shrunk.round(6), size, epsilon, max_clustered, generator)
        if merge:
            logs = np.apply_along_axis(_logs, 0, table.iloc[rows].to_numpy(float))
            codes = adopt_strays(logs, join_unparted(logs, codes))
        if (codes >= 0).any():
            codes[codes >= 0] = by_size(codes[codes >= 0])
        return codes, places

    codes, embedding = divide(np.arange(len(table)))
    labels = np.where(codes < 0, NOISE, (codes + 1).astype(str)).astype(object)
    for _ in range(1, checks.whole("levels", levels)):
        for name in sorted(set(labels) - {NOISE}):
            rows = np.flatnonzero(labels == name)
            if len(rows) > max(_UMAP_NEIGHBOURS, 2 * size) and (codes := divide(rows)[0]).max() > 0:
                labels[rows] = [name if code < 0 else f"{name}.{code + 1}" for code in codes]
    return Phenotypes(
        pd.Series(labels, table.index, name="phenotype"),
        pd.DataFrame(embedding, table.index, ["UMAP 1", "UMAP 2"]),
        rank_markers(table, labels),
    )


def rank_markers(markers: Any, labels: Any) -> pd.DataFrame:
    """For each cluster, the markers by BRAQUE's effect size against all other cells.

    It is (m₁ − m₂) / √(N s₁² / n₁ + N s₂² / n₂). There are no p-values: the clusters were chosen
    to differ in these very markers, so a test would reject even on noise.
    """
    markers, labels = matched(markers=markers, labels=labels)
    table = pd.DataFrame(markers)
    values = pd.DataFrame(checks.numbers("markers", table, (2,)), columns=table.columns)
    if len(labels) != len(values):
        raise ValueError(f"labels has {len(labels):,} entries for {len(values):,} cells.")
    values = values - values.mean()
    groups, total = values.groupby(np.asarray(labels)), len(values)
    n, mean = groups.count(), groups.mean()
    rest = (total - n).where(total - n > 1)
    rest_mean = -n * mean / rest
    rest_squares = (values**2).sum() - (values**2).groupby(np.asarray(labels)).sum()
    rest_variance = ((rest_squares - rest * rest_mean**2) / (rest - 1)).clip(lower=0)
    effect = (mean - rest_mean) / (total * (groups.var() / n + rest_variance / rest)) ** 0.5
    ranking = effect.rename_axis(index="cluster", columns="marker").melt(
        ignore_index=False, value_name="effect"
    )
    ranking = ranking.reset_index().sort_values(
        ["cluster", "effect"], ascending=[True, False], ignore_index=True
    )
    return ranking.assign(rank=ranking.groupby("cluster").cumcount() + 1)


def _logs(values: Floats) -> Floats:
    scaled = values / _mean_deviation(values)
    return np.asarray(np.log2(scaled + (scaled[scaled > 0].min() if scaled.any() else 1)))


def _mean_deviation(values: Floats) -> float:
    return float(np.abs(values - values.mean()).mean()) or 1.0


def _embed_and_cluster(
    features: Floats, min_size: int, epsilon: float, most: int, rng: np.random.Generator
) -> tuple[Ints, Floats]:
    from sklearn.cluster import HDBSCAN

    landmarks = Landmarks.of(features, most, rng)
    projection = import_extra("umap", "umap").UMAP(
        _UMAP_NEIGHBOURS,
        min_dist=0.0,
        n_jobs=1,
        random_state=int(rng.integers(1 << 31)),
        compatibility_layout=True,  # the layout that the paper used
    )
    embedding = projection.fit_transform(landmarks.features).astype(float)
    finder = HDBSCAN(min_size, min_samples=min_size, copy=True).fit(embedding)
    # Clusters that touch at epsilon are one. scikit-learn's own option for that fails on NumPy 2.4.
    codes, touching = finder.labels_.copy(), finder.dbscan_clustering(epsilon, min_size)
    for component in np.unique(touching[touching >= 0]):
        parts = np.unique(codes[(touching == component) & (codes >= 0)])
        if len(parts) > 1:
            codes[np.isin(codes, parts) | (touching == component)] = parts[0]
    return codes[landmarks.nearest], embedding[landmarks.nearest]
