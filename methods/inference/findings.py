"""From evidence and effects to the one result and the one table."""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ...tissue.arrays import Array, Floats, Ints
from ...tissue.cells import Cells
from ..nulls.pieces import Piece, patient_sums, samples_used
from .effects import CONFIDENCE, Effect, Estimates
from .extreme_ranks import GlobalTest
from .families import Family
from .images import in_images
from .multiplicity import benjamini_hochberg
from .options import Options
from .patients import DRAWS_PER_PATIENT, across_patients
from .resampling import Evidence, choose_tail
from .results import TestResult

if TYPE_CHECKING:
    import pandas as pd

ONE_PATIENT = (
    "Only one patient has what this needs. "
    'For a conclusion about the images alone, pass about="images".'
)
# Slots in a sentence. No name of a type can hold their mark.
ESTIMATE, INTERVAL, FOLD, FOLDS = (f"\0{s}\0" for s in ("estimate", "estimates", "fold", "folds"))
# A cohort's null costs little, so a single test draws on until its p-value could be this small.
_FINEST_PVALUE = 2e-4


def weigh(family: Family, options: Options) -> Evidence:
    """Combine a family's patients, for the conclusion that settled `options` are about."""
    combine = across_patients if options.about == "patients" else in_images
    return combine(family, options.n_resamples, np.random.default_rng(options.rng))


def agreeing_tails(tails: Floats, estimates: Estimates) -> Floats:
    """A test weighs near neighbours more, but claims no side that the interval rules out."""
    plain = estimates.tails()
    return np.where(plain > (1 + CONFIDENCE) / 2, np.maximum(plain, tails), tails)


def draws_needed(options: Options) -> int:
    """How many draws `weigh` first asks of each patient."""
    return DRAWS_PER_PATIENT if options.about == "patients" else options.n_resamples


@dataclass(frozen=True)
class Findings:
    """The columns that every table of tests has, before its q-values."""

    estimate: Floats
    ci_low: Floats
    ci_high: Floats
    pvalue: Floats
    n_patients: Ints
    n_samples: Ints
    n_cells: Ints
    reason: Array

    @classmethod
    def blank(cls, n_tests: int, reason: str = "") -> Findings:
        """Tests with no answer yet."""
        numbers = (np.full(n_tests, np.nan) for _ in range(4))
        counts = (np.zeros(n_tests, np.int64) for _ in range(3))
        return cls(*numbers, *counts, np.full(n_tests, reason, object))  # type: ignore[call-arg]

    @classmethod
    def of(
        cls,
        pvalues: Floats,
        interval: tuple[Floats, Floats, Floats],
        pieces: Sequence[Piece],
        n_cells: Ints,
        reasons: Array | str,
        about: str | None,
    ) -> Findings:
        """`n_cells` (pieces × tests) is 0 where a piece had nothing to say. `reasons` explain a
        test that no piece could answer."""
        n_patients = np.count_nonzero(patient_sums(pieces, n_cells.astype(float)), axis=0)
        alone = (n_patients == 1) & (about == "patients")
        answered = ~np.isnan(pvalues)
        estimate, low, high = np.where(answered, interval, np.nan)
        reason = np.full(len(pvalues), "", object)
        reason[~answered] = np.broadcast_to(np.asarray(reasons, object), len(pvalues))[~answered]
        reason[~answered & alone] = ONE_PATIENT
        n_samples = samples_used(pieces, n_cells > 0).sum(axis=0)
        return cls(estimate, low, high, pvalues, n_patients, n_samples, n_cells.sum(axis=0), reason)

    def fill(self, rows: Ints, other: Findings) -> None:
        """Put another's tests in these rows."""
        for column in fields(self):
            getattr(self, column.name)[rows] = getattr(other, column.name)

    def take(self, rows: Ints) -> Findings:
        """The tests in these rows."""
        return Findings(*(getattr(self, column.name)[rows] for column in fields(self)))

    def unlogged(self) -> Findings:
        """With ratios in place of their log₂."""
        with np.errstate(over="ignore"):
            return replace(
                self, estimate=2**self.estimate, ci_low=2**self.ci_low, ci_high=2**self.ci_high
            )

    def table(
        self,
        columns: Mapping[str, Any],
        settings: Mapping[str, Any],
        directions: tuple[str, str],
        *,
        neutral: float = 0.0,
        families: Array | None = None,
    ) -> pd.DataFrame:
        """A statistic's own `columns`, and then those of these that it does not name.

        `directions` name an estimate above and below `neutral`. Rows with one value of `families`
        are corrected together.
        """
        import pandas as pd

        families = np.zeros(len(self.pvalue)) if families is None else families
        qvalues = np.empty(len(families))
        for family in np.unique(families):
            qvalues[families == family] = benjamini_hochberg(self.pvalue[families == family])
        sides = [self.estimate > neutral, self.estimate < neutral]
        table = pd.DataFrame(
            {
                **columns,
                "estimate": self.estimate,
                "ci_low": self.ci_low,
                "ci_high": self.ci_high,
                "direction": np.select(sides, directions, ""),
                "pvalue": self.pvalue,
                "qvalue": qvalues,
                "n_patients": self.n_patients,
                "n_samples": self.n_samples,
                "n_cells": self.n_cells,
                "reason": self.reason,
            }
            | dict(columns)
        )
        table.attrs["settings"] = dict(settings)
        return table


@dataclass(frozen=True)
class Assessment:
    """A family's evidence and effects, with the cells that each piece gave each test."""

    evidence: Evidence
    effect: Effect
    pieces: Sequence[Piece]
    n_cells: Ints
    reasons: Array | str

    def findings(
        self, options: Options, others: Floats | None = None, rows: Ints | None = None
    ) -> Findings:
        """In a larger table, test i is row `rows[i]`, and `others` has the p-values so far."""
        rows = np.arange(self.n_cells.shape[1]) if rows is None else rows
        others = np.full(len(rows), np.nan) if others is None else others
        fdr = options.fdr or (_FINEST_PVALUE if options.about == "patients" else None)
        tails = self.evidence.tails.max(axis=-1)
        if fdr is not None:
            tails = self.evidence.refined_tails(others, rows, options.alternative, fdr)
        estimates = self.effect.estimates(options.about, self.evidence.design_effect)
        if options.min_effect:
            tails = np.maximum(tails, estimates.tails(options.min_effect))
        elif options.method == "calibrated":
            tails = agreeing_tails(tails, estimates)
        pvalues = choose_tail(tails, options.alternative)
        interval = estimates.interval()
        return Findings.of(
            pvalues, interval, self.pieces, self.n_cells, self.reasons, options.about
        )

    def result(
        self, cells: Cells, options: Options, null: str, sentence: str, /, **settings: Any
    ) -> TestResult:
        """The result of a family of one test; see `result_fields`."""
        draws = self.evidence.deciding_draws(0, options.alternative)
        described = (self.coverage(), null, sentence, options.settings(**settings))
        return TestResult(**result_fields(self.findings(options), draws, cells, *described))

    def overall(self, options: Options, alpha: float = 0.05) -> tuple[GlobalTest, Findings]:
        """One test of the whole family, with the effect where it departs most from the null."""
        test = GlobalTest.of(self.evidence.answered_draws(), options.alternative, alpha)
        interval = test.interval(self.effect.estimates(options.about, self.evidence.design_effect))
        n_cells = self.n_cells.max(axis=1, keepdims=True)
        reason = np.ravel(self.reasons)[:1]
        pvalue = np.array([test.pvalue])
        return test, Findings.of(pvalue, interval, self.pieces, n_cells, reason, options.about)

    def coverage(self) -> tuple[set[int], int]:
        """The samples that some test used, and how many cells lie in their unused pieces."""
        used = np.asarray(self.n_cells.any(axis=1))
        samples = {piece.sample for piece in itertools.compress(self.pieces, used)}
        unused = (p for p in itertools.compress(self.pieces, ~used) if p.sample in samples)
        return samples, sum(int(np.count_nonzero(piece.rows >= 0)) for piece in unused)


def in_blocks(assess: Callable[[Ints], Assessment], blocks: Ints, options: Options) -> Findings:
    """A table's findings, a block of rows at a time, which bounds memory.

    Only the whole table shows which tests need more draws, so those few are then assessed again.
    """
    rows = np.arange(len(blocks))
    found = Findings.blank(len(blocks))
    if len(np.unique(blocks)) > 1:
        for block in np.unique(blocks):
            own = rows[blocks == block]
            found.fill(own, assess(own).findings(replace(options, fdr=1)))
        finest = (2 if options.alternative == "two-sided" else 1) * 2.01 / (1 + options.n_resamples)
        held_back = benjamini_hochberg(found.pvalue) >= (options.fdr or 0)
        rows = rows[(found.pvalue < finest) & held_back]
    if len(rows):
        found.fill(rows, assess(rows).findings(options, found.pvalue, rows))
    return found


def result_fields(
    found: Findings,
    draws: Floats,
    cells: Cells,
    coverage: tuple[set[int], int],
    null: str,
    sentence: str,
    settings: Mapping[str, Any],
) -> dict[str, Any]:
    """A TestResult's fields, from the findings of one test and its `Assessment.coverage`.

    The `sentence` may have slots for the estimate and its interval, as they are or as ratios.
    """
    answered = not np.isnan(found.pvalue[0])
    used, n_unused = coverage
    figures = {}
    for values, name in ((found, "estimate"), (found.unlogged(), "fold")):
        ends = f"{_figure(values.ci_low[0])} to {_figure(values.ci_high[0])}"
        figures[name] = _figure(values.estimate[0])
        figures[f"{name}s"] = f"({CONFIDENCE:.0%} interval {ends})"
    sentence = re.sub("\0(\\w+)\0", lambda slot: figures[slot[1]], sentence)
    if settings["about"] == "patients":
        scope = f"across {found.n_patients[0]:,} patients"
    elif found.n_samples[0] == 1:
        scope = "in this image"
    else:
        scope = f"in these {found.n_samples[0]:,} images"
    if n_unused:
        scope += f", leaving out {n_unused:,} cells in pieces of tissue with nothing to compare"
    return {
        "statistic": float(draws[0]) if answered else np.nan,
        "pvalue": float(found.pvalue[0]),
        "estimate": float(found.estimate[0]),
        "ci_low": float(found.ci_low[0]),
        "ci_high": float(found.ci_high[0]),
        "null_distribution": draws[1:] if answered else np.empty(0),
        "method": settings["method"],
        "null": null,
        "alternative": settings["alternative"],
        "reason": str(found.reason[0]),
        "left_out": tuple(name for code, name in enumerate(cells.samples) if code not in used),
        "about": settings["about"],
        "n_patients": int(found.n_patients[0]),
        "n_cells": int(found.n_cells[0]),
        "n_cells_left_out": n_unused,
        "settings": settings,
        "finding": f"{sentence}, {scope}" if answered else "",
    }


def _figure(value: float) -> str:
    return f"{value:.2f}" if 0.1 <= abs(value) < 1000 else f"{value:.2g}"
