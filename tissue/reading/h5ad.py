"""An .h5ad file's cells. Only their positions, their columns and one layer are read."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from .. import checks
from ..extras import import_extra
from ..observations import POSITION_KEYS, chosen_layer, frame_from_anndata, stored_columns
from . import limits

_MOST_VARIABLES = 200


def read_h5ad(
    file: Path,
    variables: Sequence[str] | None,
    layer: str | None,
    named: Sequence[str | None],
    notes: list[str],
) -> pd.DataFrame:
    """The table of `frame_from_anndata`, with the cells' names as a column of ids."""
    anndata = import_extra("anndata", "anndata")
    with import_extra("h5py", "anndata").File(file) as store:
        index = store["obs"][store["obs"].attrs["_index"]]
        limits.check_shape(len(index.get("values") if hasattr(index, "get") else index), 1)
        obs = anndata.io.read_elem(store["obs"])
        names = anndata.io.read_elem(store["var"]).index
        layers = list(store.get("layers", ()))
        has_x = "X" in store and store["X"].attrs.get("encoding-type") != "null"
        if variables is None:
            variables = list(names) if has_x or layers else []
            if len(variables) > _MOST_VARIABLES:
                notes.append(
                    f"Left out the {len(names):,} variables of {file.name}, as there are over "
                    f"{_MOST_VARIABLES}. Name those to use."
                )
                variables = []
        for name in set(variables) - set(names):
            checks.one_of("variables", name, names)
        limits.check_shape(len(obs), len(variables))
        places = np.flatnonzero(names.isin(variables))
        values = None
        if len(places) or layer is not None:
            layer = chosen_layer(layer, layers, has_x)
            matrix = store["X"] if layer is None else store["layers"][layer]
            matrix = matrix if hasattr(matrix, "shape") else anndata.io.sparse_dataset(matrix)
            values = stored_columns(matrix, places)
            notes += [] if layer is None else [f"Took the variables from the layer {layer!r}."]
        obsm, uns = (
            {key: anndata.io.read_elem(own[key]) for key in keys if key in own}
            for own, keys in (
                (store.get("obsm", {}), POSITION_KEYS),
                (store.get("uns", {}), ["spatialdata_attrs"]),
            )
        )
    adata = anndata.AnnData(values, obs, pd.DataFrame(index=names[places]), uns, obsm=obsm)
    frame = frame_from_anndata(adata, list(adata.var_names), None, named)
    name = "cell_id"
    while name in frame:
        name += "_"
    return frame.reset_index(names=name)
