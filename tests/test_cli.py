import subprocess
import sys

import pandas as pd
import pytest

from ecotone import simulate
from ecotone.cli.main import main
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


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())

    def call(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        captured = capsys.readouterr()
        return stop.value.code, " ".join(captured.out.split()), captured.err

    return call


def test_the_built_in_study_never_overwrites(run, tmp_path):
    quick = "power", "--replicates", 3, "--sizes", "1,2", "--effects", 0.3, "--jobs", 1
    assert [run(*quick)[0], run(*quick)[0]] == [0, 0]
    first, second = (pd.read_csv(f"ecotone-power{n}/summary.csv") for n in ("", "-2"))
    pd.testing.assert_frame_equal(first, second)
    assert (first["n"] + first["n_failed"]).tolist() == [3] * 16
    report = (tmp_path / "ecotone-power" / "report.html").read_text(encoding="utf-8")
    assert report.count('src="data:image/png') == report.count("src=") == 3
    assert "already holds results" in run(*quick, "--out", "ecotone-power")[2]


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
    assert "may not suit its unit" in run(*pilot)[2]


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
