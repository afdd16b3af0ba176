"""Signs that one sample of a file is really several images, where no column says so."""

import warnings

import numpy as np

from ..arrays import Floats, Ints, rows_of
from ..cells import Cells
from ..layouts import Glance, follows_types, in_blocks

_SEEN = 10_000


def check_sweeps(cells: Cells, cell_id: str | None) -> None:
    """Segmentation lists and numbers cells in a sweep, which each image starts again."""
    swept = {"x": cells.x, "y": cells.y, cell_id: cells.marks.get(cell_id or "")}
    for glance in Glance.at_largest(cells.positions, cells.sample_rows):
        for name, values in swept.items():
            if values is None or values.dtype.kind not in "iuf":
                continue
            values = values[glance.rows].astype(float)
            restarts = np.diff(values) < -np.ptp(values) / 3
            blocks = np.append(0, restarts.cumsum())
            if (
                in_blocks(restarts)
                and _rises_in(values, blocks)
                and glance.layout(blocks) == "lie over one another"
                and not _follows_a_label(cells, glance, blocks)
                and not glance.cells_never_collide
            ):
                raise ValueError(
                    f"Blocks of rows, parted by {name!r} starting again, lie over one another, so "
                    "they seem to be different images. Add a column that names them. If they are "
                    "not, pass sample=False, or name any sample column."
                )


def _rises_in(values: Floats, blocks: Ints) -> bool:
    sizes = np.bincount(blocks)
    progress = (np.arange(len(blocks)) - (np.cumsum(sizes) - sizes)[blocks]) / sizes[blocks]
    return bool(np.corrcoef(values, progress)[0, 1] > 0.8)


def _follows_a_label(cells: Cells, glance: Glance, blocks: Ints) -> bool:
    """Whether the table is only sorted by type. Rare types may not show as blocks of their own."""
    types = cells.type_codes[glance.rows]
    n_runs = 1 + int(np.count_nonzero(np.diff(types)))
    return follows_types(blocks, types) or 1 < n_runs == len(np.unique(types))


def warn_of_shared_positions(cells: Cells) -> None:
    """Spots are fine, but one cell that is listed under two types makes them seem to attract."""
    rows = max(cells.sample_rows, key=len)
    x, y = rows_of(cells.x, rows), rows_of(cells.y, rows)
    if len(x) > _SEEN:  # a strip at one side is enough to judge by
        strip = x <= np.quantile(x[:: len(x) // _SEEN], _SEEN / len(x))
        x, y = x[strip], y[strip]
    if cells.z is None and (repeated := len(x) - len(np.unique(x + 1j * y))):
        warnings.warn(
            f"About {repeated / len(x):.2%} of the cells repeat another's position. Each row is "
            "taken to be a cell of its own.",
            stacklevel=3,
        )
