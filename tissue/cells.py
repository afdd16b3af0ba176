"""The immutable table of cells that every simulator returns and every statistic takes."""

from __future__ import annotations

import dataclasses
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, TypeVar

import numpy as np

from . import checks
from .arrays import Array, Floats, Ints, frozen
from .labelled import declared_orders, in_order, is_numbering, is_shuffled_numbering, labels_of
from .samples import group_rows
from .spatial.windows import Window, WindowLike

if TYPE_CHECKING:
    import pandas as pd
    from numpy.typing import ArrayLike

Key = TypeVar("Key")
Value = TypeVar("Value")


class FrozenMapping(Mapping[Key, Value]):
    """A read-only mapping that, unlike `MappingProxyType`, can be sent to workers."""

    def __init__(self, items: Mapping[Key, Value]) -> None:
        self._items = dict(items)

    def __getitem__(self, key: Key) -> Value:
        return self._items[key]

    def __iter__(self) -> Iterator[Key]:
        return iter(self._items)

    def __len__(self) -> int:
        return len(self._items)

    def __repr__(self) -> str:
        return repr(self._items)


@dataclass(frozen=True, eq=False, repr=False)
class Cells:
    """Typed points in one or many samples, each sample with its window and its patient.

    Make one with `Cells.from_frame`, `read_cells` or a simulator. Cell i has the type
    `types[type_codes[i]]` and lies in `samples[sample_codes[i]]`. `marks` holds any other
    columns, and `truth` what a simulator planted. A sample with no entry in `patients` is a
    patient of its own. Cells from a file have its `unit` ("µm", "px" or "unknown"), and `source`
    says how it was read. The constructor takes ownership of its arrays and does not check them.

    Cells in 3-D have `z`. `index` has the labels of the rows of the table that they came from,
    unless those were 0, 1, 2… or repeated. Results for each cell carry it. `categories` has the
    order of any marks that were declared to have one.
    """

    x: Floats
    y: Floats
    type_codes: Ints
    types: tuple[Hashable, ...]
    sample_codes: Ints
    windows: Mapping[Hashable, Window]
    patients: Mapping[Hashable, Hashable] = field(default_factory=dict)
    marks: Mapping[str, Array] = field(default_factory=dict)
    truth: Mapping[str, Any] = field(default_factory=dict)
    unit: str | None = None
    source: str = ""
    z: Floats | None = None
    index: pd.Index | None = None
    categories: Mapping[str, tuple[Hashable, ...]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for array in (self.x, self.y, self.type_codes, self.sample_codes, *self.marks.values()):
            frozen(array)
        if self.z is not None:
            frozen(self.z)
        for name in ("windows", "patients", "marks", "truth", "categories"):
            object.__setattr__(self, name, FrozenMapping(getattr(self, name)))

    @staticmethod
    def from_frame(
        frame: pd.DataFrame,
        *,
        x: str = "x",
        y: str = "y",
        z: str | bool | None = None,
        cell_type: str | None = "cell_type",
        sample: str | Sequence[str] | Literal[False] | None = None,
        patient: str | Mapping[Any, Any] | None = None,
        window: WindowLike | Mapping[Any, WindowLike] | None = None,
    ) -> Cells:
        """Copy a table with a row for each cell. Columns that are not named become marks.

        Parameters
        ----------
        frame
            The table.
        x, y
            The columns of the coordinates.
        z
            The column of a third coordinate, in the same unit; True for the one with a usual name;
            or False to ignore it. By default, one that spans several cells is refused.
        cell_type
            The column of types. Cells with none, or all if this is None, are "unlabelled".
        sample
            The column, or columns, that name each image; or False for one image. By default it has
            a usual name, such as "sample", "imageid" or "core", and a table is refused if another
            column plainly parts those samples further.
        patient
            A column, or a mapping from samples to patients. By default it has a usual name, such
            as "patient_id". Without one, each sample is a patient.
        window
            (xmin, ymin, xmax, ymax), a polygon, or a mapping with one for each sample. By default
            each sample's is estimated from its cells.

        Returns
        -------
        Cells
            In the table's order.
        """
        from .frames import checked_cells  # keeps pandas out of pure simulation

        return checked_cells(Cells, frame, x, y, z, cell_type, sample, patient, window)

    @property
    def samples(self) -> tuple[Hashable, ...]:
        """The samples' names."""
        return tuple(self.windows)

    @property
    def positions(self) -> dict[str, Floats]:
        """x, y and any z."""
        return {"x": self.x, "y": self.y} | ({} if self.z is None else {"z": self.z})

    @property
    def window(self) -> Window:
        """The window of a single image."""
        if len(self.windows) != 1:
            raise ValueError(
                f"This needs one image, but the cells have {len(self.windows)}. "
                "Take one with cells.image(sample)."
            )
        return next(iter(self.windows.values()))

    def __len__(self) -> int:
        return len(self.x)

    def __repr__(self) -> str:
        return (
            f"Cells({len(self):,} cells; types: {len(self.types)}, samples: {len(self.windows)}, "
            f"patients: {len(self.samples_by_patient)}, marks: {len(self.marks)})"
            + f"\n{self.source}"
            * bool(self.source)
        )

    def __deepcopy__(self, memo: object) -> Cells:
        return self

    def __reduce__(self) -> tuple[type[Cells], tuple[Any, ...]]:
        # Unpickling through the constructor makes the arrays read-only again.
        return Cells, tuple(getattr(self, item.name) for item in dataclasses.fields(self))

    def type_code(self, cell_type: Hashable, argument: str = "cell_type") -> int:
        """The place of a type in `types`."""
        return _place(argument, cell_type, self.types)

    def is_type(self, cell_type: Hashable) -> Array:
        """Which cells have this type."""
        return np.asarray(self.type_codes == self.type_code(cell_type))

    def mark(self, name: str, argument: str = "mark") -> Array:
        """One mark's values."""
        checks.one_of(argument, name, self.marks)
        return self.marks[name]

    def declared(self, name: str, values: Array) -> Any:
        """Some of a mark's values, as categories if it has them."""
        if name not in self.categories:
            return values
        import pandas as pd

        return pd.Categorical(values, self.categories[name])

    @cached_property
    def sample_rows(self) -> tuple[Ints, ...]:
        """For each sample, the rows of its cells."""
        return tuple(frozen(rows) for rows in group_rows(self.sample_codes, len(self.windows)))

    @property
    def samples_by_patient(self) -> dict[Hashable, list[int]]:
        """For each patient, the places of their images in `samples`."""
        groups: dict[Hashable, list[int]] = {}
        for code, sample in enumerate(self.windows):
            groups.setdefault(self.patients.get(sample, sample), []).append(code)
        return groups

    def in_order(self, given: Any, argument: str) -> Any:
        """A Series or table with a row for each cell, in the cells' order; all else as it is."""
        own = labels_of(given)
        if own is None:
            return given
        labelled = [i for i in (own, self.index) if i is not None and not is_numbering(i)]
        if len(own) == len(self) and len(labelled) == 1 and is_shuffled_numbering(labelled[0]):
            raise ValueError(
                f"The rows of {argument} are numbered in another order than the cells' were, so "
                "they could be matched by label or by position. Pass an array in the cells' order."
            )
        return in_order(given, self.index, argument, "the cells", spare=True)

    def subset(self, mask: ArrayLike) -> Cells:
        """The cells that a boolean mask selects. Every sample, window and type name is kept."""
        mask = np.asarray(self.in_order(mask, "mask"))
        if mask.dtype != np.bool_ or mask.shape != self.x.shape:
            raise ValueError(
                f"mask must hold True or False for each of the {len(self):,} cells, "
                f"not {mask.dtype} values of shape {mask.shape}."
            )
        return self.take(np.flatnonzero(mask))

    def image(self, sample: Hashable) -> Cells:
        """One sample on its own."""
        code = _place("sample", sample, self.samples)
        name, rows = self.samples[code], self.sample_rows[code]
        return dataclasses.replace(
            self.take(rows),
            sample_codes=np.zeros(len(rows), np.int64),
            windows={name: self.windows[name]},
            patients={name: self.patients[name]} if self.patients else {},
        )

    def with_marks(self, **marks: ArrayLike) -> Cells:
        """The same cells with marks added or replaced."""
        arrays = {name: np.array(self.in_order(values, name)) for name, values in marks.items()}
        for name, values in arrays.items():
            if values.shape != self.x.shape:
                raise ValueError(
                    f"Mark {name!r} needs one value for each of the {len(self):,} cells, "
                    f"not shape {values.shape}."
                )
        categories = {name: own for name, own in self.categories.items() if name not in marks}
        categories |= declared_orders(marks)
        return dataclasses.replace(self, marks={**self.marks, **arrays}, categories=categories)

    def with_types(self, labels: Any) -> Cells:
        """The same cells with other types, such as domains: a mark's name, or a label for each."""
        from .frames import UNLABELLED, encode

        labels = self.in_order(labels, "labels")
        values = self.mark(labels, "labels") if isinstance(labels, str) else np.asarray(labels)
        if values.shape != self.x.shape:
            raise ValueError(
                f"labels needs one for each of {len(self):,} cells, not {values.shape}."
            )
        codes, types = encode(values, missing=UNLABELLED)
        return dataclasses.replace(self, type_codes=codes, types=types)

    def to_frame(self) -> pd.DataFrame:
        """A table of x, y, any z, cell_type, sample, any patient and the marks, in order."""
        import pandas as pd

        from .frames import decode

        columns: dict[str, Any] = {
            **self.positions,
            "cell_type": decode(self.type_codes, self.types),
            "sample": decode(self.sample_codes, self.samples),
        }
        if self.patients:
            patients = [self.patients[sample] for sample in self.samples]
            columns["patient"] = decode(self.sample_codes, patients)
        for name, values in self.marks.items():
            column = self.declared(name, values)
            while name in columns:  # such as an unused "x", when the positions came from "x_um"
                name += "_mark"
            columns[name] = column
        return pd.DataFrame(columns, self.index, copy=True)

    def take(self, rows: Ints) -> Cells:
        """The cells in these rows, in this order."""
        return dataclasses.replace(
            self,
            x=self.x[rows],
            y=self.y[rows],
            z=None if self.z is None else self.z[rows],
            index=None if self.index is None else self.index[rows],
            type_codes=self.type_codes[rows],
            sample_codes=self.sample_codes[rows],
            marks={name: values[rows] for name, values in self.marks.items()},
        )


def _place(argument: str, name: Hashable, names: Iterable[Hashable]) -> int:
    """Find a name, which may be the text of a number or the number for a text."""
    options = list(names)
    if name in options:
        return options.index(name)
    texts = [str(option) for option in options]
    checks.one_of(argument, str(name), texts)
    return texts.index(str(name))
