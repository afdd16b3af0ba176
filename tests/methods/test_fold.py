"""The default's quantity, against brute force."""

import numpy as np
import pandas as pd
import pytest
from folds import fold_terms, images_of, pooled_fold
from helpers import adjacency, assert_level
from hypothesis import given
from hypothesis import strategies as st

from ecotone import methods, simulate
from ecotone.methods.colocalisation import all_pairs, pair_table
from ecotone.methods.colocalisation.fields import TAPERED, measure_fields
from ecotone.methods.nulls.pieces import prepare
from ecotone.validation.strategies import cell_tables


def fold(cells, a="A", b="B", **options):
    options = {"radius": 20, "n_resamples": 99, "rng": 0, **options}
    return methods.colocalisation_test(cells, a, b, **options)


def four_types(n_patients=1):
    cells = simulate.scenario("clustered", strength=0.2, side=500, n_patients=n_patients, rng=0)
    frame = cells.to_frame()
    frame.loc[(frame["cell_type"] == "other") & (frame.index % 3 == 0), "cell_type"] = "C"
    return frame


@given(cell_tables(max_samples=1), st.sampled_from([6.0, 15.0, 40.0]))
def test_fields_equal_brute_force(frame, radius):
    piece = prepare(frame, radius)[1][0]
    fields, amounts = measure_fields(piece, np.array([0, 2]), radius, TAPERED)
    squares = np.hypot(*(np.subtract.outer(each, each) for each in (piece.x, piece.y))) ** 2
    near = squares <= radius**2 * (1 + 1e-9)
    sources = 1.0 * (piece.type_codes[:, None] == [0, 2])
    counts = near @ sources
    mean_weight = near * (1 - 0.9 * squares / radius**2) @ sources / np.maximum(counts, 1)
    np.testing.assert_allclose(fields, mean_weight * np.cbrt(counts), rtol=1e-6)
    np.testing.assert_array_equal(amounts, counts - sources)


@pytest.mark.parametrize(
    ("a", "b", "reference", "compared"),
    [
        ("A", "B", None, ["C", "other"]),
        ("B", "A", "others", ["C", "other"]),
        ("A", "B", ["C"], ["C"]),
        ("A", "B", ["A", "B", "C"], ["C"]),
        (["A", "C"], "B", None, ["other"]),
        ("A", ("B", "C"), None, ["other"]),
    ],
)
def test_one_images_estimate_is_the_ratio_of_two_means(a, b, reference, compared):
    frame = four_types()
    is_a, is_b, is_compared = (frame["cell_type"].isin(np.ravel(t)) for t in (a, b, compared))
    near = adjacency(frame, 20)[:, is_a].sum(axis=1)
    result = fold(frame, a, b, reference=reference)
    assert 2**result.estimate == pytest.approx(near[is_b].mean() / near[is_compared].mean())
    assert result.ci_low < result.estimate < result.ci_high
    assert result.n_cells == (is_a | is_b | is_compared).sum()


def test_a_type_around_itself_leaves_each_cell_out():
    frame = four_types()
    is_a = frame["cell_type"] == "A"
    near = adjacency(frame, 20)[:, is_a].sum(axis=1)
    expected = near[is_a].sum() / (is_a.sum() - 1) / near[~is_a].mean()
    assert 2 ** fold(frame, "A", "A").estimate == pytest.approx(expected)


def test_a_cohort_weighs_patients_by_their_centres_and_hardly_by_their_a_cells():
    cells = simulate.scenario("random", strength=0.2, n_patients=5, patient_sd=0.8, rng=0)
    images = [cells.image(name) for name in cells.samples]
    terms = [np.divide(fold_terms(image), image.is_type("A").sum() + 10) for image in images]
    assert 2 ** fold(cells).estimate == pytest.approx(np.divide(*np.sum(terms, axis=0)))


def test_by_area_the_fold_is_cross_k_and_symmetric():
    cells = simulate.scenario("random", strength=0.4, rng=0)
    one, other = (fold(cells, *pair, reference="area", n_resamples=100) for pair in ("AB", "BA"))
    k = methods.cross_k(cells, "A", "B", radii=[20]).values[0]
    assert 2**one.estimate == pytest.approx(k / (np.pi * 20**2), rel=0.02)
    assert (one.estimate, one.ci_low, one.pvalue) == pytest.approx(
        (other.estimate, other.ci_low, other.pvalue)
    )


@pytest.mark.parametrize("n_patients", [1, 4])
def test_two_types_are_compared_with_the_area_and_the_result_says_so(n_patients):
    def two_types(seed, strength=0):
        cells = simulate.scenario(strength=strength, side=500, n_patients=n_patients, rng=seed)
        return cells.subset(~cells.is_type("other"))

    result = fold(two_types(0, 0.8))
    assert result.pvalue <= 0.05
    assert result.settings["reference"] == "area"
    assert "area" in str(result)
    table = methods.colocalisation(two_types(0).to_frame(), radius=20, rng=0)
    assert table["reference"].tolist() == ["others", "area", "area", "others"]
    assert "compare them with" in fold(two_types(0), reference="others").reason
    assert_level([fold(two_types(seed), rng=seed).pvalue for seed in range(150)])


def test_losing_cells_at_random_leaves_the_fold():
    cells = simulate.scenario("random", strength=0.4, n_patients=20, rng=0)
    thinned = simulate.thin(cells, 0.5, rng=0)
    assert fold(thinned).estimate == pytest.approx(fold(cells).estimate, abs=0.08)


@pytest.mark.parametrize("n_patients", [1, 6])
@pytest.mark.parametrize(("name", "strength"), [("clustered", 0.2), ("packed", 0), ("random", 0)])
def test_intervals_cover_the_brute_force_truth(name, strength, n_patients):
    tissue = simulate.CATALOGUE[name]
    settings = {"strength": strength, "side": 500}
    truth = np.log2(pooled_fold(images_of(tissue, 600, **settings))[0])
    cohorts = (tissue.generate(n_patients=n_patients, rng=1000 + i, **settings) for i in range(100))
    results = [fold(cells) for cells in cohorts]
    assert np.mean([each.ci_low <= truth <= each.ci_high for each in results]) >= 0.92
    widths = [each.ci_high - each.ci_low for each in results]
    assert np.median(widths) < 1.6 * 3.92 * np.std([each.estimate for each in results])


def test_adjusting_removes_what_a_covariate_explains_and_nothing_else():
    cells = simulate.scenario("shared vessels", n_patients=12, rng=0)
    cells = cells.with_marks(noise=np.random.default_rng(0).normal(size=len(cells)))
    plain = fold(cells)
    assert plain.ci_low > 0
    assert fold(cells, adjust="noise").estimate == pytest.approx(plain.estimate, abs=0.02)
    for adjust in ("to_vessel", ["noise", "to_vessel"]):
        assert abs(fold(cells, adjust=adjust).estimate) < plain.estimate / 4
    planted = simulate.plant_attraction(cells, "A", "B", strength=0.3, reach=15, rng=0)
    assert fold(planted, adjust="to_vessel").pvalue < 0.01


def test_min_effect_tests_the_interval():
    cells = simulate.scenario("random", strength=0.3, n_patients=8, rng=0)
    plain = fold(cells)
    assert fold(cells, min_effect=plain.ci_low).pvalue == pytest.approx(0.025)
    assert fold(cells, min_effect=plain.estimate).pvalue == pytest.approx(0.5)
    assert fold(cells, min_effect=plain.ci_low / 2, alternative="less").pvalue > 0.99


def test_the_question_never_changes_unasked():
    frame = four_types(3)
    frame = frame[(frame["patient"] == "P1") | (frame["cell_type"] != "B")]
    asked = fold(frame)
    assert np.isnan(asked.pvalue)
    assert 'about="images"' in asked.reason
    chosen = fold(frame, about="images")
    alone = fold(frame[frame["patient"] == "P1"])
    assert (chosen.pvalue, chosen.estimate) == pytest.approx((alone.pvalue, alone.estimate))
    assert (alone.about, chosen.left_out) == ("images", ("P2-1", "P3-1"))
    assert fold(four_types(2)).about == "patients"


def test_a_result_prints_as_a_sentence_and_records_its_settings():
    cells = simulate.scenario("random", strength=0.3, n_patients=4, rng=0)
    result = fold(cells)
    low, middle, high = 2 ** np.array([result.ci_low, result.estimate, result.ci_high])
    assert str(result).startswith(
        f"A cells are {middle:.2f} times as dense (95% interval {low:.2f} to {high:.2f}) within "
        "20 µm of B cells as around other cells, across 4 patients (p = "
    )
    assert (result.n_patients, result.n_cells) == (4, len(cells))
    assert {"radius": 20, "reference": "others", "about": "patients"}.items() <= dict(
        result.settings
    ).items()


def test_a_table_has_both_orders_and_two_families():
    table = methods.colocalisation(four_types(5), radius=20, rng=0)
    rows = table.set_index(["a", "b"])
    assert rows.loc[("A", "B"), "estimate"] != rows.loc[("B", "A"), "estimate"]
    assert ((table["direction"] == "attraction") == (table["estimate"] > 0)).all()
    for _, family in table.groupby(table["a"] == table["b"]):
        ranked = family.sort_values("pvalue")
        scaled = ranked["pvalue"] * len(ranked) / np.arange(1, len(ranked) + 1)
        np.testing.assert_allclose(ranked["qvalue"], scaled[::-1].cummin()[::-1])
    assert table.attrs["settings"]["about"] == "patients"


@pytest.mark.parametrize("n_patients", [1, 4])
def test_blocks_of_a_table_do_not_change_it(monkeypatch, n_patients):
    frame = four_types(n_patients)
    options = {"radius": 20, "reference": ["C", "other"], "fdr": 1, "rng": 0}
    whole = methods.colocalisation(frame, **options)
    monkeypatch.setattr(all_pairs, "_DRAWS_AT_ONCE", 1)
    unlike = whole["a"] != whole["b"]
    pd.testing.assert_frame_equal(methods.colocalisation(frame, **options)[unlike], whole[unlike])


def test_the_function_is_not_hidden_by_its_folder():
    assert methods.colocalisation is pair_table.colocalisation


def test_an_estimated_window_does_not_bias_the_fold_by_area():
    cells = simulate.scenario("two types", side=250, n_patients=300, rng=0)
    result = fold(cells, radius=15, alternative="two-sided")
    assert result.ci_low < 0 < result.ci_high
    assert result.pvalue > 0.01


def test_a_stray_label_is_no_third_type():
    frame = simulate.scenario("two types", n_patients=3, rng=0).to_frame()
    frame.loc[0, "cell_type"] = None
    assert fold(frame).settings["reference"] == "area"
    assert set(methods.colocalisation(frame, radius=20, rng=0)["reference"]) == {"area", "others"}


def test_a_fragment_with_nothing_to_compare_is_counted_as_left_out():
    frame = simulate.scenario("hot and cold cores", rng=0).to_frame()
    core = (frame["x"] < 500) & (frame["y"] < 500)
    frame.loc[core & (frame["cell_type"] == "other"), "cell_type"] = "B"
    result = fold(frame)
    assert (result.n_cells, result.n_cells_left_out) == (3600, 1200)
    assert "leaving out 1,200 cells" in str(result)


def test_any_name_stays_text_in_a_sentence():
    frame = four_types().replace({"cell_type": {"A": "<fold> {a}"}})
    assert str(fold(frame, "<fold> {a}")).startswith("<fold> {a} cells are ")
