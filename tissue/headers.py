"""What columns are commonly called."""

import functools
import re
import unicodedata
from collections.abc import Iterable, Sequence

CELL_TYPE = ("celltypes?", "phenotype", "classification", "class", "type")
CELL_ID = (
    "cellid",
    "entityid",
    "objectid",
    "object(number)?",
    "(cell)?label",
    "barcode",
    "cell|id",
)
PATIENT = ("patient", "(patient|subject|donor)(id|no|nr|number|name)?|case(id|no|nr|number)")
_NUMBERED = "(id|name|number|num|no|nr|nb|key|index|location)?s?"
_IMAGE = re.compile(
    "(sample|image|img|slide|slice|section|roi|fov|fieldofview|core|library|patient|donor|subject"
    f"|case|specimen|file|scene|acquisition|origident){_NUMBERED}"
)
_PERHAPS_IMAGE = re.compile(f"(region|batch|tma|spot|well|tissue|field|tile|dataset){_NUMBERED}")


@functools.lru_cache(maxsize=1 << 16)
def plain(header: object) -> str:
    """A header without its case, spaces or punctuation. µ and μ become one."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", str(header)).casefold()))


def names_images(header: object) -> bool:
    """Whether a column so called would tell images or patients apart."""
    return bool(_IMAGE.fullmatch(plain(header)))


def may_name_images(header: object) -> bool:
    """The same, or else it could name the parts of one image."""
    return names_images(header) or bool(_PERHAPS_IMAGE.fullmatch(plain(header)))


def matching(pattern: str, headers: Iterable[str]) -> list[str]:
    """The headers whose plain form a pattern matches."""
    return [header for header in headers if re.fullmatch(pattern, plain(header))]


def first_matching(patterns: Sequence[str], headers: Sequence[str]) -> list[str]:
    """The headers of the first pattern that matches any."""
    return next(filter(None, (matching(pattern, headers) for pattern in patterns)), [])
