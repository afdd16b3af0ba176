import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from ecotone.validation.performance import highest_valid_rate


def table(x, y, types, **columns):
    return pd.DataFrame({"x": x, "y": y, "cell_type": list(types), **columns})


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
    assert np.mean(pvalues <= alpha) <= highest_valid_rate(alpha, len(pvalues))
