"""What a worker does with a batch of replicates."""

import contextlib
import copy
import faulthandler
import math
import os
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...tissue.arrays import Array
from ..conditions import Condition, condition_key, stream
from ..outcomes import Outcome, failure, read_outcome

BATCH_SECONDS = 1.0


class Task(NamedTuple):
    """One replicate of a condition, with the analyses that it lacks, by their stored numbers."""

    condition: int
    replicate: int
    analyses: tuple[int, ...]


@dataclass(frozen=True)
class Batch:
    """Tasks with their conditions' values. A `suspect` was on a worker that died."""

    tasks: list[Task]
    conditions: Mapping[int, Condition]
    suspect: bool = False


@dataclass(frozen=True)
class Finished:
    """The rows of a batch's first `n_tasks`, by column."""

    columns: dict[str, Array]
    n_tasks: int
    seconds: float = 0.0
    interrupted: bool = False

    @classmethod
    def of(cls, tasks: list[Task], rows: list[Outcome], *rest: Any) -> "Finished":
        """`rows` has an outcome for each analysis of each task."""
        keys = [(task.condition, each, task.replicate) for task in tasks for each in task.analyses]
        places = np.array(keys, np.int64).reshape(-1, 3).T
        columns = dict(zip(("_condition", "_analysis", "replicate"), places, strict=True))
        for name in {"pvalue", "error"}.union(*rows):
            values = [row.get(name, math.nan) for row in rows]
            columns[name] = np.array(values, object if name == "error" else float)
        return cls(columns, len(tasks), *rest)


@dataclass(frozen=True)
class Work:
    """All that a worker needs to know of a study."""

    generate: Callable[..., Any]
    analyses: Mapping[int, Callable[..., Any]]
    seed: int
    timeout: float | None

    def run(self, batch: Batch) -> Finished:
        """Hand back what is done after about a second, so that it can be stored."""
        keys = {place: condition_key(values) for place, values in batch.conditions.items()}
        start, n_done, interrupted = time.monotonic(), 0, False
        rows: list[Outcome] = []
        n_rows = 0
        try:
            for task in batch.tasks:
                rows += self._replicate(
                    task, batch.conditions[task.condition], keys[task.condition]
                )
                n_done, n_rows = n_done + 1, len(rows)
                if time.monotonic() - start > BATCH_SECONDS:
                    break
        except KeyboardInterrupt:
            interrupted = True
        seconds = time.monotonic() - start
        return Finished.of(batch.tasks[:n_done], rows[:n_rows], seconds, interrupted)

    def _replicate(self, task: Task, condition: Condition, key: int) -> list[Outcome]:
        try:
            with deadline(self.timeout):
                data = self.generate(rng=stream(self.seed, key, task.replicate, False), **condition)
        except Exception as error:
            return [failure(error, "In generate, ")] * len(task.analyses)
        rows = []
        for place in task.analyses:
            try:
                # One analysis must not change what the next one sees. Cells need no copy.
                own = data if place == task.analyses[-1] else copy.deepcopy(data)
                with deadline(self.timeout):
                    rng = stream(self.seed, key, task.replicate, True)
                    rows.append(read_outcome(self.analyses[place](own, rng=rng)))
            except Exception as error:
                rows.append(failure(error))
        return rows


def deadline(seconds: float | None) -> contextlib.AbstractContextManager[None]:
    """End this process if the block runs too long. Unlike a signal, it stops compiled code too."""
    return contextlib.nullcontext() if seconds is None else _exit_after(seconds)


@contextlib.contextmanager
def _exit_after(seconds: float) -> Iterator[None]:
    with Path(os.devnull).open("w") as nowhere:
        faulthandler.dump_traceback_later(seconds, exit=True, file=nowhere)
        try:
            yield
        finally:
            faulthandler.cancel_dump_traceback_later()
