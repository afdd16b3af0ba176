"""What columns are commonly called."""

import functools
import re
import unicodedata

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
_IMAGE = re.compile(
    "(sample|image|img|slide|slice|section|roi|fov|fieldofview|core|library|patient|donor|subject"
    "|case|specimen|file|scene|acquisition)(id|name|number|num|no|nr|nb|key|index|location)?s?"
)


@functools.lru_cache(maxsize=1 << 16)
def plain(header: object) -> str:
    """A header without its case, spaces or punctuation. µ and μ become one."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", str(header)).casefold()))


def names_images(header: object) -> bool:
    """Whether a column so called would tell images or patients apart."""
    return bool(_IMAGE.fullmatch(plain(header)))
