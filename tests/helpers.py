import numpy as np
import pandas as pd
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

seeds = st.integers(0, 2**32 - 1)


def table(x, y, types, **columns):
    return pd.DataFrame({"x": x, "y": y, "cell_type": list(types), **columns})


@st.composite
def tissues(draw, min_cells=30, max_cells=300, max_samples=2):
    """Tables of three or four types. Half lie on a grid, so distances tie and cells coincide."""
    rng = np.random.default_rng(draw(seeds))
    n = draw(st.integers(min_cells, max_cells))
    x, y = rng.random((2, n)) * 10 * np.sqrt(n) * np.array([[1], [draw(st.sampled_from([1, 0.4]))]])
    if draw(st.booleans()):
        x, y = 5 * np.round(x / 5), 5 * np.round(y / 5)
    types = rng.permutation(np.resize(list("ABCD"[: draw(st.integers(3, 4))]), n))
    return table(x, y, types, sample=rng.integers(draw(st.integers(1, max_samples)), size=n))


def adjacency(frame, radius):
    """Brute force: which cells are neighbours."""
    near = cdist(frame[["x", "y"]], frame[["x", "y"]]) <= radius
    if "sample" in frame:
        near &= np.equal.outer(*[frame["sample"].to_numpy()] * 2)
    np.fill_diagonal(near, False)
    return near


def assert_mean(values, expected, errors=4, slack=0.0):
    """The mean over replicates (axis 0) is within Monte Carlo error of theory."""
    values = np.asarray(values, float)
    allowed = errors * values.std(axis=0, ddof=1) / np.sqrt(len(values)) + slack * np.abs(expected)
    assert np.all(np.abs(values.mean(axis=0) - expected) <= allowed), (
        values.mean(axis=0),
        expected,
    )


def assert_level(pvalues, alpha=0.05):
    pvalues = np.asarray(pvalues, float)
    assert np.isnan(pvalues).mean() < 0.1
    pvalues = pvalues[~np.isnan(pvalues)]
    assert np.mean(pvalues <= alpha) <= alpha + 3 * np.sqrt(alpha * (1 - alpha) / len(pvalues))
