"""Division and death, and the entry, phenotype and killing of macrophages."""

import math

import numpy as np

from ...tissue.arrays import Array, Floats
from ...tissue.compiled import inlined, kernel
from .chemicals import CSF, OXYGEN, TGF, read
from .parameters import SIDE, TumourParameters
from .state import MACROPHAGE, NECROTIC, TUMOUR

_DAUGHTER_OFFSET = 0.15
_ENTRY_SPREAD = 0.25


@inlined
def _place(cells: Array, i: int, x: float, y: float) -> None:
    cells[i]["x"], cells[i]["y"] = min(max(x, 0.0), SIDE), min(max(y, 0.0), SIDE)


@kernel
def age_and_divide(
    cells: Array,
    n: int,
    fields: Floats,
    given: TumourParameters,
    hours: float,
    rng: np.random.Generator,
) -> int:
    """Advance the first n cells by some hours; return their new number. There is room for 2n."""
    last, n_gone = n, 0
    lowest_oxygen = fields[OXYGEN].min()
    for i in range(n):
        cell = cells[i]
        if cell["kind"] == NECROTIC:
            cell["size"] -= hours / given.decay_time
            n_gone += cell["size"] <= 1e-9
        elif cell["kind"] == MACROPHAGE:
            cell["wait"] -= hours
            if read(fields, TGF, cell["x"], cell["y"])[0] > given.tgf_threshold:
                cell["phenotype"] = min(1.0, cell["phenotype"] + given.phenotype_rate * hours)
        else:
            is_tumour = cell["kind"] == TUMOUR
            has_room = cell["area"] >= (
                given.tumour_crowding if is_tumour else given.stroma_crowding
            )
            if not has_room and lowest_oxygen >= given.necrosis:
                continue
            oxygen = read(fields, OXYGEN, cell["x"], cell["y"])[0]
            if oxygen < given.necrosis:
                cell["kind"] = NECROTIC
            elif has_room and oxygen >= (
                given.tumour_hypoxia if is_tumour else given.stroma_hypoxia
            ):
                cell["wait"] -= hours
                if cell["wait"] <= 0:
                    cells[last] = cell
                    x, y, angle = cell["x"], cell["y"], math.tau * rng.random()
                    cycle = given.tumour_cycle if is_tumour else given.stroma_cycle
                    for j, offset in ((i, _DAUGHTER_OFFSET), (last, -_DAUGHTER_OFFSET)):
                        _place(cells, j, x + offset * math.cos(angle), y + offset * math.sin(angle))
                        cells[j]["wait"] = cycle * (0.75 + 0.5 * rng.random())
                    last += 1
    if n_gone:
        kept = 0
        for i in range(last):
            cells[kept] = cells[i]
            kept += cells[i]["size"] > 1e-9
    return last - n_gone


@kernel
def enter_and_kill(
    cells: Array,
    n: int,
    fields: Floats,
    vessels: Floats,
    published: bool,
    given: TumourParameters,
    hours: float,
    rng: np.random.Generator,
) -> int:
    """Let macrophages in, and let them attack; return the new number of cells."""
    # An indexing error in the authors' program closes two vessels, and makes the others read
    # CSF-1 at the first two cells, which sit in a corner.
    for vessel in range(2 if published else 0, len(vessels)):
        x, y, draw = vessels[vessel, 0], vessels[vessel, 1], rng.random()
        if draw >= 1 - (1 - given.max_entry) ** hours:
            continue
        sensor = int(vessel == 2)
        if not published:
            least = np.inf
            for i in range(n):
                squared = (cells[i]["x"] - x) ** 2 + (cells[i]["y"] - y) ** 2
                if squared < least:
                    least, sensor = squared, i
        csf = max(read(fields, CSF, cells[sensor]["x"], cells[sensor]["y"])[0], 0.0)
        if draw < 1 - (1 - given.max_entry * csf / (csf + given.half_max_csf)) ** hours:
            _place(
                cells,
                n,
                x + _ENTRY_SPREAD * rng.standard_normal(),
                y + _ENTRY_SPREAD * rng.standard_normal(),
            )
            cell = cells[n]
            cell["kind"], cell["follows_egf"], cell["size"] = MACROPHAGE, 0, 1.0
            cell["wait"] = cell["phenotype"] = 0.0
            n += 1

    targets, hunters = np.empty(n + 1, np.int64), np.empty(n + 1, np.int64)
    n_targets = n_hunters = 0
    for i in range(n):
        targets[n_targets] = hunters[n_hunters] = i
        n_targets += cells[i]["kind"] == TUMOUR
        n_hunters += (cells[i]["kind"] == MACROPHAGE) & (cells[i]["wait"] <= 1e-9)
    likeliest = 1 - (1 - given.max_kill) ** hours
    for i in hunters[:n_hunters]:
        hunter, draw = cells[i], rng.random()
        if (
            draw >= likeliest
            or draw >= 1 - (1 - given.max_kill / (1 + (2 * hunter["phenotype"]) ** 10)) ** hours
        ):
            continue
        victim, n_near = -1, 0
        for j in targets[:n_targets]:
            squared = (cells[j]["x"] - hunter["x"]) ** 2 + (cells[j]["y"] - hunter["y"]) ** 2
            if squared <= 1 and cells[j]["kind"] == TUMOUR:
                n_near += 1
                victim = j if rng.random() * n_near < 1 else victim
        if victim >= 0:
            cells[victim]["kind"], hunter["wait"] = NECROTIC, given.kill_pause
    return n
