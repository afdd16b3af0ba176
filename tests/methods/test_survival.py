import itertools
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import assert_level, assert_mean
from hypothesis import given
from hypothesis import strategies as st
from lifelines import CoxPHFitter, datasets
from lifelines.statistics import multivariate_logrank_test
from scipy import stats

from ecotone import simulate
from ecotone.methods import logrank_test, survival_screen
from ecotone.validation.strategies import seeds

SURVDIFF = pd.read_csv(Path(__file__).parents[1] / "references" / "survdiff.csv")


def patients(seed, n=60, n_groups=2, digits=1):
    rng = np.random.default_rng(seed)
    return (
        rng.exponential(size=n).round(digits),
        rng.random(n) < 0.7,
        rng.permutation(np.arange(n) % n_groups),
    )


@pytest.mark.small
def test_equals_survdiff():
    for case in SURVDIFF.itertuples():
        i = np.arange(1, case.n + 1)
        group = i % case.n_groups
        time, event = (
            1 + (i * i * 7919 + 31 * i) % 1000003 % case.n_times + group,
            i * 104729 % 7 > 1,
        )
        result = logrank_test(
            time,
            event,
            group,
            strata=i // 5 % case.n_strata,
            weights=(case.rho, 0),
            method="published",
        )
        assert result.statistic == pytest.approx(case.chisq, rel=1e-9)


@given(seeds, st.sampled_from([0, 1, 9]))
def test_equals_scipy(seed, digits):
    time, event, group = patients(seed, digits=digits)
    samples = [
        stats.CensoredData.right_censored(time[group == g], ~event[group == g]) for g in (1, 0)
    ]
    expected = stats.logrank(*samples)
    result = logrank_test(time, event, group, method="published")
    assert (result.statistic, result.pvalue) == pytest.approx(
        (expected.statistic**2, expected.pvalue), rel=1e-9
    )
    assert np.sign(result.estimate) == np.sign(expected.statistic)


@pytest.mark.parametrize(
    ("weights", "theirs"),
    [
        ("logrank", {}),
        ("gehan", {"weightings": "wilcoxon"}),
        ("tarone-ware", {"weightings": "tarone-ware"}),
        ((0.5, 2), {"weightings": "fleming-harrington", "p": 0.5, "q": 2}),
    ],
)
@pytest.mark.parametrize(
    ("load", "columns"),
    [
        (datasets.load_waltons, ["T", "E", "group"]),
        (datasets.load_rossi, ["week", "arrest", "fin"]),
        (datasets.load_gbsg2, ["time", "cens", "tgrade"]),
        (datasets.load_larynx, ["time", "death", "Stage_IV"]),
    ],
)
def test_equals_lifelines_on_real_data(load, columns, weights, theirs):
    time, event, group = (load()[name] for name in columns)
    expected = multivariate_logrank_test(time, group, event, **theirs)
    result = logrank_test(time, event, group, weights=weights, method="published")
    assert (result.statistic, result.pvalue) == pytest.approx(
        (expected.test_statistic, expected.p_value), rel=1e-9
    )


def test_the_follow_up_limit():
    data = range(1, 7), [1] * 6, list("aaabbb")
    for limit, expected in ((None, (5.051661, 0.024602)), (2, (2.469388, 0.116083))):
        result = logrank_test(*data, follow_up=limit, method="published")
        assert (result.statistic, result.pvalue) == pytest.approx(expected, abs=1e-6)


def test_small_groups_get_the_exact_permutation_pvalue():
    time, event, group = patients(1, n=9)
    everyone = np.array(
        [np.isin(range(9), c) for c in itertools.combinations(range(9), group.sum())]
    ).T
    null, result = (
        logrank_test(time, event, everyone, method="published").statistic,
        logrank_test(time, event, group, rng=0),
    )
    assert result.permuted
    assert result.pvalue == pytest.approx(np.mean(null >= result.statistic - 1e-9), abs=0.02)
    order = np.random.default_rng(0).permutation(9)
    assert logrank_test(time[order], event[order], group[order], rng=0).pvalue == result.pvalue


@given(seeds, st.sampled_from([20, 90]))
def test_many_groupings_equal_single_tests(seed, n):
    time, event, _ = patients(seed, n)
    groups = np.random.default_rng(seed).integers([2, 3, 2, 1], size=(n, 4)).astype(float)
    groups[::3, 2] = np.nan
    many = logrank_test(time, event, groups, n_resamples=199, rng=0)
    for j, kept in enumerate(~np.isnan(groups.T)):
        one = logrank_test(time[kept], event[kept], groups[kept, j], n_resamples=199, rng=0)
        found = many.statistic[j], many.pvalue[j], many.estimate[j]
        assert found == pytest.approx((one.statistic, one.pvalue, one.estimate), nan_ok=True)


def test_the_trend_is_coxs_score_test_and_the_estimate_is_near_its_fit():
    table = simulate.survival_times(
        np.random.default_rng(0).normal(50, 2, 3000), log_hazard_ratio=0.2, rng=1
    )
    result = logrank_test(table["time"], table["event"], table["feature"], trend=True)
    fit = CoxPHFitter().fit(table, "time", "event").summary.iloc[0]
    assert (result.estimate, result.statistic) == pytest.approx(
        (fit["coef"], fit["z"] ** 2), rel=0.02
    )
    assert fit["coef"] == pytest.approx(0.1, abs=4 * fit["se(coef)"])
    assert_mean(table["event"], 0.7)


@given(seeds, st.sampled_from([1, 9]), st.booleans())
def test_hazard_ratios_equal_lifelines(seed, digits, stratified):
    time, event, site = patients(seed, 80, digits=digits)
    feature, age = np.random.default_rng([seed, 1]).normal(size=(2, 80))
    table = pd.DataFrame({"feature": feature, "age": age, "site": site, "t": time, "e": event})
    found = survival_screen(
        table["feature"],
        time,
        event,
        split="continuous",
        covariates=table[["age"] if stratified else ["age", "site"]],
        strata=site if stratified else None,
        method="published",
    )
    table["feature"] /= table["feature"].std()
    fit = CoxPHFitter().fit(table, "t", "e", strata=["site"] if stratified else None)
    expected = fit.summary.filter(like="exp(coef)").loc["feature"].tolist()
    ours = found.loc[0, ["hazard_ratio", "ci_low", "ci_high"]].tolist()
    assert ours == pytest.approx(expected, rel=2e-3)


def test_the_far_tail_holds_for_fifteen_against_150():
    rng = np.random.default_rng(0)
    groups = rng.permuted(np.tile(np.arange(165) < 15, (20_000, 1)), axis=1).T
    pvalues = logrank_test(rng.exponential(size=165), rng.random(165) < 0.7, groups).pvalue
    assert_level(pvalues, 0.005)
    assert_level(pvalues, 0.001)


def test_five_against_fifty_holds_its_level_only_by_default():
    found = {"calibrated": [], "published": []}
    for seed, method in itertools.product(range(2000), found):
        time, event, _ = patients(seed, 55, digits=9)
        found[method].append(
            logrank_test(
                time, event, np.arange(55) < 5, method=method, n_resamples=199, rng=seed
            ).pvalue
        )
    assert_level(found["calibrated"])
    assert np.mean(np.array(found["published"]) <= 0.05) > 0.06


def test_power_agrees_with_schoenfeld():
    group = np.arange(300) % 2
    tables = [
        simulate.survival_times(group, log_hazard_ratio=0.15, rng=seed) for seed in range(1000)
    ]
    rejected = [logrank_test(t["time"], t["event"], group).pvalue <= 0.05 for t in tables]
    assert_mean(rejected, stats.norm.cdf(0.3 * np.sqrt(300 * 0.7 / 4) - 1.96))


@pytest.mark.parametrize("split", ["tertiles", "median", "continuous", "best"])
def test_the_screen_holds_its_level_and_finds_the_true_feature(split):
    rng = np.random.default_rng(0)
    features = pd.DataFrame(rng.lognormal(size=(90, 300))).assign(rare=1.0 * (np.arange(90) < 9))
    outcome = simulate.survival_times(np.log(features[0]), log_hazard_ratio=1.2, rng=rng)[::-1]
    table = survival_screen(
        features, outcome["time"], outcome["event"], split=split, n_resamples=99, rng=0, fdr=0.5
    )
    assert (table["pvalue"].idxmin(), table["estimate"][0] > 0) == (0, True)
    assert_level(table["pvalue"][1:300])
    assert "three quarters" in table["reason"][300]
    if split == "tertiles":
        ranks = features[0].rank()
        ends, times = (ranks <= 30) | (ranks > 60), outcome[::-1]
        assert table["pvalue"][0] == pytest.approx(
            logrank_test(times["time"][ends], times["event"][ends], ranks[ends] > 60).pvalue
        )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"event": [4, 5, 6]}, "event must be 1"),
        ({"time": [1, -2, 3]}, "time must not be negative"),
        ({"time": [1, np.nan, 3]}, "time must be finite"),
        ({"group": [0, 1]}, "group needs a row"),
        ({"weights": "wilcoxon"}, "weights='wilcoxon'"),
        ({"strata": ["a", None, "a"]}, "strata needs"),
    ],
)
def test_bad_input_is_explained(options, message):
    with pytest.raises(ValueError, match=message):
        logrank_test(**{"time": [1, 2, 3], "event": [1, 1, 0], "group": [0, 1, 1], **options})


def test_no_events_give_nan_and_a_reason():
    result = logrank_test([1, 2, 3], [0, 0, 0], [0, 1, 1])
    assert np.isnan(result.pvalue)
    assert "No event" in result.reason
