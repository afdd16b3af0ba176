"""Which cells are one sample. That decides every p-value, so a table in doubt is refused."""

import itertools
import re
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from . import headers
from .arrays import Ints
from .formats import Format
from .layouts import Glance, Positions, follows_types, in_blocks
from .samples import group_rows

ONE_IMAGE = "If they are one image, pass sample=False."
_IMAGE_NAME = re.compile(
    r"(roi|fov|img|image|core|slide|sample|section)[ _-]?\d+|.*\.(tiff?|qptiff|svs|czi|im3|ndpi)",
    re.IGNORECASE,
)
_MOST_COLUMNS_OF_CODES = 50  # more columns of whole numbers are counts


def patient_columns(table: pd.DataFrame, form: Format) -> list[str]:
    """The column that names each cell's patient, or stands for them in this format, if any."""
    patterns = (*headers.PATIENT, *form.patient)
    found = (name for pattern in patterns for name in headers.matching(pattern, table))
    return list(itertools.islice((name for name in found if _has_labels(table[name])), 1))


def sample_columns(
    table: pd.DataFrame, form: Format, positions: Positions, patient: Sequence[str]
) -> list[str]:
    """The columns that together name each cell's sample, where the caller has named none."""
    names = list(table)
    if own := [name for name in names if name == "sample"] or headers.matching("sample", names):
        return own[:1]
    vendors = [name for pattern in form.sample for name in headers.matching(pattern, names)[:1]]
    vendors = [name for name in vendors if _has_labels(table[name])]
    patterns = [*headers.SPECIMEN, *headers.IMAGE, headers.IMAGE_OR_PART]
    usual = [name for pattern in patterns for name in headers.matching(pattern, names)]
    usual = [n for n in usual if n not in vendors and not headers.matches(form.not_images, n)]
    usual = [name for name in usual if _could_name_samples(table[name])]
    if not (usual or vendors):
        return list(patient)
    chosen = list(vendors)
    for name in usual:
        if patient or not chosen:  # without patients, a second column leaves doubt
            chosen += [name] if _parts_images(table, chosen, name, positions) else []
    specimens = [name for name in usual if headers.first_matching(headers.SPECIMEN, [name])]
    if chosen and specimens and not (patient or vendors):
        return specimens[:1] if chosen[0] not in specimens else chosen
    shared = [name for name in patient if _divided(_codes(table, chosen), table[name]).any()]
    return [name for name in shared if name not in chosen] + chosen


def _has_labels(column: pd.Series) -> bool:
    """Vendors leave columns empty."""
    parts = (column.iloc[:1], column)  # the first row usually tells
    return any(str(value).strip() for part in parts for value in part.dropna().unique()[:2])


def _could_name_samples(column: pd.Series) -> bool:
    if column.dtype.kind == "b" or (column.dtype.kind == "f" and (column % 1 > 0).any()):
        return False
    found = column.dropna().unique()
    is_flag = {str(value).casefold() for value in found[:3]} <= {"true", "false", "yes", "no", ""}
    return not is_flag and len(found) <= max(len(column) / 2, 10)


def _codes(table: pd.DataFrame, columns: Sequence[str]) -> Ints:
    codes = np.zeros(len(table), np.int64)
    for name in columns:
        more, found = pd.factorize(table[name], use_na_sentinel=False)
        codes = pd.factorize(codes * len(found) + more)[0]
    return codes


def _divided(samples: Ints, column: pd.Series) -> Any:
    """For each sample, whether it has several values of a column."""
    codes = pd.factorize(column)[0]
    one = np.zeros(samples.max(initial=0) + 1, np.int64)
    one[samples] = codes
    return np.bincount(samples[codes != one[samples]], minlength=len(one)) > 0


def _layouts(samples: Ints, column: pd.Series, positions: Positions) -> list[str]:
    """How a column's values lie, in the largest samples that it divides."""
    divided = _divided(samples, column)
    if not divided.any():
        return []
    rows = list(itertools.compress(group_rows(samples, len(divided)), divided))
    return [each.layout(column.take(each.rows)) for each in Glance.at_largest(positions, rows)]


def _parts_images(table: pd.DataFrame, chosen: list[str], name: str, positions: Positions) -> bool:
    layouts = _layouts(_codes(table, chosen), table[name], positions)
    return bool(layouts) if headers.names_specimens(name) else any(layouts)


def check_specimens(
    cells: Any,
    table: pd.DataFrame,
    unused: list[str],
    form: Format,
    sample: Sequence[str],
    chosen: bool,
) -> None:
    """Refuse Cells whose samples an `unused` column plainly parts into several images.

    If the caller has `chosen` the `sample` columns, only images that overlap get a warning.
    """
    for name, sign in _signs(cells, table, unused, form):
        if chosen and sign != "lie over one another":
            continue
        message = (
            f"Cells with different values of {name!r} {sign}, so they seem to be different images. "
            f"Pass sample={[*sample, name] if sample else name!r}, to read_cells or as_cells"
        )
        if not cells.patients:
            message += ", and patient= unless each is another patient's"
        mend = f"If they are one image, pass sample={sample[0]!r}." if len(sample) == 1 else ""
        mend = mend or ("If not, drop that column." if sample else ONE_IMAGE)
        if not chosen:
            raise ValueError(f"{message}. {mend}")
        warnings.warn(f"{message}.", stacklevel=5)


def _signs(
    cells: Any, table: pd.DataFrame, unused: list[str], form: Format
) -> Iterator[tuple[str, str]]:
    kinds = {name: dtype.kind for name, dtype in table.dtypes.items()}
    names = [name for name in unused if not headers.matches(form.not_images, name)]
    for name in filter(headers.may_name_images, names):
        if _could_name_samples(table[name]):
            layouts = _layouts(cells.sample_codes, table[name], cells.positions)
            if headers.matches(form.tiles, name):
                layouts = [each for each in layouts if each != "lie apart"]
            if any(layouts) or (layouts and headers.names_specimens(name)):
                yield name, max(layouts) or "share a sample"
    codes = [name for name in names if kinds[name] in "iu"]
    others = [name for name in names if kinds[name] in "OU"]
    others += codes if len(codes) <= _MOST_COLUMNS_OF_CODES else []
    others = [name for name in others if not headers.may_name_images(name)]
    others = [name for name in others if not headers.matches(headers.CLUSTER, name)]
    for glance in Glance.at_largest(cells.positions, cells.sample_rows) if others else ():
        for name in others:
            sign = _unnamed_sign(glance, table[name].take(glance.rows), cells.type_codes)
            if sign and not (form.tiles and sign == "lie apart"):
                yield name, sign


def _unnamed_sign(glance: Glance, labels: Any, types: Ints) -> str:
    """Clusters of cells lie over one another too, but do not come in blocks of rows."""
    try:
        codes, found = pd.factorize(labels)
    except TypeError:  # such as lists
        return ""
    sign = glance.layout(codes)
    if sign == "lie over one another":
        changes = np.diff(codes) != 0
        listed_in_turn = in_blocks(changes) and changes.sum() < 2 * len(found)
        like_images = all(_IMAGE_NAME.fullmatch(str(name)) for name in found)
        if not (like_images or (listed_in_turn and not glance.cells_never_collide)):
            return ""
    return "" if sign and follows_types(codes, types[glance.rows]) else sign
