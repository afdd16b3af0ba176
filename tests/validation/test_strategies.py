"""The public strategies, each on a statistic with an independent answer."""

import numpy as np
import pytest
import shapely
from hypothesis import given
from lifelines.statistics import multivariate_logrank_test
from scipy import stats

from ecotone import methods, simulate
from ecotone.methods.inference.multiplicity import benjamini_hochberg
from ecotone.tissue import Cells
from ecotone.validation import strategies


@given(strategies.cells())
def test_cells_survive_a_table(cells):
    assert Cells.from_frame(cells.to_frame()).to_frame().equals(cells.to_frame())


@given(strategies.windows(), strategies.seeds)
def test_points_fill_any_window(window, seed):
    cells = simulate.poisson(400 / window.area, window=window, rng=seed)
    assert shapely.intersects_xy(window.polygon, cells.x, cells.y).all()
    assert 300 < len(cells) < 500


@given(strategies.simplex_data())
def test_unmixing_recovers_the_weights(data):
    points, corners, weights = data
    np.testing.assert_allclose(methods.unmix(points, corners), weights, atol=1e-9)


@given(strategies.pvalue_families())
def test_q_values(pvalues):
    np.testing.assert_allclose(benjamini_hochberg(pvalues), stats.false_discovery_control(pvalues))
    qvalues = methods.strimmer_fdr(pvalues).qvalues[np.argsort(pvalues)]
    assert np.all(np.diff(qvalues) >= -1e-12)
    assert np.all((qvalues >= np.sort(pvalues) - 1e-12) & (qvalues <= 1))


@given(strategies.survival_data())
def test_log_rank_against_lifelines(table):
    ours = methods.logrank_test(table["time"], table["event"], table["group"], method="published")
    theirs = multivariate_logrank_test(table["time"], table["group"], table["event"])
    assert ours.statistic == pytest.approx(theirs.test_statistic, abs=1e-9)
