"""What a single test returns."""

from collections.abc import Hashable
from dataclasses import dataclass, field

from ...tissue.arrays import Floats, frozen


@dataclass(frozen=True, eq=False)
class TestResult:
    """The outcome of one test.

    `estimate` is an effect size, and `null` the null hypothesis in words. `null_distribution` is
    empty where the p-value needs no draws. Where the data allow no valid answer, `pvalue` is NaN
    and `reason` says why. `left_out` names the samples that could not contribute.
    """

    __test__ = False  # or pytest would collect it from users' test modules

    statistic: float
    pvalue: float
    estimate: float
    null_distribution: Floats = field(repr=False)
    method: str
    null: str
    alternative: str = "greater"
    reason: str = ""
    left_out: tuple[Hashable, ...] = ()

    def __post_init__(self) -> None:
        frozen(self.null_distribution)
