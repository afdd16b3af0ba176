"""The shift null: cells slide, as one rigid pattern, over fields that stay where they are.

Nothing wraps round. A cell that lands outside the tissue mask drops out of that draw, so
statistics must be scaled by the cells that remain.
"""

import math
from dataclasses import dataclass

import numpy as np

from ...tissue.arrays import Array, Bools, Floats, Ints
from ...tissue.compiled import kernel, over_threads
from ...tissue.spatial.mask import GAP, Raster, close_gaps, tissue_mask
from ...tissue.spatial.neighbours import PointIndex
from ...tissue.spatial.spacing import cell_spacing, contact_distance

MAX_FIELDS = 31

# The longest shifts keep this share of the cells on tissue: 0.4 of a square image's side.
_KEPT_AT_RIM = 0.55
# Thinner tissue is still shifted by a few radii, but no direction may keep less than this.
_LEAST_KEPT, _LEAST_REACH = 0.25, 3.0
_DIRECTIONS = np.exp(1j * math.tau * (np.arange(12) + 0.3) / 12)

_TILE = 256  # pixels; cells are summed tile by tile, so that the fields they read stay in cache
_SHIFTS_AT_ONCE = 64
_LONGEST_RUN = 32768  # 32-bit sums of squared bytes cannot overflow in a run this long


@dataclass(frozen=True, eq=False)
class ShiftFrame:
    """One piece of tissue on a raster, with the length (in pixels) of its longest shift."""

    raster: Raster
    x: Floats
    y: Floats
    mask: Bools
    rows: Ints
    columns: Ints
    spacing: float
    contact: float
    reach: float

    @classmethod
    def around(cls, index: PointIndex, radius: float | None = None) -> "ShiftFrame":
        """A frame fine enough for fields that vary over `radius`, or else from cell to cell."""
        spacing = cell_spacing(index)
        radius = radius or 2 * spacing or 1.0
        side = spacing * math.sqrt(len(index.x))
        # A small image needs fine pixels too, or it would have few distinct shifts.
        pixel = min(max(side / 100, radius / 16), radius / 4)
        knots = close_gaps(index.x, index.y, pixel, 4 * max(GAP * spacing, radius))
        x, y = (np.interp(v, *each) for v, each in zip((index.x, index.y), knots, strict=True))
        raster = Raster.around(x, y, pixel, GAP * spacing)
        mask, (rows, columns) = tissue_mask(raster, x, y, spacing), raster.locate(x, y)
        step = max(1, len(rows) // 200)
        least = _LEAST_REACH * radius / raster.pixel
        reach = _longest_shift(mask, rows[::step].copy(), columns[::step].copy(), least)
        return cls(
            raster, x, y, mask, rows, columns, spacing, contact_distance(index, spacing), reach
        )

    @property
    def stride(self) -> int:
        """A row's length in memory. Shifts off either side land in the empty stretch."""
        return self.raster.shape[1] + math.ceil(self.reach) + 1

    @property
    def places(self) -> Ints:
        """Each cell's pixel, counted along the rows."""
        return self.rows * self.stride + self.columns

    def blank_fields(self, n_fields: int, dtype: type = np.uint8) -> Array:
        """Zeros of shape (rows, stride, lanes). Lane 0 is for the mask, lane i + 1 for field i."""
        lanes = 4 if n_fields < 4 else 8 * (n_fields // 8 + 1)
        return np.zeros((self.mask.shape[0], self.stride, lanes), dtype)

    def steps(self, shifts: Floats) -> Ints:
        """Rows and columns to move by, from shifts in the unit disc, with no shift put first."""
        return np.asarray(np.rint(np.vstack([(0, 0), shifts]) * self.reach), np.int64)


def draw_shifts(n: int, rng: np.random.Generator, *, short: bool = False) -> Floats:
    """Points uniform in the unit disc, in opposite pairs, so that neither type is the mover.

    One image needs long shifts for enough independent draws. A cohort has its patients for that,
    and takes `short` ones, half as long, which leave more of any image-wide trend in the null.
    """
    area, turn = rng.random((2, (n + 1) // 2))
    area *= 0.25 if short else 1
    points = np.sqrt(area) * np.stack([np.sin(math.tau * turn), np.cos(math.tau * turn)])
    return np.stack([points.T, -points.T], axis=1).reshape(-1, 2)[:n]


def as_records(fields: Array) -> Array:
    """As one record, a pixel's lanes are copied by a single instruction."""
    return fields.reshape(-1).view([("lanes", np.uint8, (fields.shape[-1],))])


def shifted_sums(
    frame: ShiftFrame, fields: Array, groups: Ints, n_groups: int, shifts: Floats
) -> tuple[Ints, Ints]:
    """For no shift and then each shift: sums of the fields, and of their squares, by group.

    `fields` are bytes laid out by `blank_fields`: 1 on tissue in lane 0, and 0 off it in all
    lanes. The results have shape (1 + shifts, groups, lanes), and are exact.
    """
    steps = frame.steps(shifts)
    band = max(1, int(frame.reach / 4))
    visit = np.argsort(steps[:, 0] // band * frame.stride * 2 + steps[:, 1], kind="stable")
    offsets = (steps[:, 0] * frame.stride + steps[:, 1])[visit]
    tiles_across = frame.stride // _TILE + 1
    tiles = frame.rows // _TILE * tiles_across + frame.columns // _TILE
    places, starts = _sort_into_runs(frame.places, tiles * n_groups + groups)

    pixels, lanes = as_records(fields), fields.shape[-1]
    sums, squares = np.zeros((2, len(steps), n_groups, lanes), np.int64)

    def work(i: int, j: int) -> None:
        _accumulate(pixels, places, starts, offsets[i:j], visit[i:j], sums, squares)

    over_threads(work, len(steps), len(places))
    return sums, squares


@kernel
def _longest_shift(mask: Bools, rows: Ints, columns: Ints, least: float) -> float:
    reach = 1.0
    while True:
        trial, total, worst = reach * (1.4 if reach < 8 else 1.09), 0, len(rows)
        for direction in _DIRECTIONS:
            down, across = round(trial * direction.imag), round(trial * direction.real)
            kept = 0
            for i in range(len(rows)):
                row, column = rows[i] + down, columns[i] + across
                if 0 <= row < mask.shape[0] and 0 <= column < mask.shape[1]:
                    kept += mask[np.uint64(row), np.uint64(column)]
            total, worst = total + kept, min(worst, kept)
        too_few = trial > least and total < _KEPT_AT_RIM * len(rows) * len(_DIRECTIONS)
        if too_few or worst < _LEAST_KEPT * len(rows):
            return reach
        reach = trial


@kernel
def _sort_into_runs(places: Ints, keys: Ints) -> tuple[Ints, Ints]:
    """A counting sort. The places with key k are `sorted[starts[k]:starts[k + 1]]`."""
    n_keys = 0
    for key in keys:
        n_keys = max(n_keys, key + 1)
    starts = np.zeros(n_keys + 2, np.int64)
    for key in keys:
        starts[key + 2] += 1
    for key in range(n_keys):
        starts[key + 2] += starts[key + 1]
    result = np.empty(len(places), np.int64)
    for i in range(len(places)):
        result[starts[keys[i] + 1]] = places[i]
        starts[keys[i] + 1] += 1
    return result, starts[:-1]


@kernel
def _accumulate(
    pixels: Array, places: Ints, starts: Ints, offsets: Ints, slots: Ints, sums: Ints, squares: Ints
) -> None:
    """Gather four cells under a block of shifts, then add them in one long vectorised loop."""
    n_groups, lanes = sums.shape[1], sums.shape[2]
    empty = np.uint64(len(pixels) - 1)  # off either end of the raster is clamped to this pixel
    gathered = np.empty(4 * _SHIFTS_AT_ONCE, pixels.dtype)
    values = gathered.view(np.uint8).reshape(4, _SHIFTS_AT_ONCE * lanes)
    one, two, three, four = values[0], values[1], values[2], values[3]
    run_sums = np.zeros(_SHIFTS_AT_ONCE * lanes, np.int32)
    run_squares = np.zeros(_SHIFTS_AT_ONCE * lanes, np.int32)
    for tile in range(0, len(starts) - 1, n_groups):
        for first in range(0, len(offsets), _SHIFTS_AT_ONCE):
            block = offsets[first : first + _SHIFTS_AT_ONCE]
            for run in range(tile, min(tile + n_groups, len(starts) - 1)):
                for start in range(starts[run], starts[run + 1], _LONGEST_RUN):
                    stop = min(start + _LONGEST_RUN, starts[run + 1])
                    for i in range(start, stop, 4):
                        for cell in range(4):
                            place = places[i + cell] if i + cell < stop else -(1 << 60)
                            for k in range(len(block)):
                                pixel = min(np.uint64(place + block[k]), empty)
                                gathered[np.uint64(cell * _SHIFTS_AT_ONCE + k)] = pixels[pixel]
                        for k in range(len(block) * lanes):
                            p, q = np.int32(one[k]), np.int32(two[k])
                            r, s = np.int32(three[k]), np.int32(four[k])
                            run_sums[k] += p + q + r + s
                            run_squares[k] += p * p + q * q + r * r + s * s
                    for k in range(len(block)):
                        slot, group = np.uint64(slots[first + k]), np.uint64(run - tile)
                        for lane in range(lanes):
                            at = np.uint64(k * lanes + lane)
                            sums[slot, group, lane] += run_sums[at]
                            squares[slot, group, lane] += run_squares[at]
                            run_sums[at] = run_squares[at] = 0
