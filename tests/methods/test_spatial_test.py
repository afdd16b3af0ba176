import functools

import numpy as np
import pandas as pd
import pytest
from helpers import assert_level

from ecotone import methods, simulate
from ecotone.validation.auditing.own_tests import reach_contrast

CONTRAST = functools.partial(reach_contrast, radius=20)


def pvalues(name, replicates, null="shift", **settings):
    cohorts = (simulate.scenario(name, side=400, rng=i, **settings) for i in range(replicates))
    options = {"null": null, "n_resamples": 39}
    return np.array([methods.spatial_test(c, CONTRAST, rng=0, **options).pvalue for c in cohorts])


@pytest.mark.parametrize(
    ("name", "n_patients"), [("clustered", 1), ("outline", 1), ("clustered", 3)]
)
def test_shifts_hold_their_level_and_have_power(name, n_patients):
    assert_level(pvalues(name, 100, n_patients=n_patients))
    assert np.mean(pvalues(name, 15, n_patients=n_patients, strength=0.6) <= 0.05) > 0.4


def test_shifts_hold_their_level_on_one_layered_image():
    assert_level(pvalues("layers", 300))


def test_random_labels_hold_only_without_clusters():
    assert_level(pvalues("random", 100, "labels"))
    assert np.mean(pvalues("clustered", 100, "labels") <= 0.05) > 0.13


class Mirror:
    """A null of one's own, with two equally likely arrangements."""

    def draws(self, image, rng):
        while True:
            yield image.with_marks(m=image.marks["m"] * rng.choice([-1, 1]))


def test_one_image_reports_the_statistic_itself_under_any_null():
    cells = simulate.scenario(rng=0)
    cells = cells.with_marks(m=np.full(len(cells), 3.0))
    result = methods.spatial_test(cells, lambda image: image.marks["m"][0], null=Mirror(), rng=0)
    assert (result.statistic, set(result.null_distribution)) == (3, {-3, 3})
    assert result.pvalue == (1 + np.sum(result.null_distribution == 3)) / 1000
    assert result.estimate == pytest.approx(3 - result.null_distribution.mean())
    assert (result.method, result.about) == ("Mirror", "images")


def test_patients_are_the_units_and_unusable_images_are_named():
    frame = simulate.scenario("clustered", strength=0.2, side=400, n_patients=4, rng=0).to_frame()
    frame = frame[(frame["patient"] != "P4") | (frame["cell_type"] != "B")]
    doubled = pd.concat([frame, frame.assign(sample=frame["sample"] + " again")])
    once, twice = (methods.spatial_test(each, CONTRAST, rng=0) for each in (frame, doubled))
    assert (once.pvalue, once.ci_low) == pytest.approx((twice.pvalue, twice.ci_low))
    assert (once.left_out, once.n_patients) == (("P4-1",), 3)


def test_a_statistic_that_cannot_vary_has_no_answer():
    result = methods.spatial_test(simulate.scenario(rng=0), lambda image: 1, n_resamples=9)
    assert np.isnan(result.pvalue)
    assert "varies" in result.reason


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"statistic": 3}, "must be a function"),
        ({"statistic": lambda image: image.x}, "must return one number"),
        ({"null": "shifts"}, "Did you mean 'shift'"),
        ({"null": methods.Shifts("a")}, "Did you mean 'A'"),
    ],
)
def test_bad_arguments_are_explained(options, message):
    with pytest.raises(ValueError, match=message):
        methods.spatial_test(simulate.scenario(rng=0), **{"statistic": CONTRAST, **options})
