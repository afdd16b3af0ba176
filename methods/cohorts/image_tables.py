"""The columns that have one value in each image, or in each patient."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from ...tissue import checks
from ...tissue.arrays import Array, Ints
from ...tissue.cells import Cells


def image_design(cells: Cells) -> pd.DataFrame:
    """A row for each image: its patient, and the marks that are constant within every image."""
    index = pd.Index(list(cells.samples), name="sample", dtype=object, tupleize_cols=False)
    present, first = np.unique(cells.sample_codes, return_index=True)
    columns = {
        name: cells.declared(name, values[first])
        for name, values in cells.marks.items()
        if not varies_within(values, cells.sample_codes)
    }
    table = pd.DataFrame(columns, index[present]).reindex(index)
    table["patient"] = [cells.patients.get(sample, sample) for sample in cells.samples]
    return table


def varies_within(values: Array, groups: Ints) -> bool:
    """Whether any group has several values. All missing values are alike."""
    one = np.empty(groups.max(initial=0) + 1, values.dtype)
    for step in (1 + len(values) // 200, 1):  # a few rows usually tell
        some, own = values[::step], groups[::step]
        one[own] = some
        differ = np.flatnonzero(some != one[own])
        if not (pd.isna(some[differ]) & pd.isna(one[own[differ]])).all():
            return True
    return False


def by_patient_name(argument: str, given: Any, patients: list[Hashable]) -> pd.DataFrame:
    """One row for each patient, matched as text so that 7 finds "7"."""
    table = pd.DataFrame(given).rename(index=str)
    table = table[~table.reset_index(names="patient name").duplicated().to_numpy()]
    if not table.index.is_unique:
        twice = table.index[table.index.duplicated()].unique()
        raise ValueError(f"{argument} has several values for patients {checks.listing(twice)}.")
    if absent := [name for name in dict.fromkeys(patients) if str(name) not in table.index]:
        raise ValueError(
            f"{argument} has no entry for patients {checks.listing(absent)}; "
            f"it has {checks.listing(table.index)}."
        )
    return table.loc[[str(name) for name in patients]]
