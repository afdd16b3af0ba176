"""Principal components, in which a simplex of k corners has k − 1 dimensions."""

from dataclasses import dataclass

import numpy as np

from ...tissue import checks
from ...tissue.arrays import Floats


@dataclass(frozen=True)
class Components:
    """Centred, unscaled components. `shares` are their parts of the total variance."""

    centre: Floats
    axes: Floats
    shares: Floats

    @classmethod
    def of(cls, points: Floats, n: int) -> "Components":
        """The first n, or as many as there are columns."""
        # One small eigenproblem; scikit-learn's PCA takes longer to check its input.
        centre = points.mean(axis=0)
        variances, vectors = np.linalg.eigh((points - centre).T @ (points - centre))
        axes = vectors.T[::-1][:n]
        signs = np.sign(axes[np.arange(len(axes)), np.abs(axes).argmax(axis=1)])
        return cls(centre, axes * signs[:, None], variances[::-1][:n] / (variances.sum() or 1.0))

    def scores(self, points: Floats) -> Floats:
        """Points in these components."""
        return np.asarray((points - self.centre) @ self.axes.T)

    def restore(self, scores: Floats) -> Floats:
        """Scores as points in the original columns."""
        return np.asarray(self.centre + scores @ self.axes)

    def span(self, dimensions: int) -> bool:
        """Whether the points fill this many dimensions."""
        return len(self.shares) >= dimensions and bool(self.shares[dimensions - 1] > 1e-13)


def simplex_components(points: Floats, k: int) -> Components:
    """The k − 1 components in which a simplex has a volume."""
    components = Components.of(points, k - 1)
    if k < 2 or not components.span(k - 1):
        raise checks.NotApplicableError(
            f"k={k} needs k ≥ 2 and rows that vary in k − 1 dimensions, but they vary in "
            f"{np.count_nonzero(Components.of(points, points.shape[1]).shares > 1e-13)}."
        )
    return components
