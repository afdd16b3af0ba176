"""The tumour model's cells: one record each, in order of birth."""

import numpy as np

from ...tissue.arrays import Array, Floats
from .parameters import SIDE, TumourParameters

STROMA, TUMOUR, MACROPHAGE, NECROTIC, VESSEL = range(5)
TYPES = ("Stroma", "Tumour", "Macrophage", "Necrotic", "Vessel")

CELL = np.dtype(
    [
        ("x", np.float64),
        ("y", np.float64),
        ("kind", np.int64),
        ("follows_egf", np.int64),  # tumour cells do, even when dead
        ("size", np.float64),  # 1 in life, then shrinking to 0
        (
            "wait",
            np.float64,
        ),  # unpaused hours until division; for a macrophage, until it may attack
        ("phenotype", np.float64),
        ("area", np.float64),  # relative to an uncrowded cell's
    ]
)


def initial_cells(parameters: TumourParameters, rng: np.random.Generator) -> Array:
    """Compressed stroma on a staggered grid, and four tumour cells at the centre."""
    a, b = np.divmod(np.arange(67 * 67), 67)
    cells = np.zeros(len(a) + 4, CELL)
    cells["x"] = [*(0.75 * a), 24.5, 24.5, 25, 25]
    cells["y"] = [*(0.75 * b + 0.375 * (a % 2 == 0)), 24.5, 25, 24.5, 25]
    cells["kind"][-4:], cells["follows_egf"][-4:], cells["size"] = TUMOUR, 1, 1
    cycle = np.where(cells["kind"] == TUMOUR, parameters.tumour_cycle, parameters.stroma_cycle)
    cells["wait"] = cycle * (rng.uniform(0.75, 1.25, len(cells)) - rng.uniform(0, 0.75, len(cells)))
    return cells


def draw_vessels(parameters: TumourParameters, rng: np.random.Generator) -> Floats:
    """Distinct whole-numbered points, away from the centre and off the edge."""
    nodes = np.mgrid[1:SIDE, 1:SIDE].reshape(2, -1).T
    nodes = nodes[np.hypot(*(nodes - SIDE / 2).T) >= parameters.vessel_distance]
    if len(nodes) < parameters.n_vessels:
        raise ValueError(
            f"vessel_distance={parameters.vessel_distance:g} leaves room for {len(nodes)} vessels, "
            f"not n_vessels={parameters.n_vessels}."
        )
    return np.asarray(rng.choice(nodes, parameters.n_vessels, replace=False), float)
