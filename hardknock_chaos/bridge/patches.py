"""The checks on a caller's patch. They use a tree without the hidden paths, so no refusal reveals those."""

import re
import tempfile
from pathlib import Path

from hardknock_chaos.bridge.admission import RefusalError, why_no_patch
from hardknock_chaos.bridge.frozen_campaign import FrozenCampaign
from hardknock_chaos.campaign.commands.needs import hidden_from
from hardknock_chaos.campaign.commands.outside import why_patch_would_not_run
from hardknock_chaos.campaign.model.campaign import CandidateSpec
from hardknock_chaos.common.patterns import PathSet
from hardknock_chaos.dojo.git import GitError
from hardknock_chaos.dojo.worktrees.base import Bases, apply_patch
from hardknock_chaos.history import Changed, History
from hardknock_chaos.studies.workflows.experiment import ExperimentRequest
from hardknock_chaos.verdicts.forbidden import Rulebook

MAX_BYTES = 256 * 1024
MAX_FILES = 200
# A binary patch can unpack to any size, and can name a hidden file's content by its hash.
_BINARY = re.compile(rb"^(GIT binary patch|(Binary files|Files) .* differ)", re.MULTILINE)
_PLAIN_MODES = {"000000", "100644", "100755"}


def checked_patch(text: str, question: ExperimentRequest, frozen: FrozenCampaign) -> bytes:
    campaign = frozen.campaign
    if why := why_no_patch(campaign, question.profile):
        raise RefusalError(f"Patches are refused. {why}", "Only the campaign's owner can change that.")
    patch = text.encode(errors="replace").removesuffix(b"\n") + b"\n"
    if len(patch) > MAX_BYTES:
        raise RefusalError(f"The patch is over {MAX_BYTES // 1024} KiB.", "Send a smaller one.")
    if _BINARY.search(patch):
        raise RefusalError("The patch changes a binary file.", "Send changes to text only.")
    hidden = tuple(path for task in campaign.tasks.values() for path in hidden_from(task, campaign))
    modes = _new_modes(patch, hidden, frozen)
    if not 0 < len(modes) <= MAX_FILES:
        raise RefusalError(f"The patch changes {len(modes)} files.", f"Change from 1 to {MAX_FILES}.")
    if not set(modes.values()) <= _PLAIN_MODES:
        raise RefusalError("The patch makes a link or a submodule.", "Send plain files only.")
    rules = Rulebook.of(campaign.tasks[question.subject.task].forbid, campaign)
    for path in modes:
        if path in PathSet(hidden) or any(rules.breaches(History([Changed(paths=[path])]))):
            raise RefusalError(f"The patch may not change {path}.", "Leave that part out.")
    if error := why_patch_would_not_run(campaign, CandidateSpec(), modes):
        raise RefusalError(error.cause, "Only the campaign's owner can change that.")
    return patch


def _new_modes(patch: bytes, hidden: tuple[str, ...], frozen: FrozenCampaign) -> dict[str, str]:
    with tempfile.TemporaryDirectory() as scratch:
        bases = Bases(Path(scratch), frozen.snapshot)
        visible = bases.derive(hidden, None).visible_tree
        try:
            with bases.staged(visible) as git:
                return apply_patch(git, visible, patch)
        except GitError as error:
            raise RefusalError(
                f"The patch does not apply: {error.complaint[:500].removeprefix('error: ')}.",
                "Make it with `git diff --relative`, against the files as they were when the bridge started.",
            ) from error
