"""A small calibration. `benchmarks/calibrate.py` is the full one."""

import numpy as np
import pytest
from helpers import assert_level

from ecotone import simulate
from ecotone.methods import colocalisation_test

NULLS = [name for name, each in simulate.CATALOGUE.items() if "colocalisation" in each.null_for]


def pvalues(make, replicates=200, types="AB", **options):
    options = {"radius": 20, "n_resamples": 99, **options}
    generators = map(np.random.default_rng, range(replicates))
    return np.array(
        [colocalisation_test(make(rng), *types, rng=rng, **options).pvalue for rng in generators]
    )


def tissue(name, **options):
    return lambda rng: simulate.scenario(name, rng=rng, **options)


@pytest.mark.parametrize("alternative", ["greater", "less"])
@pytest.mark.parametrize("name", NULLS)
def test_the_default_holds_its_level(name, alternative):
    own = simulate.CATALOGUE[name]
    make = tissue(name, n_patients=own.fewest_patients)
    assert_level(pvalues(make, alternative=alternative, **own.keywords))


@pytest.mark.parametrize(
    "make",
    [
        tissue("random", share=0.01),
        tissue("packed, painted", share=0.3),
        tissue("packed, painted", side=400, n_patients=10),
        tissue("clustered", side=400, share=0.05, n_patients=10),
    ],
    ids=["few pairs", "two dominant types", "packed cells in a cohort", "skew in a cohort"],
)
def test_avoidance_holds_its_level_where_it_is_hardest(make):
    assert_level(pvalues(make, alternative="less"))


@pytest.mark.parametrize("radius", [10, 30])
@pytest.mark.parametrize("mix", ["paint", "overlay", "union"])
def test_the_default_holds_its_level_on_real_tissue(keren, mix, radius):
    types = "CD8-T", "Macrophages"

    def make(rng):
        return simulate.from_pilot(keren, *types, mix=mix, min_cells=50, rng=rng)

    keywords = {"reference": "area"} if mix == "union" else {}
    assert_level(pvalues(make, types=types, radius=radius, **keywords))


@pytest.mark.parametrize("share", [0.005, 0.1])
def test_self_clustering_holds_its_level(share):
    assert_level(pvalues(tissue("random", share=share), 500, types="AA"))


@pytest.mark.parametrize("method", ["published", "labels", "torus"])
def test_other_methods_hold_under_their_own_null(method):
    assert_level(pvalues(tissue("random"), method=method))


def test_random_labels_fail_on_clustered_tissue():
    assert np.mean(pvalues(tissue("clustered"), method="labels") <= 0.05) > 0.15


def test_the_default_has_power_both_ways():
    def avoiding(rng):
        cells = simulate.scenario("random", rng=rng)
        return simulate.plant_avoidance(cells, "A", "B", strength=0.6, reach=20, rng=rng)

    assert np.mean(pvalues(tissue("random", strength=0.1)) <= 0.05) > 0.43
    assert np.mean(pvalues(tissue("clustered", strength=0.15)) <= 0.05) > 0.5
    assert np.mean(pvalues(avoiding, 50, alternative="less") <= 0.05) > 0.8


def test_a_weak_attraction_is_found_more_often_in_more_patients():
    rates = [np.mean(pvalues(tissue("weak core", n_patients=n), 30) <= 0.05) for n in (20, 200)]
    assert rates[0] < 0.6 < 0.7 < rates[1]


@pytest.mark.parametrize(("name", "radius"), [("deconvolved spots", 50), ("grid", 20)])
def test_neighbours_at_the_centre_and_at_the_rim_count(name, radius):
    assert np.mean(pvalues(tissue(name), 20, radius=radius) <= 0.05) > 0.7


@pytest.mark.parametrize("radius", [10, 20])
def test_small_cells_have_more_neighbours_and_the_pvalue_agrees(radius):
    cells = simulate.scenario("unequal sizes", n_patients=20, rng=0)
    result = colocalisation_test(cells, "A", "B", radius=radius, rng=0)
    assert result.estimate > 0
    assert result.pvalue < 0.05
    assert colocalisation_test(cells, "A", "B", radius=radius, alternative="less").pvalue > 0.5
