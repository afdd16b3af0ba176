"""The log-rank statistic's passes over patients, who come sorted by stratum and then by time."""

import math
from typing import NamedTuple

import numpy as np

from ...tissue.arrays import Array, Floats, Ints
from ...tissue.compiled import inlined, kernel
from ..nulls.permutation import shuffle

MAX_GROUPS = 100
SAME_TIME = 1.5e-8  # of the mean time, as in R's survival
# Rows of a result: the chi-square, its degrees of freedom, the log hazard ratio, the size of the
# smallest group and its share of the events, and the chi-square as a deviance.
STATISTIC, FREEDOM, ESTIMATE, SMALLEST, SMALLEST_EVENTS, DEVIANCE = range(6)


class FollowUp(NamedTuple):
    """Stratum s is `starts[s]:starts[s + 1]`. A time's weight is nᵃ Sᵖ (1 − S)^q, for the number
    at risk n and the pooled survival S just before it; `powers` is (a, p, q)."""

    time: Floats
    event: Floats
    starts: Ints
    powers: tuple[float, float, float]


@kernel
def with_ties(times: Floats, order: Ints) -> Floats:
    """The times, with those that differ only by rounding made equal. `order` sorts them."""
    tied = times.copy()
    tolerance = SAME_TIME * times.mean()
    for k in range(1, len(order)):
        if times[order[k]] - times[order[k - 1]] <= tolerance:
            tied[order[k]] = tied[order[k - 1]]
    return tied


@kernel
def number_groups(values: Floats) -> int:
    """Replace each row's values by their places among its distinct ones, leaving NaN. Returns the
    most that any row has, stopping once that passes the limit."""
    most, found = 0, np.empty(MAX_GROUPS + 1)
    for row in values:
        low, high, inner = np.inf, -np.inf, False
        for value in row:
            low, high = value if value < low else low, value if value > high else high
        for value in row:
            inner |= (value > low) & (value < high)
        size = 2
        if inner:
            size = 0
            for value in row:
                place = np.searchsorted(found[:size], value)
                if not math.isnan(value) and (place == size or found[place] != value):
                    for later in range(size, place, -1):
                        found[later] = found[later - 1]
                    found[place] = value
                    size += 1
                    if size > MAX_GROUPS:
                        return size
        for i in range(len(row)):
            code = np.searchsorted(found[:size], row[i]) if inner else row[i] > low
            row[i] = np.nan if math.isnan(row[i]) else code
        most = max(most, size)
    return most


@inlined
def _weight(powers: tuple[float, float, float], at_risk: float, survival: float) -> float:
    if powers[0] == 0 and powers[1] == 0 and powers[2] == 0:
        return 1.0
    return float(at_risk ** powers[0] * survival ** powers[1] * max(1 - survival, 0.0) ** powers[2])


@inlined
def _deviance_ratio(relative: float) -> float:
    """Poisson's deviance over Pearson's χ², for a count that exceeds its mean by this share."""
    if abs(relative) < 1e-4:
        return 1 - relative / 3
    relative = max(relative, -1 + 1e-12)
    return 2 * ((1 + relative) * math.log1p(relative) - relative) / relative**2


@kernel
def _by_score(data: FollowUp, scores: Floats, out: Floats) -> None:
    """One degree of freedom: a trend in the scores, or two groups scored 0 and 1."""
    excess = variance = plain_excess = plain_variance = third = 0.0
    for stratum in range(len(data.starts) - 1):
        i, stop = data.starts[stratum], data.starts[stratum + 1]
        n = total = squares = cubes = 0.0
        for j in range(i, stop):
            if not math.isnan(scores[j]):
                n, total, squares = n + 1, total + scores[j], squares + scores[j] ** 2
                cubes += scores[j] ** 3
        survival = 1.0
        while i < stop:
            now, at_risk, before, squares_before = data.time[i], n, total, squares
            cubes_before = cubes
            deaths = dead_total = 0.0
            while i < stop and data.time[i] == now:
                score, event = scores[np.uint64(i)], data.event[np.uint64(i)]
                if not math.isnan(score):
                    deaths, dead_total = deaths + event, dead_total + event * score
                    n, total, squares = n - 1, total - score, squares - score * score
                    cubes -= score * score * score
                i += 1
            if at_risk > 1 and deaths:
                mean, weight = before / at_risk, _weight(data.powers, at_risk, survival)
                spread = max(squares_before / at_risk - mean * mean, 0.0)
                term = deaths * (at_risk - deaths) / (at_risk - 1) * spread
                plain_excess, plain_variance = (
                    plain_excess + dead_total - deaths * mean,
                    plain_variance + term,
                )
                excess, variance = (
                    excess + weight * (dead_total - deaths * mean),
                    variance + weight**2 * term,
                )
                skew = cubes_before / at_risk - mean * (3 * spread + mean * mean)
                third += weight**3 * deaths * skew
                survival *= 1 - deaths / at_risk
    defined = variance > 0 and plain_variance > 1e-10
    out[STATISTIC], out[FREEDOM] = excess**2 / variance if defined else 0.0, defined
    out[ESTIMATE] = plain_excess / plain_variance if defined else np.nan
    ratio = _deviance_ratio(excess * third / variance**2) if defined else 1.0
    out[DEVIANCE] = out[STATISTIC] * ratio


@kernel
def _by_group(data: FollowUp, codes: Floats, n_groups: int, out: Floats) -> None:
    excess, covariance = np.zeros(n_groups), np.zeros((n_groups, n_groups))
    at_risk = np.zeros(n_groups)
    third = np.zeros(n_groups)
    for stratum in range(len(data.starts) - 1):
        i, stop, n, survival = data.starts[stratum], data.starts[stratum + 1], 0.0, 1.0
        for j in range(i, stop):
            if not math.isnan(codes[j]):
                at_risk[int(codes[j])] += 1
                n += 1
        while i < stop:
            last, deaths, weight = i, 0.0, _weight(data.powers, n, survival)
            while last < stop and data.time[last] == data.time[i]:
                if not math.isnan(codes[last]):
                    deaths += data.event[last]
                    excess[int(codes[last])] += weight * data.event[last]
                last += 1
            if deaths:
                factor = weight**2 * deaths * (n - deaths) / max(n - 1, 1) / n**2
                for g in range(n_groups):
                    excess[g] -= weight * deaths * at_risk[g] / n
                    share = at_risk[g] / n
                    third[g] += weight**3 * deaths * share * (1 - share) * (1 - 2 * share)
                    for h in range(g + 1):
                        covariance[g, h] += factor * at_risk[g] * (n * (g == h) - at_risk[h])
                survival *= 1 - deaths / n
            for j in range(i, last):
                if not math.isnan(codes[j]):
                    at_risk[int(codes[j])] -= 1
                    n -= 1
            i = last
    pearson = deviance = 0.0
    for g in range(n_groups):
        if covariance[g, g] > 0:
            term = excess[g] ** 2 / covariance[g, g]
            pearson += term
            deviance += term * _deviance_ratio(excess[g] * third[g] / covariance[g, g] ** 2)
    # Symmetric elimination, passing over the groups that the earlier ones determine.
    out[STATISTIC], out[FREEDOM], out[ESTIMATE], size = 0.0, 0.0, np.nan, np.trace(covariance)
    for g in range(n_groups):
        if covariance[g, g] > 1e-11 * size:
            out[STATISTIC] += excess[g] ** 2 / covariance[g, g]
            out[FREEDOM] += 1
            for h in range(g + 1, n_groups):
                ratio = covariance[h, g] / covariance[g, g]
                excess[h] -= ratio * excess[g]
                for k in range(g + 1, h + 1):
                    covariance[h, k] -= ratio * covariance[k, g]
    out[DEVIANCE] = out[STATISTIC] * deviance / max(pearson, 1e-300)


@inlined
def _test(data: FollowUp, values: Floats, n_groups: int, out: Floats) -> None:
    if n_groups > 2:
        _by_group(data, values, n_groups, out)
    else:
        _by_score(data, values, out)


@kernel
def statistics(data: FollowUp, values: Floats, n_groups: int) -> Floats:
    """A result for each row of group numbers, or with `n_groups` 0, of centred scores."""
    results, sizes = np.empty((len(values), 6)), np.empty(max(n_groups, 1))
    for test in range(len(values)):
        n = events = second = fourth = 0.0
        sizes[:] = 0
        for i in range(values.shape[1]):
            value = values[test, i]
            if not math.isnan(value):
                n, events = n + 1, events + data.event[i]
                second, fourth = second + value**2, fourth + value**4
                sizes[np.uint64(int(value) * (n_groups > 0))] += 1
        _test(data, values[test], n_groups if sizes[2:].any() else 0, results[test])
        # Scores with a long tail act as a small group does: n / (kurtosis + 1) is about its size.
        smallest = n if n_groups or not second else n / (n * fourth / second**2 + 1)
        for size in sizes:
            smallest = min(smallest, size) if size else smallest
        results[test, SMALLEST], results[test, SMALLEST_EVENTS] = (
            smallest,
            smallest * events / max(n, 1),
        )
    return results.T


@kernel
def shuffled_statistics(
    data: FollowUp, values: Floats, n_groups: int, n: int, state: Array
) -> Floats:
    """Chi-squares with the values, which have no NaN, shuffled within strata."""
    draws, out = np.empty(n), np.empty(6)
    for draw in range(n):
        for stratum in range(len(data.starts) - 1):
            shuffle(values[data.starts[stratum] : data.starts[stratum + 1]], state)
        _test(data, values, n_groups, out)
        draws[draw] = out[STATISTIC]
    return draws
