"""NIPMAP's published figures, on its own data."""

import dataclasses

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.metrics import roc_auc_score

from ecotone import methods
from ecotone.tissue import Cells

NAMES = ["TLS", "inflammatory", "cancer", "fibrotic"]


@pytest.fixture(scope="module")
def read(data_folder):
    return lambda name, **options: pd.read_csv(data_folder / name, **options)


@pytest.fixture(scope="module")
def cells(keren):
    frame = keren.to_frame()
    frame["sample"] = frame["sample"].str.extract(r"(\d+)")[0].astype(int)
    return Cells.from_frame(frame, window=(0, 0, 800, 800))


@pytest.fixture(scope="module")
def published(read):
    return read("keren/archetypes_cellAbundance.csv").drop(columns="archetype").set_axis(NAMES)


@pytest.fixture(scope="module")
def authors(cells, read):
    centres = read("keren/site_centres.csv")
    return methods.fit_niches(cells, 4, sites=centres, method="published", rng=0)


def named(niches, published):
    similarity = 1 - cdist(published, niches.composition[published.columns], "cosine")
    names = dict(zip(niches.composition.index[similarity.argmax(axis=1)], NAMES, strict=True))
    return niches.rename(names), similarity.max(axis=1)


def test_densities_and_weights_at_the_authors_sites(authors, published, read):
    expected = read("keren/abundance_matrix_gaussian.csv").sort_values(["patient_id", "site_id"])
    densities = authors.sites.densities[published.columns]
    np.testing.assert_allclose(densities, expected[published.columns], rtol=0, atol=1e-12)
    weights = read("keren/archetypes_matrix_gaussian.csv").sort_values(["patient_id", "site_id"])
    np.testing.assert_allclose(methods.unmix(densities, published), weights.iloc[:, :4], atol=0.005)


def test_explained_variance_beside_k_means(authors):
    table = methods.scan_niche_counts(authors.sites, [4], rng=0).loc[4]
    assert table["components"] == pytest.approx(0.81596, abs=1e-5)
    assert table["niches"] == pytest.approx(0.8130, abs=1e-4)
    assert table["k-means"] == pytest.approx(0.60, abs=0.03)
    many = methods.scan_niche_counts(authors.sites, [13, 17], rng=0)["k-means"]
    assert many[13] < table["niches"] < many[17]


def test_variance_in_three_components_over_radii(cells):
    table = methods.scan_radii(cells, [5, 10, 15, 25, 50, 100], method="published", rng=0)
    np.testing.assert_allclose(table[3], [0.67, 0.73, 0.78, 0.82, 0.86, 0.88], atol=0.03)


@pytest.mark.parametrize("method", ["calibrated", "published"])
@pytest.mark.parametrize("seed", range(3))
def test_fresh_sites_give_the_published_niches(cells, published, read, method, seed):
    niches, cosines = named(methods.fit_niches(cells, 4, method=method, rng=seed), published)
    assert niches.explained_variance == pytest.approx(0.818, abs=0.02)
    assert np.all(cosines > [0.97, 0.98, 0.995, 0.94])
    classes = read("keren/patient_class.csv", header=None, index_col=0)[1].drop(30)
    mixed = classes[classes < 2] == 0
    scores = methods.mixing_scores(niches, "cancer", ["TLS", "inflammatory"])[mixed.index]
    assert ((scores > 0.19) == mixed).sum() >= 27
    assert roc_auc_score(mixed, scores) > 0.93


def test_the_stored_marker_correlations(cells, authors, published, read):
    weights = methods.niche_weights(cells, dataclasses.replace(authors, composition=published))
    assert weights.notna().all(axis=1).sum() == 161_839
    long = read("keren/cell_markers.csv.gz").query("marker in ['Lag3', 'PD1', 'FoxP3']")
    wide = long.pivot(index=["patient_id", "label"], columns="marker", values="value")
    markers = wide.reindex(pd.MultiIndex.from_frame(cells.to_frame()[["sample", "label"]]))
    table = methods.niche_phenotypes(cells, weights, markers, method="published")
    rho = table.set_index(["cell_type", "marker", "niche"])["rho"].sort_index()
    expected = read("keren/niche_phenotype_correlations.csv", index_col=0).iloc[:, :4]
    for row in ("CD4-T;Lag3", "CD4-T;PD1", "CD8-T;Lag3", "Tregs;FoxP3", "Tregs;Lag3"):
        np.testing.assert_allclose(rho[*row.split(";")][NAMES], expected.loc[row], atol=0.02)


@pytest.mark.parametrize(("simplex", "ratio"), [("archetypes", 0.51), ("enclosing", 1.17)])
def test_t_ratios(authors, simplex, ratio):
    result = methods.t_ratio_test(
        authors.sites.densities, 4, simplex=simplex, method="published", n_resamples=19, rng=0
    )
    assert (result.statistic, result.pvalue) == (pytest.approx(ratio, abs=0.01), 0.05)


def test_the_wagner_dissection(read):
    expected = read("wagner/proportions_dissected_128.csv", index_col=0)
    result = methods.dissect(read("wagner/proportions_143.csv", index_col=0), "Other", rng=0)
    pd.testing.assert_frame_equal(result.proportions, expected, atol=0.2)
    first, second = methods.map_cell_types(read("wagner/G_matrix.csv", index_col=0))
    assert (first.sum(axis=1) == 1).all()
    assert (second.sum(axis=1) == 1).all()
