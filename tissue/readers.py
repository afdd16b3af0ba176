"""Cells from CSV and Parquet files."""

import csv
import itertools
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from pandas.io.common import get_handle

from . import checks
from .cells import Cells
from .windows import WindowLike

PathLike: TypeAlias = str | os.PathLike[str]

_TEXT_ENDINGS = (".csv", ".tsv", ".txt", ".csv.gz", ".tsv.gz", ".txt.gz")
_PARQUET_ENDINGS = (".parquet", ".pq")
_LINES_ABOVE_HEADER = 50


def read_cells(
    path: PathLike | Iterable[PathLike],
    *,
    x: str = "x",
    y: str = "y",
    cell_type: str | None = "cell_type",
    sample: str | None = None,
    patient: str | Mapping[Any, Any] | None = None,
    window: WindowLike | Mapping[Any, WindowLike] | None = None,
) -> Cells:
    """Read a CSV or Parquet file, a list of them, or every such file in a folder.

    The keywords are those of `Cells.from_frame`; case and spacing in headers do not matter. A
    file with no sample column is one sample, named after the file.
    """
    files = _files(path)
    sample_column = sample or "sample"
    patient_column = patient if isinstance(patient, str) else "patient"
    labels = [name for name in (cell_type, sample_column, patient_column) if name]
    required = [name for name in (x, y, cell_type, sample, patient) if isinstance(name, str)]
    tables = [_read_table(file, x, y, labels, required) for file in files]
    for table, name in itertools.product(tables, labels):
        if name in table:
            table[name] = _labels(table[name], as_text=len(tables) > 1, is_type=name == cell_type)
    _name_samples(tables, files, sample_column, patient_column, explicit=sample is not None)
    table = tables[0] if len(tables) == 1 else pd.concat(tables, ignore_index=True)
    return Cells.from_frame(
        table, x=x, y=y, cell_type=cell_type, sample=sample_column, patient=patient, window=window
    )


def _files(path: PathLike | Iterable[PathLike]) -> list[Path]:
    files = []
    for each in map(Path, [path] if isinstance(path, str | os.PathLike) else path):
        if not each.exists():
            raise ValueError(f"path={str(each)!r} does not exist.")
        files += sorted(filter(_is_table, each.iterdir())) if each.is_dir() else [each]
    if not files:
        raise ValueError(f"path={path!r} holds no CSV or Parquet file.")
    if len({file.resolve() for file in files}) < len(files):
        raise ValueError(f"path={path!r} names a file twice. Give each file once.")
    return files


def _is_table(file: Path) -> bool:
    hidden = file.name.startswith((".", "~$"))
    return not hidden and file.name.lower().endswith(_TEXT_ENDINGS + _PARQUET_ENDINGS)


def _read_table(file: Path, x: str, y: str, labels: list[str], required: list[str]) -> pd.DataFrame:
    try:
        if file.name.lower().endswith(_PARQUET_ENDINGS):
            table = pd.read_parquet(file)
        else:
            table = _read_text(file, x, y, labels)
        table.columns = _match_headers(list(table.columns), [*required, *labels])
        for name in required:
            if name not in table:
                raise ValueError(f"no column is named {name!r}. {checks.suggestion(name, table)}")
        if table.empty:
            raise ValueError("it holds no cells.")
        Cells.from_frame(table[[x, y]], x=x, y=y, cell_type=None)  # so that errors name the file
    except UnicodeError:
        raise ValueError(f"{file} is not UTF-8 text. Save it as CSV UTF-8.") from None
    except (ValueError, OSError, EOFError, csv.Error) as error:
        raise ValueError(f"In {file}: {str(error).strip()}") from None
    return table


def _read_text(file: Path, x: str, y: str, labels: list[str]) -> pd.DataFrame:
    with get_handle(file, "r", encoding="utf-8-sig", compression="infer") as opened:
        head = list(itertools.islice(opened.handle, _LINES_ABOVE_HEADER))
    line, delimiter, headers = _find_header(head, x, y)
    names = _match_headers(headers, [x, y, *labels])
    text_columns = [header for header, name in zip(headers, names, strict=True) if name in labels]
    options: dict[str, Any] = {
        "sep": delimiter,
        "skiprows": line,
        "encoding": "utf-8-sig",
        "skipinitialspace": True,
        "low_memory": False,
        "float_precision": "round_trip",
        # The padding keeps a type called NA, None or 007 as that text. It comes off below.
        "converters": dict.fromkeys(text_columns, "_{}".format),
    }
    options["index_col"] = _row_names(head[line + 1 :], delimiter, headers)
    table = pd.read_csv(file, **options)
    positions = table[[headers[names.index(x)], headers[names.index(y)]]]
    if _has_decimal_commas(positions, delimiter):
        table = pd.read_csv(file, decimal=",", **options)
    for name in text_columns:
        table[name] = table[name].map({t: t[1:].strip() or None for t in table[name].unique()})
    unused = [name for name in table.filter(regex=r"^Unnamed: \d+$") if table[name].isna().all()]
    return table.drop(columns=unused).dropna(how="all")


def _find_header(lines: list[str], x: str, y: str) -> tuple[int, str, list[str]]:
    """The first line that names both coordinates, with the delimiter that shows it."""
    widest: list[str] = []
    for (number, line), delimiter in itertools.product(enumerate(lines), ",;\t|"):
        headers = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
        if {_plain(x), _plain(y)} <= set(map(_plain, headers)):
            return number, delimiter, headers
        widest = max(widest, headers, key=len)
    raise ValueError(
        f"no header names the columns {x!r} and {y!r}; it seems to have "
        f"{checks.listing(widest, 30) or 'none'}. Name the coordinates with x= and y=."
    )


def _row_names(lines: list[str], delimiter: str, headers: list[str]) -> bool | None:
    """pandas's `index_col`: None where R's row names come first, without a header."""
    rows = list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True))
    if not any(any(row[len(headers) :]) for row in rows):
        return False
    # Row names are distinct; split decimal commas and stray delimiters are not row names.
    rows = [row for row in rows if row]
    names = {row[0] for row in rows if len(row) == len(headers) + 1}
    if delimiter != "," and len(names) == len(rows):
        return None
    raise ValueError(
        f"some rows have more fields than the {len(headers)} headers. Quote any text or numbers "
        f"that hold {delimiter!r}."
    )


def _has_decimal_commas(positions: pd.DataFrame, delimiter: str) -> bool:
    text = pd.Series(np.ravel(positions.select_dtypes(exclude="number")), dtype=object).dropna()
    with_comma = text[text.astype(str).str.contains(",")].astype(str)
    if with_comma.empty:
        return False
    if delimiter != ";" and with_comma.str.fullmatch(r"-?[1-9]\d{0,2}(,\d{3})+(\.\d*)?").all():
        raise ValueError(
            f"the comma in {with_comma.iloc[0]!r} could mark thousands or decimals. "
            "Save the coordinates with decimal points and no thousands separator."
        )
    return True


def _plain(header: object) -> str:
    return "".join(filter(str.isalnum, str(header).casefold()))


def _match_headers(headers: list[str], wanted: list[str]) -> list[str]:
    """Respell headers that differ from a wanted name only in case, spaces or punctuation."""
    names = list(headers)
    for name in wanted:
        places = [i for i, header in enumerate(headers) if header == name] or [
            i for i, header in enumerate(headers) if _plain(header) == _plain(name)
        ]
        if len(places) > 1:
            raise ValueError(
                f"the columns {checks.listing(headers[i] for i in places)} could each be {name!r}. "
                "Rename all but one."
            )
        if places:
            names[places[0]] = name
    return names


def _labels(column: pd.Series, as_text: bool, is_type: bool) -> pd.Series:
    """Labels that read alike from every file: 1, 1.0 and "1" are one. R's NA is no sample."""
    codes, found = pd.factorize(column)
    names: list[Any] = list(found)
    if as_text:
        names = [str(name) for name in names]
        if all(re.fullmatch(r"-?\d+\.0", name) for name in names):
            names = [name.removesuffix(".0") for name in names]
    names = [None if name == "NA" and not is_type else name for name in names]
    return pd.Series(np.array([*names, None], object)[codes], column.index, object)


def _name_samples(
    tables: list[pd.DataFrame], files: list[Path], sample: str, patient: str, explicit: bool
) -> None:
    """Give every table a sample column whose names no other file shares."""
    stems = [Path(file.name.removesuffix(".gz")).stem for file in files]
    if len(set(stems)) < len(stems):
        stems = [str(file) for file in files]
    for table, stem in zip(tables, stems, strict=True):
        if sample not in table:
            several = patient in table and table[patient].nunique() > 1
            table[sample] = table[patient] if several else stem
    names = [name for table in tables for name in table[sample].dropna().unique()]
    if len(set(names)) < len(names):
        if explicit:
            raise ValueError(
                f"Several files use the same names in sample={sample!r}. If they are one image, "
                "join the files; if not, read each into a table and give them names of their own."
            )
        for table, stem in zip(tables, stems, strict=True):
            table[sample] = (f"{stem}/" + table[sample].astype(str)).where(table[sample].notna())
