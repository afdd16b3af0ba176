"""What the calibration scripts share: the real data, a command line and Markdown tables."""

import argparse
import functools
import os
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from ecotone import methods
from ecotone.tissue import Cells, read_cells
from ecotone.validation import run_study


def data_folder():
    return Path(os.environ["ECOTONE_DATA"])


@functools.cache
def keren():
    return read_cells(data_folder() / "keren" / "cells")


@functools.cache
def keren_fields(small):
    """Keren's images in their square frames, or each quarter of them as a patient of its own."""
    frame = keren().to_frame()[["x", "y", "cell_type", "sample"]]
    side = frame[["x", "y"]].max(axis=None) * 1.0001 / (2 if small else 1)
    quarter = (frame["x"] // side + 2 * (frame["y"] // side)).astype(int).astype(str)
    frame = frame.assign(sample=frame["sample"].astype(str) + "-" + quarter)
    frame[["x", "y"]] %= side
    return Cells.from_frame(frame, window=(0, 0, side, side))


def fold_terms(image, radius):
    """By brute force: the A cells around the B cells, and around as many other cells."""
    points = np.column_stack([image.x, image.y])
    is_a = image.is_type("A")
    is_b = image.is_type("B")
    near = KDTree(points[is_a]).query_ball_point(points, radius, return_length=True)
    return near[is_b].sum(), is_b.sum() * near[~is_a & ~is_b].mean()


def patient_weight(image):
    n_a, n_b = image.is_type("A").sum(), image.is_type("B").sum()
    return (len(image) - n_a - n_b) / (len(image) - n_a) / (n_a + 10)


def host_and_donor(cells, a, b, seed):
    """Two random images with 20 cells of a type: the first alone keeps `a`, and the second `b`."""
    frame = cells.to_frame()
    rng = np.random.default_rng(seed)
    images = []
    for kept, lost in ((a, b), (b, a)):
        counts = frame.loc[frame["cell_type"] == kept, "sample"].value_counts().sort_index()
        image = frame[frame["sample"] == rng.choice(counts.index[counts >= 20])]
        images.append(image.replace({"cell_type": {lost: "rest"}}).assign(sample=kept))
    return Cells.from_frame(pd.concat(images), window=cells.windows[cells.samples[0]])


def free_area_terms(image, radius):
    """The same, with each count over the part of its disc that an A cell's centre could reach."""
    points = np.column_stack([image.x, image.y])
    is_a = image.is_type("A")
    is_b = image.is_type("B")
    radii = np.sqrt(image.marks["area"] / np.pi)
    free = np.maximum(radius**2 - (radii + radii[is_a].mean()) ** 2, 0)
    near = KDTree(points[is_a]).query_ball_point(points, radius, return_length=True)
    others = ~is_a & ~is_b
    return near[is_b].sum(), free[is_b].sum() * near[others].sum() / free[others].sum()


@functools.cache
def keren_with_weight():
    """Keren's cells with their inflammatory weights, as a mark."""
    cells = keren()
    niches = methods.fit_niches(cells, 4, rng=0)
    weight = methods.niche_weights(cells, niches)[niches.composition["CD8-T"].idxmax()]
    return cells.with_marks(weight=weight)


def print_rates(tissues, analyses, options, columns=("pvalue",), **condition):
    """A Markdown table of rejection percentages: a row for each tissue, a column for each test.

    `tissues` maps names to functions of `rng=` and the condition, such as a Tissue's `generate`.
    """
    study = run_study(
        lambda rng, tissue, **rest: tissues[tissue](rng=rng, **rest),
        analyses,
        grid={"tissue": list(tissues), **condition},
        replicates=options.replicates,
        seed=options.seed,
        n_jobs=options.jobs,
    )
    rows = study.replicates
    answered = rows[rows["error"].isna()]
    print(f"\n| {', '.join(f'{k}={v}' for k, v in condition.items())} | {' | '.join(analyses)} |")
    print("|---" * (1 + len(analyses)) + "|")
    for tissue in tissues:
        own = answered[answered["tissue"] == tissue]
        found = [own.loc[own["method"] == m, list(columns)].dropna(axis=1) for m in analyses]
        rates = [pvalues.le(0.05).mean() for pvalues in found]
        cells = [" / ".join(f"{100 * rate:.1f}" for rate in each) for each in rates]
        print(f"| {tissue} | {' | '.join(cells)} |")
    for (tissue, error), n in rows.value_counts(["tissue", "error"]).items():
        print(f"No answer {n} times in {tissue!r}: {error}")
    print(flush=True)


def main(parts):
    parser = argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*", help=f"any of: {', '.join(parts)}")
    parser.add_argument("--replicates", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args()
    for name in options.parts or parts:
        print(f"## {name}")
        parts[name](options)
