"""A simulator's parameters, fitted to pilot images by matching summaries."""

import functools
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy import optimize

from ... import methods
from ...tissue import checks
from ...tissue.arrays import Floats, Seed
from ...tissue.cells import Cells
from ...tissue.convert import CellsLike, in_a_plane
from ...tissue.units import typical_spacing

_RADII = np.array([1.5, 3, 6, 12])  # in cell spacings
_FEWEST_CELLS = 20
_SPREADS = (0.2, 0.15, 0.1, 0.07, 0.05, 0.05)  # of each round's draws, on the unit cube
_NOISE_FLOOR = 0.02


@dataclass(frozen=True, eq=False)
class PilotFit:
    """The fitted `parameters`, and `generate` with them filled in.

    `summaries` has each type's density and its clustering (K over πr²) at each radius: the median
    and the 10% and 90% points over the pilot's images, and the same over simulated ones.
    """

    parameters: dict[str, float]
    generate: Callable[..., Cells] = field(repr=False)
    summaries: pd.DataFrame = field(repr=False)


def fit_simulator(
    generate: Callable[..., Cells],
    pilot: CellsLike,
    bounds: Mapping[str, tuple[float, float]],
    *,
    types: Sequence[Hashable],
    radii: Sequence[float] | None = None,
    n_simulations: int = 100,
    rng: Seed = None,
) -> PilotFit:
    """Choose `generate(rng=…, **parameters)`'s parameters so that its images resemble the pilot's.

    `bounds` gives each parameter's range, and `types` the types to match, which both must have.
    The match is of the mean log density and clustering at `radii` (by default 1.5 to 12 cell
    spacings), over the images with 20 cells of the type. Each of seven rounds simulates
    `n_simulations` images, regresses their summaries on the parameters, and steps to the best fit.
    """
    cells, generator = in_a_plane(pilot, marks=()), np.random.default_rng(rng)
    names = [cells.types[cells.type_code(name, "types")] for name in checks.several(types)]
    checks.whole("n_simulations", n_simulations, 10 * checks.whole("len(bounds)", len(bounds)))
    distances = _RADII * typical_spacing(cells) if radii is None else np.asarray(radii, float)
    limits = checks.numbers("bounds", list(bounds.values()), (2,))
    if limits.shape[1] != 2 or np.any(limits[:, 0] >= limits[:, 1]):
        raise ValueError(f"bounds must map names to (lowest, highest), not {dict(bounds)}.")
    seen = _summaries(cells, names, distances)
    if np.isnan(seen).all(axis=0).any():
        raise ValueError(f"Each of types={names} needs {_FEWEST_CELLS} cells in some pilot image.")
    target = np.nanmean(seen, axis=0)

    def parameters(point: Floats) -> dict[str, float]:
        return {
            name: float(low * (high / low) ** u if low > 0 else low + (high - low) * u)
            for name, (low, high), u in zip(bounds, limits, point, strict=True)
        }

    def simulate(points: Floats) -> tuple[Floats, Floats]:
        images = [generate(rng=generator, **parameters(point)) for point in points]
        found = np.array([_summaries(each, names, distances).mean(axis=0) for each in images])
        usable = np.isfinite(found).all(axis=1)
        if usable.sum() < 2 * (len(bounds) + 1):
            raise ValueError(f"generate seldom gives {_FEWEST_CELLS} cells of each of {names}.")
        return points[usable], found[usable]

    shape = n_simulations, len(bounds)
    points, found = simulate(generator.random(shape))
    misfit = np.square((found - target) / (found.std(axis=0) + _NOISE_FLOOR)).sum(axis=1)
    centre = points[np.argsort(misfit)[:5]].mean(axis=0)
    for spread in _SPREADS:
        points, found = simulate(np.clip(generator.normal(centre, spread, shape), 0, 1))
        centre = centre + _step(points - centre, found - target, centre, 2 * spread)
    simulated = simulate(np.tile(centre, (n_simulations, 1)))[1]
    table = pd.DataFrame(
        [(t, s, r) for t in names for s, r in [("density", np.nan), *_clustering(distances)]],
        columns=["cell_type", "summary", "radius"],
    )
    for source, values in (("pilot", seen), ("simulated", simulated)):
        columns = [source, f"{source}_low", f"{source}_high"]
        table[columns] = np.exp(np.nanquantile(values, [0.5, 0.1, 0.9], axis=0)).T
    return PilotFit(parameters(centre), functools.partial(generate, **parameters(centre)), table)


def _clustering(radii: Floats) -> list[tuple[str, float]]:
    return [("clustering", radius) for radius in radii.tolist()]


def _summaries(cells: Cells, types: list[Hashable], radii: Floats) -> Floats:
    """A row of logarithms for each image."""
    values = np.full((len(cells.samples), len(types), 1 + len(radii)), np.nan)
    for row, sample in enumerate(cells.samples):
        image = cells.image(sample)
        for place, name in enumerate(types):
            if (n := image.is_type(name).sum()) >= _FEWEST_CELLS:
                k = methods.cross_k(image, name, name, radii=radii).values
                one_pair = image.window.area / n**2  # keeps a K of 0 finite
                values[row, place] = n / image.window.area, *(k + one_pair) / (np.pi * radii**2)
    return np.asarray(np.log(values).reshape(len(values), -1))


def _step(offsets: Floats, misfits: Floats, centre: Floats, longest: float) -> Floats:
    """A Gauss–Newton step, with summaries weighted by their noise."""
    design = np.column_stack([np.ones(len(offsets)), offsets])
    line = np.linalg.lstsq(design, misfits)[0]
    noise = (misfits - design @ line).std(axis=0) + _NOISE_FLOOR
    limits = np.maximum(-centre, -longest), np.minimum(1 - centre, longest)
    return np.asarray(optimize.lsq_linear((line[1:] / noise).T, -line[0] / noise, limits).x)
