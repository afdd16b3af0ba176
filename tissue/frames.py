"""From a pandas table to the arrays of Cells."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from numbers import Real
from typing import Any, Literal, TypeVar

import numpy as np
import pandas as pd

from . import checks
from .arrays import Array, Floats, Ints, rows_of
from .formats import recognise
from .headers import matches, names_images
from .labelled import declared_orders, is_numbering
from .repeats import check_repeats
from .samples import ONLY_PATIENT, ONLY_SAMPLE, group_rows
from .spatial.windows import EstimatedWindow, Solid, Window, WindowLike, as_window
from .specimens import check_specimens, patient_columns, sample_columns
from .third_dimension import check_flat, z_column, z_columns

Made = TypeVar("Made")

UNLABELLED = "unlabelled"
_FARTHEST = 1e100  # areas and their squares must stay finite


def checked_cells(
    make: Callable[..., Made],
    frame: pd.DataFrame,
    x: str = "x",
    y: str = "y",
    z: str | bool | None = None,
    cell_type: str | None = "cell_type",
    sample: str | Sequence[str] | Literal[False] | None = None,
    patient: str | Mapping[Any, Any] | None = None,
    window: WindowLike | None = None,
    *,
    marks: Sequence[str] | None = None,
) -> Made:
    """`Cells.from_frame`, optionally with only some marks. `make` is the class."""
    if not isinstance(frame, pd.DataFrame):
        raise ValueError(f"frame must be a pandas DataFrame, not {type(frame).__name__}.")
    if not frame.columns.is_unique:
        twice = checks.listing(frame.columns[frame.columns.duplicated()])
        raise ValueError(f"The table has more than one column named {twice}. Rename or drop them.")
    form = recognise(list(frame))
    positions = {"x": coordinates(frame, "x", x, True), "y": coordinates(frame, "y", y, True)}
    third = z_column(frame, form, z)
    if third is not None:
        positions["z"] = coordinates(frame, "z", third, True)
    patient = patient.to_dict() if isinstance(patient, pd.Series) else patient
    used = [x, y, third, cell_type, patient or "patient"]
    if patient is None:
        patient = next(iter(patient_columns(frame, form)), None)
    people = [patient] if isinstance(patient, str) else []
    for name in people:
        checks.one_of("patient", name, frame.columns)
    if sample is None:
        parts = sample_columns(frame, form, positions, people)
    else:
        parts = [] if sample is False else checks.several(sample)
    others = [name for name in frame.columns if name not in used and [name] != parts]
    explained = [name for name in marks or () if not names_images(name)]
    kept = others if marks is None else marks
    fields = cell_fields(frame, positions, cell_type, parts, patient, window, kept, copy=True)
    if patient is None and form.file_is_patient and sample is None:
        fields["patients"] = dict.fromkeys(fields["windows"], ONLY_PATIENT)
    if frame.index.is_unique and not is_numbering(frame.index):
        fields["index"] = frame.index
    cells = make(**fields)
    # A column that a statistic asks for by name, such as its zones, is explained.
    unused = [name for name in others if name not in (*parts, *explained)]
    check_cells(cells, frame, unused, parts, sample, z)
    return cells


def check_cells(
    cells: Any, table: pd.DataFrame, unused: list[str], parts: list[str], sample: Any, z: Any
) -> None:
    """Refuse Cells that the `unused` columns of their table show to be misread.

    `parts` named their samples, and `sample` and `z` are the caller's keywords.
    """
    form = recognise(list(table))
    for name in z_columns(table, form) if z is None else ():
        check_flat(cells, name, table[name].to_numpy(float, na_value=np.nan), parts)
    suspects = [name for name in unused if z is not False or not matches(form.z, name)]
    if suspects and sample is not False:
        check_specimens(cells, table, suspects, form, parts, chosen=sample is not None)
    check_repeats(cells, table)


def cell_fields(
    frame: pd.DataFrame,
    positions: dict[str, Floats],
    cell_type: str | None,
    sample: list[str],
    patient: str | Mapping[Any, Any] | None,
    window: WindowLike | None,
    marks: Sequence[str],
    copy: bool,
) -> dict[str, Any]:
    """The arguments of `Cells`, from columns whose roles are settled."""
    zeros = np.zeros(len(frame), np.int64)
    type_codes, types = (
        (zeros, (UNLABELLED,))
        if cell_type is None
        else encode(_column(frame, "cell_type", cell_type), missing=UNLABELLED)
    )
    sample_codes, samples = _samples(frame, sample) if sample else (zeros, (ONLY_SAMPLE,))
    rows = dict(zip(samples, group_rows(sample_codes, len(samples)), strict=True))
    if "z" not in positions:
        windows = _windows(window, positions["x"], positions["y"], rows)
    elif window is None:
        windows = dict.fromkeys(rows, Solid())
    else:
        raise ValueError("A window lies in a plane, so cells with z take none.")
    return positions | {
        "type_codes": type_codes,
        "types": types,
        "sample_codes": sample_codes,
        "windows": windows,
        "patients": _patients(frame, patient, rows),
        "marks": {str(name): _mark(frame, name, copy) for name in marks},
        "categories": declared_orders({name: frame[name] for name in marks}),
    }


def _samples(frame: pd.DataFrame, columns: list[str]) -> tuple[Ints, tuple[Hashable, ...]]:
    codes, names = encode(_column(frame, "sample", columns[0]))
    for column in columns[1:]:
        more, parts = encode(_column(frame, "sample", column))
        pairs, codes = np.unique(codes * len(parts) + more, return_inverse=True)
        names = tuple(f"{names[i // len(parts)]}/{parts[i % len(parts)]}" for i in pairs)
    return codes, names


def _mark(frame: pd.DataFrame, name: str, copy: bool) -> Array:
    column = _column(frame, "mark", name)
    if isinstance(column.dtype, np.dtype):
        return np.asarray(column.to_numpy(copy=copy))
    if isinstance(column.dtype, pd.ArrowDtype):
        return _from_arrow(column.array.__arrow_array__())
    # pandas's own missing value is neither a number nor comparable.
    if column.dtype.kind in "biuf":
        return np.asarray(
            column.to_numpy(float, na_value=np.nan)
            if column.hasnans
            else column.to_numpy(copy=copy)
        )
    return np.asarray(column.to_numpy(object, copy=copy, na_value=None))


def _from_arrow(column: Any) -> Array:
    """Ids of one length, such as Xenium's, fill a fixed-width array, which is far faster."""
    import pyarrow as pa
    import pyarrow.compute as pc

    if column.type in (pa.string(), pa.large_string()) and len(column) and not column.null_count:
        least, most = pc.min_max(pc.binary_length(column)).as_py().values()
        if least == most > 0:
            chunks = column.cast(pa.binary(most)).chunks
            parts = [
                np.frombuffer(c.buffers()[1], np.uint8, len(c) * most, c.offset * most)
                for c in chunks
                if len(c)
            ]
            if all(part.min() > 0 and part.max() < 128 for part in parts):
                return np.concatenate(parts, dtype=np.uint32).view(f"U{most}")
    return np.asarray(column.to_numpy())


def encode_with_gaps(labels: Any) -> tuple[Ints, tuple[Hashable, ...]]:
    """Codes into the sorted distinct labels; −1 where a label is missing."""
    values = getattr(labels, "array", labels)
    codes, found = (
        (values.codes, values.categories)
        if isinstance(values, pd.Categorical)
        else pd.factorize(labels)
    )
    names = list(found.tolist())
    if len(names) == 1 and len(codes) and codes.min() == 0:
        return np.zeros(len(codes), np.int64), (names[0],)
    used = np.zeros(len(names) + 1, np.bool_)  # a category may have no cells
    used[codes[::97]] = True
    if not used[:-1].all():
        used[codes] = True
    order = sorted(np.flatnonzero(used[:-1]).tolist(), key=lambda i: _numbers_then_text(names[i]))
    places = np.full(len(names) + 1, -1)
    places[order] = np.arange(len(order))
    return places.take(codes), tuple(names[i] for i in order)


def encode(labels: Any, missing: str | None = None) -> tuple[Ints, tuple[Hashable, ...]]:
    """Codes into the sorted distinct labels. Gaps get the label `missing`, or are refused."""
    codes, names = encode_with_gaps(labels)
    if codes.min(initial=0) == 0:
        return codes, names
    gaps = codes < 0
    if missing is None:
        raise ValueError(
            f"{getattr(labels, 'name', 'The label')!r} is missing in rows "
            f"{checks.listing(np.flatnonzero(gaps).tolist())} (counting from 0). Fill or drop them."
        )
    names = tuple(dict.fromkeys([*names, missing]))
    return np.where(gaps, names.index(missing), codes), names


def decode(codes: Ints, names: Sequence[Hashable]) -> Array:
    """The name for each code."""
    return np.asarray(pd.Index(list(names), tupleize_cols=False))[codes]


def _numbers_then_text(name: Any) -> tuple[bool, Any]:
    return (False, name) if isinstance(name, Real) else (True, str(name))


def _column(frame: pd.DataFrame, argument: str, name: str) -> pd.Series:
    if name not in frame:
        raise ValueError(
            f"{argument}={name!r} is not a column. {checks.suggestion(name, frame.columns)}"
        )
    return frame[name]


def coordinates(frame: pd.DataFrame, argument: str, name: str, copy: bool) -> Floats:
    """A column of finite numbers."""
    column = _column(frame, argument, name)
    numbers = column
    if column.dtype.kind not in "fiu":
        numbers = pd.to_numeric(column.astype(object), errors="coerce")
    gaps = {} if isinstance(numbers.dtype, np.dtype) else {"na_value": np.nan}
    values: Floats = np.ascontiguousarray(numbers.to_numpy(np.float64, copy=copy, **gaps))
    if not max(values.max(initial=0), -values.min(initial=0)) < _FARTHEST:
        bad = np.flatnonzero(~(np.abs(values) < _FARTHEST))
        raise ValueError(
            f"Column {name!r} must hold finite numbers, but rows {checks.listing(bad.tolist())} "
            f"(counting from 0) hold {checks.listing(column.iloc[bad[:5]].tolist())}. "
            "Mend or drop those rows."
        )
    return values


def _by_sample(argument: str, given: Mapping[Any, Any], samples: list[Hashable]) -> list[Any]:
    by_text = {str(key): value for key, value in given.items()}
    absent = [name for name in samples if name not in given and str(name) not in by_text]
    if absent:
        raise ValueError(
            f"{argument} has no entry for the samples {checks.listing(absent)}; "
            f"it has {checks.listing(given)}."
        )
    return [given[name] if name in given else by_text[str(name)] for name in samples]


def _windows(
    window: WindowLike | None, x: Floats, y: Floats, rows: dict[Hashable, Ints]
) -> dict[Hashable, Window]:
    if window is None:
        return {
            name: EstimatedWindow(rows_of(x, where), rows_of(y, where))
            for name, where in rows.items()
        }
    if isinstance(window, Mapping):
        given = [as_window(each) for each in _by_sample("window", window, list(rows))]
    else:
        given = [as_window(window)] * len(rows)
    windows = dict(zip(rows, given, strict=True))
    for name, where in rows.items():
        outside = where[~windows[name].contains(x[where], y[where])]
        if len(outside):
            raise ValueError(
                f"{len(outside):,} cells of sample {name!r} lie outside window={windows[name]}, "
                f"the first at ({x[outside[0]]:g}, {y[outside[0]]:g}). "
                "Enlarge the window, or drop those cells."
            )
    return windows


def _patients(
    frame: pd.DataFrame, patient: str | Mapping[Any, Any] | None, rows: dict[Hashable, Ints]
) -> dict[Hashable, Hashable]:
    if patient is None:
        return {}
    if not isinstance(patient, str):
        return dict(zip(rows, _by_sample("patient", dict(patient), list(rows)), strict=True))
    codes, names = encode(_column(frame, "patient", patient))
    for sample, where in rows.items():
        if np.ptp(codes[where]):
            raise ValueError(
                f"Sample {sample!r} has several values of patient={patient!r}: "
                f"{checks.listing(names[code] for code in np.unique(codes[where]))}. "
                "Give each patient's images names of their own."
            )
    return {sample: names[codes[where[0]]] for sample, where in rows.items()}
