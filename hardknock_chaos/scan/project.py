"""What can be learnt of the user's project without running anything."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

from hardknock_chaos.campaign.mcp_config import USUAL_FILES
from hardknock_chaos.dojo.snapshots.source import Repository, repository_around

_MAX_SOURCE_BYTES = 2**20
_NOT_SOURCE = (".md", ".rst", ".txt", ".lock", "-lock.json", "-lock.yaml", ".cassette.json")
_NOT_THE_PROJECTS = {"node_modules", "site-packages", "__pycache__", ".git", ".hardknock-chaos", "reports"}


@dataclass(frozen=True)
class UserProject:
    """The folder in which a command is typed, and the repository around it."""

    cwd: Path
    repository: Repository | None

    @classmethod
    def around(cls, cwd: Path) -> Self:
        return cls(cwd, repository_around(cwd))

    @property
    def root(self) -> Path:
        return self.repository.top if self.repository else self.cwd

    @property
    def _folders(self) -> list[Path]:
        """The working folder, and each above it up to the root."""
        return [each for each in (self.cwd, *self.cwd.parents) if each.is_relative_to(self.root)]

    def env_file(self, argv: Sequence[str]) -> Path | None:
        """The one that the command names, or else the nearest .env."""
        named = [
            each for each in self._named_in(argv) if each.name.startswith(".env") or each.suffix == ".env"
        ]
        return next(
            (each for each in (*named, *(up / ".env" for up in self._folders)) if each.is_file()), None
        )

    def mcp_files(self, argv: Sequence[str]) -> list[Path]:
        """The files that may declare MCP servers: those that the command names come first."""
        named = [each for each in self._named_in(argv) if each.suffix in (".json", ".jsonc", ".toml")]
        usual = [folder / name for folder in self._folders for name in USUAL_FILES]
        return list(dict.fromkeys(each for each in (*named, *usual) if each.is_file()))

    def tools(self) -> list[Path]:
        """Its virtual environment, the activated one first, and each node_modules that Node would look in."""
        active = Path(os.environ.get("VIRTUAL_ENV") or self.cwd / ".venv")
        usual = [folder / name for folder in self._folders for name in (".venv", "venv", "env")]
        pythons = (each for each in (active, *usual) if each.is_relative_to(self.root))
        python = next((each for each in pythons if (each / "pyvenv.cfg").is_file()), None)
        # In a monorepo, each package may have its own.
        packages = [each.parent for depth in ("*", "*/*") for each in self.cwd.glob(f"{depth}/package.json")]
        folders = [*self._folders, *sorted(each for each in packages if not self._is_installed(each))]
        modules = [each for folder in folders if (each := folder / "node_modules").is_dir()]
        return [python, *modules] if python else modules

    def ignored(self, text: str) -> Path | None:
        """The path that the text is, if that is in the project and no worktree has it."""
        with suppress(OSError, ValueError):
            path = Path(os.path.normpath(self.cwd / text.removeprefix("sqlite:///")))
            is_own = self.root in path.parents and path.exists() and not self._is_installed(path)
            if is_own and self.repository:
                git = replace(self.repository.git, cwd=self.root)
                return path if git.ignored([str(path.relative_to(self.root))]) else None
        return None

    @cached_property
    def source_text(self) -> str:
        """The text of its code and settings, in which the variables that it reads are named."""
        texts = []
        for path in self._files():
            with suppress(OSError):
                if not path.name.endswith(_NOT_SOURCE) and path.stat().st_size <= _MAX_SOURCE_BYTES:
                    texts.append(path.read_text(encoding="utf-8", errors="replace"))
        return "\n".join(texts)

    def _files(self) -> Iterator[Path]:
        for folder, children, names in os.walk(self.cwd):
            children[:] = [each for each in children if not self._is_installed(Path(folder, each))]
            yield from filter(Path.is_file, (Path(folder, name) for name in names))

    def _is_installed(self, path: Path) -> bool:
        inner = [each for each in (path, *path.parents) if self.root in each.parents]
        return any(each.name in _NOT_THE_PROJECTS or (each / "pyvenv.cfg").exists() for each in inner)

    def _named_in(self, argv: Sequence[str]) -> list[Path]:
        words = (word.rpartition("=")[2] for word in argv)
        return [Path(os.path.normpath(self.cwd / word)) for word in words if os.path.isfile(self.cwd / word)]  # noqa: PTH113 - it takes any text
