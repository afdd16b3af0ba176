"""The catalogue's conventions, and its claims checked by brute force."""

import hashlib
import pickle

import numpy as np
import pandas as pd
import pytest
from folds import images_of, points, pooled_fold
from helpers import assert_mean
from scipy.spatial import KDTree

from ecotone import simulate
from ecotone.simulate import CATALOGUE

MARKS = {"zones": {"zone"}, "marks": {"mark"}, "ligand-receptor": {"ligand", "receptor"}}
# The digests of release 0.1.0.
RELEASED = {
    "random": "0bd8accfef59",
    "clustered": "4681db24d03d",
    "packed": "a83609343572",
    "outline": "dbd7d8203934",
    "clustered outline": "ef3abcab1140",
    "varying density": "c7efd807740e",
    "niche": "2f6292dfc34b",
    "clustered niche": "0de9846b69a3",
}


def nulls(question):
    return [name for name, tissue in CATALOGUE.items() if question in tissue.null_for]


def digest(cells):
    """Positions are rounded, since the last bit of a sine differs between processors."""
    values = np.column_stack([np.rint(100 * points(cells)), cells.type_codes, cells.sample_codes])
    return hashlib.sha256(values.astype("<i8").tobytes()).hexdigest()[:12]


@pytest.mark.parametrize("name", RELEASED)
def test_a_released_tissue_keeps_its_seeded_output(name):
    cells = simulate.scenario(name, strength=0.2, n_patients=2, patient_sd=0.2, rng=0)
    assert digest(cells) == RELEASED[name]


@pytest.mark.parametrize("name", CATALOGUE)
def test_every_tissue_keeps_the_conventions(name):
    tissue = CATALOGUE[name]
    design = {"n_patients": 3, "images_per_patient": 2, "side": 300, "strength": 0.2, "rng": 0}
    if name == "two types":  # recruited cells swap places with a third type
        design["strength"] = 0
    cells = tissue.generate(**design)
    n_images = np.array([len(own) for own in cells.samples_by_patient.values()])
    assert list(n_images % 2 + 2 if name == "unequal images" else n_images) == [2, 2, 2]
    assert (cells.truth["name"], cells.unit, tissue.name) == (name, "µm", name)
    assert tissue.null_for <= {tissue.question}
    assert simulate.TISSUES[name] == tissue.description
    assert MARKS.get(tissue.question, set()) <= set(cells.marks)
    if tissue.question != "niches":
        assert "A" in cells.types
    for again in (
        simulate.scenario(name, **design),
        pickle.loads(pickle.dumps(tissue)).generate(**design),
    ):
        pd.testing.assert_frame_equal(again.to_frame(), cells.to_frame())
    assert digest(simulate.scenario(name, rng=1)) == digest(tissue.generate(rng=1))


@pytest.mark.parametrize("name", [*RELEASED, "independent gradients"])
def test_a_tenth_of_the_cells_are_of_each_type(name):
    cells = simulate.scenario(name, n_patients=30, rng=0)
    assert [cells.is_type(each).mean() for each in "AB"] == pytest.approx([0.1, 0.1], abs=0.025)


@pytest.mark.parametrize("n", [60, pytest.param(2000, marks=pytest.mark.calibration)])
@pytest.mark.parametrize("name", nulls("colocalisation"))
def test_the_fold_of_a_null_is_one(name, n):
    tissue = CATALOGUE[name]
    fold, error = pooled_fold(images_of(tissue, n), **tissue.keywords)
    assert abs(fold - 1) <= 4 * error


@pytest.mark.parametrize("name", ["niche", "clustered niche", "tumour nests", "shared vessels"])
def test_a_null_with_keywords_needs_them(name):
    fold, error = pooled_fold(images_of(CATALOGUE[name], 60))
    assert fold - 1 > 4 * error


@pytest.mark.parametrize(
    ("name", "sign", "n"),
    [
        ("packed", -1, 60),
        ("avoidance", -1, 20),
        ("unequal sizes", 1, 200),
        ("weak core", 1, 1500),
        ("deconvolved spots", 1, 20),
        ("grid", 1, 20),
        ("shared clusters", 1, 20),
        ("correlated patches", 1, 20),
    ],
)
def test_a_tissue_with_an_effect_is_no_null(name, sign, n):
    assert not CATALOGUE[name].null_for
    fold, error = pooled_fold(images_of(CATALOGUE[name], n))
    assert sign * (fold - 1) > 4 * error


def test_correlated_patches_have_one_fold_at_any_abundance():
    tissue = CATALOGUE["correlated patches"]
    rare, common = (pooled_fold(images_of(tissue, 100, share=s, side=500)) for s in (0.1, 0.2))
    assert abs(rare[0] - common[0]) <= 4 * np.hypot(rare[1], common[1])


def excess_in_core(image):
    core = image.marks["zone"] == "core"
    return np.sum((core - core.mean()) * image.is_type("A"))


def excess_near_a(image):
    is_b = image.is_type("B")
    distance = KDTree(points(image)[image.is_type("A")]).query(points(image)[is_b])[0]
    mark = image.marks["mark"][is_b]
    assert np.all((mark >= 0) & (mark <= 1))
    return np.sum((mark - mark.mean()) * (distance < 20)) if is_b.any() else 0.0


def coupling(image):
    """The genes' covariance over neighbouring pairs, given the depth."""
    depth = image.marks.get("total_counts", 1)
    ligand, receptor = (image.marks[gene] / depth for gene in ("ligand", "receptor"))
    senders, receivers = (np.flatnonzero(image.is_type(name)) for name in "AB")
    trees = [KDTree(points(image)[rows]) for rows in (senders, receivers)]
    pairs = trees[0].sparse_distance_matrix(trees[1], 20, output_type="ndarray")
    sent = ligand[senders[pairs["i"]]] - ligand.mean()
    return np.sum(sent * (receptor[receivers[pairs["j"]]] - receptor.mean()))


EFFECTS = {"zones": excess_in_core, "marks": excess_near_a, "ligand-receptor": coupling}


@pytest.mark.parametrize("name", [name for question in EFFECTS for name in nulls(question)])
def test_an_effect_is_zero_until_it_is_planted(name):
    tissue = CATALOGUE[name]
    null, planted = (
        np.array([EFFECTS[tissue.question](i) for i in images_of(tissue, 40, strength=strength)])
        for strength in (0, 1.5)
    )
    assert_mean(null, 0)
    assert np.mean(planted > null) > 0.7


def test_strength_sets_the_enrichment_of_a_zone():
    cells = CATALOGUE["zones: random"].generate(n_patients=100, strength=1, rng=0)
    core = cells.marks["zone"] == "core"
    inside, outside = (np.mean(cells.is_type("A")[where]) for where in (core, ~core))
    assert inside / (1 - inside) / (outside / (1 - outside)) == pytest.approx(2, rel=0.06)


def test_strength_makes_the_types_of_a_niche_vary_together():
    def correlation(strength):
        cells = CATALOGUE["niches: random"].generate(n_patients=5, strength=strength, rng=0)
        squares = (64 * cells.sample_codes + 8 * (cells.x // 100) + cells.y // 100).astype(int)
        return np.corrcoef([np.bincount(squares, cells.is_type(name)) for name in "ABC"])[0]

    assert correlation(0)[1:] == pytest.approx([0, 0], abs=4 / np.sqrt(320))
    _, partner, stranger = correlation(1)
    assert stranger < 0 < 0.3 < partner


def test_a_patients_images_share_their_abundance():
    cells = CATALOGUE["patient differences"].generate(n_patients=40, images_per_patient=2, rng=0)
    counts = [np.bincount(cells.sample_codes, cells.is_type(name)) for name in "AB"]
    assert np.corrcoef(counts[0][::2], counts[1][1::2])[0, 1] > 0.9


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("tumour nests", {"share": 0.1}, "share and patient_sd cannot be set"),
        ("niches: random", {"patient_sd": 1}, "share and patient_sd cannot be set"),
        ("niches: random", {"strength": 2}, "strength must be between 0 and 1"),
        ("zones: random", {"strength": -1}, "strength must be at least 0"),
        ("random", {"side": 0}, "side must be greater than 0"),
        ("random", {"n_patients": 0}, "n_patients must be"),
    ],
)
def test_bad_settings_of_a_tissue_are_explained(name, settings, message):
    with pytest.raises(ValueError, match=message):
        simulate.scenario(name, **settings)
