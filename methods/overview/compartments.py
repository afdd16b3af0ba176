"""Colocalisation within a compartment, such as the stroma, which its types all share."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from ..colocalisation.pair_table import colocalisation
from ..inference.multiplicity import benjamini_hochberg
from .result import FDR, Analysis, need

_FEWEST_TYPES = 3  # a pair, and a reference for it
_KEPT = ["estimate", "ci_low", "ci_high", "pvalue"]


def within_compartments(result: Analysis) -> None:
    """Put beside each pair's fold its fold against the rest of b's compartment."""
    need("colocalisation" in result.tables, "It follows colocalisation.")
    cells, plain = result.cells, result.tables["colocalisation"]
    options: dict[str, Any] = {"radius": result.radius, "rng": result.seed}
    options["alternative"] = "two-sided"
    if result.columns.compartment is not None:
        found = colocalisation(cells, within=result.columns.compartment, **options)[_KEPT]
    else:
        compartments = find_compartments(plain, list(cells.types))
        large = [types for types in compartments if len(types) >= _FEWEST_TYPES]
        need(large, "The types do not fall into compartments. Name a column of them.")
        result.compartments = compartments
        parts = [colocalisation(cells, reference=types, **options) for types in large]
        own = [part[part["b"].isin(types)] for part, types in zip(parts, large, strict=True)]
        found = pd.concat(own)[_KEPT].reindex(plain.index)
    pairs = plain["a"] != plain["b"]
    found = found[pairs].assign(qvalue=benjamini_hochberg(found["pvalue"][pairs].to_numpy()))
    result.tables["colocalisation"] = plain.join(found.add_prefix("within_"))


def find_compartments(table: pd.DataFrame, types: list[Hashable]) -> list[list[Hashable]]:
    """The two sets of types that most attract within and avoid between, the larger first.

    They are the signs of the leading eigenvector of the significant log folds. A type
    with none goes with the larger set. With no such split, it is empty.
    """
    folds = table["estimate"].where((table["qvalue"] <= FDR) & (table["a"] != table["b"]), 0)
    matrix = np.nan_to_num(folds.to_numpy(float), posinf=0, neginf=0).reshape(len(types), -1)
    leading = np.linalg.eigh(matrix + matrix.T)[1][:, -1]
    sides = np.sign(leading.round(9))
    if not matrix.any() or not sides.min() < 0 < sides.max():
        return []
    smaller = sides == (-1 if sides.sum() >= 0 else 1)
    return [[types[code] for code in np.flatnonzero(side)] for side in (~smaller, smaller)]
