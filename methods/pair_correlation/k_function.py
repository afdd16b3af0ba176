"""Ripley's cross K and L, and the correlation and variogram of a mark."""

import dataclasses
from collections.abc import Callable, Hashable
from typing import Any, get_args

import numpy as np

from ...tissue import checks
from ...tissue.arrays import Floats, Ints
from ...tissue.cells import Cells
from ...tissue.convert import CellsLike, cell_values
from ...tissue.spatial.densities import kernel_mass, kernel_sums
from ...tissue.spatial.windows import Window
from ..nulls.pieces import Piece, prepare
from .close_pairs import Correction, Pairs, over_pairs
from .curves import Curve, pool
from .rings import check_radii, rings_of


def cross_k(
    cells: CellsLike,
    a: Hashable,
    b: Hashable,
    *,
    radii: Any,
    correction: Correction = "isotropic",
    intensity: Any = None,
    bandwidth: float | None = None,
) -> Curve:
    """K(r): the `b` cells within r of a typical `a`, over their density. It is πr² by chance.

    For the inhomogeneous K, give each cell's own type's `intensity` there (a column's name, or
    values), or a `bandwidth` at which to estimate it by a leave-one-out Gaussian kernel.

    Examples
    --------
    >>> import pandas as pd
    >>> from ecotone.methods import cross_k
    >>> from ecotone.tissue import Cells
    >>> frame = pd.DataFrame({"x": [4, 6], "y": 5, "cell_type": "A"})
    >>> cells = Cells.from_frame(frame, window=(0, 0, 10, 10))
    >>> cross_k(cells, "A", "A", radii=[1, 3], correction="none").values.tolist()
    [0.0, 100.0]
    """
    checks.one_of("correction", correction, get_args(Correction))
    if intensity is not None and bandwidth is not None:
        raise ValueError("Give intensity or bandwidth, not both.")
    radii = check_radii(radii)
    given = None if intensity is None else cell_values(cells, intensity, "intensity")
    rings, (cells, pieces) = (
        rings_of(radii, None),
        prepare(cells, radii[-1], types={"a": a, "b": b}, windowed=True),
    )

    def measure(piece: Piece) -> tuple[int, Floats, float]:
        centres, neighbours = members(cells, piece, a, "a"), members(cells, piece, b, "b")
        n_pairs = len(centres) * (len(neighbours) - np.array_equal(centres, neighbours))
        if n_pairs == 0:
            return piece.patient, np.zeros(len(radii)), 0.0
        window, inverse = window_of(cells, piece), None
        if given is not None or bandwidth is not None:
            local = _intensity(piece, window, bandwidth) if given is None else given[piece.rows]
            checks.positive("The least intensity", float(local.min()))
            inverse = 1 / local

        def use(pairs: Pairs) -> Floats:
            values = None if inverse is None else inverse[pairs.centre] * inverse[pairs.neighbour]
            return pairs.ring_sums(rings, values)

        blocks = over_pairs(use, piece, window, centres, neighbours, rings, correction)
        bottom = n_pairs / window.area if inverse is None else window.area
        return piece.patient, sum(blocks, np.zeros(len(radii))), bottom

    return Curve("K", radii, *pool(map(measure, pieces)), correction=correction)


def cross_l(cells: CellsLike, a: Hashable, b: Hashable, *, radii: Any, **options: Any) -> Curve:
    """L(r) = √(K / π), which is r by chance. The options are those of `cross_k`."""
    return dataclasses.replace(cross_k(cells, a, b, radii=radii, **options), name="L")


def mark_correlation(
    cells: CellsLike, mark: Any, *, radii: Any, width: float, cell_type: Hashable | None = None
) -> Curve:
    """The mean product of two cells' marks at each distance, over the image's squared mean mark.

    Marks must not be negative. Cells without the mark are left out.
    """
    return _mark_function("mark correlation", np.multiply, cells, mark, radii, width, cell_type)


def mark_variogram(
    cells: CellsLike, mark: Any, *, radii: Any, width: float, cell_type: Hashable | None = None
) -> Curve:
    """Half the mean squared difference between two cells' marks at each distance."""

    def half_square(one: Floats, other: Floats) -> Floats:
        return (one - other) ** 2 / 2

    return _mark_function("mark variogram", half_square, cells, mark, radii, width, cell_type)


def members(cells: Cells, piece: Piece, cell_type: Hashable, argument: str) -> Ints:
    """The places in a piece of one type's cells."""
    return np.flatnonzero(piece.type_codes == cells.type_code(cell_type, argument))


def window_of(cells: Cells, piece: Piece) -> Window:
    """The window of a piece's sample."""
    return cells.windows[cells.samples[piece.sample]]


def _intensity(piece: Piece, window: Window, bandwidth: float | None) -> Floats:
    width = checks.positive("bandwidth", bandwidth)
    present, codes = np.unique(piece.type_codes, return_inverse=True)
    sums = kernel_sums(piece.x, piece.y, codes, len(present), piece.x, piece.y, width)
    others = sums[np.arange(len(codes)), codes] - 1 / (2 * np.pi * width**2)
    # An isolated cell would otherwise get an unbounded weight.
    least = 0.05 * np.bincount(codes)[codes] / window.area
    return np.asarray(np.maximum(others / kernel_mass(window, piece.x, piece.y, width), least))


def _mark_function(
    name: str,
    combine: Callable[[Floats, Floats], Floats],
    cells: CellsLike,
    mark: Any,
    radii: Any,
    width: float,
    cell_type: Hashable | None,
) -> Curve:
    radii, width = check_radii(radii), checks.positive("width", width)
    marks, rings = cell_values(cells, mark, "mark"), rings_of(radii, width)
    if combine is np.multiply and (marks < 0).any():
        raise ValueError("mark has negative values, so its mean is no scale. Use mark_variogram.")
    cells, pieces = prepare(
        cells,
        rings.reach,
        types=None if cell_type is None else {"cell_type": cell_type},
        typed=cell_type is not None,
    )

    def measure(piece: Piece) -> tuple[int, Floats, Floats]:
        values = marks[piece.rows]
        own = np.flatnonzero(~np.isnan(values))
        if combine is np.multiply and len(own):
            values = values / (values[own].mean() or 1.0)

        def use(pairs: Pairs) -> Floats:
            terms = combine(values[pairs.centre], values[pairs.neighbour])
            return np.stack([pairs.ring_sums(rings, terms), pairs.ring_sums(rings)])

        window = window_of(cells, piece) if len(own) > 1 else None
        blocks = over_pairs(use, piece, window, own, own, rings, "none") if window else ()
        top, bottom = sum(blocks, np.zeros((2, len(radii))))
        return piece.patient, np.where(bottom > 0, top, 0), bottom

    return Curve(name, radii, *pool(map(measure, pieces)), width, correction="none")
