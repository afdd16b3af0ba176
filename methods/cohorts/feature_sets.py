"""Features of images, with all that a model needs to compare them fairly."""

import dataclasses
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ...tissue import checks
from ...tissue.arrays import Bools
from .responses import Response


@dataclass(frozen=True, eq=False)
class Features:
    """What `image_features` returns. Give it whole to `cohort_test` or `survival_screen`.

    Attributes
    ----------
    names
        A row for each `feature`, with its `kind` and the types `a` and `b`.
    design
        A row for each image: its `patient`, and the marks that have one value in each image.
    values, errors
        A row for each image and a column for each feature; and their standard errors, which tell
        of the image alone. A fold is its log₂ where there are many pairs. Where there are few, it
        is linear in them around the cohort's fold, since their logarithm would be biased.
    field
        The width and height of the fields that larger images were cut into for folds, if any were.
    """

    names: pd.DataFrame
    design: pd.DataFrame
    responses: list[Response] = dataclasses.field(repr=False)
    field: tuple[float, float] | None = None

    @cached_property
    def values(self) -> pd.DataFrame:
        """Each image's features."""
        return self._by(self.design.index)[0]

    @cached_property
    def errors(self) -> pd.DataFrame:
        """Their standard errors."""
        return self._by(self.design.index)[1]

    def by_patient(self) -> pd.DataFrame:
        """Each patient's features: the mean of their images', weighted by precision."""
        return self._by(pd.Index(self.design["patient"]))[0]

    def select(self, chosen: Bools) -> "Features":
        """The features that a boolean mask of `names` selects, such as those of one `kind`."""
        chosen = np.asarray(chosen)
        ends = np.cumsum([own.values.shape[1] for own in self.responses])
        parts = zip(self.responses, np.split(chosen, ends[:-1]), strict=True)
        responses = [own.columns(kept) for own, kept in parts if kept.any()]
        names = self.names[chosen].reset_index(drop=True)
        return dataclasses.replace(self, names=names, responses=responses)

    def of_images(self, chosen: Bools) -> "Features":
        """The features of the images that a boolean mask selects."""
        rows = np.where(chosen, np.cumsum(chosen) - 1, -1)
        responses = [response.on(rows) for response in self.responses]
        return dataclasses.replace(
            self, design=self.design[np.asarray(chosen)], responses=responses
        )

    def _by(self, labels: pd.Index) -> tuple[pd.DataFrame, pd.DataFrame]:
        codes, index = pd.factorize(labels)
        found = [own.on(codes).outcomes(np.ones((len(index), 1))) for own in self.responses]
        values, variances = (np.hstack(each) for each in zip(*found, strict=True))
        index = index.rename(labels.name)
        columns = pd.Index(self.names["feature"])
        errors = np.where(np.isnan(values), np.nan, np.sqrt(variances))
        return pd.DataFrame(values, index, columns), pd.DataFrame(errors, index, columns)


def joined_design(images: pd.DataFrame, more: pd.DataFrame | None) -> pd.DataFrame:
    """A design of `images`, with the columns of another table of images or of patients."""
    if more is None:
        return images
    more = pd.DataFrame(more)
    for name in ("sample", "patient"):
        if name in more and more.index.name is None and more.index.dtype.kind == "i":
            more = more.set_index(name)
    given = more.index.map(str)
    units = {"sample": images.index, "patient": pd.Index(images["patient"])}
    units = {more.index.name: units[more.index.name]} if more.index.name in units else units
    for labels in units.values():
        if given.is_unique and (rows := given.get_indexer(labels.map(str))).min() >= 0:
            own = more.iloc[rows].set_axis(images.index)
            return images.drop(columns=list(own), errors="ignore").join(own)
    raise ValueError(
        f"design needs one row for each image, such as {checks.listing(images.index, 3)}, or for "
        f"each patient. It has {checks.listing(more.index, 3)}."
    )
