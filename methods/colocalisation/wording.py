"""A test of a pair, in words."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from ...tissue.arrays import Bools
from ...tissue.cells import Cells
from ...tissue.headers import MICRONS, PIXELS
from ..inference.findings import FOLD, FOLDS

_NULLS = {
    "published": "With {a} held in place, {b} is a random choice of the remaining cells.",
    "labels": "Types are assigned to the cells at random, so no type forms clusters.",
    "torus": "{a} and {b} are independent patterns that are stationary across a full rectangle.",
}


def in_words(names: Iterable[object]) -> str:
    """Some names, as a list in a sentence."""
    *first, last = [str(name) for name in names] or ["no"]
    return f"{', '.join(first)} and {last}" if first else last


def length_in_words(cells: Cells, length: float) -> str:
    """A length, with its unit if the cells know it."""
    return f"{length:g} {cells.unit if cells.unit in (MICRONS, PIXELS) else 'units'}"


def against(reference: str | list[str]) -> str:
    """What a fold is measured against."""
    if reference == "area":
        return "across the tissue's area"
    return f"around {'other' if reference == 'others' else in_words(reference)} cells"


def describe_pair(
    cells: Cells, is_a: Bools, is_b: Bools, settings: Mapping[str, Any]
) -> tuple[str, str]:
    """The null hypothesis, and the sentence of a result."""
    a = in_words(cells.types[code] for code in np.flatnonzero(is_a))
    b = in_words(cells.types[code] for code in np.flatnonzero(is_b))
    near = f"within {length_in_words(cells, settings['radius'])} of {b} cells"
    given = "" if settings["within"] is None else " of the same niche"
    if settings["method"] != "calibrated":
        null = _NULLS["labels" if a == b else settings["method"]].format(a=a, b=b)
        sentence = f"{a} cells lie {near}{given} {FOLD} times as often {FOLDS} as the null expects"
        return null + (" This holds within each niche." if given else ""), sentence
    if settings["adjust"]:
        given += f", adjusted for {in_words(settings['adjust'])}"
    compared = f"{against(settings['reference'])}{given}"
    null = f"{a} cells are as dense {near} as {compared}"
    if settings["min_effect"]:
        null += f", to within a factor of {2 ** settings['min_effect']:.3g}"
    null += ", in patients in general." if settings["about"] == "patients" else ", in these images."
    null += " They lie at random." if a == b else " Each type may form clusters of its own."
    return null, f"{a} cells are {FOLD} times as dense {FOLDS} {near} as {compared}"
