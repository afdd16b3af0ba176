"""Whatever a user passes as `cells`, as Cells."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from .cells import Cells

# Cells, a DataFrame with x, y, cell_type (and sample, patient), or an AnnData.
CellsLike: TypeAlias = Any


def as_cells(cells: CellsLike, *, marks: Sequence[str] | None = None) -> Cells:
    """Accept Cells, a DataFrame, or an AnnData with `obsm["spatial"]` and `obs["cell_type"]`.

    `marks` names the only other columns that a table needs to give up; the default is all.
    """
    if isinstance(cells, Cells):
        return cells
    from .frames import cells_from_frame

    if hasattr(cells, "obsm"):
        cells = _frame_from_anndata(cells)
    elif not hasattr(cells, "columns"):
        raise ValueError(
            f"cells must be Cells, a DataFrame or an AnnData, not {type(cells).__name__}. "
            "For a file, use read_cells(path)."
        )
    return cells_from_frame(cells, "x", "y", "cell_type", None, None, None, marks)


def _frame_from_anndata(adata: Any) -> Any:
    if "spatial" not in adata.obsm:
        raise ValueError('The AnnData has no obsm["spatial"]. Put the cells\' x and y there.')
    positions = np.asarray(adata.obsm["spatial"])
    if positions.ndim != 2 or positions.shape[1] < 2:
        raise ValueError(f'obsm["spatial"] needs x and y columns, not shape {positions.shape}.')
    return adata.obs.assign(x=positions[:, 0], y=positions[:, 1])
