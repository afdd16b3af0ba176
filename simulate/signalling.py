"""Counts of a ligand and a receptor, with planted coupling between neighbours."""

import dataclasses
from collections.abc import Hashable

import numpy as np

from ..tissue import checks
from ..tissue.arrays import Floats, Seed
from ..tissue.cells import Cells
from ..tissue.convert import CellsLike, as_cells
from ..tissue.spatial.neighbours import index_points, list_neighbours
from ..tissue.units import Microns, checked_length
from .fields import add_field_mark

_REACH, _SCALE = Microns(20), Microns(40)


def add_ligand_receptor(
    cells: CellsLike,
    a: Hashable,
    b: Hashable,
    *,
    coupling: float = 0.0,
    reach: float = _REACH,
    mean_count: float = 3.0,
    noise: float = 0.5,
    field_sd: float = 0.0,
    depth_sd: float = 0.0,
    scale: float = _SCALE,
    mean_total: float = 200.0,
    rng: Seed = None,
) -> Cells:
    """Add Poisson counts in every cell: the marks "ligand", "receptor" and "total_counts".

    Each gene's log rate has white `noise` and a smooth field of its own (`field_sd`). All three
    share a log depth, whose smooth part has `depth_sd` and whose white part has half that.
    Fields have this `scale`.

    A `b` cell's log receptor rate also gains `coupling` × the mean standardised log ligand rate,
    before depth, of the `a` cells within `reach`. At 0 the genes are independent, given depth.
    """
    cells = as_cells(cells)
    generator, is_a, is_b = np.random.default_rng(rng), cells.is_type(a), cells.is_type(b)
    checks.number("coupling", coupling)
    checks.positive("mean_count", mean_count)
    reach = checked_length("reach", reach, cells) if coupling else checks.positive("reach", reach)
    scale = checked_length("scale", scale, cells) if field_sd or depth_sd else float(scale)

    def log_rate(sd: float, white: float) -> Floats:
        return add_field_mark(cells, "", scale=scale, sd=sd, noise=white, rng=generator).marks[""]

    ligand, receptor = log_rate(field_sd, noise), log_rate(field_sd, noise).copy()
    depth = np.exp(log_rate(depth_sd, depth_sd / 2) - 1.25 * depth_sd**2 / 2)
    variance = field_sd**2 + noise**2
    for rows in cells.sample_rows if coupling and variance else ():
        senders, receivers = rows[is_a[rows]], rows[is_b[rows]]
        index = index_points(cells.x[senders], cells.y[senders], reach)
        starts, places = list_neighbours(index, cells.x[receivers], cells.y[receivers], reach)
        running = np.append(0, np.cumsum(ligand[senders[index.order[places]]]))
        signal = np.diff(running[starts]) / np.maximum(np.diff(starts), 1)
        receptor[receivers] += coupling * signal / np.sqrt(variance)
    counts = generator.poisson(
        mean_count * depth * np.exp(np.stack([ligand, receptor]) - variance / 2)
    )
    rest = generator.poisson(checks.number("mean_total", mean_total, 0) * depth)
    marked = cells.with_marks(
        ligand=counts[0], receptor=counts[1], total_counts=rest + counts.sum(axis=0)
    )
    signalling = {"a": a, "b": b, "coupling": coupling, "reach": reach}
    return dataclasses.replace(marked, truth={**cells.truth, "signalling": signalling})
