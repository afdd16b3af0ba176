from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from ecotone.methods import spearman, strimmer_fdr
from ecotone.validation.strategies import seeds

FDRTOOL = pd.read_csv(Path(__file__).parents[1] / "references" / "fdrtool.csv")


@given(seeds, st.integers(12, 60), st.booleans(), st.booleans())
def test_spearman_equals_scipy(threads, seed, n, tied, gaps):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(n, 5)).round(0 if tied else 9) + np.arange(n)[:, None] // 9
    values[rng.random(values.shape) < 0.1 * gaps] = np.nan
    with threads(2):
        result = spearman(values[:, :3], pd.DataFrame(values[:, 3:]).convert_dtypes())
    for i, j in np.ndindex(3, 2):
        expected = stats.spearmanr(values[:, i], values[:, 3 + j], nan_policy="omit")
        assert (result.statistic[i, j], result.pvalue[i, j]) == pytest.approx(tuple(expected))


def test_spearman_shapes_and_degenerate_columns():
    assert spearman([1, 2, 3], [1, 4, 9]).statistic == 1
    assert 0 < spearman([1, 2, 3], [1, 4, 9]).pvalue < 1e-300
    result = spearman([1, 2, 3], [[5, np.nan, 1], [5, np.nan, 0], [5, np.nan, np.nan]])
    np.testing.assert_array_equal(result.statistic, [np.nan, np.nan, -1])
    assert np.isnan(result.pvalue).all()
    with pytest.raises(ValueError, match="same rows"):
        spearman([1, 2], [1, 2, 3])


@pytest.mark.parametrize("family", FDRTOOL["family"].unique())
def test_published_equals_fdrtool(family):
    rows = FDRTOOL[FDRTOOL["family"] == family]
    n, signal, digits = rows[["n", "signal", "digits"]].iloc[0]
    i = np.arange(1, int(n) + 1)
    u = i * i * (7919 + 2 * family) % 1000003 * 618034 % 1000003 / 1000003
    p = np.where(i <= signal * n, u * u * u * u * u * u, u)
    result = strimmer_fdr(np.sort(np.floor(p * 10**digits) / 10**digits), method="published")
    assert result.null_share == pytest.approx(rows["null_share"].iloc[0], abs=1e-6)
    # fdrtool gives NaN for 0 / 0, at a p-value of 0.
    np.testing.assert_allclose(result.qvalues[rows["rank"] - 1], rows["q"].fillna(0), atol=1e-6)
    np.testing.assert_allclose(result.local_fdr[rows["rank"] - 1], rows["local"], atol=1e-6)


def test_a_small_family_is_not_fitted():
    p = np.arange(1, 6) / 1000
    np.testing.assert_allclose(strimmer_fdr(p).qvalues, 0.005)
    assert strimmer_fdr(p).null_share == 1
    np.testing.assert_array_equal(strimmer_fdr(p, method="published").qvalues, 0)


@given(seeds, st.sampled_from([1, 2, 30, 199, 200, 900]), st.sampled_from([0, 1, 3, 17]))
def test_q_values_rise_with_p_and_never_fall_below_it(seed, n, digits):
    p = (np.random.default_rng(seed).random(n) ** 3).round(digits)
    result = strimmer_fdr(np.append(p, np.nan))
    q, local = result.qvalues[:-1], result.local_fdr[:-1]
    assert np.isnan(result.qvalues[-1])
    assert np.all((p <= q) & (q <= 1) & (local >= 0) & (local <= 1))
    assert np.all(np.diff(q[np.argsort(p)]) >= -1e-12)
    if n >= 200:
        np.testing.assert_allclose(q, np.maximum(strimmer_fdr(p, method="published").qvalues, p))


def test_impossible_pvalues_are_refused():
    with pytest.raises(ValueError, match="pvalues must be between 0 and 1"):
        strimmer_fdr([0.2, 1.5])
