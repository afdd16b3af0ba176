"""How deeply each cell was sequenced, which every gene shares."""

import warnings
from typing import Any

import numpy as np
from scipy import special

from ...tissue.arrays import Floats
from ...tissue.convert import as_cells, cell_values, columns_of
from ...tissue.headers import first_matching
from ...tissue.observations import has_values, variable_columns
from ...tissue.samples import group_rows
from ..inference.ranks import rank_correlations

_TOTALS = (
    "totalcounts?",
    "ncounts?(rna|spatial|xenium|nanostring|vizgen)?",
    "transcriptcounts?|n(um)?(umis?|transcripts)|total(umis?|transcripts)|umicounts?|librarysize",
)
_MANY_GENES = 20
_MEND = "Pass all the genes, or each cell's total as depth=; or depth=None to go without."


def default_depth(cells: Any, tested: Any) -> tuple[Floats | None, str | None]:
    """The depth, and in words where it came from. `tested` is the matrix of the tested genes.

    Those are left out of it if they can be: to adjust for them would hide their signal.
    """
    own = tested @ np.ones(tested.shape[1])
    for name in first_matching(_TOTALS, list(columns_of(cells))):
        total = cell_values(cells, name, "depth")
        if not _is_constant(total):
            same_scale = (tested.data % 1 == 0).all() or not (total % 1 == 0).all()
            rest = np.round(total - own, 4)
            enough = rest.min() >= 0 and not _nearly_all(rest, total, tested.shape[1])
            return (rest if same_scale and enough else total), name
    if not (hasattr(cells, "var_names") and has_values(cells)):
        return None, None
    matrix = variable_columns(cells, slice(None))
    total = np.ravel(matrix @ np.ones(cells.n_vars))
    rest = np.round(total - own, 4)
    if _nearly_all(rest, total, tested.shape[1]) and not _is_constant(total):
        return total, "the total of all genes"
    if cells.n_vars <= tested.shape[1] < _MANY_GENES and _is_constant(rest + 1):
        _without_other_genes(cells, tested)
        return None, None
    if _is_constant(total):
        # Scaled to a fixed total, the rest would only mirror the tested genes. Zeros still tell.
        detected = np.ravel((matrix != 0).sum(axis=1))
        others = detected - np.ravel((tested != 0).sum(axis=1))
        return 1.0 * (detected if tested.shape[1] >= _MANY_GENES else others), "the genes detected"
    return rest, "the total of the other genes"


def _is_constant(total: Floats) -> bool:
    """Scaling leaves an empty cell empty."""
    filled = total[total != 0]
    return not len(filled) or bool(np.ptp(filled) <= 1e-3 * np.abs(filled).max())


def _nearly_all(rest: Floats, total: Floats, n_tested: int) -> bool:
    return bool(n_tested >= _MANY_GENES and rest.sum() < 0.2 * total.sum())


def _without_other_genes(adata: Any, tested: Any) -> None:
    """Genes that rise together within the cells of one type do share something, such as depth."""
    tissue = as_cells(adata, marks=())
    groups = tissue.sample_codes * len(tissue.types) + tissue.type_codes
    values = tested.toarray().T
    sums, counts = np.zeros((2, len(values), len(values)))
    for rows in group_rows(groups, groups.max() + 1):
        rho = rank_correlations(values[:, rows], values[:, rows])[0] if len(rows) > 3 else np.nan
        sums += np.nan_to_num(rho * len(rows))
        counts += np.isfinite(rho) * len(rows)
    z = (sums / np.sqrt(np.maximum(counts, 1)))[np.triu_indices(len(values), 1)]
    cause = "The AnnData holds only the tested genes, so their cells' depth is unknown"
    if len(z) and len(z) * special.ndtr(-z.max()) < 0.001:
        raise ValueError(f"{cause}, and they rise together as if they share it. {_MEND}")
    warnings.warn(f"{cause}, and is not adjusted for. {_MEND}", stacklevel=5)
