"""2 × 2 tables in strata: odds ratios, their intervals and Fisher's test."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from ...tissue.arrays import Floats, Ints
from ..nulls.pieces import Piece, by_patient
from .counts import count_tails
from .patients import MIN_PATIENTS
from .resampling import SMALLEST_PVALUE, choose_tail

_TILES_ACROSS = 4


def tiles(piece: Piece, n_patients: int) -> tuple[Ints, int]:
    """Each cell's tile, and the number of tiles: one, if there are patients enough to resample."""
    if n_patients >= MIN_PATIENTS:
        return np.zeros(len(piece.x), np.int64), 1
    row, column = (
        ((v - v.min()) / (np.ptp(v) or 1) * _TILES_ACROSS * (1 - 1e-7)).astype(np.int64)
        for v in (piece.y, piece.x)
    )
    return row * _TILES_ACROSS + column, _TILES_ACROSS**2


@dataclass(frozen=True)
class Tables:
    """Counts of shape (4, pieces, tiles, tests).

    The four are: inside and of the type; inside and not; outside and of the type; neither.
    """

    pieces: list[Piece]
    counts: Floats

    @classmethod
    def from_margins(
        cls, pieces: list[Piece], both: Ints, inside: Ints, typed: Ints, n: Ints
    ) -> "Tables":
        """From arrays that broadcast to (pieces, tiles, rows, columns)."""
        cells = np.broadcast_arrays(both, inside - both, typed - both, n - inside - typed + both)
        return cls(pieces, np.stack(cells, dtype=float).reshape(4, *both.shape[:2], -1))

    @property
    def strata(self) -> Floats:
        return np.asarray(self.counts.sum(axis=2))

    def effects(self, independent_cells: bool) -> dict[str, Floats]:
        """Mantel and Haenszel's odds ratio, with a 95% interval, and ratio of proportions.

        For one piece they are the plain ratios. Unless cells are taken as independent, the
        interval is no narrower than a jackknife's over patients, or over tiles if they are few.
        """
        a, b, c, d = strata = self.strata
        n, terms = np.maximum(strata.sum(axis=0), 1), _cross_products(strata)
        top, bottom = totals = terms.sum(axis=1)
        with np.errstate(divide="ignore", invalid="ignore"):
            odds = top / bottom
            ratio = (a * (c + d) / n).sum(axis=0) / (c * (a + b) / n).sum(axis=0)
            # Robins, Breslow and Greenland's variance, which is Woolf's for one table.
            shares = terms[0] / top + terms[1] / bottom
            variance = (shares * ((a + d) / top + (b + c) / bottom) / n).sum(axis=0) / 2
            half_width = special.ndtri(0.975) * np.sqrt(variance)
            if not independent_cells:
                half_width = np.maximum(half_width, self._jackknife(terms, totals))
            spread = np.exp(np.minimum(half_width, 700))
            return {
                "odds_ratio": odds,
                "ci_low": odds / spread,
                "ci_high": odds * spread,
                "proportion_ratio": ratio,
            }

    def _jackknife(self, terms: Floats, totals: Floats) -> Floats:
        if self.counts.shape[2] == 1:
            removed = np.stack([terms[:, own].sum(axis=1) for own in by_patient(self.pieces)], 1)
        else:
            removed = terms[:, :, None] - _cross_products(self.strata[:, :, None] - self.counts)
            removed = removed[:, self.counts.any(axis=(0, 3))]
        top, bottom = np.maximum(totals[:, None] - removed, 1e-300)
        if (n := len(top)) < 2:
            return np.full(top.shape[1], np.nan)
        return np.asarray(
            special.stdtrit(n - 1, 0.975) * np.sqrt((n - 1) * np.log(top / bottom).var(axis=0))
        )

    def fisher_pvalues(self, alternative: str) -> Floats:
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


def _cross_products(tables: Floats) -> Floats:
    a, b, c, d = tables
    return np.asarray(np.stack([a * d, b * c]) / np.maximum(a + b + c + d, 1))
