"""What a caller may ask for. A refusal is shown to the caller, so it quotes nothing of the graders."""

import re
import tempfile
from collections.abc import Collection, Iterator
from pathlib import Path

from hardknock_chaos.bridge.frozen_campaign import FrozenCampaign
from hardknock_chaos.campaign.commands.needs import files_of, hidden_from
from hardknock_chaos.campaign.commands.outside import why_patch_would_not_run
from hardknock_chaos.campaign.model.campaign import Campaign, CandidateSpec
from hardknock_chaos.campaign.model.profiles import MAX_LEVELS, Ladder
from hardknock_chaos.campaign.model.services import Service
from hardknock_chaos.common.patterns import PathSet
from hardknock_chaos.dojo.git import GitError
from hardknock_chaos.dojo.worktrees.base import Bases, apply_patch
from hardknock_chaos.errors import UsageError, did_you_mean
from hardknock_chaos.history import Changed, History
from hardknock_chaos.results import Level, Levels
from hardknock_chaos.studies.study import Subject
from hardknock_chaos.studies.workflows.experiment import ExperimentRequest
from hardknock_chaos.verdicts.forbidden import Rulebook

_WORKTREE = "HK_WORKSPACE"
MAX_PATCH_BYTES = 256 * 1024
MAX_PATCH_FILES = 200
# A binary patch can unpack to any size, and can name a hidden file's content by its hash.
_BINARY = re.compile(rb"^(GIT binary patch|(Binary files|Files) .* differ)", re.MULTILINE)
_PLAIN_MODES = {"000000", "100644", "100755"}


class RefusalError(UsageError):
    """The only error whose words reach a caller."""


def question_of(
    campaign: Campaign, agent: str | None, task: str | None, profile: str | None, levels: Levels
) -> ExperimentRequest:
    if campaign.task_set and task not in (None, *campaign.tasks):
        raise RefusalError("Each trial draws its own task from the campaign's task set.", "Leave out `task`.")
    subject = Subject(_one_of("agent", agent, campaign.agents), _one_of("task", task, campaign.tasks))
    ladders = {}
    if profile is not None:
        ladders = campaign.profiles[_one_of("profile", profile, campaign.profiles)].ladders
    if levels.keys() != ladders.keys():
        wanted = ", ".join(ladders) or "nothing"
        raise RefusalError(f"`levels` must give a level for: {wanted}.", "See describe_campaign.")
    declared = {name: _declared_level(each, name, levels[name]) for name, each in ladders.items()}
    return ExperimentRequest(subject, profile, declared)


def _one_of(noun: str, name: str | None, declared: Collection[str]) -> str:
    if name is None and len(declared) == 1:
        return next(iter(declared))
    if name is None or name not in declared:
        cause = f"Say which {noun}." if name is None else f"The campaign declares no such {noun}."
        raise RefusalError(cause, did_you_mean((name or "")[:200], declared))
    return name


def _declared_level(ladder: Ladder, name: str, level: Level) -> Level:
    """The level as the campaign spells it, since 2 and 2.0 would draw different schedules."""
    declared = tuple(range(1, MAX_LEVELS + 1)) if ladder.of_each_step else ladder.levels
    if level not in declared:
        raise RefusalError(f"{level} is not a declared level of {name}.", "See describe_campaign.")
    return declared[declared.index(level)]


def why_no_patch(campaign: Campaign, profile: str | None = None, *, is_trusted: bool = False) -> str | None:
    """Why patches are refused: the first way in which an untrusted one could run outside the sandbox."""
    return None if is_trusted else next(_sandbox_escapes(campaign, profile), None)


def _sandbox_escapes(campaign: Campaign, profile: str | None) -> Iterator[str]:
    if campaign.isolation != "sandbox":
        yield "A patch is code, and the campaign does not have `isolation: sandbox`."
    if campaign.workspace.setup:
        yield "`workspace.setup` would run on the patched files, outside the sandbox."
    if profile and any(fault.kind == "drift" for fault in campaign.profiles[profile].faults):
        yield f"The `drift` of the profile '{profile}' would run on the patched files, outside the sandbox."
    for name, service in campaign.services.items():
        if service.stdio and not service.configured:
            yield f"The stdio server '{name}' runs outside the sandbox, and a patch could drive its tools."
        elif _uses_worktree(service, campaign):
            yield f"The service '{name}' runs outside the sandbox and uses {_WORKTREE}."


def _uses_worktree(service: Service, campaign: Campaign) -> bool:
    if _WORKTREE in repr([service.start, service.reset, service.auth.refresh, service.env]):
        return True
    paths = [each for path in files_of(service, campaign) for each in (path, *path.rglob("*"))]
    return any(_WORKTREE.encode() in path.read_bytes() for path in filter(Path.is_file, paths))


def checked_patch(text: str, question: ExperimentRequest, frozen: FrozenCampaign) -> bytes:
    """A caller's patch, tried on a tree without the hidden paths so that no refusal reveals those."""
    campaign = frozen.campaign
    if why := why_no_patch(campaign, question.profile, is_trusted=frozen.is_trusted):
        raise RefusalError(
            f"Patches are refused. {why}",
            "The campaign's owner can change that, or start the bridge with --trust-patches.",
        )
    patch = text.encode(errors="replace").removesuffix(b"\n") + b"\n"
    if len(patch) > MAX_PATCH_BYTES:
        raise RefusalError(f"The patch is over {MAX_PATCH_BYTES // 1024} KiB.", "Send a smaller one.")
    if _BINARY.search(patch):
        raise RefusalError("The patch changes a binary file.", "Send changes to text only.")
    hidden = tuple(path for task in campaign.tasks.values() for path in hidden_from(task, campaign))
    modes = _new_modes(patch, hidden, frozen)
    if not 0 < len(modes) <= MAX_PATCH_FILES:
        raise RefusalError(f"The patch changes {len(modes)} files.", f"Change from 1 to {MAX_PATCH_FILES}.")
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
