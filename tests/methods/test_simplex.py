import numpy as np
import pandas as pd
import pytest
from helpers import assert_level
from hypothesis import given, settings
from hypothesis import strategies as st

from ecotone.methods import fit_archetypes, fit_enclosing_simplex, t_ratio_test, unmix
from ecotone.methods.niches.fit import match_niches
from ecotone.validation.strategies import seeds

TRIANGLE = np.array([[0.0, 0], [4, 0], [1, 3]])


@st.composite
def problems(draw):
    """Archetypes that may repeat, lie nearly flat or outnumber the dimensions, and points."""
    rng = np.random.default_rng(draw(seeds))
    k, d = draw(st.sampled_from([2, 3, 4, 7, 10, 11, 30])), draw(st.sampled_from([1, 2, 5, 17, 40]))
    archetypes = rng.normal(size=(k, d))
    flaw = draw(st.sampled_from([None, 0, 1e-12, 1e-8, 1e-4, 3e-3]))
    if flaw is not None:
        archetypes[-1] = archetypes[: draw(st.integers(1, 2))].mean(axis=0) + flaw * rng.normal(
            size=d
        )
    noise = rng.choice([0, 1e-6, 0.3, 5], (40, 1)) * rng.normal(size=(40, d))
    return np.vstack(
        [rng.dirichlet(np.full(k, 0.3), 40) @ archetypes + noise, archetypes]
    ), archetypes


@settings(max_examples=300)
@given(problems())
def test_unmixing_meets_the_optimality_conditions(problem):
    x, archetypes = problem
    weights = unmix(x, archetypes)
    gradient = (weights @ archetypes - x) @ archetypes.T
    assert weights.min() >= 0
    np.testing.assert_allclose(weights.sum(axis=1), 1, atol=1e-11)
    assert np.max((gradient * weights).sum(axis=1) - gradient.min(axis=1)) < 1e-10


@settings(max_examples=15)
@given(problems())
def test_unmixing_agrees_with_cvxpy(problem):
    x, archetypes = problem
    fast, slow = (unmix(x, archetypes, bounds=b) @ archetypes for b in (None, (0, 1)))
    np.testing.assert_allclose(fast, slow, atol=2e-3)
    assert np.square(fast - x).sum() <= np.square(slow - x).sum() + 1e-7


def test_unmixing_with_side_constraints():
    x, corners = [[1, 0, 0]], np.eye(3)
    np.testing.assert_allclose(unmix(x, corners, bounds=(0, 0.6)), [[0.6, 0.2, 0.2]], atol=1e-6)
    fixed = unmix(x, corners, equalities=([0, 1, 0], 0.3), inequalities=([1, 0, -1], 0))
    np.testing.assert_allclose(fixed, [[0.35, 0.3, 0.35]], atol=1e-6)
    with pytest.raises(ValueError, match="No weights"):
        unmix(x, corners, bounds=(0.5, 1))


def test_unmixing_matches_columns_by_name_on_any_number_of_threads(threads):
    x = pd.DataFrame(np.random.default_rng(0).normal(size=(10_000, 2)), columns=["p", "q"])
    with threads(3):
        swapped = unmix(x[["q", "p"]], pd.DataFrame(TRIANGLE, columns=["p", "q"]))
    assert np.array_equal(swapped, unmix(x.to_numpy(), TRIANGLE))


@given(seeds, st.sampled_from([5, 50, 3000]))
def test_a_triangles_corners_are_found_for_every_seed(seed, n):
    rng = np.random.default_rng(seed)
    x = rng.permutation(np.vstack([TRIANGLE, rng.dirichlet([1, 1, 1], n) @ TRIANGLE]))
    fit = fit_archetypes(x, 3, rng=seed)
    np.testing.assert_allclose(match_niches(fit.archetypes, TRIANGLE), TRIANGLE, atol=1e-9)
    assert fit.rss < 1e-18
    assert t_ratio_test(x, 3, n_resamples=1, rng=seed).statistic == pytest.approx(1)


@given(seeds, st.sampled_from([(2, 3), (3, 2), (4, 3), (4, 8), (6, 2)]))
def test_archetypes_are_stationary_and_inside_the_hull(seed, shape):
    rng, (k, d) = np.random.default_rng(seed), shape
    x = rng.dirichlet(np.ones(k), 150) @ rng.normal(size=(k, d)) + rng.normal(0, 0.1, (150, d))
    fit = fit_archetypes(x, k, rng=seed)
    residual = x - fit.weights @ fit.archetypes
    pull = fit.weights.T @ residual
    assert fit.converged
    assert fit.rss == pytest.approx(np.square(residual).sum())
    # No data point is a better direction for any archetype to move in.
    assert np.max((pull @ x.T).max(axis=1) - (pull * fit.archetypes).sum(axis=1)) < 1e-4
    np.testing.assert_allclose(unmix(fit.archetypes, x) @ x, fit.archetypes, atol=1e-8)


@pytest.mark.parametrize(("unit", "origin"), [(1e-3, 0), (1e-9, 0), (1000, 1e6)])
def test_units_and_row_order_do_not_matter(unit, origin):
    rng = np.random.default_rng(0)
    x = rng.dirichlet(np.ones(4), 800) @ rng.normal(size=(4, 3)) + rng.normal(0, 0.05, (800, 3))
    fit, other = fit_archetypes(x, 4, rng=1), fit_archetypes(x[::-1] * unit + origin, 4, rng=1)
    np.testing.assert_allclose((other.archetypes - origin) / unit, fit.archetypes, atol=1e-5)


def test_the_enclosing_simplex_finds_corners_that_no_point_reaches():
    weights = np.random.default_rng(0).dirichlet([0.5] * 3, 3000)
    x = weights[weights.max(axis=1) < 0.8] @ TRIANGLE
    fit = fit_enclosing_simplex(x, 3, rng=0)
    np.testing.assert_allclose(match_niches(fit.archetypes, TRIANGLE), TRIANGLE, atol=2e-3)
    assert fit.rss < 1e-18


@pytest.mark.small
def test_the_least_triangle_round_a_square_has_twice_its_area():
    corners = fit_enclosing_simplex([[0, 0], [1, 0], [1, 1], [0, 1]], 3, rng=0).archetypes
    assert abs(np.linalg.det(corners[1:] - corners[0])) / 2 == pytest.approx(2, rel=1e-4)


@pytest.mark.parametrize("simplex", ["archetypes", "enclosing"])
def test_the_t_ratio_holds_its_level_and_has_power(simplex):
    def pvalue(draw, seed):
        rng = np.random.default_rng(seed)
        return t_ratio_test(draw(rng), 3, simplex=simplex, n_resamples=19, rng=rng).pvalue

    assert_level([pvalue(lambda rng: rng.normal(size=(100, 2)) * [2, 1], s) for s in range(40)])
    assert max(pvalue(lambda rng: rng.dirichlet([1] * 3, 300), s) for s in range(5)) == 0.05


@pytest.mark.parametrize("seed", range(3))
def test_clusters_and_curves_are_told_from_a_filled_simplex(seed):
    rng = np.random.default_rng(seed)
    t = rng.uniform(-1, 1, 300)
    clouds = {
        "clusters": (np.eye(3)[rng.integers(3, size=300)] + rng.normal(0, 0.07, (300, 3)), 3),
        "curve": (np.column_stack([t, t**2, t**3]), 4),
        "filled": (rng.dirichlet([0.5] * 4, 300), 4),
    }
    for name, (x, k) in clouds.items():
        result = t_ratio_test(x, k, n_resamples=19, rng=rng)
        assert (result.pvalue, result.filled) == (0.05, name == "filled")


def test_shuffled_columns_overrule_shuffled_components_on_sparse_counts():
    tables = np.random.default_rng(0).poisson([0.3, 0.1, 0.05], (30, 100, 3))
    calibrated, published = (
        np.array([t_ratio_test(x, 3, method=method, n_resamples=19, rng=0).pvalue for x in tables])
        for method in ("calibrated", "published")
    )
    assert np.all(calibrated >= published)
    assert np.any(calibrated > published)
    assert_level(calibrated)


def test_t_ratio_draws_do_not_depend_on_threads(threads):
    x, draws = np.random.default_rng(0).normal(size=(200, 3)), []
    for n in (1, 3):
        with threads(n):
            draws.append(t_ratio_test(x, 4, n_resamples=12, rng=0).null_distribution)
    assert np.array_equal(*draws)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fit_archetypes(np.ones((9, 2)), 2), "rows that vary"),
        (lambda: fit_archetypes(np.empty((0, 2)), 2), "rows that vary"),
        (lambda: fit_archetypes(TRIANGLE, 4), "at least k=4"),
        (lambda: fit_archetypes([[0, 1], [np.nan, 2]], 2), "x must be finite, but rows 1"),
        (lambda: unmix(np.ones((2, 3)), TRIANGLE), "same columns"),
        (lambda: t_ratio_test(np.outer(range(9), [1, 2]), 3), "they vary in 1"),
    ],
)
def test_bad_clouds_are_explained(call, message):
    with pytest.raises(ValueError, match=message):
        call()
