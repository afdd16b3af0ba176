"""Signs that one sample is really several images, laid over one another."""

import math
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from .arrays import Floats, Ints, rows_of
from .cells import Cells
from .headers import names_images

_SEEN = 10_000
_FEWEST_IN_AN_IMAGE, _FEWEST_IN_A_BLOCK = 5, 15
_MOST_JUDGED = 4  # samples; the largest
_MEND = "If they are one image, pass sample=False."


def refuse_overlapping_images(
    frame: pd.DataFrame, columns: list[str], x: Floats, y: Floats, rows: list[Ints]
) -> None:
    """Refuse a sample that a column such as "image" or "fov" parts into overlapping pieces."""
    for name in filter(names_images, columns):
        for own in _judged(rows):
            if _overlap(x[own], y[own], frame[name].take(own)):
                raise ValueError(
                    f"Cells with different values of {name!r} lie over one another, so they seem "
                    f"to be different images. Pass sample={name!r}, to read_cells or as_cells. "
                    + _MEND
                )


def warn_of_pooling(cells: Cells, cell_id: str | None) -> None:
    """Warn where no column says so, but the rows' order or repeated positions suggest it."""
    for sign in _signs(cells, cell_id):
        warnings.warn(
            f"{sign} If the file holds several images, name their column with sample=. {_MEND}",
            stacklevel=3,
        )
        return


def _signs(cells: Cells, cell_id: str | None) -> Iterator[str]:
    for rows in _judged(list(cells.sample_rows)):
        x, y, types = cells.x[rows], cells.y[rows], cells.type_codes[rows]
        changes = {repr(name): v[rows[1:]] != v[rows[:-1]] for name, v in cells.marks.items()}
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
            if long and not _sorted_by_type(types) and _overlap(x, y, blocks):
                yield f"Blocks of rows, parted by {cause}, lie over one another."
    for rows in sorted(cells.sample_rows, key=len)[-_MOST_JUDGED:]:
        x, y = rows_of(cells.x, rows), rows_of(cells.y, rows)
        if len(x) > _SEEN:  # a strip at one side is enough to judge by
            strip = x <= np.quantile(x[:: len(x) // _SEEN], _SEEN / len(x))
            x, y = x[strip], y[strip]
        if repeated := len(x) - len(np.unique(x + 1j * y)):
            yield f"About {repeated / len(x):.2%} of the cells repeat another's position."


def _judged(rows: list[Ints]) -> list[Ints]:
    return [own[:: 1 + len(own) // _SEEN] for own in sorted(rows, key=len)[-_MOST_JUDGED:]]


def _restarts(values: Floats) -> Any:
    """Segmentation lists cells in a sweep across the image, which each image starts again."""
    return np.diff(values) < -np.ptp(values) / 3


def _sorted_by_type(types: Ints) -> bool:
    return bool(0 < np.count_nonzero(np.diff(types)) < len(types) / 20)


def _overlap(x: Floats, y: Floats, labels: Any) -> bool:
    """Whether neighbours differ in label nearly as often as random cells would."""
    codes, names = pd.factorize(labels)
    if not 1 < len(names) <= len(x) / _FEWEST_IN_AN_IMAGE:
        return False
    strips = np.argsort(np.argsort(x, kind="stable")) // math.ceil(math.sqrt(len(x)))
    path = codes[np.lexsort((np.where(strips % 2, y, -y), strips))]
    at_random = 1 - np.square(np.bincount(codes + 1) / len(x)).sum()
    return bool(at_random > 0.05 and np.mean(path[1:] != path[:-1]) > at_random * 0.6)
