"""One model for any feature of an image or a patient."""

from collections.abc import Hashable, Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd

from ...tissue import checks
from ...tissue.arrays import Floats, Seed
from ...tissue.labelled import in_order
from ..inference.multiplicity import benjamini_hochberg
from ..inference.options import Alternative, check_options
from .comparisons import Comparison, compare, joined
from .feature_sets import Features, joined_design
from .models import DEFAULT_PATIENT, Model
from .responses import Response


def cohort_test(
    values: pd.DataFrame | pd.Series | Features,
    design: pd.DataFrame | None,
    formula: str,
    *,
    term: str | None = None,
    patient: str = DEFAULT_PATIENT,
    contrast: Literal["each"] | Sequence[Hashable] | None = None,
    weights: pd.DataFrame | pd.Series | None = None,
    method: Literal["calibrated", "welch"] = "calibrated",
    alternative: Alternative = "two-sided",
    rng: Seed = None,
) -> pd.DataFrame:
    """Test one term of a formula for each feature, with the patient as the unit.

    It covers groups, paired and repeated samples, interactions, continuous outcomes and
    covariates. Groups may differ in variance, and features may be skewed.

    Parameters
    ----------
    values
        A column for each feature, and a row for each image or patient; or `image_features`. A
        missing value is left out of its feature.
    design
        The same index, and the formula's variables. For `image_features` it may be None, or have
        a row for each patient. Numbers are continuous, unless written as ``C(batch)``. A factor's
        reference is its first declared category, or else the first in sorted order.
    formula
        A right-hand side, such as "timepoint * arm + batch".
    term
        One of its terms, such as "timepoint:arm". It is needed if there are several. As in R, a
        term that is part of an interaction is tested at the other factor's reference.
    patient
        The design's column of patients. Without one, the index names them. A patient's rows that
        are alike in the formula's variables are averaged.
    contrast
        Two levels of the term, for the first less the second; or "each", for a row for each two
        levels or each coefficient. By default the whole term is tested.
    weights
        Each row's precision, such as its area or 1/se², for all features or for each. They weight
        the images of one patient, and should not depend on the values.
    method
        "welch" is the analytic test alone, which skewed features make liberal.
    alternative
        "greater" or "less" needs a single contrast.
    rng
        A seed or generator, for the permutations.

    Returns
    -------
    DataFrame
        A row for each `feature` and `contrast`. `estimate` is the later level less the reference,
        or the slope, between `ci_low` and `ci_high`. Where several contrasts are tested at once,
        it is the clearest, with an interval that allows for that choice. `qvalue` corrects the
        whole table. A factor's levels get their plain means, as ``mean_<level>``. `reason` says
        why a p-value is NaN.

    References
    ----------
    Bell and McCaffrey (2002). Bias reduction in standard errors for linear regression with
    multi-stage samples. Survey Methodology 28, 169–181.

    DiCiccio and Romano (2017). Robust permutation tests for correlation and regression
    coefficients. doi:10.1080/01621459.2016.1202117

    Examples
    --------
    >>> import pandas as pd
    >>> from ecotone.methods import cohort_test
    >>> design = pd.DataFrame({"patient": list("pqrstu") * 2, "week": [0] * 6 + [1] * 6})
    >>> values = pd.Series([10, 20, 30, 40, 50, 60, 11, 21.2, 30.9, 41.1, 50.8, 61], name="CD8")
    >>> row = cohort_test(values, design, "week", rng=0).iloc[0]
    >>> print(f"{row.estimate:.2f}, p = {row.pvalue:.2g}")
    1.00, p = 1.2e-05
    """
    check_options(alternative, 1)
    checks.one_of("method", method, ("calibrated", "welch"))
    if isinstance(values, Features):
        if weights is not None:
            raise ValueError("image_features have weights of their own. Leave out weights=.")
        names, responses = values.names, values.responses
        design = joined_design(values.design, design)
    else:
        names, responses, design = _read_values(values, design, weights)
    model = Model.of(design, formula, term, patient)
    hypotheses = model.hypotheses(contrast)
    if alternative != "two-sided" and len(hypotheses[0].matrix) > 1:
        raise ValueError(f"alternative={alternative!r} needs one contrast of {model.term}.")
    seed = int(np.random.default_rng(rng).integers(1 << 63)) if method == "calibrated" else None
    options = alternative, seed, len(names) * len(hypotheses)
    found = [joined([compare(r, model, each, *options) for r in responses]) for each in hypotheses]
    table = pd.concat([_table(names, model, each) for each in found], ignore_index=True)
    table.insert(table.shape[1] - 1, "qvalue", benjamini_hochberg(table["pvalue"].to_numpy()))
    settings = {"formula": formula, "term": model.term, "method": method}
    table.attrs["settings"] = settings | {"alternative": alternative}
    return table


def _read_values(
    values: Any, design: Any, weights: Any
) -> tuple[pd.DataFrame, list[Response], pd.DataFrame]:
    if not isinstance(design, pd.DataFrame):
        raise ValueError(f"design must be a DataFrame, not {type(design).__name__}.")
    table = pd.DataFrame(values)
    if hasattr(values, "iloc"):
        design = in_order(design, table.index, "design", "values", spare=True)
    if len(design) != len(table):
        raise ValueError(f"values has {len(table):,} rows, but design has {len(design):,}.")
    checks.whole("The number of features", table.shape[1])
    numbers = checks.numbers("values", table.replace([np.inf, -np.inf], np.nan), (2,), missing=True)
    names = pd.DataFrame({"feature": table.columns.to_flat_index()})
    return names, [Response.of_values(numbers, _weights(weights, table))], design


def _weights(weights: Any, values: pd.DataFrame) -> Floats | float:
    if weights is None:
        return 1.0
    weights = in_order(weights, values.index, "weights", "values", spare=True)
    if isinstance(weights, pd.DataFrame):
        weights = in_order(weights.T, values.columns, "weights' columns", "values", spare=True).T
    numbers = np.nan_to_num(checks.numbers("weights", weights, (1, 2), missing=True))
    numbers = numbers.reshape(len(numbers), -1)
    if len(numbers) != len(values) or numbers.shape[1] not in (1, values.shape[1]):
        raise ValueError(f"weights has shape {numbers.shape}, and values {values.shape}.")
    checks.number("The least of weights", float(numbers.min()), 0)
    return numbers


def _table(names: pd.DataFrame, model: Model, found: Comparison) -> pd.DataFrame:
    means = {}
    for level in () if model.levels is None else model.levels.categories:
        own = found.values[np.asarray(model.levels == level)]
        counts = np.count_nonzero(~np.isnan(own), axis=0)
        means[f"mean_{level}"] = np.nansum(own, axis=0) / np.where(counts, counts, np.nan)
    order = ["estimate", "ci_low", "ci_high", "pvalue", "reason"]
    first = {"contrast": found.contrast, **means, "n_patients": found.n_patients}
    columns = first | {name: getattr(found, name) for name in order}
    return pd.concat([names, pd.DataFrame(columns)], axis=1)
