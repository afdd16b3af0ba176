"""What an entry of the catalogue is."""

import dataclasses
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from ...tissue import checks
from ...tissue.arrays import Seed
from ...tissue.cells import Cells, FrozenMapping
from ...tissue.headers import MICRONS
from ..cohorts import cohort

QUESTIONS = ("colocalisation", "zones", "marks", "ligand-receptor", "niches")
REACH = 15.0


@dataclass(frozen=True)
class Design:
    """The checked settings of one cohort. `side` and `share` are NaN where a tissue has none."""

    n_patients: int
    images_per_patient: int
    strength: float
    side: float
    share: float
    patient_sd: float
    reach: float


Place: TypeAlias = Callable[[Design, np.random.Generator], Cells]
Plant: TypeAlias = Callable[[Cells, Design, np.random.Generator], Cells]


@dataclass(frozen=True, eq=False)
class Tissue:
    """A named kind of tissue, from which cohorts with a known truth can be drawn.

    Attributes
    ----------
    name, description
        Its name in `CATALOGUE`, and what it is in a few words.
    question
        What it is made for, which decides its marks and what `strength` plants:
        "colocalisation", "zones", "marks", "ligand-receptor" or "niches".
    null_for
        The questions whose effect is zero in it at strength 0. It is empty for a tissue that has
        an effect of its own.
    keywords
        What a test of colocalisation must be given for the tissue to be a null, such as
        ``{"within": "niche"}``.
    side, share
        Its own side in µm, and its own share of A and of B. None where they cannot be set.
    fewest_patients
        2 for a tissue that is a null only for patients in general, as each has an effect.
    place, plant
        The two steps of `generate`: one places a cohort's cells, and one adds marks and effect.
    """

    name: str
    description: str
    question: str
    null_for: frozenset[str]
    place: Place = field(repr=False)
    plant: Plant = field(repr=False)
    keywords: Mapping[str, Any] = field(default_factory=dict)
    side: float | None = 800.0
    share: float | None = None
    fewest_patients: int = 1

    def __post_init__(self) -> None:
        checks.one_of("question", self.question, QUESTIONS)
        object.__setattr__(self, "keywords", FrozenMapping(self.keywords))

    def generate(
        self,
        *,
        n_patients: int = 1,
        images_per_patient: int = 1,
        strength: float = 0.0,
        side: float | None = None,
        share: float | None = None,
        patient_sd: float = 0.0,
        reach: float = REACH,
        rng: Seed = None,
    ) -> Cells:
        """Draw a cohort.

        Parameters
        ----------
        n_patients, images_per_patient
            The cohort's size.
        strength
            The effect to plant. By `question`, it is the share of A that is recruited to B; how
            much denser A is in the "core" (1 is twice); the rise in the mark's logit beside A;
            the coupling of `add_ligand_receptor`; or the contrast of three niches, from 0 to 1.
        side
            The side of an image in µm. The default is the tissue's own.
        share
            About what share of the cells are A, and are B. The default is the tissue's own.
        patient_sd
            The standard deviation of the log abundances of A and of B between patients. Like
            `share`, it is only for tissues whose own `share` is not None.
        reach
            How far attraction, or a mark's rise, extends from a cell, in µm.
        rng
            A seed or generator.

        Returns
        -------
        Cells
            The cohort, in µm, with the tissue's name in ``truth["name"]``.
        """
        if self.side is None and side is not None:
            raise ValueError(f"side cannot be set for {self.name!r}, whose images are real.")
        if self.share is None and (share is not None or patient_sd != 0):
            raise ValueError(
                f"share and patient_sd cannot be set for {self.name!r}, whose abundances are "
                "part of its recipe. Leave them out."
            )
        side = self.side if side is None else side
        share = self.share if share is None else share
        design = Design(
            n_patients=checks.whole("n_patients", n_patients),
            images_per_patient=checks.whole("images_per_patient", images_per_patient),
            strength=checks.number("strength", strength),
            side=np.nan if side is None else checks.positive("side", side),
            share=np.nan if share is None else checks.number("share", share, 0, 0.49),
            patient_sd=checks.number("patient_sd", patient_sd, 0),
            reach=checks.positive("reach", reach),
        )
        rng = np.random.default_rng(rng)
        cells = self.place(design, rng)
        named = dataclasses.replace(cells, truth={**cells.truth, "name": self.name}, unit=MICRONS)
        return self.plant(named, design, rng)


def asking(question: str, base: Tissue, plant: Plant, words: str, name: str = "") -> Tissue:
    """The cells of another tissue, with the marks that make them a null for this question."""
    return dataclasses.replace(
        base,
        name=name or f"{question}: {base.name}",
        description=f"{base.description}; {words}",
        question=question,
        null_for=frozenset({question}),
        plant=plant,
        keywords={},
    )


def alike_images(image: Callable[..., Cells], design: Design, rng: np.random.Generator) -> Cells:
    """A cohort in which every image is `image(side=…, rng=…)`."""
    return cohort(
        lambda rng: image(side=design.side, rng=rng),
        n_patients=design.n_patients,
        images_per_patient=design.images_per_patient,
        rng=rng,
    )
