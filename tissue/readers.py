"""`read_cells`."""

import dataclasses
import logging
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd

from . import checks
from .cells import Cells
from .frames import cells_from_frame
from .pooling import warn_of_pooling
from .reading.files import Options, PathLike, blaming, find_files, open_tables
from .reading.joins import join_cells, join_clinical
from .reading.roles import (
    AUTO,
    Names,
    Roles,
    find_roles,
    label_column,
    only_cells,
    position,
    types_by_rule,
    with_joined,
)
from .units import MICRONS
from .windows import WindowLike

_log = logging.getLogger("ecotone")
_NO_NAME = ("NA",)  # R's missing value may be a type, but it is no sample


def read_cells(
    path: PathLike | Iterable[PathLike],
    *,
    x: str | None = None,
    y: str | None = None,
    cell_type: str | Mapping[str, Any] | None = AUTO,
    sample: str | Literal[False] | None = None,
    patient: str | Mapping[Any, Any] | None = None,
    window: WindowLike | Mapping[Any, WindowLike] | None = None,
    pixel_size: float | None = None,
    join: Any = (),
    clinical: Any = None,
    cell_id: str | None = None,
    variables: Sequence[str] | None = None,
    encoding: str | None = None,
) -> Cells:
    """Read a cell table, a list of them, or every one in a folder.

    The vendor's format is recognised from the headers. `cells.source` tells which columns and
    unit were chosen. A file with no sample column is one sample, named after the file.

    Parameters
    ----------
    x, y, cell_type, sample, patient, window
        As in `Cells.from_frame`, where the format's own columns are not wanted. Case and spacing
        do not matter. `cell_type` may also map types to columns of 0 and 1, as HALO's are: a cell
        takes the first type all of whose columns it has.
    pixel_size
        µm for each unit of the coordinates, which are then converted; 1 says that they are µm.
        `window` is in the converted unit.
    join, cell_id
        Files, folders or DataFrames of types or markers, with a row for each cell (or each cell
        and marker); and the cells' column of ids, if it has no usual name.
    clinical
        A file or DataFrame with a row for each sample or patient. Its columns become marks.
    variables
        The variables of an .h5ad file to take as marks; by default all, if it has at most 200.
    encoding
        For text that is not Unicode, such as "cp1252".
    """
    names = Names(x, y, cell_type, sample, patient, cell_id)
    options = Options(names.wanted(), encoding and checks.encoding(encoding), variables)
    parts = _read_parts(find_files(path), names, options)
    roles = parts[0].roles
    if len(units := {part.roles.unit: part.file for part in parts}) > 1:
        raise ValueError(f"The files are in different units: {units}. Convert them to one.")
    table, samples = _stacked(parts, explicit=bool(sample))
    notes = list(dict.fromkeys(f"Read as {part.roles}." for part in parts))

    def add(source: Any, joiner: Any, *keys: Any) -> None:
        title = "a DataFrame" if isinstance(source, pd.DataFrame) else source
        with blaming(f"joining {title}"):
            columns, how = joiner(*keys, source, (names, encoding))
        for name, values in columns.items():
            table[f"{name} (joined)" if name in table else name] = values.array
        notes.append(f"Joined {title} {how}.")

    for source in join if isinstance(join, list | tuple) else [join]:
        add(source, join_cells, table, samples, next(iter(roles.cell_id), None))
    per_cell = list(table)  # a clinical "class" is no cell type
    if clinical is not None:
        add(clinical, join_clinical, _units(table, roles, samples, patient))
    with blaming(parts[0].file):
        final = with_joined(roles, names, per_cell, list(table))
    notes += [
        f"Took {role} from the joined {checks.listing(getattr(final, role))}."
        for role in ("cell_type", "patient")
        if getattr(final, role) != getattr(roles, role)
    ]
    unit, scale = roles.unit, 1.0
    if pixel_size is not None:
        unit, scale = MICRONS, checks.positive("pixel_size", pixel_size)
        if roles.unit == MICRONS and scale != 1:
            raise ValueError(f"{roles.format}'s coordinates are µm already. Leave out pixel_size.")
        notes.append(f"Each unit of the coordinates is {scale:g} µm.")
    positions = {role: [part.positions[role] for part in parts] for role in "xy"}
    columns = {r: v[0] if len(v) == 1 else np.concatenate(v) for r, v in positions.items()}
    columns = {role: values if scale == 1 else scale * values for role, values in columns.items()}
    cells = _as_cells(table, final, samples, columns, names, window)
    if sample is None and not roles.sample:
        warn_of_pooling(cells, next(iter(roles.cell_id), None))
    _log.info(source := " ".join(notes))
    return dataclasses.replace(cells, unit=unit, source=source)


@dataclasses.dataclass(frozen=True)
class _Part:
    name: str
    file: str
    table: pd.DataFrame
    roles: Roles
    positions: dict[str, Any]


def _read_parts(files: list[Any], names: Names, options: Options) -> list[_Part]:
    parts = []
    for file in files:
        with blaming(file):
            for name, table in open_tables(file, options).items():
                roles = find_roles(list(table), names)
                table = only_cells(_distinct_columns(table), roles)
                positions = {role: position(table, role, getattr(roles, role)) for role in "xy"}
                parts.append(_Part(name, str(file), table, roles, positions))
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


def _stacked(parts: list[_Part], explicit: bool) -> tuple[pd.DataFrame, pd.Categorical]:
    """One table, under the first file's headers, and samples whose names no two files share."""
    samples, tables = [], []
    for part in parts:
        roles, first = part.roles, parts[0].roles
        own = roles.sample or [n for n in roles.patient if part.table[n].nunique() > 1]
        whole = pd.Categorical.from_codes(np.zeros(len(part.table), np.int8), [part.name])
        samples.append(label_column(part.table, own, _NO_NAME) if own else whole)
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


def _units(
    table: pd.DataFrame, roles: Roles, samples: pd.Categorical, given: Any
) -> dict[str, pd.Categorical]:
    """Each cell's sample and, if it is known, its patient."""
    if roles.patient:
        return {"sample": samples, "patient": label_column(table, roles.patient, _NO_NAME)}
    if isinstance(given, Mapping):
        by_text = {str(name): str(value) for name, value in given.items()}
        return {"sample": samples, "patient": pd.Categorical(samples.map(by_text, na_action=None))}
    return {"sample": samples}


def _as_cells(
    table: pd.DataFrame,
    roles: Roles,
    samples: Any,
    columns: dict[str, Any],
    names: Names,
    window: Any,
) -> Cells:
    columns["sample"] = samples
    if isinstance(names.cell_type, Mapping):
        columns["cell_type"] = types_by_rule(table, names.cell_type)
    elif roles.cell_type:
        columns["cell_type"] = label_column(table, roles.cell_type)
    if roles.patient:
        people = label_column(table, roles.patient, _NO_NAME)
        if len(people.categories) or names.patient:  # vendors may leave theirs empty
            columns["patient"] = people
    used = [getattr(roles, role) for role in ("x", "y", "cell_type", "sample", "patient")]
    for name in table.columns.difference([own[0] for own in used if len(own) == 1], sort=False):
        columns[f"{name}_mark" if name in columns or name == "patient" else name] = table[
            name
        ].array
    return cells_from_frame(
        pd.DataFrame(columns, copy=False),
        cell_type="cell_type" if "cell_type" in columns else None,
        sample="sample",
        patient=None if isinstance(names.patient, str) else names.patient,
        window=window,
        copy=False,
        check_overlap=names.sample is None,
    )
