"""What real cohorts are known to hold, under default settings."""

import functools

import numpy as np
import pandas as pd
import pytest

from ecotone import methods
from ecotone.tissue import Cells

TUMOUR = ["Keratin-positive tumor", "Tumor"]
STROMA = ["Mesenchymal-like", "Endothelial", "Unidentified"]


@pytest.fixture(scope="module")
def load(data_folder):
    @functools.cache
    def cohort(name):
        folder = data_folder / "cohorts"
        if (folder / name).is_dir():
            return Cells.from_frame(pd.read_parquet(folder / name / "cells.parquet"))
        frame = pd.read_csv(folder / "classics" / "cells.csv").query("sample == @name")
        windows = pd.read_csv(folder / "classics" / "windows.csv", index_col="sample")
        return Cells.from_frame(frame, window=tuple(windows.loc[name]))

    return cohort


@pytest.fixture(scope="module")
def groups(data_folder):
    def column(cohort, name):
        table = pd.read_csv(data_folder / "cohorts" / cohort / "patients.csv", dtype=str)
        return table.set_index("patient")[name]

    return column


@pytest.fixture(scope="module")
def compartments(load):
    cells = load("keren2018")
    kinds = np.select([np.isin(cells.types, TUMOUR), np.isin(cells.types, STROMA)], ["t", "s"], "i")
    return cells.with_types(kinds[cells.type_codes])


def fold(cells, a, b, radius=20, **options):
    options = {"radius": radius, "alternative": "two-sided", "rng": 0, **options}
    return methods.colocalisation_test(cells, a, b, **options)


def test_immune_cells_are_shut_out_of_compartmentalised_tumours(compartments, groups):
    names = groups("keren2018", "class").loc[lambda kind: kind == "compartmentalised"].index
    chosen = np.isin(np.array(compartments.samples, str), names)[compartments.sample_codes]
    together = fold(compartments.subset(chosen), "i", "t")
    assert (together.pvalue <= 0.001, together.ci_high < -1, together.n_patients) == (
        True,
        True,
        15,
    )
    alone = [fold(compartments.image(name), "i", "t") for name in names]
    assert sum(each.pvalue <= 0.05 and each.estimate < 0 for each in alone) >= 14


@pytest.mark.parametrize(
    ("cohort", "a", "b", "radius", "plain", "alpha"),
    [
        ("keren2018", "CD8-T", TUMOUR[0], 20, -1.5, 0.001),
        ("keren2018", "CD8-T", "Macrophages", 20, 0.7, 0.001),
        ("schurch2020", "cd8_t_cells", "tumor_cells", 20, -0.9, 0.001),
        ("schurch2020", "b_cells", "tumor_cells", 20, -1.0, 0.001),
        ("cerebellum_slideseq", "Bergmann", "Purkinje", 50, 1.8, 0.05),
        ("cerebellum_slideseq", "Oligodendrocytes", "Purkinje", 50, -1.5, 0.05),
        ("lansing", "hickory", "maple", 50, -0.6, 0.05),
    ],
)
def test_a_known_fold_is_found(load, cohort, a, b, radius, plain, alpha):
    result = fold(load(cohort), a, b, radius)
    assert result.pvalue <= alpha
    assert result.ci_low < plain < result.ci_high
    assert result.ci_low * result.ci_high > 0


def test_the_order_and_the_reference_are_part_of_the_question(load):
    cells = load("keren2018")
    immune = [name for name in cells.types if name not in TUMOUR + STROMA]
    assert fold(cells, TUMOUR[0], "CD8-T", alternative="less").pvalue > 0.5
    assert fold(cells, "CD8-T", "Macrophages", reference=immune, alternative="greater").pvalue > 0.5


@pytest.mark.parametrize(("a", "sign"), [("CD4 Memory T cells", 1), ("Sinusoidal cells", -1)])
def test_each_spleen_alone_shows_its_follicles(load, a, sign):
    cells = load("spleen_codex")
    for name in cells.samples:
        result = fold(cells.image(name), a, "Fol B cells", 50, n_resamples=199)
        assert (result.pvalue <= 0.05, np.sign(result.estimate)) == (True, sign)


@pytest.mark.parametrize(("name", "radius"), [("amacrine", 60), ("betacells", 80)])
def test_independent_mosaics_get_an_answer_and_no_finding(load, name, radius):
    for alternative in ("greater", "less"):
        assert fold(load(name), "on", "off", radius, alternative=alternative).pvalue > 0.05


@pytest.mark.parametrize(("reference", "alpha"), [(None, 0.05), ("area", 0.001)])
def test_mixed_tumours_let_more_immune_cells_in(compartments, groups, reference, alpha):
    options = {"radius": 20, "reference": reference, "contrast": ["mixed", "compartmentalised"]}
    table = methods.compare_colocalisation(compartments, groups("keren2018", "class"), **options)
    row = table.set_index(["a", "b"]).loc["i", "t"]
    assert row["pvalue"] < alpha
    assert row["estimate"] > 0


def test_mixed_tumours_have_the_hazard_that_r_finds(groups):
    """coxph gives 5.212951, from 1.149276 to 23.6452."""
    kind, time, event = (groups("keren2018", name) for name in ("class", "time", "event"))
    mixed = kind[(kind != "cold") & time.notna()] == "mixed"
    found = methods.survival_screen(mixed, time.astype(float), event.astype(float), rng=0)
    ratios = found.loc[0, ["hazard_ratio", "ci_low", "ci_high"]].tolist()
    assert ratios == pytest.approx([5.212951, 1.149276, 23.6452], rel=1e-5)


def test_analyse_finds_the_tumour_and_the_stroma_that_other_types_share(load):
    result = methods.analyse(load("keren2018"), markers=[])
    assert set(TUMOUR) <= set(result.compartments[1])
    assert {"CD8-T", "Macrophages", "Endothelial"} <= set(result.compartments[0])
    row = result.tables["colocalisation"].set_index(["a", "b"]).loc["CD8-T", "Macrophages"]
    assert row["estimate"] > 0.5 > 0.1 > row["within_estimate"]


def test_b_cells_lie_differently_in_the_two_kinds_of_colorectal_cancer(load, groups):
    table = methods.compare_colocalisation(
        load("schurch2020"), groups("schurch2020", "group"), radius=20
    )
    rows = table.set_index(["a", "b"]).loc["b_cells"]
    assert (rows.loc[["smooth_muscle", "tumor_cells"], "pvalue"] < 0.05).all()


@pytest.mark.parametrize("cohort", ["keren2018", "schurch2020", "cerebellum_slideseq"])
def test_significant_rows_have_the_sign_of_their_estimate(load, cohort):
    found = []
    for alternative, sign in (("greater", 1), ("less", -1)):
        table = methods.colocalisation(load(cohort), radius=20, alternative=alternative, rng=0)
        found += list(np.sign(table.query("qvalue <= 0.05")["estimate"]) == sign)
    assert len(found) > 30
    assert np.mean(found) > 0.98


def test_random_splits_of_real_patients_show_no_difference(compartments):
    rng = np.random.default_rng(0)
    pvalues = []
    for _ in range(20):
        halves = dict(zip(compartments.samples, rng.permutation(40) < 20, strict=True))
        pvalues += list(methods.compare_colocalisation(compartments, halves, radius=20)["pvalue"])
    assert np.mean(np.array(pvalues) <= 0.05) < 0.15
