"""Each benchmark times ecotone and a peer in the same run, warm and on one thread."""

import os
import shutil
import subprocess
import time
from pathlib import Path

import numba
import pytest
from threadpoolctl import threadpool_limits

from ecotone import simulate
from ecotone.tissue import read_cells

RATIOS = []


@pytest.fixture(autouse=True)
def one_thread():
    numba.set_num_threads(1)
    with threadpool_limits(1):
        yield


@pytest.fixture
def race(benchmark, request):
    """`race(ours, peer, target)` records the ratio of best times and returns both answers.

    A peer that times itself, in another process, is passed as its seconds.
    """

    def run(ours, peer, target, rounds=5, peer_rounds=3):
        answer = benchmark.pedantic(ours, rounds=rounds, warmup_rounds=1)
        peer_answer, peer_times = None, [peer]
        if callable(peer):
            peer_times = []
            for _ in range(peer_rounds):
                start = time.perf_counter()
                peer_answer = peer()
                peer_times.append(time.perf_counter() - start)
        seconds = benchmark.stats.stats.min
        benchmark.extra_info.update(peer_seconds=min(peer_times), target_ratio=target)
        RATIOS.append((request.node.name, seconds, min(peer_times), target))
        return answer, peer_answer

    return run


@pytest.fixture(scope="session")
def time_in_r():
    """The best of some timings of an R expression, after a setup that is not timed."""
    if not shutil.which("Rscript"):
        pytest.skip("R is not installed")

    def run(setup, expression, rounds=4):
        timing = f"cat(min(replicate({rounds}, system.time({expression})[['elapsed']])))"
        command = ["Rscript", "-e", f"suppressMessages({{{setup}}}); {timing}"]
        environment = {**os.environ, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        output = subprocess.run(command, capture_output=True, check=True, env=environment).stdout
        return float(output.split()[-1])

    return run


@pytest.fixture(scope="session")
def data_folder():
    if "ECOTONE_DATA" not in os.environ:
        pytest.skip("ECOTONE_DATA does not name the folder of reference data")
    return Path(os.environ["ECOTONE_DATA"])


@pytest.fixture(scope="session")
def mibi(data_folder):
    return read_cells(data_folder / "keren" / "cells" / "patient1_cell_positions.csv")


@pytest.fixture(scope="session")
def large():
    sites = simulate.poisson(0.008, window=(0, 0, 5000, 5000), rng=0)
    return simulate.label_randomly(sites, {f"t{i:02}": 0.05 for i in range(20)}, rng=1)


def pytest_terminal_summary(terminalreporter):
    terminalreporter.section("beside the peers")
    for name, ours, peer, target in RATIOS:
        verdict = "" if peer / ours >= target else "  MISSED"
        terminalreporter.line(
            f"{name:52}{1e3 * ours:10.3f} ms  peer {1e3 * peer:10.3f} ms"
            f"{peer / ours:9.2f}×  target {target:g}×{verdict}"
        )
