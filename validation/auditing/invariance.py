"""Changes to the data that must not change a test's answer."""

import dataclasses
import functools
import inspect
from collections.abc import Callable, Collection, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy import special

from ...methods.inference.resampling import resampling_pvalue
from ...tissue.arrays import Floats, Ints
from ...tissue.cells import Cells
from ..outcomes import read_outcome

LENGTHS = ("radius", "radii", "width", "bandwidth", "reach", "sigma", "distance")
# Whether the check was passed (None if it could not be made), and what was seen.
Finding: TypeAlias = tuple[bool | None, str]

_SEEDS = 7  # on each side; one dataset can then give a p-value of 2 / 3,432
_MOST_RETRIED = 4
_FALSE_ALARMS = 0.002  # for each check
_NOTICEABLE = 0.1  # on the probit scale, where 0.05 would become 0.06
_NO_ANSWER = 10.0  # as a score
_SCALE = 1000.0
_OFFSET = 10_000.0


def check_invariance(
    test: Callable[..., Any], datasets: Sequence[Any], lengths: Collection[str], seed: int
) -> dict[str, Finding]:
    """Each check's finding. `lengths` names the test's keywords that are lengths."""
    rng, before = np.random.default_rng(seed), [_tables(data) for data in datasets]

    everything = np.arange(len(datasets))
    original = _Runs(test, datasets, seed)

    def compare(changed: list[Any], variant: Callable[..., Any] = test) -> Finding:
        return _compare(original, _Runs(variant, changed, seed), rng)

    if (original.scores(everything, 0) == _NO_ANSWER).all():
        return {"invariance": (None, "the test gave no answer to compare")}
    again = _Runs(test, datasets, seed).scores(everything, 0)
    repeats = np.array_equal(original.scores(everything, 0), again)
    findings: dict[str, Finding] = {
        "seed": (repeats, "" if repeats else "the same rng gave another p-value"),
        "row order": compare([_shuffled(data, rng) for data in datasets]),
        "translation": compare([moved(data, 1, _OFFSET) for data in datasets]),
    }
    if any(isinstance(data, Cells) and len(data.samples) > 1 for data in datasets):
        findings["samples apart"] = compare([moved(data, 1, 0, _OFFSET) for data in datasets])
    scaled = scaled_lengths(test, lengths)
    findings["units"] = compare(
        [moved(data, _SCALE, 0) for data in datasets], functools.partial(test, **scaled)
    )
    if not (findings["units"][0] or scaled) and _has_lengths(datasets):
        findings["units"] = None, "give the test's lengths as keywords, such as radius=20"
    untouched = all(
        old.equals(new)
        for tables, data in zip(before, datasets, strict=True)
        for old, new in zip(tables, _tables(data), strict=True)
    )
    return findings | {"input untouched": (untouched, "" if untouched else "the data changed")}


@dataclasses.dataclass
class _Runs:
    test: Callable[..., Any]
    datasets: Sequence[Any]
    seed: int
    _known: dict[tuple[int, int], float] = dataclasses.field(default_factory=dict)

    def scores(self, places: Ints, run: int) -> Floats:
        """p-values on the probit scale, less the far tails, where no decision changes."""
        for place in places.tolist():
            if (place, run) not in self._known:
                self._known[place, run] = self._pvalue(place, run)
        pvalues = np.clip([self._known[place, run] for place in places.tolist()], 1e-9, 0.99)
        return np.asarray(np.nan_to_num(special.ndtri(pvalues), nan=_NO_ANSWER))

    def _pvalue(self, place: int, run: int) -> float:
        try:
            rng = np.random.default_rng([self.seed, place, run])
            return float(read_outcome(self.test(self.datasets[place], rng=rng))["pvalue"])
        except Exception:  # the scenarios report it
            return np.nan


def _compare(original: _Runs, changed: _Runs, rng: np.random.Generator) -> Finding:
    """A resampling test may use its draws differently, so its p-values need only agree in law.

    The datasets that differ most under one seed are run again under fresh ones.
    """
    places = np.arange(len(original.datasets))
    gaps = np.abs(original.scores(places, 0) - changed.scores(places, 0))
    places = np.argsort(-gaps, kind="stable")[: min(np.sum(gaps >= _NOTICEABLE), _MOST_RETRIED)]
    if len(places) == 0:
        return True, ""
    old = np.transpose([original.scores(places, 1 + run) for run in range(_SEEDS)])
    new = np.transpose([changed.scores(places, 1 + _SEEDS + run) for run in range(_SEEDS)])
    scores = np.hstack([old, new])
    scores -= scores.mean(axis=1, keepdims=True)
    spread = np.maximum(scores.std(axis=1), _NOTICEABLE / 4)

    def evidence(arranged: Floats) -> Floats:
        explained = np.square(arranged[..., :_SEEDS].mean(axis=-1) / spread)
        return np.asarray(-np.log(1.001 - explained))

    null = evidence(rng.permuted(np.tile(scores, (9999, 1, 1)), axis=-1)).sum(axis=-1)
    if resampling_pvalue(evidence(scores).sum(), null, "greater") > _FALSE_ALARMS:
        return True, "within Monte Carlo error"
    place = evidence(scores).argmax()
    return False, f"{_as_text(np.median(old[place]))} became {_as_text(np.median(new[place]))}"


def _as_text(score: float) -> str:
    return "no answer" if score == _NO_ANSWER else f"p = {special.ndtr(score):.2g}"


def scaled_lengths(test: Callable[..., Any], lengths: Collection[str]) -> dict[str, Any]:
    """The test's own lengths, in the other unit."""
    parameters = inspect.signature(test).parameters
    defaults = {
        name: np.asarray(parameters[name].default) for name in lengths if name in parameters
    }
    return {name: (_SCALE * v).tolist() for name, v in defaults.items() if v.dtype.kind in "iuf"}


def _has_lengths(datasets: Sequence[Any]) -> bool:
    return any(isinstance(data, Cells) and "survival" not in data.truth for data in datasets)


def _tables(data: Any) -> list[pd.DataFrame]:
    if not isinstance(data, Cells):
        return [data.copy()] if isinstance(data, pd.DataFrame) else []
    planted = (value for value in data.truth.values() if isinstance(value, pd.DataFrame))
    return [data.to_frame(), *(table.copy() for table in planted)]


def _with_survival(cells: Cells, change: Callable[[pd.DataFrame], pd.DataFrame]) -> Cells:
    if "survival" not in cells.truth:
        return cells
    truth = {**cells.truth, "survival": change(cells.truth["survival"])}
    return dataclasses.replace(cells, truth=truth)


def _shuffled(data: Any, rng: np.random.Generator) -> Any:
    if isinstance(data, Cells):
        data = _with_survival(data, lambda table: _shuffled(table, rng))
    return data.take(rng.permutation(len(data))) if isinstance(data, Cells | pd.DataFrame) else data


def moved(data: Any, scale: float, offset: float, between_samples: float = 0) -> Any:
    """The data in another unit, or from another origin, which may differ between samples."""
    if isinstance(data, pd.DataFrame):
        return data.assign(**(data.select_dtypes("number") * scale + offset))
    if not isinstance(data, Cells):
        return data
    offsets = offset + between_samples * np.arange(len(data.samples))
    cells = dataclasses.replace(
        data,
        unit=data.unit if scale == 1 else None,
        x=scale * data.x + offsets[data.sample_codes],
        y=scale * data.y - offsets[data.sample_codes],
        windows={
            name: window.moved(scale, step, -step)
            for (name, window), step in zip(data.windows.items(), offsets.tolist(), strict=True)
        },
    )
    return _with_survival(cells, lambda table: table.assign(time=scale * table["time"]))
