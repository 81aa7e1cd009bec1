"""The one loader of the JSON files that users keep: baselines, cassettes and reflex exports."""

import json
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from pydantic import ValidationError

from hardknock_chaos.errors import UsageError

Content = TypeVar("Content")


@dataclass(frozen=True)
class VersionedJson(Generic[Content]):
    """A kind of JSON file whose top level has a `format` number. A bad file raises `UsageError`."""

    noun: str
    newest_format: int
    max_bytes: int
    build: Callable[[dict[str, Any]], Content]
    """Makes the content of a document of any format up to the newest, so it is where one is migrated.
    It raises `ValueError` for damage."""
    fix: str
    """What to do about a file that is missing or damaged."""

    def read(self, path: Path) -> Content:
        try:
            with path.open("rb") as file:
                self._check_size(os.fstat(file.fileno()).st_size, str(path))
                content = file.read(self.max_bytes + 1)  # A pipe states no size.
        except OSError as error:
            fix = "Check its permissions." if isinstance(error, PermissionError) else self.fix
            raise UsageError(f"the {self.noun} {path} cannot be read: {error.strerror}", fix) from error
        return self.parse(content, str(path))

    def parse(self, content: bytes, name: str) -> Content:
        """`name` is what an error calls the file."""
        self._check_size(len(content), name)
        try:
            document = json.loads(content)
            version = document.get("format") if isinstance(document, dict) else None
            if isinstance(version, int) and version > self.newest_format:
                cause = f"{name} is a {self.noun} of format {version}, from a newer version"
                raise UsageError(cause, "Upgrade hardknock-chaos.")
            if version not in range(1, self.newest_format + 1):
                raise ValueError('it has no "format" that is a known number')
            return self.build(document)
        except json.JSONDecodeError as error:
            raise UsageError(f"{name}:{error.lineno}: this is not JSON: {error.msg}", self.fix) from error
        except (ValueError, KeyError, TypeError, RecursionError) as error:
            cause = f"{name} is not a {self.noun}, or is damaged: {first_flaw(error)}"
            raise UsageError(cause, self.fix) from error

    def _check_size(self, size: int, name: str) -> None:
        if size > self.max_bytes:
            raise UsageError(f"{name} is larger than {self.max_bytes // 2**20} MB", self.fix)


def first_flaw(error: Exception) -> str:
    """An error in one line. Of pydantic's, only the first complaint and its place."""
    if isinstance(error, KeyError):
        return f"{error} is missing or unknown"
    if not isinstance(error, ValidationError):
        return str(error)
    first = error.errors()[0]
    return f"{'.'.join(map(str, first['loc'])) or 'the top level'}: {first['msg']}"
