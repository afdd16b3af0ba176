import dataclasses
import functools
import time

import numpy as np
import pandas as pd
import pytest
from helpers import assert_level
from scipy import stats

from ecotone import methods, plot, simulate
from ecotone.validation import Scenario, assert_passes_audit, audit, replay, run_study, scoreboard
from ecotone.validation.auditing import verdicts
from ecotone.validation.auditing.battery import KINDS
from ecotone.validation.auditing.own_tests import ENTRIES
from ecotone.validation.performance import highest_valid_rate


def default(cells, rng, radius=20):
    return methods.colocalisation_test(cells, "A", "B", radius=radius, n_resamples=99, rng=rng)


def failures(result):
    return set(result.table.loc[~result.table["passed"], "scenario"])


@pytest.mark.parametrize("kind", KINDS)
def test_every_default_passes_a_small_audit(kind):
    """Among so many nulls some rates are high by chance, so those are run again, ten times over."""
    tests = {entry.name: entry.test for entry in ENTRIES if entry.kind == kind}
    battery = {scenario.name: scenario.generate for scenario in KINDS[kind](None)}
    for result in scoreboard([kind], published=False, replicates=40, seed=0):
        table, level = result.table, result.table["check"] == "level"
        assert table.loc[~level, "passed"].all(), str(result)
        assert not {"not checked", "no answer"} & set(table["verdict"])
        for name in table.loc[level & (table["rejection_rate"] >= 0.15), "scenario"]:
            again = run_study(battery[name], {name: tests[result.name]}, replicates=400, seed=1)
            assert_level(again.replicates["pvalue"])


@pytest.mark.calibration
@pytest.mark.parametrize("kind", KINDS)
def test_every_default_passes(kind):
    for result in scoreboard([kind], published=False, seed=0, n_jobs=-1):
        assert result.passed, str(result)


def test_a_naive_fisher_test_is_liberal_on_clusters():
    def fisher(cells, rng, radius=20):
        near = methods.neighbourhood_profiles(cells, radius=radius, scale="counts")["B"] > 0
        counts = np.bincount((2 * near + cells.is_type("A"))[~cells.is_type("B")], minlength=4)
        return stats.fisher_exact(counts.reshape(2, 2), alternative="greater")

    result = audit(fisher, replicates=60)
    assert {"self-clustering", "patient differences"} <= failures(result)
    assert "random labels" not in failures(result)
    assert result.answer().startswith("fisher fails: it gives too many false positives")


@pytest.mark.parametrize("test", [lambda cells, rng: 1.0, lambda cells, rng: rng.random()])
def test_a_test_with_no_power_fails(test):
    with pytest.raises(AssertionError, match="fails: it has no power"):
        assert_passes_audit(test, replicates=30)


def test_a_test_that_pools_patients_fails():
    def pooled(cells, rng, radius=20):
        return default(cells.to_frame().drop(columns=["sample", "patient"]), rng, radius)

    assert failures(audit(pooled, replicates=10)) == {"samples apart"}

    def images_as_patients(cells, rng):
        images = cells.truth["survival"].loc[list(cells.patients.values())]
        return methods.logrank_test(
            images["time"], images["event"], images["feature"], trend=True, rng=rng
        )

    result = audit(images_as_patients, kind="survival", replicates=60)
    assert "patient differences" in failures(result)


def test_a_hidden_length_fails_and_an_unnamed_one_is_not_checked():
    def capped(cells, rng, radius=20):
        return default(cells, rng, min(radius, 100))

    assert failures(audit(capped, replicates=10)) == {"units"}
    result = audit(lambda cells, rng: default(cells, rng), replicates=10)
    assert result.passed
    assert result.table.set_index("scenario")["verdict"]["units"] == "not checked"


def correlation(table, rng=None):
    return stats.kendalltau(table["A"], table["B"])


def vandal(table, rng):
    table["C"] = table["C"].to_numpy()[::-1] + 1
    return correlation(table)


@pytest.mark.parametrize(
    ("test", "failed"),
    [
        (lambda t, rng: correlation(t[: 3 * len(t) // 4]), "row order"),
        (lambda t, rng: correlation(t.clip(upper=5000)), "translation"),
        (lambda t, rng: correlation(t.sample(frac=0.9)), "seed"),
        (vandal, "input untouched"),
    ],
)
def test_each_invariance_is_checked(test, failed):
    assert failed in failures(audit(test, kind="independent rows", replicates=10))


def own_audit(test, generate, **options):
    scenarios = [
        Scenario("null", lambda rng: generate(rng, 0)),
        Scenario("effect", lambda rng: generate(rng, 2), null=False),
    ]
    table = audit(test, kind=None, scenarios=scenarios, replicates=20, **options).table
    return table.set_index("scenario")["verdict"]


def test_only_checks_with_a_meaning_are_made_on_ones_own_data():
    def arms(rng, effect):
        return pd.DataFrame({"arm": [0, 1] * 10, "y": rng.normal([0, effect] * 10)})

    def welch(table, rng):
        return stats.ttest_ind(table["y"][table["arm"] == 0], table["y"][table["arm"] == 1])

    def scribbler(values, rng):
        values[0] = 0
        return {"detected": stats.ttest_1samp(values[1:], 0).pvalue < 0.05}

    found = own_audit(welch, arms, skip=["seed"])
    assert set(found[["seed", "translation", "units"]]) == {"not checked"}
    assert set(found[["row order", "input untouched"]]) == {"holds"}
    found = own_audit(scribbler, lambda rng, effect: rng.normal(effect, size=9))
    assert found[["seed", "row order", "input untouched"]].tolist() == [
        "holds",
        "not checked",
        "changes",
    ]


def test_a_dataset_that_timed_out_is_not_run_again():
    def draw(rng, effect=0, scenario=""):
        return rng.normal(2 * effect)

    fatal = replay(draw, {"scenario": "null"}, 1, seed=0)
    found = own_audit(lambda z, rng: time.sleep(600 * (z == fatal)) or 1 / 2**z**2, draw, timeout=1)
    assert found["seed"] == "holds"


def test_a_small_audit_says_what_it_could_miss():
    answer = audit(correlation, kind="independent rows", replicates=20).answer()
    assert answer.endswith("With 20 replicates, only 30% or more would fail.")
    assert stats.binom.sf(5, 20, 0.05) <= 0.00135 < stats.binom.sf(4, 20, 0.05)
    with pytest.raises(ValueError, match="unexpected keyword argument 'rng'"):
        audit(lambda cells: 0.5)


def test_a_test_that_raises_fails_with_its_message():
    result = audit(lambda cells, rng: cells.marks["absent"], kind="survival", replicates=5)
    assert not result.passed
    assert "seldom answers with any scenario (KeyError: 'absent')" in result.answer()


@pytest.mark.parametrize("replicates", [20, 200, 999])
def test_an_exact_test_seldom_fails_by_chance(replicates):
    battery = {str(i): Scenario(str(i), None, null=i < 8) for i in range(9)}
    none = pd.DataFrame(columns=["scenario", "error"])

    def liberal(count):
        summary = pd.DataFrame({"scenario": list(battery), "rejection_rate": count / replicates})
        summary = summary.assign(n=replicates, n_failed=0, ci_low=0, ci_high=1)
        return verdicts.judge_rates(summary, none, battery, 0.05)["verdict"][0] == "liberal"

    law = stats.binom(replicates, 0.05)
    least = int(law.isf(stats.norm.sf(3))) + 1
    assert (liberal(least - 1), liberal(least)) == (False, True)
    assert law.sf(least - 1) <= 0.00135 < law.sf(least - 2)
    assert highest_valid_rate(0.05, replicates) == (least - 1) / replicates


@pytest.mark.parametrize("replicates", [1000, 10**6])
def test_the_limit_is_three_standard_errors(replicates):
    errors = (highest_valid_rate(0.05, replicates) - 0.05) / np.sqrt(0.05 * 0.95 / replicates)
    assert errors == pytest.approx(3)


@pytest.mark.parametrize(
    ("kind", "question"),
    [
        ("colocalisation", "colocalisation"),
        ("zones", "zones"),
        ("mark association", "marks"),
        ("ligand-receptor", "ligand-receptor"),
        ("niche structure", "niches"),
    ],
)
def test_an_audit_runs_every_null_that_needs_no_keywords(kind, question):
    pilot = simulate.pilot_tissue(simulate.scenario(rng=0), question=question)
    tissues = [*simulate.CATALOGUE.values(), pilot]
    nulls = [scenario for scenario in KINDS[kind](pilot) if scenario.null]
    assert [scenario.generate(rng=0).truth["name"] for scenario in nulls] == [
        tissue.name for tissue in tissues if question in tissue.null_for and not tissue.keywords
    ]
    assert {"random labels", "packed cells", "pilot"} <= {scenario.name for scenario in nulls}


def test_fishers_test_of_zones_is_liberal_on_clusters_and_gradients():
    def fisher(cells, rng):
        counts = np.bincount(2 * (cells.marks["zone"] == "core") + cells.is_type("A"), minlength=4)
        return stats.fisher_exact(counts.reshape(2, 2), alternative="greater")

    result = audit(fisher, kind="zones", replicates=60)
    assert {"self-clustering", "broad gradient"} <= failures(result)
    assert "random labels" not in failures(result)


def test_scenarios_of_ones_own_and_a_pilot(tmp_path):
    niche = Scenario("<shared> $niche$", functools.partial(simulate.scenario, "niche"))
    pilot = simulate.scenario("clustered", n_patients=2, rng=0)
    pilot = dataclasses.replace(pilot, types=("T", "M", "rest"))
    result = audit(default, replicates=12, scenarios=[niche], pilot=pilot, types=("T", "M"))
    assert failures(result) == {niche.name}
    assert {"pilot", "pilot + 0.3"} <= set(result.table["scenario"])
    page = plot.audit_report(result)
    assert "&lt;shared&gt;" in page
    assert "<shared>" not in page


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kind": "colocalization"}, "Did you mean 'colocalisation'"),
        ({"kind": None}, "needs a null scenario"),
        ({"scenarios": [default]}, "list of Scenario"),
        ({"scenarios": [Scenario("rare types", default)]}, "name of its own"),
        ({"types": ("A", "B")}, "Add pilot="),
        ({"pilot": simulate.scenario(rng=0), "types": ["A"]}, "types must be two"),
        ({"replicates": 1}, "replicates must be"),
    ],
)
def test_bad_audits_are_explained(options, message):
    with pytest.raises(ValueError, match=message):
        audit(default, **options)
