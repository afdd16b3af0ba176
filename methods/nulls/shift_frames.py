"""Where cells land when they slide, as one rigid pattern, over the tissue.

A cell that is shifted reads the values of the cell nearest to where it lands. Shifted cells
therefore see the same values as unshifted ones, whatever the packing or the grid.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...tissue.arrays import Array, Bools, Floats, Ints
from ...tissue.compiled import inlined, kernel
from ...tissue.spatial.mask import GAP, Raster, tissue_mask, without_gaps
from .pieces import Piece

_PIXELS_PER_SPACING = 2
_SPACINGS_PER_RADIUS = 3  # at most; a field changes little over a third of its radius
# The longest cropped shifts keep this share of the cells on tissue: 0.4 of a square's side.
_KEPT_AT_RIM = 0.55
# Thinner tissue is still shifted by a few radii, but no direction may keep less than this.
_LEAST_KEPT = 0.25
_LEAST_REACH = 3.0
_DIRECTIONS = np.exp(1j * math.tau * (np.arange(12) + 0.3) / 12)
_BID_REACH = 2  # pixels
_NO_BID = 1 << 62
_CELL_BITS = (1 << 32) - 1


@dataclass(frozen=True)
class Moves:
    """Shifts in opposite pairs, on a scale from −1 to 1 that each frame makes its own.

    `wrapped` shifts go anywhere on the torus round the tissue, and a cell that lands off the
    tissue steps on until it is back. They keep every cell, and so the shape of a statistic's
    distribution, which a cohort needs. Their seams cut clusters and narrow that distribution, so
    a test of one image takes shorter shifts that crop such cells instead.

    Cropping understates a trend across the whole image, so `detrended` asks for it to be removed.
    """

    offsets: Floats
    seed: int
    wrapped: bool
    detrended: bool = False

    @classmethod
    def draw(cls, n: int, seed: int, wrapped: bool, detrended: bool = False) -> "Moves":
        """n shifts, uniform on the square if wrapped and otherwise on the disc."""
        one, other = np.random.default_rng(seed).random((2, (n + 1) // 2))
        if wrapped:
            points = 2 * np.column_stack([one, other]) - 1
        else:
            turned = np.sqrt(one) * np.exp(1j * math.tau * other)
            points = np.column_stack([turned.imag, turned.real])
        offsets = np.stack([points, -points], axis=1).reshape(-1, 2)[:n]
        return cls(offsets, seed, wrapped, detrended)


class Ground(NamedTuple):
    """A raster of the cell that owns each pixel, row after row, and then one pixel of no tissue."""

    owners: Array
    n_rows: int
    n_columns: int
    wrapped: bool


@dataclass(frozen=True, eq=False)
class ShiftFrame:
    """One piece of tissue on a raster. Pixels off the tissue have the owner `len(rows)`."""

    owners: Array
    mask: Bools
    rows: Ints
    columns: Ints
    least_reach: float

    @classmethod
    def around(cls, piece: Piece, radius: float = 0.0, owning: Bools | None = None) -> "ShiftFrame":
        """A frame for fields that vary over `radius`. Only `owning` cells own pixels, if given."""
        spacing = max(piece.spacing, radius / _SPACINGS_PER_RADIUS) or 1.0
        pixel = spacing / _PIXELS_PER_SPACING
        x, y = without_gaps(piece.x, piece.y, pixel, 4 * GAP * spacing)
        raster = Raster.around(x, y, pixel, GAP * spacing)
        mask = tissue_mask(raster, x, y, spacing)
        top, bottom = np.flatnonzero(mask.any(axis=1))[[0, -1]]
        left, right = np.flatnonzero(mask.any(axis=0))[[0, -1]]
        mask = mask[top : bottom + 1, left : right + 1].copy()
        down = (y - raster.bottom) * (1 / raster.pixel) - top
        across = (x - raster.left) * (1 / raster.pixel) - left
        owning = np.ones(len(x), np.bool_) if owning is None else owning
        least_reach = _LEAST_REACH * (radius or 2 * spacing) / raster.pixel
        owners = _nearest_cells(mask, down, across, owning)
        return cls(owners, mask, down.astype(np.int64), across.astype(np.int64), least_reach)

    @cached_property
    def reach(self) -> float:
        """The longest cropped shift, in pixels."""
        few = slice(None, None, max(1, len(self.rows) // 200))
        rows = self.rows[few].copy()
        return _longest_shift(self.mask, rows, self.columns[few].copy(), self.least_reach)

    @cached_property
    def trends(self) -> Floats:
        """Two orthonormal rows that span the linear trends over the cells."""
        places = np.stack([self.rows, self.columns], dtype=float)
        places -= places.mean(axis=1, keepdims=True)
        sizes, axes = np.linalg.eigh(places @ places.T)
        return np.asarray(axes.T @ places / np.sqrt(np.where(sizes > 1e-6, sizes, np.inf))[:, None])

    def steps(self, moves: Moves) -> Ints:
        """The rows and columns to move by."""
        if moves.wrapped:
            shape = np.array(self.mask.shape)
            return np.asarray(np.rint(moves.offsets * shape / 2).astype(np.int64) % shape)
        return np.asarray(np.rint(moves.offsets * self.reach), np.int64)

    def ground(self, moves: Moves) -> Ground:
        """What kernels need to `land` cells."""
        return Ground(self.owners, self.mask.shape[0], self.mask.shape[1], moves.wrapped)

    def in_place(self) -> tuple[Ground, Ints, Ints, Ints]:
        """A ground, rows, columns and one step, by which each cell reads its own values."""
        n = len(self.rows)
        ground = Ground(np.arange(n + 1, dtype=np.int32), 1, n, False)
        return ground, np.zeros(n, np.int64), np.arange(n), np.zeros((1, 2), np.int64)


@inlined
def land(ground: Ground, row: int, column: int, down: Ints, across: Ints, owners: Array) -> None:
    """For each step, write the owner of the pixel on which a cell lands."""
    n_rows = ground.n_rows
    n_columns = ground.n_columns
    beyond = n_rows * n_columns
    if not ground.wrapped:
        for k in range(len(down)):
            i = row + down[k]
            j = column + across[k]
            inside = (np.uint64(i) < np.uint64(n_rows)) & (np.uint64(j) < np.uint64(n_columns))
            owners[k] = ground.owners[np.uint64(i * n_columns + j if inside else beyond)]
        return
    nobody = ground.owners[beyond]
    for k in range(len(down)):
        i = row
        j = column
        owner = nobody
        while owner == nobody:  # at worst it comes round to its own pixel
            i += down[k]
            j += across[k]
            i -= n_rows * (i >= n_rows)
            j -= n_columns * (j >= n_columns)
            owner = ground.owners[np.uint64(i * n_columns + j)]
        owners[k] = owner


@kernel
def _nearest_cells(mask: Bools, down: Floats, across: Floats, owning: Bools) -> Array:
    """Cells bid for the pixels around them, and the few pixels left take a neighbour's owner.

    A bid holds a rounded squared distance above the cell's number, so that ties are stable.
    """
    n_rows, n_columns = mask.shape
    width = n_columns + 2 * _BID_REACH
    bids = np.full((n_rows + 2 * _BID_REACH) * width, _NO_BID)
    for cell in np.flatnonzero(owning):
        row = int(down[cell])
        column = int(across[cell])
        for i in range(row, row + 2 * _BID_REACH + 1):
            for j in range(column, column + 2 * _BID_REACH + 1):
                bid = _bid(int(cell), down, across, i - _BID_REACH, j - _BID_REACH)
                bids[np.uint64(i * width + j)] = min(bids[np.uint64(i * width + j)], bid)
    rows, columns = np.nonzero(mask)
    places = (rows + _BID_REACH) * width + columns + _BID_REACH
    left = np.flatnonzero(bids[places] == _NO_BID)
    for order in (left, left[::-1].copy(), left):
        for pixel in order:
            at = places[pixel]
            for offset in (-width, -1, 1, width):
                rival = bids[at + offset]
                if rival != _NO_BID:
                    bid = _bid(rival & _CELL_BITS, down, across, rows[pixel], columns[pixel])
                    bids[at] = min(bids[at], bid)
    owners = np.full(n_rows * n_columns + 1, len(down), np.int32)
    anyone = np.argmax(owning)  # for an island of tissue with no owning cell
    for pixel in range(len(places)):
        bid = bids[places[pixel]]
        owner = anyone if bid == _NO_BID else bid & _CELL_BITS
        owners[rows[pixel] * n_columns + columns[pixel]] = owner
    return owners


@inlined
def _bid(cell: int, down: Floats, across: Floats, row: int, column: int) -> int:
    square = (down[cell] - row - 0.5) ** 2 + (across[cell] - column - 0.5) ** 2
    return (int(square * 64) << 32) + cell


@kernel
def _longest_shift(mask: Bools, rows: Ints, columns: Ints, least: float) -> float:
    reach = 1.0
    while True:
        trial = reach * (1.4 if reach < 8 else 1.09)
        total = 0
        worst = len(rows)
        for direction in _DIRECTIONS:
            down = round(trial * direction.imag)
            across = round(trial * direction.real)
            kept = 0
            for i in range(len(rows)):
                row = rows[i] + down
                column = columns[i] + across
                if 0 <= row < mask.shape[0] and 0 <= column < mask.shape[1]:
                    kept += mask[np.uint64(row), np.uint64(column)]
            total += kept
            worst = min(worst, kept)
        too_few = trial > least and total < _KEPT_AT_RIM * len(rows) * len(_DIRECTIONS)
        if too_few or worst < _LEAST_KEPT * len(rows):
            return reach
        reach = trial
