"""Every named tissue."""

from collections.abc import Mapping

from ...tissue.cells import FrozenMapping
from . import colocalisation, marks, niches, signalling, zones
from .tissue import Tissue

_OTHERS = (*zones.ENTRIES, *marks.ENTRIES, *signalling.ENTRIES, *niches.ENTRIES)
CATALOGUE: Mapping[str, Tissue] = FrozenMapping(
    colocalisation.TISSUES | {tissue.name: tissue for tissue in _OTHERS}
)
