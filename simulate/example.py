"""Cohorts with something for every step of an analysis to find."""

import dataclasses
from typing import Any

import numpy as np

from ..tissue import checks
from ..tissue.arrays import Seed
from ..tissue.cells import Cells
from ..tissue.headers import MICRONS
from .cohorts import assemble, grouped_cohort
from .niche_cells import add_niche_marker, niche_tissue
from .planting import plant_attraction
from .survival import add_survival

_TUMOUR = "Keratin-positive tumor"


def example_cohort(n_patients: int = 30, *, rng: Seed = None) -> Cells:
    """Breast tumours with four niches, in two groups of patients, with markers and survival.

    In responders, macrophages gather around endothelium. "PD-L1" rises in the macrophages of the
    inflammatory niche, and "Ki67" is noise. The hazard rises with the density of tumour cells.
    """
    generator = np.random.default_rng(rng)

    def image(rng: np.random.Generator, strength: float) -> Cells:
        cells = niche_tissue(window=(0, 0, 600, 600), prevalence=rng.uniform(0.02, 0.2), rng=rng)
        for name, effect in (("PD-L1", 0.8), ("Ki67", 0)):
            cells = add_niche_marker(
                cells, name, niche="inflammatory", effect=effect, cell_type="Macrophages", rng=rng
            )
        cells = dataclasses.replace(cells, marks={n: cells.marks[n] for n in ("PD-L1", "Ki67")})
        return plant_attraction(
            cells, "Macrophages", "Endothelial", strength=strength, reach=12, rng=rng
        )

    groups = {"responder": {"strength": 0.4}, "stable": {"strength": 0.0}}
    sizes = [n_patients // 2, n_patients - n_patients // 2]
    cells = grouped_cohort(image, groups, n_patients=sizes, rng=generator)
    cells = add_survival(
        cells, lambda own: own.is_type(_TUMOUR).sum(), log_hazard_ratio=1.2, rng=generator
    )
    outcome = cells.truth["survival"].iloc[cells.sample_codes]
    marked = cells.with_marks(time=outcome["time"], event=outcome["event"])
    return dataclasses.replace(marked, unit=MICRONS, source="The cohort is simulated.")


def example_trial(n_patients: int = 24, *, rng: Seed = None) -> Cells:
    """A trial with two arms, and a biopsy of each patient before and after treatment.

    Parameters
    ----------
    n_patients
        They alternate between "drug" and "placebo", and each two between the batches.
    rng
        A seed or generator.

    Returns
    -------
    Cells
        The marks are `arm`, `timepoint` and `batch`. Macrophages gather around endothelium, as
        strongly before as after in each patient, except that the drug adds to it. The second
        batch has more inflammation.

    Examples
    --------
    >>> from ecotone.simulate import example_trial
    >>> example_trial(4, rng=0).to_frame().groupby("timepoint")["sample"].nunique().to_dict()
    {'post': 4, 'pre': 4}
    """
    generator = np.random.default_rng(rng)
    images = []
    for patient in range(checks.whole("n_patients", n_patients)):
        arm = ("drug", "placebo")[patient % 2]
        batch = patient // 2 % 2
        strength = generator.uniform(0, 0.2)
        prevalence = generator.uniform(0.02, 0.1) + 0.1 * batch
        biopsies = []
        for timepoint in ("pre", "post"):
            gain = 0.35 if (arm, timepoint) == ("drug", "post") else 0.0
            cells = niche_tissue(window=(0, 0, 600, 600), prevalence=prevalence, rng=generator)
            marks = {"arm": arm, "timepoint": timepoint, "batch": f"B{batch + 1}"}
            cells = dataclasses.replace(cells, marks={}).with_marks(
                **{name: np.full(len(cells), value, object) for name, value in marks.items()}
            )
            planting: dict[str, Any] = {"strength": strength + gain, "reach": 12, "rng": generator}
            biopsies.append(plant_attraction(cells, "Macrophages", "Endothelial", **planting))
        images.append(biopsies)
    trial = assemble(images, [{}] * n_patients, "trial")
    return dataclasses.replace(trial, unit=MICRONS, source="The trial is simulated.")
