"""The `scan` command."""

import fcntl
import os
import stat
import sys
import termios
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from hardknock_chaos.cli.options import jobs_option, only_option, out_option, seed_option
from hardknock_chaos.cli.output import json_option
from hardknock_chaos.cli.run import showing
from hardknock_chaos.errors import UsageError


@click.command("scan", context_settings={"allow_interspersed_args": False})
@click.argument("argv", metavar="-- COMMAND...", nargs=-1, required=True)
@click.option(
    "--file",
    default="campaign.yaml",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="The campaign to write, with a cassette beside it.  [default: campaign.yaml]",
)
@click.option("--check", metavar="COMMAND", help="A check of your own. Exit 0 accepts the agent's work.")
@click.option(
    "--live",
    metavar="COST",
    help="Let the real model answer after a fault, up to this many dollars. No write is ever sent again.",
)
@click.option(
    "--copy",
    "copies",
    multiple=True,
    metavar="PATH",
    help="Give each trial a copy of a path that git ignores.",
)
@out_option
@json_option
@jobs_option
@seed_option
@only_option
def command(as_json: bool, live: str | None, **options: Any) -> int | None:
    """Run your agent's command once, and find out what trouble it can take.

    That one run is real, and is recorded. Every later trial replays it with a fault, and costs nothing.

    \b
      hardknock-chaos scan -- python agent.py "Refund order 7"
    """
    from hardknock_chaos.scan.explanations import GIVE_IT_INPUT
    from hardknock_chaos.scan.run import ScanRequest, scan

    if _has_input():
        raise UsageError("scan was given input, which its many trials cannot share", GIVE_IT_INPUT)
    request = ScanRequest(live=None if live is None else _dollars(live), **options)
    with showing(request.out, as_json=as_json) as (progress, deliver):
        return scan(request, progress, deliver).exit_code


def _dollars(text: str) -> float:
    with suppress(ValueError):
        if 0 < (cost := float(text.removeprefix("$"))) < float("inf"):
            return cost
    raise UsageError(
        f"--live takes the most to spend, and '{text}' is no amount", "Write it like --live 2.50."
    )


def _has_input() -> bool:
    """Whether a pipe or a file has something for the command, which would otherwise be dropped unseen."""
    with suppress(OSError):
        if stat.S_IFMT(os.fstat(0).st_mode) in (stat.S_IFIFO, stat.S_IFREG):
            return int.from_bytes(fcntl.ioctl(0, termios.FIONREAD, bytes(4)), sys.byteorder) > 0
    return False
