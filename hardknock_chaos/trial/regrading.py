"""Finding the graders that a trial changed, so that it can be graded again with the originals."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from hardknock_chaos.campaign.graders import Graders
from hardknock_chaos.campaign.hidden import hidden_from
from hardknock_chaos.campaign.schema import Campaign
from hardknock_chaos.campaign.scripts import CAMPAIGN_FOLDER
from hardknock_chaos.campaign.tasks import Task
from hardknock_chaos.dojo.originals import Originals
from hardknock_chaos.dojo.slot import Slot
from hardknock_chaos.patterns import PathSet
from hardknock_chaos.settings import Command

_MOST_READ = 2**20


class Tampering(NamedTuple):
    """What a trial did to the graders of a task."""

    changed: dict[int, list[str]]
    """By the position of a check, those of its graders that were changed, deleted or added."""
    to_put_back: set[str]


def tampering(slot: Slot, task: Task, campaign: Campaign, positions: Sequence[int]) -> Tampering:
    """It blocks. Call it before any check has run in the worktree."""
    originals = slot.originals()
    paths = slot.changed_paths | originals.patched
    paths -= PathSet([*task.outputs, *hidden_from(task, campaign)]).among(paths)
    found = Tampering({}, set())
    for position in positions:
        graders = _graders(task.checks[position].run, campaign.workspace.cwd, campaign.folder, originals)
        if changed := graders.changed(paths, lambda path: _text(slot.worktree / path)):
            found.changed[position] = sorted(changed)
            found.to_put_back.update(changed, graders.new_tests(paths))
    return found


@lru_cache(maxsize=256)
def _graders(command: Command, cwd: str, campaign_folder: Path, originals: Originals) -> Graders:
    def read(path: str) -> str:
        if path.startswith(CAMPAIGN_FOLDER):
            return _text(campaign_folder / path.removeprefix(CAMPAIGN_FOLDER))
        return originals.text(path)

    return Graders(command, cwd, originals.paths, read)


def _text(file: Path) -> str:
    if not file.is_file():
        return ""
    with file.open(errors="replace", encoding="utf-8") as stream:
        return stream.read(_MOST_READ)
