"""Which markers, in which cell types, rise in which niches?"""

import functools
import itertools
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy import special

from ...tissue import checks
from ...tissue.arrays import Array, Bools, Floats, Ints, Seed
from ...tissue.cells import Cells, group_rows
from ...tissue.convert import CellsLike, aligned, as_cells, marker_table
from ...tissue.frames import UNLABELLED
from ...tissue.spatial.spacing import index_by_spacing
from ..inference.multiplicity import benjamini_hochberg
from ..inference.patients import MIN_PATIENTS, across_patients, t_test_tails
from ..inference.ranks import centred_ranks, rank_correlations, t_pvalue
from ..inference.resampling import Draws, Method, TableOptions, choose_tail
from ..inference.strimmer import strimmer_fdr
from ..nulls.shift_frames import ShiftFrame, draw_shifts
from ..nulls.shifted_marks import nearest_value_fields, shifted_covariances, whole_marks, z_scores
from .interfaces import BETWEEN, interface_weights

# (cell type, marker, niche). None matches anything, and a niche covers its interfaces.
Exclusion: TypeAlias = tuple[Hashable | None, Hashable | None, Hashable | None]

MIN_CELLS = 20
_CELLS_FOR_HALF_WORTH = 50
_SHIFT_LENGTH = 0.7  # the longest shifts lose so many clusters that the test is liberal
_UNTYPED = ("Unidentified", UNLABELLED)


def niche_phenotypes(
    cells: CellsLike,
    weights: Any,
    markers: Any,
    *,
    method: Method = "calibrated",
    cell_types: Sequence[Hashable] | None = None,
    interfaces: bool = True,
    exclude: Iterable[Exclusion] = (),
    min_rho: float = 0.3,
    fdr: float = 0.01,
    n_resamples: int = 999,
    rng: Seed = None,
) -> pd.DataFrame:
    """Correlate each marker, within each cell type, with each niche's and interface's weight.

    Parameters
    ----------
    weights
        `niche_weights`: a row for each cell.
    markers
        Names of the cells' columns (or an AnnData's variables), or a table with a row for each
        cell. Values may be missing.
    method
        The default takes ρ within each image that has 20 cells of the type. Five such patients
        or more give a t-test across patients; fewer are tested by shifting the weights under the
        cells. q-values are Benjamini–Hochberg's. "published" pools all cells, as if independent,
        with fdrtool's q-values; differences between patients alone make it reject.
    cell_types
        By default all but "Unidentified" and "unlabelled".
    exclude
        Triples (cell type, marker, niche) to leave untested, as for known spill-over. None
        matches anything, and a niche covers its interfaces.
    min_rho, fdr
        A `hit` has ρ above `min_rho` and q below `fdr`.

    Returns
    -------
    DataFrame
        `rho` is the paper's, over all cells. `patient_rho` is the mean within patients, which
        the default tests and uses for a `hit`. p-values are two-sided. A type is tested in a
        niche only if one of its cells has weight above ½ there (⅛ for an interface); `reason`
        explains each NaN.
    """
    options = TableOptions(method, "two-sided", n_resamples, fdr, rng)
    checks.number("min_rho", min_rho, -1, 1)
    checks.whole("The number of cells", len(cells))
    (marker_names, values), weights = (
        marker_table(cells, markers),
        aligned(cells, weights, "weights"),
    )
    cells = as_cells(cells, marks=())
    niche_names, places, thresholds = _niches(weights, len(cells), interfaces)
    if cell_types is None:
        cell_types = [name for name in cells.types if name not in _UNTYPED] or cells.types
    codes = [cells.type_code(name, "cell_types") for name in cell_types]
    data = _Data(cells, values, places, codes)

    keys = [[cells.types[code] for code in codes], marker_names, niche_names]
    table = pd.DataFrame(itertools.product(*keys), columns=["cell_type", "marker", "niche"])
    type_rows = [np.flatnonzero(cells.type_codes == code) for code in codes]
    rho, n_cells = (np.ravel(each) for each in zip(*map(data.correlate, type_rows), strict=True))
    present = np.array([(places[rows] > thresholds).any(axis=0) for rows in type_rows])
    scores, variances, shares = data.patient_scores()
    n_patients = np.isfinite(scores).sum(axis=0)
    causes = {
        "Excluded.": _excluded(table, exclude),
        "No cell of this type lies mostly here.": ~np.repeat(present, len(marker_names), 0).ravel(),
        "The marker or the weight is missing or constant.": np.isnan(rho) | (n_cells < 3),
        f"No image has {MIN_CELLS} cells in which both vary.": (n_patients == 0)
        & (method != "published"),
    }
    reason = np.select(list(causes.values()), list(causes), "").astype(object)
    mean_score = np.where(n_patients > 0, np.nansum(shares * scores, axis=0), np.nan)
    pvalues = np.full(len(table), np.nan)
    if method == "published":
        pvalues[reason == ""] = t_pvalue(rho, n_cells)[reason == ""]
        qvalues, effect = strimmer_fdr(pvalues, method="published").qvalues, rho
    else:
        many = (reason == "") & (n_patients >= MIN_PATIENTS)
        pvalues[many] = _across_many(scores[:, many], variances[:, many], shares[:, many])
        few = np.flatnonzero((reason == "") & ~many)
        if len(few):
            usable = np.isfinite(scores[:, few])
            pvalues = _across_few(data, few, usable, pvalues, options)
            reason[few[np.isnan(pvalues[few])]] = "The images are too small to shift."
        qvalues, effect = benjamini_hochberg(pvalues), np.tanh(mean_score)
    return table.assign(
        rho=rho,
        patient_rho=np.tanh(mean_score),
        pvalue=pvalues,
        qvalue=qvalues,
        hit=(qvalues < fdr) & (effect > min_rho),
        n_cells=n_cells,
        n_patients=n_patients,
        reason=reason,
    )


@dataclass(frozen=True, eq=False)
class _Data:
    """Tests run through types, then markers, then niches."""

    cells: Cells
    markers: Floats
    weights: Floats
    codes: list[int]

    @property
    def shape(self) -> tuple[int, int, int]:
        return len(self.codes), self.markers.shape[1], self.weights.shape[1]

    def correlate(self, rows: Ints) -> tuple[Floats, Ints]:
        return rank_correlations(self.markers[rows].T, self.weights[rows].T)

    def patient_scores(self) -> tuple[Floats, Floats, Floats]:
        """Each patient's mean atanh ρ over images, its variance if cells were independent, and
        its share of the cohort's mean.

        Shares depend on the cells and niches alone, never on a marker's values: a patient in whom
        the niche hardly varies can say little about it.
        """
        patients = self.cells.samples_by_patient.values()
        totals = np.zeros((4, len(patients), *self.shape))
        for patient, samples in enumerate(patients):
            for rows in (self.cells.sample_rows[sample] for sample in samples):
                by_type = group_rows(self.cells.type_codes[rows], len(self.cells.types))
                for place, code in enumerate(self.codes):
                    if len(by_type[code]) >= MIN_CELLS:
                        rho, n = self.correlate(rows[by_type[code]])
                        size = np.where(np.isfinite(rho) & (n >= MIN_CELLS), n - 3, 0)
                        score = np.arctanh(np.clip(np.nan_to_num(rho), -0.9999, 0.9999))
                        spread = np.ma.masked_invalid(self.weights[rows[by_type[code]]]).std(axis=0)
                        worth = np.sqrt(spread.filled(0)) * size / (size + _CELLS_FOR_HALF_WORTH)
                        totals[:, patient, place] += size * score, size, size > 0, worth
        score, size, n_images, worth = totals.reshape(4, len(patients), -1)
        size[size == 0] = np.nan
        worth /= np.maximum(n_images, 1)
        return score / size, n_images / size, worth / np.maximum(worth.sum(axis=0), 1e-300)


def _across_many(scores: Floats, variances: Floats, shares: Floats) -> Floats:
    """A t-test, but no surer than independent cells would be: patients can agree by chance."""
    z = np.nansum(shares * scores, axis=0) / np.sqrt(np.nansum(shares**2 * variances, axis=0))
    return choose_tail(np.maximum(t_test_tails(scores, shares), special.ndtr([-z, z])), "two-sided")


def _across_few(
    data: _Data,
    tests: Ints,
    usable: Bools,
    others: Floats,
    options: TableOptions,
) -> Floats:
    rng = np.random.default_rng(options.rng)
    cells, (types, markers, niches) = data.cells, np.unravel_index(tests, data.shape)

    @functools.cache
    def image(sample: int) -> tuple[ShiftFrame, Ints, Array] | None:
        rows = cells.sample_rows[sample]
        rows = rows[~np.isnan(data.weights[rows]).any(axis=1)]
        if len(rows) < MIN_CELLS:
            return None
        index = index_by_spacing(cells.x[rows], cells.y[rows])
        frame, rows = ShiftFrame.around(index), rows[index.order]
        ranks = centred_ranks(data.weights[rows].T).T / len(rows) + 0.5
        return frame, rows, nearest_value_fields(frame, np.arange(len(rows)), ranks)

    def draw(samples: list[int], chosen: Ints, n: int) -> Draws:
        shifts, moments = _SHIFT_LENGTH * draw_shifts(n, rng), np.zeros((2, len(chosen), 1 + n))
        for sample, place in itertools.product(samples, np.unique(types[chosen])):
            if (prepared := image(sample)) is None:
                continue
            frame, rows, fields = prepared
            members = np.flatnonzero(cells.type_codes[rows] == data.codes[place])
            if len(members) >= MIN_CELLS:
                own = np.flatnonzero(types[chosen] == place)
                columns, slots = np.unique(markers[chosen[own]], return_inverse=True)
                marks = whole_marks(_ranks(data.markers[np.ix_(rows[members], columns)]))
                found = shifted_covariances(frame, fields, data.shape[2], members, marks, shifts)
                moments[:, own] += found[:, slots, niches[chosen[own]]]
        return Draws.of(z_scores(moments))

    patients = [functools.partial(draw, own) for own in cells.samples_by_patient.values()]
    evidence = across_patients(patients, usable.astype(float), options.n_resamples)
    return evidence.table_pvalues(others, tests, tests, "two-sided", options.fdr)


def _ranks(values: Floats) -> Floats:
    """Ranks down each column. NaN sorts last, so the others keep their order."""
    return np.where(np.isnan(values), np.nan, centred_ranks(np.nan_to_num(values.T, nan=np.inf)).T)


def _niches(weights: Any, n_cells: int, interfaces: bool) -> tuple[list[Hashable], Floats, Floats]:
    """The names, weights and thresholds of eligibility of the niches and their interfaces."""
    table = pd.DataFrame(weights)
    if len(table) != n_cells or table.shape[1] == 0 or not table.columns.is_unique:
        raise ValueError(
            f"weights needs a row for each of the {n_cells:,} cells and a distinct column for each "
            f"niche, but has shape {table.shape}."
        )
    checks.numbers("weights", table, (2,), missing=True)
    if interfaces and not any(BETWEEN in str(name) for name in table.columns):
        table = table.assign(**{name: v.to_numpy() for name, v in interface_weights(table).items()})
    thresholds = np.array([1 / 8 if BETWEEN in str(name) else 1 / 2 for name in table.columns])
    return list(table.columns), checks.numbers("weights", table, (2,), missing=True), thresholds


def _excluded(table: pd.DataFrame, exclude: Iterable[Exclusion]) -> Bools:
    excluded = np.zeros(len(table), np.bool_)
    for rule in exclude:
        if not isinstance(rule, tuple | list) or len(rule) != 3:
            raise ValueError(f"exclude must hold (cell type, marker, niche) triples, not {rule!r}.")
        matches = np.ones(len(table), np.bool_)
        for column, name in zip(table.columns, rule, strict=True):
            if name is not None:
                checks.one_of(f"exclude's {column}", name, table[column].unique())
                covered = [v == name or str(name) in str(v).split(BETWEEN) for v in table[column]]
                matches &= covered
        excluded |= matches
    return excluded
