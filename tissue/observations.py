"""An AnnData's cells, as a table."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from . import checks
from .arrays import dense
from .headers import plain


def frame_from_anndata(adata: Any, variables: Sequence[str] = ()) -> pd.DataFrame:
    """`obs` with x, y and, where scverse's conventions name them, cell_type and sample."""
    obs, columns = adata.obs, {}
    # Readers of CosMx put positions that restart in each field of view under "spatial".
    keys = ["spatial_fov", "global"] * ("fov" in obs) + ["spatial", "X_spatial"]
    if key := next((key for key in keys if key in adata.obsm), None):
        positions = np.asarray(adata.obsm[key])
        if positions.ndim != 2 or positions.shape[1] < 2:
            raise ValueError(f"obsm[{key!r}] needs x and y columns, not shape {positions.shape}.")
        columns = {"x": positions[:, 0], "y": positions[:, 1]}
    elif not {"x", "y"} <= set(obs):
        raise ValueError(
            'The AnnData has no obsm["spatial"]. Put the cells\' x and y there; for SpatialData, '
            "spatialdata.get_centroids gives them."
        )
    region = adata.uns.get("spatialdata_attrs", {}).get("region_key")
    usual = {
        "cell_type": [name for name in obs if plain(name) in ("celltype", "celltypes")],
        "sample": [name for name in ("library_id", region) if name in obs],
    }
    columns |= {role: obs[found[0]] for role, found in usual.items() if found and role not in obs}
    if len(variables):
        for name in set(variables) - set(adata.var_names):
            checks.one_of("variables", name, adata.var_names)
        places = np.flatnonzero(adata.var_names.isin(variables) & ~adata.var_names.duplicated())
        values = np.asarray(dense(adata.X[:, places]))
        names = [
            f"{name} (X)" if name in {*obs, *columns} else name for name in adata.var_names[places]
        ]
        obs = pd.concat([obs, pd.DataFrame(values, obs.index, names)], axis=1)
    return obs.assign(**columns)
