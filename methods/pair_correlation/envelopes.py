"""One test over all radii, or over a wPCF's whole surface."""

import dataclasses
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from ...tissue import checks
from ...tissue.arrays import Floats, Seed
from ...tissue.cells import Cells
from ...tissue.convert import CellsLike
from ..inference.extreme_ranks import rank_envelope
from ..inference.multiplicity import benjamini_hochberg
from ..inference.resampling import Alternative, Evidence, check_options
from ..inference.results import TestResult
from ..nulls.pieces import Piece, Within, prepare
from .curves import Curve
from .envelope_nulls import relabelled_sums, remarked_sums, shifted_marks, shifted_types
from .k_function import cross_k
from .pcf import MAX_VALUES, Weight, Weighting, cross_pcf, wpcf
from .rings import check_radii

_NO_ANSWER = (
    "The curve cannot vary under the null. It needs both types in reach of each other, and a "
    "third type or a varying mark."
)
_NULLS = {
    (
        "calibrated",
        False,
    ): "Given the tissue's shape and each type's own clustering, where {a} lies "
    "among the other cells is unrelated to where {b} lies at every radius, or the reverse.",
    (
        "calibrated",
        True,
    ): "The marks of {b}, which may vary smoothly, are unrelated to where {a} lies.",
    ("labels", False): "Types are assigned to the cells at random, so no type forms clusters.",
    (
        "labels",
        True,
    ): "Marks are assigned to the {b} cells at random, so they cannot vary smoothly.",
}


@dataclass(frozen=True, eq=False, kw_only=True)
class EnvelopeResult(TestResult):
    """`observed` leaves the band `lower` to `upper`, anywhere, with chance `alpha` under the null.

    Those three are the function itself under random labels, and the shifts' standard scores by
    default; `curve` is always the function. `statistic` is the largest departure, in null standard
    deviations, and `estimate` the radius at which it lies.
    """

    curve: Curve = field(repr=False)
    observed: Floats = field(repr=False)
    lower: Floats = field(repr=False)
    upper: Floats = field(repr=False)
    alpha: float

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
    within: Within = None,
    alpha: float = 0.05,
    n_resamples: int = 999,
    rng: Seed = None,
) -> EnvelopeResult:
    """A global p-value and simultaneous bands, by extreme rank lengths.

    "k", "l" and "pcf" ask whether `b` lies near `a`, or far from it, at any radius. "wpcf" asks
    whether the `mark` of `b` cells depends on their distance from `a`. `width` is by default the
    step between radii.

    The default shifts cells, so it holds when types cluster and marks are smooth. With five
    patients or more, some radius must also be significant across patients, so the p-value can be
    larger than the bands suggest. "labels" shuffles the types, or the marks of `b`; a type with
    itself always gets that null. `within` is as in `colocalisation_test`; it leaves `curve` alone.
    """
    checks.one_of("statistic", statistic, ("k", "l", "pcf", "wpcf"))
    checks.one_of("method", method, ("calibrated", "labels"))
    check_options(alternative, n_resamples)
    checks.number("alpha", alpha, 0, 0.5)
    radii, rng, marked = check_radii(radii), np.random.default_rng(rng), statistic == "wpcf"
    if marked != (mark is not None) or (marked and targets is None):
        raise ValueError('statistic="wpcf" needs mark= and targets=, and no other takes them.')
    if statistic in ("k", "l"):
        width, curve = None, cross_k(cells, a, b, radii=radii)
        curve = dataclasses.replace(curve, name=statistic.upper())
    else:
        width = checks.positive(
            "width", np.diff(radii).min() if width is None and len(radii) > 1 else width
        )
        options: dict[str, Any] = {"targets": targets, "delta": delta, "weight": weight}
        curve = (
            wpcf(cells, a, b, mark, radii=radii, width=width, **options)
            if marked
            else cross_pcf(cells, a, b, radii=radii, width=width)
        )
    checks.whole("radii × targets × n_resamples", curve.values.size * n_resamples, 1, MAX_VALUES)
    weigh = Weighting.of(cells, mark, targets, delta, weight) if marked else None
    tissue, pieces = prepare(
        cells, checks.positive("The largest of radii", radii[-1] + (width or 0))
    )
    codes = tissue.type_code(a, "a"), tissue.type_code(b, "b")
    method = "labels" if codes[0] == codes[1] and not marked else method
    if within is not None:
        if method == "labels":
            raise ValueError("within applies only to the default null for two different types.")
        tissue, pieces = prepare(cells, radii[-1] + (width or 0), within)
    floor = 0.0
    if method == "labels":
        ways = [_relabelled(tissue, pieces, a, b, weigh, curve, n_resamples, rng)]
    else:
        if weigh is not None and width is not None:
            evidence = shifted_marks(pieces, *codes, weigh, radii, width, n_resamples, rng)
        else:
            evidence = shifted_types(pieces, *codes, radii, width, n_resamples, rng)
        ways, floor = _shifted(evidence, alternative)
    null = _NULLS[method, marked].format(a=a, b=b)
    used = {piece.sample for piece in pieces if piece.type_counts[list(codes)].all()}
    left_out = tuple(name for code, name in enumerate(tissue.samples) if code not in used)
    result = _result(ways, floor, curve, method, null, alternative, alpha)
    return dataclasses.replace(result, left_out=left_out)


def _relabelled(
    cells: Cells,
    pieces: list[Piece],
    a: Hashable,
    b: Hashable,
    weigh: Weighting | None,
    curve: Curve,
    n: int,
    rng: np.random.Generator,
) -> Floats:
    radii, width, bottom = curve.radii, curve.width, curve.denominators.sum(axis=0)
    if weigh is not None and width is not None:
        tops = (remarked_sums(cells, piece, a, b, weigh, radii, width, n, rng) for piece in pieces)
    else:
        codes = cells.type_code(a), cells.type_code(b)
        tops = (relabelled_sums(cells, piece, *codes, radii, width, n, rng) for piece in pieces)
        # Pairs are corrected one by one here, so this g differs slightly from the curve's.
        bottom = bottom * (np.pi * width * (2 * radii + width) if width else 1)
    return curve.ratio(sum(tops, np.zeros(1)), bottom).reshape(1 + n, -1).T


def _shifted(evidence: Evidence, alternative: str) -> tuple[list[Floats], float]:
    """Each way's curves, and the least p-value that a cohort's patients allow (by Simes' rule)."""
    first, pvalues = evidence.first, evidence.pvalues(alternative)
    # A low score counts only as far as it stays low after the allowance for crowding.
    observed = {"greater": first.upper, "less": first.lower}.get(
        alternative, np.maximum(first.upper, np.minimum(first.lower, 0))
    )
    curves = np.concatenate([observed[..., None], first.null], axis=-1)
    curves[np.isnan(pvalues)] = np.nan
    many = ~evidence.resampled & ~np.isnan(pvalues)
    if many.any():
        curves[~many] = np.nan
    floor = float(benjamini_hochberg(pvalues[many]).min()) if many.any() else 0.0
    return list(curves.swapaxes(0, 1)), floor


def _result(
    ways: list[Floats],
    floor: float,
    curve: Curve,
    method: str,
    null: str,
    alternative: str,
    alpha: float,
) -> EnvelopeResult:
    known = ~np.isnan(ways[0]).any(axis=1)
    varies = known & (
        np.ptp(np.nan_to_num(ways), axis=2) > 1e-12 * np.abs(np.nan_to_num(ways)).max(axis=2)
    ).all(axis=0)
    radius: Any = np.nan
    pvalue = statistic = np.nan
    lower, upper, observed = np.tile(ways[0][:, 0], (3, 1))
    departures = np.empty(0)
    if varies.any():
        tests = [rank_envelope(curves[varies], alternative, alpha) for curves in ways]
        way = int(np.argmax([test[0] for test in tests]))
        curves = ways[way][varies]
        pvalue, lower[varies], upper[varies] = tests[way]
        observed[varies] = curves[:, 0]
        z = (curves - curves.mean(axis=1, keepdims=True)) / curves.std(axis=1, keepdims=True)
        z = {"greater": z, "less": -z}.get(alternative, np.abs(z))
        statistic, departures = z[:, 0].max(), z[:, 1:].max(axis=0)
        radius = curve.radii[
            np.unravel_index(np.flatnonzero(varies)[z[:, 0].argmax()], curve.values.shape)[0]
        ]
    observed, lower, upper = (each.reshape(curve.values.shape) for each in (observed, lower, upper))
    return EnvelopeResult(
        statistic=float(statistic),
        pvalue=float(np.maximum(pvalue, floor)),
        estimate=float(radius),
        null_distribution=departures,
        method=method,
        null=null,
        alternative=alternative,
        reason="" if varies.any() else _NO_ANSWER,
        curve=curve,
        observed=observed,
        lower=lower,
        upper=upper,
        alpha=alpha,
    )
