"""Attraction and avoidance, planted in any tissue. Strength 0 leaves the cells as they were."""

import dataclasses
from collections.abc import Hashable

import numpy as np

from ..tissue import checks
from ..tissue.arrays import Bools, Seed
from ..tissue.cells import Cells
from ..tissue.convert import CellsLike, in_a_plane
from ..tissue.spatial.neighbours import count_neighbours, index_points


def plant_attraction(
    cells: CellsLike, a: Hashable, b: Hashable, *, strength: float, reach: float, rng: Seed = None
) -> Cells:
    """Recruit each `a` cell, with probability `strength`, to within `reach` of a `b`.

    A recruit swaps types with a cell of a third type there, so positions, marks and abundances
    stay as they were. `truth["planted"]` counts the cells moved, which is fewer than asked for
    where an image runs out of such places.
    """
    cells = in_a_plane(cells)
    rng = np.random.default_rng(rng)
    is_a, is_b = _check(cells, a, b, strength, reach)
    codes, moved = cells.type_codes.copy(), 0
    if strength > 0:
        others = ~is_a & ~is_b
        if is_a.any() and is_b.any() and not others.any():
            raise ValueError(
                f"Attraction is planted by swapping {a!r} with a third type, and there is none. "
                "Add background cells with superpose(cells, poisson(...))."
            )
        vacant = _near(cells, others, is_b, reach)
        for rows in cells.sample_rows:
            movers, places = rows[is_a[rows]], rows[vacant[rows]]
            count = min(rng.binomial(len(movers), strength), len(places))
            movers, places = (rng.choice(each, count, replace=False) for each in (movers, places))
            codes[movers], codes[places] = codes[places], codes[movers]
            moved += int(count)
    planted = {"a": a, "b": b, "strength": strength, "reach": reach, "n_cells": moved}
    return _record(dataclasses.replace(cells, type_codes=codes), "attraction", planted)


def plant_avoidance(
    cells: CellsLike, a: Hashable, b: Hashable, *, strength: float, reach: float, rng: Seed = None
) -> Cells:
    """Remove each `a` cell within `reach` of a `b`, with probability `strength`."""
    cells = in_a_plane(cells)
    is_a, is_b = _check(cells, a, b, strength, reach)
    lost = _near(cells, is_a, is_b, reach)
    lost &= np.random.default_rng(rng).random(len(cells)) < strength
    planted = {"a": a, "b": b, "strength": strength, "reach": reach, "n_cells": int(lost.sum())}
    return _record(cells.subset(~lost), "avoidance", planted)


def _check(
    cells: Cells, a: Hashable, b: Hashable, strength: float, reach: float
) -> tuple[Bools, Bools]:
    checks.number("strength", strength, 0, 1)
    checks.positive("reach", reach)
    code_a, code_b = cells.type_code(a, "a"), cells.type_code(b, "b")
    if code_a == code_b:
        raise ValueError(f"a and b must differ, but both are {a!r}. For clusters, use thomas().")
    return cells.type_codes == code_a, cells.type_codes == code_b


def _near(cells: Cells, candidates: Bools, anchors: Bools, reach: float) -> Bools:
    near = np.zeros(len(cells), np.bool_)
    for rows in cells.sample_rows:
        sources, asked = rows[anchors[rows]], rows[candidates[rows]]
        index = index_points(cells.x[sources], cells.y[sources], reach)
        near[asked] = count_neighbours(index, cells.x[asked], cells.y[asked], reach) > 0
    return near


def _record(cells: Cells, name: str, details: dict[str, object]) -> Cells:
    planted = (*cells.truth.get("planted", ()), {"name": name, **details})
    return dataclasses.replace(cells, truth={**cells.truth, "planted": planted})
