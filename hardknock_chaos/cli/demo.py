"""The `demo` command."""

import shlex
from pathlib import Path

import click

from hardknock_chaos.cli.init import examples_folder
from hardknock_chaos.cli.options import out_option
from hardknock_chaos.cli.output import json_option, tell
from hardknock_chaos.cli.run import run_and_report
from hardknock_chaos.errors import ExitCode

_INTRODUCTION = """\
Two agents, one naive and one hardened, do the same task while their model and
tools misbehave. The model is scripted, so this needs no key and no network."""


@click.command("demo")
@json_option
@out_option
def command(as_json: bool, out: Path | None) -> int | None:
    """Run the bundled demo: no key, no network."""
    campaign = examples_folder() / "quickstart.yaml"
    tell(_INTRODUCTION)
    result = run_and_report(campaign, as_json=as_json, out=out)
    if not as_json and result.exit_code == ExitCode.OK:
        tell("Next: run a `replay` command above, then use this campaign as a model for your own:")
        tell(f"  {shlex.quote(str(campaign))}")
    return result.exit_code
