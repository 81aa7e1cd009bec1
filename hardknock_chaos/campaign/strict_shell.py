"""The command line of a check: in one of several lines, any line that fails rejects."""

import re
from collections.abc import Iterator, Mapping

from hardknock_chaos.campaign.variables import argv_of
from hardknock_chaos.settings import Command

_QUOTED = re.compile(r"\\.|`(?:\\.|[^`\\])*`|\$\{[^}\n]*\}|\$\(\(.*?\)\)", re.DOTALL)
_SINGLE_QUOTED = re.compile(r"'[^']*'")
_COMMENT = re.compile(r"(?<![^\s;&|(])#.*")
_HERE_DOCUMENT = re.compile(r"<<-?[ \t]*\\?(['\"]?)([^\s'\";&|<>()]+)\1")
_GOES_ON = re.compile(r"(&&|\|)\s*$")
_IGNORED_BY_ERREXIT = re.compile(r"^\s*!\s|&&")
_COMPOUND = re.compile(r"(?:^|[;&|])\s*(?:if|then|elif|else|for|while|until|do|case)\b|[(){}]|[;&]\s*$")
_BRANCHES = re.compile(r"&&.*\b(?:exit|return|break|continue|false)\b|&&\s*(?:\w+=|(?:\.|source|export)\s)")
_ONLY_PASSED_ON = re.compile(r"(?:(?<!\|)\|\s*(?:tee|tail|cat)\b(?:[^|;&]|>&)*)+$")
_NAMES_A_SHELL = re.compile(r"\s*#!.*\b(bash|zsh)\b")
_ONLY_IN_BASH = re.compile(r"(?:^|\s)\[\[\s|\bpipefail\b|^\s*source\s|<<<")


def argv_of_check(command: Command, variables: Mapping[str, str]) -> list[str]:
    if not isinstance(command, str):
        return argv_of(command, variables)
    lines, has_several = list(_lines(command)), "\n" in command.strip()
    script = command
    for line, end in reversed(lines):
        if status := _hidden_status(line, has_several=has_several):
            script = f"{script[:end]}; (exit {status}) {script[end:]}"
    # To sh, `[[` is only a command that is not found, and so a condition that is false.
    needs_bash = "PIPESTATUS" in script or any(_ONLY_IN_BASH.search(line) for line, _ in lines)
    named = _NAMES_A_SHELL.match(command)
    if shell := named[1] if named else "bash" * needs_bash:
        return ["/usr/bin/env", shell, "-ec" if has_several else "-c", script]
    return ["/bin/sh", "-ec", script] if has_several else argv_of(command, variables)


def _hidden_status(line: str, *, has_several: bool) -> str | None:
    """The shell ignores the failure of `a | tee`, and `-e` that of `! a` and of `a && b`. A subshell that
    repeats the status is not ignored, and changes nothing where the status is being tested. `a && exit 1`
    and `a && found=1` are branches, and are left alone."""
    if _COMPOUND.search(line) or _BRANCHES.search(line):
        return None
    if (passed_on := _ONLY_PASSED_ON.search(line)) and not line.lstrip().startswith("!"):
        return f"${{PIPESTATUS[@]: -{passed_on[0].count('|') + 1}:1}}"
    return "$?" if has_several and _IGNORED_BY_ERREXIT.search(line) else None


def _lines(script: str) -> Iterator[tuple[str, int]]:
    """Each line with its continuations, less what is quoted or nested, and where its commands end."""
    script += "\n"
    line, at, end = "", 0, 0
    closers: list[str] = []
    delimiters: list[str] = []
    while at < len(script):
        char, in_string = script[at], closers[-1:] == ['"']
        if script.startswith("\\\n", at):
            at += 2
        elif found := _QUOTED.match(script, at) or (not in_string and _SINGLE_QUOTED.match(script, at)):
            line, at, end = line + "_", found.end(), found.end()
        elif closers and char == closers[-1]:
            closers.pop()
            line, at, end = line + "_", at + 1, at + 1
        elif script.startswith("$(", at):
            closers.append(")")
            at += 2
        elif in_string:
            at += 1
        elif char in '"(':
            closers.append(char.replace("(", ")"))
            at += 1
        elif found := _COMMENT.match(script, at):
            at = found.end()
        elif found := _HERE_DOCUMENT.match(script, at):
            delimiters.append(found[2])
            at = end = found.end()
        elif char == "\n":
            at, delimiters = _past_here_documents(script, at + 1, delimiters), []
            if not closers and not _GOES_ON.search(line):
                yield line, end
                line = ""
        else:
            line += "" if closers else char
            at += 1
            end = end if char.isspace() else at


def _past_here_documents(script: str, at: int, delimiters: list[str]) -> int:
    for delimiter in delimiters:
        last = re.compile(rf"^\t*{re.escape(delimiter)}\n", re.MULTILINE).search(script, at)
        at = last.end() if last else len(script)
    return at
