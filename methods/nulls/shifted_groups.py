"""The shift null for labels: is a field higher on one group of cells than on reference cells?"""

import numpy as np

from ...tissue.arrays import Array, Bools, Floats, Ints
from ...tissue.compiled import kernel, over_threads
from .byte_fields import MAX_FIELDS, SHIFTS_AT_ONCE, as_bytes
from .shift_frames import Ground, Moves, ShiftFrame, land

_TILE = 128  # pixels; cells are summed tile by tile, so that the fields they read stay in cache
_LONGEST_RUN = 32768  # 32-bit sums of squared bytes cannot overflow in a run this long


def add_group_moments(
    moments: Floats,
    slots: Ints,
    frame: ShiftFrame,
    fields: Array,
    sources: Ints,
    groups: Ints,
    reference: Bools,
    tests: tuple[Ints, Ints],
    moves: Moves,
) -> None:
    """Add one piece's share to `moments[:, slots]`, unshifted and then under each move.

    Test i sums field `tests[0][i]` over group `tests[1][i]`. Its moments are that sum's excess,
    variance and limits if the group were a random choice from itself and the `reference` groups.
    A field's own group, which `sources` names (or −1), is no reference for it.
    """
    field, centre = tests
    wanted = np.unique(field)
    moving = reference.copy()
    if len(wanted) == 1 and sources[wanted[0]] >= 0:
        moving[sources[wanted[0]]] = False
    moving[centre] = True
    for start in range(0, len(wanted), MAX_FIELDS):
        block = wanted[start : start + MAX_FIELDS]
        chosen = fields if len(block) == fields.shape[1] else fields[:, block]
        records, steps = as_bytes(frame, chosen, moves)
        sums = shifted_sums(frame, records, groups, moving, moves)
        own = np.flatnonzero((field >= block[0]) & (field <= block[-1]))
        lanes = np.searchsorted(block, field[own])
        highest = records["lanes"].max(axis=0)[1:]
        scales = (steps, highest, sources[block])
        _add_moments(sums, *scales, reference, lanes, centre[own], slots[own], moments)


def shifted_sums(
    frame: ShiftFrame, records: Array, groups: Ints, moving: Bools, moves: Moves
) -> Ints:
    """Exact sums of the bytes, and of their squares: (2, 1 + moves, groups, lanes)."""
    steps = frame.steps(moves)
    sums = np.zeros((2, 1 + len(steps), len(moving), records.itemsize), np.int64)
    tiles_across = frame.mask.shape[1] // _TILE + 1
    tiles = frame.rows // _TILE * tiles_across + frame.columns // _TILE
    cells, starts = _sort_into_runs(tiles * len(moving) + groups, moving[groups])
    ground, rows, columns, stay = frame.in_place()
    _accumulate(records, ground, rows, columns, cells, starts, stay, np.zeros(1, np.int64), sums)
    # Shifts that are alike read the same part of the raster, so they are taken together.
    visit = np.lexsort((steps[:, 1], 8 * steps[:, 0] // frame.mask.shape[0]))
    moved = (records, frame.ground(moves), frame.rows, frame.columns, cells, starts)

    def work(i: int, j: int) -> None:
        _accumulate(*moved, steps[visit[i:j]], 1 + visit[i:j], sums)

    over_threads(work, len(steps), 2 * len(cells))
    # A small image has few distinct shifts, and no p-value may be finer than they allow.
    sums[:, 1 + np.flatnonzero(~steps.any(axis=1))] = sums[:, :1]
    return sums


@kernel
def _sort_into_runs(keys: Ints, chosen: Bools) -> tuple[Ints, Ints]:
    """A counting sort. The chosen cells with key k are `cells[starts[k]:starts[k + 1]]`."""
    n_keys = 0
    for key in keys:
        n_keys = max(n_keys, key + 1)
    starts = np.zeros(n_keys + 2, np.int64)
    for i in range(len(keys)):
        starts[keys[i] + 2] += chosen[i]
    for key in range(n_keys):
        starts[key + 2] += starts[key + 1]
    cells = np.empty(starts[-1], np.int64)
    for i in range(len(keys)):
        if chosen[i]:
            cells[starts[keys[i] + 1]] = i
            starts[keys[i] + 1] += 1
    return cells, starts[:-1]


@kernel
def _accumulate(
    records: Array,
    ground: Ground,
    rows: Ints,
    columns: Ints,
    cells: Ints,
    starts: Ints,
    steps: Ints,
    slots: Ints,
    sums: Ints,
) -> None:
    """Gather four cells under a block of shifts, then add them in one long vectorised loop."""
    n_groups = sums.shape[2]
    lanes = sums.shape[3]
    gathered = np.empty(4 * SHIFTS_AT_ONCE, records.dtype)
    values = gathered.view(np.uint8).reshape(4, SHIFTS_AT_ONCE * lanes)
    one, two, three, four = values[0], values[1], values[2], values[3]
    owners = np.empty(SHIFTS_AT_ONCE, np.int32)
    run_sums = np.zeros(SHIFTS_AT_ONCE * lanes, np.int32)
    run_squares = np.zeros(SHIFTS_AT_ONCE * lanes, np.int32)
    for tile in range(0, len(starts) - 1, n_groups):
        for first in range(0, len(steps), SHIFTS_AT_ONCE):
            down = steps[first : first + SHIFTS_AT_ONCE, 0].copy()
            across = steps[first : first + SHIFTS_AT_ONCE, 1].copy()
            for run in range(tile, min(tile + n_groups, len(starts) - 1)):
                for start in range(starts[run], starts[run + 1], _LONGEST_RUN):
                    stop = min(start + _LONGEST_RUN, starts[run + 1])
                    for i in range(start, stop, 4):
                        for member in range(4):
                            if i + member < stop:
                                cell = cells[i + member]
                                land(ground, rows[cell], columns[cell], down, across, owners)
                            else:
                                owners[:] = len(records) - 1
                            for k in range(len(down)):
                                at = np.uint64(member * SHIFTS_AT_ONCE + k)
                                gathered[at] = records[np.uint64(owners[k])]
                        for k in range(len(down) * lanes):
                            p, q = np.int32(one[k]), np.int32(two[k])
                            r, s = np.int32(three[k]), np.int32(four[k])
                            run_sums[k] += p + q + r + s
                            run_squares[k] += p * p + q * q + r * r + s * s
                    group = np.uint64(run - tile)
                    for k in range(len(down)):
                        slot = np.uint64(slots[first + k])
                        for lane in range(lanes):
                            at = np.uint64(k * lanes + lane)
                            sums[0, slot, group, lane] += run_sums[at]
                            sums[1, slot, group, lane] += run_squares[at]
                            run_sums[at] = 0
                            run_squares[at] = 0


@kernel
def _add_moments(
    sums: Ints,
    steps: Floats,
    highest: Array,
    sources: Ints,
    reference: Bools,
    fields: Ints,
    centres: Ints,
    slots: Ints,
    moments: Floats,
) -> None:
    """They add over pieces, as in a Mantel–Haenszel test."""
    n_draws = sums.shape[1]
    compared = np.flatnonzero(reference)
    totals = np.zeros((n_draws, len(steps) + 1, 3), np.int64)
    for draw in range(n_draws):
        for group in compared:
            for lane in range(1, len(steps) + 1):
                counted = group != sources[lane - 1]
                totals[draw, lane, 0] += counted * sums[0, draw, group, 0]
                totals[draw, lane, 1] += counted * sums[0, draw, group, lane]
                totals[draw, lane, 2] += counted * sums[1, draw, group, lane]
    for first in range(0, n_draws, SHIFTS_AT_ONCE):
        for test in range(len(fields)):
            own = np.uint64(fields[test] + 1)
            centre = np.uint64(centres[test])
            slot = np.uint64(slots[test])
            apart = not reference[centre]
            step = steps[fields[test]]
            for k in range(np.uint64(first), np.uint64(min(first + SHIFTS_AT_ONCE, n_draws))):
                marked = sums[0, k, centre, 0]
                seen = sums[0, k, centre, own]
                n = max(totals[k, own, 0] + apart * marked, 1)
                total = totals[k, own, 1] + apart * seen
                mean = total / n
                spread = totals[k, own, 2] + apart * sums[1, k, centre, own] - total * mean
                variance = marked * (n - marked) * spread / (n * max(n - 1, 1))
                moments[0, slot, k] += step * (seen - marked * mean)
                moments[1, slot, k] += step * step * variance
                room = highest[fields[test]] - mean
                moments[2, slot, k] += step * min(marked * mean, (n - marked) * room)
                moments[3, slot, k] += step * min(marked * room, (n - marked) * mean)
