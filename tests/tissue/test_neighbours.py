import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from scipy.spatial.distance import cdist

from ecotone import simulate
from ecotone.tissue.spatial import mask
from ecotone.tissue.spatial.neighbours import (
    check_work,
    count_neighbours,
    index_points,
    list_neighbours,
)
from ecotone.tissue.spatial.spacing import cell_spacing
from ecotone.validation.strategies import cell_tables, seeds

radii = st.sampled_from([0.5, 5.0, 12.3, 25.0, 1e4])


@given(cell_tables(min_cells=1), cell_tables(min_cells=1), radii, radii)
def test_the_search_equals_brute_force(points, queries, built_for, radius):
    index = index_points(points["x"].to_numpy(), points["y"].to_numpy(), built_for)
    x, y = queries["x"].to_numpy() - 20, queries["y"].to_numpy() - 20
    starts, places = list_neighbours(index, x, y, radius)
    near = cdist(np.column_stack([x, y]), points[["x", "y"]]) <= radius
    for i, row in enumerate(near):
        assert sorted(index.order[places[starts[i] : starts[i + 1]]]) == list(np.flatnonzero(row))


@pytest.mark.parametrize(("unit", "origin"), [(1, 0), (0.1, 0), (1e-3, 7.7), (1.1, 1e6)])
def test_pairs_at_exactly_the_radius_survive_rounding(unit, origin):
    x, y = origin + unit * np.mgrid[:300, :300].reshape(2, -1).astype(float)
    counts = count_neighbours(index_points(x, y, unit), x, y, float(unit))
    assert (counts.sum() - len(x)) / 2 == 179_400


def test_a_radius_in_the_wrong_unit_is_refused():
    x, y = np.random.default_rng(0).random((2, 300_000))
    with pytest.raises(ValueError, match=r"radius=20 gives about 9e\+10 pairs"):
        check_work(index_points(x, y, 20.0), 20.0)


@given(seeds, st.sampled_from([0.0, 1.0, 2.3, 5.0, 60.0]))
def test_dilation_equals_a_distance_transform(seed, radius):
    image = np.random.default_rng(seed).random((23, 41)) < 0.02
    image[0, 0] = True
    assert np.array_equal(
        mask._dilate(image, radius), ndimage.distance_transform_edt(~image) <= radius
    )


@pytest.mark.parametrize("diameter", [1e-6, 8])
def test_spacing_ignores_holes_and_repeated_positions(diameter):
    outline = simulate.ragged_window((0, 0, 1500, 1500), rng=1)
    cells = simulate.packed(0.007, diameter=diameter, window=outline, rng=1)
    for copies in (1, 30):
        index = index_points(np.tile(cells.x, copies), np.tile(cells.y, copies), 20.0)
        assert cell_spacing(index) == pytest.approx(0.007**-0.5, rel=0.1)
