"""The simulators of compartments, cores, grids, sizes, layers and gradients."""

import numpy as np
import pytest
from folds import points
from helpers import assert_mean
from scipy.spatial import KDTree

from ecotone import simulate
from ecotone.simulate import sizes


@pytest.mark.parametrize("share", [0, 0.3, 0.6])
def test_nests_hold_their_share_of_the_cells(share):
    cells = simulate.tumour_nests(tumour_share=share, rng=0)
    assert cells.is_type("tumour").mean() == pytest.approx(share, abs=1 / len(cells))
    assert cells.window.contains(cells.x, cells.y).all()


def test_the_distance_to_a_vessel():
    cells = simulate.shared_vessels(n_vessels=5, rng=0)
    distance = KDTree(cells.truth["vessels"]).query(points(cells))[0]
    np.testing.assert_allclose(cells.marks["to_vessel"], distance)
    assert distance[cells.is_type("endothelium")].max() < 9


def test_cores_do_not_touch_and_have_their_shares():
    cells = simulate.hot_and_cold_cores(shares=[0, 0.5, 0.5], gap=50, rng=0)
    assert np.all(points(cells) % 450 <= 400)
    assert sorted(cells.is_type("other").reshape(3, -1).mean(axis=1)) == [0, 0, 1]


def test_recruits_land_within_reach():
    cells = simulate.weak_core(recruited=1, reach=5, rng=0)
    anchors = KDTree(points(cells)[cells.is_type("B")])
    assert len(cells) == 350
    assert anchors.query(points(cells)[cells.is_type("A")])[0].max() <= 5
    assert len(simulate.weak_core(recruited=1, side=20, rng=0)) == 2


def test_spots_and_grids():
    spots = simulate.deconvolved_spots(cells_per_spot=3, rng=0)
    assert np.unique(points(spots), axis=0, return_counts=True)[1].tolist() == [3] * 144
    grid = simulate.attraction_on_grid(recruited=1, rng=0)
    anchors = KDTree(points(grid)[grid.is_type("B")])
    assert set(anchors.query(points(grid)[grid.is_type("A")])[0]) == {20}


def test_cells_of_unequal_size_hardly_overlap():
    cells = simulate.unequal_sizes(rng=0)
    radii = np.sqrt(cells.marks["area"] / np.pi)
    one, other = KDTree(points(cells)).query_pairs(25, output_type="ndarray").T
    apart = np.hypot(*(points(cells)[one] - points(cells)[other]).T)
    assert np.min(apart / (radii[one] + radii[other])) > 0.7
    assert cells.marks["area"].sum() / cells.window.area == pytest.approx(0.75, abs=0.06)


@pytest.mark.small
def test_close_pairs_on_a_torus():
    x, y = np.random.default_rng(0).uniform(0, 60, (2, 80))
    pairs = sizes._close_pairs(x, y, np.argsort(x), 60.0, 19.0)
    expected = KDTree(np.column_stack([x, y]), boxsize=60).query_pairs(19)
    assert sorted(map(tuple, np.sort(pairs).tolist())) == sorted(expected)


def test_layered_genes_vary_across_layers_and_not_along_them():
    def correlations(seed):
        cells = simulate.layered_genes(median_count=500, rng=seed)
        logs = np.log(cells.marks["ligand"] / 500).reshape(57, 50) / 0.7
        return np.mean(logs[:, 10:] * logs[:, :-10]), np.mean(logs[4:] * logs[:-4])

    lags = np.array([120 / 2000, 4 * 12 * np.sqrt(3) / 2 / 40])
    assert_mean([correlations(seed) for seed in range(200)], np.exp(-(lags**2) / 2))


def test_a_broad_gradient_has_its_zone_along_one_edge():
    cells = simulate.broad_gradient(zone_share=0.25, side=1000, rng=0)
    core = cells.marks["zone"] == "core"
    assert core.mean() == pytest.approx(0.25, abs=0.01)
    assert cells.y[core].max() < cells.y[~core].min()


def test_a_stain_fades_linearly_in_each_image():
    cells = simulate.scenario("random", n_patients=2, rng=0)
    stained = simulate.add_staining_gradient(
        cells.with_marks(m=np.ones(len(cells))), ["m"], fold=4, rng=0
    )
    for rows in cells.sample_rows:
        stain = stained.marks["m"][rows]
        assert (stain.min(), stain.max()) == pytest.approx((0.25, 1))
        plane = np.column_stack([points(cells)[rows], np.ones(len(rows))])
        np.testing.assert_allclose(plane @ np.linalg.lstsq(plane, stain)[0], stain)


@pytest.mark.parametrize(
    ("make", "settings", "message"),
    [
        (simulate.tumour_nests, {"tumour_share": 50}, "tumour_share must be between"),
        (simulate.tumour_nests, {"side": 5}, "side must be at least 12"),
        (simulate.shared_vessels, {"n_vessels": 0}, "n_vessels must be"),
        (simulate.hot_and_cold_cores, {"shares": [0.6]}, "Each of shares"),
        (simulate.hot_and_cold_cores, {"shares": []}, "number of shares"),
        (simulate.weak_core, {"density": 1e9}, "limit is"),
        (simulate.unequal_sizes, {"shares": {"A": 1}}, "must name the same types"),
        (simulate.unequal_sizes, {"diameters": {"A": 8}, "shares": {"A": 0.5}}, "add up to 1"),
        (simulate.deconvolved_spots, {"cells_per_spot": 0}, "cells_per_spot must be"),
        (simulate.attraction_on_grid, {"pitch": 0}, "pitch must be"),
        (simulate.layered_genes, {"across": -1}, "across must be"),
        (simulate.broad_gradient, {"odds": 0}, "odds must be"),
    ],
)
def test_bad_settings_of_a_hard_tissue_are_explained(make, settings, message):
    with pytest.raises(ValueError, match=message):
        make(**settings)
