"""Series and tables are matched by their labels, and arrays by position."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from . import checks


def labels_of(given: Any) -> Any:
    """The index of a Series or a table, or else None."""
    return given.index if hasattr(given, "iloc") else None


def is_numbering(labels: Any) -> bool:
    """Whether these are 0, 1, 2…, which pandas gives to rows that have no labels of their own."""
    return labels.dtype.kind in "iu" and np.array_equal(labels, np.arange(len(labels)))


def is_shuffled_numbering(labels: Any) -> bool:
    """Whether these are 0, 1, 2… in any order."""
    return labels.dtype.kind in "iu" and is_numbering(labels.sort_values())


def in_order(given: Any, wanted: Any, argument: str, owner: str, spare: bool = False) -> Any:
    """A Series or table in the order of the `wanted` labels; all else as it is.

    Labels match as text, so that 7 finds "7". With `spare`, it may have further rows.
    """
    own = labels_of(given)
    if wanted is None or own is None or own.equals(wanted):
        return given
    if own.is_unique and wanted.is_unique and (spare or len(own) == len(wanted)):
        rows = own.get_indexer(wanted)
        if rows.min(initial=0) < 0 and (texts := own.map(str)).is_unique:
            rows = texts.get_indexer(wanted.map(str))
        if rows.min(initial=0) >= 0:
            return given.iloc[rows].set_axis(wanted)
    if len(own) == len(wanted) and is_numbering(own):
        return given
    odd = own.symmetric_difference(wanted, sort=False) if own.nlevels == wanted.nlevels else own
    cause = f"only one has {checks.listing(odd)}" if len(odd) else "some labels repeat"
    raise ValueError(
        f"The rows of {argument} are labelled differently from those of {owner}: {cause}. Reindex "
        "it, or pass an array to match by position."
    )


def matched(**given: Any) -> list[Any]:
    """The arguments, with each Series or table in the order of the first one."""
    labelled = [(name, value.index) for name, value in given.items() if hasattr(value, "iloc")]
    if len(labelled) < 2:
        return list(given.values())
    owner, wanted = labelled[0]
    named = [(name, own) for name, own in labelled if not is_numbering(own)]
    # A bare numbering can be matched to its own numbers, but to other labels only by position.
    if named and len(named[0][1]) == len(wanted) and not named[0][1].isin(wanted).all():
        owner, wanted = named[0]
    return [in_order(value, wanted, name, owner) for name, value in given.items()]


def declared_orders(columns: Mapping[str, Any]) -> dict[str, tuple[Hashable, ...]]:
    """The categories of those columns that have them in an order other than the sorted one."""
    found = {
        name: getattr(getattr(own, "dtype", None), "categories", None)
        for name, own in columns.items()
    }
    return {
        str(name): tuple(own.tolist())
        for name, own in found.items()
        if own is not None and own.tolist() != sorted(own.tolist(), key=str)
    }
