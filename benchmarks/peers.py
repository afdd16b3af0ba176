"""The peers' inputs and imports."""

import sys
from unittest import mock

import anndata
import numpy as np
import pytest


def as_anndata(cells):
    obs = cells.to_frame()[["cell_type"]].astype("category").rename(index=str)
    positions = np.column_stack([cells.x, cells.y])
    return anndata.AnnData(obs=obs, obsm={"spatial": positions, "X_spatial": positions})


def load_monkeybread():
    # omnipath calls a web service when imported, and nothing timed here uses it.
    for name in ("omnipath", "omnipath.interactions"):
        sys.modules.setdefault(name, mock.MagicMock())
    return pytest.importorskip("monkeybread")
