"""Every public function, on awkward input and in every form of input."""

import functools
import inspect
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from calls import CALLS, MARKERS, METHODS, SIMULATORS, Kit, assert_alike, leaves, with_columns
from scipy import sparse

from ecotone import methods, simulate, tissue
from ecotone.tissue import Cells
from ecotone.validation.auditing.own_tests import ENTRIES

NUMBERS = ["x", "y", "mark", *MARKERS]
# UMAP takes a minute to compile. These two need what only a simulator gives.
SLOW, SPECIAL = {"braque_phenotypes"}, {"true_weights", "tumour_outcome"}


def usual_frame():
    rng = np.random.default_rng(0)
    x, y = rng.uniform(0, 130, (2, 480))
    columns = {"cell_type": rng.choice(list("ABCD"), 480), "sample": rng.choice(list("stuv"), 480)}
    frame = with_columns(pd.DataFrame({"x": x, "y": y, **columns}), rng)
    return frame.astype(dict.fromkeys(NUMBERS, np.float32)).astype(dict.fromkeys(NUMBERS, float))


USUAL = usual_frame()
AWKWARD = {
    "empty": USUAL[:0],
    "one cell": USUAL[:1].assign(cell_type="A"),
    "one cell of each type": USUAL[:4].assign(cell_type=list("ABCD"), sample="s"),
    "one type": USUAL.assign(cell_type="A"),
    "a type with one cell": USUAL.assign(
        cell_type=["B", *USUAL["cell_type"].replace("B", "D")[1:]]
    ),
    "duplicate points": USUAL.assign(x=USUAL["x"].round(-1), y=USUAL["y"].round(-1)),
    "one position": USUAL.assign(x=5.0, y=5.0),
    "collinear across": USUAL.assign(y=3.0),
    "collinear aslant": USUAL.assign(y=USUAL["x"]),
    "a NaN coordinate": USUAL.assign(x=USUAL["x"].mask(USUAL.index == 7)),
    "NaN markers": USUAL.assign(**{n: USUAL[n].mask(USUAL.index % 9 == 0) for n in NUMBERS[2:]}),
    "a constant marker": USUAL.assign(m1=2.0, mark=0.5),
    "constant markers": USUAL.assign(**dict.fromkeys(MARKERS, 0.0)),
}


@functools.cache
def usual(name):
    return CALLS[name](Kit(USUAL))


def test_no_function_is_left_out():
    def functions(package):
        return {n: f for n in package.__all__ if inspect.isfunction(f := getattr(package, n))}

    assert set(METHODS) == set(functions(methods))
    takes_data = {
        name
        for name, function in functions(simulate).items()
        if next(iter(inspect.signature(function).parameters), "")
        in ("cells", "pilot", "patterns", "snapshot", "feature")
    }
    assert set(SIMULATORS) == takes_data


@pytest.mark.small
@pytest.mark.parametrize("name", sorted(set(CALLS) - SLOW - SPECIAL - {"analyse"}))
def test_a_seed_repeats_the_answer(name):
    frame = USUAL[(USUAL["x"] < 105) & USUAL["sample"].isin(["s", "t"])]
    frame = USUAL if name.startswith(("compare", "surv")) else frame
    assert_alike(CALLS[name](Kit(frame, draws=2)), CALLS[name](Kit(frame, draws=2)), 0)


BOX = {"window": (0, 0, 60, 60), "rng": 0}
PAIR = {"cells": USUAL[:200], "a": "A", "b": "B", "n_resamples": 9, "rng": 0}
SURFACE = {"statistic": "wpcf", "mark": "mark", "targets": [0.2, 0.8]}
OTHER_WAYS = {
    "strauss": lambda: simulate.strauss(0.01, gamma=0.5, reach=7, **BOX),
    "packed": lambda: simulate.packed(0.008, diameter=7, **BOX),
    "niche map": lambda: simulate.niche_map(2, size=100, rng=0),
    "tumour": lambda: simulate.tumour_model(hours=[0, 1], rng=0),
    "published": lambda: methods.colocalisation_test(radius=20, method="published", **PAIR),
    "torus": lambda: methods.colocalisation_test(radius=20, method="torus", **PAIR),
    "relabelled K": lambda: methods.envelope_test(radii=[9, 20], method="labels", **PAIR),
    "relabelled marks": lambda: methods.envelope_test(
        radii=[0, 20], method="labels", **SURFACE, **PAIR
    ),
    "shifted marks": lambda: methods.envelope_test(radii=[0, 20], **SURFACE, **PAIR),
    "cut kernel": lambda: methods.site_densities(USUAL, radius=9, method="published", rng=0),
    "cut kernel at cells": lambda: methods.site_densities(
        USUAL, radius=9, sites="cells", method="published"
    ),
    "few patients": lambda: methods.logrank_test(
        np.arange(1.0, 13), np.ones(12), np.arange(12) % 3, n_resamples=99, rng=0
    ),
    "landmarks": lambda: methods.utag_domains(
        USUAL, MARKERS, radius=9, resolution=0.3, max_clustered=200, rng=0
    ),
}


@pytest.mark.small
@pytest.mark.parametrize("name", OTHER_WAYS)
def test_a_seed_repeats_the_other_methods_and_simulators(name):
    assert_alike(OTHER_WAYS[name](), OTHER_WAYS[name](), 0)


def test_every_test_is_on_the_scoreboard():
    tests = {name for name in set(METHODS) - SLOW if "pvalue" in dict(leaves(usual(name)))}
    assert tests - {"analyse"} == {entry.function for entry in ENTRIES if not entry.designed_for}


@pytest.fixture(scope="module", params=AWKWARD)
def awkward(request):
    return Kit(AWKWARD[request.param])


@pytest.mark.parametrize("name", sorted(set(CALLS) - SLOW))
def test_awkward_input_gives_an_answer_or_a_clear_error(awkward, name):
    before = awkward.frame.copy()
    try:
        result = CALLS[name](awkward)
    except ValueError:
        with pytest.raises(ValueError, match=r"\w.* .*[.?]$") as caught:
            CALLS[name](awkward)
        last = caught.traceback[-1]
        assert last.frame.f_globals["__name__"].startswith("ecotone."), Path(last.path)
        assert "raise " in str(last.statement)
    else:
        for label, values in leaves(result):
            if label in ("pvalue", "qvalue"):
                assert np.all(np.isnan(values) | ((values > 0) & (values <= 1)))
    assert awkward.frame.equals(before)


@pytest.mark.parametrize("case", ["empty", "one cell", "NaN markers", "constant markers"])
def test_phenotypes_refuse_what_they_cannot_embed(case):
    with pytest.raises(ValueError, match=r"number of cells|must be finite|do not vary"):
        CALLS["braque_phenotypes"](Kit(AWKWARD[case]))


def read_only(frame):
    columns = {name: frame[name].to_numpy(copy=True) for name in frame}
    for values in columns.values():
        values.flags.writeable = False
    kit = Kit(pd.DataFrame(columns, copy=False))
    kit.matrix.flags.writeable = False
    return kit


def as_sparse_anndata(frame):
    adata = tissue.to_anndata(frame, MARKERS)
    adata.X = sparse.csr_matrix(adata.X)
    return adata


FORMS = {
    "Cells": Kit(USUAL, Cells.from_frame),
    "read-only": read_only(USUAL),
    "float32": Kit(USUAL.astype(dict.fromkeys(NUMBERS, np.float32))),
    "nullable": Kit(USUAL, lambda frame: frame.convert_dtypes()),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("name", sorted(set(CALLS) - SLOW - SPECIAL))
def test_the_form_of_the_input_changes_nothing(name, form):
    assert_alike(CALLS[name](FORMS[form]), usual(name), 1e-4 if form == "float32" else 1e-7)


@pytest.mark.parametrize("name", sorted(set(METHODS) - SLOW - {"analyse"}))
def test_every_method_takes_a_sparse_anndata(name):
    kit = Kit(USUAL, as_sparse_anndata)
    if not name.startswith("ligand"):  # which rightly adjust for an AnnData's total counts
        assert_alike(METHODS[name](kit), usual(name))
    assert np.isfinite(dict(leaves(METHODS[name](kit))).get("pvalue", [0])).any()
    assert sparse.issparse(kit.cells.X)


@pytest.mark.parametrize("name", ["merge_cells", "spill_over"])
def test_artefacts_act_on_an_anndatas_variables(name):
    found = CALLS[name](Kit(USUAL, as_sparse_anndata)).to_frame()
    np.testing.assert_allclose(found[MARKERS], usual(name).to_frame()[MARKERS])


@pytest.mark.parametrize("name", sorted(set(METHODS) - SLOW))
def test_threads_change_nothing(threads, name):
    expected = usual(name)
    for n in (2, 3):
        with threads(n):
            assert_alike(METHODS[name](Kit(USUAL)), expected, tolerance=0)


@pytest.mark.filterwarnings("ignore:Left out for having no area")
@pytest.mark.parametrize("n", [1, 40])
@pytest.mark.parametrize("name", sorted(set(METHODS) - SLOW))
def test_one_image_with_no_area_spoils_nothing(name, n):
    lone = USUAL[:n].assign(sample="w", group="p", x=1.0, y=1.0)
    found = dict(leaves(METHODS[name](Kit(pd.concat([USUAL, lone], ignore_index=True)))))
    assert np.isfinite(found.get("pvalue", [0])).any()


@pytest.mark.parametrize("name", sorted(set(METHODS) - SLOW))
def test_an_anndata_on_disk_gives_the_result_in_memory(name, tmp_path):
    def backed(frame):
        as_sparse_anndata(frame).write_h5ad(path := tmp_path / f"{len(frame)}.h5ad")
        return pytest.importorskip("anndata").read_h5ad(path, backed="r")

    assert_alike(METHODS[name](Kit(USUAL, backed)), METHODS[name](Kit(USUAL, as_sparse_anndata)))
