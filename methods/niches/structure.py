"""Does tissue have niches: do its types vary together, beyond their own clustering?

They can do so in two ways, which are tested apart and combined by Bonferroni's rule.

*Together*: some pair of types lie nearer each other than they do to the other cells. This is one
test over the folds of all pairs, so a density that all types share does not count.

*Apart*: types fill one another's gaps, so their total density is more even than independent
types would make it. This finds niches that each have a single type.
"""

import dataclasses
import math
from dataclasses import dataclass

import numpy as np
import shapely
from scipy import ndimage

from ...tissue import checks
from ...tissue.arrays import Floats, Ints, Seed
from ...tissue.cells import Cells
from ...tissue.compiled import kernel, over_threads
from ...tissue.convert import CellsLike, in_a_plane
from ...tissue.spatial.coverage import coverage
from ...tissue.spatial.mask import Raster
from ...tissue.spatial.windows import Outline
from ...tissue.units import checked_length
from ..colocalisation.folds import Folds
from ..colocalisation.wording import length_in_words
from ..inference.effects import Effect
from ..inference.families import Family
from ..inference.findings import FOLD, FOLDS, Assessment, draws_needed, result_fields, weigh
from ..inference.options import About, Options
from ..inference.results import TestResult
from ..nulls.pieces import Piece, image_counts, patient_sums, prepare
from ..nulls.torus import torus_offsets
from ..simplex.components import Components
from ..simplex.t_ratio import MAX_CORNERS, t_ratio
from .sites import SITE_RADIUS, site_densities

# Of the significance level. Types that lie apart are far from their null, and need little.
_TOGETHER_SHARE = 0.8
_PAIR_REACH = 2.0  # radii; cells this far apart still share a site
_MOST_PIXELS = 128
_NULL = (
    "Within each image the types are independent of one another, apart from a density that they "
    "all share. Each may form clusters of its own."
)
_NO_ANSWER = "No image has two types and room to shift them at this radius."


@dataclass(frozen=True, eq=False)
class NicheTestResult(TestResult):
    """The outcome of `niche_test`: a `TestResult`, whose effect is that of the deciding part.

    Attributes
    ----------
    pvalue_together, pvalue_apart
        Each part's own p-value.
    t_ratio
        How like a simplex of k archetypes the sites are; 1 is exactly.
    """

    pvalue_together: float = math.nan
    pvalue_apart: float = math.nan
    t_ratio: float = math.nan


def niche_test(
    cells: CellsLike,
    k: int,
    *,
    radius: float = SITE_RADIUS,
    about: About = None,
    n_resamples: int = 999,
    rng: Seed = None,
) -> NicheTestResult:
    """Test whether types vary together, as they do in niches.

    The null keeps each type's own clustering and any density that all types share. Differences
    between images are not evidence. In packed tissue, patches of one type must push others
    aside, which counts as lying apart.

    Parameters
    ----------
    k
        The number of niches. It bears only on `t_ratio`.
    radius
        The radius of a site, by default 25 µm.
    cells, about, n_resamples, rng
        As in `colocalisation_test`.

    Returns
    -------
    NicheTestResult
        If lying together decides, `estimate` is log₂ of the strongest pair's fold, within twice
        the radius and over both orders. If lying apart does, it is log₂ of how many times more
        the total density would vary with independent types.

    Examples
    --------
    >>> from ecotone import methods, simulate
    >>> methods.niche_test(simulate.niche_tissue(rng=0), 4, rng=0).pvalue < 0.05
    True
    """
    options = Options("calibrated", "greater", n_resamples, rng, about)
    checks.whole("k", k, 2, MAX_CORNERS)
    cells = in_a_plane(cells, marks=())
    radius = checked_length("radius", radius, cells)
    cells, pieces = prepare(cells, _PAIR_REACH * radius)
    options = options.settled(cells)
    folds = Folds.of(cells, pieces, _PAIR_REACH * radius, np.ones(len(cells.types), np.bool_))
    settings = {"k": k, "radius": radius}
    sentence = (
        f"Independent types' total density would vary {FOLD} times as much {FOLDS} as it does"
    )
    apart = _apart(folds.pieces, radius, options).result(
        cells, options, _NULL, sentence, **settings
    )
    together = dataclasses.replace(apart, pvalue=math.nan)
    if len(cells.types) > 2:
        together = _together(cells, folds, options, options.settings(**settings))
    pvalues = np.array([together.pvalue, apart.pvalue])
    shares = np.array([_TOGETHER_SHARE, 1 - _TOGETHER_SHARE]) * np.isfinite(pvalues)
    adjusted = np.where(shares > 0, pvalues * shares.sum() / np.maximum(shares, 1e-9), np.inf)
    deciding = (together, apart)[int(adjusted.argmin())]
    pvalue = float(min(adjusted.min(), 1)) if shares.any() else math.nan
    return NicheTestResult(
        **vars(dataclasses.replace(deciding, pvalue=pvalue)),
        pvalue_together=together.pvalue,
        pvalue_apart=apart.pvalue,
        t_ratio=_simplex_fit(cells, k, radius, options) if shares.any() else math.nan,
    )


def _simplex_fit(cells: Cells, k: int, radius: float, options: Options) -> float:
    rng = np.random.default_rng(options.rng)
    values = site_densities(cells, radius=radius, rng=rng).densities.to_numpy()
    components = Components.of(values, k - 1)
    if not components.span(k - 1):
        return math.nan
    scores = components.scores(values)
    return t_ratio(scores / scores[:, 0].std(), "archetypes", rng)[0]


def _together(
    cells: Cells, folds: Folds, options: Options, settings: dict[str, object]
) -> TestResult:
    a, b = np.triu_indices(len(cells.types), 1)
    family, effect, n_cells = folds.tests(a, b, options.about, both_orders=True)
    assessed = Assessment(weigh(family, options), effect, folds.pieces, n_cells, _NO_ANSWER)
    test, found = assessed.overall(options)
    sentence = (
        f"The strongest pair, {cells.types[a[test.strongest]]} and "
        f"{cells.types[b[test.strongest]]}, are {FOLD} times as dense {FOLDS} within "
        f"{length_in_words(cells, folds.radius)} of each other as around other cells"
    )
    described = (assessed.coverage(), _NULL, sentence, settings)
    return TestResult(**result_fields(found, test.departures, cells, *described))


def _apart(pieces: list[Piece], radius: float, options: Options) -> Assessment:
    """Minus the variance of the total density, with each type moved round a torus on its own."""
    rng = np.random.default_rng(options.rng)
    n = draws_needed(options)
    patients = dict.fromkeys(piece.patient for piece in pieces)
    shifts = {patient: torus_offsets(n, rng, pieces[0].n_types) for patient in patients}
    found = [_total_variance(piece, radius, shifts[piece.patient]) for piece in pieces]
    excess, independent = (np.array(each)[:, None] for each in zip(*found, strict=True))
    n_images = image_counts(pieces, independent > 0)
    excess = patient_sums(pieces, excess) / n_images[..., None]
    expected = patient_sums(pieces, independent) / n_images
    observed = np.maximum(expected + excess[..., 0], 0)
    effect = Effect(expected[:, None], observed[:, None], excess[..., 1:].var(axis=-1))
    n_cells = (independent > 0) * np.array([[len(piece.x)] for piece in pieces])
    return Assessment(weigh(Family.of_draws(-excess), options), effect, pieces, n_cells, _NO_ANSWER)


def _total_variance(piece: Piece, radius: float, shifts: Floats) -> tuple[Floats, float]:
    """Under each shift, the variance beyond that of independent types; and that, for each cell."""
    present = np.flatnonzero(piece.type_counts)
    points = np.column_stack([piece.x, piece.y])
    sides = np.ptp(points, axis=0)
    n_columns, n_rows = size = np.clip(np.rint(sides / radius + 0.01), 1, _MOST_PIXELS).astype(int)
    points = ((points - points.min(axis=0)) / np.where(sides, sides, 1) * (1 - 1e-7) + 5e-8) * size
    hull = shapely.convex_hull(shapely.linestrings(points)) if len(present) > 1 else None
    if hull is None or hull.area < 1 or size.max() < 3:
        return np.zeros(len(shifts)), 0.0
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
    independent = float(np.square(smooth[:-1]).sum())
    variances -= independent
    variances[0] *= math.sqrt(tissue.mean())
    return variances / len(piece.x), independent / len(piece.x)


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
