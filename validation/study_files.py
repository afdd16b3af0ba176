"""Power plans from TOML files. A file is data: only an explicit `module:function` runs code."""

import dataclasses
import importlib
import inspect
import sys
import tomllib
from collections.abc import Callable, Collection, Hashable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from .. import methods, simulate
from ..tissue import checks
from ..tissue.convert import CellsLike, in_a_plane
from ..tissue.units import Microns, checked_radius
from .outcomes import table_row
from .power import PowerPlan

BUILT_IN = {path.stem: path for path in sorted(Path(__file__).with_name("studies").glob("*.toml"))}
DEFAULT_STUDY = "colocalisation"

_PILOT_RADIUS = Microns(20)

_KINDS = {"title": str, "description": str, "effect": str, "size": str, "labels": dict}
_KINDS |= {"grid": dict, "generate": dict, "analyses": dict}


@dataclass(frozen=True)
class Call:
    """A function by name, with fixed options."""

    name: str
    options: Mapping[str, Any]
    folder: Path = field(compare=False)
    row: Mapping[str, Any] | None = None  # of the table that the function returns
    random: bool = True  # whether it takes rng=

    @property
    def __wrapped__(self) -> Callable[..., Any]:
        """So that a stored study notices when the function's source changes."""
        return self.function

    @cached_property
    def function(self) -> Callable[..., Any]:
        """Import the function, looking first beside the study file, then in the working folder."""
        module, _, attribute = self.name.partition(":")
        if module.endswith(".py"):
            raise ValueError(f"name the module as it is imported, {Path(module).stem!r}")
        if not module.startswith("ecotone."):
            sys.path[:0] = [p for p in (str(self.folder), str(Path.cwd())) if p not in sys.path]
        found: Callable[..., Any] = getattr(importlib.import_module(module), attribute)
        return found

    def load(self) -> Callable[..., Any]:
        """`function`, with any failure to import it as a ValueError."""
        try:
            return self.function
        except Exception as error:  # importing the user's module can raise anything
            raise ValueError(
                f"cannot load {self.name!r}: {type(error).__name__}: {error}"
            ) from None

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        if not self.random:
            del keywords["rng"]
        result = self.function(*arguments, **self.options, **keywords)
        return result if self.row is None else table_row(result, self.row)


def load_plan(source: str | Path = DEFAULT_STUDY) -> PowerPlan:
    """Read a TOML study file, or take a built-in study by name."""
    path = Path(source) if Path(source).is_file() else BUILT_IN.get(str(source))
    if path is None:
        raise ValueError(
            f"{source} is neither a file nor a built-in study. "
            f"{checks.suggestion(source, BUILT_IN)}"
        )
    try:
        return _plan(tomllib.loads(path.read_text(encoding="utf-8-sig")), path.resolve().parent)
    except (ValueError, OSError) as error:
        raise ValueError(f"In {source}: {error}") from None


def pilot_plan(
    pilot: CellsLike, a: Hashable, b: Hashable, *, radius: float | None = None
) -> PowerPlan:
    """The built-in colocalisation study, on tissue made from pilot images by `from_pilot`.

    `radius` is 20 µm by default, provided that the cells' spacing could be in µm.
    """
    pilot = dataclasses.replace(in_a_plane(pilot), marks={})  # workers are sent a copy
    unit = "µm" if radius is None else "units"
    # A pilot may list only a few sparse types.
    radius = checked_radius(_PILOT_RADIUS if radius is None else radius, pilot, 0.05)
    reach = 0.75 * radius
    a, b = (pilot.types[pilot.type_code(name, "types")] for name in (a, b))
    plan = load_plan()

    def with_options(call: Any, **options: Any) -> Call:
        return Call(call.name, {**call.options, **options}, call.folder)

    n_images, n_people = len(pilot.samples), len(pilot.samples_by_patient)
    donor = "another patient" if n_people > 1 else "a copy of the pilot"
    return dataclasses.replace(
        plan,
        title=f"Will I detect that {a} cells gather around {b} cells?",
        description=(
            f"Tissue comes from the pilot (images: {n_images}; patients: {n_people}; cells: "
            f"{len(pilot):,}). Each simulated patient has one real image, onto which the {b} "
            f"pattern of {donor} is painted after being turned, reflected and moved at random. "
            f"Both types keep their real clustering, and cannot interact. The attraction strength "
            f"is the share of {a} cells that are then recruited to within {reach:g} {unit} of one "
            f"of the {b} cells; it is the same in all patients. Cells within {radius:g} {unit} are "
            "neighbours, and the tests are one-sided."
        ),
        generate=Call(
            "ecotone.simulate:from_pilot", {"pilot": pilot, "a": a, "b": b, "reach": reach}, Path()
        ),
        analyses={
            name: with_options(call, a=a, b=b, radius=radius)
            for name, call in plan.analyses.items()
        },
    )


def _plan(file: dict[str, Any], folder: Path) -> PowerPlan:
    _check_keys("the file", file, [item.name for item in dataclasses.fields(PowerPlan)])
    for key, value in file.items():
        if not isinstance(value, _KINDS.get(key, object)):
            wanted = f"a table, written [{key}]" if _KINDS[key] is dict else "text"
            raise ValueError(f"{key} must be {wanted}, not {value!r}.")
    for key in ("generate", "analyses"):
        if not file.get(key):
            raise ValueError(f"there is no [{key}{'.NAME' * (key == 'analyses')}] table. Add one.")
    grid = file.get("grid", {})
    roles = {"effect": ("strength", "effect"), "size": ("n_patients", "n_images", "size")}
    guesses = {role: next((n for n in names if n in grid), None) for role, names in roles.items()}
    built = {
        "grid": grid,
        "generate": _call("generate", file["generate"], simulate, folder, (), grid),
        "analyses": {
            name: _call(f"analyses.{name}", table, methods, folder, (None,), ())
            for name, table in file["analyses"].items()
        },
    }
    fields: dict[str, Any] = {**guesses, **file, **built}
    return PowerPlan(**fields)


def _call(
    where: str,
    table: Any,
    package: Any,
    folder: Path,
    arguments: tuple[None, ...],
    keywords: Collection[str],
) -> Call:
    """Find a table's function, and check that it can take what it will be given."""
    if not isinstance(table, dict) or not isinstance(table.get("function"), str):
        raise ValueError(f'[{where}] needs function = "name" or function = "module:name".')
    options = {key: value for key, value in table.items() if key not in ("function", "row")}
    if not isinstance(table.get("row", {}), dict):
        raise ValueError(f'[{where}] row must be like {{ a = "A", b = "B" }}.')
    name = table["function"]
    if ":" not in name:
        checks.one_of(f"[{where}] function", name, package.__all__)
        name = f"{package.__name__}:{name}"
    if name == "ecotone.simulate:from_pilot" and isinstance(options.get("pilot"), str):
        from ..tissue.reading.readers import read_cells

        options["pilot"] = dataclasses.replace(read_cells(folder / options["pilot"]), marks={})
    call = Call(name, options, folder, table.get("row"))
    signature = inspect.signature(call.load())
    if "rng" not in signature.parameters and ":" not in table["function"]:
        call = dataclasses.replace(call, random=False)
    if not any(p.kind is p.VAR_KEYWORD for p in signature.parameters.values()):
        _check_keys(f"[{where}] or the grid", [*options, *keywords], signature.parameters)
    if twice := set(options) & {*keywords, "rng"}:
        raise ValueError(f"[{where}] cannot set {checks.listing(twice)}, which the study sets.")
    try:
        signature.bind(*arguments, **options, **dict.fromkeys([*keywords, *["rng"] * call.random]))
    except TypeError as error:
        raise ValueError(
            f"[{where}] cannot call {name} with rng= and its options: {error}."
        ) from None
    return call


def _check_keys(where: str, keys: Collection[str], known: Collection[str]) -> None:
    for key in keys:
        if key not in known:
            raise ValueError(
                f"{where} has the unknown key {key!r}. {checks.suggestion(key, known)}"
            )
