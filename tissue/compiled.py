"""How hot loops are compiled and spread over threads."""

import contextlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar, cast

import numba
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., object])
Result = TypeVar("Result")

# Below about a millisecond of work, starting threads costs more than it saves.
_NANOSECONDS_WORTH_A_THREAD = 1_000_000
_LEASE_SECONDS = 5.0


def kernel(function: Function) -> Function:
    """Compile a function on first use, cache it on disk, and let it run without the GIL."""
    compiled = numba.njit(nogil=True, error_model="numpy")(function)
    with contextlib.suppress(RuntimeError):  # there is no folder to write to
        compiled.enable_caching()
        _TURNS.kernels.add(compiled)
    return cast(Function, compiled)


class _TurnsAtTheCache(event.Listener):  # type: ignore[misc]
    """Holds a lease from the end of a kernel's compilation until numba has saved it.

    numba numbers a function's files by reading their index, so two workers that save different
    signatures at once can leave one under the other's name.
    """

    def __init__(self) -> None:
        self.kernels: set[object] = set()
        self._held = contextlib.ExitStack()

    def on_start(self, notice: event.Event) -> None:
        pass

    def on_end(self, notice: event.Event) -> None:
        if notice.kind == "numba:compiler_lock":
            self._held.close()
        elif (compiled := notice.data["dispatcher"]) in self.kernels:
            import filelock

            path = f"{compiled.stats.cache_path}/kernels.lease"
            lease = filelock.SoftFileLease(path, lease_duration=_LEASE_SECONDS)
            with contextlib.suppress(OSError):
                self._held.enter_context(lease.acquire(timeout=4 * _LEASE_SECONDS))


_TURNS = _TurnsAtTheCache()
event.register("numba:compile", _TURNS)
event.register("numba:compiler_lock", _TURNS)


def without_openmp() -> contextlib.AbstractContextManager[object]:
    """For scikit-learn, once imported: its threads hang in a forked child, and change last bits."""
    import threadpoolctl

    return cast(
        contextlib.AbstractContextManager[object], threadpoolctl.threadpool_limits(1, "openmp")
    )


def inlined(function: Function) -> Function:
    """Compile a small helper into the kernels that call it."""
    return cast(Function, numba.njit(inline="always", error_model="numpy")(function))


def over_threads(work: Callable[[int, int], Result], n: int, nanoseconds: float) -> list[Result]:
    """Call `work(start, stop)` on consecutive ranges that cover `range(n)`, one for each thread.

    `nanoseconds` is a rough cost of one item. The thread count is numba's, so that
    `numba.set_num_threads`, `NUMBA_NUM_THREADS` and joblib's workers all govern it. Plain
    threads compile several times faster than `prange`, and are safe to enter from other threads.
    """
    useful = min(n, int(n * nanoseconds // _NANOSECONDS_WORTH_A_THREAD))
    threads = min(useful, numba.get_num_threads()) if useful > 1 else 1
    if threads == 1:
        return [work(0, n)]
    edges = [n * i // threads for i in range(threads + 1)]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, edges[:-1], edges[1:]))
