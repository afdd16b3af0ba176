"""One call of every public function that takes data. The tests and the benchmarks share them."""

import dataclasses
import functools
from collections.abc import Mapping

import numpy as np
import pandas as pd

from ecotone import methods as m
from ecotone import simulate as s
from ecotone import tissue

MARKERS = ["m1", "m2", "m3", "m4"]
NEAR = {"radius": 20}
RINGS = {"radii": [0, 10, 20], "width": 10}
SIGNATURE = {"vessel": "A", "tumour": "B", "macrophage": "C", "mark": "mark", "diameter": 2}


def with_columns(frame, rng):
    """Add to x, y, cell_type and sample every column that the calls need."""
    n, codes = len(frame), pd.factorize(frame["cell_type"])[0]
    markers = {name: rng.lognormal(codes % 4 == place, 0.5) for place, name in enumerate(MARKERS)}
    zones = np.where((frame["x"] // 100 + frame["y"] // 100) % 2, "core", "margin")
    groups = np.array(["p", "q"])[pd.factorize(frame["sample"])[0] % 2]
    return frame.assign(**markers, mark=rng.random(n), zone=zones, group=groups)


class Kit:
    """The cells in one of their forms, and the other inputs, made from the same table."""

    def __init__(self, frame, form=lambda frame: frame, draws=19):
        self.frame, self._form = frame, form
        self.drawn = {"n_resamples": draws, "rng": 0}

    cells = functools.cached_property(lambda k: k._form(k.frame))
    image = functools.cached_property(
        lambda k: k._form(k.frame[k.frame["sample"].isin(k.frame["sample"][:1])])
    )
    own = functools.cached_property(lambda k: tissue.as_cells(k.image))
    table = functools.cached_property(lambda k: k.frame[MARKERS])
    matrix = functools.cached_property(lambda k: k.table.to_numpy())
    labels = functools.cached_property(lambda k: k.frame["cell_type"].to_numpy())
    mark = functools.cached_property(lambda k: k.frame["mark"].to_numpy())
    weights = functools.cached_property(
        lambda k: pd.DataFrame({"in": k.mark, "out": 1 - k.mark}, k.frame.index)
    )
    groups = functools.cached_property(lambda k: k.frame.groupby("sample")["group"].first())
    niches = functools.cached_property(lambda k: m.fit_niches(k.cells, 3, radius=25, rng=0))
    associations = functools.cached_property(lambda k: METHODS["niche_phenotypes"](k))
    outcome = functools.cached_property(lambda k: (k.matrix[:, 0], k.mark < 0.7))
    signature = functools.cached_property(lambda k: m.pcf_signature(k.image, **SIGNATURE))
    annotated = property(lambda k: tissue.to_anndata(k.frame))

    @functools.cached_property
    def classifier(self):
        noise = np.random.default_rng(0).random((4, len(self.signature)))
        return m.signature_classifier(2).fit(self.signature + noise, [0, 0, 1, 1])


def leaves(result, name=""):
    """Each named array in a result."""
    if isinstance(result, tissue.Cells):
        result = result.to_frame()
    elif hasattr(result, "obsm"):
        result = result.obs.assign(x=result.obsm["spatial"][:, 0])
    elif dataclasses.is_dataclass(result):
        result = {f.name: getattr(result, f.name) for f in dataclasses.fields(result)}
    if isinstance(result, Mapping | pd.DataFrame):
        for key, value in result.items():
            yield from leaves(value, key)
    elif isinstance(result, tuple):
        for value in result:
            yield from leaves(value, name)
    elif isinstance(result, np.ndarray | pd.Series | float | int):
        yield name, np.asarray(result)


def assert_alike(found, expected, tolerance=1e-7):
    for (name, one), (_, other) in zip(leaves(found), leaves(expected), strict=True):
        if one.dtype.kind in "fiu":
            np.testing.assert_allclose(one, other, tolerance, tolerance, err_msg=str(name))
        else:
            assert pd.Series(one.ravel()).astype(str).equals(pd.Series(other.ravel()).astype(str))


CORNERS = pd.DataFrame(1 + 4 * np.eye(4)[:3], columns=MARKERS)
METHODS = {
    "analyse": lambda k: m.analyse(k.cells, n_niches=3, **NEAR),
    "bootstrap_niches": lambda k: m.bootstrap_niches(k.niches, **k.drawn),
    "braque_phenotypes": lambda k: m.braque_phenotypes(k.table, rng=0),
    "cell_density": lambda k: m.cell_density(k.cells, "A", bandwidth=30),
    "cohort_test": lambda k: m.cohort_test(k.table, k.frame, "group", patient="sample", rng=0),
    "colocalisation": lambda k: m.colocalisation(k.cells, **NEAR, **k.drawn),
    "colocalisation_test": lambda k: m.colocalisation_test(k.cells, "A", "B", **NEAR, **k.drawn),
    "combat": lambda k: m.combat(k.matrix, k.frame["sample"]),
    "compare_colocalisation": lambda k: m.compare_colocalisation(k.cells, k.groups, **NEAR),
    "compare_contacts": lambda k: m.compare_contacts(k.cells, k.groups, **NEAR),
    "compare_curves": lambda k: m.compare_curves(k.cells, "A", "B", "group", radii=[15, 30], rng=0),
    "compare_groups": lambda k: m.compare_groups(k.table.set_axis(k.frame["sample"]), k.groups),
    "consensus": lambda k: m.consensus(k.cells, m.fisher_neighbourhoods, radii=[20], **k.drawn),
    "contacts": lambda k: m.contacts(k.cells, **NEAR),
    "correlation_map": lambda k: m.correlation_map(k.image, "A", "B", radius=50),
    "cross_k": lambda k: m.cross_k(k.cells, "A", "B", radii=[10, 20, 40]),
    "cross_l": lambda k: m.cross_l(k.cells, "A", "B", radii=[10, 20, 40]),
    "cross_pcf": lambda k: m.cross_pcf(k.cells, "A", "B", **RINGS),
    "dissect": lambda k: m.dissect(k.table, "m1", k=3, rng=0),
    "domain_agreement": lambda k: m.domain_agreement(k.cells, "zone", k.labels, rng=0),
    "envelope_test": lambda k: m.envelope_test(k.cells, "A", "B", radii=[10, 20, 40], **k.drawn),
    "fisher_neighbourhoods": lambda k: m.fisher_neighbourhoods(k.cells, **NEAR, **k.drawn),
    "fit_archetypes": lambda k: m.fit_archetypes(k.matrix, 3, rng=0),
    "fit_enclosing_simplex": lambda k: m.fit_enclosing_simplex(k.matrix, 3, rng=0),
    "fit_niches": lambda k: m.fit_niches(k.cells, 3, radius=25, rng=0),
    "image_features": lambda k: m.image_features(k.cells, **NEAR).values,
    "interface_weights": lambda k: m.interface_weights(k.weights),
    "ligand_receptor": lambda k: m.ligand_receptor(
        k.cells, "A", "B", [("m1", "m2"), ("m3", "m4")], **NEAR, **k.drawn
    ),
    "ligand_receptor_test": lambda k: m.ligand_receptor_test(
        k.cells, "A", "B", "m1", "m2", **NEAR, **k.drawn
    ),
    "lognormal_shrinkage": lambda k: m.lognormal_shrinkage(k.table, rng=0),
    "logrank_test": lambda k: m.logrank_test(*k.outcome, k.labels, **k.drawn),
    "map_cell_types": lambda k: m.map_cell_types(k.table[:50].floordiv(5)),
    "mark_correlation": lambda k: m.mark_correlation(k.cells, "m1", **RINGS),
    "mark_variogram": lambda k: m.mark_variogram(k.cells, "m1", **RINGS),
    "mixing_scores": lambda k: m.mixing_scores(k.niches, "niche 1", "niche 2"),
    "nearest_distances": lambda k: m.nearest_distances(k.cells),
    "neighbour_counts": lambda k: m.neighbour_counts(k.cells, "A", "B", **NEAR),
    "neighbourhood_correlation": lambda k: m.neighbourhood_correlation(
        k.cells, ["A", "B", "C"], **RINGS, n_draws=1000 * k.drawn["n_resamples"] // 10, rng=0
    ),
    "neighbourhood_profiles": lambda k: m.neighbourhood_profiles(k.cells, **NEAR),
    "niche_phenotypes": lambda k: m.niche_phenotypes(k.cells, k.weights, MARKERS, **k.drawn),
    "niche_test": lambda k: m.niche_test(k.cells, 3, radius=25, **k.drawn),
    "niche_weights": lambda k: m.niche_weights(k.cells, k.niches),
    "overlap_neighbourhoods": lambda k: m.overlap_neighbourhoods(k.cells, radius=10, **k.drawn),
    "patient_densities": lambda k: m.patient_densities(k.cells),
    "patient_effects": lambda k: m.patient_effects(k.cells, len),
    "pcf_signature": lambda k: m.pcf_signature(k.image, **SIGNATURE),
    "phenotype_clusters": lambda k: m.phenotype_clusters(k.table, k.weights, rng=0),
    "phenotype_structure": lambda k: m.phenotype_structure(k.associations),
    "profile_niches": lambda k: m.profile_niches(k.cells, **NEAR, n_niches=3, rng=0),
    "project_on_face": lambda k: m.project_on_face(k.niches, ["niche 1", "niche 2"]),
    "rank_markers": lambda k: m.rank_markers(k.table, k.labels),
    "scan_niche_counts": lambda k: m.scan_niche_counts(k.niches.sites, [2, 3], rng=0),
    "scan_radii": lambda k: m.scan_radii(k.cells, [10, 25], rng=0),
    "signature_at": lambda k: m.signature_at(k.classifier, [1.0]),
    "signature_classifier": lambda k: m.signature_classifier(),
    "signature_parts": lambda k: m.signature_parts(k.signature),
    "signature_trajectory": lambda k: m.signature_trajectory(k.classifier, k.image, **SIGNATURE),
    "site_densities": lambda k: m.site_densities(k.cells, radius=25, sites="cells"),
    "spearman": lambda k: m.spearman(k.matrix, k.mark),
    "spatial_test": lambda k: m.spatial_test(
        k.cells, lambda own: own.x @ own.is_type("A"), **k.drawn
    ),
    "strimmer_fdr": lambda k: m.strimmer_fdr(k.mark),
    "summarise_phenotypes": lambda k: m.summarise_phenotypes(k.associations),
    "survival_screen": lambda k: m.survival_screen(k.table[MARKERS[1:]], *k.outcome, **k.drawn),
    "t_ratio_test": lambda k: m.t_ratio_test(k.matrix, 3, n_resamples=9, rng=0),
    "unmix": lambda k: m.unmix(k.matrix, CORNERS.to_numpy()),
    "unmix_bulk": lambda k: m.unmix_bulk(k.table, CORNERS),
    "utag_domains": lambda k: m.utag_domains(k.cells, MARKERS, **NEAR, n_domains=3, rng=0),
    "wpcf": lambda k: m.wpcf(k.cells, "A", "B", "mark", **RINGS, targets=[0.2, 0.5, 0.8]),
    "zone_enrichment": lambda k: m.zone_enrichment(k.cells, "zone", **k.drawn),
}
PLANTED = {"strength": 0.3, "reach": 15, "rng": 0}
SIMULATORS = {
    "add_distance_mark": lambda k: s.add_distance_mark(k.cells, "new", near="A", **PLANTED),
    "add_field_mark": lambda k: s.add_field_mark(k.cells, "new", scale=50, rng=0),
    "add_ligand_receptor": lambda k: s.add_ligand_receptor(
        k.cells, "A", "B", coupling=1, reach=20, rng=0
    ),
    "add_markers": lambda k: s.add_markers(k.cells, 4, rng=0),
    "add_niche_marker": lambda k: s.add_niche_marker(
        k.cells, "new", niche="in", effect=1, weights=k.weights, rng=0
    ),
    "add_staining_gradient": lambda k: s.add_staining_gradient(k.cells, MARKERS, rng=0),
    "add_survival": lambda k: s.add_survival(k.cells, len, log_hazard_ratio=1, rng=0),
    "crop": lambda k: s.crop(k.cells, (0, 0, 100, 100)),
    "from_pilot": lambda k: s.from_pilot(k.cells, "A", "B", **PLANTED),
    "label_by_odds": lambda k: s.label_by_odds(k.cells, {"A": 1, "B": 3}, rng=0),
    "label_randomly": lambda k: s.label_randomly(k.cells, {"A": 0.2}, rng=0),
    "merge_cells": lambda k: s.merge_cells(k.cells, 0.2, reach=8, markers=MARKERS, rng=0),
    "mislabel": lambda k: s.mislabel(k.cells, 0.2, rng=0),
    "pilot_tissue": lambda k: s.pilot_tissue(k.cells, min_cells=1).generate(rng=0),
    "multiply_fold": lambda k: s.multiply_fold(k.cells, "A", "B", 0.5, **NEAR, rng=0),
    "plant_attraction": lambda k: s.plant_attraction(k.cells, "A", "B", **PLANTED),
    "plant_avoidance": lambda k: s.plant_avoidance(k.cells, "A", "B", **PLANTED),
    "sample_fields": lambda k: s.sample_fields(k.cells, 1, size=40, rng=0),
    "spill_over": lambda k: s.spill_over(k.cells, MARKERS, 0.2, reach=10),
    "superpose": lambda k: s.superpose(k.own, k.own),
    "survival_times": lambda k: s.survival_times(k.mark, log_hazard_ratio=1, rng=0),
    "thin": lambda k: s.thin(k.cells, 0.5, rng=0),
    "true_weights": lambda k: s.true_weights(k.own),
    "tumour_outcome": lambda k: s.tumour_outcome(k.own),
}
CONVERTERS = {
    "annotate": lambda k: tissue.annotate(k.annotated, k.weights, "weights"),
    "annotate_neighbours": lambda k: tissue.annotate_neighbours(k.annotated, 20),
    "as_cells": lambda k: tissue.as_cells(k.cells),
    "to_anndata": lambda k: tissue.to_anndata(k.cells, MARKERS),
}
CALLS = METHODS | SIMULATORS | CONVERTERS
