import itertools

import numpy as np
import pandas as pd
import pytest
import shapely
from helpers import adjacency, assert_mean, table
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from ecotone import simulate
from ecotone.methods import colocalisation, colocalisation_test
from ecotone.methods.inference.counts import count_tails
from ecotone.tissue import Cells
from ecotone.validation.strategies import cell_tables, seeds

METHODS = ["calibrated", "published", "labels", "torus"]
methods = st.sampled_from(METHODS)


def pair(frame, a="A", b="B", **options):
    return colocalisation_test(
        frame, a, b, **{"radius": 15, "n_resamples": 99, "rng": 0, **options}
    )


def pairs(frame, **options):
    options = {"radius": 15, "n_resamples": 99, "rng": 0, **options}
    return colocalisation(frame, **options).set_index(["a", "b"])


def assert_same(one, other):
    np.testing.assert_allclose(
        [one.statistic, one.pvalue, one.estimate, *one.null_distribution],
        [other.statistic, other.pvalue, other.estimate, *other.null_distribution],
        rtol=1e-9,
        atol=1e-9,
    )


@pytest.mark.parametrize("order", [["A", "B"], ["B", "A"]])
def test_four_cells_on_a_line(order):
    frame = table(range(4), 0, "AABB").astype({"cell_type": pd.CategoricalDtype(order)})
    row = pairs(frame, radius=1).loc["A", "B"]
    assert row[["observed", "expected", "z"]].tolist() == pytest.approx([1, 2, -1.2247], abs=1e-4)


@given(cell_tables(min_cells=4), st.sampled_from([5, 15, 22.2]))
def test_counts_equal_brute_force(frame, radius):
    members = pd.get_dummies(frame["cell_type"]).to_numpy(int)
    expected = members.T @ adjacency(frame, radius) @ members
    assert pairs(frame, radius=radius, method="labels")["observed"].tolist() == list(expected.flat)


@given(cell_tables(min_cells=5, max_cells=7, max_samples=1))
def test_moments_equal_those_over_all_labellings(frame):
    members, near = pd.get_dummies(frame["cell_type"]).to_numpy(int), adjacency(frame, 12)
    orders = members[list(itertools.permutations(range(len(frame))))]
    counts = (orders.transpose(0, 2, 1) @ near @ orders).reshape(len(orders), -1)
    result, sd = pairs(frame, radius=12, method="labels"), counts.std(axis=0)
    np.testing.assert_allclose(result["expected"], counts.mean(axis=0))
    z = (counts[0] - counts.mean(axis=0)) / np.where(sd > 0, sd, np.nan)
    np.testing.assert_allclose(result["z"], z, atol=1e-9)


@pytest.mark.parametrize("law", [stats.binom(30, 0.2), stats.nbinom(4, 0.3), stats.poisson(0.2)])
def test_count_tails_are_exact_for_their_family(law):
    k = np.arange(10.0)
    tails = count_tails(k, np.full(10, law.mean()), np.full(10, law.var()))
    np.testing.assert_allclose(tails, [law.sf(k - 1), law.cdf(k)], rtol=1e-3)


@given(cell_tables())
def test_the_published_count_and_its_null_mean(frame):
    near, (is_a, is_b) = adjacency(frame, 15), (frame["cell_type"].to_numpy() == t for t in "AB")
    result = pair(frame, method="published", n_resamples=2000)
    assert result.statistic == near[is_a][:, is_b].any(axis=1).sum()
    expected = 0
    for _, own in frame.groupby("sample").indices.items():
        reachable = near[own[is_a[own]]][:, ~is_a].sum(axis=1)
        expected += stats.hypergeom.sf(0, (~is_a[own]).sum(), reachable, is_b[own].sum()).sum()
    assert_mean(result.null_distribution, expected, errors=5)


@given(cell_tables(max_samples=1), seeds)
def test_torus_counts_equal_brute_force(frame, seed):
    sides = np.array([frame["x"].max(), frame["y"].max()]) + 31
    result = pair(Cells.from_frame(frame, window=(0, 0, *sides)), method="torus", rng=seed)
    a, b = (frame.loc[frame["cell_type"] == t, ["x", "y"]].to_numpy() for t in "AB")
    shifts = np.vstack([(0, 0), np.random.default_rng(seed).random((99, 2))]) * sides
    gaps = (a[:, None] - b + shifts[:, None, None] + sides / 2) % sides - sides / 2
    counts = (np.linalg.norm(gaps, axis=-1) <= 15 + 1e-9).sum(axis=(1, 2))
    assert [result.statistic, *result.null_distribution] == counts.tolist()


@given(cell_tables(), methods, seeds)
def test_row_order_does_not_matter(frame, method, seed):
    assert_same(
        pair(frame, method=method), pair(frame.sample(frac=1, random_state=seed), method=method)
    )


@given(
    cell_tables(), methods, st.sampled_from([1e-3, 0.37, 1, 1000]), st.sampled_from([0, -3.3, 1e6])
)
def test_origin_and_unit_do_not_matter(frame, method, unit, origin):
    moved = frame.assign(x=(frame["x"] + origin) * unit, y=(frame["y"] - origin) * unit)
    assert_same(pair(frame, method=method), pair(moved, method=method, radius=15 * unit))


@given(cell_tables(), methods)
def test_type_names_do_not_matter(frame, method):
    names = {"A": "z", "B": 7, "C": "a", "D": "b"}
    renamed = frame.assign(cell_type=frame["cell_type"].map(names))
    assert_same(pair(frame, method=method), pair(renamed, "z", 7, method=method))


@given(cell_tables(), methods, st.sampled_from([2, 3]))
def test_threads_do_not_matter_and_the_input_is_untouched(threads, frame, method, n):
    before = frame.copy()
    with threads(n):
        threaded = pairs(frame, method=method, n_resamples=200)
    with threads(1):
        single = pairs(frame, method=method, n_resamples=200)
    pd.testing.assert_frame_equal(threaded, single, check_exact=True)
    pd.testing.assert_frame_equal(frame, before)


@given(cell_tables(max_samples=1), methods, st.sampled_from(["greater", "less", "two-sided"]))
def test_the_table_agrees_with_single_tests(frame, method, alternative):
    options = {"method": method, "alternative": alternative}
    result = pairs(frame, fdr=1, **options)
    for a, b in [("A", "B"), ("C", "A"), ("B", "B")]:
        single = pair(frame, a, b, **options)
        assert result.loc[(a, b), ["pvalue", "estimate"]].tolist() == pytest.approx(
            [single.pvalue, single.estimate]
        )


def test_a_strong_pair_survives_correction_among_many_types():
    shares = {f"t{i}": 0.025 for i in range(40)}
    cells = simulate.label_randomly(
        simulate.poisson(0.008, window=(0, 0, 1600, 1600), rng=0), shares, rng=1
    )
    cells = simulate.plant_attraction(cells, "t3", "t39", strength=0.8, reach=8, rng=2)
    result = pairs(cells, n_resamples=199)
    assert result.loc[("t3", "t39"), "qvalue"] <= 0.05
    assert result.loc[("t1", "t38"), "pvalue"] == pair(cells, "t1", "t38", n_resamples=199).pvalue


@pytest.mark.parametrize("method", METHODS)
def test_a_lone_cell_is_flagged_and_the_other_rows_survive(method):
    frame = simulate.scenario("random", side=300, rng=0).to_frame()
    frame.loc[0, "cell_type"] = "lone"
    result = pairs(frame, method=method)
    lone = result.loc["lone", "lone"]
    assert (lone["observed"], lone["reason"]) == (0, "No sample has two cells of this type.")
    assert result["qvalue"].isna().sum() == 1


@pytest.mark.parametrize("method", METHODS)
def test_images_without_a_type_are_left_out_by_name(method):
    frame = simulate.scenario("random", n_patients=3, side=300, rng=0).to_frame()
    rank = frame.groupby(["sample", "cell_type"]).cumcount()
    allowed = frame["sample"].map({"P1-1": 0, "P2-1": 1, "P3-1": 20})
    result = pair(frame[(frame["cell_type"] != "B") | (rank < allowed)], method=method)
    assert 0 < result.pvalue <= 1
    assert result.left_out == ("P1-1",)


@pytest.mark.parametrize("n_patients", [1, 3, 6])
def test_repeating_each_image_adds_no_evidence(n_patients):
    frame = simulate.scenario("clustered", strength=0.1, n_patients=n_patients, rng=0).to_frame()
    doubled = pd.concat([frame, frame.assign(sample=frame["sample"] + " again")])
    for a, b in ("AB", ("other", "other")):
        assert pair(doubled, a, b).pvalue == pytest.approx(pair(frame, a, b).pvalue, rel=1e-9)


def test_within_takes_a_column_labels_or_regions():
    frame = simulate.scenario("random", rng=0).to_frame()
    frame["half"] = np.where(frame["x"] <= 400, "west", "east")
    by_name = pair(frame, within="half")
    assert_same(by_name, pair(frame, within=frame["half"]))
    assert_same(by_name, pair(frame[::-1], within=frame["half"]))
    west = pair(frame, within={"west": shapely.box(0, 0, 400, 800)})
    assert_same(west, pair(frame[frame["half"] == "west"]))
    with pytest.raises(ValueError, match="no cell in any"):
        pair(frame, within={"far": (5000, 5000, 6000, 6000)})
    assert_same(by_name, pair(frame.assign(sample=frame["half"])))


def test_stray_cells_change_little():
    frame = simulate.scenario("clustered", strength=0.3, rng=0).to_frame()
    stray = frame[:1].assign(x=1e7, y=1e7, cell_type="other")
    assert pair(pd.concat([frame, stray])).statistic == pytest.approx(
        pair(frame).statistic, rel=0.2
    )


@pytest.mark.parametrize("method", METHODS)
def test_a_radius_that_joins_no_cells_is_flagged(method):
    assert "check its unit" in pair(simulate.scenario(rng=0), radius=0.002, method=method).reason


def test_the_far_tail_of_self_clustering_against_relabelling():
    rng = np.random.default_rng(0)
    frame = table(*rng.random((2, 400)) * 200, np.resize(list("ABC"), 400))
    members = rng.permuted(np.tile(frame["cell_type"] == "A", (40_000, 1)), axis=1).astype(
        np.float32
    )
    counts = np.einsum("ij,ij->i", members @ adjacency(frame, 40).astype(np.float32), members)
    frame["cell_type"] = np.where(members[np.argsort(counts)[-80]], "A", "B")
    # The true p-value is 0.002. The approximation may err, but only on the safe side.
    assert 0.002 <= pair(frame, "A", "A", radius=40).pvalue <= 0.004


def test_self_clustering():
    clustered, random = (simulate.scenario(t, n_patients=6, rng=0) for t in ("clustered", "random"))
    result = pair(clustered, "A", "A")
    assert (result.method, result.pvalue < 1e-3, result.estimate > 1) == ("labels", True, True)
    assert abs(pair(random, "A", "A").estimate) < 0.2


@pytest.mark.parametrize(
    ("frame", "reason"),
    [
        (table(np.arange(6) * 100, 0, "ABCABC"), "within the radius"),
        (table(range(6), 0, "AACBBC", sample=list("111222")), "No sample has both"),
        (table(np.zeros(6), 0, "ABCABC"), "cannot vary"),
    ],
)
def test_no_valid_answer_gives_nan_and_a_reason(frame, reason):
    result = pair(frame)
    assert np.isnan(result.pvalue)
    assert reason in result.reason


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"b": "b"}, "b='b' is not known. Did you mean 'B'"),
        ({"radius": 0}, "radius must be greater than 0"),
        ({"radius": np.nan}, "radius must be a finite number"),
        ({"method": "shift"}, "method='shift'"),
        ({"alternative": "two_sided"}, "Did you mean 'two-sided'"),
        ({"n_resamples": 0}, "n_resamples must be a whole number"),
        ({"within": "niche"}, "'niche' is not a column"),
        ({"within": [1, 2]}, "within must be"),
        ({"reference": "C"}, r"For one type, pass \['C'\]"),
        ({"reference": ["c"]}, "reference='c' is not known"),
        ({"reference": []}, "must name at least one type"),
        ({"reference": "area", "method": "labels"}, "needs the default method"),
        ({"a": ["A", "B"]}, "share none, but both have 'B'"),
        ({"adjust": "depth"}, "'depth' is not known"),
        ({"adjust": "x", "reference": "area"}, "reference cells of a third"),
        ({"min_effect": -1}, "min_effect must be between 0"),
        ({"about": "cells"}, "about='cells'"),
        ({"about": "patients", "method": "torus"}, "pools the images"),
    ],
)
def test_bad_arguments_are_explained(options, message):
    with pytest.raises(ValueError, match=message):
        pair(table(range(6), 0, "ABCABC"), **options)
