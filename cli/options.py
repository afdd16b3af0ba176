"""Options that several commands share, and what they stand for."""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from ..tissue.cells import Cells

_ROLES = ("x", "y", "z", "cell_type", "sample", "patient", "cell_id")

Pilot = Annotated[Path | None, typer.Option(help="Your own images: a cell table, or a folder.")]
Types = Annotated[
    tuple[str, str] | None,
    typer.Option(metavar="A B", help="With --pilot: do A cells gather around B cells?"),
]
Columns = Annotated[
    list[str] | None,
    typer.Option(
        "--column",
        metavar="ROLE=NAME",
        help=f"The cell table's column for one of {', '.join(_ROLES)}. Repeatable.",
    ),
]
PixelSize = Annotated[
    float | None, typer.Option(help="µm for each unit of the coordinates; 1 if they are µm.")
]
Seed = Annotated[int | None, typer.Option(help="The same seed gives the same results.")]
Jobs = Annotated[int, typer.Option(help="Worker processes; -1 is one for each core.")]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
]
Timeout = Annotated[
    float | None, typer.Option(help="Seconds after which one analysis is kept as a failure.")
]
Out = Annotated[
    Path | None,
    typer.Option(help="The results' folder; an unfinished run resumes there. [default: a new one]"),
]


def in_their_words(message: str) -> str:
    """A message with the reader's keywords as the options that stand for them."""
    message = message.replace("sample=False", "--column sample=").replace("z=False", "--column z=")
    message = re.sub(
        r"sample=\[(.*?)\]", lambda m: "sample=" + m[1].replace(", ", " and sample="), message
    )
    message = message.replace(", to read_cells or as_cells", "")
    message = message.replace("layer=, to analyse, read_cells or as_cells", "--layer")
    message = re.sub(rf"\b(with|and|[Pp]ass) ({'|'.join(_ROLES)})=", r"\1 --column \2=", message)
    return message.replace("encoding=", "--encoding ").replace("pixel_size", "--pixel-size")


def read(path: Path | list[Path], columns: list[str] | None, **options: Any) -> "Cells":
    """Read cells, with any --column options."""
    from ..tissue import checks
    from ..tissue.reading.readers import read_cells

    names: dict[str, Any] = {}
    for role, _, name in (each.partition("=") for each in columns or ()):
        checks.one_of("--column's role", role, _ROLES)
        names[role] = name or None
    if "z" in names:
        names["z"] = names["z"] or False
    if "sample" in names:
        given = [each.partition("=")[2] for each in columns or () if each.startswith("sample=")]
        names["sample"] = list(filter(None, given)) or False
    return read_cells(path, **names, **options)


def read_pilot(
    path: Path | None, types: object, columns: list[str] | None, pixel_size: float | None
) -> "Cells | None":
    """The pilot, if there is one."""
    from ..tissue import checks

    if path is None:
        if types or columns or pixel_size is not None:
            raise ValueError("--types, --column and --pixel-size describe a pilot. Add --pilot.")
        return None
    cells = read(path, columns, pixel_size=pixel_size)
    if types is None:
        raise ValueError(f"--pilot needs --types A B. It has {checks.listing(cells.types, 40)}.")
    return cells


def numbers(option: str, text: str | None) -> list[float] | None:
    """An option's numbers, which have commas between. Whole ones are integers."""
    if text is None:
        return None
    try:
        values = dict.fromkeys(float(part) for part in text.split(","))
    except ValueError:
        raise ValueError(f"{option} must be numbers with commas between, not {text!r}.") from None
    return [int(value) if value.is_integer() else value for value in values]


@contextlib.contextmanager
def workers(jobs: int, scheduler: str | None, timeout: float | None) -> Iterator[dict[str, Any]]:
    """The keywords of `run_study` that say where it runs."""
    if scheduler is None:
        yield {"n_jobs": jobs, "timeout": timeout}
        return
    from ..tissue.extras import import_extra

    with import_extra("distributed", "dask").Client(scheduler, set_as_default=False) as client:
        yield {"client": client, "timeout": timeout}
