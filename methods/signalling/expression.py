"""Links between two types' cells, and genes' expression at their ends."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from ...tissue import checks
from ...tissue.arrays import Floats, Ints
from ...tissue.convert import CellsLike, cell_values, marker_table
from ...tissue.observations import named_variables
from ...tissue.spatial.densities import kernel_sums
from ...tissue.spatial.neighbours import index_points, list_neighbours
from ...tissue.spatial.spacing import cell_spacing
from ..inference.options import as_setting
from ..inference.ranks import centred_ranks
from ..nulls.pieces import Piece
from .depth import default_depth

_CELLS_PER_TERM = 4


@dataclass(frozen=True, eq=False)
class Links:
    """Side 0 is type a and side 1 type b. `members` are places in the piece, and link i joins
    `members[0][ends[0][i]]` to `members[1][ends[1][i]]`."""

    piece: Piece
    radius: float
    members: tuple[Ints, Ints]
    ends: tuple[Ints, Ints]

    @classmethod
    def between(cls, piece: Piece, a: int, b: int, radius: float) -> "Links":
        """Every pair of different cells of the two types within the radius."""
        senders, receivers = (np.flatnonzero(piece.type_codes == code) for code in (a, b))
        index = index_points(piece.x[receivers], piece.y[receivers], radius)
        starts, places = list_neighbours(index, piece.x[senders], piece.y[senders], radius)
        sender, receivers = (
            np.repeat(np.arange(len(senders)), np.diff(starts)),
            receivers[index.order],
        )
        apart = senders[sender] != receivers[places]
        return cls(piece, radius, (senders, receivers), (sender[apart], places[apart]))

    def rows(self, side: int) -> Ints:
        """The input's rows of one side's cells."""
        return self.piece.rows[self.members[side]]

    def __len__(self) -> int:
        return len(self.ends[0])

    def n_linked(self, side: int) -> int:
        """How many of one side's cells have a link."""
        return int(np.count_nonzero(np.bincount(self.ends[side])))

    @cached_property
    def _weights(self) -> Floats:
        """Links of well-linked cells count for less, so a few clusters cannot decide a test."""
        senders, receivers = (np.bincount(ends)[ends] for ends in self.ends)
        return np.asarray((senders * receivers) ** -0.25)

    def partner_sums(self, side: int, values: Floats) -> Floats:
        """For each of one side's cells, the weighted sum of the values at its links' other ends."""
        terms = self._weights * values[self.ends[1 - side]]
        return np.asarray(np.bincount(self.ends[side], terms, len(self.members[side])), float)


@dataclass(frozen=True, eq=False)
class Expression:
    """Genes' values, read a gene at a time, with the factors to adjust them for."""

    genes: Any  # cells × genes; sparse, so that many pairs fit in memory
    depth: Floats | None
    covariates: Floats
    depth_source: str | None = None
    _bases: dict[tuple[Links, int], Floats] = field(default_factory=dict)

    @classmethod
    def read(
        cls, cells: CellsLike, genes: Sequence[Any], depth: Any, covariates: Any, method: str
    ) -> "Expression":
        """Take genes, depth and covariates from what the user gave."""
        checks.whole("The number of cells", len(cells))
        matrix, published = _gene_matrix(cells, genes), method == "published"
        if published and matrix.min() < 0:
            raise ValueError("The score takes square roots, so expression must not be negative.")
        if published:
            return cls(matrix, None, np.empty((len(cells), 0)))
        source = as_setting(depth)
        if isinstance(depth, str) and depth == "auto":
            depth, source = default_depth(cells, matrix)
        if depth is not None:
            depth = checks.numbers("depth", cell_values(cells, depth, "depth"), (1,))
        factors = (
            np.empty((len(cells), 0)) if covariates is None else marker_table(cells, covariates)[1]
        )
        return cls(matrix, depth, checks.numbers("covariates", factors, (2,)), source)

    def roots(self, links: Links, pair: Ints) -> tuple[Floats, Floats]:
        """√ligand and √receptor on each link; NaN for a negative value."""
        ligand, receptor = (self._values(pair[s], links.rows(s))[links.ends[s]] for s in (0, 1))
        with np.errstate(invalid="ignore"):
            return np.sqrt(ligand), np.sqrt(receptor)

    def residuals(self, links: Links, side: int, gene: int) -> Floats:
        """A gene's ranks, from −½ to ½ over one side's cells, less what the factors explain."""
        ranks = centred_ranks(self._values(gene, links.rows(side))[None])[0]
        return self.adjust(links, side, ranks / len(ranks))

    def adjust(self, links: Links, side: int, values: Floats) -> Floats:
        """Values on one side's cells, less their mean and what the factors explain."""
        if (links, side) not in self._bases:
            self._bases[links, side] = self._basis(links, side)
        basis = self._bases[links, side]
        rest = values - values.mean() - basis @ (values @ basis)
        too_few = len(values) < _CELLS_PER_TERM * basis.shape[1]
        return np.zeros(len(rest)) if too_few or np.abs(rest).max() < 1e-9 else rest

    def _values(self, gene: int, rows: Ints) -> Floats:
        stored = slice(*self.genes.indptr[gene : gene + 2])
        cells, values = self.genes.indices[stored], self.genes.data[stored]
        if len(cells) == 0:
            return np.zeros(len(rows))
        places = np.minimum(np.searchsorted(cells, rows.astype(cells.dtype)), len(cells) - 1)
        return np.where(cells[places] == rows, values[places], 0.0)

    def _basis(self, links: Links, side: int) -> Floats:
        """Orthonormal columns that span a curve in depth, the local depth and the covariates."""
        rows, piece = links.rows(side), links.piece
        terms = [*self.covariates[rows].T, *centred_ranks(self.covariates[rows].T)]
        if self.depth is not None:
            level = centred_ranks(self.depth[None, piece.rows])[0] / len(piece.rows)
            own = level[links.members[side]]
            terms += [own, own**2, own**3, _local_mean(piece, level, links.members[side])]
        design = np.reshape(terms, (len(terms), len(rows))).T
        design = (design - design.mean(axis=0)) / np.maximum(np.abs(design).max(axis=0), 1e-300)
        vectors, sizes, _ = np.linalg.svd(design, full_matrices=False)
        return np.asarray(vectors[:, sizes > 1e-8])


def _local_mean(piece: Piece, level: Floats, members: Ints) -> Floats:
    """A cell's total is itself noisy, and its neighbours' totals tell of the same smooth factor."""
    n_bands, width = 8, 1.5 * cell_spacing(piece.index) or 1.0
    bands = ((level + 0.5) * n_bands).astype(np.int64)
    sums = kernel_sums(piece.x, piece.y, bands, n_bands, piece.x[members], piece.y[members], width)
    return np.asarray(sums @ np.arange(n_bands) / sums.sum(axis=1))


def _gene_matrix(cells: Any, genes: Sequence[Any]) -> Any:
    variables: Any = getattr(cells, "var_names", ())
    if all(np.ndim(gene) == 0 and gene in variables for gene in genes):
        matrix = sparse.csc_array(named_variables(cells, genes), dtype=float)
    else:
        columns = (cell_values(cells, gene, "ligand or receptor")[:, None] for gene in genes)
        matrix = sparse.hstack([sparse.csc_array(column) for column in columns], format="csc")
    if not np.isfinite(matrix.data).all():
        raise ValueError("Expression must be finite. Drop the cells in which it is missing.")
    matrix.sum_duplicates()
    return matrix
