"""The shift null for continuous marks: are cells' values correlated with a field?"""

import numpy as np

from ...tissue.arrays import Array, Floats, Ints
from ...tissue.compiled import kernel, over_threads
from .byte_fields import SHIFTS_AT_ONCE, as_bytes
from .shift_frames import Ground, Moves, ShiftFrame, land

_LONGEST_RUN = 256  # 32-bit sums of marks times bytes cannot overflow in a run this long


def mark_moments(
    frame: ShiftFrame, fields: Array, members: Ints, marks: Floats, moves: Moves
) -> Floats:
    """Moments (4, marks, fields, 1 + moves), unshifted and then under each move.

    They are Σ (mark − mean)(field − mean) over the members that land on tissue, its variance if
    the marks were shuffled, and no limits.
    `marks` is members × marks, and a NaN counts as the mean.
    """
    records, field_steps = as_bytes(frame, fields, moves)
    marks = centred(marks)
    if moves.detrended:
        trends = centred(frame.trends[:, members].T)
        marks = marks - trends @ np.linalg.lstsq(trends, marks, rcond=1e-6)[0]
    # Whole numbers within ±2¹⁵ make every sum exact.
    mark_steps = np.maximum(np.abs(marks).max(axis=0), 1e-9) / (2**15 - np.pi)
    whole = np.ones((len(marks), 1 + marks.shape[1]), np.int32)
    whole[:, 1:] = np.rint(marks / mark_steps)

    steps = frame.steps(moves)
    # For each shift: 1 and each mark, times each lane; then a row for the lanes' squares.
    sums = np.zeros((1 + len(steps), whole.shape[1] + 1, records.itemsize))
    mark_squares = np.zeros((1 + len(steps), whole.shape[1]))
    ground, rows, columns, stay = frame.in_place()
    _add(records, ground, rows[members], columns[members], whole, stay, sums[:1], mark_squares[:1])
    moved = (records, frame.ground(moves), frame.rows[members], frame.columns[members], whole)

    def work(i: int, j: int) -> None:
        _add(*moved, steps[i:j], sums[1 + i : 1 + j], mark_squares[1 + i : 1 + j])

    over_threads(work, len(steps), whole.size * records.itemsize / 10)
    unmoved = 1 + np.flatnonzero(~steps.any(axis=1))
    sums[unmoved] = sums[0]
    mark_squares[unmoved] = mark_squares[0]

    sums = sums[..., : 1 + len(field_steps)].transpose(1, 2, 0)
    n = np.maximum(sums[0, 0], 1)
    field_sum = sums[0, 1:]
    mark_sum = sums[1:-1, :1]
    field_spread = sums[-1, 1:] - field_sum**2 / n
    mark_spread = mark_squares.T[1:, None] - mark_sum * (mark_sum / n)
    units = np.outer(mark_steps, field_steps)[..., None]
    covariance = units * (sums[1:-1, 1:] - mark_sum * field_sum / n)
    variance = units**2 * mark_spread * field_spread / np.maximum(n - 1, 1)
    return np.stack([covariance, variance, *np.zeros((2, *variance.shape))])


def centred(values: Floats) -> Floats:
    """Each column less its mean, with 0 for NaN. A constant column is exactly 0."""
    known = ~np.isnan(values)
    centre = np.where(known, values, 0).sum(axis=0) / np.maximum(known.sum(axis=0), 1)
    rest = np.where(known, values - centre, 0)
    return np.asarray(rest * (np.abs(rest).max(axis=0) > 1e-12 * np.abs(centre)))


@kernel
def _add(
    records: Array,
    ground: Ground,
    rows: Ints,
    columns: Ints,
    marks: Array,
    steps: Ints,
    sums: Floats,
    mark_squares: Floats,
) -> None:
    """Gather what a member reads under a block of shifts, then add it in long vectorised loops."""
    n_marks = marks.shape[1]
    lanes = sums.shape[2]
    gathered = np.empty(SHIFTS_AT_ONCE, records.dtype)
    values = gathered.view(np.uint8)
    owners = np.empty(SHIFTS_AT_ONCE, np.int32)
    on_tissue = np.zeros(SHIFTS_AT_ONCE)
    run = np.zeros((n_marks + 1, SHIFTS_AT_ONCE * lanes), np.int32)
    for first in range(0, len(steps), SHIFTS_AT_ONCE):
        down = steps[first : first + SHIFTS_AT_ONCE, 0].copy()
        across = steps[first : first + SHIFTS_AT_ONCE, 1].copy()
        squares = np.zeros((n_marks, SHIFTS_AT_ONCE))
        for start in range(0, len(rows), _LONGEST_RUN):
            for i in range(start, min(start + _LONGEST_RUN, len(rows))):
                land(ground, rows[i], columns[i], down, across, owners)
                for k in range(len(down)):
                    gathered[k] = records[np.uint64(owners[k])]
                    on_tissue[k] = owners[k] != len(records) - 1
                for k in range(len(down) * lanes):
                    run[n_marks, k] += np.int32(values[k]) * np.int32(values[k])
                for m in range(n_marks):
                    mark = marks[i, m]
                    square = float(mark) ** 2
                    for k in range(len(down) * lanes):
                        run[m, k] += mark * np.int32(values[k])
                    for k in range(len(down)):
                        squares[m, k] += square * on_tissue[k]
            for k in range(len(down)):
                for m in range(n_marks + 1):
                    for lane in range(lanes):
                        sums[first + k, m, lane] += run[m, k * lanes + lane]
            run[:] = 0
        for k in range(len(down)):
            for m in range(n_marks):
                mark_squares[first + k, m] = squares[m, k]
