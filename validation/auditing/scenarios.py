"""For each kind of test: named data with no effect, and with one. Lengths are µm."""

import functools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from ... import simulate
from ...tissue.cells import Cells
from .tissues import PATIENTS, PILOT, REACH, TISSUES, Tissue

Rng: TypeAlias = np.random.Generator


@dataclass(frozen=True)
class Scenario:
    """`generate(rng=…)` gives one dataset. In a `null` there is nothing to detect."""

    name: str
    generate: Callable[..., Any]
    null: bool = True
    description: str = ""


def _on_tissues(
    add: Callable[..., Cells],
    settings: Mapping[str, tuple[str, Mapping[str, Any]]],
    effects: Mapping[str, float],
    effect: str,
    pilot: Tissue | None,
) -> Iterator[Scenario]:
    """Each shared tissue as a null, then some of them with `add(…, strength=)`."""
    tissues = TISSUES | ({PILOT: pilot} if pilot else {})
    cases = [(name, 0.0) for name in tissues] + [(n, s) for n, s in effects.items() if n in tissues]
    for name, strength in [*cases, ("random labels", 4 * effects["random labels"])]:
        words, options = settings.get(name, settings[""])
        description = f"{tissues[name].description}{words}"
        yield Scenario(
            f"{name} + {strength:g}" if strength else name,
            functools.partial(add, tissues[name], strength, **options),
            not strength,
            f"{description}; {effect.format(strength)}" if strength else description,
        )


def colocalisation(pilot: Tissue | None) -> Iterator[Scenario]:
    """Does "A" gather around "B"?"""
    effects = {"random labels": 0.125, "self-clustering": 0.2, PATIENTS: 0.15, PILOT: 0.3}
    effect = f"a share {{:g}} of A is recruited to within {REACH:g} µm of B"
    return _on_tissues(Tissue.attracted, {"": ("", {})}, effects, effect, pilot)


def _marked(
    tissue: Tissue, strength: float, *, rng: Rng, patient_sd: float = 0, **mark: float
) -> Cells:
    settings = {"noise": 0.5, "field_sd": 1.0, **mark}
    cells = simulate.add_distance_mark(
        tissue.make(rng=rng), "mark", near="A", strength=strength, reach=REACH, rng=rng, **settings
    )
    powers = rng.lognormal(0, patient_sd, len(cells.samples))[cells.sample_codes]
    return cells.with_marks(mark=cells.marks["mark"] ** powers)


def mark_association(pilot: Tissue | None) -> Iterator[Scenario]:
    """Is the "mark" of "B" cells, which lies between 0 and 1, higher near "A"?"""
    settings: dict[str, tuple[str, dict[str, Any]]] = {
        "": ("; the mark varies smoothly", {}),
        "random labels": ("; the mark is white noise", {"field_sd": 0, "noise": 1}),
        PATIENTS: ("; the mark varies smoothly, and between patients", {"patient_sd": 0.5}),
    }
    effects = {"random labels": 0.5, "self-clustering": 2, PATIENTS: 1, PILOT: 2}
    return _on_tissues(_marked, settings, effects, "its logit is {:g} higher beside A", pilot)


def _signalling(
    tissue: Tissue, strength: float, *, rng: Rng, patient_sd: float = 0, **expression: float
) -> Cells:
    cells = simulate.add_ligand_receptor(
        tissue.attracted(0.3, rng=rng), "A", "B", coupling=strength, rng=rng, **expression
    )
    if not patient_sd:
        return cells
    kept = np.exp(-patient_sd * rng.exponential(size=len(cells.samples)))[cells.sample_codes]
    return cells.with_marks(
        **{gene: rng.binomial(cells.marks[gene], kept) for gene in ("ligand", "receptor")}
    )


def ligand_receptor(pilot: Tissue | None) -> Iterator[Scenario]:
    """Do "A" cells with more "ligand" have "B" neighbours with more "receptor"?"""
    settings: dict[str, tuple[str, dict[str, Any]]] = {
        "": ("; each gene varies smoothly", {"field_sd": 0.7}),
        "random labels": ("; cells' counts are independent", {}),
        "density gradients": ("; the genes share a smooth depth", {"depth_sd": 0.7}),
        "packed cells": ("; counts are sparse", {"mean_count": 0.15, "depth_sd": 0.5}),
        PATIENTS: ("; both genes are low in some patients", {"patient_sd": 1}),
    }
    effects = {"random labels": 0.3, "self-clustering": 1, PATIENTS: 0.3, PILOT: 1}
    return _on_tissues(_signalling, settings, effects, "the coupling is {:g}", pilot)


_SIX = dict.fromkeys("ABCDEF", 1 / 6)
_DENSITY = 0.0075


def _labelled(shares: Mapping[str, float], rng: Rng, side: float = 800) -> Cells:
    sites = simulate.poisson(_DENSITY, window=(0, 0, side, side), rng=rng)
    return simulate.label_randomly(sites, shares, rng=rng)


def _six_clustered(rng: Rng, ragged: bool = False) -> Cells:
    window = simulate.ragged_window(rng=rng) if ragged else (0, 0, 800, 800)
    shape: dict[str, Any] = {"cluster_size": 30, "scale": 25, "window": window, "rng": rng}
    return simulate.superpose(*(simulate.thomas(_DENSITY / 6, cell_type=t, **shape) for t in _SIX))


def _six_in_gradients(rng: Rng) -> Cells:
    field = simulate.gaussian_field(80, rng=rng)
    return simulate.thin(_labelled(_SIX, rng), lambda x, y: (1 + np.tanh(field(x, y))) / 2, rng=rng)


def _six_packed(rng: Rng) -> Cells:
    return simulate.label_randomly(simulate.lattice(_DENSITY, rng=rng), _SIX, rng=rng)


def _unlike_patients(rng: Rng) -> Cells:
    return simulate.cohort(
        functools.partial(_labelled, side=400),
        n_patients=6,
        patient=lambda rng: {"shares": dict(zip(_SIX, rng.dirichlet([1] * 6), strict=True))},
        rng=rng,
    )


def _relabelled(pilot: Tissue, rng: Rng) -> Cells:
    return simulate.label_randomly(pilot.make(rng=rng), _SIX, rng=rng)


def _niches(rng: Rng, contrast: float) -> Cells:
    composition = _DENSITY * (0.07 + 0.29 * np.repeat(np.eye(3), 2, axis=1))
    return simulate.niche_tissue(composition, contrast=contrast, rng=rng)


def niche_structure(pilot: Tissue | None) -> Iterator[Scenario]:
    """Do the types vary together, as they would in niches?"""
    rare = dict.fromkeys("ABC", 1 / 3 - 0.005) | dict.fromkeys("DEF", 0.005)
    nulls: dict[str, tuple[Callable[..., Cells], str]] = {
        "random labels": (functools.partial(_labelled, _SIX), "six equal types at random"),
        "self-clustering": (_six_clustered, "six types in independent clusters"),
        "outline and holes": (
            functools.partial(_six_clustered, ragged=True),
            "independent clusters in a ragged outline with holes",
        ),
        "density gradients": (_six_in_gradients, "random labels; all share a density field"),
        "packed cells": (_six_packed, "random labels on packed cells"),
        "rare types": (functools.partial(_labelled, rare), "three of six types are 0.5% each"),
        PATIENTS: (_unlike_patients, "six patients, each a uniform mixture of their own"),
    }
    if pilot:
        nulls[PILOT] = functools.partial(_relabelled, pilot), "real positions, random labels"
    for name, (generate, description) in nulls.items():
        yield Scenario(name, generate, True, description)
    for contrast in (0.3, 0.5, 1):
        description = f"three niches, each rich in two of six types, at contrast {contrast:g}"
        generate = functools.partial(_niches, contrast=contrast)
        yield Scenario(f"niches at {contrast:g}", generate, False, description)
