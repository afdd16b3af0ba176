"""A table from delimited text."""

import contextlib
import csv
import io
import itertools
import json
import math
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from .. import checks
from ..headers import CELL_ID, first_matching
from .spelt_numbers import check_points, with_numbers

_HEAD_BYTES = 1 << 18
_ROWS_ABOVE_HEADER = 50
_ROWS_SEEN = 200
_NUMBER = re.compile(r"[-+]?\d[\d.,]*")
_NOT_A_QUANTITY = re.compile(r"\s*(0\d+|\d{16,})\s*")  # 007, or an id too long for a float
_WELL = re.compile(r"\d+[A-Z]\d+")  # 1E5


@dataclass(frozen=True)
class Wanted:
    """How to know the header row, and which of its columns are labels that must stay text."""

    is_header: Callable[[Sequence[str]], bool]
    labels: Callable[[Sequence[str]], Collection[str]]
    mend: str
    always_has_header: bool = True


class NoHeaderError(ValueError):
    """No row near the top is the header that was wanted."""


def read_delimited(
    data: Any, wanted: Wanted, encoding: str | None, delimiters: str = ",;\t| "
) -> pa.Table:
    """`data` is a buffer of bytes."""
    encoding = encoding or json.detect_encoding(bytes(data[:4]))
    if encoding != "utf-8":
        data = str(data, encoding).encode()
    head = bytes(data[:_HEAD_BYTES])
    lines = head.splitlines(keepends=True)[: -1 if len(data) > _HEAD_BYTES else None]
    delimiter, n_lines, headers, rows = _layout(
        [each.decode() for each in lines[:1000]], wanted, delimiters
    )
    if not wanted.always_has_header and all(map(_NUMBER.fullmatch, headers[1:])):
        n_lines, headers, rows = n_lines - 1, [""] * len(headers), [headers, *rows]
    headers = _cover_rows(headers, rows, delimiter, b"".join(lines[n_lines:][:1]).startswith(b'"'))
    if delimiter == ";":
        check_points(headers, rows)
    places = [str(place) for place in range(len(headers))]
    labels = wanted.labels(headers)
    types = {
        place: pa.string()
        for place, values in zip(places, zip(*rows, strict=False), strict=False)
        if any(map(_NOT_A_QUANTITY.fullmatch, values)) or all(map(_WELL.fullmatch, values))
    }
    ids = [p for p, name in zip(places, headers, strict=True) if first_matching(CELL_ID, [name])]
    types |= dict.fromkeys(ids, pa.string())
    categories = pa.dictionary(pa.int32(), pa.string())
    types |= {p: categories for p, name in zip(places, headers, strict=True) if name in labels}
    body = pa.py_buffer(data)[sum(map(len, lines[:n_lines])) :]
    table = _parse(body, delimiter, places, types)
    if rounded := [place for place in places if _may_be_rounded(table[place])]:
        table = _parse(body, delimiter, places, types | dict.fromkeys(rounded, pa.string()))
        types |= {place: pa.string() for place in rounded if _is_whole(table[place])}
    table = with_numbers(table, set(types), delimiter, headers)
    columns = [_trimmed(column) for column in table.columns]
    for place in map(int, ids):
        columns[place] = _as_ids(columns[place])
    return pa.table(columns, headers)


def _may_be_rounded(column: pa.ChunkedArray) -> bool:
    return column.type == pa.float64() and 2**53 <= (pc.max(pc.abs(column)).as_py() or 0) < math.inf


def _is_whole(column: pa.ChunkedArray) -> bool:
    return bool(pc.all(pc.match_substring_regex(column, r"^\s*-?\d*\s*$")).as_py())


def _as_ids(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Whole numbers, where they lose nothing of how the ids are written."""
    if column.type == pa.string():
        with contextlib.suppress(pa.ArrowInvalid):
            column[:1].cast(pa.float64())  # fails far sooner
            pointed = (column[0].as_py() or "").endswith(".0") if len(column) else False
            text = pc.replace_substring_regex(column, r"\.0$", "") if pointed else column
            numbers = text.cast(pa.int64())
            if numbers.cast(pa.string()).equals(text) and not _may_be_rounded(
                numbers.cast(pa.float64(), safe=False)
            ):
                return numbers
    return column


def _trimmed(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Text without the spaces around it; empty text is missing."""
    if pa.types.is_date(column.type):  # which Arrow finds unasked
        column = column.cast(pa.string())
    if column.type != pa.string():
        return column
    text = pc.ascii_trim_whitespace(column)
    empty = pc.equal(pc.binary_length(text), 0)
    return pc.if_else(empty, None, text) if pc.any(empty).as_py() else text


def _layout(
    lines: list[str], wanted: Wanted, delimiters: str
) -> tuple[str, int, list[str], list[list[str]]]:
    """The delimiter, the lines down to the header's end, the header, and the first rows."""
    found: list[tuple[str, int, list[str], list[list[str]]]] = []
    widest: list[str] = []
    for delimiter in delimiters:
        if delimiter == " " and found:  # any title has spaces
            break
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        for row in itertools.islice(reader, _ROWS_ABOVE_HEADER):
            headers = [" ".join(each.split()) for each in row]
            if len(headers) > 1 and wanted.is_header(headers):
                n_lines = reader.line_num
                rows = [row for row in itertools.islice(reader, _ROWS_SEEN) if "".join(row).strip()]
                found.append((delimiter, n_lines, headers, rows))
                break
            widest = widest if delimiter == " " else max(widest, headers, key=len)
    if not found:
        shown = checks.listing((name[:40] for name in widest), 30) or "none"
        raise NoHeaderError(f"no header was recognised; it seems to have {shown}. {wanted.mend}")
    return min(found, key=lambda layout: (layout[1], -len(layout[2])))


def _cover_rows(
    headers: list[str], rows: list[list[str]], delimiter: str, quoted: bool
) -> list[str]:
    """Headers for every field, where rows end in delimiters or start with R's row names."""
    width = len(rows[0]) if rows else len(headers)
    if not any(any(row[len(headers) :]) for row in rows):
        unnamed_rest = not any(headers[width:])
        return (headers + [""] * width)[:width] if unnamed_rest else headers
    # Row names are distinct; split decimal commas and stray delimiters are not row names.
    names = {row[0] for row in rows if len(row) == len(headers) + 1}
    if len(names) == len(rows) and (delimiter != "," or quoted):
        return ["", *headers]
    raise ValueError(
        f"some rows have more fields than the {len(headers)} headers. Quote any text or numbers "
        f"that hold {delimiter!r}."
    )


def _parse(body: pa.Buffer, delimiter: str, places: list[str], types: dict[str, Any]) -> pa.Table:
    if body.size == 0:
        return pa.table({place: pa.nulls(0) for place in places})
    ragged = []

    def judge(row: Any) -> str:
        if not row.text.strip(f'{delimiter} \t"\x1a'):
            return "skip"
        ragged.append(row)
        return "error"

    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(body),
            pyarrow.csv.ReadOptions(column_names=places),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter, newlines_in_values=True, invalid_row_handler=judge
            ),
            pyarrow.csv.ConvertOptions(column_types=types, timestamp_parsers=[]),
        )
    except pa.ArrowInvalid as error:
        if ragged:
            raise ValueError(
                f"the row {ragged[0].text[:80]!r} has {ragged[0].actual_columns} fields, not "
                f"{len(places)}. Remove any notes or totals, and quote text that holds "
                f"{delimiter!r}. If it is the last row, the file may be cut short."
            ) from None
        raise UnicodeError if "UTF8" in str(error) else error from None
    if pa.binary() in table.schema.types:
        raise UnicodeError
    for column in table.columns:
        _refuse_swallowed_rows(column, delimiter, len(places))
    return table


def _refuse_swallowed_rows(column: pa.ChunkedArray, delimiter: str, width: int) -> None:
    """A quote that is never closed turns the rows after it into one field."""
    row = f"\n([^\n{delimiter}]*[{delimiter}]){{{min(width - 1, 50)}}}"
    for chunk in column.chunks:
        text = getattr(chunk, "dictionary", chunk)
        if text.type == pa.string() and len(text) and b"\n" in bytes(text.buffers()[2] or b""):
            for value in text.filter(pc.match_substring_regex(text, row))[:1].to_pylist():
                raise ValueError(f"a stray quote joins several rows, at {value[:60]!r}. Remove it.")


def as_delimited(rows: Sequence[Sequence[Any]]) -> bytes:
    """A sheet's rows as text, so that one reader serves both."""
    text, width = io.StringIO(), max(map(len, rows), default=0)
    csv.writer(text, delimiter="\t").writerows([*r, *[None] * (width - len(r))] for r in rows)
    return text.getvalue().encode()
