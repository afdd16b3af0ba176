"""A pilot's images, cut into the fields that a study would image."""

import dataclasses
import itertools

import numpy as np

from ...methods.cohorts.common_fields import image_boxes
from ...tissue import checks
from ...tissue.cells import Cells
from ...tissue.spatial.windows import EstimatedWindow

_LEAST_FILLED = 0.5  # of the cells in the field of a typical cell
_SHORTFALL = 0.05  # by which an image may be smaller than its fields


def square_fields(cells: Cells, side: float) -> Cells:
    """Squares that do not overlap and lie mostly in tissue, as further images of each patient."""
    side = checks.positive("field", side)
    members, patients = [], []
    for name, rows, (low, high) in zip(
        cells.samples, cells.sample_rows, image_boxes(cells), strict=True
    ):
        counts = np.nan_to_num((high - low) / side + _SHORTFALL).astype(int)
        corner = (low + high - counts * side) / 2
        places = np.floor((np.column_stack([cells.x[rows], cells.y[rows]]) - corner) / side)
        inside = ((places >= 0) & (places < counts)).all(axis=1)
        codes = (places[inside] @ [counts[1], 1]).astype(int)
        if sizes := np.bincount(codes).tolist():
            typical = np.median(np.take(sizes, codes))
            fields = np.split(rows[inside][codes.argsort(kind="stable")], np.cumsum(sizes)[:-1])
            filled = list(itertools.compress(fields, np.array(sizes) >= _LEAST_FILLED * typical))
            members += filled
            patients += [cells.patients.get(name, name)] * len(filled)
    if lost := [name for name in cells.samples_by_patient if name not in patients]:
        raise ValueError(
            f"field={side:g} is larger than the images of patients {checks.listing(lost)}."
        )
    return dataclasses.replace(
        cells.take(np.concatenate(members)),
        sample_codes=np.repeat(np.arange(len(members)), list(map(len, members))),
        windows={
            n: EstimatedWindow(cells.x[rows], cells.y[rows]) for n, rows in enumerate(members)
        },
        patients=dict(enumerate(patients)),
        index=None,
    )
