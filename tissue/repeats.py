"""Cells that a table lists more than once."""

from typing import Any

import numpy as np
import pandas as pd

from .arrays import Floats
from .headers import CELL_ID, first_matching, matches

_PROBES = 8
_FEWEST_POSITIONS = 10
_MOST_LISTINGS = 4  # more cells than this at a position share a spot
_ROW_NUMBERS = r"column1|unnamed\d+|index|level0"


def check_repeats(cells: Any, table: pd.DataFrame) -> None:
    """Refuse Cells in which a good part of some sample is there twice, which doubles its density.

    Cells may share a position, as on a spot, if anything else tells them apart.
    """
    keys: Floats = cells.x + np.pi * cells.y
    for sample, rows in zip(cells.samples, cells.sample_rows, strict=True):
        if len(rows) < 2 * _FEWEST_POSITIONS:
            continue
        own = keys[rows]
        probes = own[len(own) // (2 * _PROBES) :: len(own) // _PROBES]
        if np.count_nonzero(own == probes[:, None]) > len(probes) + 1:
            kept = [name for name in table if not matches(_ROW_NUMBERS, name)]
            _check_sample(cells.take(rows), table[kept].iloc[rows], sample)


def _check_sample(cells: Any, marks: pd.DataFrame, sample: object) -> None:
    places = pd.DataFrame(cells.positions)
    ids = first_matching(CELL_ID, list(marks))[:1]
    marks = (marks[ids] if ids else marks).reset_index(drop=True)
    columns = pd.concat([places, pd.Series(cells.type_codes), marks], axis=1)
    rows = pd.util.hash_pandas_object(columns, index=False, categorize=False)
    listings = rows.value_counts()
    n_repeats = len(rows) - len(listings)
    if (listings > 1).sum() < _FEWEST_POSITIONS:
        return
    on_spots = listings[listings > 1].median() > _MOST_LISTINGS and not ids
    if n_repeats >= 0.9 * places.duplicated().sum() and not on_spots:
        raise ValueError(
            f"{n_repeats:,} of the {len(rows):,} rows of sample {sample!r} repeat another's "
            f"position and {'id' if ids else 'values'}, as if cells were listed twice. Drop the "
            "repeated rows or, if they are different cells, give them a column of distinct ids."
        )
