"""Errors that say whose mistake it was, how to fix it and which exit code follows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from enum import IntEnum


class ExitCode(IntEnum):
    """The exit codes of the command line."""

    OK = 0
    MISSED = 1
    USAGE = 2
    NO_SOUND_ANSWER = 3
    HARNESS = 4
    INTERRUPTED = 130
    TERMINATED = 143


class HardknockError(Exception):
    """An expected failure: it is shown as a cause and a fix, never as a traceback."""

    exit_code = ExitCode.HARNESS

    def __init__(self, cause: str, fix: str | None = None) -> None:
        super().__init__(cause)
        self.cause = cause
        self.fix = fix

    def __str__(self) -> str:
        return f"{self.cause}\n  {self.fix}" if self.fix else self.cause


class HarnessError(HardknockError):
    """A failure of the harness, or of something under its control. It never counts against the agent."""


class UsageError(HardknockError):
    """A request of the user's that cannot be carried out."""

    exit_code = ExitCode.USAGE


class NoSoundAnswer(HardknockError):
    """A command that ends before it has trials from which to answer."""

    exit_code = ExitCode.NO_SOUND_ANSWER


class _Terminated(HardknockError):
    exit_code = ExitCode.TERMINATED


def raise_if_interrupted(exit_code: int | None, if_terminated: str) -> None:
    """End a command whose run was stopped by a signal. `if_terminated` is the message for SIGTERM."""
    if exit_code == ExitCode.INTERRUPTED:
        raise KeyboardInterrupt
    if exit_code == ExitCode.TERMINATED:
        raise _Terminated(if_terminated)


@dataclass(frozen=True)
class Problem:
    """One mistake in a campaign file."""

    file: str
    line: int | None
    cause: str
    fix: str | None = None

    def __str__(self) -> str:
        place = self.file if self.line is None else f"{self.file}:{self.line}"
        return f"{place}: {self.cause}" + (f"\n  {self.fix}" if self.fix else "")


class CampaignError(UsageError):
    """Every mistake in a campaign file, reported together."""

    def __init__(self, problems: Sequence[Problem]) -> None:
        super().__init__("\n".join(map(str, problems)))
        self.problems = tuple(problems)


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """The fix for a name that is not among `choices`: the nearest one, or else all of them."""
    known = sorted(choices)
    if nearest := get_close_matches(word, known, n=1) or get_close_matches(word.lower(), known, n=1):
        return f"Did you mean '{nearest[0]}'?"
    return f"Choose from: {', '.join(known)}." if known else "None is declared."


def leaves(error: BaseException) -> list[BaseException]:
    """The errors inside however many exception groups."""
    if not isinstance(error, BaseExceptionGroup):
        return [error]
    return [leaf for inner in error.exceptions for leaf in leaves(inner)]
