"""Patterns of about 100,000 points. spatstat's Cox process needs R's RandomFields."""

from ecotone import simulate

WINDOW = (0, 0, 3536, 3536)
SETUP = "library(spatstat); w <- square(3536)"


def test_thomas(race, time_in_r):
    cells, _ = race(
        lambda: simulate.thomas(0.008, cluster_size=20, scale=20, window=WINDOW, rng=0),
        time_in_r(SETUP, "rThomas(0.0004, 20, 20, win=w)"),
        5,
        rounds=20,
    )
    assert 90_000 < len(cells) < 110_000


def test_log_gaussian_cox(race, time_in_r):
    # The same covariance, on the same 354 × 354 pixels.
    setup = f"{SETUP}; library(RandomFields); w <- as.mask(w, dimyx=354)"
    cells, _ = race(
        lambda: simulate.log_gaussian_cox(0.008, scale=50, window=WINDOW, rng=0),
        time_in_r(setup, "rLGCP('gauss', log(0.008) - 0.5, var=1, scale=50 * sqrt(2), win=w)"),
        5,
        rounds=20,
    )
    assert 85_000 < len(cells) < 115_000
