"""How hot loops are compiled and spread over threads."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., object])
Result = TypeVar("Result")

# Below about a millisecond of work, starting threads costs more than it saves.
_NANOSECONDS_WORTH_A_THREAD = 1_000_000


def kernel(function: Function) -> Function:
    """Compile a function on first use, cache it on disk, and let it run without the GIL."""
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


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
