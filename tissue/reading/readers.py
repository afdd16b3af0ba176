"""`read_cells`."""

import dataclasses
import logging
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from .. import checks
from ..cells import Cells
from ..formats import recognise
from ..frames import cell_fields, check_cells
from ..headers import CORE, MICRONS, SPECIMEN, first_matching
from ..spatial.windows import WindowLike
from ..third_dimension import z_columns
from .files import Options, PathLike, blaming, find_files
from .joins import join_cells, join_clinical
from .labels import NO_NAME, label_column, types_by_rule
from .parts import Part, read_parts, stacked
from .roles import AUTO, Names, Roles, with_joined
from .sweeps import check_sweeps, warn_of_shared_positions

_log = logging.getLogger("ecotone")


def read_cells(
    path: PathLike | Iterable[PathLike],
    *,
    x: str | None = None,
    y: str | None = None,
    z: str | bool | None = None,
    cell_type: str | Mapping[str, Any] | None = AUTO,
    sample: str | Sequence[str] | Literal[False] | None = None,
    patient: str | Mapping[Any, Any] | None = None,
    window: WindowLike | Mapping[Any, WindowLike] | None = None,
    pixel_size: float | None = None,
    join: Any = (),
    clinical: Any = None,
    cell_id: str | None = None,
    variables: Sequence[str] | None = None,
    layer: str | None = None,
    encoding: str | None = None,
) -> Cells:
    """Read a cell table, a list of them, or every one in a folder.

    The vendor's format is recognised from the headers. `cells.source` tells which columns and
    unit were chosen. A file with no sample column is one sample, named after the file.

    Parameters
    ----------
    path
        A file, a folder, or a list of either.
    x, y, z, cell_type, sample, patient, window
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
    variables, layer
        The variables of an .h5ad file to take as marks, by default all if it has at most 200; and
        the layer that holds them, by default X or else its only layer.
    encoding
        For text that is not Unicode, such as "cp1252". It applies to every file.

    Returns
    -------
    Cells
        In the files' order. Its `source` also tells of any files or rows that were left out.
    """
    names = Names(x, y, z, cell_type, sample, patient, cell_id)
    encoding = encoding and checks.encoding(encoding)
    options = Options(names.wanted(), encoding, variables, layer, (x, y))
    parts = read_parts(find_files(path), names, options)
    roles = parts[0].roles
    if len(units := {part.roles.unit: str(part.file) for part in parts}) > 1:
        raise ValueError(f"The files are in different units: {units}. Convert them to one.")
    table, samples = stacked(parts, explicit=bool(sample))
    own_columns = list(table)
    notes = list(dict.fromkeys([*(f"Read as {part.roles}." for part in parts), *options.notes]))

    def add(source: Any, joiner: Any, *keys: Any) -> list[str]:
        nonlocal table
        title = "a DataFrame" if isinstance(source, pd.DataFrame) else source
        with blaming(f"joining {title}"):
            columns, how = joiner(*keys, source, (names, encoding))
        columns = columns.rename(columns={name: f"{name} (joined)" for name in table})
        table = pd.concat([table, columns.set_axis(table.index)], axis=1)
        paths = [] if isinstance(source, pd.DataFrame) else checks.several(source)
        notes.append(f"Joined {', '.join(Path(each).name for each in paths) or title} {how}.")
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
    positions = _positions(parts, scale)
    if patient is None and sample is None and not final.patient and _files_are_patients(parts):
        own = np.split(samples.codes, np.cumsum([len(part.table) for part in parts])[:-1])
        files = {
            name: part.name
            for part, codes in zip(parts, own, strict=True)
            for name in samples.categories[np.unique(codes)]
        }
        names = dataclasses.replace(names, patient=files)
        notes.append("No column names the patients, so each file is taken to be one.")
    cells = _as_cells(table, final, samples, positions, names, window)
    used = {*final.x, *final.y, *final.z, *final.cell_type, *final.patient}
    used.update(*(part.roles.sample for part in parts))
    unused = [name for name in (*own_columns, *per_cell) if name not in used]
    as_given = dataclasses.replace(cells, **_positions(parts, 1)) if scale != 1 else cells
    check_cells(as_given, table, unused, roles.sample, sample, z)
    if sample is None:
        check_sweeps(cells, cell_id)
        warn_of_shared_positions(cells)
    if z is None:
        flat = z_columns(table, recognise(own_columns))
        notes += [f"{name!r} spans too little to be a third coordinate." for name in flat]
    _log.info(source := " ".join(notes))
    return dataclasses.replace(cells, unit=unit, source=source)


def _positions(parts: list[Part], scale: float) -> dict[str, Any]:
    axes = {role: [part.positions[role] for part in parts] for role in parts[0].positions}
    joined = {role: own[0] if len(own) == 1 else np.concatenate(own) for role, own in axes.items()}
    return {role: values if scale == 1 else scale * values for role, values in joined.items()}


def _files_are_patients(parts: list[Part]) -> bool:
    """Fields of a slide are not patients, and nor are images that are filed together."""
    form = recognise(list(parts[0].table))
    columns = [name for part in parts for name in part.roles.sample]
    stand_alone = first_matching([*SPECIMEN, CORE, *form.sample], columns)
    return form.file_is_patient or (len(parts) > 1 and bool(columns) and not stand_alone)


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
    positions: dict[str, Any],
    names: Names,
    window: Any,
) -> Cells:
    columns = {"sample": samples}
    if isinstance(names.cell_type, Mapping):
        columns["cell_type"] = types_by_rule(table, names.cell_type)
    elif roles.cell_type:
        columns["cell_type"] = label_column(table, roles.cell_type)
    if roles.patient:
        columns["patient"] = label_column(table, roles.patient, NO_NAME)
    used = [getattr(roles, role) for role in ("x", "y", "z", "cell_type", "sample", "patient")]
    marks = {
        f"{name}_mark" if name in (*columns, *positions, "patient") else name: table[name].array
        for name in table.columns.difference([own[0] for own in used if len(own) == 1], sort=False)
    }
    fields = cell_fields(
        pd.DataFrame(columns | marks, copy=False),
        positions,
        "cell_type" if "cell_type" in columns else None,
        ["sample"],
        "patient" if "patient" in columns else names.patient,
        window,
        list(marks),
        copy=False,
    )
    # Text that the reader made categories of has no order of its own.
    ordered = {n: own for n, own in fields["categories"].items() if marks[n].dtype.ordered}
    fields["categories"] = ordered
    return Cells(**fields)
