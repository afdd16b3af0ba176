"""Argument checks whose errors name the argument, the value and the mend."""

import codecs
import difflib
import math
from collections.abc import Collection, Iterable
from numbers import Integral, Real
from typing import Any

import numpy as np

from .arrays import Floats

NEEDS_A_PLANE = (
    "This needs cells in a plane, and these have a third coordinate, z. Neighbour counts, "
    'profiles, contacts and method="labels" work in 3-D. For the rest, make each section a sample.'
)


class NotApplicableError(ValueError):
    """The arguments are fine, but the data do not hold what this needs."""


def number(name: str, value: object, low: float = -math.inf, high: float = math.inf) -> float:
    """Return `value` as a finite float in [low, high]."""
    if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
        raise ValueError(f"{name} must be a finite number, not {value!r}.")
    if not low <= float(value) <= high:
        allowed = f"at least {low:g}" if high == math.inf else f"between {low:g} and {high:g}"
        raise ValueError(f"{name} must be {allowed}, not {value!r}.")
    return float(value)


def positive(name: str, value: object) -> float:
    """Return `value` as a finite float above zero."""
    result = number(name, value)
    if result <= 0:
        raise ValueError(f"{name} must be greater than 0, not {value!r}.")
    return result


def whole(name: str, value: object, low: int = 1, high: float = math.inf) -> int:
    """Return `value` as an integer in [low, high]."""
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        allowed = f"of at least {low}" if high == math.inf else f"from {low} to {high:,}"
        raise ValueError(f"{name} must be a whole number {allowed}, not {value!r}.")
    return int(value)


def numbers(name: str, values: Any, ndim: Collection[int], *, missing: bool = False) -> Floats:
    """Return `values` as a contiguous array of finite floats, or with `missing`, also NaN."""
    try:
        if hasattr(values, "to_numpy"):  # pandas's own missing value needs converting
            values = values.to_numpy(dtype=float, na_value=np.nan)
        array: Floats = np.asarray(values, dtype=float, order="C")
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold only numbers ({error}).") from None
    if array.ndim not in ndim:
        wanted = " or ".join(map(str, ndim))
        raise ValueError(f"{name} must have {wanted} dimensions, not shape {array.shape}.")
    bad = np.isinf(array) if missing else ~np.isfinite(array)
    if bad.any():
        rows = np.unique(np.nonzero(np.atleast_1d(bad))[0]).tolist()
        raise ValueError(
            f"{name} must be finite, but rows {listing(rows)} (counting from 0) hold "
            f"{array[bad].flat[0]}. Mend or drop those rows."
        )
    return array


def encoding(name: str) -> str:
    """Refuse a name that is no text encoding."""
    try:
        b"".decode(codecs.lookup(name).name)
    except LookupError:
        raise ValueError(f"encoding={name!r} is not known. Try 'cp1252' or 'utf-8'.") from None
    return name


def several(given: Any) -> list[Any]:
    """One name, or a collection of them, as a list."""
    return list(given) if isinstance(given, set | frozenset) or np.ndim(given) else [given]


def one_of(name: str, value: object, options: Collection[object]) -> None:
    """Refuse a value that is not among the options."""
    if not any(value == option for option in options):
        raise ValueError(f"{name}={value!r} is not known. {suggestion(value, options)}")


def suggestion(value: object, options: Iterable[object]) -> str:
    """A sentence that lists the options, led by the closest one if any is close."""
    names = {str(option).casefold(): option for option in options}
    close = difflib.get_close_matches(str(value).casefold(), names, n=1)
    guess = f"Did you mean {names[close[0]]!r}? " if close else ""
    return f"{guess}Choose from: {listing(names.values(), 30) or 'nothing'}."


def listing(values: Iterable[object], most: int = 5) -> str:
    """The first few values, for a message."""
    items = list(values)
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(repr(item) for item in items[:most]) + more
