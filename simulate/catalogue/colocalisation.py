"""Tissues for the question: is "A" denser around "B" than around the reference cells?"""

import dataclasses
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ...tissue.cells import Cells
from ...tissue.spatial.windows import Rectangle
from ..cohorts import cohort
from ..compartments import shared_vessels, tumour_nests
from ..cores import hot_and_cold_cores, weak_core
from ..grids import attraction_on_grid, deconvolved_spots
from ..planting import plant_attraction
from ..sizes import unequal_sizes
from . import patterns, uneven
from .patterns import Image
from .tissue import Design, Place, Tissue, alike_images

_QUESTION = "colocalisation"
_GRID_PITCH = 20.0
_VESSELS_PER_SQUARE_MICRON = 14 / 500**2


def attract(cells: Cells, design: Design, rng: np.random.Generator) -> Cells:
    """Recruit a share `strength` of A to B."""
    return plant_attraction(cells, "A", "B", strength=design.strength, reach=design.reach, rng=rng)


def _attract_on_grid(cells: Cells, design: Design, rng: np.random.Generator) -> Cells:
    # A shorter reach would hold no node to recruit to.
    return attract(cells, dataclasses.replace(design, reach=max(design.reach, _GRID_PITCH)), rng)


def _patients(
    pattern: Callable[[Image], Cells], design: Design, rng: np.random.Generator, spread: float = 1
) -> Cells:
    """A cohort in which the odds of A and of B together vary up to `spread`-fold."""
    window = Rectangle(0, 0, design.side, design.side)

    def patient(rng: np.random.Generator) -> dict[str, dict[str, float]]:
        weights = design.share * rng.lognormal(0, design.patient_sd, 2)
        if spread > 1:
            weights *= spread ** rng.uniform(-0.5, 0.5)
        weights /= weights.sum() + 1 - 2 * design.share
        return {"shares": dict(zip("AB", weights.tolist(), strict=True))}

    return cohort(
        lambda rng, shares: pattern(Image(window, shares, rng)),
        n_patients=design.n_patients,
        images_per_patient=design.images_per_patient,
        patient=patient,
        rng=rng,
    )


def _vessels(side: float, rng: np.random.Generator) -> Cells:
    n_vessels = max(round(_VESSELS_PER_SQUARE_MICRON * side**2), 1)
    return shared_vessels(n_vessels=n_vessels, side=side, rng=rng)


def _tissue(name: str, description: str, place: Place, null: bool, **rest: Any) -> Tissue:
    null_for = frozenset({_QUESTION} if null else ())
    return Tissue(name, description, _QUESTION, null_for, place, **{"plant": attract, **rest})


def _patterned(
    name: str, description: str, pattern: Callable[[Image], Cells], null: bool = True, **rest: Any
) -> Tissue:
    return _tissue(name, description, partial(_patients, pattern), null, **{"share": 0.1, **rest})


def _simulated(
    name: str, description: str, image: Callable[..., Cells], null: bool = True, **rest: Any
) -> Tissue:
    return _tissue(name, description, partial(alike_images, image), null, **rest)


_ENTRIES = (
    _patterned("random", "uniform cells with random labels", patterns.random_labels),
    _patterned(
        "clustered", "A and B in independent clusters, among uniform cells", patterns.clusters
    ),
    _patterned(
        "outline",
        "random labels in a ragged outline with holes",
        partial(patterns.in_outline, patterns.random_labels),
    ),
    _patterned(
        "clustered outline",
        "independent clusters in a ragged outline with holes",
        partial(patterns.in_outline, patterns.clusters),
    ),
    _patterned(
        "varying density",
        "independent clusters; all cells share a density field",
        patterns.varying_density,
    ),
    _patterned(
        "packed, painted",
        "packed cells with patches of A, and independent patches of B painted on the rest",
        patterns.painted_patches,
    ),
    _patterned(
        "rare types",
        "random labels, with about 30 cells each of A and B",
        patterns.random_labels,
        share=0.01,
    ),
    _tissue(
        "patient differences",
        "random labels; A and B are common together in some patients, and rare in others",
        partial(_patients, patterns.random_labels, spread=12),
        null=True,
        side=400.0,
        share=0.09,
    ),
    _patterned(
        "independent gradients",
        "A and B each follow a gradient of their own, half as wide as the image",
        patterns.independent_gradients,
    ),
    _patterned("wide clusters", "independent clusters, 240 µm across", patterns.wide_clusters),
    _patterned(
        "thin strip",
        "independent clusters in a strip 25 times as long as it is wide",
        patterns.thin_strip,
    ),
    _patterned(
        "Cox patches",
        "independent patches of very unequal density, among cells that keep their distance",
        patterns.patches_among_discs,
    ),
    _simulated(
        "small core",
        "350 cells with random labels",
        partial(weak_core, recruited=0),
        side=250.0,
    ),
    _simulated(
        "hot and cold cores",
        "four separate cores in one image, two rich in A and B; labels are random in each",
        hot_and_cold_cores,
        side=400.0,
    ),
    _simulated(
        "two types",
        "uniform A and B and no other cells, with no window given",
        uneven.two_types,
        side=400.0,
        keywords={"reference": "area"},
    ),
    _simulated(
        "layers",
        "slanting layers of A, and independent ones of B at the same angle",
        partial(uneven.layers, shared=False),
    ),
    _simulated(
        "shared layers",
        "layers with independent odds of A and of B, so that they share some in any one image",
        partial(uneven.layers, shared=True),
        fewest_patients=2,
    ),
    _simulated(
        "folded layers",
        "shared layers, in waves",
        partial(uneven.layers, shared=True, folding=60),
        side=500.0,
        fewest_patients=2,
    ),
    _tissue(
        "unequal images",
        "independent clusters; patients have one to six images, and those with more have more A",
        uneven.unequal_images,
        null=True,
        side=300.0,
    ),
    _tissue(
        "varying signs",
        "B seeks A in some patients and shuns it in others, with a fold of 1 over all",
        uneven.varying_signs,
        null=True,
        side=500.0,
        fewest_patients=2,
    ),
    _patterned(
        "niche",
        "A and B both five times as common in one niche, which the mark 'niche' gives",
        partial(patterns.shared_niche, clustered=False),
        keywords={"within": "niche"},
    ),
    _patterned(
        "clustered niche",
        "independent clusters, both five times as dense in one niche (the mark 'niche')",
        partial(patterns.shared_niche, clustered=True),
        keywords={"within": "niche"},
    ),
    _simulated(
        "tumour nests",
        "A, B and fibroblasts at random in the stroma between nests of tumour",
        tumour_nests,
        side=500.0,
        keywords={"reference": ["fibroblast"]},
    ),
    _simulated(
        "shared vessels",
        "A and B independently cuff the same vessels, whose distance is the mark 'to_vessel'",
        _vessels,
        side=500.0,
        keywords={"adjust": "to_vessel"},
    ),
    _patterned(
        "packed",
        "packed cells, for which patches of A and of B compete",
        patterns.competing_patches,
        null=False,
    ),
    _simulated(
        "unequal sizes",
        "small A and B cells packed at random among larger ones",
        unequal_sizes,
        null=False,
        side=450.0,
    ),
    _simulated(
        "weak core",
        "350 cells, with 3% of A moved to within 15 µm of a B",
        weak_core,
        null=False,
        side=250.0,
    ),
    _simulated(
        "deconvolved spots",
        "five cells at each spot of a 100 µm grid; A and B fill the same spots",
        deconvolved_spots,
        null=False,
        side=1200.0,
    ),
    _simulated(
        "grid",
        "a cell at each node of a 20 µm grid, with 20% of A recruited to the nodes next to B",
        partial(attraction_on_grid, pitch=_GRID_PITCH),
        null=False,
        plant=_attract_on_grid,
    ),
    _patterned(
        "shared clusters",
        "half of A and of B lie in clusters that they share",
        patterns.shared_clusters,
        null=False,
    ),
    _patterned(
        "correlated patches",
        "patches of A and of B whose log densities have a correlation of 0.6",
        patterns.correlated_patches,
        null=False,
    ),
    _patterned(
        "avoidance",
        "independent clusters, less 80% of the A cells within 20 µm of a B",
        patterns.avoidance,
        null=False,
    ),
)
TISSUES = {tissue.name: tissue for tissue in _ENTRIES}
