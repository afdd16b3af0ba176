"""How much of a disc, and of its rim, lies inside a window. Exact for any polygon with holes.

By Green's theorem only the edges that a disc meets matter: each takes a sector out of it and
puts a triangle back.
"""

import math
from typing import NamedTuple

import numpy as np

from ...tissue.arrays import Bools, Floats, Ints
from ...tissue.compiled import inlined, kernel, over_threads
from ...tissue.spatial.neighbours import PointIndex, find_neighbours, index_points
from ...tissue.spatial.windows import Window

_FEW_EDGES = 16
_MAX_AREAS = 400_000_000


class Boundary(NamedTuple):
    """A window's edges, found through their midpoints, and the centres of some discs."""

    edges: Floats
    midpoints: PointIndex
    search: float
    x: Floats
    y: Floats
    inside: Bools


def boundary_for(window: Window, x: Floats, y: Floats, reach: float) -> Boundary:
    """Prepare for discs of radius up to `reach` around these centres."""
    segments = window.edges
    steps = segments[:, 2:] - segments[:, :2]
    lengths = np.hypot(*steps.T)
    if len(segments) > _FEW_EDGES:  # long edges are cut, so that a short search finds them
        cuts = np.ceil(lengths / max(reach, lengths.sum() / 1e6)).astype(np.int64)
        own = np.repeat(np.arange(len(cuts)), cuts)
        number = np.arange(len(own)) - np.repeat(np.cumsum(cuts) - cuts, cuts)
        steps, lengths = steps[own] / cuts[own, None], lengths[own] / cuts[own]
        starts = segments[own, :2] + number[:, None] * steps
        last = (number == cuts[own] - 1)[:, None]
        segments = np.hstack([starts, np.where(last, segments[own, 2:], np.roll(starts, -1, 0))])
    search = float(reach + lengths.max() / 2)
    middle_x, middle_y = (segments[:, :2] + segments[:, 2:]).T / 2
    midpoints = index_points(middle_x, middle_y, search)
    # A centre on an edge is moved a hair to one side, which changes no area that can be seen.
    hair = 256 * np.spacing(np.abs(window.bounds).max())
    x, y = x + hair, y + 0.618 * hair
    return Boundary(segments[midpoints.order], midpoints, search, x, y, window.contains(x, y))


@inlined
def edges_near(boundary: Boundary, i: int, reach: float, found: Ints, near: Floats) -> int:
    """List the edges within `reach` of centre i, each as its signed distance and its two ends
    along its own line. `found` and `near` need a row for every edge, and one more."""
    x, y, count = boundary.x[i], boundary.y[i], 0
    for k in range(find_neighbours(boundary.midpoints, x, y, boundary.search, found)):
        edge = found[k]
        x0, y0 = boundary.edges[edge, 0] - x, boundary.edges[edge, 1] - y
        x1, y1 = boundary.edges[edge, 2] - x, boundary.edges[edge, 3] - y
        dx, dy = x1 - x0, y1 - y0
        length = math.sqrt(dx * dx + dy * dy)
        if length > 0:
            # Each from the ends' own offsets, which stays accurate for a centre at a corner.
            height = (x0 * y1 - y0 * x1) / length
            start, stop = (x0 * dx + y0 * dy) / length, (x1 * dx + y1 * dy) / length
            if height**2 + max(start, -stop, 0.0) ** 2 < reach**2:
                near[count, 0], near[count, 1], near[count, 2] = height, start, stop
                count += 1
    return count


@inlined
def inside_disc(near: Floats, n_near: int, inside: bool, radius: float) -> tuple[float, float]:
    """The angle of the rim, and the area of the disc, that lie in the window."""
    angle, triangles = math.tau * inside, 0.0
    for k in range(n_near):
        height = near[k, 0]
        if abs(height) < radius:
            half = math.sqrt((radius - height) * (radius + height))
            start, stop = max(near[k, 1], -half), min(near[k, 2], half)
            if start < stop:
                angle -= math.atan2(height * (stop - start), height * height + start * stop)
                triangles += height * (stop - start)
    return angle, (angle * radius * radius + triangles) / 2


def disc_areas(window: Window, x: Floats, y: Floats, radii: Floats) -> tuple[Ints, Floats]:
    """Areas inside the window: `areas[rows[i]]` are centre i's. Whole discs share row 0."""
    reach = float(radii.max())
    boundary = boundary_for(window, x, y, reach)
    cut = np.flatnonzero(_meets_edge(boundary, reach))
    if len(cut) * len(radii) > _MAX_AREAS:
        raise ValueError(
            f"{len(cut):,} cells near the edge × {len(radii):,} radii pass the limit of "
            f"{_MAX_AREAS:,} areas. Use fewer or smaller radii."
        )
    rows, areas = np.zeros(len(x), np.int64), np.empty((1 + len(cut), len(radii)))
    rows[cut], areas[0], radii = 1 + np.arange(len(cut)), math.pi * radii**2, np.array(radii)
    over_threads(
        lambda i, j: _areas(boundary, cut[i:j], radii, reach, areas[1 + i : 1 + j]),
        len(cut),
        30 * len(radii),
    )
    return rows, areas


@kernel
def _meets_edge(boundary: Boundary, reach: float) -> Bools:
    size = len(boundary.edges) + 1
    found, near, meets = np.empty(size, np.int64), np.empty((size, 3)), ~boundary.inside
    for i in range(len(meets)):
        meets[i] |= edges_near(boundary, i, reach, found, near) > 0
    return meets


@kernel
def _areas(boundary: Boundary, centres: Ints, radii: Floats, reach: float, areas: Floats) -> None:
    found, near = (
        np.empty(len(boundary.edges) + 1, np.int64),
        np.empty((len(boundary.edges) + 1, 3)),
    )
    for row, i in enumerate(centres):
        n_near = edges_near(boundary, i, reach, found, near)
        for k in range(len(radii)):
            areas[row, k] = inside_disc(near, n_near, boundary.inside[i], radii[k])[1]
