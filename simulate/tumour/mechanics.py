"""Movement: springs between cells, chemotaxis and random motion.

Repulsion is stiff, so it is worked out in every step. Neighbours, adhesion and chemotaxis change
slowly, and are held for the few steps of one update.
"""

import math
from typing import Any

import numpy as np

from ...tissue.arrays import Array, Floats, Ints
from ...tissue.compiled import inlined, kernel
from .chemicals import CSF, CXCL12, EGF, read
from .parameters import SIDE, TumourParameters
from .state import MACROPHAGE, NECROTIC

_REACH = 1.5
_BINS = int(SIDE / _REACH) + 3  # with an empty ring
_TABLE = 2048  # entries in a unit of squared distance
# Farther pairs will not meet within an update, unless one is a macrophage.
_SOON_TOUCHING = np.uint64(1.1**2 * _TABLE)

_DISTANCES = np.sqrt((np.arange(int(_REACH**2 * _TABLE) + 2) + 0.5) / _TABLE)
# Force over distance, for two living cells.
_REPULSION = np.minimum(np.log(_DISTANCES), 0) / _DISTANCES
_ADHESION = np.maximum(_DISTANCES - 1, 0) * np.exp(-5 * (_DISTANCES - 1)) / _DISTANCES
# Also whether two cells count towards each other's crowding, and the distance that they add.
_SPRINGS = np.column_stack([_ADHESION, _DISTANCES < 1, _DISTANCES * (_DISTANCES < 1)])

# One cache line for all that a pair of cells touches. Forces are in units of the stiffness.
_BODY = np.dtype(
    [
        (name, np.float64)
        for name in ["x", "y", "push_x", "push_y", "drift_x", "drift_y", "touching", "distances"]
    ]
)
_PAIR = np.dtype([("i", np.uint32), ("j", np.uint32)])


@kernel
def move(cells: Array, fields: Floats, given: TumourParameters, rng: np.random.Generator) -> None:
    """Record each cell's relative area, and then move them all for one update."""
    order, bins, bin_starts = _sort_by_bin(cells)
    n = len(order)
    bodies, kinds, sizes = np.zeros(n, _BODY), np.empty(n, np.uint8), np.empty(n)
    walkers, n_walkers = np.empty(n + 1, np.int64), 0
    for i in range(n):
        cell, body = cells[order[i]], bodies[i]
        body["x"], body["y"], kinds[i], sizes[i] = cell["x"], cell["y"], cell["kind"], cell["size"]
        if cell["kind"] == MACROPHAGE:
            walkers[n_walkers] = i
            n_walkers += 1
            _climb(
                body, fields, CSF, given.chi_csf * (1 - cell["phenotype"]) / given.stiffness, True
            )
            _climb(
                body, fields, CXCL12, given.chi_cxcl12 * cell["phenotype"] / given.stiffness, True
            )
        elif cell["follows_egf"]:
            _climb(body, fields, EGF, given.chi_egf / given.stiffness, False)
    walkers = walkers[:n_walkers]
    starts, partners = _pairs(bodies, bins, bin_starts)
    sticky = _sticky_pairs(bodies, kinds, bins, bin_starts, walkers, starts, partners)
    areas, close, dead = _slow_forces(bodies, kinds, sizes, starts, partners, sticky)

    jolt, stride = math.sqrt(2 * given.macrophage_diffusion * given.dt), given.dt * given.stiffness
    for _ in range(given.steps_per_update):
        _repel(bodies, sizes, close, dead)
        for walker in walkers:
            bodies[walker]["x"] += jolt * rng.standard_normal()
            bodies[walker]["y"] += jolt * rng.standard_normal()
        for body in bodies:
            body["x"] = min(max(body["x"] + stride * (body["drift_x"] + body["push_x"]), 0.0), SIDE)
            body["y"] = min(max(body["y"] + stride * (body["drift_y"] + body["push_y"]), 0.0), SIDE)
            body["push_x"] = body["push_y"] = 0.0
    for i in range(n):
        cell = cells[order[i]]
        cell["x"], cell["y"], cell["area"] = bodies[i]["x"], bodies[i]["y"], areas[i]


@inlined
def _climb(body: Any, fields: Floats, field: int, speed: float, normalised: bool) -> None:
    if speed:
        _, slope_x, slope_y = read(fields, field, body["x"], body["y"])
        length = max(math.hypot(slope_x, slope_y), 1e-300) if normalised else 1.0
        body["drift_x"] += speed * (slope_x / length)
        body["drift_y"] += speed * (slope_y / length)


@kernel
def _sort_by_bin(cells: Array) -> tuple[Ints, Ints, Ints]:
    own, starts = np.empty(len(cells), np.int64), np.zeros(_BINS**2 + 2, np.int64)
    for i in range(len(cells)):
        own[i] = (
            (1 + int(cells[i]["y"] * (1 / _REACH))) * _BINS + 1 + int(cells[i]["x"] * (1 / _REACH))
        )
        starts[np.uint64(own[i] + 2)] += 1
    for k in range(1, len(starts)):
        starts[k] += starts[k - 1]
    order, bins = np.empty(len(cells), np.int64), np.empty(len(cells), np.int64)
    for i in range(len(cells)):
        place = np.uint64(starts[np.uint64(own[i] + 1)])
        order[place], bins[place] = i, own[i]
        starts[np.uint64(own[i] + 1)] += 1
    return order, bins, starts


@inlined
def _gather(
    bodies: Array, x: float, y: float, first: int, stop: int, found: Array, count: int
) -> int:
    for j in range(first, stop):
        found[np.uint64(count)] = j
        count += (bodies[np.uint64(j)]["x"] - x) ** 2 + (
            bodies[np.uint64(j)]["y"] - y
        ) ** 2 < _REACH**2
    return count


@kernel
def _pairs(bodies: Array, bins: Ints, bin_starts: Ints) -> tuple[Ints, Array]:
    """Each pair in reach once: cell i's later partners are `partners[starts[i]:starts[i + 1]]`."""
    most = 1
    for k in range(_BINS**2 - _BINS - 2):
        around = (
            bin_starts[k + 2]
            - bin_starts[k]
            + bin_starts[k + _BINS + 2]
            - bin_starts[k + _BINS - 1]
        )
        most += (bin_starts[k + 1] - bin_starts[k]) * around
    starts, partners, count = np.zeros(len(bodies) + 1, np.int64), np.empty(most, np.uint32), 0
    for i in range(len(bodies)):
        x, y, above = bodies[i]["x"], bodies[i]["y"], bins[i] + _BINS
        count = _gather(bodies, x, y, i + 1, bin_starts[bins[i] + 2], partners, count)
        count = _gather(bodies, x, y, bin_starts[above - 1], bin_starts[above + 2], partners, count)
        starts[i + 1] = count
    return starts, partners[:count]


@kernel
def _sticky_pairs(
    bodies: Array,
    kinds: Array,
    bins: Ints,
    bin_starts: Ints,
    macrophages: Ints,
    starts: Ints,
    partners: Array,
) -> Array:
    """1 for each pair, unless both are macrophages or a third cell in reach of both is one."""
    sticky, found = np.ones(len(partners), np.uint8), np.empty(len(bodies) + 1, np.uint32)
    far = np.ones(len(bodies), np.uint8)
    for m in macrophages:
        for pair in range(starts[m], starts[m + 1]):
            sticky[pair] &= kinds[partners[pair]] != MACROPHAGE
        count = 0
        for middle in range(bins[m] - _BINS, bins[m] + _BINS + 1, _BINS):
            first, stop = bin_starts[middle - 1], bin_starts[middle + 2]
            count = _gather(bodies, bodies[m]["x"], bodies[m]["y"], first, stop, found, count)
        for k in range(count):
            far[found[k]] = found[k] == m
        for k in range(count):
            if found[k] != m:
                for pair in range(starts[found[k]], starts[found[k] + 1]):
                    sticky[np.uint64(pair)] &= far[partners[np.uint64(pair)]]
        for k in range(count):
            far[found[k]] = 1
    return sticky


@kernel
def _slow_forces(
    bodies: Array, kinds: Array, sizes: Floats, starts: Ints, partners: Array, sticky: Array
) -> tuple[Floats, Array, Array]:
    """Add adhesion to the drift. Return areas, and the living and the dead pairs that may repel."""
    areas = np.empty(len(bodies))
    close, dead = np.empty(len(partners) + 1, _PAIR), np.empty(len(partners), _PAIR)
    n_close = n_dead = 0
    for i in range(len(bodies)):
        own, kind = bodies[i], kinds[i]
        x, y, count, total = own["x"], own["y"], own["touching"], own["distances"]
        pull_x = pull_y = 0.0
        for pair in range(starts[i], starts[i + 1]):
            j = partners[np.uint64(pair)]
            other = bodies[j]
            dx, dy = other["x"] - x, other["y"] - y
            entry = np.uint64(int((dx * dx + dy * dy) * _TABLE))
            pull, within, distance = _SPRINGS[entry, 0], _SPRINGS[entry, 1], _SPRINGS[entry, 2]
            pull *= sticky[np.uint64(pair)]
            if max(kind, kinds[j]) == NECROTIC:
                stretch = max(_DISTANCES[entry] - (sizes[i] + sizes[j]) / 2, 0.0)
                pull = sizes[i] * sizes[j] * stretch * math.exp(-5 * stretch) / _DISTANCES[entry]
                dead[n_dead]["i"], dead[n_dead]["j"] = i, j
                n_dead += 1
            else:
                close[np.uint64(n_close)]["i"], close[np.uint64(n_close)]["j"] = i, j
                n_close += (entry < _SOON_TOUCHING) | (max(kind, kinds[j]) == MACROPHAGE)
            pull_x, pull_y = pull_x + pull * dx, pull_y + pull * dy
            count, total = count + within, total + distance
            other["drift_x"] -= pull * dx
            other["drift_y"] -= pull * dy
            other["touching"] += within
            other["distances"] += distance
        own["drift_x"] += pull_x
        own["drift_y"] += pull_y
        areas[i] = ((total + max(6 - count, 0.0)) / max(count, 6.0)) ** 2
    return areas, close[:n_close], dead[:n_dead]


@kernel
def _repel(bodies: Array, sizes: Floats, close: Array, dead: Array) -> None:
    # Far-apart stretches of the list take turns, so that no sum waits on the one before.
    part = len(close) // 4
    for first in range(part):
        for turn in range(4):
            _repel_living(bodies, close[np.uint64(first + turn * part)])
    for pair in close[4 * part :]:
        _repel_living(bodies, pair)
    for pair in dead:
        one, other = bodies[pair["i"]], bodies[pair["j"]]
        dx, dy = other["x"] - one["x"], other["y"] - one["y"]
        distance = max(math.sqrt(dx * dx + dy * dy), _DISTANCES[0])
        stretch = distance - (sizes[pair["i"]] + sizes[pair["j"]]) / 2
        if stretch < 0:
            _push_apart(one, other, dx, dy, math.log(1 + stretch) / distance)


@inlined
def _repel_living(bodies: Array, pair: Any) -> None:
    one, other = bodies[pair["i"]], bodies[pair["j"]]
    dx, dy = other["x"] - one["x"], other["y"] - one["y"]
    entry = min(int((dx * dx + dy * dy) * _TABLE), _TABLE)
    _push_apart(one, other, dx, dy, _REPULSION[np.uint64(entry)])


@inlined
def _push_apart(one: Any, other: Any, dx: float, dy: float, factor: float) -> None:
    one["push_x"] += factor * dx
    one["push_y"] += factor * dy
    other["push_x"] -= factor * dx
    other["push_y"] -= factor * dy
