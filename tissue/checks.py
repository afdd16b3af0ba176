"""Argument checks whose errors name the argument, the value and the mend."""

import difflib
import math
from collections.abc import Collection, Iterable
from numbers import Integral, Real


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
