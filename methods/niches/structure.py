"""Does tissue have niches: do its types vary together, beyond their own clustering?

They can do so in two ways, which are tested apart and combined by Bonferroni's rule.

*Together*: some pairs of types lie nearer each other than they do to the other cells. This is
the label-shift statistic, summed over pairs (in a cohort, the strongest pair's), so a density
that all types share does not count.

*Apart*: types fill one another's gaps, so their total density is more even than independent
types would make it. This finds niches that each have a single type.
"""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import shapely
from scipy import ndimage

from ...tissue import checks
from ...tissue.arrays import Floats, Ints, Seed
from ...tissue.compiled import kernel, over_threads
from ...tissue.convert import CellsLike, as_cells
from ...tissue.spatial.coverage import coverage
from ...tissue.spatial.mask import Raster
from ...tissue.spatial.windows import Outline
from ...tissue.units import checked_length
from ..colocalisation.fields import TAPERED
from ..colocalisation.label_shift import label_shift, reliability
from ..colocalisation.pair_counts import count_pairs
from ..inference.multiplicity import benjamini_hochberg
from ..inference.patients import MIN_PATIENTS, across_patients
from ..inference.resampling import Draws, Evidence, check_options
from ..inference.results import TestResult
from ..nulls.pieces import Piece, by_patient, prepare
from ..simplex.components import Components
from ..simplex.t_ratio import MAX_CORNERS, t_ratio
from .sites import SITE_RADIUS, site_densities

_TOGETHER_SHARE = 0.7  # of the significance level
_PAIR_REACH = 2.0  # radii; cells this far apart still share a site
_MOST_PIXELS = 128


@dataclass(frozen=True, eq=False)
class NicheTestResult(TestResult):
    """Also each part's own p-value, and the t-ratio of k archetypes (which is the `estimate`)."""

    pvalue_together: float = math.nan
    pvalue_apart: float = math.nan
    t_ratio: float = math.nan


def niche_test(
    cells: CellsLike,
    k: int,
    *,
    radius: float = SITE_RADIUS,
    n_resamples: int = 999,
    rng: Seed = None,
) -> NicheTestResult:
    """Test whether types vary together at the scale of sites of this radius (25 µm by default).

    The null keeps each type's own clustering and any density that all types share. Differences
    between images are not evidence. In packed tissue, patches of one type must push others
    aside, which counts as lying apart; `pvalue_together` alone is not moved by that.

    `k` bears only on the t-ratio, which says how like a simplex the sites are (1 is exactly).
    """
    check_options("greater", n_resamples)
    checks.whole("k", k, 2, MAX_CORNERS)
    cells = as_cells(cells, marks=())
    radius = checked_length("radius", radius, cells)
    reach = _PAIR_REACH * radius
    (cells, pieces), generator = prepare(cells, reach), np.random.default_rng(rng)
    patients = [[pieces[place] for place in own] for own in by_patient(pieces)]

    def combined(draw: Callable[..., Draws]) -> Evidence:
        draws = [functools.partial(draw, own, radius, generator) for own in patients]
        return across_patients(draws, np.ones((len(patients), 1)), n_resamples)

    if len(patients) >= MIN_PATIENTS and len(cells.types) > 1:
        together = _recurring_pairs(pieces, reach, n_resamples, generator)
    else:
        together = _summary(combined(_together))
    parts = together, _summary(combined(_apart))
    pvalues = np.array([part[0] for part in parts])
    shares = np.array([_TOGETHER_SHARE, 1 - _TOGETHER_SHARE]) * np.isfinite(pvalues)
    answered = bool(shares.any())
    adjusted = np.where(shares > 0, pvalues * shares.sum() / np.maximum(shares, 1e-9), np.inf)
    (_, statistic, null), ratio = parts[int(adjusted.argmin())], math.nan
    if answered:
        values = site_densities(cells, radius=radius, rng=generator).densities.to_numpy()
        components = Components.of(values, k - 1)
        if components.span(k - 1):
            scores = components.scores(values)
            ratio = t_ratio(scores / scores[:, 0].std(), "archetypes", generator)[0]
    return NicheTestResult(
        statistic=statistic if answered else math.nan,
        pvalue=float(min(adjusted.min(), 1)) if answered else math.nan,
        estimate=ratio,
        null_distribution=null if answered else np.empty(0),
        method="calibrated",
        null="Within each image the types are independent of one another, apart from a density "
        "that they all share. Each may form clusters of its own.",
        reason="" if answered else "No image has two types and room to shift them at this radius.",
        pvalue_together=float(pvalues[0]),
        pvalue_apart=float(pvalues[1]),
        t_ratio=ratio,
    )


def _summary(evidence: Evidence) -> tuple[float, float, Floats]:
    """Simes' p-value over the tests, and the strongest one's statistic and draws."""
    pvalues = evidence.pvalues("greater")
    if np.isnan(pvalues).all():
        return math.nan, math.nan, np.empty(0)
    test = int(np.nanargmin(pvalues))
    way, first = evidence.deciding_way("greater")[test], evidence.first
    simes = float(np.nanmin(benjamini_hochberg(pvalues))) if len(pvalues) > 1 else float(pvalues[0])
    return simes, float(first.upper[test, way]), first.null[test, way]


def _recurring_pairs(
    pieces: list[Piece], reach: float, n_draws: int, rng: np.random.Generator
) -> tuple[float, float, Floats]:
    """In a cohort, some one pair must gather across patients. Summing each patient's positive
    scores instead would add up every small flaw in their nulls."""
    a, b = np.triu_indices(pieces[0].n_types, 1)
    return _summary(
        label_shift(pieces, count_pairs(pieces, reach), a, b, reach, TAPERED, n_draws, rng)
    )


def _together(
    pieces: list[Piece], radius: float, rng: np.random.Generator, _: Ints, n: int
) -> Draws:
    counts, (a, b) = (
        count_pairs(pieces, _PAIR_REACH * radius),
        np.triu_indices(pieces[0].n_types, 1),
    )
    first = label_shift(pieces, counts, a, b, _PAIR_REACH * radius, TAPERED, n + n % 2, rng).first
    # Shifts come in opposite pairs, and A moved one way is B moved the other. The ways agree
    # less under a shift than in place, so their lesser there would be too easy to beat.
    opposite = np.arange(n) ^ 1
    scores = np.column_stack(
        [first.upper.min(axis=1), (first.null[:, 0, :n] + first.null[:, 1, opposite]) / 2]
    )
    weights = reliability(counts.expected[:, a, b].mean(axis=0))
    return Draws.of(np.sum(weights[:, None] * np.maximum(scores, 0), axis=0)[None])


def _apart(pieces: list[Piece], radius: float, rng: np.random.Generator, _: Ints, n: int) -> Draws:
    """Minus the variance of the total density, with each type moved round a torus on its own."""
    shifts = rng.random((1 + n, pieces[0].n_types, 2))
    shifts[0] = 0
    return Draws.of(
        -sum((_total_variance(piece, radius, shifts) for piece in pieces), np.zeros((1, 1 + n)))
    )


def _total_variance(piece: Piece, radius: float, shifts: Floats) -> Floats:
    present = np.flatnonzero(piece.type_counts)
    points = np.column_stack([piece.x, piece.y])
    sides = np.ptp(points, axis=0)
    n_columns, n_rows = size = np.clip(np.rint(sides / radius + 0.01), 1, _MOST_PIXELS).astype(int)
    points = ((points - points.min(axis=0)) / np.where(sides, sides, 1) * (1 - 1e-7) + 5e-8) * size
    hull = shapely.convex_hull(shapely.linestrings(points)) if len(present) > 1 else None
    if hull is None or hull.area < 1 or size.max() < 3:
        return np.zeros(len(shifts))
    # A tighter mask would leave out the gaps between independent clusters, and so part them.
    tissue = coverage(Outline(hull), Raster(0, 0, 1, (n_rows, n_columns)))
    columns, rows = points.T.astype(np.int64)
    shape = piece.n_types, n_rows, n_columns
    places = np.ravel_multi_index((piece.type_codes, rows, columns), shape)
    counts = np.bincount(places, minlength=math.prod(shape)).reshape(shape)[present]
    excess = counts - piece.type_counts[present, None, None] * tissue / tissue.sum()
    one_cell = np.full((1, n_rows, n_columns), -1 / tissue.size)
    one_cell[0, 0, 0] += 1
    smooth = ndimage.gaussian_filter(np.concatenate([excess, one_cell]), (0, 1, 1), mode="wrap")
    steps = (shifts[:, present] * tissue.shape).astype(np.int64, order="C")
    tiled = np.tile(smooth[:-1].astype(np.float32), (1, 2, 2))
    variances = np.concatenate(
        over_threads(lambda i, j: _summed_squares(tiled, steps[i:j]), len(steps), counts.size / 4)
    )
    # Cells that cannot overlap are evener than random points whatever their types, so no credit
    # is given for a variance below counting noise.
    variances[0] = max(variances[0], len(piece.x) * np.square(smooth[-1]).sum())
    # Unshifted, all of the types' tissue overlaps, so their covariance varies more.
    variances -= np.square(smooth[:-1]).sum()
    variances[0] *= math.sqrt(tissue.mean())
    return np.asarray(variances / len(piece.x))


@kernel
def _summed_squares(tiled: Floats, steps: Ints) -> Floats:
    n_rows, n_columns = tiled.shape[1] // 2, tiled.shape[2] // 2
    result, total = np.zeros(len(steps)), np.empty((n_rows, n_columns), np.float32)
    for draw in range(len(steps)):
        total[:] = 0
        for code in range(len(tiled)):
            down, across = steps[draw, code, 0], steps[draw, code, 1]
            for row in range(n_rows):
                for column in range(n_columns):
                    total[row, column] += tiled[
                        code, np.uint64(row + down), np.uint64(column + across)
                    ]
        squares = 0.0
        for row in range(n_rows):
            for column in range(n_columns):
                squares += total[row, column] ** 2
        result[draw] = squares
    return result
