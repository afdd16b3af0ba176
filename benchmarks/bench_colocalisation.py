import numpy as np
import pytest
from peers import as_anndata, load_monkeybread

from ecotone.methods import colocalisation, colocalisation_test


def enrichment(adata):
    squidpy = pytest.importorskip("squidpy")
    squidpy.gr.spatial_neighbors(adata, coord_type="generic", radius=20.0)
    return squidpy.gr.nhood_enrichment(
        adata, "cell_type", n_perms=1000, seed=0, n_jobs=1, show_progress_bar=False, copy=True
    )


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # squidpy's 0 / 0 for absent types
@pytest.mark.parametrize(("method", "target"), [("calibrated", 5), ("labels", 50)])
@pytest.mark.parametrize("image", ["mibi", "large"])
def test_all_pairs(race, request, image, method, target):
    adata = as_anndata(request.getfixturevalue(image))
    enrichment(adata[:2000].copy())
    table, (z, counts) = race(
        lambda: colocalisation(adata, radius=20, method=method, rng=0),
        lambda: enrichment(adata),
        target,
        rounds=20 if image == "mibi" else 3,
        peer_rounds=5 if image == "mibi" else 1,
    )
    assert np.array_equal(table["observed"], counts.ravel())
    # From 1,000 permutations, z has an error of sqrt((1 + z²/2) / 1000), where counts are normal.
    common = table["expected"] > 10
    errors = (table["z"] - z.ravel()) / np.sqrt((1 + table["z"] ** 2 / 2) / 1000)
    assert errors[common].abs().max() < 4.5
    assert np.sqrt(np.mean(errors[common] ** 2)) < 1.25


def test_nearest_distance(race, mibi):
    monkeybread, adata = load_monkeybread(), as_anndata(mibi)
    a, b = "CD4-T", "Macrophages"
    observed = monkeybread.calc.shortest_distances(adata, "cell_type", a, b)
    result, (_, pvalue) = race(
        lambda: colocalisation_test(
            adata, a, b, radius=20, method="published", n_resamples=1000, rng=0
        ),
        lambda: monkeybread.stat.shortest_distances(
            adata, "cell_type", a, b, n_perms=1000, observed=observed, threshold=20
        ),
        50,
        rounds=20,
    )
    assert result.statistic == (observed["distance"] <= 20).sum()
    assert abs(result.pvalue - pvalue) < 4 * np.sqrt(2 * pvalue * (1 - pvalue) / 1000) + 0.004
