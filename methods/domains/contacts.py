"""Contacts between types or domains, and agreement of domains with an annotation."""

from typing import Any

import numpy as np
import pandas as pd

from ...tissue.arrays import Seed
from ...tissue.cells import Cells
from ...tissue.convert import CellsLike, aligned, as_cells, relabelled
from ...tissue.frames import decode
from ...tissue.units import Microns, checked_length
from ..cohorts.colocalisation import patient_effects
from ..cohorts.groups import compare_groups
from ..colocalisation.all_pairs import all_pairs
from ..colocalisation.pair_counts import count_pairs
from ..nulls.pieces import prepare, region_labels

_CONTACT_RADIUS = Microns(40)


def contacts(
    cells: CellsLike, labels: Any = None, *, radius: float = _CONTACT_RADIUS
) -> pd.DataFrame:
    """For each pair of types, or of other `labels`: the links within `radius` (40 µm by default).

    `log_fold_change` is UTAG's ln(observed + 1) − ln(expected + 1). `expected` is the exact mean
    over shuffles of the labels within each image. It is NaN where a label is absent.
    """
    cells = relabelled(cells, labels)
    radius = checked_length("radius", radius, cells)
    cells, pieces = prepare(cells, radius, solid=True)
    (a, b), counts = all_pairs(len(cells.types)), count_pairs(pieces, radius)
    times = np.where(a == b, 2, 1)
    observed = counts.observed.sum(axis=0).ravel() // times
    expected = counts.expected.sum(axis=0).ravel() / times
    change = np.where(expected > 0, np.log1p(observed) - np.log1p(expected), np.nan)
    names = {"a": decode(a, cells.types), "b": decode(b, cells.types)}
    return pd.DataFrame(names).assign(observed=observed, expected=expected, log_fold_change=change)


def compare_contacts(
    cells: CellsLike,
    groups: Any,
    labels: Any = None,
    *,
    radius: float = _CONTACT_RADIUS,
    **options: Any,
) -> pd.DataFrame:
    """`compare_groups` on each patient's mean, over images, of the log fold changes of `contacts`.

    These also change with how large and how compact domains are. To set that aside, use
    `compare_colocalisation` on `cells.with_types(labels)`.
    """
    cells = relabelled(cells, labels)
    radius = checked_length("radius", radius, cells)

    def changes(patient: Cells) -> pd.Series:
        images = [
            name
            for name, rows in zip(patient.samples, patient.sample_rows, strict=True)
            if len(rows)
        ]
        tables = pd.concat(contacts(patient.image(name), radius=radius) for name in images)
        return tables.groupby(["a", "b"], sort=False)["log_fold_change"].mean()

    return compare_groups(patient_effects(cells, changes), groups, **options)


def domain_agreement(
    cells: CellsLike, labels: Any, annotation: Any, *, rng: Seed = None
) -> pd.DataFrame:
    """For each image: how well the labels, a shuffle of them, and the cell types match annotation.

    The Rand index and homogeneity both reward finer labels; the adjusted Rand index does not.
    Cells without an annotation are left out.
    """
    from sklearn import metrics

    labels, annotation = aligned(cells, labels, "labels"), aligned(cells, annotation, "annotation")
    cells = as_cells(
        cells, marks=[name for name in (labels, annotation) if isinstance(name, str)], typed=False
    )
    found, truth = (
        cells.with_types(labels).type_codes,
        region_labels(cells, annotation, "annotation")[0],
    )
    scores = metrics.rand_score, metrics.adjusted_rand_score, metrics.homogeneity_score
    generator, table = np.random.default_rng(rng), []
    for sample, rows in zip(cells.samples, cells.sample_rows, strict=True):
        if len(rows := rows[truth[rows] >= 0]):
            candidates = found[rows], generator.permutation(found[rows]), cells.type_codes[rows]
            for name, own in zip(("labels", "shuffled", "cell types"), candidates, strict=True):
                table.append((sample, name, *(score(truth[rows], own) for score in scores)))
    return pd.DataFrame(
        table, columns=["sample", "labelling", "rand", "adjusted_rand", "homogeneity"]
    )
