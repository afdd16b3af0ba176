import pandas as pd
import pytest

from ecotone import methods, simulate
from ecotone.methods.overview.columns import find_columns

HOSTILE = {"B": "<b>$x_$</b>", "CD8-T": "=cmd|' /C calc'!A0", "NK": "../../é"}


def test_the_simulated_cohort_gives_up_what_was_planted():
    result = methods.analyse(simulate.example_cohort(rng=1))
    assert (result.skipped, result.columns.markers) == ({}, ["PD-L1", "Ki67"])
    assert result.niche_test.pvalue < 0.01

    def strongest(name):
        return result.tables[name].sort_values("pvalue").iloc[0]

    assert strongest("phenotypes")[["cell_type", "marker"]].tolist() == ["Macrophages", "PD-L1"]
    differing = result.tables["group_colocalisation"].query("qvalue < 0.05 and estimate > 0")
    assert {"Macrophages", "Endothelial"} in list(map(set, differing[["a", "b"]].to_numpy()))
    row = result.tables["survival"].set_index("feature").loc["density of Keratin-positive tumor"]
    assert (row["estimate"] > 0, row["qvalue"] < 0.05) == (True, True)


def test_files_in_and_a_report_out(run, tmp_path):
    frame = simulate.example_cohort(6, rng=0).to_frame().replace({"cell_type": HOSTILE})
    frame = frame.rename(columns={"PD-L1": "@<i>$_$", "group": "<u>arm"})
    frame["sample"] = "<s>$_$" + frame["sample"]
    clinical = ["sample", "patient", "<u>arm", "time", "event"]
    frame[clinical].drop_duplicates().to_excel("clinical.xlsx", index=False)
    frame.drop(columns=clinical[1:]).to_parquet("cells.parquet")
    command = "analyse", "cells.parquet", "--clinical", "clinical.xlsx", "--out", "out"
    status, printed, _ = run(*command)
    assert (status, "Not done" in printed, "their file did not say" in printed) == (0, False, True)
    page = (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert not any(tag in page for tag in ("<i>", "<u>", "<s>", "<b>$", "://"))
    assert (page.count("Null hypothesis"), page.count("<img")) == (6, 7)
    assert len(list((tmp_path / "out").iterdir())) == 11
    for path in (tmp_path / "out").glob("*.csv"):
        text = pd.read_csv(path).select_dtypes(exclude=["number", "bool"]).stack().astype(str)
        assert not text.str.match("[=@+]").any()
    assert pd.read_parquet("out/cells.parquet")["x"].equals(frame["x"])
    assert "--overwrite" in run(*command)[2]
    assert (tmp_path / "out" / "report.html").read_text(encoding="utf-8") == page


def test_a_raw_export_gets_what_it_can(run, tmp_path):
    cells = simulate.add_markers(simulate.layered_tissue(window=(0, 0, 400, 400), rng=0), rng=0)
    frame = cells.to_frame()[["x", "y", *cells.truth["markers"]]].assign(Solidity=cells.y)
    frame.rename(columns={"x": "X_centroid", "y": "Y_centroid"}).to_csv("cells.csv", index=False)
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "survival.csv").touch()
    status, _, error = run("analyse", "cells.csv", "--out", "out", "--overwrite")
    assert (status, "in pixels" in error, (tmp_path / "out/survival.csv").exists()) == (
        2,
        True,
        True,
    )
    status, printed, _ = run(
        "analyse", "cells.csv", "--pixel-size", 1, "--out", "out", "--overwrite"
    )
    assert (status, printed.count("Not done")) == (0, 6)
    assert {path.name for path in (tmp_path / "out").glob("*.csv")} == {
        "samples.csv",
        "domains.csv",
    }


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groups": ["Ki67"]}, "one value for each patient"),
        ({"markers": ["Ki-67"]}, "Did you mean 'Ki67'"),
        ({"radius": 2000}, "Check its unit"),
        ({"survival": ["time"]}, "time and event"),
    ],
)
def test_bad_columns_are_explained(options, message):
    with pytest.raises(ValueError, match=message):
        methods.analyse(simulate.example_cohort(2, rng=0), **options)


@pytest.mark.parametrize(
    ("names", "survival", "groups"),
    [
        (["os_months", "os_censored", "pfs_event"], None, []),
        (
            ["PFS days", "OS days", "OS status", "PFS status", "arm"],
            ("PFS days", "PFS status"),
            ["arm"],
        ),
        (["Survival (days)", "dead"], ("Survival (days)", "dead"), []),
    ],
)
def test_endpoints_are_never_mixed(names, survival, groups):
    cells = simulate.scenario(n_patients=6, side=100, rng=0)
    timed = {name: "days" in name or "months" in name for name in names}
    marks = {name: cells.sample_codes % (9 if time else 2) for name, time in timed.items()}
    found = find_columns(cells.with_marks(**marks), None, None, None)
    assert (found.survival, found.groups) == (survival, groups)


def test_shapes_and_positions_are_not_markers():
    markers = ["EPX", "Clusterin", "CD8 Mean (Normalized Counts)", "PD-L1", "Mean.PanCK", "gH2AX"]
    others = ["Cell: Length µm", "nCount_RNA", "x_slide_mm", "UMAP_1", "leiden", "XMin", "CellID"]
    cells = simulate.scenario(side=100, rng=0)
    cells = cells.with_marks(**dict.fromkeys(markers + others, cells.x))
    assert find_columns(cells, None, None, None).markers == markers
