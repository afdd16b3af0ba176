"""Series are matched by label, and groups are what their labels declare."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from ecotone import methods, plot, simulate
from ecotone.tissue import Cells

PEOPLE = [f"P{number}" for number in range(1, 13)]
TIME = pd.Series(np.arange(1.0, 13), PEOPLE)
EVENT = pd.Series(1, PEOPLE)
GROUP = pd.Series(["high"] * 6 + ["low"] * 6, PEOPLE)


def test_series_in_another_order():
    shuffled = GROUP.sort_index()
    test = methods.logrank_test(TIME, EVENT, shuffled, method="published")
    assert test.pvalue == pytest.approx(0.000506, abs=1e-6)
    assert methods.spearman(TIME, TIME.sort_index()).statistic == 1
    values = pd.DataFrame({"one": TIME, "other": TIME**2})
    assert np.array_equal(methods.combat(values, shuffled), methods.combat(values, list(GROUP)))
    assert methods.rank_markers(values, shuffled).equals(methods.rank_markers(values, list(GROUP)))
    ax = plot.kaplan_meier(TIME, EVENT, shuffled, ax=Figure().add_subplot())
    assert [text.get_text() for text in ax.texts[1:3]] == ["6", "5"]  # of "high", at 0 and 2


@pytest.mark.parametrize(
    "call",
    [
        lambda other: methods.logrank_test(TIME, EVENT, other),
        lambda other: methods.logrank_test(TIME, EVENT, GROUP, strata=other),
        lambda other: methods.spearman(TIME, other == "high"),
        lambda other: methods.combat(TIME.to_frame(), other),
        lambda other: plot.kaplan_meier(TIME, EVENT, other),
    ],
)
def test_other_ids_altogether_are_refused(call):
    with pytest.raises(ValueError, match="labelled differently"):
        call(GROUP.add_prefix("Q"))


def test_results_from_sorted_cells_find_their_rows():
    frame = simulate.scenario("clustered", side=300, rng=0).to_frame()
    ordered = frame.sort_values("y")
    cells = Cells.from_frame(ordered)
    niches = methods.profile_niches(cells, radius=40, n_niches=3, rng=0)
    expected = methods.contacts(ordered, niches.to_numpy())
    for each in (ordered, frame, cells, cells.to_frame()):
        assert methods.contacts(each, niches).equals(expected)
    assert np.array_equal(cells.with_marks(up=ordered["y"][::-1]).marks["up"], cells.y)
    with pytest.raises(ValueError, match="by label or by position"):
        cells.subset(frame["x"] < 100)


def test_times_tied_but_for_rounding():
    end = np.array([61.2, 46.4, 74.0, 41.2, 67.3, 54.9, 84.5, 33.1])
    entry = np.array([60.1, 45.3, 71.7, 38.9, 66.2, 52.6, 80.8, 29.4])
    for unit in (1, 365.25, 1e-9):
        test = methods.logrank_test(unit * (end - entry), np.ones(8), np.arange(8) // 4)
        assert test.statistic == pytest.approx(1.886762, abs=1e-6)


def test_a_declared_order_sets_the_sign():
    levels = pd.CategoricalDtype(["Low", "High"], ordered=True)
    group = GROUP.str.capitalize().astype(levels)
    test = methods.logrank_test(TIME, EVENT, group)
    assert (test.estimate, test.groups) == (pytest.approx(3.0858, abs=1e-4), ("Low", "High"))
    assert str(test).startswith("The hazard of High is 21.9 times that of Low")
    assert methods.logrank_test(TIME, EVENT, group, trend=True).estimate > 0
    assert methods.logrank_test(TIME, EVENT, group.to_frame()).estimate[0] > 0
    assert methods.compare_groups(TIME, group)["estimate"][0] == pytest.approx(6)


def test_spellings_of_a_group_are_one_group():
    group = GROUP.mask(GROUP.index == "P2", "High ")
    with pytest.warns(UserWarning, match="only in case or spaces"):
        assert methods.logrank_test(TIME, EVENT, group).groups == ("high", "low")
    with pytest.warns(UserWarning, match="only in case or spaces"):
        assert methods.compare_groups(TIME, group)["n_patients"][0] == 12
    assert methods.logrank_test(TIME, EVENT, ["AA", "Aa", "aa"] * 4).df == 2
