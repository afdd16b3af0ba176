"""Performance measures of a simulation study, each with its Monte Carlo standard error."""

import math
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from ..tissue.arrays import Floats, Ints

# The chance of a normal variable's lying over three standard errors above its mean: 0.00135.
_FALSE_ALARM = special.ndtr(-3)


def highest_valid_rate(alpha: float, n: Any) -> Any:
    """A test holds its level if it rejects at most this share of n true nulls.

    The limit is alpha plus three Monte Carlo standard errors. Under 1,000 replicates it takes its
    exact binomial form, because with 20 an exact test would pass it twelve times too often.
    """
    from scipy.stats import binom  # slow to load

    trials = np.maximum(np.asarray(n, float), 1)
    exact = binom.isf(_FALSE_ALARM, trials, alpha) / trials
    return np.where(trials < 1000, exact, alpha + 3 * np.sqrt(alpha * (1 - alpha) / trials))[()]


def rejection_rates(
    results: pd.DataFrame, groups: Ints, n_groups: int, alpha: float
) -> dict[str, Any]:
    """The share of each group's p-values at or below alpha, with a 95% Wilson interval.

    An analysis with no p-value can return whether it `detected` its target instead.
    """
    decisions = _decisions(results, alpha)
    n = np.bincount(groups, ~np.isnan(decisions), n_groups)
    return binomial_rates(np.bincount(groups, decisions == 1, n_groups), n)


def binomial_rates(rejected: Any, n: Any) -> dict[str, Any]:
    """Rates, with their Monte Carlo errors and 95% Wilson intervals."""
    from statsmodels.stats.proportion import proportion_confint  # slow to load

    bounds = proportion_confint(rejected, np.maximum(n, 1), method="wilson")
    low, high = np.where(n > 0, bounds, np.nan)
    n = np.where(n > 0, n, np.nan)
    rate = rejected / n
    return {
        "rejection_rate": rate,
        "mcse": np.sqrt(rate * (1 - rate) / n),
        "ci_low": np.clip(low, 0, rate),
        "ci_high": np.clip(high, rate, 1),
    }


def paired_differences(
    first: pd.DataFrame, second: pd.DataFrame, groups: Ints, n_groups: int, alpha: float
) -> dict[str, Any]:
    """The difference of two rates on the same replicates, with Agresti and Min's 95% interval."""
    gains = _decisions(first, alpha) - _decisions(second, alpha)
    n, wins, losses = (
        np.bincount(groups[chosen], minlength=n_groups)
        for chosen in (~np.isnan(gains), gains > 0, gains < 0)
    )

    def mean_and_error(added: float) -> tuple[Floats, Floats]:
        size = np.where(n > 0, n + 4 * added, np.nan)
        mean = (wins - losses) / size
        return mean, np.sqrt(((wins + losses + 2 * added) / size - mean**2) / size)

    (difference, mcse), (centre, error) = mean_and_error(0), mean_and_error(0.5)
    pvalues = np.minimum(2 * special.bdtr(np.minimum(wins, losses), wins + losses, 0.5), 1)
    return {"n": n, "only_first": wins, "only_second": losses} | {
        "difference": difference,
        "mcse": mcse,
        "ci_low": np.maximum(centre - 1.96 * error, -1),
        "ci_high": np.minimum(centre + 1.96 * error, 1),
        "pvalue": np.where(n > 0, pvalues, np.nan),
    }


def _decisions(results: pd.DataFrame, alpha: float) -> Floats:
    """1 for a rejection, 0 for none, and NaN where there is no decision."""
    pvalues = results["pvalue"].to_numpy()
    if "detected" in results:
        pvalues = np.where(np.isnan(pvalues), 1 - results["detected"], pvalues)
    # 1 / 20 is a little over 0.05 in single precision, and must still reject.
    return np.asarray(np.where(np.isnan(pvalues), np.nan, pvalues <= alpha * (1 + 1e-7)))


def estimate_performance(
    results: pd.DataFrame, truth: Floats | None, groups: Ints, n_groups: int, alpha: float
) -> dict[str, Any]:
    """The measures of Morris, White and Crowther (2019) that the results' columns allow.

    Coverage is of the analysis's own interval, or else of the normal one at level 1 − alpha.
    """

    def moments(values: Any) -> tuple[Any, Any, Any]:
        grouped = pd.Series(np.asarray(values, float)).groupby(groups)
        table = grouped.agg(["mean", "std", "count"]).reindex(range(n_groups))
        return table["mean"], table["std"], table["count"].where(table["count"] > 0)

    def root_mean_square(values: Any) -> tuple[Any, Any]:
        mean, sd, n = moments(values**2)
        return mean**0.5, (sd / n**0.5 / (2 * mean**0.5)).mask(sd == 0, 0.0)

    estimate = results["estimate"]
    mean, sd, n = moments(estimate)
    columns = {"estimate": mean, "empirical_se": sd, "empirical_se_mcse": sd / (2 * (n - 1)) ** 0.5}
    if "se" in results:
        columns["model_se"], columns["model_se_mcse"] = root_mean_square(results["se"])
    if truth is not None:
        mean, sd, n = moments(estimate - truth)
        columns["bias"], columns["bias_mcse"] = mean, sd / n**0.5
        columns["rmse"], columns["rmse_mcse"] = root_mean_square(estimate - truth)
        half_width = special.ndtri(1 - alpha / 2) * results.get("se", math.nan)
        low, high = estimate - half_width, estimate + half_width
        if "ci_low" in results and "ci_high" in results:
            low, high = results["ci_low"].fillna(low), results["ci_high"].fillna(high)
        known = low.notna() & high.notna() & ~np.isnan(truth)
        if known.any():
            mean, _, n = moments(np.where(known, (low <= truth) & (truth <= high), np.nan))
            columns["coverage"], columns["coverage_mcse"] = mean, (mean * (1 - mean) / n) ** 0.5
    return {name: values.to_numpy() for name, values in columns.items()}
