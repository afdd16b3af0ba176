"""Whatever a user passes as `cells`, as Cells."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, TypeAlias, cast

import numpy as np

from . import checks
from .arrays import Floats, dense
from .cells import Cells

# Cells, a DataFrame with x, y, cell_type (and sample, patient), or an AnnData.
CellsLike: TypeAlias = Cells | Any


def as_cells(
    cells: CellsLike, *, marks: Sequence[str] | None = None, typed: bool = True, **columns: Any
) -> Cells:
    """Accept Cells, a DataFrame, or an AnnData with `obsm["spatial"]` and `obs["cell_type"]`.

    `columns` are the keywords of `Cells.from_frame`, for other names. `marks` names the only other
    columns or variables to take; the default is every column. Unless `typed`, types are optional.
    """
    if isinstance(cells, Cells):
        if columns:
            raise ValueError(f"Cells have no columns to name with {checks.listing(columns)}.")
        return cells
    from .frames import cell_fields

    if hasattr(cells, "obsm"):
        from .observations import frame_from_anndata

        variables = [m for m in marks or () if m not in cells.obs and m in cells.var_names]
        cells = frame_from_anndata(cells, variables)
    elif not hasattr(cells, "columns"):
        raise ValueError(
            f"cells must be Cells, a DataFrame or an AnnData, not {type(cells).__name__}. "
            "For a file, use read_cells(path); for SpatialData, pass one of its tables."
        )
    if "cell_type" not in cells.columns and "cell_type" not in columns:
        if typed:
            raise ValueError(
                "cells has no column 'cell_type'. Name the types with as_cells(cells, cell_type=…)."
                f" {checks.suggestion('cell_type', cells.columns)}"
            )
        columns["cell_type"] = None
    return Cells(*cell_fields(cells, marks=marks, **columns))


def relabelled(cells: CellsLike, labels: Any) -> Cells:
    """Cells whose types are these labels (a column's name, or one for each cell), if any."""
    tissue = as_cells(
        cells, marks=[labels] if isinstance(labels, str) else (), typed=labels is None
    )
    return tissue if labels is None else tissue.with_types(aligned(cells, labels, "labels"))


def marker_table(cells: CellsLike, markers: Any) -> tuple[list[Hashable], Floats]:
    """The names and values (cells × markers) of markers given by name or as a table.

    A name is a mark, a column, or an AnnData's variable. Only those of a sparse X are made dense.
    """
    markers = aligned(cells, markers, "markers")
    if isinstance(markers, str):
        markers = [markers]
    elif hasattr(markers, "iloc") and markers.ndim == 1 and markers.dtype.kind in "biuf":
        markers = markers.to_frame()
    if isinstance(markers, Mapping):
        names, columns = list(markers), list(markers.values())
    elif np.ndim(markers) == 2:
        values = checks.numbers("markers", dense(markers), (2,), missing=True)
        names, columns = list(getattr(markers, "columns", range(values.shape[1]))), list(values.T)
    else:
        names = list(markers)
        columns = [cell_values(cells, name, "markers") for name in names]
    if not names or len(set(names)) < len(names):
        raise ValueError(f"markers must be at least one, each once, not {checks.listing(names)}.")
    return names, np.column_stack([cell_values(cells, each, "markers") for each in columns])


def cell_values(cells: CellsLike, given: Any, argument: str) -> Floats:
    """A number for each cell, perhaps NaN, given by a marker's name or as the values themselves."""
    if np.ndim(given) == 0:
        table = columns_of(cells)
        variables = getattr(cells, "var_names", ())
        if given in table:
            argument, given = repr(given), table[given]
        elif given in variables:
            given = cast(Any, cells)[:, given].X
        else:
            checks.one_of(argument, given, [*table, *variables])
    values = checks.numbers(argument, dense(aligned(cells, given, argument)), (1, 2), missing=True)
    if values.size != len(cells):
        raise ValueError(
            f"{argument} needs a value for each of {len(cells):,} cells, not shape {values.shape}."
        )
    return values.ravel()


def aligned(cells: CellsLike, given: Any, argument: str) -> Any:
    """A Series or table in the cells' order, where both have labelled rows; all else as it is."""
    wanted, own = row_labels(cells), given.index if hasattr(given, "iloc") else None
    if wanted is None or own is None or own.equals(wanted):
        return given
    if own.is_unique and wanted.is_unique and wanted.isin(own).all():
        return given.reindex(wanted)
    if np.array_equal(own, np.arange(len(own))):  # no labels of its own
        return given
    raise ValueError(
        f"The rows of {argument} are labelled differently from the cells'. Reindex it, or pass an "
        "array to match by position."
    )


def columns_of(cells: CellsLike) -> Any:
    """A mapping from names to the values that each cell has."""
    return cells.marks if isinstance(cells, Cells) else getattr(cells, "obs", cells)


def row_labels(cells: CellsLike) -> Any:
    """The index for a result with a row for each cell: a table's or an AnnData's own, or None."""
    return getattr(getattr(cells, "obs", cells), "index", None)
