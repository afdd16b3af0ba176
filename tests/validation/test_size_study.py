import numpy as np
import pandas as pd
import pytest
from folds import fold_terms
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from ecotone import methods, plot, simulate, validation
from ecotone.tissue import Cells
from ecotone.validation.strategies import seeds

NEAR = {"radius": 20}


def patients(n, spread, images=1, seed=0, **settings):
    """Random labels, whose log₂ folds then differ between patients by this much."""
    cells = simulate.scenario(
        "random", n_patients=n, images_per_patient=images, rng=seed, **settings
    )
    shifts = spread * stats.norm.ppf((np.arange(n) + 0.5) / n)
    factors = np.repeat(2**shifts, images)
    return simulate.multiply_fold(cells, "A", "B", factors, **NEAR, rng=seed)


@pytest.fixture(scope="module")
def pilot():
    return patients(24, 0.4)


def power(pilot, **options):
    return validation.size_study(pilot, "A", "B", **NEAR, **options).table.iloc[0]


def log_folds(cells):
    return methods.image_features(cells, **NEAR).by_patient()["A around B"]


@given(seeds, st.sampled_from([0.3, 0.8, 1.5]))
def test_moving_labels_multiplies_the_fold_and_keeps_all_else(seed, factor):
    cells = simulate.scenario("random", rng=seed)
    moved = simulate.multiply_fold(cells, "A", "B", factor, **NEAR, rng=seed)
    before, after = (np.divide(*fold_terms(each)) for each in (cells, moved))
    assert after / before == pytest.approx(factor, rel=0.03)
    assert np.array_equal(moved.is_type("B"), cells.is_type("B"))
    assert np.array_equal(np.bincount(moved.type_codes), np.bincount(cells.type_codes))


@pytest.mark.parametrize("fold", [0.5, 1.4])
def test_cohorts_have_the_fold_and_the_pilots_spread(pilot, fold):
    model = validation.PilotModel.of(pilot, "A", "B", **NEAR)
    cohort = model.generate(fold=fold, n_patients=150, rng=0)
    result = methods.colocalisation_test(cohort, "A", "B", **model.keywords, rng=0)
    assert result.estimate == pytest.approx(cohort.truth["estimate"], abs=0.1)
    assert log_folds(cohort).std() == pytest.approx(log_folds(pilot).std(), rel=0.2)


def test_power_is_that_of_the_public_test_on_generated_cells(pilot):
    model = validation.PilotModel.of(pilot, "A", "B", **NEAR)
    options = {"alternative": "two-sided", "n_resamples": 199, **NEAR}
    cohorts = (model.generate(fold=0.75, n_patients=7, rng=seed) for seed in range(150))
    rejected = [methods.colocalisation_test(c, "A", "B", **options, rng=0).pvalue for c in cohorts]
    predicted = power(pilot, fold=0.75, n_patients=7)["power"]
    assert 0.3 < predicted < 0.9
    assert np.mean(np.array(rejected) <= 0.05) == pytest.approx(predicted, abs=0.12)


@pytest.mark.parametrize("question", ["groups", "paired", "survival"])
def test_normal_patients_get_the_power_of_normal_theory(pilot, question):
    n, effect = (60, 0.6) if question == "survival" else (16, 0.4)
    if question == "survival":  # Schoenfeld's formula
        expected = stats.norm.cdf(effect * np.log(2) * np.sqrt(0.7 * n) - 1.96)
    else:
        df = n - 1 if question == "paired" else 2 * n - 2
        centre = effect / log_folds(pilot).std(ddof=0) * np.sqrt(n / 2)
        expected = stats.nct.sf(stats.t.isf(0.025, df), df, centre)
    found = power(pilot, question=question, fold=2**effect, n_patients=n)
    assert found["power"] == pytest.approx(expected, abs=0.08)
    assert power(pilot, question=question, fold=1, n_patients=n)["power"] < 0.075


def test_pairing_and_more_images_gain_what_the_pilot_shows():
    pilot = patients(12, 0.3, images=4, side=300)
    options = {"fold": 1.2, "n_patients": 10, "replicates": 400, "images_per_patient": 2}
    assert power(pilot, question="paired", **options)["power"] > (
        power(pilot, question="groups", **options)["power"] + 0.1
    )
    one, four = (power(pilot, **options | {"images_per_patient": n})["power"] for n in (1, 4))
    assert four > one + 0.1
    with pytest.raises(ValueError, match="has 4 images"):
        power(pilot, **options | {"images_per_patient": 5})


def test_the_size_is_solved_and_grows_with_dropout_many_tests_and_doubt(pilot):
    def sizes(cells=pilot, **options):
        return validation.size_study(cells, "A", "B", fold=0.8, **NEAR, replicates=500, **options)

    study = sizes()
    row = study.sizes.iloc[0]
    below, at = (
        power(pilot, fold=0.8, n_patients=n, replicates=500)
        for n in (int(row["n_patients"]) - 1, int(row["n_patients"]))
    )
    assert below["power"] < 0.8 <= at["power"]
    assert row["n_low"] < row["n_patients"] < row["n_high"]
    assert sizes(dropout=0.5).sizes["n_patients"][0] == pytest.approx(
        2 * row["n_patients"], rel=0.2
    )
    assert sizes(n_tests=10).sizes["n_patients"][0] > 1.4 * row["n_patients"]
    few = sizes(patients(6, 0.45)).sizes.iloc[0]
    assert few["n_high"] / few["n_low"] > row["n_high"] / row["n_low"]
    assert f"{row['n_patients']:.0f} patients give 80% power" in study.protocol()


def test_no_answer_is_a_miss_and_no_size_has_a_reason(pilot):
    assert power(pilot, fold=0.3, n_patients=1)["power"] == 0
    study = validation.size_study(
        pilot, "A", "B", fold=0.7, alternative="greater", **NEAR, replicates=50
    )
    assert "only to the other side" in study.answer()
    assert "only to the other side" in plot.size_report(study)


def test_with_no_fold_the_pilots_own_is_reported(pilot):
    cells = simulate.multiply_fold(pilot, "A", "B", 0.5, **NEAR, rng=1)
    study = validation.size_study(cells, "A", "B", n_patients=5, **NEAR, replicates=50)
    result = methods.colocalisation_test(cells, "A", "B", **NEAR, rng=0)
    assert np.log2(study.own_fold) == pytest.approx(
        [result.estimate, result.ci_low, result.ci_high]
    )
    assert study.table["fold"].tolist() == pytest.approx(
        study.own_fold[0] ** np.array([1, 0.75, 0.5])
    )


def test_two_types_are_sized_against_their_area():
    cells = simulate.scenario("two types", n_patients=8, rng=0)
    model = validation.PilotModel.of(cells, "A", "B", **NEAR)
    cohort = model.generate(fold=0.6, n_patients=40, rng=0)
    result = methods.colocalisation_test(cohort, "A", "B", **model.keywords, rng=0)
    assert 2**result.estimate == pytest.approx(0.6, rel=0.1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"question": "group"}, "groups"),
        ({"fold": 0}, "fold"),
        ({"fold": 500}, "out of this tissue's reach"),
        ({"n_patients": 2.5}, "n_patients"),
        ({"field": 5000}, "larger than the images"),
        ({"groups": "arm"}, 'question="groups"'),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        power(patients(3, 0), **{"n_patients": 4} | options)


@pytest.mark.parametrize("change", ["stray", "sections", "slanting"])
def test_painting_keeps_the_donors_abundance_whatever_its_outline(change):
    frame = simulate.scenario("random", rng=0).to_frame()
    frames = {
        "stray": pd.concat([frame, frame[:1].assign(x=2300.0, y=2300.0)], ignore_index=True),
        "sections": frame.assign(x=frame["x"] + 2000 * (frame["x"] > 400)),
        "slanting": frame[(frame["x"] - frame["y"]).abs() < 150],
    }
    pilot = Cells.from_frame(frames[change])
    painted = simulate.from_pilot(pilot, "A", "B", n_patients=20, rng=0)
    expected = pilot.is_type("B").mean() * (1 - pilot.is_type("A").mean())
    assert painted.is_type("B").mean() == pytest.approx(expected, rel=0.15)


def test_a_pilot_goes_from_a_file_to_a_protocol(run, tmp_path):
    frame = patients(8, 0.3).to_frame()
    frame.assign(arm=np.where(frame["patient"] < "P5", "<b>", "c")).to_parquet("pilot.parquet")
    command = "power", "--pilot", "pilot.parquet", "--types", "A", "B", "--pixel-size", 1
    options = "--question", "groups", "--group", "arm", "--fold", "0.6", "--replicates", 100
    status, printed, _ = run(*command, *options, "--out", "out")
    assert (status, "in each arm" in " ".join(printed.split())) == (0, True)
    assert {"fold", "n_patients", "power", "power_low"} <= set(pd.read_csv("out/summary.csv"))
    page = (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert ("For a protocol" in page, "<b>" in page) == (True, False)
    assert run("power", "--fold", "2")[0] == 2
