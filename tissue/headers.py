"""What columns are commonly called. Each pattern is for a header's `plain` form."""

import functools
import re
import unicodedata
from collections.abc import Iterable, Sequence

MICRONS, PIXELS, UNKNOWN = "µm", "px", "unknown"
MICRON = "(â?μm|um|microns?)"  # the first letter is left by a wrong encoding

CELL_TYPE = ("celltypes?", "phenotype", "classification", "class", "type")
CLUSTER = r".*(leiden|louvain|cluster|type|class|lineage|niche|domain|zone|positive|res\d).*"
CELL_ID = (
    "(cellid)+",
    "entityid",
    "objectid",
    "object(number)?",
    "(cell)?label",
    "barcode",
    "cell|id",
)
_ID = "(u?id|no|nr|nb|num|number|code|name|label|key)"
PATIENT = (
    "patient",
    f"(patient|subject|donor|participant){_ID}?s?|(case|pt|animal|mouse|individual){_ID}",
    "animal|mouse|individual",
)

_NUMBERED = f"({_ID}|index|location|path|tag|barcode)?s?"
# Each value of these is an image or more. Those that can hold several come first.
SPECIMEN = (f"(sample|specimen|biopsy){_NUMBERED}", f"library{_ID}", f"slide{_NUMBERED}")
CORE = f"((tma)?core|tmaspot){_NUMBERED}"
IMAGE = (
    f"(metadata)?(image|img)(file)?{_NUMBERED}",
    CORE,
    f"uniqueregion|file{_NUMBERED}|origident",
)
# So are these, unless they touch: then they are parts of one.
IMAGE_OR_PART = f"(roi|section|slice|scene|acquisition){_NUMBERED}"
_FIELD = f"(fov|fieldofview|case){_NUMBERED}"
_PERHAPS_IMAGE = (
    f"(region|batch|tma|spot|well|tissue|field|tile|dataset|point|block|plate){_NUMBERED}"
)


@functools.lru_cache(maxsize=1 << 16)
def plain(header: object) -> str:
    """A header without its case, spaces or punctuation. µ and μ become one."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", str(header)).casefold()))


@functools.lru_cache(maxsize=1 << 16)
def matches(pattern: str, header: object) -> bool:
    """Whether a pattern matches a header's plain form."""
    return bool(re.fullmatch(pattern, plain(header)))


_SURELY_IMAGES = "|".join([*PATIENT, *SPECIMEN, *IMAGE])
_IMAGES = "|".join([_SURELY_IMAGES, IMAGE_OR_PART, _FIELD])


def names_specimens(header: object) -> bool:
    """Whether cells with different values of a column so called are never in one image."""
    return matches(_SURELY_IMAGES, header)


def names_images(header: object) -> bool:
    """Whether a column so called would tell images, fields or patients apart."""
    return matches(_IMAGES, header)


def may_name_images(header: object) -> bool:
    """The same, or else it could name the parts of one image."""
    return names_images(header) or matches(_PERHAPS_IMAGE, header)


def matching(pattern: str, headers: Iterable[str]) -> list[str]:
    """The headers whose plain form a pattern matches."""
    return [header for header in headers if matches(pattern, header)]


def first_matching(patterns: Sequence[str], headers: Sequence[str]) -> list[str]:
    """The headers of the first pattern that matches any."""
    return next(filter(None, (matching(pattern, headers) for pattern in patterns)), [])
