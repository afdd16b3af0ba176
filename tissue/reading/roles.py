"""Which of a table's columns are the coordinates, the type, the sample and the patient."""

import dataclasses
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .. import checks
from ..formats import NAMED_BY_USER, named, only, recognise, spelt_like
from ..frames import coordinates
from ..headers import CELL_TYPE, PATIENT, first_matching, matching, names_images, plain
from .delimited import Wanted
from .labels import as_labels

AUTO = "auto"
_FOOTER = "(grand)?totals?|sum|mean|average"


@dataclass(frozen=True)
class Names:
    """The keywords of `read_cells` that name columns."""

    x: str | None
    y: str | None
    z: str | bool | None
    cell_type: Any
    sample: Any
    patient: Any
    cell_id: str | None

    def wanted(self) -> Wanted:
        """What the reader should look for."""
        return Wanted(self._is_header, self.labels, "Name the coordinates with x= and y=.")

    def _is_header(self, headers: Sequence[str]) -> bool:
        if self.x and self.y:
            return bool(spelt_like(self.x, headers) and spelt_like(self.y, headers))
        return recognise(headers) is not NAMED_BY_USER

    def labels(self, headers: Sequence[str]) -> set[str]:
        """The columns that could name types, samples or patients."""
        form = recognise(headers)
        found = {name for p in (*form.sample, *form.patient) for name in matching(p, headers)}
        found |= set(first_matching(form.cell_type, headers) if self.cell_type == AUTO else ())
        given = (self.cell_type, *checks.several(self.sample), self.patient)
        found |= {named(name, headers) or "" for name in given if isinstance(name, str)}
        return (found | set(filter(names_images, headers))) - {""}


@dataclass(frozen=True)
class Roles:
    """For each role, the columns that fill it."""

    format: str
    unit: str
    x: list[str]
    y: list[str]
    z: list[str]
    cell_type: list[str]
    sample: list[str]
    patient: list[str]
    cell_id: list[str]

    def __str__(self) -> str:
        roles = {name: found for name, found in vars(self).items() if isinstance(found, list)}
        parts = [f"{name} from {checks.listing(own)}" for name, own in roles.items() if own]
        parts += ["no cell types"] * (not self.cell_type)
        return f"{self.format}, with unit {self.unit}: {'; '.join(parts)}"


def find_roles(headers: Sequence[str], names: Names) -> Roles:
    """The roles that headers settle. A named type or patient may yet come from a joined table."""
    form = recognise(headers)
    if form.refusal and not (names.x and names.y):
        raise ValueError(form.refusal)

    def chosen(role: str, usual: list[str], required: bool = True) -> list[str]:
        given = getattr(names, role)
        if role == "sample" and isinstance(given, list | tuple):
            return [found for name in given for found in _required(name, headers)]
        if not isinstance(given, str) or given == AUTO:
            return usual if given == (AUTO if role == "cell_type" else None) else []
        return _required(given, headers) if required or named(given, headers) else []

    def each(role: str, patterns: Sequence[str]) -> list[str]:
        if getattr(names, role) is not None:
            return []
        return [name for p in patterns if (name := only(role, matching(p, headers)))]

    x, y = chosen("x", each("x", form.x)), chosen("y", each("y", form.y))
    if not (x and y):
        raise ValueError(
            f"no columns were recognised as coordinates among {checks.listing(headers, 30)}. "
            "Name them with x= and y=."
        )
    types = first_matching(form.cell_type, headers) if names.cell_type == AUTO else []
    if not form.joins_types:
        only("cell_type", types)
    ids = first_matching((*form.cell_id, "column1"), headers)
    return Roles(
        form.name,
        form.unit_of(x[0], headers),
        x,
        y,
        chosen("z", []),
        chosen("cell_type", types, False),
        chosen("sample", []),
        chosen("patient", [], False),
        chosen("cell_id", ids[:1]),
    )


def with_joined(
    roles: Roles, names: Names, table: pd.DataFrame, per_cell: list[str], clinical: list[str]
) -> Roles:
    """The roles, with any type or patient among the columns that were joined."""
    types, patient = roles.cell_type, roles.patient
    if names.cell_type == AUTO:
        joined = first_matching([f"({each})(joined)?" for each in CELL_TYPE], per_cell)[:1]
        typed = any(len(as_labels(table[name]).categories) for name in types)
        types = joined if joined and not typed else types
    elif isinstance(names.cell_type, str):
        types = _required(names.cell_type, list(table))
    if names.patient is None:
        patient = first_matching(PATIENT, [*patient, *per_cell, *clinical])[:1] or patient
    elif isinstance(names.patient, str):
        patient = _required(names.patient, list(table))
    return dataclasses.replace(roles, cell_type=types, patient=patient)


def _required(name: str, headers: Sequence[str]) -> list[str]:
    if (found := named(name, headers)) is None:
        raise ValueError(f"no column is named {name!r}. {checks.suggestion(name, headers)}")
    return [found]


def only_cells(table: pd.DataFrame, roles: Roles, notes: list[str]) -> pd.DataFrame:
    """The table without its empty rows, or those that its format has for other objects."""
    if table[roles.x[0]].hasnans:
        blank = table[roles.x[0]].isna().to_numpy(copy=True)
        rest = table[blank].astype(object)
        blank[blank] = rest.map(lambda v: pd.isna(v) is True or not str(v).strip()).all(axis=1)
        table = table[~blank]
    for pattern, kinds in recognise(list(table)).not_cells.items():
        for name in matching(pattern, list(table)):
            labels = as_labels(table[name])
            found = [kind for kind in labels.categories if re.fullmatch(kinds, kind)]
            if (others := labels.isin(found)).any():
                table = table[~others]
                kind = checks.listing(found, 3)
                notes.append(f"Left out {others.sum():,} rows whose {name!r} is {kind}.")
    if table.empty:
        raise ValueError("it holds no cells.")
    last = [table.iat[-1, place] for place in range(table.shape[1])]
    if re.fullmatch(_FOOTER, next((plain(value) for value in last if isinstance(value, str)), "")):
        raise ValueError("its last row seems to be a total, and not a cell. Remove it.")
    return table


def position(table: pd.DataFrame, role: str, columns: list[str]) -> Any:
    """A coordinate, or the midpoint of two."""
    for name in columns:
        if table[name].dtype.kind not in "fiu":
            text = table[name].dropna().astype(str)
            if len(grouped := text[text.str.fullmatch(r"-?[1-9]\d{0,2}(,\d{3})+")]):
                raise ValueError(
                    f"the comma in {grouped.iloc[0]!r} could mark thousands or decimals. Save the "
                    "coordinates with decimal points and no thousands separator."
                )
    values = [coordinates(table, role, name, copy=False) for name in columns]
    return values[0] if len(values) == 1 else np.mean(values, axis=0)
