"""One test over all radii, or over a wPCF's whole surface."""

import dataclasses
import functools
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from ...tissue import checks
from ...tissue.arrays import Floats, Seed
from ...tissue.cells import Cells
from ...tissue.convert import CellsLike
from ..colocalisation.folds import Reference, chosen_types, reference_setting, reference_types
from ..colocalisation.wording import against, length_in_words
from ..inference.effects import Effect
from ..inference.families import Family
from ..inference.findings import (
    ESTIMATE,
    FOLD,
    FOLDS,
    INTERVAL,
    Assessment,
    draws_needed,
    result_fields,
    weigh,
)
from ..inference.options import About, Alternative, Options, as_setting
from ..inference.resampling import Evidence
from ..inference.results import TestResult
from ..nulls.pieces import Piece, Within, image_counts, patient_sums, prepare
from .curves import Curve
from .envelope_nulls import relabelled_sums, remarked_sums, ring_folds, shifted_marks, shifted_types
from .k_function import cross_k
from .pcf import MAX_VALUES, Weight, Weighting, cross_pcf, wpcf
from .rings import check_radii

_NO_ANSWER = (
    "The curve cannot vary under the null. It needs both types in reach of each other, and "
    "reference cells or a varying mark."
)
_SHIFTED_TYPES = "At every radius, {a} cells are as dense around {b} cells as {reference}."
_SHIFTED_MARKS = "The marks of {b}, which may vary smoothly, are unrelated to where {a} lies."
_SHUFFLED_TYPES = "Types are assigned to the cells at random, so no type forms clusters."
_SHUFFLED_MARKS = "Marks are assigned to the {b} cells at random, so they cannot vary smoothly."


@dataclass(frozen=True, eq=False, kw_only=True)
class EnvelopeResult(TestResult):
    """The outcome of `envelope_test`: a `TestResult`, with a curve and its band.

    `statistic` is the largest departure from the null, in its standard deviations, and `estimate`
    is the effect there. Its interval allows for having picked that point.

    Attributes
    ----------
    curve
        The function itself.
    observed, lower, upper, alpha
        Under the null, `observed` leaves the band anywhere with chance `alpha`. It is the function
        under random labels, a standard score under shifts, and a t-ratio across patients.
    radius, target
        Where the largest departure lies. Only a wPCF has a target.
    """

    curve: Curve = field(repr=False)
    observed: Floats = field(repr=False)
    lower: Floats = field(repr=False)
    upper: Floats = field(repr=False)
    alpha: float
    radius: float
    target: float

    @property
    def outside(self) -> Any:
        """Where the observed curve leaves the band."""
        return (self.observed < self.lower) | (self.observed > self.upper)


def envelope_test(
    cells: CellsLike,
    a: Hashable,
    b: Hashable,
    *,
    radii: Any,
    statistic: Literal["k", "l", "pcf", "wpcf"] = "k",
    method: Literal["calibrated", "labels"] = "calibrated",
    alternative: Alternative = "two-sided",
    width: float | None = None,
    mark: Any = None,
    targets: Any = None,
    delta: float = 0.2,
    weight: Weight = "triangular",
    reference: Reference = None,
    within: Within = None,
    about: About = None,
    alpha: float = 0.05,
    n_resamples: int = 999,
    rng: Seed = None,
) -> EnvelopeResult:
    """A global p-value and simultaneous bands, by extreme rank lengths.

    Parameters
    ----------
    a, b
        Two types. As in a fold, `a` is counted around `b`. For "wpcf", `b` has the marks.
    radii, width
        The radii, and for "pcf" and "wpcf" the rings' width. Its default is their least step.
    statistic
        "k", "l" and "pcf" ask whether `a` gathers around `b`, or avoids it, at any radius. "wpcf"
        asks whether the mark of `b` cells depends on their distance from `a`.
    method
        The default shifts cells, so it holds when types cluster and marks are smooth. "labels"
        shuffles the types, or the marks of `b`. A type with itself is always shuffled.
    mark, targets, delta, weight
        As in `wpcf`.
    alpha
        The level of the band.
    cells, alternative, reference, within, about, n_resamples, rng
        As in `colocalisation_test`. They leave `curve` alone.

    Returns
    -------
    EnvelopeResult
        `estimate` is log₂ of the fold at `radius`. For marks it is the correlation between a
        cell's weight at `target` and the cube root of its count of `a`. Under shuffles it is log₂
        of the function over its null mean.

    References
    ----------
    Myllymäki, Mrkvička, Grabarnik, Seijo and Hahn (2017). Global envelope tests for spatial
    processes. doi:10.1111/rssb.12172

    Examples
    --------
    >>> from ecotone import methods, simulate
    >>> cells = simulate.scenario("random", strength=0.5, rng=0)
    >>> methods.envelope_test(cells, "A", "B", radii=[15, 50, 100], rng=0).radius
    15.0
    """
    checks.one_of("statistic", statistic, ("k", "l", "pcf", "wpcf"))
    options = Options(
        method, alternative, n_resamples, rng, about, methods=("calibrated", "labels")
    )
    checks.number("alpha", alpha, 0, 0.5)
    radii = check_radii(radii)
    marked = statistic == "wpcf"
    if marked != (mark is not None) or (marked and targets is None):
        raise ValueError('statistic="wpcf" needs mark= and targets=, and no other takes them.')
    weighting = {"targets": targets, "delta": delta, "weight": weight}
    curve = _curve(cells, a, b, statistic, radii, width, mark, weighting)
    checks.whole("radii × targets × n_resamples", curve.values.size * n_resamples, 1, MAX_VALUES)
    marks = Weighting.of(cells, mark, targets, delta, weight) if marked else None
    reach = checks.positive("The largest of radii", radii[-1] + (curve.width or 0))
    tissue, pieces = prepare(cells, reach, within, windowed=True)
    options = options.settled(tissue)
    codes = tissue.type_code(a, "a"), tissue.type_code(b, "b")
    shuffled = method == "labels" or (codes[0] == codes[1] and not marked)
    if shuffled and within is not None:
        raise ValueError("within applies only to the default null for two different types.")
    if (shuffled or marked) and reference is not None:
        raise ValueError("reference applies only to the default null for two types, with no mark.")
    settings = options.settings(a=a, b=b, radii=radii.tolist(), width=curve.width)
    settings |= {"statistic": statistic, "within": as_setting(within), "alpha": alpha}
    if marks is not None:
        settings |= weighting | {"mark": as_setting(mark), "targets": marks.targets.tolist()}

    if shuffled:
        assessed = _shuffled(tissue, pieces, a, b, marks, curve, options)
        settings["method"] = "labels"
        null = _SHUFFLED_MARKS if marked else _SHUFFLED_TYPES
    else:
        tested = chosen_types(tissue, [a, b], "a")
        compared = np.ones_like(tested) if marked else reference_types(tissue, reference, tested)
        folds = ring_folds(tissue, pieces, radii, curve.width, compared)
        if marks is None:
            family, effect, n_cells = shifted_types(
                folds, *codes, radii, curve.width, options.about
            )
            settings["reference"] = reference_setting(tissue, compared, tested)
        else:
            family, effect, n_cells = shifted_marks(
                tissue, folds, *codes, marks, radii, curve.width
            )
        assessed = Assessment(weigh(family, options), effect, folds.pieces, n_cells, _NO_ANSWER)
        null = _SHIFTED_MARKS if marked else _SHIFTED_TYPES

    test, found = assessed.overall(options, alpha)
    ring, *column = np.unravel_index(test.strongest, curve.values.shape)
    radius = np.nan if np.isnan(test.pvalue) else float(radii[ring])
    target = float(curve.targets[0][column[0]]) if column and np.isfinite(radius) else np.nan
    null = null.format(a=a, b=b, reference=against(settings.get("reference", "others")))
    sentence = _sentence(tissue, curve, radius, target, settings)
    return EnvelopeResult(
        **result_fields(
            found, test.departures, tissue, assessed.coverage(), null, sentence, settings
        ),
        curve=curve,
        observed=test.observed.reshape(curve.values.shape),
        lower=test.lower.reshape(curve.values.shape),
        upper=test.upper.reshape(curve.values.shape),
        alpha=alpha,
        radius=radius,
        target=target,
    )


def _curve(
    cells: CellsLike,
    a: Hashable,
    b: Hashable,
    statistic: str,
    radii: Floats,
    width: float | None,
    mark: Any,
    weighting: Mapping[str, Any],
) -> Curve:
    if statistic in ("k", "l"):
        return dataclasses.replace(cross_k(cells, a, b, radii=radii), name=statistic.upper())
    if width is None and len(radii) > 1:
        width = np.diff(radii).min()
    width = checks.positive("width", width)
    if mark is None:
        return cross_pcf(cells, a, b, radii=radii, width=width)
    return wpcf(cells, a, b, mark, radii=radii, width=width, **weighting)


def _shuffled(
    cells: Cells,
    pieces: list[Piece],
    a: Hashable,
    b: Hashable,
    marks: Weighting | None,
    curve: Curve,
    options: Options,
) -> Assessment:
    """Under random labels, or random marks."""
    rng = np.random.default_rng(options.rng)
    n = draws_needed(options)
    radii = curve.radii
    width = curve.width
    codes = cells.type_code(a), cells.type_code(b)
    bottom = curve.denominators.sum(axis=0)
    draw: Callable[[np.random.Generator, Piece], Floats]
    if marks is not None and width is not None:
        draw = functools.partial(remarked_sums, cells, a, b, marks, radii, width, n)
    else:
        draw = functools.partial(relabelled_sums, cells, *codes, radii, width, n)
        # Pairs are corrected one by one here, so this g differs slightly from the curve's.
        bottom = bottom * (np.pi * width * (2 * radii + width) if width else 1)
    generators = [rng] * len(pieces)
    if options.method == "calibrated":  # a repeated image must add no evidence
        seeds = rng.integers(1 << 63, size=pieces[-1].patient + 1)
        generators = [np.random.default_rng(seeds[piece.patient]) for piece in pieces]
    sums = map(draw, generators, pieces)
    n_cells = np.array([[len(p.x) * p.type_counts[list(codes)].all()] for p in pieces])
    if options.about == "patients":
        values = np.array([each.reshape(1 + n, -1).T for each in sums])
        values = patient_sums(pieces, values) / image_counts(pieces, n_cells > 0)[..., None]
        evidence = weigh(Family.of_draws(values), options)
    else:
        total = sum(sums, np.zeros(1))
        values = total.reshape(1, 1 + n, -1).swapaxes(1, 2)
        draws = curve.ratio(total, bottom).reshape(1 + n, -1).T[:, None]
        evidence = Evidence(draws, np.zeros((2, len(draws), 1)))
    null = values[..., 1:]
    effect = Effect(values[:, None, :, 0], null.mean(axis=-1)[:, None], null.var(axis=-1))
    return Assessment(evidence, effect, pieces, n_cells, _NO_ANSWER)


def _sentence(
    cells: Cells, curve: Curve, radius: float, target: float, settings: Mapping[str, Any]
) -> str:
    a = settings["a"]
    b = settings["b"]
    near = f"within {length_in_words(cells, radius)} of"
    if curve.width:
        near = f"{radius:g} to {length_in_words(cells, radius + curve.width)} from"
    if settings["method"] == "labels":
        marks = f" with marks near {target:g}" if curve.targets else ""
        words = f"{a} cells lie {near} {b} cells{marks} {FOLD} times as often {FOLDS} as by chance"
    elif not curve.targets:
        compared = against(settings["reference"])
        words = f"{a} cells are {FOLD} times as dense {FOLDS} {near} {b} cells as {compared}"
    else:
        words = (
            f"having a mark near {target:g} has a correlation of {ESTIMATE} {INTERVAL} with the "
            f"{a} cells {near} a {b} cell"
        )
    return f"At the largest departure, {words}"
