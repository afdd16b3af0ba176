"""Joining clusters that no valley of density parts, and the rows that lie among them."""

import numpy as np

from ...tissue.arrays import Floats, Ints
from .nearest_rows import nearest_rows

_CANDIDATES = 8
_WITNESSES = 5
_DEEPEST_JOINED = 0.5  # the valley's density over the lower peak's
_BANDWIDTH = 0.5  # in standard deviations within the clusters


def join_unparted(features: Floats, codes: Ints) -> Ints:
    """Join neighbouring clusters, shallowest valley first, until all valleys are deep.

    Rows with a negative code are in no cluster, and stay so.
    """
    codes = codes.copy()
    while len(names := np.unique(codes[codes >= 0])) > 1:
        members = [features[codes == name] for name in names]
        means = np.array([rows.mean(axis=0) for rows in members])
        spread = np.concatenate([rows - rows.mean(axis=0) for rows in members]).std(axis=0)
        spread = np.maximum(spread, 1e-3 * spread.max() or 1.0)
        near = nearest_rows(means / spread, None, min(_CANDIDATES, len(names) - 1))
        pairs = sorted({(min(i, j), max(i, j)) for i, row in enumerate(near) for j in row})
        heights = {
            (i, j): _valley(members[i], members[j], (means[j] - means[i]) / spread**2)
            for i, j in pairs
        }
        changed: set[int] = set()
        for i, j in sorted(pairs, key=lambda pair: -heights[pair]):
            if heights[i, j] >= _DEEPEST_JOINED and not {i, j} & changed:
                codes[codes == names[j]] = names[i]
                changed |= {i, j}
        if not changed:
            break
    return codes


def adopt_strays(features: Floats, codes: Ints) -> Ints:
    """Give a row in no cluster to the one that holds all of its nearest clustered rows."""
    codes, stray = codes.copy(), codes < 0
    if stray.any() and (~stray).sum() >= _WITNESSES:
        votes = codes[~stray][nearest_rows(features[~stray], features[stray], _WITNESSES)]
        codes[stray] = np.where(np.ptp(votes, axis=1) == 0, votes[:, 0], -1)
    return codes


def _valley(first: Floats, second: Floats, direction: Floats) -> float:
    """Along this direction, the least density between the two means, over the lesser at them."""
    one, other = first @ direction, second @ direction
    places = np.linspace(one.mean(), other.mean(), 17)
    spread = np.concatenate([one - places[0], other - places[-1]]).std()
    width = max(_BANDWIDTH * spread, 1e-9)
    density = np.exp(-0.5 * ((np.concatenate([one, other]) - places[:, None]) / width) ** 2).sum(1)
    return float(density.min() / max(min(density[0], density[-1]), 1e-300))
