"""Measure the rates of docs/calibration.md.

Each part stores its rates in --out, and skips what is there already.
"""

import argparse
import contextlib
import functools
import importlib
from pathlib import Path

import calibration as c
import defaults
import numpy as np
import pandas as pd
import whole_tables

from ecotone import simulate
from ecotone.validation import run_study

TUMOUR = "Keratin-positive tumor"
REAL = {
    "real, painted": {},
    "real, A is tumour": {"types": (TUMOUR, "Macrophages")},
    "real, B is tumour": {"types": ("CD8-T", TUMOUR)},
}
# Each pair has a true fold of its own, and in one image so has each host and donor.
REAL_PAIRS = {
    "real CD8, macrophages": ("CD8-T", "Macrophages"),
    "real CD8, tumour": ("CD8-T", TUMOUR),
    "real tumour, macrophages": (TUMOUR, "Macrophages"),
    "real B, CD4": ("B", "CD4-T"),
}
HOSTS = 3
SIDES = {1: None, 3: 400, 12: 300}  # the largest image, in µm, for each number of patients
THREE_NULLS = {
    "colocalisation": ["random", "clustered", "packed, painted"],
    "zones": ["zones: random", "zones: clustered", "zones: packed"],
    "marks": ["marks: random", "marks: clustered", "staining gradient"],
    "ligand-receptor": ["ligand-receptor: random", "ligand-receptor: clustered", "layered genes"],
    "niches": ["niches: random", "niches: clustered", "niches: varying density"],
}
ALTERNATIVES = [
    "random + 0.15",
    "clustered + 0.15",
    "packed",
    "packed, painted + 0.15",
    "unequal sizes",
    "shared clusters",
    "correlated patches",
    "avoidance",
    "deconvolved spots",
    "grid",
]
CONSTANTS = {
    "colocalisation.fields._POWER": (0.25, 0.5),
    "colocalisation.fields._RIM_WEIGHT": (0.02, 0.3),
    "inference.families._PAIRS_FOR_HALF_WEIGHT": (1, 25),
    "inference.patients.DRAWS_PER_PATIENT": (32, 128),
    "inference.patients._FULLY_SCALED": (2, 1000),
    "inference.patients._LEAST_VARIANCE": (0.02, 0.3),
    "inference.patients._USUAL_VARIANCE": (1, 1000),
    "nulls.shift_frames._KEPT_AT_RIM": (0.4, 0.75),
    "nulls.shift_frames._PIXELS_PER_SPACING": (1, 3),
    "nulls.fragments._BIN": (2, 5),
}


@functools.cache
def tissue_named(name, question, small):
    pair, _, host = name.partition(", host ")
    if pair in REAL_PAIRS:
        pilot = c.keren_fields(small)
        if host:
            pilot = c.host_and_donor(pilot, *REAL_PAIRS[pair], seed=int(host))
        return simulate.pilot_tissue(pilot, REAL_PAIRS[pair])
    if name not in REAL:
        return simulate.CATALOGUE[name]
    return simulate.pilot_tissue(c.keren_fields(small), question=question, **REAL[name])


def cohort(case, question, n_patients, side, rng):
    """`case` is a tissue's name, perhaps with " + " and a strength. `side` is an upper limit."""
    name, _, strength = case.partition(" + ")
    tissue = tissue_named(name, question, side is not None)
    settings = {"n_patients": n_patients, "strength": float(strength or 0)}
    if side and tissue.side:
        settings["side"] = min(side * max(tissue.side / 800, 1), tissue.side)
    return tissue.generate(**settings, rng=rng), tissue.keywords


def analysis(test, data, rng):
    cells, keywords = data
    if not defaults.takes(test, keywords):
        return np.nan
    return defaults.both_tails(test, cells, rng, **keywords)


def measure(options, part, question, tests, cases, n_patients, side, scale=1):
    """Rates for each case and test. `scale` multiplies the number of replicates."""
    path = options.out / f"{part}, {question}, {' '.join(tests)}, {n_patients}.csv"
    if path.exists() or question not in (options.questions or [question]):
        return
    study = run_study(
        lambda rng, case, n_patients, part: cohort(case, question, n_patients, side, rng),
        {name: functools.partial(analysis, defaults.DEFAULTS[question][name]) for name in tests},
        grid={"case": cases, "n_patients": [n_patients], "part": [part.split(":")[0]]},
        replicates=round(options.replicates * scale),
        seed=options.seed,
        n_jobs=options.jobs,
    )
    answered = study.replicates.dropna(subset="pvalue")
    rows = [
        {"part": part, "question": question, "case": case, "test": test, "n_patients": n_patients}
        | rates(own, true_fold(case, question, side) if "coverage" in part else None, test)
        for (case, test), own in answered.groupby(["case", "method"], sort=False)
    ]
    table = pd.DataFrame(rows).assign(seed=options.seed)
    table.to_csv(path, index=False)
    print(table.drop(columns=["question", "seed"]).round(3).to_string(index=False), flush=True)


def rates(rows, truth, test):
    if truth is None:
        truth = 1.0 if test in ("Fisher", "zones") else 0.0
    found = {"n": len(rows), "coverage": rows.eval("ci_low <= @truth <= ci_high").mean()}
    for tail in ("greater", "less"):
        for name, alpha in ((tail, 0.05), (f"{tail}_strict", 0.005)):
            found[name] = rows[tail].dropna().le(alpha * 1.0001).mean() if tail in rows else np.nan
    return found


@functools.cache
def true_fold(case, question, side):
    """log₂ of the count around B over that around the other cells, in 4,000 images.

    Where images differ, the fold is defined by the documented weights.
    """
    rng = np.random.default_rng(0)
    images = (cohort(case, question, 1, side, rng)[0] for _ in range(4000))
    terms = [c.patient_weight(image) * np.array(c.fold_terms(image, 20)) for image in images]
    return np.log2(np.divide(*np.nansum(terms, axis=0)))


def nulls(question, n_patients):
    names = [
        name
        for name, tissue in simulate.CATALOGUE.items()
        if question in tissue.null_for and n_patients >= tissue.fewest_patients
    ]
    return names + list(REAL)[: 3 if question == "colocalisation" else 1]


def quick_tests(question):
    return [name for name in defaults.DEFAULTS[question] if name != "spatial_test"]


def level(options):
    for question in defaults.DEFAULTS:
        for n, side in SIDES.items():
            measure(options, "level", question, quick_tests(question), nulls(question, n), n, side)


def rare(options):
    """Small images of rare types have too few cells for these tests."""
    for question in ("marks", "ligand-receptor"):
        for n in (3, 12):
            cases = [f"{question}: rare types"]
            measure(options, "level: full size", question, quick_tests(question), cases, n, None)


def own_statistic(options):
    """`spatial_test` computes its statistic 65 times an image, so its images are smaller."""
    for n, side in ((1, 400), (3, 300), (12, 250)):
        cases = nulls("colocalisation", n)
        measure(options, "level", "colocalisation", ["spatial_test"], cases, n, side)


def sizes(options):
    for question, cases in THREE_NULLS.items():
        for n in (2, 30, 100):
            measure(
                options, "sizes", question, quick_tests(question), cases, n, 400 if n == 2 else 250
            )


def real_sizes(options):
    for n in (2, 30, 100):
        cases = ["real, painted", "real, A is tumour", "varying signs", "folded layers"]
        measure(options, "harder", "colocalisation", ["fold"], cases, n, 400)


def strict(options):
    for question, cases in THREE_NULLS.items():
        measure(options, "strict", question, quick_tests(question), cases, 5, 400, 4)


def power(options):
    cases = ["random", "clustered", "random + 0.03", "clustered + 0.05", "real, painted + 0.05"]
    for n in (2, 3, 4, 5, 6, 8, 12):
        measure(options, "power", "colocalisation", ["fold"], cases, n, None)
    for n in (12, 50, 200, 500):
        measure(options, "weak", "colocalisation", ["fold"], ["weak core"], n, None, 0.3)


def coverage(options):
    for n in (1, 3, 12):
        measure(
            options,
            "coverage",
            "colocalisation",
            ["fold"],
            ALTERNATIVES,
            n,
            None if n == 1 else 500,
        )


def real_coverage(options):
    for n in (1, 3, 12):
        hosts = [f", host {number}" for number in range(1, HOSTS + 1)] if n == 1 else [""]
        cases = [f"{pair}{host} + 0.15" for pair in REAL_PAIRS for host in hosts]
        side = None if n == 1 else 400
        measure(options, "coverage: real", "colocalisation", ["fold"], cases, n, side)


@contextlib.contextmanager
def changed(constant, value):
    """ecotone with one constant replaced."""
    name, _, attribute = constant.rpartition(".")
    module = importlib.import_module(f"ecotone.methods.{name}")
    fields = importlib.import_module("ecotone.methods.colocalisation.fields")
    usual = getattr(module, attribute)
    for each in (value, usual):
        setattr(module, attribute, each)
        fields.TAPERED.weights[:] = 1 - (1 - fields._RIM_WEIGHT) * fields._SQUARES
        if each is value:
            yield


def sensitivity(options):
    one_process = argparse.Namespace(**vars(options) | {"jobs": 1})
    cases = ["clustered", "clustered + 0.1"]
    settings = [(name, value) for name, values in CONSTANTS.items() for value in values]
    for constant, value in [("nulls.fragments._BIN", 3.0), *settings]:
        label = "sensitivity: " + (
            "as released" if value == 3.0 and "_BIN" in constant else f"{constant} = {value}"
        )
        with changed(constant, value):
            for n in (1, 8):
                measure(one_process, label, "colocalisation", ["fold"], cases, n, 400)


def tables(options):
    for n in (1, 6):
        path = options.out / f"tables, {n}.csv"
        if not path.exists():
            whole_tables.measure(options, n).assign(part="tables").to_csv(path, index=False)


def cell_size(options):
    """The fold of small cells: plain, adjusted for the centres' area, and per unit of free area."""
    cells = simulate.scenario("unequal sizes", n_patients=60, rng=options.seed)
    rows = []
    for radius in (12, 16, 20, 30):
        plain, adjusted = (
            defaults.pair(cells, radius, adjust=each, rng=0) for each in (None, "area")
        )
        terms = np.sum([c.free_area_terms(cells.image(name), radius) for name in cells.samples], 0)
        folds = {
            "plain": 2**plain.estimate,
            '`adjust="area"`': 2**adjusted.estimate,
            "counts over the disc's free area": terms[0] / terms[1],
        }
        rows += [
            {"case": f"{radius} µm", "test": test, "fold": fold} for test, fold in folds.items()
        ]
    table = pd.DataFrame(rows).assign(part="cell size", n_patients=60)
    table.to_csv(options.out / "cell size.csv", index=False)


PARTS = (
    level,
    rare,
    own_statistic,
    sizes,
    real_sizes,
    strict,
    tables,
    power,
    coverage,
    real_coverage,
    cell_size,
    sensitivity,
)

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=", ".join(part.__name__ for part in PARTS))
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--questions", nargs="*")
    parser.add_argument("--replicates", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=4102)
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args()
    options.out.mkdir(exist_ok=True)
    for part in PARTS:
        if part.__name__ in (options.parts or [part.__name__]):
            part(options)
