"""Reads and rewrites .env files, as python-dotenv or Node's dotenv would read them."""

import codecs
import io
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from hardknock_chaos.campaign.model.variables import is_variable_name
from hardknock_chaos.errors import UsageError

_FOR_NODE = re.compile(
    r"""^[ \t]*(?:export[ \t]+)?(?P<name>[\w.-]+)(?:[ \t]*=|:[ \t])[ \t]*"""
    r"""(?:(?P<quote>["'`])(?P<quoted>(?:\\(?P=quote)|(?!(?P=quote))[\s\S])*)(?P=quote)[ \t]*"""
    r"|(?P<bare>[^#\n]*))(?:#.*)?$",
    re.MULTILINE,
)


class EnvFile(NamedTuple):
    """The content of a .env file."""

    values: Mapping[str, str] = {}
    statements: tuple[tuple[str | None, str], ...] = ()
    """Its text, in pieces, each with the name that it sets. Empty if only the values are known."""
    is_for_node: bool = False

    def text(self, changes: Mapping[str, str | None]) -> str:
        """The file with other values for some names, and all else as it was written.

        A name whose value is None is left to the environment of the program that reads the file."""
        pieces, unwritten = [], {**self.values, **changes}
        for name, text in self.statements:
            # The reader's environment may lack what a reference names.
            is_stale = name in changes or (name in self.values and "${" in text and not self.is_for_node)
            if not is_stale:
                pieces.append(text if text.endswith("\n") else f"{text}\n")
            if name and name in unwritten:
                value = unwritten.pop(name)
                pieces.append(self._statement(name, value) if is_stale else "")
        return "".join([*pieces, *(self._statement(name, value) for name, value in unwritten.items())])

    def _statement(self, name: str, value: str | None) -> str:
        if value is None:
            return "" if self.is_for_node else f'{name}="${{{name}}}"\n'
        if re.fullmatch(r"[\w.,:/@%+=-]*", value):
            return f"{name}={value}\n"
        if self.is_for_node:
            quote = next((each for each in "'`" if each not in value), '"')
            return f"{name}={quote}{value}{quote}\n"
        escaped = re.sub(r"['\\]", r"\\\g<0>", value)
        return f"{name}='{escaped}'\n"


def read_env_file(path: Path) -> dict[str, str]:
    """The variables of a .env file, as python-dotenv reads them."""
    return dict(load_env_file(path).values)


def load_env_file(path: Path, *, for_node: bool = False) -> EnvFile:
    """A .env file. Node's dotenv ends a value at any #, keeps backslashes, and expands no ${NAME}."""
    from dotenv.main import resolve_variables
    from dotenv.parser import parse_stream

    try:
        text = os.fsdecode(path.read_bytes().removeprefix(codecs.BOM_UTF8)).replace("\r\n", "\n")
    except OSError as error:
        fix = "Name a file of NAME=VALUE lines. A relative path starts at the campaign's folder."
        raise UsageError(f"cannot read {path}: {error.strerror}", fix) from None
    if "\0" in text:
        raise UsageError(f"{path} is not UTF-8 text", "Save it as UTF-8, which is what dotenv reads.")
    bindings = list(parse_stream(io.StringIO(text)))
    if for_node:
        found = {each["name"]: _as_node_reads(each) for each in _FOR_NODE.finditer(text)}
    else:
        resolved = resolve_variables(((each.key, each.value) for each in bindings if each.key), False)
        found = {name: value for name, value in resolved.items() if value is not None}
    values = {name: value for name, value in found.items() if is_variable_name(name)}
    return EnvFile(values, tuple((each.key, each.original.string) for each in bindings), for_node)


def _as_node_reads(found: re.Match[str]) -> str:
    if found["quote"] == '"':
        return found["quoted"].replace("\\n", "\n").replace("\\r", "\r")
    return found["quoted"] if found["quote"] else found["bare"].strip()
