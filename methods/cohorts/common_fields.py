"""Images cut into fields of one size.

A fold compares cells within their own image, so a small field leaves out the broad patterns that a
large one holds. Only fields of one size estimate the same thing.
"""

import dataclasses
import itertools
import math

import numpy as np
import shapely

from ...tissue.arrays import Floats, Ints
from ...tissue.cells import Cells
from ...tissue.spatial.windows import EstimatedWindow, Outline, Rectangle, Window

_ALIKE = 1.25  # an image up to this many times as long as the field stays whole
_STRAYS = 0.01  # at each side, which do not count towards an image's size
_FEWEST_CELLS = 20


def image_boxes(cells: Cells) -> Floats:
    """Each image's lower and upper corner (images, 2, 2), without strays; NaN for an empty one."""
    boxes = np.full((len(cells.samples), 2, 2), np.nan)
    for code, (rows, window) in enumerate(
        zip(cells.sample_rows, cells.windows.values(), strict=True)
    ):
        if isinstance(window, Rectangle):
            boxes[code] = np.reshape(window.bounds, (2, 2))
        elif len(rows) >= _FEWEST_CELLS:
            few = rows[:: 1 + len(rows) // 2000]
            low, high = np.quantile([cells.x[few], cells.y[few]], [_STRAYS, 1 - _STRAYS], axis=1)
            margin = (high - low) * _STRAYS / (1 - 2 * _STRAYS)
            boxes[code] = low - margin, high + margin
    return boxes


def common_size(boxes: Floats, groups: Ints | None) -> Floats | None:
    """The width and height of the smallest group's typical image, if any group's are larger.

    With no `groups`, the smallest tenth of the images stand for that group.
    """
    sizes = boxes[:, 1] - boxes[:, 0]
    known = (sizes > 0).all(axis=1) & (True if groups is None else groups >= 0)
    if not known.any():
        return None
    if groups is None:
        typical = np.quantile(sizes[known], [0.05, 0.95], axis=0, method="nearest")
    else:
        members = [known & (groups == group) for group in np.unique(groups[known])]
        typical = np.array([np.median(sizes[own], axis=0) for own in members])
    smallest: Floats = typical.min(axis=0)
    return smallest if (typical > _ALIKE * smallest).any() else None


def in_fields(cells: Cells, boxes: Floats, size: Floats | None) -> tuple[Cells, Ints]:
    """The cells with each field as a sample and a patient of its own, and each field's image.

    Fields overlap as far as they must to cover their image.
    """
    if size is None:
        return dataclasses.replace(cells, patients={}), np.arange(len(cells.samples))
    images, members, windows = [], [], []
    for code, window in enumerate(cells.windows.values()):
        rows = cells.sample_rows[code]
        spans = [_spans(boxes[code, 0, axis], boxes[code, 1, axis], size[axis]) for axis in (0, 1)]
        x, y = cells.x[rows], cells.y[rows]
        for (left, right), (bottom, top) in itertools.product(*spans):
            own = rows[(x >= left) & (x <= right) & (y >= bottom) & (y <= top)]
            if len(own) >= min(_FEWEST_CELLS, len(rows)):
                images.append(code)
                members.append(own)
                windows.append(_part_of(window, (left, bottom, right, top), cells, own))
    fields = dataclasses.replace(
        cells.take(np.concatenate(members)),
        sample_codes=np.repeat(np.arange(len(members)), list(map(len, members))),
        windows=dict(enumerate(windows)),
        patients={},
        index=None,
    )
    return fields, np.array(images)


def _spans(low: float, high: float, side: float) -> list[tuple[float, float]]:
    if not high - low > _ALIKE * side:
        return [(-np.inf, np.inf)]
    starts = np.linspace(low, high - side, math.ceil((high - low) / side - (_ALIKE - 1)))
    return [(start, start + side) for start in starts]


def _part_of(window: Window, box: tuple[float, ...], cells: Cells, rows: Ints) -> Window:
    if isinstance(window, EstimatedWindow):
        return EstimatedWindow(cells.x[rows], cells.y[rows])
    low, high = np.reshape(window.bounds, (2, 2))
    bounds = np.clip(np.reshape(box, (2, 2)), low, high).ravel().tolist()
    if isinstance(window, Rectangle):
        return Rectangle(*bounds)
    return Outline(shapely.clip_by_rect(window.polygon, *bounds).buffer(0))
