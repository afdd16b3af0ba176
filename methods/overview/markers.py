"""Which columns of numbers are markers, judged by the words of their names."""

import re
from collections.abc import Sequence

from ...tissue.headers import may_name_images

_WORD = re.compile(r"[A-Z]?[a-z]+\d*|[A-Z]+(?![a-z])\d*|\d+")
# A name with any of these words is no marker.
_NEVER = {
    "shapes": "area|size|volume|axis|perimeter|eccentricity|solidity|extent|orientation|circularity"
    "|roundness|compactness|elongation|width|height|length|diameter|caliper|aspect|anisotropy"
    "|texture|granularity|displacement",
    "positions": r"centroid|cent(er|re)|location|position|distance|px|pxl|array|tile|neighbou?rs",
    "ids": "id|label|index|column|unnamed|object|num|number|numeric|parent|children|true",
    "clusters or embeddings": r"(umap|tsne|pca)\d*|leiden|louvain|clusters?|confidence|cn|som",
    "controls": r"blank\d*|neg(ative|prb)?\d*|control|codeword|falsecode\d*|background",
}
# Nor is one that is such as a whole, in lower case and with its words parted by spaces.
_WHOLE = {
    "positions": r"[xyz]( .+)?|(min|max|global|local|pos|spatial|cell) [xyz]( .+)?",
    "clusters or embeddings": r"pc ?\d+",
    "totals": "(log1 p )?(n|total|transcripts?|pct|umi)( .+)? (counts?|features?|genes)( .+)?"
    "|n (counts?|features?|genes)( .+)?|(total|transcripts?|umi) counts?|counts?|in tissue",
}
_NOT_THE_MEAN = (
    "median|min|max|std|dev|variance|sum|total|range|integrated|quartile|mad|edge|percentile"
)
_PART_OF_A_CELL = "nucleus|nuclear|cytoplasm|membrane"


def _words(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]


def _has(pattern: str, name: str) -> bool:
    return any(re.fullmatch(pattern, word) for word in _words(name))


def non_markers(names: Sequence[str]) -> dict[str, str]:
    """The names that are no markers, each with what it seems to be, in the plural."""
    found = {}
    for name in names:
        kinds = [kind for kind, pattern in _NEVER.items() if _has(pattern, name)]
        kinds += [
            k for k, pattern in _WHOLE.items() if re.fullmatch(pattern, " ".join(_words(name)))
        ]
        kinds += ["ids"] if may_name_images(name) else []
        if kinds:
            found[name] = kinds[0]
    # Programs give each marker several statistics, in several parts of the cell.
    bare = {name: name.partition(" (")[0] if "Mean (" in name else name for name in names}
    means = [n for n in names if n not in found and _has("mean", n)]
    for name in names if means else ():
        if name not in found and len(_words(name)) > 1 and _has(_NOT_THE_MEAN, bare[name]):
            found[name] = "other statistics than a mean"
    if any(_has("cell", name) and not _has(_PART_OF_A_CELL, name) for name in means):
        parts = [name for name in means if name not in found and _has(_PART_OF_A_CELL, name)]
        found |= dict.fromkeys(parts, "means over a part of the cell")
    return found
