"""Every spatial feature of each image, in one call."""

from collections.abc import Hashable, Iterator, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd
from scipy import special

from ...tissue import checks
from ...tissue.arrays import Floats, Ints, Seed
from ...tissue.cells import Cells
from ...tissue.convert import CellsLike, aligned, in_a_plane
from ..colocalisation.all_pairs import all_pairs, pair_blocks
from ..colocalisation.contrasts import tiles
from ..colocalisation.folds import Folds, Reference, reference_types
from ..inference.effects import CONFIDENCE
from ..inference.options import Options
from ..inference.patients import DRAWS_PER_PATIENT
from ..nulls.pieces import Piece, prepare, region_labels
from ..signalling.ligand_receptor import ligand_receptor
from .common_fields import common_size, image_boxes, in_fields
from .feature_sets import Features
from .image_folds import fold_response
from .image_tables import image_design
from .responses import Response

Field: TypeAlias = Literal["smallest"] | float | Sequence[float] | None
Part: TypeAlias = tuple[pd.DataFrame, Response]

_PER_SQUARE_MILLIMETRE = 1e6


def image_features(
    cells: CellsLike,
    *,
    radius: float,
    reference: Reference = None,
    niches: Any = None,
    domains: Any = None,
    signalling: Sequence[tuple[Hashable, Hashable, Hashable, Hashable]] = (),
    field: Field = "smallest",
    rng: Seed = 0,
) -> Features:
    """Each image's densities, folds, shares of niches and domains, and ligand–receptor effects.

    Parameters
    ----------
    cells, radius, reference
        As in `colocalisation`. Densities are per 10⁶ square units, which for µm is per mm².
    niches
        Each cell's weights, as from `niche_weights`. A niche's share is its mean weight.
    domains
        A column's name, or a label for each cell.
    signalling
        For each effect of `ligand_receptor_test`: the sending type, the receiving type, the ligand
        and the receptor.
    field
        A fold depends on the size of the image that it is measured in. So where sizes differ by
        over a quarter, larger images are cut into fields like the smallest, and the fields' folds
        are averaged. Give a side, or a width and a height, for other fields; or None for none.
    rng
        The seed of the shifts that measure how precise each fold is.

    Returns
    -------
    Features
        Its `values` and `errors` have a row for each image, and columns such as "density of A",
        "A around B" (log₂ of the fold), "share of niche 1" and "share of domain 0".

    Examples
    --------
    >>> from ecotone import methods, simulate
    >>> settings = {"responder": {"strength": 0.5}, "stable": {}}
    >>> cells = simulate.grouped_cohort(simulate.scenario, settings, n_patients=6, rng=0)
    >>> features = methods.image_features(cells, radius=20)
    >>> table = methods.cohort_test(features, None, "group", rng=0).set_index("feature")
    >>> bool(table.loc["A around B", "ci_high"] < 0)  # stable less responder
    True
    """
    radius = checks.positive("radius", radius)
    tissue, pieces = prepare(in_a_plane(cells), None)
    parts = [_densities(tissue, pieces)]
    boxes = image_boxes(tissue)
    size = field_size(field, boxes, None)
    parts += _folds(tissue, boxes, size, radius, reference, rng)
    if niches is not None:
        weights = pd.DataFrame(aligned(cells, niches, "niches"))
        values = checks.numbers("niches", weights, (2,), missing=True)
        if len(values) != len(tissue):
            raise ValueError(f"niches has {len(values):,} rows, for {len(tissue):,} cells.")
        parts.append(_shares(tissue, pieces, values, "niche", list(weights)))
    if domains is not None:
        codes, names = region_labels(tissue, aligned(cells, domains, "domains"), "domains")
        indicators = np.vstack([np.eye(len(names)), np.full(len(names), np.nan)])[codes]
        titles = [f"domain {name}" for name in names]
        parts.append(_shares(tissue, pieces, indicators, "domain", titles))
    if len(signalling):
        parts.append(_signalling(cells, tissue, signalling, radius))
    return Features(
        pd.concat([names for names, _ in parts], ignore_index=True),
        image_design(tissue),
        [response for _, response in parts],
        None if size is None else (float(size[0]), float(size[1])),
    )


def field_size(field: Field, boxes: Floats, groups: Ints | None) -> Floats | None:
    """The width and height that the keyword `field` asks for."""
    if field is None or isinstance(field, str):
        checks.one_of("field", field, ("smallest", None))
        return None if field is None else common_size(boxes, groups)
    return np.array([checks.positive("field", side) for side in np.broadcast_to(field, 2).tolist()])


def _names(kind: str, features: Sequence[str], a: Any = None, b: Any = None) -> pd.DataFrame:
    types = {
        role: pd.Series(own, range(len(features)), object) for role, own in (("a", a), ("b", b))
    }
    return pd.DataFrame({"feature": features, "kind": kind, **types})


def _folds(
    cells: Cells, boxes: Floats, size: Floats | None, radius: float, reference: Reference, rng: Seed
) -> Iterator[Part]:
    fields, images = in_fields(cells, boxes, size)
    compared = reference_types(cells, reference, None)
    pieces = prepare(fields, radius)[1]
    folds = Folds.of(fields, pieces, radius, compared)
    among = folds
    if compared is None and reference is None and len(cells.types) > 1:
        # Of two types, each is a reference for the other's clustering.
        among = Folds.of(fields, pieces, radius, np.ones(len(cells.types), np.bool_))
    a, b = all_pairs(len(cells.types))
    seed = int(np.random.default_rng(rng).integers(1 << 63))
    blocks = pair_blocks(folds, a, Options("calibrated", "greater", DRAWS_PER_PATIENT, None))
    keys = 2 * blocks + (a == b)
    for key in np.unique(keys):
        own = a[keys == key], b[keys == key]
        counted, centres = ([cells.types[code] for code in codes] for codes in own)
        titles = [f"{one} around {other}" for one, other in zip(counted, centres, strict=True)]
        response = fold_response(among if key % 2 else folds, images, *own, seed)[0]
        yield _names("fold", titles, counted, centres), response


def _tiled_means(cells: Cells, pieces: list[Piece], values_of: Any, width: int) -> Floats:
    """Each image's number of cells with a value, their mean, and its variance (3, images, width).

    The variance is that between tiles, and at least that of independent cells.
    """
    found = np.zeros((3, len(cells.samples), width))
    for piece in pieces:
        values = values_of(piece.rows)
        known = ~np.isnan(values[:, 0])
        if n := np.count_nonzero(known):
            tile, n_tiles = tiles(piece, "images")
            mean = values[known].mean(axis=0)
            deviations = values[known] - mean
            sums = np.array([np.bincount(tile[known], each, n_tiles) for each in deviations.T])
            between = np.square(sums).sum(axis=1) * n_tiles / (n_tiles - 1)
            variance = np.maximum(between, np.square(deviations).sum(axis=0)) / n**2
            found[:, piece.sample] = np.full(width, n), mean, variance
    return found


def _densities(cells: Cells, pieces: list[Piece]) -> Part:
    indicators = np.eye(len(cells.types))
    n, share, variance = _tiled_means(
        cells, pieces, lambda rows: indicators[cells.type_codes[rows]], len(indicators)
    )
    areas = [window.area if window.is_known else np.nan for window in cells.windows.values()]
    areas = np.array(areas)[:, None] / _PER_SQUARE_MILLIMETRE
    variances = (n**2 * variance + n * share**2) / areas**2  # the total varies too
    names = _names("density", [f"density of {name}" for name in cells.types], list(cells.types))
    return names, Response.of_values(n * share / areas, areas, variances)


def _shares(cells: Cells, pieces: list[Piece], values: Floats, kind: str, names: list[Any]) -> Part:
    n, share, variance = _tiled_means(cells, pieces, lambda rows: values[rows], len(names))
    return _names(kind, [f"share of {name}" for name in names]), Response.of_values(
        share, n, variance
    )


def _signalling(given: Any, cells: Cells, effects: Sequence[Any], radius: float) -> Part:
    listed = np.asarray(effects, object)
    if listed.ndim != 2 or listed.shape[1] != 4:
        raise ValueError("signalling must hold (sender, receiver, ligand, receptor) tuples.")
    found = np.full((3, len(cells.samples), len(listed)), np.nan)
    senders = pd.DataFrame(listed[:, :2]).groupby([0, 1], sort=False).indices
    for code, rows in enumerate(cells.sample_rows):
        image = given[rows] if hasattr(given, "obsm") else cells.image(cells.samples[code])
        present = {str(cells.types[each]) for each in np.unique(cells.type_codes[rows])}
        for types, own in senders.items():
            if {str(cells.types[cells.type_code(name, "signalling")]) for name in types} <= present:
                options: dict[str, Any] = {"radius": radius, "n_resamples": 19, "fdr": 1, "rng": 0}
                table = ligand_receptor(
                    image, types[0], types[1], listed[own, 2:].tolist(), **options
                )
                error = (table["ci_high"] - table["ci_low"]) / special.ndtri(0.5 + CONFIDENCE / 2)
                found[:, code, own] = table["estimate"], table["n_links"], (error / 2) ** 2
    titles = [f"{ligand} in {a} with {receptor} in {b}" for a, b, ligand, receptor in listed]
    names = _names("signalling", titles, listed[:, 0], listed[:, 1])
    return names, Response.of_values(found[0], np.nan_to_num(found[1]), found[2])
