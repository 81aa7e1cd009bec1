"""The `demo` command."""

import shlex
from pathlib import Path

import click

from hardknock_chaos.cli.init import examples_folder
from hardknock_chaos.cli.options import out_option
from hardknock_chaos.cli.output import json_option, tell
from hardknock_chaos.cli.run import run_and_report
from hardknock_chaos.errors import ExitCode, UsageError

_INTRODUCTIONS = {
    "quickstart": """\
Two agents, one naive and one hardened, do the same task while their model and
tools misbehave. The model is scripted, so this needs no key and no network.""",
    "long-audit": """\
An agent audits a chat service for 40 minutes, and its token expires at
minute 31. Idle time is skipped. This needs no key and no network.""",
}


@click.command("demo")
@click.argument("name", default="quickstart", type=click.Choice(list(_INTRODUCTIONS)), metavar="[NAME]")
@json_option
@out_option
def command(name: str, as_json: bool, out: Path | None) -> int | None:
    """Run a bundled demo, quickstart or long-audit: no key, no network."""
    campaign = examples_folder() / f"{name}.yaml"
    if name == "long-audit":
        _require_a_skipping_clock()
    tell(_INTRODUCTIONS[name])
    result = run_and_report(campaign, as_json=as_json, out=out)
    if not as_json and result.exit_code == ExitCode.OK:
        tell("Next: run a `replay` command above, then use this campaign as a model for your own:")
        tell(f"  {shlex.quote(str(campaign))}")
    return result.exit_code


def _require_a_skipping_clock() -> None:
    import trio

    from hardknock_chaos.doctor.workflow import why_cannot_skip

    if obstacle := trio.run(why_cannot_skip):
        fix = f"{obstacle.fix} `hardknock-chaos demo` needs no skipping."
        raise UsageError(f"this demo would take hours in real time. {obstacle.cause}", fix)
