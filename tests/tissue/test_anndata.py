import numpy as np
import pandas as pd
import pytest
from helpers import adjacency
from scipy import sparse

from ecotone import methods, simulate
from ecotone.tissue import annotate, annotate_neighbours, as_cells, read_cells, to_anndata

anndata = pytest.importorskip("anndata")


@pytest.fixture
def adata():
    cells = simulate.add_markers(simulate.scenario(n_patients=2, side=300, rng=0), 4, rng=0)
    made = to_anndata(cells, cells.truth["markers"])
    made.X = sparse.csr_matrix(made.X)
    made.obs_names = [f"cell {n}" for n in range(len(cells), 0, -1)]
    made.obs["cell_type"] = made.obs["cell_type"].cat.set_categories(["other", "unused", "B", "A"])
    return made


def test_results_go_where_scverse_looks_and_survive_a_file(adata, tmp_path):
    pairs = methods.colocalisation(adata, radius=20, n_resamples=19, rng=0)
    weights = methods.niche_weights(adata, methods.fit_niches(adata, 2, rng=0))
    results = {
        "cell_type": pairs,
        "domain": methods.utag_domains(adata, adata.var_names, radius=20, n_domains=2, rng=0),
        "near": methods.neighbour_counts(adata, "A", "B").astype(float),
        "X_niches": weights.iloc[::-1],
        "fisher": methods.fisher_neighbourhoods(adata, radius=20, n_resamples=19, rng=0),
        "test": methods.colocalisation_test(adata, "A", "B", radius=20, rng=0),
        "k": methods.cross_k(adata, "A", "B", radii=[10, 20]),
    }
    for key, result in results.items():
        annotate(adata, result, key)
    annotate_neighbours(adata, 20)
    adata.write_h5ad(tmp_path / "cells.h5ad")
    stored = anndata.read_h5ad(tmp_path / "cells.h5ad")
    z = stored.uns["cell_type_nhood_enrichment"]["zscore"]
    assert z[0, 3] == pairs.set_index(["a", "b"])["z"]["other", "A"]
    assert np.isnan(z[1]).all()
    assert list(stored.obs["domain"].cat.categories) == ["0", "1"]
    assert stored.obs["near"].notna().equals(stored.obs["cell_type"] == "A")
    np.testing.assert_array_equal(stored.obsm["X_niches"], weights)
    assert stored.uns["test"]["pvalue"] == results["test"].pvalue
    graph = stored.obsp["spatial_connectivities"].toarray()
    assert np.array_equal(graph, adjacency(as_cells(adata).to_frame(), 20))
    with pytest.raises(ValueError, match="has 'domain' already"):
        annotate(adata, results["domain"], "domain")
    cells = read_cells(tmp_path / "cells.h5ad")
    assert np.array_equal(cells.marks["marker 2"], adata.X[:, 1].toarray().ravel())
    assert "marker 2" not in read_cells(tmp_path / "cells.h5ad", variables=["marker 1"]).marks


def test_scverses_conventions_name_the_samples(adata):
    obs = adata.obs.drop(columns="patient")
    adata.obs = obs.rename(columns={"sample": "library_id", "cell_type": "Cell Type"})
    assert (len(as_cells(adata).samples), len(as_cells(adata).types)) == (2, 3)
    adata.obs = obs.rename(columns={"sample": "element"})
    adata.uns["spatialdata_attrs"] = {"region_key": "element", "instance_key": "id"}
    assert len(as_cells(adata).samples) == 2
    adata.obs, adata.uns = obs.rename(columns={"sample": "fov", "cell_type": "leiden"}), {}
    with pytest.raises(ValueError, match="no column 'cell_type'"):
        methods.contacts(adata)
    with pytest.raises(ValueError, match="different values of 'fov' lie over one another"):
        as_cells(adata, cell_type="leiden")
    adata.obsm["spatial_fov"] = (
        adata.obsm["spatial"] + 400 * adata.obs[["fov"]].eq("P2-1").to_numpy()
    )
    assert as_cells(adata, cell_type="leiden").x.max() > 600
    assert len(methods.utag_domains(adata, adata.var_names, radius=20, n_domains=2).labels)


def test_a_table_without_positions_is_explained():
    with pytest.raises(ValueError, match="get_centroids"):
        as_cells(anndata.AnnData(obs=pd.DataFrame({"cell_type": ["A"]}, ["c"])))


def test_a_filtered_tables_labels_survive_the_round_trip():
    frame = simulate.scenario("random", side=200, rng=0).to_frame()[::-3]
    adata = to_anndata(frame)
    annotate(adata, frame["x"].sort_values(), "east")
    assert adata.obs["east"].tolist() == frame["x"].tolist()
