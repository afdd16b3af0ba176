"""What `size_study` returns, and how it reads."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ...tissue import checks
from .curves import MOST_PATIENTS
from .pilot import PilotModel

_TESTS = {
    "colocalisation": "a test of colocalisation by shifts (colocalisation_test)",
    "groups": "a studentised comparison of patients' folds (compare_colocalisation)",
    "paired": "a studentised comparison within patients (cohort_test)",
    "survival": "Cox's model (survival_screen)",
}
_NO_EFFECT = 0.01  # in log₂


@dataclass(frozen=True, eq=False)
class SizeStudy:
    """The results of `size_study`.

    Attributes
    ----------
    table
        `fold`, `n_patients`, `power`, `power_low`, `power_high` and `power_average`.
    sizes
        If no size was given, a row for each `fold`: the `n_patients` that reach the power, between
        `n_low` and `n_high`, and `n_assured`, which reaches it on average over that doubt. Infinity
        is a size beyond 1,024, or for a limit, beyond eight times `n_patients`.
    own_fold
        The pilot's own effect and its 95% interval, if it shows one.
    settings
        The arguments.
    model
        It generates the cohorts.
    shifts
        For each fold, what was added to each simulated patient's log₂ fold.
    """

    table: pd.DataFrame
    sizes: pd.DataFrame
    own_fold: tuple[float, float, float] | None
    settings: dict[str, Any]
    model: PilotModel = field(repr=False)
    shifts: dict[float, float] = field(repr=False)

    def answer(self) -> str:
        """The pilot's effect, and each fold's size or power, in sentences."""
        sentences = [self._own()]
        for _, row in (self.table if self.sizes.empty else self.sizes).iterrows():
            sentences.append(self._power(row) if self.sizes.empty else self._size(row))
        if self.settings["unpaired"]:
            sentences.append(
                "The pilot has too few repeated images to show what pairing gains, so no gain is "
                "assumed."
            )
        return " ".join(filter(None, sentences))

    def protocol(self) -> str:
        """A paragraph for a protocol, about the first fold."""
        s, cells = self.settings, self.model.cells
        first = (self.table if self.sizes.empty else self.sizes).iloc[0]
        compared = {None: "other cells", "others": "other cells", "area": "the tissue's area"}
        reference = s["reference"]
        against = _names(reference) if isinstance(reference, list | tuple) else compared[reference]
        tested = (
            f"{'two' if s['alternative'] == 'two-sided' else 'one'}-sided at α = {s['alpha']:g}"
        )
        divided = f", divided among {s['n_tests']:,} tests" if s["n_tests"] > 1 else ""
        sentences = [
            f"The endpoint is the fold of {self.pair}: its density within "
            f"{self._length('radius')}, against that around {against}.",
            f"It will be analysed with the patient as the unit, by {_TESTS[s['question']]} in "
            f"ecotone, {tested}{divided}.",
            f"Power was simulated {s['replicates']:,} times from a pilot of "
            f"{len(cells.samples_by_patient):,} patients, who were resampled and kept their own "
            "tissue and their own deviation from the cohort's effect.",
        ]
        if s["images_per_patient"] or s["field"]:
            size = f" of {self._length('field')}" if s["field"] else ""
            sentences.append(
                f"Each sample has {s['images_per_patient'] or 'all its'} images{size}."
            )
        if s["question"] == "survival":
            sentences.append(f"Survival is exponential, with {s['censored']:.0%} censored.")
        if s["dropout"]:
            sentences.append(
                f"The numbers are those enrolled, of whom {s['dropout']:.0%} are lost."
            )
        result = self._power(first) if self.sizes.empty else self._size(first)
        return " ".join([*sentences, self._own(), result]).replace("  ", " ")

    def __str__(self) -> str:
        return f"{self.table.to_string(index=False, float_format='%.3g')}\n{self.answer()}"

    @property
    def pair(self) -> str:
        """The two types, in words."""
        return f"{_names(self.settings['a'])} around {_names(self.settings['b'])}"

    @property
    def effect_name(self) -> str:
        """What a fold is, for this question."""
        names = {"colocalisation": "fold", "survival": "hazard ratio"}
        return names.get(self.settings["question"], "ratio of folds")

    def _length(self, name: str) -> str:
        unit = self.model.cells.unit
        return f"{self.settings[name]:g} {unit if unit in ('µm', 'px') else 'units'}"

    def _patients(self, n: float) -> str:
        return f"{n:,.0f} patients" + (
            " in each arm" if self.settings["question"] == "groups" else ""
        )

    def _own(self) -> str:
        if self.own_fold is None:
            return ""
        groups = " to ".join(map(str, self.settings["groups"]))
        of = f"{self.pair}, {groups}," if groups else self.pair
        fold, low, high = self.own_fold
        return (
            f"In the pilot, the {self.effect_name} of {of} is {fold:.3g} "
            f"(95% interval {low:.3g} to {high:.3g})."
        )

    def _power(self, row: Any) -> str:
        return (
            f"For a {self.effect_name} of {row['fold']:.3g}, the power with "
            f"{self._patients(row['n_patients'])} is {row['power']:.0%} "
            f"(90% interval {row['power_low']:.0%} to {row['power_high']:.0%})."
        )

    def _size(self, row: Any) -> str:
        start = f"For a {self.effect_name} of {row['fold']:.3g}"
        target = f"{self.settings['power']:.0%} power"
        if np.isinf(row["n_patients"]):
            most = self._patients(MOST_PATIENTS)
            return f"{start}, not even {most} give {target}: {self._why(row)}."
        high = "many more" if np.isinf(row["n_high"]) else f"{row['n_high']:,.0f}"
        sentence = (
            f"{start}, {self._patients(row['n_patients'])} give {target} (90% interval "
            f"{row['n_low']:,.0f} to {high})"
        )
        if np.isinf(row["n_assured"]):
            return f"{sentence}, but the pilot is too small to be sure of any size."
        return f"{sentence}; {row['n_assured']:,.0f} give it on average over the pilot's doubt."

    def _why(self, row: Any) -> str:
        effect = np.log2(row["fold"])
        side = {"two-sided": 0, "greater": 1, "less": -1}[self.settings["alternative"]]
        if abs(effect) < _NO_EFFECT:
            return "that is no effect"
        if side * effect < 0:
            return "the test looks only to the other side"
        answered = self.model.own_result.n_patients / len(self.model.choices)
        if answered < 0.5:
            return f"only {answered:.0%} of patients have both types"
        return "the effect is small beside the differences between patients"


def _names(types: Any) -> str:
    return " or ".join(map(str, checks.several(types)))
