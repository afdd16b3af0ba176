"""`analyse`: every method that a cohort's columns allow."""

import itertools
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ...tissue import checks
from ...tissue.cells import Cells
from ...tissue.convert import CellsLike, as_cells, columns_of
from ...tissue.frames import UNLABELLED
from ...tissue.units import Microns, checked_radius
from ..cohorts.colocalisation import compare_colocalisation
from ..cohorts.groups import compare_groups
from ..colocalisation.pair_table import colocalisation
from ..domains.utag import Domains, utag_domains
from ..inference.multiplicity import benjamini_hochberg
from ..niches.fit import Niches, fit_niches, niche_weights
from ..niches.phenotypes import niche_phenotypes
from ..niches.structure import NicheTestResult, niche_test
from ..pair_correlation.curves import Curve
from ..pair_correlation.pcf import cross_pcf
from ..simplex.t_ratio import MAX_CORNERS
from ..survival.screen import patient_densities, survival_screen
from .columns import MOST_MARKERS, Columns, find_columns

RADIUS = Microns(20)
SITE_RADII = 1.25  # a site's radius, in neighbours' radii
_CURVES = 6
_FEWEST_FOR_A_CURVE = 50


@dataclass(eq=False, repr=False)
class Analysis:
    """`tables` are tidy results by name, and `skipped` has the reason for each step not taken.

    `per_cell` has the niche weights and domains, in the input's order.
    """

    cells: Cells
    columns: Columns
    radius: float
    n_niches: int
    n_domains: int
    seed: int
    per_cell: pd.DataFrame
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)
    niches: Niches | None = None
    niche_test: NicheTestResult | None = None
    curves: dict[tuple[Hashable, Hashable], Curve] = field(default_factory=dict)
    domains: Domains | None = None
    domain_markers: list[str] = field(default_factory=list)
    features: pd.DataFrame = field(default_factory=pd.DataFrame)


def analyse(
    cells: CellsLike,
    *,
    radius: float = RADIUS,
    n_niches: int = 4,
    n_domains: int = 5,
    markers: Sequence[str] | None = None,
    groups: Sequence[str] | None = None,
    survival: Sequence[str] | None = None,
    seed: int = 0,
    on_step: Callable[[str], object] | None = None,
) -> Analysis:
    """Niches, phenotypes, colocalisation, pair correlation, domains, groups and survival.

    `markers`, `groups` and `survival` (time, then event) name columns. By default, markers are
    the numbers that vary between cells, less ids and shapes; groups are the patients' columns with
    two to four values; and survival is found by its usual names. `on_step` is told of each step.
    """
    named = None
    if hasattr(cells, "var_names"):
        few = len(cells.var_names) <= MOST_MARKERS
        named = [*columns_of(cells), *(markers or (cells.var_names if few else ()))]
    tissue = as_cells(cells, marks=named, typed=False)
    radius = checked_radius(radius, tissue, fewest_spacings=0.3)
    result = Analysis(
        tissue,
        find_columns(tissue, markers, groups, survival),
        radius,
        checks.whole("n_niches", n_niches, 2, MAX_CORNERS),
        checks.whole("n_domains", n_domains, 2, 100),
        checks.whole("seed", seed, 0),
        tissue.to_frame()[["sample", "x", "y", "cell_type"]],
    )
    for name, step in STEPS.items():
        if on_step is not None:
            on_step(name)
        try:
            step(result)
        except ValueError as reason:
            result.skipped[name] = str(reason)
    return result


def _need(condition: object, reason: str) -> None:
    if not condition:
        raise ValueError(reason)


def _need_types(cells: Cells) -> None:
    _need(len(cells.types) > 1, "It needs cells of several types.")


def _samples(result: Analysis) -> None:
    cells = result.cells
    counts = result.per_cell.value_counts(["sample", "cell_type"], sort=False)
    table = counts.reset_index(name="n_cells")
    table.insert(0, "patient", [cells.patients.get(name, name) for name in table["sample"]])
    result.tables["samples"] = table
    result.features = patient_densities(cells).add_prefix("density of ")


def _niches(result: Analysis) -> None:
    cells, k, radius = result.cells, result.n_niches, SITE_RADII * result.radius
    _need(len(cells.types) >= max(k - 1, 2), f"{k} niches need {max(k - 1, 2)} types of cell.")
    niches = fit_niches(cells, k, radius=radius, rng=result.seed)
    weights = niche_weights(cells, niches)
    result.niche_test = niche_test(cells, k, radius=radius, rng=result.seed)
    table = niches.composition.rename_axis(columns="cell_type").stack().reset_index(name="density")
    result.tables["niches"] = table.assign(stability=table["niche"].map(niches.stability))
    result.niches, result.per_cell = niches, result.per_cell.join(weights)
    shares = niches.site_weights.groupby(niches.sites.positions["patient"]).mean()
    result.features = result.features.join(shares.add_prefix("share of "), how="outer")


def _phenotypes(result: Analysis) -> None:
    _need(result.columns.markers, "It needs markers.")
    _need(result.niches, "It needs niches.")
    weights = result.per_cell.filter(regex="^niche ")
    table = niche_phenotypes(result.cells, weights, result.columns.markers, rng=result.seed)
    result.tables["phenotypes"] = table[table["n_cells"] > 0]


def _colocalisation(result: Analysis) -> None:
    _need_types(result.cells)
    result.tables["colocalisation"] = colocalisation(
        result.cells, radius=result.radius, alternative="two-sided", rng=result.seed
    )


def _pair_correlation(result: Analysis) -> None:
    _need("colocalisation" in result.tables, "It follows colocalisation.")
    cells, table = result.cells, result.tables["colocalisation"]
    sizes = pd.Series(np.bincount(cells.type_codes, minlength=len(cells.types)), list(cells.types))
    enough = sizes.index[sizes >= _FEWEST_FOR_A_CURVE].drop(UNLABELLED, errors="ignore")
    pairs = table[(table["a"] != table["b"]) & table["a"].isin(enough) & table["b"].isin(enough)]
    _need(len(pairs), f"It needs two types with {_FEWEST_FOR_A_CURVE} cells each.")
    width = result.radius / 4
    pairs = pairs.iloc[np.lexsort((-pairs["estimate"].abs(), pairs["pvalue"]))][["a", "b"]]
    for a, b in pairs[~pairs.apply(frozenset, axis=1).duplicated()].to_numpy()[:_CURVES]:
        result.curves[a, b] = cross_pcf(cells, b, a, radii=width * np.arange(20), width=width)
    curves = {pair: curve.to_frame() for pair, curve in result.curves.items()}
    result.tables["pair_correlation"] = (
        pd.concat(curves, names=["a", "b"]).reset_index(["a", "b"]).reset_index(drop=True)
    )


def _domains(result: Analysis) -> None:
    cells = result.cells
    complete = [name for name in result.columns.markers if not np.isnan(cells.marks[name]).any()]
    options: dict[str, Any] = {"radius": result.radius, "n_domains": result.n_domains}
    if len(complete) >= len(cells.types) / 2 and len(complete) > 2:
        result.domain_markers, markers = complete, complete
    else:
        _need(len(cells.types) > 1, "It needs three markers in every cell, or several types.")
        markers = pd.get_dummies(result.per_cell["cell_type"], dtype=float)
        options |= {"log": False, "batch": None, "whiten": False}
    domains = result.domains = utag_domains(cells, markers, rng=result.seed, **options)
    profiles = domains.type_profiles.rename_axis(columns="cell_type")
    result.tables["domains"] = profiles.stack().reset_index(name="share")
    result.per_cell = result.per_cell.assign(domain=domains.labels)
    densities = patient_densities(cells, domains.labels)
    result.features = result.features.join(densities.add_prefix("density of domain "), how="outer")


def _groups(result: Analysis) -> None:
    _need(len(result.features), "It needs the images' areas.")
    _need(result.columns.groups, "It needs a column that parts the patients into 2 to 4 groups.")
    found: dict[str, list[pd.DataFrame]] = {"group_abundance": [], "group_colocalisation": []}
    for column in result.columns.groups:
        labels = result.columns.patients[column].map(_as_label, na_action="ignore")
        sizes = labels.value_counts().sort_index()
        _need(len(sizes) <= 10, f"{column!r} has {len(sizes)} values, and groups may have ten.")
        for pair in itertools.combinations(sizes.index[sizes >= 2], 2):
            tables = [compare_groups(result.features.reindex(labels.index), labels, contrast=pair)]
            if len(result.cells.types) > 1:
                options: dict[str, Any] = {"radius": result.radius, "rng": result.seed}
                tables.append(
                    compare_colocalisation(result.cells, labels, contrast=pair, **options)
                )
            for own, table in zip(found.values(), tables, strict=False):
                means = {f"mean_{pair[0]}": "mean_first", f"mean_{pair[1]}": "mean_second"}
                names = {"column": column, "first": pair[0], "second": pair[1]}
                own.append(table.rename(columns=means).assign(**names).set_index(list(names)))
    _need(found["group_abundance"], "No two groups have two patients each.")
    for name, parts in found.items():
        if parts:
            table = pd.concat(parts).reset_index()
            result.tables[name] = table.assign(
                qvalue=benjamini_hochberg(table["pvalue"].to_numpy())
            )


def _as_label(value: object) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)


def _survival(result: Analysis) -> None:
    _need(len(result.features), "It needs the images' areas.")
    _need(result.columns.survival, "It needs each patient's time, and event (1, or 0 if censored).")
    outcome = result.columns.patients[list(result.columns.survival or ())].dropna()
    time, event = outcome.iloc[:, 0], outcome.iloc[:, 1]
    result.tables["survival"] = survival_screen(
        result.features.reindex(outcome.index), time, event, split="continuous", rng=result.seed
    )


STEPS = {
    "samples": _samples,
    "niches": _niches,
    "phenotypes": _phenotypes,
    "colocalisation": _colocalisation,
    "pair correlation": _pair_correlation,
    "domains": _domains,
    "groups": _groups,
    "survival": _survival,
}
