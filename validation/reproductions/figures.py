"""One published number, and how to compute ours."""

import math
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Figure:
    """`needs` names a folder of data. `reason` is why ours is known to differ, or, where there is
    no `ours`, why it is not checked."""

    name: str
    published: float = math.nan
    tolerance: float = math.nan
    ours: Callable[[], float] | None = None
    needs: str = ""
    reason: str = ""
