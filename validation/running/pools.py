"""Where batches run: in this process, in local workers, or on a Dask cluster."""

import functools
import math
import os
import sys
import time
from collections.abc import Collection
from concurrent import futures
from pathlib import Path
from typing import Any, Protocol

import joblib
from joblib.externals import loky

from ...tissue import checks
from ...tissue.extras import import_extra
from .parcels import edited_module, pack, run_packed
from .work import Batch, Finished, Work

_THREAD_LIMITS = ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMBA")
_IDLE_SECONDS = 120
_WAIT_SECONDS = 0.5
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
    size = joblib.effective_n_jobs(n_jobs)
    return _Here(work) if n_jobs == 1 and work.timeout is None else _Processes(work, size)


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

    def __init__(self, work: Work, size: int) -> None:
        self.size, self._packed = size, pack(work)
        threads = str(max(joblib.cpu_count() // size, 1))
        names = [f"{library}_NUM_THREADS" for library in _THREAD_LIMITS]
        self._limits = {name: os.environ.get(name, threads) for name in names}
        self._free = _idle.setdefault(tuple(self._limits.items()), [])
        self._busy: dict[Any, Any] = {}
        self._last_sent: dict[Any, float] = {}

    def submit(self, batch: Batch) -> Any:
        while True:
            worker = self._free.pop() if self._free else None
            try:
                if (
                    worker
                    and worker not in self._last_sent
                    and worker.submit(edited_module).result()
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
    shared = True  # a worker has threads, and a queue

    def __init__(self, work: Work, client: Any) -> None:
        self._dask = import_extra("distributed", "dask")
        if not isinstance(client, self._dask.Client):
            raise ValueError(f"client must be a dask.distributed.Client, not {client!r}.")
        threads = client.nthreads()
        shared = [name for name, n in threads.items() if n > 1 or name.startswith("inproc")]
        if work.timeout is not None and shared:
            raise ValueError("timeout= ends a worker, so each must be a process with one thread.")
        # As a task, and not scattered, it can be made again if its workers are lost.
        self._client, self._packed = client, client.submit(bytes, pack(work), pure=False)
        self.size = 1
        self.wait([])

    def submit(self, batch: Batch) -> Any:
        run = functools.partial(run_packed, batch=batch)
        return self._client.submit(run, self._packed, pure=False)

    def wait(self, running: Collection[Any]) -> Collection[Any]:
        # Workers come and go. One batch more than they can take lets an adaptive cluster grow.
        self.size = sum(self._client.nthreads().values()) + 1
        try:
            with self._client.as_current():
                return list(self._dask.wait(list(running), _WAIT_SECONDS, "FIRST_COMPLETED").done)
        except TimeoutError:
            return []

    def result(self, future: Any) -> Finished | None:
        try:
            finished: Finished = future.result()
        except self._dask.KilledWorker:
            return None
        return finished

    def close(self, running: Collection[Any]) -> None:
        self._client.cancel(list(running))


def _run_as_caller(packed: bytes | None, batch: Batch, paths: list[str], folder: str) -> Finished:
    """A worker may be older than the caller's folder and module path."""
    sys.path[:] = paths
    os.chdir(folder)
    _held[:] = [packed or _held[0]]
    return run_packed(_held[0], batch)
