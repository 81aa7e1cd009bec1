"""Running git so that nothing on the host can change what it does."""

import os
import signal
import tempfile
from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import IO, Self

from hardknock_chaos.errors import HarnessError

# In info/attributes this outranks every .gitattributes: files go in and out byte for byte.
RAW_ATTRIBUTES = b"* -text -crlf -ident !eol !filter !working-tree-encoding !diff\n"

OLDEST_GIT = (2, 32)
"""An older one ignores GIT_CONFIG_GLOBAL, and so would obey the user's settings."""

_SETTINGS = (
    f"core.hooksPath={os.devnull}",
    f"core.attributesFile={os.devnull}",
    "core.fsmonitor=false",
    "core.splitIndex=false",
    "core.protectNTFS=false",
    "protocol.allow=never",
)
_ENVIRONMENT = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_SYSTEM": os.devnull,
    "GIT_ATTR_NOSYSTEM": "1",
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_TERMINAL_PROMPT": "0",
}


class GitError(HarnessError):
    """A git command that failed. `complaint` is its stderr."""

    def __init__(self, command: str, complaint: str) -> None:
        super().__init__(
            f"git {command} failed: {complaint}",
            "Check that the disk has room and that the files are readable. "
            "The hardknock-chaos cache folder can be deleted whenever no run is active.",
        )
        self.complaint = complaint


@dataclass(frozen=True)
class Git:
    """A git directory, with the worktree, index and settings to use. Git never searches for a repository."""

    directory: Path
    worktree: Path | None = None
    cwd: Path | None = None
    excludes: Path = Path(os.devnull)
    settings: tuple[str, ...] = ()
    environment: Mapping[str, str] = field(default_factory=dict)
    launcher: tuple[str, ...] = ()
    """A command that takes git's as its last arguments, and runs it."""

    def at(self, worktree: Path) -> Self:
        return replace(self, worktree=worktree)

    def with_index(self, index: Path) -> Self:
        return self.with_environment(GIT_INDEX_FILE=str(index))

    def with_environment(self, **variables: str) -> Self:
        return replace(self, environment={**self.environment, **variables})

    def without_filters(self) -> Self:
        """A filter is a program of the user's, which may write."""
        keys = self.records("config", "-z", "--name-only", "--get-regexp", r"^filter\.", ok=(0, 1))
        return self.with_settings(*(f"{key}=" for key in keys))

    def with_settings(self, *settings: str) -> Self:
        return replace(self, settings=(*self.settings, *settings))

    def run(
        self, *arguments: str, stdin: bytes = b"", ok: tuple[int, ...] = (0,), into: IO[bytes] | None = None
    ) -> bytes:
        command = ["-C", str(self.cwd or self.worktree or "/"), f"--git-dir={self.directory}"]
        if self.worktree:
            command.append(f"--work-tree={self.worktree}")
        for setting in (*_SETTINGS, f"core.excludesFile={self.excludes}", *self.settings):
            command += ["-c", setting]
        environment = {**_ENVIRONMENT, **self.environment}
        status, output, complaint = execute([*command, *arguments], environment, stdin, into, self.launcher)
        if status not in ok:
            raise GitError(arguments[0], complaint or f"exit status {status}")
        return output

    def line(self, *arguments: str, ok: tuple[int, ...] = (0,)) -> str:
        return os.fsdecode(self.run(*arguments, ok=ok)).removesuffix("\n")

    def records(self, *arguments: str, stdin: bytes = b"", ok: tuple[int, ...] = (0,)) -> list[str]:
        """The NUL-separated records of a command that was given -z."""
        return os.fsdecode(self.run(*arguments, stdin=stdin, ok=ok)).split("\0")[:-1]

    def ignored(self, paths: Iterable[str], *options: str) -> set[str]:
        """Those of the paths that the ignore rules match."""
        asked = nul_separated(f"./{path}" for path in paths)  # A leading colon would be pathspec magic.
        answers = self.records("check-ignore", *options, "-z", "--stdin", stdin=asked, ok=(0, 1))
        return {answer.removeprefix("./") for answer in answers}

    def attributes(self, paths: Iterable[str], *options: str) -> set[tuple[str, str, str]]:
        """Each path with the name and value of each attribute that it has."""
        found = self.records("check-attr", *options, "--all", "-z", "--stdin", stdin=nul_separated(paths))
        return set(zip(found[::3], found[1::3], found[2::3], strict=True))

    def add(self, paths: Iterable[str]) -> None:
        self._feed(paths, "update-index", "--add", "--replace")

    def drop(self, paths: Iterable[str]) -> None:
        self._feed(paths, "update-index", "--force-remove")

    def check_out(self, paths: Iterable[str], *options: str) -> None:
        self._feed(paths, "checkout-index", "--force", *options)

    def _feed(self, paths: Iterable[str], *arguments: str) -> None:
        if listed := nul_separated(sorted(paths)):
            self.run(*arguments, "-z", "--stdin", stdin=listed)


def nul_separated(paths: Iterable[str]) -> bytes:
    return os.fsencode("".join(f"{path}\0" for path in paths))


def execute(
    arguments: list[str],
    environment: Mapping[str, str],
    stdin: bytes = b"",
    into: IO[bytes] | None = None,
    launcher: tuple[str, ...] = (),
) -> tuple[int, bytes, str]:
    """Run git, and return its status, stdout and stderr. It gets no GIT_* variable but `environment`'s."""
    try:
        import git
    except ImportError as error:
        raise HarnessError("git could not be started.", "Install git and put it on PATH.") from error

    _require_recent_git()
    # GitPython can add variables but not remove them.
    unwanted = [name for name in os.environ if name.startswith("GIT_") and name not in environment]
    launcher += ("env", *(f"-u{name}" for name in unwanted)) if unwanted else ()
    with tempfile.TemporaryFile() if stdin else nullcontext() as source:
        if source:
            source.write(stdin)
            source.seek(0)
        for _ in range(2):
            status, output, complaint = git.Git("/").execute(
                [*launcher, "git", *arguments],
                istream=source,
                output_stream=into,
                env=environment,
                with_extended_output=True,
                with_exceptions=False,
                stdout_as_string=False,
                strip_newline_in_stdout=False,
                start_new_session=True,  # Otherwise a Ctrl-C would look like a failure of git.
            )
            if status != -signal.SIGINT:  # A Ctrl-C can reach git only before its session starts.
                break
    return status, output, complaint.strip()


@cache
def _require_recent_git() -> None:
    import git

    if (version := git.Git("/").version_info) < OLDEST_GIT:
        found, needed = (".".join(map(str, each)) for each in (version, OLDEST_GIT))
        raise HarnessError(f"git {found} is too old.", f"Install git {needed} or later, and put it on PATH.")


def borrow(objects: Path, lender: Path) -> None:
    """Make `objects` an object folder that can also read everything in `lender`."""
    (objects / "info").mkdir(parents=True, exist_ok=True)
    # A relative path avoids any odd characters in the cache's own path.
    (objects / "info/alternates").write_bytes(os.fsencode(os.path.relpath(lender, objects)) + b"\n")


def create_bare(directory: Path) -> Git:
    """Create an empty repository. `git init` would cost a process and copy the host's templates."""
    for folder in ("objects", "refs/heads", "info"):
        (directory / folder).mkdir(parents=True, exist_ok=True)
    (directory / "HEAD").write_text("ref: refs/heads/main\n")
    (directory / "config").write_text("[core]\n\trepositoryformatversion = 0\n\tbare = true\n")
    (directory / "info/attributes").write_bytes(RAW_ATTRIBUTES)
    return Git(directory)


def is_storable(path: str) -> bool:
    """Whether git accepts this path in a tree."""
    return {".git", ".."}.isdisjoint(path.lower().split("/"))
