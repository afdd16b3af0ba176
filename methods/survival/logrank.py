"""The log-rank test and its weighted, stratified and trend forms."""

import math
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from ...tissue import checks
from ...tissue.arrays import Array, Floats, Ints, Seed
from ...tissue.labelled import matched
from ..inference.options import Method, check_options
from ..inference.resampling import SMALLEST_PVALUE, resampling_pvalue
from ..inference.results import TestResult
from ..nulls.permutation import draw_seeds
from .risk_sets import (
    MAX_GROUPS,
    SAME_TIME,
    FollowUp,
    number_groups,
    shuffled_statistics,
    statistics,
    with_ties,
)

# Below either, the chi-square approximation rejects too often.
FEWEST_PATIENTS, FEWEST_EVENTS = 15, 5
# Groups this near in size, with this many events each, need no correction for skew.
_EVEN_SHARE, _EVENTS_IF_EVEN = 0.8, 20
_POWERS = {"logrank": (0.0, 0.0, 0.0), "gehan": (1.0, 0.0, 0.0), "tarone-ware": (0.5, 0.0, 0.0)}
_NO_DRAWS = np.empty(0)


@dataclass(frozen=True, eq=False)
class LogRankResult(TestResult):
    """With several groupings, `statistic`, `pvalue`, `estimate`, `df` and `permuted` are arrays.

    `permuted` says that the p-value is from permutations and not from the chi-square law.
    `groups` names a single grouping's labels, in order; the first is the reference.
    """

    statistic: Any
    pvalue: Any
    estimate: Any
    df: Any = field(default=1, kw_only=True)
    permuted: Any = field(default=False, kw_only=True)
    groups: tuple[Hashable, ...] = field(default=(), kw_only=True)


def logrank_test(
    time: ArrayLike,
    event: ArrayLike,
    group: ArrayLike,
    *,
    strata: ArrayLike | None = None,
    follow_up: float | None = None,
    weights: Literal["logrank", "gehan", "tarone-ware"] | tuple[float, float] = "logrank",
    trend: bool = False,
    method: Method = "calibrated",
    n_resamples: int = 9999,
    rng: Seed = None,
) -> LogRankResult:
    """Test whether groups differ in survival. The statistic is χ², not its signed root.

    Parameters
    ----------
    time, event
        Each patient's time, and 1 (or True) for an event or 0 for censoring. Series are matched by
        their labels. Times that differ only by rounding are tied.
    group
        Each patient's label, or a column of labels for each of many tests. A patient whose label
        is missing is left out of that test.
    follow_up
        Later times are censored here.
    weights
        A name, or (p, q) for Fleming and Harrington's Sᵖ (1 − S)^q.
    trend
        Take the labels as numeric scores and test for a trend, with one degree of freedom.
    method
        "published" always uses the χ² law. The default corrects its tail for the skew of
        unequal groups, and permutes where a group has under 15 patients, or under 5 events as its
        share of them all.

    Returns
    -------
    LogRankResult
        `estimate` is Peto's log hazard ratio: of the later label to the earlier, in the order of
        declared categories or else sorted; or for one unit of a score. It is NaN for more groups.

    Examples
    --------
    >>> from ecotone.methods import logrank_test
    >>> result = logrank_test([1, 2, 3, 4, 5, 6], [1] * 6, list("aaabbb"), method="published")
    >>> round(result.statistic, 6), round(result.pvalue, 6)
    (5.051661, 0.024602)
    """
    checks.one_of("method", method, ("calibrated", "published"))
    check_options("greater", n_resamples)
    time, event, group, strata = matched(time=time, event=event, group=group, strata=strata)
    data, order = sort_patients(time, event, strata, follow_up, weights)
    labels, groups = _as_numbers("group", group, trend)
    if labels.ndim not in (1, 2) or len(labels) != len(order):
        raise ValueError(
            f"group needs a row for each of {len(order)} patients, not {labels.shape}."
        )
    values = np.array(labels.T.take(order, axis=-1), float, order="C", ndmin=2, copy=None)
    scale: Any = 1.0
    n_groups = 0
    if trend:
        known = np.ma.masked_invalid(checks.numbers("group", values, (2,), missing=True))
        scale = np.ma.ptp(known, axis=1).filled(0)
        scale = np.where(scale > 0, scale, np.inf)
        values = (values - known.mean(axis=1, keepdims=True).filled(0)) / scale[:, None]
    elif (n_groups := number_groups(values)) > MAX_GROUPS:
        raise ValueError(f"group has over {MAX_GROUPS} labels. For a score, pass trend=True.")
    statistic, df, estimate, smallest, events, deviance = statistics(data, values, n_groups)
    # A small group's excess of events is skewed, as a count is, which χ² overstates.
    included = np.count_nonzero(~np.isnan(values), axis=1)
    even = (smallest * (df + 1) >= _EVEN_SHARE * included) & (events >= _EVENTS_IF_EVEN)
    judged = np.where(even | (method == "published"), statistic, np.minimum(statistic, deviance))
    pvalue = np.maximum(special.chdtrc(df, judged), SMALLEST_PVALUE)
    permuted = (np.minimum(smallest / FEWEST_PATIENTS, events / FEWEST_EVENTS) < 1) & (
        method != "published"
    )
    null, undefined = _NO_DRAWS, df == 0
    if permuted.any():
        seed, nulls = draw_seeds(1, np.random.default_rng(rng)), dict[bytes, Floats]()
        for test in np.flatnonzero(permuted & ~undefined):
            null = _null(data, values[test], n_groups, n_resamples, seed, nulls)
            pvalue[test] = resampling_pvalue(statistic[test], null, "greater")
    if incomplete := undefined.any():
        pvalue[undefined] = statistic[undefined] = np.nan
    found = statistic, pvalue, estimate / scale, df.astype(np.int64), permuted
    statistic, pvalue, estimate, df, permuted = (
        found if labels.ndim == 2 else (each.item() for each in found)
    )
    if labels.ndim == 1 and n_groups and not groups:
        groups = sorted(label for label in set(labels.tolist()) if label == label)  # not NaN
    finding = ""
    if labels.ndim == 1 and n_groups and len(groups) == 2 and not incomplete:
        finding = f"The hazard of {groups[1]} is {math.exp(estimate):.3g} times that of {groups[0]}"
    return LogRankResult(
        statistic,
        pvalue,
        estimate,
        null if labels.ndim == 1 else _NO_DRAWS,
        method,
        "All groups have the same hazard at every time.",
        "two-sided",
        "No event happens while two groups are at risk." if incomplete else "",
        df=df,
        permuted=permuted,
        groups=tuple(groups) if labels.ndim == 1 else (),
        finding=finding,
    )


def sort_patients(
    time: ArrayLike,
    event: ArrayLike,
    strata: ArrayLike | None,
    follow_up: float | None,
    weights: Any,
) -> tuple[FollowUp, Ints]:
    """Check the outcomes, and sort them by stratum and time; also return that order."""
    times, events = checks.numbers("time", time, (1,)), checks.numbers("event", event, (1,))
    if len(times) != len(events) or len(times) == 0:
        raise ValueError(
            f"time and event need a value a patient, not {len(times)} and {len(events)}."
        )
    if (events * events != events).any():
        found = checks.listing(np.unique(events).tolist())
        raise ValueError(f"event must be 1 for an event and 0 for censoring, but holds {found}.")
    if follow_up is not None:
        events = events * (times <= checks.positive("follow_up", follow_up) * (1 + SAME_TIME))
    if isinstance(weights, tuple | list) and len(weights) == 2:
        powers = (
            0.0,
            checks.number("weights", weights[0], 0),
            checks.number("weights", weights[1], 0),
        )
    else:
        checks.one_of("weights", weights, _POWERS)
        powers = _POWERS[weights]
    order = times.argsort()
    times = with_ties(times, order)
    if strata is None:
        starts = np.array([0, len(times)])
    else:
        codes = _as_numbers("strata", strata, False)[0].astype(float)
        if codes.shape != times.shape or np.isnan(codes).any():
            raise ValueError("strata needs a label for every patient.")
        order = np.lexsort((times, codes))
        starts = np.append(np.unique(codes[order], return_index=True)[1], len(times))
    if (earliest := times.min()) < 0:
        raise ValueError(f"time must not be negative, but holds {earliest:g}.")
    return FollowUp(times[order], events[order], starts, powers), order


def _as_numbers(name: str, labels: Any, must_be: bool) -> tuple[Array, list[Hashable]]:
    """Numbers in the labels' order, and any names that they stand for."""
    kinds: Any = getattr(labels, "dtypes", getattr(labels, "dtype", None))
    if getattr(labels, "ndim", 1) == 2 and hasattr(labels, "iloc") and (kinds == "category").any():
        columns = [_as_numbers(name, column, must_be)[0] for _, column in labels.items()]
        return np.column_stack(columns), []
    values = np.asarray(labels)
    declared = hasattr(kinds, "categories")
    if values.dtype.kind in "biuf" and (must_be or not declared):
        return values, []
    if must_be and not (declared and kinds.ordered):
        return checks.numbers(name, labels, (1, 2), missing=True), []
    from ...tissue.groups import encode_groups

    codes, names = encode_groups(labels if declared else np.asarray(labels, object).ravel(), name)
    return np.where(codes < 0, np.nan, codes).reshape(values.shape), names


def _null(
    data: FollowUp, values: Floats, n_groups: int, n: int, seed: Array, known: dict[bytes, Floats]
) -> Floats:
    """Draws depend only on who is included and on the groups' sizes, so groupings share them."""
    rows = np.flatnonzero(~np.isnan(values))
    stratum = np.searchsorted(data.starts, rows, "right")
    pool = values[rows][np.lexsort((values[rows], stratum))]
    if (key := rows.tobytes() + pool.tobytes()) not in known:
        rows = rows[np.lexsort((data.event[rows], data.time[rows], stratum))]
        own = FollowUp(
            data.time[rows],
            data.event[rows],
            np.searchsorted(np.sort(rows), data.starts),
            data.powers,
        )
        if len(known) * n > 10_000_000:
            known.clear()
        known[key] = shuffled_statistics(own, pool, n_groups, n, seed.copy())
    return known[key]
