"""Does a type gather around itself? Its pairs are set against random labels, from moments."""

import numpy as np

from ...tissue.arrays import Bools, Floats, Ints
from ..inference.counts import count_skewness, cumulant_tails
from ..inference.families import Family
from ..inference.findings import weigh
from ..inference.options import Options
from ..inference.resampling import Evidence
from ..nulls.pieces import Piece, image_counts, patient_sums
from .contrasts import Contrast
from .pair_counts import CLOSED_FORKS, count_pairs

_LEAST_SKEWNESS = 0.01


def label_cumulants(pieces: list[Piece], radius: float, types: Ints, reference: Bools) -> Floats:
    """Each type's own pairs (4, pieces, types), with labels shuffled among it and the reference."""
    found = []
    for own in types[:, None]:
        members = reference | (np.arange(len(reference)) == own)
        parts = [piece.subset(members[piece.type_codes]) for piece in pieces]
        with np.errstate(invalid="ignore"):  # a piece may have none of these cells
            found.append(np.nan_to_num(count_pairs(parts, radius).cumulants(own, own)))
    return np.concatenate(found, axis=-1)


def area_cumulants(found: Contrast) -> Floats:
    """The same if the type's cells were strewn at random over the area."""
    triangles = CLOSED_FORKS * found.expected**2 / np.maximum(found.n_centres, 1)
    return np.stack([found.observed / 2, found.expected / 2, found.expected / 2, triangles])


def self_evidence(
    pieces: list[Piece], cumulants: Floats, found: Contrast, options: Options
) -> Evidence:
    """A patient counts as their average image, so a repeated image adds no evidence."""
    usable = found.n_centres > 0
    n_images = image_counts(pieces, usable)
    own = np.stack([patient_sums(pieces, each * usable) / n_images for each in cumulants])
    if options.about != "patients":
        count, mean, variance, _ = pooled = own.sum(axis=1)
        z = (count - mean) / np.sqrt(np.where(variance > 0, variance, np.nan))
        return Evidence(z[:, None, None], cumulant_tails(pooled)[..., None])
    count, mean, variance, _ = own
    skewness = np.nan_to_num(count_skewness(own))

    def sample(patient: int, tests: Ints, n: int, seed: int) -> Floats:
        """Poisson counts, moved and scaled to have the first three moments of the pairs."""
        skew = skewness[patient, tests, None]
        rate = np.maximum(np.abs(skew), _LEAST_SKEWNESS) ** -2
        counts = np.random.default_rng(seed).poisson(rate, (len(tests), n))
        moments = np.zeros((4, len(tests), 1 + n))
        moments[1] = variance[patient, tests, None]
        moments[0, :, 0] = (count - mean)[patient, tests]
        moments[0, :, 1:] = np.copysign(np.sqrt(moments[1, :, :1] / rate), skew) * (counts - rate)
        return moments

    weights = found.family.weights * n_images
    return weigh(Family(sample, [], weights, found.family.reliability), options)
