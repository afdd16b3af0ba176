"""Gaussian bumps on a lattice whose step is their standard deviation.

Summed over the lattice, the product of two such bumps is a Gaussian of the distance between
them, √2 times as wide, to within 0.001 of its peak.
"""

import math

from ..arrays import Floats
from ..compiled import inlined

TAPS = 8


@inlined
def bump(place: float, weights: Floats) -> None:
    """exp(−d²/2) at the `TAPS` nodes from `int(place)` on, for a bump centred among them."""
    distance = place - int(place) + (TAPS // 2 - 1)
    # Successive ratios are geometric, so two exponentials do.
    weight, ratio = math.exp(-distance * distance / 2), math.exp(distance - 0.5)
    for tap in range(TAPS):
        weights[tap] = weight
        weight *= ratio
        ratio *= 1 / math.e
