"""The tables of docs/survival.md."""

import functools

import calibration as c
import numpy as np
import pandas as pd
from scipy import stats

from ecotone import methods, simulate
from ecotone.validation import run_study


def two_groups(first, second, censored=0.3, hazard_ratio=1):
    def make(rng):
        group = 1.0 * (np.arange(first + second) < first)
        effect = np.log(hazard_ratio) * group.std()
        return simulate.survival_times(group, log_hazard_ratio=effect, censored=censored, rng=rng)

    return make


def logrank(options):
    designs = {
        "5 against 50": two_groups(5, 50),
        "5 against 5": two_groups(5, 5),
        "15 against 15": two_groups(15, 15),
        "15 against 300": two_groups(15, 300),
        "10 against 190, 90% censored": two_groups(10, 190, 0.9),
        "5 against 50, hazard ratio 3 (power)": two_groups(5, 50, hazard_ratio=3),
    }
    for n, ratio in ((50, 2), (150, 1.5)):
        expected = stats.norm.cdf(np.log(ratio) * np.sqrt(0.7 * 2 * n / 4) - 1.96)
        name = f"{n} against {n}, hazard ratio {ratio} (Schoenfeld: {100 * expected:.1f})"
        designs[name] = two_groups(n, n, hazard_ratio=ratio)

    def analysis(table, rng, method):
        outcome = table["time"], table["event"], table["feature"]
        return methods.logrank_test(*outcome, method=method, n_resamples=999, rng=rng)

    tests = {name: functools.partial(analysis, method=name) for name in ("calibrated", "published")}
    c.print_rates(designs, tests, options)


def tails(options):
    """Sixty random groupings for each replicate, of 20 sets of times."""
    rng = np.random.default_rng(options.seed)
    for first, second in ((15, 150), (15, 300), (15, 15), (30, 100), (50, 50)):
        found = {"calibrated": [], "published": []}
        for _ in range(20):
            table = two_groups(first, second)(rng)
            groups = rng.permuted(np.tile(table["feature"], (3 * options.replicates, 1)), axis=1).T
            for method, pvalues in found.items():
                outcome = table["time"], table["event"]
                result = methods.logrank_test(*outcome, groups, method=method, rng=rng)
                pvalues.append(result.pvalue)
        for method, pvalues in found.items():
            rates = [100 * np.mean(np.array(pvalues) <= alpha) for alpha in (0.05, 0.005, 0.001)]
            print(first, second, method, np.round(rates, 3))


def screen(options):
    """Twenty skewed features, of which the first `n_true` follow the hazard."""

    def generate(rng, n_patients, n_true):
        risk = rng.normal(size=n_patients)
        values = rng.normal(size=(n_patients, 20)) + risk[:, None] * (np.arange(20) < n_true)
        outcome = simulate.survival_times(risk, log_hazard_ratio=0.7, rng=rng)
        return pd.DataFrame(np.exp(values)), outcome, n_true

    def analysis(data, rng, split):
        features, outcome, n_true = data
        table = methods.survival_screen(
            features, outcome["time"], outcome["event"], split=split, n_resamples=799, rng=rng
        )
        found = table["qvalue"] <= 0.05
        return {
            "fdr": found[n_true:].sum() / max(found.sum(), 1),
            "power": found[:n_true].sum() / max(n_true, 1),
        }

    splits = "tertiles", "median", "continuous", "best"
    study = run_study(
        generate,
        {split: functools.partial(analysis, split=split) for split in splits},
        grid={"n_patients": [30, 100], "n_true": [0, 4]},
        replicates=options.replicates,
        seed=options.seed,
        n_jobs=options.jobs,
    )
    means = study.replicates.groupby(["n_patients", "n_true", "method"])[["fdr", "power"]].mean()
    print((100 * means).round(1).unstack().to_string())


if __name__ == "__main__":
    c.main({f.__name__: f for f in (logrank, tails, screen)})
