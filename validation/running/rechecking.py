"""Whether a study's stored rows still stand: some are run again, and compared."""

import builtins
import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from .fingerprints import OWN_CODE
from .storage import KEYS

# For each analysis: a tenth of its rows within these limits, and two of each condition.
_FEWEST, _MOST = 6, 32
# After an edit near the functions, this finds 95% of the changes that touch one row in 100.
_AFTER_AN_EDIT = 300
_OF_EACH_FAILURE = 2
_ANSWERS = ("pvalue", "detected", "estimate")
_PASSING = (OSError, MemoryError, ImportError)


class StaleRowsError(ValueError):
    """The functions no longer give the stored rows. The message ends a sentence about one."""


@dataclass(frozen=True)
class Recheck:
    """How many rows were run again, and the failures that deserve another try."""

    n_checked: int
    retried: pd.Index


def rows_to_check(stored: list[dict[str, str]], current: list[dict[str, str]]) -> float:
    """How many rows the changes between two lists of fingerprints call for; 0 if there are none."""
    for then, now in zip(stored, current, strict=True):
        if then.get(OWN_CODE) not in (None, now.get(OWN_CODE)):
            return math.inf
    return 0 if stored == current else _AFTER_AN_EDIT


def recheck(
    name: str,
    rows: pd.DataFrame,
    after_edits: float,
    run_again: Callable[[pd.Index], pd.DataFrame],
) -> Recheck:
    """Check one analysis's `rows`. They, and what `run_again` returns, are indexed by `KEYS`."""
    answered = rows[rows["error"].isna()]
    few = _spread(answered, np.clip(len(answered) // 10, _FEWEST, _MOST))
    more = _spread(answered, after_edits).difference(few) if after_edits else few[:0]
    for chosen in (few, more):  # most changes show in the few
        if len(chosen):
            _confirm(name, answered.loc[chosen], run_again)
    failed = rows["error"].dropna()
    lasting = failed[~_is_passing(failed)]
    chosen = lasting.groupby(_kinds(lasting)).head(_OF_EACH_FAILURE).index
    still_fail = not len(chosen) or run_again(chosen)["error"].notna().all()
    kept = lasting.index if still_fail and not after_edits else lasting.index[:0]
    return Recheck(len(few) + len(more) + len(chosen), failed.index.difference(kept))


def _spread(rows: pd.DataFrame, n: float) -> pd.Index:
    """About `n` rows. Each condition's span its answers, so that a rare one is among them."""
    if n >= len(rows):
        return rows.index
    rows = rows.sort_values([name for name in _ANSWERS if name in rows], kind="stable")
    conditions = rows.groupby(level=KEYS[0]).indices.values()
    quantiles = np.linspace(0, 1, max(math.ceil(n / len(conditions)), 2))
    places = [np.quantile(np.arange(len(own)), quantiles, method="nearest") for own in conditions]
    chosen = [own[place] for own, place in zip(conditions, places, strict=True)]
    return rows.index[np.unique(np.concatenate(chosen))]


def _confirm(
    name: str, stored: pd.DataFrame, run_again: Callable[[pd.Index], pd.DataFrame]
) -> None:
    fresh = run_again(stored.index)
    interrupted = _is_passing(fresh["error"])
    if interrupted.all():
        raise StaleRowsError(f"cannot be run again, to check its rows ({fresh['error'].iloc[0]})")
    fresh = fresh[~interrupted]
    changed = _differences(stored, fresh)
    if not changed.any(axis=None):
        return
    # What differs from call to call, such as a running time, tells nothing.
    repeated = changed.sum(axis=1).nlargest(_MOST).index
    unsteady = _differences(fresh, run_again(repeated)).any()
    unsteady = unsteady.index[unsteady]
    if unsteady.isin(_ANSWERS).any():
        raise StaleRowsError(
            "gives other answers each time, as if it or generate did not use rng, so its rows "
            "cannot be checked"
        )
    if len(found := changed.drop(columns=unsteady, errors="ignore").stack().loc[lambda s: s]):
        *key, column = found.index[0]
        now = fresh.loc[tuple(key)]
        then = stored.loc[tuple(key)].get(column, math.nan)
        outcome = (
            f"gives {column} {now.get(column, math.nan):.12g}"
            if pd.isna(now["error"])
            else f"fails ({now['error']})"
        )
        raise StaleRowsError(f"now {outcome} in replicate {key[1]}, where {then:.12g} is stored")


def _differences(first: pd.DataFrame, second: pd.DataFrame) -> pd.DataFrame:
    """Which numbers differ in `second`'s rows, by more than another machine's rounding."""
    numbers = [each.drop(columns="error") for each in (first.loc[second.index], second)]
    columns = numbers[0].columns.union(numbers[1].columns, sort=False)
    left, right = (each.reindex(columns=columns).to_numpy(float) for each in numbers)
    same = np.isclose(left, right, rtol=1e-9, atol=1e-12, equal_nan=True)
    return pd.DataFrame(~same, second.index, columns)


def _kinds(errors: pd.Series) -> pd.Series:
    """The exception's name, or the start of a reason."""
    return errors.fillna("").str.extract(r"^(?:In generate, )?(The worker|\w*)", expand=False)


def _is_passing(errors: pd.Series) -> pd.Series:
    """Failures of the machine, which say nothing of the analysis."""
    classes = filter(inspect.isclass, vars(builtins).values())
    names = [kind.__name__ for kind in classes if issubclass(kind, _PASSING)]
    return _kinds(errors).isin(["The worker", *names])
