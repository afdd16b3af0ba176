import anndata
import numpy as np
import pandas as pd
import pytest
from peers import as_anndata
from scipy import sparse, stats
from sklearn.metrics import adjusted_rand_score, homogeneity_score

from ecotone import methods, simulate


@pytest.mark.parametrize(("n_groupings", "target"), [(1, 5), (1000, 50)])
def test_logrank(race, n_groupings, target):
    rng = np.random.default_rng(0)
    time, event = rng.exponential(size=200), rng.random(200) < 0.7
    groups = rng.integers(2, size=(200, n_groupings))

    def theirs():
        return [
            stats.logrank(
                *(
                    stats.CensoredData.right_censored(time[own == g], ~event[own == g])
                    for g in (0, 1)
                )
            ).pvalue
            for own in groups.T
        ]

    given, rounds = (groups[:, 0], 300) if n_groupings == 1 else (groups, 3)
    result, pvalues = race(
        lambda: methods.logrank_test(time, event, given), theirs, target, 10 * rounds, rounds
    )
    np.testing.assert_allclose(result.pvalue, pvalues, rtol=1e-9)


def with_expression(cells):
    names, places = cells.truth["markers"], as_anndata(cells)
    values = np.column_stack([cells.marks[name] for name in names])
    return anndata.AnnData(values, places.obs, pd.DataFrame(index=names), obsm=places.obsm)


def test_utag(race):
    squidpy, scanpy = pytest.importorskip("squidpy"), pytest.importorskip("scanpy")
    anatomy = simulate.layered_tissue(
        follicles=12, ducts=18, vessels=24, window=(0, 0, 2530, 2530), rng=0
    )
    cells = simulate.add_markers(anatomy, 36, rng=0)
    adata = with_expression(cells)

    def theirs():
        own = adata.copy()
        scanpy.pp.log1p(own)
        scanpy.pp.scale(own, max_value=3)
        squidpy.gr.spatial_neighbors(own, coord_type="generic", radius=20.0, set_diag=True)
        graph = own.obsp["spatial_connectivities"]
        own.X = sparse.diags(1 / np.ravel(graph.sum(axis=1))) @ graph @ own.X
        scanpy.pp.pca(own, 10)
        scanpy.pp.neighbors(own, 15)
        scanpy.tl.leiden(own, 0.3, flavor="igraph", n_iterations=2)
        return own.obs["leiden"]

    ours, labels = race(
        lambda: methods.utag_domains(adata, adata.var_names, radius=20, resolution=0.3, rng=0),
        theirs,
        2,
        3,
        2,
    )
    for score, slack in ((adjusted_rand_score, 0), (homogeneity_score, 0.02)):
        assert (
            score(cells.marks["domain"], ours.labels)
            >= score(cells.marks["domain"], labels) - slack
        )


def test_combat(race):
    cells = simulate.add_markers(simulate.layered_tissue(n_patients=4, rng=0), batch_sd=0.5, rng=0)
    adata = with_expression(cells)
    adata.X, adata.obs["batch"] = np.log(adata.X), pd.Categorical(cells.sample_codes)
    scanpy = pytest.importorskip("scanpy")
    ours, theirs = race(
        lambda: methods.combat(adata.X, cells.sample_codes),
        lambda: scanpy.pp.combat(adata, "batch", inplace=False),
        1,
    )
    np.testing.assert_allclose(ours, theirs, atol=2e-3)
