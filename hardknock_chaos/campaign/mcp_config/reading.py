"""Reads the servers of an MCP configuration file, whichever client it is written for."""

import json
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from hardknock_chaos.campaign.mcp_config.keys import keys_in
from hardknock_chaos.errors import UsageError

USUAL_FILES = (
    *(".mcp.json", ".vscode/mcp.json", ".cursor/mcp.json", ".gemini/settings.json", "opencode.json"),
    *("opencode.jsonc", ".codex/config.toml", "mcp.json", "mcp_config.json", "claude_desktop_config.json"),
    "cline_mcp_settings.json",
)
"""Where a project keeps such a file."""
ADDRESS_KEYS = ("httpUrl", "serverUrl", "url")
ENV_KEYS = ("env", "environment")
HEADER_KEYS = ("headers", "http_headers")
_ROOTS = (("mcpServers",), ("servers",), ("mcp_servers",), ("mcp", "servers"), ("mcp",))
_MAX_BYTES = 16 * 2**20

Document = dict[str, Any]


@dataclass(frozen=True)
class Server:
    """An enabled server as its file gives it, with no variable filled in. Any part may hold a key."""

    name: str
    command: tuple[str, ...] = field(default=(), repr=False)
    """With its arguments. It is empty for a server with a `url`."""
    url: str = field(default="", repr=False)
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    env_file: str | None = None
    cwd: str | None = None


@dataclass(frozen=True)
class ConfigFile:
    """An MCP client's configuration. It may hold keys, so it is only ever kept in memory."""

    path: Path
    document: Document = field(repr=False)

    @classmethod
    def read(cls, path: Path) -> "ConfigFile":
        try:
            if path.exists() and not (path.is_file() and path.stat().st_size <= _MAX_BYTES):
                raise UsageError(f"{path} is not a plain file of at most 16 MiB", "Name the client's file.")
            text = path.read_text(encoding="utf-8-sig")
        except OSError as error:
            fix = "Check the path and its permissions."
            raise UsageError(f"cannot read {path}: {error.strerror}", fix) from None
        except UnicodeDecodeError:
            raise UsageError(f"{path} is not UTF-8 text", "Save it as UTF-8.") from None
        document = _parse(path, text)
        if not isinstance(document, dict):
            raise UsageError(f"{path} holds no object", 'Write {"mcpServers": {"NAME": {"command": ...}}}.')
        return cls(path, document)

    @property
    def is_toml(self) -> bool:
        return self.path.suffix.lower() == ".toml"

    @cached_property
    def keys(self) -> list[str]:
        """The keys that are written anywhere in it."""
        return keys_in(self.document)

    @property
    def project(self) -> Path:
        """The folder that it configures: the one above .vscode, say."""
        folder = self.path.parent
        return folder.parent if folder.name in (".vscode", ".cursor", ".gemini", ".codex") else folder

    @property
    def root(self) -> tuple[str, ...]:
        """The keys that lead to the servers. A plugin's file has none."""
        for keys in _ROOTS:
            found = _at(self.document, keys)
            if found is not None and not _is_a_server(found):
                return keys
        return ()

    @property
    def client(self) -> str:
        """Whose syntax its variables have."""
        if self.is_toml:
            return "codex"
        if self.root[:1] == ("mcp",) and self.path.parent.name not in (".vscode", "User"):
            return "opencode"
        is_gemini = self.root == ("mcpServers",) and self.path.name == "settings.json"
        return "gemini" if is_gemini else "usual"

    @property
    def input_defaults(self) -> dict[str, str]:
        inputs = _at(self.document, (*self.root[:-1], "inputs"))
        given = [each for each in inputs if isinstance(each, dict)] if isinstance(inputs, list) else []
        return {str(each.get("id")): str(each["default"]) for each in given if "default" in each}

    @property
    def entries(self) -> dict[str, Any]:
        """The entry of each enabled server, by name."""
        section = _at(self.document, self.root)
        if not isinstance(section, dict):
            cause = f"{self.path}: `{'.'.join(self.root)}` is not an object"
            raise UsageError(cause, 'Give each server under its name: {"NAME": {"command": ...}}.')
        if self.root in ((), ("mcp",)):  # Settings may stand beside the servers.
            section = {name: entry for name, entry in section.items() if _is_a_server(entry)}
        allowed, excluded = (_at(self.document, ("mcp", key)) for key in ("allowed", "excluded"))
        return {
            name: entry
            for name, entry in section.items()
            if not (isinstance(excluded, list) and name in excluded)
            and not (isinstance(allowed, list) and allowed and name not in allowed)
            and not (isinstance(entry, dict) and (entry.get("disabled") or entry.get("enabled") is False))
            and not (
                name.startswith(("//", "_", "$")) and not _is_a_server(entry)
            )  # a comment, in plain JSON
        }

    @property
    def servers(self) -> list[Server]:
        return [self._server(name, entry) for name, entry in self.entries.items()]

    def _server(self, name: str, entry: object) -> Server:
        def mistake(cause: str, fix: str) -> UsageError:
            return UsageError(f"{self.path}: the server {name!r} {cause}", fix)

        if not isinstance(entry, dict) or not _is_a_server(entry):
            fix = "Give it one of them, or turn it off."
            raise mistake("has neither a `command` nor a `url`", fix)
        if key := address_key(entry):
            return Server(name, url=entry[key].strip())
        command, arguments = entry["command"], entry.get("args") or []
        if not isinstance(arguments, list):
            raise mistake("has `args` that are not a list", 'Write them like ["-y", "server"].')
        words = [*(command if isinstance(command, list) else [command]), *arguments]
        env: object = next((entry[key] for key in ENV_KEYS if entry.get(key)), {})
        if not isinstance(env, dict):
            raise mistake("has an `env` that is not an object", 'Write it like {"NAME": "value"}.')
        env = {variable: value for variable, value in env.items() if value is not None}
        texts = [*words, *env.values(), entry.get("envFile") or "", entry.get("cwd") or ""]
        if not all(isinstance(each, str | int | float) and "\0" not in str(each) for each in texts):
            raise mistake("has a command, argument or variable that is not text", "Put each in quotes.")
        if not all(re.fullmatch(r"[^=\0]+", variable) for variable in env):
            raise mistake("has a variable with no proper name", 'Write `env` like {"NAME": "value"}.')
        env_file, cwd = (_as_text(entry[key]) if entry.get(key) else None for key in ("envFile", "cwd"))
        env = {variable: _as_text(value) for variable, value in env.items()}
        return Server(name, tuple(map(_as_text, words)), env=env, env_file=env_file, cwd=cwd)


def servers_in(path: Path) -> list[Server]:
    """The enabled servers of a file. A UsageError says what is wrong with a bad one."""
    return ConfigFile.read(path).servers


def address_key(entry: Document) -> str | None:
    """The key that holds a server's address, unless the server is a command."""
    if entry.get("command") and entry.get("type", entry.get("transportType")) in (None, "stdio", "local"):
        return None
    return next((key for key in ADDRESS_KEYS if entry.get(key) and isinstance(entry[key], str)), None)


def _is_a_server(entry: object) -> bool:
    return isinstance(entry, dict) and bool(
        address_key(entry) or (entry.get("command") and isinstance(entry["command"], str | list))
    )


def _at(document: object, keys: tuple[str, ...]) -> Any:
    for key in keys:
        document = document.get(key) if isinstance(document, dict) else None
    return document


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def _parse(path: Path, text: str) -> object:
    is_toml = path.suffix.lower() == ".toml"
    try:
        if is_toml:
            return tomllib.loads(text)
        try:
            return json.loads(text if text.strip() else "{}")
        except ValueError:
            import json5  # It is a hundred times slower.

            return json5.loads(text)
    except (ValueError, RecursionError) as error:
        # The parser's own words may quote a key.
        place = re.search(r"(?:<string>:|at line )(\d+).*column (\d+)", str(error), re.DOTALL)
        where = f"{path}:{place[1]}" if place else str(path)
        cause = f"{where}: this is not {'TOML' if is_toml else 'JSON'}"
        fix = "Look for a missing comma, quote or bracket"
        raise UsageError(cause, f"{fix} before column {place[2]}." if place else f"{fix}.") from None
