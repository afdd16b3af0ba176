"""El Marrahi et al. (2023), on the data of Keren et al. (2018) and Wagner et al. (2019)."""

import dataclasses
import functools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from ... import methods, simulate
from ...tissue.cells import Cells
from ...tissue.reading.readers import read_cells
from ..engine import run_study
from ..niche_studies import rare_niche_recovery, rare_niche_tissue
from .figures import Figure

_NICHES = ["TLS", "inflammatory", "cancer", "fibrotic"]
_MARKER_ROWS = ("CD4-T;Lag3", "CD4-T;PD1", "CD8-T;Lag3", "Tregs;FoxP3", "Tregs;Lag3")


class _Keren:
    """The authors' files, and our fit at their sites."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder / "keren"

    def read(self, name: str, **options: Any) -> pd.DataFrame:
        return pd.read_csv(self._folder / name, **options)

    @functools.cached_property
    def cells(self) -> Cells:
        frame = read_cells(self._folder / "cells").to_frame()
        frame["sample"] = frame["sample"].str.extract(r"(\d+)")[0].astype(int)
        return Cells.from_frame(frame, window=(0, 0, 800, 800))

    @functools.cached_property
    def published(self) -> pd.DataFrame:
        table = self.read("archetypes_cellAbundance.csv")
        return table.drop(columns="archetype").set_axis(_NICHES)

    @functools.cached_property
    def fit(self) -> Any:
        sites = self.read("site_centres.csv")
        return methods.fit_niches(self.cells, 4, sites=sites, method="published", rng=0)

    @functools.cached_property
    def scan(self) -> pd.DataFrame:
        return methods.scan_niche_counts(self.fit.sites, [4], rng=0).loc[4]

    @functools.cached_property
    def cosines(self) -> Any:
        return 1 - cdist(self.published, self.fit.composition[self.published.columns], "cosine")

    def site_error(self, weights: bool) -> float:
        ours = self.fit.sites.densities[self.published.columns]
        name = f"{'archetypes' if weights else 'abundance'}_matrix_gaussian.csv"
        theirs = self.read(name).sort_values(["patient_id", "site_id"])
        if weights:
            return _largest(methods.unmix(ours, self.published) - theirs.iloc[:, :4])
        return _largest(ours.to_numpy() - theirs[ours.columns])

    def mixing_agreement(self) -> float:
        found = self.fit.composition.index[self.cosines.argmax(axis=1)]
        niches = self.fit.rename(dict(zip(found, _NICHES, strict=True)))
        scores = methods.mixing_scores(niches, "cancer", _NICHES[:2])
        classes = self.read("patient_class.csv", header=None, index_col=0)[1][scores.index]
        return float(((scores > 0.19) == (classes == 0))[classes < 2].sum())

    def marker_error(self) -> float:
        niches = dataclasses.replace(self.fit, composition=self.published)
        long = self.read("cell_markers.csv.gz").query("marker in ['Lag3', 'PD1', 'FoxP3']")
        wide = long.pivot(index=["patient_id", "label"], columns="marker", values="value")
        ids = self.cells.to_frame()[["sample", "label"]].astype(int)
        markers = wide.reindex(pd.MultiIndex.from_frame(ids))
        weights = methods.niche_weights(self.cells, niches)
        table = methods.niche_phenotypes(self.cells, weights, markers, method="published")
        rho = table.set_index(["cell_type", "marker", "niche"])["rho"].sort_index()
        theirs = self.read("niche_phenotype_correlations.csv", index_col=0).iloc[:, :4]
        ours = [rho[*row.split(";")][_NICHES] for row in _MARKER_ROWS]
        return _largest(np.array(ours) - theirs.loc[list(_MARKER_ROWS)])

    def t_ratio(self) -> float:
        sites = self.fit.sites.densities
        return methods.t_ratio_test(sites, 4, simplex="enclosing", n_resamples=1, rng=0).statistic


def _largest(errors: Any) -> float:
    return float(np.abs(np.asarray(errors)).max())


def _dissected(folder: Path) -> float:
    table = pd.read_csv(folder / "wagner" / "proportions_143.csv", index_col=0)
    return len(methods.dissect(table, "Other", rng=0).proportions)


def _recovery(noise_free: bool) -> float:
    analysis = functools.partial(rare_niche_recovery, noise_free=noise_free, error="published")
    grid = {"prevalence": [0.008], "n_images": [6]}
    study = run_study(rare_niche_tissue, {"": analysis}, grid=grid, replicates=20, progress=False)
    return float(study.summary()["rejection_rate"][0])


def _prevalence() -> float:
    maps = (simulate.niche_map(start_share=0.25, rng=seed) for seed in range(20))
    return float(np.mean([each.prevalence for each in maps]))


def figures(folder: Path) -> Iterator[Figure]:
    """Fits use the authors' own sites."""
    keren, on_keren = _Keren(folder), functools.partial(Figure, needs="keren")
    yield on_keren("Site densities, largest error", 0, 1e-12, lambda: keren.site_error(False))
    yield on_keren("Niche weights, largest error", 0, 0.005, lambda: keren.site_error(True))
    yield on_keren("Variance in three components", 0.82, 0.02, lambda: keren.scan["components"])
    yield on_keren("Variance in four niches", 0.82, 0.02, lambda: keren.scan["niches"])
    yield on_keren("Variance in four clusters", 0.58, 0.03, lambda: keren.scan["k-means"])
    yield on_keren("Least cosine to a niche", 1, 0.03, lambda: keren.cosines.max(axis=1).min())
    yield on_keren("Mixed or not, right of 34", 31, 4, keren.mixing_agreement)
    yield on_keren("Markers' ρ, largest error", 0, 0.02, keren.marker_error)
    yield on_keren(
        "t-ratio",
        1.045,
        0.085,
        keren.t_ratio,
        reason="The authors' code has no t-ratio, so their simplex and sites are unknown. The "
        "tolerance is two standard deviations over draws of sites.",
    )
    yield Figure("Samples after dissection", 128, 0, lambda: _dissected(folder), "wagner")
    yield Figure(
        "Simulated prevalence from a start of 0.25",
        0.304,
        0.052,
        _prevalence,
        reason="The paper's is one map, and a high draw. Ours is the mean of 20.",
    )
    yield Figure("Recovery of a 0.8% niche in six images", 1, 0.2, lambda: _recovery(True))
    yield Figure(
        "The same, from simulated cells",
        1,
        0.2,
        lambda: _recovery(False),
        reason="The paper's sites are exact mixtures, with no counting noise or blur.",
    )
