"""Columns of numbers with decimal commas or thousands separators."""

import re
import warnings
from collections.abc import Collection, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from .. import checks
from ..formats import recognise
from ..headers import matching

_ERRORS = "#DIV/0!", "#VALUE!", "#NUM!", "#REF!"
_MISSING = pa.array([*_ERRORS, "", "NA", "N/A", "#N/A", "NaN", "nan", "null", "NULL", "n/a"])
_GROUPING = "[ '’\u00a0\u202f]"
_SEEN_FIRST = 50
_NOT_MEASURED = r"^(n[./]?[ad]\.?|nan|null|none|missing|unknown|not \w+|[-–—.?]+)$"
_MOST_STRAYS = 0.1
_MOST_CLUSTERS = 50


def _spelling(decimal: str, thousands: str) -> str:
    whole = rf"(\d*|[1-9]\d{{0,2}}(({thousands}|{_GROUPING})\d{{3}})+)"
    return rf"^[-+−]?({whole}({decimal}\d*)?([eE][-+]?\d+)?|[iI]nf)$"


# For each decimal mark, how its numbers look and what to remove from them.
_SPELLINGS = {".": (_spelling(r"\.", ","), ","), ",": (_spelling(",", r"\."), r"\.")}
_ANY_NUMBER = rf"^\s*[-+−]?([.,]?\d([\d.,]|{_GROUPING})*([eE][-+]?\d+)?|[iI]nf)\s*$"


def with_numbers(
    table: pa.Table, labels: Collection[str], delimiter: str, headers: Sequence[str]
) -> pa.Table:
    """Convert each text column of numbers. "1,234" stays text unless the file's other numbers, or
    its semicolons, show what its commas are."""
    form = recognise(headers)
    axes = matching("|".join([*form.x, *form.y]), headers)  # a word there is an error
    texts = {
        name: _cleaned(column) if header in axes else without_strays(_cleaned(column), header)
        for name, header, column in zip(table.column_names, headers, table.columns, strict=True)
        if name not in labels and column.type == pa.string() and _starts_with_numbers(column)
    }
    if not texts:
        return table
    possible = {name: _possible_marks(column) for name, column in texts.items()}
    shown = {marks[0] for marks in possible.values() if len(marks) == 1}
    fractions = [name for name in table.column_names if _has_fractions(table[name])]
    if not shown:
        shown = {"."} if fractions else {","} if delimiter == ";" else set()
    columns = {}
    for name, marks in possible.items():
        if len(marks) == 2 and pc.any(pc.match_substring_regex(texts[name], "[.,]")).as_py():
            marks = list(shown) if len(shown) == 1 else []
        if marks:
            columns[name] = _converted(texts[name], marks[0])
    for name in fractions if "," in shown else ():
        if _may_be_grouped(table[name]):
            raise ValueError(
                f"column {int(name) + 1} has points, which could mark thousands or decimals, and "
                "others have decimal commas. Save it with one decimal mark, and no other."
            )
    return pa.table({name: columns.get(name, table[name]) for name in table.column_names})


def _starts_with_numbers(column: pa.ChunkedArray) -> bool:
    """Or with nothing, so that only the rest can tell."""
    start = _cleaned(column[:_SEEN_FIRST])
    found = pc.match_substring_regex(start, f"{_ANY_NUMBER}|{_NOT_MEASURED}", ignore_case=True)
    return pc.any(found).as_py() is not False


def without_strays(column: pa.ChunkedArray, header: str) -> pa.ChunkedArray:
    """Among measurements, a few words such as "ND" or "<LOD" become missing, with a warning."""
    is_number = pc.match_substring_regex(column, _ANY_NUMBER)
    numbers = column.filter(is_number)
    strays = column.filter(pc.invert(is_number))
    if not (len(numbers) and len(strays)):
        return column
    known = pc.all(pc.match_substring_regex(strays, _NOT_MEASURED, ignore_case=True)).as_py()
    # Clusters' numbers are few and whole, and a word among them is one more cluster.
    measured = pc.any(pc.match_substring_regex(numbers, "[.,]")).as_py() or (
        pc.count_distinct(numbers).as_py() > _MOST_CLUSTERS
    )
    if not (known or (measured and len(strays) <= _MOST_STRAYS * len(column))):
        return column
    warnings.warn(
        f"The column {header!r} holds numbers, but {checks.listing(strays.unique().to_pylist())} "
        f"in {len(strays):,} of its rows. Those are read as missing.",
        stacklevel=7,
    )
    return pc.if_else(is_number, column, None)


def check_points(headers: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Among semicolons, a column such as 987, 1.234, 12 could hold whole numbers."""
    for name, values in zip(headers, zip(*rows, strict=False), strict=False):
        whole = all(re.fullmatch(r"-?(\d{1,3}|[1-9]\d{0,2}\.\d{3})", value) for value in values)
        if whole and 0 < sum("." in value for value in values) < len(values):
            raise ValueError(
                f"the points in {name!r} could mark thousands or decimals. Save it with no "
                "thousands separator, or with commas between the fields."
            )


def _cleaned(column: pa.ChunkedArray) -> pa.ChunkedArray:
    column = pc.utf8_trim_whitespace(column)
    return pc.if_else(pc.is_in(column, _MISSING), None, column)


def _possible_marks(column: pa.ChunkedArray) -> list[str]:
    def all_match(pattern: str) -> bool:
        return bool(pc.all(pc.match_substring_regex(column, pattern), min_count=0).as_py())

    has_digits = all_match(r"^[-+−]?[.,]?\d|nf$")
    return [mark for mark, (pattern, _) in _SPELLINGS.items() if has_digits and all_match(pattern)]


def _converted(column: pa.ChunkedArray, mark: str) -> pa.ChunkedArray:
    column = pc.replace_substring_regex(column, f"{_SPELLINGS[mark][1]}|{_GROUPING}|^\\+", "")
    column = pc.replace_substring(pc.replace_substring(column, ",", "."), "−", "-")
    return pc.cast(column, pa.float64())


def _has_fractions(column: pa.ChunkedArray) -> bool:
    head = column[:1000]
    return column.type == pa.float64() and bool(pc.any(pc.not_equal(head, pc.floor(head))).as_py())


def _may_be_grouped(column: pa.ChunkedArray) -> bool:
    short = pc.and_(pc.equal(column, pc.round(column, 3)), pc.less(pc.abs(column), 1000))
    return bool(pc.all(short).as_py())
