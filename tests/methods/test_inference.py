import numpy as np
import pytest
from helpers import table
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from ecotone.methods.inference.effects import Effect
from ecotone.methods.inference.families import Family
from ecotone.methods.inference.findings import Assessment
from ecotone.methods.inference.images import in_images
from ecotone.methods.inference.multiplicity import benjamini_hochberg
from ecotone.methods.inference.options import Options
from ecotone.methods.inference.patients import DRAWS_PER_PATIENT, across_patients
from ecotone.methods.inference.resampling import Evidence, resampling_pvalue
from ecotone.methods.nulls.pieces import prepare
from ecotone.validation.strategies import seeds


@pytest.mark.parametrize(("side", "p"), [("greater", 1), ("less", 0.01), ("two-sided", 0.02)])
def test_a_value_below_every_draw(side, p):
    assert resampling_pvalue(0.0, np.arange(1.0, 100), side) == p


def test_floating_point_ties_count_also_around_zero():
    assert resampling_pvalue((0.1 + 0.2) + 0.3, np.full(9, (0.3 + 0.2) + 0.1), "greater") == 1
    assert resampling_pvalue(0.1 + 0.2 - 0.3, np.array([0.0, 0, 1]), "greater") == 1


def test_missing_pvalues_are_not_tests():
    qvalues = benjamini_hochberg(np.array([0.01, np.nan, 0.04, 0.03]))
    np.testing.assert_allclose(qvalues, [0.03, np.nan, 0.04, 0.04])


def family(scores, law=stats.norm, n=DRAWS_PER_PATIENT):
    """Patients with these scores, whose draws are the quantiles of one law."""
    draws = law.ppf((np.arange(n) + 0.5) / n)
    return Family.of_draws(np.array([[[score, *draws]] for score in scores]))


def upper_tail(scores, law=stats.norm):
    return across_patients(family(scores, law), 49_999, np.random.default_rng(0)).tails[0].item()


@pytest.mark.parametrize(
    "scores", [[1, 0.2, 1.9], [2.5, 0.5], [30, 0.1, -0.4, 0.3, -0.2, 0], [90, 20, 40, -10]]
)
def test_normal_draws_give_students_test(scores):
    expected = stats.ttest_1samp(scores, 0, alternative="greater").pvalue
    assert upper_tail(scores) == pytest.approx(expected, abs=0.005)


def test_skewed_draws_give_the_t_ratio_of_that_law():
    scores = np.array([0.1, 0.2, 0.5, 0.3, 1.1, 0.15, 0.6, 0.4])
    cohorts = np.random.default_rng(1).standard_exponential((100_000, 8))
    observed, null = (stats.ttest_1samp(each, 1, axis=-1).statistic for each in (scores, cohorts))
    assert stats.t.cdf(observed, 7) < 0.002
    assert 1 - upper_tail(scores, stats.expon) == pytest.approx(np.mean(null <= observed), rel=0.25)


def test_patients_who_differ_more_than_their_skewed_draws_get_students_test():
    scores = np.array([31.0, -12, 44, 7, 18])
    expected = stats.ttest_1samp(scores, 1, alternative="greater").pvalue
    assert upper_tail(scores, stats.expon) == pytest.approx(expected, abs=0.005)


def test_patients_who_agree_by_chance_are_no_finding():
    assert stats.ttest_1samp([0.3, 0.301], 0, alternative="greater").pvalue < 0.001
    assert upper_tail([0.3, 0.301]) > 0.1


def test_a_slight_effect_is_found_in_enough_patients():
    assert upper_tail(0.15 + stats.norm.ppf(np.linspace(0.01, 0.99, 400))) < 0.002


def test_images_pool_their_nulls():
    values = np.random.default_rng(0).standard_normal((3, 1, 10_000))
    values[:, 0, 0] = 1, 0.5, 1.5
    found = in_images(Family.of_draws(values), 9999, np.random.default_rng(0))
    assert found.tails[0].item() == pytest.approx(stats.norm.sf(3 / np.sqrt(3)), abs=0.01)


def test_a_test_made_two_ways_must_pass_both():
    draws = np.array([[[1000.0, *range(99)], [49.5, *range(99)]]])
    evidence = Evidence.drawn(draws, np.ones(1, bool), None)
    assert evidence.refined_tails(np.ones(1), np.arange(1), "greater", 1)[0] == pytest.approx([0.5])


def test_no_side_is_claimed_that_the_interval_rules_out():
    pieces = prepare(table([0, 1], 0, "AB"), None)[1]
    evidence = Evidence(np.zeros((1, 1, 1)), np.array([[[0.001]], [[0.999]]]))

    def pvalue(top):
        effect = Effect(np.full((1, 1, 1), top), np.full((1, 1, 1), 100.0), np.full((1, 1), 100.0))
        assessed = Assessment(evidence, effect, pieces, np.ones((1, 1), int), "")
        return assessed.findings(Options("calibrated", "greater", 1, 0, "images")).pvalue.item()

    assert pvalue(95.0) == 0.001
    assert pvalue(60.0) > 0.975


@given(seeds, st.integers(2, 30))
def test_a_mean_of_patients_has_students_interval(seed, n):
    values = np.random.default_rng(seed).normal(size=(n, 1))
    effect = Effect.of_means(values, np.zeros((n, 1)), np.ones((n, 1)), "difference")
    expected = values.mean(), *stats.ttest_1samp(values[:, 0], 0).confidence_interval()
    assert np.ravel(effect.estimates("patients", 1).interval()) == pytest.approx(expected)


@pytest.mark.parametrize("count", [1, 7, 400])
def test_a_count_has_the_score_interval_of_its_design_effect(count):
    effect = Effect(np.full((1, 1, 1), 1.0 * count), np.full((1, 1, 1), 9.0), np.full((1, 1), 9.0))
    _, *limits = 9 * 2 ** np.ravel(effect.estimates("images", 3.0).interval())
    z = [(count - mean) / np.sqrt(3 * mean) for mean in limits]
    assert z == pytest.approx([1.959964, -1.959964])


def test_no_pairs_give_a_finite_estimate_and_no_lower_limit():
    effect = Effect(np.zeros((1, 1, 1)), np.full((1, 1, 1), 20.0), np.full((1, 1), 20.0))
    estimate, low, high = np.ravel(effect.estimates("images", 1).interval())
    assert (estimate, low) == (pytest.approx(np.log2(0.5 / 20.5)), -np.inf)
    assert 20 * 2**high == pytest.approx(1.96**2, abs=1)
