"""Does colocalisation, or another effect, differ between groups of patients?"""

from collections.abc import Callable, Hashable, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from ...tissue import checks
from ...tissue.arrays import Seed
from ...tissue.cells import Cells
from ...tissue.convert import CellsLike, aligned, as_cells, in_a_plane
from ...tissue.frames import decode
from ..colocalisation.all_pairs import all_pairs, pair_blocks
from ..colocalisation.folds import Folds, Reference, reference_setting, reference_types
from ..inference.options import Alternative, Options, as_setting
from ..inference.patients import DRAWS_PER_PATIENT
from ..nulls.pieces import Within, prepare, region_labels
from .common_fields import image_boxes, in_fields
from .feature_sets import Features
from .features import Field, field_size
from .groups import Grouping
from .image_folds import fold_response
from .image_tables import image_design

_REGION = "the region of each cell"


def compare_colocalisation(
    cells: CellsLike,
    groups: Any,
    *,
    radius: float,
    reference: Reference = None,
    covariates: Any = None,
    contrast: Sequence[Hashable] | None = None,
    alternative: Alternative = "two-sided",
    within: Within = None,
    field: Field = "smallest",
    rng: Seed = 0,
) -> pd.DataFrame:
    """For each ordered pair of different types: is the fold larger in one group of patients?

    Patients with many pairs count equally, by their log fold. Those with few count by their
    pairs, so that a rare or clustered type does not bias a group.

    Parameters
    ----------
    groups
        A column's name, or a mapping from patients to groups. A column may differ between one
        patient's images, as before and after treatment.
    covariates
        Columns' names, or a table indexed by patient.
    contrast, alternative
        As in `compare_groups`.
    cells, radius, reference, within
        As in `colocalisation_test`.
    field
        As in `image_features`. The smallest are the typical images of the group with the smallest.
    rng
        The seed of the permutations, and of the shifts that measure how precise each fold is.

    Returns
    -------
    DataFrame
        Each ``mean_<group>`` is that group's typical log₂ fold of `a` around `b`. `estimate` is
        log₂ of the first group's fold over the second's, adjusted for the covariates. The rest is
        as in `colocalisation`.

    Examples
    --------
    >>> from ecotone import methods, simulate
    >>> settings = {"responder": {"strength": 0.5}, "stable": {}}
    >>> cells = simulate.grouped_cohort(simulate.scenario, settings, n_patients=6, rng=0)
    >>> methods.compare_colocalisation(cells, "group", radius=20)["direction"][0]
    'higher in responder'
    """
    options = Options("calibrated", alternative, DRAWS_PER_PATIENT, rng, "patients")
    radius = checks.positive("radius", radius)
    within = aligned(cells, within, "within")
    if isinstance(covariates, str | list | tuple):
        covariates = checks.several(covariates)
    names = [n for n in (groups, within) if isinstance(n, str)]
    cells = in_a_plane(cells, marks=names + covariates if isinstance(covariates, list) else names)
    checks.whole("The number of cells", len(cells))
    grouping = image_grouping(cells, groups, covariates, contrast)
    codes = grouping.design["group"].cat.codes.to_numpy(np.int64)
    if within is not None:
        regions = region_labels(cells, within, "within")[0]
        cells = cells.with_marks(**{_REGION: np.where(regions < 0, np.nan, regions)})
    boxes = image_boxes(cells)
    size = field_size(field, boxes, codes)
    fields, images = in_fields(cells, boxes, size)
    compared = reference_types(cells, reference, None)
    pieces = prepare(fields, radius, None if within is None else _REGION)[1]
    folds = Folds.of(fields, pieces, radius, compared)
    a, b = all_pairs(len(cells.types))
    a, b = a[a != b], b[a != b]
    checks.whole("The number of types", len(cells.types), 2)
    seed = int(np.random.default_rng(rng).integers(1 << 63))
    blocks = pair_blocks(folds, a, options)
    responses, n_cells = zip(
        *(
            fold_response(folds, images, a[blocks == k], b[blocks == k], seed)
            for k in np.unique(blocks)
        ),
        strict=True,
    )
    types = pd.DataFrame({"a": decode(a, cells.types), "b": decode(b, cells.types)})
    features = Features(types, grouping.design, list(responses)).of_images(grouping.included)
    table = grouping.test(features, alternative=alternative, rng=seed)
    if len(grouping.names) == 2:
        sides = [table["estimate"] > 0, table["estimate"] < 0]
        directions = np.select(sides, [f"higher in {name}" for name in grouping.names], "")
        table.insert(table.columns.get_loc("pvalue"), "direction", directions)
    used = np.hstack(n_cells) * (codes[responses[0].rows] >= 0)[:, None]
    by_image = pd.DataFrame(used).groupby(responses[0].rows).sum()
    table.insert(table.shape[1] - 1, "n_samples", (by_image > 0).sum().to_numpy())
    table.insert(table.shape[1] - 1, "n_cells", by_image.sum().round().to_numpy(np.int64))
    table.attrs["settings"] = options.settings(radius=radius, within=as_setting(within)) | {
        "reference": reference_setting(cells, compared, np.zeros(len(cells.types), np.bool_)),
        "field": None if size is None else size.tolist(),
    }
    return table


def image_grouping(
    cells: Cells, groups: Any, covariates: Any, contrast: Sequence[Hashable] | None
) -> Grouping:
    """A row for each image. Groups and covariates are marks' names, or are indexed by patient."""
    design = image_design(cells).set_index("patient")
    filled = np.array([len(rows) > 0 for rows in cells.sample_rows])

    def columns(names: list[str]) -> pd.DataFrame:
        for name in names:
            cells.mark(name, "column")
            if name not in design:
                raise ValueError(f"The column {name!r} must have one value in each image.")
        return design.loc[filled, names]

    found = Grouping.of(
        design.index[filled],
        columns([groups])[groups] if isinstance(groups, str) else groups,
        columns(covariates) if isinstance(covariates, list) else covariates,
        contrast,
    )
    rows = found.design.set_axis(np.flatnonzero(filled)).reindex(range(len(filled)))
    return Grouping(rows.assign(included=rows["included"].eq(True)), found.names)


def patient_effects(
    cells: CellsLike, statistic: Callable[[Cells], Any], column: str = "estimate"
) -> pd.DataFrame:
    """A row for each patient, for `compare_groups`: `statistic` of that patient's cells alone.

    It returns a number, a Series, a test's result, or a table, whose rows are named by its first
    two or three columns and valued by `column`.
    """
    cells, rows = as_cells(cells), {}
    for patient, samples in cells.samples_by_patient.items():
        own = np.isin(cells.sample_codes, samples)
        if not own.any():
            continue
        result = statistic(cells.subset(own))
        if isinstance(result, pd.DataFrame):
            checks.one_of("column", column, result.columns)
            n_keys = next((n for n in (2, 3) if not result.iloc[:, :n].duplicated().any()), 4)
            result = result.set_index(list(result.columns[:n_keys]))[column]
        elif not isinstance(result, pd.Series):
            value = result if isinstance(result, Real) else getattr(result, column, None)
            if not isinstance(value, Real):
                raise ValueError(
                    f"statistic returned {result!r}, which has no number column={column!r}."
                )
            result = pd.Series({column: value})
        rows[patient] = result
    return pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="patient"))
