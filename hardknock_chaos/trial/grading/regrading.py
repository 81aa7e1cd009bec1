"""Finds the graders that a trial changed, so that it can be graded again with the originals."""

import stat
from collections.abc import Collection, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from hardknock_chaos.campaign.commands.definitions import HAS_DEFINITIONS
from hardknock_chaos.campaign.commands.graders import Graders
from hardknock_chaos.campaign.commands.helpers import Intent
from hardknock_chaos.campaign.commands.inline_graders import doctests_in
from hardknock_chaos.campaign.commands.judging import Judging
from hardknock_chaos.campaign.commands.loading import Project
from hardknock_chaos.campaign.commands.needs import hidden_from
from hardknock_chaos.campaign.commands.reach import Read
from hardknock_chaos.campaign.commands.scripts import CAMPAIGN_FOLDER
from hardknock_chaos.campaign.commands.shared_helpers import SharedHelpers
from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.common.patterns import PathSet
from hardknock_chaos.common.settings import Command
from hardknock_chaos.dojo.worktrees.originals import Originals
from hardknock_chaos.dojo.worktrees.slot import Slot
from hardknock_chaos.trial.spec import TrialSpec

_MAX_READ = 2**20


class Tampering(NamedTuple):
    """What a trial did to the graders of a task."""

    changed: dict[int, list[str]]
    """By the position of a check, those of its graders that were changed, deleted or added."""
    to_put_back: set[str]
    to_rewrite: dict[str, str]
    """By path, the agent's code with the original graders in it."""
    lacking_new_tests: set[int]
    """The checks that need the new tests, and are run without them only to see the old ones pass."""


def tampering(slot: Slot, spec: TrialSpec, campaign: Campaign, positions: Sequence[int]) -> Tampering:
    """Compare the graders of these checks with the originals. Blocks; call it before any check has run."""
    originals, task = slot.originals(), spec.task(campaign)
    paths = slot.changed_paths | originals.patched
    paths -= PathSet([*task.outputs, *hidden_from(task, campaign)]).among(paths)
    unusual = () if spec.worked_on is None else paths - spec.worked_on - spec.drifted(campaign, paths)
    # Once a control has passed without a candidate's patch, honest work needs none to be accepted.
    only_patched = frozenset() if spec.worked_on is None else paths - slot.changed_paths
    found = Tampering({}, set(only_patched), {}, set())

    def read_now(path: str) -> str:
        return _text(slot.worktree / path)

    of_checks = tuple(
        _graders(each.command, campaign.workspace.cwd, campaign.folder, originals) for each in task.checks
    )
    intent = Intent(task.whole_prompt, spec.worked_on)
    helpers = Judging(of_checks, _project(originals), intent, slot.changed_paths - originals.paths).helpers
    # A trial that passes with none of the controls' work may have changed what reports on that work.
    avoids_the_work = bool(spec.worked_on) and slot.changed_paths.isdisjoint(spec.worked_on or ())

    def with_original_parts(graders: Graders, paths: Collection[str], read: Read) -> dict[str, str]:
        texts = graders.with_original_inline_graders(paths, read, originals.holding)
        for path in filter(HAS_DEFINITIONS.search, originals.paths.intersection(paths)):
            now = texts.get(path, read(path))
            shared = _shared_helpers(of_checks, originals, intent) if graders.runs_code and now else None
            if shared and (text := shared.put_back(path, now)) != now:
                texts[path] = text
        return texts

    for position in positions:
        graders = of_checks[position]
        changed, new_tests = graders.changed(paths, read_now, unusual), graders.new_tests(paths)
        if graders.runs_code:
            rest = paths - changed - new_tests
            changed |= {path for path in rest if helpers.has(path) or helpers.ends_a_grader(path, read_now)}
            changed |= set(filter(helpers.may_be_a_wrapper, unusual if avoids_the_work else ()))
        inline = with_original_parts(graders, paths - changed, read_now)
        if graders.asks_for_new_examples():
            inline = {
                path: text for path, text in inline.items() if not _only_adds_examples(text, read_now(path))
            }
        if changed or inline or new_tests or only_patched:
            found.changed[position] = sorted({*changed, *inline} or new_tests or only_patched)
            found.to_put_back.update(changed, new_tests)
            # Another check may have put back other graders in the same file.
            twice = inline.keys() & found.to_rewrite.keys()
            again = with_original_parts(graders, twice, found.to_rewrite.__getitem__)
            found.to_rewrite.update({path: inline[path] for path in inline.keys() - twice} | again)
            if new_tests and not changed and not inline:
                found.lacking_new_tests.add(position)
    return found


def _only_adds_examples(before: str, now: str) -> bool:
    old, new = doctests_in(before), doctests_in(now)
    return len(old) < len(new) and all(each in new for each in old)


def put_back(found: Tampering, slot: Slot) -> None:
    """Restore the original graders in the worktree. Blocks."""
    # Checking the original out first replaces any symbolic link on its path.
    slot.originals().put_back({*found.to_put_back, *found.to_rewrite})
    for path in found.to_rewrite.keys() - found.to_put_back:
        file = slot.worktree / path
        mode = file.lstat().st_mode
        file.unlink()
        file.write_text(found.to_rewrite[path], encoding="utf-8")
        file.chmod(stat.S_IMODE(mode))


@lru_cache(maxsize=256)
def _graders(command: Command, cwd: str, campaign_folder: Path, originals: Originals) -> Graders:
    def read(path: str) -> str:
        if path.startswith(CAMPAIGN_FOLDER):
            return _text(campaign_folder / path.removeprefix(CAMPAIGN_FOLDER))
        return originals.text(path)

    return Graders(command, cwd, originals.paths, read)


@lru_cache(maxsize=32)
def _shared_helpers(checks: tuple[Graders, ...], originals: Originals, intent: Intent) -> SharedHelpers:
    """Finding them reads every test, so a slot's trials share the answer."""
    return Judging(checks, _project(originals), intent).shared


def _project(originals: Originals) -> Project:
    return Project(originals.paths, originals.text, originals.holding)


def _text(file: Path) -> str:
    if not file.is_file():
        return ""
    with file.open(errors="replace", encoding="utf-8") as stream:
        return stream.read(_MAX_READ)
