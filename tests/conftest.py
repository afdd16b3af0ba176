import os
import sys
from contextlib import contextmanager
from pathlib import Path

import matplotlib
import numba
import pytest
from hypothesis import HealthCheck, settings

from ecotone.cli.main import main
from ecotone.tissue import compiled, read_cells

matplotlib.use("Agg")
settings.register_profile(
    "ecotone",
    derandomize=True,
    max_examples=30,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("ecotone")


@pytest.fixture(scope="session")
def data_folder():
    if "ECOTONE_DATA" not in os.environ:
        pytest.skip("ECOTONE_DATA does not name the folder of reference data")
    return Path(os.environ["ECOTONE_DATA"])


@pytest.fixture(scope="session")
def keren(data_folder):
    return read_cells(data_folder / "keren" / "cells")


@pytest.fixture
def threads(monkeypatch):
    """`with threads(3):` splits even the smallest job three ways, on any machine."""

    @contextmanager
    def use(n):
        with monkeypatch.context() as patch:
            patch.setattr(compiled, "_NANOSECONDS_WORTH_A_THREAD", 1e-3)
            patch.setattr(numba, "get_num_threads", lambda: n)
            yield

    return use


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
