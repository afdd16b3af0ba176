"""Where batches run: in this process, in local workers, or on a Dask cluster."""

import contextlib
import functools
import math
import multiprocessing
import os
import sys
import time
import warnings
from collections.abc import Callable, Collection
from concurrent import futures
from pathlib import Path
from typing import Any, Protocol, TypeVar, cast

import joblib
from joblib.externals import loky

from ...tissue import checks
from ...tissue.extras import import_extra
from .shipping import pack, replaced_module, run_packed
from .work import Batch, Finished, Work

Result = TypeVar("Result")

_THREAD_LIMITS = ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMBA")
_IDLE_SECONDS = 120
_WAIT_SECONDS = 0.5
_SECONDS_WITHOUT_WORKERS = 5
# Workers stay for the next study, which spares their imports. The key is their environment.
_idle: dict[tuple[tuple[str, str], ...], list[Any]] = {}
_held: list[bytes] = []  # in a worker, the work that it was last sent


class Pool(Protocol):
    """Runs up to `size` batches at once. If they are `shared`, one's crash can end others."""

    shared: bool

    @property
    def size(self) -> int: ...

    def submit(self, batch: Batch) -> Any:
        """Start a batch, and return its future."""

    def wait(self, running: Collection[Any]) -> Collection[Any]:
        """The futures that have ended, after a short wait for any to."""

    def result(self, future: Any) -> Finished | None:
        """An ended future's rows, or None if its worker died."""

    def close(self, running: Collection[Any]) -> None:
        """Abandon these futures."""


def open_pool(work: Work, n_jobs: int, client: Any) -> Pool:
    """The pool that the options ask for."""
    if checks.whole("n_jobs", n_jobs, -1) == 0:
        raise ValueError("n_jobs must be -1 (every core) or at least 1, not 0.")
    if client is not None:
        return _Cluster(work, client)
    if n_jobs == 1 and work.timeout is None:
        return _Here(work)
    return _Processes(pack(work.run), joblib.effective_n_jobs(n_jobs))


def in_worker(function: Callable[[Any], Result], argument: Any) -> Result | None:
    """`function(argument)` in a local worker, or None if that dies, as it does at a `deadline`."""
    return cast(Result | None, _in_worker(pack(function), argument))


def _in_worker(packed: bytes, argument: Any) -> Any:
    pool = _Processes(packed, 1)
    try:
        future = pool.submit(argument)
        futures.wait([future])
        return pool.result(future)
    finally:
        pool.close([])


def _beside_dask_worker(packed: bytes, argument: Batch) -> Any:
    """A deadline must not end Dask's own worker: Dask would run the batch again, on another."""
    multiprocessing.current_process().daemon = False  # or else it may have no children
    return _in_worker(packed, argument)


class _Here:
    size, shared = 1, False

    def __init__(self, work: Work) -> None:
        self._work = work

    def submit(self, batch: Batch) -> Any:
        future: futures.Future[Finished] = futures.Future()
        future.set_result(self._work.run(batch))
        return future

    def wait(self, running: Collection[Any]) -> Collection[Any]:
        return list(running)

    def result(self, future: Any) -> Finished | None:
        finished: Finished = future.result()
        return finished

    def close(self, running: Collection[Any]) -> None:
        pass


class _Processes:
    """Each worker has an executor of its own, so that one's death does not end the others."""

    shared = False

    def __init__(self, packed: bytes, size: int) -> None:
        self.size = size
        self._packed = packed
        threads = str(max(joblib.cpu_count() // size, 1))
        names = [f"{library}_NUM_THREADS" for library in _THREAD_LIMITS]
        self._limits = {name: os.environ.get(name, threads) for name in names}
        self._free = _idle.setdefault(tuple(self._limits.items()), [])
        self._busy: dict[Any, Any] = {}
        self._last_sent: dict[Any, float] = {}

    def submit(self, batch: Batch) -> Any:
        while True:
            worker = None
            with contextlib.suppress(IndexError):
                worker = self._free.pop()
            try:
                if (
                    worker
                    and worker not in self._last_sent
                    and worker.submit(replaced_module).result()
                ):
                    worker.shutdown(kill_workers=True)
                    continue
                worker, now = worker or self._new_worker(), time.monotonic()
                # The work can be large, so it is sent again only if the process may have retired.
                has_work = now - self._last_sent.get(worker, -math.inf) < _IDLE_SECONDS / 2
                packed, folder = None if has_work else self._packed, str(Path.cwd())
                future = worker.submit(_run_as_caller, packed, batch, sys.path, folder)
            except loky.BrokenProcessPool:  # it died while idle
                continue
            self._busy[future], self._last_sent[worker] = worker, now
            return future

    def _new_worker(self) -> Any:
        return loky.ProcessPoolExecutor(1, timeout=_IDLE_SECONDS, env=self._limits)

    def wait(self, running: Collection[Any]) -> Collection[Any]:
        return futures.wait(running, _WAIT_SECONDS, futures.FIRST_COMPLETED).done

    def result(self, future: Any) -> Finished | None:
        worker = self._busy.pop(future)
        if isinstance(future.exception(), loky.BrokenProcessPool | SystemExit):
            worker.shutdown(wait=False, kill_workers=True)
            return None
        self._free.append(worker)
        finished: Finished = future.result()
        return finished

    def close(self, running: Collection[Any]) -> None:
        while self._busy:
            self._busy.popitem()[1].shutdown(kill_workers=True)


class _Cluster:
    def __init__(self, work: Work, client: Any) -> None:
        self._dask = import_extra("distributed", "dask")
        if not isinstance(client, self._dask.Client):
            raise ValueError(f"client must be a dask.distributed.Client, not {client!r}.")
        self._client = client
        self._run = run_packed if work.timeout is None else _beside_dask_worker
        # A worker has threads, and a queue.
        self.shared = work.timeout is None
        # As a task, and not scattered, it can be made again if its workers are lost.
        self._packed = client.submit(bytes, pack(work.run), pure=False)
        self._next_notice = time.monotonic() + _SECONDS_WITHOUT_WORKERS
        self._count_workers()

    def submit(self, batch: Batch) -> Any:
        run = functools.partial(self._run, argument=batch)
        return self._client.submit(run, self._packed, pure=False)

    def wait(self, running: Collection[Any]) -> Collection[Any]:
        self._count_workers()
        try:
            with self._client.as_current():
                return list(self._dask.wait(list(running), _WAIT_SECONDS, "FIRST_COMPLETED").done)
        except TimeoutError:
            return []

    def _count_workers(self) -> None:
        """Workers come and go. One batch more than they can take lets an adaptive cluster grow."""
        self.size = sum(self._client.nthreads().values()) + 1
        if self.size > 1:
            self._next_notice = time.monotonic() + _SECONDS_WITHOUT_WORKERS
        elif time.monotonic() > self._next_notice:
            self._next_notice = math.inf
            warnings.warn(
                f"The cluster has no workers (at {time.strftime('%H:%M:%S')}), so the study is "
                "waiting for one. Start some, or interrupt it.",
                stacklevel=2,
            )

    def result(self, future: Any) -> Finished | None:
        try:
            finished: Finished = future.result()
        except self._dask.KilledWorker:
            return None
        return finished

    def close(self, running: Collection[Any]) -> None:
        self._client.cancel(list(running))


def _run_as_caller(packed: bytes | None, batch: Batch, paths: list[str], folder: str) -> Any:
    """A worker may be older than the caller's folder and module path."""
    sys.path[:] = paths
    os.chdir(folder)
    _held[:] = [packed or _held[0]]
    return run_packed(_held[0], batch)
