"""The `guard` command."""

from pathlib import Path

import click

from hardknock_chaos.cli.failure import report_failure
from hardknock_chaos.cli.output import ANY_PATH, tell


@click.command("guard")
@click.argument("file", metavar="CAMPAIGN", type=ANY_PATH)
@click.argument("argv", metavar="-- COMMAND...", nargs=-1, required=True)
@click.option("--agent", metavar="NAME", help="Which agent the command is, if there are several.")
@click.option("--task", metavar="NAME", help="Which task's `forbid` rules apply, if there are several.")
@click.option(
    "--reflexes", type=ANY_PATH, metavar="FILE", help="Read the reflexes from this export, not the evidence."
)
@click.option("--scripted", is_flag=True, help="Let a service's `script` answer in place of a real model.")
def command(
    file: Path,
    argv: tuple[str, ...],
    agent: str | None,
    task: str | None,
    reflexes: Path | None,
    scripted: bool,
) -> int:
    """Run a real command behind the armed reflexes, with no faults.

    It runs in this folder, and its input, output, signals and exit code pass through.
    """
    import trio

    from hardknock_chaos.campaign.loading.loader import load_campaign
    from hardknock_chaos.guard.command import end_like
    from hardknock_chaos.guard.run import GuardedJob, guard

    try:
        job = GuardedJob.of(load_campaign(file), agent, task, reflexes, scripted=scripted)
        exit_code = trio.run(guard, job, argv, lambda text: tell(f"guard: {text}"))
    except Exception as error:
        # Standard output is the command's, and so is any --json among the arguments.
        return report_failure(error, as_json=False)
    return end_like(exit_code)
