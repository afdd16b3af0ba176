"""Nulls made from real images."""

import dataclasses
import gc
import weakref

import numpy as np
import pytest
from folds import images_of, points, pooled_fold
from helpers import assert_mean, table
from scipy.spatial import KDTree

from ecotone import simulate
from ecotone.simulate.donors import donor_torus
from ecotone.tissue import Cells


def attracted(n_patients):
    return simulate.scenario("clustered", n_patients=n_patients, strength=0.6, reach=10, rng=0)


@pytest.mark.parametrize(
    ("mix", "kept", "reference"),
    [("paint", "A", "others"), ("overlay", "B", "others"), ("union", "B", "area")],
)
@pytest.mark.parametrize("n_pilots", [1, 4])
def test_mixing_breaks_attraction_and_keeps_clustering(mix, kept, reference, n_pilots):
    pilot = attracted(n_pilots)
    null = simulate.from_pilot(pilot, "A", "B", n_patients=80, mix=mix, rng=1)
    images = [null.image(sample) for sample in null.samples]
    fold, error = pooled_fold(images, reference=reference)
    assert abs(fold - 1) <= 4 * error
    assert pooled_fold([pilot.image(pilot.samples[0])] * 2)[0] > 2
    for name in "AB":
        trees = [KDTree(points(image)[image.is_type(name)]) for image in images]
        pairs = sum(len(tree.query_pairs(15)) for tree in trees)
        assert pairs > 2 * sum(tree.n**2 / 2 * np.pi * 15**2 / 800**2 for tree in trees)
    host = pilot.image(null.truth["images"][null.samples[0]]["host"])
    assert np.array_equal(
        points(images[0])[images[0].is_type(kept)], points(host)[host.is_type(kept)]
    )
    assert all((p["host"] != p["donor"]) == (n_pilots > 1) for p in null.truth["patients"].values())


def test_every_cell_but_a_has_the_same_chance_of_being_painted():
    """The donor is oblong, with its B along one edge; the host has cells at its corners."""
    rng = np.random.default_rng(0)
    x, y = rng.uniform(0, [[90], [40]], (2, 60))
    host_x = [0, 200, 0, 200, 100, 101, 50]
    host_y = [0, 0, 70, 70, 35, 35, 10]
    types = [*np.where(x < 20, "B", "C"), *"CCCCCCA"]
    frame = table([*x, *host_x], [*y, *host_y], types, sample=["donor"] * 60 + ["host"] * 7)
    null = simulate.from_pilot(Cells.from_frame(frame), "A", "B", n_patients=4000, rng=0)
    painted = null.is_type("B").reshape(-1, 7)
    assert not painted[:, 6].any()
    assert painted.mean() > 0.1
    assert_mean(painted[:, :6] - painted[:, :6].mean(axis=1, keepdims=True), 0)


def test_the_nearest_donor_cell_is_found_across_the_edges():
    pilot = simulate.scenario("outline", side=200, rng=0)
    torus = donor_torus(pilot, 0)
    asked = np.random.default_rng(0).uniform(0, 600, (5000, 2))
    tree = KDTree(points(pilot) - points(pilot).min(axis=0), boxsize=torus.periods)
    distance, nearest = tree.query(asked - asked.min(axis=0))
    expected = np.where(distance <= torus.reach, pilot.type_codes[nearest], -1)
    assert np.array_equal(torus.nearest_types(*asked.T, None), expected)


def test_a_pilot_is_not_kept_alive():
    pilot = attracted(1)
    simulate.from_pilot(pilot, "A", "B", rng=0)
    watcher = weakref.ref(pilot)
    del pilot
    gc.collect()
    assert watcher() is None


@pytest.mark.parametrize("types", [None, ("CD8-T", "Keratin-positive tumor")])
def test_painting_real_tissue_is_a_null(keren, types):
    tissue = simulate.pilot_tissue(dataclasses.replace(keren, unit="µm"), types)
    fold, error = pooled_fold(images_of(tissue, 150))
    assert abs(fold - 1) <= 4 * error


def test_a_pilot_tissue_renames_its_types():
    pilot = dataclasses.replace(attracted(2), types=("B", "T", "A"))
    tissue = simulate.pilot_tissue(pilot, ("T", "B"))
    cells = tissue.generate(strength=0.3, rng=0)
    host = pilot.image(cells.truth["images"][cells.samples[0]]["host"])
    assert cells.types == ("A", "B", "other")
    assert cells.is_type("A").sum() == host.is_type("T").sum()
    assert cells.truth["planted"][0]["n_cells"] > 0
    assert tissue.null_for == {"colocalisation"}
    assert not tissue.keywords
    assert simulate.pilot_tissue(pilot, mix="union").keywords == {"reference": "area"}


def test_a_pair_is_drawn_from_the_common_types():
    pilot = simulate.label_randomly(attracted(1), {"T": 0.3, "M": 0.3, "rare": 0.001}, rng=0)
    tissue = simulate.pilot_tissue(pilot)
    pairs = {tissue.generate(rng=seed).truth["types"] for seed in range(60)}
    assert len(pairs) == 6
    assert set().union(*pairs) == {"T", "M", "other"}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"types": "AB"}, "types must be two"),
        ({"types": ("A", "A")}, "types must differ"),
        ({"types": ("A", "Z")}, "types='Z' is not known"),
        ({"min_cells": 2000}, "fewer than two types"),
        ({"types": ("A", "B"), "min_cells": 2000}, "min_cells=2000 cells of type 'A'"),
        ({"mix": "blend"}, "mix='blend'"),
        ({"question": "zone"}, "Did you mean 'zones'"),
    ],
)
def test_a_bad_pilot_tissue_is_explained(settings, message):
    with pytest.raises(ValueError, match=message):
        simulate.pilot_tissue(attracted(1), **settings)


def test_real_images_have_no_side_to_set():
    with pytest.raises(ValueError, match="side cannot be set"):
        simulate.pilot_tissue(attracted(1)).generate(side=300)
