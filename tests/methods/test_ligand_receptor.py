import anndata
import numpy as np
import pandas as pd
import pytest
from helpers import adjacency, assert_level, assert_mean
from hypothesis import given
from scipy import sparse

from ecotone import methods, simulate
from ecotone.methods.signalling.autocorrelation import Lags
from ecotone.tissue import to_anndata
from ecotone.validation.strategies import cell_tables, seeds


def tissue(seed, name="random", n_patients=1, **expression):
    rng = np.random.default_rng(seed)
    cells = simulate.scenario(name, n_patients=n_patients, rng=rng)
    return simulate.add_ligand_receptor(cells, "A", "B", rng=rng, **expression)


def run(cells, b="B", **options):
    options = {"radius": 20, "n_resamples": 99, "rng": 0, **options}
    return methods.ligand_receptor_test(cells, "A", b, "ligand", "receptor", **options)


@given(cell_tables(max_samples=1), seeds)
def test_the_score_and_its_null_mean_equal_brute_force(frame, seed):
    frame[["ligand", "receptor"]] = np.random.default_rng(seed).poisson(2, (len(frame), 2))
    for b in "BA":
        senders, receivers = np.nonzero(
            adjacency(frame, 20) & np.outer(frame["cell_type"] == "A", frame["cell_type"] == b)
        )
        ligand, receptor = np.sqrt([frame["ligand"][senders], frame["receptor"][receivers]])
        result = run(frame, b, method="published", n_resamples=2000, rng=seed)
        assert result.statistic == pytest.approx(np.mean(ligand * receptor))
        table = methods.ligand_receptor(frame, "A", b, [("ligand", "receptor")], radius=20, fdr=1)
        assert [table["score"].item(), result.estimate] == pytest.approx([result.statistic] * 2)
        assert_mean(result.null_distribution, ligand.mean() * receptor.mean(), errors=5, slack=1e-9)


@given(cell_tables(max_samples=1), seeds)
def test_ring_products_equal_brute_force(frame, seed):
    lags = Lags.of(frame["x"].to_numpy(), frame["y"].to_numpy(), 7.0)
    values = np.random.default_rng(seed).normal(size=len(frame))
    rows, columns = (
        np.subtract.outer(each, each) for each in np.unravel_index(lags.places, lags.shape)
    )
    rings, apart = lags.bins.reshape(lags.shape)[rows, columns], ~np.eye(len(frame), dtype=bool)
    expected = np.bincount(rings[apart], np.outer(values, values)[apart], len(lags.n_pairs))
    np.testing.assert_allclose(lags.products(values), expected, atol=1e-8)


@pytest.mark.parametrize("name", ["random", "clustered"])
@pytest.mark.parametrize(
    "expression", [{}, {"field_sd": 1, "scale": 80}, {"depth_sd": 0.7}, {"mean_count": 0.1}]
)
def test_the_default_holds_its_level(name, expression):
    assert_level([run(tissue(seed, name, **expression), rng=seed).pvalue for seed in range(120)])


def test_layers_are_no_signal():
    images = (simulate.scenario("layered genes", rng=seed) for seed in range(200))
    assert_level([run(cells).pvalue for cells in images])


def test_the_estimate_is_the_correlation_over_links():
    frame = tissue(0, coupling=1).to_frame()
    ends = np.nonzero(adjacency(frame, 20) & np.outer(*(frame["cell_type"] == t for t in "AB")))
    ranks = frame.groupby("cell_type")[["ligand", "receptor"]].rank(pct=True).to_numpy()
    plain = np.corrcoef(ranks[ends[0], 0], ranks[ends[1], 1])[0, 1]
    # Links of well-linked cells count for a little less.
    assert run(frame, depth=None).estimate == pytest.approx(plain, abs=0.04)


def test_a_shared_factor_misleads_unless_it_is_named():
    def rate(**options):
        frames = (tissue(seed, depth_sd=0.7).to_frame() for seed in range(30))
        renamed = (frame.rename(columns={"total_counts": "factor"}) for frame in frames)
        return np.mean([run(frame, **options).pvalue <= 0.05 for frame in renamed])

    assert min(rate(), rate(method="published")) > 0.7
    assert max(rate(depth="factor"), rate(covariates=["factor"])) < 0.2


def test_planted_coupling_is_found_through_smoothness_and_depth():
    found = [
        run(tissue(seed, coupling=0.8, field_sd=0.5, depth_sd=0.5)).pvalue for seed in range(20)
    ]
    assert np.mean(np.array(found) <= 0.05) > 0.8


@pytest.mark.parametrize("n_patients", [2, 6])
def test_order_units_threads_and_repeated_images_do_not_matter(threads, n_patients):
    frame = tissue(0, n_patients=n_patients, coupling=0.1, depth_sd=0.3).to_frame()
    other = pd.concat([frame, frame.assign(sample=frame["sample"] + " again")]).sample(
        frac=1, random_state=0
    )
    with threads(3):
        moved = run(other.assign(x=other["x"] * 1000 + 1e6, y=other["y"] * 1000), radius=20_000)
    assert moved.pvalue == pytest.approx(run(frame).pvalue)


@pytest.mark.parametrize("method", ["calibrated", "published"])
def test_a_sparse_anndata_and_a_table_by_niche(method):
    frame = tissue(0, coupling=1.5, mean_count=20, depth_sd=0.3).to_frame().rename(index=str)
    counts = frame[["ligand", "receptor"]].assign(silent=0)
    counts["rest"] = frame["total_counts"] - counts.sum(axis=1)
    adata = anndata.AnnData(
        sparse.csr_matrix(counts.to_numpy(np.float32)),
        frame[["cell_type"]].assign(half=np.where(frame["x"] < 400, "west", "east")),
        pd.DataFrame(index=counts.columns),
        obsm={"spatial": frame[["x", "y"]].to_numpy()},
    )
    assert run(adata, method=method).statistic == pytest.approx(run(frame, method=method).statistic)
    pairs = [("ligand", "receptor"), ("silent", "receptor")]
    table = methods.ligand_receptor(
        adata, "A", "B", pairs, radius=20, by="half", method=method, rng=0
    )
    assert table["niche"].tolist() == ["east", "east", "west", "west"]
    assert (table["qvalue"] <= 0.05).tolist() == [True, False, True, False]
    west = run(frame[frame["x"] < 400], method=method)
    assert table["estimate"][2] == pytest.approx(west.estimate)


@pytest.mark.parametrize("method", ["calibrated", "published"])
def test_no_links_and_bad_genes(method):
    cells = tissue(0)
    result = run(cells, radius=1e-3, method=method)
    assert np.isnan(result.pvalue)
    assert "within the radius" in result.reason
    with pytest.raises(ValueError, match="Did you mean 'ligand'"):
        methods.ligand_receptor_test(
            cells, "A", "B", "Ligand", "receptor", radius=20, method=method
        )
    with pytest.raises(ValueError, match="must be finite"):
        run(cells.with_marks(ligand=np.full(len(cells), np.nan)), method=method)


def sequenced(seed, coupling=0.0):
    """An AnnData of 60 genes that share a smooth depth. The first two may also be coupled."""
    rng = np.random.default_rng(seed)
    cells = simulate.scenario("random", side=500, rng=rng)
    cells = simulate.add_field_mark(cells, "depth", scale=60, rng=rng)
    cells = simulate.add_field_mark(cells, "signal", scale=25, rng=rng)
    rates = np.exp(0.7 * cells.marks["depth"])[:, None] * np.ones(60)
    rates[:, :2] *= 3 * np.exp(coupling * cells.marks["signal"])[:, None]
    genes = pd.DataFrame(1.0 * rng.poisson(rates)).add_prefix("g")
    return to_anndata(cells.to_frame()[["x", "y", "cell_type"]], genes)


def signalling(adata, **options):
    return methods.ligand_receptor_test(adata, "A", "B", "g0", "g1", radius=20, rng=0, **options)


def test_depth_is_found_wherever_it_is_kept_or_else_asked_for(tmp_path):
    adata = sequenced(0)
    full, two = signalling(adata), adata[:, ["g0", "g1"]].copy()
    with pytest.raises(ValueError, match="depth is unknown"):
        signalling(two)
    assert ("depth" in full.null, "depth" in signalling(two, depth=None).null) == (True, False)
    two.obs["nCount_RNA"] = adata.X.sum(axis=1)
    assert (signalling(two).pvalue, signalling(two).settings["depth"]) == (
        full.pvalue,
        "nCount_RNA",
    )
    for form in (np.asarray, sparse.csr_matrix, sparse.csc_matrix):
        stored = adata.copy()
        stored.X = form(adata.X)
        stored.write_h5ad(path := tmp_path / f"{form.__name__}.h5ad")
        backed = pytest.importorskip("anndata").read_h5ad(path, backed="r")
        assert signalling(backed).pvalue == full.pvalue


def test_a_fixed_total_keeps_the_level_and_the_power():
    def rejections(coupling):
        found = np.zeros(2)
        for seed in range(20):
            adata = sequenced(seed, coupling)
            found[0] += signalling(adata).pvalue <= 0.05
            adata.X = 1e4 * adata.X / np.maximum(adata.X.sum(axis=1, keepdims=True), 1)
            found[1] += signalling(adata).pvalue <= 0.05
        return found

    counts, scaled = rejections(0.6)
    assert (counts >= 15, scaled >= counts - 3, rejections(0).max() <= 4) == (True, True, True)


def test_z_scores_have_an_estimate_and_a_reason_for_no_score():
    adata = sequenced(0)
    adata.X = (adata.X - adata.X.mean(axis=0)) / adata.X.std(axis=0)
    row = methods.ligand_receptor(adata, "A", "B", [("g0", "g1")], radius=20, rng=0).iloc[0]
    assert np.isfinite([row["estimate"], signalling(adata).estimate]).all()
    assert "negative" in row["reason"]
