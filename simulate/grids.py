"""Attraction on the square grids of spot-based assays. Lengths are µm."""

from collections.abc import Hashable

import numpy as np

from ..tissue import checks
from ..tissue.arrays import Floats, Seed
from ..tissue.cells import Cells
from ..tissue.spatial.windows import EstimatedWindow, Rectangle
from .planting import plant_attraction
from .points import BACKGROUND, check_size
from .sheets import typed_image


def deconvolved_spots(
    *,
    cells_per_spot: int = 5,
    rich_spots: float = 0.3,
    rich_share: float = 0.4,
    poor_share: float = 0.03,
    pitch: float = 100.0,
    side: float = 1200.0,
    rng: Seed = None,
) -> Cells:
    """Several cells at each position of a grid. A and B fill the same spots.

    Spots are independent of one another, so all of the attraction is at distance 0.

    Parameters
    ----------
    cells_per_spot
        How many cells share each position.
    rich_spots
        Each spot's chance of being rich in both A and B.
    rich_share, poor_share
        A cell's chance of being A, and of being B, in a rich spot and in any other.
    pitch, side
        The distance between neighbouring spots and the image's side, in µm.
    rng
        A seed or generator.

    Returns
    -------
    Cells
        One image of the types "A", "B" and "other", whose window is estimated from the cells.
    """
    rng = np.random.default_rng(rng)
    x, y = _nodes(side, pitch)
    check_size(len(x) * checks.whole("cells_per_spot", cells_per_spot))
    rich = rng.random(len(x)) < checks.number("rich_spots", rich_spots, 0, 1)
    spot = np.repeat(np.arange(len(x)), cells_per_spot)
    share = np.where(
        rich[spot],
        checks.number("rich_share", rich_share, 0, 0.5),
        checks.number("poor_share", poor_share, 0, 0.5),
    )
    odds: dict[Hashable, Floats] = {"A": share, "B": share, BACKGROUND: 1 - 2 * share}
    truth = {"name": "deconvolved spots", "pitch": pitch, "rich": rich}
    return typed_image(x[spot], y[spot], EstimatedWindow(x[spot], y[spot]), odds, truth, rng)


def attraction_on_grid(
    *,
    recruited: float = 0.2,
    share: float = 0.1,
    pitch: float = 20.0,
    side: float = 800.0,
    rng: Seed = None,
) -> Cells:
    """One cell at each node of a grid, with A recruited to the four nodes next to a B.

    With a radius equal to the pitch, all of the attraction is at the rim of the neighbourhood.

    Parameters
    ----------
    recruited
        Each A cell's chance of being recruited, as by `plant_attraction`.
    share
        Each cell's chance of being A, and its chance of being B.
    pitch, side
        The distance between neighbouring nodes and the image's side, in µm.
    rng
        A seed or generator.

    Returns
    -------
    Cells
        One image of the types "A", "B" and "other".
    """
    rng = np.random.default_rng(rng)
    recruited = checks.number("recruited", recruited, 0, 1)
    share = checks.number("share", share, 0, 0.49)
    x, y = _nodes(side, pitch)
    window = Rectangle(0, 0, x[-1] + pitch / 2, y[-1] + pitch / 2)
    odds: dict[Hashable, float] = {"A": share, "B": share, BACKGROUND: 1 - 2 * share}
    cells = typed_image(x, y, window, odds, {"name": "grid", "pitch": pitch}, rng)
    return plant_attraction(cells, "A", "B", strength=recruited, reach=pitch, rng=rng)


def _nodes(side: float, pitch: float) -> tuple[Floats, Floats]:
    pitch = checks.positive("pitch", pitch)
    across = int(checks.number("side", side, pitch) / pitch)
    check_size(across**2)
    places = pitch * (np.arange(across) + 0.5)
    return np.tile(places, across), np.repeat(places, across)
