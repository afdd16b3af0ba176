"""Figures of niches."""

import itertools
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.patches import Patch

from ..methods.niches.fit import Niches
from ..methods.niches.interfaces import project_on_face
from ..methods.niches.sites import site_densities
from ..methods.simplex.components import Components
from ..methods.simplex.unmixing import unmix
from ..tissue import checks
from ..tissue.arrays import Floats
from ..tissue.convert import CellsLike, cell_values, in_a_plane
from .style import INK, axes, colour, heatmap, legend
from .text import NAME_WIDTH, in_any_script, labels, literal
from .tissue import dot_size, one_image

_MAP_PIXELS = 300
_MOST_SITES = 20_000


@in_any_script
def niche_map(
    cells: CellsLike, niches: Niches, *, sample: Hashable | None = None, ax: Axes | None = None
) -> Axes:
    """One image (the first, by default), coloured by the mixture of niches at each point."""
    image, ax = one_image(cells, sample), axes(ax)
    xmin, ymin, xmax, ymax = image.window.bounds
    pixel = max(xmax - xmin, ymax - ymin) / _MAP_PIXELS
    x, y = np.meshgrid(
        np.arange(xmin, xmax, pixel) + pixel / 2, np.arange(ymin, ymax, pixel) + pixel / 2
    )
    inside = image.window.contains(x.ravel(), y.ravel()).reshape(x.shape)
    points = np.column_stack([x[inside], y[inside]])
    sites = site_densities(image, radius=niches.radius, sites=points, method=niches.method)
    densities = sites.densities.reindex(columns=niches.composition.columns, fill_value=0)
    picture = np.zeros((*x.shape, 4))
    picture[inside, :3], picture[inside, 3] = _blend(unmix(densities, niches.composition)), 1
    extent = xmin, xmin + pixel * x.shape[1], ymin, ymin + pixel * x.shape[0]
    ax.imshow(picture, origin="lower", extent=extent)
    handles = {name: Patch(color=colour(i)) for i, name in enumerate(niches.composition.index)}
    legend(ax, handles, loc="upper center", bbox_to_anchor=(0.5, -0.08), ncols=4)
    return ax


@in_any_script
def marker_overlay(
    cells: CellsLike,
    niches: Niches,
    marker: Hashable,
    cell_type: Hashable,
    *,
    sample: Hashable | None = None,
    ax: Axes | None = None,
) -> Axes:
    """One type's cells, shaded by a marker, over a pale niche map."""
    values, cells = cell_values(cells, marker, "marker"), in_a_plane(cells, marks=())
    image = one_image(cells.with_marks(value=values), sample)
    ax = niche_map(image, niches, ax=ax)
    ax.images[-1].set_alpha(0.55)
    own = image.subset(image.is_type(cell_type) & ~np.isnan(image.marks["value"]))
    shown = own.marks["value"]
    low, high = np.quantile(shown, [0.02, 0.98]) if len(own) else (0, 1)
    dots = ax.scatter(
        own.x,
        own.y,
        (1.5 * dot_size(len(image))) ** 2,
        shown,
        cmap="Greys",
        vmin=low,
        vmax=high,
        edgecolors=INK,
        linewidths=0.3,
        rasterized=True,
    )
    ax.figure.colorbar(dots, ax=ax, shrink=0.7, label=literal(f"{marker} in {cell_type}"))
    return ax


@in_any_script
def niche_simplex(
    niches: Niches, *, components: tuple[int, int] = (1, 2), ax: Axes | None = None
) -> Axes:
    """Sites and the niches' simplex, in two principal components."""
    values = niches.sites.densities.to_numpy()
    chosen = [checks.whole("components", n, 1, values.shape[1]) - 1 for n in components]
    space = Components.of(values, max(chosen) + 1)
    corners = space.scores(niches.composition.to_numpy())[:, chosen]
    ax = _cloud(
        space.scores(values)[:, chosen], corners, niches, list(niches.composition.index), ax
    )
    labels = [f"Component {i + 1} ({space.shares[i]:.0%} of variance)" for i in chosen]
    ax.set(xlabel=labels[0], ylabel=labels[1], xticks=[], yticks=[])
    return ax


@in_any_script
def niche_face(niches: Niches, face: Sequence[Hashable], *, ax: Axes | None = None) -> Axes:
    """Sites projected on the triangle of three niches. An empty edge is an interface not seen."""
    if len(set(face)) != 3:
        raise ValueError(f"face must name three different niches, not {face!r}.")
    corners = np.array([[0, 0], [1, 0], [0.5, np.sqrt(0.75)]])
    weights = project_on_face(niches, list(face)).to_numpy()[:, :3]
    ax = _cloud(weights @ corners, corners, niches, list(face), ax)
    ax.set_aspect("equal")
    ax.set_axis_off()
    return ax


@in_any_script
def niche_compositions(
    niches: Niches, *, intervals: pd.DataFrame | None = None, ax: Axes | None = None
) -> Axes:
    """Each niche's density of each type, with the `intervals` of `bootstrap_niches` if given."""
    table, ax = niches.composition, axes(ax)
    table = table[table.max().sort_values().index]
    height, handles = 0.8 / len(table), {}
    for place, (name, row) in enumerate(table.iterrows()):
        y = np.arange(len(row)) + 0.4 - (place + 0.5) * height
        handles[name] = ax.barh(y, row.clip(lower=0), height, color=colour(place))
        if intervals is not None:
            own = intervals[intervals["niche"] == name].set_index("cell_type").loc[row.index]
            low, high = own["ci_low"].clip(lower=0), own["ci_high"].clip(lower=0)
            ax.hlines(y, low, high, color=INK, linewidth=0.7)
    ax.set_yticks(range(table.shape[1]), labels(table.columns))
    ax.set_xlabel("Cells per unit area")
    ax.margins(y=0.01)
    ax.locator_params(axis="x", nbins=4)
    legend(ax, handles, loc="lower right")
    return ax


@in_any_script
def association_heatmap(
    associations: pd.DataFrame, *, value: str = "rho", most: int = 40, ax: Axes | None = None
) -> Axes:
    """`niche_phenotypes`'s "rho" or "patient_rho", with a dot for each hit. Untested is grey.

    The `most` phenotypes with a hit, or else with the largest ρ, are shown.
    """
    checks.one_of("value", value, ("rho", "patient_rho"))
    table = associations.assign(rho=associations[value].where(associations["pvalue"].notna()))
    groups = table.groupby(["cell_type", "marker"], sort=False)
    best = groups[["hit", "rho"]].max().sort_values(["hit", "rho"], ascending=False)
    shown = best.index[: min(most, best["hit"].sum() or most)].sort_values()

    def matrix(column: str) -> Any:
        wide = table.pivot(index=["cell_type", "marker"], columns="niche", values=column)
        wide = wide.loc[shown, table["niche"].unique()]
        return wide.set_axis([f"{cell_type}: {marker}" for cell_type, marker in shown])

    return heatmap(matrix("rho"), "Spearman’s ρ", dots=matrix("hit"), ax=ax)


def _blend(weights: Floats) -> Floats:
    colours = np.array([to_rgb(colour(place)) for place in range(weights.shape[1])])
    return np.asarray(np.clip(weights @ colours, 0, 1))


def _cloud(
    points: Floats, corners: Floats, niches: Niches, names: list[Hashable], ax: Axes | None
) -> Axes:
    ax, step = axes(ax), len(points) // _MOST_SITES + 1
    shades = _blend(niches.site_weights.to_numpy()[::step])
    ax.scatter(points[::step, 0], points[::step, 1], 3, shades, linewidths=0, rasterized=True)
    for pair in itertools.combinations(corners, 2):
        ax.plot(*np.transpose(pair), color=INK, linewidth=0.7)
    for name, (x, y) in zip(names, corners, strict=True):
        shade = colour(niches.composition.index.get_loc(name))
        ax.plot(x, y, "o", color=shade, markeredgecolor=INK, markersize=8)
        above = y > corners[:, 1].mean()
        offset = 0, 8 if above else -15
        ax.annotate(
            literal(name, NAME_WIDTH), (x, y), offset, textcoords="offset points", ha="center"
        )
    ax.margins(0.12)
    return ax
