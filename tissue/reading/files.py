"""Finding files, and opening each kind as tables."""

import contextlib
import csv
import gzip
import os
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd
import pyarrow as pa

from ..formats import MISSING_HEADERS
from ..headers import matches
from . import limits
from .delimited import NoHeaderError, Wanted, as_delimited, read_delimited
from .h5ad import read_h5ad

PathLike: TypeAlias = str | os.PathLike[str]

_ENDINGS = (".csv", ".tsv", ".txt", ".parquet", ".pq", ".xlsx", ".h5ad")


@dataclass(frozen=True)
class Options:
    """What the caller has said about the files, and `notes` for them of what was left out."""

    wanted: Wanted
    encoding: str | None = None
    variables: Sequence[str] | None = None
    layer: str | None = None
    positions: Sequence[str | None] = (None, None)
    notes: list[str] = field(default_factory=list)


def find_files(path: PathLike | Iterable[PathLike]) -> dict[Path, bool]:
    """The files named (True), and the tables in any folders named (False)."""
    paths = list(path) if isinstance(path, Iterable) and not isinstance(path, str) else [path]
    if isinstance(path, pd.DataFrame) or not all(isinstance(p, str | os.PathLike) for p in paths):
        raise ValueError(
            f"path must be a file, a folder or a list of them, not {type(path).__name__}. "
            "For a table, use Cells.from_frame."
        )
    files: dict[Path, bool] = {}
    seen: dict[Path, Path] = {}
    for each in (Path(name).expanduser() for name in paths):
        if not each.exists():
            raise ValueError(f"path={str(each)!r} does not exist.")
        found = sorted(filter(_is_table, each.iterdir())) if each.is_dir() else [each]
        keys = {file.resolve().with_name(stem(file)): file for file in found}
        for key in keys.keys() & seen.keys():
            raise ValueError(f"{seen[key]} and {keys[key]} seem to be one table. Give it once.")
        seen |= keys
        files |= dict.fromkeys(found, not each.is_dir())
    if not files:
        raise ValueError(f"path={str(path)!r} holds no {', '.join(_ENDINGS)} file.")
    return files


def stem(file: Path) -> str:
    """A file's name without its endings."""
    return Path(file.stem).stem if file.suffix.lower() == ".gz" else file.stem


def _is_table(file: Path) -> bool:
    hidden = file.name.startswith((".", "~$"))
    return not hidden and file.name.lower().removesuffix(".gz").endswith(_ENDINGS)


@contextlib.contextmanager
def blaming(file: object) -> Iterator[None]:
    """Whatever goes wrong with a file is a ValueError that names it."""
    try:
        yield
    except UnicodeError:
        raise ValueError(
            f"{file} is not UTF-8 text. Save it as CSV UTF-8, or name its encoding, such as "
            "encoding='cp1252'."
        ) from None
    except (ValueError, OSError, EOFError, csv.Error, zlib.error, pa.ArrowException) as error:
        raise ValueError(f"In {file}: {str(error).strip()}") from None


def open_tables(file: Path, options: Options) -> dict[str, pd.DataFrame]:
    """The file's table under its name or, for a workbook with several, under the sheets' too."""
    with file.open("rb") as opened:
        start = opened.read(4)
    limits.check_size(size := file.stat().st_size, size)
    if start == b"\xd0\xcf\x11\xe0":
        raise ValueError("it is an old or a locked Excel file. Save it as .xlsx or CSV UTF-8.")
    if start == b"PK\x03\x04":
        sheets = _sheets(file, options.wanted)
        return {stem(file) + f"/{name}" * (len(sheets) > 1): each for name, each in sheets.items()}
    if start == b"\x89HDF":
        with _damage("AnnData"):
            wanted = options.variables, options.layer, options.positions, options.notes
            return {stem(file): read_h5ad(file, *wanted)}
    if options.layer is not None:
        raise ValueError(f"layer={options.layer!r} needs an .h5ad file.")
    if start == b"PAR1":
        return {stem(file): _as_frame(_parquet(file, options.wanted))}
    data = _unzipped(file) if start[:2] == b"\x1f\x8b" else pa.memory_map(str(file)).read_buffer()
    for pattern, header in MISSING_HEADERS.items():
        if matches(pattern, stem(file)) and header[:7].encode() not in bytes(data[:99]):
            data = f"{header}\n".encode() + bytes(data)
    return {stem(file): _as_frame(read_delimited(data, options.wanted, options.encoding))}


def _unzipped(file: Path) -> bytearray:
    data = bytearray()
    with file.open("rb") as packed, gzip.open(packed) as unpacked:
        while block := unpacked.read(1 << 24):
            data += block
            limits.check_size(len(data), packed.tell())
    return data


@contextlib.contextmanager
def _damage(kind: str) -> Iterator[None]:
    try:
        yield
    except ValueError:
        raise
    except Exception as error:  # these libraries raise all sorts on a damaged file
        raise ValueError(f"it cannot be read as {kind} ({error!r}).") from None


def _parquet(file: Path, wanted: Wanted) -> pa.Table:
    import pyarrow.parquet

    with _damage("Parquet"):
        facts = pyarrow.parquet.read_metadata(file)
        limits.check_shape(facts.num_rows, facts.num_columns)
        sizes = [facts.row_group(i).total_byte_size for i in range(facts.num_row_groups)]
        limits.check_size(max(sum(sizes), 16 * facts.num_rows), file.stat().st_size)
        labels = list(wanted.labels(facts.schema.names))
        return pyarrow.parquet.ParquetFile(file, read_dictionary=labels).read()


def _sheets(file: Path, wanted: Wanted) -> dict[str, pd.DataFrame]:
    import openpyxl

    tables, problems = {}, []
    with _damage("an Excel workbook"), file.open("rb") as opened:
        parts = zipfile.ZipFile(opened).infolist()
        limits.check_size(sum(part.file_size for part in parts), file.stat().st_size)
        for sheet in openpyxl.load_workbook(opened, read_only=True, data_only=True).worksheets:
            sheet.reset_dimensions()  # they are often wrong
            rows = [row for row in sheet.values if any(value is not None for value in row)]
            limits.check_size(len(rows) * max(map(len, rows), default=0), file.stat().st_size)
            try:
                tables[sheet.title] = _as_frame(
                    read_delimited(as_delimited(rows), wanted, None, "\t")
                )
            except NoHeaderError as problem:  # such as a sheet of notes
                problems.append(problem)
    if not tables:
        raise problems[0] if problems else ValueError("it has no sheet.")
    return tables


def _as_frame(table: pa.Table) -> pd.DataFrame:
    """Unnamed columns are numbered, or dropped if empty."""
    limits.check_shape(*table.shape)
    names, columns = [], []
    for place, (name, column) in enumerate(zip(table.column_names, table.columns, strict=True), 1):
        if name or column.null_count < len(column):
            names.append(name or f"column {place}")
            columns.append(_as_column(column))
    frame = pd.DataFrame(dict(enumerate(columns)), copy=False)
    frame.columns = names  # they may repeat
    return frame


def _as_column(column: pa.ChunkedArray) -> Any:
    if column.type == pa.null():
        column = column.cast(pa.float64())
    elif pa.types.is_binary(column.type) or pa.types.is_large_binary(column.type):
        column = column.cast(pa.large_string())  # some Xenium releases' ids
    elif pa.types.is_integer(column.type) and column.null_count and column.type.bit_width == 64:
        values = column.to_pandas(integer_object_nulls=True)  # a float would round a long id
        return values if values.dropna().abs().gt(2**53).any() else values.astype(float)
    if pa.types.is_dictionary(column.type):
        return column.to_pandas()
    if pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
        return pd.Series(pd.arrays.ArrowExtensionArray(column), copy=False)
    return column.to_numpy()
