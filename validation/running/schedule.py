"""Feeding tasks to a pool, in batches of about half a second."""

import collections
import itertools
import math
import time
from collections.abc import Generator, Iterator, Sequence
from typing import Any

from ..conditions import Condition
from .pools import Pool
from .work import BATCH_SECONDS, Batch, Finished, Task

_LARGEST_BATCH = 10_000
_GROWTH = 4


def run_tasks(
    pool: Pool,
    tasks: Iterator[Task],
    n_tasks: int,
    conditions: Sequence[Condition],
    timeout: float | None,
) -> Generator[Finished | None, None, None]:
    """Each batch's rows as they come, and None whenever a wait brings nothing.

    What a dead worker held is run again, an analysis at a time. One that ends a worker a second
    time is recorded as a failure.
    """
    running: dict[Any, tuple[Batch, float]] = {}
    suspects: collections.deque[Task] = collections.deque()
    returned: collections.deque[Task] = collections.deque()
    size = 1

    def next_batch() -> Batch:
        if suspects:
            chosen, suspect = [suspects.popleft()], True
        else:
            # Batches shrink towards the end, so that the workers finish together.
            n = min(size, math.ceil(n_tasks / (2 * pool.size - 1)))
            chosen, suspect = [returned.popleft() for _ in range(min(n, len(returned)))], False
            chosen += itertools.islice(tasks, n - len(chosen))
        return Batch(chosen, {t.condition: conditions[t.condition] for t in chosen}, suspect)

    def has_room() -> bool:
        """Where a crash can end other batches, a suspect runs alone."""
        alone = pool.shared and (suspects or any(batch.suspect for batch, _ in running.values()))
        return len(running) < (1 if alone else pool.size)

    try:
        while n_tasks or suspects or running:
            while (n_tasks or suspects) and has_room():
                batch = next_batch()
                n_tasks -= 0 if batch.suspect else len(batch.tasks)
                running[pool.submit(batch)] = batch, time.monotonic()
            for future in pool.wait(running):
                (batch, start), finished = running.pop(future), pool.result(future)
                if finished is not None:
                    returned += batch.tasks[finished.n_tasks :]
                    n_tasks += len(batch.tasks) - finished.n_tasks
                    fits = finished.n_tasks * BATCH_SECONDS / 2 / max(finished.seconds, 1e-6)
                    size = int(max(1, min(fits, _GROWTH * size, _LARGEST_BATCH)))
                    yield finished
                elif batch.suspect:
                    yield _lost(batch, time.monotonic() - start, timeout)
                else:
                    suspects += [t._replace(analyses=(a,)) for t in batch.tasks for a in t.analyses]
            yield None
    finally:
        pool.close(running)


def _lost(batch: Batch, seconds: float, timeout: float | None) -> Finished:
    late = timeout is not None and seconds >= timeout
    cause = f"timed out after {timeout:g} s, or crashed" if late else "crashed"
    return Finished.of(batch.tasks, [{"pvalue": math.nan, "error": f"The worker {cause}."}])
