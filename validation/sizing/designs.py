"""More patients, more fields, or larger ones?"""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ...tissue import checks
from ...tissue.convert import CellsLike, in_a_plane
from .fields import square_fields
from .pilot import PilotModel
from .study import size_study

_SQUARE_MILLIMETRE = 1e6


def compare_designs(
    pilot: CellsLike,
    a: Any,
    b: Any,
    *,
    fold: float,
    radius: float,
    images_per_patient: Sequence[int] = (1, 2, 4),
    fields: Sequence[float | None] = (None,),
    patient_cost: float = 1.0,
    image_cost: float = 0.1,
    area_cost: float = 0.0,
    **options: Any,
) -> pd.DataFrame:
    """The patients that each number and size of fields needs, and which design is cheapest.

    Parameters
    ----------
    pilot, a, b, fold, radius
        As in `size_study`. The fold is that of the pilot's whole images. A small field sees less of
        a broad pattern, so for colocalisation it gets the fold that it shows in the same tissue.
    images_per_patient, fields
        Numbers of images, and sides of square fields; None is the pilot's whole images. Each
        combination is sized, if a typical patient of the pilot has that many.
    patient_cost, image_cost, area_cost
        For each patient, each image, and each 10⁶ square units, which for µm is a mm².
    options
        Others of `size_study`, such as `question` and `power`.

    Returns
    -------
    DataFrame
        A row for each `field` and `images_per_patient`, the cheapest first, with the columns of
        `SizeStudy.sizes`, and the `cost` of `n_assured` patients in each arm. `reason` says why a
        design could not be sized.

    Examples
    --------
    >>> from ecotone import simulate, validation
    >>> pilot = simulate.scenario("random", n_patients=6, rng=0)
    >>> designs = {"fields": [400], "images_per_patient": [1, 4], "replicates": 200}
    >>> table = validation.compare_designs(pilot, "A", "B", fold=1.15, radius=20, **designs)
    >>> table["images_per_patient"].tolist()
    [4, 1]
    """
    costs = {"patient_cost": patient_cost, "image_cost": image_cost, "area_cost": area_cost}
    for name, cost in costs.items():
        checks.number(name, cost, 0)
    cells = in_a_plane(pilot)
    question = options.get("question", "colocalisation")
    modelling: dict[str, Any] = {"radius": radius, "reference": options.get("reference")}
    own = PilotModel.of(cells, a, b, **modelling).own_result.estimate
    rows = []
    for field, n_images in itertools.product(fields, images_per_patient):
        images = cells if field is None else square_fields(cells, field)
        row: dict[str, Any] = {"field": field, "images_per_patient": n_images}
        occasions = 2 if question == "paired" else 1
        if n_images > np.median(list(map(len, images.samples_by_patient.values()))) + 0.5:
            rows.append(row | {"reason": "The pilot's patients have fewer such images."})
            continue
        seen = checks.positive("fold", fold)
        if question == "colocalisation":
            model = PilotModel.of(images, a, b, images_per_patient=n_images, **modelling)
            seen *= 2 ** (model.own_estimate - own)
        sizes = size_study(cells, a, b, fold=seen, radius=radius, **row, **options).sizes.iloc[0]
        area = np.mean([window.area for window in images.windows.values()]) / _SQUARE_MILLIMETRE
        each = patient_cost + occasions * n_images * (image_cost + area * area_cost)
        n_enrolled = sizes["n_assured"] * (2 if question == "groups" else 1)
        rows.append(row | sizes.to_dict() | {"cost": n_enrolled * each, "reason": ""})
    names = ["field", "images_per_patient", "fold", "n_patients", "n_low", "n_high", "n_assured"]
    table = pd.DataFrame(rows, columns=[*names, "cost", "reason"])
    return table.sort_values("cost", kind="stable", ignore_index=True)
