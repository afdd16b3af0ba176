"""Do groups' folds differ at any distance?"""

import itertools
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from ...tissue import checks
from ...tissue.arrays import Floats, Seed
from ...tissue.convert import CellsLike, in_a_plane
from ..colocalisation.fields import annulus
from ..colocalisation.folds import Folds, Reference, chosen_types, reference_types
from ..colocalisation.wording import in_words, length_in_words
from ..inference.effects import CONFIDENCE
from ..inference.resampling import resampling_pvalue
from ..inference.results import TestResult
from ..nulls.pieces import prepare
from .common_fields import image_boxes, in_fields
from .comparisons import Outcomes
from .feature_sets import joined_design
from .features import Field, field_size
from .image_folds import fold_response
from .image_tables import image_design
from .models import DEFAULT_PATIENT, Hypothesis, Model
from .permutations import Exchanges, Permutations, as_t
from .regression import Contrasts, variance_ratios, whitened
from .responses import Response

_DRAWS = 4096
_A, _B, _REFERENCE, _REST = range(4)


@dataclass(frozen=True, eq=False)
class CurveComparison(TestResult):
    """`estimate` and its interval are those of the `table`'s clearest ring.

    The table has a row for each ring, from `inner` to `outer`: the `estimate` of log₂ of the ratio
    of folds, a band from `ci_low` to `ci_high` that holds for all rings at once, a `pvalue` that
    allows for them all, and whether the ring `differs` at 0.05.
    """

    table: pd.DataFrame = field(default_factory=pd.DataFrame, kw_only=True, repr=False)


def compare_curves(
    cells: CellsLike,
    a: Any,
    b: Any,
    formula: str,
    *,
    radii: Sequence[float],
    term: str | None = None,
    design: pd.DataFrame | None = None,
    contrast: Sequence[Hashable] | None = None,
    reference: Reference = None,
    field: Field = "smallest",
    rng: Seed = None,
) -> CurveComparison:
    """One test of whether the fold of `a` around `b` differs at any distance, and at which.

    Parameters
    ----------
    cells, a, b, reference
        As in `colocalisation_test`.
    formula, term, contrast
        As in `cohort_test`. The term must come to one contrast, such as two groups or a slope.
    radii
        The rings' outer edges, rising. The first ring starts at 0.
    design
        A table of images or patients, with any of the formula's variables that are not marks.
    field
        As in `image_features`.
    rng
        A seed or generator.

    Returns
    -------
    CurveComparison
        The p-value is that of the largest t over the rings, against permutations of the patients.

    References
    ----------
    Westfall and Young (1993). Resampling-Based Multiple Testing. Wiley.

    Examples
    --------
    >>> from ecotone import methods, simulate
    >>> settings = {"responder": {"strength": 0.6}, "stable": {}}
    >>> cells = simulate.grouped_cohort(simulate.scenario, settings, n_patients=8, rng=0)
    >>> result = methods.compare_curves(cells, "A", "B", "group", radii=[15, 60, 100], rng=0)
    >>> bool(result.table["differs"][0])
    True
    """
    edges = np.append(0, checks.numbers("radii", radii, (1,)))
    if len(edges) < 2 or (np.diff(edges) <= 0).any():
        raise ValueError(f"radii must be above 0 and rising, not {list(radii)!r}.")
    cells, rng = in_a_plane(cells), np.random.default_rng(rng)
    model = Model.of(joined_design(image_design(cells), design), formula, term, DEFAULT_PATIENT)
    hypothesis = model.hypotheses(contrast)[0]
    if len(hypothesis.matrix) > 1 or contrast == "each":
        raise ValueError(f"{model.term} has several contrasts. Name two levels with contrast=.")
    boxes = image_boxes(cells)
    size = field_size(field, boxes, model.groups_of_rows())
    is_a, is_b = chosen_types(cells, a, "a"), chosen_types(cells, b, "b")
    compared = reference_types(cells, reference, is_a | is_b)
    groups = np.select([is_a, is_b, compared is None or compared], [_A, _B, _REFERENCE], _REST)
    fields, images = in_fields(cells, boxes, size)
    pieces = [piece.regrouped(groups, _REST + 1) for piece in prepare(fields, edges[-1])[1]]
    eligible = None if compared is None else np.arange(_REST + 1) != _REST
    finest = max(edges[1], edges[-1] / 5)
    folds = Folds.of(fields, pieces, edges[-1], eligible, finest=finest)
    pair = np.array([_A]), np.array([_A if (is_a == is_b).all() else _B])
    seed = int(rng.integers(1 << 63))
    rings = [
        fold_response(folds.at(outer, annulus(inner / outer)), images, *pair, seed)[0]
        for inner, outer in itertools.pairwise(edges)
    ]
    table, draws, n_patients, reason = _largest_t(_side_by_side(rings), model, hypothesis, seed)
    table = pd.DataFrame({"inner": edges[:-1], "outer": edges[1:]}).join(table)
    best = table.loc[table["t"].abs().fillna(-1).idxmax()]
    name = next(iter(hypothesis.effects))
    types = [in_words(checks.several(names)) for names in (a, b)]
    differing = [f"{ring.inner:g}–{ring.outer:g}" for ring in table[table["differs"]].itertuples()]
    finding = (
        f"The fold of {types[0]} around {types[1]} differs most from {best['inner']:g} to "
        f"{length_in_words(cells, best['outer'])}, by a factor of {2 ** best['estimate']:.3g} for "
        f"{name}. Rings that differ: {', '.join(differing) or 'none'}"
    )
    return CurveComparison(
        abs(best["t"]),
        best["pvalue"],
        best["estimate"],
        draws,
        "calibrated",
        f"In every ring, the fold of {types[0]} around {types[1]} is unrelated to {model.term}.",
        "two-sided",
        reason,
        ci_low=best["ci_low"],
        ci_high=best["ci_high"],
        about="patients",
        n_patients=n_patients,
        settings={"a": a, "b": b, "formula": formula, "contrast": name, "field": size},
        finding=finding,
        table=table.drop(columns="t"),
    )


def _side_by_side(rings: list[Response]) -> Response:
    """A field with no pair in one ring is still seen there, so that all rings have one design."""
    names = [name for name in vars(rings[0]) if name != "rows"]
    arrays = {name: np.hstack([getattr(ring, name) for ring in rings]) for name in names}
    seen = arrays["weights"] > 0
    arrays["weights"] = 1.0 * np.outer(seen.any(axis=1), seen.any(axis=0))
    return Response(rings[0].rows, **arrays)


def _largest_t(
    response: Response, model: Model, hypothesis: Hypothesis, seed: int
) -> tuple[pd.DataFrame, Floats, int, str]:
    outcomes = Outcomes.of(response, model, hypothesis)
    rings = np.flatnonzero(~np.isnan(outcomes.values).all(axis=0))
    rows = np.asarray(~np.isnan(outcomes.values).all(axis=1))
    columns = ["estimate", "ci_low", "ci_high", "pvalue", "t"]
    table = pd.DataFrame(np.nan, range(outcomes.values.shape[1]), columns).assign(differs=False)
    if not rows.any():
        return table, np.empty(0), 0, "No image has both types within these radii."
    patient = model.patient[rows]
    values = outcomes.values[np.ix_(rows, rings)]
    ratio = float(np.median(variance_ratios(values, model.matrix[rows], patient)))
    matrix = whitened(model.matrix[rows], patient, ratio)
    contrasts = Contrasts.of(matrix, hypothesis.matrix, patient, model.arms[rows])
    if isinstance(contrasts, str):
        return table, np.empty(0), len(np.unique(patient)), contrasts
    own = outcomes.part(rows, rings, patient, ratio)
    exchanges = Exchanges.of(contrasts.starts, hypothesis.involved[rows], model.is_within)
    residuals = contrasts.residuals(own.scores, restricted=True)
    draws = Permutations(contrasts, exchanges, seed).draws(residuals, 0, _DRAWS)
    largest = np.abs(as_t(np.vstack(list(draws)))).max(axis=1)
    # Each ring's own tail allows for unequal variances, so it is put on the draws' scale.
    tails = contrasts.fit(own.scores, own.score_variances).tails().min(axis=0)
    t = -special.stdtrit(contrasts.df, np.maximum(tails, 1e-15))
    pvalues = resampling_pvalue(t, largest[None], "greater")
    pvalues = np.maximum(pvalues, 2 * tails)
    if contrasts.is_balanced(model.is_within):  # Bonferroni's bound has no floor
        pvalues = np.minimum(pvalues, 2 * tails * len(rings))
    level = special.stdtr(contrasts.df, np.quantile(largest, CONFIDENCE))
    if contrasts.is_balanced(model.is_within):
        level = min(level, 1 - (1 - CONFIDENCE) / 2 / len(rings))
    fit = contrasts.fit(own.values, own.variances)
    estimate = contrasts.scale * fit.effects[0]
    reach = contrasts.scale * fit.reach(max(level, 0.5 + CONFIDENCE / 2))
    differs = pvalues <= 1 - CONFIDENCE + 1e-12
    low = np.where(differs, estimate - reach, np.minimum(estimate - reach, 0))
    high = np.where(differs, estimate + reach, np.maximum(estimate + reach, 0))
    table.loc[rings, columns] = np.column_stack([estimate, low, high, pvalues, t])
    table.loc[rings, "differs"] = differs
    reason = "" if np.isfinite(pvalues).any() else "The patients' values do not vary."
    return table, largest, len(contrasts.starts), reason
