"""Defaults in µm must not meet coordinates in another unit."""

import warnings

import numpy as np

from . import checks
from .cells import Cells
from .headers import MICRONS, PIXELS, UNKNOWN

_SPACING_IN_MICRONS = (1, 200)
_MOST_SPACINGS = 30
_FEWEST_TO_JUDGE = 50


class Microns(float):
    """A default length, which a length that the user gave can be told from."""

    def __repr__(self) -> str:
        return f"{self:g} µm"


def typical_spacing(cells: Cells) -> float:
    """How far apart the cells of the largest sample lie."""
    from .spatial.spacing import cell_spacing, index_by_spacing  # readers need no compiler

    rows = max(cells.sample_rows, key=len)
    if cells.z is not None:  # their shadows lie closer than they do
        from scipy.spatial import KDTree

        points = np.column_stack(list(cells.positions.values()))[rows]
        return float(np.median(KDTree(points).query(points[:: 1 + len(rows) // 256], [2])[0]))
    return cell_spacing(index_by_spacing(cells.x[rows], cells.y[rows]))


def checked_length(name: str, length: float, cells: Cells) -> float:
    """A positive length. If it is a default in µm, the cells must be in µm too."""
    if isinstance(length, Microns):
        require_microns(cells, f"The default {name} of {length!r}", f"Give {name} in their unit")
    return checks.positive(name, length)


def checked_radius(radius: float, cells: Cells, fewest_spacings: float) -> float:
    """The radius of a long run, which must reach some neighbours but not whole images."""
    radius = checked_length("radius", radius, cells)
    checks.whole("The number of cells", len(cells))
    spacing = typical_spacing(cells)
    if spacing and not fewest_spacings <= radius / spacing <= _MOST_SPACINGS:
        raise ValueError(
            f"radius={radius:g} does not suit cells that lie {spacing:.3g} apart. Check its unit."
        )
    return radius


def require_microns(cells: Cells, what: str, mend: str) -> None:
    """Refuse pixels, and cells whose spacing could not be in µm. Warn if a file gave no unit."""
    if cells.unit == MICRONS:
        return
    mend = f"{mend}, or read them with a pixel size (1 if they are in µm)."
    if cells.unit == PIXELS:
        raise ValueError(f"{what} needs µm, but the cells are in pixels. {mend}")
    if max(map(len, cells.sample_rows), default=0) >= _FEWEST_TO_JUDGE:
        spacing = typical_spacing(cells)
        if not _SPACING_IN_MICRONS[0] <= spacing <= _SPACING_IN_MICRONS[1]:
            raise ValueError(f"{what} needs µm, but cells lie {spacing:.3g} units apart. {mend}")
    if cells.unit == UNKNOWN:
        warnings.warn(
            f"{what} takes the cells to be in µm; their file did not say. {mend}", stacklevel=4
        )
