"""The catalogue's tissues, by name, in the form that a study file can call."""

from ..tissue import checks
from ..tissue.arrays import Seed
from ..tissue.cells import Cells
from .catalogue.entries import CATALOGUE
from .catalogue.tissue import REACH

TISSUES = {name: tissue.description for name, tissue in CATALOGUE.items()}


class _Usual(float):
    """A default that gives way to a tissue's own value, unlike the same number from a caller."""


_SIDE = _Usual(800)
_SHARE = _Usual(0.1)


def scenario(
    tissue: str = "clustered",
    *,
    strength: float = 0.0,
    reach: float = REACH,
    n_patients: int = 1,
    images_per_patient: int = 1,
    side: float = _SIDE,
    share: float = _SHARE,
    patient_sd: float = 0.0,
    rng: Seed = None,
) -> Cells:
    """A cohort of one of the tissues in `CATALOGUE`.

    Parameters
    ----------
    tissue
        Its name. `TISSUES` describes each.
    strength, reach
        The effect to plant, as in `Tissue.generate`. In a tissue for colocalisation they are those
        of `plant_attraction`, from "A" to "B".
    n_patients, images_per_patient
        The cohort's size.
    side
        The side of an image in µm; 800 gives about 3,000 cells (5,500 if packed). Left out, it is
        the tissue's own.
    share
        About what share of the cells are A, and are B. Left out, it is the tissue's own.
    patient_sd
        The standard deviation of the log abundances of A and of B between patients.
    rng
        A seed or generator.

    Returns
    -------
    Cells
        The cohort, in µm.
    """
    checks.one_of("tissue", tissue, CATALOGUE)
    return CATALOGUE[tissue].generate(
        n_patients=n_patients,
        images_per_patient=images_per_patient,
        strength=strength,
        side=None if isinstance(side, _Usual) else side,
        share=None if isinstance(share, _Usual) else share,
        patient_sd=patient_sd,
        reach=reach,
        rng=rng,
    )
