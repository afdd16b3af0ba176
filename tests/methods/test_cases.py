"""Kinds of fault that users of similar tools have met, in every function that each can touch."""

import dataclasses
import functools
import re
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from calls import MARKERS, METHODS, Kit
from helpers import table
from test_every_function import USUAL, assert_alike, leaves, usual

from ecotone import methods, plot, simulate
from ecotone.methods.inference.resampling import resampling_pvalue
from ecotone.tissue import Cells, annotate_neighbours, to_anndata
from ecotone.validation.auditing import invariance
from ecotone.validation.auditing.battery import KINDS
from ecotone.validation.auditing.own_tests import DRAWS, ENTRIES
from ecotone.validation.outcomes import read_outcome

TESTS = {f"{entry.name}, {entry.kind}": entry for entry in ENTRIES}
SPATIAL = {name: e for name, e in TESTS.items() if e.kind not in ("survival", "independent rows")}
DEFAULTS = {name: entry for name, entry in SPATIAL.items() if not entry.designed_for}
# Their results follow the rows, or their inputs are not tissue.
BY_ROW = re.compile(
    "analyse|cell_density|combat|correlation_map|dissect|fit_(archetypes|enclosing_simplex)"
    "|.*_(weights|shrinkage|clusters|profiles|agreement)|map_cell_types|unmix.*"
    "|neighbour_counts|profile_niches|site_densities|strimmer_fdr|utag.*|braque.*|t_ratio_test"
)


@functools.cache
def strongest(kind):
    return list(KINDS[kind](None))[-1].generate(rng=np.random.default_rng(0))


def pvalue(test, data):
    return read_outcome(test(data, rng=np.random.default_rng(1)))["pvalue"]


@pytest.mark.parametrize("order", ["cell_type", "mark"])
@pytest.mark.parametrize("name", [name for name in METHODS if not BY_ROW.fullmatch(name)])
def test_the_order_of_rows_changes_no_count_or_draw(name, order):
    kit = Kit(USUAL.sort_values(order))
    kit.image = kit.frame[kit.frame["sample"] == USUAL["sample"][0]]
    if name in ("survival_screen", "logrank_test", "compare_groups"):
        assert_alike(*(dict(leaves(r))["pvalue"] for r in (METHODS[name](kit), usual(name))))
    else:
        assert_alike(METHODS[name](kit), usual(name), 1e-6)


@pytest.mark.parametrize(
    ("alternative", "expected"), [("greater", 1), ("less", 0.01), ("two-sided", 0.02)]
)
def test_a_value_below_every_draw(alternative, expected):
    assert resampling_pvalue(-1.0, np.arange(99.0), alternative) == pytest.approx(expected)


def test_floating_point_ties():
    draws = np.full(99, (0.3 + 0.2) + 0.1)
    assert resampling_pvalue((0.1 + 0.2) + 0.3, draws, "greater") == 1


@pytest.mark.parametrize("name", TESTS)
def test_no_pvalue_is_zero(name):
    assert 0 < pvalue(TESTS[name].test, strongest(TESTS[name].kind)) <= 1


@pytest.mark.parametrize("method", ["calibrated", "published", "torus"])
def test_tails_are_not_folded(method):
    def tail(alternative):
        cells, options = strongest("colocalisation"), {"n_resamples": DRAWS, "rng": 0}
        return methods.colocalisation_test(
            cells, "A", "B", radius=20, method=method, alternative=alternative, **options
        ).pvalue

    assert [tail(each) for each in ("greater", "less", "two-sided")] == [0.005, 1, 0.01]


def test_normalising_constants():
    cells = Cells.from_frame(table([4, 6], 5, "AA"), window=(0, 0, 10, 10))
    options = {"radii": [1, 3], "correction": "none"}
    assert methods.cross_k(cells, "A", "A", **options).values.tolist() == [0, 100]
    assert methods.cross_l(cells, "A", "A", **options).values[1] ** 2 == pytest.approx(100 / np.pi)
    annulus = np.pi * (3**2 - 1**2)
    g = methods.cross_pcf(cells, "A", "A", radii=[1], width=2).values[0]
    assert g == pytest.approx(100 / annulus)


@pytest.mark.parametrize(("scale", "offset"), [(1000, 0), (1, 1e6)])
@pytest.mark.parametrize("name", SPATIAL)
def test_units_and_origin_change_no_pvalue(name, scale, offset):
    test, weak = TESTS[name].test, next(KINDS[TESTS[name].kind](None))
    cells = weak.generate(rng=np.random.default_rng(2))
    lengths = invariance.scaled_lengths(test, invariance.LENGTHS) if scale > 1 else {}
    moved = invariance.moved(cells, scale, offset)
    expected = pvalue(test, cells)
    assert pvalue(functools.partial(test, **lengths), moved) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(("scale", "offset"), [(1000, 0), (1, 1e6)])
def test_units_and_origin_change_no_curve_or_niche(scale, offset):
    def results(cells, unit):
        niches = methods.fit_niches(cells, 4, radius=25 * unit, rng=0)
        rings = {"radii": np.array([0, 10, 30]) * unit, "width": 10 * unit}
        g = methods.cross_pcf(cells, "B", "CD4-T", **rings).values
        return g, methods.niche_weights(cells, niches), 1e3 * unit**2 * niches.composition

    cells = simulate.niche_tissue(rng=0)
    assert_alike(results(invariance.moved(cells, scale, offset), scale), results(cells, 1), 1e-5)


def test_event_flags_and_the_follow_up_limit():
    time, group = [1, 2, 3, 4, 5, 6], list("aaabbb")
    for bad in (
        lambda: methods.logrank_test(time, [4, 5, 6] * 2, group),
        lambda: methods.survival_screen(pd.Series(time), time, [4, 5, 6] * 2),
        lambda: plot.kaplan_meier(time, [4, 5, 6] * 2, group),
    ):
        with pytest.raises(ValueError, match="event must be"):
            bad()
    for limit, expected in ((None, (5.051661, 0.024602)), (2, (2.469388, 0.116083))):
        options = {"follow_up": limit, "method": "published"}
        result = methods.logrank_test(time, [1] * 6, group, **options)
        row = methods.survival_screen(pd.Series(time), time, [1] * 6, split="median", **options)
        assert (result.statistic, result.pvalue) == pytest.approx(expected, abs=1e-6)
        assert (row["statistic"][0], row["pvalue"][0]) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("seed", range(10))
def test_a_triangle_for_every_seed(seed):
    corners = np.array([[0.0, 0], [1, 3], [4, 0]])
    points = np.vstack([np.random.default_rng(seed).dirichlet([2] * 3, 60) @ corners, corners])
    found = methods.fit_archetypes(points, 3, rng=seed).archetypes
    np.testing.assert_allclose(found[np.argsort(found[:, 0])], corners, atol=1e-9)
    assert methods.t_ratio_test(points, 3, n_resamples=1, rng=seed).statistic == pytest.approx(1)


PAIR_TABLES = "colocalisation", "fisher_neighbourhoods", "overlap_neighbourhoods"


@pytest.mark.parametrize("name", PAIR_TABLES)
def test_a_type_with_one_cell_is_a_flagged_row(name):
    found = METHODS[name](Kit(USUAL.assign(cell_type=["lone", *USUAL["cell_type"][1:]])))
    rows = found.set_index(["a", "b"])
    assert np.isnan(rows["pvalue"]["lone", "lone"])
    assert rows["reason"]["lone", "lone"]
    assert rows["qvalue"]["A", "B"] <= 1
    assert name != "colocalisation" or rows["observed"]["lone", "lone"] == 0
    assert plot.pair_heatmap(found).images


def test_a_rare_type_does_not_stop_a_cohort():
    frame = USUAL[USUAL["sample"] != "v"].replace({"cell_type": {"B": "D"}})
    for sample, n in (("t", 1), ("u", 20)):
        frame.loc[frame.index[frame["sample"] == sample][:n], "cell_type"] = "B"
    kit = Kit(frame)
    # A gene cannot vary over one cell, so only one patient is left, and that has to be asked for.
    assert "Only one patient" in METHODS["ligand_receptor_test"](kit).reason
    alone = methods.ligand_receptor_test(frame, "A", "B", "m1", "m2", radius=20, about="images")
    assert (alone.pvalue <= 1, alone.left_out) == (True, ("s", "t"))
    for name in ("colocalisation_test", "envelope_test"):
        result = METHODS[name](kit)
        assert result.pvalue <= 1
        assert "s" in result.left_out
    for name in PAIR_TABLES:
        row = METHODS[name](kit).set_index(["a", "b"]).loc["A", "B"]
        assert (row["pvalue"] <= 1, row["n_samples"]) == (True, 2)
    for name in ("cross_k", "cross_pcf"):
        assert np.isfinite(METHODS[name](kit).values).all()


def test_memory_is_linear_on_a_grid():
    x, y = np.indices((300, 300)).reshape(2, -1)
    frame = table(x, y, ["A"] * len(x))
    adata = to_anndata(frame)
    counts = {
        "colocalisation": lambda: methods.colocalisation(frame, radius=1)["observed"][0] / 2,
        "contacts": lambda: methods.contacts(frame, radius=1)["observed"][0],
        "counts": lambda: methods.neighbour_counts(frame, "A", "A", radius=1).sum() / 2,
        "graph": lambda: (
            annotate_neighbours(adata, 1, overwrite=True) or adata.obsp["spatial_distances"].nnz / 2
        ),
    }
    for count in counts.values():
        assert count() == 179_400  # compiled, so that only the data count below
        tracemalloc.start()
        count()
        assert tracemalloc.get_traced_memory()[1] < 60e6
        tracemalloc.stop()


def test_no_default_depends_on_size():
    frame = simulate.scenario("random", side=850, share=0.3, rng=0).to_frame()
    for n in (2999, 3000):
        cells = Cells.from_frame(frame[:n], window=(0, 0, 850, 850))
        named = methods.cross_k(cells, "A", "B", radii=[40], correction="isotropic")
        default = methods.cross_k(cells, "A", "B", radii=[40])
        assert (default.values, default.correction) == (named.values, "isotropic")
        assert methods.colocalisation_test(cells, "A", "B", radius=20).method == "calibrated"


def test_fdr_on_a_small_family():
    np.testing.assert_allclose(methods.strimmer_fdr(np.arange(1, 6) / 1000).qvalues, 0.005)


def test_cells_with_no_neighbours_are_kept():
    frame = table([0, 1, 0, -1, 50], [0, 0, 1, 0, 50], "ABBBA")
    around_a, around_b = (methods.neighbour_counts(frame, *p, radius=1) for p in ("AB", "BA"))
    assert (around_a.mean(), (around_a > 0).mean(), (around_b > 0).mean()) == (1.5, 0.5, 1)
    profiles = methods.neighbourhood_profiles(frame, radius=1, scale="counts")
    assert profiles["B"][[0, 4]].tolist() == [3, 0]


@pytest.mark.parametrize("order", ["AB", "BA"])
def test_outputs_are_labelled(order):
    frame = table(range(4), 0, "AABB")
    frame["cell_type"] = pd.Categorical(frame["cell_type"], list(order))
    row = (
        methods.colocalisation(frame, radius=1, method="labels").set_index(["a", "b"]).loc["A", "B"]
    )
    assert row[["observed", "expected", "z"]].tolist() == pytest.approx([1, 2, -1.2247], abs=1e-4)
    row = methods.contacts(frame, radius=1).set_index(["a", "b"]).loc["A", "B"]
    assert row[["observed", "expected"]].tolist() == pytest.approx([1, 2])


def with_images_twice(cells):
    copies = {f"{name} again": name for name in cells.samples}
    twice = cells.take(np.tile(np.arange(len(cells)), 2))
    return dataclasses.replace(
        twice,
        sample_codes=np.append(cells.sample_codes, cells.sample_codes + len(cells.samples)),
        windows={**cells.windows, **{new: cells.windows[old] for new, old in copies.items()}},
        patients={**cells.patients, **{new: cells.patients[old] for new, old in copies.items()}},
    )


@pytest.mark.parametrize("name", [*DEFAULTS, "survival_screen, survival"])
def test_a_repeated_image_is_no_new_evidence(name):
    entry = TESTS[name]
    scenarios = {each.name: each for each in KINDS[entry.kind](None)}
    chosen = scenarios.get("patient differences + 0.15", scenarios["patient differences"])
    cells = chosen.generate(rng=np.random.default_rng(3))
    once, twice = (pvalue(entry.test, each) for each in (cells, with_images_twice(cells)))
    assert twice == pytest.approx(once, rel=0.02)


def test_three_patients_above_three_others():
    groups = {"high": {"strength": 0.6}, "low": {}}
    cells = simulate.grouped_cohort(simulate.scenario, groups, n_patients=3, rng=0)
    for name in ("compare_colocalisation", "compare_contacts", "compare_groups"):
        test = TESTS[f"{name}, group comparison"].test
        assert pvalue(test, with_images_twice(cells)) == pytest.approx(pvalue(test, cells))


def test_unstable_clusters_are_reported():
    rng = np.random.default_rng(0)
    x, y = rng.uniform(0, 600, (2, 3000))

    def agreement(codes):
        frame = table(x, y, np.array(list("ABC"))[codes])
        frame[MARKERS[:3]] = np.eye(3)[codes] + rng.random((3000, 3)) / 10
        fits = [methods.fit_niches(frame, 3, rng=seed) for seed in range(5)]
        domains = methods.utag_domains(frame, MARKERS[:3], radius=20, n_domains=3, rng=0)
        return fits, fits[0].stability.min(), domains.stability(rng=0).iloc[0]

    fits, niches, domains = agreement((x // 200).astype(int))
    assert all(sorted(fit.composition.idxmax(axis=1)) == list("ABC") for fit in fits)
    assert min(niches, domains) > 0.8
    assert agreement(rng.integers(3, size=3000))[1] < 0.5


def test_random_labels_on_a_few_cells_are_counted_exactly():
    line = pd.DataFrame({"x": [0, 1, 2, 3], "y": 0, "cell_type": list("AABB")})
    options = {"radius": 1, "method": "labels", "alternative": "less"}
    assert methods.colocalisation_test(line, "A", "B", **options).pvalue == pytest.approx(1 / 3)
    assert methods.colocalisation(line, **options)["pvalue"].tolist() == pytest.approx(
        [1, 1 / 3, 1 / 3, 1]
    )
    two = pd.concat([line.assign(sample=name) for name in "st"])
    assert methods.colocalisation_test(two, "A", "B", **options).pvalue == pytest.approx(1 / 9)
