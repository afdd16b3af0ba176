"""`analyse`: every method that a cohort's columns allow."""

import itertools
import warnings
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ...tissue import checks
from ...tissue.cells import Cells
from ...tissue.convert import CellsLike, in_a_plane
from ...tissue.frames import UNLABELLED
from ...tissue.observations import has_values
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
from .columns import MOST_MARKERS, TOO_MANY_MARKERS, Columns, find_columns, with_numbers

RADIUS = Microns(20)
SITE_RADII = 1.25  # a site's radius, in neighbours' radii
_CURVES = 6
_FEWEST_FOR_A_CURVE = 50
_MOST_PARTIAL = 0.1  # of the patients, with a time or an event but not both


@dataclass(eq=False, repr=False)
class Analysis:
    """`tables` are tidy results by name, and `skipped` has the reason for each step not taken.

    `per_cell` has the niche weights and domains, in the input's order. `left_out` has the names
    of the images, patients, markers and columns that were not used, under each reason.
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
    left_out: dict[str, list[Hashable]] = field(default_factory=dict)
    niches: Niches | None = None
    niche_test: NicheTestResult | None = None
    curves: dict[tuple[Hashable, Hashable], Curve] = field(default_factory=dict)
    domains: Domains | None = None
    domain_markers: list[str] = field(default_factory=list)
    features: pd.DataFrame = field(default_factory=pd.DataFrame)

    def leave_out(self, reason: str, names: Iterable[Hashable]) -> None:
        """Record what was not used, if anything."""
        if listed := list(names):
            self.left_out[reason] = listed


def analyse(
    cells: CellsLike,
    *,
    radius: float = RADIUS,
    n_niches: int = 4,
    n_domains: int = 5,
    markers: Sequence[str] | None = None,
    groups: Sequence[str] | None = None,
    survival: Sequence[str] | None = None,
    layer: str | None = None,
    seed: int = 0,
    on_step: Callable[[str], object] | None = None,
) -> Analysis:
    """Niches, phenotypes, colocalisation, pair correlation, domains, groups and survival.

    Parameters
    ----------
    cells
        Cells, a DataFrame or an AnnData.
    radius
        Cells at most this far apart are neighbours; 20 µm by default.
    n_niches, n_domains
        How many of each to find.
    markers
        Columns or variables. By default, the numbers that vary between cells, less ids, shapes,
        positions and controls, if there are at most 200.
    groups
        Columns. By default, those with one value a patient, and two to four in all.
    survival
        The columns of time and event. By default, those with usual names.
    layer
        The AnnData's layer that holds the variables. The default is X, or else its only layer.
    seed
        The same seed gives the same results.
    on_step
        It is called with the name of each step.

    Returns
    -------
    Analysis
        The tables, the steps that did not apply, and all that was left out.
    """
    variables, unread = _variables(cells, markers)
    tissue = with_numbers(in_a_plane(cells, typed=False, variables=variables, layer=layer))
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
    for reason, names in result.columns.unused.items():
        result.leave_out(reason, names)
    result.leave_out(TOO_MANY_MARKERS if markers is None else "Variables not named", unread)
    for name, step in STEPS.items():
        if on_step is not None:
            on_step(name)
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Left out for")  # `left_out` has them
                step(result)
        except checks.NotApplicableError as reason:
            result.skipped[name] = str(reason)
    return result


def _variables(cells: Any, markers: Sequence[str] | None) -> tuple[list[str], list[str]]:
    """An AnnData's variables that are to be read, and the rest."""
    names = list(cells.var_names) if hasattr(cells, "obsm") and has_values(cells) else []
    wanted = set(markers or (names if len(names) <= MOST_MARKERS else ()))
    return [n for n in names if n in wanted], [n for n in names if n not in wanted]


def _need(condition: object, reason: str) -> None:
    if not condition:
        raise checks.NotApplicableError(reason)


def _need_types(cells: Cells) -> None:
    _need(len(cells.types) > 1, "It needs cells of several types.")


def _samples(result: Analysis) -> None:
    cells = result.cells
    counts = result.per_cell.value_counts(["sample", "cell_type"], sort=False)
    table = counts.reset_index(name="n_cells")
    table.insert(0, "patient", [cells.patients.get(name, name) for name in table["sample"]])
    result.tables["samples"] = table
    result.features = patient_densities(cells).add_prefix("density of ")
    result.leave_out(
        "Images with no area, from densities, niches and curves",
        (name for name, window in cells.windows.items() if not window.is_known),
    )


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
        gaps = [name for name in result.columns.markers if name not in complete]
        result.leave_out("Markers with missing values, from the domains", gaps)
    else:
        _need(len(cells.types) > 1, "It needs three markers in every cell, or several types.")
        result.leave_out("Markers, from the domains, which need more", result.columns.markers)
        markers = pd.get_dummies(result.per_cell["cell_type"], dtype=float)
        options |= {"log": False, "batch": None, "whiten": False}
    domains = result.domains = utag_domains(cells, markers, rng=result.seed, **options)
    profiles = domains.type_profiles.rename_axis(columns="cell_type")
    result.tables["domains"] = profiles.stack().reset_index(name="share")
    result.per_cell = result.per_cell.assign(domain=domains.labels)
    densities = patient_densities(cells, domains.labels)
    result.features = result.features.join(densities.add_prefix("density of domain "), how="outer")


def _groups(result: Analysis) -> None:
    _need(result.columns.groups, "It needs a column that parts the patients into 2 to 4 groups.")
    found: dict[str, list[pd.DataFrame]] = {"group_abundance": [], "group_colocalisation": []}
    for column in result.columns.groups:
        labels = result.columns.patients[column]
        sizes = labels.value_counts(sort=False)
        _need(len(sizes) <= 10, f"{column!r} has {len(sizes)} values, and groups may have ten.")
        alone = labels.index[~labels.isin(sizes.index[sizes >= 2])]
        result.leave_out(f"Patients with no {column!r}, or alone in theirs, from its groups", alone)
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


def _survival(result: Analysis) -> None:
    _need(result.columns.survival, "It needs each patient's time, and event (1, or 0 if censored).")
    given = result.columns.patients[list(result.columns.survival or ())]
    outcome = given.apply(pd.to_numeric, errors="coerce")
    time, event = outcome.iloc[:, 0], outcome.iloc[:, 1]
    for name, valid, what in (
        (time.name, time >= 0, "times"),
        (event.name, event.isin([0, 1]), "1 for an event, and 0 if censored"),
    ):
        odd = given.loc[~valid, name].dropna().unique().tolist()
        _need(not odd, f"{name!r} must hold {what}, but has {checks.listing(odd)}.")
    whole = time.notna() & event.notna()
    partial = time.notna() != event.notna()
    # Blanks that go with the outcome, such as no time for the living, would bias the rest.
    _need(
        not partial.any() or (partial.mean() <= _MOST_PARTIAL and event[whole].nunique() == 2),
        f"Patients {checks.listing(given.index[partial])} have only one of {time.name!r} and "
        f"{event.name!r}. The living need their time of last follow-up, and an event of 0.",
    )
    _need(whole.sum() > 1, "It needs two patients with a time and an event.")
    result.leave_out("Patients with no time or no event, from survival", given.index[~whole])
    time, event = time[whole], event[whole]
    result.tables["survival"] = survival_screen(
        result.features.reindex(time.index), time, event, split="continuous", rng=result.seed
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
