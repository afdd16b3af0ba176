"""The cell tables that are recognised by their headers.

Each column is a pattern for its `plain` header. Where a role has several, the first that any
header matches is taken.
"""

import functools
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from . import checks
from .headers import CELL_ID, CELL_TYPE, MICRON, MICRONS, PIXELS, UNKNOWN, matching, plain

_UNITS = {f".*[xy]{MICRON}": MICRONS, ".*(px|pixels?)": PIXELS}
_ANY_UNIT = f"({MICRON}|px|pixels?)?"
_PLACE = "(centroid|cent(er|re)|pos(ition)?|coord(inate)?s?|location)"
_Z = f"(cell|points?|global|spatial)?{_PLACE}*z{_PLACE}?(global)?{_ANY_UNIT}"


@dataclass(frozen=True, eq=False)
class Format:
    """What one program's tables hold.

    Attributes
    ----------
    x, y
        One column, or two whose midpoint it is.
    unit, microns_if
        The unit, unless the header of x states one, or any header matches `microns_if`.
    z
        A third coordinate. It is empty where that is only a plane of focus.
    sample
        Columns that together name a sample.
    patient, file_is_patient
        What stands for the patient where no column names one.
    tiles, not_images
        Columns that name the fields of one image, and others whose names mislead.
    not_cells
        For some columns, a pattern for the values of rows that are not cells.
    other_files
        A pattern for the `plain` names of what else the program writes to the folder.
    refusal
        Why such a table holds no cells.
    """

    name: str
    x: tuple[str, ...]
    y: tuple[str, ...]
    unit: str = UNKNOWN
    microns_if: str = ""
    needs: tuple[str, ...] = ()
    z: str = _Z
    cell_id: tuple[str, ...] = CELL_ID
    cell_type: tuple[str, ...] = CELL_TYPE
    joins_types: bool = False
    sample: tuple[str, ...] = ()
    patient: tuple[str, ...] = ()
    file_is_patient: bool = False
    tiles: str = ""
    not_images: str = ""
    not_cells: Mapping[str, str] = field(default_factory=dict)
    other_files: str = ""
    refusal: str = ""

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
    x, y = (f"{before}{axis}{after}{_ANY_UNIT}" for axis in "xy")
    return Format("a plain table", (x,), (y,))


def _transcripts(vendor: str, axis: str, gene: str, cells: str) -> Format:
    refusal = f"its rows are {vendor}'s transcripts, and not cells. Read {cells}."
    return Format(vendor, (axis.format("x"),), (axis.format("y"),), needs=(gene,), refusal=refusal)


_COSMX_TYPES = (*CELL_TYPE, "rnanbclust.*clusters")
_COSMX_FILES = ".*(exprmatfile|txfile|fovpositionsfile|polygons)"
COSMX_GLOBAL = "CenterX_global_px", "CenterY_global_px"
COSMX_LOCAL = "CenterX_local_px", "CenterY_local_px"
FORMATS = (
    _transcripts("Xenium", "{}location", "featurename|transcriptid", "cells.parquet"),
    _transcripts("CosMx", "{}globalpx", "target", "its metadata file"),
    _transcripts("MERSCOPE", "global{}", "barcodeid|transcriptid", "cell_metadata.csv"),
    Format(
        "CODEX",
        ("xx?",),
        ("yy?",),
        PIXELS,
        needs=("xx|x(within)?tile.*",),
        z="",
        sample=("(region)+",),
        tiles="(tile(num|nr))+",
        not_images="zz?",
    ),
    Format("a plain table", ("x",), ("y",)),
    Format(
        "Xenium",
        ("xcentroid",),
        ("ycentroid",),
        MICRONS,
        needs=("(transcript|controlprobe)counts",),
        z="",
        other_files=".*(transcripts|(cell|nucleus)boundaries|metricssummary)",
    ),
    Format("MCMICRO", ("xcentroid",), ("ycentroid",), PIXELS, needs=("majoraxislength|solidity",)),
    Format("scimap", ("xcentroid",), ("ycentroid",), PIXELS, needs=("imageid",)),
    Format(
        "CosMx",
        ("centerxglobalpx",),
        ("centeryglobalpx",),
        z="",
        cell_type=_COSMX_TYPES,
        sample=("slideid",),
        tiles="fov(labels)?",
        other_files=_COSMX_FILES,
    ),
    Format(
        "CosMx, by field",
        ("centerxlocalpx",),
        ("centerylocalpx",),
        z="",
        cell_type=_COSMX_TYPES,
        sample=("slideid", "fov"),
        patient=("slideid",),
        file_is_patient=True,
        other_files=_COSMX_FILES,
    ),
    Format(
        "MERSCOPE",
        ("centerx",),
        ("centery",),
        MICRONS,
        needs=("entityid|volume",),
        z="",
        tiles="fov",
        other_files=".*(cellbygene|detectedtranscripts|cellboundaries|sumsignals)",
    ),
    Format(
        "QuPath",
        (f"centroidx({MICRON}|px)",),
        (f"centroidy({MICRON}|px)",),
        sample=("image", "tmacore"),
        not_images="roi|parent",  # each cell's shape, and the annotation around it
        not_cells={
            "objecttype": "Annotation|Image|TMA core|Tile",
            "name|class(ification)?": "Subcellular (spot|cluster).*",
        },
    ),
    Format(
        "inForm",
        ("cellxposition",),
        ("cellyposition",),
        PIXELS,
        microns_if=".*microns?.*",
        cell_type=(*CELL_TYPE, "phenotype.+"),
        joins_types=True,
        sample=("samplename", "annotationid"),
        patient=("slideid", "samplename"),
        other_files=".*(summary|tissuesegdata|scoredata|rejected.*)",
    ),
    Format(
        "CellProfiler",
        ("locationcenterx",),
        ("locationcentery",),
        PIXELS,
        sample=("imagenumber",),
        other_files=".*(image|experiment|objectrelationships)",
    ),
    Format("scikit-image, in 3-D", ("centroid2",), ("centroid1",), PIXELS, z="centroid0"),
    Format(
        "ark",
        ("centroid1",),
        ("centroid0",),
        PIXELS,
        needs=("cellsize",),
        cell_type=(*CELL_TYPE, "cellmetacluster"),
        sample=("fov",),
        other_files="celltable(arcsinhtransformed|sizenormalized)",
    ),
    Format("steinbock", ("centroid1",), ("centroid0",), PIXELS),
    Format(
        "Visium",
        ("pxlcolinfullres",),
        ("pxlrowinfullres",),
        PIXELS,
        not_cells={"intissue": "0|False"},
        other_files="spatialenrichment|barcodefluorescenceintensity",
    ),
    _plain_table("", f"{_PLACE}?"),
    _plain_table(f"(cell|points?)?{_PLACE}?", ""),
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
# The headers of files that have none, by the file's `plain` name.
MISSING_HEADERS = {
    ".*tissuepositionslist": (
        "barcode,in_tissue,array_row,array_col,pxl_row_in_fullres,pxl_col_in_fullres"
    )
}


def recognise(headers: Sequence[str]) -> Format:
    """The first format that the headers fit, or else `NAMED_BY_USER`."""
    return _recognise(tuple(headers))


@functools.lru_cache(256)
def _recognise(headers: tuple[str, ...]) -> Format:
    return next((each for each in FORMATS if each.fits(headers)), NAMED_BY_USER)


def spelt_like(name: str, headers: Sequence[str]) -> list[str]:
    """The headers spelt as `name` is or, failing that, differing only in case and punctuation."""
    return [h for h in headers if h == name] or matching(re.escape(plain(name)), headers)


def named(name: str, headers: Sequence[str]) -> str | None:
    """The one header that is `spelt_like` a name, if any."""
    return only(name, spelt_like(name, headers))


def only(role: str, found: Sequence[str]) -> str | None:
    """The one header found, if any."""
    if len(found) > 1:
        raise ValueError(
            f"the columns {checks.listing(found)} could each be {role!r}. Name one, or rename "
            "the others."
        )
    return found[0] if found else None
