"""Any statistic of an image, with a null and a conclusion about patients."""

import dataclasses
import itertools
import math
from collections.abc import Callable
from numbers import Real
from typing import Literal

import numpy as np

from ...tissue import checks
from ...tissue.arrays import Floats, Seed
from ...tissue.cells import Cells
from ...tissue.convert import CellsLike, as_cells
from ..nulls.base import Null, Rearrangement
from ..nulls.labels import Labels
from ..nulls.pieces import image_counts, patient_sums, prepare
from ..nulls.shifts import Shifts
from ..nulls.torus import Torus
from .effects import Effect
from .families import Family
from .findings import ESTIMATE, INTERVAL, Assessment, draws_needed, weigh
from .options import About, Alternative, Options
from .results import TestResult

_NULLS: dict[str, Null] = {"shift": Shifts(), "labels": Labels(), "torus": Torus()}
_NO_ANSWER = "In no image is the statistic a finite number that varies under the null."


def spatial_test(
    cells: CellsLike,
    statistic: Callable[[Cells], float],
    *,
    null: Literal["shift", "labels", "torus"] | Null = "shift",
    alternative: Alternative = "greater",
    about: About = None,
    n_resamples: int = 999,
    rng: Seed = None,
) -> TestResult:
    """Test your own statistic, with the nulls and the handling of patients of the other tests.

    Parameters
    ----------
    cells
        Cells, a DataFrame or an AnnData, of one image or a cohort.
    statistic
        A function from one image's Cells to a number. NaN leaves that image out. A patient's
        images are averaged. A statistic that compares cells with other cells, as a fold does, is
        blind to their packing and to a density that all share; a plain count of pairs is not.
    null
        "shift" slides each type over the tissue, "labels" shuffles the types, and "torus" shifts
        them round a rectangle. `Shifts`, `Labels` and `Torus` say which types or marks to move.
        Any object with a method ``draws(image, rng)`` that yields Cells will also serve.
    alternative
        Whether the statistic is "greater" or "less" than under the null, or "two-sided".
    about
        "patients" for a conclusion about patients in general, which is the default from two
        patients on. "images" for one about these images alone.
    n_resamples
        The number of null draws. For a conclusion about patients, the statistic is computed 65
        times for each image, and this many null cohorts are made from those.
    rng
        A seed or generator.

    Returns
    -------
    TestResult
        `estimate` is the statistic's excess over its mean under the null, averaged over patients,
        with a 95% interval.

    Examples
    --------
    >>> from ecotone import methods, simulate
    >>> def share_in_reach(image):
    ...     near = methods.neighbour_counts(image, "A", "B", radius=20)
    ...     return (near > 0).mean()
    >>> cells = simulate.scenario("clustered", strength=0.3, side=500, n_patients=5, rng=0)
    >>> methods.spatial_test(cells, share_in_reach, rng=0).pvalue < 0.05
    True
    """
    options = Options("calibrated", alternative, n_resamples, rng, about)
    if not callable(statistic):
        raise ValueError(f"statistic must be a function of one image's Cells, not {statistic!r}.")
    checks.whole("n_resamples", n_resamples, 2)
    null = null() if isinstance(null, type) else null
    if not isinstance(null, Null):
        checks.one_of("null", null, _NULLS)
        null = _NULLS[null]
    cells, pieces = prepare(as_cells(cells, typed=False), None, windowed=True)
    options = options.settled(cells)
    drawn = null.for_images() if isinstance(null, Shifts) and options.about == "images" else null
    # A patient's images share a seed, so that a repeated image adds no evidence.
    seeds = np.random.default_rng(options.rng).integers(1 << 63, size=pieces[-1].patient + 1)
    values = np.zeros((len(pieces), 1, 1 + draws_needed(options)))
    for piece, own in zip(pieces, values, strict=True):
        image = cells.image(cells.samples[piece.sample])
        own[0] = _values(image, statistic, drawn, len(own[0]) - 1, int(seeds[piece.patient]))
    usable = np.ptp(values, axis=-1) > 1e-10 * np.abs(values).max(axis=-1)  # beyond rounding
    values = (
        patient_sums(pieces, values * usable[..., None]) / image_counts(pieces, usable)[..., None]
    )
    family = Family.of_draws(values)
    excess = values[..., 0] - values[..., 1:].mean(axis=-1)
    effect = Effect.of_means(excess, values[..., 1:].var(axis=-1), family.weights, "difference")
    n_cells = usable * np.array([[len(piece.x)] for piece in pieces])
    assessed = Assessment(weigh(family, options), effect, pieces, n_cells, _NO_ANSWER)

    built_in = isinstance(null, Rearrangement)
    words = str(null) if built_in else f"The images are as likely as the draws of {null!r}."
    sentence = f"The statistic differs from its mean under the null by {ESTIMATE} {INTERVAL}"
    result = assessed.result(cells, options, words, sentence, null=null)
    result = dataclasses.replace(result, method=getattr(null, "name", type(null).__name__))
    if options.about == "patients" or math.isnan(result.pvalue):
        return result
    pooled = values[family.weights > 0].mean(axis=0)
    return dataclasses.replace(result, statistic=float(pooled[0]), null_distribution=pooled[1:])


def _values(
    image: Cells, statistic: Callable[[Cells], float], null: Null, n: int, seed: int
) -> Floats:
    """The statistic and n draws of it, all finite; or zeros if half of the draws are not."""

    def measure(each: Cells) -> float:
        value = statistic(each)
        if not isinstance(value, Real | np.bool_):
            raise ValueError(f"statistic must return one number, not {type(value).__name__}.")
        return float(value)

    observed = measure(image)
    if not math.isfinite(observed) or np.ptp(image.x) == np.ptp(image.y) == 0:
        return np.zeros(1 + n)
    tries = itertools.islice(null.draws(image, np.random.default_rng(seed)), 2 * n)
    draws = list(itertools.islice(filter(math.isfinite, map(measure, tries)), n))
    return np.array([observed, *draws]) if len(draws) == n else np.zeros(1 + n)
