"""The lymph-node atlas, Monkeybread and UTAG, whose results rest on data that we do not have."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from ... import methods
from .figures import Figure


def _worked_example(column: str) -> float:
    """A hundred cells beside an A, of which 20 are B, and a hundred far off, of which 5 are."""
    names = ["A", *np.repeat(["B", "other", "B", "other"], [20, 80, 5, 95])]
    x = np.concatenate([np.linspace(0, 10, 101), np.linspace(100, 110, 100)])
    cells = pd.DataFrame({"x": x, "y": 0, "cell_type": names})
    table = methods.fisher_neighbourhoods(cells, radius=20, method="published")
    return float(table.set_index(["a", "b"])[column]["B", "A"])


def atlas(_: Path) -> Iterator[Figure]:
    """Only its worked example needs none of its images."""
    yield Figure("20% B near A against 5%", 4, 1e-9, lambda: _worked_example("proportion_ratio"))
    yield Figure(
        "The same, as an odds ratio",
        4,
        1e-9,
        lambda: _worked_example("odds_ratio"),
        reason="The paper calls the ratio of proportions an odds ratio.",
    )


def monkeybread(_: Path) -> Iterator[Figure]:
    """The benchmarks check its statistics against its package instead."""
    reason = "It needs the authors' cell types. The benchmarks match their package's statistics."
    yield Figure("Niches and colocalisation in a melanoma", reason=reason)


def utag(_: Path) -> Iterator[Figure]:
    """The benchmarks check it against a scanpy pipeline instead."""
    reason = "It needs the authors' images. The benchmarks check recovery of planted domains."
    yield Figure("Agreement with annotated lung", reason=reason)
