"""Whatever a user passes as `cells`, as Cells."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from . import checks
from .arrays import Floats, dense
from .cells import Cells
from .labelled import in_order

# Cells, a DataFrame with x, y, cell_type (and sample, patient), or an AnnData.
CellsLike: TypeAlias = Cells | Any


def as_cells(
    cells: CellsLike,
    *,
    marks: Sequence[str] | None = None,
    typed: bool = True,
    variables: Sequence[str] = (),
    layer: str | None = None,
    **columns: Any,
) -> Cells:
    """Accept Cells, a DataFrame, or an AnnData.

    Parameters
    ----------
    cells
        An AnnData has its positions in ``obsm["spatial"]``, or in columns of `obs`.
    marks
        The only other columns or variables to take. The default is every column.
    typed
        Whether the cells must have types.
    variables, layer
        An AnnData's variables to take along with every column, and the layer that holds them. The
        default is X, or else its only layer.
    **columns
        The keywords of `Cells.from_frame`, such as `z` or `sample`.

    Returns
    -------
    Cells
        In the input's order.
    """
    if layer is not None and not hasattr(cells, "obsm"):
        raise ValueError(f"layer={layer!r} needs an AnnData, not {type(cells).__name__}.")
    if isinstance(cells, Cells):
        if columns:
            raise ValueError(f"Cells have no columns to name with {checks.listing(columns)}.")
        return cells
    from .frames import checked_cells

    if hasattr(cells, "obsm"):
        from .observations import frame_from_anndata, usual_columns

        asked = [m for m in marks or () if m not in cells.obs and m in cells.var_names]
        cells = frame_from_anndata(
            cells, [*variables, *asked], layer, [columns.get(axis) for axis in "xy"]
        )
        columns = usual_columns(cells) | columns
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
    return checked_cells(Cells, cells, marks=marks, **columns)


def in_a_plane(cells: CellsLike, **options: Any) -> Cells:
    """`as_cells`, for whatever would lose a third coordinate."""
    tissue = as_cells(cells, **options)
    if tissue.z is not None:
        raise ValueError(checks.NEEDS_A_PLANE)
    return tissue


def relabelled(cells: CellsLike, labels: Any, marks: Sequence[str] = ()) -> Cells:
    """Cells whose types are these labels (a column's name, or one for each cell), if any."""
    marks = [*marks, labels] if isinstance(labels, str) else marks
    tissue = as_cells(cells, marks=marks, typed=labels is None)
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
            from .observations import named_variables

            given = named_variables(cells, [given])
        else:
            checks.one_of(argument, given, [*table, *variables])
    values = checks.numbers(argument, dense(aligned(cells, given, argument)), (1, 2), missing=True)
    if values.size != len(cells):
        raise ValueError(
            f"{argument} needs a value for each of {len(cells):,} cells, not shape {values.shape}."
        )
    return values.ravel()


def aligned(cells: CellsLike, given: Any, argument: str) -> Any:
    """A Series or table with a row for each cell, in the cells' order; all else as it is."""
    if isinstance(cells, Cells):
        return cells.in_order(given, argument)
    return in_order(given, row_labels(cells), argument, "the cells", spare=True)


def columns_of(cells: CellsLike) -> Any:
    """A mapping from names to the values that each cell has."""
    return cells.marks if isinstance(cells, Cells) else getattr(cells, "obs", cells)


def row_labels(cells: CellsLike) -> Any:
    """The index for a result with a row for each cell: the input's own, or None."""
    return getattr(getattr(cells, "obs", cells), "index", None)
