import itertools
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import shapely
from helpers import assert_mean, table
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from ecotone import methods, simulate
from ecotone.methods.pair_correlation.boundary import disc_areas
from ecotone.tissue import Cells, Outline, Rectangle, read_cells
from ecotone.validation.strategies import cell_tables, seeds

SPATSTAT = pd.read_csv(Path(__file__).parents[1] / "references" / "spatstat.csv")
HOLED = shapely.Polygon(
    [(0, 0), (100, 0), (100, 60), (55, 35), (0, 60)], [[(20, 10), (25, 30), (40, 15)]]
)


def in_box(frame, **options):
    return Cells.from_frame(
        frame, window=(0, 0, frame["x"].max() + 1, frame["y"].max() + 1), **options
    )


@pytest.mark.parametrize(("shape", "correction"), SPATSTAT.groupby(["shape", "correction"]).groups)
def test_k_equals_spatstat(shape, correction):
    i, window = np.arange(1, 401), HOLED if shape == "holed" else shapely.box(0, 0, 100, 60)
    x = 100 * (i * i * 7919 % 1000003 * 618034 % 1000003) / 1000003
    y = 60 * (i * i * 104729 % 1000003 * 414214 % 1000003) / 1000003
    frame = table(x, y, np.where(i % 3 == 0, "A", "B"))[shapely.contains_xy(window, x, y)]
    cells = Cells.from_frame(frame, window=HOLED if shape == "holed" else window.bounds)
    rows = SPATSTAT[(SPATSTAT["shape"] == shape) & (SPATSTAT["correction"] == correction)]
    # Both programs use pixels to translate a polygon.
    tolerance = 0.01 if (shape, correction) == ("holed", "translation") else 1e-9
    for kind, own in rows.groupby("kind"):
        intensity = 0.01 + cells.x / 5000 if kind == "inhomogeneous" else None
        options = {"radii": own["radius"], "correction": correction, "intensity": intensity}
        found = methods.cross_k(cells, "B" if kind == "same" else "A", "B", **options)
        np.testing.assert_allclose(found.values, own["k"], rtol=tolerance)


def test_the_normalising_constant_and_l():
    cells = Cells.from_frame(table([4, 6], 5, "AA"), window=(0, 0, 10, 10))
    assert methods.cross_k(cells, "A", "A", radii=[1, 2, 3], correction="none").values.tolist() == [
        0,
        100,
        100,
    ]
    assert np.isnan(methods.cross_pcf(cells, "A", "A", radii=100, width=1).values)
    assert methods.cross_l(cells, "A", "A", radii=3).values == pytest.approx(np.sqrt(100 / np.pi))


@pytest.mark.parametrize(
    ("x", "y", "radius", "area"),
    [
        (25, 19, 30, 2247.017679),
        (12, 45, 13, 385.464579),
        (0, 0, 10, 25 * np.pi),
        (50, 50, 99, 2500),
        (25, 0, 5, 12.5 * np.pi),
    ],
)
def test_disc_areas_in_a_square(x, y, radius, area):
    rows, areas = disc_areas(Rectangle(0, 0, 50, 50), *np.array([[x], [y], [radius]], float))
    assert areas[rows[0], 0] == pytest.approx(area, abs=1e-6)


@given(seeds)
def test_disc_areas_equal_shapely_also_on_edges_and_corners(seed):
    rng = np.random.default_rng(seed)
    window = simulate.ragged_window((0, 0, 100, 60), rng=rng) if seed % 2 else Outline(HOLED)
    corners = shapely.get_coordinates(window.polygon)[:9]
    x, y = np.vstack(
        [rng.random((6, 2)) * [100, 60], corners, (corners[1:] + corners[:-1]) / 2]
    ).T.copy()
    radii = np.sort(rng.uniform(0, rng.choice([8, 120]), 3))
    rows, areas = disc_areas(window, x, y, radii)
    discs = shapely.buffer(shapely.points(x, y)[:, None], radii, quad_segs=256)
    exact = shapely.area(shapely.intersection(discs, window.polygon))
    np.testing.assert_allclose(areas[rows] / radii**2, exact / radii**2, atol=3e-5)


@given(cell_tables(max_samples=1), seeds, st.sampled_from("AB"), st.sampled_from([2.5, 5, 12]))
def test_weighted_functions_equal_brute_force(frame, seed, b, width):
    marks = np.random.default_rng(seed).random(len(frame))
    cells, radii, targets = in_box(frame), np.arange(6) * 5.0, np.array([0.1, 0.5, 7])
    rows, discs = disc_areas(cells.window, cells.x, cells.y, np.append(radii, radii + width))
    areas = discs[rows, 6:] - discs[rows, :6]
    distance = cdist(frame[["x", "y"]], frame[["x", "y"]])[..., None]
    apart = np.outer(cells.is_type("A"), cells.is_type(b)) & ~np.eye(len(frame), dtype=bool)
    terms = apart[..., None] * (distance >= radii) * (distance < radii + width) / areas[:, None]
    weights, ones = np.maximum(1 - abs(targets - marks[:, None]) / 0.6, 0), np.ones((len(frame), 1))

    def expected(u, v):
        pairs = u.T @ apart @ v
        return (
            np.einsum("ijk,ip,jq->kpq", terms, u, v, optimize=True)
            * cells.window.area
            / np.where(pairs, pairs, np.nan)
        )

    rings = {"radii": radii, "width": width}
    np.testing.assert_allclose(
        methods.cross_pcf(cells, "A", b, **rings).values, expected(ones, ones)[:, 0, 0]
    )
    rings |= {"targets": targets, "delta": 0.6}
    np.testing.assert_allclose(
        methods.wpcf(cells, "A", b, marks, **rings).values, expected(ones, weights)[:, 0]
    )
    both = methods.wpcf(cells, "A", b, marks, centre_mark=marks, **rings)
    np.testing.assert_allclose(both.values, expected(weights, weights))
    assert list(both.to_frame()) == ["radius", "centre_target", "target", "value"]

    inside = (
        (distance >= radii)
        & (distance < radii + width)
        & ~np.eye(len(frame), dtype=bool)[..., None]
    ).T
    found = methods.mark_variogram(cells, marks, radii=radii, width=width).values
    gaps = np.subtract.outer(marks, marks) ** 2 / 2
    np.testing.assert_allclose(
        found, [gaps[ring].mean() if ring.any() else np.nan for ring in inside]
    )
    found = methods.mark_correlation(cells, marks, radii=radii, width=width).values
    products = np.outer(marks, marks) / marks.mean() ** 2
    np.testing.assert_allclose(
        found, [products[ring].mean() if ring.any() else np.nan for ring in inside]
    )


@given(cell_tables(), seeds, st.sampled_from([1e-3, 1000]))
def test_order_units_and_threads_do_not_matter(threads, frame, seed, unit):
    other = frame.assign(x=(frame["x"] + 1e3) * unit, y=frame["y"] * unit).sample(
        frac=1, random_state=seed
    )
    radii = np.arange(5) * 5.0
    g, k = (
        methods.cross_pcf(frame, "A", "B", radii=radii, width=5),
        methods.cross_k(frame, "A", "B", radii=radii),
    )
    with threads(3):
        np.testing.assert_allclose(
            methods.cross_pcf(other, "A", "B", radii=radii * unit, width=5 * unit).values,
            g.values,
            rtol=1e-6,
        )
        np.testing.assert_allclose(
            methods.cross_k(other, "A", "B", radii=radii * unit).values / unit**2,
            k.values,
            rtol=1e-4,
        )


@pytest.mark.parametrize("estimated", [False, True])
def test_random_points_give_one_in_a_holed_window(estimated):
    window, curves = simulate.ragged_window(rng=0), []
    for seed in range(60):
        cells = simulate.label_randomly(
            simulate.poisson(0.008, window=window, rng=seed), {"A": 0.2, "B": 0.2}, rng=seed + 100
        )
        curves.append(
            methods.cross_pcf(
                cells.to_frame() if estimated else cells, "A", "B", radii=[0, 20, 60, 150], width=20
            ).values
        )
    assert_mean(curves, 1)


def test_a_thomas_cohort_matches_its_closed_form_within_its_band():
    cells = simulate.cohort(
        lambda rng: simulate.thomas(
            0.005, cluster_size=10, scale=12, window=(0, 0, 1500, 1500), rng=rng
        ),
        n_patients=20,
        rng=0,
    )
    radii = np.array([0.0, 10, 30, 60])
    curve = methods.cross_pcf(cells, "other", "other", radii=radii, width=10)
    excess = np.exp(-(radii**2) / 576) - np.exp(-((radii + 10) ** 2) / 576)
    exact = 1 + excess / 0.0005 / (np.pi * 10 * (2 * radii + 10))
    assert_mean(curve.numerators / curve.denominators, exact)
    low, high = curve.band(confidence=0.999, rng=0)
    assert np.all((low < exact) & (exact < high) & (high - low < 0.2))


def test_the_inhomogeneous_k_removes_a_gradient():
    options = {"max_intensity": 0.01, "window": (0, 0, 1500, 1500), "rng": 0}
    cells = simulate.poisson(lambda x, y: 0.001 + 0.009 * (x / 1500) ** 2, **options)
    plain, adjusted = (
        methods.cross_l(cells, "other", "other", radii=30, bandwidth=h).values[0]
        for h in (None, 100)
    )
    assert (plain > 34, adjusted) == (True, pytest.approx(30, rel=0.02))


@pytest.mark.parametrize(
    ("shape", "peaks", "heights"),
    [
        ("linear", [0.28, 0.54, 0.78], [3.19, 2.44, 2.17]),
        ("squared", [0.53, 0.73, 0.89], [2.45, 2.67, 2.93]),
    ],
)
def test_the_papers_line_patterns(shape, peaks, heights):
    options = {"radii": np.arange(50) / 50, "width": 0.02, "targets": [0.25, 0.5, 0.75]}
    surfaces = np.array(
        [
            methods.wpcf(simulate.line_pattern(shape, rng=s), "A", "B", "mark", **options).values
            for s in range(20)
        ]
    )
    np.testing.assert_allclose(surfaces.argmax(axis=1).mean(axis=0) / 50, peaks, atol=0.06)
    np.testing.assert_allclose(surfaces.max(axis=1).mean(axis=0), heights, atol=0.2)


def test_triples_against_shapely_and_chance():
    cells = simulate.label_randomly(
        simulate.poisson(0.012, window=HOLED, rng=0), dict.fromkeys("ABC", 1 / 3), rng=1
    )
    points = [np.column_stack([cells.x, cells.y])[cells.is_type(name)] for name in "ABC"]
    sizes = shapely.minimum_bounding_radius(shapely.multipoints(list(itertools.product(*points))))
    curve = methods.neighbourhood_correlation(
        cells, list("ABC"), radii=[0, 10, 20], width=15, rng=0
    )
    assert curve.numerators[0].tolist() == [
        np.sum((sizes >= r) & (sizes < r + 15)) for r in (0, 10, 20)
    ]
    uniform = simulate.poisson(60, window=HOLED, rng=0)
    triples = np.column_stack([uniform.x, uniform.y])[:240_000].reshape(-1, 3, 2)
    plain = shapely.minimum_bounding_radius(shapely.multipoints(triples))[:, None]
    assert_mean(
        (plain >= curve.radii) & (plain < curve.radii + 15),
        curve.denominators[0] / len(sizes),
        slack=0.01,
    )


def test_the_correlation_map_is_a_sum_of_gaussians():
    cells = simulate.scenario("random", side=300, rng=0)
    found = methods.correlation_map(cells, "A", "B", radius=30)
    centres = np.column_stack([cells.x, cells.y])[found.scores.index]
    for row, column in [(0, 0), (40, 61), (99, 99)]:
        squared = np.square(centres - 3 * (np.array([column, row]) + 0.5)).sum(axis=1)
        assert found.values[row, column] == pytest.approx(
            found.scores @ np.exp(-squared / 1800), abs=0.02
        )


@pytest.mark.parametrize("run", [11, 16])
def test_the_published_signatures(data_folder, run):
    path = data_folder / "bull" / f"ID-{run}_time-500_From2ParamSweep_Data.csv"
    cells = read_cells(
        path, x="points_x", y="points_y", cell_type="celltypes", window=(0, 0, 50, 50)
    )
    parts = methods.signature_parts(methods.pcf_signature(cells, mark="phenotypes"))
    for found, name in zip(
        parts.values(), ["Vessel-wPCF", "Tumour-wPCF", "VesselToTumour-PCF"], strict=True
    ):
        published = np.loadtxt(
            data_folder / "bull" / f"{run}_ParamSweep2_Time-500_{name}.csv", delimiter=","
        )
        published -= (published.ndim == 1) / 35
        np.testing.assert_allclose(found, np.nan_to_num(published, nan=1), rtol=0, atol=1e-10)
    options = {"radii": np.arange(191) / 10, "width": 1, "targets": np.arange(101) / 100}
    missing = np.isnan(methods.wpcf(cells, "Vessel", "Macrophage", "phenotypes", **options).values)
    assert np.array_equal(
        missing, np.broadcast_to(np.arange(101) >= {11: 63, 16: 82}[run], missing.shape)
    )


def test_the_published_region_of_colon(data_folder):
    cells = read_cells(
        data_folder / "roi" / "ROI-0_MainText.csv", cell_type="Celltype", window=(0, 0, 1000, 1000)
    )
    types = "T Helper Cell", "Macrophage"
    g = methods.cross_pcf(cells, *types, radii=[0, 10, 20], width=10).values
    np.testing.assert_allclose(g, [2.621677, 2.790048, 2.370060], atol=1e-6)
    right_closed = methods.cross_pcf(
        cells, *types, radii=np.array([0, 10, 20]) + 1e-7, width=10
    ).values
    np.testing.assert_allclose(right_closed, [1.709121, 2.790048, 2.375232], atol=1e-6)
    found = [
        methods.cross_k(cells, *types, radii=50 - 1e-6, correction=c).values[0]
        for c in ("none", "isotropic", "translation")
    ]
    np.testing.assert_allclose(found, [16199.792019, 16502.697711, 16867.348122], rtol=1e-9)
    values = methods.correlation_map(cells, *types, radius=50, pixel=1, method="published").values
    assert (values.min(), values.max()) == pytest.approx((-1.753015, 16.802867), abs=1e-6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"radii": [5, 3]}, "rising"),
        ({"radii": []}, "rising"),
        ({"width": 0}, "width must be"),
        ({"weight": "triangle"}, "Did you mean 'triangular'"),
        ({"weight": lambda targets, marks: targets - marks}, "at least 0"),
        ({"mark": "Mark"}, "Did you mean 'mark'"),
    ],
)
def test_bad_arguments_are_explained(options, message):
    options = {"mark": "mark", "radii": [0, 0.1], "width": 0.1, "targets": [0.5], **options}
    with pytest.raises(ValueError, match=message):
        methods.wpcf(simulate.line_pattern(rng=0), "A", "B", **options)
