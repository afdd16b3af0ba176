import functools

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from helpers import assert_level
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from ecotone import methods, simulate
from ecotone.validation.strategies import seeds

NUMBERS = ["estimate", "ci_low", "ci_high", "pvalue"]


def trial(seed, n=12, images=1):
    """Two arms, two timepoints and an age, with patients who differ."""
    rng = np.random.default_rng(seed)
    patient = np.repeat(np.arange(n), 2 * images)
    frame = pd.DataFrame(
        {
            "patient": patient,
            "arm": np.array(["a", "b"])[patient % 2],
            "week": np.tile(np.repeat(["w0", "w1"], images), n),
            "age": rng.normal(60, 8, n)[patient],
        }
    )
    treated = (frame["arm"] == "b") & (frame["week"] == "w1")
    return frame.assign(y=2 * rng.normal(size=n)[patient] + rng.normal(size=len(frame)) + treated)


def row(frame, formula, **options):
    return methods.cohort_test(frame["y"], frame, formula, rng=0, **options).iloc[0]


def changes(frame):
    wide = frame.pivot_table(index=["arm", "patient"], columns="week", values="y")
    return wide["w1"] - wide["w0"]


@given(seeds, st.integers(4, 20), st.integers(1, 3))
def test_a_paired_design_is_the_paired_t_test(seed, n, images):
    frame = trial(seed, n, images)
    expected = stats.ttest_1samp(changes(frame), 0)
    assert row(frame, "week")[NUMBERS].tolist() == pytest.approx(
        [changes(frame).mean(), *expected.confidence_interval(), expected.pvalue]
    )


@given(seeds, st.integers(6, 20))
def test_an_interaction_is_welchs_test_of_the_changes(seed, n):
    frame = trial(seed, n)
    change = changes(frame)
    expected = stats.ttest_ind(change["b"], change["a"], equal_var=False)
    found = row(frame, "week * arm", term="arm:week", method="welch")
    assert found["contrast"] == "(w1 − w0) × (b − a)"
    assert found["estimate"] == pytest.approx(change["b"].mean() - change["a"].mean())
    assert found["pvalue"] == pytest.approx(expected.pvalue)


@pytest.mark.parametrize(
    ("formula", "term", "estimate"),
    [
        ("week * arm + age", "week:arm", 0.68711664),
        ("week + arm + age", "arm", 2.90137470),
        ("week + arm + age", "age", -0.03771589),
    ],
)
def test_estimates_equal_lme4(formula, term, estimate):
    """The values are those of lmer(y ~ formula + (1 | patient)), in lme4 1.1.31."""
    assert row(trial(0), formula, term=term)["estimate"] == pytest.approx(estimate, rel=1e-6)


@given(seeds)
def test_slopes_and_each_contrast_equal_least_squares(seed):
    frame = trial(seed, 18)[::2].assign(dose=list("pqr") * 6)
    fit = smf.ols("y ~ dose + age", frame).fit().params
    assert row(frame, "dose + age", term="age")["estimate"] == pytest.approx(fit["age"])
    table = methods.cohort_test(
        frame["y"], frame, "dose + age", term="dose", contrast="each", rng=0
    )
    q, r = fit["dose[T.q]"], fit["dose[T.r]"]
    assert table["contrast"].tolist() == ["q − p", "r − p", "r − q"]
    assert table["estimate"].tolist() == pytest.approx([q, r, r - q])


@given(seeds, st.sampled_from(["arm", "age", "week"]))
def test_order_units_and_other_features_change_nothing(seed, term):
    frame = trial(seed, 9, 2)[1:]
    formula = "arm + age + week"
    expected = row(frame, formula, term=term)[NUMBERS].to_numpy(float)
    shuffled = frame.sample(frac=1, random_state=seed % 1000)
    values = pd.DataFrame({"y": 1e6 * shuffled["y"] + 3, "other": shuffled["age"] ** 2})
    found = methods.cohort_test(values, frame, formula, term=term, rng=0).iloc[0]
    assert found[NUMBERS].tolist() == pytest.approx(expected * [1e6, 1e6, 1e6, 1], rel=1e-5)


def test_images_count_by_their_weights_within_a_patient_and_patients_equally():
    frame = trial(1, 10, 3)
    weights = pd.Series(np.random.default_rng(0).lognormal(size=len(frame)))
    means = (frame["y"] * weights).groupby(frame["patient"]).sum()
    means /= weights.groupby(frame["patient"]).sum()
    expected = means[1::2].mean() - means[::2].mean()
    assert row(frame, "arm", weights=weights)["estimate"] == pytest.approx(expected)


@pytest.mark.parametrize("sizes", [(4, 36), (4, 12, 24)])
def test_skewed_values_in_small_groups_hold_their_level(sizes):
    values = np.random.default_rng(0).lognormal(0, 1.5, (sum(sizes), 1000))
    design = pd.DataFrame({"group": np.repeat(list("abc")[: len(sizes)], sizes)})
    found = methods.cohort_test(values, design, "group", rng=0)
    assert_level(found["pvalue"])
    assert_level(found["pvalue"], 0.005)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ arm", {}, "right-hand side"),
        ("arm + (1 | patient)", {}, "needs no term"),
        ("arms", {}, "arm"),
        ("arm + age", {}, "term=None"),
        ("arm + twin", {"term": "arm"}, "cannot be compared"),
        ("age", {"contrast": ["a", "b"]}, "one factor"),
    ],
)
def test_a_bad_model_is_named(formula, options, message):
    frame = trial(0)
    with pytest.raises(ValueError, match=message):
        row(frame.assign(twin=frame["arm"] + "2"), formula, **options)


def test_features_are_each_images_own_densities_and_folds():
    cells = simulate.scenario("random", strength=0.3, n_patients=4, rng=0)
    features = methods.image_features(cells, radius=20, domains=cells.x < 200)
    for name in cells.samples:
        image, own = cells.image(name), features.values.loc[name]
        density = 1e6 * image.is_type("A").sum() / image.window.area
        assert own["density of A"] == pytest.approx(density)
        assert own["share of domain True"] == pytest.approx(np.mean(image.x < 200))
        fold = methods.colocalisation_test(image, "A", "B", radius=20, rng=0)
        assert own["A around B"] == pytest.approx(fold.estimate, abs=0.05)


def test_standard_errors_are_the_spread_of_images_from_one_tissue():
    features = methods.image_features(simulate.scenario("random", n_patients=80, rng=0), radius=20)
    ratios = features.errors.pow(2).mean().pow(0.5) / features.values.std()
    assert ratios[["density of A", "A around B", "A around A"]].between(0.75, 1.35).all()


def test_a_group_with_few_and_clustered_pairs_is_not_found_to_differ():
    """Its residuals are flatter than the other's. Taking them as alike rejected 12% here."""
    groups = {"first": {"tissue": "clustered"}, "second": {"tissue": "random"}}
    image = functools.partial(simulate.scenario, side=400)
    cells = simulate.grouped_cohort(image, groups, n_patients=400, rng=0)
    features = methods.image_features(cells, radius=20)
    fold = features.select(features.names["feature"].eq("A around B").to_numpy())
    rng = np.random.default_rng(0)
    cohorts = (np.append(*(rng.permutation(400) < 8 for _ in groups)) for _ in range(300))
    tables = [methods.cohort_test(fold.of_images(own), None, "group", rng=0) for own in cohorts]
    assert_level(pd.concat(tables)["pvalue"])


def test_curves_differ_only_at_the_planted_distance():
    groups = {"first": {}, "second": {"strength": 0.4}}
    cells = simulate.grouped_cohort(simulate.scenario, groups, n_patients=8, rng=0)
    result = methods.compare_curves(cells, "A", "B", "group", radii=[15, 60, 120], rng=0)
    assert result.pvalue < 0.01
    assert result.table["differs"].tolist()[::2] == [True, False]
    assert result.table["ci_low"][0] > 0
