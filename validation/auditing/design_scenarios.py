"""Scenarios for designs beyond two independent groups. Each image's variables are marks."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ... import simulate
from ...simulate.catalogue.tissue import Tissue
from ...simulate.cohorts import assemble
from ...tissue.cells import Cells
from .scenarios import PATIENTS, PILOT, Rng, Scenario

_SIDE = 400
_TIMEPOINTS = ("before", "later")
_SPREAD_OF_PATIENTS = 0.3


def _trial(
    rng: Rng,
    sizes: Sequence[int],
    paired: bool = False,
    graded: bool = False,
    tissue: str | Tissue = "random",
    effect: float = 0,
    treated: Mapping[str, Any] | None = None,
    uneven: bool = False,
    drift: float = 0,
) -> Cells:
    """The treated images get the `effect`, and any other settings.

    They are the first group's, and of paired images only the later. With `graded` they are those
    of the patients with a positive `outcome`, and the effect rises with it.
    """
    patients = []
    for group in np.repeat(np.arange(len(sizes)), sizes):
        outcome = rng.normal()
        own = _SPREAD_OF_PATIENTS * rng.random() if uneven else 0.0
        images = []
        for timepoint in _TIMEPOINTS if paired else _TIMEPOINTS[1:]:
            is_later = timepoint == _TIMEPOINTS[1]
            is_treated = is_later and (outcome > 0 if graded else group == 0)
            dose = (1 + np.tanh(outcome)) / 2 if graded else is_treated
            strength = own + effect * dose + drift * is_later
            marks = {"group": "abc"[group], "timepoint": timepoint, "outcome": outcome}
            for _ in range(rng.integers(1, 4) if uneven else 1):
                image = _image(tissue, strength, (treated or {}) if is_treated else {}, rng)
                columns = {name: np.full(len(image), value) for name, value in marks.items()}
                images.append(image.with_marks(**columns))
        patients.append(images)
    return assemble(patients, [{}] * len(patients), "trial")


def _image(tissue: str | Tissue, strength: float, own: Mapping[str, Any], rng: Rng) -> Cells:
    if isinstance(tissue, Tissue):
        return tissue.generate(strength=strength, rng=rng)
    settings: dict[str, Any] = {"tissue": tissue, "side": _SIDE, **own}
    return simulate.scenario(strength=strength, rng=rng, **settings)


def _battery(
    pilot: Tissue | None, more: Mapping[str, tuple[str, dict[str, Any]]], **design: Any
) -> Iterator[Scenario]:
    clustered = {"tissue": "clustered"}
    cases: dict[str, tuple[str, dict[str, Any]]] = {
        "random labels": ("random labels in every image", {}),
        "self-clustering": ("independent clusters in every image", clustered),
        "abundance differs": ("A and B are twice as common in some", {"treated": {"share": 0.2}}),
        "clustering differs": ("the types cluster only in some", {"treated": clustered}),
        PATIENTS: ("patients have their own attraction, and one to three images", {"uneven": True}),
        **more,
        "random labels + 0.2": ("the design's effect, on random labels", {"effect": 0.2}),
        "random labels + 0.6": ("a strong effect", {"effect": 0.6}),
    }
    if pilot:
        cases[PILOT] = pilot.description, {"tissue": pilot}
        cases[f"{PILOT} + 0.5"] = "and the design's effect", {"tissue": pilot, "effect": 0.5}
    for name, (description, options) in cases.items():
        generate = functools.partial(_trial, **(design | options))
        yield Scenario(name, generate, "effect" not in options, description)


def paired_change(pilot: Tissue | None) -> Iterator[Scenario]:
    """Does the fold of "A" around "B" change with the mark "timepoint", in eight patients?"""
    more = {"few patients": ("four patients", {"sizes": (4,)})}
    return _battery(pilot, more, sizes=(8,), paired=True)


def several_groups(pilot: Tissue | None) -> Iterator[Scenario]:
    """Does it differ between three values of the mark "group", with five patients each?"""
    more = {"unequal groups": ("groups of 3, 5 and 12", {"sizes": (3, 5, 12)})}
    return _battery(pilot, more, sizes=(5, 5, 5))


def change_between_arms(pilot: Tissue | None) -> Iterator[Scenario]:
    """Does its change with "timepoint" differ between two values of "group", with six each?"""
    more = {"both arms change": ("attraction rises alike in both arms", {"drift": 0.2})}
    return _battery(pilot, more, sizes=(6, 6), paired=True)


def continuous_outcome(pilot: Tissue | None) -> Iterator[Scenario]:
    """Does it rise or fall with the mark "outcome", in 15 patients?"""
    more = {"few patients": ("six patients", {"sizes": (6,)})}
    return _battery(pilot, more, sizes=(15,), graded=True)
