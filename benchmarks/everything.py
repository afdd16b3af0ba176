"""Time every public function and command, and rank the gaps to plain NumPy and SciPy.

Each function runs in a process of its own, so that its peak memory is its own.
"""

import argparse
import functools
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numba
import numpy as np
import pandas as pd
from plain import PLAIN
from threadpoolctl import threadpool_limits

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from calls import CALLS, MARKERS, Kit, with_columns

from ecotone import simulate, tissue

DENSITY = 0.006
# Cells, types and images. A lone image is the harder case, and groups of patients need four.
SIZES = {
    "500": (500, 4, 1),
    "20,000": (20_000, 12, 1),
    "200,000": (200_000, 30, 1),
    "2,000,000": (2_000_000, 30, 1),
}
FORMS = {
    "Cells": tissue.Cells.from_frame,
    "DataFrame": lambda frame: frame,
    "AnnData": lambda frame: tissue.to_anndata(frame, MARKERS),
}
# Their rows are patients, or their cost does not follow the cells.
MOST_ROWS = dict.fromkeys(["survival_screen", "survival_times", "logrank_test"], 200_000)
MOST_ROWS["braque_phenotypes"] = 20_000
SKIPPED = {"true_weights", "tumour_outcome"}
LONGEST = 60  # seconds; a call that would take longer is left out


def names(n):
    return [*"ABC", *(f"type {number}" for number in range(4, n + 1))]


def frame_of(kind, n, n_types, n_images):
    rng, side = np.random.default_rng(9), (n / n_images / DENSITY) ** 0.5
    if kind == "real":
        folder = Path(os.environ["ECOTONE_DATA"], "keren", "cells")
        frame = tissue.read_cells(
            [folder / f"patient{i}_cell_positions.csv" for i in (3, 9, 17, 28)]
        )
        frame = frame.to_frame()[["x", "y", "cell_type", "sample"]]
        common = frame["cell_type"].value_counts().index
        frame["cell_type"] = frame["cell_type"].map(
            dict(zip(common, names(len(common)), strict=True))
        )
        return with_columns(frame, rng)
    points, codes = rng.uniform(0, side, (n, 2)), rng.integers(n_types, size=n)
    if kind == "clustered":
        parents = rng.integers(n // 40, size=n)
        points, codes = (points[parents] + rng.normal(0, 25, (n, 2))) % side, parents % n_types
    columns = {"cell_type": np.array(names(n_types), object)[codes]}
    columns["sample"] = np.array(list("stuv"), object)[np.arange(n) * n_images // n]
    return with_columns(pd.DataFrame({"x": points[:, 0], "y": points[:, 1], **columns}), rng)


def best_time(call, budget=0.15):
    times = []
    while len(times) < 50 and sum(times) < budget:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def time_one(name):
    """Seconds for each column of the table."""
    row, call = {}, CALLS[name]

    def kit(kind, size, form="Cells"):
        n, n_types, n_images = SIZES[size]
        n_images = 4 if name.startswith(("compare", "combat")) else n_images
        made = Kit(frame_of(kind, n, n_types, n_images), FORMS[form], draws=999)
        for part in re_used(call):
            getattr(made, part)
        return made

    def first_call(size):
        """New Cells, so that the time includes estimating their window."""
        return best_time(functools.partial(call, kit("clustered", size)), 1e-9)

    numba.set_num_threads(1)
    with threadpool_limits(1):
        for form in FORMS:
            small = kit("uniform", "500", form)
            call(small)  # compiles
            row[f"500, {form}"] = best_time(functools.partial(call, small))
        for kind in ("uniform", "clustered", "real")[: 2 + ("ECOTONE_DATA" in os.environ)]:
            row[f"20,000, {kind}"] = best_time(
                functools.partial(call, typical := kit(kind, "20,000"))
            )
            if name in PLAIN and kind == "clustered":
                row["plain"] = best_time(functools.partial(PLAIN[name], typical))
        for form in ("DataFrame", "AnnData"):
            row[f"20,000, {form}"] = best_time(
                functools.partial(call, kit("clustered", "20,000", form))
            )
        if MOST_ROWS.get(name, np.inf) >= 200_000:
            row["200,000"] = first_call("200,000")
    if "200,000" in row:
        numba.set_num_threads(2)
        with threadpool_limits(2):
            row["200,000, two threads"] = first_call("200,000")
            if name not in MOST_ROWS and 10 * row["200,000, two threads"] < LONGEST:
                row["2,000,000"] = first_call("2,000,000")
    return row | {"GB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6}


def re_used(call):
    """The inputs that a call takes from its kit, which are made before the clock starts."""
    return [name for name in call.__code__.co_names if name in vars(Kit)]


def in_box(simulator, *arguments, **options):
    def make(n):
        window = 0, 0, (side := (n / DENSITY) ** 0.5), side
        return simulator(*arguments, window=window, rng=0, **options)

    return make


def small_image(rng):
    return simulate.poisson(DENSITY, window=(0, 0, 289, 289), rng=rng)


CLUSTERS = {"cluster_size": 20, "scale": 20}
MAKERS = {
    "cohort": lambda n: simulate.cohort(small_image, n_patients=n // 500, rng=0),
    "example_cohort": lambda n: simulate.example_cohort(max(n // 6000, 2), rng=0),
    "gaussian_field": in_box(simulate.gaussian_field, 50),
    "grouped_cohort": lambda n: simulate.grouped_cohort(
        small_image, {"all": {}}, n_patients=n // 500, rng=0
    ),
    "lattice": in_box(simulate.lattice, DENSITY),
    "layered_tissue": in_box(simulate.layered_tissue),
    "log_gaussian_cox": in_box(simulate.log_gaussian_cox, DENSITY, scale=50),
    "matern": in_box(simulate.matern, DENSITY, **CLUSTERS),
    "niche_map": lambda n: simulate.niche_map(size=(n / DENSITY) ** 0.5, rng=0),
    "niche_tissue": in_box(simulate.niche_tissue, simulate.default_composition() * 0.35),
    "packed": in_box(simulate.packed, DENSITY, diameter=7),
    "poisson": in_box(simulate.poisson, DENSITY),
    "ragged_window": lambda n: simulate.ragged_window(rng=0),
    "scenario": lambda n: simulate.scenario(side=800 * (n / 3000) ** 0.5, strength=0.2, rng=0),
    "strauss": in_box(simulate.strauss, 1.5 * DENSITY, gamma=0.5, reach=7),
    "thomas": in_box(simulate.thomas, DENSITY, **CLUSTERS),
}


def time_maker(name):
    numba.set_num_threads(1)
    MAKERS[name](500)
    row = {}
    for column, n in zip(
        ("500, Cells", "20,000, uniform", *list(SIZES)[2:]), SIZES.values(), strict=True
    ):
        if 10 * max(row.values(), default=0) < LONGEST:
            row[column] = best_time(functools.partial(MAKERS[name], n[0]))
    return row | {"GB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6}


COMMANDS = ["--help", "power", "audit --kind survival", "analyse", "reproduce"]


def time_commands():
    for command in COMMANDS:
        with tempfile.TemporaryDirectory() as folder:
            start = time.perf_counter()
            process = subprocess.Popen(
                ["ecotone", *command.split()], cwd=folder, stdout=subprocess.DEVNULL
            )
            peak = os.wait4(process.pid, 0)[2].ru_maxrss / 1e6
            print(f"| `ecotone {command}` | {time.perf_counter() - start:.2f} s | {peak:.2f} |")


def markdown(name, row):
    def ms(*columns):
        values = [1e3 * row[column] for column in columns if column in row]
        return " / ".join(
            f"{v:,.0f}" if v >= 100 else f"{v:.2g}" if v < 10 else f"{v:.0f}" for v in values
        )

    def ratio(top, bottom):
        return f"{row[top] / row[bottom]:.1f}" if top in row and bottom in row else ""

    two = "200,000, two threads" if "200,000, two threads" in row else "200,000"
    cells = [
        ms(*(f"500, {form}" for form in FORMS)),
        ms(*(f"20,000, {kind}" for kind in ("uniform", "clustered", "real"))),
        ms("20,000, DataFrame", "20,000, AnnData"),
        ratio("plain", "20,000, clustered"),
        ms("200,000"),
        ratio("200,000", "200,000, two threads"),
        ms("2,000,000"),
        ratio("2,000,000", two),
        f"{row['GB']:.1f}",
    ]
    return f"| `{name}` | {' | '.join(cells)} |"


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("names", nargs="*", help="functions, or `commands`; by default, everything")
    parser.add_argument("--child", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:
        print(json.dumps((time_one if options.names[0] in CALLS else time_maker)(options.names[0])))
        sys.exit()
    for name in options.names or [*sorted(set(CALLS) - SKIPPED), *MAKERS, "commands"]:
        if name == "commands":
            time_commands()
        else:
            child = subprocess.run(
                [sys.executable, __file__, "--child", name], stdout=subprocess.PIPE
            )
            row = markdown(name, json.loads(child.stdout)) if child.stdout else f"{name} FAILED"
            print(row, flush=True)
