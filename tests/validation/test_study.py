import json
import math

import numba
import numpy as np
import pandas as pd
import pytest
from scipy import stats

from ecotone.validation import Study, replay, run_study


def sample(rng, shift=0, n=10):
    return rng.normal(shift, size=n)


def t_test(data, rng):
    return stats.ttest_1samp(data, 0)


def noisy(data, rng):
    return {"pvalue": rng.random(), "first": data[0]}


def test_power_matches_the_noncentral_t():
    summary = run_study(sample, {"t": t_test}, grid={"shift": [0, 0.8]}, replicates=2000).summary()
    law, critical = stats.nct(9, np.array([0, 0.8]) * np.sqrt(10)), stats.t(9).isf(0.025)
    exact = law.sf(critical) + law.cdf(-critical)
    assert (abs(summary["rejection_rate"] - exact) < 4 * summary["mcse"]).all()
    row = summary.iloc[1]
    wilson = stats.binomtest(round(row["rejection_rate"] * 2000), 2000).proportion_ci(
        method="wilson"
    )
    assert (row["ci_low"], row["ci_high"]) == pytest.approx(tuple(wilson))


def test_a_replicate_depends_only_on_seed_condition_and_number():
    small = run_study(sample, {"m": noisy}, grid={"shift": [1], "n": [5]}, replicates=8, seed=3)
    large = run_study(
        lambda rng, **condition: sample(rng, **condition),
        {"other": lambda data, rng: rng.random(), "m": noisy},
        grid={"n": np.array([4, 5]), "shift": [0.5, 1.0]},
        replicates=12,
        seed=3,
        n_jobs=2,
    )
    rows = large.replicates.query("shift == 1 and n == 5 and method == 'm' and replicate < 8")
    columns = ["replicate", "pvalue", "first"]
    assert np.array_equal(rows[columns], small.replicates[columns])
    assert replay(sample, {"shift": 1, "n": 5}, 7, seed=3)[0] == small.replicates["first"][7]
    assert large.replicates["first"].nunique() == 4 * 12
    assert replay(sample, {"shift": 1, "n": 5}, 7, seed=4)[0] != small.replicates["first"][7]


def test_an_analysis_cannot_change_what_the_next_sees():
    def vandal(data, rng):
        data[:] = 0
        return 0.5

    alone = run_study(sample, {"m": noisy}, replicates=5).replicates
    after = run_study(sample, {"vandal": vandal, "m": noisy}, replicates=5).replicates
    assert after["first"].dropna().tolist() == alone["first"].tolist()


def test_workers_share_the_threads():
    def count(data, rng):
        return {"threads": numba.get_num_threads()}

    study = run_study(sample, {"count": count}, replicates=4, n_jobs=2)
    assert study.replicates["threads"].max() <= max(1, numba.config.NUMBA_DEFAULT_NUM_THREADS // 2)


def test_failures_are_kept_apart():
    def fragile(data, rng):
        if data[0] > 0.5:
            raise ZeroDivisionError("no cells")
        return math.nan if data[0] < -0.5 else 0.01

    study = run_study(sample, {"fragile": fragile, "m": noisy}, replicates=60)
    first = study.replicates["first"].dropna()
    errors = study.replicates["error"].value_counts().to_dict()
    assert errors == {
        "ZeroDivisionError: no cells": (first > 0.5).sum(),
        "The pvalue is nan.": (first < -0.5).sum(),
    }
    row = study.summary().iloc[0]
    assert (row["n"], row["n_failed"], row["rejection_rate"]) == (
        60 - sum(errors.values()),
        sum(errors.values()),
        1,
    )


@pytest.mark.parametrize(
    ("result", "message"),
    [
        (1.5, "outside 0 to 1"),
        (None, "not a number"),
        (True, "decision"),
        ({"p_value": 0.5}, "Name it 'pvalue'"),
        ({"detected": math.nan}, "detected is nan"),
        ({"method": 1}, "column"),
    ],
)
def test_nonsense_results_are_failures(result, message):
    study = run_study(sample, {"m": lambda data, rng: result}, replicates=2)
    assert message in study.replicates["error"][0]
    assert study.summary()["rejection_rate"].isna().all()


def test_a_failed_simulation_fails_every_analysis():
    study = run_study(sample, {"a": noisy, "b": noisy}, grid={"n": [-1, 3]}, replicates=2)
    assert study.summary()["n_failed"].tolist() == [2, 2, 0, 0]
    assert study.replicates["error"][0].startswith("In generate, ValueError")


def test_p_equal_to_alpha_rejects():
    study = run_study(
        sample,
        {"a": lambda d, rng: 1 / 20, "b": lambda d, rng: np.float32(1) / np.float32(20)},
        replicates=3,
    )
    assert study.summary(alpha=0.05)["rejection_rate"].tolist() == [1, 1]


def test_estimates_against_closed_forms():
    def biased(data, rng):
        return {"estimate": data.mean() + 0.25, "se": 0.25}

    study = run_study(sample, {"m": biased}, grid={"shift": [2], "n": [16]}, replicates=4000)
    row = study.summary(truth="shift").iloc[0]
    exact = {
        "bias": (0.25, 0.25 / 4000**0.5),
        "empirical_se": (0.25, 0.25 / 8000**0.5),
        "rmse": (0.125**0.5, 0.0625 * 6**0.5 / 4000**0.5 / (2 * 0.125**0.5)),
        "coverage": (0.8299, (0.8299 * 0.1701 / 4000) ** 0.5),
    }
    for name, (value, error) in exact.items():
        assert row[name] == pytest.approx(value, abs=4 * error)
        assert row[f"{name}_mcse"] == pytest.approx(error, rel=0.1)
    assert (row["model_se"], row["n"], row["grid_n"]) == (0.25, 4000, 16)
    assert study.summary(truth=lambda shift, n: shift)["bias"][0] == row["bias"]


def test_a_stored_study_opens_whole(tmp_path):
    grid = {"shift": [0, 0.5], "mixed": [None, "NA", 3, (1, 2)], "flag": [True]}
    analyses = {"m": noisy, "broken": lambda data, rng: 1 / 0}
    study = run_study(
        lambda rng, shift, **_: sample(rng, shift), analyses, grid=grid, replicates=3, out=tmp_path
    )
    stored = Study.load(tmp_path)
    pd.testing.assert_frame_equal(stored.replicates, study.replicates)
    pd.testing.assert_frame_equal(stored.summary(), study.summary())
    assert (
        pd.read_parquet(tmp_path / "replicates.parquet")["shift"].tolist() == [0] * 24 + [0.5] * 24
    )
    manifest = json.loads((tmp_path / "manifest.json").read_text())
    assert (manifest["format_version"], manifest["versions"]["numpy"]) == (1, np.__version__)
    with pytest.raises(ValueError, match="already holds a study"):
        study.save(tmp_path)
    study.save(tmp_path / "copy")
    pd.testing.assert_frame_equal(Study.load(tmp_path / "copy").replicates, study.replicates)
    (tmp_path / "manifest.json").write_text(json.dumps({**manifest, "format_version": 99}))
    with pytest.raises(ValueError, match="Upgrade ecotone"):
        Study.load(tmp_path)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"grid": {"shift": [1, 1.0]}}, "twice"),
        ({"grid": {"shift": []}}, "is empty"),
        ({"grid": {"rng": [1]}}, "cannot use the name"),
        ({"grid": {"shift": [object()]}}, "neither seed"),
        ({"grid": [{"a": 1}, {"b": 1}]}, "same names"),
        ({"replicates": 0}, "replicates must be"),
        ({"seed": -1}, "seed must be"),
        ({"n_jobs": 0}, "n_jobs must be"),
    ],
)
def test_bad_studies_are_explained(options, message):
    with pytest.raises(ValueError, match=message):
        run_study(sample, {"m": noisy}, **options)


def test_a_method_that_never_answers_is_pointed_out():
    with pytest.warns(UserWarning, match="Every replicate of m failed.*argument 'strenght'"):
        run_study(lambda rng, strength=0: 0, {"m": lambda _, rng: 1.0}, grid={"strenght": [0]})
