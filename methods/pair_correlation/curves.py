"""A summary function of distance, pooled over samples."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from ...tissue import checks
from ...tissue.arrays import Floats, Seed, frozen

_BOOTSTRAP_AT_ONCE = 1 << 22


@dataclass(frozen=True, eq=False)
class Curve:
    """`values` has an axis for the radii, and one for each mark's `targets`.

    It is the sum of the patients' `numerators` over the sum of their `denominators` (the first
    axis of each), and NaN where there is nothing to measure. `correction` is for the edges.
    """

    name: str
    radii: Floats
    numerators: Floats = field(repr=False)
    denominators: Floats = field(repr=False)
    width: float | None = None
    targets: tuple[Floats, ...] = ()
    correction: str = "area"
    values: Floats = field(init=False)

    def __post_init__(self) -> None:
        values = self.ratio(self.numerators.sum(axis=0), self.denominators.sum(axis=0))
        object.__setattr__(self, "values", frozen(values))

    def band(
        self, *, confidence: float = 0.95, n_resamples: int = 999, rng: Seed = None
    ) -> tuple[Floats, Floats]:
        """Pointwise percentile bands from resampling patients. With under ten they are too narrow.

        They are not a test: for that, use `envelope_test`.
        """
        tail, n = (1 - checks.number("confidence", confidence, 0, 1)) / 2, len(self.numerators)
        if n < 2:
            raise ValueError(
                "A band resamples patients, and this curve has one. Use envelope_test."
            )
        size = checks.whole("n_resamples", n_resamples, 2, 100_000)
        counts = np.random.default_rng(rng).multinomial(n, np.full(n, 1 / n), size)
        tops, bottoms = (
            a.reshape(n, -1) for a in np.broadcast_arrays(self.numerators, self.denominators)
        )
        band, step = np.empty((2, tops.shape[1])), max(1, _BOOTSTRAP_AT_ONCE // size)
        for part in (slice(i, i + step) for i in range(0, tops.shape[1], step)):
            draws = self.ratio(counts @ tops[:, part], counts @ bottoms[:, part])
            band[:, part] = pd.DataFrame(draws).quantile([tail, 1 - tail])
        return band[0].reshape(self.values.shape), band[1].reshape(self.values.shape)

    def to_frame(self) -> pd.DataFrame:
        """A tidy table of radius, any targets and value."""
        names = ["radius", *["centre_target", "target"][2 - len(self.targets) :]]
        index = pd.MultiIndex.from_product([self.radii, *self.targets], names=names)
        return pd.DataFrame({"value": self.values.ravel()}, index).reset_index()

    def ratio(self, top: Floats, bottom: Floats) -> Floats:
        """The function's values for these sums."""
        ratio = top / np.where(bottom > 0, bottom, np.nan)
        return np.asarray(np.sqrt(np.maximum(ratio, 0) / np.pi) if self.name == "L" else ratio)


def pool(parts: Iterable[tuple[int, Floats, Floats | float]]) -> tuple[Floats, Floats]:
    """Sum each patient's (patient, numerator, denominator); leave out those with nothing."""
    tops: dict[int, Floats] = {}
    bottoms: dict[int, Floats] = {}
    for patient, top, bottom in parts:
        tops[patient] = tops.get(patient, 0) + top
        bottoms[patient] = bottoms.get(patient, 0) + np.array(bottom, float, ndmin=top.ndim)
    kept = [patient for patient in tops if bottoms[patient].any()] or list(tops)[:1]
    return np.array([tops[p] for p in kept]), np.array([bottoms[p] for p in kept])
