"""The lymph-node atlas's rule for findings that hold in every sample."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ...tissue import checks
from ...tissue.arrays import Seed
from ...tissue.convert import CellsLike, as_cells
from ..inference.multiplicity import benjamini_hochberg
from ..inference.resampling import Method

ATLAS_THRESHOLD = 8.0945e-06


def consensus(
    cells: CellsLike,
    test: Callable[..., pd.DataFrame],
    *,
    radii: Sequence[float] | None = None,
    method: Method = "calibrated",
    threshold: float | None = None,
    rng: Seed = None,
    **options: Any,
) -> pd.DataFrame:
    """Run `fisher_neighbourhoods` or `zone_enrichment`, two-sided, on each sample and radius.

    A row's `odds_ratio` is the mean over those runs. Its `pvalue` is their largest, or 1 unless
    all lie on one side of 1; a run with no answer also gives 1. `consensus` is true where that
    p-value is at most `threshold`. By default it is where q ≤ 0.05, or with "published", where p
    is at most the atlas's 8.0945e-06. `options` go to the test; name zones by a column.
    """
    cells, rng = as_cells(cells), np.random.default_rng(rng)
    settings = [{}] if radii is None else [{"radius": radius} for radius in radii]
    samples = [
        name for name, rows in zip(cells.samples, cells.sample_rows, strict=True) if len(rows)
    ]
    if not (samples and settings):
        raise ValueError("consensus needs at least one sample with cells, and one radius.")
    runs = [
        test(
            cells.image(sample), method=method, alternative="two-sided", rng=rng, **each, **options
        )
        for sample in samples
        for each in settings
    ]
    if "odds_ratio" not in runs[0]:
        raise ValueError(f"test must give odds ratios, and {test!r} does not.")
    table = pd.concat(runs).assign(
        side=lambda t: np.sign(t["odds_ratio"] - 1).where(t["pvalue"].notna(), 0)
    )
    groups = table.groupby(list(table.columns[:2]), sort=False)
    largest, agreed = groups["pvalue"].max(), groups["side"].sum().abs() == len(runs)
    result = (
        groups[["odds_ratio"]].mean().assign(pvalue=largest.where(agreed | largest.isna(), 1.0))
    )
    result["qvalue"] = benjamini_hochberg(result["pvalue"].to_numpy())
    if threshold is None and method != "published":
        return result.assign(consensus=result["qvalue"] <= 0.05).reset_index()
    limit = checks.number("threshold", ATLAS_THRESHOLD if threshold is None else threshold, 0, 1)
    return result.assign(consensus=agreed & (result["pvalue"] <= limit)).reset_index()
