"""Cores of a tissue microarray. As for real ones, their windows are estimated from the cells."""

import dataclasses
import math
from collections.abc import Hashable, Sequence

import numpy as np

from ..tissue import checks
from ..tissue.arrays import Floats, Seed
from ..tissue.cells import Cells
from ..tissue.samples import ONLY_SAMPLE
from ..tissue.spatial.windows import EstimatedWindow
from .points import BACKGROUND, check_size, uniform_points
from .sheets import typed_image


def weak_core(
    *,
    recruited: float = 0.03,
    reach: float = 15.0,
    share: float = 0.08,
    side: float = 250.0,
    density: float = 0.0056,
    rng: Seed = None,
) -> Cells:
    """A small core with an attraction so weak that only a large cohort can show it.

    Parameters
    ----------
    recruited
        Each A cell's chance of being moved to a random B cell. At 0 the labels are random.
    reach
        A recruit lands anywhere within this many µm of its B cell.
    share
        Each cell's chance of being A, and its chance of being B.
    side, density
        The core's side in µm, and its cells per µm². The defaults give 350 cells.
    rng
        A seed or generator.

    Returns
    -------
    Cells
        One image of the types "A", "B" and "other".
    """
    rng = np.random.default_rng(rng)
    recruited = checks.number("recruited", recruited, 0, 1)
    reach = checks.positive("reach", reach)
    share = checks.number("share", share, 0, 0.5)
    x, y = uniform_points((0, 0, side, side), _cells_in_core(side, density), rng)
    odds: dict[Hashable, float] = {"A": share, "B": share, BACKGROUND: 1 - 2 * share}
    truth = {"name": "weak core", "recruited": recruited, "reach": reach}
    cells = typed_image(x, y, EstimatedWindow(x, y), odds, truth, rng)
    movers = np.flatnonzero(cells.is_type("A") & (rng.random(len(cells)) < recruited))
    if len(movers) == 0 or not cells.is_type("B").any():
        return cells
    anchors = rng.choice(np.flatnonzero(cells.is_type("B")), len(movers))
    distance = reach * np.sqrt(rng.random(len(movers)))
    angle = rng.uniform(0, math.tau, len(movers))
    x = x.copy()
    y = y.copy()
    x[movers] = x[anchors] + distance * np.cos(angle)
    y[movers] = y[anchors] + distance * np.sin(angle)
    return dataclasses.replace(cells, x=x, y=y, windows={ONLY_SAMPLE: EstimatedWindow(x, y)})


def hot_and_cold_cores(
    *,
    shares: Sequence[float] = (0.02, 0.02, 0.3, 0.3),
    gap: float = 200.0,
    side: float = 400.0,
    density: float = 0.0075,
    rng: Seed = None,
) -> Cells:
    """Several specimens in one image, with no column to part them. Labels are random in each.

    Parameters
    ----------
    shares
        For each core, the share of its cells that are A, and that are B. The cores are laid out
        on a square grid in a random order.
    gap
        The empty space between neighbouring cores, in µm.
    side, density
        Each core's side in µm, and its cells per µm². The defaults give 1,200 cells a core.
    rng
        A seed or generator.

    Returns
    -------
    Cells
        One image of the types "A", "B" and "other".
    """
    rng = np.random.default_rng(rng)
    levels = [checks.number("Each of shares", each, 0, 0.5) for each in checks.several(shares)]
    n_cores = checks.whole("The number of shares", len(levels))
    core = np.repeat(np.arange(n_cores), _cells_in_core(side, density))
    row, column = np.divmod(core, math.ceil(math.sqrt(n_cores)))
    pitch = side + checks.number("gap", gap, 0)
    x, y = uniform_points((0, 0, side, side), len(core), rng)
    x += pitch * column
    y += pitch * row
    laid_out = rng.permutation(levels)
    share = laid_out[core]
    odds: dict[Hashable, Floats] = {"A": share, "B": share, BACKGROUND: 1 - 2 * share}
    truth = {"name": "hot and cold cores", "shares": laid_out, "pitch": pitch}
    return typed_image(x, y, EstimatedWindow(x, y), odds, truth, rng)


def _cells_in_core(side: float, density: float) -> int:
    count = checks.positive("density", density) * checks.positive("side", side) ** 2
    check_size(count)
    return round(count)
