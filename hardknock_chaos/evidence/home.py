"""Finds and makes the evidence's folder. This module imports little, so that commands start quickly."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

_FORMAT_1_RULES = "/.gitignore\n/evidence.db*\n/running/\n"
_RULES = _FORMAT_1_RULES + "/bridge-token\n"


_chosen: ContextVar[str | os.PathLike[str] | None] = ContextVar("chosen_home", default=None)


@contextmanager
def using_home(home: str | os.PathLike[str] | None) -> Iterator[None]:
    """Keep the evidence of this block, in this context, in `home`. None is the usual folder."""
    previous = _chosen.set(home)
    try:
        yield
    finally:
        _chosen.reset(previous)


def evidence_home() -> Path:
    home = _chosen.get() or os.environ.get("HARDKNOCK_CHAOS_HOME") or ".hardknock-chaos"
    return Path(home).expanduser().absolute()


def make_home(home: Path) -> None:
    home.mkdir(parents=True, exist_ok=True)
    ignore = home / ".gitignore"
    if not ignore.exists():
        # A folder that also holds the user's files must not hide those from git.
        ours = all(each.name.startswith((".gitignore", "evidence.db", "running")) for each in home.iterdir())
        ignore.write_text("*\n" if ours else _RULES)
    elif ignore.is_file() and ignore.read_bytes() == _FORMAT_1_RULES.encode():
        ignore.write_text(_RULES)
