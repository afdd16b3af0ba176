"""The lymph-node atlas's rule for findings that hold in every sample."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ...tissue import checks
from ...tissue.arrays import Seed
from ...tissue.convert import CellsLike, as_cells
from ..inference.multiplicity import benjamini_hochberg
from ..inference.options import Method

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
    """Findings of `fisher_neighbourhoods` or `zone_enrichment` that hold throughout, two-sided.

    Parameters
    ----------
    cells
        Cells, a DataFrame or an AnnData.
    test
        The function to run.
    radii
        A finding must hold at each of these, if the test has a radius.
    method
        The default tests patients in general, once for each radius. "published" is the atlas's
        rule, by which a finding must also hold in every sample on its own.
    threshold
        The largest p-value that is a `consensus`. By default that needs q ≤ 0.05, or with
        "published", p at most the atlas's 8.0945e-06.
    rng
        A seed or generator.
    **options
        Passed to the test. Name zones by a column.

    Returns
    -------
    DataFrame
        `pvalue` is the largest of the runs', or 1 unless all lie on one side of an odds ratio
        of 1. By default the other columns are those of that weakest run. With
        "published", `odds_ratio` is the mean over the runs.

    Examples
    --------
    >>> from ecotone import methods, simulate
    >>> cells = simulate.scenario("random", strength=0.5, n_patients=4, side=400, rng=0)
    >>> table = methods.consensus(cells, methods.fisher_neighbourhoods, radii=[10, 20], rng=0)
    >>> bool(table.set_index(["a", "b"]).loc[("A", "B"), "consensus"])
    True
    """
    checks.one_of("alternative", options.pop("alternative", "two-sided"), ["two-sided"])
    cells = as_cells(cells)
    rng = np.random.default_rng(rng)
    settings = [{}] if radii is None else [{"radius": radius} for radius in radii]
    if not (len(cells) and settings):
        raise ValueError("consensus needs at least one sample with cells, and one radius.")
    parts = [cells]
    if method == "published":
        filled = zip(cells.samples, cells.sample_rows, strict=True)
        parts = [cells.image(name) for name, rows in filled if len(rows)]
    runs = [
        test(part, method=method, alternative="two-sided", rng=rng, **each, **options)
        for part in parts
        for each in settings
    ]
    if "odds_ratio" not in runs[0]:
        raise ValueError(f"test must give odds ratios, and {test!r} does not.")
    table = pd.concat(runs, ignore_index=True)
    keys = list(table.columns[:2])
    table["side"] = np.sign(table["odds_ratio"] - 1).where(table["pvalue"].notna(), 0)
    groups = table.groupby(keys, sort=False)
    largest = groups["pvalue"].max()
    agreed = groups["side"].sum().abs() == len(runs)
    if method == "published":
        result = groups[["odds_ratio"]].mean()
    else:
        weakest = table["pvalue"].fillna(2).groupby(groups.ngroup()).idxmax()
        result = table.loc[weakest].set_index(keys).loc[:, "odds_ratio":"reason"]
    result["pvalue"] = largest.where(agreed | largest.isna(), 1.0)
    if method != "published":
        result["pvalue"] = result["pvalue"].where(result["reason"] == "")
    result["qvalue"] = benjamini_hochberg(result["pvalue"].to_numpy())
    if threshold is None and method != "published":
        result["consensus"] = result["qvalue"] <= 0.05
    else:
        limit = (
            ATLAS_THRESHOLD if threshold is None else checks.number("threshold", threshold, 0, 1)
        )
        result["consensus"] = agreed & (result["pvalue"] <= limit)
    result = result.reset_index()
    used = None if radii is None else [float(radius) for radius in radii]
    recorded = {k: v for k, v in runs[0].attrs.get("settings", {}).items() if k != "radius"}
    result.attrs["settings"] = recorded | {"radii": used, "threshold": threshold}
    return result
