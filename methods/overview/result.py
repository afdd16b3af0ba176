"""What `analyse` returns, and what its steps share."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from functools import cached_property

import pandas as pd

from ...tissue import checks
from ...tissue.cells import Cells
from ..cohorts.feature_sets import Features
from ..cohorts.features import image_features
from ..domains.utag import Domains
from ..niches.fit import Niches
from ..niches.structure import NicheTestResult
from ..pair_correlation.curves import Curve
from .columns import Columns

FDR = 0.05


@dataclass(eq=False, repr=False)
class Analysis:
    """The results of `analyse`.

    Attributes
    ----------
    findings
        The main results, as sentences.
    tables
        Tidy results by name.
    per_cell
        The niche weights and domains, in the input's order.
    compartments
        The types of each compartment, if those were found and not given.
    skipped
        The reason for each step not taken.
    left_out
        The names of the images, patients, markers and columns that were not used, by reason.
    """

    cells: Cells
    columns: Columns
    radius: float
    n_niches: int
    n_domains: int
    seed: int
    per_cell: pd.DataFrame
    findings: list[str] = field(default_factory=list)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)
    left_out: dict[str, list[Hashable]] = field(default_factory=dict)
    niches: Niches | None = None
    niche_test: NicheTestResult | None = None
    compartments: list[list[Hashable]] = field(default_factory=list)
    curves: dict[tuple[Hashable, Hashable], Curve] = field(default_factory=dict)
    domains: Domains | None = None
    domain_markers: list[str] = field(default_factory=list)

    @cached_property
    def image_features(self) -> Features:
        """Each image's densities, folds, and shares of the niches and domains."""
        return image_features(
            self.cells,
            radius=self.radius,
            niches=self.per_cell.filter(regex="^niche ").reset_index(drop=True)
            if self.niches
            else None,
            domains=None if self.domains is None else self.per_cell["domain"].to_numpy(),
            rng=self.seed,
        )

    @cached_property
    def features(self) -> pd.DataFrame:
        """The same for each patient."""
        return self.image_features.by_patient()

    @property
    def unit(self) -> str:
        """The unit of length, in words."""
        return self.cells.unit if self.cells.unit in ("µm", "px") else "units"

    def leave_out(self, reason: str, names: Iterable[Hashable]) -> None:
        """Record what was not used, if anything."""
        if listed := list(names):
            self.left_out[reason] = listed


def need(condition: object, reason: str) -> None:
    """End a step that does not apply."""
    if not condition:
        raise checks.NotApplicableError(reason)
