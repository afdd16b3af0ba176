import anndata
import numpy as np
import pandas as pd
import pytest
from helpers import assert_level
from scipy import sparse, stats

from ecotone import methods, simulate

COMPOSITION = pd.DataFrame([[4, 1], [2, 3], [1, 1]], list("pqr"), list("AB")) / 1000


def tissue(n_patients, rng=0, **options):
    return simulate.niche_tissue(COMPOSITION, n_patients=n_patients, rng=rng, **options)


def run(cells, markers="m", **options):
    options = {"n_resamples": 99, "rng": 0, **options}
    table = methods.niche_phenotypes(cells, simulate.true_weights(cells), markers, **options)
    return table.set_index(["cell_type", "marker", "niche"])


def test_both_methods_against_scipy():
    cells = simulate.add_niche_marker(tissue(8), "m", niche="p", effect=0.1, field_sd=1, rng=1)
    own = cells.to_frame().query("cell_type == 'A'")
    pooled = stats.spearmanr(own["m"], own["true p"] * own["true q"])
    row = run(cells, method="published").loc["A", "m", "p × q"]
    assert (row["rho"], row["pvalue"]) == pytest.approx(tuple(pooled))
    scores = [
        np.arctanh(stats.spearmanr(g["m"], g["true p"])[0]) for _, g in own.groupby("patient")
    ]
    row = run(cells, n_resamples=49_999).loc[
        "A", "m", "p"
    ]  # these patients are alike, so their shares nearly are
    student = stats.ttest_1samp(scores, 0)
    assert stats.norm.isf(row["pvalue"] / 2) == pytest.approx(
        stats.norm.isf(student.pvalue / 2), abs=0.4
    )
    assert row["patient_rho"] == pytest.approx(np.tanh(np.mean(scores)), rel=0.02)


@pytest.mark.parametrize("n_patients", [1, 3, 8])
def test_the_default_holds_its_level_where_pooling_does_not(n_patients):
    cells, names = tissue(n_patients), [f"m{i}" for i in range(150)]
    for seed, name in enumerate(names):
        cells = simulate.add_niche_marker(
            cells, name, niche="p", effect=0, field_sd=1, patient_sd=1, rng=seed
        )
    options = {"cell_types": ["A"], "interfaces": False, "fdr": 1}
    assert_level(run(cells, names, **options).xs("p", level="niche")["pvalue"])
    assert (run(cells, names, method="published", **options)["pvalue"] <= 0.05).mean() > 0.3


@pytest.mark.parametrize("n_patients", [2, 8])
def test_planted_associations_are_the_hits(n_patients):
    cells = simulate.add_niche_marker(
        tissue(n_patients), "m", niche="q", effect=1, cell_type="B", rng=1
    )
    cells = simulate.add_niche_marker(cells, "i", niche=("p", "r"), effect=1, cell_type="A", rng=2)
    table = run(cells, ["m", "i"], about="images" if n_patients == 2 else None).reset_index()
    summary = methods.summarise_phenotypes(table).set_index(["niche", "cell_type"])["markers"]
    assert summary.to_dict() == {("q", "B"): ("m",), ("p × r", "A"): ("i",)}
    structure = methods.phenotype_structure(table)
    assert structure["sum_rho2"].sum() == pytest.approx((table["rho"] ** 2).sum())


@pytest.mark.parametrize("n_patients", [2, 6])
def test_order_units_containers_and_repeated_images_do_not_matter(n_patients):
    cells = simulate.add_niche_marker(
        tissue(n_patients), "m", niche="p", effect=0.03, field_sd=1, rng=1
    )
    expected, frame = run(cells, fdr=1)["pvalue"].to_numpy(), cells.to_frame()
    frame = pd.concat([frame, frame.assign(sample=frame["sample"] + " again")])
    frame = frame.sample(frac=1, random_state=0, ignore_index=True).rename(index=str)
    adata = anndata.AnnData(
        sparse.csr_matrix(frame[["m"]]),
        frame[["cell_type", "sample", "patient"]],
        pd.DataFrame(index=["m"]),
        obsm={"spatial": frame[["x", "y"]].to_numpy() * 7 - 1e5},
    )
    weights = frame[["true p", "true q", "true r"]]
    table = methods.niche_phenotypes(adata, weights, adata.var_names, n_resamples=99, fdr=1, rng=0)
    np.testing.assert_allclose(table["pvalue"], expected)


def test_labelled_rows_are_matched_by_label():
    cells = simulate.add_niche_marker(tissue(1), "m", niche="p", effect=1, rng=1)
    frame, weights = cells.to_frame(), simulate.true_weights(cells)
    expected = methods.niche_phenotypes(frame, weights, "m", method="published")
    found = methods.niche_phenotypes(frame[::-1], weights, frame["m"], method="published")
    pd.testing.assert_frame_equal(found, expected)
    with pytest.raises(ValueError, match="labelled differently"):
        methods.niche_phenotypes(frame, weights.rename(index="cell {}".format), "m")


def test_untested_rows_say_why():
    cells = simulate.add_niche_marker(tissue(1), "m", niche="p", effect=0, rng=1)
    cells = cells.subset(cells.is_type("A") | (cells.marks["true r"] < 0.4))
    gaps = np.where(cells.x < 200, np.nan, cells.marks["m"])
    cells = cells.with_marks(flat=np.ones(len(cells)), gaps=gaps)
    reasons = run(cells, ["m", "flat", "gaps"], exclude=[(None, "m", "q")])["reason"]
    assert reasons["A", "m", "p × q"] == reasons["B", "m", "q"] == "Excluded."
    assert "mostly here" in reasons["B", "m", "r"]
    assert "constant" in reasons["A", "flat", "p"]
    assert reasons["A", "gaps", "p"] == reasons["A", "m", "p × r"] == ""


def test_phenotype_clusters_place_cells_only_by_real_signal():
    rng = np.random.default_rng(0)
    inside = rng.random(400) < 0.3
    weights = pd.DataFrame({"told": 1.0 * inside, "untold": rng.random(400), "empty": 0.0})
    markers = 8 * inside[:, None] + rng.normal(size=(400, 12))
    result = methods.phenotype_clusters(markers, weights, n_clusters=2, rng=0)
    best = result.accuracy.query("niche == 'told'").nlargest(1, "sensitivity").iloc[0]
    assert (best["sensitivity"], best["specificity"], result.auc["told"]) == (1, 1, 1)
    assert result.auc["untold"] == pytest.approx(0.5, abs=0.1)
    assert np.isnan(result.auc["empty"])


@pytest.mark.parametrize("method", ["calibrated", "published"])
def test_a_table_with_nothing_to_test_is_flagged(method):
    cells = tissue(2)
    assert run(cells.with_marks(m=np.ones(len(cells))), method=method)["pvalue"].isna().all()
