"""Changes to the data that must not change a test's answer."""

import dataclasses
import functools
import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, TypeAlias

import joblib
import numpy as np
import pandas as pd
from scipy import special

from ...methods.inference.resampling import resampling_pvalue
from ...tissue.arrays import Floats, Ints
from ...tissue.cells import Cells
from ..outcomes import read_outcome

LENGTHS = ("radius", "radii", "width", "bandwidth", "reach", "sigma", "distance", "horizon")
CHECKS = ("seed", "row order", "translation", "samples apart", "units", "input untouched")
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
    test: Callable[..., Any],
    datasets: Sequence[Any],
    lengths: Collection[str],
    seed: int,
    skip: Collection[str] = (),
) -> dict[str, Finding]:
    """Each check's finding. `lengths` names the test's keywords that are lengths or times."""
    rng, before = np.random.default_rng(seed), _contents(datasets)
    original, everything = _Runs(test, datasets, seed), np.arange(len(datasets))

    def compare(change: Callable[[Any], Any], variant: Callable[..., Any] = test) -> Finding:
        changed = [change(data) for data in datasets]
        if all(new is old for new, old in zip(changed, datasets, strict=True)):
            return None, "it has no meaning for these data"
        return _compare(original, _Runs(variant, changed, seed), rng)

    def repeats() -> Finding:
        again = _Runs(test, datasets, seed).scores(everything, 0)
        same = np.array_equal(original.scores(everything, 0), again)
        return same, "" if same else "the same rng gave another p-value"

    def units() -> Finding:
        scaled = scaled_lengths(test, lengths)
        found = compare(lambda data: moved(data, _SCALE, 0), functools.partial(test, **scaled))
        if found[0] is False and not scaled and not any(map(_is_rows, datasets)):
            return None, "give the test's lengths and times as keywords, such as radius=20"
        return found

    def untouched() -> Finding:
        same = _contents(datasets) == before
        return same, "" if same else "the data changed"

    if (original.scores(everything, 0) == _NO_ANSWER).all():
        return {"invariance": (None, "the test gave no answer to compare")}
    runs: list[Callable[[], Finding]] = [
        repeats,
        lambda: compare(lambda data: _shuffled(data, rng)),
        lambda: compare(lambda data: moved(data, 1, _OFFSET)),
        lambda: compare(lambda data: moved(data, 1, 0, _OFFSET)),
        units,
        untouched,
    ]
    several = any(isinstance(data, Cells) and len(data.samples) > 1 for data in datasets)
    return {
        name: (None, "skipped") if name in skip else run()
        for name, run in zip(CHECKS, runs, strict=True)
        if several or name != "samples apart"
    }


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
            row = read_outcome(self.test(self.datasets[place], rng=rng))
            return float(
                1 - row.get("detected", np.nan) if np.isnan(row["pvalue"]) else row["pvalue"]
            )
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


def _is_rows(data: Any) -> bool:
    """A table of the "independent rows" kind. In the user's own, a number may be a label."""
    return isinstance(data, pd.DataFrame) and list(data.columns) == ["A", "B", "C"]


def _contents(data: Any) -> Any:
    """Equal for equal data. Tables go by column, as their inner layout can change when read."""
    if isinstance(data, Cells):
        return _contents([data.to_frame(), data.truth])
    if isinstance(data, pd.DataFrame):
        return _contents([data.index.to_numpy(), {n: c.to_numpy() for n, c in data.items()}])
    if dataclasses.is_dataclass(data):
        return [_contents(getattr(data, field.name)) for field in dataclasses.fields(data)]
    if isinstance(data, Mapping):
        return _contents(list(data.items()))
    if isinstance(data, list | tuple):
        return [_contents(each) for each in data]
    return joblib.hash(data) if isinstance(data, np.ndarray | pd.Series) else repr(data)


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
    if _is_rows(data):
        return data * scale + offset
    if isinstance(data, pd.DataFrame) and {"x", "y", "cell_type"} <= set(data.columns):
        return data.assign(x=scale * data["x"] + offset, y=scale * data["y"] - offset)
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
