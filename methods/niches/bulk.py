"""Dissociated samples, which have proportions of types but no positions."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import bmat, csgraph, csr_array

from ...tissue import checks
from ...tissue.arrays import Floats, Seed
from ..simplex.components import Components
from ..simplex.unmixing import unmix
from .fit import site_archetypes


def unmix_bulk(proportions: pd.DataFrame, composition: pd.DataFrame) -> pd.DataFrame:
    """The share of each sample's area (rows) that each niche would need to give its cells.

    Both tables have the same types as columns. `proportions` may be counts, shares or
    percentages. Negative densities in `composition` are taken as 0.
    """
    densities = pd.DataFrame(composition).clip(lower=0)
    totals = _row_totals("composition", densities)
    shares = proportions.div(_row_totals("proportions", proportions), axis=0)
    areas = unmix(shares, densities.div(totals, axis=0)) / totals
    return pd.DataFrame(areas / areas.sum(axis=1, keepdims=True), shares.index, densities.index)


@dataclass(frozen=True, eq=False)
class Dissection:
    """`proportions` of the samples kept, and every sample's `weight` on the removed `archetype`."""

    proportions: pd.DataFrame
    weight: pd.Series
    archetype: pd.Series


def dissect(
    proportions: pd.DataFrame,
    healthy: Hashable,
    *,
    k: int = 4,
    max_weight: float = 0.5,
    rng: Seed = None,
) -> Dissection:
    """Remove healthy tissue from bulk samples, as the archetype richest in the type `healthy`.

    Its weight is shared out among the other k − 1 archetypes, and components past the first
    k − 1 stay as they were. Samples with more than `max_weight` on it are dropped.
    """
    checks.one_of("healthy", healthy, proportions.columns)
    checks.number("max_weight", max_weight, 0, 0.999)
    values = checks.numbers("proportions", proportions, (2,))
    fit = site_archetypes(values, checks.whole("k", k, 2), np.random.default_rng(rng))
    removed = int(fit.archetypes[:, proportions.columns.get_loc(healthy)].argmax())
    weight = fit.weights[:, removed]
    kept = weight <= max_weight
    rest = np.where(np.arange(k) == removed, 0, fit.weights[kept]) / (1 - weight[kept, None])
    components = Components.of(values, k - 1)
    remainder = values - components.restore(components.scores(values))
    return Dissection(
        pd.DataFrame(
            rest @ fit.archetypes + remainder[kept], proportions.index[kept], proportions.columns
        ),
        pd.Series(weight, proportions.index, name="weight", copy=True),
        pd.Series(fit.archetypes[removed], proportions.columns, name="archetype", copy=True),
    )


def map_cell_types(incidence: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Two 0/1 tables that sum each panel's types into the finest types that both panels share.

    `incidence` has one panel's types as rows, the other's as columns, and a 1 where two overlap.
    Use the results as `first[rows.index] @ rows` and `second[columns.index] @ columns`. A shared
    type takes the name of its coarser side. A type with no counterpart is in none.
    """
    links = csr_array(
        np.nan_to_num(checks.numbers("incidence", incidence, (2,), missing=True)) != 0
    )
    groups = csgraph.connected_components(bmat([[None, links], [links.T, None]]))[1]
    row_groups, column_groups = np.split(groups, [len(incidence)])
    shared, names = np.intersect1d(row_groups, column_groups), []
    for group in shared:
        sides = incidence.index[row_groups == group], incidence.columns[column_groups == group]
        names.append(" + ".join(map(str, min(sides, key=len))))
    return (
        pd.DataFrame(1 * (row_groups[:, None] == shared), incidence.index, names),
        pd.DataFrame(1 * (column_groups[:, None] == shared), incidence.columns, names),
    )


def _row_totals(name: str, table: pd.DataFrame) -> Floats:
    totals = checks.numbers(name, table, (2,)).sum(axis=1)
    if (totals <= 0).any():
        raise ValueError(f"{name} has no cells in {checks.listing(table.index[totals <= 0])}.")
    return np.asarray(totals)
