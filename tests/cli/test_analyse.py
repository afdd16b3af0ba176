import base64
import errno
import os
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from ecotone import methods, plot, simulate, tissue
from ecotone.methods.overview import analysis
from ecotone.methods.overview.columns import find_columns
from ecotone.methods.overview.result import need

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


@pytest.fixture(scope="module")
def trial():
    return simulate.example_trial(12, rng=1).to_frame()


def test_a_paired_trial_goes_from_files_to_findings(run, trial):
    design = ["sample", "patient", "arm", "timepoint", "batch"]
    trial[design].drop_duplicates().to_csv("design.csv", index=False)
    trial.drop(columns=design[1:]).to_parquet("cells.parquet")
    command = "analyse", "cells.parquet", "--clinical", "design.csv"
    status, printed, _ = run(*command, "--out", "plain")
    assert (status, "(post − pre) × (drug − placebo)" in " ".join(printed.split())) == (0, True)
    groups = pd.read_csv("plain/group_abundance.csv")[["column", "first", "second"]]
    assert groups.drop_duplicates().to_numpy().tolist() == [
        ["arm", "drug", "placebo"],
        ["timepoint", "post", "pre"],
    ]
    assert run(*command, "--formula", "timepoint * arm + batch", "--out", "model")[0] == 0
    plain, model = (pd.read_csv(f"{out}/model.csv") for out in ("plain", "model"))
    pd.testing.assert_frame_equal(plain, model)
    row = model.set_index("feature").loc["Macrophages around Endothelial"]
    assert (row["n_patients"], row["ci_low"] > 0, row["pvalue"] < 0.01) == (12, True, True)
    page = Path("model/report.html").read_text(encoding="utf-8")
    assert page.index("Macrophages around") < page.index("<img")


def test_a_batch_is_adjusted_for_and_one_that_is_the_groups_is_named(trial):
    before = trial[trial["timepoint"] == "pre"].drop(columns="timepoint")
    result = methods.analyse(before.assign(site=before["batch"].map({"B1": "x", "B2": "y"})))
    assert (result.columns.batch, result.columns.groups) == (["batch"], ["arm", "site"])
    assert set(result.tables["group_abundance"]["column"]) == {"arm"}
    assert ["x against y"] in result.left_out.values()
    adjusted = methods.cohort_test(result.image_features, None, "arm + batch", term="arm", rng=0)
    assert result.tables["group_abundance"]["pvalue"][:17].tolist() == pytest.approx(
        adjusted["pvalue"][:17].tolist()
    )


def test_survival_keeps_a_patients_timepoints_apart(trial):
    time = trial["patient"].str[1:].astype(float)
    result = methods.analyse(trial.assign(time=time, event=1, age=time % 5), formula="age")
    assert set(result.tables["survival"]["occasion"]) == {"timepoint is pre", "timepoint is post"}
    assert "features depend on age" in plot.analysis_report(result)


def test_sharing_a_compartment_is_not_attraction_within_it():
    rng = np.random.default_rng(0)
    x, y = 600 * rng.random((2, 24_000))
    stroma = (x // 100 + y // 100) % 2 == 1
    kinds = np.where(stroma, *(rng.choice(list(names), len(x)) for names in ("ABC", "TUV")))
    frame = pd.DataFrame({"x": x, "y": y, "cell_type": kinds, "sample": np.arange(len(x)) % 8})
    for given in (None, "stroma"):
        result = methods.analyse(frame.assign(stroma=stroma), compartment=given)
        row = result.tables["colocalisation"].set_index(["a", "b"]).loc["A", "B"]
        assert (row["qvalue"] < 0.05, row["estimate"] > 0.5) == (True, True)
        assert (row["within_qvalue"] > 0.05, abs(row["within_estimate"]) < 0.1) == (True, True)
        assert sorted(map(sorted, result.compartments)) == [list("ABC"), list("TUV")] * (not given)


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
    assert (page.count("Null hypothesis"), page.count("<img")) == (6, 9)
    assert len(list((tmp_path / "out").glob("[!.]*"))) == 11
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
    status, _, error = run("analyse", "cells.csv", "--out", "out")
    assert (status, "in pixels" in error) == (2, True)
    status, printed, _ = run(
        "analyse", "cells.csv", "--pixel-size", 1, "--out", "out", "--overwrite"
    )
    assert (status, printed.count("Not done")) == (0, 7)
    assert {path.name for path in (tmp_path / "out").glob("*.csv")} == {
        "samples.csv",
        "domains.csv",
    }


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groups": ["Ki67"]}, "one value for each image"),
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


@pytest.fixture(scope="module")
def cohort():
    return simulate.example_cohort(6, rng=0).to_frame()


@pytest.fixture
def only_counts(monkeypatch):
    """A quick analysis, where the steps are not what is tested."""
    for name in set(analysis.STEPS) - {"samples"}:
        monkeypatch.setitem(analysis.STEPS, name, lambda _: need(False, "Not now."))


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


@pytest.mark.parametrize("name", ["cells.parquet", "survival.csv", "phenotypes.csv", "report.html"])
def test_inputs_and_other_peoples_files_are_never_touched(run, cohort, only_counts, name):
    Path("run").mkdir()
    cohort.to_parquet(cells := "run/cells.parquet" if name == "cells.parquet" else "in.parquet")
    if name != "cells.parquet":
        Path("run", name).write_text("mine")
    before = contents("run")
    status, _, error = run("analyse", cells, "--out", "run", "--overwrite")
    assert (status, name in error, contents("run")) == (2, True, before)


def test_earlier_results_go_only_once_the_new_are_whole(run, cohort, only_counts, monkeypatch):
    cohort.to_parquet("all.parquet")
    cohort[:2000].to_parquet("some.parquet")
    out = "--out", "run", "--overwrite"
    assert run("analyse", "all.parquet", *out)[0] == 0
    Path("run/notes.txt").write_text("mine")
    before = contents("run")
    assert "would go over" in run("analyse", "run/cells.parquet", *out)[2]
    left = iter(range(3))

    def fsync(_):
        if next(left, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        assert "No space left" in run("analyse", "some.parquet", *out)[2]
    assert contents("run") == before
    assert run("analyse", "some.parquet", *out)[0] == 0
    assert (len(pd.read_parquet("run/cells.parquet")), contents("run")["notes.txt"]) == (
        2000,
        b"mine",
    )
    Path("run/samples.csv").write_text("edited")
    assert "so it is kept" in run("analyse", "some.parquet", *out)[2]


def test_a_shared_report_has_no_folders_and_a_label_reads_alike(run, cohort, only_counts, tmp_path):
    frame = cohort.replace({"cell_type": {"B": "-1"}})
    for name, rows in frame.groupby("sample"):
        (tmp_path / "Jane Doe" / name).mkdir(parents=True)
        rows[["x", "y", "cell_type"]].to_csv(tmp_path / "Jane Doe" / name / "cells.csv")
    files = sorted(tmp_path.glob("*/*/cells.csv"))
    clinical = {"sample": [f"{file.parent.name}/cells.csv" for file in files], "age": 60}
    pd.DataFrame(clinical).to_csv(tmp_path / "Jane Doe" / "c.csv", index=False)
    assert run("analyse", *files, "--clinical", tmp_path / "Jane Doe/c.csv", "--out", "out")[0] == 0
    page = Path("out/report.html").read_text(encoding="utf-8")
    assert (str(tmp_path) in page, "Jane" in page, "Joined c.csv" in page) == (False, False, True)
    in_csv = pd.read_csv("out/samples.csv", dtype=str)["cell_type"]
    assert set(in_csv) == set(pd.read_parquet("out/cells.parquet")["cell_type"]) >= {"-1"}


def test_a_bug_is_not_a_skipped_step(cohort, monkeypatch):
    monkeypatch.setattr(analysis, "fit_niches", lambda *_, **__: int("a bug"))
    with pytest.raises(ValueError, match="a bug"):
        methods.analyse(cohort)


@pytest.mark.filterwarnings("ignore:.*(case or spaces|read as missing)")
def test_faults_in_a_cohort_cost_only_themselves_and_are_named(cohort):
    clean = methods.analyse(cohort)
    people = cohort["patient"].unique()
    frame = pd.concat([cohort, cohort[:1].assign(sample="lone")], ignore_index=True)
    frame = frame.astype({"Ki67": object, "event": float}).assign(area=frame["x"], note="seen")
    frame.loc[5, "Ki67"] = "ND"
    frame.loc[frame["patient"] == people[0], "group"] = cohort["group"][0].upper()
    frame.loc[frame["patient"] == people[-1], ["time", "event"]] = np.nan
    result = methods.analyse(frame)
    assert (result.skipped, result.columns.markers) == ({}, ["PD-L1", "Ki67"])
    assert list(result.features) == list(clean.features)
    sizes = [each.tables["group_abundance"]["n_patients"].max() for each in (result, clean)]
    assert sizes[0] == sizes[1]
    named = [name for names in result.left_out.values() for name in names]
    assert {"lone", "area", "note", "Ki67", people[-1]} <= set(named)
    assert "lone" in plot.analysis_report(result)


@pytest.mark.parametrize("blank", ["time", "event"])
def test_survival_is_not_tested_on_the_dead_alone(cohort, monkeypatch, blank):
    monkeypatch.setattr(analysis, "STEPS", {n: analysis.STEPS[n] for n in ("samples", "survival")})
    frame = cohort.assign(event=pd.factorize(cohort["patient"])[0] % 3 // 2)
    result = methods.analyse(frame.assign(**{blank: frame[blank].where(frame["event"] == 1)}))
    assert "The living need" in result.skipped["survival"]


def test_layers_are_chosen_and_unread_variables_named(cohort, only_counts, tmp_path, run):
    adata = tissue.to_anndata(cohort, ["PD-L1", "Ki67"])
    adata.layers["counts"], adata.X = adata.X, None
    assert methods.analyse(adata).columns.markers == ["PD-L1", "Ki67"]
    adata.layers["doubled"] = 2 * adata.layers["counts"]
    with pytest.raises(ValueError, match="Choose one with layer="):
        methods.analyse(adata)
    result = methods.analyse(adata, layer="doubled", markers=["Ki67"])
    assert np.array_equal(result.cells.marks["Ki67"], 2 * cohort["Ki67"])
    assert result.left_out["Variables not named"] == ["PD-L1"]
    adata.write_h5ad("cells.h5ad")
    assert "--layer" in run("analyse", "cells.h5ad")[2]
    assert "'doubled'" in run("analyse", "cells.h5ad", "--layer", "doubled")[1]


@pytest.mark.filterwarnings("error::UserWarning")
def test_long_and_chinese_names_fit_the_figures(cohort):
    long = "CD8-positive effector memory T cell, exhausted and tissue-resident, of subtype {}, " * 3
    names = {"B": "调节性T细胞", "NK": long.format(1, 1, 1), "CD8-T": long.format(1, 2, 1)}
    page = plot.analysis_report(methods.analyse(cohort.replace({"cell_type": names})))
    drawings = [base64.b64decode(text).decode() for text in re.findall('xml;base64,([^"]+)', page)]
    assert all("调节性T细胞" in each or "…" in each for each in drawings)
