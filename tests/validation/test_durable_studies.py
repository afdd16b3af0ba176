import errno
import importlib
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from ecotone.validation import PowerPlan, Study, replay, run_study
from ecotone.validation.running import ledger, pools, storage, work

LOCAL = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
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


def test_a_study_extends_after_checking_a_few_rows(tmp_path, capsys):
    calls = []

    def counted(data, rng):
        calls.append(data[0])
        return noisy(data, rng)

    def other(data, rng):
        return {"estimate": data.mean()}

    for analyses, shifts, replicates, new_calls, reused in [
        ({"m": counted}, [0], 50, 50, 0),
        ({"m": counted}, [0], 80, 30, 50),
        ({"m": counted}, [1, 0], 80, 80, 80),
        ({"other": other, "m": counted}, [0, 1], 80, 0, 160),
        ({"m": counted}, [1], 30, 0, 30),
    ]:
        options = {"grid": {"shift": shifts}, "replicates": replicates}
        before = len(calls)
        study = run_study(sample, analyses, out=tmp_path, **options)
        assert 0 <= len(calls) - before - new_calls <= (16 if reused else 0)
        assert study.n_reused == reused
        assert_same(study, run_study(sample, {**analyses, "m": noisy}, **options))
    assert "\n80 stored rows are reused" in capsys.readouterr().err
    assert len(Study.load(tmp_path).replicates) == 2 * 2 * 80
    assert sorted(path.name for path in tmp_path.iterdir()) == [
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


@pytest.mark.parametrize("writes", range(6))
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
        assert len(Study.load(tmp_path).replicates) == np.clip(writes - 1, 0, 4)
    resumed = run_study(sample, {"m": noisy}, **options)
    assert_same(resumed, run_study(sample, {"m": noisy}, replicates=4))


def test_rows_stored_twice_count_once(tmp_path, monkeypatch, eager):
    monkeypatch.setattr(ledger, "_MOST_PARTS", 2)
    study = run_study(sample, {"m": noisy}, replicates=5, out=tmp_path)
    with storage.sole_writer(tmp_path) as writer:
        writer.add_part(storage.read(tmp_path)[1][0][:2])
    assert_same(Study.load(tmp_path), study)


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


def test_a_worker_makes_its_own_lock_and_sees_through_a_cache(tmp_path, monkeypatch):
    source = """import functools, threading
LOCK, S = threading.Lock(), 0
@functools.cache
def setting(): return S
def f(rng):
    with LOCK: return setting()
"""
    (tmp_path / "locking_simulator.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    module = importlib.import_module("locking_simulator")
    module.S = 0.25
    study = run_study(module.f, {"m": lambda p, rng: p}, replicates=4, n_jobs=2)
    assert set(study.replicates["pvalue"]) == {0.25}


def test_a_reinstalled_package_reaches_workers_that_were_idle(tmp_path, monkeypatch):
    path = tmp_path / "site-packages" / "reinstalled_test.py"
    path.parent.mkdir()
    monkeypatch.syspath_prepend(path.parent)
    for pvalue in (0.5, 0.125):
        path.write_text(f"def test(data, rng): return {pvalue}")
        module = importlib.reload(importlib.import_module(path.stem))
        study = run_study(sample, {"m": module.test}, replicates=4, n_jobs=2)
        assert set(study.replicates["pvalue"]) == {pvalue}


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK])
def test_a_file_system_needs_no_locks(tmp_path, monkeypatch, code):
    def refuse(*_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", refuse)
    run_study(sample, {"m": noisy}, replicates=2, out=tmp_path)
    assert run_study(sample, {"m": noisy}, replicates=3, out=tmp_path).n_reused == 2


def test_the_claim_of_a_run_killed_on_another_machine_expires(tmp_path, monkeypatch):
    monkeypatch.setattr(storage, "_LEASE_SECONDS", 0.5)
    with storage.sole_writer(tmp_path):
        claim = (tmp_path / ".writer").read_text()
    assert socket.gethostname() in claim
    (tmp_path / ".writer").write_text(claim.replace(socket.gethostname(), "another-node"))
    assert len(run_study(sample, {"m": noisy}, replicates=2, out=tmp_path).replicates) == 2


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
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **LOCAL) as cluster,
        distributed.Client(cluster) as client,
    ):
        study = run_study(generate, analyses, client=client, **options)
    assert marker.exists()
    assert_same(study, run_study(sample, analyses, **options))


def test_a_timeout_spares_a_clusters_only_worker(tmp_path):
    distributed = pytest.importorskip("distributed")

    def hang():
        with (tmp_path / "calls").open("a") as file:
            file.write("x")
        time.sleep(600)

    with (
        distributed.LocalCluster(n_workers=1, threads_per_worker=1, **LOCAL) as cluster,
        distributed.Client(cluster) as client,
    ):
        before = client.run(os.getpid)
        study = run_study(sample, {"m": fatal(hang)}, replicates=10, client=client, timeout=1)
        assert client.run(os.getpid) == before
    assert study.replicates.dropna(subset="error")["replicate"].tolist() == [7]
    assert (tmp_path / "calls").read_text() == "xx"


def test_a_cluster_without_workers_says_so(monkeypatch):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setattr(pools, "_SECONDS_WITHOUT_WORKERS", 0.1)
    with (
        distributed.LocalCluster(n_workers=0, threads_per_worker=1, **LOCAL) as cluster,
        distributed.Client(cluster) as client,
    ):
        threading.Timer(2, cluster.scale, [1]).start()
        with pytest.warns(UserWarning, match="no workers"):
            study = run_study(sample, {"m": noisy}, replicates=3, client=client)
    assert len(study.replicates) == 3


def test_a_trial_call_that_hangs_is_timed_out():
    plan = PowerPlan(sample, {"m": lambda data, rng: time.sleep(600)}, {"shift": [0]})
    with pytest.raises(ValueError, match=r"'m' timed out after 0\.5 s"):
        plan.rehearse(timeout=0.5)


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
