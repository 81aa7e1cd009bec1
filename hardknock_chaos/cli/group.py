"""The commands as one group, and how the process ends."""

import gc
import shlex
import signal
import sys
from collections.abc import Callable
from importlib import import_module
from typing import NoReturn

import click

from hardknock_chaos._version import __version__
from hardknock_chaos.cli.failure import report_failure
from hardknock_chaos.cli.output import prepare_streams
from hardknock_chaos.errors import UsageError, did_you_mean

COMMANDS = (
    "scan",
    "demo",
    "init",
    "doctor",
    "plan",
    "run",
    "runs",
    "show",
    "replay",
    "report",
    "compare",
    "prune",
    "baseline",
    "reflex",
    "lessons",
    "guard",
    "bridge",
    "schema",
    "completion",
)


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in COMMANDS:
            command: click.Command = import_module(f"{__package__}.{cmd_name}").command
            return command
        if ctx.resilient_parsing:
            return None
        is_campaign = cmd_name.endswith((".yaml", ".yml"))
        run = f"hardknock-chaos run {shlex.quote(cmd_name)}"
        fix = f"Did you mean `{run}`?" if is_campaign else did_you_mean(cmd_name, COMMANDS)
        raise UsageError(f"there is no command '{cmd_name}'", fix)


@click.group(
    cls=_LazyGroup,
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog="New here? Put the command that runs your agent after `hardknock-chaos scan --`. "
    "Or try `hardknock-chaos demo`, which needs no key and no network.",
)
@click.version_option(__version__, message="%(prog)s %(version)s")
def group() -> None:
    """Find out how much trouble an AI agent can take."""


def run(allow_interrupts: Callable[[], object]) -> NoReturn:
    # Start-up makes many objects and no garbage, so collecting every 700 of them is wasted.
    gc.set_threshold(20_000)
    prepare_streams()
    sys.unraisablehook = _interrupt_again
    arguments = sys.argv[1:]
    own = arguments[: arguments.index("--")] if "--" in arguments else arguments
    try:
        try:
            allow_interrupts()
            code = group.main(arguments or ["--help"], "hardknock-chaos", standalone_mode=False)
        finally:
            signal.signal(signal.SIGINT, signal.SIG_IGN)  # all that is left is to say how it ended
    except (Exception, KeyboardInterrupt, BaseExceptionGroup) as error:
        code = report_failure(error, as_json="--json" in own)
    gc.freeze()  # Otherwise Python searches every object for garbage once more as it exits.
    sys.exit(int(code or 0))


def _interrupt_again(lost: "sys.UnraisableHookArgs") -> None:
    """Raise again a Ctrl-C that landed in a finalizer, where Python would drop it. Every import runs one."""
    if not isinstance(lost.exc_value, KeyboardInterrupt):
        sys.__unraisablehook__(lost)
        return
    signal.signal(signal.SIGALRM, lambda *_: signal.raise_signal(signal.SIGINT))
    signal.setitimer(signal.ITIMER_REAL, 0.001)  # Late enough for this hook to have returned.
