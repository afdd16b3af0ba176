"""Which of a cohort's marks are markers, groups of patients, and survival."""

import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from ...tissue import checks
from ...tissue.arrays import Array
from ...tissue.cells import Cells
from ...tissue.frames import decode
from ...tissue.groups import as_groups
from ...tissue.headers import CELL_ID, first_matching, may_name_images, names_images, plain
from ...tissue.reading.spelt_numbers import without_strays
from .markers import non_markers

MOST_MARKERS = 200
TOO_MANY_MARKERS = f"Markers, as there are over {MOST_MARKERS} and none is named"
_MOST_GROUPS = 4
_ENDPOINT = "(os|pfs|dfs|rfs|dss|)"
_TIME = f"{_ENDPOINT}(survival|followup|time|)(time)?(days|weeks|months|years)?"
# "censored" is left out: tables code it both ways.
_EVENT = f"{_ENDPOINT}(survival|vital)?(event|status|dead|death|died|deceased)"


@dataclass(frozen=True)
class Columns:
    """`patients` has a row for each patient, and the marks that are constant within each.

    `unused` has the names of the other marks, under the reason for leaving them out.
    """

    markers: list[str]
    groups: list[str]
    survival: tuple[str, str] | None
    patients: pd.DataFrame
    unused: dict[str, list[str]]


def find_columns(
    cells: Cells,
    markers: Sequence[str] | None,
    groups: Sequence[str] | None,
    survival: Sequence[str] | None,
) -> Columns:
    """Check the columns that are named, and choose the others by their names and values."""
    patients = _patient_table(cells)
    for name in (*(groups or ()), *(survival or ())):
        cells.mark(name, "column")
        if name not in patients:
            raise ValueError(f"The column {name!r} must have one value for each patient.")
    if survival is None:
        survival = _endpoint(list(patients))
    elif len(survival) != 2:
        raise ValueError(f"survival must name the columns of time and event, not {survival!r}.")
    if groups is None:
        groups = [n for n in patients if n not in survival and _could_be_groups(patients[n])]
    for name in groups:
        patients[name] = _as_groups(patients[name])
    reasons = _reasons_against_markers(cells, patients)
    if markers is None:
        markers = [name for name in cells.marks if name not in reasons]
        if len(markers) > MOST_MARKERS:
            reasons |= dict.fromkeys(markers, TOO_MANY_MARKERS)
            markers = []
    for name in markers:
        checks.numbers(repr(name), cells.mark(name, "markers"), (1,), missing=True)
    if len(markers) > MOST_MARKERS:
        raise ValueError(f"There are {len(markers)} markers. Name at most {MOST_MARKERS} of them.")
    unused: dict[str, list[str]] = {}
    for name in cells.marks:
        if name not in (*markers, *groups, *survival):
            unused.setdefault(reasons.get(name, "Columns not named as markers"), []).append(name)
    outcome = (survival[0], survival[1]) if survival else None
    return Columns(list(markers), list(groups), outcome, patients, unused)


def with_numbers(cells: Cells) -> Cells:
    """Marks that are numbers but for a few words, such as "ND", as numbers with gaps."""
    mended = {}
    for name, values in cells.marks.items():
        if values.dtype.kind == "O" and not (
            may_name_images(name) or first_matching(CELL_ID, [name])
        ):
            codes, found = pd.factorize(values)
            if pd.to_numeric(pd.Series(found[:50]), errors="coerce").notna().any():
                texts = pa.array(list(map(str, found))).take(pa.array(codes, mask=codes < 0))
                kept = without_strays(pa.chunked_array([texts]), name).to_pandas()
                numbers = pd.to_numeric(kept, errors="coerce")
                measured = numbers.nunique() > _MOST_GROUPS or kept.count() < (codes >= 0).sum()
                if measured and numbers.count() == kept.count():
                    mended[name] = numbers.to_numpy(float)
    return cells.with_marks(**mended) if mended else cells


def _as_groups(column: pd.Series) -> pd.Series:
    labels = column.map(lambda v: f"{v:g}" if isinstance(v, float) else str(v), na_action="ignore")
    return as_groups(labels, f"the column {column.name!r}")


def _could_be_groups(column: pd.Series) -> bool:
    if names_images(column.name) or re.fullmatch(f"{_EVENT}|.*censor.*", plain(column.name)):
        return False
    with warnings.catch_warnings(action="ignore"):  # of spellings, in a column that may go unused
        sizes = _as_groups(column).value_counts()
    return 2 <= len(sizes) <= _MOST_GROUPS and (sizes >= 2).sum() >= 2


def _reasons_against_markers(cells: Cells, patients: pd.DataFrame) -> dict[str, str]:
    reasons = {}
    for name, values in cells.marks.items():
        if name in patients:
            reasons[name] = "Columns with one value a patient, not taken as groups or survival"
        elif not _varies_within(values, cells.sample_codes):
            reasons[name] = "Columns of images, which differ within a patient"
        elif values.dtype.kind not in "iuf":
            reasons[name] = "Columns that are not numbers"
    kinds = non_markers([name for name in cells.marks if name not in reasons])
    return reasons | {name: f"Columns that seem to be {kind}" for name, kind in kinds.items()}


def _endpoint(names: list[str]) -> list[str]:
    """The first time that has exactly one event of the same endpoint, with that event."""
    times, events = (
        {n: m[1] for n in names if (m := re.fullmatch(p, plain(n)))} for p in (_TIME, _EVENT)
    )
    for time, endpoint in times.items():
        alone = len(times) == len(events) == 1
        own = [
            n for n, its in events.items() if its == endpoint or (alone and "" in (its, endpoint))
        ]
        if len(own) == 1 and plain(time) and list(times.values()).count(endpoint) == 1:
            return [time, own[0]]
    return []


def _patient_table(cells: Cells) -> pd.DataFrame:
    names = list(cells.samples_by_patient)
    place = {name: number for number, name in enumerate(names)}
    owners = np.array([place[cells.patients.get(s, s)] for s in cells.samples])[cells.sample_codes]
    present, first = np.unique(owners, return_index=True)
    constant = {n: v[first] for n, v in cells.marks.items() if not _varies_within(v, owners)}
    return pd.DataFrame(constant, pd.Index(decode(present, names), name="patient"))


def _varies_within(values: Array, groups: Array) -> bool:
    one = np.empty(groups.max() + 1, values.dtype)
    one[groups] = values
    return bool(np.any((values != one[groups]) & ~(pd.isna(values) & pd.isna(one)[groups])))
