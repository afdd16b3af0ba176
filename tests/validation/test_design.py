import math

import numpy as np
import pytest
from scipy import stats
from statsmodels.stats.contingency_tables import mcnemar

from ecotone import simulate
from ecotone.validation import cheapest_design, fit_simulator, run_study, solve

Z = stats.norm.isf(0.05) + stats.norm.ppf(0.8)


def z_score(rng, n=50, effect=0.3, fields=1):
    """The mean of n patients, half of whose variance more fields would remove."""
    return rng.normal(effect * math.sqrt(n / (0.5 + 0.5 / fields)))


def z_test(z, rng):
    return math.erfc(z / math.sqrt(2)) / 2


def test_the_size_and_the_effect_of_a_z_test():
    size = solve(z_score, z_test, "n", (2, 2000), null={"effect": 0})
    assert size.estimate == pytest.approx((Z / 0.3) ** 2, rel=0.08)
    assert size.ci_low < size.estimate <= size.value < size.ci_high + 1
    assert (size.ci_high - size.ci_low) / 2 <= 0.04 * size.estimate
    assert size.curve["monotone"].is_monotonic_increasing
    assert size.holds_level
    assert f"needs n = {size.value}" in size.answer()
    effect = solve(z_score, z_test, "effect", (0, 3), fixed={"n": 20})
    assert effect.value == pytest.approx(Z / math.sqrt(20), rel=0.08)


def test_a_solution_resumes_and_ignores_workers(tmp_path):
    options = {"tolerance": 0.2, "out": tmp_path}
    first = solve(z_score, z_test, "n", (2, 2000), n_jobs=2, **options)
    assert first.estimate == solve(z_score, z_test, "n", (2, 2000), **options).estimate
    assert first.estimate == solve(z_score, z_test, "n", (2, 2000), tolerance=0.2).estimate


def test_targets_outside_the_bounds():
    beyond = solve(z_score, z_test, "n", (2, 30))
    assert math.isnan(beyond.value)
    assert beyond.answer().startswith("No n up to 30 reaches 80%")
    below = solve(z_score, z_test, "n", (300, 900))
    assert (below.value, below.n_replicates < 1000) == (300, True)
    step = solve(lambda rng, n: n, lambda n, rng: {"detected": n >= 17}, "n", (1, 100))
    assert (step.value, step.n_replicates < 5000) == (17, True)


def test_power_that_levels_off_does_not_mislead():
    def fields(rng, n):
        return rng.normal(3 / math.sqrt(1 + 4 / n))

    found = solve(fields, z_test, "n", (1, 100), tolerance=0.1)
    assert found.estimate == pytest.approx(4 / ((3 / Z) ** 2 - 1), rel=0.15)


def test_sizes_with_no_answer_have_no_power():
    def within(low, high):
        return lambda rng, n: z_score(rng, n, 2) if low <= n <= high else math.nan

    found = solve(within(5, 200), z_test, "n", (2, 200))
    assert (found.value, found.n_replicates < 5000) == (5, True)
    with pytest.raises(ValueError, match=r"falls from 100% at .* to 0% at 200 \(The pvalue is nan"):
        solve(within(2, 100), z_test, "n", (2, 200))


def test_a_liberal_test_is_not_trusted():
    found = solve(lambda rng, n, effect=0.3: z_score(rng, n, effect) + 1, z_test, "n", (2, 200),
                  null={"effect": 0}, tolerance=0.3)  # fmt: skip
    assert "cannot be trusted" in found.answer()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((z_test, "n", (9, 2)), "upper bound"),
        ((z_test, "n", 9), "bounds must be"),
        ((z_test, "size", (2, 9)), "unexpected keyword argument 'size'"),
        ((lambda z, rng: {"estimate": z}, "n", (2, 9)), "must return a p-value"),
    ],
)
def test_bad_searches_are_explained(arguments, message):
    with pytest.raises(ValueError, match=message):
        solve(z_score, *arguments)


def test_the_cheapest_design_is_the_analytic_one():
    def cost(n, fields):
        return n * (4 + fields)

    table = cheapest_design(
        z_score, z_test, "n", (2, 500), choices={"fields": [2, 12, 40]}, cost=cost, tolerance=0.1
    )
    exact = [cost((Z / 0.3) ** 2 * (0.5 + 0.5 / fields), fields) for fields in (2, 12, 40)]
    np.testing.assert_allclose(table["cost"], exact, rtol=0.2)
    assert table[["fields", "contender"]].to_numpy().tolist() == [
        [2, True],
        [12, False],
        [40, False],
    ]


def test_a_paired_comparison_against_mcnemar():
    analyses = {"sharp": z_test, "blunt": lambda z, rng: z_test(z + rng.normal(-0.2, 0.3), rng)}
    study = run_study(z_score, analyses, grid={"n": [30]}, replicates=500)
    row, summary = study.compare("sharp", "blunt").iloc[0], study.summary()
    rejected = study.replicates.pivot(index="replicate", columns="method", values="pvalue") <= 0.05
    gains = rejected["sharp"].astype(int) - rejected["blunt"]
    assert row["difference"] == pytest.approx(-summary["rejection_rate"].diff()[1])
    assert row["mcse"] == pytest.approx(gains.std(ddof=0) / math.sqrt(500))
    assert row["pvalue"] == pytest.approx(
        mcnemar([[0, (gains > 0).sum()], [(gains < 0).sum(), 0]]).pvalue
    )
    assert (row["grid_n"], row["n"], row["ci_low"] > 0) == (30, 500, True)


def test_a_fit_recovers_a_pilots_parameters():
    def clusters(rng, intensity, cluster_size, scale):
        return simulate.thomas(
            intensity, cluster_size=cluster_size, scale=scale, cell_type="A", rng=rng
        )

    truth = {"intensity": 1e-3, "cluster_size": 10, "scale": 15}
    pilot = simulate.cohort(lambda rng: clusters(rng, **truth), n_patients=12, rng=0)
    bounds = {"intensity": (2e-4, 4e-3), "cluster_size": (2, 80), "scale": (4, 80)}
    fit = fit_simulator(clusters, pilot, bounds, types=["A"], n_simulations=50, rng=0)
    assert fit.parameters == pytest.approx(truth, rel=0.25)
    assert (
        fit.summaries["pilot"]
        .between(*fit.summaries[["simulated_low", "simulated_high"]].T.values)
        .all()
    )
    assert len(fit.generate(rng=0)) > 200
