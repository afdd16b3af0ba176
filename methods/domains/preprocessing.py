"""Markers made comparable: logs, clipped z-scores and ComBat."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from ...tissue import checks
from ...tissue.arrays import Floats, Ints
from ...tissue.frames import encode
from ...tissue.labelled import matched

_CLIP = 3.0


def preprocess(values: Floats, log: bool | None, batches: Ints | None, kept: Ints | None) -> Floats:
    """UTAG's steps, in place: log(1 + x), z-scores clipped at ±3, ComBat, and z-scores again.

    With `log` None, the log is taken unless a value is negative.
    """
    negative = values.min() < 0
    if log and negative:
        raise ValueError("log=True needs markers that are not negative.")
    if log or (log is None and not negative):
        np.log1p(values, out=values)
    _standardise(values)
    if batches is not None and np.ptp(batches):
        _standardise(_combat(values, batches, kept))
    return values


def combat(values: ArrayLike, batch: Any, *, keep: Any = None) -> Floats:
    """Remove each batch's shift and scale from each column, by parametric empirical Bayes.

    This is ComBat, of Johnson, Li and Rabinovic (2007). Differences between the labels in `keep`,
    such as cell types, are kept even where batches hold them in different proportions.
    """
    values, batch, keep = matched(values=values, batch=batch, keep=keep)
    matrix = checks.numbers("values", values, (2,)).copy()
    checks.whole("The number of rows", len(matrix))
    batches, kept = (None if v is None else encode(np.asarray(v))[0] for v in (batch, keep))
    if batches is None or any(v is not None and len(v) != len(matrix) for v in (batches, kept)):
        raise ValueError(f"batch and keep need a label for each of the {len(matrix):,} rows.")
    return _combat(matrix, batches, kept)


def _standardise(values: Floats) -> None:
    varies = np.ptp(values, axis=0) > 1e-12 * np.abs(values[0])
    values -= values.mean(axis=0)
    values /= np.where(varies, np.sqrt(np.einsum("ij,ij->j", values, values) / len(values)), np.inf)
    values.clip(-_CLIP, _CLIP, out=values)


def _indicators(codes: Ints) -> Any:
    return sparse.csr_array((np.ones(len(codes)), codes, np.arange(len(codes) + 1)))


def _combat(values: Floats, batches: Ints, kept: Ints | None) -> Floats:
    batches = np.unique(batches, return_inverse=True)[1]
    members, sizes = _indicators(batches), np.bincount(batches)[:, None]
    labels = _indicators(np.zeros_like(batches) if kept is None else kept)
    # Labels' effects are those seen within batches.
    shares = (members.T @ labels).toarray() / sizes
    within = (labels.T @ labels).toarray() - shares.T @ (shares * sizes)
    target = labels.T @ values - shares.T @ (members.T @ values)
    effects = np.linalg.pinv(within + 1, 1e-10) @ target  # the 1 fixes their arbitrary sum
    values -= labels @ effects
    centre = values.mean(axis=0)
    shifts = members.T @ values / sizes - centre
    values -= (shifts + centre)[batches]
    squares = members.T @ np.square(values)
    pooled = squares.sum(axis=0) / len(values)
    varies = pooled > 1e-20
    unit = np.sqrt(np.where(varies, pooled, 1))
    mean, scale = shifts / unit, np.ones_like(shifts)
    if varies.any():
        mean[:, varies], scale[:, varies] = _shrink(
            mean[:, varies], (squares / unit**2)[:, varies], sizes
        )
    values += (shifts - mean * unit)[batches]
    values /= np.sqrt(scale)[batches]
    values += labels @ (effects + centre)
    return values


def _shrink(means: Floats, squares: Floats, sizes: Ints) -> tuple[Floats, Floats]:
    """Each batch's (row's) posterior means and variances, under priors fitted across columns."""
    variances = np.where(sizes > 1, squares / np.maximum(sizes - 1, 1), 1)
    ddof = min(1, means.shape[1] - 1)
    prior_mean, prior_variance = (
        means.mean(axis=1, keepdims=True),
        means.var(axis=1, ddof=ddof, keepdims=True),
    )
    level = np.maximum(variances.mean(axis=1, keepdims=True), 1e-12)
    shape = 2 + level**2 / np.maximum(variances.var(axis=1, ddof=ddof, keepdims=True), 1e-12)
    scale = variances
    for _ in range(1000):
        trust = sizes * prior_variance / np.maximum(sizes * prior_variance + scale, 1e-300)
        mean, before = prior_mean + trust * (means - prior_mean), scale
        scale = (level * (shape - 1) + (squares + sizes * (means - mean) ** 2) / 2) / (
            sizes / 2 + shape - 1
        )
        if np.abs(scale - before).max() < 1e-10:
            break
    return mean, scale
