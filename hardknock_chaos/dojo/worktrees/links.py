"""The links out of a worktree that are an ordinary part of an agent's work."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc", "/dev/null")
_PYTHON = re.compile(r"(python|pypy|\U0001d70bthon)[\d.]*t?")
_SOURCES = ("/usr/src", "/usr/local/src")


def leads_to_the_system(target: Path, own_places: Iterable[Path]) -> bool:
    """Whether the target is a system file, and not of a project in a system folder, as containers have."""
    places = filter(_is_system, (Path(os.path.realpath(place)) for place in own_places))
    return _is_system(target) and not any(
        target.is_relative_to(place) or place.is_relative_to(target) for place in places
    )


def is_an_interpreter(link: Path, target: Path, own_places: Iterable[Path]) -> bool:
    """Whether this is a virtual environment's link to an installed Python, which may lie anywhere."""
    return (
        all(_PYTHON.fullmatch(each.name) for each in (link, target))
        and (link.parent.parent / "pyvenv.cfg").is_file()
        and any(target.parent.parent.glob("lib/*/os.py"))
        and not any(target.is_relative_to(os.path.realpath(place)) for place in own_places)
    )


def _is_system(path: Path) -> bool:
    return any(map(path.is_relative_to, _SYSTEM)) and not any(map(path.is_relative_to, _SOURCES))
