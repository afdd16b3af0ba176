"""Figures of the tumour model."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch

from ..methods.pair_correlation.signature import RADII, TARGETS, signature_parts
from ..tissue.arrays import Floats
from ..tissue.cells import Cells
from .curves import surface
from .style import INK, axes, colour, legend
from .text import in_any_script, literal
from .tissue import one_image

_OUTCOMES = ("Equilibrium", "Escape", "Elimination")
_LOOKS = {
    "Stroma": ("#E4E4E4", "o", 2.5),
    "Tumour": (colour(4), "o", 3.5),
    "Necrotic": ("#555555", "o", 2.5),
    "Vessel": ("#C00000", "X", 6),
}


@in_any_script
def tumour_snapshot(
    cells: Cells, *, sample: Hashable | None = None, ax: Axes | None = None
) -> Axes:
    """One snapshot, with macrophages coloured by their phenotype."""
    image, ax, handles = one_image(cells, sample), axes(ax), {}
    for name, (shade, marker, size) in _LOOKS.items():
        rows = image.is_type(name)
        (handles[name],) = ax.plot(
            image.x[rows],
            image.y[rows],
            marker,
            color=shade,
            markersize=size,
            markeredgewidth=0,
            rasterized=True,
        )
    own = image.subset(image.is_type("Macrophage"))
    dots = ax.scatter(
        own.x,
        own.y,
        12,
        own.mark("phenotype"),
        cmap="winter",
        vmin=0,
        vmax=1,
        linewidths=0,
        zorder=3,
    )
    ax.figure.colorbar(dots, ax=ax, shrink=0.7, label="Macrophage phenotype")
    ax.set_aspect("equal")
    ax.margins(0.01)
    legend(
        ax,
        handles,
        loc="upper center",
        bbox_to_anchor=(0.5, -0.08),
        ncols=4,
        markerscale=1.6,
        columnspacing=0.6,
    )
    return ax


@in_any_script
def signature(values: Floats, *, axs: Sequence[Axes] | None = None) -> Sequence[Axes]:
    """A signature's three parts, on three axes."""
    if axs is None:
        from matplotlib import pyplot

        axs = pyplot.subplots(1, 3, figsize=(12, 3.4), layout="constrained")[1]
    for ax, (name, part) in zip(axs, signature_parts(np.asarray(values)).items(), strict=True):
        if part.ndim == 2:
            surface(RADII, TARGETS, part, ax).set_ylabel("Phenotype")
        else:
            axes(ax).plot(RADII, part, color=colour(0))
            ax.axhline(1, color=INK, linestyle=":")
            ax.set(xlabel="Distance", ylabel="g")
        ax.set_title(name.capitalize(), size=10)
    return axs


@in_any_script
def outcome_map(
    runs: pd.DataFrame, x: str = "half_max_csf", y: str = "chi_csf", *, ax: Axes | None = None
) -> Axes:
    """The commonest `outcome` of the runs at each pair of parameters, and its share if not all."""
    shares = pd.crosstab([runs[y], runs[x]], runs["outcome"], normalize="index")
    names, ax = list(dict.fromkeys([*_OUTCOMES, *shares.columns])), axes(ax)
    codes = shares.idxmax(axis=1).map(names.index).unstack()
    shades = ListedColormap([colour(place) for place in range(len(names))])
    ax.imshow(codes, shades, vmin=-0.5, vmax=len(names) - 0.5, origin="lower", aspect="auto")
    for (row, column), share in np.ndenumerate(shares.max(axis=1).unstack().to_numpy()):
        if share < 1:
            ax.text(column, row, f"{share:.0%}", ha="center", va="center", color="white", size=8)
    ax.set_xticks(range(codes.shape[1]), [f"{value:g}" for value in codes.columns])
    ax.set_yticks(range(len(codes)), [f"{value:g}" for value in codes.index])
    ax.set(xlabel=literal(x), ylabel=literal(y))
    handles = {name: Patch(color=colour(place)) for place, name in enumerate(names)}
    legend(ax, handles, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3)
    return ax


@in_any_script
def trajectory(
    path: pd.DataFrame, *, others: pd.DataFrame | None = None, ax: Axes | None = None
) -> Axes:
    """A `signature_trajectory` in its first two components, over any `others` of the same form."""
    ax, handles = axes(ax), {}
    ax.plot(path["PC1"], path["PC2"], color=INK, linewidth=1)
    tables = [(path, 1.0)] if others is None else [(others, 0.25), (path, 1.0)]
    names = list(
        dict.fromkeys([*_OUTCOMES, *(name for table, _ in tables for name in table["outcome"])])
    )
    for table, alpha in tables:
        for name, rows in table.groupby("outcome"):
            shade = colour(names.index(name))
            ax.scatter(
                rows["PC1"], rows["PC2"], 25, color=shade, alpha=alpha, linewidths=0, zorder=3
            )
            handles[name] = Patch(color=shade)
    for name, row in path.iloc[[0, -1]].iterrows():
        ax.annotate(literal(name), (row["PC1"], row["PC2"]), (5, 5), textcoords="offset points")
    ax.set(xlabel="Component 1", ylabel="Component 2")
    legend(ax, handles)
    return ax
