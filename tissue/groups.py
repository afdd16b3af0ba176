"""Labels that put patients in groups."""

import warnings
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from . import checks
from .arrays import Ints
from .frames import encode_with_gaps


def encode_groups(labels: Any, argument: str) -> tuple[Ints, list[Hashable]]:
    """Codes into the groups' names, or −1 for a patient with none.

    The names are in the order of declared categories, or else sorted. Spellings that differ only
    in case or spaces are one group, unless nothing else tells groups apart.
    """
    values = getattr(labels, "array", labels)
    if isinstance(values, pd.Categorical):
        values = values.remove_unused_categories()
        codes, names = values.codes.astype(np.int64), values.categories.tolist()
    else:
        codes, found = encode_with_gaps(np.asarray(labels, object))
        names = list(found)
    keys = [" ".join(n.casefold().split()) if isinstance(n, str) else n for n in names]
    if len(set(keys) - {""}) < 2 or (len(set(keys)) == len(keys) and "" not in keys):
        return codes, names
    by_size = np.argsort(np.bincount(codes[codes >= 0], minlength=len(names)), kind="stable")
    commonest = {keys[place]: place for place in by_size if keys[place] != ""}
    kept = sorted(commonest.values())
    if respelt := [name for i, name in enumerate(names) if i not in kept and keys[i] != ""]:
        warnings.warn(
            f"In {argument}, {checks.listing(respelt)} counts with the group that differs from it "
            "only in case or spaces.",
            stacklevel=4,
        )
    places = [kept.index(commonest[key]) if key in commonest else -1 for key in keys]
    return np.array([*places, -1])[codes], [names[place] for place in kept]


def as_groups(labels: pd.Series, argument: str) -> pd.Series:
    """`encode_groups`, as categories."""
    codes, names = encode_groups(labels, argument)
    groups = pd.Categorical.from_codes(codes, pd.Index(names, dtype=object, tupleize_cols=False))
    return pd.Series(groups, labels.index, name=labels.name)
