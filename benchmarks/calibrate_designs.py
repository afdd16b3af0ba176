"""The tables of docs/groups.md: every design, on real patients who are labelled at random."""

import dataclasses
import functools
import warnings

import calibration as c
import numpy as np
import pandas as pd
from scipy import stats

from ecotone import methods, simulate
from ecotone.tissue import Cells
from ecotone.validation import run_study

N_FOLDS = 8


@functools.cache
def cohort(name):
    folder = c.data_folder() / "cohorts" / name
    cells = Cells.from_frame(pd.read_parquet(folder / "cells.parquet"))
    return cells, pd.read_csv(folder / "patients.csv", dtype={"patient": str}, index_col="patient")


@functools.cache
def real_features(name):
    """Every density, and the folds of some pairs of common and rare types, for each image."""
    features = methods.image_features(cohort(name)[0], radius=20)
    folds = features.names.index[features.names["kind"] == "fold"]
    chosen = np.random.default_rng(0).choice(folds, N_FOLDS, replace=False)
    return features.select(
        features.names.index.isin(chosen) | (features.names["kind"] == "density")
    )


def labelled(rng, name, design):
    """Some of the images, with variables that have nothing to do with them."""
    features = real_features(name)
    images = features.design[["patient"]].astype(str)
    people = rng.permutation(images["patient"].unique())
    place = images["patient"].map(dict(zip(people, range(len(people)), strict=True)))
    turn = pd.Series(rng.random(len(images)), images.index).groupby(images["patient"]).rank()
    outcomes = cohort(name)[1].reindex(rng.permutation(people)).set_axis(people)
    table = images.assign(
        few=np.where(place < 4, "few", "many"),
        half=np.where(place % 2, "a", "b"),
        third=np.where(place < 4, "a", np.where(place < 16, "b", "c")),
        time=images["patient"].map(outcomes["time"].fillna(outcomes["time"].median())),
        batch=rng.choice(list("xyz"), len(people))[place],
        timepoint=np.where(turn % 2, "pre", "post"),
    )
    kept = (turn <= rng.integers(1, 5, len(people))[place]).to_numpy()
    if design == "six pairs":
        kept = ((turn <= 2) & (place < 6)).to_numpy()
    if design == "4 against 4":
        kept = kept & (place < 8).to_numpy()
    return features.of_images(kept), table[kept], outcomes


DESIGNS = {
    "4 against the rest": ("few", "few"),
    "4 against 4": ("few", "few"),
    "halves": ("half", "half"),
    "4, 12 and the rest": ("third", "third"),
    "4 against the rest, with a batch": ("few + batch", "few"),
    "a shuffled outcome": ("time", "time"),
}
REPEATED = {
    "paired, some incomplete": ("timepoint", "timepoint"),
    "six pairs": ("timepoint", "timepoint"),
    "change, 4 against the rest": ("timepoint * few", "timepoint:few"),
    "change, between halves": ("timepoint * half + batch", "timepoint:half"),
}


def rates(table, low=0):
    tested = table.dropna(subset="pvalue")
    return {
        "at_05": tested["pvalue"].le(0.05).mean(),
        "at_005": tested["pvalue"].le(0.005).mean(),
        "tables": tested["qvalue"].le(0.05).any(),
        "coverage": (tested["ci_low"].le(low) & tested["ci_high"].ge(low)).mean(),
    }


def shuffled_design(rng, name, design):
    features, table, outcomes = labelled(rng, name, design)
    if design.startswith("survival"):
        outcomes = outcomes.fillna(outcomes.dropna(subset="time").iloc[0])
        batch = table.groupby("patient")[["batch"]].first() if "batch" in design else None
        split = "median" if "median" in design else "continuous"
        outcome = outcomes["time"], outcomes["event"]
        found = methods.survival_screen(features, *outcome, split=split, covariates=batch, rng=rng)
        return rates(found, low=1)
    formula, term = (DESIGNS | REPEATED)[design]
    return rates(methods.cohort_test(features, table, formula, term=term, rng=rng))


def show(generate, grid, options, scale=1):
    """Mean percentages, where `generate` does the whole of a replicate."""
    study = run_study(
        generate,
        {"": lambda found, rng: found},
        grid=grid,
        replicates=round(scale * options.replicates),
        seed=options.seed,
        n_jobs=options.jobs,
    )
    rows = study.replicates
    keys = list(study.conditions[0])
    numbers = rows.drop(columns=["method", "replicate", "pvalue", "error"])
    print((100 * numbers.groupby(keys, sort=False).mean()).round(2).to_string(), flush=True)
    print(rows["error"].value_counts().to_string() if rows["error"].any() else "", flush=True)


def shuffled(options):
    survival = ["survival", "survival, with a batch", "survival, at the median"]
    grid = [{"name": "keren2018", "design": each} for each in (*DESIGNS, *survival)]
    grid += [{"name": "schurch2020", "design": each} for each in (*DESIGNS, *REPEATED, *survival)]
    show(shuffled_design, grid, options)


COMMON = {
    "keren2018": ["CD8-T", "Macrophages", "Keratin-positive tumor", "CD4-T"],
    "schurch2020": ["cd8_t_cells", "b_cells", "tumor_cells", "smooth_muscle"],
}


@functools.cache
def few_types(name):
    cells = cohort(name)[0]
    names = np.array([each if each in COMMON[name] else "rest" for each in cells.types])
    return dataclasses.replace(cells.with_types(names[cells.type_codes]), marks={})


def unlike_groups(rng, name, difference):
    """Half of the patients have a part of each image, or a share of one type's cells.

    That type is in the reference of all other pairs, whose folds therefore truly change.
    """
    cells = few_types(name)
    people = rng.permutation(list(cells.samples_by_patient))
    groups = dict(zip(people, np.arange(len(people)) % 2, strict=True))
    changed = np.array([groups[cells.patients[s]] for s in cells.samples])[cells.sample_codes] == 1
    if difference == "abundance":
        thinned = cells.is_type(COMMON[name][0])
        kept = ~(changed & thinned) | (rng.random(len(cells)) < 0.3)
    else:
        frame = pd.DataFrame({"x": cells.x, "y": cells.y}).groupby(cells.sample_codes)
        room = (frame.max() - frame.min() - 300).clip(lower=0)
        corners = (frame.min() + room * rng.random(room.shape)).to_numpy()[cells.sample_codes]
        offsets = np.column_stack([cells.x, cells.y]) - corners
        kept = ~changed | ((offsets >= 0) & (offsets <= 300)).all(axis=1)
    frame = cells.subset(kept).to_frame()
    table = methods.compare_colocalisation(frame, groups, radius=20, rng=rng)
    if difference == "abundance":
        table = table[table[["a", "b"]].eq(COMMON[name][0]).any(axis=1)]
        table = table.assign(qvalue=stats.false_discovery_control(table["pvalue"]))
    return rates(table)


def simulated_groups(rng, tissue, difference):
    first, second = {
        "field size": ({"side": 300}, {"side": 1000}),
        "clustering": ({"side": 400, "tissue": "clustered"}, {"side": 400}),
        "abundance": ({"side": 500, "share": 0.03}, {"side": 500, "share": 0.12}),
    }[difference]
    image = functools.partial(simulate.scenario, tissue=tissue)
    cells = simulate.grouped_cohort(image, {"a": first, "b": second}, n_patients=10, rng=rng)
    table = methods.compare_colocalisation(cells, "group", radius=20, rng=rng)
    return rates(table[(table["a"] == "A") & (table["b"] == "B")])


def unlike(options):
    grid = {"name": list(COMMON), "difference": ["field size", "abundance"]}
    show(unlike_groups, grid, options, 0.25)
    grid = {"tissue": ["clustered", "correlated patches"], "difference": grid["difference"]}
    show(simulated_groups, grid, options, 0.25)
    show(simulated_groups, {"tissue": ["random"], "difference": ["clustering"]}, options, 0.5)


def curves(rng, sizes):
    cells = few_types("keren2018")
    chosen = rng.permutation(len(cells.samples))[: sum(sizes)]
    kept = np.isin(cells.sample_codes, chosen)
    cells = cells.with_marks(first=np.isin(cells.sample_codes, chosen[: sizes[0]])).subset(kept)
    with warnings.catch_warnings(action="ignore"):  # of the images that are now empty
        result = methods.compare_curves(
            cells, "CD8-T", "Macrophages", "first", radii=[15, 30, 50], rng=rng
        )
    band = result.table
    return {"at_05": result.pvalue <= 0.05, "coverage": band.eval("ci_low <= 0 <= ci_high").all()}


def radii(options):
    show(curves, {"sizes": [(4, 16), (8, 8)]}, options, 0.4)


def classical(options):
    """Normal values, as 4,000 features of each of ten designs."""
    rng = np.random.default_rng(options.seed)
    for n in (4, 6, 10, 20):
        found = {}
        for _ in range(10):
            for name, (ours, theirs) in classical_pvalues(n, rng).items():
                found.setdefault(name, []).append([np.mean(p <= 0.05) for p in (ours, theirs)])
        print(
            n,
            {name: (100 * np.mean(each, axis=0)).round(1).tolist() for name, each in found.items()},
        )


def classical_pvalues(n, rng):
    effect = 3.6 / np.sqrt(n)
    values = rng.normal(size=(3 * n, 400)) + effect * (np.arange(3 * n) < n)[:, None]
    design = pd.DataFrame({"group": np.repeat(list("abc"), n), "x": rng.normal(size=3 * n)})
    sloped = rng.normal(size=values.shape) + 0.4 * effect * design[["x"]].to_numpy()
    pairs = design[: 2 * n].assign(patient=np.arange(2 * n) % n)
    parts = np.split(values, 3)

    def ours(values, design, formula):
        return methods.cohort_test(values, design, formula, rng=rng)["pvalue"]

    return {
        "two": (ours(values[: 2 * n], design[: 2 * n], "group"), stats.ttest_ind(*parts[:2])[1]),
        "three": (ours(values, design, "group"), stats.f_oneway(*parts)[1]),
        "paired": (ours(values[: 2 * n], pairs, "group"), stats.ttest_rel(*parts[:2])[1]),
        "slope": (ours(sloped, design, "x"), stats.pearsonr(design[["x"]], sloped, axis=0)[1]),
    }


def variances(options):
    """Normal values, whose first group has five times, or a fifth of, the others' spread."""
    rng = np.random.default_rng(options.seed)
    for sizes in ((4, 36), (6, 6), (15, 15), (4, 12, 24), (8, 8, 8)):
        design = pd.DataFrame({"group": np.repeat(list("abc")[: len(sizes)], sizes)})
        for ratio in (5, 0.2):
            spread = np.where(design[["group"]] == "a", ratio, 1)
            values = rng.normal(size=(len(design), 8 * options.replicates)) * spread
            found = rates(methods.cohort_test(values, design, "group", rng=rng))
            print(sizes, ratio, [round(100 * found[k], 2) for k in ("at_05", "at_005", "coverage")])


if __name__ == "__main__":
    c.main({f.__name__: f for f in (classical, variances, shuffled, unlike, radii)})
