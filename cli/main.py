"""The ecotone command. Numerical libraries load only once a command runs."""

import io
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from . import options

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


@app.callback(invoke_without_command=True)
def ecotone(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False,
) -> None:
    """Calibrated statistics and power studies for spatial single-cell tissue data."""
    if version:
        from importlib import metadata

        typer.echo(f"ecotone {metadata.version('ecotone')}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        typer.echo(context.get_help())


@app.command()
def power(
    study: Annotated[
        str | None, typer.Argument(help="A TOML study file, or a built-in study's name.")
    ] = None,
    pilot: options.Pilot = None,
    types: options.Types = None,
    radius: Annotated[
        float | None, typer.Option(help="With --pilot: in its coordinates' unit. [default: 20 µm]")
    ] = None,
    question: Annotated[
        str | None,
        typer.Option(
            help="With --pilot: colocalisation (the default), groups, paired or survival."
        ),
    ] = None,
    fold: Annotated[
        str | None,
        typer.Option(metavar="1.5,2", help="With --pilot: the effects. [default: around its own]"),
    ] = None,
    group: Annotated[
        str | None, typer.Option(help="With --question groups: the pilot's column of two groups.")
    ] = None,
    target: Annotated[
        float | None, typer.Option("--power", help="With --pilot: the power wanted. [default: 0.8]")
    ] = None,
    tests: Annotated[
        int | None, typer.Option(help="With --pilot: how many pairs will be tested.")
    ] = None,
    dropout: Annotated[
        float | None, typer.Option(help="With --pilot: the share of patients who will be lost.")
    ] = None,
    images: Annotated[
        int | None, typer.Option(help="With --pilot: images for each patient. [default: as it has]")
    ] = None,
    field: Annotated[
        float | None, typer.Option(help="With --pilot: the side of smaller, square fields.")
    ] = None,
    columns: options.Columns = None,
    pixel_size: options.PixelSize = None,
    effects: Annotated[
        str | None,
        typer.Option(
            metavar="0.1,0.2",
            help="Other effect sizes; a null is kept. With --pilot, these strengths of attraction "
            "are planted, to compare tests.",
        ),
    ] = None,
    sizes: Annotated[
        str | None, typer.Option(metavar="5,10,20", help="Other sizes, such as patients.")
    ] = None,
    replicates: Annotated[int | None, typer.Option(help="For each condition.")] = None,
    seed: options.Seed = None,
    jobs: options.Jobs = -1,
    scheduler: options.Scheduler = None,
    timeout: options.Timeout = None,
    out: options.Out = None,
) -> None:
    """Will I detect the effect, with how many patients, and can I trust the test?"""
    cells = options.read_pilot(pilot, types, columns, pixel_size)
    sizing = {
        "question": question,
        "fold": options.numbers("--fold", fold),
        "groups": group,
        "power": target,
        "n_tests": tests,
        "dropout": dropout,
        "images_per_patient": images,
        "field": field,
    }
    if cells is not None and types is not None and study is None and effects is None:
        from .size import run_size_study

        common = {"radius": radius, "replicates": replicates, "seed": seed}
        n_patients = options.numbers("--sizes", sizes)
        run_size_study(cells, types, pilot, out, n_patients=n_patients, **sizing, **common)
        return
    if any(value is not None for value in sizing.values()):
        raise ValueError("Those options size a study. They need --pilot, and no --effects.")
    from .power import choose_plan, resize, run_power

    plan = resize(choose_plan(study, cells, types, radius), effects, sizes, replicates, seed)
    with options.workers(jobs, scheduler, timeout) as running:
        run_power(plan, [pilot], out, **running)


@app.command()
def audit(
    test: Annotated[
        str | None, typer.Argument(help="Your test, as module:function. [default: all of ours]")
    ] = None,
    kind: Annotated[
        str | None,
        typer.Option(
            help="colocalisation (the default for your test), zones, mark-association, "
            "ligand-receptor, niche-structure, group-comparison, paired-change, several-groups, "
            "change-between-arms, continuous-outcome, survival or independent-rows."
        ),
    ] = None,
    pilot: options.Pilot = None,
    types: options.Types = None,
    columns: options.Columns = None,
    pixel_size: options.PixelSize = None,
    replicates: Annotated[
        int | None, typer.Option(help="For each scenario. [default: 1000; for all of ours, 200]")
    ] = None,
    seed: options.Seed = 0,
    jobs: options.Jobs = -1,
    scheduler: options.Scheduler = None,
    timeout: options.Timeout = None,
    out: options.Out = None,
) -> None:
    """Does a test hold its level, and has it power? The exit status is 1 if not."""
    from .audit import run_audit

    cells = options.read_pilot(pilot, types, columns, pixel_size)
    replicates = (1000 if test else 200) if replicates is None else replicates
    with options.workers(jobs, scheduler, timeout) as running:
        passed = run_audit(
            test,
            kind,
            [pilot],
            out,
            pilot=cells,
            types=types,
            replicates=replicates,
            seed=seed,
            **running,
        )
    raise typer.Exit(0 if passed else 1)


@app.command()
def analyse(
    cells: Annotated[
        list[Path] | None,
        typer.Argument(help="Cell tables, or a folder of them. [default: a simulated cohort]"),
    ] = None,
    clinical: Annotated[
        Path | None, typer.Option(help="A table with a row for each sample or patient.")
    ] = None,
    join: Annotated[
        list[Path] | None, typer.Option(help="A table of cells' types or markers. Repeatable.")
    ] = None,
    columns: options.Columns = None,
    pixel_size: options.PixelSize = None,
    encoding: Annotated[str | None, typer.Option(help="If not Unicode, such as cp1252.")] = None,
    layer: Annotated[str | None, typer.Option(help="The layer of an .h5ad file to use.")] = None,
    radius: Annotated[
        float | None, typer.Option(help="Cells this close are neighbours. [default: 20 µm]")
    ] = None,
    niches: Annotated[int, typer.Option(help="How many niches to fit.")] = 4,
    domains: Annotated[int, typer.Option(help="How many domains to find.")] = 5,
    marker: Annotated[
        list[str] | None, typer.Option(help="A marker's column. Repeatable. [default: all]")
    ] = None,
    group: Annotated[
        list[str] | None, typer.Option(help="A column of groups. Repeatable. [default: all]")
    ] = None,
    formula: Annotated[
        str | None, typer.Option(help='A model of the features, such as "timepoint * arm + age".')
    ] = None,
    batch: Annotated[
        list[str] | None,
        typer.Option(help="A column to adjust for. Repeatable. [default: by its name]"),
    ] = None,
    compartment: Annotated[
        str | None, typer.Option(help="A column of cells' compartments. [default: from the types]")
    ] = None,
    survival: Annotated[
        tuple[str, str] | None,
        typer.Option(metavar="TIME EVENT", help="Their columns; an event is 1, and censoring 0."),
    ] = None,
    seed: options.Seed = 0,
    out: Annotated[
        Path | None, typer.Option(help="The results' folder. [default: a new one]")
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace its results.")] = False,
) -> None:
    """Niches, colocalisation, domains, groups and survival, as tables and a report."""
    from ..simulate.example import example_cohort
    from .analyse import run_analysis

    reading = {"clinical": clinical, "pixel_size": pixel_size, "encoding": encoding, "layer": layer}
    if not cells and (join or columns or any(value is not None for value in reading.values())):
        raise ValueError("Those options describe a cell table. Name one.")
    run_analysis(
        lambda: (
            options.read(cells, columns, join=join or (), variables=marker or None, **reading)
            if cells
            else example_cohort(rng=0)
        ),
        [*(cells or ()), *(join or ()), clinical],
        out,
        overwrite,
        n_niches=niches,
        n_domains=domains,
        markers=marker or None,
        groups=group or None,
        formula=formula,
        batch=batch or None,
        compartment=compartment,
        survival=survival,
        seed=seed,
        **({} if radius is None else {"radius": radius}),
    )


@app.command()
def reproduce(
    data: Annotated[
        Path | None, typer.Option(help="The folder of the papers' data. [default: $ECOTONE_DATA]")
    ] = None,
) -> None:
    """Set the five papers' figures beside ours."""
    from .reproduce import run_reproduce

    raise typer.Exit(0 if run_reproduce(data) else 1)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command. Bad input gets one line and exit status 2."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a pipe on Windows has no α
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: _say(message)
            sys.exit(app(arguments, prog_name="ecotone", standalone_mode=False) or 0)
    except typer.Abort:
        sys.exit(130)
    except (typer.TyperException, ValueError, OSError, ImportError) as error:
        _say(error.format_message() if isinstance(error, typer.TyperException) else error)
        sys.exit(2)


def _say(message: object) -> None:
    print(f"ecotone: {options.in_their_words(' '.join(str(message).split()))}", file=sys.stderr)
