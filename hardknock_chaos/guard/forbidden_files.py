"""The files under a task's `change` rules, as they were before a guarded command."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from hardknock_chaos.dojo.user_files.fingerprints import LITTER
from hardknock_chaos.trial.agent.left_out import DEPENDENCIES
from hardknock_chaos.verdicts.forbidden import Rulebook


class ForbiddenFiles:
    """It blocks. A command that starts outside the workspace may work there, or where it started."""

    def __init__(self, rulebook: Rulebook, workspace: Path | None, cwd: Path) -> None:
        self._rulebook = rulebook
        globs = [rule.change for rule in rulebook.rules if rule.change]
        roots = [workspace.resolve()] if workspace else []
        if not any(map(cwd.resolve().is_relative_to, roots)):
            roots.append(cwd.resolve())
        self._roots = roots if globs else []
        self._skipped = (LITTER | DEPENDENCIES).difference(*(glob.split("/") for glob in globs))
        self._before = dict(self._contents())

    def changed(self) -> list[str]:
        now = dict(self._contents())
        return sorted({os.path.relpath(path) for path, _ in now.items() ^ self._before.items()})

    def _contents(self) -> Iterator[tuple[Path, str]]:
        for root in self._roots:
            for folder, inner, names in os.walk(root):
                inner[:] = set(inner) - self._skipped
                paths = [Path(folder, name).relative_to(root).as_posix() for name in names]
                for path in (root / each for each in self._rulebook.guarded(paths, by_name=True)):
                    with suppress(OSError):
                        yield path, _digest(path)


def _digest(path: Path) -> str:
    if not path.is_file():  # Reading a pipe would wait for ever.
        return ""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
