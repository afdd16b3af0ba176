"""Layered anatomy with true domains, and markers that follow the cells' types."""

import dataclasses
import math

import numpy as np
import pandas as pd

from ..tissue import checks
from ..tissue.arrays import Seed
from ..tissue.cells import Cells
from ..tissue.convert import CellsLike, in_a_plane
from ..tissue.spatial.windows import WindowLike, as_window
from .cohorts import cohort
from .repulsion import lattice

_DENSITY = 0.008
_LUMEN = "lumen"
# Layers from the centre outwards, with their usual outer radii in µm.
_STRUCTURES = {
    "follicles": (("germinal centre", 90), ("mantle", 150)),
    "ducts": ((_LUMEN, 50), ("duct", 120)),
    "vessels": ((_LUMEN, 25), ("vessel wall", 75)),
}
_MIXTURES = {
    "stroma": {"fibroblast": 0.65, "macrophage": 0.15, "T cell": 0.15, "endothelial": 0.05},
    "duct": {"epithelial": 0.85, "T cell": 0.1, "macrophage": 0.05},
    "vessel wall": {"smooth muscle": 0.55, "endothelial": 0.35, "fibroblast": 0.1},
    "germinal centre": {"centroblast": 0.7, "macrophage": 0.15, "T cell": 0.15},
    "mantle": {"B cell": 0.75, "T cell": 0.25},
}


def layered_tissue(
    *,
    follicles: int = 2,
    ducts: int = 3,
    vessels: int = 4,
    n_patients: int = 1,
    images_per_patient: int = 1,
    window: WindowLike = (0, 0, 1000, 1000),
    rng: Seed = None,
) -> Cells:
    """Packed cells in stroma, with elliptical follicles, ducts and vessels. Lengths are µm.

    The mark "domain" is each cell's true domain, of five. Each is a mixture of the eight types,
    which `truth["composition"]` gives. Lumens are empty. Use `add_markers` for expression.
    """
    region, mixtures = as_window(window), pd.DataFrame(_MIXTURES).T.fillna(0)
    counts = {"follicles": follicles, "ducts": ducts, "vessels": vessels}
    wanted = [name for name, n in counts.items() for _ in range(checks.whole(name, n, 0, 10_000))]
    low, high = np.reshape(region.bounds, (2, 2))

    def image(rng: np.random.Generator) -> Cells:
        cells = lattice(_DENSITY, window=region, rng=rng)
        domains, placed = np.zeros(len(cells), np.int64), np.empty((0, 3))
        for name in wanted:
            size, stretch, angle = (
                rng.uniform(0.85, 1.15),
                rng.uniform(1, 1.25),
                rng.uniform(0, math.pi),
            )
            reach = size * _STRUCTURES[name][-1][1]
            # Of many places, the one farthest from the other structures.
            places = rng.uniform(
                low + np.minimum(reach / 2, (high - low) / 2),
                high - np.minimum(reach / 2, (high - low) / 2),
                (50, 2),
            )
            gaps = np.linalg.norm(places[:, None] - placed[:, :2], axis=2) - placed[:, 2]
            x, y = places[gaps.min(axis=1, initial=np.inf).argmax()]
            placed = np.vstack([placed, (x, y, reach)])
            turned = (cells.x - x + 1j * (cells.y - y)) * np.exp(1j * angle)
            distance = np.hypot(turned.real / stretch, turned.imag * stretch) / size
            for layer, radius in reversed(_STRUCTURES[name]):
                domains[distance <= radius] = (
                    -1 if layer == _LUMEN else mixtures.index.get_loc(layer)
                )
        cells, domains = cells.subset(domains >= 0), domains[domains >= 0]
        codes = (
            rng.random((len(cells), 1)) >= mixtures.to_numpy().cumsum(axis=1)[domains, :-1]
        ).sum(axis=1)
        typed = dataclasses.replace(cells, type_codes=codes, types=tuple(mixtures.columns))
        return typed.with_marks(domain=mixtures.index.to_numpy()[domains])

    cells = cohort(image, n_patients=n_patients, images_per_patient=images_per_patient, rng=rng)
    return dataclasses.replace(
        cells, truth={**cells.truth, "name": "layered", "composition": mixtures}
    )


def add_markers(
    cells: CellsLike,
    n_markers: int = 16,
    *,
    contrast: float = 2.0,
    noise: float = 0.5,
    batch_sd: float = 0.0,
    rng: Seed = None,
) -> Cells:
    """Add log-normal marks "marker 1", "marker 2", …, which `truth["markers"]` lists.

    Each marker is on in one type, taking them in turn, and in each other type with probability
    0.15. Being on adds `contrast` to its log. Each image shifts each log by a normal amount with
    standard deviation `batch_sd`, and scales the `noise` by a log-normal one with half that.
    """
    cells = in_a_plane(cells)
    checks.whole("The number of cells", len(cells))
    rng, shape = (
        np.random.default_rng(rng),
        (len(cells.types), checks.whole("n_markers", n_markers)),
    )
    on = (rng.random(shape) < 0.15) | (
        np.arange(shape[0])[:, None] == np.arange(n_markers) % shape[0]
    )
    shifts, scales = rng.normal(
        0, checks.number("batch_sd", batch_sd, 0), (2, len(cells.samples), n_markers)
    )
    contrast, noise = checks.number("contrast", contrast, 0), checks.number("noise", noise, 0)
    marks = {}
    for j in range(n_markers):
        spread = noise * np.exp(scales[cells.sample_codes, j] / 2)
        logs = 1 + contrast * on[cells.type_codes, j] + shifts[cells.sample_codes, j]
        marks[f"marker {j + 1}"] = np.exp(logs + spread * rng.standard_normal(len(cells)))
    truth = {"markers": list(marks), "signatures": pd.DataFrame(on, list(cells.types), list(marks))}
    return dataclasses.replace(
        cells, marks={**cells.marks, **marks}, truth={**cells.truth, **truth}
    )
