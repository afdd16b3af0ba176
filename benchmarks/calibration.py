"""What the calibration scripts share: named tissues, a command line and Markdown tables."""

import argparse
import dataclasses
import functools
import os
from pathlib import Path

from ecotone import methods, simulate
from ecotone.tissue import read_cells
from ecotone.validation import run_study

TUMOUR = "Keratin-positive tumor"


def data_folder():
    return Path(os.environ["ECOTONE_DATA"])


@functools.cache
def keren():
    """The 40 images, and the types of which at least four images have 50 cells."""
    cells = read_cells(data_folder() / "keren" / "cells")
    counts = cells.to_frame().value_counts(["cell_type", "sample"])
    return cells, sorted((counts >= 50).groupby("cell_type").sum().loc[lambda n: n >= 4].index)


@functools.cache
def colon():
    path = data_folder() / "roi" / "ROI-0_MainText.csv"
    return read_cells(path, cell_type="Celltype"), ["Macrophage", "Neutrophil", "T Helper Cell"]


@functools.cache
def keren_with_weight():
    """Keren's cells with their inflammatory weights, as a mark."""
    cells = keren()[0]
    niches = methods.fit_niches(cells, 4, rng=0)
    weight = methods.niche_weights(cells, niches)[niches.composition["CD8-T"].idxmax()]
    return cells.with_marks(weight=weight)


def real(mix, types=None, source=keren):
    """Two real types (drawn at random by default) from different patients, renamed A and B."""

    def make(rng, **options):
        cells, common = source()
        a, b = types or rng.choice(common, 2, replace=False).tolist()
        alone = len(cells.samples) == 1
        mixed = simulate.from_pilot(
            cells, a, b, mix=mix, move=alone, min_cells=50, rng=rng, **options
        )
        names = tuple({a: "A", b: "B"}.get(name, f"real {name}") for name in mixed.types)
        return dataclasses.replace(mixed, types=names)

    return make


def named(tissue, **fixed):
    return lambda rng, **options: simulate.scenario(tissue, rng=rng, **fixed, **options)


def images(image):
    return lambda rng, n_patients=1: simulate.cohort(image, n_patients=n_patients, rng=rng)


def clusters(rng, window=(0, 0, 800, 800), process=simulate.thomas, scale=20, shared=0.0):
    """Clusters of A and of B among uniform cells. A `shared` part have their centres in common."""
    density, shape = 300 / 800**2, {"scale": scale, "window": window, "rng": rng}
    common = process(2 * shared * density, cluster_size=40, **shape)
    own = [process((1 - shared) * density, cluster_size=20, cell_type=t, **shape) for t in "AB"]
    return simulate.superpose(
        simulate.label_randomly(common, {"A": 0.5, "B": 0.5}, rng=rng),
        *own,
        simulate.poisson(8 * density, window=window, rng=rng),
    )


def cox(rng):
    patches = simulate.log_gaussian_cox({"A": 5e-4, "B": 5e-4}, scale=50, variance=1.5, rng=rng)
    return simulate.superpose(patches, simulate.packed(0.004, diameter=8, rng=rng))


def avoiding(rng):
    return simulate.plant_avoidance(clusters(rng), "A", "B", strength=0.8, reach=20, rng=rng)


CORE_NULLS = {name: named(name) for name in simulate.TISSUES} | {
    f"real, {mix}": real(mix) for mix in ("overlay", "paint", "union")
}
HARD_NULLS = {
    "30 cells of each type": named("random", share=0.01),
    "packed, 60% A or B": named("packed", share=0.3),
    "real, paint, A is tumour": real("paint", (TUMOUR, "Macrophages")),
    "real, overlay, B is tumour": real("overlay", ("CD4-T", TUMOUR)),
}
# No choice of method was made with these in view.
HELD_OUT_NULLS = {
    "wide Matérn clusters": images(functools.partial(clusters, process=simulate.matern, scale=120)),
    "clusters in a thin strip": images(functools.partial(clusters, window=(0, 0, 4000, 160))),
    "Cox patches among hard discs": images(cox),
    "mouse colon, paint": real("paint", source=colon),
}
ALTERNATIVES = {
    "random + 0.1": named("random", strength=0.1),
    "random + 0.15 within 20 µm": named("random", strength=0.15, reach=20),
    "clustered + 0.15": named("clustered", strength=0.15),
    "clustered outline + 0.15": named("clustered outline", strength=0.15),
    "niche + 0.15": named("niche", strength=0.15),
    "real, paint + 0.2": functools.partial(real("paint"), strength=0.2),
    "half the clusters shared": images(functools.partial(clusters, shared=0.5)),
    "80% of A near B removed": images(avoiding),
}


def niche_of(cells):
    return "niche" if "niche" in cells.marks else None


def both_tails(two_sided, attraction):
    """One-sided p-values from a two-sided one, right wherever they are small."""
    halves = (two_sided / 2, 1.0) if attraction else (1.0, two_sided / 2)
    return {"pvalue": two_sided, "greater": halves[0], "less": halves[1]}


def print_rates(tissues, analyses, options, columns=("pvalue",), **condition):
    """A Markdown table of rejection percentages: a row for each tissue, a column for each test."""
    study = run_study(
        lambda rng, tissue, **rest: tissues[tissue](rng, **rest),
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
