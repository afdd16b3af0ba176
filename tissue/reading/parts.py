"""Several files as one table."""

import dataclasses
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .. import checks
from .files import Options, blaming, open_tables
from .labels import NO_NAME, label_column
from .roles import Names, Roles, find_roles, only_cells, position


@dataclasses.dataclass(frozen=True)
class Part:
    """One file or sheet."""

    name: str
    file: str
    table: pd.DataFrame
    roles: Roles
    positions: dict[str, Any]


def read_parts(files: list[Path], names: Names, options: Options) -> list[Part]:
    """Each file's tables. Errors name the file."""
    parts = []
    for file in files:
        with blaming(file):
            for name, table in open_tables(file, options).items():
                roles = find_roles(list(table), names)
                table = only_cells(_distinct_columns(table), roles)
                positions = {role: position(table, role, getattr(roles, role)) for role in "xy"}
                parts.append(Part(name, str(file), table, roles, positions))
    if len({part.name for part in parts}) < len(parts):
        return [
            dataclasses.replace(p, name=p.file + "".join(p.name.partition("/")[1:])) for p in parts
        ]
    return parts


def _distinct_columns(table: pd.DataFrame) -> pd.DataFrame:
    if table.columns.is_unique:
        return table
    turns = table.columns.to_series().groupby(level=0).cumcount()
    return table.set_axis([f"{name} ({n + 1})" if n else name for name, n in turns.items()], axis=1)


def stacked(parts: list[Part], explicit: bool) -> tuple[pd.DataFrame, pd.Categorical]:
    """One table, under the first file's headers, and samples whose names no two files share."""
    samples, tables = [], []
    for part in parts:
        roles, first = part.roles, parts[0].roles
        own = roles.sample or [n for n in roles.patient if part.table[n].nunique() > 1]
        whole = pd.Categorical.from_codes(np.zeros(len(part.table), np.int8), [part.name])
        samples.append(label_column(part.table, own, NO_NAME) if own else whole)
        respelt: dict[str, str] = {}
        for role in ("x", "y", "cell_type", "patient", "cell_id"):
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
