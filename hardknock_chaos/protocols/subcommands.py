"""The words of a command line that name what a program is to do, such as `pr merge`."""

import re
from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

_WORD = re.compile(r"[A-Za-z][\w:.-]{0,63}", re.ASCII)
_MAX_WORDS = 6
_LOOKS = {"describe", "get", "help", "list", "show", "view"}
"""What follows one of these is looked at, and not done."""
_ACTS = {"add", "commit", "create", "exec", "new", "post", "send", "set"}

_GIT_OPTIONS_WITH_A_VALUE = (
    "-C",
    "-c",
    "--git-dir",
    "--work-tree",
    "--namespace",
    "--config-env",
    "--attr-source",
)
_GIT_GROUPS = {"bisect", "lfs", "notes", "reflog", "remote", "stash", "submodule", "subtree", "worktree"}
_NEVER_AN_ALIAS = {
    *("add", "apply", "blame", "branch", "cat-file", "checkout", "clean", "clone", "commit", "config"),
    *("diff", "fetch", "grep", "init", "log", "ls-files", "merge", "mv", "pull", "push", "rebase", "remote"),
    *("reset", "restore", "rev-list", "rev-parse", "rm", "show", "stash", "status", "switch", "tag"),
}
_GIT_IN_SHELL = re.compile(r"\bgit\s+([^;&|()`\"']+)")
_CURL_METHOD = re.compile(r"\0(?:-[a-zA-Z]*X\0?|--request[\0=])([A-Za-z]+)(?=\0|$)")


class Subcommands(NamedTuple):
    """The subcommands that a command line may name, such as `pr`, `merge` and `pr merge`."""

    sure: tuple[str, ...] = ()
    possible: tuple[str, ...] = ()
    """Each needs a word that may instead be the value of the option before it."""


def read_command(program: str, arguments: Sequence[str], aliases: str) -> tuple[Sequence[str], Subcommands]:
    """The arguments that say what to do, and their subcommands. `aliases` is the answer to `alias_query`."""
    if program != "git":
        return arguments, _subcommands_of(program, arguments)
    entries = (entry.partition("\n") for entry in aliases.split("\0"))
    unused = {name.removeprefix("alias."): value for name, _, value in entries}
    command = _past_gits_options(arguments)
    while command and command[0] not in _NEVER_AN_ALIAS and (value := unused.pop(command[0].lower(), None)):
        command = _past_gits_options([*value.split(), *command[1:]])
    return command, _subcommands_of_git(command)


def _subcommands_of(program: str, arguments: Sequence[str]) -> Subcommands:
    """The subcommands of any program but git."""
    if program == "curl":
        return Subcommands(tuple(_CURL_METHOD.findall("\0".join(["", *arguments]))))
    words: list[tuple[str, bool]] = []
    sure: list[str] = []
    may_be_a_value = False
    for at, argument in enumerate(arguments):
        if argument == "--help" and not may_be_a_value and at == len(arguments) - 1:
            return Subcommands()
        if argument == "--" or len(sure) == _MAX_WORDS or (sure and sure[-1] in _LOOKS):
            break
        if argument.startswith(("-", "+")):
            may_be_a_value = argument.startswith("-") and "=" not in argument
            continue
        is_a_word = _WORD.fullmatch(argument) is not None
        if not may_be_a_value:
            if not is_a_word:
                break
            sure.append(argument)
            words.append((argument, True))
        elif is_a_word and len(sure) < 2 and _ACTS.isdisjoint(sure) and len(words) < 2 * _MAX_WORDS:
            words.append((argument, False))
        may_be_a_value = False
    readings = (
        [word for at, (word, is_sure) in enumerate(words) if is_sure or at == doubted]
        for doubted in range(len(words))
    )
    possible = {run for reading in readings for run in _runs(reading)}.difference(_runs(sure))
    return Subcommands(_runs(sure), tuple(sorted(possible)))


def _subcommands_of_git(command: Sequence[str]) -> Subcommands:
    """The subcommands of git. `command` is what follows its own options, with aliases expanded."""
    if command and command[0].startswith("!"):
        called = (_past_gits_options(each.split()) for each in _GIT_IN_SHELL.findall(" ".join(command)))
        runs = tuple(run for each in called for run in _subcommands_of_git(each).sure)
        return (
            Subcommands(possible=runs) if re.search(r"\|\||\bif\b", " ".join(command)) else Subcommands(runs)
        )
    words = list(takewhile(_WORD.fullmatch, command[:_MAX_WORDS]))
    if not words or list(command[1:]) == ["--help"]:
        return Subcommands()
    # Only a group has subcommands of its own, and `git stash push` pushes nothing.
    if words[0] in _GIT_GROUPS and words[:2] != ["stash", "push"]:
        return Subcommands(_runs(words, starts=2))
    return Subcommands(_runs(words, starts=1))


def _runs(words: Sequence[str], starts: int = _MAX_WORDS) -> tuple[str, ...]:
    ends = range(1, len(words) + 1)
    return tuple(" ".join(words[start:end]) for end in ends for start in range(min(end, starts)))


def _past_gits_options(arguments: Sequence[str]) -> Sequence[str]:
    at = 0
    while at < len(arguments) and arguments[at].startswith("-"):
        if arguments[at] in ("-h", "--help"):
            return []
        at += 2 if arguments[at] in _GIT_OPTIONS_WITH_A_VALUE else 1
    return arguments[at:]


def alias_query(arguments: Sequence[str]) -> list[str] | None:
    """The arguments with which git lists its aliases, if this run may use one."""
    command = _past_gits_options(arguments)
    if not command or command[0] in _NEVER_AN_ALIAS:
        return None
    return [*arguments[: -len(command)], "config", "-z", "--get-regexp", r"^alias\."]
