"""The solver against analytic sample sizes, and against a grid search of equal precision."""

import argparse
import math

import numpy as np
from scipy import optimize, special, stats

from ecotone import methods
from ecotone.validation import run_study, solve
from ecotone.validation.design.probit import find_crossing

BOUNDS, GRID_POINTS = (5, 1000), 12
EFFECT, HAZARD_RATIO = 0.5, 1.5


def two_samples(rng, n):
    return rng.normal([[0], [EFFECT]], size=(2, n))


def t_test(data, rng):
    t = np.diff(data.mean(axis=1))[0] / math.sqrt(data.var(axis=1, ddof=1).sum() / data.shape[1])
    return 2 * special.stdtr(data.size - 2, -abs(t))


def t_power(n):
    critical, law = stats.t.isf(0.025, 2 * n - 2), stats.nct(2 * n - 2, EFFECT * np.sqrt(n / 2))
    return law.sf(critical)


def two_arms(rng, n):
    return rng.exponential([[1], [1 / HAZARD_RATIO]], (2, n)).ravel(), np.repeat([0, 1], n)


def logrank(data, rng):
    return methods.logrank_test(data[0], np.ones(len(data[0])), data[1], method="published")


def schoenfeld(n):
    return special.ndtr(math.log(HAZARD_RATIO) * np.sqrt(n / 2) - 1.96)


def grid_replicates(power, exact, spread, rng):
    """What a geometric grid needs for this relative spread, if it is read by the solver's own fit,
    or by interpolation. Its rejections are drawn from the analytic curve."""
    sizes, each = np.geomspace(*BOUNDS, GRID_POINTS).round(), 2000
    rates = rng.binomial(each, power(sizes), (500, GRID_POINTS)) / each
    fitted = [find_crossing(sizes, [each] * GRID_POINTS, row, 0.8).estimate for row in rates]
    joined = [np.interp(0.8, optimize.isotonic_regression(row).x, sizes) for row in rates]
    errors = [np.std(found) / exact for found in (fitted, joined)]
    return [each * GRID_POINTS * (error / spread) ** 2 for error in errors]


def simulated_size(generate, analysis, n):
    """A formula can be approximate. This corrects its size by the power measured there."""
    study = run_study(generate, {"": analysis}, grid={"n": [n]}, replicates=400_000, seed=99)
    probits = 1.96 + special.ndtri([0.8, study.summary()["rejection_rate"].item()])
    return n * (probits[0] / probits[1]) ** 2


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--seed", type=int, default=2000)
    options = parser.parse_args()
    for name, generate, analysis, power in (
        ("t-test", two_samples, t_test, t_power),
        ("log-rank", two_arms, logrank, schoenfeld),
    ):
        exact = optimize.brentq(lambda n, power=power: power(n) - 0.8, *BOUNDS)
        seeds = range(options.seed, options.seed + options.runs)
        found = [solve(generate, analysis, "n", BOUNDS, seed=seed) for seed in seeds]
        errors = np.array([each.estimate for each in found]) / exact - 1
        true = simulated_size(generate, analysis, round(exact))
        covered = np.mean([each.ci_low <= true <= each.ci_high for each in found])
        spent = np.mean([each.n_replicates for each in found])
        grids = grid_replicates(power, exact, errors.std(ddof=1), np.random.default_rng(0))
        print(
            f"{name}: analytic {exact:.1f}, simulated {true:.1f}; "
            f"mean error {errors.mean():+.1%}, "
            f"SD {errors.std():.1%}, within 5% in {np.mean(abs(errors) <= 0.05):.0%}; "
            f"covered {covered:.0%}; {spent:,.0f} replicates, against a grid's {grids[0]:,.0f} "
            f"(fitted) or {grids[1]:,.0f} (interpolated)",
            flush=True,
        )
