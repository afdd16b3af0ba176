"""Pair counts under toroidal shifts of a rectangle."""

import numpy as np

from ...tissue.arrays import Floats, Ints
from ...tissue.compiled import kernel, over_threads
from ...tissue.spatial.neighbours import PointIndex, find_neighbours, index_points
from ..nulls.pieces import Piece
from ..nulls.torus import torus_offsets


def torus_counts(
    piece: Piece, a: Ints, b: Ints, radius: float, n_draws: int, rng: np.random.Generator
) -> Floats:
    """For each pair: the number of neighbours on the torus, unshifted and then with A shifted."""
    xmin, ymin, xmax, ymax = piece.rectangle or (
        piece.x.min(), piece.y.min(), piece.x.max(), piece.y.max()
    )  # fmt: skip
    sides = max(float(xmax - xmin), radius), max(float(ymax - ymin), radius)
    shifts = torus_offsets(n_draws, rng) * sides
    x, y = piece.x - xmin, piece.y - ymin
    (movers, a_places), (fixed, b_places) = (np.unique(c, return_inverse=True) for c in (a, b))

    # Copies of the fixed cells beyond each edge stand in for wrapping.
    rows = np.flatnonzero(np.isin(piece.type_codes, fixed))
    across, down = np.mgrid[-1:2, -1:2].reshape(2, 9, 1)
    copies_x, copies_y = x[rows] + across * sides[0], y[rows] + down * sides[1]
    near = (np.abs(copies_x - sides[0] / 2) <= sides[0] / 2 + 1.01 * radius) & (
        np.abs(copies_y - sides[1] / 2) <= sides[1] / 2 + 1.01 * radius
    )
    index = index_points(copies_x[near], copies_y[near], radius)
    fixed_codes = np.searchsorted(fixed, piece.type_codes[rows[np.nonzero(near)[1]]])[index.order]

    moving = np.isin(piece.type_codes, movers)
    x, y, codes = x[moving], y[moving], np.searchsorted(movers, piece.type_codes[moving])
    counts = np.zeros((len(shifts), len(movers), len(fixed)), np.int64)
    over_threads(
        lambda i, j: _count(
            index, fixed_codes, x, y, codes, radius, sides, shifts[i:j], counts[i:j]
        ),
        len(shifts),
        50 * len(x),
    )
    return np.asarray(counts[:, a_places, b_places].T, float)


@kernel
def _count(
    index: PointIndex,
    fixed_codes: Ints,
    x: Floats,
    y: Floats,
    codes: Ints,
    radius: float,
    sides: tuple[float, float],
    shifts: Floats,
    counts: Ints,
) -> None:
    found = np.empty(len(fixed_codes) + 1, np.int64)
    for shift in range(len(shifts)):
        for i in range(len(x)):
            moved_x, moved_y = x[i] + shifts[shift, 0], y[i] + shifts[shift, 1]
            moved_x -= sides[0] * (moved_x > sides[0])
            moved_y -= sides[1] * (moved_y > sides[1])
            for k in range(find_neighbours(index, moved_x, moved_y, radius, found)):
                counts[shift, codes[i], fixed_codes[found[k]]] += 1
