"""The ecotone command. Numerical libraries load only once a command runs."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


@app.callback(invoke_without_command=True)
def ecotone(context: typer.Context) -> None:
    """Calibrated statistics and power studies for spatial single-cell tissue data."""
    if context.invoked_subcommand is None:
        typer.echo(context.get_help())


@app.command()
def power(
    study: Annotated[
        str | None, typer.Argument(help="A TOML study file, or a built-in study's name.")
    ] = None,
    pilot: Annotated[
        Path | None, typer.Option(help="Your own images: a CSV or Parquet file, or a folder.")
    ] = None,
    types: Annotated[
        tuple[str, str] | None,
        typer.Option(metavar="A B", help="With --pilot: do A cells gather around B cells?"),
    ] = None,
    radius: Annotated[
        float | None, typer.Option(help="With --pilot: in its coordinates' unit. [default: 20]")
    ] = None,
    column: Annotated[
        list[str] | None,
        typer.Option(
            metavar="ROLE=NAME",
            help="With --pilot: its column for x, y, cell_type, sample or patient. Repeatable.",
        ),
    ] = None,
    effects: Annotated[
        str | None, typer.Option(metavar="0.1,0.2", help="Other effect sizes; a null is kept.")
    ] = None,
    sizes: Annotated[
        str | None, typer.Option(metavar="5,10,20", help="Other sizes, such as patients.")
    ] = None,
    replicates: Annotated[int | None, typer.Option(help="For each condition.")] = None,
    seed: Annotated[int | None, typer.Option(help="The same seed gives the same results.")] = None,
    jobs: Annotated[int, typer.Option(help="Worker processes; -1 is one for each core.")] = -1,
    out: Annotated[
        Path | None, typer.Option(help="The results' folder. [default: a new ecotone-power]")
    ] = None,
) -> None:
    """Will I detect the effect, with how many patients, and can I trust the test?"""
    from .power import choose_plan, resize, run_power

    plan = choose_plan(study, pilot, types, radius, column or [])
    run_power(resize(plan, effects, sizes, replicates, seed), jobs, out)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command. Bad input gets one line and exit status 2."""
    try:
        sys.exit(app(arguments, prog_name="ecotone", standalone_mode=False) or 0)
    except typer.Abort:
        sys.exit(130)
    except (typer.TyperException, ValueError, OSError) as error:
        message = error.format_message() if isinstance(error, typer.TyperException) else str(error)
        print(f"ecotone: {' '.join(message.split())}", file=sys.stderr)
        sys.exit(2)
