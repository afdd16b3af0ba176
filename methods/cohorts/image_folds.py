"""Each field's folds, as responses."""

import numpy as np

from ...tissue.arrays import Floats, Ints
from ..colocalisation.folds import Folds
from ..inference.families import Family, expected_pairs
from ..inference.patients import DRAWS_PER_PATIENT, LEAST_DESIGN_EFFECT
from ..nulls.pieces import by_patient, patient_sums
from .responses import Response


def fold_response(
    folds: Folds, images: Ints, a: Ints, b: Ints, seed: int
) -> tuple[Response, Floats]:
    """Each a[i] around b[i], in tissue whose patients are fields of these `images`.

    The pairs are all of different types, or all of one type twice. Also gives the cells that each
    field's folds rest on.
    """
    if (a != b).all():
        family, effect, n_cells = folds.tests(a, b, "patients")
        design_effect: Floats | float = _design_effects(family, seed)
    else:
        found = folds.contrast(a, b, "patients")
        family, effect = found.family, found.effect
        n_cells = np.rint(found.n_centres + found.n_reference).astype(np.int64)
        design_effect = 1.0
    top, bottom = effect.top[:, 0], effect.bottom[:, 0]
    known = (effect.variance > 0) & (top + bottom > 0)
    pairs = np.sqrt(effect.variance / np.maximum(expected_pairs(family.reliability), 1e-300))
    rows = images[[folds.pieces[own[0]].sample for own in by_patient(folds.pieces)]]
    variances = effect.variance * design_effect
    response = Response(
        rows, top, known.astype(float), variances, bottom, np.where(known, pairs, 1)
    )
    return response, patient_sums(folds.pieces, n_cells.astype(float)) * known


def _design_effects(family: Family, seed: int) -> Floats:
    """How many times as much each sum varies under shifts as among independent cells."""
    effects = np.ones(family.weights.shape)
    for field, weights in enumerate(family.weights):
        if len(own := np.flatnonzero(weights)):
            excess, variance = family.across(field, own, DRAWS_PER_PATIENT, seed)[:2, :, 1:]
            effects[field, own] = excess.var(axis=1) / np.maximum(variance.mean(axis=1), 1e-300)
    return np.maximum(effects, LEAST_DESIGN_EFFECT)
