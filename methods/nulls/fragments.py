"""Fragments of an image that do not touch, such as cores in one frame.

They may be different specimens, so a default test compares cells only within each.
"""

import numpy as np
from scipy import ndimage

from ...tissue.spatial.mask import Raster, without_gaps
from .pieces import Piece

# Cells are binned this coarsely, in cell spacings. A gap of two bins always parts two fragments.
_BIN = 3.0
# Anything smaller is debris, or a spot: its cells all have much the same neighbours.
_FEWEST_CELLS = 20
_FEWEST_BINS = 5
# More debris than this is sparse tissue between dense patches, which coarser bins will join.
_MOST_DEBRIS = 0.01


def split_fragments(pieces: list[Piece], radius: float = 0.0) -> list[Piece]:
    """Each piece's fragments. No two have cells within `radius`, and debris joins the largest."""
    return [fragment for piece in pieces for fragment in _fragments(piece, radius)]


def _fragments(piece: Piece, radius: float) -> list[Piece]:
    if len(piece.x) < 2 * _FEWEST_CELLS or piece.spacing == 0:
        return [piece]
    side = max(_BIN * piece.spacing, 1.000001 * radius)
    while True:
        x, y = without_gaps(piece.x, piece.y, side, 4 * side)
        raster = Raster.around(x, y, side, 0)
        places = raster.locate(x, y)
        occupied = np.zeros(raster.shape, np.bool_)
        occupied[places] = True
        components, n_components = ndimage.label(occupied, np.ones((3, 3)))
        if n_components == 1:
            return [piece]
        labels = components[places]
        sizes = np.bincount(labels)
        large = (sizes >= _FEWEST_CELLS) & (np.bincount(components.ravel()) >= _FEWEST_BINS)
        if sizes[~large].sum() <= _MOST_DEBRIS * len(labels):
            break
        side *= 2
    if large.sum() == 1:
        return [piece]
    labels = np.where(large[labels], labels, np.argmax(sizes * large))
    return [piece.subset(labels == label) for label in np.flatnonzero(large)]
