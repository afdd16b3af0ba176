"""A rerun never returns rows that its functions would no longer give."""

import functools
import importlib
import json
import shutil
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from ecotone.validation import Study, run_study
from ecotone.validation.running import ledger, storage
from ecotone.validation.running.fingerprints import fingerprint


def sample(rng, shift=0):
    return rng.normal(shift, size=5)


def scaled(data, rng, scale=1):
    return {"pvalue": rng.random(), "first": scale * data[0]}


def scaled_by(scale):
    return lambda data, rng: scaled(data, rng, scale)


def assert_same(study, other):
    pd.testing.assert_frame_equal(study.replicates, other.replicates, check_exact=True)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"seed": 1}, "its seed is 0, not 1"),
        ({"grid": {"shift": [0]}}, "its grid has no columns, not 'shift'"),
        ({"generate": lambda rng: rng.normal(1, size=6)}, "'m' now gives first"),
        ({"generate": lambda rng: 1 / 0}, r"'m' now fails \(In generate, ZeroDivisionError"),
        ({"generate": lambda rng: Path("gone").read_text()}, "cannot be run again.*FileNotFound"),
        ({"analyses": {"m": scaled_by(2)}}, "the analysis 'm' now gives first"),
        ({"analyses": {"p": functools.partial(scaled, scale=3)}}, "'p' now gives first"),
        ({"generate": lambda rng: [1], "analyses": {"new": scaled}}, "generate was edited"),
    ],
)
def test_another_study_is_refused(tmp_path, change, cause):
    analyses = {"m": scaled_by(1), "p": functools.partial(scaled, scale=2)}
    options = {"generate": sample, "analyses": analyses, "replicates": 2, "out": tmp_path}
    study = run_study(**options)
    with pytest.raises(ValueError, match=cause):
        run_study(**options | change)
    assert_same(Study.load(tmp_path), study)


SETTINGS = [
    "class C:\n shift = VALUE\ndef f(rng): return C.shift",
    "class C:\n @property\n def g(s): return VALUE\n def __call__(s, rng): return s.g\nf = C()",
    "law = stats.uniform(VALUE, 0.1)\ndef f(rng): return law.rvs(random_state=rng)",
    "S = {'p': VALUE, 'calls': 0}\ndef f(rng):\n S['calls'] += 1\n return S['p']",
    "class C:\n def g(s, rng):\n  s.n += 1\n  return s.a\nc = C()\nc.a, c.n = VALUE, 0\nf = c.g",
    "@functools.cache\ndef g(): return VALUE\ndef f(rng): return g()",
    "file.write_text('VALUE')\ndef f(rng): return float(file.read_text())",
]


@pytest.mark.parametrize("source", SETTINGS)
def test_a_changed_setting_is_refused_wherever_it_is_kept(tmp_path, source):
    def run(value, replicates):
        space = {"stats": stats, "functools": functools, "file": tmp_path / "setting.txt"}
        exec(source.replace("VALUE", value), space)
        return run_study(space["f"], {"m": lambda p, rng: p}, replicates=replicates, out=tmp_path)

    run("0.25", 2)
    assert len(run("0.25", 3).replicates) == 3
    with pytest.raises(ValueError, match=r"now gives pvalue 0\.[78].* where 0\.[23].* is stored"):
        run("0.75", 3)


def test_a_setting_of_one_condition_shows_in_yes_or_no_answers(tmp_path):
    rates = dict.fromkeys(range(40), 0.05)
    analyses = {"m": lambda found, rng: {"detected": found}}
    options = {"grid": {"k": list(rates)}, "replicates": 100, "out": tmp_path}

    def generate(rng, k):
        return rng.random() < rates[k]

    run_study(generate, analyses, **options)
    rates[17] = 0.001
    with pytest.raises(ValueError, match="now gives detected 0"):
        run_study(generate, analyses, **options)


def test_a_mended_helper_of_an_installed_test_shows_though_few_rows_change(tmp_path, monkeypatch):
    path = tmp_path / "site-packages" / "mended_test.py"
    path.parent.mkdir()
    monkeypatch.syspath_prepend(path.parent)

    def run(helper):
        path.write_text(f"def helper(p): return {helper}\ndef test(p): return helper(p)")
        space = {"module": importlib.reload(importlib.import_module(path.stem))}
        analysis = eval("lambda p, rng: module.test(p)", space)
        return run_study(lambda rng: rng.random(), {"m": analysis}, replicates=300, out=tmp_path)

    run("p")
    assert run("1 * p").n_reused == 300
    with pytest.raises(ValueError, match="now gives pvalue 1 in"):
        run("1 if 0.40 < p < 0.41 else p")


def test_fingerprints_follow_code_but_not_layout():
    def of(source):
        exec(source, space := {})
        return fingerprint(space["f"])

    source = "def f(x): return [y in {'a', 'b'} for y in x]"
    assert of(source) == of(f"# a remark\n\n{source}  # another")
    assert of(source) != of(source.replace("'a'", "'c'"))


def test_an_upgrade_that_changes_nothing_can_extend_a_study(tmp_path, monkeypatch):
    run_study(sample, {"m": scaled}, replicates=2, out=tmp_path)
    versions = storage.package_versions() | {"ecotone": "9", "numpy": "9", "scipy": "9"}
    monkeypatch.setattr(storage, "package_versions", lambda: versions)
    study = run_study(sample, {"m": scaled}, replicates=3, out=tmp_path)
    assert (study.n_reused, Study.load(tmp_path).versions["ecotone"]) == (2, "9")


def test_a_study_of_format_one_is_checked_like_any_other(tmp_path):
    stored = Path(__file__).parents[1] / "references" / "study-format-1"
    shutil.copytree(stored, tmp_path, dirs_exist_ok=True)
    grid = json.loads((stored / "manifest.json").read_text())["grid"]
    with pytest.raises(ValueError, match="'m' now gives"):
        run_study(lambda rng, **_: [1], {"m": scaled}, grid=grid, seed=4, out=tmp_path)
    assert_same(Study.load(tmp_path), Study.load(stored))


@pytest.mark.parametrize("error", [OSError, MemoryError, ConnectionError, RuntimeError])
def test_passing_errors_are_tried_again_on_the_same_stream(tmp_path, error):
    broken = [True]

    def flaky(data, rng):
        if broken and data[0] > 0:
            raise error("for now")
        return scaled(data, rng)

    first = run_study(sample, {"m": flaky}, replicates=30, out=tmp_path)
    n_failed = first.summary()["n_failed"][0]
    broken.clear()
    run_study(sample, {"m": flaky}, replicates=10, out=tmp_path)
    assert len(Study.load(tmp_path).replicates) == 30  # the failures not asked for are kept
    study = run_study(sample, {"m": flaky}, replicates=30, out=tmp_path)
    assert 0 < n_failed < 30
    assert_same(study, run_study(sample, {"m": scaled}, replicates=30))
    assert_same(Study.load(tmp_path), study)


def test_an_answer_replaces_a_failure_whichever_file_is_read_first(tmp_path, monkeypatch):
    def flaky(data, rng):
        return float((tmp_path / "pvalue").read_text())

    monkeypatch.setattr(ledger.Ledger, "close", lambda self: self._commit())  # as after a kill
    with pytest.warns(UserWarning, match="Every replicate"):
        run_study(sample, {"m": flaky}, replicates=3, out=tmp_path)
    (tmp_path / "pvalue").write_text("0.5")
    run_study(sample, {"m": flaky}, replicates=3, out=tmp_path)
    parts = storage._parts(tmp_path)
    for order in (parts, parts[::-1]):
        monkeypatch.setattr(storage, "_parts", lambda _, order=order: order)
        assert Study.load(tmp_path).replicates["pvalue"].tolist() == [0.5] * 3


def test_a_longer_timeout_answers_what_a_short_one_could_not(tmp_path):
    def slow(data, rng):
        time.sleep(0.3)
        return rng.random()

    with pytest.warns(UserWarning, match="timed out"):
        run_study(sample, {"m": slow}, replicates=1, out=tmp_path, timeout=0.1)
    study = run_study(sample, {"m": slow}, replicates=1, out=tmp_path, timeout=600)
    assert_same(study, run_study(sample, {"m": slow}, replicates=1))


def test_a_running_time_among_the_results_is_no_change(tmp_path):
    analyses = {"m": lambda data, rng: {"pvalue": rng.random(), "clock": time.monotonic_ns() % 1e9}}
    run_study(sample, analyses, replicates=5, out=tmp_path)
    assert run_study(sample, analyses, replicates=6, out=tmp_path).n_reused == 5


def test_an_analysis_that_ignores_its_rng_is_not_resumed_and_keeps_its_rows(tmp_path):
    analyses = {"m": lambda data, rng: np.random.default_rng().random()}
    run_study(sample, analyses, replicates=5, out=tmp_path)
    with pytest.raises(ValueError, match="other answers each time"):
        run_study(sample, analyses, replicates=6, out=tmp_path)
    assert len(Study.load(tmp_path).replicates) == 5
