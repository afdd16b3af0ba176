"""Plain functions that combine, cut and label patterns."""

import dataclasses
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from ..tissue import checks
from ..tissue.arrays import Array, Floats, Seed
from ..tissue.cells import Cells
from ..tissue.convert import CellsLike, in_a_plane
from ..tissue.spatial.windows import Outline, WindowLike, as_window
from .points import BACKGROUND

# One number for every cell, or a function of their positions.
Surface: TypeAlias = float | Callable[[Floats, Floats], ArrayLike]


def superpose(*patterns: Cells) -> Cells:
    """Lay single images, which share a window, over one another. Types of one name merge."""
    if not patterns:
        raise ValueError("superpose needs at least one pattern.")
    window = in_a_plane(patterns[0]).window
    for pattern in patterns[1:]:
        if pattern.window != window and not pattern.window.polygon.equals(window.polygon):
            raise ValueError(
                f"The patterns must share a window, but have {window} and {pattern.window}. "
                "Give each simulator the same window=."
            )
    truth = {"name": "superposition", "parts": tuple(pattern.truth for pattern in patterns)}
    return concatenate(patterns, [0] * len(patterns), windows=patterns[0].windows, truth=truth)


def concatenate(parts: Sequence[Cells], sample_codes: Sequence[int], **rest: Any) -> Cells:
    """The parts' cells in turn. A mark that a part lacks is NaN there."""
    types = tuple(dict.fromkeys(name for part in parts for name in part.types))
    recoded = [
        np.array([types.index(name) for name in part.types], np.int64)[part.type_codes]
        for part in parts
    ]
    return Cells(
        np.concatenate([part.x for part in parts]),
        np.concatenate([part.y for part in parts]),
        np.concatenate(recoded),
        types,
        np.repeat(sample_codes, [len(part) for part in parts]),
        marks={
            name: _joined_mark(parts, name)
            for name in dict.fromkeys(name for part in parts for name in part.marks)
        },
        **rest,
    )


def _joined_mark(parts: Sequence[Cells], name: str) -> Array:
    pieces = [
        part.marks[name] if name in part.marks else np.full(len(part), np.nan) for part in parts
    ]
    numeric = all(piece.dtype.kind in "biuf" for piece in pieces)
    return np.concatenate(pieces, dtype=None if numeric else object)


def crop(cells: CellsLike, window: WindowLike) -> Cells:
    """Keep the cells in a window, which also cuts each sample's window."""
    cells = in_a_plane(cells)
    region = as_window(window)
    windows = {}
    for sample, old in cells.windows.items():
        if old.polygon.covers(region.polygon):
            windows[sample] = region
        else:
            # buffer(0) drops the lines and points where the two only touch.
            overlap = old.polygon.intersection(region.polygon).buffer(0)
            if overlap.is_empty:
                raise ValueError(f"window={region} does not overlap sample {sample!r}.")
            windows[sample] = Outline(overlap)
    return dataclasses.replace(cells.subset(region.contains(cells.x, cells.y)), windows=windows)


def thin(cells: CellsLike, keep: Surface, *, rng: Seed = None) -> Cells:
    """Keep each cell with probability `keep`: a number, or a function of (x, y)."""
    cells = in_a_plane(cells)
    chance = _evaluate("keep", keep, cells, high=1)
    return cells.subset(np.random.default_rng(rng).random(len(cells)) < chance)


def label_randomly(cells: CellsLike, shares: Mapping[Any, Surface], *, rng: Seed = None) -> Cells:
    """Give each cell a type independently. What the shares leave over becomes "other".

    A share is a probability, or a function of (x, y) that gives one.
    """
    cells = in_a_plane(cells)
    odds = {name: _evaluate(f"shares[{name!r}]", share, cells) for name, share in shares.items()}
    left_over = np.ones(len(cells)) - sum(odds.values())
    if left_over.min(initial=0) < -1e-9:
        raise ValueError(f"shares must add up to at most 1, not {1 - left_over.min():g}.")
    if left_over.max(initial=0) > 1e-9:
        odds[BACKGROUND] = odds.get(BACKGROUND, 0) + np.maximum(left_over, 0)
    return _draw_labels(cells, odds, {"name": "random labels", "shares": dict(shares)}, rng)


def label_by_odds(cells: CellsLike, odds: Mapping[Any, Surface], *, rng: Seed = None) -> Cells:
    """Let types compete for the cells, each in proportion to its odds at that place."""
    cells = in_a_plane(cells)
    values = {name: _evaluate(f"odds[{name!r}]", each, cells) for name, each in odds.items()}
    return _draw_labels(cells, values, {"name": "competing labels", "odds": dict(odds)}, rng)


def _draw_labels(
    cells: Cells, odds: Mapping[Hashable, Floats], labels: Mapping[str, Any], rng: Seed
) -> Cells:
    cumulative = np.cumsum(list(odds.values()), axis=0)
    if not odds or np.any(cumulative[-1] <= 0):
        raise ValueError("odds must be above 0 for at least one type at every cell.")
    draws = np.random.default_rng(rng).random(len(cells)) * cumulative[-1]
    return dataclasses.replace(
        cells,
        type_codes=(draws >= cumulative[:-1]).sum(axis=0),
        types=tuple(odds),
        truth={**cells.truth, "labels": labels},
    )


def _evaluate(name: str, surface: Surface, cells: Cells, high: float = np.inf) -> Floats:
    given = surface(cells.x, cells.y) if callable(surface) else checks.number(name, surface)
    values = np.broadcast_to(np.asarray(given, float), len(cells))
    for extreme in (values.min(initial=0), values.max(initial=0)):
        checks.number(name, float(extreme), 0, high)
    return values
