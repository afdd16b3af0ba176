"""Running the tumour model, and reading its outcome."""

import dataclasses
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from ...tissue import checks
from ...tissue.arrays import Array, Floats, Seed
from ...tissue.cells import Cells
from ...tissue.spatial.windows import Rectangle
from ..compose import concatenate
from ..points import image_in
from .chemicals import Chemicals
from .life import age_and_divide, enter_and_kill
from .mechanics import move
from .parameters import SIDE, TumourParameters
from .state import MACROPHAGE, TYPES, VESSEL, draw_vessels, initial_cells

MAX_HOURS = 100_000
MAX_CELLS = 50_000


def tumour_model(
    *,
    chi_csf: float | None = None,
    half_max_csf: float | None = None,
    hours: float | Sequence[float] = 500,
    entry: Literal["local", "published"] = "local",
    parameters: TumourParameters | None = None,
    vessels: ArrayLike | None = None,
    rng: Seed = None,
    **other_parameters: Any,
) -> Cells:
    """Grow a tumour among stroma and macrophages, in a square of 50 cell diameters.

    Parameters
    ----------
    chi_csf, half_max_csf, other_parameters
        Replace those fields of `parameters`, which by default is `TumourParameters()`.
    hours
        When to take the snapshot. Several times give one sample each, named by its time.
    entry
        "local": each vessel lets macrophages in by the CSF-1 beside it, as the paper describes.
        "published": by the CSF-1 in one corner, as its program did; its results need this.
    vessels
        Whole-numbered positions, n × 2. By default they are drawn at random.

    Returns
    -------
    Cells
        Of the types Stroma, Tumour, Macrophage, Necrotic and Vessel. Macrophages have the mark
        "phenotype", from 0 (against the tumour) to 1. `truth["outcome"]` is the last snapshot's.
    """
    checks.one_of("entry", entry, ("local", "published"))
    changes = {"chi_csf": chi_csf, "half_max_csf": half_max_csf, **other_parameters}
    for name in changes:
        checks.one_of("A parameter", name, TumourParameters._fields)
    changes = {name: value for name, value in changes.items() if value is not None}
    given = (parameters or TumourParameters())._replace(**changes).checked()
    times = sorted({checks.number("hours", t, 0, MAX_HOURS) for t in np.ravel(hours).tolist()})
    if not times:
        raise ValueError("hours must hold at least one time.")
    generator = np.random.default_rng(rng)
    places = draw_vessels(given, generator) if vessels is None else _check_vessels(vessels)
    tumour = Tumour(given, places, entry == "published", generator)
    snapshots = [tumour.run_until(time) for time in times]
    truth = {"name": "tumour model", "parameters": given, "entry": entry}
    truth["outcome"] = tumour_outcome(snapshots[-1])
    if np.ndim(hours) == 0:
        return dataclasses.replace(snapshots[0], truth=truth)
    windows = dict.fromkeys(times, snapshots[0].window)
    patients = dict.fromkeys(times, "tumour")
    return concatenate(
        snapshots, range(len(times)), windows=windows, patients=patients, truth=truth
    )


def tumour_outcome(snapshot: Cells) -> str:
    """Elimination if under 50 tumour cells live; else Escape if one is within 2 of a vessel; else
    Equilibrium. The paper's labels were given by eye, and this rule stands in for them."""
    points = snapshot.x + 1j * snapshot.y
    tumour, vessels = points[snapshot.is_type("Tumour")], points[snapshot.is_type("Vessel")]
    if len(tumour) < 50:
        return "Elimination"
    return "Escape" if (np.abs(tumour[:, None] - vessels) <= 2).any() else "Equilibrium"


class Tumour:
    """One run, which can be carried on."""

    def __init__(
        self, given: TumourParameters, vessels: Floats, published: bool, rng: np.random.Generator
    ) -> None:
        self._given, self._vessels, self._published, self._rng = given, vessels, published, rng
        self._hours, self._updates = given.dt * given.steps_per_update, 0
        self._store = initial_cells(given, rng)
        self._n = len(self._store)
        self.chemicals = Chemicals(given, vessels, self._hours * given.updates_per_field)
        self.chemicals.solve_oxygen(self.cells)
        move(self.cells, self.chemicals.values, given._replace(steps_per_update=0), rng)  # areas

    @property
    def cells(self) -> Array:
        return self._store[: self._n]

    def run_until(self, hours: float) -> Cells:
        """Carry on to the update nearest this time, and take a snapshot."""
        while self._updates < round(hours / self._hours):
            self._update()
        cells, n_vessels = self.cells, len(self._vessels)
        x, y = (
            np.append(cells["x"], self._vessels[:, 0]),
            np.append(cells["y"], self._vessels[:, 1]),
        )
        codes = np.append(cells["kind"], np.full(n_vessels, VESSEL))
        phenotype = np.where(
            codes == MACROPHAGE, np.pad(cells["phenotype"], (0, n_vessels)), np.nan
        )
        image = image_in(Rectangle(0, 0, SIDE, SIDE), x, y, TYPES, {}, codes)
        return image.with_marks(phenotype=phenotype)

    def _update(self) -> None:
        given, fields, hours, rng = self._given, self.chemicals.values, self._hours, self._rng
        if self._n > MAX_CELLS:
            raise ValueError(
                f"The tissue has outgrown {MAX_CELLS:,} cells. Check the crowding parameters."
            )
        if len(self._store) < 2 * self._n + len(self._vessels):
            self._store = np.resize(self._store, 3 * self._n + len(self._vessels))
        self._n = age_and_divide(self._store, self._n, fields, given, hours, rng)
        move(self.cells, fields, given, rng)
        self._updates += 1
        if self._updates % given.updates_per_oxygen == 0:
            self.chemicals.solve_oxygen(self.cells)
        if self._updates % given.updates_per_field == 0:
            self.chemicals.advance(self.cells)
        self._n = enter_and_kill(
            self._store, self._n, fields, self._vessels, self._published, given, hours, rng
        )


def _check_vessels(vessels: ArrayLike) -> Floats:
    places = checks.numbers("vessels", vessels, (2,)).copy()
    on_nodes = (places % 1 == 0) & (places >= 0) & (places <= SIDE)
    if places.shape[1] != 2 or len(places) == 0 or not on_nodes.all():
        raise ValueError(f"vessels must be rows of two whole numbers from 0 to {SIDE}.")
    return places
