"""A pilot's patients, as the population that cohorts are drawn from."""

import dataclasses
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ...methods.colocalisation.folds import Folds, Reference, chosen_types, reference_types
from ...methods.colocalisation.pair_test import colocalisation_test
from ...methods.inference.patients import DRAWS_PER_PATIENT
from ...methods.inference.results import TestResult
from ...methods.nulls.pieces import by_patient, prepare
from ...simulate.points import uniform_points
from ...simulate.refolding import multiply_fold
from ...tissue import checks
from ...tissue.arrays import Floats, Ints, Seed
from ...tissue.cells import Cells
from ...tissue.convert import CellsLike, in_a_plane
from ...tissue.units import checked_radius
from .ladder import Ladder

_ROLES = ("A", "B", "other", "not compared")
_A, _B, _OTHER, _NOT_COMPARED = range(4)
PAIR = np.array([_A]), np.array([_B])
_MOST_CHOICES = 4  # of one patient's images
_VACANCIES_PER_CELL = 5
_DRAWS_FOR_A_CENTRE = 4 * DRAWS_PER_PATIENT


@dataclass(frozen=True, eq=False)
class PilotModel:
    """Cohorts that behave like a pilot, at any fold. Make one with `PilotModel.of`.

    A simulated patient is a real one, drawn with replacement, whose labels are moved by
    `multiply_fold`. All get one factor, so each keeps their own deviation from the cohort.

    Attributes
    ----------
    cells
        The pilot, with its types called "A", "B", "other" and "not compared".
    keywords
        Those with which `colocalisation_test` of "A" around "B" estimates the fold.
    """

    cells: Cells
    keywords: dict[str, Any]
    images_per_patient: int | None
    seed: int

    @classmethod
    def of(
        cls,
        pilot: CellsLike,
        a: Any,
        b: Any,
        *,
        radius: float,
        reference: Reference = None,
        images_per_patient: int | None = None,
        seed: int = 0,
    ) -> "PilotModel":
        """Model a pilot.

        Parameters
        ----------
        pilot
            Real images of at least three patients.
        a, b, radius, reference
            As in `colocalisation_test`.
        images_per_patient
            How many of a patient's images are taken, all of them different. The default is all.
        seed
            It decides which labels move.

        Returns
        -------
        PilotModel
            Give its `generate` to `run_study`.

        Examples
        --------
        >>> from ecotone import simulate, validation
        >>> pilot = simulate.scenario("clustered", n_patients=6, rng=0)
        >>> model = validation.PilotModel.of(pilot, "A", "B", radius=20)
        >>> model.generate(fold=0.5, n_patients=10, rng=0).truth["fold"]
        0.5
        """
        cells = in_a_plane(pilot, marks=())
        radius = checked_radius(radius, cells, 0.05)  # a pilot may list only a few sparse types
        is_a, is_b = chosen_types(cells, a, "a"), chosen_types(cells, b, "b")
        if (is_a & is_b).any():
            raise ValueError(f"a and b must share no type, but they are {a!r} and {b!r}.")
        counts = [len(own) for own in cells.samples_by_patient.values()]
        if len(counts) < 3:
            raise ValueError(
                f"The spread between patients needs a pilot of three, and this has {len(counts)}. "
                "To plant one strength of attraction in all, use from_pilot, or --effects."
            )
        if images_per_patient is not None:
            most = int(np.median(counts) + 0.5)
            if checks.whole("images_per_patient", images_per_patient) > most:
                raise ValueError(
                    f"A typical patient of the pilot has {most} images, so it cannot tell how "
                    f"{images_per_patient} would differ. Cut large images up with field=."
                )
        compared = reference_types(cells, reference, is_a | is_b)
        others = True if compared is None else compared
        roles = np.select([is_a, is_b, others], [_A, _B, _OTHER], _NOT_COMPARED)
        cells = dataclasses.replace(
            cells, type_codes=roles[cells.type_codes], types=_ROLES, marks={}, truth={}
        )
        keywords = {"radius": radius, "reference": "area" if compared is None else ["other"]}
        return cls(cells, keywords, images_per_patient, checks.whole("seed", seed, 0))

    def generate(self, *, fold: float, n_patients: int, rng: Seed = None) -> Cells:
        """A cohort from a population with this fold.

        Parameters
        ----------
        fold
            What ``2**estimate`` tends to in a large cohort.
        n_patients
            The cohort's size.
        rng
            A seed or generator.

        Returns
        -------
        Cells
            Its `truth` has the `fold`, its log₂ as `estimate`, and each patient's source.
        """
        rng = np.random.default_rng(rng)
        estimate = float(np.log2(checks.positive("fold", fold)))
        shift = self.ladder.shift_for(estimate, self.pooled_folds)
        patients = rng.integers(len(self.choices), size=checks.whole("n_patients", n_patients))
        images = [self.choices[p][rng.integers(len(self.choices[p]))] for p in patients]
        names = list(self.cells.samples_by_patient)
        sources = {number: names[patient] for number, patient in enumerate(patients)}
        truth = {"fold": fold, "estimate": estimate, "patients": sources}
        return dataclasses.replace(self.shifted(gather(self.cells, images), shift), truth=truth)

    @cached_property
    def own_result(self) -> TestResult:
        """The test of the pilot itself."""
        options = {"alternative": "two-sided", "rng": self.seed, **self.keywords}
        return colocalisation_test(self.cells, "A", "B", **options)

    @property
    def own_estimate(self) -> float:
        """log₂ of the pilot's fold, with as many images of each patient as are taken."""
        return float(
            self.pooled_folds({name: own[None] for name, own in self.ladder.own.items()})[0]
        )

    @cached_property
    def choices(self) -> list[list[list[int]]]:
        """For each patient, a few ways to choose their images, which use all about equally."""
        rng = np.random.default_rng(self.seed)
        found = []
        for samples in self.cells.samples_by_patient.values():
            size = min(self.images_per_patient or len(samples), len(samples))
            order = rng.permutation(samples)
            n_choices = 1 if size == len(samples) else max(_MOST_CHOICES, len(samples) // size)
            starts = np.unique(np.arange(n_choices) * len(samples) // n_choices)
            found.append([np.roll(order, -start)[:size].tolist() for start in starts])
        return found

    @cached_property
    def first_choices(self) -> Ints:
        """Where each patient's `choices` start among them all, and then their number."""
        return np.cumsum([0, *map(len, self.choices)])

    @cached_property
    def ladder(self) -> Ladder:
        """What the colocalisation test sees of each of the `choices`."""
        return self.ladder_of([own for each in self.choices for own in each], self._seen_by_test)

    def pooled_folds(self, measures: dict[str, Floats], patients: Ints | None = None) -> Floats:
        """log₂ of the fold of these patients, or all, on each of the ladder's rungs."""
        starts = self.first_choices
        top, bottom = (
            (np.add.reduceat(measures[name], starts[:-1], axis=1) / np.diff(starts))[
                :, slice(None) if patients is None else patients
            ].sum(axis=1)
            for name in ("top", "bottom")
        )
        return np.asarray(np.log2(np.maximum(top, 1e-150) / np.maximum(bottom, 1e-150)))

    def ladder_of(
        self, units: Sequence[Sequence[int]], measure: Callable[[Folds], dict[str, Floats]]
    ) -> Ladder:
        """Measures of each unit, which is a list of images, as labels are moved."""
        radius = self.keywords["radius"]
        compared = np.arange(len(_ROLES)) != _NOT_COMPARED

        def rung(shift: float) -> dict[str, Floats]:
            cells = gather(self.shifted(self.cells, shift), units)
            reference = None if self.keywords["reference"] == "area" else compared
            folds = Folds.of(cells, prepare(cells, radius)[1], radius, reference)
            seen = [cells.patients[folds.pieces[own[0]].sample] for own in by_patient(folds.pieces)]
            found = {}
            for name, values in measure(folds).items():
                found[name] = np.zeros((len(units), *values.shape[1:]))
                found[name][np.array(seen, np.int64)] = values
            return found

        return Ladder(rung)

    def shifted(self, cells: Cells, shift: float) -> Cells:
        """The cells with each image's log₂ fold raised by `shift`."""
        by_area = self.keywords["reference"] == "area"
        if not shift:
            return cells
        whole = _with_vacancies(cells, self.seed) if by_area else cells
        options = {"radius": self.keywords["radius"], "reference": ["other"], "rng": self.seed}
        moved = multiply_fold(whole, "A", "B", 2**shift, **options)
        return moved.subset(moved.type_codes != _OTHER) if by_area else moved

    def _seen_by_test(self, folds: Folds) -> dict[str, Floats]:
        family, effect, _ = folds.tests(*PAIR, "patients")
        moments = np.zeros((len(family.weights), 2, 1 + DRAWS_PER_PATIENT))
        for unit in np.flatnonzero(family.weights).tolist():
            draws = family.across(unit, np.array([0]), _DRAWS_FOR_A_CENTRE, self.seed + unit)[:2, 0]
            moments[unit] = draws[:, : 1 + DRAWS_PER_PATIENT]
            # A chance error in a patient's centre would recur in every replicate.
            moments[unit, 0, 1:] += draws[0, 1:].mean() - moments[unit, 0, 1:].mean()
        return {
            "moments": moments,
            "weights": family.weights[:, 0],
            "reliability": family.reliability[:, 0],
            "top": effect.top[:, 0, 0],
            "bottom": effect.bottom[:, 0, 0],
            "variance": effect.variance[:, 0],
        }


def gather(cells: Cells, images: Sequence[Sequence[int]]) -> Cells:
    """A cohort whose patient i has the images `images[i]`. Its samples are numbered."""
    codes = [code for own in images for code in own]
    rows = [cells.sample_rows[code] for code in codes]
    owners: list[Hashable] = [number for number, own in enumerate(images) for _ in own]
    windows = list(cells.windows.values())
    return dataclasses.replace(
        cells.take(np.concatenate(rows)),
        sample_codes=np.repeat(np.arange(len(codes)), list(map(len, rows))),
        windows={number: windows[code] for number, code in enumerate(codes)},
        patients=dict(enumerate(owners)),
        index=None,
    )


def _with_vacancies(cells: Cells, seed: int) -> Cells:
    """With uniform points as the only other cells, so that a label can move to any place."""
    rng = np.random.default_rng(seed)
    kept = cells.type_codes <= _B
    parts = [(cells.x[kept], cells.y[kept], cells.type_codes[kept], cells.sample_codes[kept])]
    for code, window in enumerate(cells.windows.values()):
        if window.is_known:
            left, bottom, right, top = window.bounds
            wanted = _VACANCIES_PER_CELL * np.count_nonzero(kept[cells.sample_rows[code]])
            n_points = wanted * min((right - left) * (top - bottom) / window.area, 100)
            x, y = uniform_points(window.bounds, round(n_points), rng)
            inside = window.contains(x, y)
            size = np.count_nonzero(inside)
            parts.append((x[inside], y[inside], np.full(size, _OTHER), np.full(size, code)))
    x, y, types, samples = map(np.concatenate, zip(*parts, strict=True))
    return dataclasses.replace(cells, x=x, y=y, type_codes=types, sample_codes=samples, index=None)
