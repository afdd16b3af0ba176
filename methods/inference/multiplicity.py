"""Correction for many tests."""

import numpy as np

from ...tissue.arrays import Floats


def benjamini_hochberg(pvalues: Floats) -> Floats:
    """q-values. A NaN stays NaN and does not count as a test."""
    tested = ~np.isnan(pvalues)
    qvalues = np.where(tested, pvalues, np.nan)
    if tested.sum() > 1:
        from statsmodels.stats.multitest import fdrcorrection  # slow to load; only tables need it

        qvalues[tested] = fdrcorrection(pvalues[tested])[1]
    return qvalues
