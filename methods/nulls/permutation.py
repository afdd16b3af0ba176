"""Random relabelling inside kernels. Each seed gives its own stream, whatever the thread."""

import numpy as np

from ...tissue.arrays import Array
from ...tissue.compiled import inlined

SUBSETS_AT_ONCE = 64


def draw_seeds(n: int, rng: np.random.Generator) -> Array:
    """Starting states for n streams."""
    return rng.integers(0, 1 << 64, n, dtype=np.uint64)


@inlined
def random_below(state: Array, n: int) -> np.uint64:
    """A random integer below n (under 2³²) by SplitMix64. `state` is an array of one seed."""
    state[0] += np.uint64(0x9E3779B97F4A7C15)
    z = state[0]
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    high, low, size = z >> np.uint64(32), z & np.uint64(0xFFFFFFFF), np.uint64(n)
    return np.uint64((high * size + ((low * size) >> np.uint64(32))) >> np.uint64(32))


@inlined
def random_subsets(bits: Array, size: int, state: Array) -> None:
    """Draw 64 subsets of `size` items by Floyd's method: bit k says an item is in subset k."""
    bits[:] = 0
    for last in range(len(bits) - size, len(bits)):
        for subset in range(SUBSETS_AT_ONCE):
            bit = np.uint64(1) << np.uint64(subset)
            item = random_below(state, last + 1)
            bits[np.uint64(last) if bits[item] & bit else item] |= bit


@inlined
def shuffle(values: Array, state: Array) -> None:
    """Put values in a uniformly random order, in place."""
    for last in range(len(values) - 1, 0, -1):
        i, j = np.uint64(last), random_below(state, last + 1)
        values[i], values[j] = values[j], values[i]
