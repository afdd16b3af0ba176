import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from folds import fold_terms
from helpers import assert_level
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from ecotone import methods, simulate
from ecotone.validation.strategies import seeds


def two_groups(first, second, seed=0, n=8):
    groups = {"first": first, "second": second}
    return simulate.grouped_cohort(simulate.scenario, groups, n_patients=n, rng=seed)


def difference(cells, groups="group", **options):
    table = methods.compare_colocalisation(cells, groups, radius=20, **options)
    return table.set_index(["a", "b"]).loc["A", "B"]


@given(seeds, st.integers(3, 9), st.integers(3, 20))
def test_plain_comparisons_equal_welch_and_adjusted_ones_statsmodels(seed, n_first, n_second):
    rng, n = np.random.default_rng(seed), n_first + n_second
    frame = pd.DataFrame(
        {"y": rng.normal(size=n), "age": rng.normal(size=n), "first": np.arange(n) < n_first}
    )
    groups = frame["first"].map({True: "p", False: "q"})
    welch = stats.ttest_ind(frame["y"][:n_first], frame["y"][n_first:], equal_var=False)
    row = methods.compare_groups(frame["y"], groups, method="welch").iloc[0]
    assert row[["pvalue", "ci_low", "ci_high"]].tolist() == pytest.approx(
        [welch.pvalue, *welch.confidence_interval()]
    )
    fit = smf.ols("y ~ first + age", frame).fit(cov_type="HC2")
    row = methods.compare_groups(frame["y"], groups, covariates=frame[["age"]]).iloc[0]
    assert row["estimate"] == pytest.approx(fit.params["first[T.True]"])
    assert row["pvalue"] > fit.pvalues["first[T.True]"]  # the same t, without infinite freedom
    assert row["ci_high"] - row["estimate"] > 1.96 * fit.bse["first[T.True]"]


def test_repeating_each_image_adds_no_evidence():
    effects, groups = pd.Series([5.0, 6, 7.5, 1, 2, 3]), dict(enumerate("pppqqq"))
    once, twice = (methods.compare_groups(e, groups) for e in (effects, pd.concat([effects] * 2)))
    pd.testing.assert_frame_equal(once, twice)
    frame = two_groups({"strength": 0.5}, {}, n=3).to_frame()
    doubled = pd.concat([frame, frame.assign(sample=frame["sample"] + " again")])
    assert difference(doubled)["pvalue"] == pytest.approx(difference(frame)["pvalue"])


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({"share": 0.2}, {"share": 0.05}),
        ({"tissue": "clustered"}, {"tissue": "random"}),
        ({"tissue": "packed, painted", "share": 0.25}, {"tissue": "packed, painted"}),
    ],
    ids=["abundance", "self-clustering", "crowding"],
)
def test_other_differences_are_not_differences_in_colocalisation(first, second):
    assert_level([difference(two_groups(first, second, seed, n=5))["pvalue"] for seed in range(60)])


def test_a_shared_compartment_is_no_difference_against_its_own_cells():
    def pvalues(**options):
        shares = {"more": {"tumour_share": 0.6}, "less": {"tumour_share": 0.3}}
        cohorts = (
            simulate.grouped_cohort(simulate.tumour_nests, shares, n_patients=6, rng=seed)
            for seed in range(60)
        )
        return np.array([difference(cells, **options)["pvalue"] for cells in cohorts])

    assert np.mean(pvalues() <= 0.05) > 0.5
    assert_level(pvalues(reference=["fibroblast"]))


def test_patients_with_many_pairs_give_welchs_test_of_their_log_folds():
    cells = simulate.grouped_cohort(
        lambda rng, most: simulate.scenario(
            "random", share=0.25, strength=most * rng.random(), rng=rng
        ),
        {"first": {"most": 0.9}, "second": {"most": 0.4}},
        n_patients=10,
        rng=0,
    )
    folds = [np.log2(np.divide(*fold_terms(cells.image(name)))) for name in cells.samples]
    welch = stats.ttest_ind(folds[:10], folds[10:], equal_var=False)
    expected = np.mean(folds[:10]) - np.mean(folds[10:]), *welch.confidence_interval()
    found = difference(cells)[["estimate", "ci_low", "ci_high"]].tolist()
    assert found == pytest.approx(expected, abs=0.01)


def test_a_planted_difference_is_found_unless_a_covariate_explains_it():
    cells = two_groups({"tissue": "random", "strength": 0.3}, {"tissue": "random"})
    row = difference(cells)
    assert row["pvalue"] < 0.001
    assert row["mean_second"] == pytest.approx(0, abs=0.1)
    assert difference(cells, contrast=["second", "first"])["estimate"] == pytest.approx(
        -row["estimate"]
    )
    effects = methods.patient_effects(
        cells, lambda own: methods.colocalisation(own, radius=20, method="labels")
    )
    general = methods.compare_groups(effects, cells.truth["groups"]).set_index(["a", "b"])
    assert general.loc[("A", "B"), "pvalue"] < 0.001
    assert (
        difference(cells, cells.truth["groups"], covariates=effects[[("A", "B")]])["pvalue"] > 0.05
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groups": dict(enumerate("pppppp"))}, "Name two of the groups"),
        ({"groups": dict(enumerate("ppqq"))}, "no entry for patients 4, 5"),
        ({"covariates": pd.DataFrame({"site": list("xxxyyy")})}, "determine the group values"),
        ({"covariates": pd.DataFrame({"age": [1, 2, None, 4, 5, 6]})}, "missing for patients '2'"),
    ],
)
def test_bad_designs_are_explained(options, message):
    with pytest.raises(ValueError, match=message):
        methods.compare_groups(
            pd.Series(np.arange(6.0)), **{"groups": dict(enumerate("pppqqq")), **options}
        )


def test_numbered_groups_are_in_numeric_order():
    assert methods.compare_groups(pd.Series([5.0, 6, 1, 2]), dict(enumerate([2, 2, 10, 10])))[
        "estimate"
    ][0] == pytest.approx(4)


def test_too_few_patients_give_a_reason():
    row = methods.compare_groups(pd.Series([1, np.nan, 3, 4]), dict(enumerate("ppqq"))).iloc[0]
    assert np.isnan(row["pvalue"])
    assert "two patients" in row["reason"]
