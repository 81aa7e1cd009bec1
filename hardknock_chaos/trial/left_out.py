"""Tells the timeline what an agent wrote that is no part of its work."""

from collections.abc import Iterator, Sequence

from hardknock_chaos.dojo.fingerprints import LITTER
from hardknock_chaos.dojo.patch import Patch
from hardknock_chaos.history import Noted

_MOST_NAMED = 3


def notes_on(patch: Patch) -> Iterator[Noted]:
    if ignored := _listed(patch.ignored):
        yield Noted(
            text=f"Git ignores {ignored}, so the patch and the checks go without. "
            "If that is part of the work, list it under the task's `outputs`."
        )
    if kept := _listed(patch.kept):
        yield Noted(text=f"What the agent did to {kept} was undone, because of `workspace.keep`.")


def _listed(paths: Sequence[str]) -> str:
    telling = [path for path in paths if LITTER.isdisjoint(path.split("/"))]
    rest = len(telling) - _MOST_NAMED
    return ", ".join(telling[:_MOST_NAMED]) + (f" and {rest} more" if rest > 0 else "")
