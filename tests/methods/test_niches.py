import numpy as np
import pandas as pd
import pytest
import shapely
from helpers import assert_level, assert_mean
from hypothesis import given
from hypothesis import strategies as st
from matplotlib import pyplot
from scipy.integrate import solve_ivp
from scipy.spatial.distance import cdist
from scipy.special import ndtr

from ecotone import methods, plot, simulate
from ecotone.methods.niches.fit import match_niches
from ecotone.simulate.niche_maps import _react_and_diffuse
from ecotone.tissue import Cells, Outline, Rectangle
from ecotone.tissue.spatial.densities import kernel_mass, kernel_sums
from ecotone.validation.strategies import cell_tables

SIX = dict.fromkeys("ABCDEF", 1 / 6)


def noise(rng, side=500):
    sites = simulate.poisson(0.007, window=(0, 0, side, side), rng=rng)
    return simulate.label_randomly(sites, SIX, rng=rng)


def three_regions(rng):
    stripes = {t: lambda x, y, i=i: x // 300 == i for i, t in enumerate("ABC")}
    sites = simulate.poisson(0.007, window=(0, 0, 900, 900), rng=rng)
    return simulate.label_randomly(sites, stripes, rng=rng)


@pytest.fixture(scope="module")
def tumours():
    return simulate.niche_tissue(n_patients=6, rng=0)


@pytest.fixture(scope="module")
def fitted(tumours):
    return methods.fit_niches(tumours, 4, rng=0)


@given(
    cell_tables(max_samples=1),
    st.sampled_from([0.7, 8.0, 25.0, 400.0]),
    st.sampled_from([None, 2.0]),
)
def test_kernel_sums_equal_brute_force(frame, radius, cut):
    cells, sites = Cells.from_frame(frame), frame[["x", "y"]].to_numpy()[::3] + 0.123
    distance = cdist(sites, frame[["x", "y"]]) / radius
    terms = np.exp(-(distance**2) / 2) * (distance <= (cut or np.inf))
    exact = terms @ np.eye(4)[cells.type_codes]
    sums = kernel_sums(cells.x, cells.y, cells.type_codes, 4, *sites.T, radius, cut)
    tolerance = 1e-12 if cut else 1e-3
    np.testing.assert_allclose(sums * 2 * np.pi * radius**2, exact, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("radius", [3, 25, 600])
def test_the_kernels_mass_in_a_polygon_with_a_hole(radius):
    outer, hole = Rectangle(0, 0, 300, 200), Rectangle(90, 70, 160, 130)
    holed = Outline(outer.polygon.difference(hole.polygon))
    x, y = np.random.default_rng(0).random((2, 300)) * [[300], [200]]
    x, y = x[holed.contains(x, y)], y[holed.contains(x, y)]

    def mass(box):
        across = ndtr((box.xmax - x) / radius) - ndtr((box.xmin - x) / radius)
        return across * (ndtr((box.ymax - y) / radius) - ndtr((box.ymin - y) / radius))

    np.testing.assert_allclose(
        kernel_mass(holed, x, y, radius), mass(outer) - mass(hole), rtol=0.005
    )


def test_densities_are_unbiased_at_edges_and_holes():
    window = shapely.box(0, 0, 300, 300).difference(shapely.Point(150, 150).buffer(60))
    sites = [[0, 0], [150, 1], [150, 211], [60, 60]]
    found = [
        methods.site_densities(simulate.poisson(0.01, window=window, rng=seed), sites=sites)
        for seed in range(200)
    ]
    assert_mean([each.densities["other"] for each in found], 0.01)


def test_the_published_kernel_loses_mass_and_edge_cells():
    cells = simulate.lattice(0.01, rng=0)
    densities = methods.site_densities(cells, sites="cells", method="published").densities["other"]
    assert np.array_equal(
        densities.isna(), np.maximum(abs(cells.x - 400), abs(cells.y - 400)) > 350
    )
    assert densities.mean() == pytest.approx(0.01 * (1 - np.exp(-2)), rel=0.01)


def test_planted_niches_and_weights_are_recovered(tumours, fitted):
    true = tumours.truth["composition"]
    found = match_niches(fitted.composition.to_numpy(), true.to_numpy())
    assert np.all(1 - np.diag(cdist(found, true, "cosine"))[:3] > 0.95)
    weights = methods.niche_weights(tumours, fitted)
    rho = methods.spearman(simulate.true_weights(tumours), weights).statistic
    assert rho.max(axis=1).min() > 0.6


def test_weights_follow_the_rows_in_any_unit(tumours):
    frame = tumours.image("P1-1").to_frame()[["x", "y", "cell_type"]]
    other = frame.assign(x=frame["x"] * 1000 + 1e6, y=frame["y"] * 1000).sample(
        frac=1, random_state=0
    )
    one, two = (methods.fit_niches(f, 3, radius=r, rng=0) for f, r in ((frame, 25), (other, 25e3)))
    np.testing.assert_allclose(two.composition * 1e6, one.composition, atol=1e-7)
    weights = methods.niche_weights(other, two).sort_index()
    pd.testing.assert_frame_equal(weights, methods.niche_weights(frame, one), atol=1e-5)


def test_pure_regions_are_stable_and_noise_is_not():
    cells = three_regions(np.random.default_rng(0))
    fits = [methods.fit_niches(cells, 3, rng=seed) for seed in range(5)]
    for fit in fits:
        found = match_niches(fit.composition.to_numpy(), 0.007 * np.eye(3))
        assert np.all(np.diag(cdist(found, np.eye(3), "cosine")) < 0.03)
        assert fit.stability.min() > 0.7
    assert methods.fit_niches(noise(np.random.default_rng(0), 900), 3, rng=0).stability.max() < 0.5


def test_bootstrap_intervals_bracket_the_fit(fitted):
    table = methods.bootstrap_niches(fitted, n_resamples=40, rng=0)
    assert table["density"].between(table["ci_low"], table["ci_high"]).mean() > 0.9
    assert (
        table.set_index(["niche", "cell_type"])["density"]["niche 2", "B"]
        == fitted.composition["B"].iloc[1]
    )


def test_interfaces_and_faces(fitted):
    weights = pd.DataFrame([[0.5, 0.5, 0], [0.1, 0.1, 0.8], [0, 0, 1]], columns=list("abc"))
    assert methods.interface_weights(weights)["a × b"].tolist() == pytest.approx([0.25, 0.01, 0])
    assert methods.interface_weights(weights, leave_out="c")["a × b"].tolist() == [0.25, 0.25, 0]
    face = methods.project_on_face(fitted, ["niche 3", "niche 1", "niche 2"])
    on_face = fitted.site_weights["niche 4"] == 0
    np.testing.assert_allclose(
        face.loc[on_face, "niche 1"], fitted.site_weights.loc[on_face, "niche 1"], atol=1e-9
    )


def independent_clusters(rng):
    shape = {"cluster_size": 30, "scale": 25, "window": (0, 0, 500, 500), "rng": rng}
    return simulate.superpose(*(simulate.thomas(0.001, cell_type=t, **shape) for t in SIX))


def varying_density(rng):
    return simulate.thin(noise(rng), lambda x, y: (x / 500) ** 2, rng=rng)


def packed(rng):
    sites = simulate.lattice(0.007, window=(0, 0, 500, 500), rng=rng)
    return simulate.label_randomly(sites, SIX, rng=rng)


@pytest.mark.parametrize("make", [noise, independent_clusters, varying_density, packed])
def test_niche_test_holds_its_level(make):
    generators = map(np.random.default_rng, range(120))
    assert_level([methods.niche_test(make(g), 2, n_resamples=99, rng=g).pvalue for g in generators])


def test_niche_test_does_not_add_up_small_biases_over_patients():
    def pvalue(seed):
        rng = np.random.default_rng(seed)
        cells = simulate.cohort(varying_density, n_patients=40, rng=rng)
        return methods.niche_test(cells, 2, n_resamples=40, rng=rng).pvalue

    assert_level([pvalue(seed) for seed in range(25)])


def test_niche_test_finds_mixed_and_pure_niches(tumours):
    result = methods.niche_test(tumours.image("P1-1"), 4, n_resamples=199, rng=0)
    assert result.pvalue_together <= result.pvalue < 0.05
    assert 0.3 < result.t_ratio < 1
    result = methods.niche_test(three_regions(np.random.default_rng(0)), 3, n_resamples=199, rng=0)
    assert result.pvalue_apart <= result.pvalue < 0.05


def test_niche_test_ignores_order_units_and_threads(threads):
    frame = noise(np.random.default_rng(0)).to_frame()
    other = frame.assign(x=frame["x"] / 1000 + 5, y=frame["y"] / 1000).sample(
        frac=1, random_state=0
    )
    one = methods.niche_test(frame, 3, n_resamples=99, rng=0)
    with threads(3):
        two = methods.niche_test(other, 3, radius=0.025, n_resamples=99, rng=0)
    assert (one.pvalue_together, one.pvalue_apart) == (two.pvalue_together, two.pvalue_apart)
    assert one.t_ratio == pytest.approx(two.t_ratio, rel=1e-3)


def test_niches_are_found_in_tissue_that_does_not_fill_its_box():
    frame = noise(np.random.default_rng(0), 700).to_frame()
    frame["cell_type"] = np.sin(frame["x"] / 40) * np.sin(frame["y"] / 40) > 0
    turned = frame.assign(
        x=(frame["x"] - frame["y"]) / 2**0.5, y=(frame["x"] + frame["y"]) / 2**0.5
    )
    assert methods.niche_test(turned, 2, n_resamples=199, rng=0).pvalue < 0.05


def test_strays_and_one_cell_samples_stop_nothing():
    frame = noise(np.random.default_rng(0)).to_frame()
    frame = pd.concat(
        [frame, frame[:1].assign(x=1e6), frame[:1].assign(sample="lone")], ignore_index=True
    )
    weights = methods.niche_weights(frame, methods.fit_niches(frame, 3, rng=0))
    assert weights.index[weights.isna().any(axis=1)].tolist() == [len(frame) - 1]


def test_one_type_has_no_niches_to_test():
    result = methods.niche_test(simulate.poisson(0.002, rng=0), 3)
    assert np.isnan(result.pvalue)
    assert "two types" in result.reason


def test_the_reaction_diffusion_equals_an_ode_solver():
    start = 1.0 * (
        np.random.default_rng(0).integers(4, size=(9, 12)) == np.arange(4)[:, None, None]
    )

    def slope(_, flat):
        a = flat.reshape(start.shape)
        laplacian = sum(np.roll(a, step, axis) for step in (1, -1) for axis in (1, 2)) - 4 * a
        return (a * (a**4 / (a**5 + 0.25**5) - 2) + 40 / 16**2 * laplacian).ravel()

    exact = solve_ivp(slope, (0, 99), start.ravel(), rtol=1e-7, atol=1e-9).y[:, -1]
    np.testing.assert_allclose(
        _react_and_diffuse(start.copy(), 40 / 256, 50_000).ravel(), exact, atol=5e-3
    )


@pytest.mark.parametrize(("share", "mean", "sd"), [(0.111, 0.025, 0.006), (0.25, 0.239, 0.026)])
def test_prevalence_follows_the_starting_share(share, mean, sd):
    found = [simulate.niche_map(start_share=share, rng=seed).prevalence[0] for seed in range(20)]
    assert np.mean(found) == pytest.approx(mean, abs=4 * sd * np.sqrt(2 / 20))


@pytest.mark.parametrize(
    ("n", "size", "target"), [(4, 800, 0.03), (2, (1600, 500), 0.3), (7, 900, 0.1)]
)
def test_a_requested_prevalence_is_met(n, size, target):
    layout = simulate.niche_map(n, size=size, prevalence=target, rng=0)
    assert layout.prevalence[0] == pytest.approx(target, rel=0.15)
    np.testing.assert_allclose(layout([3.3, 801], [7, -40]).sum(axis=1), 1)


def test_cells_are_poisson_draws_from_the_map():
    layout = simulate.niche_map(rng=0)
    cells = simulate.niche_tissue(layout=layout, n_patients=40, rng=0)
    expected = 800**2 * layout.weights.mean(axis=(1, 2)) @ cells.truth["composition"]
    counts = pd.crosstab(cells.sample_codes, cells.type_codes)
    assert_mean(counts, expected.to_numpy())
    assert (counts.var() / counts.mean()).mean() == pytest.approx(1, abs=0.2)
    np.testing.assert_allclose(simulate.true_weights(cells), layout(cells.x, cells.y))


def test_bulk_samples_as_mixtures_of_niches():
    composition = simulate.default_composition()
    areas = pd.DataFrame(
        np.random.default_rng(0).dirichlet(np.ones(4), 5), columns=composition.index
    )
    found = methods.unmix_bulk((37 * areas @ composition).iloc[:, ::-1], composition)
    pd.testing.assert_frame_equal(found, areas)


def test_dissection_removes_a_planted_component():
    weights = np.vstack([np.eye(4), np.random.default_rng(0).dirichlet(np.ones(4), 50)])
    result = methods.dissect(pd.DataFrame(weights, columns=list("hxyz")), "h", rng=0)
    rest = weights[weights[:, 0] <= 0.5] * [0, 1, 1, 1]
    np.testing.assert_allclose(
        result.proportions, rest / rest.sum(axis=1, keepdims=True), atol=1e-9
    )


def test_cell_types_map_to_the_coarser_panel():
    incidence = pd.DataFrame(
        [[1, 1, 0], [0, 0, 1], [0, 0, 1], [0, 0, 0]],
        ["B", "Treg", "T helper", "mast"],
        ["naive B", "plasma", "CD4"],
    )
    first, second = methods.map_cell_types(incidence)
    assert first.to_dict("list") == {"B": [1, 0, 0, 0], "CD4": [0, 1, 1, 0]}
    assert second.to_dict("list") == {"B": [1, 1, 0], "CD4": [0, 0, 1]}


def test_figures_show_what_they_are_given(tumours, fitted):
    niches = fitted.rename({"niche 1": "$bad_"})
    cells = simulate.add_niche_marker(tumours, "m", niche="TLS", effect=1, rng=0)
    table = methods.niche_phenotypes(
        cells, methods.niche_weights(cells, niches), "m", cell_types=["B"]
    )
    figure, panels = pyplot.subplots(2, 3)
    panels = iter(panels.flat)
    assert plot.niche_map(cells, niches, ax=next(panels)).images[0].get_array().shape[2] == 4
    overlay = plot.marker_overlay(cells, niches, "m", "B", sample="P2-1", ax=next(panels))
    assert len(overlay.collections[0].get_offsets()) == cells.image("P2-1").is_type("B").sum()
    assert len(plot.niche_simplex(niches, ax=next(panels)).texts) == 4
    assert len(plot.niche_face(niches, ["$bad_", "niche 2", "niche 4"], ax=next(panels)).texts) == 3
    assert len(plot.niche_compositions(niches, ax=next(panels)).patches) == 4 * 17
    heat = plot.association_heatmap(table, ax=next(panels))
    assert len(heat.collections[0].get_offsets()) == table["hit"].sum() > 0
    figure.canvas.draw()
    pyplot.close(figure)
