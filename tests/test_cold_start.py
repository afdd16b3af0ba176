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
