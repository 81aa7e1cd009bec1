"""The variables in an MCP configuration file, in each client's syntax."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePath

_BRACED = r"\$\{(?:(?P<kind>env|input):(?P<id>[^{}]+)|(?P<name>\w+|/)(?::-(?P<default>[^{}]*))?)\}"
_SYNTAX = {
    "usual": re.compile(_BRACED),
    "gemini": re.compile(rf"{_BRACED}|\$(?P<bare>[A-Za-z_]\w*)"),
    "opencode": re.compile(r"\{(?P<kind>env|file):(?P<id>[^{}]+)\}"),
    "codex": re.compile(r"(?!)"),
}


def variable_for_input(id: str) -> str:
    """The variable that answers `${input:id}`, since no person is there to ask."""
    return re.sub(r"[^A-Za-z0-9]", "_", id).upper()


def may_name(text: str, variable: str) -> bool:
    """Whether the text may need this variable, in any client's syntax."""
    inputs = map(variable_for_input, re.findall(r"\$\{input:([^{}]+)\}", text))
    return variable in (*inputs, *re.findall(r"(?:\$\{?|env:)(\w+)", text))


def has_placeholder(text: str) -> bool:
    return re.search(r"\$\{|\{(?:env|file):|^\$\w+$| \$\w+$", text) is not None


@dataclass
class Filler:
    """Fills in a file's variables as its client would, and keeps the names of those that had no value."""

    client: str
    variables: Mapping[str, str]
    project: PurePath
    """What `${workspaceFolder}` means."""
    input_defaults: Mapping[str, str] = field(default_factory=dict)
    folder: Path = Path()
    """Where `{file:PATH}` starts."""
    unset: list[str] = field(default_factory=list)

    def __call__(self, text: str) -> str:
        return _SYNTAX[self.client].sub(self._value, text)

    def inputs_only(self, text: str) -> str:
        """The text with its inputs answered. The client fills in the rest."""
        return re.sub(r"\$\{(?P<kind>input):(?P<id>[^{}]+)\}", self._value, text)

    def _value(self, found: re.Match[str]) -> str:
        parts = found.groupdict()
        name = parts["id"] or parts.get("name") or parts["bare"]
        default = parts.get("default")
        if parts["kind"] == "file":
            return self._text_of(name)
        if parts["kind"] == "input":
            name, default = variable_for_input(name), self.input_defaults.get(name)
        elif parts["kind"] is None and name in self._built_in:
            return self._built_in[name]
        value = self.variables.get(name)
        if default is not None:
            return value or default
        if value is not None:
            return value
        self.unset.append(name)
        return "" if parts["kind"] else found[0]

    def _text_of(self, name: str) -> str:
        try:
            return (self.folder / Path(name).expanduser()).read_text(encoding="utf-8").strip()
        except (OSError, ValueError, RuntimeError):
            self.unset.append(f"the file {name}")
            return ""

    @property
    def _built_in(self) -> dict[str, str]:
        folders = ("workspaceFolder", "workspaceRoot", "CLAUDE_PROJECT_DIR", "CLAUDE_PLUGIN_ROOT")
        return dict.fromkeys(folders, str(self.project)) | {
            "workspaceFolderBasename": self.project.name,
            "userHome": self.variables.get("HOME", "~"),
            "pathSeparator": "/",
            "/": "/",
        }
