"""Kill a study at random moments, and summarise a million replicates."""

import random
import resource
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

from ecotone.validation import Study, run_study

KILLS = 20


def generate(rng, shift):
    return rng.normal(shift)


def slow(data, rng):
    time.sleep(0.004)
    return quick(data, rng)


def quick(data, rng):
    return {"pvalue": rng.random(), "estimate": data}


def study(analysis, replicates, **options):
    grid = {"shift": [0, 1]}
    return run_study(generate, {"m": analysis}, grid=grid, replicates=replicates, **options)


def kills(folder):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # in a background job it is ignored
    replicates, kept = 15_000, None
    for number in range(KILLS):
        command = [sys.executable, __file__, folder, str(replicates), str(1 + number % 2)]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
            time.sleep(random.uniform(0.5, 6))
            process.send_signal(signal.SIGKILL if number % 4 < 3 else signal.SIGINT)
        assert process.returncode != 0, "the study ended before it could be killed"
        if Path(folder, "manifest.json").exists():
            rows = Study.load(folder).replicates
            assert kept is None or len(kept.merge(rows)) == len(kept), "committed rows were lost"
            kept = rows if len(rows) else None
    subprocess.run([sys.executable, __file__, folder, str(replicates), "2"], check=True)
    straight = study(quick, replicates).replicates
    pd.testing.assert_frame_equal(Study.load(folder).replicates, straight, check_exact=True)
    print(f"{KILLS} kills: {len(kept):,} rows were kept, and the table is that of a straight run.")


def million(folder):
    start = time.perf_counter()
    study(quick, 500_000, out=folder)
    n = Study.load(folder).summary(truth="shift")["n"].sum()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"{n:,} replicates: {time.perf_counter() - start:.0f} s, peak memory {peak:.2f} GB.")


if __name__ == "__main__":
    if len(sys.argv) > 1:
        study(slow, int(sys.argv[2]), out=sys.argv[1], n_jobs=int(sys.argv[3]))
    else:
        for check in (million, kills):
            with tempfile.TemporaryDirectory() as scratch:
                check(scratch)
