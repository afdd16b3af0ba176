"""Cells and results, written to an AnnData."""

import dataclasses
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from . import checks
from .convert import CellsLike, as_cells, marker_table, row_labels
from .extras import import_extra


def to_anndata(cells: CellsLike, markers: Any = None) -> Any:
    """An AnnData with `obsm["spatial"]`, the other columns in `obs`, and any `markers` as `X`."""
    tissue = as_cells(cells)
    names, values = ([], None) if markers is None else marker_table(cells, markers)
    obs = tissue.to_frame().drop(columns=[*tissue.positions, *names], errors="ignore")
    own = row_labels(cells)
    obs = (obs.set_axis(own.to_flat_index()) if own is not None and own.is_unique else obs).rename(
        index=str
    )
    labels = [
        name for name in obs if obs[name].dtype.kind == "O" or name in ("cell_type", "sample")
    ]
    obs = obs.assign(**{name: _categories(obs[name]) for name in labels})
    return import_extra("anndata", "anndata").AnnData(
        values,
        obs,
        pd.DataFrame(index=[str(name) for name in names]) if names else None,
        obsm={"spatial": np.column_stack(list(tissue.positions.values()))},
    )


def annotate(adata: Any, result: Any, key: str, *, overwrite: bool = False) -> None:
    """Write a result into an AnnData, where scanpy and squidpy look for its kind.

    - Domains, or a Series of labels or numbers: `obs[key]`. Labels become categories.
    - A table with a row for each cell, such as niche weights: `obsm[key]`.
    - `colocalisation`'s table, where `key` is the column of `obs` that holds the types:
      `uns[f"{key}_nhood_enrichment"]`, with matrices `zscore`, `count`, `pvalue` and `qvalue`.
    - Any other table, test or curve: `uns[key]`.
    """
    result = getattr(result, "labels", result)
    if isinstance(result, np.ndarray) and result.ndim == 1:
        result = pd.Series(result)
    if isinstance(result, pd.Series):
        values = _for_each_cell(adata, result)
        slot, value = adata.obs, values if values.dtype.kind in "fb" else _categories(values)
    elif isinstance(result, pd.DataFrame) and {"a", "b", "observed", "z"} <= set(result):
        checks.one_of("key", key, adata.obs.columns)
        slot, key, value = adata.uns, f"{key}_nhood_enrichment", _matrices(result, adata.obs[key])
    elif isinstance(result, pd.DataFrame):
        labelled = len(result) and result.index.isin(adata.obs_names).all()
        per_cell = labelled or (len(result) == adata.n_obs and "pvalue" not in result)
        slot = adata.obsm if per_cell else adata.uns
        value = (_for_each_cell(adata, result) if per_cell else result).rename(columns=str)
    elif dataclasses.is_dataclass(result):
        kept = (np.ndarray, pd.DataFrame, str, int, float)
        slot, value = adata.uns, {n: v for n, v in vars(result).items() if isinstance(v, kept)}
    else:
        raise ValueError(f"result must be one of ecotone's, not {type(result).__name__}.")
    _put(slot, key, value, overwrite)


def annotate_neighbours(
    adata: Any, radius: float, *, overwrite: bool = False, **columns: Any
) -> None:
    """Write the graph of cells within `radius`, in their own sample, as squidpy's
    `obsp["spatial_connectivities"]` and `obsp["spatial_distances"]`. `columns` go to `as_cells`."""
    from scipy import sparse

    from .spatial.neighbours import neighbour_pairs

    cells, radius = (
        as_cells(adata, marks=(), typed=False, **columns),
        checks.positive("radius", radius),
    )
    i, j = neighbour_pairs(cells.x, cells.y, cells.sample_rows, radius, cells.z)
    if len(cells.samples) > 1:
        j = j[order := np.argsort(i, kind="stable")]
        i = i[order]
    distances = np.sqrt(sum((each[i] - each[j]) ** 2 for each in cells.positions.values()))
    starts, shape = np.searchsorted(i, np.arange(len(cells) + 1)), (len(cells),) * 2
    graph = sparse.csr_matrix((distances, j, starts), shape)
    links = sparse.csr_matrix((np.ones(len(i)), graph.indices.copy(), graph.indptr.copy()), shape)
    _put(adata.obsp, "spatial_connectivities", links, overwrite)
    _put(adata.obsp, "spatial_distances", graph, overwrite)
    adata.uns["spatial_neighbors"] = {
        "connectivities_key": "spatial_connectivities",
        "distances_key": "spatial_distances",
        "params": {"coord_type": "generic", "radius": radius},
    }


def _put(slot: Any, key: Hashable, value: Any, overwrite: bool) -> None:
    if key in slot and not overwrite:
        raise ValueError(f"The AnnData has {key!r} already. Pass overwrite=True, or another key.")
    slot[key] = value


def _for_each_cell(adata: Any, values: Any) -> Any:
    if values.index.equals(adata.obs_names):
        return values
    is_unlabelled = np.array_equal(values.index, np.arange(len(values)))
    if is_unlabelled and len(values) == adata.n_obs:
        return values.set_axis(adata.obs_names)
    labels = values.index.map(str)  # as an AnnData's are
    if is_unlabelled or not (labels.is_unique and labels.isin(adata.obs_names).all()):
        raise ValueError(
            f"result's {len(values):,} rows are not this AnnData's {adata.n_obs:,} cells."
        )
    return values.set_axis(labels).reindex(adata.obs_names)


def _categories(labels: pd.Series) -> pd.Series:
    categories = labels.astype("category")
    if not categories.cat.categories.map(str).is_unique:  # such as 1 and "1"
        categories = labels.map(str, na_action="ignore").astype("category")
    return categories.cat.rename_categories(str)


def _matrices(table: pd.DataFrame, types: pd.Series) -> dict[str, Any]:
    """In the order of the categories, as squidpy's are."""
    names = [str(name) for name in types.astype("category").cat.categories]
    rows = table.astype({"a": str, "b": str}).set_index(["a", "b"])
    if not rows.index.get_level_values(0).isin(names).any():
        raise ValueError(f"obs[{types.name!r}] does not hold the table's types.")
    rows = rows.reindex(pd.MultiIndex.from_product([names, names])).fillna({"observed": 0})
    columns = {"zscore": "z", "count": "observed", "pvalue": "pvalue", "qvalue": "qvalue"}
    return {
        key: rows[name].to_numpy(float).reshape(len(names), -1) for key, name in columns.items()
    }
