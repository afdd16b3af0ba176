"""A study that can be asked for more, and then runs the rows that it lacks."""

import contextlib
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from ...tissue import checks
from ...tissue.arrays import Bools, Ints
from ..conditions import Condition
from . import storage
from .ledger import Ledger
from .pools import open_pool
from .schedule import run_tasks
from .study import Study, tidy_rows
from .work import Finished, Task, Work

MAX_ROWS = 100_000_000


class Runner:
    """Use it in a `with` block. The options are those of `run_study`."""

    def __init__(
        self,
        generate: Callable[..., Any],
        analyses: Mapping[str, Callable[..., Any]],
        *,
        seed: int = 0,
        n_jobs: int = 1,
        client: Any = None,
        out: str | Path | None = None,
        timeout: float | None = None,
        progress: bool | None = None,
    ) -> None:
        _check_functions(generate, analyses)
        seed = checks.whole("seed", seed, 0)
        self._timeout = None if timeout is None else checks.positive("timeout", timeout)
        self._methods = list(analyses)
        self._progress = progress
        self._stored: pd.DataFrame | None = None  # the keys of an earlier run's rows, once checked
        with contextlib.ExitStack() as stack:
            writer = None if out is None else stack.enter_context(storage.sole_writer(Path(out)))
            self._ledger = Ledger(writer, seed, generate, analyses)
            self._analyses = np.array([self._ledger.methods.index(name) for name in analyses])
            numbered = dict(zip(self._analyses.tolist(), analyses.values(), strict=True))
            self._pool = open_pool(Work(generate, numbered, seed, self._timeout), n_jobs, client)
            stack.callback(self._ledger.close)
            self._stack = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def run(self, conditions: list[Condition], counts: Sequence[int] | Ints) -> Study:
        """The study of each condition's first `counts` replicates."""
        places, wanted = np.array(self._ledger.enter(conditions)), np.asarray(counts)
        if wanted.max() * len(places) * len(self._methods) > MAX_ROWS:
            raise ValueError(f"A study can have {MAX_ROWS:,} rows. Ask for fewer replicates.")
        if self._stored is None:
            self._stored = self._checked_rows()
        rows = self._own_rows(self._ledger.rows, places, wanted)
        asked = np.arange(wanted.max())[:, None] < wanted
        missing = np.repeat(asked[:, :, None], len(self._methods), axis=2)
        missing[rows["replicate"], rows["_condition"], rows["_analysis"]] = False
        if missing.any():
            self._fill(missing, places)
            rows = self._own_rows(self._ledger.rows, places, wanted)
        ledger = self._ledger
        n_reused = len(self._own_rows(self._stored, places, wanted))
        return Study(conditions, self._methods, ledger.seed, ledger.versions, rows, n_reused)

    def _checked_rows(self) -> pd.DataFrame:
        if n_stored := len(self._ledger.rows):
            n_checked = self._ledger.check_stored(self._methods, self._run_again)
            n_kept = len(self._ledger.rows)
            if self._progress is not False:
                print(
                    f"{n_kept:,} stored rows are reused, after running {n_checked:,} again to "
                    f"check them. Failures to try again: {n_stored - n_kept:,}.",
                    file=sys.stderr,
                )
        return self._ledger.rows[[*storage.KEYS, "error"]]

    def _run_again(self, keys: pd.Index) -> pd.DataFrame:
        tasks = [Task(condition, replicate, (analysis,)) for condition, replicate, analysis in keys]
        with self._batches("Checking", iter(tasks), len(tasks), len(tasks)) as batches:
            tables = [pd.DataFrame(each.columns) for each in batches if each is not None]
        return tidy_rows(tables).set_index(storage.KEYS)

    def _own_rows(self, rows: pd.DataFrame, places: Ints, counts: Ints) -> pd.DataFrame:
        """The rows asked for, with conditions and analyses numbered as the caller has them."""
        condition = _renumbering(places, len(self._ledger.conditions))[rows["_condition"]]
        analysis = _renumbering(self._analyses, len(self._ledger.methods))[rows["_analysis"]]
        kept = (condition >= 0) & (analysis >= 0) & (rows["replicate"] < counts[condition])
        return tidy_rows([rows.assign(_condition=condition, _analysis=analysis)[kept]])

    def _fill(self, missing: Bools, places: Ints) -> None:
        self._ledger.prepare_to_add()
        tasks = self._tasks(missing, places.tolist())
        n_tasks = int(missing.any(axis=2).sum())
        with self._batches("Results", tasks, n_tasks, int(missing.sum())) as batches:
            for finished in batches:
                self._ledger.add(finished)

    @contextlib.contextmanager
    def _batches(
        self, title: str, tasks: Iterator[Task], n_tasks: int, n_rows: int
    ) -> Iterator[Iterator[Finished | None]]:
        """`run_tasks`, with a progress bar."""
        from rich.console import Console
        from rich.progress import MofNCompleteColumn, Progress

        console = Console(stderr=True)
        visible = find_spec("ipywidgets") is not None if console.is_jupyter else sys.stderr.isatty()
        shown = visible if self._progress is None else self._progress
        layout = *Progress.get_default_columns(), MofNCompleteColumn()
        bar = Progress(*layout, console=console, disable=not shown, transient=True)
        batches = run_tasks(self._pool, tasks, n_tasks, self._ledger.conditions, self._timeout)

        def counted() -> Iterator[Finished | None]:
            row = bar.add_task(title, total=n_rows)
            for finished in batches:
                yield finished
                if finished is not None:
                    bar.advance(row, len(finished.columns["pvalue"]))
                    if finished.interrupted:
                        raise KeyboardInterrupt

        with bar, contextlib.closing(batches):
            yield counted()

    def _tasks(self, missing: Bools, places: list[int]) -> Iterator[Task]:
        """Conditions take turns, so that batches cost about the same."""
        every, complete = tuple(self._analyses.tolist()), np.asarray(missing.all(axis=2))
        for replicate, own in zip(*np.nonzero(missing.any(axis=2)), strict=True):
            some = every
            if not complete[replicate, own]:
                some = tuple(self._analyses[missing[replicate, own]].tolist())
            yield Task(places[own], int(replicate), some)


def _renumbering(chosen: Ints, n: int) -> Ints:
    numbers = np.full(n, -1)
    numbers[chosen] = np.arange(len(chosen))
    return numbers


def _check_functions(generate: object, analyses: object) -> None:
    if not callable(generate):
        raise ValueError(f"generate must be a function of (rng, **condition), not {generate!r}.")
    if not (
        isinstance(analyses, Mapping)
        and analyses
        and all(isinstance(name, str) and callable(f) for name, f in analyses.items())
    ):
        raise ValueError(f"analyses must be {{name: function of (data, rng)}}, not {analyses!r}.")
