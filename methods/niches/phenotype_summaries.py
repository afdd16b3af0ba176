"""NIPMAP's summaries of how phenotypes sit in niches. They describe, and test nothing."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ...tissue import checks
from ...tissue.arrays import Seed
from ...tissue.compiled import without_openmp
from ...tissue.labelled import matched
from .fit import Niches
from .interfaces import BETWEEN, interface_weights

_CORE_SHARE = 0.01
_MOST_FOR_WARD = 10_000  # its memory is quadratic


def summarise_phenotypes(associations: pd.DataFrame, niches: Niches | None = None) -> pd.DataFrame:
    """The hits of `niche_phenotypes`: for each niche and cell type, its markers.

    A marker is dropped from a niche if one of its interfaces has a larger ρ for it, and the
    reverse. Given the niches, types with no marker are listed too where they are firmly present:
    in the 1% of sites with most weight, their mean density exceeds its standard deviation.
    """
    hits = associations[associations["hit"]]
    found: dict[tuple[Any, Any], list[Any]] = {}
    for (cell_type, marker), group in hits.groupby(["cell_type", "marker"], sort=False):
        rho = dict(zip(group["niche"], group["rho"], strict=True))
        for niche in rho:
            if not any(rho[other] > rho[niche] and _borders(niche, other) for other in rho):
                found.setdefault((niche, cell_type), []).append(marker)
    order = list(associations["niche"].unique())
    if niches is not None:
        weights = niches.site_weights.join(interface_weights(niches.site_weights))
        for niche in weights.columns.intersection(order):
            core = weights[niche].nlargest(max(2, round(_CORE_SHARE * len(weights)))).index
            densities = niches.sites.densities.loc[core]
            for cell_type in densities.columns[densities.mean() > densities.std()]:
                found.setdefault((niche, cell_type), [])
    rows = [(*key, tuple(markers)) for key, markers in found.items()]
    rows.sort(key=lambda row: order.index(row[0]))
    return pd.DataFrame(rows, columns=["niche", "cell_type", "markers"])


def phenotype_structure(associations: pd.DataFrame) -> pd.DataFrame:
    """For each niche and interface: its sum of ρ² over tested markers and types, and its share."""
    squares = associations["rho"].where(associations["pvalue"].notna(), 0) ** 2
    table = squares.groupby(associations["niche"], sort=False).sum().reset_index(name="sum_rho2")
    table.insert(1, "kind", ["interface" if BETWEEN in str(n) else "niche" for n in table["niche"]])
    return table.assign(share=table["sum_rho2"] / (table["sum_rho2"].sum() or np.nan))


@dataclass(frozen=True, eq=False)
class PhenotypeClusters:
    """`labels` for each cell, and how well clusters and a linear predictor place it in a niche.

    `accuracy` has cluster, niche, sensitivity and specificity. `roc` has niche, sensitivity and
    specificity along the predictor's curve, and `auc` the area under it.
    """

    labels: pd.Series
    accuracy: pd.DataFrame
    roc: pd.DataFrame
    auc: pd.Series


def phenotype_clusters(
    markers: Any, weights: Any, *, n_clusters: int = 10, rng: Seed = None
) -> PhenotypeClusters:
    """Cluster one type's cells by their markers alone, and ask how well that tells their niche.

    Both tables have a row for each cell. Clusters are Ward's, on z-scores; past 10,000 cells a
    random 10,000 are clustered and the rest join the nearest centre. A cell is in a niche if its
    weight is at least ½. The linear predictor of each weight is cross-validated in five folds.
    """
    from sklearn import cluster, linear_model, metrics, model_selection, preprocessing

    markers, weights = matched(markers=markers, weights=weights)
    names, index = pd.DataFrame(weights).columns, pd.DataFrame(markers).index
    scores = checks.numbers("markers", markers, (2,))
    targets = checks.numbers("weights", weights, (2,))
    if len(targets) != len(scores) or len(scores) < 5:
        raise ValueError(
            "markers and weights need the same rows, at least 5, "
            f"but have {len(scores)} and {len(targets)}."
        )
    checks.whole("n_clusters", n_clusters, 1, min(len(scores), _MOST_FOR_WARD))
    rng, scores = np.random.default_rng(rng), preprocessing.scale(scores)
    chosen = np.sort(rng.permutation(len(scores))[:_MOST_FOR_WARD])
    own = cluster.AgglomerativeClustering(n_clusters).fit_predict(scores[chosen])
    centres = pd.DataFrame(scores[chosen]).groupby(own).mean().to_numpy()
    with without_openmp():
        labels = metrics.pairwise_distances_argmin(scores, centres)
    labels[chosen] = own
    folds = model_selection.KFold(5, shuffle=True, random_state=int(rng.integers(1 << 31)))
    model = linear_model.LinearRegression()
    predicted = model_selection.cross_val_predict(model, scores, targets, cv=folds)
    accuracy, curves, areas = [], [], dict.fromkeys(names, np.nan)
    for name, inside, guess in zip(names, targets.T >= 0.5, predicted.T, strict=True):
        if inside.all() or not inside.any():
            continue
        for label in range(n_clusters):
            member = labels == label
            accuracy.append((label, name, member[inside].mean(), 1 - member[~inside].mean()))
        false, true, _ = metrics.roc_curve(inside, guess)
        curves += [(name, *point) for point in zip(true, 1 - false, strict=True)]
        areas[name] = metrics.auc(false, true)
    columns = ["cluster", "niche", "sensitivity", "specificity"]
    return PhenotypeClusters(
        pd.Series(labels, index, name="cluster"),
        pd.DataFrame(accuracy, columns=columns),
        pd.DataFrame(curves, columns=columns[1:]),
        pd.Series(areas, name="auc"),
    )


def _borders(one: Any, other: Any) -> bool:
    """Whether one is a niche and the other one of its interfaces."""
    return str(one) in str(other).split(BETWEEN) or str(other) in str(one).split(BETWEEN)
