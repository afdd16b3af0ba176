"""Running conditions × replicates × analyses."""

import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ..tissue import checks
from ..tissue.arrays import Ints
from .conditions import Grid, condition_key, expand_grid, stream
from .running.runner import MAX_ROWS, Runner
from .running.study import Study

_FIRST_LOOK = 100


def run_study(
    generate: Callable[..., Any],
    analyses: Mapping[str, Callable[..., Any]],
    *,
    grid: Grid = None,
    replicates: int = 1000,
    seed: int = 0,
    n_jobs: int = 1,
    out: str | Path | None = None,
    client: Any = None,
    timeout: float | None = None,
    mcse: float | None = None,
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
        A folder that gets finished replicates every few seconds. The same call resumes from it,
        and one with more replicates, conditions or analyses adds those. Some stored rows are first
        run again, and if they differ the folder is refused. Timeouts and passing errors are
        tried again.
    client
        A `dask.distributed.Client`, whose workers then take the place of `n_jobs`.
    timeout
        Seconds for one call of `generate` or an analysis. Running over, or crashing a worker, is
        tried once more and then kept as a failure.
    mcse
        Stop a condition, short of `replicates`, once each analysis's rate at α = 0.05 (or its mean
        estimate, if it gives no p-value) has at most this Monte Carlo standard error.
    progress
        Whether to show a progress bar; by default, in a terminal, or a notebook with ipywidgets.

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
    conditions = expand_grid(grid)
    replicates = checks.whole("replicates", replicates, 1, MAX_ROWS // len(conditions))
    counts = np.full(len(conditions), replicates)
    if mcse is not None:
        mcse, counts = checks.positive("mcse", mcse), np.minimum(counts, _FIRST_LOOK)
    options: dict[str, Any] = {"client": client, "timeout": timeout, "progress": progress}
    with Runner(generate, analyses, seed=seed, n_jobs=n_jobs, out=out, **options) as runner:
        while True:
            study = runner.run(conditions, counts)
            more = counts if mcse is None else _next_counts(study, counts, mcse, replicates)
            if np.array_equal(more, counts):
                _warn_of_silence(study)
                return study
            counts = more


def replay(
    generate: Callable[..., Any], condition: Mapping[str, Any], replicate: int, *, seed: int
) -> Any:
    """The dataset of one replicate, exactly as `run_study` made it."""
    return generate(rng=stream(seed, condition_key(condition), replicate, False), **condition)


def _warn_of_silence(study: Study) -> None:
    """A misspelt keyword fails every replicate, and would otherwise show only as NaN."""
    for method, cause in study.never_answered().items():
        warnings.warn(f"Every replicate of {method} failed. {cause}", stacklevel=3)


def _next_counts(study: Study, counts: Ints, target: float, most: int) -> Ints:
    """The looks depend only on the results, so workers and restarts do not move them."""
    table = study.summary()
    # Two more of each outcome keep a rate of 0 or 1 from seeming exact.
    rate = (table["rejection_rate"] * table["n"] + 2) / (table["n"] + 4)
    variance = (rate * (1 - rate)).fillna(table.get("empirical_se", 0) ** 2).fillna(0)
    excess = (variance / table["n"].clip(1) / target**2).to_numpy().reshape(len(counts), -1)
    growth = np.where(excess.max(axis=1) > 1, np.clip(excess.max(axis=1), 1.05, 2), 1)
    return np.asarray(np.minimum(np.ceil(counts * growth), most), np.int64)
