"""A cohort with something for every step of an analysis to find."""

import dataclasses

import numpy as np

from ..tissue.arrays import Seed
from ..tissue.cells import Cells
from ..tissue.headers import MICRONS
from .cohorts import grouped_cohort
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
