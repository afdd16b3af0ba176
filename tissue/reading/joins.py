"""Columns from other tables, matched by the ids of cells, samples or patients."""

import re
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from .. import checks
from ..arrays import Ints
from ..headers import CELL_ID, PATIENT, first_matching, matching, names_images, plain
from .delimited import NoHeaderError, Wanted
from .files import Options, blaming, find_files, open_tables
from .labels import as_labels
from .roles import Names

_FILE = "file of the joined table"
_NO_HEADER, _ROW_NAMES = "id", "column 1"
_MISSING = ("NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "")


def join_cells(
    cells: pd.DataFrame, sample: pd.Categorical, cell_id: str | None, source: Any, options: Any
) -> tuple[pd.DataFrame, str]:
    """The columns of a table with a row for each cell, or for each cell and marker; and a note."""
    if cell_id is None:
        raise ValueError("the cells have no ids to join by. Name their column with cell_id=.")
    other = _load(source, *options)
    # Some exports have two ids, such as CosMx's cell_id and cell_ID. One in both tables decides.
    shared = [name for name in matching(re.escape(plain(cell_id)), other) if name in cells]
    cell_id = cell_id if cell_id in shared or not shared else shared[0]
    patterns = [re.escape(plain(cell_id)), *CELL_ID, "column1"]
    key = cell_id if cell_id in other else _first(patterns, list(other))
    if key is None:
        raise ValueError(f"no column of {checks.listing(other, 30)} holds ids like {cell_id!r}.")
    keys = {key: (as_labels(cells[cell_id]), as_labels(other[key]))}
    # Ids may restart in each sample, or in each field of view.
    for name in (n for n in other if names_images(n) and n in cells and n != key):
        keys[name] = as_labels(cells[name]), as_labels(other[name])
    if len(sample.categories) > 1:
        unused = [name for name in other if name not in keys]
        if found := _best_key(other, [n for n in unused if n == _FILE or names_images(n)], sample):
            keys[found[0]] = found[1], as_labels(other[found[0]])
    own, theirs = (pd.MultiIndex.from_arrays(side) for side in zip(*keys.values(), strict=True))
    if own.has_duplicates:
        raise ValueError(
            f"the cells' ids in {cell_id!r} repeat, such as {own[own.duplicated()][0][0]!r}, and "
            "the table does not say which sample each row is of. Give it a `sample` column."
        )
    values = other.drop(columns=[*keys, _FILE, _ROW_NAMES], errors="ignore").set_axis(theirs)
    values = _widened(values.dropna(how="all") if values.shape[1] else values)
    return _rows_for(values, _match(own, values.index, "cells")), f"by {checks.listing(keys)}"


def join_clinical(
    units: dict[str, pd.Categorical], source: Any, options: Any
) -> tuple[pd.DataFrame, str]:
    """For each cell, the columns of a table with a row for each sample or patient; and a note."""
    other = _load(source, *options).drop(columns=_FILE, errors="ignore")
    people = [name for name in other if first_matching(PATIENT, [name])]
    images = [name for name in other if names_images(name) and name not in people]
    unnamed = [n for i, n in enumerate(other) if not i or plain(n).endswith("id")]
    unnamed = [name for name in unnamed if name not in (*people, *images)]
    # A header says what its numbers are of. Without one, sample 3 could be taken for patient 3.
    for meanings in (
        [("sample", images), ("patient" if "patient" in units else "sample", people)],
        [(unit, sorted(unnamed, key=lambda name: name == _ROW_NAMES)) for unit in units],
    ):
        keys = [(unit, _best_key(other, columns, units[unit])) for unit, columns in meanings]
        if found := [(unit, *key) for unit, key in keys if key]:
            break
    else:
        raise ValueError(
            f"none of its columns {checks.listing([*images, *people, *unnamed])} names the "
            f"samples, such as {checks.listing(units['sample'].categories)}, or their patients."
        )
    unit, key, labels = max(found, key=lambda each: each[2].isin(as_labels(other[each[1]])).sum())
    if key in unnamed and any(np.any(np.asarray(each[2]) != np.asarray(labels)) for each in found):
        raise ValueError(f"{key!r} could name samples or patients. Call it one or the other.")
    theirs = pd.Index(as_labels(other[key]).astype(object))
    values = other.drop(columns=[key, _ROW_NAMES], errors="ignore").astype(object)
    values = values.mask(values.isin(_MISSING) | values.isna()).infer_objects()
    values = values.set_axis(theirs)[theirs.notna()]
    values = values[~values.reset_index(names=_FILE).duplicated().to_numpy()]
    rows = _match(labels.categories, values.index, f"{unit}s")
    return _rows_for(values, np.append(rows, -1)[labels.codes]), f"to {unit}s by {key!r}"


def _load(source: Any, names: Names, encoding: str | None) -> pd.DataFrame:
    if isinstance(source, pd.DataFrame):
        unnamed = source.index.name is None
        if unnamed and isinstance(source.index, pd.RangeIndex):
            return source
        return source.reset_index(names=_ROW_NAMES if unnamed else None)
    tables: dict[str, pd.DataFrame] = {}
    mend = "It needs a column of ids, and another."
    for file in find_files(source):
        with blaming(file):
            try:
                wanted = Wanted(_has_ids, names.labels, mend)
                tables |= open_tables(file, Options(wanted, encoding))
            except NoHeaderError:
                wanted = Wanted(_has_values, names.labels, mend, always_has_header=False)
                tables |= open_tables(file, Options(wanted, encoding))
    for name, table in tables.items():
        if not table.columns.is_unique:
            raise ValueError(f"{name} has two columns of one name. Rename one.")
        if list(table)[:2] == [_ROW_NAMES, "column 2"]:
            rest = [name] if table.shape[1] == 2 else list(table)[1:]
            tables[name] = table.set_axis([_NO_HEADER, *rest], axis=1)
    if len(tables) == 1:
        return next(iter(tables.values()))
    return pd.concat([t.assign(**{_FILE: name}) for name, t in tables.items()], ignore_index=True)


def _has_ids(headers: Sequence[str]) -> bool:
    return _has_values(headers) and bool(
        any(map(names_images, headers)) or _first(CELL_ID, headers)
    )


def _has_values(headers: Sequence[str]) -> bool:
    return any(headers[1:])


def _first(patterns: Sequence[str], headers: Sequence[str]) -> str | None:
    return next(iter(first_matching(patterns, headers)), None)


def _best_key(
    other: pd.DataFrame, columns: list[str], labels: pd.Categorical
) -> tuple[str, pd.Categorical] | None:
    """The column that names most of the labels, and the labels as it spells them.

    Files called patient1_cells, patient2_cells… match 1, 2… in a column about patients.
    """
    names = [str(name) for name in labels.categories]
    start, numbers = _numbered(names)
    best, most = None, 0
    for column in columns:
        spellings, theirs = [names], as_labels(other[column]).categories
        if numbers and (column == _NO_HEADER or plain(column).startswith(plain(start))):
            spellings.append(numbers)
        for spelling in spellings:
            if (count := theirs.isin(spelling).sum()) > most:
                best, most = (column, labels.rename_categories(spelling)), count
    return best


def _numbered(names: list[str]) -> tuple[str, list[str]]:
    """If names differ only in their first number: the text before it, and those numbers."""
    found = [match for name in names if (match := re.fullmatch(r"(\D*)(\d+)(.*)", name))]
    numbers = [str(int(match[2])) for match in found]
    alike = len({(match[1], match[3]) for match in found}) == 1
    return (found[0][1], numbers) if alike and len(set(numbers)) == len(names) else ("", [])


def _widened(values: pd.DataFrame) -> pd.DataFrame:
    """A row for each cell, from a row for each cell and marker."""
    marker = _first(["marker|gene|channel|feature|variable"], list(values))
    value = _first(["value|intensity|expression|counts?"], list(values))
    if marker is None or value is None:
        return values
    long = values.set_index(values[marker].astype(str), append=True)[value]
    _refuse_repeats(long.index)
    return long.unstack()


def _refuse_repeats(index: pd.Index) -> None:
    if index.has_duplicates:
        twice = checks.listing(_shown(index[index.duplicated()].unique()))
        raise ValueError(f"it has several rows for {twice}. Keep one for each.")


def _shown(index: pd.Index) -> list[Any]:
    rows = index.to_frame().astype(str).itertuples(index=False)
    return [f"{cell} in {', '.join(where)}" if where else cell for cell, *where in rows]


def _match(own: pd.Index, theirs: pd.Index, what: str) -> Ints:
    """The row of `theirs` for each of `own`, or −1. Unmatched ids are named."""
    _refuse_repeats(theirs)
    rows: Ints = theirs.get_indexer(own)
    spare = np.ones(len(theirs), np.bool_)
    spare[rows[rows >= 0]] = False
    unmatched = {
        f"{what.capitalize()} with no row in a joined table": own[rows < 0],
        f"Rows of a joined table that match none of the {what}": theirs[spare],
    }
    notes = [
        f"{words} ({len(ids):,}): {checks.listing(_shown(ids[:5]))}{'…' * (len(ids) > 5)}"
        for words, ids in unmatched.items()
        if len(ids)
    ]
    if spare.all():
        raise ValueError(f"no id matches. {'. '.join(notes)}.")
    for note in notes:
        warnings.warn(note, stacklevel=5)
    return rows


def _rows_for(values: pd.DataFrame, rows: Ints) -> pd.DataFrame:
    return values.reset_index(drop=True).reindex(rows).reset_index(drop=True)
