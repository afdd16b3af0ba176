"""The tables of docs/sample-size.md: do the sizes from a pilot come true?

What came true is the rejection rate of the public tests, on the cells of cohorts drawn with
replacement from the real patients.
"""

import functools

import calibration as c
import numpy as np
import pandas as pd
from scipy import stats

from ecotone import methods, validation
from ecotone.tissue import Cells
from ecotone.validation.sizing.pilot import gather

TUMOUR = "Keratin-positive tumor"
PAIRS = [
    ("keren2018", "CD8-T", TUMOUR, 5),
    ("keren2018", "CD4-T", TUMOUR, 6),
    ("keren2018", "CD8-T", "Macrophages", 6),
    ("keren2018", "B", "CD4-T", 10),
    ("keren2018", "CD8-T", "Endothelial", 16),
    ("schurch2020", "cd8_t_cells", "tumor_cells", 5),
    ("schurch2020", "b_cells", "tumor_cells", 8),
    ("schurch2020", "cd8_t_cells", "cd4_t_cells_cd45ro", 6),
    ("schurch2020", "granulocytes", "tumor_cells", 8),
]
GROUPS = [
    ("keren2018", "Macrophages", TUMOUR, "class", ("mixed", "compartmentalised"), 12),
    ("schurch2020", "b_cells", "smooth_muscle", "group", ("CLR", "DII"), 10),
]
PILOT_SIZE = 12
NEAR = {"radius": 20}


@functools.cache
def cohort(name, a, b):
    """The cells as three types, and the patients' table."""
    folder = c.data_folder() / "cohorts" / name
    frame = pd.read_parquet(
        folder / "cells.parquet", columns=["x", "y", "cell_type", "sample", "patient"]
    )
    kinds = frame["cell_type"].astype(str).map({a: "A", b: "B"}).fillna("other")
    cells = Cells.from_frame(frame.assign(cell_type=kinds))
    patients = pd.read_csv(folder / "patients.csv", dtype=str).set_index("patient")
    return cells, patients.loc[list(map(str, cells.samples_by_patient))]


def drawn(cells, patients, rng, n_images=None):
    own = list(cells.samples_by_patient.values())
    return gather(cells, [rng.permutation(own[each])[:n_images] for each in patients])


def came_true(cells, n, options, n_images=None):
    rng = np.random.default_rng(options.seed)
    rejected = 0
    for _ in range(options.replicates // 2):
        study = drawn(cells, rng.integers(len(cells.samples_by_patient), size=n), rng, n_images)
        result = methods.colocalisation_test(
            study, "A", "B", alternative="two-sided", rng=rng, **NEAR
        )
        rejected += result.pvalue <= 0.05
    return rejected / (options.replicates // 2)


def predicted(pilot, n, options, **given):
    study = validation.size_study(pilot, "A", "B", n_patients=n, seed=options.seed, **NEAR, **given)
    return study.table.iloc[0], study.own_fold


def normal_theory(pilot, fold, n):
    """Student's test of the patients' log folds, with the pilot's standard deviation."""
    folds = methods.image_features(pilot, field=None, **NEAR).by_patient()["A around B"]
    size = n * folds.count() / len(folds)
    centre = abs(np.log2(fold)) * np.sqrt(size) / folds.std()
    return stats.nct.sf(stats.t.isf(0.025, size - 1), size - 1, centre)


def show(rows):
    print(pd.DataFrame(rows).round(3).to_string(index=False), flush=True)


def pairs(options):
    rng, rows, errors = np.random.default_rng(options.seed + 1), [], []
    for name, a, b, n in PAIRS:
        cells = cohort(name, a, b)[0]
        truth = came_true(cells, n, options)
        fold = 2 ** methods.colocalisation_test(cells, "A", "B", rng=0, **NEAR).estimate
        whole = predicted(cells, n, options, fold=fold)[0]
        own = []
        for _ in range(options.replicates // 50):
            pilot = drawn(cells, rng.permutation(len(cells.samples_by_patient))[:PILOT_SIZE], rng)
            row = predicted(pilot, n, options, fold=fold, replicates=300)[0]
            covers = row["power_low"] <= truth <= row["power_high"]
            own.append([row["power"] - truth, covers, normal_theory(pilot, fold, n) - truth])
        errors += own
        rows.append(
            {"a": a, "b": b, "fold": fold, "n": n, "true": truth, "whole": whole["power"]}
            | summary(own)
        )
        show(rows[-1:])
    print(summary(errors))


def summary(pilots):
    error, covers, normal = np.transpose(pilots)
    return {
        "signed": error.mean(),
        "median": np.median(np.abs(error)),
        "covers": covers.mean(),
        "normal signed": normal.mean(),
        "normal median": np.median(np.abs(normal)),
    }


def groups(options):
    rng = np.random.default_rng(options.seed)
    for name, a, b, column, contrast, n in GROUPS:
        cells, patients = cohort(name, a, b)
        arms = [np.flatnonzero(patients[column] == each) for each in contrast]
        labels = pd.Series(np.repeat(contrast, n))
        rejected = []
        for _ in range(options.replicates // 4):
            study = drawn(cells, np.concatenate([rng.choice(arm, n) for arm in arms]), rng)
            table = methods.compare_colocalisation(study, labels, rng=rng, **NEAR)
            rejected.append(table.set_index(["a", "b"]).loc[("A", "B"), "pvalue"] <= 0.05)
        truth = np.mean(rejected)
        given = {"question": "groups", "contrast": contrast}
        whole, own_fold = predicted(cells, n, options, groups=patients[column], **given)
        pilots = []
        for _ in range(options.replicates // 100):
            chosen = np.concatenate([rng.permutation(arm)[: PILOT_SIZE // 2] for arm in arms])
            given |= {
                "fold": own_fold[0],
                "groups": pd.Series(np.repeat(contrast, PILOT_SIZE // 2)),
            }
            row = predicted(drawn(cells, chosen, rng), n, options, replicates=300, **given)[0]
            pilots.append(
                [row["power"] - truth, row["power_low"] <= truth <= row["power_high"], np.nan]
            )
        show(
            [
                {
                    "a": a,
                    "b": b,
                    "fold": own_fold[0],
                    "n": n,
                    "true": truth,
                    "whole": whole["power"],
                }
                | summary(pilots)
            ]
        )


def cores(options):
    for name, a, b, n in PAIRS[5:7]:
        cells = cohort(name, a, b)[0]
        row = {"a": a, "b": b, "n": n}
        for n_images in (1, 4):
            row[f"true, {n_images}"] = came_true(cells, n, options, n_images)
            found = predicted(cells, n, options, images_per_patient=n_images)[0]
            row[f"predicted, {n_images}"] = found["power"]
        show([row])


def likeness(options):
    """The spread of patients' folds when the effect is halved; and power in mishandled images."""
    for name, a, b, n in PAIRS[::2]:
        cells = cohort(name, a, b)[0]
        model = validation.PilotModel.of(cells, "A", "B", **NEAR)
        fold = 2 ** (model.own_result.estimate / 2)
        moved = model.shifted(
            model.cells, model.ladder.shift_for(np.log2(fold), model.pooled_folds)
        )
        real, simulated = (
            methods.image_features(each, field=None, **NEAR).by_patient()
            for each in (model.cells, moved)
        )
        row = {"a": a, "b": b, "SD ratio": simulated["A around B"].std() / real["A around B"].std()}
        row["clustering"] = (simulated["A around A"] - real["A around A"]).mean()
        frame = cells.to_frame()
        middle = frame.groupby("sample", observed=True)["x"].transform("median")
        strays = frame.groupby("sample", observed=True).head(1).eval("x = x + 1500")
        images = {
            "as given": frame,
            "rows reversed": frame[::-1],
            "stray": pd.concat([frame, strays], ignore_index=True),
            "gap": frame.assign(x=frame["x"] + 1000 * (frame["x"] > middle)),
            "turned": frame.assign(
                x=frame.eval("0.8 * x - 0.6 * y"), y=frame.eval("0.6 * x + 0.8 * y")
            ),
        }
        show(
            [
                row
                | {
                    k: predicted(own, 3 * n, options, fold=fold)[0]["power"]
                    for k, own in images.items()
                }
            ]
        )


if __name__ == "__main__":
    c.main({f.__name__: f for f in (pairs, groups, cores, likeness)})
