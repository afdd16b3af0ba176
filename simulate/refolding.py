"""Real tissue with a larger or smaller fold, made by moving labels."""

import dataclasses
import math
from collections.abc import Hashable, Sequence

import numpy as np

from ..tissue import checks
from ..tissue.arrays import Bools, Floats, Ints, Seed
from ..tissue.cells import Cells
from ..tissue.compiled import kernel
from ..tissue.convert import CellsLike, in_a_plane
from ..tissue.spatial.neighbours import neighbour_pairs

_TRIES_BESIDE_ITS_OWN = 300  # before a label may go anywhere
_TRIES_IN_ALL = 4000  # before no move is taken to be left


def multiply_fold(
    cells: CellsLike,
    a: Hashable,
    b: Hashable,
    factor: float | Sequence[float] | Floats,
    *,
    radius: float,
    reference: Sequence[Hashable] | None = None,
    rng: Seed = None,
) -> Cells:
    """Multiply each image's own fold of `a` around `b`, for attraction or exclusion.

    Cells of `a` swap types with reference cells, one at a time, until the fold is reached. So
    positions, outlines, abundances and the pattern of `b` stay as they were. While `a` is less
    clustered than it was, a label goes beside another `a`.

    Parameters
    ----------
    cells
        Any tissue with a third type.
    a, b
        The type that is counted, and the type around which it is counted.
    factor
        One number, or one for each image. An image that runs out of moves stops short of it.
    radius
        The fold's.
    reference
        The types that the fold compares `b` with. The default is all the others.
    rng
        A seed or generator. With one seed, a larger change makes a smaller one's moves first.

    Returns
    -------
    Cells
        The same cells in the same order, with ``truth["factor"]``.

    Examples
    --------
    >>> from ecotone import methods, simulate
    >>> cells = simulate.scenario("random", rng=0)
    >>> cells = simulate.multiply_fold(cells, "A", "B", 0.5, radius=20, rng=0)
    >>> round(2 ** methods.colocalisation_test(cells, "A", "B", radius=20, rng=0).estimate, 1)
    0.5
    """
    tissue = in_a_plane(cells)
    radius = checks.positive("radius", radius)
    factors = checks.numbers("factor", np.atleast_1d(factor), (1,))
    if len(factors) not in (1, len(tissue.samples)):
        raise ValueError(f"factor needs one number, or {len(tissue.samples)}, not {len(factors)}.")
    checks.positive("factor", float(factors.min()))
    if tissue.type_code(a, "a") == tissue.type_code(b, "b"):
        raise ValueError(f"a and b must differ, but both are {a!r}.")
    is_a, is_b = tissue.is_type(a), tissue.is_type(b)
    named = tissue.types if reference is None else checks.several(reference)
    compared = np.isin(tissue.type_codes, [tissue.type_code(name, "reference") for name in named])
    compared &= ~is_a & ~is_b
    if not compared.any():
        raise ValueError(f"{a!r} swaps types with reference cells, and there are none.")
    codes = tissue.type_codes.copy()
    generators = np.random.default_rng(rng).spawn(len(tissue.samples))
    shifts = np.broadcast_to(np.log(factors), len(generators))
    for rows, shift, generator in zip(tissue.sample_rows, shifts, generators, strict=True):
        if shift and is_a[rows].any() and is_b[rows].any() and compared[rows].any():
            every = [np.arange(len(rows))]
            one, other = neighbour_pairs(tissue.x[rows], tissue.y[rows], every, radius)
            movable = (is_a | compared)[rows]
            near_b = np.bincount(one[is_b[rows][other]], minlength=len(rows))
            kept = movable[one] & movable[other]
            starts = np.searchsorted(one[kept], np.arange(len(rows) + 1))
            balance = is_b[rows].sum() / compared[rows].sum()
            places = np.flatnonzero(movable)
            graph = starts, other[kept], near_b, balance
            codes[rows] = codes[rows][_moved(is_a[rows], places, *graph, shift, generator)]
    return dataclasses.replace(tissue, type_codes=codes, truth={**tissue.truth, "factor": factor})


@kernel
def _moved(
    is_a: Bools,
    places: Ints,
    starts: Ints,
    neighbours: Ints,
    near_b: Ints,
    balance: float,
    shift: float,
    rng: np.random.Generator,
) -> Ints:
    """For each cell, the cell whose label it now has. `neighbours` are only among the `places`."""
    source = np.arange(len(is_a))
    cells = np.flatnonzero(is_a)
    near_a = np.zeros(len(is_a), np.int64)
    for i in cells:
        near_a[neighbours[starts[i] : starts[i + 1]]] += 1
    degree = starts[1:] - starts[:-1]
    with_b = near_b[cells].sum()
    with_a = first_with_a = near_a[cells].sum()
    with_any = degree[cells].sum()
    # Half a pair on each side lets an image that has none gain some.
    level = math.log((with_b + 0.5) / (balance * (with_any - with_a) + 0.5))
    target = level + shift
    tries = 0
    while tries < _TRIES_IN_ALL:
        tries += 1
        mover = int(rng.random() * len(cells))
        i = cells[mover]
        if with_a < first_with_a and tries < _TRIES_BESIDE_ITS_OWN:
            kin = cells[int(rng.random() * len(cells))]
            if degree[kin] == 0:
                continue
            j = neighbours[starts[kin] + int(rng.random() * degree[kin])]
        else:
            j = places[int(rng.random() * len(places))]
        if is_a[source[j]] or (near_b[j] - near_b[i]) * shift <= 0:
            continue
        near_a[neighbours[starts[i] : starts[i + 1]]] -= 1
        with_a += 2 * (near_a[j] - near_a[i])
        near_a[neighbours[starts[j] : starts[j + 1]]] += 1
        with_b += near_b[j] - near_b[i]
        with_any += degree[j] - degree[i]
        reached = math.log((with_b + 0.5) / (balance * (with_any - with_a) + 0.5))
        passed = (reached - target) * shift >= 0
        # The last move is made with the chance that meets the target on average.
        if not passed or rng.random() * abs(reached - level) < abs(target - level):
            source[i], source[j] = source[j], source[i]
            cells[mover] = j
        if passed:
            break
        level = reached
        tries = 0
    return source
