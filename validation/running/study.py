"""A finished study."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...tissue import checks
from ..conditions import Condition, condition_table, expand_grid
from ..performance import estimate_performance, paired_differences, rejection_rates
from . import storage

_KEYS = ["_condition", "_analysis"]


def tidy_rows(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Rows as one table, whose order and types do not depend on how they were batched.

    Of a row that stands twice, the first answer is kept, or else the first failure.
    """
    empty = pd.DataFrame({name: np.empty(0, np.int64) for name in storage.KEYS})
    table = pd.concat([each for each in tables if len(each)] or [empty], ignore_index=True)
    keys = table[storage.KEYS].to_numpy().T
    failed = table["error"].notna() if "error" in table else np.zeros(len(table), np.bool_)
    order = np.lexsort((failed, *keys[::-1]))
    order = order[np.diff(keys[:, order], prepend=-1).any(axis=0)]
    columns = {name: table[name].to_numpy()[order] for name in table.columns}
    errors = np.array(columns.pop("error", ()), object)
    errors[pd.isna(errors)] = None
    first = {name: columns.pop(name, math.nan) for name in (*storage.KEYS, "pvalue")}
    others = {name: values for name, values in sorted(columns.items()) if pd.notna(values).any()}
    return pd.DataFrame(first | {"error": pd.Series(errors, dtype=object)} | others, copy=False)


@dataclass(frozen=True, eq=False)
class Study:
    """The results of `run_study`, with what is needed to repeat them.

    Where a table has a column of its own with a name from the grid, such as `n` in the summary,
    the grid's column is called `grid_n`. `n_reused` rows came from an earlier run's folder.
    """

    conditions: list[Condition]
    methods: list[str]
    seed: int
    versions: Mapping[str, str] = field(repr=False)
    # Conditions and analyses stand here as their places in the lists above.
    _results: pd.DataFrame = field(repr=False)
    n_reused: int = 0

    @classmethod
    def load(cls, folder: str | Path) -> "Study":
        """Open all that a folder holds, even while its study runs or after it was cut short."""
        manifest, tables = storage.read(Path(folder))
        conditions, rows = expand_grid(manifest["grid"]), tidy_rows(tables)
        return cls(conditions, manifest["methods"], manifest["seed"], manifest["versions"], rows)

    def answered(self) -> pd.DataFrame:
        """Where there is an answer: the `condition`'s place, the `replicate` and the `method`."""
        rows = self._results[self._results["error"].isna()]
        methods = np.array(self.methods, object)[rows["_analysis"]]
        columns = {"condition": rows["_condition"], "replicate": rows["replicate"]}
        return pd.DataFrame(columns).assign(method=methods)

    def never_answered(self) -> dict[str, str]:
        """The commonest error of each method that failed in every replicate."""
        places, errors = self._results["_analysis"].to_numpy(), self._results["error"]
        silent = np.setdiff1d(places, places[errors.isna()])
        return {self.methods[place]: errors[places == place].mode()[0] for place in silent}

    def save(self, folder: str | Path) -> None:
        """Store the study in a folder that does not hold one yet."""
        folder = Path(folder)
        with storage.sole_writer(folder) as writer:
            if storage.holds_study(folder):
                raise ValueError(f"{folder} already holds a study. Choose another, or delete it.")
            writer.gather(self.stored_table())
            writer.write_manifest(self.manifest({}))

    def manifest(self, functions: Mapping[str, Any]) -> dict[str, Any]:
        """What a folder records, given its functions' fingerprints."""
        described = {"seed": self.seed, "grid": self.conditions, "methods": self.methods}
        return described | {"functions": dict(functions), "versions": dict(self.versions)}

    def stored_table(self) -> pd.DataFrame:
        """`replicates` as it is stored: the names for readers, then the numbered rows."""
        # Parquet has no mixed columns; the manifest keeps those values exactly.
        levels = condition_table(self.conditions)
        text = {name: levels[name].map(str) for name in levels if levels[name].dtype == object}
        return pd.concat([self._names(self._results, levels.assign(**text)), self._results], axis=1)

    @cached_property
    def replicates(self) -> pd.DataFrame:
        """A row for each condition, replicate and method. `error` is missing unless it failed."""
        return self._named(self._results)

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
        answered, n_run = self._results["error"].isna(), np.bincount(groups, minlength=n_groups)
        results, groups = self._results[answered], groups[answered].to_numpy()
        condition, analysis = np.divmod(np.arange(n_groups), len(self.methods))
        n = np.bincount(groups, minlength=n_groups)
        columns = {"_condition": condition, "_analysis": analysis}
        columns |= {"n": n, "n_failed": n_run - n}
        columns |= rejection_rates(results, groups, n_groups, alpha)
        if "estimate" in results:
            true_values = self._true_values(truth, results)
            columns |= estimate_performance(results, true_values, groups, n_groups, alpha)
        return self._named(pd.DataFrame(columns))

    def compare(self, first: str, second: str, alpha: float = 0.05) -> pd.DataFrame:
        """In each condition, the `difference` of two methods' rejection rates on the same data.

        Pairing makes its standard error smaller than the two rates' would suggest. `pvalue` is
        McNemar's exact test. Only the `n` replicates that both methods answered count.
        """
        checks.number("alpha", alpha, 0, 1)
        sides = []
        for argument, name in (("first", first), ("second", second)):
            checks.one_of(argument, name, self.methods)
            rows = self._results[self._results["_analysis"] == self.methods.index(name)]
            sides.append(rows[rows["error"].isna()].set_index(["_condition", "replicate"]))
        left, right = sides[0].align(sides[1], join="inner", axis=0)
        groups = left.index.get_level_values(0).to_numpy(np.int64)
        table = pd.DataFrame(paired_differences(left, right, groups, len(self.conditions), alpha))
        levels = condition_table(self.conditions)
        return pd.concat([levels.rename(columns={c: f"grid_{c}" for c in table}), table], axis=1)

    def _true_values(self, truth: Any, results: pd.DataFrame) -> Any:
        if truth is None and "truth" not in self.conditions[0]:
            return results["truth"].to_numpy() if "truth" in results else None
        if truth is None or isinstance(truth, str):
            checks.one_of("truth", truth or "truth", self.conditions[0])
            values = [condition[truth or "truth"] for condition in self.conditions]
        else:
            values = [truth(**each) if callable(truth) else truth for each in self.conditions]
        return np.array([checks.number("truth", v) for v in values])[results["_condition"]]

    def _named(self, table: pd.DataFrame) -> pd.DataFrame:
        names = self._names(table, condition_table(self.conditions))
        return pd.concat([names, table.drop(columns=_KEYS)], axis=1)

    def _names(self, table: pd.DataFrame, levels: pd.DataFrame) -> pd.DataFrame:
        names = levels.take(table["_condition"]).reset_index(drop=True)
        names = names.rename(columns={name: f"grid_{name}" for name in (*table, "method")})
        names["method"] = np.array(self.methods, object)[table["_analysis"]]
        return names
