"""The size, or the effect, at which a test reaches a target power."""

import bisect
import math
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import optimize

from ...tissue import checks
from ..conditions import expand_grid
from ..engine import run_study
from ..performance import highest_valid_rate
from ..running.runner import Runner
from ..study import Study
from .probit import Crossing, find_crossing

_FIRST_POINTS, _FIRST_REPLICATES = 6, 15
_LEAST_ROUND = 100
_NULL_REPLICATES = 1000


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
        text = (
            f"No {self.name} up to {last['value']:g} reaches {self.power:.0%} power; there it "
            f"is {last['rejection_rate']:.0%}."
            if math.isnan(self.value)
            else f"{self.power:.0%} power needs {self.name} = {self.value:.4g} (95% interval "
            f"{self.ci_low:.4g} to {self.ci_high:.4g}, from {self.n_replicates:,} replicates)."
        )
        if self.holds_level is not None:
            text += f" With no effect, the test rejects {self.false_positive_rate:.1%} of the time"
            text += "." if self.holds_level else ", so it cannot be trusted."
        return text + f" {n_failed:,} replicates with no answer are left out." * bool(n_failed)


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
        which to look. Power must rise with it. Two integers mean that it takes whole numbers.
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
    high = checks.number("The upper bound", bounds[1], low * (1 + 1e-9) + 1e-300)
    checks.number("power", power, checks.number("alpha", alpha, 1e-9, 0.5), 0.99)
    checks.number("tolerance", tolerance, 1e-3, 1)
    checks.whole("max_replicates", max_replicates, 200)
    whole = all(isinstance(bound, Integral) for bound in bounds)

    def allowed(value: float) -> float:
        value = min(max(value, low), high)
        return round(value) if whole else min(max(float(f"{value:.3g}"), low), high)

    analyses, fixed = {"analysis": analysis}, dict(fixed or {})
    with Runner(generate, analyses, out=out, **running) as runner:
        first = np.geomspace(low or high / 30, high, _FIRST_POINTS)
        counts = Counter(dict.fromkeys(map(allowed, first.tolist()), _FIRST_REPLICATES))
        while True:
            values = sorted(counts)
            grid = expand_grid([fixed | {name: value} for value in values])
            study = runner.run(grid, [counts[value] for value in values])
            curve = _curve(study, values, alpha)
            crossing = find_crossing(curve["value"], curve["n"], curve["rejection_rate"], power)
            excess = _imprecision(crossing, values, tolerance, whole)
            spent = counts.total()
            if excess <= 1 or spent >= max_replicates:
                break
            more = np.clip(spent * (excess**2 - 1), max(_LEAST_ROUND, spent / 10), 1.0 * spent)
            below, above = crossing.flanks
            if whole and math.isfinite(above):  # one on each side, however steep the curve
                below, above = math.floor(below), math.ceil(above)
            for value in (below, above):
                counts[allowed(value)] += math.ceil(min(more, max_replicates - spent) / 2)
    estimate = max(crossing.estimate, low) if crossing.estimate <= high else math.nan
    value = math.ceil(estimate) if whole and estimate <= high else estimate
    rate, holds = math.nan, None
    if null is not None and estimate <= high:
        options = {"replicates": _NULL_REPLICATES, "out": out and Path(out) / "null", **running}
        grid = [{**fixed, name: allowed(value), **null}]
        row = run_study(generate, analyses, grid=grid, **options).summary(alpha).iloc[0]
        rate = row["rejection_rate"]
        holds = bool(rate <= highest_valid_rate(alpha, row["n"]))
    interval = max(crossing.low, low), max(crossing.high, low)
    return Solution(name, power, value, estimate, *interval, spent, rate, holds, curve, study)


def _curve(study: Study, values: list[float], alpha: float) -> pd.DataFrame:
    table = study.summary(alpha)[["n", "n_failed", "rejection_rate", "ci_low", "ci_high"]]
    if not (answered := table["n"] > 0).any():
        errors = study.replicates["error"].dropna()
        raise ValueError(f"No replicate gave an answer. {errors.mode()[0]}")
    if table["rejection_rate"].isna().all():
        raise ValueError("The analysis must return a p-value, or whether it `detected` its target.")
    fit = optimize.isotonic_regression(
        table["rejection_rate"][answered], weights=table["n"][answered]
    )
    table = table.assign(monotone=pd.Series(fit.x, table.index[answered]))
    table.insert(0, "value", values)
    return table


def _imprecision(found: Crossing, tried: list[float], tolerance: float, whole: bool) -> float:
    """The interval's half-width, in tolerances; 0 if it cannot change the answer."""
    if found.low > tried[-1] or found.high < tried[0]:
        return 0
    if not math.isfinite(found.high):
        return math.inf
    after = min(max(bisect.bisect_left(tried, found.estimate), 1), len(tried) - 1)
    widest = max(2 * (found.flanks[1] - found.flanks[0]), tolerance * found.estimate, whole)
    if tried[after] - tried[after - 1] > widest:  # the curve between them is still a guess
        return 1.01
    if whole and found.low > 0 and math.ceil(found.low) == math.ceil(found.high):
        return 0
    return (found.high - found.low) / 2 / max(tolerance * found.estimate, 1e-300)
