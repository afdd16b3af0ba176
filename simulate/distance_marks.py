"""Marks that depend on the distance to another type."""

import dataclasses
from collections.abc import Hashable
from typing import Literal

import numpy as np
from scipy.spatial import KDTree

from ..tissue import checks
from ..tissue.arrays import Seed
from ..tissue.cells import Cells
from ..tissue.convert import CellsLike, in_a_plane
from ..tissue.spatial.windows import Rectangle
from ..tissue.units import Microns
from .fields import add_field_mark
from .points import image_in, uniform_points

_FIELD_SCALE = Microns(50)


def line_pattern(shape: Literal["linear", "squared"] = "linear", *, rng: Seed = None) -> Cells:
    """Figure 3 of Bull and Byrne (2023): 200 "A" along y = 1 in a square of side 2, and 1,000
    uniform "B" whose "mark" is their distance from that line, or its square."""
    checks.one_of("shape", shape, ("linear", "squared"))
    window = Rectangle(0, 0, 2, 2)
    x, y = uniform_points(window.bounds, 1000, np.random.default_rng(rng))
    marks = np.append(np.full(200, np.nan), np.abs(1 - y) ** (1 if shape == "linear" else 2))
    x, y, codes = (
        np.append(np.arange(200) / 100, x),
        np.append(np.ones(200), y),
        np.repeat([0, 1], [200, 1000]),
    )
    return image_in(window, x, y, ("A", "B"), {"name": f"line, {shape}"}, codes).with_marks(
        mark=marks
    )


def add_distance_mark(
    cells: CellsLike,
    name: str,
    *,
    near: Hashable,
    strength: float,
    reach: float,
    noise: float = 1.0,
    field_sd: float = 0.0,
    field_scale: float = _FIELD_SCALE,
    rng: Seed = None,
) -> Cells:
    """Add a mark between 0 and 1 that is higher (or with negative strength, lower) near a type.

    Its logit is `strength` × exp(−d² / 2 `reach`²), for the distance d to the nearest other cell of
    the type `near`, plus white `noise` and a smooth field. At strength 0 it is unrelated to that.
    """
    cells = in_a_plane(cells)
    strength, reach = checks.number("strength", strength), checks.positive("reach", reach)
    marked = add_field_mark(cells, name, scale=field_scale, sd=field_sd, noise=noise, rng=rng)
    logits, anchors = marked.marks[name].copy(), cells.is_type(near)
    for rows in cells.sample_rows if strength else ():
        points = np.column_stack([cells.x[rows], cells.y[rows]])
        distances = KDTree(points[anchors[rows]]).query(points, 2)[0]
        logits[rows] += strength * np.exp(
            -((np.choose(anchors[rows], distances.T) / reach) ** 2) / 2
        )
    truth = {
        **marked.truth,
        "distance_mark": {"name": name, "near": near, "strength": strength, "reach": reach},
    }
    return dataclasses.replace(
        marked.with_marks(**{name: (1 + np.tanh(logits / 2)) / 2}), truth=truth
    )
