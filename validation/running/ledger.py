"""All the rows that a study has so far, in memory and perhaps in a folder."""

import math
import time
from collections.abc import Callable, Mapping
from typing import Any

import pandas as pd

from ...tissue import checks
from ..conditions import Condition, condition_key, expand_grid
from . import storage
from .fingerprints import fingerprint
from .rechecking import StaleRowsError, recheck, rows_to_check
from .study import Study, tidy_rows
from .work import Finished

_COMMIT_SECONDS = 2.0
_MOST_PARTS = 1000
_GENERATE = "generate"


class Ledger:
    """Conditions and analyses keep the numbers that they were first given."""

    def __init__(
        self,
        writer: storage.Writer | None,
        seed: int,
        generate: Callable[..., Any],
        analyses: Mapping[str, Callable[..., Any]],
    ) -> None:
        self._writer = writer
        self.seed = seed
        self.conditions: list[Condition] = []
        self.methods: list[str] = []
        self.versions = storage.package_versions()
        self._tables: list[pd.DataFrame] = []  # the newest first
        self._unsaved: list[pd.DataFrame] = []
        self._retried: list[pd.DataFrame] = []  # failures, which stay until they are replaced
        self._stored_sources: dict[str, dict[str, str]] = {}
        self._sources: dict[str, dict[str, str]] = {}
        self._committed = time.monotonic()
        self._n_parts = 0
        if writer is not None:
            functions = {_GENERATE: generate} | {_title(n): f for n, f in analyses.items()}
            self._sources = {title: fingerprint(each) for title, each in functions.items()}
            if storage.holds_study(writer.folder):
                self._resume(*storage.read(writer.folder))
        self.methods += [name for name in analyses if name not in self.methods]

    def _resume(self, manifest: dict[str, Any], tables: list[pd.DataFrame]) -> None:
        if not tables:  # nothing can be mixed up
            return
        if manifest["seed"] != self.seed:
            raise self._refusal(f"its seed is {manifest['seed']}, not {self.seed}")
        self._tables = tables
        self.conditions = expand_grid(manifest["grid"])
        self.methods = manifest["methods"]
        self.versions = manifest["versions"]
        self._stored_sources = manifest["functions"]

    def _refusal(self, cause: str) -> ValueError:
        assert self._writer is not None
        return ValueError(
            f"{self._writer.folder} holds another study: {cause}. Choose another folder, or "
            "delete it."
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

    def check_stored(self, names: list[str], run_again: Callable[[pd.Index], pd.DataFrame]) -> int:
        """Refuse rows that these analyses no longer give, and set aside failures that may pass.

        Returns how many rows were run again.
        """
        rows = self.rows.set_index(storage.KEYS)
        analyses = rows.index.get_level_values("_analysis")
        retried = rows.index[:0]
        n_checked = 0
        for name in names:
            own = rows[analyses == self.methods.index(name)]
            try:
                found = recheck(name, own, self._after_edits(_GENERATE, _title(name)), run_again)
            except StaleRowsError as cause:
                raise self._refusal(f"{_title(name)} {cause}") from None
            retried = retried.append(found.retried)
            n_checked += found.n_checked
        unchecked = rows["error"].isna() & ~analyses.isin(list(map(self.methods.index, names)))
        if unchecked.any() and not n_checked and self._after_edits(_GENERATE) == math.inf:
            raise self._refusal(
                "generate was edited, and none of the stored analyses is given to check it"
            )
        self._retried = [rows.loc[retried].reset_index()]
        self._tables = [rows.drop(retried).reset_index()]
        return n_checked

    def _after_edits(self, *titles: str) -> float:
        stored = [self._stored_sources.get(title, {}) for title in titles]
        return rows_to_check(stored, [self._sources[title] for title in titles])

    def prepare_to_add(self) -> None:
        """Fail before a long run, rather than after it, if its rows cannot be stored."""
        self.versions = storage.package_versions()
        if self._writer is not None:
            sources = self._stored_sources | self._sources
            self._writer.write_manifest(self._study().manifest(sources))

    def add(self, finished: Finished | None) -> None:
        """Take a batch's rows, and store those that wait if it is time."""
        if finished is not None and finished.n_tasks:
            self._tables.insert(0, pd.DataFrame(finished.columns))
            if self._writer is not None:
                self._unsaved.append(self._tables[0])
        if self._unsaved and time.monotonic() - self._committed >= _COMMIT_SECONDS:
            self._commit()

    def close(self) -> None:
        """Store everything."""
        if self._writer is not None:
            if self._unsaved:
                self._commit()
            if storage.has_parts(self._writer.folder):
                self._writer.gather(self._study().stored_table())

    @property
    def rows(self) -> pd.DataFrame:
        """Every row that stands, in order."""
        self._tables = [tidy_rows(self._tables)]
        return self._tables[0]

    def _commit(self) -> None:
        assert self._writer is not None
        self._writer.add_part(tidy_rows(self._unsaved))
        self._unsaved = []
        self._committed = time.monotonic()
        self._n_parts += 1
        if self._n_parts % _MOST_PARTS == 0:
            self._writer.gather(self._study().stored_table())

    def _study(self) -> Study:
        rows = tidy_rows([self.rows, *self._retried]) if self._retried else self.rows
        return Study(self.conditions, self.methods, self.seed, self.versions, rows)


def _title(analysis: str) -> str:
    return f"the analysis {analysis!r}"
