"""For each question about tissue: the catalogue's nulls, and some of them with an effect."""

import functools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from ...simulate.catalogue.entries import CATALOGUE
from ...simulate.catalogue.tissue import REACH, Tissue

Rng: TypeAlias = np.random.Generator

PATIENTS = "patient differences"
PILOT = "pilot"
_RANDOM = "random labels"
_CLUSTERED = "self-clustering"
_COHORT_SIZE = 6  # of the tissues that are about differences between patients
# An audit's reader has not met the catalogue, so its terser names are spelt out.
_SPELT_OUT = {
    "random": _RANDOM,
    "clustered": _CLUSTERED,
    "outline": "random labels in an outline",
    "clustered outline": "outline and holes",
    "varying density": "density gradients",
    "packed": "packed cells",
    "packed, painted": "packed cells",
}


@dataclass(frozen=True)
class Scenario:
    """`generate(rng=…)` gives one dataset. In a `null` there is nothing to detect."""

    name: str
    generate: Callable[..., Any]
    null: bool = True
    description: str = ""


def _nulls(question: str, pilot: Tissue | None) -> dict[str, Tissue]:
    """The nulls that a test can be given with no further keywords, by their names in an audit."""
    found = {}
    for tissue in (*CATALOGUE.values(), *([pilot] if pilot else [])):
        if question in tissue.null_for and not tissue.keywords:
            name = tissue.name.removeprefix(f"{question}: ")
            found[_SPELT_OUT.get(name, name)] = tissue
    return found


def _scenario(name: str, tissue: Tissue, strength: float = 0.0, effect: str = "") -> Scenario:
    n_patients = _COHORT_SIZE if name == PATIENTS or tissue.fewest_patients > 1 else 1
    generate = functools.partial(tissue.generate, n_patients=n_patients, strength=strength)
    description = tissue.description
    if n_patients > 1:
        description = f"{n_patients} patients: {description}"
    if not strength:
        return Scenario(name, generate, True, description)
    planted = effect.format(strength)
    return Scenario(f"{name} + {strength:g}", generate, False, f"{description}; {planted}")


def _battery(
    question: str, pilot: Tissue | None, strengths: Mapping[str, float], effect: str
) -> Iterator[Scenario]:
    """Each null, then some of them with an effect of these `strengths`, then a strong effect."""
    tissues = _nulls(question, pilot)
    for name, tissue in tissues.items():
        yield _scenario(name, tissue)
    for name, strength in (*strengths.items(), (_RANDOM, 4 * strengths[_RANDOM])):
        if name in tissues:
            yield _scenario(name, tissues[name], strength, effect)


def colocalisation(pilot: Tissue | None) -> Iterator[Scenario]:
    """Does "A" gather around "B"?"""
    strengths = {_RANDOM: 0.125, _CLUSTERED: 0.2, PATIENTS: 0.15, PILOT: 0.3}
    effect = f"a share {{:g}} of A is recruited to within {REACH:g} µm of B"
    return _battery("colocalisation", pilot, strengths, effect)


def zones(pilot: Tissue | None) -> Iterator[Scenario]:
    """Is "A" more common where the mark "zone" is "core"?"""
    strengths = {_RANDOM: 0.3, _CLUSTERED: 2, PATIENTS: 0.3, PILOT: 2}
    return _battery("zones", pilot, strengths, "A is 1 + {:g} times as dense in the zone")


def mark_association(pilot: Tissue | None) -> Iterator[Scenario]:
    """Is the "mark" of "B" cells, which lies between 0 and 1, higher near "A"?"""
    strengths = {_RANDOM: 0.5, _CLUSTERED: 2, PATIENTS: 1, PILOT: 2}
    return _battery("marks", pilot, strengths, "its logit is {:g} higher beside A")


def ligand_receptor(pilot: Tissue | None) -> Iterator[Scenario]:
    """Do "A" cells with more "ligand" have "B" neighbours with more "receptor"?"""
    strengths = {_RANDOM: 0.3, _CLUSTERED: 1, PATIENTS: 0.3, PILOT: 1}
    return _battery("ligand-receptor", pilot, strengths, "the coupling is {:g}")


def niche_structure(pilot: Tissue | None) -> Iterator[Scenario]:
    """Do the types vary together, as they would in niches?"""
    tissues = _nulls("niches", pilot)
    for name, tissue in tissues.items():
        yield _scenario(name, tissue)
    for contrast in (0.3, 0.5, 1):
        description = f"three niches, each rich in two of six types, at contrast {contrast:g}"
        generate = functools.partial(tissues[_RANDOM].generate, strength=contrast)
        yield Scenario(f"niches at {contrast:g}", generate, False, description)
