"""Tissues in which "A" and "B" meet only because they favour the same places. Lengths are µm."""

from collections.abc import Hashable

import numpy as np

from ..tissue import checks
from ..tissue.arrays import Floats, Seed
from ..tissue.cells import Cells
from .fields import gaussian_field
from .points import uniform_points
from .sheets import sheet, typed_image

_VESSEL_RADIUS = 9.0


def tumour_nests(
    *,
    tumour_share: float = 0.5,
    share: float = 0.12,
    scale: float = 60.0,
    side: float = 500.0,
    spacing: float = 12.0,
    rng: Seed = None,
) -> Cells:
    """Nests of tumour, in a stroma through which A, B and fibroblasts are scattered at random.

    A is denser around B than around all other cells, because both avoid the tumour. It is no
    denser around B than around fibroblasts.

    Parameters
    ----------
    tumour_share
        The share of the cells that are tumour.
    share
        The share of the stroma that is A, and the share that is B.
    scale
        The scale of the Gaussian field whose hollows are the nests, in µm.
    side, spacing
        The image's side and the distance between neighbouring cells, in µm.
    rng
        A seed or generator.

    Returns
    -------
    Cells
        One image of the types "A", "B", "fibroblast" and "tumour".
    """
    rng = np.random.default_rng(rng)
    tumour_share = checks.number("tumour_share", tumour_share, 0, 1)
    share = checks.number("share", share, 0, 0.5)
    x, y, window = sheet(side, spacing, rng)
    height = gaussian_field(scale, window=window, rng=rng)(x, y)
    stroma = np.ones(len(x))
    stroma[np.argsort(height)[: round(tumour_share * len(x))]] = 0
    odds: dict[Hashable, Floats] = {
        "A": share * stroma,
        "B": share * stroma,
        "fibroblast": (1 - 2 * share) * stroma,
        "tumour": 1 - stroma,
    }
    truth = {"name": "tumour nests", "tumour_share": tumour_share, "scale": scale}
    return typed_image(x, y, window, odds, truth, rng)


def shared_vessels(
    *,
    n_vessels: int = 14,
    cuff_width: float = 20.0,
    side: float = 500.0,
    spacing: float = 12.0,
    rng: Seed = None,
) -> Cells:
    """A and B each cuff the same vessels, and are independent given the distance to one.

    Parameters
    ----------
    n_vessels
        How many vessels are placed at random. Cells within 9 µm of one are mostly endothelium.
    cuff_width
        The distance, in µm, over which the excess odds of A and of B fall by a factor of e.
    side, spacing
        The image's side and the distance between neighbouring cells, in µm.
    rng
        A seed or generator.

    Returns
    -------
    Cells
        One image of the types "A", "B", "endothelium", "tumour" and "fibroblast". The mark
        "to_vessel" is each cell's distance to the nearest vessel.
    """
    rng = np.random.default_rng(rng)
    cuff_width = checks.positive("cuff_width", cuff_width)
    x, y, window = sheet(side, spacing, rng)
    centres = uniform_points((0, 0, side, side), checks.whole("n_vessels", n_vessels), rng)
    vessels = np.column_stack(centres)
    squared = np.full(len(x), np.inf)
    for vessel_x, vessel_y in vessels:
        np.minimum(squared, (x - vessel_x) ** 2 + (y - vessel_y) ** 2, out=squared)
    distance = np.sqrt(squared)
    cuffing = 0.04 + 0.8 * np.exp(-distance / cuff_width)
    odds: dict[Hashable, float | Floats] = {
        "A": cuffing,
        "B": cuffing,
        "endothelium": np.where(distance < _VESSEL_RADIUS, 30.0, 0.0),
        "tumour": 0.7,
        "fibroblast": 0.3,
    }
    truth = {"name": "shared vessels", "vessels": vessels, "cuff_width": cuff_width}
    return typed_image(x, y, window, odds, truth, rng, to_vessel=distance)
