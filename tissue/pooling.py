"""Signs that one sample is really several images, laid over one another."""

import math
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from .arrays import Floats, Ints, rows_of
from .cells import Cells
from .headers import may_name_images, names_images

_SEEN = 10_000
_FEWEST_IN_AN_IMAGE, _FEWEST_IN_A_BLOCK = 5, 15
_MOST_JUDGED = 4  # samples; the largest
_MEND = "If they are one image, pass sample=False."


def check_overlap(cells: Cells, columns: pd.DataFrame, sample: Sequence[str], chosen: bool) -> None:
    """Refuse a sample that one of the `columns`, such as "image", parts into overlapping pieces.

    It only warns if the column's name leaves doubt, or if the `sample` columns were `chosen`.
    """
    for name in columns:
        if any(
            _overlap(cells.x[own], cells.y[own], columns[name].take(own)) for own in _judged(cells)
        ):
            message = (
                f"Cells with different values of {name!r} lie over one another, so they seem to "
                f"be different images. Pass sample={[*sample, name] if sample else name!r}, to "
                "read_cells or as_cells. " + ("If not, drop that column." if sample else _MEND)
            )
            if names_images(name) and not chosen:
                raise ValueError(message)
            warnings.warn(message, stacklevel=4)


def warn_of_pooling(cells: Cells, cell_id: str | None) -> None:
    """Warn where no column says so, but the rows' order or repeated positions suggest it."""
    for sign in _signs(cells, cell_id):
        warnings.warn(
            f"{sign} If the file holds several images, name their column with sample=. {_MEND}",
            stacklevel=3,
        )
        return


def _signs(cells: Cells, cell_id: str | None) -> Iterator[str]:
    for rows in _judged(cells):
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
            if long and not _follows_types(blocks, types) and _overlap(x, y, blocks):
                yield f"Blocks of rows, parted by {cause}, lie over one another."
    for rows in sorted(cells.sample_rows, key=len)[-_MOST_JUDGED:]:
        x, y = rows_of(cells.x, rows), rows_of(cells.y, rows)
        if len(x) > _SEEN:  # a strip at one side is enough to judge by
            strip = x <= np.quantile(x[:: len(x) // _SEEN], _SEEN / len(x))
            x, y = x[strip], y[strip]
        if repeated := len(x) - len(np.unique(x + 1j * y)):
            yield f"About {repeated / len(x):.2%} of the cells repeat another's position."


def _judged(cells: Cells) -> list[Ints]:
    largest = sorted(cells.sample_rows, key=len)[-_MOST_JUDGED:]
    return [rows[:: 1 + len(rows) // _SEEN] for rows in largest]


def _restarts(values: Floats) -> Any:
    """Segmentation lists cells in a sweep across the image, which each image starts again."""
    return np.diff(values) < -np.ptp(values) / 3


def _follows_types(blocks: Ints, types: Ints) -> bool:
    """Whether the table is sorted by type, so that each block holds only one of several."""
    return bool(np.ptp(types) and not np.diff(types)[np.diff(blocks) == 0].any())


def _overlap(x: Floats, y: Floats, labels: Any) -> bool:
    """Whether neighbours differ in label nearly as often as random cells would."""
    codes, names = pd.factorize(labels)
    if not 1 < len(names) <= len(x) / _FEWEST_IN_AN_IMAGE:
        return False
    strips = np.argsort(np.argsort(x, kind="stable")) // math.ceil(math.sqrt(len(x)))
    path = codes[np.lexsort((np.where(strips % 2, y, -y), strips))]
    at_random = 1 - np.square(np.bincount(codes + 1) / len(x)).sum()
    return bool(at_random > 0.05 and np.mean(path[1:] != path[:-1]) > at_random * 0.6)
