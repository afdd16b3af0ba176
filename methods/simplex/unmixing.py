"""Points as mixtures of archetypes."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from ...tissue import checks
from ...tissue.arrays import Floats
from ...tissue.compiled import over_threads
from .nearest import simplex_weights

_BLOCK = 4096
_CONSTRAINED_BLOCK = 500


def unmix(
    x: ArrayLike,
    archetypes: ArrayLike,
    *,
    bounds: tuple[ArrayLike, ArrayLike] | None = None,
    inequalities: tuple[ArrayLike, ArrayLike] | None = None,
    equalities: tuple[ArrayLike, ArrayLike] | None = None,
) -> Floats:
    """For each row of `x`, the weights w ≥ 0, summing to 1, that minimise ‖x − w @ archetypes‖.

    The solution is exact. Where archetypes are affinely dependent, it is one of the equally good
    ones. Tables, and a Series as x, are matched by their names.

    `bounds=(low, high)` limits the weights, `inequalities=(A, b)` asks for A @ w ≤ b and
    `equalities=(A, b)` for A @ w = b. These go through cvxpy, and are far slower.

    Examples
    --------
    >>> from ecotone.methods import unmix
    >>> unmix([[0.25, 0.0], [2.0, 2.0]], [[0, 0], [1, 0], [0, 1]]).round(2).tolist()
    [[0.75, 0.25, 0.0], [0.0, 0.5, 0.5]]
    """
    points = checks.numbers("x", _same_columns(x, archetypes), (1, 2))
    vertices = checks.numbers("archetypes", archetypes, (2,))
    if points.shape[-1] != vertices.shape[1] or vertices.size == 0:
        raise ValueError(
            f"x has shape {points.shape} and archetypes {vertices.shape}. Each needs a row for "
            "each point, and the same columns."
        )
    # Only the part of a point within the archetypes' span bears on its weights.
    centre = vertices.mean(axis=0)
    axes = np.linalg.svd(vertices - centre, full_matrices=False)[2][: max(len(vertices) - 1, 1)].T
    axes = axes / (np.abs(vertices - centre).max() or 1.0)
    rows, corners = np.atleast_2d(points), (vertices - centre) @ axes
    weights = np.empty((len(rows), len(vertices)))

    def solve(first: int, last: int) -> None:
        for start in range(first * _BLOCK, last * _BLOCK, _BLOCK):
            reduced = (rows[start : start + _BLOCK] - centre) @ axes
            faces = np.zeros(len(reduced), np.int64)
            simplex_weights(corners, reduced, weights[start : start + _BLOCK], faces)

    if bounds is None and inequalities is None and equalities is None:
        over_threads(solve, -(-len(rows) // _BLOCK), 100 * _BLOCK)
    else:
        for start in range(0, len(rows), _CONSTRAINED_BLOCK):
            block = slice(start, start + _CONSTRAINED_BLOCK)
            reduced = (rows[block] - centre) @ axes
            weights[block] = _constrained(reduced, corners, bounds, inequalities, equalities)
    return weights if points.ndim == 2 else weights[0]


def _same_columns(x: ArrayLike, archetypes: ArrayLike) -> ArrayLike:
    labels = getattr(x, "columns", getattr(x, "index", None)) if hasattr(x, "iloc") else None
    own, wanted = labels, getattr(archetypes, "columns", None)
    if own is None or wanted is None or own.equals(wanted):
        return x
    if len(differing := own.symmetric_difference(wanted, sort=False)):
        raise ValueError(f"x and archetypes differ in the columns {checks.listing(differing)}.")
    return np.asarray(x)[..., own.get_indexer(wanted)]


def _constrained(
    points: Floats,
    vertices: Floats,
    bounds: Sequence[ArrayLike] | None,
    inequalities: Sequence[ArrayLike] | None,
    equalities: Sequence[ArrayLike] | None,
) -> Floats:
    import cvxpy

    n, k = len(points), len(vertices)
    weights = cvxpy.Variable((n, k))

    def excess(name: str, rule: Sequence[ArrayLike]) -> cvxpy.Expression:
        matrix = np.atleast_2d(checks.numbers(name, rule[0], (1, 2)))
        limits = np.atleast_1d(checks.numbers(name, rule[1], (0, 1)))
        if matrix.shape[1] != k or len(limits) not in (1, len(matrix)):
            raise ValueError(f"{name} does not fit {k} archetypes: {rule!r}.")
        return weights @ matrix.T - np.broadcast_to(limits, (n, len(matrix)))

    rules = [weights >= 0, weights @ np.ones(k) == 1]
    if bounds is not None:
        rules += [excess("bounds", (np.eye(k), bounds[0])) >= 0]
        rules += [excess("bounds", (np.eye(k), bounds[1])) <= 0]
    if inequalities is not None:
        rules += [excess("inequalities", inequalities) <= 0]
    if equalities is not None:
        rules += [excess("equalities", equalities) == 0]
    problem = cvxpy.Problem(cvxpy.Minimize(cvxpy.sum_squares(weights @ vertices - points)), rules)
    problem.solve(solver="CLARABEL", tol_gap_abs=1e-12, tol_gap_rel=1e-12)
    if weights.value is None:
        raise ValueError("No weights that sum to 1 meet the bounds and constraints. Loosen them.")
    return np.asarray(np.maximum(weights.value, 0))
