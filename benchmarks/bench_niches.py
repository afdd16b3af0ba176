import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from scipy.spatial import KDTree

from ecotone import methods
from ecotone.methods.simplex.components import Components
from ecotone.tissue import Cells, read_cells


@pytest.fixture(scope="module")
def sites(data_folder):
    table = pd.read_csv(data_folder / "keren" / "abundance_matrix_gaussian.csv")
    return table.iloc[:, 1:18].to_numpy()


@pytest.fixture(scope="module")
def scores(sites):
    values = Components.of(sites, 3).scores(sites)
    return values / values.std()


def rss(x, archetypes):
    """The peers' residuals are taken with exact weights, which can only lower them."""
    return np.square(x - methods.unmix(x, archetypes) @ archetypes).sum()


def partipy_fit(x, k):
    model = pytest.importorskip("partipy").AA(k)
    model.fit(x.astype(np.float32))
    return model.Z


def pcha_fit(x, k):
    vars(np)["mat"] = np.asmatrix  # py_pcha predates NumPy 2
    return np.asarray(pytest.importorskip("py_pcha").PCHA(x.T, k)[0]).T


@pytest.mark.parametrize("peer", [partipy_fit, pcha_fit])
def test_small_archetypes(race, scores, peer):
    fit, theirs = race(
        lambda: methods.fit_archetypes(scores, 4, rng=0), lambda: peer(scores, 4), 50
    )
    assert fit.rss <= rss(scores, theirs) * (1 + 1e-6)


@pytest.mark.parametrize("shape", ["simplex", "gaussian"])
def test_large_archetypes(race, scores, shape):
    rng = np.random.default_rng(1)
    x = rng.normal(size=(100_000, 10))
    if shape == "simplex":
        x = rng.dirichlet(np.ones(8), len(x)) @ rng.normal(size=(8, 10)) + 0.05 * x
    partipy_fit(scores[:100], 4)
    fit, theirs = race(
        lambda: methods.fit_archetypes(x, 8, rng=0), lambda: partipy_fit(x, 8), 10, 2, 1
    )
    assert fit.rss <= rss(x, theirs) * (1 + 1e-6)


def test_t_ratio_permutation(race, scores):
    paretoti, rng = pytest.importorskip("partipy.paretoti"), np.random.default_rng(0)

    def theirs():
        for _ in range(10):
            shuffled = rng.permuted(scores, axis=0)
            paretoti._compute_t_ratio(shuffled, partipy_fit(shuffled, 4))

    result, _ = race(
        lambda: methods.t_ratio_test(scores, 4, method="published", n_resamples=9, rng=0),
        theirs,
        50,
        5,
        1,
    )
    assert result.pvalue == 0.1


def test_unmixing(race, sites):
    solve_qp = pytest.importorskip("qpsolvers").solve_qp
    x = 1000 * np.tile(sites, (5, 1))
    corners = methods.fit_archetypes(x, 4, rng=0).archetypes
    fixed = {"G": -np.eye(4), "h": np.zeros(4), "A": np.ones((1, 4)), "b": np.ones(1)}
    gram = corners @ corners.T
    ours, theirs = race(
        lambda: methods.unmix(x, corners),
        lambda: [solve_qp(gram, -corners @ row, solver="quadprog", **fixed) for row in x],
        100,
        rounds=20,
    )
    np.testing.assert_allclose(ours, theirs, atol=1e-8)


@pytest.mark.parametrize(("method", "cut"), [("calibrated", 4), ("published", 2)])
@pytest.mark.parametrize("image", ["mibi", "large"])
def test_densities_at_every_cell(race, request, image, method, cut):
    """For the default, the peer's kernel must reach four radii to be as accurate."""
    cells = request.getfixturevalue(image)
    points = np.column_stack([cells.x, cells.y])

    def theirs():
        tree = KDTree(points)
        pairs = tree.sparse_distance_matrix(tree, cut * 25, output_type="ndarray")
        kernel = np.exp(-(pairs["v"] ** 2) / (2 * 25**2)) / (2 * np.pi * 25**2)
        matrix = sparse.coo_array((kernel, (pairs["i"], pairs["j"])), shape=(len(cells),) * 2)
        return matrix @ np.eye(len(cells.types))[cells.type_codes]

    ours, theirs = race(
        lambda: methods.site_densities(cells, sites="cells", method=method), theirs, 5, 5, 2
    )
    middle = (np.abs(points - points.mean(axis=0)) < 200).all(axis=1)
    np.testing.assert_allclose(ours.densities[middle], theirs[middle], atol=2e-5)


def test_spearman(race):
    rng = np.random.default_rng(0)
    markers, weights = rng.normal(size=(20_000, 18)).round(2), rng.dirichlet([1] * 10, 20_000)
    ours, theirs = race(
        lambda: methods.spearman(markers, weights), lambda: stats.spearmanr(markers, weights), 3
    )
    np.testing.assert_allclose(ours.statistic, theirs.statistic[:18, 18:], atol=1e-12)


def test_strimmer_fdr(race, time_in_r):
    p = np.random.default_rng(0).random(1_000_000) ** np.resize([1, 1, 1, 1, 5], 1_000_000)
    seconds = time_in_r(
        "library(fdrtool); p <- runif(1e6)^c(1, 1, 1, 1, 5)",
        "fdrtool(p, statistic='pvalue', plot=FALSE, verbose=FALSE)",
    )
    result, _ = race(lambda: methods.strimmer_fdr(p), seconds, 3)
    assert result.null_share == pytest.approx(0.85, abs=0.02)


def test_all_niches_and_weights_against_reading_the_files(race, data_folder):
    folder = data_folder / "keren" / "cells"
    frame = read_cells(folder).to_frame()

    def ours():
        cells = Cells.from_frame(frame)
        return methods.niche_weights(cells, methods.fit_niches(cells, 4, rng=0))

    weights, _ = race(ours, lambda: [pd.read_csv(path) for path in folder.iterdir()], 0.1)
    assert weights.notna().all(axis=1).sum() == 197_678
