"""Fields that say how much of a type lies near each pixel, as bytes for the shift null."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ...tissue.arrays import Array, Bools, Ints
from ...tissue.compiled import kernel
from ..nulls.pieces import Piece
from ..nulls.shift_frames import ShiftFrame

_SUBPIXELS = 4  # cells are snapped this finely, which makes the sums exact integers
_FULL = 255**2
_LARGEST_CORE = 0.7  # of the radius


@dataclass(frozen=True)
class Influence:
    """The field is the square root of the summed `weight((d / radius)²)` of nearby anchors.

    The root stops a few dense clusters from deciding a test. With `any_anchor`, the sum stops
    at 1.
    """

    weight: Callable[[Array], Array]
    any_anchor: bool = False


# Closer pairs count for more. Real attraction fades with distance, and pixels blur no edge.
TAPERED = Influence(lambda squared: 1 - squared)
ANY_WITHIN = Influence(np.ones_like, any_anchor=True)
# The share of a disc of half the radius that another such disc covers.
DISC_OVERLAP = Influence(lambda s: (np.arccos(np.sqrt(s)) - np.sqrt(s - s * s)) * 2 / np.pi)


@functools.lru_cache(maxsize=1024)
def annulus(inner: float) -> Influence:
    """Equal weights from this share of the radius outwards."""
    return Influence(lambda squared: 1.0 * (squared >= inner**2))


def anchor_fields(
    piece: Piece, frame: ShiftFrame, anchors: Ints, radius: float, influence: Influence
) -> tuple[Array, float]:
    """One field for each type in `anchors`, and the value that one step of a byte stands for."""
    crowd = math.pi * (radius / frame.spacing) ** 2 if frame.spacing else len(piece.x)
    # The sum saturates only where one type is over ten times as dense as all cells usually are.
    unit = _FULL if influence.any_anchor else 2 ** int(np.clip(math.log2(_FULL / 8 / crowd), 2, 10))
    lane_of_type = np.zeros(piece.n_types, np.int64)
    lane_of_type[anchors] = 1 + np.arange(len(anchors))
    # Shifted cells can land on top of an anchor, where unshifted ones never are. Leaving that
    # core out keeps the two alike, and ignores one cell that was segmented or listed twice.
    core = round(min(frame.contact / radius, _LARGEST_CORE), 6)
    stamps = _stamps(influence, round(radius / frame.raster.pixel, 6), core, unit)
    rows, columns = frame.raster.locate(frame.x, frame.y, _SUBPIXELS)
    fields = frame.blank_fields(len(anchors))
    _paint(fields, frame.mask, rows, columns, lane_of_type[piece.type_codes], stamps)
    return fields, 1 / math.sqrt(unit)


@functools.lru_cache(maxsize=64)
def _stamps(influence: Influence, radius: float, core: float, unit: int) -> Array:
    """An anchor's weights on the pixels around it, for each position within its own pixel."""
    half = math.ceil(radius)
    offsets = np.arange(-half, half + 1) + 0.5 - (np.arange(_SUBPIXELS)[:, None] + 0.5) / _SUBPIXELS
    squared = (offsets[:, None, :, None] ** 2 + offsets[None, :, None, :] ** 2) / radius**2
    weights = np.where(
        (core**2 <= squared) & (squared <= 1), influence.weight(np.minimum(squared, 1)), 0
    )
    return np.asarray(np.rint(unit * weights), np.int32)


@kernel
def _paint(
    fields: Array, mask: Bools, rows: Ints, columns: Ints, lanes: Ints, stamps: Array
) -> None:
    """Sum stamps in a band of rows that moves up the image, so that only bytes are kept."""
    (n_rows, n_columns), n_lanes, size = mask.shape, fields.shape[2], stamps.shape[2]
    last_in_row = np.full(n_rows, -1)
    earlier = np.empty(len(rows), np.int64)
    for i in range(len(rows)):
        if lanes[i]:
            earlier[i], last_in_row[rows[i] // _SUBPIXELS] = last_in_row[rows[i] // _SUBPIXELS], i
    band = np.zeros((size, (n_columns + size) * n_lanes), np.int32)
    for row in range(n_rows + size // 2):
        i = last_in_row[row] if row < n_rows else -1
        while i >= 0:
            stamp = stamps[rows[i] % _SUBPIXELS, columns[i] % _SUBPIXELS]
            start = columns[i] // _SUBPIXELS * n_lanes + lanes[i]
            line = row % size
            for j in range(size):
                for k in range(size):
                    at = np.uint64(line), np.uint64(start + k * n_lanes)
                    band[at] = min(band[at] + stamp[j, k], _FULL)
                line = line + 1 if line + 1 < size else 0
            i = earlier[i]
        finished, done = band[row % size], row - size // 2
        if done >= 0:
            target = fields[done].reshape(-1)
            source = finished[size // 2 * n_lanes :]
            for k in range(n_columns * n_lanes):
                target[k] = np.uint8(np.sqrt(np.float32(source[k])) + np.float32(0.5))
            for column in range(n_columns):
                if mask[done, column]:
                    fields[done, column, 0] = 1
                else:
                    for lane in range(n_lanes):
                        fields[done, column, lane] = 0
        for k in range(len(finished)):
            finished[k] = 0
