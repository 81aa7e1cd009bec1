"""The globs by which a campaign names paths."""

from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from hardknock_chaos.errors import UsageError


class PathSet:
    """A set of workspace paths or globs, each with all that lies below it. Only `**` crosses a slash."""

    def __init__(self, patterns: Iterable[str]) -> None:
        self._patterns = [_parts(pattern) for pattern in patterns]

    def __contains__(self, path: str) -> bool:
        return any(_covers(pattern, path.split("/")) for pattern in self._patterns)

    def among(self, paths: Iterable[str]) -> set[str]:
        return {path for path in paths if path in self} if self._patterns else set()

    def ignore_rules(self) -> str:
        return "".join(f"/{'/'.join(pattern)}\n" for pattern in self._patterns)


def _parts(pattern: str) -> tuple[str, ...]:
    path = PurePosixPath(pattern)
    if not pattern or path.is_absolute() or ".." in path.parts:
        raise UsageError(
            f"'{pattern}' is not a path inside the workspace.",
            "Write it relative to the workspace's root, with no '..', such as tests/secret.",
        )
    return path.parts


def _covers(pattern: Sequence[str], path: Sequence[str]) -> bool:
    starts = [0]  # where in the path the rest of the pattern may begin
    for part in pattern:
        if part == "**":
            starts = list(range(starts[0], len(path)))
        else:
            # A name such as [id].tsx also means itself.
            names = ((at, path[at]) for at in starts if at < len(path))
            starts = [at + 1 for at, name in names if name == part or fnmatchcase(name, part)]
        if not starts:
            return False
    return True
