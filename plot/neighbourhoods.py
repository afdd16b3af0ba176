"""Figures of which cells lie near which."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from ..methods.inference.results import TestResult
from ..methods.nulls.pieces import prepare
from ..methods.signalling.expression import Links
from ..tissue import checks
from ..tissue.cells import Cells
from ..tissue.convert import CellsLike, cell_values, in_a_plane
from ..tissue.spatial.densities import kernel_sums
from ..tissue.spatial.windows import Bounds, Rectangle, as_window
from .style import GREY, axes, colour, heatmap, legend
from .text import in_any_script, literal
from .tissue import one_image, tissue_map

_MAP_PIXELS = 400
_MOST_LINKS = 50_000


@in_any_script
def pair_heatmap(
    table: pd.DataFrame, value: str | None = None, *, fdr: float = 0.05, ax: Axes | None = None
) -> Axes:
    """A table of pairs (or of zones and types), with a dot where q ≤ `fdr`. NaN is grey.

    By default the value is the table's effect size. Ratios are shown as log₂.
    """
    known = [name for name in ("odds_ratio", "overlap", "estimate", "median") if name in table]
    value = value or next(iter(known), "estimate")
    checks.one_of("value", value, table.columns)
    rows, columns = table.columns[:2]
    wide = table.pivot(index=rows, columns=columns)
    shown, label, limits = wide[value].astype(float), value.replace("_", " "), None
    if value.endswith("_ratio"):
        with np.errstate(divide="ignore"):
            shown, label = np.log2(shown), f"log₂ {label}"
    elif value in ("overlap", "median", "observed", "expected"):
        limits = 0.0, float(shown.max(axis=None))
    dots = wide["qvalue"].astype(float) <= fdr if "qvalue" in table else None
    ax = heatmap(
        shown, label + f" (dot: q ≤ {fdr:g})" * (dots is not None), dots=dots, limits=limits, ax=ax
    )
    ax.set(ylabel=literal(rows), xlabel=literal(columns))
    return ax


@in_any_script
def null_histogram(result: TestResult, *, ax: Axes | None = None) -> Axes:
    """A test's observed statistic against its null draws."""
    draws = result.null_distribution
    if len(draws) == 0:
        raise ValueError(f"This result has no null draws. {result.reason}".strip())
    ax, bins = axes(ax), np.histogram_bin_edges(draws, 30)
    if np.all(draws % 1 == 0):  # bins of counts must each hold equally many whole numbers
        bins = np.arange(
            draws.min() - 0.5, draws.max() + np.ptp(draws) // 30 + 1, np.ptp(draws) // 30 + 1
        )
    bars = ax.hist(draws, bins.tolist(), color=GREY)[2]
    line = ax.axvline(result.statistic, color=colour(1), linewidth=2)
    ax.set(xlabel="Statistic", ylabel="Draws")
    handles = {f"null ({result.method})": bars, f"observed, p = {result.pvalue:.2g}": line}
    legend(ax, handles, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)
    return ax


@in_any_script
def density_map(
    cells: CellsLike,
    cell_type: Hashable,
    *,
    bandwidth: float,
    sample: Hashable | None = None,
    zoom: Bounds | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The density of `cell_density` over one image, or the part in (xmin, ymin, xmax, ymax)."""
    image, ax = one_image(cells, sample), axes(ax)
    width, own = checks.positive("bandwidth", bandwidth) / np.sqrt(2), image.is_type(cell_type)
    xmin, ymin, xmax, ymax = _view(image, zoom).bounds
    pixel = max(xmax - xmin, ymax - ymin) / _MAP_PIXELS
    x, y = np.meshgrid(
        np.arange(xmin + pixel / 2, xmax, pixel), np.arange(ymin + pixel / 2, ymax, pixel)
    )
    sources = image.x[own], image.y[own], np.zeros(own.sum(), np.int64), 1
    values = kernel_sums(*sources, x.ravel(), y.ravel(), max(width, pixel / 2)).reshape(x.shape)
    extent = xmin, xmin + pixel * x.shape[1], ymin, ymin + pixel * x.shape[0]
    picture = ax.imshow(values, "magma", vmin=0, origin="lower", extent=extent)
    ax.figure.colorbar(picture, ax=ax, shrink=0.7, label=literal(f"{cell_type} per unit area"))
    return ax


@in_any_script
def ligand_receptor_links(
    cells: CellsLike,
    types: Sequence[Hashable],
    genes: Sequence[Any],
    *,
    radius: float,
    sample: Hashable | None = None,
    zoom: Bounds | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Links from `types[0]` to `types[1]`, coloured by √(ligand × receptor) for the two `genes`.

    Links that score 0 are left out, and past 50,000 only the strongest are drawn.
    """
    (a, b), (ligand, receptor) = types, (cell_values(cells, gene, "genes") for gene in genes)
    image = one_image(
        in_a_plane(cells, marks=()).with_marks(ligand=ligand, receptor=receptor), sample
    )
    view = _view(image, zoom)
    image = image.subset(view.contains(image.x, image.y))
    ax = tissue_map(image, types=[a, b], ax=ax)
    piece = prepare(image, checks.positive("radius", radius))[1][0]
    links = Links.between(piece, image.type_code(a), image.type_code(b), float(radius))
    ends = np.column_stack([links.rows(side)[links.ends[side]] for side in (0, 1)])
    products = image.marks["ligand"][ends[:, 0]] * image.marks["receptor"][ends[:, 1]]
    shown = np.flatnonzero(products > 0)
    shown = shown[np.argsort(products[shown])[-_MOST_LINKS:]]
    segments = np.stack([image.x[ends[shown]], image.y[ends[shown]]], axis=-1)
    lines = LineCollection(
        list(segments), array=np.sqrt(products[shown]), cmap="viridis_r", zorder=3, rasterized=True
    )
    ax.add_collection(lines)
    ax.figure.colorbar(lines, ax=ax, shrink=0.7, label="√(ligand × receptor)")
    return ax


def _view(image: Cells, zoom: Bounds | None) -> Rectangle:
    if zoom is None:
        return Rectangle(image.x.min(), image.y.min(), image.x.max(), image.y.max())
    return Rectangle(*as_window(zoom).bounds)
