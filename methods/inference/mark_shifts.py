"""The shift null for continuous marks: are cells' values correlated with a smooth field?"""

import numpy as np
from scipy import ndimage

from ...tissue.arrays import Array, Floats, Ints
from ...tissue.compiled import kernel, over_threads
from .shifts import ShiftFrame

_GATHERED_AT_ONCE = 1 << 17  # stays in cache


def nearest_value_fields(frame: ShiftFrame, members: Ints, values: Floats) -> Array:
    """Bytes for `shifted_covariances`: on each pixel, the values (columns) of its nearest member.

    `values` must lie between 0 and 1.
    """
    height, width = frame.mask.shape
    pixels, place = np.unique(
        frame.rows[members] * width + frame.columns[members], return_inverse=True
    )
    totals = np.zeros((len(pixels), values.shape[1]), np.int64)
    np.add.at(totals, place, np.rint(255 * values).astype(np.int64))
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

    `marks` (members × marks) must be whole numbers up to about 2¹⁵, which makes every sum exact
    and so independent of BLAS's threads.
    """
    steps, lanes, n_marks = frame.steps(shifts), fields.shape[-1], marks.shape[1]
    offsets, places = steps[:, 0] * frame.stride + steps[:, 1], frame.places[members]
    pixels = fields.reshape(-1, lanes)
    powers, squares = np.vstack([np.ones(len(marks)), marks.T]), marks.T**2
    result = np.empty((2, n_marks, n_fields, len(offsets)))
    block = max(4, _GATHERED_AT_ONCE // (len(places) * lanes))

    def add(start: int) -> None:
        seen = _gather(pixels, places, offsets[start : start + block], 1 + n_fields)
        flat = seen.reshape(-1, len(places))
        sums = (powers @ flat.T).reshape(1 + n_marks, -1, 1 + n_fields)
        n, field_sum, mark_sum = np.maximum(sums[0, :, :1], 1), sums[0, :, 1:], sums[1:, :, :1]
        field_spread = np.vecdot(seen[:, 1:], seen[:, 1:]) - field_sum**2 / n
        mark_spread = (squares @ seen[:, 0].T)[..., None] - mark_sum * (mark_sum / n)
        covariance = sums[1:, :, 1:] - mark_sum * field_sum / n
        variance = mark_spread * field_spread / np.maximum(n - 1, 1)
        result[..., start : start + block] = np.stack([covariance, variance]).swapaxes(2, 3)

    starts = range(0, len(offsets), block)
    over_threads(lambda i, j: list(map(add, starts[i:j])), len(starts), block * len(places) * lanes)
    return result


@kernel
def _gather(pixels: Array, places: Ints, offsets: Ints, n_lanes: int) -> Floats:
    """Shifts × lanes × members. Off either end of the raster is its last pixel, which is empty."""
    seen, empty = np.empty((len(offsets), n_lanes, len(places))), np.uint64(len(pixels) - 1)
    for shift, offset in enumerate(offsets):
        for lane in range(n_lanes):
            row = seen[shift, lane]
            for i in range(len(places)):
                row[i] = pixels[min(np.uint64(places[i] + offset), empty), lane]
    return seen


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
