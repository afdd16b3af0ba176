"""The study engine against a bare loop. An overhead under 5% is a ratio above 0.952."""

import time

import numpy as np
import pytest

from ecotone.validation import run_study

REPLICATES = 800


@pytest.mark.parametrize(("n_jobs", "target"), [(1, 0.952), (2, 1.8)])
def test_engine(race, n_jobs, target):
    def generate(rng):
        return rng.random(10)

    def analysis(data, rng):
        stop = time.thread_time() + 0.005
        while time.thread_time() < stop:
            pass
        return data[0]

    def bare_loop():
        rng = np.random.default_rng(0)
        return [analysis(generate(rng), rng) for _ in range(REPLICATES)]

    study, pvalues = race(
        lambda: run_study(generate, {"m": analysis}, replicates=REPLICATES, n_jobs=n_jobs),
        bare_loop,
        target,
        rounds=2,
        peer_rounds=1,
    )
    assert study.summary()["n"][0] == len(pvalues)
