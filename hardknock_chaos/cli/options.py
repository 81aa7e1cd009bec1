"""The options that several commands take."""

from pathlib import Path

import click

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
