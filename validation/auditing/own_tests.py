"""Each of ecotone's tests, in the form that an audit calls."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ... import methods
from ...tissue.cells import Cells
from ...tissue.spatial.neighbours import count_neighbours, index_points
from ..outcomes import table_row
from .scenarios import Rng

DRAWS = 199
_A_AND_B = {"a": "A", "b": "B"}
# Fisher's table leaves its centres out. Where B is painted on the cells that are not A, its null
# is therefore B around A.
_AROUND_A = {"a": "B", "b": "A"}
_GENES = "ligand", "receptor"


@dataclass(frozen=True)
class Entry:
    """A public `function` under audit. Any but a default has a null that it was `designed_for`."""

    function: str
    kind: str
    test: Callable[..., Any]
    variant: str = ""
    designed_for: str = ""

    @property
    def name(self) -> str:
        return f"{self.function} ({self.variant})" if self.variant else self.function


def _pair(cells: Cells, rng: Rng, radius: float = 20, **method: Any) -> Any:
    return methods.colocalisation_test(
        cells, "A", "B", radius=radius, n_resamples=DRAWS, rng=rng, **method
    )


def _table(name: str, cells: Cells, rng: Rng, radius: float = 20, **method: Any) -> Any:
    table = getattr(methods, name)(
        cells, radius=radius, n_resamples=DRAWS, fdr=1, rng=rng, **method
    )
    return table_row(table, _AROUND_A if name == "fisher_neighbourhoods" else _A_AND_B)


def _consensus(cells: Cells, rng: Rng, radii: Sequence[float] = (15, 25), **method: Any) -> Any:
    test = methods.fisher_neighbourhoods
    table = methods.consensus(cells, test, radii=radii, n_resamples=DRAWS, fdr=1, rng=rng, **method)
    return table_row(table, _AROUND_A)


def _zones(cells: Cells, rng: Rng, **method: Any) -> Any:
    table = methods.zone_enrichment(cells, "zone", n_resamples=DRAWS, fdr=1, rng=rng, **method)
    return table_row(table, {"zone": "core", "cell_type": "A"})


def reach_contrast(image: Cells, radius: float) -> float:
    """A statistic for `spatial_test`: how much more often a B than another cell has an A near."""
    is_a = image.is_type("A")
    is_b = image.is_type("B")[~is_a]
    if is_b.all() or not is_b.any():
        return np.nan
    index = index_points(image.x[is_a], image.y[is_a], radius)
    near = count_neighbours(index, image.x[~is_a], image.y[~is_a], radius) > 0
    return float(near[is_b].mean() - near[~is_b].mean())


def _own_statistic(cells: Cells, rng: Rng, radius: float = 20) -> Any:
    statistic = functools.partial(reach_contrast, radius=radius)
    return methods.spatial_test(cells, statistic, n_resamples=DRAWS // 2, rng=rng)


def _envelope(cells: Cells, rng: Rng, radii: Sequence[float] = (10, 20, 35), **method: Any) -> Any:
    return methods.envelope_test(cells, "A", "B", radii=radii, n_resamples=DRAWS, rng=rng, **method)


def _surface(cells: Cells, rng: Rng, radii: Sequence[float] = (0, 15, 30), **method: Any) -> Any:
    targets = np.linspace(0.1, 0.9, 5)
    return _envelope(cells, rng, radii, statistic="wpcf", mark="mark", targets=targets, **method)


def _phenotypes(cells: Cells, rng: Rng, bandwidth: float = 15, **method: Any) -> Any:
    """The niche's weight is the density of A, scaled so that B cells reach 1."""
    density = methods.cell_density(cells, "A", bandwidth=bandwidth, exact=True, rescale=False)
    weight = density / density[cells.is_type("B")].max()
    table = methods.niche_phenotypes(
        cells, weight, "mark", cell_types=["B"], n_resamples=DRAWS, fdr=1, rng=rng, **method
    )
    return table_row(table, {})


def _signal(cells: Cells, rng: Rng, radius: float = 20, **method: Any) -> Any:
    return methods.ligand_receptor_test(
        cells, "A", "B", *_GENES, radius=radius, n_resamples=DRAWS, rng=rng, **method
    )


def _signals(cells: Cells, rng: Rng, radius: float = 20) -> Any:
    table = methods.ligand_receptor(
        cells, "A", "B", [_GENES], radius=radius, n_resamples=DRAWS, fdr=1, rng=rng
    )
    return table_row(table, {})


def _niches(cells: Cells, rng: Rng, radius: float = 25) -> Any:
    return methods.niche_test(cells, 3, radius=radius, n_resamples=DRAWS // 2, rng=rng)


def _site_shuffle(cells: Cells, rng: Rng, radius: float = 25) -> Any:
    sites = methods.site_densities(cells, radius=radius, rng=rng).densities
    return methods.t_ratio_test(sites, 3, method="published", n_resamples=39, rng=rng)


def _compare(name: str, cells: Cells, rng: Rng, radius: float = 20, **method: Any) -> Any:
    table = getattr(methods, name)(cells, cells.truth["groups"], radius=radius, **method)
    return table_row(table, _A_AND_B)


def _compare_effects(cells: Cells, rng: Rng, radius: float = 20) -> Any:
    """Each patient's effect is their cross K."""

    def effect(own: Cells) -> float:
        if not (own.is_type("A").any() and own.is_type("B").any()):
            return np.nan
        return float(methods.cross_k(own, "A", "B", radii=[radius]).values[0])

    effects = methods.patient_effects(cells, effect)
    return table_row(methods.compare_groups(effects, cells.truth["groups"]), {})


def _model(formula: str, term: str | None, cells: Cells, rng: Rng, radius: float = 20) -> Any:
    features = methods.image_features(cells, radius=radius)
    fold = features.select(features.names["feature"].eq("A around B").to_numpy())
    return table_row(methods.cohort_test(fold, None, formula, term=term, rng=rng), {})


def _curves(cells: Cells, rng: Rng, radii: Sequence[float] = (10, 20, 35)) -> Any:
    groups = pd.Series(cells.truth["groups"]).rename_axis("patient").to_frame("group")
    return methods.compare_curves(cells, "A", "B", "group", radii=radii, design=groups, rng=rng)


def _logrank(cells: Cells, rng: Rng, **method: Any) -> Any:
    table = cells.truth["survival"]
    high = table["feature"] > table["feature"].median()
    return methods.logrank_test(
        table["time"], table["event"], high, n_resamples=999, rng=rng, **method
    )


def _screen(cells: Cells, rng: Rng, **options: Any) -> Any:
    table, densities = cells.truth["survival"], methods.patient_densities(cells)[["A"]]
    found = methods.survival_screen(
        densities, table["time"], table["event"], n_resamples=999, rng=rng, **options
    )
    return table_row(found, {})


def _spearman(table: pd.DataFrame, rng: Rng) -> Any:
    return methods.spearman(table["A"], table["B"])


def _t_ratio(table: pd.DataFrame, rng: Rng, **method: Any) -> Any:
    return methods.t_ratio_test(table, 3, n_resamples=39, rng=rng, **method)


def _entries(
    kind: str, function: str, test: Callable[..., Any], **designed_for: str
) -> list[Entry]:
    """The default, then each other method with the null that it was designed for."""
    return [Entry(function, kind, test)] + [
        Entry(function, kind, functools.partial(test, method=method), method, null)
        for method, null in designed_for.items()
    ]


_RANDOM = "random labels"
_pairs = functools.partial(_entries, "colocalisation")
_marks = functools.partial(_entries, "mark association")
_groups = functools.partial(_entries, "group comparison")
ENTRIES = [
    *_pairs(
        "colocalisation_test", _pair, published=_RANDOM, labels=_RANDOM, torus="self-clustering"
    ),
    *_pairs("colocalisation", functools.partial(_table, "colocalisation")),
    *_pairs(
        "fisher_neighbourhoods",
        functools.partial(_table, "fisher_neighbourhoods"),
        published=_RANDOM,
    ),
    *_pairs(
        "overlap_neighbourhoods",
        functools.partial(_table, "overlap_neighbourhoods", radius=10),
        published=_RANDOM,
    ),
    *_pairs("consensus", _consensus, published=_RANDOM),
    *_entries("zones", "zone_enrichment", _zones, published=_RANDOM),
    *_pairs("spatial_test", _own_statistic),
    *_pairs("envelope_test", _envelope, labels=_RANDOM),
    *_marks("envelope_test", _surface, labels=_RANDOM),
    *_marks("niche_phenotypes", _phenotypes, published=_RANDOM),
    *_entries("ligand-receptor", "ligand_receptor_test", _signal, published=_RANDOM),
    *_entries("ligand-receptor", "ligand_receptor", _signals),
    *_entries("niche structure", "niche_test", _niches),
    Entry("t_ratio_test", "niche structure", _site_shuffle, "published, on sites", _RANDOM),
    *_groups("compare_colocalisation", functools.partial(_compare, "compare_colocalisation")),
    *_groups("compare_contacts", functools.partial(_compare, "compare_contacts")),
    *_groups("compare_groups", _compare_effects),
    *_groups("compare_curves", _curves),
    *(
        Entry("cohort_test", kind, functools.partial(_model, formula, term))
        for kind, formula, term in (
            ("paired change", "timepoint", None),
            ("several groups", "group", None),
            ("change between arms", "timepoint * group", "timepoint:group"),
            ("continuous outcome", "outcome", None),
        )
    ),
    *_entries("survival", "logrank_test", _logrank, published="40 patients"),
    *_entries("survival", "survival_screen", _screen, published="40 patients"),
    *(
        Entry("survival_screen", "survival", functools.partial(_screen, split=split), split)
        for split in ("continuous", "best")
    ),
    *_entries("independent rows", "spearman", _spearman),
    *_entries("independent rows", "t_ratio_test", _t_ratio, published="normal"),
]
