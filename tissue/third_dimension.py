"""A third coordinate is kept, or declined, but never lost unseen."""

from typing import Any

import numpy as np
import pandas as pd

from .arrays import Floats
from .formats import NAMED_BY_USER, Format
from .headers import matching

_THIN = 2  # in cell spacings


def z_columns(table: pd.DataFrame, form: Format) -> list[str]:
    """The columns that are called like a third coordinate, and hold numbers."""
    found = matching(form.z, table) if form.z else []
    return [name for name in found if table[name].dtype.kind in "iuf"]


def z_column(table: pd.DataFrame, form: Format, z: str | bool | None) -> str | None:
    """The column that the keyword `z` asks to keep, if any."""
    if z is not True:
        return z or None
    if not (found := z_columns(table, form) or z_columns(table, NAMED_BY_USER)):
        raise ValueError("z=True finds no column called like a third coordinate. Name it.")
    return found[0]


def check_flat(cells: Any, name: str, z: Floats, sample: list[str]) -> None:
    """Refuse Cells for which a column that nobody explained spans several cells in some sample."""
    heights = [z[rows] for rows in cells.sample_rows]
    spans = [np.fmax.reduce(own) - np.fmin.reduce(own) if len(own) else 0 for own in heights]
    for place in np.argsort(np.nan_to_num(spans))[::-1][:3]:
        if not spans[place] > 0:
            return
        from .spatial.spacing import cell_spacing, index_by_spacing  # most tables need no compiler

        rows = cells.sample_rows[place]
        if spans[place] > _THIN * cell_spacing(index_by_spacing(cells.x[rows], cells.y[rows])):
            raise ValueError(
                f"The column {name!r} looks like a third coordinate, and spans {spans[place]:.3g}, "
                f"which is several cells. For 3-D, pass z={name!r}, to read_cells or as_cells. For "
                f"separate sections, pass sample={[*sample, name] if sample else name!r}, and "
                "patient= to say whose they are. To ignore it, pass z=False."
            )
