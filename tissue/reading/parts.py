"""Several files as one table."""

import dataclasses
import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .. import checks
from ..formats import FORMATS, recognise
from ..headers import matches
from ..observations import distinct
from ..specimens import patient_columns, sample_columns
from ..third_dimension import z_column
from .files import Options, blaming, open_tables, stem
from .labels import NO_NAME, label_column
from .roles import Names, Roles, find_roles, only_cells, position


@dataclasses.dataclass(frozen=True)
class Part:
    """One file or sheet."""

    name: str
    file: Path
    table: pd.DataFrame
    roles: Roles
    positions: dict[str, Any]


def read_parts(files: dict[Path, bool], names: Names, options: Options) -> list[Part]:
    """Each file's tables. Of those that were not named, a vendor's other files are left out."""
    parts: list[Part] = []
    other_files = set[str]()
    any_vendors = "|".join(form.other_files for form in FORMATS if form.other_files)
    doubtful = {file: not files[file] and matches(any_vendors, stem(file)) for file in files}
    for file in sorted(files, key=doubtful.__getitem__):
        if doubtful[file] and any(matches(pattern, stem(file)) for pattern in other_files):
            options.notes.append(f"Left out {file.name}, which is not the table of cells.")
            continue
        with blaming(file):
            tables = open_tables(file, options).items()
            own = [_part(name, file, table, names, options.notes) for name, table in tables]
            if _is_twin(own[0], parts):
                options.notes.append(f"Left out {file.name}, which has the same cells.")
                continue
        parts += own
        other_files |= {recognise(list(part.table)).other_files for part in own} - {""}
    if len({part.name for part in parts}) == len(parts):
        return parts
    common = os.path.commonpath([part.file.absolute().parent for part in parts])
    paths = [part.file.absolute().relative_to(common).as_posix() for part in parts]
    return [
        dataclasses.replace(part, name=path + "".join(part.name.partition("/")[1:]))
        for part, path in zip(parts, paths, strict=True)
    ]


def _part(name: str, file: Path, table: pd.DataFrame, names: Names, notes: list[str]) -> Part:
    table = _without_copies(table)
    roles = find_roles(list(table), names)
    if not table.columns.is_unique:
        table = table.set_axis(distinct(list(table)), axis=1)
    table = only_cells(table, roles, notes)
    form = recognise(list(table))
    if third := z_column(table, form, roles.z[0] if roles.z else names.z):
        roles = dataclasses.replace(roles, z=[third])
    axes = {role: columns for role in "xyz" if (columns := getattr(roles, role))}
    positions = {role: position(table, role, columns) for role, columns in axes.items()}
    if names.patient is None:
        roles = dataclasses.replace(roles, patient=patient_columns(table, form))
    if names.sample is None:
        sample = sample_columns(table, form, positions, roles.patient)
        roles = dataclasses.replace(roles, sample=[] if sample == roles.patient else sample)
    return Part(name, file, table, roles, positions)


def _without_copies(table: pd.DataFrame) -> pd.DataFrame:
    """A column that repeats another's name and values adds nothing."""
    names = list(table)
    copies = [
        place
        for place in np.flatnonzero(table.columns.duplicated())
        if table.iloc[:, place].equals(table.iloc[:, names.index(names[place])])
    ]
    return table.iloc[:, np.delete(np.arange(len(names)), copies)] if copies else table


def _is_twin(part: Part, earlier: list[Part]) -> bool:
    """Xenium, for one, writes its cells both as CSV and as Parquet."""
    for other in earlier:
        if (other.name, other.file.parent) == (part.name, part.file.parent):
            one, two = (np.array(list(each.positions.values())) for each in (part, other))
            if one.shape != two.shape or not np.allclose(one, two):
                raise ValueError(f"it and {other.file.name} differ, under one name. Give one.")
            return True
    return False


def stacked(parts: list[Part], explicit: bool) -> tuple[pd.DataFrame, pd.Categorical]:
    """One table, under the first file's headers, and samples whose names no two files share."""
    samples, tables = [], []
    for part in parts:
        roles, first = part.roles, parts[0].roles
        own = roles.sample or [n for n in roles.patient if part.table[n].nunique() > 1]
        whole = pd.Categorical.from_codes(np.zeros(len(part.table), np.int8), [part.name])
        samples.append(label_column(part.table, own, NO_NAME) if own else whole)
        respelt: dict[str, str] = {}
        for role in ("x", "y", "z", "cell_type", "patient", "cell_id"):
            mine, theirs = getattr(roles, role), getattr(first, role)
            if role != "cell_id" and len(mine) != len(theirs):
                raise ValueError(
                    f"{part.file} has {checks.listing(mine) or 'no column'} for {role}, but "
                    f"{parts[0].file} has {checks.listing(theirs) or 'none'}. Make them alike."
                )
            respelt |= {old: new for old, new in zip(mine, theirs, strict=False) if old != new}
        table = part.table.rename(columns=respelt) if respelt else part.table
        if len(parts) > 1:
            labelled = (*first.cell_type, *first.patient)
            table = table.assign(**{name: label_column(table, [name]) for name in labelled})
        tables.append(table)
    if len(parts) == 1:
        return tables[0], samples[0]
    used = [name for each in samples for name in each.categories]
    if len(set(used)) < len(used):
        if explicit:
            raise ValueError(
                "Several files use the same names in the sample column. If they are one image, "
                "join the files; if not, read each into a table and give them names of their own."
            )
        samples = [
            own.rename_categories([f"{part.name}/{name}" for name in own.categories])
            for part, own in zip(parts, samples, strict=True)
        ]
    return pd.concat(tables, ignore_index=True), pd.api.types.union_categoricals(samples)
