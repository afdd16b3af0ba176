"""The PCF signature of a snapshot of the tumour model, and its classifier."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from ...tissue import checks
from ...tissue.arrays import Floats
from ...tissue.convert import CellsLike, in_a_plane
from .pcf import cross_pcf, wpcf

RADII = np.arange(191) / 10
TARGETS = np.arange(101) / 100
_SURFACE = len(RADII) * len(TARGETS)
LENGTH = 2 * _SURFACE + len(RADII)


def pcf_signature(
    cells: CellsLike,
    *,
    vessel: Hashable = "Vessel",
    tumour: Hashable = "Tumour",
    macrophage: Hashable = "Macrophage",
    mark: str = "phenotype",
    diameter: float = 1.0,
) -> Floats:
    """One image's 38,773 numbers: the wPCFs of macrophages around vessels and around tumour cells,
    then the cross-PCF of tumour cells around vessels.

    Radii run from 0 to 19 cell `diameter`s, in annuli one wide, and vary slowest; targets run
    from 0 to 1. Whatever cannot be measured, for want of a type or a phenotype, is 1.
    """
    cells, unit = in_a_plane(cells), checks.positive("diameter", diameter)
    if len(cells.samples) != 1:
        raise ValueError("A signature is of one image. Take one with cells.image(sample).")
    checks.one_of("vessel", vessel, cells.types)
    signature = np.ones(LENGTH)
    rings: dict[str, Any] = {"radii": RADII * unit, "width": unit}
    around_vessels, around_tumour, between = signature_parts(signature).values()
    for part, centres in ((around_vessels, vessel), (around_tumour, tumour)):
        if centres in cells.types and macrophage in cells.types:
            part[:] = wpcf(cells, centres, macrophage, mark, targets=TARGETS, **rings).values
    if tumour in cells.types:
        between[:] = cross_pcf(cells, vessel, tumour, **rings).values
    signature[np.isnan(signature)] = 1
    return signature


def signature_parts(signature: Floats) -> dict[str, Floats]:
    """Views of a signature's two surfaces (radii × targets) and its curve."""
    if np.shape(signature) != (LENGTH,):
        raise ValueError(f"A signature has {LENGTH:,} values, not shape {np.shape(signature)}.")
    surfaces = signature[: 2 * _SURFACE].reshape(2, len(RADII), len(TARGETS))
    return {
        "macrophages around vessels": surfaces[0],
        "macrophages around tumour": surfaces[1],
        "tumour around vessels": signature[2 * _SURFACE :],
    }


def signature_classifier(n_components: int = 100) -> Any:
    """An unfitted scikit-learn pipeline: centred PCA, then an RBF support vector machine.

    Fit it to signatures (rows) and outcomes. It needs at least `n_components` of them.
    """
    from sklearn.decomposition import PCA
    from sklearn.pipeline import Pipeline
    from sklearn.svm import SVC

    components = PCA(checks.whole("n_components", n_components), random_state=0)
    return Pipeline([("pca", components), ("svm", SVC(C=1, gamma="scale"))])


def signature_at(classifier: Any, scores: Any) -> Floats:
    """The inverse projection: the signature at a point in a classifier's first components."""
    given, pca = checks.numbers("scores", scores, (1,)), classifier["pca"]
    checks.whole("The number of scores", len(given), 0, pca.n_components_)
    return np.asarray(
        pca.inverse_transform(np.pad(given, (0, pca.n_components_ - len(given)))[None])[0]
    )


def signature_trajectory(classifier: Any, snapshots: CellsLike, **options: Any) -> pd.DataFrame:
    """For each sample, such as a run's times: its predicted outcome, and its scores PC1, PC2, …"""
    cells = in_a_plane(snapshots)
    signatures = np.array([pcf_signature(cells.image(name), **options) for name in cells.samples])
    scores = pd.DataFrame(
        classifier["pca"].transform(signatures), pd.Index(cells.samples, name="sample")
    )
    scores.columns = [f"PC{number + 1}" for number in scores.columns]
    scores.insert(0, "outcome", classifier.predict(signatures))
    return scores
