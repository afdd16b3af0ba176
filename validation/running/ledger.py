"""All the rows that a study has so far, in memory and perhaps in a folder."""

import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from ...tissue import checks
from ..conditions import Condition, condition_key, expand_grid
from . import storage
from .fingerprints import fingerprint
from .study import Study, tidy_rows
from .work import Finished

_COMMIT_SECONDS = 2.0
_MOST_PARTS = 1000
_CHANGES_RESULTS = ("ecotone", "numpy")


class Ledger:
    """Conditions and analyses keep the numbers that they were first given."""

    def __init__(
        self,
        folder: Path | None,
        seed: int,
        generate: Callable[..., Any],
        analyses: Mapping[str, Callable[..., Any]],
    ) -> None:
        self._folder, self.seed = folder, seed
        self.conditions: list[Condition] = []
        self.methods: list[str] = []
        self.versions = storage.package_versions()
        self._tables: list[pd.DataFrame] = []
        self._unsaved: list[pd.DataFrame] = []
        self._functions = {"generate": generate}
        self._functions |= {f"the analysis {name!r}": f for name, f in analyses.items()}
        self._digests: dict[str, Any] = {}
        self._committed, self._n_parts = time.monotonic(), 0
        if folder is not None:
            self._at_start = {name: fingerprint(f) for name, f in self._functions.items()}
            if storage.holds_study(folder):
                self._resume(folder)
            self._digests = {k: dict(v) for k, v in self._at_start.items()} | self._digests
        self.methods += [name for name in analyses if name not in self.methods]

    def _resume(self, folder: Path) -> None:
        manifest, self._tables = storage.read(folder)
        if not self._tables:  # nothing can be mixed up
            return
        if manifest["seed"] != self.seed:
            raise self._refusal(f"its seed is {manifest['seed']}, not {self.seed}")
        self.conditions, self.methods = expand_grid(manifest["grid"]), manifest["methods"]
        self.versions, self._digests = manifest["versions"], manifest["functions"]
        if not self._digests:
            raise self._refusal("it was saved without a record of its functions")
        for name, now in self._at_start.items():
            then = self._digests.get(name, now)
            changed = [p for p in {**then, **now} if then.get(p, "") not in (None, now.get(p))]
            if changed:
                python = self.versions["python"], storage.package_versions()["python"]
                hint = f" (it ran on Python {python[0]})" * (python[0] != python[1])
                raise self._refusal(f"{name} differs in {changed[0]}{hint}")

    def _refusal(self, cause: str) -> ValueError:
        return ValueError(
            f"{self._folder} holds another study: {cause}. Choose another folder, or delete it."
        )

    def enter(self, conditions: list[Condition]) -> list[int]:
        """Each condition's number."""
        if self.conditions and set(conditions[0]) != set(self.conditions[0]):
            names = checks.listing(self.conditions[0], 30) or "no columns"
            raise self._refusal(f"its grid has {names}, not {checks.listing(conditions[0], 30)}")
        places = {condition_key(each): place for place, each in enumerate(self.conditions)}
        keys = [condition_key(each) for each in conditions]
        for key, condition in zip(keys, conditions, strict=True):
            if places.setdefault(key, len(self.conditions)) == len(self.conditions):
                self.conditions.append(condition)
        return [places[key] for key in keys]

    def prepare_to_add(self) -> None:
        """Fail before a long run, rather than after it, if its rows cannot be stored."""
        for package in _CHANGES_RESULTS:
            if self.versions[package] != (now := storage.package_versions()[package]):
                raise self._refusal(f"it ran with {package} {self.versions[package]}, not {now}")
        if self._folder is not None:
            storage.write_manifest(self._folder, self._study().manifest(self._digests))

    def add(self, finished: Finished | None) -> None:
        """Take a batch's rows, and store those that wait if it is time."""
        if finished is not None and finished.n_tasks:
            self._tables.append(pd.DataFrame(finished.columns))
            self._unsaved += self._tables[-1:] * (self._folder is not None)
        if self._unsaved and time.monotonic() - self._committed >= _COMMIT_SECONDS:
            self._commit()

    def close(self) -> None:
        """Store everything."""
        if self._folder is not None:
            if self._unsaved:
                self._commit()
            if storage.has_parts(self._folder):
                self._excuse_state(self._folder)
                storage.gather(self._folder, self._study().stored_table())

    @property
    def rows(self) -> pd.DataFrame:
        """Every row, in order."""
        self._tables = [tidy_rows(self._tables)]
        return self._tables[0]

    def _commit(self) -> None:
        assert self._folder is not None
        if self._n_parts == 0:
            self._excuse_state(self._folder)
        storage.add_part(self._folder, tidy_rows(self._unsaved))
        self._unsaved, self._committed, self._n_parts = [], time.monotonic(), self._n_parts + 1
        if self._n_parts % _MOST_PARTS == 0:
            storage.gather(self._folder, self._study().stored_table())

    def _excuse_state(self, folder: Path) -> None:
        """A value that the functions themselves change, such as a cache, is not a setting."""
        for name, function in self._functions.items():
            then, now = self._at_start[name], fingerprint(function)
            for part in then | now:
                if then.get(part) != now.get(part):
                    self._digests[name][part] = None
        storage.write_manifest(folder, self._study().manifest(self._digests))

    def _study(self) -> Study:
        return Study(self.conditions, self.methods, self.seed, self.versions, self.rows)
