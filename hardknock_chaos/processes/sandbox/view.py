"""The host's files as a sandbox sees them: all read-only, except where a rule says otherwise."""

import os
import pwd
import stat
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from hardknock_chaos.errors import HarnessError

ROOT = Path("/")
SCRATCH = (Path("/tmp"), Path("/var/tmp"))
"""Masked folders whose empty replacements are writable."""
_MASK, _READ, _WRITE = "--tmpfs", "--ro-bind", "--bind"
_MAX_LINKS = 40
MAX_OPTIONS = 8800
"""bubblewrap takes 9,000 arguments in all."""


@dataclass(frozen=True)
class View:
    """The rules for one sandbox's files. The nearest rule decides, and for the same path the later field."""

    tools: Iterable[Path]
    masked: Iterable[Path]
    readable: Iterable[Path] = ()
    writable: Iterable[Path] = ()
    passable: Iterable[Path] = ()
    """Folders that must exist even if masked, since paths such as FOLDER/../FILE lead through them."""

    def mounts(self) -> list[str]:
        """The rules as options of bubblewrap. This blocks."""
        masked = {real(path) for path in self.masked}
        if len(options := self._options(masked)) > MAX_OPTIONS:
            options = self._options(_with_whole_folders(masked))
        if len(options) > MAX_OPTIONS:
            [(folder, _)] = Counter(Path(each).parent for each in set(options)).most_common(1)
            raise HarnessError(
                f"The sandbox must hide or show more single paths than bubblewrap takes, most in {folder}.",
                "Move them into a folder of their own, and name that under `hidden` or `files`.",
            )
        return options

    def _options(self, masked: set[Path]) -> list[str]:
        links: dict[Path, str] = {}
        rules = {_follow(path, links): _READ for path in self.tools}
        rules |= dict.fromkeys((*masked, *map(real, _unix_sockets())), _MASK)
        rules |= {_follow(path, links): _READ for path in self.readable}
        rules |= {_follow(path, links): _WRITE for path in self.writable}
        scratch = {real(path) for path in SCRATCH}
        options = [_READ, "/", "/", "--dev", "/dev", "--proc", "/proc"]
        # Root needs no capability to change the kernel's settings.
        options += [_READ, "/proc/sys", "/proc/sys"]
        made, seals = {ROOT: _READ, Path("/dev"): _MASK}, []
        for path, rule in sorted(rules.items()):
            if path in made or rule == _rule_above(path, made) or not os.path.lexists(path):
                continue
            made[path] = rule
            if rule != _MASK:
                options += [rule, str(path), str(path)]
            elif path.is_dir():
                options += [_MASK, str(path)]
                seals += [] if path in scratch else ["--remount-ro", str(path)]
            else:
                options += [_READ, os.devnull, str(path)]
        for folder in (_follow(path, links) for path in self.passable):
            if folder not in made and _rule_above(folder, made) == _MASK:
                options += ["--dir", str(folder)]
        for link, target in links.items():
            if _rule_above(link, made) == _MASK:
                options += ["--symlink", target, str(link)]
        return options + seals


def real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def private_places() -> list[Path]:
    """Where any machine keeps people's files, temporary files and sockets."""
    places = [*SCRATCH, *map(Path, ("/home", "/root", "/run", "/var/run", "/mnt", "/media"))]
    with suppress(KeyError):
        places.append(Path(pwd.getpwuid(os.getuid()).pw_dir))
    kinds = ("RUNTIME_DIR", "CONFIG_HOME", "CACHE_HOME", "DATA_HOME", "STATE_HOME")
    places += [
        Path(os.environ.get(name, "")) for name in ("HOME", "TMPDIR", *(f"XDG_{kind}" for kind in kinds))
    ]
    return [place for place in places if place.is_absolute() and real(place) != ROOT]


def repositories_around(folder: Path) -> Iterator[Path]:
    """Each checkout that holds the folder, with its git directory and, if it is linked, the main checkout."""
    for top in (folder, *folder.parents):
        if not os.path.lexists(pointer := top / ".git"):
            continue
        yield from (top, pointer)
        with suppress(OSError):
            directory = top / os.fsdecode(pointer.read_bytes()).removeprefix("gitdir:").strip()
            yield directory
            common = real(directory / os.fsdecode((directory / "commondir").read_bytes()).strip())
            yield common.parent if common.name == ".git" else common


def _with_whole_folders(masked: set[Path]) -> set[Path]:
    """With each folder that holds nothing but masked paths, so that one mask does for them all."""
    masked = set(masked)
    for folder in sorted({parent for path in masked for parent in path.parents}, reverse=True):
        with suppress(OSError):
            if masked.issuperset(folder.iterdir()):
                masked.add(folder)
    return masked


def _rule_above(path: Path, made: dict[Path, str]) -> str:
    return next(made[parent] for parent in path.parents if parent in made)


def _follow(path: Path, links: dict[Path, str]) -> Path:
    """The real path. The links on the way to it are noted, since a mask may cover them."""
    reached, rest, followed = ROOT, list(path.absolute().parts[1:]), 0
    while rest:
        name = rest.pop(0)
        step = reached.parent if name == ".." else reached / name
        if followed < _MAX_LINKS and os.path.islink(step):  # noqa: PTH114 - it takes unreadable paths
            followed += 1
            links[step] = str(target := step.readlink())
            rest[:0] = target.parts
        else:
            reached = step
    return reached


def _unix_sockets() -> Iterator[Path]:
    """The host's sockets, which must be masked because a read-only mount does not stop a connection."""
    lines = Path("/proc/net/unix").read_bytes().splitlines()
    for name in {line.split(maxsplit=7)[-1] for line in lines if b" /" in line}:
        with suppress(OSError):
            if name.startswith(b"/") and stat.S_ISSOCK((path := Path(os.fsdecode(name))).stat().st_mode):
                yield path
