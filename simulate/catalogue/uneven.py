"""Nulls with layers, with unlike patients, and with no third type."""

import dataclasses
import math
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from ...tissue.arrays import Floats, Ints
from ...tissue.cells import Cells
from ...tissue.spatial.windows import EstimatedWindow, Rectangle
from ..cohorts import assemble
from ..compose import label_randomly, superpose
from ..points import BACKGROUND
from ..processes import poisson, thomas
from ..repulsion import lattice
from .tissue import Design

_PACKED_DENSITY = 0.007
_DENSITY = 0.005
_LAYER = 45.0
_MOST_IMAGES = 6
_REACH = 20.0


def layers(side: float, rng: np.random.Generator, shared: bool, folding: float = 0.0) -> Cells:
    """Slanting layers, each with odds of its own for A, and independent odds for B on the rest.

    The two types' layers are parallel, and have the same borders if `shared`. `folding` is the
    height of their waves, in µm.
    """
    cells = lattice(_PACKED_DENSITY, window=(0, 0, side, side), rng=rng)
    turned = (cells.x + 1j * cells.y) * np.exp(1j * rng.uniform(0, math.pi))
    depth = turned.imag + folding * np.sin(turned.real / 80 + rng.uniform(0, math.tau))
    depth -= depth.min()
    n_layers = 10 + int(4 * depth.max() / _LAYER)

    def draw_layers() -> Ints:
        borders = np.cumsum(rng.gamma(4, _LAYER / 4, n_layers))
        return np.asarray(np.searchsorted(borders - rng.uniform(0, borders[4]), depth))

    layer = draw_layers()
    a = rng.beta(0.8, 4, n_layers + 1)[layer]
    b = rng.beta(0.8, 4, n_layers + 1)[layer if shared else draw_layers()]
    shares = {"A": lambda *_: a, "B": lambda *_: (1 - a) * b}
    return label_randomly(cells, shares, rng=rng)


def two_types(side: float, rng: np.random.Generator) -> Cells:
    """Uniform A and B cells and no others, in a window that has to be estimated."""
    sites = poisson(_DENSITY, window=(0, 0, side, side), rng=rng)
    cells = label_randomly(sites, {"A": 0.5, "B": 0.5}, rng=rng)
    windows = dict.fromkeys(cells.windows, EstimatedWindow(cells.x, cells.y))
    return dataclasses.replace(cells, windows=windows)


def unequal_images(design: Design, rng: np.random.Generator) -> Cells:
    """One to six images a patient. Those with more have more A, in larger clusters."""
    window = Rectangle(0, 0, design.side, design.side)

    def image(n_images: int) -> Cells:
        shape: dict[str, Any] = {"scale": 15.0, "window": window, "rng": rng}
        return superpose(
            thomas(_DENSITY * 0.03 * n_images, cluster_size=4 * n_images, cell_type="A", **shape),
            thomas(_DENSITY * 0.1, cluster_size=10, cell_type="B", **shape),
            poisson(_DENSITY * 0.8, window=window, rng=rng),
        )

    counts = rng.integers(1, _MOST_IMAGES + 1, design.n_patients).tolist()
    images = [[image(n) for _ in range(n * design.images_per_patient)] for n in counts]
    return assemble(images, [{"n_images": len(own)} for own in images], "cohort")


def varying_signs(design: Design, rng: np.random.Generator) -> Cells:
    """B seeks A in some patients and shuns it in others, and the two cancel in the fold."""
    window = Rectangle(0, 0, design.side, design.side)

    def image(pull: float) -> Cells:
        cells = superpose(
            thomas(
                _DENSITY * 0.15, cluster_size=8, scale=20, cell_type="A", window=window, rng=rng
            ),
            poisson(_DENSITY * 0.85, window=window, rng=rng),
        )
        points = np.column_stack([cells.x, cells.y])
        free = ~cells.is_type("A")
        near: Floats = KDTree(points[~free]).query_ball_point(points, _REACH, return_length=True)
        # A chance that is linear in the pull makes the fold's excess linear in it too.
        contrast = np.tanh(near - 1.0)
        chance = 0.1 * (1 + pull * (contrast - contrast[free].mean()) / 2)
        codes = np.where(free, 2 - (rng.random(len(cells)) < chance), 0)
        return dataclasses.replace(cells, type_codes=codes, types=("A", "B", BACKGROUND))

    pulls = np.clip(rng.normal(0, 0.5, design.n_patients), -1, 1).tolist()
    images = [[image(pull) for _ in range(design.images_per_patient)] for pull in pulls]
    return assemble(images, [{"pull": pull} for pull in pulls], "cohort")
