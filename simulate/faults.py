"""Faults of measurement, to apply to any tissue. To lose cells at random, use `thin`."""

import dataclasses
from collections.abc import Hashable, Sequence
from typing import Any, Literal

import numpy as np
import shapely
from scipy import sparse

from ..tissue import checks
from ..tissue.arrays import Floats, Ints, Seed
from ..tissue.cells import Cells
from ..tissue.convert import CellsLike, cell_values, in_a_plane
from ..tissue.spatial.neighbours import neighbour_pairs
from ..tissue.spatial.windows import Outline, Rectangle, Window

_PLACES_TRIED = 1000


def mislabel(cells: CellsLike, rate: float, *, confusion: Any = None, rng: Seed = None) -> Cells:
    """Give each cell, with probability `rate`, a wrong type.

    It is drawn from the other types by their abundance, or by that cell's row of `confusion`: a
    table of odds, true types × wrong types.
    """
    cells = in_a_plane(cells)
    generator, n_types = np.random.default_rng(rng), len(cells.types)
    odds = np.tile(1.0 * np.bincount(cells.type_codes, minlength=n_types), (n_types, 1))
    if confusion is not None:
        for name in (*confusion.index, *confusion.columns):
            checks.one_of("confusion's type", name, cells.types)
        odds = checks.numbers(
            "confusion", confusion.reindex(index=cells.types, columns=cells.types).fillna(0), (2,)
        ).copy()
        checks.number("The least entry of confusion", float(odds.min()), 0)
    np.fill_diagonal(odds, 0)
    wrong = (generator.random(len(cells)) < checks.number("rate", rate, 0, 1)) & (
        odds.sum(axis=1) > 0
    )[cells.type_codes]
    cumulative, codes = odds.cumsum(axis=1)[cells.type_codes[wrong]], cells.type_codes.copy()
    codes[wrong] = (generator.random((wrong.sum(), 1)) * cumulative[:, -1:] >= cumulative).sum(
        axis=1
    )
    return _record(dataclasses.replace(cells, type_codes=codes), "mislabel", rate=rate)


def merge_cells(
    cells: CellsLike, rate: float, *, reach: float, markers: Sequence[str] = (), rng: Seed = None
) -> Cells:
    """Segment touching cells as one: each pair within `reach` merges with probability `rate`.

    A cell merges at most once. One of the two survives, with its type and place and with the mean
    of their `markers`.
    """
    values, cells = _marker_values(cells, markers), in_a_plane(cells)
    generator, (one, other) = np.random.default_rng(rng), _touching(cells, reach)
    chosen = np.flatnonzero(
        generator.random(len(one)) < checks.number("rate", rate, 0, 1) * (one < other)
    )
    taken, kept = np.zeros(len(cells), np.bool_), np.ones(len(cells), np.bool_)
    partner = np.arange(len(cells))
    for pair in generator.permuted(
        generator.permutation(np.column_stack([one, other])[chosen]), axis=1
    ):
        if not taken[pair].any():
            taken[pair], kept[pair[1]], partner[pair[0]] = True, False, pair[1]
    means = {name: own / 2 + own[partner] / 2 for name, own in values.items()}
    return _record(cells.with_marks(**means).subset(kept), "merge", rate=rate, reach=reach)


def spill_over(cells: CellsLike, markers: Sequence[str], share: float, *, reach: float) -> Cells:
    """Replace a `share` of each cell's markers by the mean of the cells within `reach` of it."""
    values, cells = _marker_values(cells, markers), in_a_plane(cells)
    (one, other), share = _touching(cells, reach), checks.number("share", share, 0, 1)
    degree = np.bincount(one, minlength=len(cells))
    mixing = sparse.coo_array((share / degree[one], (one, other)), (len(cells), len(cells))).tocsr()
    mixed = {name: own * (1 - share * (degree > 0)) + mixing @ own for name, own in values.items()}
    return _record(cells.with_marks(**mixed), "spill-over", share=share, reach=reach)


def add_staining_gradient(
    cells: CellsLike, markers: Sequence[str], *, fold: float = 3.0, rng: Seed = None
) -> Cells:
    """Stain each image unevenly, so that its markers fade from one side to the other.

    Parameters
    ----------
    cells
        Any tissue.
    markers
        The marks that fade. They share each image's gradient, whose direction is random.
    fold
        How many times as strong the stain is at the brightest cell as at the dimmest. The
        brightest keeps its values, and the stain falls linearly from there.
    rng
        A seed or generator.

    Returns
    -------
    Cells
        The same cells, with those marks dimmed.
    """
    values = _marker_values(cells, markers)
    cells = in_a_plane(cells)
    loss = 1 - 1 / checks.number("fold", fold, 1)
    angles = np.random.default_rng(rng).uniform(0, 2 * np.pi, len(cells.samples))
    stain = np.ones(len(cells))
    for rows, angle in zip(cells.sample_rows, angles, strict=True):
        depth = cells.x[rows] * np.cos(angle) + cells.y[rows] * np.sin(angle)
        if len(rows) and np.ptp(depth):
            stain[rows] -= loss * (depth - depth.min()) / np.ptp(depth)
    dimmed = {name: own * stain for name, own in values.items()}
    return _record(cells.with_marks(**dimmed), "staining gradient", fold=fold)


def sample_fields(
    cells: CellsLike,
    n_fields: int,
    *,
    size: float,
    shape: Literal["square", "core"] = "square",
    rng: Seed = None,
) -> Cells:
    """Image only part of each sample: square fields of side `size`, or cores of that diameter.

    They lie at random in distinct squares of a grid, with their centres on tissue, and so never
    overlap. Each becomes a sample of the same patient, named "<sample> field 1" and so on.
    """
    cells = in_a_plane(cells)
    checks.one_of("shape", shape, ("square", "core"))
    checks.whole("n_fields", n_fields)
    generator, size = np.random.default_rng(rng), checks.positive("size", size)
    windows: dict[Hashable, Window] = {}
    patients: dict[Hashable, Hashable] = {}
    codes = np.full(len(cells), -1)
    for (sample, window), rows in zip(cells.windows.items(), cells.sample_rows, strict=True):
        for number, field in enumerate(
            _fields(sample, window, n_fields, size, shape, generator), start=1
        ):
            name = f"{sample} field {number}"
            codes[rows[field.contains(cells.x[rows], cells.y[rows])]] = len(windows)
            windows[name], patients[name] = field, cells.patients.get(sample, sample)
    seen = dataclasses.replace(
        cells.subset(codes >= 0), sample_codes=codes[codes >= 0], windows=windows, patients=patients
    )
    return _record(seen, "fields", n_fields=n_fields, size=size, shape=shape)


def _fields(
    sample: Hashable, window: Window, n: int, size: float, shape: str, rng: np.random.Generator
) -> list[Window]:
    low, high = np.reshape(window.bounds, (2, 2))
    counts = ((high - low) / size + 1e-9).astype(np.int64)
    origin = low + rng.random(2) * np.maximum(high - low - counts * size, 0)
    squares = (
        rng.choice(counts.prod(), min(counts.prod(), _PLACES_TRIED * n), replace=False)
        if counts.all()
        else np.empty(0, np.int64)
    )
    centres = origin + size * (np.column_stack(np.divmod(squares, max(counts[1], 1))) + 0.5)
    centres = centres[window.contains(*centres.T)][:n]
    if len(centres) < n:
        raise ValueError(
            f"Sample {sample!r} has room for {len(centres)} fields of size={size:g}, not {n}."
        )
    fields: list[Window] = []
    for x, y in centres:
        square = Rectangle(x - size / 2, y - size / 2, x + size / 2, y + size / 2)
        if shape == "square" and isinstance(window, Rectangle):
            fields.append(square)
        else:
            outline = (
                square.polygon if shape == "square" else shapely.Point(x, y).buffer(size / 2, 32)
            )
            fields.append(Outline(outline.intersection(window.polygon).buffer(0)))
    return fields


def _marker_values(cells: CellsLike, markers: Sequence[str]) -> dict[str, Floats]:
    return {name: cell_values(cells, name, "markers") for name in markers}


def _touching(cells: Cells, reach: float) -> tuple[Ints, Ints]:
    """Every ordered pair of different cells of one sample within reach."""
    return neighbour_pairs(cells.x, cells.y, cells.sample_rows, checks.positive("reach", reach))


def _record(cells: Cells, name: str, **details: object) -> Cells:
    faults = (*cells.truth.get("faults", ()), {"name": name, **details})
    return dataclasses.replace(cells, truth={**cells.truth, "faults": faults})
