"""Telling that a check failed for want of dependencies that only the user's checkout has."""

import re
from collections.abc import Sequence
from pathlib import Path

from hardknock_chaos.common.patterns import PathSet

_FOLDERS = (".venv", "venv", "node_modules")
_NOT_FOUND = re.compile(
    r"""(?:Cannot find (?:module|package)|No module named) ['"]?([\w@][\w-]*)"""
    r"""|\s([\w-]+): (?:command )?not found"""
)
_PLACES = ("{}", ".bin/{}", "bin/{}", "lib/*/site-packages/{}", "lib/*/site-packages/{}.py")


def missing_dependencies(
    output: str, checkout: Path, worktree: Path, cwd: str, outputs: Sequence[str] = ()
) -> str | None:
    """A sentence with the fix, if the output misses such a folder, or a package or program in it.
    One under `outputs` is the agent's to make."""
    names = {module or program for module, program in _NOT_FOUND.findall(output)}
    for name in _FOLDERS:
        is_named = re.search(rf"(?<![\w.]){re.escape(name)}/.*(No such file|not found)", output)
        for folder in (Path(cwd, name), Path(name)) if is_named or names else ():
            is_work = PathSet(outputs).among([str(folder)])
            if is_work or (worktree / folder).exists() or not (checkout / folder).is_dir():
                continue
            globs = (place.format(each) for each in names for place in _PLACES)
            if is_named or any(any((checkout / folder).glob(glob)) for glob in globs):
                return (
                    f"Your checkout has {folder}, but a trial gets no ignored files. "
                    "Install the dependencies in `workspace.setup`, and list it under `workspace.keep`."
                )
    return None
