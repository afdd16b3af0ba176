"""The cross pair correlation function, and its weighted form for continuous marks."""

import math
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np

from ...tissue import checks
from ...tissue.arrays import Floats, Ints
from ...tissue.cells import Cells
from ...tissue.compiled import kernel, over_threads
from ...tissue.convert import CellsLike, cell_values
from ...tissue.spatial.neighbours import PointIndex, find_neighbours, index_points
from ...tissue.spatial.windows import Window
from ..nulls.pieces import Piece, prepare
from .boundary import disc_areas
from .curves import Curve, pool
from .k_function import members, window_of
from .rings import Rings, check_radii, passed, rings_of

Weight: TypeAlias = (
    Literal["triangular", "parabolic", "gaussian", "step"] | Callable[[Floats, Floats], Floats]
)

MAX_VALUES = 50_000_000
_BLOCK_VALUES = 1 << 20
_WEIGHTS: dict[str, Callable[[Floats, float], Floats]] = {
    "triangular": lambda gap, delta: np.maximum(1 - gap / delta, 0),
    "parabolic": lambda gap, delta: np.maximum(1 - gap**2 / delta, 0),
    "gaussian": lambda gap, delta: np.exp(-((gap / delta) ** 2) / 2),
    "step": lambda gap, delta: 1.0 * (gap <= delta),
}


def cross_pcf(cells: CellsLike, a: Hashable, b: Hashable, *, radii: Any, width: float) -> Curve:
    """g(r): the density of `b` in the annulus [r, r + `width`) around an `a`, over its average.

    Annuli may overlap. Each is measured by its exact area inside the window, so the window
    matters: a bounding box round ragged tissue invents clustering.
    """
    radii, width = check_radii(radii), checks.positive("width", width)
    cells, pieces = prepare(cells, radii[-1] + width, types={"a": a, "b": b}, windowed=True)
    tops, bottoms = pool(weighted_sums(cells, p, a, b, radii, width, None, None) for p in pieces)
    return Curve("g", radii, tops[..., 0, 0], bottoms[..., 0, 0], width)


def wpcf(
    cells: CellsLike,
    a: Hashable,
    b: Hashable,
    mark: Any,
    *,
    radii: Any,
    width: float,
    targets: Any,
    delta: float = 0.2,
    weight: Weight = "triangular",
    centre_mark: Any = None,
    centre_targets: Any = None,
    centre_delta: float | None = None,
) -> Curve:
    """`cross_pcf` with each `b` weighted by how near its mark is to each target: radii × targets.

    `weight` falls with the gap between mark and target: "triangular" is 1 − gap / `delta`,
    "parabolic" 1 − gap² / `delta`, "gaussian" has standard deviation `delta`, and "step" is 1 up
    to `delta`. A function gets (targets as a row, marks as a column). A target at which no cell
    has weight gives NaN, and cells without the mark are left out.

    With a `centre_mark` the `a` cells are weighted too, and the values are radii × centre targets
    × targets. The centres' targets and delta default to the neighbours'.
    """
    radii, width = check_radii(radii), checks.positive("width", width)
    weigh = Weighting.of(cells, mark, targets, delta, weight)
    centre = None
    if centre_mark is not None:
        own = targets if centre_targets is None else centre_targets
        centre = Weighting.of(cells, centre_mark, own, centre_delta or delta, weight)
    axes = (weigh.targets,) if centre is None else (centre.targets, weigh.targets)
    cells, pieces = prepare(cells, radii[-1] + width, types={"a": a, "b": b}, windowed=True)
    size = len(cells.samples_by_patient) * len(radii) * math.prod(map(len, axes))
    checks.whole("patients × radii × targets", size, 1, MAX_VALUES)
    tops, bottoms = pool(weighted_sums(cells, p, a, b, radii, width, centre, weigh) for p in pieces)
    if centre is None:
        tops, bottoms = tops[:, :, 0], bottoms[:, :, 0]
    return Curve("wPCF", radii, tops, bottoms, width, axes)


@dataclass(frozen=True)
class Weighting:
    """Cells' marks, as weights at some targets."""

    marks: Floats
    targets: Floats
    function: Callable[[Floats, Floats], Floats]

    @classmethod
    def of(
        cls, cells: CellsLike, mark: Any, targets: Any, delta: float, weight: Weight
    ) -> "Weighting":
        """Check the user's arguments."""
        levels = np.atleast_1d(checks.numbers("targets", targets, (0, 1))).copy()
        checks.whole("The number of targets", len(levels))
        if callable(weight):
            return cls(cell_values(cells, mark, "mark"), levels, weight)
        checks.one_of("weight", weight, _WEIGHTS)
        shape, delta = _WEIGHTS[weight], checks.positive("delta", delta)
        return cls(
            cell_values(cells, mark, "mark"), levels, lambda t, m: shape(np.abs(t - m), delta)
        )

    def __call__(self, rows: Ints) -> Floats:
        """Weights, rows × targets."""
        values = self.function(self.targets[None], self.marks[rows, None])
        weights = np.array(
            np.broadcast_to(values, (len(rows), len(self.targets))), float, order="C"
        )
        if not (np.isfinite(weights).all() and weights.min(initial=0) >= 0):
            raise ValueError("weight must give finite values of at least 0.")
        return weights

    def marked(self, piece: Piece, places: Ints) -> Ints:
        """Those places whose cells have the mark."""
        return places[~np.isnan(self.marks[piece.rows[places]])]


def weighted_sums(
    cells: Cells,
    piece: Piece,
    a: Hashable,
    b: Hashable,
    radii: Floats,
    width: float,
    centre: Weighting | None,
    weigh: Weighting | None,
) -> tuple[int, Floats, Floats]:
    """A piece's patient, numerator (radii × centre targets × targets) and denominator."""
    centres, neighbours = members(cells, piece, a, "a"), members(cells, piece, b, "b")
    centres = centre.marked(piece, centres) if centre else centres
    neighbours = weigh.marked(piece, neighbours) if weigh else neighbours
    u = centre(piece.rows[centres]) if centre else np.ones((len(centres), 1))
    n_targets = len(weigh.targets) if weigh else 1
    top, pairs = np.zeros((2, len(radii), u.shape[1], n_targets))
    if len(centres) == 0 or len(neighbours) == 0 or len(piece.x) < 2:
        return piece.patient, top, pairs
    window = window_of(cells, piece)
    for block, exposure, total in exposures(piece, window, centres, u, neighbours, radii, width):
        v = weigh(piece.rows[block]) if weigh else np.ones((len(block), 1))
        top += np.tensordot(exposure, v, (0, 0))
        _, as_centre, as_neighbour = np.intersect1d(centres, block, True, True)
        pairs += total[..., None] * v.sum(axis=0) - u[as_centre].T @ v[as_neighbour]
    return piece.patient, top, np.maximum(pairs, 0) / window.area


def exposures(
    piece: Piece,
    window: Window,
    centres: Ints,
    u: Floats,
    neighbours: Ints,
    radii: Floats,
    width: float,
) -> Iterator[tuple[Ints, Floats, Floats]]:
    """For blocks of neighbours: Σ over other centres of weight / annulus area, as neighbours ×
    radii × weights. This is the one pass over the pairs. Each block comes with the total weight
    of the centres whose annulus has any area in the window, as radii × weights."""
    rings = rings_of(radii, width)
    index = index_points(piece.x[centres], piece.y[centres], rings.reach / 2)
    centres, u = centres[index.order], u[index.order]
    rows, discs = disc_areas(window, index.x, index.y, np.concatenate([radii, radii + width]))
    areas = discs[:, len(radii) :] - discs[:, : len(radii)]
    inverse = 1 / np.where(areas > 1e-12 * areas[0], areas, np.inf)
    cut = rows > 0
    total = u[~cut].sum(axis=0) + (inverse[rows[cut]] > 0).T @ u[cut]
    size = max(1, _BLOCK_VALUES // (len(radii) * u.shape[1]))
    for block in (neighbours[i : i + size] for i in range(0, len(neighbours), size)):
        sums = np.zeros((len(block), len(radii), u.shape[1]))

        def work(i: int, j: int, own: Ints = block, out: Floats = sums) -> None:
            _expose(index, centres, u, rows, inverse, rings, piece.x, piece.y, own[i:j], out[i:j])

        over_threads(work, len(block), 2000)
        yield block, sums, total


@kernel
def _expose(
    index: PointIndex,
    centres: Ints,
    u: Floats,
    rows: Ints,
    inverse_areas: Floats,
    rings: Rings,
    x: Floats,
    y: Floats,
    neighbours: Ints,
    sums: Floats,
) -> None:
    found = np.empty(len(centres) + 1, np.int64)
    for place, j in enumerate(neighbours):
        for k in range(find_neighbours(index, x[j], y[j], rings.reach, found)):
            i = np.uint64(found[k])
            if centres[i] == j:
                continue
            distance = math.sqrt((index.x[i] - x[j]) ** 2 + (index.y[i] - y[j]) ** 2)
            first, stop, row = (
                passed(rings.outer, distance),
                passed(rings.inner, distance),
                np.uint64(rows[i]),
            )
            if u.shape[1] == 1:
                for ring in range(first, stop):
                    sums[place, np.uint64(ring), 0] += u[i, 0] * inverse_areas[row, np.uint64(ring)]
            else:
                for ring in range(first, stop):
                    for target in range(u.shape[1]):
                        sums[place, np.uint64(ring), target] += (
                            u[i, target] * inverse_areas[row, np.uint64(ring)]
                        )
