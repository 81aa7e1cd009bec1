"""Vets a caller's patch on a tree without the hidden paths, so that no refusal tells what they hold."""

import re
import tempfile
from pathlib import Path

from hardknock_chaos.bridge.admission import RefusalError, why_no_patch
from hardknock_chaos.bridge.ground import Ground
from hardknock_chaos.campaign.candidates import Candidate
from hardknock_chaos.campaign.hidden import hidden_from
from hardknock_chaos.campaign.outside import why_patch_would_not_run
from hardknock_chaos.dojo.base import Bases, apply_patch
from hardknock_chaos.dojo.plumbing import GitError
from hardknock_chaos.history import Changed, History
from hardknock_chaos.patterns import PathSet
from hardknock_chaos.studies.experiment import Question
from hardknock_chaos.verdicts.forbidden import Rulebook

MOST_BYTES = 256 * 1024
MOST_FILES = 200
# A binary patch can unpack to any size, and can name a hidden file's content by its hash.
_BINARY = re.compile(rb"^(GIT binary patch|(Binary files|Files) .* differ)", re.MULTILINE)
_PLAIN_MODES = {"000000", "100644", "100755"}


def vetted(text: str, question: Question, ground: Ground) -> bytes:
    campaign = ground.campaign
    if why := why_no_patch(campaign, question.profile):
        raise RefusalError(f"Patches are refused. {why}", "Only the campaign's owner can change that.")
    patch = text.encode(errors="replace").removesuffix(b"\n") + b"\n"
    if len(patch) > MOST_BYTES:
        raise RefusalError(f"The patch is over {MOST_BYTES // 1024} KiB.", "Send a smaller one.")
    if _BINARY.search(patch):
        raise RefusalError("The patch changes a binary file.", "Send changes to text only.")
    hidden = tuple(path for task in campaign.tasks.values() for path in hidden_from(task, campaign))
    modes = _new_modes(patch, hidden, ground)
    if not 0 < len(modes) <= MOST_FILES:
        raise RefusalError(f"The patch changes {len(modes)} files.", f"Change from 1 to {MOST_FILES}.")
    if not set(modes.values()) <= _PLAIN_MODES:
        raise RefusalError("The patch makes a link or a submodule.", "Send plain files only.")
    rules = Rulebook.of(campaign.tasks[question.subject.task].forbid, campaign)
    for path in modes:
        if path in PathSet(hidden) or any(rules.breaches(History([Changed(paths=[path])]))):
            raise RefusalError(f"The patch may not change {path}.", "Leave that part out.")
    if error := why_patch_would_not_run(campaign, Candidate(), modes):
        raise RefusalError(error.cause, "Only the campaign's owner can change that.")
    return patch


def _new_modes(patch: bytes, hidden: tuple[str, ...], ground: Ground) -> dict[str, str]:
    with tempfile.TemporaryDirectory() as scratch:
        bases = Bases(Path(scratch), ground.snapshot)
        visible = bases.derive(hidden, None).visible_tree
        try:
            with bases.staged(visible) as git:
                return apply_patch(git, visible, patch)
        except GitError as error:
            raise RefusalError(
                f"The patch does not apply: {error.complaint[:500].removeprefix('error: ')}.",
                "Make it with `git diff --relative`, against the files as they were when the bridge started.",
            ) from error
