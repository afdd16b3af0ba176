"""Cells drawn from niche maps, and markers tied to their niches."""

import dataclasses
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..tissue import checks
from ..tissue.arrays import Seed
from ..tissue.cells import Cells
from ..tissue.convert import CellsLike, in_a_plane
from ..tissue.spatial.windows import WindowLike, as_window
from ..tissue.units import Microns
from . import breast_niches
from .cohorts import cohort
from .fields import add_field_mark
from .niche_maps import NicheMap, niche_map
from .points import DEFAULT_WINDOW, image_in, poisson_points

_FIELD_SCALE = Microns(100)


def default_composition() -> pd.DataFrame:
    """Four niches of breast tumours × 17 types, in cells per µm², from Keren et al.'s images."""
    return pd.DataFrame(breast_niches.CELLS_PER_SQUARE_MILLIMETRE, list(breast_niches.NAMES)) / 1e6


def niche_tissue(
    composition: Any = None,
    *,
    n_patients: int = 1,
    images_per_patient: int = 1,
    prevalence: float | None = None,
    contrast: float = 1.0,
    layout: NicheMap | None = None,
    window: WindowLike = DEFAULT_WINDOW,
    rng: Seed = None,
) -> Cells:
    """Poisson cells whose intensities are the local mixture of the niches' compositions.

    `composition` is a table of niches × types in cells per µm². Each image gets a new `niche_map`
    with the first niche at this `prevalence`, unless one `layout` is given for all. `contrast`
    scales the niches' differences from their mean; at 0 there are no niches.

    `truth` holds the `composition`, and each image's `layout`. `true_weights(cells)` gives each
    cell's weights, which are stored as marks so that they follow any subset.
    """
    table = default_composition() if composition is None else pd.DataFrame(composition)
    densities = checks.numbers("composition", table, (2,))
    checks.number("The least entry of composition", float(densities.min(initial=0)), 0)
    densities = densities + (1 - checks.number("contrast", contrast, 0, 1)) * (
        densities.mean(axis=0) - densities
    )
    if layout is not None and (prevalence is not None or len(layout.weights) != len(table)):
        raise ValueError(f"layout must have {len(table)} niches, and cannot go with prevalence.")
    region, marks = as_window(window), {name: f"true {name}" for name in table.index}
    xmin, ymin, xmax, ymax = region.bounds
    ceiling = densities.sum(axis=1).max()

    def image(rng: np.random.Generator) -> Cells:
        size = xmax - xmin, ymax - ymin
        own = layout or niche_map(len(table), size=size, prevalence=prevalence, rng=rng)
        x, y = poisson_points(region.bounds, ceiling, rng)
        inside = region.contains(x, y)
        x, y = x[inside], y[inside]
        weights = own(x, y)
        # One draw thins the proposals and picks their types.
        codes = (weights @ densities.cumsum(axis=1) <= ceiling * rng.random((len(x), 1))).sum(
            axis=1
        )
        kept, truth = codes < table.shape[1], {"name": "niches", "layout": own}
        cells = image_in(region, x[kept], y[kept], tuple(table.columns), truth, codes[kept])
        return cells.with_marks(**dict(zip(marks.values(), weights[kept].T, strict=True)))

    cells = cohort(image, n_patients=n_patients, images_per_patient=images_per_patient, rng=rng)
    planted = pd.DataFrame(densities, table.index, table.columns)
    truth = {**cells.truth, "name": "niches", "composition": planted, "weight_marks": marks}
    return dataclasses.replace(cells, truth=truth)


def true_weights(cells: Cells) -> pd.DataFrame:
    """The niche weights that `niche_tissue` gave each cell."""
    if "weight_marks" not in cells.truth:
        raise ValueError("These cells have no true weights. They must come from niche_tissue.")
    return pd.DataFrame({n: cells.marks[mark] for n, mark in cells.truth["weight_marks"].items()})


def add_niche_marker(
    cells: CellsLike,
    name: str,
    *,
    niche: Hashable | Sequence[Hashable],
    effect: float,
    cell_type: Hashable | None = None,
    weights: pd.DataFrame | None = None,
    noise: float = 1.0,
    field_sd: float = 0.0,
    field_scale: float = _FIELD_SCALE,
    patient_sd: float = 0.0,
    rng: Seed = None,
) -> Cells:
    """Add a marker: `effect` × a standardised weight + noise + a smooth field + patients' offsets.

    `niche` is a niche, or two for their interface. The effect is in `cell_type` alone, if given.
    `weights` default to the true ones; pass `niche_weights` to plant a marker on real tissue.
    """
    cells = in_a_plane(cells)
    rng, table = np.random.default_rng(rng), true_weights(cells) if weights is None else weights
    niches = list(niche) if isinstance(niche, list | tuple) else [niche]
    for each in niches:
        checks.one_of("niche", each, table.columns)
    if len(table) != len(cells):
        raise ValueError(f"weights has {len(table):,} rows for {len(cells):,} cells.")
    weight = checks.numbers("weights", table[niches], (2,)).prod(axis=1)
    own = np.ones(len(cells), np.bool_) if cell_type is None else cells.is_type(cell_type)
    marked = add_field_mark(cells, name, scale=field_scale, sd=field_sd, noise=noise, rng=rng)
    offsets = np.empty(len(cells.samples))
    for samples in cells.samples_by_patient.values():
        offsets[samples] = rng.normal(0, checks.number("patient_sd", patient_sd, 0))
    values = marked.marks[name] + offsets[cells.sample_codes]
    if own.any() and weight[own].std() > 0:
        standard = (weight[own] - weight[own].mean()) / weight[own].std()
        values[own] += checks.number("effect", effect) * standard
    planted = {"marker": name, "cell_type": cell_type, "niche": niche, "effect": effect}
    truth = {**marked.truth, "associations": (*cells.truth.get("associations", ()), planted)}
    return dataclasses.replace(marked.with_marks(**{name: values}), truth=truth)
