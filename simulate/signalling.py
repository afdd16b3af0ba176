"""Counts of a ligand and a receptor, with planted coupling between neighbours."""

import dataclasses
from collections.abc import Hashable

import numpy as np

from ..tissue import checks
from ..tissue.arrays import Bools, Floats, Seed
from ..tissue.cells import Cells
from ..tissue.convert import CellsLike, in_a_plane
from ..tissue.spatial.neighbours import index_points, list_neighbours
from ..tissue.units import Microns, checked_length
from .fields import add_field_mark, gaussian_field
from .points import BACKGROUND
from .sheets import sheet, typed_image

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
    cells = in_a_plane(cells)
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
    if coupling and variance:
        receptor += coupling * _received(cells, ligand, is_a, is_b, reach) / np.sqrt(variance)
    counts = generator.poisson(
        mean_count * depth * np.exp(np.stack([ligand, receptor]) - variance / 2)
    )
    rest = generator.poisson(checks.number("mean_total", mean_total, 0) * depth)
    marked = cells.with_marks(
        ligand=counts[0], receptor=counts[1], total_counts=rest + counts.sum(axis=0)
    )
    signalling = {"a": a, "b": b, "coupling": coupling, "reach": reach}
    return dataclasses.replace(marked, truth={**cells.truth, "signalling": signalling})


def layered_genes(
    *,
    coupling: float = 0.0,
    along: float = 2000.0,
    across: float = 40.0,
    field_sd: float = 0.7,
    median_count: float = 2.0,
    reach: float = 20.0,
    side: float = 600.0,
    spacing: float = 12.0,
    rng: Seed = None,
) -> Cells:
    """A ligand and a receptor that each vary across layers, as in cortex or skin.

    Parameters
    ----------
    coupling
        As in `add_ligand_receptor`, from A to B. At 0 the genes are independent.
    along, across
        The scales, in µm, on which each gene's field varies along the layers (x) and across them.
    field_sd
        The standard deviation of each gene's log rate.
    median_count
        The median rate of each gene's Poisson counts.
    reach
        How far the coupling extends, in µm.
    side, spacing
        The image's side and the distance between neighbouring cells, in µm.
    rng
        A seed or generator.

    Returns
    -------
    Cells
        One image with random labels, 30% "A", 30% "B" and the rest "other", and the marks
        "ligand" and "receptor".
    """
    rng = np.random.default_rng(rng)
    along = checks.positive("along", along)
    across = checks.positive("across", across)
    reach = checks.positive("reach", reach)
    field_sd = checks.number("field_sd", field_sd, 0)
    median_count = checks.positive("median_count", median_count)
    x, y, window = sheet(side, spacing, rng)
    truth = {"name": "layered genes", "along": along, "across": across, "coupling": coupling}
    cells = typed_image(x, y, window, {"A": 0.3, "B": 0.3, BACKGROUND: 0.4}, truth, rng)
    # An isotropic field, read in coordinates that are squeezed along the layers.
    squeezed = (0, 0, side / along, side / across)
    ligand, receptor = (
        gaussian_field(1, window=squeezed, rng=rng)(x / along, y / across) for _ in range(2)
    )
    log_rates = field_sd * np.stack([ligand, receptor])
    if checks.number("coupling", coupling):
        log_rates[1] += coupling * _received(
            cells, ligand, cells.is_type("A"), cells.is_type("B"), reach
        )
    counts = rng.poisson(median_count * np.exp(log_rates))
    return cells.with_marks(ligand=counts[0], receptor=counts[1])


def _received(cells: Cells, ligand: Floats, is_a: Bools, is_b: Bools, reach: float) -> Floats:
    """For each receiver, the mean ligand of the senders within reach; 0 for any other cell."""
    signal = np.zeros(len(cells))
    for rows in cells.sample_rows:
        senders = rows[is_a[rows]]
        receivers = rows[is_b[rows]]
        index = index_points(cells.x[senders], cells.y[senders], reach)
        starts, places = list_neighbours(index, cells.x[receivers], cells.y[receivers], reach)
        running = np.append(0, np.cumsum(ligand[senders[index.order[places]]]))
        signal[receivers] = np.diff(running[starts]) / np.maximum(np.diff(starts), 1)
    return signal
