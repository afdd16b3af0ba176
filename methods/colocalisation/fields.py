"""How much of a type lies near each cell."""

import functools
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ...tissue.arrays import Array, Floats, Ints
from ...tissue.compiled import kernel, over_threads
from ...tissue.spatial.neighbours import TIE_TOLERANCE, PointIndex, find_neighbours, index_points
from ..nulls.pieces import Piece

# A neighbour at the radius has this share of the weight of one at the centre. Real attraction
# fades with distance, but on a grid all neighbours may lie at the rim.
_RIM_WEIGHT = 0.1
# The field grows as this power of the count, which stops a few dense clusters from deciding a test.
_POWER = 1 / 3
_MOST_COUNTED = 4096  # powers of counts are looked up
_SQUARES = np.linspace(0, 1, 257)


@dataclass(frozen=True, eq=False)
class Influence:
    """How neighbours add up to an amount, which is estimated, and a field, which is tested.

    `weights` run evenly over (distance / radius)², and nothing nearer than `inner` radii counts.
    The amount is the neighbours' "count", their summed "weight", or whether there is "any". The
    field is their mean weight times the cube root of their count, or for "any", the amount.
    """

    weights: Floats
    amount: Literal["count", "weight", "any"] = "count"
    inner: float = 0.0


TAPERED = Influence(1 - (1 - _RIM_WEIGHT) * _SQUARES)
ANY_WITHIN = Influence(np.ones_like(_SQUARES), "any")
# The share of a disc of half the radius that another such disc covers.
DISC_OVERLAP = Influence(
    (np.arccos(np.sqrt(_SQUARES)) - np.sqrt(_SQUARES - _SQUARES**2)) * 2 / np.pi, "weight"
)


def annulus(inner: float) -> Influence:
    """Equal weights from this share of the radius outwards."""
    return Influence(np.ones_like(_SQUARES), inner=inner)


def measure_fields(
    piece: Piece, sources: Ints, radius: float, influence: Influence
) -> tuple[Array, Array]:
    """Each cell's fields and amounts (cells × sources) of the types in `sources`.

    An amount leaves the cell itself out. A field does not, so that it depends on place alone.
    """
    column_of_type = np.full(piece.n_types, -1)
    column_of_type[sources] = np.arange(len(sources))
    columns = column_of_type[piece.type_codes]
    chosen = np.flatnonzero(columns >= 0)
    index = piece.index
    if len(chosen) < len(columns):
        index = index_points(piece.x[chosen], piece.y[chosen], radius)
        chosen = chosen[index.order]
    fields, amounts = np.zeros((2, len(columns), len(sources)), np.float32)
    shape = (radius, influence.inner * (1 - TIE_TOLERANCE), influence.weights)
    counts = np.arange(1, len(chosen) + 2.0)[:_MOST_COUNTED]
    modes = (counts ** (_POWER - 1), influence.amount == "weight", influence.amount == "any")
    work = functools.partial(
        _measure, index, chosen, columns, piece.x, piece.y, *shape, *modes, fields, amounts
    )
    over_threads(work, len(columns), 100)
    return fields, amounts


@kernel
def _measure(
    index: PointIndex,
    cells: Ints,
    columns: Ints,
    x: Floats,
    y: Floats,
    radius: float,
    inner: float,
    weights: Floats,
    shrinkage: Floats,
    by_weight: bool,
    at_most_one: bool,
    fields: Array,
    amounts: Array,
    start: int,
    stop: int,
) -> None:
    found = np.empty(len(cells) + 1, np.int64)
    sums = np.zeros(fields.shape[1])
    counts = np.zeros(fields.shape[1], np.int64)
    last = len(weights) - 1
    scale = last / radius**2
    for i in range(start, stop):
        for k in range(find_neighbours(index, x[i], y[i], radius, found)):
            j = np.uint64(found[k])
            square = ((index.x[j] - x[i]) ** 2 + (index.y[j] - y[i]) ** 2) * scale
            if square >= inner * inner * last:
                node = min(int(square), last - 1)
                below = weights[np.uint64(node)]
                weight = below + (min(square, last) - node) * (weights[np.uint64(node + 1)] - below)
                source = np.uint64(columns[np.uint64(cells[j])])
                sums[source] += weight
                counts[source] += 1
        for column in range(len(sums)):
            count = counts[column]
            itself = (column == columns[i]) & (inner == 0)
            amount = (sums[column] if by_weight else count) - itself
            if at_most_one:
                fields[i, column] = min(count, 1)
                amounts[i, column] = min(amount, 1)
            else:
                looked_up = count <= len(shrinkage)
                factor = shrinkage[max(count - 1, 0)] if looked_up else count ** (_POWER - 1)
                fields[i, column] = sums[column] * factor
                amounts[i, column] = amount
            sums[column] = 0
            counts[column] = 0
