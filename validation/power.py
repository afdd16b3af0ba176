"""A power study: what to run, and the answer that its results give."""

import contextlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import pandas as pd

from ..tissue import checks
from .conditions import Condition, condition_key, expand_grid, stream
from .engine import replay, run_study
from .outcomes import failure, read_outcome
from .performance import highest_valid_rate
from .running.pools import in_worker
from .running.study import Study
from .running.work import deadline

_REHEARSALS = 10
_LATE_REHEARSALS = 3
_COLUMNS = {"method", "n", "n_failed", "replicate", "pvalue", "estimate", "se", "error", "bias"}


@dataclass(frozen=True)
class PowerPlan:
    """A study whose grid has an `effect` (0 is the null) and a `size`, such as patients.

    Either may be None. The first analysis is the one that the answer is about.
    """

    generate: Callable[..., Any]
    analyses: Mapping[str, Callable[..., Any]]
    grid: Mapping[str, Any]
    effect: str | None = None
    size: str | None = None
    title: str = "Power study"
    description: str = ""
    labels: Mapping[str, str] = field(default_factory=dict)
    replicates: int = 200
    seed: int = 0
    alpha: float = 0.05
    target_power: float = 0.8

    def __post_init__(self) -> None:
        conditions = expand_grid(self.grid)
        if taken := _COLUMNS.intersection(self.grid):
            raise ValueError(f"grid cannot use {checks.listing(taken)}, a column of the summary.")
        for role, name in (("effect", self.effect), ("size", self.size)):
            if name is not None:
                checks.one_of(role, name, self.grid)
                for condition in conditions:
                    checks.number(f"grid[{name!r}], as the {role},", condition[name])
        if self.effect is not None and self.effect == self.size:
            raise ValueError(f"effect and size must differ, but both are {self.size!r}.")
        checks.whole("replicates", self.replicates)
        checks.whole("seed", self.seed, 0)
        checks.number("alpha", self.alpha, 1e-9, 0.5)
        checks.number("target_power", self.target_power, 0.01, 1)

    @property
    def settings(self) -> list[str]:
        """The grid's other columns."""
        return [name for name in self.grid if name not in (self.effect, self.size)]

    def label(self, name: str) -> str:
        """A grid column's name for readers."""
        return self.labels.get(name, "patients" if name == "n_patients" else name)

    def describe(self, condition: Mapping[str, Any]) -> str:
        """Some of a condition's values, in words."""
        return ", ".join(f"{self.label(name)} {value}" for name, value in condition.items())

    def run(self, *, n_jobs: int = -1, **running: Any) -> "PowerStudy":
        """Run the study. The options are those of `run_study`."""
        study = run_study(
            self.generate,
            self.analyses,
            grid=self.grid,
            replicates=self.replicates,
            seed=self.seed,
            n_jobs=n_jobs,
            **running,
        )
        return PowerStudy(self, study)

    def rehearse(self, timeout: float | None = None) -> None:
        """Raise now, rather than after the run, if a function refuses its settings outright.

        `timeout` is the seconds for one call, as in `run_study`.
        """
        conditions = expand_grid(self.grid)
        for name in self.grid or [""]:
            for value in dict.fromkeys(condition.get(name) for condition in conditions):
                condition = {**conditions[0], name: value} if name else {}
                trial = partial(self._trial, [condition], None, timeout)
                _works_once(f"Simulating {self.describe(condition)}", trial, timeout)
        for name in self.analyses:
            trial = partial(self._trial, conditions[::-1], name, timeout)
            _works_once(f"The analysis {name!r}", trial, timeout)

    def _trial(
        self, conditions: list[Condition], analysis: str | None, timeout: float | None, number: int
    ) -> str:
        """What went wrong, if anything."""
        try:
            with deadline(timeout):
                data = replay(
                    self.generate, conditions[number % len(conditions)], number, seed=self.seed
                )
            if analysis is not None:
                with deadline(timeout):
                    rng = stream(self.seed, 0, number, True)
                    read_outcome(self.analyses[analysis](data, rng=rng))
        except Exception as error:
            return str(failure(error)["error"])
        return ""


def _works_once(what: str, trial: Callable[[int], str], timeout: float | None) -> None:
    n_late = 0
    for number in range(_REHEARSALS):
        problem = trial(number) if timeout is None else in_worker(trial, number)
        if problem == "":
            return
        n_late += problem is None
        if n_late == _LATE_REHEARSALS:
            raise ValueError(
                f"{what} timed out after {timeout:g} s, or crashed, in {n_late} trials. Allow a "
                "longer timeout: a worker's first call also loads and compiles code."
            )
    raise ValueError(
        f"{what} failed in each of {_REHEARSALS} trials, with {problem or 'a timeout'}"
    )


@dataclass(frozen=True)
class PowerStudy:
    """A plan with its results."""

    plan: PowerPlan
    study: Study

    @cached_property
    def table(self) -> pd.DataFrame:
        """The summary, each row with the false-positive rate of its matching null beside it."""
        plan, table = self.plan, self.study.summary(self.plan.alpha)
        keys = [name for name in (*plan.grid, "method") if name != plan.effect]
        null = table[table[plan.effect] == 0] if plan.effect else table[:0]
        rate = null["rejection_rate"]
        holds = (rate <= highest_valid_rate(plan.alpha, null["n"])).astype("boolean")
        null = null[keys].assign(false_positive_rate=rate, holds_level=holds.mask(rate.isna()))
        return table.merge(null, on=keys, how="left")

    def smallest_designs(self) -> pd.DataFrame:
        """For each effect, setting and method: the smallest size from which on power is reached.

        Where none is, the largest size stands, with `reached` false.
        """
        plan, table = self.plan, self.table
        table = table[table[plan.effect] != 0] if plan.effect else table
        keys = [name for name in (*plan.grid, "method") if name != plan.size]
        rows, reached = [], []
        for _, group in table.groupby(keys, sort=False, dropna=False):
            group = group.sort_values(plan.size, ascending=False) if plan.size else group
            enough = int((group["rejection_rate"] >= plan.target_power).cummin().sum())
            rows.append(group.index[max(enough - 1, 0)])
            reached.append(enough > 0)
        return table.loc[rows].assign(reached=pd.array(reached, dtype=bool))

    def example(self, condition: Condition) -> Any:
        """A condition's first dataset that gave an answer, and so is safe to make; or None."""
        answered = self.study.answered()
        own = answered[answered["condition"] == self.study.conditions.index(condition)]
        if own.empty:
            return None
        return replay(self.plan.generate, condition, own["replicate"].iloc[0], seed=self.plan.seed)

    def nulls(self) -> dict[str, str]:
        """The null hypothesis in words, for each analysis whose result states one."""
        found = {}
        for name, row in self.study.answered().groupby("method", sort=False).first().iterrows():
            condition = self.study.conditions[row["condition"]]
            data = replay(self.plan.generate, condition, row["replicate"], seed=self.plan.seed)
            rng = stream(self.plan.seed, condition_key(condition), row["replicate"], True)
            with contextlib.suppress(AttributeError):  # not every analysis states a null
                found[name] = str(self.plan.analyses[name](data, rng=rng).null)
        return found

    def liberal_methods(self) -> list[str]:
        """The methods that do not hold their level under some null of the study."""
        failed = ~self.table["holds_level"].fillna(True).astype(bool)
        return list(self.table.loc[failed, "method"].unique())

    def answer(self) -> str:
        """One sentence on the weakest effect that the first method detects."""
        plan, method = self.plan, self.study.methods[0]
        own = self.table[(self.table["method"] == method) & self.table["rejection_rate"].notna()]
        if own.empty:
            return self._say_estimates(method)
        if method in self.liberal_methods():
            return (
                f"The {method} test cannot be trusted here: with no effect it rejects up to "
                f"{own['false_positive_rate'].max():.0%} of the time, against a nominal "
                f"{100 * plan.alpha:g}%."
            )
        designs = self.smallest_designs()
        designs = designs[designs.index.isin(own.index)]
        if designs.empty:
            return (
                f"With no effect, the {method} test rejects at most "
                f"{own['rejection_rate'].max():.1%} of the time; no effect was simulated, so its "
                "power is unknown."
            )
        reached = designs[designs["reached"]]
        if reached.empty:
            effects = own[own[plan.effect] != 0] if plan.effect else own
            best = effects.loc[effects["rejection_rate"].idxmax()]
            target = f"{plan.target_power:.0%} power"
            if best["rejection_rate"] >= plan.target_power:
                return f"The largest design falls short of {target}, although {self._say(best)}."
            return f"No design reaches {target}; at best, {self._say(best)}."
        order = [name for name in (plan.effect, plan.size) if name]
        sentence = self._say(reached.sort_values(order, key=abs).iloc[0])
        return f"{sentence[0].upper()}{sentence[1:]}."

    def _say_estimates(self, method: str) -> str:
        own = self.table[self.table["method"] == method]
        if "estimate" not in own or own["estimate"].isna().all():
            return f"The {method} method gave no p-value, so its power is unknown."
        ends = own.loc[[own["estimate"].idxmax(), own["estimate"].idxmin()]].to_dict("records")
        high, low = (
            f"{row['estimate']:.3g} ({self.plan.describe({n: row[n] for n in self.plan.grid})})"
            for row in ends
        )
        return f"The mean estimate of {method} runs from {high} down to {low}."

    def _say(self, row: Any) -> str:
        plan = self.plan
        size = ""
        if plan.size:
            unit = plan.label(plan.size)
            unit = unit.removesuffix("s") if row[plan.size] == 1 else unit
            size = f"with {row[plan.size]:g} {unit}, "
            if plan.size == "n_patients" and row[plan.size] == 1:
                size += "and for a conclusion about their images alone, "
        effect = f"{plan.label(plan.effect)} {row[plan.effect]:g}" if plan.effect else "the effect"
        setting = plan.describe({name: row[name] for name in plan.settings})
        effect += f" ({setting})" if setting else ""
        level = (
            "its false-positive rate was not measured"
            if pd.isna(row["false_positive_rate"])
            else f"gives a false positive in {row['false_positive_rate']:.1%} when there is none"
        )
        failed = f" ({row['n_failed']} studies with no answer left out)" * bool(row["n_failed"])
        kind = "test" if self.study.replicates["pvalue"].notna().any() else "analysis"
        return (
            f"{size}the {row['method']} {kind} detects {effect} in "
            f"{row['rejection_rate']:.0%} of studies (95% interval {100 * row['ci_low']:.0f}–"
            f"{row['ci_high']:.0%}), and {level}{failed}"
        )
