"""The names of a trial's variables, and `${NAME}` in commands and values."""

import re
from collections.abc import Mapping, Sequence

from hardknock_chaos.errors import UsageError, did_you_mean

_ONE_PROGRAM = re.compile(
    r"((?:cd [^;&|\n]+&& *)?(?:\w+=[\w./:-]* +)*)"
    r"""((?!(?:exec|exit|eval|command|cd|\.) |\w+=)[\w"'$./~](?:>&|[^;&|\n])*)"""
)
# An unclosed or odd reference still counts as one, so that it is refused and not passed on as text.
_REFERENCE = re.compile(r"\$\$\{|\$\{(?:([^{}\n]*)\})?")


def service_variable(name: str, suffix: str) -> str:
    return f"HK_{re.sub(r'[^A-Za-z0-9]', '_', name).upper()}_{suffix}"


def is_variable_name(text: str) -> bool:
    return re.fullmatch(r"[^\s=$]+", text) is not None


def names_in(text: str) -> list[str]:
    """The names that `expand` would look up. An unclosed `${` has the empty name."""
    return [match[1] or "" for match in _REFERENCE.finditer(text) if match[0] != "$${"]


def expand(text: str, variables: Mapping[str, str]) -> str:
    """Replace each `${NAME}` by its value, once, and `$${` by `${`."""

    def value_of(match: re.Match[str]) -> str:
        name = match[1] or ""
        if match[0] == "$${":
            return "${"
        if name not in variables:
            raise UsageError(f"the variable {match[0]} is not set", did_you_mean(name, variables))
        return variables[name]

    return _REFERENCE.sub(value_of, text)


def in_place_of_the_shell(command: str | tuple[str, ...]) -> str | tuple[str, ...]:
    """Adds `exec` to a lone program. A waiting shell would die of a signal that the program handles."""
    found = _ONE_PROGRAM.fullmatch(command.strip()) if isinstance(command, str) else None
    return f"{found[1]}exec {found[2]}" if found else command


def argv_of(command: str | Sequence[str], variables: Mapping[str, str]) -> list[str]:
    """A command's arguments. A string goes to the shell untouched, so no value is pasted into shell text."""
    if isinstance(command, str):
        return ["/bin/sh", "-c", command]
    return [expand(item, variables) for item in command]
