"""Scenarios for tests whose units are patients, or the independent rows of a table."""

import functools
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from ... import simulate
from ...simulate.catalogue.tissue import Tissue
from ...tissue.cells import Cells
from ...tissue.spatial.windows import Rectangle
from .scenarios import PATIENTS, PILOT, Rng, Scenario


def _scenarios(
    generate: Callable[..., Any], effect: str, cases: Mapping[str, tuple[str, Mapping[str, Any]]]
) -> Iterator[Scenario]:
    for name, (description, options) in cases.items():
        yield Scenario(
            name, functools.partial(generate, **options), effect not in options, description
        )


def _two_groups(
    rng: Rng,
    tissue: str | Tissue = "clustered",
    strength: float = 0,
    first: Mapping[str, Any] | None = None,
    **design: Any,
) -> Cells:
    def image(rng: Rng, strength: float = 0, extra: float = 0, **own: Any) -> Cells:
        if isinstance(tissue, Tissue):
            return tissue.generate(strength=strength, rng=rng)
        settings: dict[str, Any] = {"tissue": tissue, "side": 500, **own}
        return simulate.scenario(strength=strength + extra, rng=rng, **settings)

    groups = {"first": {"strength": strength, **(first or {})}, "second": {}}
    return simulate.grouped_cohort(image, groups, rng=rng, **{"n_patients": 6, **design})


def _own_attraction(rng: Rng) -> dict[str, float]:
    return {"extra": 0.5 * rng.random()}


def group_comparison(pilot: Tissue | None) -> Iterator[Scenario]:
    """Does "A" gather around "B" more in the first of `truth["groups"]` than in the second?

    In every null the two groups have the same fold.
    """
    random = {"tissue": "random"}
    cases: dict[str, tuple[str, dict[str, Any]]] = {
        "random labels": ("two groups of six, with random labels", random),
        "self-clustering": ("two groups of six, with independent clusters", {}),
        "abundance differs": ("A and B are twice as common in one", {"first": {"share": 0.2}}),
        "clustering differs": (
            "the types cluster in a group of four, and not in one of eight",
            random | {"first": {"tissue": "clustered"}, "n_patients": (4, 8)},
        ),
        "field size differs": (
            "independent clusters, in fields of 300 µm in one group and 500 µm in the other",
            {"first": {"side": 300}},
        ),
        "abundance differs, equal attraction": (
            "the fold is the same, above 1, and A and B are twice as common in one",
            {"tissue": "correlated patches", "first": {"share": 0.2}},
        ),
        PATIENTS: (
            "each of eight patients has their own attraction, and three images",
            random | {"patient": _own_attraction, "images_per_patient": 3, "n_patients": 4},
        ),
        "random labels + 0.1": ("attraction in one group", random | {"strength": 0.1}),
        "self-clustering + 0.3": ("clusters, and attraction in one group", {"strength": 0.3}),
        "random labels + 0.5": ("strong attraction in one group", random | {"strength": 0.5}),
    }
    if pilot:
        cases[PILOT] = f"two groups of six; {pilot.description}", {"tissue": pilot}
        cases[f"{PILOT} + 0.5"] = "and attraction in one", {"tissue": pilot, "strength": 0.5}
    return _scenarios(_two_groups, "strength", cases)


def _followed_up(
    rng: Rng,
    effect: float = 0,
    n_patients: int = 40,
    images: int = 1,
    share: float = 0.15,
    step: float = 0,
    uneven: bool = False,
    **survival: float,
) -> Cells:
    shares = np.minimum(share * rng.lognormal(0, 0.7, n_patients), 0.8)
    sample = np.repeat(np.arange(n_patients * images), 100)
    draws, side = rng.random(len(sample)), 150
    codes = np.where(draws < shares[sample // images], 0, 1 + (draws < 0.9))
    x, y = side * rng.random((2, len(sample)))
    names = [f"P{number:02}" for number in range(1, n_patients + 1)]
    patients: dict[Any, Any] = {f"{name}-{i}": name for name in names for i in range(1, images + 1)}
    seen = np.bincount(sample // images, codes == 0) / (100 * images)
    table = simulate.survival_times(
        pd.Series(np.log(shares), names), log_hazard_ratio=effect, rng=rng, **survival
    ).assign(feature=seen)
    if uneven:
        ends = np.where(seen > np.median(seen), rng.uniform(0, 40, n_patients), np.inf)
        table = table.assign(
            event=table["event"] & (table["time"] <= ends), time=np.minimum(table["time"], ends)
        )
    if step:
        table["time"] = step * np.ceil(table["time"] / step)
    windows = dict.fromkeys(patients, Rectangle(0, 0, side, side))
    return Cells(
        x, y, codes, ("A", "B", "other"), sample, windows, patients, {}, {"survival": table}
    )


def survival(_: Tissue | None) -> Iterator[Scenario]:
    """Does a patient's share of "A" predict survival? `truth["survival"]` has that share, as
    `feature`, with each patient's `time` and `event`."""
    cases: dict[str, tuple[str, dict[str, Any]]] = {
        "40 patients": ("30% are censored", {}),
        "few patients": ("ten patients", {"n_patients": 10}),
        "heavy censoring": ("80% of 60 are censored", {"n_patients": 60, "censored": 0.8}),
        "uneven follow-up": ("those with more A are followed for less long", {"uneven": True}),
        "tied times": ("times are whole years", {"step": 12}),
        "rare types": ("half of the patients have no A", {"share": 0.007}),
        PATIENTS: ("15 patients have four images each", {"n_patients": 15, "images": 4}),
        "40 patients + 0.5": ("the log hazard rises 0.5 for each SD", {"effect": 0.5}),
        "40 patients + 1.2": ("the log hazard rises 1.2 for each SD", {"effect": 1.2}),
    }
    return _scenarios(_followed_up, "effect", cases)


def _rows(rng: Rng, n: int = 100, law: str = "normal", noise: float | None = None) -> pd.DataFrame:
    if noise is not None:
        values = rng.dirichlet([0.7] * 3, n) + rng.normal(0, noise, (n, 3))
    elif law == "counts":
        values = rng.poisson([0.3, 0.1, 0.05], (n, 3)).astype(float)
    else:
        values = getattr(rng, law)(size=(n, 3)) * [3, 2, 1]
    return pd.DataFrame(values, columns=list("ABC"), dtype=float)


def independent_rows(_: Tissue | None) -> Iterator[Scenario]:
    """Are the columns "A", "B" and "C" of a table related? Its rows are independent."""
    cases: dict[str, tuple[str, dict[str, Any]]] = {
        "normal": ("100 rows of independent normal columns", {}),
        "skewed": ("independent exponential columns", {"law": "exponential"}),
        "bounded": ("independent uniform columns", {"law": "uniform"}),
        "few rows": ("eight rows", {"n": 8}),
        "sparse counts": ("independent counts, mostly 0", {"law": "counts"}),
        "noisy mixtures": ("mixtures of three corners, with noise of SD 0.15", {"noise": 0.15}),
        "mixtures": ("mixtures of three corners, with noise of SD 0.02", {"noise": 0.02}),
    }
    return _scenarios(_rows, "noise", cases)
