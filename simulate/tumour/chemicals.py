"""The five chemical fields, by linear finite elements on the whole-numbered nodes.

Each unit square is cut along one diagonal, alternating like a chessboard. A vessel fixes one
node, and the strength of such a point depends on the spacing, so that is part of the model.
"""

import functools
from typing import Any

import numpy as np
from scipy import linalg, sparse

from ...tissue.arrays import Array, Floats, Ints
from ...tissue.compiled import inlined, kernel
from .parameters import SIDE, TumourParameters
from .state import MACROPHAGE, NECROTIC, TUMOUR

OXYGEN, CXCL12, CSF, TGF, EGF = range(5)
_NODES = SIDE + 1
_BANDS = _NODES + 2
_FIXED = 1e12  # a weight so large that the node keeps its given value


@inlined
def locate(x: float, y: float) -> tuple[int, int, int, int]:
    """The triangle's number; its right-angled node; and the way its legs point, ±1 in x and y."""
    i, j = min(int(x), SIDE - 1), min(int(y), SIDE - 1)
    rising = 1 - ((i + j) & 1)
    right = int(x - i >= (y - j if rising else 1 - (y - j)))
    top = right ^ rising
    return 2 * (i * SIDE + j) + right, (i + right) * _NODES + j + top, 1 - 2 * right, 1 - 2 * top


@inlined
def read(fields: Floats, field: int, x: float, y: float) -> tuple[float, float, float]:
    """A field's value and gradient at a point."""
    _, node, along_x, along_y = locate(x, y)
    value = fields[field, np.uint64(node)]
    slope_x = (fields[field, np.uint64(node + along_x * _NODES)] - value) * along_x
    slope_y = (fields[field, np.uint64(node + along_y)] - value) * along_y
    return value + slope_x * (x - node // _NODES) + slope_y * (y - node % _NODES), slope_x, slope_y


class Chemicals:
    """`values[field, node]`, where node = 51 x + y."""

    def __init__(self, parameters: TumourParameters, vessels: Floats, step: float) -> None:
        self.values = np.zeros((5, _NODES**2))
        self._parameters, self._step, self._mesh = parameters, step, _mesh()
        self._vessels = (vessels @ [_NODES, 1]).astype(np.int64)
        plain_mass = self._mesh.banded_mass(np.ones(2 * SIDE**2))
        self.values[CXCL12] = self._fed_by_vessels(parameters.cxcl12_decay * plain_mass)
        self._secreted = {CSF: parameters.csf, TGF: parameters.tgf, EGF: parameters.egf}
        self._factors = {
            field: linalg.cholesky_banded(
                plain_mass + step * rates[0] * self._mesh.stiffness, lower=True
            )
            for field, rates in self._secreted.items()
        }

    def solve_oxygen(self, cells: Array) -> None:
        """The steady state, with every living cell as a sink."""
        density = 2 * _by_triangle(cells)[0]
        self.values[OXYGEN] = self._fed_by_vessels(
            self._mesh.banded_mass(self._parameters.oxygen_uptake * density)
        )

    def advance(self, cells: Array) -> None:
        """One step of the secreted fields: implicit diffusion, explicit decay and production."""
        _, tumour, polarised = _by_triangle(cells)
        for field, (_, production, decay) in self._secreted.items():
            sources = polarised if field == EGF else tumour
            if sources.any() or self.values[field].any():
                load = max(1 - decay * self._step, 0) * (self._mesh.mass @ self.values[field])
                load += self._step * production * (self._mesh.thirds @ sources)
                self.values[field] = linalg.lapack.dpbtrs(self._factors[field], load, lower=1)[0]

    def _fed_by_vessels(self, sink: Floats) -> Floats:
        sink += self._mesh.stiffness
        sink[0, self._vessels] += _FIXED
        load = np.zeros(_NODES**2)
        load[self._vessels] = _FIXED
        return np.asarray(linalg.solveh_banded(sink, load, True, lower=True, check_finite=False))


class _Mesh:
    """Matrices for the triangles. Banded ones hold the diagonal and those below it."""

    def __init__(self) -> None:
        self.triangles = _triangles()
        n = len(self.triangles)
        rows, columns = (
            np.repeat(self.triangles, 3, axis=1).ravel(),
            np.tile(self.triangles, 3).ravel(),
        )
        self._lower = rows >= columns
        self._places = (columns * _BANDS + rows - columns)[self._lower]
        element_mass = (np.ones((3, 3)) + np.eye(3)) / 24
        self._masses = np.tile(element_mass.ravel(), n)
        self.mass: Any = sparse.csr_array((self._masses, (rows, columns)))
        self.stiffness = self._banded(np.tile([1, -0.5, -0.5, -0.5, 0.5, 0, -0.5, 0, 0.5], n))
        corners = self.triangles.ravel(), np.repeat(np.arange(n), 3)
        self.thirds: Any = sparse.csr_array((np.full(3 * n, 1 / 3), corners))

    def banded_mass(self, weights: Floats) -> Floats:
        return self._banded(self._masses * np.repeat(weights, 9))

    def _banded(self, entries: Floats) -> Floats:
        sums = np.bincount(self._places, entries[self._lower], _BANDS * _NODES**2)
        return np.asarray(sums.reshape(-1, _BANDS).T)


_mesh = functools.cache(_Mesh)


@kernel
def _triangles() -> Ints:
    """Each triangle's nodes, the right-angled one first."""
    nodes = np.empty((2 * SIDE**2, 3), np.int64)
    for square in range(SIDE**2):
        for offset in (0.1, 0.9):
            number, node, along_x, along_y = locate(square // SIDE + offset, square % SIDE + 0.5)
            nodes[number, 0], nodes[number, 1] = node, node + along_x * _NODES
            nodes[number, 2] = node + along_y
    return nodes


@kernel
def _by_triangle(cells: Array) -> Floats:
    """Living cells, living tumour cells, and macrophages' summed phenotypes."""
    totals = np.zeros((3, 2 * SIDE**2))
    for cell in cells:
        triangle = locate(cell["x"], cell["y"])[0]
        totals[0, triangle] += cell["kind"] != NECROTIC
        totals[1, triangle] += cell["kind"] == TUMOUR
        totals[2, triangle] += cell["phenotype"] * (cell["kind"] == MACROPHAGE)
    return totals
