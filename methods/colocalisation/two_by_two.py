"""2 × 2 tables in strata: odds ratios, their intervals and Fisher's test."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from ...tissue.arrays import Array, Floats, Ints
from ..inference.counts import count_tails
from ..inference.findings import Findings
from ..inference.resampling import SMALLEST_PVALUE, choose_tail
from ..nulls.pieces import Piece


@dataclass(frozen=True)
class Tables:
    """Counts of shape (4, pieces, tests).

    The four are: inside and of the type; inside and not; outside and of the type; neither.
    """

    pieces: list[Piece]
    strata: Floats

    @classmethod
    def from_margins(
        cls, pieces: list[Piece], both: Ints, inside: Ints, typed: Ints, n: Ints
    ) -> "Tables":
        """From arrays that broadcast to (pieces, rows, columns)."""
        cells = np.broadcast_arrays(both, inside - both, typed - both, n - inside - typed + both)
        return cls(pieces, np.stack(cells, dtype=float).reshape(4, len(pieces), -1))

    def published(self, alternative: str, reasons: Array | str) -> Findings:
        """Fisher's test, and the odds ratio's interval for independent cells."""
        a, b, c, d = self.strata
        n = np.maximum(a + b + c + d, 1)
        top = (a * d / n).sum(axis=0)
        bottom = (b * c / n).sum(axis=0)
        with np.errstate(divide="ignore", invalid="ignore"):
            # Robins, Breslow and Greenland's variance, which is Woolf's for one table.
            shares = a * d / n / top + b * c / n / bottom
            variance = (shares * ((a + d) / top + (b + c) / bottom) / n).sum(axis=0) / 2
            spread = np.exp(np.minimum(special.ndtri(0.975) * np.sqrt(variance), 700))
            interval = (top / bottom, top / bottom / spread, top / bottom * spread)
        n_cells = (n * ((a + b) * (c + d) * (a + c) * (b + d) > 0)).astype(np.int64)
        pvalues = self._fisher_pvalues(alternative)
        return Findings.of(pvalues, interval, self.pieces, n_cells, reasons, "images")

    def ratios(self, found: Findings) -> dict[str, Floats]:
        """The odds ratio and the ratio of proportions, which are Mantel and Haenszel's.

        Where the odds ratio was tested and is finite, it is the estimate that was found.
        """
        a, b, c, d = self.strata
        n = np.maximum(a + b + c + d, 1)
        with np.errstate(divide="ignore", invalid="ignore"):
            odds = (a * d / n).sum(axis=0) / (b * c / n).sum(axis=0)
            ratio = (a * (c + d) / n).sum(axis=0) / (c * (a + b) / n).sum(axis=0)
        tested = (odds > 0) & np.isfinite(odds) & np.isfinite(found.estimate)
        return {"odds_ratio": np.where(tested, found.estimate, odds), "proportion_ratio": ratio}

    def _fisher_pvalues(self, alternative: str) -> Floats:
        """Fisher's exact test; over several pieces, its stratified form from exact moments."""
        from scipy import stats

        a, b, c, d = strata = self.strata
        n, inside, typed = a + b + c + d, a + b, a + c
        mean = inside * typed / np.maximum(n, 1)
        variance = (mean * (c + d) * (b + d) / np.maximum(n * (n - 1), 1)).sum(axis=0)
        if len(self.pieces) > 1:
            return choose_tail(count_tails(a.sum(axis=0), mean.sum(axis=0), variance), alternative)
        pvalues = np.full(len(variance), np.nan)
        for test in np.flatnonzero(variance > 0):
            table = strata[:, 0, test].astype(np.int64).reshape(2, 2)
            pvalues[test] = stats.fisher_exact(table, alternative=alternative).pvalue
        return np.asarray(np.maximum(pvalues, SMALLEST_PVALUE))
