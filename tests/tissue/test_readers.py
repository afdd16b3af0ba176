import gzip
import io
import re
import warnings

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ecotone.tissue import Cells, read_cells, to_anndata
from ecotone.tissue.reading import limits

CLEAN = "x,y,cell_type,cd8\n1.5,2.25,NA,0.5\n3,4.125,007,1\n10.1,0.3,Tréguier 細胞,2.5\n"
EXPECTED = pd.DataFrame(
    {
        "x": [1.5, 3, 10.1],
        "y": [2.25, 4.125, 0.3],
        "cell_type": ["NA", "007", "Tréguier 細胞"],
        "sample": "slide",
        "cd8": [0.5, 1, 2.5],
    }
)
SAVED_AS = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "UTF-16": CLEAN.encode("utf-16"),
    "other spaces and accents": CLEAN.replace("é", "e\u0301").replace(" 細", "\xa0細"),
    "CR": CLEAN.replace("\n", "\r"),
    "quoted decimal commas": re.sub(r"(\d+)\.(\d+)", r'"\1,\2"', CLEAN),
    "a separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "title": "Cells, slide 1\n\n" + CLEAN,
    "empty rows": CLEAN.replace("\n3", "\n\n,,,\n3") + ",,,\n\n",
    "headers": CLEAN.replace("x,y,cell_type", " X ,Y,Cell Type"),
    "spaces": CLEAN.replace(",", ", "),
    "trailing commas": CLEAN.replace("\n", ",\n").replace(",\n", "\n", 1),
    "trailing commas, also in the header": CLEAN.replace("\n", ",\n"),
}


def write(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


@pytest.mark.parametrize("text", SAVED_AS.values(), ids=SAVED_AS)
def test_files_as_people_save_them(tmp_path, text):
    frame = read_cells(write(tmp_path / "slide.csv", text)).to_frame()
    pd.testing.assert_frame_equal(frame, EXPECTED)


def test_parquet_and_gzip(tmp_path):
    EXPECTED.drop(columns="sample").to_parquet(tmp_path / "slide.parquet")
    for path in (
        tmp_path / "slide.parquet",
        write(tmp_path / "slide.csv.gz", gzip.compress(CLEAN.encode())),
    ):
        pd.testing.assert_frame_equal(read_cells(path).to_frame(), EXPECTED)


def test_a_folder_has_a_sample_for_each_file(tmp_path):
    for name in ("b.csv", "a.1.csv", "._a.csv", "notes.md"):
        write(tmp_path / name, CLEAN)
    cells = read_cells(tmp_path, window=(0, 0, 20, 20), patient={"a.1": "p", "b": "p"})
    assert (cells.samples, len(cells), cells.windows["b"].area) == (("a.1", "b"), 6, 400)


def test_files_that_reuse_a_name_are_not_pooled(tmp_path):
    named = "x,y,cell_type,sample\n1,2,A,ROI1\n"
    assert read_cells([write(tmp_path / f"{n}.csv", named) for n in "pq"]).samples == (
        "p/ROI1",
        "q/ROI1",
    )
    assert len(read_cells([write(tmp_path / n / "cells.csv", CLEAN) for n in "pq"]).samples) == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no header was recognised"),
        ("a,b,c\n1,2,3\n", "it seems to have 'a', 'b', 'c'"),
        ("x,y,cell_type\n1,2,A\n3,inf,A\n", "rows 1 .* hold inf"),
        ("x,y,cell_type\n1,2,A\n3,4\n", "the row '3,4' has 2 fields, not 3"),
        ('x,y,cell_type\n1,2,T\n3,4,"B\n5,6,T\n7,8,T', "a stray quote"),
        ("x;y\n1.234;2\n987;1\n", "could mark thousands or decimals"),
        ("id,x,y\n1,2,3\n2,4,5\nTotal,6,8\n", "seems to be a total"),
        ("x;y\n1.234;2,5\n", "could mark thousands or decimals"),
        (b"\xd0\xcf\x11\xe0", "old or a locked Excel"),
        ("x,y,cell_type\n", "holds no cells"),
        ("x,y,cell_type\n1,2,A\n1,,A\n", r"slide.csv: Column 'y' .* rows 1"),
        ("x,y,x,cell_type\n1,2,3,A\n", "could each be 'x'"),
        ('x,y,cell_type\n"1,234",2,A\n', "thousands or decimals"),
        ("x,y,cell_type\n1,5,2,5,A\n3,5,4,5,B\n", "more fields than"),
        ("x,y,cell_type\n1,2,Tréguier\n".encode("cp1252"), "not UTF-8"),
    ],
)
def test_bad_files_are_explained(tmp_path, text, message):
    with pytest.raises(ValueError, match=message):
        read_cells(write(tmp_path / "slide.csv", text))


@pytest.mark.parametrize("delimiter", "\t ,")
def test_row_names_without_a_header_are_skipped(tmp_path, delimiter):
    text = '"x"|"y"|"cell_type"\n"1"|5|6|"A"\n"2"|7|8|"B"\n'.replace("|", delimiter)
    frame = read_cells(write(tmp_path / "r.tsv", text)).to_frame()
    assert frame[["x", "y", "cell_type"]].to_numpy().tolist() == [[5, 6, "A"], [7, 8, "B"]]


def test_numbered_types_agree_between_files_and_na_is_no_patient(tmp_path):
    frame = pd.DataFrame({"x": [1, 2, 3], "y": 0, "cell_type": [1, 2, 2]})
    frame.to_parquet(tmp_path / "a.parquet")
    frame.to_csv(tmp_path / "b.csv")
    frame.assign(cell_type=[1, 2, None]).to_csv(tmp_path / "c.csv")
    assert read_cells(tmp_path).types == ("1", "2", "unlabelled")
    with pytest.raises(ValueError, match="'patient' is missing"):
        read_cells(
            write(tmp_path / "r.csv", "x,y,cell_type,sample,patient\n1,2,A,s,NA\n3,4,A,t,p\n")
        )


def test_missing_paths(tmp_path):
    with pytest.raises(ValueError, match="does not exist"):
        read_cells(tmp_path / "absent.csv")
    with pytest.raises(ValueError, match=r"holds no \.csv"):
        read_cells(tmp_path)


def test_the_keren_cohort(keren):
    assert (len(keren), len(keren.samples), len(keren.types)) == (197_678, 40, 17)


def test_a_workbook_reads_like_text(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes on the slide"])
    sheet = book.create_sheet("cells")
    for row in (["Slide 1"], [], ["X", "Y", "Cell type", "cd8"]):
        sheet.append(row)
    for row in EXPECTED.drop(columns="sample").to_numpy().tolist():
        sheet.append(row)
    book.save(tmp_path / "slide.xlsx")
    pd.testing.assert_frame_equal(read_cells(tmp_path / "slide.xlsx").to_frame(), EXPECTED)
    book.copy_worksheet(sheet).title = "more"
    book.save(tmp_path / "slide.xlsx")
    assert read_cells(tmp_path / "slide.xlsx").samples == ("slide/cells", "slide/more")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('x,y\n"1,234.5",2\n', 1234.5),
        ("x;y\n1.234,5;2\n", 1234.5),
        ("x;y\n1\u00a0234,5;2\n", 1234.5),
        ("x;y\n1,234;2\n", 1.234),
        ("x\ty\n1,234\t2,5\n", 1.234),
        ('x,y\n"1,234",2.5\n', 1234),
        ("x,y\n−1.5e1,+2\n", -15),
        ("x;y\n" + "".join(f"{i};0\n" for i in range(1, 999)) + "0,5;0\n", 0.5),
    ],
)
def test_numbers_as_people_spell_them(tmp_path, text, expected):
    assert read_cells(write(tmp_path / "slide.csv", text)).x[-1] == expected


def test_another_encoding_and_exact_ids(tmp_path):
    text = "x,y,cell_type,id,code\n1,2,Tréguier,18446744073709551617,007\n3,4,None,,12\n"
    cells = read_cells(write(tmp_path / "slide.csv", text.encode("cp1252")), encoding="cp1252")
    assert cells.types == ("None", "Tréguier")
    assert cells.to_frame()[["id", "code"]].iloc[0].tolist() == ["18446744073709551617", "007"]


LABELS = st.sampled_from(
    ["NA", "None", "007", "7", "a b", "é;,", 'say "hi"', "細胞", "TRUE", "nan"]
)


@given(
    st.lists(st.tuples(st.floats(-1e7, 1e7), st.floats(-1e7, 1e7), LABELS), min_size=1),
    st.sampled_from([(",", "."), (";", ","), (";", "."), ("\t", "."), ("|", ".")]),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.booleans(),
)
def test_generated_files_read_exactly(tmp_path, rows, marks, ending, encoding, index):
    frame, path = pd.DataFrame(rows, columns=["x", "y", "cell_type"]), tmp_path / "slide.csv"
    options = {"sep": marks[0], "decimal": marks[1], "lineterminator": ending, "encoding": encoding}
    frame.to_csv(path, index=index, **options)
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        assert read_cells(path).to_frame()[list(frame)].equals(frame)


@pytest.fixture(scope="module")
def whole_files():
    table, book = EXPECTED.drop(columns="sample"), io.BytesIO()
    table.to_excel(book, index=False)
    text = CLEAN.encode()
    return [text, gzip.compress(text), table.to_parquet(), book.getvalue()]


@settings(max_examples=300)
@given(st.data())
def test_damaged_files_give_cells_or_our_own_error(tmp_path, whole_files, data):
    content = bytearray(data.draw(st.sampled_from(whole_files)))
    for _ in range(data.draw(st.integers(1, 3))):
        start = data.draw(st.integers(0, len(content)))
        length = data.draw(st.sampled_from([0, 1, 4, 10**6]))
        pieces = st.sampled_from([b"", b'"', b",", b"\n", b"\0", b";", b"e9"]) | st.binary(
            max_size=4
        )
        content[start : start + length] = data.draw(pieces)
    try:
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            cells = read_cells(write(tmp_path / "slide.csv", bytes(content)))
    except ValueError as error:
        assert (type(error), "slide.csv" in str(error)) == (ValueError, True)  # noqa: PT017
    else:
        assert np.isfinite([cells.x, cells.y]).all()
        assert len(cells.to_frame()) == len(cells) > 0


def test_a_damaged_anndata_file_is_explained(tmp_path):
    to_anndata(EXPECTED).write_h5ad(path := tmp_path / "slide.h5ad")
    with pytest.raises(ValueError, match="cannot be read as AnnData"):
        read_cells(write(path, path.read_bytes()[:4000]))


def test_bombs_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "_ALWAYS_ALLOWED", 100_000)
    pd.DataFrame({"x": np.zeros(10**6), "y": 0}).to_parquet(tmp_path / "bomb.parquet")
    write(tmp_path / "bomb.csv.gz", gzip.compress(b"x,y\n" + b"0,0\n" * 10**6))
    book = openpyxl.Workbook()
    for row in range(1, 200):
        book.active.cell(row, 16_000, 1)
    book.save(tmp_path / "bomb.xlsx")
    for path in tmp_path.iterdir():
        with pytest.raises(ValueError, match="over 100 times its size"):
            read_cells(path)
    monkeypatch.setattr(limits, "MAX_CELLS", 1000)
    with pytest.raises(ValueError, match="limit is 1,000 rows"):
        read_cells(tmp_path / "bomb.parquet")


@pytest.mark.parametrize("ids", [["ab-1", "cd-1", "ef-1"], ["é", "ab", "cd"], ["a", "bb", None]])
def test_text_from_arrow_stays_the_same_text(ids):
    sliced = pa.chunked_array([pa.array(["zzzz", *ids[:2]])[1:], pa.array(ids[2:], pa.string())])
    columns = {"x": [0.0, 1, 2], "y": [0.0, 2, 1], "id": pd.arrays.ArrowExtensionArray(sliced)}
    assert Cells.from_frame(pd.DataFrame(columns), cell_type=None).marks["id"].tolist() == ids
