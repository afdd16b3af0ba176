"""Which rows belong to which sample."""

import numpy as np

from .arrays import Ints

ONLY_SAMPLE = "image"
ONLY_PATIENT = "patient"


def group_rows(codes: Ints, n_groups: int) -> list[Ints]:
    """For each code below `n_groups`, the rows that have it, in order."""
    if n_groups <= 1:
        return [np.arange(len(codes))] * n_groups
    starts = 1 + np.flatnonzero(codes[1:] != codes[:-1])
    if len(codes) and len(starts) < n_groups and len({*codes[starts], codes[0]}) > len(starts):
        # Each group is one run of rows, as in most files.
        runs = dict(
            zip([codes[0], *codes[starts]], np.split(np.arange(len(codes)), starts), strict=True)
        )
        return [runs.get(code, np.arange(0)) for code in range(n_groups)]
    order = np.argsort(codes.astype(np.min_scalar_type(n_groups)), kind="stable")  # a radix sort
    return np.split(order, np.cumsum(np.bincount(codes, minlength=n_groups))[:-1])
