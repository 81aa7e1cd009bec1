"""Reading a command's exit code."""

import signal
from typing import Literal


def ending_of(exit_code: int) -> Literal["success", "own_failure", "not_run", "signal"]:
    """How a command ended. 126 and 127 are the shell's, and 128 + N is how a shell reports signal N."""
    if exit_code < 0 or 128 < exit_code < 128 + signal.NSIG:
        return "signal"
    if exit_code in (126, 127):
        return "not_run"
    return "own_failure" if exit_code else "success"


def as_a_shell_reports(exit_code: int) -> int:
    return exit_code if exit_code >= 0 else 128 - exit_code
