"""The t-ratio: how nearly a cloud's convex hull is a simplex."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import ConvexHull, KDTree

from ...tissue import checks
from ...tissue.arrays import Floats, Seed
from ...tissue.compiled import over_threads
from ..inference.options import Method, check_options
from ..inference.resampling import resampling_pvalue
from ..inference.results import TestResult
from ..nulls.permutation import draw_seeds
from .archetypes import check_cloud, find_corners
from .components import Components, simplex_components
from .enclosing import barycentric, enclosing_corners

MAX_CORNERS = 8  # a hull's facets multiply with each dimension
FILLED = 0.5
_PROBES, _REFERENCE_POINTS = 2000, 100


@dataclass(frozen=True, eq=False)
class TRatioResult(TestResult):
    """`occupancy` is the share of the simplex near a point, relative to a uniform filling."""

    occupancy: float = math.nan

    @property
    def filled(self) -> bool:
        """False where the points are clusters at the corners, or a curve, inside the simplex."""
        return self.occupancy >= FILLED


def t_ratio_test(
    x: ArrayLike,
    k: int,
    *,
    simplex: Literal["archetypes", "enclosing"] = "archetypes",
    method: Method = "calibrated",
    n_resamples: int = 999,
    rng: Seed = None,
) -> TRatioResult:
    """Is the cloud closer to a simplex than it is with each component shuffled on its own?

    The statistic is the simplex's volume over the hull's, in the first k − 1 components: large
    is significant for archetypes, and small for an enclosing simplex. The published null is only
    that the components are independent. Independent columns that are skewed reject that, so by
    default the cloud must also beat shuffles of its own columns.

    Clusters and curves reject both, so read `filled` beside the p-value. Overlapping sites of
    tissue are not independent rows: for those use `niche_test`.
    """
    checks.one_of("simplex", simplex, ("archetypes", "enclosing"))
    checks.one_of("method", method, ("calibrated", "published"))
    alternative = "greater" if simplex == "archetypes" else "less"
    check_options(alternative, n_resamples)
    points, generator = check_cloud(x, k), np.random.default_rng(rng)
    checks.whole("k", k, 3, MAX_CORNERS)
    scores = simplex_components(points, k).scores(points)
    scores /= scores[:, 0].std()
    ratio, corners = t_ratio(scores, simplex, generator)

    def draws(table: Floats, project: Callable[[Floats], Floats]) -> Floats:
        seeds = draw_seeds(n_resamples, generator)

        def ratios(start: int, stop: int) -> list[float]:
            streams = map(np.random.default_rng, seeds[start:stop])
            return [t_ratio(project(s.permuted(table, axis=0)), simplex, s)[0] for s in streams]

        return np.concatenate(over_threads(ratios, n_resamples, 500 * len(table)))

    def components(table: Floats) -> Floats:
        found = Components.of(table, k - 1).scores(table)
        return np.asarray(found / found[:, 0].std())

    nulls = [draws(scores, lambda shuffled: shuffled)]
    if method == "calibrated":
        nulls.append(draws(points, components))
    pvalues = [float(resampling_pvalue(ratio, null, alternative)) for null in nulls]
    columns = "" if method == "published" else ", or else the columns,"
    return TRatioResult(
        statistic=ratio,
        pvalue=max(pvalues),
        estimate=ratio,
        null_distribution=nulls[int(np.argmax(pvalues))],
        method=method,
        null=f"The first {k - 1} principal components{columns} are independent of one another.",
        alternative=alternative,
        occupancy=_occupancy(scores, corners, generator),
    )


def t_ratio(scores: Floats, simplex: str, rng: np.random.Generator) -> tuple[float, Floats]:
    """The ratio of volumes, and the simplex's corners, for points in k − 1 columns."""
    d = scores.shape[1]
    if np.linalg.matrix_rank(np.cov(scores.T), tol=1e-13 * scores.var()) < d:
        return 1.0, scores[: d + 1]  # a shuffle of a few points can lie flat; count it as extreme
    if simplex == "archetypes":
        corners = find_corners(scores, d + 1, 3, 1e-4, rng)[0]
    else:
        corners = enclosing_corners(scores, 1.0, 1, rng)
    volume = abs(np.linalg.det(corners[1:] - corners[0])) / math.factorial(d)
    return float(volume / (ConvexHull(scores).volume if d > 1 else np.ptp(scores))), corners


def _occupancy(scores: Floats, corners: Floats, rng: np.random.Generator) -> float:
    """Near means as near as 90% of the simplex is to one of (at most) 100 uniform points."""
    uniform = np.ones(len(corners))
    probes = rng.dirichlet(uniform, _PROBES)
    size = min(len(scores), _REFERENCE_POINTS)
    gaps = [KDTree(rng.dirichlet(uniform, size)).query(part)[0] for part in np.split(probes, 10)]
    distances = KDTree(barycentric(scores, corners)).query(probes)[0]
    return float(min(np.mean(distances <= np.quantile(gaps, 0.9)) / 0.9, 1))
