"""Niches as the corners of the simplex that sites fill."""

import dataclasses
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from ...tissue import checks
from ...tissue.arrays import Floats, Ints, Seed
from ...tissue.compiled import without_openmp
from ...tissue.convert import CellsLike, row_labels
from ...tissue.samples import group_rows
from ..inference.options import Method
from ..simplex.archetypes import MAX_ARCHETYPES, Archetypes, fit_archetypes
from ..simplex.components import Components
from ..simplex.unmixing import unmix
from .sites import SITE_RADIUS, Sites, site_densities

_FEWEST_TO_RESAMPLE = 5  # patients; with fewer, tiles of their images are resampled
_TILE = 6  # radii; sites in different tiles share few cells
_SPLITS = 10


@dataclass(frozen=True, eq=False)
class Niches:
    """Fitted niches, commonest first.

    `composition` has a row for each niche, in cells per unit area. It is a point in the sites'
    principal components, so a type that the niche lacks can be slightly negative.
    `explained_variance` is over all types. `site_weights` has a row for each of `sites`.
    """

    composition: pd.DataFrame
    explained_variance: float
    radius: float
    method: Method
    sites: Sites = field(repr=False)
    site_weights: pd.DataFrame = field(repr=False)

    def rename(self, names: Mapping[Any, Hashable]) -> "Niches":
        """The same niches with some names changed."""
        for name in names:
            checks.one_of("A key of names", name, self.composition.index)
        return dataclasses.replace(
            self,
            composition=self.composition.rename(index=names),
            site_weights=self.site_weights.rename(columns=names),
        )

    @cached_property
    def stability(self) -> pd.Series:
        """How well each niche is found again in two separate halves of the tissue.

        It is 1 − (distance between the halves' niches) / (their distance from the mean site),
        or 0, averaged over ten fixed splits. 1 is perfect; below 0.5 the halves often disagree.
        """
        rng, blocks = np.random.default_rng(0), _blocks(self)
        if len(blocks) < 2:
            return pd.Series(np.nan, self.composition.index, name="stability")
        centre, agreements = self.sites.densities.mean().to_numpy(), []
        for _ in range(_SPLITS):
            halves = np.array_split(rng.permutation(len(blocks)), 2)
            one, two = (_refit(self, blocks, half, rng) - centre for half in halves)
            size = (np.linalg.norm(one, axis=1) + np.linalg.norm(two, axis=1)) / 2
            agreements.append(1 - np.linalg.norm(one - two, axis=1) / np.maximum(size, 1e-300))
        return pd.Series(
            np.maximum(agreements, 0).mean(axis=0), self.composition.index, name="stability"
        )


def fit_niches(
    cells: CellsLike,
    k: int,
    *,
    radius: float = SITE_RADIUS,
    sites: Any = None,
    sampling_intensity: float | None = None,
    method: Method = "calibrated",
    rng: Seed = None,
) -> Niches:
    """Fit k niches: archetypes of the sites' densities in their first k − 1 components.

    The keywords are those of `site_densities`. Any tissue gives k niches; `niche_test` says
    whether it has any, and `stability` whether these are reproducible.

    Examples
    --------
    >>> from ecotone.methods import fit_niches, niche_weights
    >>> from ecotone.simulate import niche_tissue
    >>> cells = niche_tissue(n_patients=3, rng=0)
    >>> niches = fit_niches(cells, 4, rng=0)
    >>> niches.composition.shape, niche_weights(cells, niches).shape == (len(cells), 4)
    ((4, 17), True)
    """
    checks.whole("k", k, 2, MAX_ARCHETYPES)
    rng = np.random.default_rng(rng)
    found = site_densities(
        cells,
        radius=radius,
        sites=sites,
        sampling_intensity=sampling_intensity,
        method=method,
        rng=rng,
    )
    kept = found.densities.notna().all(axis=1)
    found = Sites(found.positions[kept], found.densities[kept])
    fit = site_archetypes(found.densities.to_numpy(), k, rng)
    names = pd.Index([f"niche {number}" for number in range(1, k + 1)], name="niche")
    return Niches(
        pd.DataFrame(fit.archetypes, names, found.densities.columns, copy=True),
        fit.explained_variance,
        float(radius),
        method,
        found,
        pd.DataFrame(fit.weights, found.densities.index, names, copy=True),
    )


def site_archetypes(densities: Floats, k: int, rng: np.random.Generator) -> Archetypes:
    """Niches from a matrix of sites × types."""
    if len(densities) < k or not (densities != densities[0]).any():
        raise checks.NotApplicableError(
            f"k={k} needs at least as many sites, which must differ; there are {len(densities)}. "
            "Check that radius is in the unit of the coordinates."
        )
    components = Components.of(densities, k - 1)
    fit = fit_archetypes(components.scores(densities), k, rng=rng)
    return Archetypes.of(densities, components.restore(fit.archetypes), fit.converged)


def niche_weights(
    cells: CellsLike, niches: Niches | pd.DataFrame, *, radius: float | None = None
) -> pd.DataFrame:
    """Each cell's surroundings, itself included, as a mixture of the niches.

    `niches` is a fit, or a table of compositions (niches × types) with its `radius`. The rows
    follow the input's. Under `method="published"`, cells near the edge get NaN.
    """
    composition: Any = niches
    method = "calibrated"
    if isinstance(niches, Niches):
        composition, method = niches.composition, niches.method
        radius = niches.radius if radius is None else radius
    elif not isinstance(niches, pd.DataFrame):
        raise ValueError(f"niches must come from fit_niches, or be a table, not {niches!r}.")
    options: dict[str, Any] = {"method": method} | ({} if radius is None else {"radius": radius})
    densities = site_densities(cells, sites="cells", **options).densities
    unknown = densities.columns.difference(composition.columns, sort=False)
    if len(unknown := unknown[densities[unknown].any()]):
        raise ValueError(
            f"The niches know nothing of the types {checks.listing(unknown)}. "
            "Rename or drop those cells, or fit the niches again."
        )
    values = densities.reindex(columns=composition.columns, fill_value=0).to_numpy()
    measured = ~np.isnan(values).any(axis=1) if np.isnan(values).any() else slice(None)
    weights = np.full((len(values), len(composition)), np.nan)
    weights[measured] = unmix(values[measured], composition.to_numpy())
    return pd.DataFrame(weights, row_labels(cells), composition.index, copy=False)


def scan_niche_counts(sites: Sites, ks: Iterable[int], *, rng: Seed = None) -> pd.DataFrame:
    """Variance explained by k niches, by k − 1 components and by k clusters of k-means.

    The contest is unequal: niches give each site k − 1 numbers, and clusters one label.
    """
    from sklearn.cluster import KMeans

    rng, values = np.random.default_rng(rng), sites.densities.dropna().to_numpy()
    scaled = (values - values.mean(axis=0)) / values.std()
    rows = {}
    for k in ks:
        niches = site_archetypes(values, checks.whole("k", k, 2, MAX_ARCHETYPES), rng)
        with without_openmp():
            clusters = KMeans(k, n_init=5, random_state=int(rng.integers(1 << 31))).fit(scaled)
        rows[k] = {
            "niches": niches.explained_variance,
            "components": Components.of(values, k - 1).shares.sum(),
            "k-means": 1 - clusters.inertia_ / np.square(scaled).sum(),
        }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("k")


def bootstrap_niches(
    niches: Niches, *, n_resamples: int = 200, confidence: float = 0.95, rng: Seed = None
) -> pd.DataFrame:
    """Percentile intervals for each niche's density of each type, and its `stability`.

    Patients are resampled, or with fewer than five, tiles six radii wide. The intervals show
    sampling error alone: blur and counting noise also bias a niche from its true composition.
    """
    checks.whole("n_resamples", n_resamples, 2)
    tail = (1 - checks.number("confidence", confidence, 0, 1)) / 2
    rng, blocks = np.random.default_rng(rng), _blocks(niches)
    draws = rng.integers(len(blocks), size=(n_resamples, len(blocks)))
    refits = [_refit(niches, blocks, draw, rng) for draw in draws]
    low, high = np.quantile(refits, [tail, 1 - tail], axis=0) * (1 if len(blocks) > 1 else np.nan)
    table = niches.composition.rename_axis(columns="cell_type").stack().reset_index(name="density")
    stability = table["niche"].map(niches.stability)
    return table.assign(ci_low=low.ravel(), ci_high=high.ravel(), stability=stability)


def match_niches(found: Floats, reference: Floats) -> Floats:
    """Reorder rows so that they are closest, one to one, to the reference's."""
    return np.asarray(found[linear_sum_assignment(cdist(reference, found, "sqeuclidean"))[1]])


def _blocks(niches: Niches) -> list[Ints]:
    """Groups of sites that are nearly independent of one another."""
    positions = niches.sites.positions
    keys = [positions["patient"]]
    if keys[0].nunique() < _FEWEST_TO_RESAMPLE:
        corners = positions.groupby("sample")[["x", "y"]].transform("min")
        tiles = (positions[["x", "y"]] - corners) // (_TILE * niches.radius)
        keys = [positions["sample"], tiles["x"], tiles["y"]]
    codes = positions.groupby(keys, sort=False).ngroup().to_numpy()
    return group_rows(codes, codes.max() + 1)


def _refit(niches: Niches, blocks: list[Ints], chosen: Ints, rng: np.random.Generator) -> Floats:
    values = niches.sites.densities.to_numpy()[np.concatenate([blocks[i] for i in chosen])]
    found = site_archetypes(values, len(niches.composition), rng).archetypes
    return match_niches(found, niches.composition.to_numpy())
