"""The outcome map and the classifier's accuracy in docs/tumour-model.md.

Runs each of the paper's 81 settings with new vessels in every replicate. Signatures pass through
a temporary folder, since a study's table holds single numbers.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict

from ecotone import methods, plot, simulate
from ecotone.validation import run_study

OUTCOMES = ["Equilibrium", "Escape", "Elimination"]
GRID = {"chi_csf": np.arange(1, 10) / 2, "half_max_csf": np.arange(1, 10) / 10}


def published_label(chi_csf, half_max_csf):
    if chi_csf == 0.5 or (chi_csf == 1 and half_max_csf >= 0.4):
        return "Equilibrium"
    return "Elimination" if half_max_csf <= (0.4 if chi_csf < 3 else 0.3) else "Escape"


def sweep(options, folder):
    def measure(cells, rng):
        name = int(rng.integers(1 << 52))
        np.save(folder / f"{name}.npy", methods.pcf_signature(cells))
        return {"outcome": OUTCOMES.index(cells.truth["outcome"]), "file": name}

    runs = run_study(
        lambda rng, **condition: simulate.tumour_model(entry=options.entry, rng=rng, **condition),
        {"signature": measure},
        grid=GRID,
        replicates=options.replicates,
        seed=options.seed,
        n_jobs=options.jobs,
    ).replicates
    runs["outcome"] = np.array(OUTCOMES)[runs["outcome"].astype(int)]
    runs["label"] = list(map(published_label, runs["chi_csf"], runs["half_max_csf"]))
    return runs, np.array([np.load(folder / f"{int(name)}.npy") for name in runs["file"]])


def report(runs, signatures):
    by_setting = runs.groupby(list(GRID))
    print(
        by_setting["outcome"]
        .agg(lambda own: "".join(name[1] for name in own))
        .unstack()
        .to_string()
    )
    print("(q: Equilibrium, s: Escape, l: Elimination)")
    agrees = (runs["outcome"] == runs["label"]).groupby([runs[name] for name in GRID]).mean()
    print(f"Runs with the published label: {agrees.mean():.1%}")
    print(f"Settings where over half have it: {(agrees > 0.5).sum()} of {len(agrees)}")
    if runs["replicate"].nunique() >= 4:
        splits = {
            "half": runs["replicate"] * 2 // runs["replicate"].nunique(),
            "one": runs["replicate"],
        }
        for name, groups in splits.items():
            classifier = methods.signature_classifier()
            found = cross_val_predict(
                classifier, signatures, runs["label"], groups=groups, cv=LeaveOneGroupOut()
            )
            accuracy = np.mean(found == runs["label"])
            print(f"Accuracy, holding out {name} of the replicates: {accuracy:.1%}")
        print(pd.crosstab(runs["label"], found))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--entry", default="published")
    parser.add_argument("--replicates", type=int, default=4)
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("--figure", help="a file for the outcome map")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        table, vectors = sweep(arguments, Path(scratch))
    report(table, vectors)
    if arguments.figure:
        plot.outcome_map(table).figure.savefig(arguments.figure, dpi=110)
