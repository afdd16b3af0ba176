"""The size, or the effect, at which a test reaches a target power."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import optimize

from ...tissue import checks
from ...tissue.arrays import Floats
from ..conditions import expand_grid
from ..engine import run_study
from ..performance import binomial_rates, highest_valid_rate
from ..running.runner import Runner
from ..running.study import Study
from .search import Range, search

_NULL_REPLICATES = 1000
_CLEAR_FALL = 0.1  # between the ends of two intervals


@dataclass(frozen=True, eq=False)
class Solution:
    """`value` of `name` reaches the target `power`; it is NaN if none in the bounds does.

    `estimate` is the crossing itself, and `ci_low` to `ci_high` its 95% interval. For whole
    numbers `value` is the estimate rounded up. `curve` has the rate at each `value` tried, and the
    `monotone` curve through them.
    """

    name: str
    power: float
    value: float
    estimate: float
    ci_low: float
    ci_high: float
    n_replicates: int
    false_positive_rate: float
    holds_level: bool | None
    curve: pd.DataFrame = field(repr=False)
    study: Study = field(repr=False)

    def answer(self) -> str:
        """The solution in words."""
        last, n_failed = self.curve.iloc[-1], self.curve["n_failed"].sum()
        rounded = f"rounded up from {self.estimate:.4g}; " * bool(self.value > self.estimate)
        text = (
            f"No {self.name} up to {last['value']:g} reaches {self.power:.0%} power; there it "
            f"is {last['rejection_rate']:.0%}."
            if math.isnan(self.value)
            else f"{self.power:.0%} power needs {self.name} = {self.value:.4g} ({rounded}95% "
            f"interval {self.ci_low:.4g} to {self.ci_high:.4g}, from {self.n_replicates:,} "
            "replicates)."
        )
        if self.holds_level is not None:
            text += f" With no effect, the test rejects {self.false_positive_rate:.1%} of the time"
            text += "." if self.holds_level else ", so it cannot be trusted."
        return text + f" {n_failed:,} replicates with no answer count as misses." * bool(n_failed)


def solve(
    generate: Callable[..., Any],
    analysis: Callable[..., Any],
    name: str,
    bounds: tuple[float, float],
    *,
    fixed: Mapping[str, Any] | None = None,
    null: Mapping[str, Any] | None = None,
    power: float = 0.8,
    alpha: float = 0.05,
    tolerance: float = 0.04,
    max_replicates: int = 50_000,
    out: str | Path | None = None,
    **running: Any,
) -> Solution:
    """Find the value of one of `generate`'s keywords at which `analysis` has the target power.

    Parameters
    ----------
    generate, analysis
        As in `run_study`.
    name, bounds
        The keyword, such as the patients, the fields, their size or the effect, and the range in
        which to look. Power must rise with it. Two positive integers mean whole numbers.
        "n_patients" starts at 2, because a test of one patient answers another question.
    fixed
        Other keywords for `generate`.
    null
        The keywords that remove the effect, such as `{"strength": 0}`. The false-positive rate
        is then measured at the solution.
    tolerance, max_replicates
        Replicates are added near the crossing until its interval is within ± `tolerance` of it,
        relatively, or holds only one whole answer, or the replicates run out.
    out, running
        As in `run_study`; the others are `seed`, `n_jobs`, `client`, `timeout` and `progress`.

    Examples
    --------
    >>> from scipy import stats
    >>> from ecotone.validation import solve
    >>> solve(
    ...     lambda rng, n: rng.normal(1, size=n),
    ...     lambda data, rng: stats.norm.sf(data.sum() / len(data) ** 0.5),
    ...     "n",
    ...     (2, 100),
    ...     power=0.85,
    ... ).value
    8
    """
    if np.shape(bounds) != (2,):
        raise ValueError(f"bounds must be (lowest, highest), not {bounds!r}.")
    low = checks.number("The lower bound", bounds[0], 0)
    if name == "n_patients" and low < 2 < checks.number("The upper bound", bounds[1]):
        low = 2
    high = checks.number("The upper bound", bounds[1], low * (1 + 1e-9) + 1e-300)
    checks.number("power", power, checks.number("alpha", alpha, 1e-9, 0.5), 0.99)
    checks.number("tolerance", tolerance, 1e-3, 1)
    checks.whole("max_replicates", max_replicates, 200)
    whole = low > 0 and all(isinstance(bound, Integral) for bound in bounds)
    allowed, analyses, fixed = Range(low, high, whole), {"analysis": analysis}, dict(fixed or {})
    study: Study
    curve = pd.DataFrame()

    def measure(counts: Mapping[float, int]) -> Floats:
        nonlocal study, curve
        grid = expand_grid([fixed | {name: value} for value in counts])
        study = runner.run(grid, list(counts.values()))
        curve = _curve(study, list(counts), alpha)
        _check_rising(curve, study, name, power)
        return np.asarray(curve["rejection_rate"], float)

    with Runner(generate, analyses, out=out, **running) as runner:
        crossing = search(measure, allowed, power, tolerance, max_replicates)
    estimate = max(crossing.estimate, low) if crossing.estimate <= high else math.nan
    value = math.ceil(estimate) if whole and estimate <= high else estimate
    rate, holds = math.nan, None
    if null is not None and estimate <= high:
        options = {"replicates": _NULL_REPLICATES, "out": out and Path(out) / "null", **running}
        grid = [{**fixed, name: allowed.nearest(value), **null}]
        row = run_study(generate, analyses, grid=grid, **options).summary(alpha).iloc[0]
        rate = row["rejection_rate"]
        holds = bool(rate <= highest_valid_rate(alpha, row["n"]))
    spent = int(curve["n"].sum())
    interval = max(crossing.low, low), max(crossing.high, low)
    return Solution(name, power, value, estimate, *interval, spent, rate, holds, curve, study)


def _curve(study: Study, values: list[float], alpha: float) -> pd.DataFrame:
    """A study that gives no answer detects nothing, so here a failure counts against the power."""
    summary = study.summary(alpha)
    if not summary["n"].any():
        raise ValueError(f"No replicate gave an answer. {study.replicates['error'].mode()[0]}")
    if summary["rejection_rate"].isna().all():
        raise ValueError("The analysis must return a p-value, or whether it `detected` its target.")
    n = summary["n"] + summary["n_failed"]
    rates = binomial_rates((summary["rejection_rate"].fillna(0) * summary["n"]).round(), n)
    monotone = optimize.isotonic_regression(rates["rejection_rate"], weights=n).x
    columns = {"value": values, "n": n, "n_failed": summary["n_failed"], **rates}
    return pd.DataFrame(columns).assign(monotone=monotone)


def _check_rising(curve: pd.DataFrame, study: Study, name: str, power: float) -> None:
    best, last = curve.loc[curve["ci_low"].idxmax()], curve.iloc[-1]
    if last["ci_high"] < min(power, best["ci_low"] - _CLEAR_FALL):
        errors = study.replicates["error"].mode()
        cause = f" ({errors[0].rstrip('.')})" if 2 * last["n_failed"] > last["n"] else ""
        raise ValueError(
            f"Power must rise with {name}, but it falls from {best['rejection_rate']:.0%} at "
            f"{best['value']:g} to {last['rejection_rate']:.0%} at {last['value']:g}{cause}. "
            "Lower the upper bound, or solve for the reciprocal."
        )
