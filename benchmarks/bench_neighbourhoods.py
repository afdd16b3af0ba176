import anndata
import numpy as np
import pandas as pd
import pytest
from peers import as_anndata, load_monkeybread

from ecotone import methods, simulate


def test_ligand_receptor(race, mibi):
    monkeybread, (a, b) = load_monkeybread(), ("CD4-T", "B")
    cells = simulate.add_ligand_receptor(mibi, a, b, coupling=0.02, rng=0)
    places, genes = as_anndata(cells), ("ligand", "receptor")
    counts = cells.to_frame()[list(genes)].to_numpy(float)
    adata = anndata.AnnData(counts, places.obs, pd.DataFrame(index=genes), obsm=places.obsm)

    def theirs():
        links = monkeybread.calc.cell_neighbors(adata, "cell_type", a, b, radius=20)
        scores = monkeybread.calc.ligand_receptor_score(adata, links, genes)
        return scores[genes], monkeybread.stat.ligand_receptor_score(adata, links, scores, 1000)[
            genes
        ]

    options = {"radius": 20, "method": "published", "n_resamples": 1000, "rng": 0}
    result, (score, (draws, pvalue)) = race(
        lambda: methods.ligand_receptor_test(adata, a, b, *genes, **options), theirs, 50, 20, 2
    )
    assert result.statistic == pytest.approx(score)
    assert result.null_distribution.std() == pytest.approx(np.std(draws), rel=0.15)
    assert abs(result.pvalue - pvalue) < 4 * np.sqrt(2 * pvalue * (1 - pvalue) / 1000) + 0.004


def test_profiles(race, mibi):
    monkeybread, adata = load_monkeybread(), as_anndata(mibi)
    ours, theirs = race(
        lambda: methods.neighbourhood_profiles(adata, radius=50, scale="z"),
        lambda: monkeybread.calc.neighborhood_profile(adata, "cell_type", radius=50),
        20,
    )
    np.testing.assert_allclose(ours[theirs.var_names], theirs.X, atol=1e-5)


@pytest.mark.parametrize("exact", [False, True])
def test_density(race, mibi, exact):
    monkeybread, adata = load_monkeybread(), as_anndata(mibi)
    options = {"bandwidth": 50, "approx": not exact, "resolution": 5}
    ours, _ = race(
        lambda: methods.cell_density(adata, "B", bandwidth=50, exact=exact),
        lambda: monkeybread.calc.cell_density(adata, "cell_type", "B", **options),
        20,
        peer_rounds=1 if exact else 3,
    )
    assert (ours.min(), ours.max()) == (0, 1)
