import io
import subprocess
import sys

import pandas as pd
import pytest

from ecotone import simulate
from ecotone.validation.study_files import BUILT_IN, load_plan

OWN_FUNCTIONS = """
from scipy import stats

def draw(rng, effect, size):
    return rng.normal(effect, size=size)

def z_test(data, rng, inflate=1):
    return stats.norm.sf(inflate * data.sum() / len(data) ** 0.5)
"""
OWN_STUDY = """
title = "<script>alert(1)</script>"
replicates = 400
[grid]
effect = [0, 0.5]
size = [10, 40, 80]
[generate]
function = "own_study:draw"
[analyses]
z = { function = "own_study:z_test" }
'=cmd $x_$ [/b]' = { function = "own_study:z_test", inflate = 3 }
"""


def test_the_built_in_study_never_overwrites(run, tmp_path):
    quick = "power", "--replicates", 3, "--sizes", "1,2", "--effects", 0.3, "--jobs", 1
    assert [run(*quick)[0], run(*quick)[0]] == [0, 0]
    first, second = (pd.read_csv(f"ecotone-power{n}/summary.csv") for n in ("", "-2"))
    pd.testing.assert_frame_equal(first, second)
    assert (first["n"] + first["n_failed"]).tolist() == [3] * 16
    report = (tmp_path / "ecotone-power" / "report.html").read_text(encoding="utf-8")
    assert report.count('src="data:image/png') == report.count("src=") == 3
    assert "holds another study" in run(*quick, "--seed", 9, "--out", "ecotone-power")[2]
    assert run(*quick, "--replicates", 4, "--out", "ecotone-power")[0] == 0
    assert pd.read_csv("ecotone-power/summary.csv")["n"].max() == 4
    (tmp_path / "ecotone-power" / "manifest.json").unlink()
    assert "has a summary.csv already" in run(*quick, "--out", "ecotone-power")[2]


def test_a_study_of_the_users_own_functions(run, tmp_path):
    (tmp_path / "study").mkdir()
    (tmp_path / "study" / "own_study.py").write_text(OWN_FUNCTIONS)
    (tmp_path / "study" / "own.toml").write_text(OWN_STUDY)
    status, printed, _ = run("power", "study/own.toml", "--jobs", 2, "--out", "out")
    assert status == 0
    assert "With 40 size, the z test detects effect 0.5" in printed  # exact power: 47%, 94%, 100%
    summary = pd.read_csv("out/summary.csv")
    assert summary.groupby("method")["holds_level"].all().to_dict() == {
        "z": True,
        "'=cmd $x_$ [/b]": False,
    }
    report = (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert "<script>" not in report
    assert "not valid" in report


def test_a_pilot_of_one_image(run):
    frame = simulate.scenario("random", side=500, rng=0).to_frame()[["x", "y", "cell_type"]]
    frame.rename(columns={"cell_type": "Class"}).to_csv("pilot.csv", index=False)
    pilot = "power", "--pilot", "pilot.csv", "--column", "cell_type=Class", "--types", "A", "B"
    status, printed, _ = run(
        *pilot, "--replicates", 10, "--sizes", 2, "--effects", 0.8, "--jobs", 1
    )
    assert status == 0
    assert "With 2 patients, the calibrated test detects attraction strength 0.8" in printed
    frame.assign(x=frame["x"] / 1000, y=frame["y"] / 1000, Class=frame["cell_type"]).to_csv(
        "pilot.csv"
    )
    assert "needs µm, but cells lie 0.01" in run(*pilot)[2]


SCENARIO = '[generate]\nfunction = "scenario"\n'
ANALYSIS = '[analyses.m]\nfunction = "colocalisation_test"\na = "A"\nb = "B"\nradius = 20\n'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("replicate = 3\n" + SCENARIO + ANALYSIS, "Did you mean 'replicates'"),
        (SCENARIO + "tisue = 1\n" + ANALYSIS, "Did you mean 'tissue'"),
        (SCENARIO + 'tissue = "lung"\n' + ANALYSIS, "tissue='lung' is not known"),
        (SCENARIO + ANALYSIS.replace('"B"', '"C"'), "b='C' is not known"),
        (SCENARIO + ANALYSIS.replace("radius = 20", ""), "radius"),
        (SCENARIO + ANALYSIS + "[grid]\nn_patients = [2, 0]", "n_patients must be"),
        (SCENARIO.replace("scenario", "print") + ANALYSIS, "function='print' is not known"),
        (SCENARIO.replace("scenario", "absent:f") + ANALYSIS, "cannot load"),
        ("grid = 3\n" + SCENARIO + ANALYSIS, "must be a table"),
        (SCENARIO, "no [analyses.NAME]"),
        ("[generate", "Expected"),
    ],
)
def test_a_bad_study_file_gets_one_line_and_leaves_nothing(run, tmp_path, text, message):
    (tmp_path / "bad.toml").write_text(text)
    status, _, error = run("power", "bad.toml", "--out", "out")
    assert (status, error.count("\n"), (tmp_path / "out").exists()) == (2, 1, False)
    assert message in error


@pytest.mark.parametrize(
    "arguments",
    [
        "power absent.toml",
        "power --types A B",
        "power --pilot absent",
        "power --replicates x",
        "powr",
        "audit absent:test",
        "audit json",
        "audit --kind colocalization",
        "analyse absent.csv",
        "analyse --clinical absent.csv",
        "reproduce --data absent",
    ],
)
def test_bad_arguments_get_one_line(run, arguments):
    status, _, error = run(*arguments.split())
    assert (status, error.count("\n")) == (2, 1)


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("from ecotone.cli.main import app; app(['--help'], standalone_mode=False)", "numpy"),
        ("from ecotone.methods import colocalisation_test", "pandas matplotlib statsmodels"),
        (
            "from ecotone.methods import logrank_test, spearman, strimmer_fdr",
            "sklearn cvxpy lifelines matplotlib dask distributed",
        ),
        ("from ecotone.tissue import read_cells", "numba scipy anndata openpyxl"),
    ],
)
def test_imports_stay_light(code, unwanted):
    check = f"{code}; import sys; sys.exit(any(m in sys.modules for m in {unwanted.split()}))"
    assert subprocess.run([sys.executable, "-c", check], capture_output=True).returncode == 0


@pytest.mark.parametrize("name", [name for name in BUILT_IN if name != "colocalisation"])
def test_every_built_in_study_runs(run, name):
    plan = load_plan(name)
    smaller = ["--sizes", plan.grid[plan.size][1]]
    smaller += ["--effects", plan.grid[plan.effect][-1]] if plan.effect else []
    assert run("power", name, "--replicates", 2, "--jobs", 1, "--out", "out", *smaller)[0] == 0
    assert (pd.read_csv("out/summary.csv")["n"] == 2).all()


OWN_TESTS = """
from scipy import stats

def sound(table, rng):
    return stats.kendalltau(table["A"], table["B"])

def liberal(table, rng):
    return sound(table, rng).pvalue / 8
"""


def test_an_audit_of_the_users_own_test(run, tmp_path):
    (tmp_path / "own_tests.py").write_text(OWN_TESTS)
    options = "--kind", "independent-rows", "--replicates", 40, "--jobs", 1
    status, printed, _ = run("audit", "own_tests:sound", *options)
    assert (status, "sound passes" in printed) == (0, True)
    status, printed, _ = run("audit", "own_tests:liberal", *options, "--out", "out")
    assert (status, "too many false positives" in printed) == (1, True)
    assert "liberal" in set(pd.read_csv("out/summary.csv")["verdict"])
    assert (tmp_path / "out" / "report.html").read_text(encoding="utf-8").count("<img") == 2


def test_the_scoreboard_on_a_scheduler(run, tmp_path):
    distributed = pytest.importorskip("distributed")
    local = {"host": "127.0.0.1", "dashboard_address": None, "protocol": "tcp"}
    with distributed.LocalCluster(n_workers=1, processes=False, **local) as cluster:
        options = "--kind", "survival", "--replicates", 8, "--scheduler", cluster.scheduler_address
        status, printed, error = run("audit", *options, "--out", "out")
    assert (status, "logrank_test" in printed) == (0, True), error
    assert "4 of 4 default tests pass" in (tmp_path / "out" / "report.html").read_text("utf-8")


def test_output_that_cannot_be_encoded_does_not_stop_a_command(run, monkeypatch):
    monkeypatch.setattr(sys, "stdout", narrow := io.TextIOWrapper(io.BytesIO(), "ascii"))
    assert run("power", "--replicates", 3, "--sizes", 1)[0] == 0
    narrow.flush()
    assert b"report.html" in narrow.buffer.getvalue()
