import numpy as np
import pytest
from scipy.spatial import KDTree

from ecotone import methods, simulate
from ecotone.methods.pair_correlation.boundary import disc_areas
from ecotone.simulate.tumour.model import Tumour
from ecotone.simulate.tumour.state import draw_vessels
from ecotone.tissue import read_cells

SETUP = (
    "library(spatstat); r <- seq(0, 50, 1); X <- runifpoint(1e5, square(3536));"
    "marks(X) <- factor(sample(c('A', 'B'), 1e5, TRUE))"
)
RADII = np.arange(51.0)


@pytest.fixture(scope="module")
def points():
    sites = simulate.poisson(0.008, window=(0, 0, 3536, 3536), rng=0)
    return simulate.label_randomly(sites, {"A": 0.5, "B": 0.5}, rng=1)


def test_cross_k(race, time_in_r, points):
    seconds = time_in_r(SETUP, "Kcross(X, 'A', 'B', r=r, correction='isotropic')")
    curve, _ = race(lambda: methods.cross_k(points, "A", "B", radii=RADII), seconds, 10, 10)
    assert curve.values[-1] == pytest.approx(np.pi * 50**2, rel=0.01)


def test_envelope_of_relabellings(race, time_in_r, points):
    call = (
        "envelope(X, Kcross, i='A', j='B', r=r, correction='isotropic', nsim=99, "
        "simulate=expression(rlabel(X)), verbose=FALSE)"
    )
    options = {"radii": RADII, "method": "labels", "n_resamples": 99, "rng": 0}
    result, _ = race(
        lambda: methods.envelope_test(points, "A", "B", **options), time_in_r(SETUP, call, 1), 50
    )
    assert result.lower[-1] < np.pi * 50**2 * 1.01


def test_signature(race, data_folder):
    path = data_folder / "bull" / "ID-11_time-500_From2ParamSweep_Data.csv"
    cells = read_cells(
        path, x="points_x", y="points_y", cell_type="celltypes", window=(0, 0, 50, 50)
    )
    positions, edges = np.column_stack([cells.x, cells.y]), np.arange(201) / 10

    def plain(a, b, weights):
        """KD-tree and NumPy. It borrows ecotone's compiled areas, which only makes it faster."""
        centres, others = positions[cells.is_type(a)], positions[cells.is_type(b)]
        pairs = KDTree(centres).sparse_distance_matrix(KDTree(others), 20, output_type="ndarray")
        rows, discs = disc_areas(cells.window, *centres.T.copy(), edges)
        inverse = 1 / (discs[rows, 10:] - discs[rows, :-10])
        rings = (10 * pairs["v"]).astype(int)[:, None] - np.arange(10)
        valid = (rings >= 0) & (rings < 191)
        terms = inverse[pairs["i"][:, None], rings.clip(0, 190)][valid]
        sums = np.bincount((pairs["j"][:, None] * 191 + rings)[valid], terms, len(others) * 191)
        totals = weights.sum(axis=0)
        values = (
            sums.reshape(-1, 191).T
            @ weights
            * 2500
            / len(centres)
            / np.where(totals, totals, np.nan)
        )
        return np.nan_to_num(values, nan=1).ravel()

    def theirs():
        marks = cells.marks["phenotypes"][cells.is_type("Macrophage")]
        weights = np.maximum(1 - np.abs(marks[:, None] - np.arange(101) / 100) / 0.2, 0)
        surfaces = [plain(a, "Macrophage", weights) for a in ("Vessel", "Tumour")]
        return np.concatenate(
            [*surfaces, plain("Vessel", "Tumour", np.ones((cells.is_type("Tumour").sum(), 1)))]
        )

    ours, expected = race(
        lambda: methods.pcf_signature(cells, mark="phenotypes"), theirs, 3, 20, 10
    )
    np.testing.assert_allclose(ours, expected, atol=1e-9)


@pytest.mark.parametrize("tree", ["built each step", "already built"])
def test_400_steps_of_the_tumour_model(race, tree):
    """Ten hours of a grown tumour, with its fields, births and deaths."""
    given, rng = simulate.TumourParameters(), np.random.default_rng(0)
    tumour, hours = Tumour(given, draw_vessels(given, rng), True, rng), iter(range(410, 1000, 10))
    snapshot = tumour.run_until(400)
    positions = np.column_stack([snapshot.x, snapshot.y])
    built = KDTree(positions)

    def theirs():
        for _ in range(400):
            (built if tree == "already built" else KDTree(positions)).query_pairs(
                1.5, output_type="ndarray"
            )

    cells, _ = race(lambda: tumour.run_until(next(hours)), theirs, 10)
    assert 5400 < len(cells) < 5900
