"""Cells of unequal size, pushed apart until they hardly overlap. Lengths are µm."""

import dataclasses
import math
from collections.abc import Hashable, Mapping

import numpy as np

from ..tissue import checks
from ..tissue.arrays import Floats, Ints, Seed
from ..tissue.cells import Cells
from ..tissue.compiled import inlined, kernel
from ..tissue.headers import MICRONS
from ..tissue.spatial.windows import Rectangle
from .points import check_size, image_in, uniform_points

_DIAMETERS: Mapping[Hashable, float] = {"A": 8, "B": 8, "tumour": 16, "stroma": 12}
_SHARES: Mapping[Hashable, float] = {"A": 0.2, "B": 0.2, "tumour": 0.4, "stroma": 0.2}
_SEARCHES = 5
_PUSHES_PER_SEARCH = 6
_SEARCH_REACH = 1.5  # in the largest diameters, which allows for movement between searches
_STIFFNESS = 0.45  # each cell gives way by this much of an overlap; at 0.5 crowds oscillate


def unequal_sizes(
    *,
    diameters: Mapping[Hashable, float] = _DIAMETERS,
    shares: Mapping[Hashable, float] = _SHARES,
    coverage: float = 0.75,
    size_sd: float = 0.1,
    side: float = 450.0,
    rng: Seed = None,
) -> Cells:
    """Discs dropped at random and pushed apart, whose types differ only in size.

    Small cells have more neighbours within a short radius than large ones do. So the fold of A
    around B is not 1, though neither seeks the other.

    Parameters
    ----------
    diameters
        Each type's median diameter, in µm.
    shares
        Each type's share of the cells. They add up to 1.
    coverage
        The discs' total area, over the image's.
    size_sd
        The standard deviation of the log diameter within a type.
    side
        The image's side, in µm. Cells are pushed on a torus, so none gathers at the edge.
    rng
        A seed or generator.

    Returns
    -------
    Cells
        One image. The mark "area" is each cell's area in µm².
    """
    rng = np.random.default_rng(rng)
    if set(diameters) != set(shares):
        raise ValueError(
            f"diameters and shares must name the same types, not {list(diameters)} and "
            f"{list(shares)}."
        )
    widths = np.array([checks.positive("Each of diameters", each) for each in diameters.values()])
    chances = np.array([checks.number("Each of shares", shares[name], 0, 1) for name in diameters])
    if not math.isclose(chances.sum(), 1):
        raise ValueError(f"shares must add up to 1, not {chances.sum():g}.")
    reach = _SEARCH_REACH * float(widths.max())
    side = checks.number("side", side, 3 * reach)
    mean_area = math.pi / 4 * np.dot(chances, widths**2)
    count = checks.number("coverage", coverage, 0, 1) * side**2 / mean_area
    check_size(count)
    codes = rng.choice(len(widths), int(count), p=chances)
    radii = widths[codes] / 2 * rng.lognormal(0, checks.number("size_sd", size_sd, 0), len(codes))
    window = Rectangle(0, 0, side, side)
    x, y = uniform_points(window.bounds, len(codes), rng)
    for _ in range(_SEARCHES):
        _push_apart(x, y, radii, _close_pairs(x, y, np.argsort(x), side, reach), side)
    truth = {"name": "unequal sizes", "diameters": dict(diameters), "coverage": coverage}
    cells = image_in(window, x, y, tuple(diameters), truth, codes)
    return dataclasses.replace(cells, marks={"area": math.pi * radii**2}, unit=MICRONS)


@inlined
def _across_torus(gap: float, side: float) -> float:
    return float(gap - side * np.rint(gap / side))


@kernel
def _close_pairs(x: Floats, y: Floats, order: Ints, side: float, reach: float) -> Ints:
    """Each pair within `reach` on the torus, once. `order` sorts the cells by x."""
    n = len(x)
    pairs = np.empty((n, 2), np.int64)
    count = 0
    for first in range(n):
        if count + n > len(pairs):
            pairs = np.concatenate((pairs, pairs))
        i = order[first]
        for later in range(first + 1, first + n):
            j = order[later if later < n else later - n]
            dx = x[j] - x[i] + (0.0 if later < n else side)
            if dx > reach:
                break
            dy = _across_torus(y[j] - y[i], side)
            pairs[count, 0] = i
            pairs[count, 1] = j
            count += dx * dx + dy * dy <= reach * reach
    return pairs[:count]


@kernel
def _push_apart(x: Floats, y: Floats, radii: Floats, pairs: Ints, side: float) -> None:
    for _ in range(_PUSHES_PER_SEARCH):
        move_x = np.zeros(len(x))
        move_y = np.zeros(len(x))
        for pair in range(len(pairs)):
            i = pairs[pair, 0]
            j = pairs[pair, 1]
            dx = _across_torus(x[i] - x[j], side)
            dy = _across_torus(y[i] - y[j], side)
            squared = dx * dx + dy * dy
            contact = radii[i] + radii[j]
            if 0 < squared < contact * contact:
                push = _STIFFNESS * (contact / math.sqrt(squared) - 1)
                move_x[i] += push * dx
                move_y[i] += push * dy
                move_x[j] -= push * dx
                move_y[j] -= push * dy
        for i in range(len(x)):
            x[i] = (x[i] + move_x[i]) % side
            y[i] = (y[i] + move_y[i]) % side
