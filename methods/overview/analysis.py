"""`analyse`: every method that a cohort's columns allow."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ...tissue import checks
from ...tissue.convert import CellsLike, in_a_plane
from ...tissue.frames import UNLABELLED
from ...tissue.observations import has_values
from ...tissue.units import Microns, checked_radius
from ..colocalisation.pair_table import colocalisation
from ..domains.utag import utag_domains
from ..niches.fit import fit_niches, niche_weights
from ..niches.phenotypes import niche_phenotypes
from ..niches.structure import niche_test
from ..pair_correlation.pcf import cross_pcf
from ..simplex.t_ratio import MAX_CORNERS
from .columns import MOST_MARKERS, TOO_MANY_MARKERS, find_columns, with_numbers
from .compartments import within_compartments
from .findings import findings, strongest_first
from .outcomes import compare_each_column, fit_model, screen_survival
from .result import Analysis, need

RADIUS = Microns(20)
SITE_RADII = 1.25  # a site's radius, in neighbours' radii
_CURVES = 6
_FEWEST_FOR_A_CURVE = 50


def analyse(
    cells: CellsLike,
    *,
    radius: float = RADIUS,
    n_niches: int = 4,
    n_domains: int = 5,
    markers: Sequence[str] | None = None,
    groups: Sequence[str] | None = None,
    formula: str | None = None,
    batch: Sequence[str] | None = None,
    compartment: str | None = None,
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
        Columns. By default, and with no formula, those with one value an image and two to four in
        all. One that differs between a patient's images, such as a timepoint, is compared within
        patients, and the others are adjusted for it.
    formula
        As in `cohort_test`. Each term is tested, unless it is the batch or part of an interaction.
        By default, each column within patients is crossed with each column between them.
    batch
        Columns to adjust groups and survival for. By default, those with names such as "batch".
    compartment
        A column with each cell's compartment, such as tumour or stroma. By default, the types are
        parted in two by how they colocalise.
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
        find_columns(tissue, markers, groups, survival, batch, formula, compartment),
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
    result.findings = findings(result)
    return result


def _variables(cells: Any, markers: Sequence[str] | None) -> tuple[list[str], list[str]]:
    """An AnnData's variables that are to be read, and the rest."""
    names = list(cells.var_names) if hasattr(cells, "obsm") and has_values(cells) else []
    wanted = set(markers or (names if len(names) <= MOST_MARKERS else ()))
    return [n for n in names if n in wanted], [n for n in names if n not in wanted]


def _samples(result: Analysis) -> None:
    cells = result.cells
    counts = result.per_cell.value_counts(["sample", "cell_type"], sort=False)
    table = counts.reset_index(name="n_cells")
    table.insert(0, "patient", [cells.patients.get(name, name) for name in table["sample"]])
    result.tables["samples"] = table
    result.leave_out(
        "Images with no area, from densities, niches and curves",
        (name for name, window in cells.windows.items() if not window.is_known),
    )


def _niches(result: Analysis) -> None:
    cells, k, radius = result.cells, result.n_niches, SITE_RADII * result.radius
    need(len(cells.types) >= max(k - 1, 2), f"{k} niches need {max(k - 1, 2)} types of cell.")
    niches = fit_niches(cells, k, radius=radius, rng=result.seed)
    weights = niche_weights(cells, niches)
    result.niche_test = niche_test(cells, k, radius=radius, rng=result.seed)
    table = niches.composition.rename_axis(columns="cell_type").stack().reset_index(name="density")
    result.tables["niches"] = table.assign(stability=table["niche"].map(niches.stability))
    result.niches, result.per_cell = niches, result.per_cell.join(weights)


def _phenotypes(result: Analysis) -> None:
    need(result.columns.markers, "It needs markers.")
    need(result.niches, "It needs niches.")
    weights = result.per_cell.filter(regex="^niche ")
    table = niche_phenotypes(result.cells, weights, result.columns.markers, rng=result.seed)
    result.tables["phenotypes"] = table[table["n_cells"] > 0]


def _colocalisation(result: Analysis) -> None:
    need(len(result.cells.types) > 1, "It needs cells of several types.")
    result.tables["colocalisation"] = colocalisation(
        result.cells, radius=result.radius, alternative="two-sided", rng=result.seed
    )


def _pair_correlation(result: Analysis) -> None:
    need("colocalisation" in result.tables, "It follows colocalisation.")
    cells, table = result.cells, result.tables["colocalisation"]
    sizes = pd.Series(np.bincount(cells.type_codes, minlength=len(cells.types)), list(cells.types))
    enough = sizes.index[sizes >= _FEWEST_FOR_A_CURVE].drop(UNLABELLED, errors="ignore")
    pairs = table[(table["a"] != table["b"]) & table["a"].isin(enough) & table["b"].isin(enough)]
    need(pairs["pvalue"].count(), f"It needs two types with {_FEWEST_FOR_A_CURVE} cells each.")
    width = result.radius / 4
    pairs = strongest_first(pairs)[["a", "b"]]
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
        need(len(cells.types) > 1, "It needs three markers in every cell, or several types.")
        result.leave_out("Markers, from the domains, which need more", result.columns.markers)
        markers = pd.get_dummies(result.per_cell["cell_type"], dtype=float)
        options |= {"log": False, "batch": None, "whiten": False}
    domains = result.domains = utag_domains(cells, markers, rng=result.seed, **options)
    profiles = domains.type_profiles.rename_axis(columns="cell_type")
    result.tables["domains"] = profiles.stack().reset_index(name="share")
    result.per_cell = result.per_cell.assign(domain=domains.labels)


STEPS = {
    "samples": _samples,
    "niches": _niches,
    "phenotypes": _phenotypes,
    "colocalisation": _colocalisation,
    "compartments": within_compartments,
    "pair correlation": _pair_correlation,
    "domains": _domains,
    "groups": compare_each_column,
    "model": fit_model,
    "survival": screen_survival,
}
