"""The fold among cells that are alike in continuous covariates.

Both a cell's chance of being a centre and its field are fitted by linear splines in the
covariates, and their residuals are tested. Only the product of the two fits' errors remains.
"""

from dataclasses import dataclass

import numpy as np

from ...tissue.arrays import Array, Floats, Ints
from ..inference.families import Family, reliability
from ..inference.findings import Assessment, weigh
from ..inference.options import Options
from ..nulls.pieces import Piece, by_patient, patient_sums
from ..nulls.shift_frames import Moves
from ..nulls.shifted_marks import mark_moments
from .contrasts import cross_ratio, patient_weights, tiles
from .fields import measure_fields
from .folds import Folds

_CELLS_PER_TERM = 10
_MOST_SEGMENTS = 24


@dataclass(frozen=True)
class _Fit:
    """One piece's residuals. `table` and `sizes` are by tile, as `cross_ratio` takes them."""

    members: Ints
    labels: Floats
    field: Array
    field_variance: float
    table: Floats
    sizes: Floats
    variance: float


def adjusted_fold(
    folds: Folds, a: Ints, b: Ints, covariates: Floats, options: Options
) -> Assessment:
    """One pair of different types. `covariates` has a row for each of the input's cells."""
    pieces = folds.pieces
    fits = [_fit(folds, piece, a, b, covariates[piece.rows], options.about) for piece in pieces]
    variance = np.array([[fit.variance] for fit in fits])
    usable = variance > 0
    table = np.stack([fit.table for fit in fits], axis=1)[..., None] * usable[:, None]
    n_a = usable * np.array([piece.type_counts[a] for piece in pieces])
    weights, shares, n_images = patient_weights(pieces, 1.0 * n_a, usable)
    pairs = usable * table[1].sum(axis=1) ** 2 / np.maximum(variance, 1e-300)
    patients = by_patient(pieces)

    def moments(patient: int, _: Ints, moves: Moves) -> Floats:
        total = np.zeros((4, 1, 1 + len(moves.offsets)))
        for place in patients[patient]:
            if usable[place, 0]:
                fit = fits[place]
                frame = folds.frame_of(place)
                found = mark_moments(frame, fit.field, fit.members, fit.labels, moves)[:, 0]
                # Unshifted, labels and field vary most in the same places.
                found[1, 0, 0] = max(found[1, 0, 0], fit.field_variance)
                total += found
        return total

    family = Family.shifted(moments, weights, reliability(patient_sums(pieces, pairs) / n_images))
    sizes = np.stack([fit.sizes for fit in fits])[..., None]
    effect = cross_ratio(pieces, table, sizes, variance, shares)
    n_cells = n_a + usable * np.array([[len(fit.members)] for fit in fits])
    return Assessment(weigh(family, options), effect, pieces, n_cells, folds.reasons(a, b))


def _fit(folds: Folds, piece: Piece, a: Ints, b: Ints, values: Floats, about: str | None) -> _Fit:
    codes = piece.type_codes
    members = np.flatnonzero((codes == b) | (folds.reference[codes] & (codes != a)))
    field, amount = measure_fields(piece, a, folds.radius, folds.influence)
    tile, n_tiles = tiles(piece, about)
    is_centre = codes[members] == b
    if is_centre.all() or not is_centre.any():
        return _Fit(members, field, field, 0, np.zeros((4, n_tiles)), np.zeros(n_tiles), 0)
    basis = _splines(values, members)
    targets = np.column_stack([is_centre, field[members], amount[members]]).astype(float)
    own = basis[members]
    fitted = basis @ np.linalg.lstsq(own.T @ own, own.T @ targets, rcond=1e-10)[0]
    residuals = targets - fitted[members]
    chance = np.clip(fitted[members, 0], 0, 1)
    _, field_variance, variance = (chance * (1 - chance)) @ residuals**2
    # A centre counts as far as its like are reference cells, and the reverse.
    centres = residuals[:, 0] * is_centre
    others = -residuals[:, 0] * ~is_centre
    terms = (centres * targets[:, 2], others * targets[:, 2], centres, others)
    table = np.array([np.bincount(tile[members], each, n_tiles) for each in terms], float)
    varies = variance > 1e-9 * targets[:, 2].sum() and table[2].sum() > 1e-6
    rest = field - fitted[:, 1:2]
    return _Fit(members, residuals[:, :1], rest, field_variance, table, table[2], variance * varies)


def _splines(values: Floats, members: Ints) -> Floats:
    """A constant and each covariate's ramps. Knots crowd into the tails, where effects bend."""
    n = len(members)
    n_segments = min(n ** (1 / 3), n / _CELLS_PER_TERM / values.shape[1], _MOST_SEGMENTS)
    levels = (1 - np.cos(np.linspace(0, np.pi, 1 + max(int(n_segments), 1)))) / 2
    columns = [np.ones((len(values), 1))]
    for covariate in values.T:
        knots = np.unique(np.quantile(covariate[members], levels, method="nearest"))
        columns.append(np.clip((covariate[:, None] - knots[:-1]) / np.diff(knots), 0, 1))
    return np.hstack(columns)
