"""Kernels compile once, and only when they are needed."""

import os
import subprocess
import sys

import numba
import pytest

pytestmark = pytest.mark.skipif(numba.config.DISABLE_JIT, reason="the compiler is off")

CALL = """
import sys, numpy as np
from ecotone.methods.inference import ranks
values = np.array([[3, 1, 2]], sys.argv[1])
ranks._mid_ranks(values, values.argsort())
assert values.tolist() == [[1, -1, 0]]
print(sum(ranks._mid_ranks.stats.cache_hits.values()))
"""
TYPES = "f8", "f4", "i8"


def start(code, *arguments, **environment):
    command, settings = [sys.executable, "-c", code, *arguments], os.environ | environment
    return subprocess.Popen(command, env=settings, stdout=subprocess.PIPE, text=True)


def test_workers_that_start_together_share_one_cache(tmp_path):
    for hits in "01":
        workers = [start(CALL, kind, NUMBA_CACHE_DIR=str(tmp_path)) for kind in TYPES]
        assert [worker.communicate()[0].strip() for worker in workers] == [hits] * len(TYPES)
    assert {path.name.partition("-")[0] for path in tmp_path.rglob("*.nbi")} == {"ranks._mid_ranks"}


def test_with_nowhere_to_write_kernels_still_run():
    nowhere = "import numba.core.caching as c; c.CacheImpl._locator_classes = []\n"
    assert start(nowhere + CALL, "f8").communicate()[0].strip() == "0"


def test_kernels_are_saved_in_turn_on_a_file_system_without_locks(tmp_path):
    watched = """
import errno, fcntl, os, numba.core.caching as c
def refuse(*_): raise OSError(errno.ENOSYS, "no locks")
fcntl.flock, save = refuse, c.IndexDataCacheFile.save
def watched(self, *arguments):
    assert "kernels.lease" in os.listdir(self._cache_path)
    save(self, *arguments)
c.IndexDataCacheFile.save = watched
"""
    assert start(watched + CALL, "f8", NUMBA_CACHE_DIR=str(tmp_path)).communicate()[0] == "0\n"
    assert len(list(tmp_path.rglob("*.nbc"))) == 1
    assert not list(tmp_path.rglob("*.lease"))


FORKED = """
import multiprocessing
from ecotone import methods, simulate
cells = simulate.scenario(rng=0)
def cluster():
    methods.profile_niches(cells, radius=50, n_niches=3, rng=0)
    methods.utag_domains(cells, {"x": cells.x, "y": cells.y}, radius=50, n_domains=3, rng=0)
cluster()
child = multiprocessing.get_context("fork").Process(target=cluster, daemon=True)
child.start()
child.join(120)
print(child.exitcode)
"""


def test_clustering_runs_in_a_forked_child_after_two_threads():
    assert start(FORKED, OMP_NUM_THREADS="2", NUMBA_NUM_THREADS="2").communicate()[0] == "0\n"
