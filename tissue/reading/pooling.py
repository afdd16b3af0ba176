"""Signs that one sample is really several images, where no column says so."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..arrays import Floats, Ints, rows_of
from ..cells import Cells
from ..headers import may_name_images
from ..overlap import MEND, MOST_JUDGED, SEEN, judged, overlap

_FEWEST_IN_A_BLOCK = 15


def warn_of_pooling(cells: Cells, cell_id: str | None) -> None:
    """Warn where no column says so, but the rows' order or repeated positions suggest it."""
    for sign in _signs(cells, cell_id):
        warnings.warn(
            f"{sign} If the file holds several images, name their column with sample=. {MEND}",
            stacklevel=3,
        )
        return


def _signs(cells: Cells, cell_id: str | None) -> Iterator[str]:
    for rows in judged(cells.sample_rows):
        x, y, types = cells.x[rows], cells.y[rows], cells.type_codes[rows]
        changes = {
            repr(name): v[rows[1:]] != v[rows[:-1]]
            for name, v in cells.marks.items()
            if not may_name_images(name)
        }
        for name, values in (
            ("x", cells.x),
            ("y", cells.y),
            (cell_id, cells.marks.get(cell_id or "")),
        ):
            if values is not None and values.dtype.kind in "iuf":
                changes[f"{name!r} starting again"] = _restarts(values[rows].astype(float))
        for cause, change in changes.items():
            blocks = np.append(0, change.cumsum())
            long = np.median(np.bincount(blocks)) >= _FEWEST_IN_A_BLOCK
            if long and not _follows_types(blocks, types) and overlap(x, y, blocks):
                yield f"Blocks of rows, parted by {cause}, lie over one another."
    for rows in sorted(cells.sample_rows, key=len)[-MOST_JUDGED:]:
        x, y = rows_of(cells.x, rows), rows_of(cells.y, rows)
        if len(x) > SEEN:  # a strip at one side is enough to judge by
            strip = x <= np.quantile(x[:: len(x) // SEEN], SEEN / len(x))
            x, y = x[strip], y[strip]
        if repeated := len(x) - len(np.unique(x + 1j * y)):
            yield f"About {repeated / len(x):.2%} of the cells repeat another's position."


def _restarts(values: Floats) -> Any:
    """Segmentation lists cells in a sweep across the image, which each image starts again."""
    return np.diff(values) < -np.ptp(values) / 3


def _follows_types(blocks: Ints, types: Ints) -> bool:
    """Whether the table is sorted by type, so that each block holds only one of several."""
    return bool(np.ptp(types) and not np.diff(types)[np.diff(blocks) == 0].any())
