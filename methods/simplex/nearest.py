"""Simplex-constrained least squares: the nearest point of the convex hull of some vertices.

Wolfe's active-set method solves any case. For a small, well-shaped simplex the optimality
conditions of each face are linear in the point, so they are tabulated and pivoted through.
"""

import math

import numpy as np

from ...tissue.arrays import Floats, Ints
from ...tissue.compiled import inlined, kernel

_TOLERANCE = 1e-13
_MOST_TABULATED = 10
_THINNEST_TABULATED = 1e-3  # a vertex's height over the others' span; coordinates are about 1


@kernel
def _factorise(vertices: Floats, members: Ints, size: int, q: Floats, r: Floats) -> float:
    """QR of a face's edges from its first vertex. Returns the least diagonal entry."""
    d, least = vertices.shape[1], np.inf
    for edge in range(size - 1):
        for i in range(d):
            q[edge, i] = vertices[members[edge + 1], i] - vertices[members[0], i]
        for earlier in range(edge):
            r[earlier, edge] = 0.0
        for _ in range(2):  # a second pass restores orthogonality in thin faces
            for earlier in range(edge):
                along = 0.0
                for i in range(d):
                    along += q[earlier, i] * q[edge, i]
                r[earlier, edge] += along
                for i in range(d):
                    q[edge, i] -= along * q[earlier, i]
        squared = 0.0
        for i in range(d):
            squared += q[edge, i] ** 2
        r[edge, edge] = math.sqrt(squared)
        least = min(least, r[edge, edge])
        for i in range(d):
            q[edge, i] /= max(r[edge, edge], 1e-300)
    return least


@inlined
def _face_weights(
    vertices: Floats, members: Ints, size: int, q: Floats, r: Floats, point: Floats, out: Floats
) -> None:
    """The weights, of any sign, of the point's projection on a factorised face."""
    out[0] = 1.0
    for edge in range(size - 2, -1, -1):
        value = 0.0
        for i in range(len(point)):
            value += q[edge, i] * (point[i] - vertices[members[0], i])
        for later in range(edge + 1, size - 1):
            value -= r[edge, later] * out[later + 1]
        out[edge + 1] = value / r[edge, edge]
        out[0] -= out[edge + 1]


@kernel
def nearest_in_hull(
    vertices: Floats,
    lengths: Floats,
    point: Floats,
    members: Ints,
    weights: Floats,
    size: int,
    nearest: Floats,
) -> int:
    """Improve the mixture in `members[:size]` and `weights[:size]`; return its new size.

    Both arrays need room for d + 2. `lengths` bound the norms of the vertices from each on, so
    that the search for a better vertex can stop early. The point found is left in `nearest`.
    """
    d = len(point)
    q, r, free = np.empty((d + 1, d)), np.empty((d + 1, d + 1)), np.empty(d + 2)
    residual = np.empty(d)
    for _ in range(50 * (d + 2)):
        stalled = False
        while True:
            if _factorise(vertices, members, size, q, r) < _TOLERANCE:
                size, stalled = size - 1, True  # the newcomer lies in the face already
                break
            _face_weights(vertices, members, size, q, r, point, free)
            step, leaving = 1.0, -1
            for j in range(size):
                if free[j] < 0 and weights[j] <= step * (weights[j] - free[j]):
                    step, leaving = weights[j] / (weights[j] - free[j]), j
            for j in range(size):
                weights[j] = max(weights[j] + step * (free[j] - weights[j]), 0.0)
            if leaving < 0:
                break
            stalled = stalled or (leaving == size - 1 and step == 0)
            size -= 1
            for j in range(leaving, size):
                members[j], weights[j] = members[j + 1], weights[j + 1]
        best = squared = 0.0
        for i in range(d):
            nearest[i] = 0.0
            for j in range(size):
                nearest[i] += weights[j] * vertices[members[j], i]
            residual[i] = point[i] - nearest[i]
            best += residual[i] * nearest[i]
            squared += residual[i] ** 2
        distance, newcomer = math.sqrt(squared), -1
        if stalled or size > d or distance < _TOLERANCE:
            break
        best += _TOLERANCE * (distance + 0.01)
        for j in range(len(vertices)):
            if lengths[j] * distance <= best:
                break
            gain = 0.0
            for i in range(d):
                gain += residual[i] * vertices[j, i]
            if gain > best:
                best, newcomer = gain, j
        if newcomer < 0:
            break
        members[size], weights[size] = newcomer, 0.0
        size += 1
    return size


@kernel
def _tabulate(vertices: Floats, face: int, table: Floats) -> None:
    """Row j maps (point, 1) to vertex j's weight if it is in the face, else to its multiplier."""
    k, d = vertices.shape
    members, size = np.empty(k, np.int64), 0
    for j in range(k):
        members[size] = j
        size += (face >> j) & 1
    q, r = np.empty((k, d)), np.empty((k, k))
    _factorise(vertices, members, size, q, r)
    first = members[0]
    for j in range(k):
        for i in range(d):
            table[j, i] = 0.0 if (face >> j) & 1 else vertices[first, i] - vertices[j, i]
        if not (face >> j) & 1:
            for edge in range(size - 1):
                along = 0.0
                for i in range(d):
                    along += q[edge, i] * table[j, i]
                for i in range(d):
                    table[j, i] -= along * q[edge, i]
    for edge in range(size - 2, -1, -1):
        for i in range(d):
            value = q[edge, i]
            for later in range(edge + 1, size - 1):
                value -= r[edge, later] * table[members[later + 1], i]
            table[members[edge + 1], i] = value / r[edge, edge]
            table[first, i] -= value / r[edge, edge]
    for j in range(k):
        table[j, d] = j == first
        for i in range(d):
            table[j, d] -= table[j, i] * vertices[first, i]


@kernel
def simplex_weights(vertices: Floats, points: Floats, weights: Floats, faces: Ints) -> None:
    """Fill `weights` for each point. Coordinates should be of order 1.

    `faces` are bit sets of vertices: a guess going in (or 0), and the answer coming out.
    """
    k, d = vertices.shape
    members, mixture, nearest = np.arange(max(k, d + 2)), np.empty(d + 2), np.empty(d)
    tabulated = k <= min(_MOST_TABULATED, d + 1) and (
        _factorise(vertices, members, k, np.empty((k, d)), np.empty((k, k))) > _THINNEST_TABULATED
    )
    n_faces = 1 << k if tabulated else 1
    tables, ready = np.empty((n_faces, k, d + 1)), np.zeros(n_faces, np.bool_)
    unbounded = np.full(k, np.inf)
    for p in range(len(points)):
        face, wrong = faces[p] or n_faces - 1, 1
        for _ in range(2 * k if tabulated else 0):
            at = np.uint64(face)
            if not ready[at]:
                _tabulate(vertices, face, tables[at])
                ready[at] = True
            wrong = 0
            for j in range(k):
                value = tables[at, j, d]
                for i in range(d):
                    value += tables[at, j, i] * points[p, i]
                wrong |= (value < -_TOLERANCE) << j
                weights[p, j] = max(value, 0.0) * ((face >> j) & 1)
            if wrong == 0:
                break
            face ^= wrong
        if wrong:
            members[0], mixture[0] = 0, 1.0
            size = nearest_in_hull(vertices, unbounded, points[p], members, mixture, 1, nearest)
            face = 0
            for j in range(k):
                weights[p, j] = 0.0
            for j in range(size):
                weights[p, members[j]] = mixture[j]
        faces[p] = face
