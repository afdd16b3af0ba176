"""What the tables of all pairs of types share."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from ...tissue import checks
from ...tissue.arrays import Array, Ints
from ...tissue.cells import Cells
from ..inference.findings import Assessment, Findings, in_blocks
from ..inference.options import Options
from ..inference.patients import DRAWS_PER_PATIENT
from ..nulls.byte_fields import MAX_FIELDS
from ..nulls.pieces import Piece
from .fields import Influence
from .folds import Folds, Reference, reference_setting, reference_types

if TYPE_CHECKING:
    import pandas as pd

MAX_TYPES = 500
DIRECTIONS = ("attraction", "avoidance")
_DRAWS_AT_ONCE = 1 << 24  # over all the tests in a block, which bounds memory


def all_pairs(n_types: int) -> tuple[Ints, Ints]:
    """The codes of every ordered pair, in the table's order."""
    if n_types > MAX_TYPES:
        raise checks.NotApplicableError(
            f"cells has {n_types:,} types, and a table of all pairs takes at most {MAX_TYPES}. "
            "Check that cell_type is not a column of ids or measurements."
        )
    return np.divmod(np.arange(n_types**2), n_types)


def pair_blocks(folds: Folds, a: Ints, options: Options) -> Ints:
    """A block for each pair, by its type a, such that one block's draws fit in memory."""
    draws = options.n_resamples + DRAWS_PER_PATIENT * len(folds.pieces) // 4
    return np.asarray(a // np.clip(_DRAWS_AT_ONCE // (draws * len(folds.reference)), 1, MAX_FIELDS))


def find_folds(folds: Folds, a: Ints, b: Ints, options: Options) -> Findings:
    """Findings for these pairs. Types with themselves are a family of their own."""
    rows = np.arange(len(a))
    if folds.by_area:  # the two orders are one test
        keys = np.minimum(a, b) * MAX_TYPES + np.maximum(a, b)
        _, first, rows = np.unique(keys, return_index=True, return_inverse=True)
        a, b = a[first], b[first]
    blocks = pair_blocks(folds, a, options)
    # Every block starts from the same draws, so a pair's answer does not depend on its block.
    generator = np.random.default_rng(options.rng).bit_generator
    start = generator.state

    def assess(family: Ints, own: Ints) -> Assessment:
        generator.state = start
        return folds.assess(a[family[own]], b[family[own]], options)

    found = Findings.blank(len(a))
    for family in (np.flatnonzero(a == b), np.flatnonzero(a != b)):
        found.fill(family, in_blocks(functools.partial(assess, family), blocks[family], options))
    return found.take(rows)


def all_folds(
    cells: Cells,
    pieces: list[Piece],
    radius: float,
    reference: Reference,
    influence: Influence,
    options: Options,
) -> tuple[Findings, Array, Folds]:
    """Findings for every pair, the reference of each in words, and the tissue as it was split."""
    a, b = all_pairs(len(cells.types))
    compared = reference_types(cells, reference, None)
    folds = Folds.of(cells, pieces, radius, compared, influence)
    named = reference_setting(cells, compared, np.zeros(len(cells.types), np.bool_))
    references = np.full(len(a), named if isinstance(named, str) else ", ".join(named), object)
    found = find_folds(folds, a, b, options)
    if folds.by_area and reference is None and np.ptp(cells.type_codes):
        # Of two types, each is a reference for the other's clustering.
        among = Folds.of(cells, pieces, radius, np.ones(len(cells.types), np.bool_), influence)
        found.fill(np.flatnonzero(a == b), find_folds(among, a[a == b], b[a == b], options))
        references[a == b] = "others"
    return found, references, folds


def pair_table(
    cells: Cells,
    found: Findings,
    columns: Mapping[str, Any],
    settings: Mapping[str, Any],
    neutral: float = 0.0,
) -> pd.DataFrame:
    """Put the types before a statistic's own columns, and the findings after them.

    Types with themselves are nearly always significant, and would ease the correction of the
    other pairs, so they are corrected apart. The published recipes have one family.
    """
    from ...tissue.frames import decode

    a, b = all_pairs(len(cells.types))
    types = {"a": decode(a, cells.types), "b": decode(b, cells.types)}
    families = None if settings["method"] == "published" else a == b
    return found.table(
        types | dict(columns), settings, DIRECTIONS, neutral=neutral, families=families
    )
