"""What a competent user would write with NumPy, SciPy, pandas or scikit-learn, where no peer has
the function. Each takes the kit of tests/calls.py, of one image. They skip edge corrections."""

import numpy as np
import pandas as pd
from scipy import sparse, stats
from scipy.spatial import KDTree

DRAWS = 999


def points(kit):
    return kit.frame[["x", "y"]].to_numpy()


def graph(kit, radius):
    i, j = KDTree(points(kit)).query_pairs(radius, output_type="ndarray").T
    half = sparse.coo_array((np.ones(len(i)), (i, j)), (len(kit.frame),) * 2)
    return (half + half.T).tocsr()


def indicators(kit):
    return pd.get_dummies(kit.labels, dtype=float).to_numpy()


def cross_pairs(kit, reach, a="A", b="B"):
    trees = (KDTree(points(kit)[kit.labels == name]) for name in (a, b))
    return KDTree.sparse_distance_matrix(*trees, reach, output_type="ndarray")


def permuted_table(kit, radius=20):
    i, j = KDTree(points(kit)).query_pairs(radius, output_type="ndarray").T
    (codes, names), rng = pd.factorize(kit.labels), np.random.default_rng(0)
    shuffles = (rng.permutation(codes) for _ in range(DRAWS))
    return [np.bincount(each[i] * len(names) + each[j]) for each in shuffles]


def permuted_pair(kit, reach=20):
    pairs = KDTree(points(kit)).query_pairs(reach, output_type="ndarray").T
    codes, rng = (
        (kit.labels == "A") + 2 * (kit.labels == "B").astype(np.int8),
        np.random.default_rng(0),
    )
    return [np.sum(np.multiply(*rng.permutation(codes)[pairs]) == 2) for _ in range(DRAWS)]


def permuted_zones(kit):
    codes, inside = pd.factorize(kit.labels)[0], (kit.frame["zone"] == "core").to_numpy()
    rng = np.random.default_rng(0)
    return [np.bincount(rng.permutation(codes)[inside]) for _ in range(DRAWS)]


def permuted_links(kit):
    links, rng = cross_pairs(kit, 20), np.random.default_rng(0)
    ligand, receptor = kit.matrix[kit.labels == "A", 0], kit.matrix[kit.labels == "B", 1]
    ends = ligand[links["i"]], links["j"]
    return [ends[0] @ rng.permutation(receptor)[ends[1]] for _ in range(2 * DRAWS)]


def nearest_medians(kit):
    found = {n: KDTree(points(kit)[kit.labels == n]).query(points(kit))[0] for n in set(kit.labels)}
    return pd.DataFrame(found).groupby(kit.labels).median()


def weighted_pcf(kit):
    pairs, marks = cross_pairs(kit, 30), kit.mark[kit.labels == "B"]
    weights = np.maximum(1 - abs(marks[pairs["j"], None] - [0.2, 0.5, 0.8]) / 0.2, 0)
    return [np.histogram(pairs["v"], [0, 10, 20, 30], weights=each)[0] for each in weights.T]


def mark_products(kit):
    i, j = KDTree(points(kit)).query_pairs(30, output_type="ndarray").T
    distances = np.hypot(*(points(kit)[i] - points(kit)[j]).T)
    products = kit.matrix[i, 0] * kit.matrix[j, 0]
    return stats.binned_statistic(distances, products, bins=[0, 10, 20, 30])[0]


def densities(kit, sites):
    links = KDTree(sites).sparse_distance_matrix(KDTree(points(kit)), 100, output_type="coo_matrix")
    links.data = np.exp(-(links.data**2) / 1250)
    return links.tocsr() @ indicators(kit)


def clusters(features):
    from sklearn.cluster import KMeans

    return KMeans(3, n_init=5, random_state=0).fit_predict(stats.zscore(features))


PLAIN = {
    "annotate_neighbours": lambda k: graph(k, 20),
    "cell_density": lambda k: densities(k, points(k)[k.labels == "A"]),
    "colocalisation": permuted_table,
    "colocalisation_test": permuted_pair,
    "consensus": permuted_table,
    "contacts": lambda k: indicators(k).T @ (graph(k, 20) @ indicators(k)),
    "cross_k": lambda k: np.histogram(cross_pairs(k, 40)["v"], [0, 10, 20, 40]),
    "cross_pcf": lambda k: np.histogram(cross_pairs(k, 30)["v"], [0, 10, 20, 30]),
    "envelope_test": lambda k: permuted_pair(k, 40),
    "fisher_neighbourhoods": permuted_table,
    "ligand_receptor_test": permuted_links,
    "mark_correlation": mark_products,
    "mark_variogram": mark_products,
    "nearest_distances": nearest_medians,
    "neighbour_counts": lambda k: np.bincount(cross_pairs(k, 20)["i"]),
    "neighbourhood_profiles": lambda k: graph(k, 20) @ indicators(k),
    "overlap_neighbourhoods": permuted_table,
    "profile_niches": lambda k: clusters(graph(k, 20) @ indicators(k)),
    "rank_markers": lambda k: k.table.groupby(k.labels).agg(["mean", "var", "count"]),
    "site_densities": lambda k: densities(k, points(k)),
    "spearman": lambda k: stats.spearmanr(k.matrix, k.mark),
    "spill_over": lambda k: graph(k, 10) @ k.matrix,
    "utag_domains": lambda k: clusters(graph(k, 20) @ np.log1p(k.matrix)),
    "wpcf": weighted_pcf,
    "zone_enrichment": permuted_zones,
}
