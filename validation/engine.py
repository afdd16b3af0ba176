"""Running conditions × replicates × analyses."""

import copy
import math
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd

from ..tissue import checks
from .conditions import Condition, Grid, condition_key, expand_grid, stream
from .outcomes import Outcome, failure, read_outcome
from .storage import claim_folder
from .study import Study

_BATCHES_PER_WORKER = 16
_LARGEST_BATCH = 2000
_MAX_ROWS = 100_000_000


def run_study(
    generate: Callable[..., Any],
    analyses: Mapping[str, Callable[..., Any]],
    *,
    grid: Grid = None,
    replicates: int = 1000,
    seed: int = 0,
    n_jobs: int = 1,
    out: str | Path | None = None,
    progress: bool | None = None,
) -> Study:
    """Simulate each condition many times, and put every dataset through every analysis.

    Parameters
    ----------
    generate
        `generate(rng=…, **condition)` returns one dataset, of any kind.
    analyses
        `{name: f}`, where `f(data, rng=…)` returns a p-value, a result with `.pvalue`, or a
        mapping of numbers (`pvalue` or `detected`, `estimate`, `se`, `ci_low`, `ci_high`,
        `truth`, others).
        An exception or a NaN is kept as a failure, and the replicate is not redrawn.
    grid
        `{name: values}` for every combination, or a list or table of conditions.
    replicates, seed
        A replicate's random numbers depend only on the seed, its condition's values and its
        number: not on the rest of the grid, the other analyses or the workers.
    n_jobs
        Worker processes, which share the machine's threads; -1 is one for each core.
    out
        A folder for the results, which must not hold a study already.
    progress
        Whether to show a progress bar; by default, in a terminal or a notebook.

    Examples
    --------
    >>> from scipy import stats
    >>> from ecotone.validation import run_study
    >>> study = run_study(
    ...     lambda rng, shift: rng.normal(shift, size=20),
    ...     {"t": lambda data, rng: stats.ttest_1samp(data, 0)},
    ...     grid={"shift": [0, 2]},
    ...     replicates=50,
    ... )
    >>> study.summary().rejection_rate.gt(0.5).tolist()
    [False, True]
    """
    _check_functions(generate, analyses)
    conditions = expand_grid(grid)
    replicates = checks.whole("replicates", replicates, 1, _MAX_ROWS // len(conditions))
    seed = checks.whole("seed", seed, 0)
    if checks.whole("n_jobs", n_jobs, -1) == 0:
        raise ValueError("n_jobs must be -1 (every core) or at least 1, not 0.")
    if out is not None:
        claim_folder(Path(out))

    work = _Work(generate, dict(analyses), conditions, seed)
    total, workers = len(conditions) * replicates, joblib.effective_n_jobs(n_jobs)
    batches = _batches(total, workers)
    # loky caps each worker's BLAS and numba threads at its share of the cores.
    parallel = joblib.Parallel(workers, return_as="generator", batch_size=1, max_nbytes=None)
    finished = parallel(joblib.delayed(work.run)(batch) for batch in batches)
    columns = _collect(finished, batches, len(analyses), progress)

    replicate, condition, analysis = np.indices((replicates, len(conditions), len(analyses)))
    keys = {"_condition": condition, "_analysis": analysis, "replicate": replicate}
    order = np.argsort(condition.ravel(), kind="stable")
    table = {name: values.ravel()[order] for name, values in {**keys, **columns}.items()}
    study = Study.of(conditions, list(analyses), replicates, seed, pd.DataFrame(table))
    if out is not None:
        study.save(out)
    return study


def replay(
    generate: Callable[..., Any], condition: Mapping[str, Any], replicate: int, *, seed: int
) -> Any:
    """The dataset of one replicate, exactly as `run_study` made it."""
    return generate(rng=stream(seed, condition_key(condition), replicate, False), **condition)


@dataclass(frozen=True)
class _Work:
    generate: Callable[..., Any]
    analyses: dict[str, Callable[..., Any]]
    conditions: list[Condition]
    seed: int

    def run(self, batch: range) -> dict[str, list[Any]]:
        """The batch's results by column. Conditions take turns, so batches cost about the same."""
        keys: dict[int, int] = {}
        rows: list[Outcome] = []
        for task in batch:
            replicate, place = divmod(task, len(self.conditions))
            if place not in keys:
                keys[place] = condition_key(self.conditions[place])
            rows += self._replicate(self.conditions[place], keys[place], replicate)
        names = dict.fromkeys(name for row in rows for name in row)
        return {name: [row.get(name, math.nan) for row in rows] for name in names}

    def _replicate(self, condition: Condition, key: int, replicate: int) -> list[Outcome]:
        try:
            data = self.generate(rng=stream(self.seed, key, replicate, False), **condition)
        except Exception as error:
            return [failure(error, "In generate, ")] * len(self.analyses)
        rows = []
        for place, analysis in enumerate(self.analyses.values(), start=1):
            try:
                # One analysis must not change what the next one sees. Cells need no copy.
                own = data if place == len(self.analyses) else copy.deepcopy(data)
                result = analysis(own, rng=stream(self.seed, key, replicate, True))
                rows.append(read_outcome(result))
            except Exception as error:
                rows.append(failure(error))
        return rows


def _check_functions(generate: object, analyses: object) -> None:
    if not callable(generate):
        raise ValueError(f"generate must be a function of (rng, **condition), not {generate!r}.")
    if not (
        isinstance(analyses, Mapping)
        and analyses
        and all(isinstance(name, str) and callable(f) for name, f in analyses.items())
    ):
        raise ValueError(f"analyses must be {{name: function of (data, rng)}}, not {analyses!r}.")


def _batches(total: int, workers: int) -> list[range]:
    """Batches that shrink towards the end, so that the workers finish together."""
    largest = min(math.ceil(total / workers / _BATCHES_PER_WORKER), _LARGEST_BATCH)
    batches, start = [], 0
    while start < total:
        size = min(largest, math.ceil((total - start) / (2 * workers - 1)))
        batches.append(range(start, start + size))
        start += size
    return batches


def _collect(
    finished: Iterable[dict[str, list[Any]]],
    batches: list[range],
    n_analyses: int,
    progress: bool | None,
) -> dict[str, Any]:
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    total, console = batches[-1].stop, Console(stderr=True)
    shown = (sys.stderr.isatty() or console.is_jupyter) if progress is None else progress
    columns: dict[str, Any] = {
        "pvalue": np.full(total * n_analyses, np.nan),
        "error": np.full(total * n_analyses, None),
    }
    layout = *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(*layout, console=console, disable=not shown) as bar:
        task = bar.add_task("Replicates", total=total)
        for results, batch in zip(finished, batches, strict=True):
            for name, values in results.items():
                if name not in columns:
                    columns[name] = np.full(total * n_analyses, np.nan)
                columns[name][batch.start * n_analyses : batch.stop * n_analyses] = values
            bar.advance(task, len(batch))
    return columns
