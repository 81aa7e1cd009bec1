"""The options that several commands take."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import click

F = TypeVar("F", bound=Callable[..., object])

out_option = click.option(
    "--out",
    type=click.Path(file_okay=False, writable=True, path_type=Path),
    metavar="DIR",
    help="Where the reports go.  [default: reports/CAMPAIGN/RUN]",
)
jobs_option = click.option(
    "--jobs", type=click.IntRange(min=1), metavar="N", help="How many trials run at once."
)
seed_option = click.option("--seed", type=int, metavar="N", help="The root of every random draw.")
only_option = click.option(
    "--only", multiple=True, metavar="PROFILE", help="Run just this profile. May be repeated."
)


def clock_option(default: str = "the campaign's") -> Callable[[F], F]:
    return click.option(
        "--clock",
        type=click.Choice(["real", "skip"]),
        help=f"With skip, a trial jumps over the time in which it only waits.  [default: {default}]",
    )
