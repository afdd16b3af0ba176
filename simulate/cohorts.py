"""Cohorts: several patients who differ, with several images each."""

import dataclasses
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from ..tissue import checks
from ..tissue.arrays import Seed
from ..tissue.cells import Cells
from .compose import concatenate


def cohort(
    image: Callable[..., Cells],
    *,
    n_patients: int,
    images_per_patient: int = 1,
    patient: Callable[[np.random.Generator], Mapping[str, Any]] | None = None,
    rng: Seed = None,
) -> Cells:
    """Call `image(rng=…, **settings)` for each image of each patient.

    `patient(rng)` draws the settings that one patient's images share, such as an abundance or
    a strength of attraction. `truth["patients"]` keeps them, and `truth["images"]` each image's
    own truth.
    """
    checks.whole("n_patients", n_patients)
    checks.whole("images_per_patient", images_per_patient)
    rng = np.random.default_rng(rng)
    settings = [dict(patient(rng)) if patient else {} for _ in range(n_patients)]
    images = [[image(rng=rng, **own) for _ in range(images_per_patient)] for own in settings]
    return assemble(images, settings, "cohort")


def grouped_cohort(
    image: Callable[..., Cells],
    groups: Mapping[Any, Mapping[str, Any]],
    *,
    n_patients: int | Sequence[int],
    images_per_patient: int = 1,
    patient: Callable[[np.random.Generator], Mapping[str, Any]] | None = None,
    rng: Seed = None,
) -> Cells:
    """A `cohort` with `n_patients` in each group, whose images also get their group's settings.

    The mark "group" holds each cell's group, and `truth["groups"]` each patient's.
    """
    if np.size(n_patients) not in (1, len(groups)):
        raise ValueError(
            f"n_patients must be one number, or one for each group, not {n_patients!r}."
        )
    sizes = np.broadcast_to(n_patients, len(groups)).tolist()
    names = [
        n
        for n, size in zip(groups, sizes, strict=True)
        for _ in range(checks.whole("n_patients", size))
    ]
    waiting = iter(names)

    def settings(rng: np.random.Generator) -> dict[str, Any]:
        return {**(patient(rng) if patient else {}), **groups[next(waiting)]}

    cells = cohort(
        image,
        n_patients=len(names),
        images_per_patient=images_per_patient,
        patient=settings,
        rng=rng,
    )
    marked = cells.with_marks(
        group=np.array(names, object)[cells.sample_codes // images_per_patient]
    )
    truth = {**cells.truth, "groups": dict(zip(cells.samples_by_patient, names, strict=True))}
    return dataclasses.replace(marked, truth=truth)


def assemble(
    images: Sequence[Sequence[Cells]], settings: Sequence[Mapping[str, Any]], name: str
) -> Cells:
    """Join each patient's images, named P1-1, P1-2, P2-1 and so on."""
    names = [f"P{number:0{len(str(len(images)))}}" for number in range(1, len(images) + 1)]
    samples: dict[Hashable, Cells] = {}
    patients: dict[Hashable, Hashable] = {}
    for patient, own in zip(names, images, strict=True):
        for number, image in enumerate(own, start=1):
            sample = f"{patient}-{number:0{len(str(len(own)))}}"
            samples[sample], patients[sample] = image, patient
    return concatenate(
        list(samples.values()),
        range(len(samples)),
        windows={sample: image.window for sample, image in samples.items()},
        patients=patients,
        truth={
            "name": name,
            "patients": dict(zip(names, settings, strict=True)),
            "images": {sample: image.truth for sample, image in samples.items()},
        },
    )
