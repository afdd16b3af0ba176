"""`read_cells`."""

import dataclasses
import logging
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd

from .. import checks
from ..cells import Cells
from ..frames import cell_fields
from ..headers import matching, may_name_images
from ..overlap import check_overlap
from ..spatial.windows import WindowLike
from ..units import MICRONS
from .files import Options, PathLike, blaming, find_files
from .formats import NAMED_BY_USER, recognise
from .joins import join_cells, join_clinical
from .labels import NO_NAME, label_column, types_by_rule
from .parts import read_parts, stacked
from .pooling import warn_of_pooling
from .roles import AUTO, Names, Roles, with_joined

_log = logging.getLogger("ecotone")


def read_cells(
    path: PathLike | Iterable[PathLike],
    *,
    x: str | None = None,
    y: str | None = None,
    cell_type: str | Mapping[str, Any] | None = AUTO,
    sample: str | Sequence[str] | Literal[False] | None = None,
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
        For text that is not Unicode, such as "cp1252". It applies to every file.
    """
    names = Names(x, y, cell_type, sample, patient, cell_id)
    options = Options(names.wanted(), encoding and checks.encoding(encoding), variables)
    parts = read_parts(find_files(path), names, options)
    roles = parts[0].roles
    if len(units := {part.roles.unit: part.file for part in parts}) > 1:
        raise ValueError(f"The files are in different units: {units}. Convert them to one.")
    table, samples = stacked(parts, explicit=bool(sample))
    notes = list(dict.fromkeys(f"Read as {part.roles}." for part in parts))

    def add(source: Any, joiner: Any, *keys: Any) -> list[str]:
        title = "a DataFrame" if isinstance(source, pd.DataFrame) else source
        with blaming(f"joining {title}"):
            columns, how = joiner(*keys, source, (names, encoding))
        columns = columns.rename(columns={name: f"{name} (joined)" for name in table})
        for name, values in columns.items():
            table[name] = values.array
        notes.append(f"Joined {title} {how}.")
        return list(columns)

    cell_id, per_cell, per_patient = next(iter(roles.cell_id), None), list[str](), list[str]()
    for source in join if isinstance(join, list | tuple) else [join]:
        per_cell += add(source, join_cells, table, samples, cell_id)
    if clinical is not None:
        per_patient = add(clinical, join_clinical, _units(table, roles, samples, patient))
    with blaming(parts[0].file):
        final = with_joined(roles, names, table, per_cell, per_patient)
    for name in set(final.patient) & set(per_patient):  # an image with no row stands alone
        table[name] = table[name].astype(object).where(table[name].notna(), np.asarray(samples))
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
        notes.append(f"By pixel_size, that unit is {scale:g} µm.")
    positions = {role: [part.positions[role] for part in parts] for role in "xy"}
    columns = {r: v[0] if len(v) == 1 else np.concatenate(v) for r, v in positions.items()}
    columns = {role: values if scale == 1 else scale * values for role, values in columns.items()}
    cells = _as_cells(table, final, samples, columns, names, window)
    if sample is not False:
        harmless = matching((recognise(list(table)) or NAMED_BY_USER).not_images, table)
        suspects = [name for name in table if may_name_images(name) and name not in harmless]
        unused = table.filter([name for name in suspects if name not in roles.sample])
        check_overlap(
            cells.x, cells.y, cells.sample_rows, unused, roles.sample, chosen=sample is not None
        )
    if sample is None and not roles.sample:
        warn_of_pooling(cells, cell_id)
    _log.info(source := " ".join(notes))
    return dataclasses.replace(cells, unit=unit, source=source)


def _units(
    table: pd.DataFrame, roles: Roles, samples: pd.Categorical, given: Any
) -> dict[str, pd.Categorical]:
    """Each cell's sample and, if it is known, its patient."""
    if roles.patient:
        return {"sample": samples, "patient": label_column(table, roles.patient, NO_NAME)}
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
        people = label_column(table, roles.patient, NO_NAME)
        if len(people.categories) or names.patient:  # vendors may leave theirs empty
            columns["patient"] = people
    used = [getattr(roles, role) for role in ("x", "y", "cell_type", "sample", "patient")]
    for name in table.columns.difference([own[0] for own in used if len(own) == 1], sort=False):
        key = f"{name}_mark" if name in (*columns, "patient") else name
        columns[key] = table[name].array
    fields = cell_fields(
        pd.DataFrame(columns, copy=False),
        cell_type="cell_type" if "cell_type" in columns else None,
        sample="sample",
        patient="patient" if "patient" in columns else names.patient,
        window=window,
        copy=False,
        check=False,
    )
    return Cells(*fields)
