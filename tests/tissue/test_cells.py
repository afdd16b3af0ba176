import copy
import dataclasses
import pickle

import anndata
import numpy as np
import pandas as pd
import pytest
import shapely
from helpers import table
from hypothesis import given

from ecotone import simulate
from ecotone.tissue import Cells, EstimatedWindow, as_cells, as_window
from ecotone.validation.strategies import cell_tables

SMALL = table([3.0, 1, 2, 9], [1.0, 5, 2, 7], "BABC", sample=[2, 1, 2, 1], cd8=[0.1, 0.2, 0.3, 0.4])
HOLED = shapely.box(0, 0, 10, 10).difference(shapely.box(4, 4, 6, 6))


@given(cell_tables())
def test_a_table_comes_back_in_its_own_order(frame):
    pd.testing.assert_frame_equal(Cells.from_frame(frame).to_frame(), frame)


def test_cells_are_immutable_and_share_nothing_with_the_input():
    frame = SMALL.copy()
    cells = Cells.from_frame(frame)
    frame.loc[0, ["x", "cd8"]] = 99
    assert (cells.x[0], cells.marks["cd8"][0]) == (3, 0.1)
    for each in (cells, pickle.loads(pickle.dumps(cells)), copy.deepcopy(cells)):
        with pytest.raises(ValueError, match="read-only"):
            each.x[0] = 0
        with pytest.raises(dataclasses.FrozenInstanceError):
            each.x = None
        with pytest.raises(TypeError):
            each.marks["new"] = each.x


def test_subsetting_keeps_the_estimated_window():
    cells = simulate.poisson(0.004, rng=0).to_frame().pipe(Cells.from_frame)
    assert cells.subset(cells.x < 100).window.area == cells.window.area > 600_000


def test_windows_one_for_each_sample():
    cells = Cells.from_frame(SMALL, window={1: HOLED, "2": (1, 1, 3, 2)})
    assert (cells.windows[1].area, cells.windows[2].area) == (96, 2)
    assert cells.image(1).to_frame()["x"].tolist() == [1, 9]


@pytest.mark.parametrize("window", [(0, 0, 10, 10), HOLED, [(0, 0), (10, 0), (10, 10), (0, 10)]])
def test_windows_are_closed(window):
    inside = as_window(window).contains(np.array([0, 10, 4, 10.001]), np.array([0, 3, 5, 3.0]))
    assert inside.tolist() == [True, True, True, False]


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (SMALL, {"x": "X"}, "x='X' is not a column. Did you mean 'x'"),
        (SMALL.assign(y=[1, np.nan, np.inf, 2]), {}, "'y' must hold finite numbers, but rows 1, 2"),
        (SMALL.assign(x=["1", "two", "3", "4"]), {}, "hold 'two'"),
        (SMALL.assign(sample=["a", None, "a", "a"]), {}, "'sample' is missing in rows 1"),
        (SMALL, {"window": (0, 0, 5, 5)}, "1 cells of sample 1 lie outside"),
        (SMALL, {"window": (0, 10, 0, 10)}, "has no area"),
        (SMALL, {"window": [(0, 0), (9, 9), (9, 0), (0, 9)]}, "not a valid polygon"),
        (SMALL, {"window": "big"}, "window must be"),
        (SMALL, {"window": {1: HOLED}}, "no entry for the samples 2"),
        (SMALL.assign(patient=list("pqrs")), {}, "several values of patient"),
        (pd.concat([SMALL, SMALL["x"]], axis=1), {}, "more than one column named 'x'"),
    ],
)
def test_bad_tables_are_explained(frame, options, message):
    with pytest.raises(ValueError, match=message):
        Cells.from_frame(frame, **options)


def test_untyped_cells_stay_in_the_tissue():
    cells = Cells.from_frame(SMALL.assign(cell_type=["A", None, np.nan, "A"]))
    assert cells.to_frame()["cell_type"].tolist() == ["A", "unlabelled", "unlabelled", "A"]


def test_patients_are_never_pooled_into_one_image():
    assert Cells.from_frame(SMALL.rename(columns={"sample": "patient"})).samples == (1, 2)
    assert Cells.from_frame(SMALL, patient={1: "p", 2: "p"}).samples_by_patient == {"p": [0, 1]}


def test_anndata_gives_the_same_cells():
    obs = SMALL.drop(columns=["x", "y"]).astype({"cell_type": "category"}).set_axis(list("wxyz"))
    adata = anndata.AnnData(obs=obs, obsm={"spatial": SMALL[["x", "y"]].to_numpy(np.float32)})
    pd.testing.assert_frame_equal(as_cells(adata).to_frame(), SMALL.set_axis(adata.obs_names))


@pytest.mark.parametrize("seed", range(3))
def test_the_estimated_window_finds_outline_and_holes(seed):
    true = simulate.ragged_window((0, 0, 1500, 1500), rng=seed)
    cells = simulate.poisson(0.008, window=true, rng=seed)
    estimated = EstimatedWindow(cells.x, cells.y)
    assert estimated.polygon.is_valid
    assert estimated.area == pytest.approx(true.area, rel=0.02)
    assert estimated.polygon.symmetric_difference(true.polygon).area < 0.04 * true.area


@given(cell_tables(min_cells=4, max_samples=1))
def test_the_estimated_window_holds_every_cell_in_any_unit(frame):
    x, y = frame["x"].to_numpy(), frame["y"].to_numpy()
    window = EstimatedWindow(x, y)
    assert window.contains(x, y).all()
    assert EstimatedWindow(1000 * x + 1e6, 1000 * y).area == pytest.approx(1e6 * window.area)


@pytest.mark.parametrize("far", [9e3, 1e5, 1e8])
def test_a_stray_cell_does_not_stretch_the_window(far):
    cells = simulate.poisson(0.005, rng=0)
    window = EstimatedWindow(np.append(cells.x, far), np.append(cells.y, far))
    assert window.area == pytest.approx(800**2, rel=0.02)
    assert window.contains(np.append(cells.x, far), np.append(cells.y, far)).all()
