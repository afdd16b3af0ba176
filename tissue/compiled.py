"""How hot loops are compiled and spread over threads."""

import contextlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar, cast

import numba
from numba.core.caching import FunctionCache

Function = TypeVar("Function", bound=Callable[..., object])
Result = TypeVar("Result")

# Below about a millisecond of work, starting threads costs more than it saves.
_NANOSECONDS_WORTH_A_THREAD = 1_000_000


def kernel(function: Function) -> Function:
    """Compile a function on first use, cache it on disk, and let it run without the GIL."""
    compiled = numba.njit(nogil=True, error_model="numpy")(function)
    with contextlib.suppress(RuntimeError):  # there is no folder to write to
        compiled._cache = _SharedCache(function)
    return cast(Function, compiled)


class _SharedCache(FunctionCache):  # type: ignore[misc]
    """numba numbers a function's files by reading their index, so two workers that save different
    signatures at once can leave one under the other's name."""

    def save_overload(self, signature: object, compiled: object) -> None:
        import filelock

        with contextlib.suppress(OSError), filelock.FileLock(f"{self.cache_path}/kernels.lock", 60):
            super().save_overload(signature, compiled)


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
