"""What the calibration scripts share: the real data, a command line and Markdown tables."""

import argparse
import functools
import os
from pathlib import Path

from ecotone import methods
from ecotone.tissue import read_cells
from ecotone.validation import run_study


def data_folder():
    return Path(os.environ["ECOTONE_DATA"])


@functools.cache
def keren():
    return read_cells(data_folder() / "keren" / "cells")


@functools.cache
def colon():
    path = data_folder() / "roi" / "ROI-0_MainText.csv"
    return read_cells(path, cell_type="Celltype")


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
