"""Which of a cohort's marks are markers, groups, batches and survival."""

import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from ...tissue import checks
from ...tissue.cells import Cells
from ...tissue.frames import decode
from ...tissue.groups import as_groups
from ...tissue.headers import CELL_ID, first_matching, matches, may_name_images, names_images, plain
from ...tissue.reading.spelt_numbers import without_strays
from ..cohorts.image_tables import image_design, varies_within
from ..cohorts.models import parse_formula
from .markers import non_markers

MOST_MARKERS = 200
TOO_MANY_MARKERS = f"Markers, as there are over {MOST_MARKERS} and none is named"
_MOST_GROUPS = 4
_ENDPOINT = "(os|pfs|dfs|rfs|dss|)"
_TIME = f"{_ENDPOINT}(survival|followup|time|)(time)?(days|weeks|months|years)?"
# "censored" is left out: tables code it both ways.
_EVENT = f"{_ENDPOINT}(survival|vital)?(event|status|dead|death|died|deceased)"
_BATCH = ".*batch.*|(run|plate|scanner|cent(re|er)|tma|slide)(id|no|number|name)?"
_BASELINE = "pre(treat|op|dose|therapy|$).*|before.*|baseline|screening|placebo|control|vehicle"


@dataclass(frozen=True)
class Columns:
    """The part that each of a cohort's marks plays.

    `patients` and `images` have a row for each, and the marks that are constant within each.
    `within` are those `groups` that differ between one patient's images, such as a timepoint.
    `unused` has the names of the other marks, under the reason for leaving them out.
    """

    markers: list[str]
    groups: list[str]
    within: list[str]
    batch: list[str]
    formula: str | None
    compartment: str | None
    survival: tuple[str, str] | None
    patients: pd.DataFrame
    images: pd.DataFrame
    unused: dict[str, list[str]]


def find_columns(
    cells: Cells,
    markers: Sequence[str] | None,
    groups: Sequence[str] | None,
    survival: Sequence[str] | None,
    batch: Sequence[str] | None = None,
    formula: str | None = None,
    compartment: str | None = None,
) -> Columns:
    """Check the columns that are named, and choose the others by their names and values."""
    patients, images = _patient_table(cells), image_design(cells)
    modelled = [] if formula is None else sorted(parse_formula(formula).required_variables)
    _check_constant(cells, [*(groups or ()), *(batch or ()), *modelled], images, "image")
    _check_constant(cells, survival or (), patients, "patient")
    if compartment is not None:
        cells.mark(compartment, "compartment")
    if survival is None:
        survival = _endpoint(list(patients))
    elif len(survival) != 2:
        raise ValueError(f"survival must name the columns of time and event, not {survival!r}.")
    free = images.columns.drop(["patient", *survival, *(groups or ())], errors="ignore")
    if batch is None:
        batch = [name for name in free if _could_be_batches(images[name], len(patients))]
    found = [name for name in free if name not in batch and _could_be_groups(name, images)]
    within = [name for name in (*(groups or ()), *found) if name not in patients]
    if groups is None:
        groups = found if formula is None else []
    for name in {*groups, *within, *batch}:
        images[name] = _as_groups(images[name])
    for name in {*within, *modelled, *(groups if within else ())} - set(cells.categories):
        images[name] = _baseline_first(images[name])
    used = [*groups, *within, *batch, *modelled, *survival, compartment]
    reasons = _reasons_against_markers(cells, patients)
    if markers is None:
        markers = [name for name in cells.marks if name not in reasons and name != compartment]
        if len(markers) > MOST_MARKERS:
            reasons |= dict.fromkeys(markers, TOO_MANY_MARKERS)
            markers = []
    for name in markers:
        checks.numbers(repr(name), cells.mark(name, "markers"), (1,), missing=True)
    if len(markers) > MOST_MARKERS:
        raise ValueError(f"There are {len(markers)} markers. Name at most {MOST_MARKERS} of them.")
    unused: dict[str, list[str]] = {}
    for name in cells.marks:
        if name not in (*markers, *used):
            unused.setdefault(reasons.get(name, "Columns not named as markers"), []).append(name)
    outcome = (survival[0], survival[1]) if survival else None
    return Columns(
        list(markers),
        list(groups),
        within,
        list(batch),
        formula,
        compartment,
        outcome,
        patients,
        images,
        unused,
    )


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


def _check_constant(cells: Cells, names: Sequence[str], table: pd.DataFrame, unit: str) -> None:
    for name in names:
        cells.mark(name, "column")
        if name not in table:
            raise ValueError(f"The column {name!r} must have one value for each {unit}.")


def _as_groups(column: pd.Series) -> pd.Series:
    """Groups named by text, in the order of the values or their declared categories."""
    groups = as_groups(column, f"the column {column.name!r}")
    return groups.cat.rename_categories(lambda v: f"{v:g}" if isinstance(v, float) else str(v))


def _baseline_first(column: pd.Series) -> pd.Series:
    """So that effects run from "pre" to "post" and "placebo" to "drug", which sort backwards."""
    if column.dtype.kind in "biuf":
        return column
    groups = _as_groups(column)
    order = sorted(groups.cat.categories, key=lambda name: not matches(_BASELINE, name))
    return groups.cat.reorder_categories(order)


def _could_be_batches(column: pd.Series, n_patients: int) -> bool:
    """With under two patients to a batch, it only numbers them."""
    return matches(_BATCH, column.name) and 2 <= column.nunique() <= n_patients / 2


def _could_be_groups(name: str, images: pd.DataFrame) -> bool:
    if names_images(name) or matches(f"{_EVENT}|.*censor.*|{_BATCH}", name):
        return False
    with warnings.catch_warnings(action="ignore"):  # of spellings, in a column that may go unused
        labels = _as_groups(images[name])
    sizes = images["patient"].groupby(labels, observed=True).nunique()
    return 2 <= len(sizes) <= _MOST_GROUPS and (sizes >= 2).sum() >= 2


def _reasons_against_markers(cells: Cells, patients: pd.DataFrame) -> dict[str, str]:
    reasons = {}
    for name, values in cells.marks.items():
        if name in patients:
            reasons[name] = "Columns with one value a patient, not taken as groups or survival"
        elif not varies_within(values, cells.sample_codes):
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
    constant = {n: v[first] for n, v in cells.marks.items() if not varies_within(v, owners)}
    return pd.DataFrame(constant, pd.Index(decode(present, names), name="patient"))
