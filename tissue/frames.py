"""Between pandas tables and Cells."""

from collections.abc import Hashable, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from . import checks
from .arrays import Array, Floats, Ints
from .cells import ONLY_SAMPLE, Cells, group_rows
from .windows import EstimatedWindow, Window, WindowLike, as_window

UNLABELLED = "unlabelled"


def cells_from_frame(
    frame: pd.DataFrame,
    x: str,
    y: str,
    cell_type: str | None,
    sample: str | None,
    patient: str | Mapping[Any, Any] | None,
    window: WindowLike | None,
    marks: Sequence[str] | None = None,
) -> Cells:
    """`Cells.from_frame`, optionally copying only some marks."""
    if not isinstance(frame, pd.DataFrame):
        raise ValueError(f"frame must be a pandas DataFrame, not {type(frame).__name__}.")
    if not frame.columns.is_unique:
        twice = checks.listing(frame.columns[frame.columns.duplicated()])
        raise ValueError(f"The table has more than one column named {twice}. Rename or drop them.")
    if sample is None and "sample" in frame:
        sample = "sample"
    patient = patient.to_dict() if isinstance(patient, pd.Series) else patient
    if patient is None and "patient" in frame:
        patient = "patient"
    if sample is None and isinstance(patient, str):
        sample = patient  # different patients' cells are never in one image

    xs, ys = _coordinates(frame, "x", x), _coordinates(frame, "y", y)
    zeros = np.zeros(len(frame), np.int64)
    type_codes, types = (
        (zeros, (UNLABELLED,))
        if cell_type is None
        else encode(_column(frame, "cell_type", cell_type), missing=UNLABELLED)
    )
    sample_codes, samples = (
        (zeros, (ONLY_SAMPLE,)) if sample is None else encode(_column(frame, "sample", sample))
    )
    rows = dict(zip(samples, group_rows(sample_codes, len(samples)), strict=True))
    if marks is None:
        used = [x, y, cell_type, sample, patient]
        marks = [name for name in frame.columns if name not in used]
    return Cells(
        xs,
        ys,
        type_codes,
        types,
        sample_codes,
        _windows(window, xs, ys, rows),
        _patients(frame, patient, rows),
        {str(name): _column(frame, "mark", name).to_numpy(copy=True) for name in marks},
    )


def frame_from_cells(cells: Cells) -> pd.DataFrame:
    """`Cells.to_frame`."""
    columns: dict[str, Any] = {
        "x": cells.x,
        "y": cells.y,
        "cell_type": decode(cells.type_codes, cells.types),
        "sample": decode(cells.sample_codes, cells.samples),
    }
    if cells.patients:
        patients = [cells.patients[sample] for sample in cells.samples]
        columns["patient"] = decode(cells.sample_codes, patients)
    for name, values in cells.marks.items():
        while name in columns:  # such as an unused "x", when the positions came from "x_um"
            name += "_mark"
        columns[name] = values
    return pd.DataFrame(columns, copy=True)


def encode_with_gaps(labels: Any) -> tuple[Ints, tuple[Hashable, ...]]:
    """Codes into the sorted distinct labels; −1 where a label is missing."""
    codes, found = pd.factorize(labels)
    names = list(found.tolist())
    order = sorted(range(len(names)), key=lambda i: _numbers_then_text(names[i]))
    return np.append(np.argsort(order), -1).astype(np.int64)[codes], tuple(names[i] for i in order)


def encode(labels: Any, missing: str | None = None) -> tuple[Ints, tuple[Hashable, ...]]:
    """Codes into the sorted distinct labels. Gaps get the label `missing`, or are refused."""
    codes, names = encode_with_gaps(labels)
    if not (gaps := codes < 0).any():
        return codes, names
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


def _coordinates(frame: pd.DataFrame, argument: str, name: str) -> Floats:
    column = _column(frame, argument, name)
    numbers = column if column.dtype.kind in "fiu" else pd.to_numeric(column, errors="coerce")
    values: Floats = numbers.to_numpy(dtype=np.float64, na_value=np.nan, copy=True)
    bad = np.flatnonzero(~np.isfinite(values))
    if len(bad):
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
        return {name: EstimatedWindow(x[where], y[where]) for name, where in rows.items()}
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
