"""Contacts between types or domains, and agreement of domains with an annotation."""

import itertools
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ...tissue import checks
from ...tissue.arrays import Seed
from ...tissue.convert import CellsLike, aligned, as_cells, relabelled
from ...tissue.frames import decode
from ...tissue.units import Microns, checked_length
from ..cohorts.colocalisation import image_grouping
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
    covariates: Any = None,
    contrast: Sequence[Hashable] | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Do groups of patients differ in the log fold changes of their images' `contacts`?

    These also change with how large and how compact domains are. To set that aside, use
    `compare_colocalisation` on `cells.with_types(labels)`.

    Parameters
    ----------
    cells, labels, radius
        As in `contacts`.
    groups, covariates, contrast
        As in `compare_colocalisation`.
    **options
        `method`, `alternative` and `rng`, as in `compare_groups`.

    Returns
    -------
    DataFrame
        As from `compare_groups`, with a row for each `a` and `b`.
    """
    if isinstance(covariates, str | list | tuple):
        covariates = checks.several(covariates)
    marks = [groups] if isinstance(groups, str) else []
    cells = relabelled(cells, labels, marks + covariates if isinstance(covariates, list) else marks)
    radius = checked_length("radius", radius, cells)
    checks.whole("The number of cells", len(cells))
    grouping = image_grouping(cells, groups, covariates, contrast)
    images = itertools.compress(cells.samples, grouping.included)
    tables = [contacts(cells.image(name), radius=radius) for name in images]
    changes = np.array([table["log_fold_change"] for table in tables])
    found = grouping.test(changes, **{"rng": 0} | options)
    return tables[0][["a", "b"]].join(found.drop(columns="feature"))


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
