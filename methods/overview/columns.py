"""Which of a cohort's marks are markers, groups of patients, and survival."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...tissue import checks
from ...tissue.arrays import Array
from ...tissue.cells import Cells
from ...tissue.frames import decode
from ...tissue.headers import may_name_images, names_images, plain

MOST_MARKERS = 200
_MOST_GROUPS = 4
_ENDPOINT = "(os|pfs|dfs|rfs|dss|)"
_TIME = f"{_ENDPOINT}(survival|followup|time|)(time)?(days|weeks|months|years)?"
# "censored" is left out: tables code it both ways.
_EVENT = f"{_ENDPOINT}(survival|vital)?(event|status|dead|death|died|deceased)"
_NOT_A_MARKER = re.compile(
    "area|size|volume|axis|perimeter|eccentricity|solidity|extent|orientation|circularity|roundness"
    "|compactness|elongation|width|height|length|diameter|caliper|aspect|anisotropy|confidence"
    "|distance|centroid|[xyz]|px|umap|tsne|pca?|leiden|louvain|clusters?|id|label|index|column"
    "|unnamed|object|true|numeric|counts?|features?"
)


@dataclass(frozen=True)
class Columns:
    """`patients` has a row for each patient, and the marks that are constant within each."""

    markers: list[str]
    groups: list[str]
    survival: tuple[str, str] | None
    patients: pd.DataFrame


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
        groups = [
            name
            for name in patients
            if not (
                name in survival
                or names_images(name)
                or re.fullmatch(f"{_EVENT}|.*censor.*", plain(name))
            )
            and 2 <= len(sizes := patients[name].value_counts()) <= _MOST_GROUPS
            and (sizes >= 2).sum() >= 2
        ]
    if markers is None:
        markers = [
            name
            for name, values in cells.marks.items()
            if values.dtype.kind in "iuf"
            and _could_be_a_marker(name)
            and _varies_within(values, cells.sample_codes)
        ]
    for name in markers:
        checks.numbers(repr(name), cells.mark(name, "markers"), (1,), missing=True)
    if len(markers) > MOST_MARKERS:
        raise ValueError(f"There are {len(markers)} markers. Name at most {MOST_MARKERS} of them.")
    outcome = (survival[0], survival[1]) if survival else None
    return Columns(list(markers), list(groups), outcome, patients)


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


def _could_be_a_marker(name: str) -> bool:
    words = [word.lower() for word in re.findall("[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]
    measured = [w for w in words if not ("mean" in words and w.startswith("count"))]
    return not (may_name_images(name) or any(map(_NOT_A_MARKER.fullmatch, measured)))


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
