"""Are cells' marks correlated with fields, within images?"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ...tissue.arrays import Array, Floats, Ints
from ..nulls.pieces import Piece, by_patient, image_counts, patient_sums
from ..nulls.shift_frames import Moves, ShiftFrame
from ..nulls.shifted_marks import centred, mark_moments
from .effects import Effect
from .families import Family

_CELLS_FOR_HALF_WEIGHT = 50


@dataclass(frozen=True)
class Marked:
    """One piece's marked cells, their marks, and the fields at all its cells.

    `rho` (marks × fields) is what to estimate, from `n` cells, and NaN where there is none.
    `spread` says how much each field varies: where it hardly does, there is little to learn.
    """

    members: Ints
    marks: Floats
    fields: Array
    rho: Floats
    n: Ints | int
    spread: Floats | float = 1.0


def correlations(
    pieces: list[Piece],
    frame_of: Callable[[int], ShiftFrame],
    marked: Sequence[Marked | None],
    shape: tuple[int, int],
) -> tuple[Family, Effect, Ints]:
    """Tests that run through marks and then fields, their effects, and each piece's cells."""
    scores, n_cells, spreads = np.zeros((3, len(pieces), *shape))
    for place, each in enumerate(marked):
        if each is not None:
            scores[place] = np.arctanh(np.clip(np.nan_to_num(each.rho), -0.9999, 0.9999))
            n_cells[place] = each.n * np.isfinite(each.rho) * (np.asarray(each.n) > 3)
            spreads[place] = each.spread
    scores, n_cells, spreads = (
        each.reshape(len(pieces), -1) for each in (scores, n_cells, spreads)
    )
    sizes = np.maximum(n_cells - 3, 0)
    total = np.maximum(patient_sums(pieces, sizes), 1e-300)
    typical = total / image_counts(pieces, sizes > 0)
    # Weights depend on the cells and the fields alone, never on a mark's values.
    weights = np.sqrt(patient_sums(pieces, sizes * spreads) / total)
    weights *= typical / (typical + _CELLS_FOR_HALF_WEIGHT)
    means = patient_sums(pieces, sizes * scores) / total
    patients = by_patient(pieces)

    def moments(patient: int, tests: Ints, moves: Moves) -> Floats:
        marks, mark = np.unique(tests // shape[1], return_inverse=True)
        fields, field = np.unique(tests % shape[1], return_inverse=True)
        found = np.zeros((4, len(tests), 1 + len(moves.offsets)))
        for place in patients[patient]:
            usable = sizes[place, tests] > 0
            if (each := marked[place]) is not None and usable.any():
                own = (each.fields[:, fields], each.members, each.marks[:, marks])
                found += (
                    mark_moments(frame_of(place), *own, moves)[:, mark, field] * usable[:, None]
                )

        def shuffled() -> Floats:
            sums = np.zeros((len(tests), len(moves.offsets)))
            for place in patients[patient]:
                if (each := marked[place]) is not None:
                    own = _shuffled_sums(each, marks, fields, moves)[mark, field]
                    sums += own * (sizes[place, tests] > 0)[:, None]
            return sums

        return _like_observed(found, moves, shuffled)

    family = Family.shifted(moments, weights / total, weights)
    effect = Effect.of_means(means, 1 / typical, weights, "correlation")
    return family, effect, n_cells.astype(np.int64)


def _shuffled_sums(each: Marked, marks: Ints, fields: Ints, moves: Moves) -> Floats:
    """Covariances (marks, fields, moves) with the marks shuffled among the marked cells."""
    values = centred(each.marks[:, marks]).T
    seen = centred(each.fields[np.ix_(each.members, fields)].astype(float))
    rng = np.random.default_rng([moves.seed, 1])
    return np.stack([values @ rng.permutation(seen) for _ in moves.offsets], axis=-1)


def _like_observed(moments: Floats, moves: Moves, shuffled: Callable[[], Floats]) -> Floats:
    """Draws on the scale of the observed sum, because the null takes the cells' places as given.

    Shifted cells may all miss a sparse field that they really lie in. Such a draw says nothing,
    and is replaced by a normal one as wide as the others. A cohort also needs the shape of a sum
    over so few cells, so there all that test's draws are `shuffled` marks, made as wide.
    """
    excess, variance = moments[:2]
    informative = variance > 1e-9 * variance[:, :1]
    scores = excess / np.sqrt(np.where(informative, variance, np.inf))
    if not informative.all():
        n = np.maximum(informative[:, 1:].sum(axis=1, keepdims=True), 1)
        width = np.sqrt(np.maximum(np.square(scores[:, 1:]).sum(axis=1, keepdims=True) / n, 1))
        if moves.wrapped:
            sparse = ~informative.all(axis=1) & informative[:, 0]
            scores[sparse, 1:] = (width * shuffled())[sparse] / np.sqrt(variance[sparse, :1])
        else:
            normal = np.random.default_rng([moves.seed, 1]).standard_normal(scores.shape)
            scores = np.where(informative, scores, width * normal)
    variance[:] = variance[:, :1]
    excess[:] = scores * np.sqrt(variance)
    return moments
