"""Do cells of one type gather around cells of another?"""

import dataclasses
from collections.abc import Hashable, Sequence
from typing import Literal, TypeAlias, get_args

import numpy as np

from ...tissue import checks
from ...tissue.arrays import Bools, Seed
from ...tissue.cells import Cells
from ...tissue.convert import CellsLike, cell_values
from ..inference.options import About, Alternative, Options, as_setting
from ..inference.results import TestResult
from ..nulls.pieces import Within, prepare
from .adjusted import adjusted_fold
from .folds import Folds, Reference, chosen_types, reference_setting, reference_types
from .other_nulls import resampled, under_labels
from .pair_counts import count_pairs
from .wording import describe_pair

Method: TypeAlias = Literal["calibrated", "published", "labels", "torus"]
Types: TypeAlias = Hashable | Sequence[Hashable]

METHODS = get_args(Method)
_A, _B, _REFERENCE, _REST = range(4)


def colocalisation_test(
    cells: CellsLike,
    a: Types,
    b: Types,
    *,
    radius: float,
    method: Method = "calibrated",
    alternative: Alternative = "greater",
    reference: Reference = None,
    adjust: str | Sequence[str] | None = None,
    within: Within = None,
    min_effect: float = 0.0,
    about: About = None,
    n_resamples: int = 999,
    rng: Seed = None,
) -> TestResult:
    """Estimate and test how much denser `a` is around `b` than around reference cells.

    The fold is the mean number of `a` cells within `radius` of a `b` cell, over their mean number
    within `radius` of a reference cell. The two orders of a pair are different questions.

    Parameters
    ----------
    cells
        Cells, a DataFrame or an AnnData, of one image or a cohort.
    a, b
        The type that is counted, and the type at the centres. Either may be a list of types,
        which are merged. Naming the same twice tests self-clustering against random labels.
    radius
        Cells at most this far apart are neighbours. It is in the unit of the coordinates.
    method
        "calibrated" tests the fold by shifts, and holds its level when types cluster on their
        own. The others pool the images, and hold only under their own nulls: "published"
        (Monkeybread's count of `a` cells with a `b` in reach), "labels" (random labels, from
        exact moments) and "torus" (toroidal shifts).
    alternative
        "greater" for attraction, "less" for avoidance, or "two-sided".
    reference
        "others" for all the remaining cells; a list of types, from which `a` and `b` are left
        out; or "area" for the whole window, which makes the fold symmetric. The default is
        "others", or "area" if there is no third type.
    adjust
        Names of continuous marks, such as a distance to vessels. A `b` cell is then compared
        with reference cells that are alike in them.
    within
        Niches or regions to condition on: a column's name, a label for each cell, or a mapping
        from names to polygons. Only cells of one niche are then compared or counted as pairs,
        and cells in none are left out.
    min_effect
        Test whether `estimate` is further from 0 than this. 1 asks for more than twofold.
    about
        "patients" for a conclusion about patients in general, which is the default from two
        patients on. "images" for one about these images alone, the only one for a single patient.
    n_resamples
        The number of null draws. A cohort gets more if none is as extreme as the data.
    rng
        A seed or generator.

    Returns
    -------
    TestResult
        `estimate` is log₂ of the fold, with a 95% interval. For the other methods it is log₂ of
        the observed count over what their null expects.

    References
    ----------
    Mrkvička, Dvořák, González and Mateu (2021). Revisiting the random shift approach for testing
    in spatial statistics. doi:10.1016/j.spasta.2020.100430

    Examples
    --------
    >>> from ecotone.methods import colocalisation_test
    >>> from ecotone.simulate import scenario
    >>> cells = scenario("clustered", strength=0.3, n_patients=6, rng=0)
    >>> result = colocalisation_test(cells, "A", "B", radius=20, rng=0)
    >>> result.pvalue < 0.05 and result.ci_low > 0
    True
    """
    options = Options(method, alternative, n_resamples, rng, about, None, min_effect, METHODS)
    radius = checks.positive("radius", radius)
    check_fold_only(method, reference=reference, adjust=adjust)
    names = [] if adjust is None else checks.several(adjust)
    if not all(isinstance(name, str) for name in names):
        raise ValueError(
            "adjust takes the names of marks. Add the values to the cells as a column."
        )
    covariates = [cell_values(cells, name, "adjust") for name in names]
    cells, pieces = prepare(cells, radius, within, solid=method == "labels")
    options = options.settled(cells)
    is_a = chosen_types(cells, a, "a")
    is_b = chosen_types(cells, b, "b")
    same = _is_one_set(cells, is_a, is_b)
    compared = reference_types(cells, reference, is_a | is_b)
    groups = np.select(
        [is_a, is_b, True if compared is None else compared], [_A, _B, _REFERENCE], _REST
    )
    pieces = [piece.regrouped(groups, _REST + 1) for piece in pieces]
    pair = np.array([_A]), np.array([_A if same else _B])

    if method == "calibrated":
        eligible = None if compared is None else (np.arange(_REST + 1) != _REST) | compared.all()
        folds = Folds.of(cells, pieces, radius, eligible)
        if not covariates:
            assessed = folds.assess(*pair, options)
        elif same or compared is None:
            raise ValueError("adjust needs two different types, and reference cells of a third.")
        else:
            assessed = adjusted_fold(
                folds, *pair, checks.numbers("adjust", np.transpose(covariates), (2,)), options
            )
    elif same or method == "labels":
        assessed = under_labels(pieces, count_pairs(pieces, radius), *pair, radius)
    else:
        assessed = resampled(pieces, count_pairs(pieces, radius), *pair, radius, options)

    settings = {"a": a, "b": b, "radius": radius, "within": as_setting(within)}
    if method == "calibrated":
        settings["reference"] = reference_setting(cells, compared, is_a | is_b)
        settings["adjust"] = names
    null, sentence = describe_pair(cells, is_a, is_b, options.settings(**settings))
    result = assessed.result(cells, options, null, sentence, **settings)
    by_labels = same and not (method == "calibrated" and compared is None)
    return dataclasses.replace(result, method="labels") if by_labels else result


def check_fold_only(method: str, **keywords: object) -> None:
    """Refuse keywords that another method would have to ignore."""
    for name, value in keywords.items():
        if method != "calibrated" and value is not None and str(value) != "others":
            raise ValueError(f"{name}={value!r} needs the default method, not method={method!r}.")


def _is_one_set(cells: Cells, is_a: Bools, is_b: Bools) -> bool:
    shared = np.flatnonzero(is_a & is_b)
    if len(shared) and (is_a != is_b).any():
        names = checks.listing(cells.types[code] for code in shared)
        raise ValueError(f"a and b must be the same types or share none, but both have {names}.")
    return bool(len(shared))
