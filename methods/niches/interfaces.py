"""What follows from niche weights: interfaces, mixing and the faces of the simplex."""

import itertools
from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from ...tissue import checks
from ..simplex.unmixing import unmix
from .fit import Niches

BETWEEN = " × "


def interface_weights(weights: pd.DataFrame, *, leave_out: Hashable | None = None) -> pd.DataFrame:
    """The product of each two niches' weights: at most ¼, where they meet half and half.

    `leave_out` names a sparse niche whose weight is first shared out among the others, so that
    interfaces depend on the mixture of cells and not on their density.
    """
    weights = pd.DataFrame(weights)
    if leave_out is not None:
        weights = weights.drop(columns=_names("leave_out", leave_out, weights))
        total = weights.sum(axis=1, skipna=False)
        weights = weights.div(total.mask(total < 1e-12, np.inf), axis=0)
    pairs = itertools.combinations(weights.columns, 2)
    products = {f"{a}{BETWEEN}{b}": weights[a].to_numpy() * weights[b].to_numpy() for a, b in pairs}
    return pd.DataFrame(products, weights.index)


def mixing_scores(
    niches: Niches, cancer: Hashable, immune: Hashable | Sequence[Hashable]
) -> pd.Series:
    """For each sample, the share of the immune niches' weight that lies with the cancer niche's.

    It is mean(cancer × immune) / mean(immune) over sites. NIPMAP calls a tumour mixed above 0.19.
    """
    weights, samples = niches.site_weights, niches.sites.positions["sample"]
    tumour = weights[_names("cancer", cancer, weights)].sum(axis=1)
    others = weights[_names("immune", immune, weights)].sum(axis=1)
    total = others.groupby(samples, sort=False).sum()
    mixed = (tumour * others).groupby(samples, sort=False).sum()
    return (mixed / total.where(total > 0)).rename("mixing")


def project_on_face(niches: Niches, face: Sequence[Hashable]) -> pd.DataFrame:
    """Each site's nearest point on the face that some niches span: its weights and `distance`."""
    corners = niches.composition.loc[_names("face", face, niches.site_weights)]
    values = niches.sites.densities
    weights = unmix(values, corners)
    distance = np.linalg.norm(values.to_numpy() - weights @ corners.to_numpy(), axis=1)
    return pd.DataFrame(weights, values.index, corners.index).assign(distance=distance)


def _names(argument: str, given: object, weights: pd.DataFrame) -> list[Hashable]:
    names = checks.several(given)
    for name in names:
        checks.one_of(argument, name, weights.columns)
    return names
