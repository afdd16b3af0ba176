import errno
import functools
import importlib
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from ecotone.validation import Study, replay, run_study
from ecotone.validation.running import ledger, storage, work
from ecotone.validation.running.fingerprints import fingerprint

STORED = Path(__file__).parents[1] / "references" / "study-format-1"


def sample(rng, shift=0):
    return rng.normal(shift, size=5)


def noisy(data, rng, scale=1):
    if data[1] > 1.5:
        raise ValueError("too large")
    return {"pvalue": rng.random(), "first": scale * data[0]}


def assert_same(study, other):
    pd.testing.assert_frame_equal(study.replicates, other.replicates, check_exact=True)


@pytest.fixture
def eager(monkeypatch):
    monkeypatch.setattr(ledger, "_COMMIT_SECONDS", 0)
    monkeypatch.setattr(work, "BATCH_SECONDS", 0)


def test_a_study_extends_without_redoing_anything(tmp_path):
    calls = []

    def counted(data, rng):
        calls.append(data[0])
        return noisy(data, rng)

    def other(data, rng):
        return {"estimate": data.mean()}

    for analyses, shifts, replicates, new_calls in [
        ({"m": counted}, [0], 5, 5),
        ({"m": counted}, [0], 8, 3),
        ({"m": counted}, [1, 0], 8, 8),
        ({"other": other, "m": counted}, [0, 1], 8, 0),
        ({"m": counted}, [1], 3, 0),
    ]:
        options = {"grid": {"shift": shifts}, "replicates": replicates}
        before = len(calls)
        study = run_study(sample, analyses, out=tmp_path, **options)
        assert len(calls) - before == new_calls
        assert_same(study, run_study(sample, {**analyses, "m": noisy}, **options))
    assert len(Study.load(tmp_path).replicates) == 2 * 2 * 8
    assert sorted(path.name for path in tmp_path.glob("[!.]*")) == [
        "manifest.json",
        "replicates.parquet",
    ]


def test_an_interrupted_study_resumes_with_other_workers(tmp_path):
    state = {"calls": 0, "process": os.getpid()}

    def interrupted(data, rng):
        state["calls"] += 1
        if state["calls"] == 5 and os.getpid() == state["process"]:
            raise KeyboardInterrupt
        return noisy(data, rng)

    with pytest.raises(KeyboardInterrupt):
        run_study(sample, {"m": interrupted}, replicates=10, out=tmp_path)
    assert Study.load(tmp_path).replicates["replicate"].tolist() == [0, 1, 2, 3]
    resumed = run_study(sample, {"m": interrupted}, replicates=10, out=tmp_path, n_jobs=2)
    assert_same(resumed, run_study(sample, {"m": noisy}, replicates=10))


KILLED = """
import sys, time
from ecotone.validation import run_study
from ecotone.validation.running import ledger
ledger._COMMIT_SECONDS = 0.01
def analysis(data, rng):
    time.sleep(0.002)
    return rng.random() * data
run_study(lambda rng: rng.random(), {"m": analysis}, replicates=400, out=sys.argv[1])
"""


def test_a_killed_study_keeps_what_it_committed(tmp_path):
    command = [sys.executable, "-c", KILLED, tmp_path]
    with subprocess.Popen(command) as process:
        while process.poll() is None and not storage.has_parts(tmp_path):
            time.sleep(0.005)
        process.kill()
    kept = Study.load(tmp_path).replicates
    assert 0 < len(kept) < 400
    subprocess.run(command, check=True)
    straight = run_study(
        lambda rng: rng.random(), {"m": lambda data, rng: rng.random() * data}, replicates=400
    )
    assert_same(Study.load(tmp_path), straight)
    pd.testing.assert_frame_equal(kept, straight.replicates[: len(kept)])


@pytest.mark.parametrize("writes", range(8))
def test_a_full_disk_loses_nothing_committed(tmp_path, monkeypatch, eager, writes):
    left = iter(range(writes))

    def fsync(_):
        if next(left, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")

    options = {"replicates": 4, "out": tmp_path}
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        with pytest.raises(OSError, match=r"No space left.*will resume"):
            run_study(sample, {"m": noisy}, **options)
    if writes:
        assert len(Study.load(tmp_path).replicates) == np.clip(writes - 2, 0, 4)
    resumed = run_study(sample, {"m": noisy}, **options)
    assert_same(resumed, run_study(sample, {"m": noisy}, replicates=4))


def test_rows_stored_twice_count_once(tmp_path, monkeypatch, eager):
    monkeypatch.setattr(ledger, "_MOST_PARTS", 2)
    study = run_study(sample, {"m": noisy}, replicates=5, out=tmp_path)
    storage.add_part(tmp_path, storage.read(tmp_path)[1][0][:2])
    assert_same(Study.load(tmp_path), study)


def scaled_by(scale):
    return lambda data, rng: noisy(data, rng, scale)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"seed": 1}, "its seed is 0, not 1"),
        ({"grid": {"shift": [0]}}, "its grid has no columns, not 'shift'"),
        ({"generate": lambda rng: rng.normal(size=6)}, "generate differs in the source"),
        ({"analyses": {"m": scaled_by(2)}}, "the analysis 'm' differs in the enclosed 'scale'"),
        ({"analyses": {"p": functools.partial(noisy, scale=3)}}, "'p' differs in scale="),
    ],
)
def test_another_study_is_refused(tmp_path, change, cause):
    analyses = {"m": scaled_by(1), "p": functools.partial(noisy, scale=2)}
    options = {"generate": sample, "analyses": analyses, "replicates": 2, "out": tmp_path}
    study = run_study(**options)
    with pytest.raises(ValueError, match=cause):
        run_study(**options | change)
    assert_same(Study.load(tmp_path), study)


def test_fingerprints_follow_helpers_and_settings_but_not_layout():
    def of(source):
        space = {"np": np}
        exec(source, space)
        return fingerprint(space["f"])

    source = "S = {'r': [np.ones(2)]}\ndef g(x): return x + S['r'][0]\ndef f(x, k=1): return g(x)"
    assert of(source) == of(f"# a remark\n\n{source}  # another")
    for old, new in [
        ("ones", "zeros"),
        ("x + S", "x - S"),
        ("k=1", "k=2"),
        ("return g", "return -g"),
    ]:
        assert of(source) != of(source.replace(old, new))


SETTINGS = [
    "class C:\n shift = VALUE\ndef f(rng): return C.shift",
    "class C:\n @staticmethod\n def g(): return VALUE\ndef f(rng): return C.g()",
    "class C:\n @property\n def g(s): return VALUE\n def __call__(s, rng): return s.g\nf = C()",
    "class C:\n __slots__ = ['a']\nc = C()\nc.a = VALUE\ndef f(rng): return c.a",
    "line = np.poly1d([VALUE])\ndef f(rng): return line(1)",
    "law = stats.uniform(VALUE, 0.1)\ndef f(rng): return law.rvs(random_state=rng)",
    "seen, S = {}, VALUE\ndef g(n): return seen.setdefault(n, 0) + S\ndef f(rng): return g(1)",
    "class C:\n def g(s, rng):\n  s.n += 1\n  return s.a\nc = C()\nc.a, c.n = VALUE, 0\nf = c.g",
    "@functools.cache\ndef g(): return VALUE\ndef f(rng): return g()",
]


@pytest.mark.parametrize("source", SETTINGS)
def test_a_changed_setting_is_refused_wherever_it_is_kept(tmp_path, source):
    def run(value, replicates):
        space = {"np": np, "stats": stats, "functools": functools, "__name__": "__main__"}
        space["shift"] = stats.norm.rvs()  # only an attribute's name; it moves the global generator
        exec(source.replace("VALUE", value), space)
        return run_study(space["f"], {"m": lambda p, rng: p}, replicates=replicates, out=tmp_path)

    run("0.25", 2)
    assert len(run("0.25", 3).replicates) == 3
    with pytest.raises(ValueError, match="generate differs in"):
        run("0.75", 4)


def test_workers_see_a_module_as_the_caller_does(tmp_path, monkeypatch):
    def pvalues():
        study = run_study(module.f, {"m": lambda p, rng: p}, replicates=4, n_jobs=2)
        return set(study.replicates["pvalue"])

    path = tmp_path / "edited_simulator.py"
    source = "S = 0\nclass C:\n shift = 0\ndef f(rng): return S + C.shift + {}"
    path.write_text(source.format(0))
    monkeypatch.syspath_prepend(tmp_path)
    module = importlib.import_module(path.stem)
    assert pvalues() == {0}
    path.write_text(source.format(0.5))
    importlib.reload(module)
    assert pvalues() == {0.5}
    module.S, module.C.shift = 0.25, 0.125
    assert pvalues() == {0.875}


def test_a_new_version_can_read_a_study_but_not_add_to_it(tmp_path, monkeypatch):
    study = run_study(sample, {"m": noisy}, replicates=2, out=tmp_path)
    versions = storage.package_versions() | {"ecotone": "9"}
    monkeypatch.setattr(storage, "package_versions", lambda: versions)
    assert_same(run_study(sample, {"m": noisy}, replicates=2, out=tmp_path), study)
    with pytest.raises(ValueError, match=r"ran with ecotone .*, not 9"):
        run_study(sample, {"m": noisy}, replicates=3, out=tmp_path)


def test_a_second_writer_is_refused(tmp_path):
    def nested(data, rng):
        return run_study(sample, {"m": noisy}, replicates=1, out=tmp_path)

    study = run_study(sample, {"m": nested}, replicates=1, out=tmp_path)
    assert "Another run is writing" in study.replicates["error"][0]


def fatal(how):
    doomed = replay(sample, {}, 7, seed=0)[0]

    def analysis(data, rng):
        if data[0] == doomed:
            how()
        return 0.5

    return analysis


@pytest.mark.parametrize(
    ("how", "options", "message"),
    [
        (lambda: os.kill(os.getpid(), signal.SIGKILL), {"n_jobs": 2}, "The worker crashed."),
        (lambda: time.sleep(60), {"timeout": 1}, "The worker timed out after 1 s, or crashed."),
    ],
    ids=["crash", "timeout"],
)
def test_a_dead_worker_costs_one_failure(how, options, message):
    rows = run_study(sample, {"fatal": fatal(how), "m": noisy}, replicates=30, **options).replicates
    lost = rows.query("method == 'fatal'").dropna(subset="error")
    assert lost[["replicate", "error"]].to_numpy().tolist() == [[7, message]]
    straight = run_study(sample, {"m": noisy}, replicates=30).replicates
    pd.testing.assert_frame_equal(rows.query("method == 'm'").reset_index(drop=True), straight)


def test_functions_that_cannot_reach_workers_are_explained():
    lock = threading.Lock()
    with pytest.raises(ValueError, match="cannot be sent to workers"):
        run_study(sample, {"m": lambda data, rng: lock}, n_jobs=2)


def test_a_cluster_gives_the_same_table_though_a_worker_is_killed(tmp_path):
    distributed, marker = pytest.importorskip("distributed"), tmp_path / "killed"
    doomed = replay(sample, {"shift": 1}, 40, seed=0)[0]

    def generate(rng, shift):
        data = rng.normal(shift, size=5)
        if data[0] == doomed and not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return data

    options = {"grid": {"shift": [0, 1]}, "replicates": 80}
    analyses = {"m": lambda data, rng: rng.random() / (1 + data[0] ** 2)}
    local = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster,
        distributed.Client(cluster) as client,
    ):
        study = run_study(generate, analyses, client=client, **options)
    assert marker.exists()
    assert_same(study, run_study(sample, analyses, **options))


def test_a_condition_stops_at_the_target_error(tmp_path):
    def coin(rng, rate):
        return rng.random() < rate

    analyses = {"m": lambda data, rng: {"detected": data}}
    options = {"grid": {"rate": [0, 0.05, 0.5]}, "mcse": 0.015, "replicates": 1000}
    study = run_study(coin, analyses, out=tmp_path, **options)
    summary = study.summary()
    assert summary["n"][0] < summary["n"][1] < 500
    assert (summary["mcse"][1] <= 0.015, summary["n"][2]) == (True, 1000)
    run_study(coin, analyses, out=tmp_path, grid=options["grid"], replicates=1200)
    assert_same(run_study(coin, analyses, out=tmp_path, **options), study)
    means = run_study(sample, {"m": lambda d, rng: {"estimate": d[0]}}, mcse=0.05).summary()
    assert means["n"][0] == pytest.approx(400, rel=0.3)


def test_format_one_opens_whole():
    study = Study.load(STORED)
    assert (study.seed, study.methods, len(study.replicates)) == (4, ["m", "text"], 12)
    assert study.conditions == [{"shift": 0, "label": "NA"}, {"shift": 0.5, "label": "NA"}]
    assert study.summary()[["n", "n_failed"]].to_numpy().tolist() == [[3, 0], [0, 3]] * 2
    assert study.replicates["estimate"].dropna().tolist() == [0, 0, 0, 0.5, 0.5, 0.5]
