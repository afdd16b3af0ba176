"""Tissues for the question: is the "mark" of "B" cells, from 0 to 1, higher near "A"?"""

from functools import partial
from typing import Any

import numpy as np

from ...tissue.cells import Cells
from ..distance_marks import add_distance_mark
from ..faults import add_staining_gradient
from .colocalisation import TISSUES as BASES
from .tissue import Design, Tissue, asking


def marked(
    base: Tissue, words: str = "the mark varies smoothly", name: str = "", **settings: Any
) -> Tissue:
    """A tissue's cells, with a mark that is unrelated to them."""
    return asking("marks", base, partial(_mark, **settings), words, name)


def _mark(
    cells: Cells,
    design: Design,
    rng: np.random.Generator,
    noise: float = 0.5,
    field_sd: float = 1.0,
    patient_sd: float = 0.0,
    staining_fold: float = 1.0,
) -> Cells:
    cells = add_distance_mark(
        cells,
        "mark",
        near="A",
        strength=design.strength,
        reach=design.reach,
        noise=noise,
        field_sd=field_sd,
        rng=rng,
    )
    if patient_sd:
        # A power moves a patient's level, and keeps the mark between 0 and 1.
        powers = rng.lognormal(0, patient_sd, design.n_patients)
        patients = cells.sample_codes // design.images_per_patient
        cells = cells.with_marks(mark=cells.marks["mark"] ** powers[patients])
    if staining_fold > 1:
        cells = add_staining_gradient(cells, ["mark"], fold=staining_fold, rng=rng)
    return cells


ENTRIES = (
    marked(BASES["random"], "the mark is white noise", field_sd=0, noise=1),
    marked(BASES["clustered"]),
    marked(BASES["clustered outline"]),
    marked(BASES["varying density"]),
    marked(BASES["packed"]),
    marked(BASES["rare types"]),
    marked(
        BASES["patient differences"],
        "the mark varies smoothly, and between patients",
        patient_sd=0.5,
    ),
    marked(BASES["shared clusters"]),
    marked(
        BASES["independent gradients"],
        "the mark's stain fades threefold across the image",
        name="staining gradient",
        field_sd=0,
        staining_fold=3,
    ),
)
