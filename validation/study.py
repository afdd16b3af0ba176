"""A finished study."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..tissue import checks
from . import storage
from .conditions import Condition, condition_table, expand_grid
from .performance import estimate_performance, rejection_rates

_KEYS = ["_condition", "_analysis"]


@dataclass(frozen=True, eq=False)
class Study:
    """The results of `run_study`, with what is needed to repeat them.

    Where a table has a column of its own with a name from the grid, such as `n` in the summary,
    the grid's column is called `grid_n`.
    """

    conditions: list[Condition]
    methods: list[str]
    n_replicates: int
    seed: int
    versions: Mapping[str, str] = field(repr=False)
    # Conditions and analyses stand here as their places in the lists above.
    _results: pd.DataFrame = field(repr=False)

    @classmethod
    def of(
        cls,
        conditions: list[Condition],
        methods: list[str],
        n_replicates: int,
        seed: int,
        results: pd.DataFrame,
    ) -> "Study":
        """A study run by the installed packages."""
        return cls(conditions, methods, n_replicates, seed, storage.package_versions(), results)

    @classmethod
    def load(cls, folder: str | Path) -> "Study":
        """Open a stored study."""
        manifest, table = storage.read(Path(folder))
        conditions = expand_grid(manifest["grid"])
        return cls(
            conditions,
            manifest["methods"],
            manifest["replicates"],
            manifest["seed"],
            manifest["versions"],
            table[manifest["columns"]],
        )

    def save(self, folder: str | Path) -> None:
        """Store the study in a folder that does not hold one yet."""
        manifest = {
            "seed": self.seed,
            "replicates": self.n_replicates,
            "methods": self.methods,
            "grid": self.conditions,
            "columns": list(self._results),
            "versions": dict(self.versions),
        }
        # Parquet has no mixed columns; the manifest keeps those values exactly.
        levels = condition_table(self.conditions)
        text = {name: levels[name].map(str) for name in levels if levels[name].dtype == object}
        table = self._named(self._results, levels.assign(**text))
        storage.write(Path(folder), manifest, pd.concat([table, self._results[_KEYS]], axis=1))

    @cached_property
    def replicates(self) -> pd.DataFrame:
        """A row for each condition, replicate and method. `error` is missing unless it failed."""
        return self._named(self._results, condition_table(self.conditions))

    def summary(
        self, alpha: float = 0.05, *, truth: float | str | Callable[..., float] | None = None
    ) -> pd.DataFrame:
        """Each method's performance in each condition, with Monte Carlo standard errors.

        `n` replicates gave an answer and `n_failed` did not. `rejection_rate` is the share of the
        `n` with p ≤ `alpha`, and `ci_low` to `ci_high` its 95% Wilson interval.

        Estimates get their mean and empirical SE and, given a truth, bias, RMSE and coverage.
        `truth` is a number, a grid column's name or a function of the condition's keywords. By
        default it is any "truth" in the grid or returned by the analysis.
        """
        checks.number("alpha", alpha, 0, 1)
        groups = self._results["_condition"] * len(self.methods) + self._results["_analysis"]
        n_groups = len(self.conditions) * len(self.methods)
        answered = self._results["error"].isna()
        results, groups = self._results[answered], groups[answered].to_numpy()
        condition, analysis = np.divmod(np.arange(n_groups), len(self.methods))
        n = np.bincount(groups, minlength=n_groups)
        columns = {"_condition": condition, "_analysis": analysis}
        columns |= {"n": n, "n_failed": self.n_replicates - n}
        columns |= rejection_rates(results, groups, n_groups, alpha)
        if "estimate" in results:
            true_values = self._true_values(truth, results)
            columns |= estimate_performance(results, true_values, groups, n_groups, alpha)
        return self._named(pd.DataFrame(columns), condition_table(self.conditions))

    def _true_values(self, truth: Any, results: pd.DataFrame) -> Any:
        if truth is None and "truth" not in self.conditions[0]:
            return results["truth"].to_numpy() if "truth" in results else None
        if truth is None or isinstance(truth, str):
            checks.one_of("truth", truth or "truth", self.conditions[0])
            values = [condition[truth or "truth"] for condition in self.conditions]
        else:
            values = [truth(**each) if callable(truth) else truth for each in self.conditions]
        return np.array([checks.number("truth", v) for v in values])[results["_condition"]]

    def _named(self, table: pd.DataFrame, levels: pd.DataFrame) -> pd.DataFrame:
        names = levels.take(table["_condition"]).reset_index(drop=True)
        names = names.rename(columns={name: f"grid_{name}" for name in (*table, "method")})
        names["method"] = np.array(self.methods, object)[table["_analysis"]]
        return pd.concat([names, table.drop(columns=_KEYS)], axis=1)
