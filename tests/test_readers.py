import gzip

import pandas as pd
import pytest

from ecotone.tissue import read_cells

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
        ("", "no header names"),
        ("a,b,c\n1,2,3\n", "it seems to have 'a', 'b', 'c'"),
        ("x,y,type\n1,2,A\n", "no column is named 'cell_type'"),
        ("x,y,cell_type\n", "holds no cells"),
        ("x,y,cell_type\n1,2,A\n1,,A\n", r"slide.csv: Column 'y' .* rows 1"),
        ("x,y,x,cell_type\n1,2,3,A\n", "could each be 'x'"),
        ('x,y,cell_type\n"1,234",2,A\n', "thousands or decimals"),
        ("x,y,cell_type\n1,5,2,5,A\n3,5,4,5,B\n", "more fields than"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
    ],
)
def test_bad_files_are_explained(tmp_path, text, message):
    with pytest.raises(ValueError, match=message):
        read_cells(write(tmp_path / "slide.csv", text))


def test_row_names_without_a_header_are_skipped(tmp_path):
    text = '"x"\t"y"\t"cell_type"\n"1"\t5\t6\t"A"\n"2"\t7\t8\t"B"\n'
    frame = read_cells(write(tmp_path / "r.tsv", text)).to_frame()
    assert frame[["x", "y", "cell_type"]].to_numpy().tolist() == [[5, 6, "A"], [7, 8, "B"]]


def test_numbered_types_agree_between_files_and_na_is_no_patient(tmp_path):
    frame = pd.DataFrame({"x": [1, 2, 3], "y": 0, "cell_type": [1, 2, 2]})
    frame.to_parquet(tmp_path / "a.parquet")
    frame.to_csv(tmp_path / "b.csv")
    frame.assign(cell_type=[1, 2, None]).to_csv(tmp_path / "c.csv")
    assert read_cells(tmp_path).types == ("1", "2", "unlabelled")
    with pytest.raises(ValueError, match="'patient' is missing"):
        read_cells(write(tmp_path / "r.csv", "x,y,cell_type,sample,patient\n1,2,A,s,NA\n"))


def test_missing_paths(tmp_path):
    with pytest.raises(ValueError, match="does not exist"):
        read_cells(tmp_path / "absent.csv")
    with pytest.raises(ValueError, match="holds no CSV"):
        read_cells(tmp_path)


def test_the_keren_cohort(keren):
    assert (len(keren), len(keren.samples), len(keren.types)) == (197_678, 40, 17)
