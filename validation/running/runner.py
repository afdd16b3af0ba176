"""A study that can be asked for more: the rows that it already has are never run again."""

import contextlib
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Self

import numpy as np

from ...tissue import checks
from ...tissue.arrays import Bools, Ints
from ..conditions import Condition
from . import storage
from .ledger import Ledger
from .pools import open_pool
from .schedule import run_tasks
from .study import Study, tidy_rows
from .work import Task, Work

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
        seed, folder = checks.whole("seed", seed, 0), None if out is None else Path(out)
        self._timeout = None if timeout is None else checks.positive("timeout", timeout)
        self._methods, self._progress = list(analyses), progress
        with contextlib.ExitStack() as stack:
            if folder is not None:
                stack.enter_context(storage.sole_writer(folder))
            self._ledger = Ledger(folder, seed, generate, analyses)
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
        rows = self._own_rows(places, wanted)
        asked = np.arange(wanted.max())[:, None] < wanted
        missing = np.repeat(asked[:, :, None], len(self._methods), axis=2)
        missing[rows["replicate"], rows["_condition"], rows["_analysis"]] = False
        if missing.any():
            self._fill(missing, places)
            rows = self._own_rows(places, wanted)
        return Study(conditions, self._methods, self._ledger.seed, self._ledger.versions, rows)

    def _own_rows(self, places: Ints, counts: Ints) -> Any:
        """The rows asked for, with conditions and analyses numbered as the caller has them."""
        rows, ledger = self._ledger.rows, self._ledger
        condition = _renumbering(places, len(ledger.conditions))[rows["_condition"]]
        analysis = _renumbering(self._analyses, len(ledger.methods))[rows["_analysis"]]
        kept = (condition >= 0) & (analysis >= 0) & (rows["replicate"] < counts[condition])
        return tidy_rows([rows.assign(_condition=condition, _analysis=analysis)[kept]])

    def _fill(self, missing: Bools, places: Ints) -> None:
        from rich.console import Console
        from rich.progress import MofNCompleteColumn, Progress

        self._ledger.prepare_to_add()
        n_tasks, console = int(missing.any(axis=2).sum()), Console(stderr=True)
        visible = find_spec("ipywidgets") is not None if console.is_jupyter else sys.stderr.isatty()
        shown = visible if self._progress is None else self._progress
        layout = *Progress.get_default_columns(), MofNCompleteColumn()
        batches = run_tasks(
            self._pool,
            self._tasks(missing, places.tolist()),
            n_tasks,
            self._ledger.conditions,
            self._timeout,
        )
        bar = Progress(*layout, console=console, disable=not shown, transient=True)
        with bar, contextlib.closing(batches):
            row = bar.add_task("Results", total=int(missing.sum()))
            for finished in batches:
                self._ledger.add(finished)
                if finished is not None:
                    bar.advance(row, len(finished.columns["pvalue"]))
                    if finished.interrupted:
                        raise KeyboardInterrupt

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
