"""Windows: the closed region in which a sample's cells could have been seen."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import shapely

from .. import checks
from ..arrays import Bools, Floats, frozen

Bounds: TypeAlias = tuple[float, float, float, float]
# A Window, (xmin, ymin, xmax, ymax), a shapely polygon, or a polygon's vertices.
WindowLike: TypeAlias = Any


class Window(ABC):
    """A closed region of the plane."""

    @property
    @abstractmethod
    def polygon(self) -> shapely.Geometry:
        """The region as a shapely polygon or multipolygon."""

    @property
    def bounds(self) -> Bounds:
        """(xmin, ymin, xmax, ymax)."""
        xmin, ymin, xmax, ymax = self.polygon.bounds
        return xmin, ymin, xmax, ymax

    @property
    def area(self) -> float:
        """The area, without holes."""
        return float(self.polygon.area)

    @property
    def is_known(self) -> bool:
        """False if it would have to be estimated from one position, or none."""
        return True

    @cached_property
    def edges(self) -> Floats:
        """Rows (x0, y0, x1, y1), each with the window's inside on its left."""
        rings, parts = shapely.get_rings(shapely.get_parts(self.polygon), return_index=True)
        backwards = shapely.is_ccw(rings) != (np.diff(parts, prepend=-1) > 0)  # shells come first
        rings[backwards] = shapely.reverse(rings[backwards])
        points, ring = shapely.get_coordinates(rings, return_index=True)
        return frozen(np.hstack([points[:-1], points[1:]])[ring[:-1] == ring[1:]])

    @property
    def interior(self) -> "Window":
        """The part whose shape does not depend on the cells in it: all of a given window."""
        return self

    def contains(self, x: Floats, y: Floats) -> Bools:
        """Which points lie in the window or on its edge."""
        shapely.prepare(self.polygon)
        return np.asarray(shapely.intersects_xy(self.polygon, x, y))

    def moved(self, scale: float, dx: float, dy: float) -> "Window":
        """The window scaled about the origin, then shifted."""
        return Outline(shapely.transform(self.polygon, lambda xy: scale * xy + [dx, dy]))


@dataclass(frozen=True)
class Rectangle(Window):
    """A rectangle with sides along the axes."""

    xmin: float
    ymin: float
    xmax: float
    ymax: float

    def __post_init__(self) -> None:
        for name in ("xmin", "ymin", "xmax", "ymax"):
            object.__setattr__(self, name, checks.number(f"window's {name}", getattr(self, name)))
        if self.xmax <= self.xmin or self.ymax <= self.ymin:
            raise ValueError(
                f"window={self.bounds} has no area. The order is (xmin, ymin, xmax, ymax)."
            )

    @cached_property
    def polygon(self) -> shapely.Geometry:
        return shapely.box(*self.bounds)

    @property
    def bounds(self) -> Bounds:
        return self.xmin, self.ymin, self.xmax, self.ymax

    @property
    def area(self) -> float:
        return (self.xmax - self.xmin) * (self.ymax - self.ymin)

    def contains(self, x: Floats, y: Floats) -> Bools:
        return (x >= self.xmin) & (x <= self.xmax) & (y >= self.ymin) & (y <= self.ymax)

    def moved(self, scale: float, dx: float, dy: float) -> Window:
        return Rectangle(*(scale * np.array(self.bounds) + [dx, dy, dx, dy]).tolist())


class Outline(Window):
    """A polygon, or several, with any holes."""

    def __init__(self, polygon: shapely.Geometry) -> None:
        if not isinstance(polygon, shapely.Polygon | shapely.MultiPolygon) or polygon.is_empty:
            raise ValueError(f"window must be a polygon with some area, not {polygon!r}.")
        if not polygon.is_valid:
            raise ValueError(
                f"window is not a valid polygon ({shapely.is_valid_reason(polygon)}). "
                "shapely.make_valid can mend it."
            )
        self._polygon = polygon

    @property
    def polygon(self) -> shapely.Geometry:
        return self._polygon

    def __repr__(self) -> str:
        return f"Outline(area={self.area:.6g})"


class EstimatedWindow(Window):
    """The region that cells cover, holes left out. It is traced when first asked for."""

    def __init__(self, x: Floats, y: Floats) -> None:
        self._x, self._y = x, y

    @cached_property
    def is_known(self) -> bool:
        return len(self._x) > 1 and bool(np.ptp(self._x) or np.ptp(self._y))

    @cached_property
    def polygon(self) -> shapely.Geometry:
        from .tracing import trace_outline  # loads numba, which most uses of Cells never need

        return trace_outline(self._x, self._y)

    @cached_property
    def interior(self) -> Window:
        """An outline hugs the cells that shape it, so only those within it have a fair density."""
        from .tracing import trace_outline

        return Outline(trace_outline(self._x, self._y, interior=True))

    def moved(self, scale: float, dx: float, dy: float) -> Window:
        return EstimatedWindow(scale * self._x + dx, scale * self._y + dy)

    def __repr__(self) -> str:
        return f"EstimatedWindow({len(self._x):,} cells)"


class Solid(Window):
    """Stands for the window of cells in 3-D, which have none."""

    @property
    def polygon(self) -> shapely.Geometry:
        raise ValueError(checks.NEEDS_A_PLANE)

    def moved(self, scale: float, dx: float, dy: float) -> Window:
        return self

    def __repr__(self) -> str:
        return "Solid()"


def as_window(window: WindowLike) -> Window:
    """Read (xmin, ymin, xmax, ymax), a shapely polygon or an n × 2 array of vertices."""
    if isinstance(window, Window):
        return window
    if isinstance(window, shapely.Geometry):
        return Outline(window)
    problem = ValueError(
        "window must be (xmin, ymin, xmax, ymax), a shapely polygon or a list of (x, y) "
        f"vertices, not {window!r}."
    )
    try:
        values = np.asarray(window, dtype=float)
    except (TypeError, ValueError):
        raise problem from None
    if values.shape == (4,):
        return Rectangle(*values.tolist())
    if values.ndim == 2 and values.shape[1] == 2 and len(values) >= 3:
        return Outline(shapely.Polygon(values))
    raise problem
