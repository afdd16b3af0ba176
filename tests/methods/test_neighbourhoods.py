import itertools

import numpy as np
import pandas as pd
import pytest
import shapely
from helpers import adjacency, assert_level, table
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib import pyplot
from scipy import stats
from scipy.spatial.distance import cdist
from sklearn.metrics import adjusted_rand_score
from statsmodels.stats.contingency_tables import StratifiedTable

from ecotone import methods, plot, simulate
from ecotone.validation.neighbourhood_studies import zoned_tissue
from ecotone.validation.strategies import cell_tables, seeds

PAIR_TESTS = [methods.fisher_neighbourhoods, methods.overlap_neighbourhoods]


def indexed(result):
    return result.set_index(list(result.columns[:2]))


def fisher_table(frame, a, b, radius):
    near = adjacency(frame, radius)[:, frame["cell_type"] == b].any(axis=1)
    rest = frame["cell_type"] != b
    is_a = frame["cell_type"] == a
    return [
        [np.sum(rest & (near == n) & (is_a == t)) for t in (True, False)] for n in (True, False)
    ]


@given(cell_tables(max_samples=1), st.sampled_from(["greater", "less", "two-sided"]))
def test_published_fisher_equals_scipy(frame, alternative):
    result = methods.fisher_neighbourhoods(
        frame, radius=10, method="published", alternative=alternative
    )
    for a, b in [("A", "B"), ("C", "A")]:
        row, counts = indexed(result).loc[a, b], fisher_table(frame, a, b, 10)
        assert row[["near_a", "near_other", "far_a", "far_other"]].tolist() == list(
            np.ravel(counts)
        )
        expected = stats.fisher_exact(counts, alternative=alternative)
        if 0 in (*np.sum(counts, axis=0), *np.sum(counts, axis=1)):  # SciPy's p-value is then 1
            assert (np.isnan(row["pvalue"]), bool(row["reason"])) == (True, True)
        else:
            assert (row["odds_ratio"], row["pvalue"]) == pytest.approx(tuple(expected))


def test_the_atlas_example_has_two_ratios():
    near, far = ["B"] * 20 + ["C"] * 80, ["B"] * 5 + ["C"] * 95
    frame = table([0, *np.linspace(1, 9, 100), *np.linspace(20, 90, 100)], 0, ["A", *near, *far])
    row = indexed(methods.fisher_neighbourhoods(frame, radius=10, method="published")).loc["B", "A"]
    assert (row["odds_ratio"], row["proportion_ratio"]) == pytest.approx((4.75, 4))


def test_the_default_estimates_the_same_odds_ratio():
    frame = simulate.scenario("clustered", strength=0.3, side=500, rng=0).to_frame()
    row = indexed(methods.fisher_neighbourhoods(frame, radius=15, rng=0)).loc["A", "B"]
    expected = stats.fisher_exact(fisher_table(frame, "A", "B", 15)).statistic
    assert (row["estimate"], row["odds_ratio"]) == pytest.approx((expected, expected))
    assert row["ci_low"] < expected < row["ci_high"]


def test_a_broad_gradient_is_no_enrichment():
    def pvalue(seed):
        cells = simulate.scenario("broad gradient", side=1200, rng=seed)
        options = {"alternative": "two-sided", "n_resamples": 99, "fdr": 1, "rng": seed}
        return indexed(methods.zone_enrichment(cells, "zone", **options)).loc[
            ("core", "A"), "pvalue"
        ]

    assert_level([pvalue(seed) for seed in range(150)])


def test_cohorts_are_stratified_as_in_statsmodels():
    frame = simulate.scenario("random", n_patients=3, side=400, patient_sd=0.7, rng=0).to_frame()
    row = indexed(methods.fisher_neighbourhoods(frame, radius=15, method="published")).loc["A", "B"]
    strata = StratifiedTable(
        [fisher_table(own, "A", "B", 15) for _, own in frame.groupby("sample")]
    )
    expected = strata.oddsratio_pooled, *strata.oddsratio_pooled_confint(), strata.riskratio_pooled
    assert row[["odds_ratio", "ci_low", "ci_high", "proportion_ratio"]].tolist() == pytest.approx(
        expected
    )


@pytest.mark.parametrize("n_patients", [1, 6])
def test_the_default_interval_covers_where_woolfs_does_not(n_patients):
    covered = {"calibrated": [], "published": []}
    for seed, method in itertools.product(range(100), covered):
        cells = simulate.scenario("clustered", n_patients=n_patients, rng=seed)
        result = methods.fisher_neighbourhoods(
            cells, radius=20, method=method, n_resamples=1, fdr=1, rng=seed
        )
        row = indexed(result).loc["A", "B"]
        covered[method].append(row["ci_low"] <= 1 <= row["ci_high"])
    assert np.mean(covered["published"]) < 0.7
    assert_level(1.0 * np.array(covered["calibrated"]))


@settings(max_examples=15)
@given(cell_tables(max_samples=1), st.sampled_from([4.0, 10.0]))
def test_overlaps_equal_exact_geometry(frame, radius):
    result = indexed(methods.overlap_neighbourhoods(frame, radius=radius, method="published"))
    discs = shapely.buffer(shapely.points(frame[["x", "y"]]), radius, quad_segs=64)
    a, b = (discs[frame["cell_type"] == name] for name in "AB")
    union_a, union_b = shapely.union_all(a), shapely.union_all(b)
    between = (union_a & union_b).area / (union_a | union_b).area
    twice = shapely.union_all([one & two for one, two in itertools.combinations(a, 2)]).area
    assert result.loc[("A", "B"), "overlap"] == pytest.approx(between, abs=0.002)
    assert result.loc[("A", "A"), "overlap"] == pytest.approx(twice / union_a.area, abs=0.002)
    m = min(len(a), len(b))
    share = max(union_a.area, union_b.area) / shapely.union_all(discs).area
    hits = np.floor(result.loc[("A", "B"), "overlap"] * m)
    assert result.loc[("A", "B"), "pvalue"] == pytest.approx(
        stats.binom.sf(hits, m, share), abs=0.01
    )


@pytest.mark.parametrize("test", PAIR_TESTS)
@settings(max_examples=15)
@given(cell_tables(), seeds, st.sampled_from([1e-3, 1000]))
def test_order_units_and_threads_do_not_matter(threads, test, frame, seed, unit):
    other = frame.assign(x=(frame["x"] + 1e4) * unit, y=frame["y"] * unit).sample(
        frac=1, random_state=seed
    )
    options = {"n_resamples": 49, "rng": 0}
    with threads(3):
        moved = test(other, radius=8 * unit, **options).drop(columns="shared_area", errors="ignore")
    pd.testing.assert_frame_equal(moved, test(frame, radius=8, **options)[moved.columns], rtol=1e-4)


@pytest.mark.parametrize("test", PAIR_TESTS)
def test_defaults_hold_their_level_and_have_power(test):
    def pvalue(seed, strength):
        cells = simulate.scenario("clustered", strength=strength, rng=seed)
        result = test(cells, radius=15, n_resamples=99, fdr=1, rng=seed)
        return indexed(result).loc[("B", "A"), "pvalue"]

    assert_level([pvalue(seed, 0) for seed in range(150)])
    assert np.mean([pvalue(seed, 0.3) <= 0.05 for seed in range(30)]) > 0.6


def test_zone_tables_and_fishers_test():
    cells = zoned_tissue(np.random.default_rng(0), 1, 1, "random")
    frame = cells.to_frame()
    frame.loc[::7, "zone"], frame.loc[::11, "zone"] = "interstitial", None
    result = methods.zone_enrichment(frame, "zone", outside=["interstitial"], method="published")
    assert set(result["zone"]) == {"core", "margin"}
    row, inside, is_a = (
        indexed(result).loc["core", "A"],
        frame["zone"] == "core",
        cells.is_type("A"),
    )
    expected = stats.fisher_exact(pd.crosstab(~inside, ~is_a), alternative="greater")
    assert (row["odds_ratio"], row["pvalue"]) == pytest.approx(tuple(expected))
    assert (row["share_of_zone"], row["share_of_type"]) == (
        is_a[inside].mean(),
        inside[is_a].mean(),
    )
    by_polygon = methods.zone_enrichment(frame, {"west": (0, 0, 300, 800)}, rng=0)
    by_label = methods.zone_enrichment(frame, np.where(frame["x"] <= 300, "west", None), rng=0)
    pd.testing.assert_frame_equal(by_polygon, by_label)


def test_zones_hold_their_level_and_have_power():
    def pvalue(seed, enrichment):
        cells = zoned_tissue(np.random.default_rng(seed), enrichment, 1)
        result = methods.zone_enrichment(cells, "zone", n_resamples=99, fdr=1, rng=seed)
        return indexed(result).loc[("core", "A"), "pvalue"]

    assert_level([pvalue(seed, 0) for seed in range(150)])
    assert np.mean([pvalue(seed, 5) <= 0.05 for seed in range(30)]) > 0.6


def test_a_consensus_gains_from_patients_and_needs_every_radius():
    def row(n_patients, radii):
        cells = simulate.scenario("random", strength=0.1, reach=9, n_patients=n_patients, rng=0)
        result = methods.consensus(cells, methods.fisher_neighbourhoods, radii=radii, rng=0)
        return indexed(result).loc["A", "B"]

    assert row(12, [10, 15])["pvalue"] < row(3, [10, 15])["pvalue"]
    assert row(12, [10, 15])["consensus"]
    assert not row(12, [10, 100])["consensus"]


def test_the_atlas_consensus_needs_every_sample():
    def agreed(strengths):
        groups = {i: {"strength": strength} for i, strength in enumerate(strengths)}
        cells = simulate.grouped_cohort(
            lambda rng, strength: simulate.scenario("random", strength=strength, reach=9, rng=rng),
            groups,
            n_patients=1,
            rng=0,
        )
        result = methods.consensus(
            cells, methods.fisher_neighbourhoods, radii=[10, 20], method="published", rng=0
        )
        return indexed(result).loc[("B", "A"), "consensus"]

    assert agreed([0.6, 0.6, 0.6])
    assert not agreed([0.6, 0.6, 0])


@given(cell_tables(min_cells=4))
def test_profiles_counts_and_distances_equal_brute_force(frame):
    members, near = pd.get_dummies(frame["cell_type"]).astype(float), adjacency(frame, 12)
    frame = frame.set_axis(frame.index[::-1])
    counts = near @ members.to_numpy()
    np.testing.assert_array_equal(
        methods.neighbourhood_profiles(frame, radius=12, scale="counts"), counts
    )
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    z = (shares - shares.mean(axis=0)) / np.where(
        shares.std(axis=0, ddof=1) > 1e-9, shares.std(axis=0, ddof=1), np.inf
    )
    clipped = methods.neighbourhood_profiles(frame, radius=12, scale="z", clip=(0, None))
    np.testing.assert_allclose(clipped, np.maximum(z, 0), atol=1e-9)
    is_a = (frame["cell_type"] == "A").to_numpy()
    own = methods.neighbour_counts(frame, "A", "A", radius=12)
    assert (own.tolist(), list(own.index)) == (counts[is_a, 0].tolist(), list(frame.index[is_a]))
    distances = np.where(
        adjacency(frame, np.inf), cdist(frame[["x", "y"]], frame[["x", "y"]]), np.inf
    )
    medians = indexed(methods.nearest_distances(frame))["median"]
    for b in "AB":
        nearest = pd.Series(distances[is_a][:, frame["cell_type"] == b].min(axis=1))
        assert medians["A", b] == pytest.approx(nearest[np.isfinite(nearest)].median(), nan_ok=True)


def test_nearest_profiles_never_count_the_cell_itself():
    frame = table([0, 0, 0, 5, 9], 0, "ABCDD")
    profiles = methods.neighbourhood_profiles(frame, n_neighbours=2, scale="counts")
    assert profiles.to_numpy()[:3].tolist() == [[0, 1, 1, 0], [1, 0, 1, 0], [1, 1, 0, 0]]
    assert (
        methods.neighbourhood_profiles(frame, n_neighbours=50, scale="counts")
        .sum(axis=1)
        .eq(4)
        .all()
    )


def test_cells_with_no_neighbours_are_kept():
    frame = table([0, 1, -1, 0, 50], [0, 0, 0, 1, 50], "ABBBA")
    around_a, around_b = (methods.neighbour_counts(frame, *pair, radius=1) for pair in ("AB", "BA"))
    assert (around_a.mean(), (around_a > 0).mean(), (around_b > 0).mean()) == (1.5, 0.5, 1)


@given(cell_tables(max_samples=1), st.booleans())
def test_density_is_the_intended_kernel_with_the_cell_itself(frame, exact):
    points = frame[["x", "y"]]
    sums = np.exp(-((cdist(points, points[frame["cell_type"] != "C"]) / 20) ** 2)).sum(axis=1)
    types = sorted(set(frame["cell_type"]) - {"C"})
    density = methods.cell_density(frame, types, bandwidth=20, exact=exact)
    np.testing.assert_allclose(
        density, (sums - sums.min()) / np.ptp(sums), atol=1e-12 if exact else 2e-3
    )


@pytest.mark.parametrize("options", [{"n_niches": 3}, {"resolution": 0.05}])
def test_profile_niches_find_planted_regions_in_any_row_order(options):
    stripes = {t: lambda x, y, i=i: 0.1 + 0.7 * (x // 400 == i) for i, t in enumerate("ABC")}
    sites = simulate.poisson(0.006, window=(0, 0, 1200, 400), rng=0)
    frame = simulate.label_randomly(sites, stripes, rng=0).to_frame()
    found = methods.profile_niches(frame, radius=40, rng=0, **options)
    assert adjusted_rand_score(frame["x"] // 400, found) > 0.85
    pd.testing.assert_series_equal(
        methods.profile_niches(frame[::-1], radius=40, rng=0, **options)[::-1], found
    )
    some = methods.profile_niches(
        frame, radius=40, subset=frame["x"] < 500, min_size=10**6, rng=0, **options
    )
    assert set(some[frame["x"] < 500]) == {"other"}
    assert some[frame["x"] >= 500].isna().all()


def test_figures_show_what_they_are_given():
    cells = simulate.add_ligand_receptor(
        simulate.scenario("random", strength=0.5, rng=0), "A", "B", rng=0
    )
    figure, panels = pyplot.subplots(2, 2)
    result = methods.fisher_neighbourhoods(cells, radius=20, rng=0)
    heat = plot.pair_heatmap(result, ax=panels[0, 0])
    assert len(heat.collections[0].get_offsets()) == (result["qvalue"] <= 0.05).sum() > 0
    test = methods.colocalisation_test(cells, "A", "B", radius=20, method="torus", rng=0)
    assert (
        sum(bar.get_height() for bar in plot.null_histogram(test, ax=panels[0, 1]).patches) == 999
    )
    density = plot.density_map(cells, "A", bandwidth=20, zoom=(100, 100, 700, 700), ax=panels[1, 0])
    assert density.images[0].get_array().mean() == pytest.approx(
        cells.is_type("A").sum() / 800**2, rel=0.2
    )
    links = plot.ligand_receptor_links(
        cells, "AB", ["ligand", "receptor"], radius=20, ax=panels[1, 1]
    )
    score = methods.ligand_receptor(cells, "A", "B", [("ligand", "receptor")], radius=20).iloc[0]
    assert links.collections[0].get_array().sum() == pytest.approx(
        score["score"] * score["n_links"]
    )
    figure.canvas.draw()
    pyplot.close(figure)


def test_both_ratios_are_taken_within_fragments():
    cells = simulate.scenario("hot and cold cores", rng=0)
    row = indexed(methods.fisher_neighbourhoods(cells, radius=20, rng=0)).loc["A", "B"]
    assert row["proportion_ratio"] == pytest.approx(row["odds_ratio"], abs=0.1)


def test_a_zone_that_holds_every_cell_of_a_rare_type_is_judged_fairly():
    def pvalue(seed):
        cells = simulate.scenario("clustered", share=0.02, side=500, rng=seed)
        inside = simulate.add_field_mark(cells, "m", scale=40, rng=999 + seed).marks["m"] > -1.3
        table = methods.zone_enrichment(
            cells, np.where(inside, "wide", None), fdr=1, n_resamples=99, rng=0
        )
        return indexed(table).loc[("wide", "A"), "pvalue"] if cells.is_type("A").any() else None

    assert_level([p for p in map(pvalue, range(200)) if p is not None])
