"""Rewrites a check's shell text, so that a failure of any command in it rejects the work."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from hardknock_chaos.campaign.model.variables import argv_of
from hardknock_chaos.common.settings import Command

_QUOTED = re.compile(r"\\.|`(?:\\.|[^`\\])*`|\$\{[^}\n]*\}|\$\(\(.*?\)\)", re.DOTALL)
_STAND_INS = {"\\\n": "", "${?}": "$?", "${PIPESTATUS": "$PIPESTATUS"}
_SINGLE_QUOTED = re.compile(r"'[^']*'")
_COMMENT = re.compile(r"(?<![^\s;&|(])#.*")
_HERE_DOCUMENT = re.compile(r"<<-?[ \t]*\\?(['\"]?)([^\s'\";&|<>()]+)\1")
_GOES_ON = re.compile(r"(&&|\|)\s*$")
_IGNORED_BY_ERREXIT = re.compile(r"^\s*!\s|&&")
_STARTS_A_BODY = re.compile(r"^\s*(?:(?:then|else|do|\{)\s+)*")
_COMPOUND = re.compile(r"(?:^|[&|])\s*(?:if|elif|for|while|until|case)\b|[(){}]|&\s*$")
_READS_THE_STATUS = re.compile(r"(?!\s*(?:then|elif|else|do)\b)[^&|)]*\$\?")
_ONLY_PRINTS = re.compile(r"\s*(?:echo|printf)\b(?:[^>|]|>&)*")
_IS_NO_SIMPLE_COMMAND = re.compile(r"[&{)]\s*$|^\s*(?:(?:then|else|do|case|done|fi|esac)\b\s*$|case\s|\})")
_BRANCHES = re.compile(r"&&.*\b(?:exit|return|break|continue|false)\b|&&\s*(?:\w+=|(?:\.|source|export)\s)")
_ONLY_PASSED_ON = re.compile(r"(?:(?<!\|)\|\s*(?:tee|tail|cat)\b(?:[^|;&]|>&)*)+$")
_ASSIGNS = re.compile(r"(\w+)=_+\s*")
_COUNTS = re.compile(r"grep(?:\s+-\S+)*?\s+(?:-[a-zA-Z]*c|--count)")
_NAMES_A_SHELL = re.compile(r"\s*#!.*\b(bash|zsh)\b")
_ONLY_IN_BASH = re.compile(r"(?:^|\s)\[\[\s|\bpipefail\b|^\s*source\s|<<<")


@dataclass
class _Command:
    """A pipeline, or several joined by `&&` and `||`."""

    previous: "_Command | None" = None
    is_nested: bool = False
    text: str = ""
    """Its text without the quoted and nested parts, except for a `$?`."""
    end: int = 0

    @property
    def tests_the_status(self) -> bool:
        is_only_shown = not self.is_nested and _ONLY_PRINTS.fullmatch(self.text)
        return bool(_READS_THE_STATUS.match(self.text)) and not is_only_shown


def argv_of_check(command: Command, variables: Mapping[str, str]) -> list[str]:
    if not isinstance(command, str):
        return argv_of(command, variables)
    commands = list(_commands(command))
    outer = [each for each in commands if not each.is_nested]
    endings = {
        each.end: f"; (exit {status})"
        for each in outer
        if (status := _hidden_status(_STARTS_A_BODY.sub("", each.text), has_several=len(outer) > 1))
    }
    for each in commands:
        if (tested := each.previous) and "$PIPESTATUS" in each.text:
            endings.pop(tested.end, None)
        elif tested and each.tests_the_status and not _IS_NO_SIMPLE_COMMAND.search(tested.text):
            # As in `a; test $? -eq 1`. `-e` ignores the left side of `&&`, and its status stays.
            endings[tested.end] = f"{endings.get(tested.end, '')} && :"
        elif tested and (name := _ASSIGNS.fullmatch(_STARTS_A_BODY.sub("", tested.text))):
            start = tested.previous.end if tested.previous else 0
            if _COUNTS.search(command, start, tested.end):
                endings[tested.end] = f' || [ "${name[1]}" = 0 ]'  # grep exits 1 when it counts none
    script = command
    for end in sorted(endings, reverse=True):
        script = f"{script[:end]}{endings[end]} {script[end:]}"
    # To sh, `[[` is only a command that is not found, and so a condition that is false.
    needs_bash = "PIPESTATUS" in script or any(_ONLY_IN_BASH.search(each.text) for each in outer)
    if named := _NAMES_A_SHELL.match(command):
        return ["/usr/bin/env", named[1], "-ec", script]
    return ["/usr/bin/env", "bash", "-ec", script] if needs_bash else ["/bin/sh", "-ec", script]


def _hidden_status(line: str, *, has_several: bool) -> str | None:
    """The shell ignores the failure of `a | tee`, and `-e` that of `! a` and of `a && b`. A subshell that
    repeats the status is not ignored, and changes nothing where the status is being tested. `a && exit 1`
    and `a && found=1` are branches, and are left alone."""
    if _COMPOUND.search(line) or _BRANCHES.search(line):
        return None
    if (passed_on := _ONLY_PASSED_ON.search(line)) and not line.lstrip().startswith("!"):
        return f"${{PIPESTATUS[@]: -{passed_on[0].count('|') + 1}:1}}"
    return "$?" if has_several and _IGNORED_BY_ERREXIT.search(line) else None


def _commands(script: str) -> Iterator[_Command]:
    """The commands that a `;` or a line's end separates, also inside parentheses."""
    script += "\n"
    command, at = _Command(), 0
    opened: list[tuple[str, _Command]] = []
    delimiters: list[str] = []
    while at < len(script):
        char, closer = script[at], opened[-1][0] if opened else None
        text, after = "", at + 1
        if found := _QUOTED.match(script, at) or (closer != '"' and _SINGLE_QUOTED.match(script, at)):
            text, after = _STAND_INS.get(found[0].partition("[")[0], "_"), found.end()
        elif char == closer:
            if char == ")":
                yield command
            text, command = "_", opened.pop()[1]
        elif script.startswith("$(", at) or (char == "(" and closer != '"'):
            opened.append((")", command))
            command, after = _Command(is_nested=True), script.index("(", at) + 1
        elif closer == '"':
            text = "$?" if script.startswith("?", at) and script[at - 1] == "$" else ""
        elif char == '"':
            opened.append((char, command))
        elif found := _COMMENT.match(script, at):
            after = found.end()
        elif found := _HERE_DOCUMENT.match(script, at):
            delimiters.append(found[2])
            text, after = "_", found.end()
        elif char in ";\n":
            after = after if char == ";" else _past_here_documents(script, after, delimiters)
            if command.text.strip() and not _GOES_ON.search(command.text):
                yield command
                command = _Command(command, command.is_nested)
        else:
            text = char
        command.text += text
        command.end, at = after if text.strip() else command.end, after


def _past_here_documents(script: str, at: int, delimiters: list[str]) -> int:
    """Where the script goes on after the pending here-documents. It empties `delimiters`."""
    while delimiters:
        last = re.compile(rf"^\t*{re.escape(delimiters.pop(0))}\n", re.MULTILINE).search(script, at)
        at = last.end() if last else len(script)
    return at
