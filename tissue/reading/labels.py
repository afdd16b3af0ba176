"""Columns of names: types, samples, patients and ids."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from .. import checks
from ..formats import named

NO_NAME = ("NA",)  # R's missing value may be a type, but it is no sample


def label_column(
    table: pd.DataFrame, columns: Sequence[str], missing: Sequence[str] = ()
) -> pd.Categorical:
    """Labels that read alike from every file: 1, 1.0 and " 1" are one. Columns that vary are
    joined with a slash."""
    labels = [as_labels(table[name], missing) for name in columns]
    varying = [each for each in labels if len(each.categories) > 1]
    if missing and any(each.codes.min() < 0 for each in varying):  # such as cells between cores
        varying = labels
    labels = varying or labels[:1]
    if len(labels) == 1:
        return labels[0]
    codes, rows = pd.MultiIndex.from_arrays(labels).factorize()
    names = ["/".join(part for part in row if isinstance(part, str)) for row in rows]
    return as_labels(pd.Series(np.array(names, object)[codes]))


def as_labels(column: pd.Series, missing: Sequence[str] = ()) -> pd.Categorical:
    """One column as text."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes, found = column.array.codes, column.array.categories
    else:
        codes, found = pd.factorize(column)
    names = [n.decode() if isinstance(n, bytes) else str(n) for n in found]
    names = [unicodedata.normalize("NFC", n).replace("\xa0", " ").strip("\0 \t\r\n") for n in names]
    if all(re.fullmatch(r"-?\d+\.0|", name) for name in names):
        names = [name.removesuffix(".0") for name in names]
    absent = {"", "#N/A", *missing}
    places, kept = pd.factorize(np.array([None if n in absent else n for n in names], object))
    if len(kept) < len(names):
        codes = np.append(places, -1)[codes]
    return pd.Categorical.from_codes(codes, kept, validate=False)


def types_by_rule(table: pd.DataFrame, rules: Mapping[str, Any]) -> pd.Categorical:
    """Each cell has the first type all of whose flags it has."""
    codes = np.full(len(table), -1)
    for code, flags in enumerate(rules.values()):
        chosen = codes < 0
        for flag in checks.several(flags):
            name = named(flag, list(table))
            checks.one_of("cell_type's flag", name or flag, list(table))
            values = checks.numbers(repr(flag), table[name], (1,), missing=True)
            if not np.isin(np.nan_to_num(values), (0, 1)).all():
                raise ValueError(f"cell_type's flag {flag!r} must hold only 0 and 1.")
            chosen &= values == 1
        codes[chosen] = code
    return pd.Categorical.from_codes(codes, list(rules))
