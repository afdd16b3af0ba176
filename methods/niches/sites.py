"""Sites: points at which the local density of each type is measured."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import shapely

from ...tissue import checks
from ...tissue.arrays import Bools, Floats, Ints, Seed
from ...tissue.cells import Cells
from ...tissue.convert import CellsLike, in_a_plane
from ...tissue.frames import decode
from ...tissue.samples import group_rows
from ...tissue.spatial.densities import PUBLISHED_CUT, kernel_mass, kernel_sums
from ...tissue.spatial.windows import Window
from ...tissue.units import Microns, checked_length
from ..inference.options import Method
from ..simplex.components import Components

SITE_RADIUS = Microns(25)
MAX_SITES = 20_000_000
_PUBLISHED_SITES = 100
_FEWEST_SITES, _MOST_SITES = 300, 200_000  # by default, over all samples


@dataclass(frozen=True, eq=False)
class Sites:
    """Two tables with a row for each site.

    `positions` has sample, patient, x and y. `densities` has cells per unit area for each type.
    """

    positions: pd.DataFrame
    densities: pd.DataFrame


def site_densities(
    cells: CellsLike,
    *,
    radius: float = SITE_RADIUS,
    sites: Any = None,
    sampling_intensity: float | None = None,
    method: Method = "calibrated",
    rng: Seed = None,
) -> Sites:
    """Gaussian kernel densities of each type, with standard deviation `radius` (25 µm by default).

    `sites` is "cells" for one at every cell, in the input's order; a number of random sites for
    each sample; an n × 2 array of positions for every sample; or a table of sample, x and y. By
    default sites are random, and their discs add up to `sampling_intensity` (1) × the area.

    The default divides by the kernel's mass inside the window, so edges and holes cost no site.
    "published" cuts the kernel at two radii without renormalising, takes 100 sites a sample, and
    keeps two radii clear of the window's bounding box: a cell nearer than that gets NaN.
    """
    checks.one_of("method", method, ("calibrated", "published"))
    cells = in_a_plane(cells, marks=())
    radius = checked_length("radius", radius, cells)
    if len(cells) == 0:
        raise ValueError("cells is empty. Check the filter or the file that it came from.")
    margin = PUBLISHED_CUT * radius if method == "published" else 0.0
    at_cells = isinstance(sites, str)
    if sites is not None and sampling_intensity is not None:
        raise ValueError("Give sites or sampling_intensity, not both.")
    if at_cells:
        checks.one_of("sites", sites, ("cells",))
        x, y, samples = cells.x, cells.y, cells.sample_codes
    elif np.ndim(sites) == 0:
        counts = _site_counts(cells, sites, sampling_intensity, radius, method)
        x, y, samples = _random_sites(cells, counts, margin, np.random.default_rng(rng))
    else:
        x, y, samples = _given_sites(cells, sites)

    values = np.empty((len(x), len(cells.types)))
    parts = cells.windows.values(), cells.sample_rows, group_rows(samples, len(cells.samples))
    for window, rows, own in zip(*parts, strict=True):
        if len(own) == 0:
            continue
        points = cells.x[rows], cells.y[rows], cells.type_codes[rows], len(cells.types)
        if not window.is_known:
            sums = np.full((len(own), len(cells.types)), np.nan)  # one position has no density
        elif method == "published":
            sums = kernel_sums(*points, x[own], y[own], radius, PUBLISHED_CUT)
            sums[at_cells & ~_clear_of_edge(window, x[own], y[own], margin)] = np.nan
        else:
            sums = kernel_sums(*points, x[own], y[own], radius)
            sums /= kernel_mass(window, x[own], y[own], radius)[:, None]
        if len(own) == len(values):
            values = sums
        else:
            values[own] = sums
    patients = [cells.patients.get(sample, sample) for sample in cells.samples]
    positions = {"sample": decode(samples, cells.samples), "patient": decode(samples, patients)}
    return Sites(
        pd.DataFrame({**positions, "x": x, "y": y}),
        pd.DataFrame(values, columns=list(cells.types), copy=False),
    )


def scan_radii(
    cells: CellsLike,
    radii: Iterable[float],
    *,
    sites: Any = _PUBLISHED_SITES,
    method: Method = "calibrated",
    rng: Seed = None,
) -> pd.DataFrame:
    """The share of the sites' variance in their first components (columns), at each radius."""
    cells, radii = in_a_plane(cells, marks=()), list(radii)
    seed = int(np.random.default_rng(rng).integers(1 << 62))  # the same sites for every radius
    rows = []
    for radius in radii:
        found = site_densities(cells, radius=radius, sites=sites, method=method, rng=seed)
        rows.append(Components.of(found.densities.dropna().to_numpy(), len(cells.types)).shares)
    return pd.DataFrame(
        np.cumsum(rows, axis=-1),
        index=pd.Index(radii, name="radius"),
        columns=pd.RangeIndex(1, len(cells.types) + 1, name="components"),
    )


def _site_counts(
    cells: Cells, sites: Any, intensity: float | None, radius: float, method: str
) -> Ints:
    images = zip(cells.sample_rows, cells.windows.values(), strict=True)
    filled = np.array([len(rows) > 1 and window.is_known for rows, window in images])
    if sites is not None or (intensity is None and method == "published"):
        wanted = filled * float(checks.whole("sites", _PUBLISHED_SITES if sites is None else sites))
    else:
        areas = [
            w.area if ok else 0.0 for w, ok in zip(cells.windows.values(), filled, strict=True)
        ]
        wanted = np.array(areas) / (math.pi * radius**2)
        if intensity is not None:
            wanted *= checks.positive("sampling_intensity", intensity)
        elif filled.any():
            wanted *= np.clip(wanted.sum(), _FEWEST_SITES, _MOST_SITES) / wanted.sum()
    if not 0 < wanted.sum() <= MAX_SITES:
        raise checks.NotApplicableError(
            f"This gives {wanted.sum():.3g} sites, and there must be between 1 and {MAX_SITES:,}. "
            "Check that samples have cells, and that radius is in the unit of the coordinates."
        )
    return np.asarray(np.ceil(wanted - 1e-6), np.int64)


def _random_sites(
    cells: Cells, counts: Ints, margin: float, rng: np.random.Generator
) -> tuple[Floats, Floats, Ints]:
    found = []
    for (sample, window), count in zip(cells.windows.items(), counts, strict=True):
        points, attempts = np.empty((2, 0)), 0
        # Proposals come from the box of each separate part. The published sites ignore outlines.
        parts = (
            np.empty(0)
            if not count
            else [window.polygon]
            if margin
            else shapely.get_parts(window.polygon)
        )
        while points.shape[1] < count:
            low, high = shapely.bounds(parts).T.reshape(2, 2, -1) + np.reshape(
                [margin, -margin], (2, 1, 1)
            )
            if (high <= low).any() or (attempts := attempts + 1) > 10_000:
                raise ValueError(
                    f"Sample {sample!r} has no room for sites {margin:g} from its edge. "
                    "Use a smaller radius, or a window that fits the tissue."
                )
            areas, places = (high - low).prod(axis=0), rng.random((2, count + 64))
            own = (
                rng.choice(len(areas), count + 64, p=areas / areas.sum()) if len(areas) > 1 else [0]
            )
            proposed = low[:, own] + (high - low)[:, own] * places
            shapely.prepare(parts)
            inside = (
                slice(None) if margin else shapely.intersects_xy(np.take(parts, own), *proposed)
            )
            points = np.hstack([points, proposed[:, inside]])
        found.append(points[:, :count])
    x, y = np.hstack(found)
    return x, y, np.repeat(np.arange(len(counts)), counts)


def _given_sites(cells: Cells, sites: Any) -> tuple[Floats, Floats, Ints]:
    named = isinstance(sites, pd.DataFrame) and {"x", "y"} <= set(sites.columns)
    points = checks.numbers("sites", sites[["x", "y"]] if named else sites, (2,))
    if points.shape[1] != 2:
        raise ValueError(f"sites needs the two columns x and y, not shape {points.shape}.")
    if named and "sample" in sites:
        samples = pd.Index(cells.samples).get_indexer(sites["sample"])
        if (samples < 0).any():
            checks.one_of("sites' sample", sites["sample"].iloc[samples.argmin()], cells.samples)
        return points[:, 0], points[:, 1], samples
    x, y = np.tile(points.T, len(cells.samples))
    return x, y, np.repeat(np.arange(len(cells.samples)), len(points))


def _clear_of_edge(window: Window, x: Floats, y: Floats, margin: float) -> Bools:
    xmin, ymin, xmax, ymax = window.bounds
    across = (x - xmin >= margin) & (xmax - x >= margin)
    return np.asarray(across & (y - ymin >= margin) & (ymax - y >= margin))
