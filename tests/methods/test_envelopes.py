import numpy as np
import pandas as pd
import pytest
from helpers import assert_level, assert_mean
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from ecotone import methods, simulate
from ecotone.methods.inference.extreme_ranks import rank_envelope
from ecotone.methods.nulls.pieces import prepare
from ecotone.methods.pair_correlation.envelope_nulls import relabelled_sums
from ecotone.validation.performance import highest_valid_rate
from ecotone.validation.strategies import seeds

RADII = [10, 20, 40]
SURFACE = {"statistic": "wpcf", "mark": "m", "targets": [0.2, 0.5, 0.8], "radii": [0, 15, 30]}


def run(cells, b="B", **options):
    return methods.envelope_test(
        cells, "A", b, **{"radii": RADII, "n_resamples": 99, "rng": 0, **options}
    )


def marked(seed, strength=0, **options):
    rng = np.random.default_rng(seed)
    cells = simulate.scenario("random", rng=rng, **options)
    return simulate.add_distance_mark(
        cells, "m", near="A", strength=strength, reach=15, noise=0.3, field_sd=1, rng=rng
    )


@given(seeds, st.sampled_from(["greater", "less", "two-sided"]), st.sampled_from([0, 9]))
def test_extreme_rank_lengths_equal_brute_force(seed, alternative, digits):
    curves = np.random.default_rng(seed).normal(size=(6, 300)).cumsum(axis=0).round(digits)
    low, high = stats.rankdata(curves, axis=1), stats.rankdata(-curves, axis=1)
    ranks = {"greater": high, "less": low, "two-sided": np.minimum(low, high)}[alternative]
    words = [sorted(column) for column in ranks.T.tolist()]
    pvalue, lower, upper = rank_envelope(curves, alternative, 0.3)
    assert pvalue == sum(word <= words[0] for word in words) / 300
    assert pvalue <= 0.3 or np.all((lower <= curves[:, 0]) & (curves[:, 0] <= upper))


@pytest.mark.parametrize(
    "options", [{"statistic": "k"}, {"statistic": "l"}, {"statistic": "pcf"}, SURFACE]
)
@pytest.mark.parametrize("b", "AB")
def test_random_labels_are_drawn_on_the_functions_own_scale(options, b):
    result = run(marked(0, n_patients=2), b, method="labels", n_resamples=199, **options)
    tolerance = 0.01 if options["statistic"] == "pcf" else 1e-12
    np.testing.assert_allclose(result.observed, result.curve.values, rtol=tolerance)
    assert result.outside.any() == (result.pvalue <= 0.05)


def test_relabelled_curves_centre_on_all_cells_k():
    cells = simulate.scenario("clustered", side=400, rng=0)
    everyone = methods.cross_k(simulate.label_randomly(cells, {"A": 1}), "A", "A", radii=20).values[
        0
    ]
    piece, n = prepare(cells, 20)[1][0], [cells.is_type(name).sum() for name in "AB"]
    sums = relabelled_sums(
        cells, 0, 1, np.array([20.0]), None, 3000, np.random.default_rng(0), piece
    )
    assert_mean(sums[1:, 0] * 400**2 / (n[0] * n[1]), everyone)


@pytest.mark.parametrize("tissue", ["clustered", "packed, painted", "outline"])
@pytest.mark.parametrize("statistic", ["k", "pcf"])
def test_the_default_holds_its_level(tissue, statistic):
    assert_level(
        [
            run(simulate.scenario(tissue, rng=s), statistic=statistic, rng=s).pvalue
            for s in range(100)
        ]
    )


def test_smooth_marks_mislead_only_random_labels():
    def clustered(seed):
        cells = simulate.scenario("clustered", rng=seed)
        return simulate.add_distance_mark(
            cells, "m", near="A", strength=0, reach=15, field_sd=2, rng=seed + 999
        )

    assert_level([run(clustered(s), rng=s, **SURFACE).pvalue for s in range(100)])
    assert np.mean(
        [run(clustered(s), method="labels", rng=s, **SURFACE).pvalue <= 0.05 for s in range(30)]
    ) > highest_valid_rate(0.05, 30)


@pytest.mark.parametrize("n_patients", [1, 6])
def test_planted_effects_are_found_where_they_are(n_patients):
    result = run(
        simulate.scenario("random", strength=0.4, n_patients=n_patients, rng=0),
        statistic="pcf",
        radii=[0, 15, 30, 45],
        n_resamples=399,
    )
    assert (result.pvalue <= 0.05, result.radius, result.outside[0]) == (True, 0, True)
    assert 0 < result.ci_low < result.estimate
    assert (
        run(marked(0, strength=3, n_patients=n_patients), n_resamples=399, **SURFACE).pvalue <= 0.05
    )


@pytest.mark.parametrize("method", ["calibrated", "labels"])
@pytest.mark.parametrize("options", [{"radii": RADII}, SURFACE])
def test_order_units_and_threads_do_not_matter(threads, method, options):
    frame = marked(0).to_frame()
    other = frame.assign(x=frame["x"] * 1000 + 1e6, y=frame["y"] * 1000).sample(
        frac=1, random_state=0
    )
    with threads(3):
        moved = run(other, method=method, **options | {"radii": 1000 * np.array(options["radii"])})
    result = run(frame, method=method, **options)
    assert (moved.pvalue, moved.statistic) == pytest.approx((result.pvalue, result.statistic))


def test_two_types_alone_are_compared_with_the_area():
    cells = simulate.scenario("random", strength=0.5, rng=0)
    result = run(cells.subset(~cells.is_type("other")))
    assert result.pvalue <= 0.05
    assert result.settings["reference"] == "area"


@pytest.mark.parametrize("n_patients", [1, 5])
def test_the_estimate_is_the_fold_at_the_radius_of_the_largest_departure(n_patients):
    cells = simulate.scenario("clustered", strength=0.3, n_patients=n_patients, rng=0)
    result = run(cells)
    single = methods.colocalisation_test(cells, "A", "B", radius=result.radius, rng=0)
    assert result.estimate == pytest.approx(single.estimate)
    assert result.ci_low < single.ci_low


def test_marks_hold_their_level_where_most_shifts_meet_no_pair():
    cohorts = (
        simulate.scenario("marks: rare types", side=300, n_patients=12, rng=s) for s in range(80)
    )
    assert_level([run(cells, **SURFACE | {"mark": "mark"}).pvalue for cells in cohorts])


def test_a_surface_with_no_weight_has_a_reason():
    assert "cannot vary" in run(marked(0), **SURFACE | {"targets": [100]}).reason


@pytest.mark.parametrize("n_patients", [1, 3])
def test_a_repeated_image_adds_nothing_to_self_clustering(n_patients):
    frame = simulate.scenario("random", side=300, n_patients=n_patients, rng=0).to_frame()
    doubled = pd.concat([frame, frame.assign(sample=frame["sample"] + " again")])
    assert run(doubled, "A").pvalue == run(frame, "A").pvalue


def test_marks_hold_their_level_in_the_lower_tail_where_b_gathers_round_a():
    tissue = simulate.CATALOGUE["marks: shared clusters"]
    surface = SURFACE | {"mark": "mark", "alternative": "less"}
    assert_level([run(tissue.generate(rng=k), **surface, rng=k).pvalue for k in range(300)])


def test_a_mark_that_differs_at_the_edges_does_not_go_with_their_missing_neighbours():
    cells = simulate.scenario("random", n_patients=40, side=250, rng=0)
    inset = 125 - np.maximum(np.abs(cells.x - 125), np.abs(cells.y - 125))
    noise = np.random.default_rng(0).random(len(cells))
    marked = cells.with_marks(mark=0.5 * noise + 0.5 * (inset > 25))
    options = {"radii": [0, 15, 30], "targets": [0.2, 0.8], "alternative": "two-sided", "rng": 0}
    result = methods.envelope_test(marked, "A", "B", statistic="wpcf", mark="mark", **options)
    assert result.pvalue > 0.05
