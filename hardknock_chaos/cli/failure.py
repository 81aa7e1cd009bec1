"""How a command that failed ends: a cause, a fix and an exit code."""

import errno
import os
import traceback
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict

import click

from hardknock_chaos.cli.output import print_json, tell
from hardknock_chaos.errors import CampaignError, ExitCode, HardknockError, HarnessError, UsageError


class _InterruptedError(HardknockError):
    exit_code = ExitCode.INTERRUPTED


def report_failure(raised: BaseException, *, as_json: bool) -> int:
    if os.environ.get("HARDKNOCK_CHAOS_DEBUG") == "1":
        tell("".join(traceback.format_exception(raised)))
    error = _explained(raised)
    problems = error.problems if isinstance(error, CampaignError) else ()
    tell(str(error) if problems or isinstance(error, _InterruptedError) else f"error: {error}")
    if as_json:
        details = {"cause": error.cause, "fix": error.fix, "problems": list(map(asdict, problems))}
        with suppress(HarnessError):
            print_json({"error": details, "exit_code": error.exit_code})
    return error.exit_code


def _explained(error: BaseException) -> HardknockError:
    # These two can happen anywhere, even in an import, so the error that wraps them is not the cause.
    if any(isinstance(each, KeyboardInterrupt | click.Abort) for each in _chain(error)):
        return _InterruptedError("Interrupted.")
    if any(isinstance(each, OSError) and each.errno == errno.EMFILE for each in _chain(error)):
        return HarnessError("too many open files", "Raise the limit with `ulimit -n`, or lower --jobs.")
    match error:
        case HardknockError():
            return error
        case BaseExceptionGroup():
            return min(map(_explained, error.exceptions), key=_precedence)
        case click.UsageError():
            command = error.ctx.command_path if error.ctx else "hardknock-chaos"
            return UsageError(error.format_message(), f"See `{command} --help`.")
    from hardknock_chaos.common.registry import plugin_behind

    culprit = f"the plugin {package}" if (package := plugin_behind(error)) else "hardknock-chaos"
    return HarnessError(
        f"unexpected {type(error).__name__}: {str(error).partition(chr(10))[0]}",
        f"This is a bug in {culprit}. Set HARDKNOCK_CHAOS_DEBUG=1 to see the traceback.",
    )


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__


def _precedence(error: HardknockError) -> tuple[bool, bool]:
    return error.exit_code != ExitCode.INTERRUPTED, error.exit_code != ExitCode.USAGE
