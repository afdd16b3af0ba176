"""An AnnData's cells as a table, and its variables."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from . import checks
from .arrays import dense
from .formats import COSMX_GLOBAL, COSMX_LOCAL, NAMED_BY_USER, recognise
from .headers import first_matching, matching

# Readers of CosMx put positions that restart in each field of view under "spatial".
_GLOBAL_KEYS = ("spatial_fov", "global")
POSITION_KEYS = (*_GLOBAL_KEYS, "spatial", "X_spatial")
_VALUES_AT_ONCE = 1 << 24


def frame_from_anndata(
    adata: Any,
    variables: Sequence[str] = (),
    layer: str | None = None,
    named: Sequence[str | None] = (None, None),
) -> pd.DataFrame:
    """`obs` with the positions, a SpatialData table's regions as samples, and some variables.

    Positions that the caller has `named` are those of `obs`, if it has them.
    """
    obs = adata.obs
    region = adata.uns.get("spatialdata_attrs", {}).get("region_key")
    regions = obs[region] if region in obs and obs[region].nunique() > 1 else None
    by_field = regions is not None and "fov" in obs and _same_groups(regions, obs["fov"])
    columns = {} if all(name in obs for name in named) else _positions(adata, by_field)
    if columns:
        obs = obs.rename(columns={name: f"{name} (obs)" for name in matching("[xy]", obs)})
        obs = obs.rename(columns={name: f"{name} (obs)" for name in columns})
    if "sample" not in obs:
        if "library_id" in obs:
            columns["sample"] = obs["library_id"]
        elif regions is not None and not by_field:
            columns["sample"] = regions
    if len(variables):
        for name in set(variables) - set(adata.var_names):
            checks.one_of("variables", name, adata.var_names)
        places = np.flatnonzero(adata.var_names.isin(variables))
        values = np.asarray(dense(variable_columns(adata, places, layer)))
        names = [
            f"{name} (X)" if name in {*obs, *columns} else name for name in adata.var_names[places]
        ]
        obs = pd.concat([obs, pd.DataFrame(values, obs.index, distinct(names))], axis=1)
    return obs.assign(**columns)


def usual_columns(frame: pd.DataFrame) -> dict[str, str]:
    """The columns of `frame_from_anndata` that hold the positions and any types."""
    form = recognise(list(frame))
    patterns = {"x": form.x[:1], "y": form.y[:1], "cell_type": ("celltypes?", "phenotype")}
    found = {role: first_matching(own, list(frame)) for role, own in patterns.items()}
    return {role: role if role in own else own[0] for role, own in found.items() if own}


def distinct(names: Sequence[str]) -> list[str]:
    """The names, with a number after each that repeats an earlier one."""
    turns = pd.Series(names).groupby(list(names)).cumcount()
    return [f"{name} ({n + 1})" if n else name for name, n in zip(names, turns, strict=True)]


def _same_groups(one: pd.Series, other: pd.Series) -> bool:
    n_pairs = one.groupby([one, other], observed=True).ngroups
    return bool(one.nunique() == other.nunique() == n_pairs)


def _positions(adata: Any, by_field: bool) -> dict[str, Any]:
    keys = POSITION_KEYS if "fov" in adata.obs else POSITION_KEYS[len(_GLOBAL_KEYS) :]
    key = next((key for key in keys if key in adata.obsm), None)
    if key is None:
        if recognise(list(adata.obs)) is NAMED_BY_USER:
            raise ValueError(
                'The AnnData has no obsm["spatial"]. Name the columns of obs that hold positions '
                "with x= and y=; for SpatialData, spatialdata.get_centroids gives them."
            )
        return {}
    positions = np.asarray(adata.obsm[key])
    if positions.ndim != 2 or positions.shape[1] < 2:
        raise ValueError(f"obsm[{key!r}] needs x and y columns, not shape {positions.shape}.")
    names = COSMX_GLOBAL if key in _GLOBAL_KEYS else COSMX_LOCAL if by_field else ("x", "y")
    return dict(zip((*names, "z"), positions.T, strict=False))


def chosen_layer(layer: str | None, layers: Sequence[str], has_x: bool) -> str | None:
    """The layer that holds the variables, or None for X."""
    if layer is not None:
        checks.one_of("layer", layer, layers)
    elif not has_x:
        if len(layers) != 1:
            raise ValueError(
                f"The AnnData has no X, and its layers are {checks.listing(layers) or 'none'}. "
                "Choose one with layer=, to analyse, read_cells or as_cells."
            )
        return layers[0]
    return layer


def has_values(adata: Any) -> bool:
    """Whether an AnnData has X or a layer."""
    return _has_x(adata) or len(adata.layers) > 0


def _has_x(adata: Any) -> bool:
    return "X" in adata.file if adata.isbacked else adata.X is not None


def variable_columns(adata: Any, places: Any, layer: str | None = None) -> Any:
    """Some variables (cells × places) in memory, sparse if they are stored so."""
    layer = chosen_layer(layer, list(adata.layers), _has_x(adata))
    return stored_columns(adata.X if layer is None else adata.layers[layer], places)


def named_variables(adata: Any, names: Sequence[Any]) -> Any:
    """`variable_columns` by name."""
    places = adata.var_names.get_indexer_for(names)
    if len(places) != len(names):
        raise ValueError("A gene's name is not unique. Call adata.var_names_make_unique().")
    return variable_columns(adata, places)


def stored_columns(matrix: Any, places: Any) -> Any:
    """Columns of a matrix that may be on disk, read a block of rows at a time."""
    from scipy import sparse

    if isinstance(matrix, np.ndarray) or sparse.issparse(matrix):
        return matrix[:, places]
    places = np.arange(matrix.shape[1])[places]
    if getattr(matrix, "format", "") == "csc":
        rising, order = np.unique(places, return_inverse=True)
        return matrix[:, rising][:, order]
    step = max(_VALUES_AT_ONCE // matrix.shape[1], 1)
    blocks = [matrix[start : start + step][:, places] for start in range(0, matrix.shape[0], step)]
    return sparse.vstack(blocks) if sparse.issparse(blocks[0]) else np.vstack(blocks)
