"""Measures of a pilot's patients at a few shifts of their fold, and interpolated between them.

Measuring images is what a simulated study spends its time on. Each is measured once for each rung,
and a simulated cohort is then only a choice of rows.
"""

from collections.abc import Callable

import numpy as np

from ...tissue.arrays import Floats, Ints

_STEP = 0.5  # in log₂ of the fold
_MOST_RUNGS = 14  # each way
_LEAST_PROGRESS = 0.01


class Ladder:
    """`rung(shift)` gives named measures, with a row for each unit. Rungs are made as needed."""

    def __init__(self, rung: Callable[[float], dict[str, Floats]]) -> None:
        self._rung = rung
        self._lowest = 0
        self.own = rung(0.0)
        self.measures = {name: values[None] for name, values in self.own.items()}

    @property
    def shifts(self) -> Floats:
        """Each rung's."""
        return _STEP * (self._lowest + np.arange(len(self.measures["top"]), dtype=float))

    def cover(self, low: float, high: float) -> None:
        """Add rungs until they span these shifts, as far as any may go."""
        while self.shifts[0] > max(low, -_STEP * _MOST_RUNGS):
            self._add(-1)
        while self.shifts[-1] < min(high, _STEP * _MOST_RUNGS):
            self._add(1)

    def shift_for(self, effect: float, curve: Callable[[dict[str, Floats]], Floats]) -> float:
        """The shift at which a `curve`, which has a value for each rung, reaches `effect`."""
        while not (values := curve(self.measures))[0] - 1e-9 <= effect <= values[-1] + 1e-9:
            end = -1 if effect > values[-1] else 0
            side = 1 if end else -1
            stalled = (
                len(values) > 2 and abs(values[end] - values[end - 2 * side]) < _LEAST_PROGRESS
            )
            if stalled or abs(self.shifts[end]) >= _STEP * _MOST_RUNGS:
                raise ValueError(
                    f"A fold of {2**effect:.3g} is out of this tissue's reach. Moving its labels "
                    f"gives no {'more' if end else 'less'} than {2 ** values[end]:.3g}."
                )
            self._add(side)
        return self.nearest_shift(effect, values)

    def nearest_shift(self, effect: float, values: Floats) -> float:
        """The same among the rungs so far, from the curve's `values` there."""
        return float(np.interp(effect, np.maximum.accumulate(values), self.shifts))

    def at(self, shift: float) -> dict[str, Floats]:
        """Each unit's measures."""
        place = float(np.interp(shift, self.shifts, np.arange(len(self.shifts))))
        below, above = int(np.floor(place)), int(np.ceil(place))
        return {
            name: values[below] + (place - below) * (values[above] - values[below])
            for name, values in self.measures.items()
        }

    def _add(self, side: int) -> None:
        new = self._rung(self.shifts[-1 if side > 0 else 0] + side * _STEP)
        self._lowest -= side < 0
        self.measures = {
            name: np.concatenate([values, new[name][None]][::side])
            for name, values in self.measures.items()
        }


def any_of(starts: Ints, patients: Ints, rng: np.random.Generator) -> Ints:
    """One of each patient's units, which run from their start to the next patient's."""
    return np.asarray(starts[patients] + rng.integers(np.diff(starts)[patients]))
