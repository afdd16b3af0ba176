"""What a single test returns."""

import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any

from ...tissue.arrays import Floats, frozen
from ...tissue.cells import FrozenMapping


@dataclass(frozen=True, eq=False)
class TestResult:
    """The outcome of one test. It prints as a sentence.

    Attributes
    ----------
    statistic, null_distribution
        What the p-value rests on, and its first draws under the null. Those are empty where the
        p-value needs none.
    pvalue, reason
        Where the data allow no valid answer, the p-value is NaN and the reason says why.
    estimate, ci_low, ci_high
        The size of the effect that was tested, and its 95% interval.
    method, alternative, settings
        How the test was made. `settings` has every option that bears on the answer.
    null, finding
        The null hypothesis and the estimate, in words.
    about
        "patients" for a conclusion about patients in general, or "images" for one about the
        data in hand alone.
    n_patients, n_cells, left_out
        How many patients and cells the answer rests on, and the samples that could not
        contribute.
    n_cells_left_out
        The cells of the other samples that lay in niches or fragments with nothing to compare.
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
    ci_low: float = math.nan
    ci_high: float = math.nan
    about: str = ""
    n_patients: int = 0
    n_cells: int = 0
    n_cells_left_out: int = 0
    settings: Mapping[str, Any] = field(default_factory=dict)
    finding: str = field(default="", repr=False)

    def __post_init__(self) -> None:
        frozen(self.null_distribution)
        object.__setattr__(self, "settings", FrozenMapping(self.settings))

    def __str__(self) -> str:
        if math.isnan(self.pvalue):
            return f"There is no answer. {self.reason}"
        finding = self.finding or f"The estimate is {self.estimate:.3g}"
        return f"{finding} (p = {self.pvalue:.2g}, {self.alternative})."
