"""Whether a column parts a sample into images that lie over one another."""

import math
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from .arrays import Floats, Ints
from .headers import names_images

SEEN = 10_000
MOST_JUDGED = 4  # samples; the largest
MEND = "If they are one image, pass sample=False."
_FEWEST_IN_AN_IMAGE = 5


def check_overlap(
    x: Floats,
    y: Floats,
    samples: Sequence[Ints],
    columns: pd.DataFrame,
    sample: Sequence[str],
    chosen: bool,
) -> None:
    """Refuse a sample that one of the `columns`, such as "image", parts into overlapping pieces.

    It only warns if the column's name leaves doubt, or if the `sample` columns were `chosen`.
    """
    for name in columns:
        if any(overlap(x[own], y[own], columns[name].take(own)) for own in judged(samples)):
            message = (
                f"Cells with different values of {name!r} lie over one another, so they seem to "
                f"be different images. Pass sample={[*sample, name] if sample else name!r}, to "
                "read_cells or as_cells. " + ("If not, drop that column." if sample else MEND)
            )
            if names_images(name) and not chosen:
                raise ValueError(message)
            warnings.warn(message, stacklevel=4)


def judged(samples: Sequence[Ints]) -> list[Ints]:
    """Enough rows of the largest samples to judge by."""
    largest = sorted(samples, key=len)[-MOST_JUDGED:]
    return [rows[:: 1 + len(rows) // SEEN] for rows in largest]


def overlap(x: Floats, y: Floats, labels: Any) -> bool:
    """Whether neighbours differ in label nearly as often as random cells would."""
    codes, names = pd.factorize(labels)
    if not 1 < len(names) <= len(x) / _FEWEST_IN_AN_IMAGE:
        return False
    strips = np.argsort(np.argsort(x, kind="stable")) // math.ceil(math.sqrt(len(x)))
    path = codes[np.lexsort((np.where(strips % 2, y, -y), strips))]
    at_random = 1 - np.square(np.bincount(codes + 1) / len(x)).sum()
    return bool(at_random > 0.05 and np.mean(path[1:] != path[:-1]) > at_random * 0.6)
