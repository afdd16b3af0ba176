"""Patterns whose cells keep their distance."""

import math
from collections.abc import Hashable

import numpy as np

from ..tissue import checks
from ..tissue.arrays import Floats, Seed
from ..tissue.cells import Cells
from ..tissue.compiled import kernel
from ..tissue.spatial.windows import Window, WindowLike, as_window
from .points import BACKGROUND, DEFAULT_WINDOW, box_area, check_size, grown, image_in

# Random packing jams when discs cover 0.547 of the plane, and slows without limit before that.
MAX_COVERAGE = 0.5


def packed(
    intensity: float,
    *,
    diameter: float,
    window: WindowLike = DEFAULT_WINDOW,
    cell_type: Hashable = BACKGROUND,
    rng: Seed = None,
) -> Cells:
    """Discs dropped one by one where they overlap no other. They can cover half of the window."""
    intensity = checks.number("intensity", intensity, 0)
    diameter = checks.positive("diameter", diameter)
    coverage = intensity * math.pi * diameter**2 / 4
    if coverage > MAX_COVERAGE:
        raise ValueError(
            f"intensity={intensity:g} and diameter={diameter:g} would cover {coverage:.0%} of the "
            f"window, and random packing stops at {MAX_COVERAGE:.0%}. Lower one, or use lattice()."
        )
    region = as_window(window)
    x, y = _birth_and_death(region, intensity, diameter, 0.0, None, rng)
    truth = {"name": "packed", "intensity": intensity, "diameter": diameter}
    return image_in(region, x, y, (cell_type,), truth)


def strauss(
    activity: float,
    *,
    gamma: float,
    reach: float,
    sweeps: int = 100,
    window: WindowLike = DEFAULT_WINDOW,
    cell_type: Hashable = BACKGROUND,
    rng: Seed = None,
) -> Cells:
    """Strauss repulsion: each pair closer than `reach` multiplies the probability by `gamma`.

    `gamma=1` is a Poisson pattern of intensity `activity`, and `gamma=0` a hard core. The
    Metropolis–Hastings chain makes `sweeps` proposals for each cell of that Poisson pattern.
    """
    activity, reach = checks.number("activity", activity, 0), checks.positive("reach", reach)
    gamma, region = checks.number("gamma", gamma, 0, 1), as_window(window)
    x, y = _birth_and_death(region, activity, reach, gamma, checks.whole("sweeps", sweeps), rng)
    truth = {"name": "strauss", "activity": activity, "gamma": gamma, "reach": reach}
    return image_in(region, x, y, (cell_type,), truth)


def lattice(
    intensity: float,
    *,
    jitter: float = 0.25,
    window: WindowLike = DEFAULT_WINDOW,
    cell_type: Hashable = BACKGROUND,
    rng: Seed = None,
) -> Cells:
    """A hexagonal lattice, each site moved within a disc of radius `jitter` × the lattice step.

    No two cells are closer than (1 − 2 `jitter`) steps, so it can be as dense as an epithelium.
    """
    rng, region = np.random.default_rng(rng), as_window(window)
    intensity, jitter = checks.positive("intensity", intensity), checks.number("jitter", jitter, 0)
    step = math.sqrt(2 / math.sqrt(3) / intensity)
    rise = step * math.sqrt(3) / 2
    xmin, ymin, xmax, ymax = box = grown(region, (2 + jitter) * step)
    check_size(intensity * box_area(box))
    x, y = np.meshgrid(
        np.arange(xmin + step * rng.random(), xmax, step),
        np.arange(ymin + 2 * rise * rng.random(), ymax, rise),
    )
    x[::2] += step / 2
    distance, angle = jitter * step * np.sqrt(rng.random(x.size)), rng.uniform(0, math.tau, x.size)
    x, y = x.ravel() + distance * np.cos(angle), y.ravel() + distance * np.sin(angle)
    truth = {"name": "lattice", "intensity": intensity, "step": step, "jitter": jitter}
    return image_in(region, x, y, (cell_type,), truth)


def _birth_and_death(
    window: Window, intensity: float, reach: float, gamma: float, sweeps: int | None, rng: Seed
) -> tuple[Floats, Floats]:
    """Run on a torus a little larger than the window, so that the edge attracts no cells."""
    xmin, ymin, xmax, ymax = box = grown(window, 3 * reach)
    expected = intensity * box_area(box)
    check_size(expected)
    side = max(reach, math.sqrt(box_area(box) / max(expected, 1)))
    n_columns, n_rows = max(int((xmax - xmin) / side), 3), max(int((ymax - ymin) / side), 3)
    generator = np.random.default_rng(rng)
    if sweeps is None:
        capacity, proposals = int(expected + generator.random()), 100_000 * int(expected + 1)
    else:
        capacity = int(expected + 12 * math.sqrt(expected)) + 30
        proposals = sweeps * int(expected + 10)
    x, y = _chain(
        (xmax - xmin, ymax - ymin),
        (n_columns, n_rows),
        0.0 if sweeps is None else expected,
        reach,
        gamma,
        capacity,
        proposals,
        generator,
    )
    return xmin + x, ymin + y


@kernel
def _chain(
    sides: tuple[float, float],
    bins: tuple[int, int],
    mass: float,
    reach: float,
    gamma: float,
    capacity: int,
    proposals: int,
    rng: np.random.Generator,
) -> tuple[Floats, Floats]:
    """Propose births and deaths; with `mass` 0, only births, until `capacity` points are in."""
    (width, height), (n_columns, n_rows) = sides, bins
    x, y = np.empty(capacity), np.empty(capacity)
    first = np.full(n_rows * n_columns, -1)  # each bin's points, as a linked list
    following = np.empty(capacity, np.int64)
    slots = np.arange(capacity)  # the first n are in use
    n = 0
    for _ in range(proposals):
        birth = mass == 0 or rng.random() < 0.5
        if birth and n == capacity and mass == 0:
            break
        if n == (capacity if birth else 0):
            continue
        place = n if birth else int(rng.random() * n)
        i = slots[place]
        if birth:
            x[i], y[i] = width * rng.random(), height * rng.random()
        column = min(int(x[i] / width * n_columns), n_columns - 1)
        row = min(int(y[i] / height * n_rows), n_rows - 1)
        weight = 1.0
        for near_row in range(row - 1, row + 2):
            for near_column in range(column - 1, column + 2):
                j = first[near_row % n_rows * n_columns + near_column % n_columns]
                while j >= 0:
                    dx, dy = abs(x[j] - x[i]), abs(y[j] - y[i])
                    if j != i and min(dx, width - dx) ** 2 + min(dy, height - dy) ** 2 < reach**2:
                        weight *= gamma
                    j = following[j]
        home = row * n_columns + column
        if birth:
            if (weight > 0) if mass == 0 else (rng.random() * (n + 1) < mass * weight):
                following[i], first[home] = first[home], i
                n += 1
        elif rng.random() * mass * weight < n:
            if first[home] == i:
                first[home] = following[i]
            else:
                j = first[home]
                while following[j] != i:
                    j = following[j]
                following[j] = following[i]
            n -= 1
            slots[place], slots[n] = slots[n], i
    return x[slots[:n]], y[slots[:n]]
