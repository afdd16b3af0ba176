"""The cell tables that are recognised by their headers.

Each column is a pattern for its `plain` header. Where a role has several, the first that any
header matches is taken.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from .. import checks
from ..headers import CELL_ID, CELL_TYPE, matching, plain
from ..units import MICRONS, PIXELS, UNKNOWN

_UM = "(â?μm|um|microns?)"  # the first letter is left by a wrong encoding
_UNITS = {f".*[xy]{_UM}": MICRONS, ".*(px|pixels?)": PIXELS}


@dataclass(frozen=True)
class Format:
    """`x` and `y` are one column, or two whose midpoint it is. With no `unit`, their header or
    else `microns_if` any header decides. All the `sample` columns together name a sample."""

    name: str
    x: tuple[str, ...]
    y: tuple[str, ...]
    unit: str = UNKNOWN
    microns_if: str = ""
    needs: tuple[str, ...] = ()
    cell_id: tuple[str, ...] = CELL_ID
    cell_type: tuple[str, ...] = CELL_TYPE
    joins_types: bool = False
    sample: tuple[str, ...] = ()
    patient: tuple[str, ...] = ()
    not_images: str = ""
    not_cells: Mapping[str, tuple[str, ...]] = field(default_factory=dict)

    def fits(self, headers: Sequence[str]) -> bool:
        """Whether these headers have all that the format needs."""
        return all(matching(pattern, headers) for pattern in (*self.x, *self.y, *self.needs))

    def unit_of(self, x: str, headers: Sequence[str]) -> str:
        """The unit of the coordinate whose header is `x`."""
        if stated := [unit for pattern, unit in _UNITS.items() if matching(pattern, [x])]:
            return stated[0]
        if not (self.x and matching(self.x[0], [x])):
            return UNKNOWN
        return MICRONS if self.microns_if and matching(self.microns_if, headers) else self.unit


def _plain_table(before: str, after: str) -> Format:
    x, y = (f"{before}{axis}{after}({_UM}|px|pixels?)?" for axis in "xy")
    return Format("a plain table", (x,), (y,))


_COSMX_TYPES = (*CELL_TYPE, "rnanbclust.*clusters")
FORMATS = (
    Format("a plain table", ("x",), ("y",)),
    Format(
        "Xenium",
        ("xcentroid",),
        ("ycentroid",),
        MICRONS,
        needs=("(transcript|controlprobe)counts",),
    ),
    Format("MCMICRO", ("xcentroid",), ("ycentroid",), PIXELS, needs=("majoraxislength|solidity",)),
    Format(
        "CosMx",
        ("centerxglobalpx",),
        ("centeryglobalpx",),
        cell_type=_COSMX_TYPES,
        sample=("slideid",),
    ),
    Format(
        "CosMx, by field",
        ("centerxlocalpx",),
        ("centerylocalpx",),
        cell_type=_COSMX_TYPES,
        sample=("slideid", "fov"),
        patient=("slideid",),
    ),
    Format("MERSCOPE", ("centerx",), ("centery",), MICRONS, needs=("entityid|volume",)),
    Format(
        "QuPath",
        (f"centroidx({_UM}|px)",),
        (f"centroidy({_UM}|px)",),
        sample=("image",),
        not_images="roi",  # it holds each cell's shape
        not_cells={"objecttype": ("Annotation", "Image", "TMA core", "Tile")},
    ),
    Format(
        "inForm",
        ("cellxposition",),
        ("cellyposition",),
        PIXELS,
        microns_if=".*microns?.*",
        cell_type=(*CELL_TYPE, "phenotype.+"),
        joins_types=True,
        sample=("samplename",),
        patient=("slideid",),
    ),
    Format("steinbock", ("centroid1",), ("centroid0",), PIXELS),
    _plain_table("", "(centroid|cent(er|re)|pos(ition)?|coord(inate)?s?|location)?"),
    _plain_table("(cell|points?)?(centroid|cent(er|re)|pos(ition)?|coord(inate)?|location)?", ""),
    Format(
        "HALO",
        ("xmin", "xmax"),
        ("ymin", "ymax"),
        PIXELS,
        sample=("imagelocation|imagefilename", "analysisregion"),
        patient=("imagelocation|imagefilename",),
    ),
)
NAMED_BY_USER = Format("a plain table", (), ())


def recognise(headers: Sequence[str]) -> Format | None:
    """The first format that the headers fit."""
    return next((each for each in FORMATS if each.fits(headers)), None)


def named(name: str, headers: Sequence[str]) -> str | None:
    """The header spelt as `name` is or, failing that, differing only in case and punctuation."""
    return only(
        name, [h for h in headers if h == name] or matching(re.escape(plain(name)), headers)
    )


def only(role: str, found: Sequence[str]) -> str | None:
    """The one header found, if any."""
    if len(found) > 1:
        raise ValueError(
            f"the columns {checks.listing(found)} could each be {role!r}. Name one, or rename "
            "the others."
        )
    return found[0] if found else None
