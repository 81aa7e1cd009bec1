"""Makes the two sides of `run --against` from a campaign and the name of a commit."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import trio

from hardknock_chaos.campaign.loading.loader import load_campaign, load_text
from hardknock_chaos.campaign.model.campaign import Campaign, CandidateSpec
from hardknock_chaos.common.units import a_few_of
from hardknock_chaos.dojo.snapshots.cache import RunFolder
from hardknock_chaos.dojo.snapshots.snapshot import Snapshot, take_snapshot
from hardknock_chaos.dojo.snapshots.source import Repository, repository_around
from hardknock_chaos.dojo.worktrees.patch_text import name_in, sections_of
from hardknock_chaos.errors import CampaignError, UsageError
from hardknock_chaos.results.fixes import WORKING_TREE
from hardknock_chaos.scheduler.against import campaigns
from hardknock_chaos.scheduler.against.audit import ChangeAudit, real_code
from hardknock_chaos.scheduler.against.commit import RefCommit
from hardknock_chaos.scheduler.against.executor import Sides, open_sides
from hardknock_chaos.scheduler.against.trees import Trees, trees_of
from hardknock_chaos.scheduler.options import RunOptions
from hardknock_chaos.scheduler.pins.present import own_output_of, snapshot_of
from hardknock_chaos.studies.against.change import Change
from hardknock_chaos.trial.environment.real_paths import tools_in


@contextmanager
def two_sides(
    campaign: Campaign, ref: str, options: RunOptions, only: Collection[str] = ()
) -> Iterator[tuple[Campaign, RunOptions, Change]]:
    """The campaign that judges both sides, the options that run each trial on its side, and the change.

    A replay has a snapshot among its `options`, and is not refused for what it could not show."""
    own_output = own_output_of(campaign, options.own_output)
    now = options.snapshot or trio.run(snapshot_of, campaign, own_output)
    commit = RefCommit.named(ref, _repository_of(campaign, now))
    with closing(RunFolder()) as folder:
        copy = folder.path / "ref"
        then = _campaign_at(commit, campaign.file, copy)
        shared = campaigns.with_the_judges_of_both(campaign, then, only)
        audit = ChangeAudit(ref, commit, shared, now, own_output)
        trees = _trees(shared, then, commit, now, own_output)
        declared = campaigns.at_the_ref(shared, then)
        is_copied = campaign.folder.is_relative_to(commit.top) and audit.may_use_the_checkout(declared)

        def run_from(side: Campaign, place: Path, export: Callable[[Path], None]) -> Campaign:
            """Every side is moved, or none, so that whatever a copy lacks, they all lack."""
            if is_copied and not place.exists():
                export(place)
            return campaigns.moved(side, commit.top, place, audit.importable) if is_copied else side

        at_ref = run_from(declared, copy, commit.export)
        untested = list(audit.untested(declared))
        of_agents = audit.of_agents | audit.changed_in(copy, real_code(at_ref, trees.base, "agent"))
        is_all_patch = not of_agents and declared == shared
        if options.snapshot is None:
            audit.require_the_same_graders()
            if is_all_patch and not trees.patch:
                raise audit.no_difference(untested)
            audit.require_the_refs_code(at_ref, trees.base)
        (patch := folder.path / "working-tree.patch").write_bytes(trees.patch)
        candidates = {WORKING_TREE: CandidateSpec.model_construct(patch=patch if trees.patch else None)}
        present = run_from(shared, folder.path / "now", commit.export_the_present)
        present = present.model_copy(update={"candidates": candidates})
        undo = partial(commit.export_the_present, undone_by=copy)
        undone = partial(run_from, declared, folder.path / "undone", undo)
        sides = Sides(commit.id, trees, at_ref, present, undone)
        tested = _tested_files(audit, of_agents, trees) | (
            {campaign.file.resolve()} if declared != shared else set()
        )
        diffs = {WORKING_TREE: commit.diff(tested, folder.path / "diff")}
        options = replace(options, executor=partial(open_sides, sides), diffs=diffs)
        notes = list(_notes(ref, campaign, shared, commit, trees))
        untracked = audit.changed & commit.untracked if is_copied else tested & commit.untracked
        names = sorted(str(each.relative_to(commit.top)) for each in untracked)
        yield shared, options, Change(ref, commit.id, untested, notes, names, is_copied)


def _tested_files(audit: ChangeAudit, of_agents: set[Path], trees: Trees) -> set[Path]:
    """The changed files in which the sides differ, in the workspace or beside the campaign."""
    root = audit.campaign.workspace.path
    patched = {root.resolve() / name_in(each) for each in sections_of(trees.patch) if root}
    settings = {each.env_file.resolve() for each in audit.campaign.agents.values() if each.env_file}
    return (of_agents | (patched & audit.changed)) - settings


def _repository_of(campaign: Campaign, now: Snapshot) -> Repository:
    """The one that has the agent's code."""
    workspace = campaign.workspace
    folders = [campaign.folder]
    if workspace.path and not workspace.ref:
        is_beside = any(each.is_relative_to(campaign.folder) for each in real_code(campaign, now, "agent"))
        folders = [campaign.folder, workspace.path] if is_beside else [workspace.path, campaign.folder]
    if repository := next(filter(None, map(repository_around, folders)), None):
        return repository
    raise UsageError(
        f"--against needs a git repository, and {folders[0]} is in none, or is ignored there",
        "Run `git init`, commit the agent as it was, and then make your change. Or test it as one of the "
        "campaign's `candidates`.",
    )


def _campaign_at(commit: RefCommit, file: Path, copy: Path) -> Campaign | None:
    """It is read where it lies now or, if it names a file that is gone, among the commit's own files."""
    if (content := commit.content(file := file.resolve())) is None:
        return None
    try:
        return load_text(content.decode("utf-8-sig", errors="replace"), file, runs_here=False)
    except CampaignError:
        commit.export(copy)
    try:
        return load_campaign(copy / file.relative_to(commit.top), runs_here=False)
    except CampaignError as error:
        raise UsageError(
            f"{file.name} cannot be read as it is at {commit.id[:12]}: {error.problems[0].cause}",
            "Compare against a commit at which it is valid.",
        ) from error


def _is_versioned(campaign: Campaign, commit: RefCommit) -> bool:
    """Whether the workspace is another at the ref."""
    path = None if campaign.workspace.ref else campaign.workspace.path
    repository = repository_around(path) if path else None
    return repository is not None and repository.top == commit.top


def _trees(
    campaign: Campaign, then: Campaign | None, commit: RefCommit, now: Snapshot, own_output: Sequence[Path]
) -> Trees:
    if not _is_versioned(campaign, commit):
        return Trees(now, now)
    workspace = campaign.workspace
    at_ref = trio.run(take_snapshot, workspace.path, commit.id, own_output, tools_in(workspace))
    root = (workspace.path or commit.top).resolve()
    return trees_of(campaign, then, at_ref, now, lambda name: commit.tracks_a_change_to(root / name))


def _notes(ref: str, own: Campaign, shared: Campaign, commit: RefCommit, trees: Trees) -> Iterator[str]:
    if (own.tasks, own.services) != (shared.tasks, shared.services):
        yield f"The checks have changed since {ref}, so both sides had to pass the old ones and the new."
    if added := [name for name in shared.profiles if name not in own.profiles]:
        yield f"Profiles have changed or gone since {ref}, and were also run as they were: {a_few_of(added)}."
    if trees.shared:
        yield f"{ref} was given these new files too, since checks use them: {a_few_of(list(trees.shared))}."
    if own.workspace.path and not _is_versioned(own, commit):
        yield f"Both sides got the same workspace. Only the files of {commit.top} were taken from {ref}."
    required = [
        *(each.require for each in own.profiles.values()),
        *(each.require for each in own.tasks.values()),
    ]
    if own.candidates or any(required):
        yield "--against only compares. A plain run checks the campaign's `require` and `candidates`."
