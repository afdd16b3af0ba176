"""The options that tests share."""

from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias, get_args

import numpy as np

from ...tissue import checks
from ...tissue.arrays import Seed
from ...tissue.cells import Cells

Alternative: TypeAlias = Literal["greater", "less", "two-sided"]
Method: TypeAlias = Literal["calibrated", "published"]
About: TypeAlias = Literal["patients", "images"] | None

MAX_RESAMPLES = 1_000_000


def check_options(alternative: str, n_resamples: int) -> None:
    """Check the options that every resampling test has."""
    checks.one_of("alternative", alternative, get_args(Alternative))
    checks.whole("n_resamples", n_resamples, 1, MAX_RESAMPLES)


@dataclass(frozen=True)
class Options:
    """A call's checked options. Only a table has an `fdr`."""

    method: str
    alternative: str
    n_resamples: int
    rng: Seed
    about: str | None = None
    fdr: float | None = None
    min_effect: float = 0.0
    methods: tuple[str, ...] = get_args(Method)

    def __post_init__(self) -> None:
        checks.one_of("method", self.method, self.methods)
        check_options(self.alternative, self.n_resamples)
        checks.one_of("about", self.about, (None, "patients", "images"))
        checks.number("min_effect", self.min_effect, 0, 100)
        if self.fdr is not None:
            checks.number("fdr", self.fdr, 1e-6, 1)
        if self.method != "calibrated" and (self.about == "patients" or self.min_effect):
            raise ValueError(
                f'method={self.method!r} pools the images, so about="patients" and min_effect '
                "need the default method."
            )

    def settled(self, cells: Cells) -> "Options":
        """With `about` decided by the number of patients, and `rng` as one generator."""
        filled = zip(cells.samples, cells.sample_rows, strict=True)
        patients = {cells.patients.get(name, name) for name, rows in filled if len(rows)}
        cohort = self.method == "calibrated" and len(patients) > 1
        about = self.about or ("patients" if cohort else "images")
        return replace(self, about=about, rng=np.random.default_rng(self.rng))

    def settings(self, **own: Any) -> dict[str, Any]:
        """What a result records: a test's `own` settings, and then these."""
        names = ["method", "alternative", "about", "min_effect", "n_resamples"]
        return own | {name: getattr(self, name) for name in names}


def as_setting(value: Any) -> Any:
    """A name, or a list of names, as it is. Values for each cell are recorded only as "given"."""
    names = value if isinstance(value, list | tuple) else [value]
    return value if all(name is None or isinstance(name, str) for name in names) else "given"
