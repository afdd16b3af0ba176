"""Correction for many tests."""

import numpy as np

from ...tissue.arrays import Floats


def benjamini_hochberg(pvalues: Floats) -> Floats:
    """q-values. A NaN stays NaN and does not count as a test."""
    from statsmodels.stats.multitest import fdrcorrection  # slow to load; only tables need it

    qvalues = np.full(pvalues.shape, np.nan)
    tested = ~np.isnan(pvalues)
    if tested.any():
        qvalues[tested] = fdrcorrection(pvalues[tested])[1]
    return qvalues
