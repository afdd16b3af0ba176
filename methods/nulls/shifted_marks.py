"""The shift null for continuous marks: are cells' values correlated with a smooth field?"""

import numpy as np
from scipy import ndimage

from ...tissue.arrays import Array, Floats, Ints
from ...tissue.compiled import kernel, over_threads
from .shift_frames import ShiftFrame, as_records

_SHIFTS_AT_ONCE = 64
_LONGEST_RUN = 256  # 32-bit sums of marks times bytes cannot overflow in a run this long


def nearest_value_fields(frame: ShiftFrame, members: Ints, values: Floats) -> Array:
    """Bytes for `shifted_covariances`: on each pixel, the values (columns) of its nearest member.

    `values` must lie between 0 and 1.
    """
    height, width = frame.mask.shape
    pixels, place = np.unique(
        frame.rows[members] * width + frame.columns[members], return_inverse=True
    )
    totals = np.zeros((len(pixels), values.shape[1]), np.int64)
    for column, own in enumerate(values.T):
        totals[:, column] = np.bincount(place, np.rint(255 * own))
    owner = np.full(height * width, -1)
    owner[pixels] = np.arange(len(pixels))
    owner = owner.reshape(height, width)
    nearest = ndimage.distance_transform_edt(owner < 0, return_distances=False, return_indices=True)
    means = (totals // np.bincount(place)[:, None]).astype(np.uint8)
    fields = frame.blank_fields(values.shape[1])
    fields[:, :width, 0] = frame.mask
    fields[:, :width, 1 : 1 + values.shape[1]] = means[owner[*nearest]] * frame.mask[..., None]
    return fields


def shifted_covariances(
    frame: ShiftFrame, fields: Array, n_fields: int, members: Ints, marks: Floats, shifts: Floats
) -> Floats:
    """Σ (mark − mean)(field − mean) over the members that land on tissue, and its variance if the
    marks were shuffled. The shape is (2, marks, fields, 1 + shifts); no shift comes first.

    `marks` (members × marks) must be whole numbers within ±2¹⁵, which makes every sum exact.
    """
    steps, lanes = frame.steps(shifts), fields.shape[-1]
    offsets, places = steps[:, 0] * frame.stride + steps[:, 1], frame.places[members]
    pixels, whole = as_records(fields), np.ones((len(marks), 1 + marks.shape[1]), np.int32)
    whole[:, 1:] = marks
    # For each shift, sums over members of 1 and of each mark times each lane, and of squares.
    sums = np.zeros((len(offsets), whole.shape[1], lanes))
    field_squares, mark_squares = np.zeros((len(offsets), lanes)), np.zeros(sums.shape[:2])

    def work(i: int, j: int) -> None:
        _add(pixels, places, whole, offsets[i:j], sums[i:j], field_squares[i:j], mark_squares[i:j])

    over_threads(work, len(offsets), whole.size * lanes / 10)
    sums, field_squares = (
        sums[..., : 1 + n_fields].swapaxes(0, 1),
        field_squares[:, 1 : 1 + n_fields],
    )
    n, field_sum, mark_sum = np.maximum(sums[0, :, :1], 1), sums[0, :, 1:], sums[1:, :, :1]
    field_spread = field_squares - field_sum**2 / n
    mark_spread = mark_squares.T[1:, :, None] - mark_sum * (mark_sum / n)
    covariance = sums[1:, :, 1:] - mark_sum * field_sum / n
    variance = mark_spread * field_spread / np.maximum(n - 1, 1)
    return np.stack([covariance, variance]).swapaxes(2, 3)


@kernel
def _add(
    pixels: Array,
    places: Ints,
    marks: Array,
    offsets: Ints,
    sums: Floats,
    field_squares: Floats,
    mark_squares: Floats,
) -> None:
    """Gather a member's pixels under a block of shifts, then add them in long vectorised loops."""
    n_marks, lanes, empty = sums.shape[1], sums.shape[2], np.uint64(len(pixels) - 1)
    gathered = np.empty(_SHIFTS_AT_ONCE, pixels.dtype)
    values, on_tissue = gathered.view(np.uint8), np.zeros(_SHIFTS_AT_ONCE)
    run = np.zeros((n_marks + 1, _SHIFTS_AT_ONCE * lanes), np.int32)
    for first in range(0, len(offsets), _SHIFTS_AT_ONCE):
        block = offsets[first : first + _SHIFTS_AT_ONCE]
        squares = np.zeros((n_marks, _SHIFTS_AT_ONCE))
        for start in range(0, len(places), _LONGEST_RUN):
            for i in range(start, min(start + _LONGEST_RUN, len(places))):
                for k in range(len(block)):
                    gathered[k] = pixels[min(np.uint64(places[i] + block[k]), empty)]
                for k in range(len(block)):
                    on_tissue[k] = values[np.uint64(k * lanes)]
                for k in range(len(values)):
                    run[n_marks, k] += np.int32(values[k]) * np.int32(values[k])
                for m in range(n_marks):
                    mark, square = marks[i, m], float(marks[i, m]) ** 2
                    for k in range(len(values)):
                        run[m, k] += mark * np.int32(values[k])
                    for k in range(_SHIFTS_AT_ONCE):
                        squares[m, k] += square * on_tissue[k]
            for k in range(len(block)):
                for lane in range(lanes):
                    field_squares[first + k, lane] += run[n_marks, k * lanes + lane]
                    for m in range(n_marks):
                        sums[first + k, m, lane] += run[m, k * lanes + lane]
            run[:] = 0
        for k in range(len(block)):
            for m in range(n_marks):
                mark_squares[first + k, m] = squares[m, k]


def z_scores(moments: Floats) -> Floats:
    """Scores from `shifted_covariances`, perhaps summed over pieces; 0 where nothing varies."""
    covariance, variance = moments
    return np.asarray(covariance / np.sqrt(np.where(variance > 0, variance, np.inf)))


def whole_marks(values: Floats) -> Floats:
    """Each column centred and rounded to whole numbers within ±2¹⁵. NaN becomes the mean, 0."""
    known = ~np.isnan(values)
    centre = np.where(known, values, 0).sum(axis=0) / np.maximum(known.sum(axis=0), 1)
    centred = np.where(known, values - centre, 0)
    largest = np.abs(centred).max(axis=0)
    constant = largest <= 1e-12 * np.abs(centre)
    return np.asarray(np.rint(centred * (2**15 - np.pi) / np.where(constant, np.inf, largest)))
