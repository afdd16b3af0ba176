"""Vendors' tables, units, joins and overlapping images."""

import numpy as np
import pandas as pd
import pytest

from ecotone import methods, simulate
from ecotone.tissue import read_cells

X, Y, TYPES = [4.5, 20, 31], [7, 9.5, 2], ["T", "B", "T"]
BOX = {"XMin": [4, 18, 30], "XMax": [5, 22, 32], "YMin": [6, 9, 0], "YMax": [8, 10, 4]}
LOCAL = {"fov": [1, 1, 2], "cell_ID": [1, 2, 1], "cell_id": list("abc"), "slide_ID": 1}
# The columns, then the unit, the samples and whether there are types.
VENDORS = {
    "Xenium": ({"x_centroid": X, "y_centroid": Y, "transcript_counts": 3}, "µm", 1, False),
    "MCMICRO": ({"X_centroid": X, "Y_centroid": Y, "Solidity": 1}, "px", 1, False),
    "CosMx": (
        {"CenterX_local_px": 1, "CenterY_local_px": 1, "RNA_nbclust_a_1_clusters": TYPES}
        | {"CenterX_global_px": X, "CenterY_global_px": Y, **LOCAL},
        *("px", 1, True),
    ),
    "CosMx, by field": ({"CenterX_local_px": X, "CenterY_local_px": Y, **LOCAL}, "px", 2, False),
    "MERSCOPE": ({"center_x": X, "center_y": Y, "volume": 1, "fov": None}, "µm", 1, False),
    "QuPath": (
        {"Image": list("aab"), "Class": TYPES, "Centroid X Âµm": X, "Centroid Y μm": Y},
        *("µm", 2, True),
    ),
    "inForm": (
        {"Sample.Name": "s", "Phenotype": TYPES, "Cell.X.Position": X, "Cell.Y.Position": Y},
        *("px", 1, True),
    ),
    "steinbock": ({"centroid-0": Y, "centroid-1": X}, "px", 1, False),
    "HALO": (
        {"Image Location": "a.tif", "Analysis Region": list("112"), "Area (µm²)": 1, **BOX},
        *("px", 2, False),
    ),
    "a plain table": ({"Position X (µm)": X, "Position Y (µm)": Y, "Type": TYPES}, "µm", 1, True),
}


@pytest.fixture
def save(tmp_path):
    def to_file(columns, name="cells.csv", **options):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        pd.DataFrame(columns).to_csv(tmp_path / name, index=False, **options)
        return tmp_path / name

    return to_file


@pytest.mark.parametrize("vendor", VENDORS)
def test_each_vendor_is_recognised(save, vendor):
    columns, unit, n_samples, typed = VENDORS[vendor]
    cells = read_cells(save(columns))
    assert (cells.x.tolist(), cells.y.tolist()) == (X, Y)
    assert (cells.unit, len(cells.samples)) == (unit, n_samples)
    assert cells.to_frame()["cell_type"].tolist() == (TYPES if typed else ["unlabelled"] * 3)
    assert f"Read as {vendor}, with unit {unit}" in repr(cells)


def test_the_reference_files(data_folder):
    folder = data_folder / "formats"
    expected, manifest = (pd.read_csv(folder / f"{name}.csv") for name in ("expected", "manifest"))
    assert len(manifest) == 16
    for row in manifest.fillna({"cell_type": "", "unit": "unknown"}).itertuples():
        cells = read_cells(folder / row.file)
        columns = ["x", "y", "cell_type"][: 2 + bool(row.cell_type)]
        assert (cells.to_frame()[columns] == expected[columns]).all(axis=None), row.file
        assert cells.unit == row.unit.replace("um", "µm")
    flags = {"Tumor": "PanCK", "CD8 T cell": "CD8", "Macrophage": "CD68", "B cell": "CD20"}
    rules = {name: f"{flag} Positive" for name, flag in flags.items()}
    halo = read_cells(folder / "halo_objects.csv", cell_type=rules)
    assert halo.to_frame()["cell_type"].equals(expected["cell_type"])


def test_types_from_flags_and_from_several_columns(save):
    flags = {**BOX, "CD3 Positive": [1, 1, 0], "CD8 Positive": [1, 0, 0]}
    rules = {"killer": ["cd3 positive", "CD8 Positive"], "T": "CD3 Positive"}
    frame = read_cells(save(flags), cell_type=rules).to_frame()
    assert frame["cell_type"].tolist() == ["killer", "T", "unlabelled"]
    schemes = {"Phenotype CD8": ["CD8+", "other", "#N/A"], "Phenotype CK": ["other", "CK+", "#N/A"]}
    frame = read_cells(save({"Cell X Position": X, "Cell Y Position": Y, **schemes})).to_frame()
    assert frame["cell_type"].tolist() == ["CD8+/other", "other/CK+", "unlabelled"]


def test_annotations_are_not_cells(save):
    kinds = {"Object type": ["Annotation", "Cell", "Detection"]}
    assert len(read_cells(save({"Centroid X px": X, "Centroid Y px": Y, **kinds}))) == 2


@pytest.fixture(scope="module")
def tissue():
    return simulate.scenario("random", side=300, rng=0).to_frame()[["x", "y", "cell_type"]]


DEFAULTS = {
    "site_densities": methods.site_densities,
    "fit_niches": lambda cells, **length: methods.fit_niches(cells, 2, **length),
    "niche_test": lambda cells, **length: methods.niche_test(cells, 2, n_resamples=9, **length),
    "contacts": methods.contacts,
    "neighbour_counts": lambda cells, **length: methods.neighbour_counts(cells, "A", "B", **length),
}


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("call", DEFAULTS.values(), ids=DEFAULTS)
def test_no_default_in_microns_is_applied_silently(save, tissue, call):
    pixels = save(tissue.rename(columns={"x": "x_px", "y": "y_px"}))
    with pytest.raises(ValueError, match="the cells are in pixels"):
        call(read_cells(pixels))
    call(read_cells(pixels), radius=25)
    call(read_cells(pixels, pixel_size=1))
    with pytest.warns(UserWarning, match="their file did not say"):
        call(read_cells(save(tissue)))
    with pytest.raises(ValueError, match=r"cells lie 0\.01\d* units apart"):
        call(tissue.assign(x=tissue["x"] / 1000, y=tissue["y"] / 1000))


def test_a_pixel_size_converts_pixels_but_not_microns(save):
    cells = read_cells(save(VENDORS["steinbock"][0]), pixel_size=0.5, window=(0, 0, 16, 5))
    assert (cells.x.tolist(), cells.unit) == ([2.25, 10, 15.5], "µm")
    with pytest.raises(ValueError, match="µm already"):
        read_cells(save(VENDORS["Xenium"][0]), pixel_size=0.2125)
    with pytest.raises(ValueError, match="different units"):
        read_cells([save(VENDORS[name][0], f"{name}.csv") for name in ("Xenium", "MCMICRO")])


def test_types_and_markers_join_by_id(save):
    ids = [2**63 + 1, 2**63 + 2, 2**63 + 3]
    cells = save({"EntityID": ids, "center_x": X, "center_y": Y})
    types = save({"cell": [ids[2], ids[0], 5], "Cell type": ["NA", "007", "B"]}, "types.csv")
    markers = pd.DataFrame({"CD8": [3, 2, 1]}, pd.Index(ids[::-1], name="EntityID"))
    with pytest.warns(UserWarning, match="joined table") as caught:
        frame = read_cells(cells, join=[types, markers]).to_frame()
    assert frame[["cell_type", "CD8"]].to_numpy().tolist() == [
        ["007", 1],
        ["unlabelled", 2],
        ["NA", 3],
    ]
    assert [str(each.message).partition(": ")[2] for each in caught] == [f"'{ids[1]}'", "'5'"]


def test_ids_that_restart_join_within_their_sample(save, tmp_path):
    for number in (1, 2):
        save({"Object": [1, 2, 3], **VENDORS["steinbock"][0]}, f"regionprops/patient{number}.csv")
        save(
            {"Object": [3, 2, 1], "CD8": number * np.array([3, 2, 1])},
            f"levels/patient{number}.csv",
        )
    folder = tmp_path / "regionprops"
    assert read_cells(folder, join=tmp_path / "levels").marks["CD8"].tolist() == [1, 2, 3, 2, 4, 6]
    long = {"patient_id": [2, 2, 1], "Object": 3, "marker": ["a", "b", "a"], "value": [5, 6, 7]}
    with pytest.warns(UserWarning, match="Cells with no row"):
        frame = read_cells(folder, join=save(long)).to_frame()
    assert frame.loc[[2, 5], ["a", "b"]].fillna(0).to_numpy().tolist() == [[7, 0], [5, 6]]
    with pytest.raises(ValueError, match="does not say which sample"):
        read_cells(folder, join=tmp_path / "levels" / "patient1.csv")


@pytest.mark.filterwarnings("ignore:.*joined table")
def test_clinical_data_join_to_samples_or_patients(save):
    images = {"x": X, "y": Y, "sample": ["s1", "s2", "s3"]}
    by_sample = {"Image": ["s3", "s1", "s2"], "Patient": ["q", "007", "007"], "age": [70, 50, 50]}
    cells = read_cells(save(images), clinical=save(by_sample, "clinical.csv", sep=";"))
    assert dict(cells.patients) == {"s1": "007", "s2": "007", "s3": "q"}
    assert cells.marks["age"].tolist() == [50, 50, 70]
    by_patient = pd.DataFrame({"Patient ID": ["q", "z"], "arm": ["drug", "none"]})
    cells = read_cells(save(images | {"patient": list("ppq")}), clinical=by_patient)
    assert pd.Series(cells.marks["arm"]).fillna("").tolist() == ["", "", "drug"]
    headerless = save({"a": [3, 2, 1], "b": [0, 0, 1]}, "class.csv", header=False)
    assert read_cells(save(images), clinical=headerless).marks["class"].tolist() == [1, 0, 0]


@pytest.mark.parametrize(
    ("option", "table", "message"),
    [
        (
            "clinical",
            {"patient": [1, 2], "age": 5},
            "none of its columns 'patient' names the samples",
        ),
        ("clinical", {"sample": "roi1", "age": [5, 6]}, "several rows for 'roi1'"),
        ("join", {"cell_id": [8, 9], "CD8": 1}, "no id matches"),
        ("join", {"cell_id": [1, 1], "CD8": [1, 2]}, "several rows for '1'"),
        ("join", {"name": [1], "CD8": 1}, "holds ids like 'cell_id'"),
    ],
)
def test_bad_joins_are_explained(save, option, table, message):
    cells = save({"cell_id": [1, 2, 3], "x": X, "y": Y, "sample": ["roi1", "roi2", "roi2"]})
    with pytest.raises(ValueError, match=message):
        read_cells(cells, **{option: save(table, "other.csv")})


NUMBERED = {"x": range(4), "y": 0, "sample": [1, 2, 3, 4], "Subject ID": [3, 4, 1, 2]}


@pytest.mark.parametrize(
    "text",
    [
        "patient,arm\n1,c\n2,NA\n3,a\n4,b\n",
        '"","sample","arm"\n"1",4,NA\n"2",3,"c"\n"3",2,"b"\n"4",1,"a"\n',
        "Table 1, 2024\n,Baseline,\nNo,Image,arm\n1,4,n/a\n2,3,c\n3,2,b\n4,1,a\n",
    ],
)
def test_numbered_samples_are_not_taken_for_patients_or_rows(save, tmp_path, text):
    (tmp_path / "clinical.csv").write_text(text)
    cells = read_cells(save(NUMBERED), clinical=tmp_path / "clinical.csv")
    assert pd.Series(cells.marks["arm"]).fillna("").tolist() == ["a", "b", "c", ""]


def test_clinical_ids_that_could_be_either_are_refused(save):
    with pytest.raises(ValueError, match="could name samples or patients"):
        read_cells(save(NUMBERED), clinical=pd.DataFrame({"id": [1, 2, 3, 4], "arm": 1}))
    table = pd.DataFrame({"sample": [1, 2, 3], "Donor": list("ppq")}).sort_values("Donor")[::-1]
    with pytest.warns(UserWarning, match="Samples with no row"):
        cells = read_cells(save({k: NUMBERED[k] for k in ("x", "y", "sample")}), clinical=table)
    assert list(cells.patients.values()) == ["p", "p", "q", "4"]


def test_joined_types_fill_a_blank_column(save):
    cells = save({"Object ID": [1, 2, 3], "Centroid X px": X, "Centroid Y px": Y, "Class": None})
    found = read_cells(cells, join=pd.DataFrame({"Object ID": [1, 2, 3], "Class": TYPES}))
    assert found.to_frame()["cell_type"].tolist() == TYPES
