"""How often the audit fails a test that is exact: a permutation test of a correlation."""

import argparse
from collections import Counter

import numpy as np

from ecotone.validation import audit


def exact(table, rng):
    """Ties are broken at random, so that it rejects 5% of every null."""
    a, b = (column - column.mean() for column in table.to_numpy().T[:2])
    sums = np.abs(np.vstack([b, rng.permuted(np.tile(b, (99, 1)), axis=1)]) @ a)
    sums = (sums / max(sums.max(), 1e-300)).round(6) + 1e-7 * rng.random(100)
    return np.mean(sums >= sums[0])


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--audits", type=int, default=400)
    parser.add_argument("--replicates", type=int, default=200)
    options = parser.parse_args()
    causes = Counter()
    for seed in range(options.audits):
        found = audit(exact, kind="independent rows", replicates=options.replicates, seed=seed)
        causes.update(found.table.loc[~found.table["passed"], "check"].head(1))
    print(f"{causes.total()} of {options.audits} audits failed: {dict(causes)}")
