"""The tidy table that every all-pairs test returns."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from ...tissue.arrays import Array, Bools, Floats, Ints
from ...tissue.cells import Cells
from ..inference.multiplicity import benjamini_hochberg
from ..inference.resampling import TableOptions
from ..nulls.pieces import Piece
from .fields import Influence
from .label_shift import informative, label_shift
from .pair_counts import PairCounts

if TYPE_CHECKING:
    import pandas as pd

MAX_TYPES = 500


def all_pairs(n_types: int) -> tuple[Ints, Ints]:
    """The codes of every ordered pair, in the table's order."""
    if n_types > MAX_TYPES:
        raise ValueError(
            f"cells has {n_types:,} types, and a table of all pairs takes at most {MAX_TYPES}. "
            "Check that cell_type is not a column of ids or measurements."
        )
    return np.divmod(np.arange(n_types**2), n_types)


def unordered_pairs(n_types: int) -> tuple[Ints, Ints]:
    """The table's row for each pair of different types, and its row in the other order."""
    a, b = np.triu_indices(n_types, 1)
    return a * n_types + b, b * n_types + a


def shift_pvalues(
    pieces: list[Piece],
    counts: PairCounts,
    radius: float,
    influence: Influence,
    same_type: Floats,
    options: TableOptions,
) -> tuple[Floats, Bools]:
    """A table's p-values by label shifts, given those of its diagonal; and the pieces used."""
    (a, b), (rows, mirrors) = all_pairs(len(same_type)), unordered_pairs(len(same_type))
    pvalues = np.full(len(a), np.nan)
    pvalues[a == b] = same_type
    if len(rows):
        rng, n = np.random.default_rng(options.rng), options.n_resamples
        evidence = label_shift(pieces, counts, a[rows], b[rows], radius, influence, n, rng)
        pvalues = evidence.table_pvalues(pvalues, rows, mirrors, options.alternative, options.fdr)
    return pvalues, np.where(a == b, counts.variance[:, a, b] > 0, informative(counts, a, b))


def samples_used(pieces: list[Piece], usable: Bools, n_samples: int) -> Bools:
    """Which samples (rows) have a usable piece for each test."""
    used = np.zeros((n_samples, usable.shape[1]), np.bool_)
    for piece, row in zip(pieces, usable, strict=True):
        used[piece.sample] |= row
    return used


def reasons(counts: PairCounts, a: Ints, b: Ints) -> Array:
    """Why each of these pairs has no p-value."""
    n_a, n_b = counts.type_counts[:, a], counts.type_counts[:, b]
    both = (n_a > (a == b)) & (n_b > 0)
    rest = counts.type_counts.sum(axis=1, keepdims=True) - n_a - n_b * (a != b)
    causes = {
        "No sample has two cells of this type.": ~both.any(axis=0) & (a == b),
        "No sample has both types.": ~both.any(axis=0),
        "No two cells are within the radius; check its unit.": (
            counts.expected[:, a, b].sum(axis=0) == 0
        ),
        "There are no cells of another type to compare with.": (
            ~(both & (rest > 0)).any(axis=0) & (a == b)
        ),
        "There are no cells of a third type, so attraction cannot be told from a shared density. "
        'Keep all cells in the table, or use method="torus".': ~(both & (rest > 0)).any(axis=0),
    }
    otherwise = "The statistic cannot vary: there are too few cells, or the radius spans them all."
    return np.select(list(causes.values()), list(causes), otherwise)


def pair_table(
    cells: Cells,
    pieces: list[Piece],
    counts: PairCounts,
    columns: Mapping[str, Array],
    pvalues: Floats,
    usable: Bools,
) -> pd.DataFrame:
    """Put the types, the q-values and the flags around a statistic's own columns."""
    import pandas as pd

    from ...tissue.frames import decode

    a, b = all_pairs(len(cells.types))
    reason, missing = np.full(len(a), "", object), np.isnan(pvalues)
    if missing.any():
        reason[missing] = reasons(counts, a[missing], b[missing])
    return pd.DataFrame(
        {
            "a": decode(a, cells.types),
            "b": decode(b, cells.types),
            **columns,
            "pvalue": pvalues,
            "qvalue": benjamini_hochberg(pvalues),
            "n_samples": samples_used(pieces, usable, len(cells.samples)).sum(axis=0),
            "reason": reason,
        }
    )
