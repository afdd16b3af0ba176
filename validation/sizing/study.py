"""`size_study`: how many patients, judging by a pilot?"""

import dataclasses
from collections.abc import Hashable, Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd

from ...methods.cohorts.colocalisation import image_grouping
from ...methods.colocalisation.folds import Reference
from ...methods.inference.options import Alternative, check_options
from ...tissue import checks
from ...tissue.arrays import Ints
from ...tissue.cells import Cells
from ...tissue.convert import CellsLike, in_a_plane
from .curves import MOST_PATIENTS, PowerCurve, size_reaching
from .fields import square_fields
from .pilot import PilotModel
from .questions import Colocalisation, Groups, Paired, Question, Survival, Testing
from .results import SizeStudy

QUESTIONS = ("colocalisation", "groups", "paired", "survival")
_USUAL_RATIOS = (1.25, 1.5, 2.0)
_SHARES_OF_OWN = (1.0, 0.75, 0.5)  # of the log fold, since a pilot that is followed up flatters it
_MOST_TESTS = 1000


def size_study(
    pilot: CellsLike,
    a: Any,
    b: Any,
    *,
    question: Literal["colocalisation", "groups", "paired", "survival"] = "colocalisation",
    fold: float | Sequence[float] | None = None,
    n_patients: int | Sequence[int] | None = None,
    radius: float,
    alternative: Alternative = "two-sided",
    power: float = 0.8,
    alpha: float = 0.05,
    n_tests: int = 1,
    dropout: float = 0.0,
    images_per_patient: int | None = None,
    field: float | None = None,
    reference: Reference = None,
    groups: Any = None,
    contrast: Sequence[Hashable] | None = None,
    censored: float = 0.3,
    replicates: int = 1000,
    seed: int = 0,
) -> SizeStudy:
    """The power of a study like a pilot, and the number of patients that it needs.

    Simulated patients are the pilot's, with labels moved until the cohort has the fold. They are
    tested as the study will be, and a replicate with no answer is a miss.

    Parameters
    ----------
    pilot
        Real images of at least three patients.
    a, b, radius, reference
        As in `colocalisation_test`.
    question
        Is `a` attracted to `b` or excluded; do two "groups" differ in that fold; does it change
        between "paired" samples; or does it predict "survival"?
    fold
        One effect or several. It is the cohort's ``2**estimate``; for groups and pairs, the ratio
        of two folds; and for survival, the hazard ratio for one standard deviation of patients' log
        folds. By default it is the pilot's own and two weaker ones, or if the pilot does not show
        it, 1.25, 1.5 and 2.
    n_patients
        Sizes to give the power of, in each arm. By default the size is solved for.
    alternative, power, alpha
        The test's sides, the power that is wanted, and the false-positive rate.
    n_tests
        How many pairs will be tested. `alpha` is divided among them, which is what a q-value comes
        to if no other pair has an effect.
    dropout
        The chance that a patient gives nothing; for pairs, no later sample. Sizes count them.
    images_per_patient
        For each patient, or each occasion. The default is all that the pilot has, or one for pairs.
    field
        The side of the square fields to be imaged, if smaller than the pilot's images.
    groups, contrast
        The pilot's own two groups, as in `compare_colocalisation`. Each arm is then drawn from its
        own. Otherwise both are drawn from all patients.
    censored
        For survival, the share of patients with no event.
    replicates, seed
        For each fold and size.

    Returns
    -------
    SizeStudy
        Its `table` has `fold`, `n_patients` and `power`, with a 90% interval from `power_low` to
        `power_high` for the pilot's smallness, and the `power_average` over that doubt.

    Examples
    --------
    >>> from ecotone import simulate, validation
    >>> pilot = simulate.scenario("random", n_patients=12, rng=0)
    >>> study = validation.size_study(pilot, "A", "B", fold=0.85, n_patients=[2, 20], radius=20)
    >>> (study.table["power"] > 0.8).tolist()
    [False, True]
    """
    checks.one_of("question", question, QUESTIONS)
    check_options(alternative, 1)
    checks.number("power", power, 0.1, 0.99)
    checks.whole("replicates", replicates, 10, 1_000_000)
    level = checks.number("alpha", alpha, 1e-3, 0.2) / checks.whole(
        "n_tests", n_tests, 1, _MOST_TESTS
    )
    testing = Testing(alternative, level, checks.number("dropout", dropout, 0, 0.9))
    if groups is not None and question != "groups":
        raise ValueError(f'groups= goes with question="groups", not {question!r}.')
    folds = (
        None
        if fold is None
        else [checks.positive("fold", each) for each in np.ravel(fold).tolist()]
    )
    sizes = None if n_patients is None else np.ravel(n_patients).tolist()
    for size in sizes or ():
        checks.whole("n_patients", size, 1, MOST_PATIENTS)
    cells = in_a_plane(pilot, marks=[groups] if isinstance(groups, str) else ())
    arms, names = (None, []) if groups is None else _arms(cells, groups, contrast)
    model = PilotModel.of(
        cells if field is None else square_fields(cells, field),
        a,
        b,
        radius=radius,
        reference=reference,
        images_per_patient=images_per_patient,
        seed=seed,
    )
    if model.own_result.n_patients < 3:
        raise ValueError(
            f"Only {model.own_result.n_patients} of the pilot's patients have a fold of {a!r} "
            f"around {b!r}, and their spread needs three. {model.own_result.reason}".strip()
        )
    asked: Question
    if question == "groups":
        asked = Groups(model, testing, arms)
    elif question == "survival":
        asked = Survival(model, testing, checks.number("censored", censored, 0, 0.99))
    else:
        asked = (Paired if question == "paired" else Colocalisation)(model, testing)
    own = asked.own_effect()
    if folds is None:
        folds = list(_USUAL_RATIOS) if own is None else [2 ** (own[0] * s) for s in _SHARES_OF_OWN]
        folds = [1 / each if own is None and alternative == "less" else each for each in folds]
    curves = {each: PowerCurve(asked, np.log2(each), replicates, seed) for each in folds}
    table, solved = _tables(curves, sizes, power)
    settings = {
        "a": a,
        "b": b,
        "question": question,
        "radius": radius,
        "reference": "area" if model.keywords["reference"] == "area" else reference,
        "alternative": alternative,
        "power": power,
        "alpha": alpha,
        "n_tests": n_tests,
        "dropout": dropout,
        "images_per_patient": images_per_patient,
        "field": field,
        "groups": names,
        "censored": censored,
        "replicates": replicates,
        "seed": seed,
        "unpaired": isinstance(asked, Paired) and not asked.has_repeats,
    }
    own_fold = None if own is None else (2 ** own[0], 2 ** own[1], 2 ** own[2])
    shifts = {each: 0.0 if question == "survival" else own.shift for each, own in curves.items()}
    return SizeStudy(table, solved, own_fold, settings, model, shifts)


def _arms(cells: Cells, groups: Any, contrast: Any) -> tuple[list[Ints], list[Hashable]]:
    grouping = image_grouping(cells, groups, None, contrast)
    if len(grouping.names) != 2:
        raise ValueError(f"Name two of the groups {checks.listing(grouping.names)} with contrast=.")
    codes = grouping.design["group"].cat.codes.to_numpy()
    found = [set(codes[own]) - {-1} for own in cells.samples_by_patient.values()]
    if {0, 1} in found:
        raise ValueError(
            'Some patients are in both groups. Leave out groups=, for question="paired".'
        )
    arms = [np.flatnonzero([code in own for own in found]) for code in (0, 1)]
    checks.whole("The number of patients in the pilot's smaller group", min(map(len, arms)), 3)
    return arms, grouping.names


def _tables(
    curves: dict[float, PowerCurve], sizes: list[int] | None, target: float
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The power at each size; and with none given, the sizes that reach the target."""
    tables, solved = [], []
    for fold, curve in curves.items():
        size = np.nan if sizes else curve.solve(target)
        own = sizes or curve.sizes_around(size, target)
        table = pd.DataFrame([dataclasses.asdict(curve.at(n)) for n in own])
        tables.append(pd.DataFrame({"fold": fold, "n_patients": own}).join(table))
        if not sizes:
            low, high, assured = (
                size_reaching(own, table[name].to_numpy(), target)
                for name in ("power_high", "power_low", "power_average")
            )
            solved.append((fold, size, min(low, size), max(high, size), assured))
    names = ["fold", "n_patients", "n_low", "n_high", "n_assured"]
    return pd.concat(tables, ignore_index=True), pd.DataFrame(solved, columns=names, dtype=float)
