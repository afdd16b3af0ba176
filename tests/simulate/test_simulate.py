"""Each simulator against theory."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_mean
from scipy import integrate
from scipy.spatial import KDTree

from ecotone import simulate
from ecotone.tissue import Cells

SIDE, RADII = 400, np.array([5.0, 15, 40])
WINDOW = (0, 0, SIDE, SIDE)


def points(cells, name=None):
    return np.column_stack([cells.x, cells.y])[slice(None) if name is None else cells.is_type(name)]


def k_function(cells, intensity, a=None, b=None):
    """Unbiased with the true intensity: centres keep clear of the edge."""
    centres, margin = points(cells, a), RADII.max()
    centres = centres[np.all((centres > margin) & (centres < SIDE - margin), axis=1)]
    pairs = KDTree(centres).count_neighbors(KDTree(points(cells, b)), RADII)
    return (pairs - len(centres) * (a == b)) / intensity**2 / (SIDE - 2 * margin) ** 2


def k_from_pcf(g):
    return np.array([integrate.quad(lambda d: 2 * np.pi * d * g(d), 0, r)[0] for r in RADII])


def disc_overlap(d, radius):
    z = min(d / (2 * radius), 1)
    return 2 / np.pi * (np.arccos(z) - z * np.sqrt(1 - z * z)) / (np.pi * radius**2)


CLUSTERS = {"cluster_size": 10, "scale": 12}
THEORY = {
    "poisson": (simulate.poisson, {}, np.pi * RADII**2),
    "thomas": (
        simulate.thomas,
        CLUSTERS,
        np.pi * RADII**2 + (1 - np.exp(-(RADII**2) / 4 / 12**2)) / 0.0005,
    ),
    "matern": (simulate.matern, CLUSTERS, k_from_pcf(lambda d: 1 + disc_overlap(d, 12) / 0.0005)),
    "cox": (
        simulate.log_gaussian_cox,
        {"scale": 20, "variance": 0.7},
        k_from_pcf(lambda d: np.exp(0.7 * np.exp(-d * d / 800))),
    ),
    "strauss without repulsion": (
        simulate.strauss,
        {"gamma": 1, "reach": 10, "sweeps": 30},
        np.pi * RADII**2,
    ),
}


@pytest.mark.parametrize(("make", "options", "expected"), THEORY.values(), ids=THEORY)
def test_intensity_and_k_function(make, options, expected):
    patterns = [make(0.005, window=WINDOW, rng=seed, **options) for seed in range(300)]
    assert_mean([len(cells) for cells in patterns], 0.005 * SIDE**2)
    assert_mean([k_function(cells, 0.005) for cells in patterns], expected)


@pytest.mark.parametrize("correlation", [-1, 0, 0.6])
def test_cox_cross_k_follows_the_correlation(correlation):
    options = {"scale": 20, "correlation": correlation, "window": WINDOW}
    patterns = [
        simulate.log_gaussian_cox({"A": 0.004, "B": 0.004}, rng=seed, **options)
        for seed in range(300)
    ]
    expected = k_from_pcf(lambda d: np.exp(correlation * np.exp(-d * d / 800)))
    assert_mean([k_function(cells, 0.004, "A", "B") for cells in patterns], expected)


def test_varying_poisson():
    patterns = [
        simulate.poisson(lambda x, y: x / 40_000, max_intensity=0.01, window=WINDOW, rng=seed)
        for seed in range(200)
    ]
    assert_mean([[len(c), np.sum(c.x < 200)] for c in patterns], np.array([800, 200]))


@pytest.mark.parametrize("gamma", [0, 0.4])
def test_strauss_meets_the_georgii_nguyen_zessin_identity(gamma):
    """The intensity is the mean, over places, of activity × gamma^(cells in reach)."""
    gaps = []
    for seed in range(60):
        cells = simulate.strauss(0.01, gamma=gamma, reach=8, window=WINDOW, rng=seed)
        probes = np.random.default_rng(seed + 1000).uniform(8, SIDE - 8, (4000, 2))
        near = KDTree(points(cells)).query_ball_point(probes, 8, return_length=True)
        gaps.append(len(cells) / SIDE**2 - 0.01 * np.mean(float(gamma) ** near))
    assert_mean(gaps, 0)


@pytest.mark.parametrize(
    ("make", "options", "closest"),
    [(simulate.packed, {"diameter": 8}, 8), (simulate.lattice, {"jitter": 0.1}, 0.8 * 11.327)],
)
def test_packed_cells_never_overlap(make, options, closest):
    patterns = [make(0.009, window=WINDOW, rng=seed, **options) for seed in range(40)]
    assert_mean([len(cells) for cells in patterns], 0.009 * SIDE**2)
    assert min(KDTree(points(c)).query(points(c), 2)[0][:, 1].min() for c in patterns) >= closest


@pytest.mark.parametrize(("make", "options", "_"), THEORY.values(), ids=THEORY)
def test_any_window_and_one_seed(make, options, _):
    window = simulate.ragged_window(WINDOW, rng=3)
    patterns = [make(0.005, window=window, rng=seed, **options) for seed in range(60)]
    assert window.polygon.area < window.polygon.convex_hull.area * 0.97
    assert all(window.contains(cells.x, cells.y).all() for cells in patterns)
    assert_mean([len(cells) for cells in patterns], 0.005 * window.area)
    assert np.array_equal(patterns[0].x, make(0.005, window=window, rng=0, **options).x)
    assert patterns[0].truth["name"]


def test_the_field_has_its_stated_covariance_exactly():
    """The field is linear in its noise, so unit noises give its covariance with no sampling."""
    field = simulate.gaussian_field(10, window=(0, 0, 30, 20), rng=0)
    x, y = np.array([0, 3.3, 11, 30, 17]), np.array([0, 1.0, 19, 20, 8.2])
    units = np.eye(field.noise.size).reshape(-1, *field.noise.shape)
    weights = np.array([simulate.GaussianField(field.bounds, 10, unit)(x, y) for unit in units])
    squared = np.subtract.outer(x, x) ** 2 + np.subtract.outer(y, y) ** 2
    np.testing.assert_allclose(weights.T @ weights, np.exp(-squared / 200), atol=1e-3)


def test_field_marks_have_their_variance():
    cells = simulate.scenario("random", n_patients=200, side=200, rng=0)
    marked = simulate.add_field_mark(cells, "m", scale=20, sd=2, noise=1, rng=1)
    assert_mean([np.mean(marked.marks["m"][rows] ** 2) for rows in cells.sample_rows], 5)


def test_attraction_moves_only_labels_and_strength_zero_moves_none():
    null = simulate.scenario("random", n_patients=3, rng=0)
    unchanged = simulate.plant_attraction(null, "A", "B", strength=0, reach=15, rng=1)
    pd.testing.assert_frame_equal(unchanged.to_frame(), null.to_frame())
    planted = simulate.plant_attraction(null, "A", "B", strength=0.3, reach=15, rng=1)
    recruits = planted.is_type("A") & ~null.is_type("A")
    assert recruits.sum() == planted.truth["planted"][-1]["n_cells"]
    assert recruits.sum() / null.is_type("A").sum() == pytest.approx(0.3, abs=0.06)
    assert np.array_equal(planted.is_type("B"), null.is_type("B"))
    for rows in null.sample_rows:
        assert sorted(planted.type_codes[rows]) == sorted(null.type_codes[rows])
        tree = KDTree(points(null)[rows[null.is_type("B")[rows]]])
        assert tree.query(points(null)[rows[recruits[rows]]])[0].max() <= 15


def test_full_avoidance_clears_the_reach_and_no_further():
    null = simulate.scenario("random", rng=0)
    planted = simulate.plant_avoidance(null, "A", "B", strength=1, reach=20, rng=1)
    clear = KDTree(points(null, "B")).query(points(null, "A"))[0] > 20
    assert np.array_equal(points(planted, "A"), points(null, "A")[clear])


def test_a_patients_images_share_their_settings():
    cells = simulate.cohort(
        lambda rng, level: simulate.poisson(level, window=WINDOW, rng=rng),
        n_patients=4,
        images_per_patient=3,
        patient=lambda rng: {"level": rng.uniform(0.001, 0.02)},
        rng=0,
    )
    counts = cells.to_frame().groupby(["patient", "sample"]).size()
    assert len(counts) == 12
    for (patient, _), count in counts.items():
        expected = cells.truth["patients"][patient]["level"] * SIDE**2
        assert abs(count - expected) < 4.5 * np.sqrt(expected)


def test_composition():
    a = simulate.poisson(0.01, cell_type="A", rng=0)
    a = a.with_marks(m=a.x)
    both = simulate.superpose(a, simulate.poisson(0.01, cell_type="B", rng=1))
    assert np.array_equal(np.isnan(both.marks["m"]), both.is_type("B"))
    assert simulate.crop(both, (700, 700, 900, 900)).window.area == 10_000
    assert len(simulate.thin(a, lambda x, y: x < 400, rng=0)) == np.sum(a.x < 400)
    assert_mean(simulate.label_by_odds(a, {"P": 3, "Q": 1}, rng=0).is_type("P"), 0.75)
    assert_mean(simulate.label_randomly(a, {"P": 0.2}, rng=0).is_type("other"), 0.8)


TWO_TYPES = Cells.from_frame(pd.DataFrame({"x": [0, 1], "y": [0, 1], "cell_type": ["A", "B"]}))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: simulate.poisson(3000), "limit is 100,000,000"),
        (lambda: simulate.poisson(-1), "intensity must be at least 0"),
        (lambda: simulate.poisson(lambda x, y: x, max_intensity=0.01), "must stay between"),
        (lambda: simulate.packed(0.02, diameter=8), "would cover 101%"),
        (lambda: simulate.gaussian_field(1e-4), "field nodes"),
        (lambda: simulate.gaussian_field(10)(-50, 3), "covers only"),
        (
            lambda: simulate.log_gaussian_cox(dict.fromkeys("ABC", 1e-3), scale=50, correlation=-1),
            "impossible for 3 types",
        ),
        (lambda: simulate.label_randomly(TWO_TYPES, {"A": 0.7, "B": 0.7}), "at most 1"),
        (
            lambda: simulate.plant_attraction(TWO_TYPES, "A", "B", strength=1, reach=5),
            "third type",
        ),
        (lambda: simulate.scenario("clusterd"), "Did you mean 'clustered'"),
        (lambda: simulate.from_pilot(TWO_TYPES, "A", "B", min_cells=5), "the most is 1"),
    ],
)
def test_bad_settings_are_explained(call, message):
    with pytest.raises(ValueError, match=message):
        call()
