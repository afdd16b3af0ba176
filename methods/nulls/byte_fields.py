"""Fields as bytes, which makes shifted sums exact, and quick to vectorise."""

import math

import numpy as np

from ...tissue.arrays import Array, Floats
from ...tissue.compiled import kernel
from ...tissue.spatial.neighbours import EDGE_OFFSET
from .shift_frames import Moves, ShiftFrame

MAX_FIELDS = 31
SHIFTS_AT_ONCE = 64


def as_bytes(frame: ShiftFrame, fields: Array, moves: Moves) -> tuple[Array, Floats]:
    """A record of bytes for each cell, and what one step of each field's byte stands for.

    `fields` is cells × fields. Lane 0 of a record is 1, and lane i + 1 is field i. A last record
    of zeros stands for no tissue.
    """
    n_cells, n_fields = fields.shape
    lanes = 4 if n_fields < 4 else 8 * (n_fields // 8 + 1)
    table = np.zeros((n_cells + 1, lanes), np.uint8)
    trends = frame.trends if moves.detrended else np.empty((0, n_cells))
    steps = _round(np.ascontiguousarray(fields, np.float32), trends, table)
    # As one record, a cell's lanes are copied by a single instruction.
    return table.reshape(-1).view([("lanes", np.uint8, (lanes,))]), steps


@kernel
def _round(fields: Array, trends: Floats, table: Array) -> Floats:
    n_cells, n_fields = fields.shape
    if len(trends):
        fields = fields.copy()
    for trend in trends:
        slopes = np.zeros(n_fields)
        for i in range(n_cells):
            for k in range(n_fields):
                slopes[k] += trend[i] * fields[i, k]
        for i in range(n_cells):
            for k in range(n_fields):
                fields[i, k] -= trend[i] * slopes[k]
    lowest = np.zeros(n_fields, np.float32)
    highest = np.zeros(n_fields, np.float32)
    for i in range(n_cells):
        for k in range(n_fields):
            lowest[k] = min(lowest[k], fields[i, k])
            highest[k] = max(highest[k], fields[i, k])
    steps = np.empty(n_fields)
    scales = np.empty(n_fields)
    offsets = np.empty(n_fields)
    for k in range(n_fields):
        # Steps come from a fixed ladder, so that rounding in the input does not move them.
        rung = math.floor(8 * math.log2(max(highest[k] - lowest[k], 1e-6)) + EDGE_OFFSET)
        steps[k] = 2 ** ((rung + 1) / 8) / (254 - EDGE_OFFSET)
        scales[k] = 1 / steps[k]
        offsets[k] = 0.5 - math.floor(lowest[k] * scales[k] + 0.5)
    for i in range(n_cells):
        table[i, 0] = 1
        for k in range(n_fields):
            table[i, k + 1] = np.uint8(fields[i, k] * scales[k] + offsets[k])
    return steps
