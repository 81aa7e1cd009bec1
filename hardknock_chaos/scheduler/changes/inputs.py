"""Lists the files that a run depends on, with its campaign's values and its commit. It blocks."""

import os
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from hardknock_chaos.analysis.listings import listing_of
from hardknock_chaos.campaign.commands.needs import files_of
from hardknock_chaos.campaign.model.campaign import Agent, Campaign
from hardknock_chaos.campaign.model.services import Service
from hardknock_chaos.campaign.model.tasks import Task
from hardknock_chaos.dojo.git import GitError
from hardknock_chaos.dojo.objects import blob_id
from hardknock_chaos.dojo.snapshots.history import RepositoryHistory, storable
from hardknock_chaos.dojo.snapshots.own_output import without_own_output
from hardknock_chaos.dojo.snapshots.snapshot import Snapshot
from hardknock_chaos.dojo.snapshots.source import Repository, repository_around, repository_at
from hardknock_chaos.dojo.user_files.fingerprints import walk
from hardknock_chaos.results.changes import Inputs, Part
from hardknock_chaos.results.pins import Pins
from hardknock_chaos.scheduler.changes.values import values_of
from hardknock_chaos.scheduler.pins.code import files_by_party

_MOST_LISTED = 50
"""Of a part's files, apart from the agent's code, which is always listed whole."""


def repository_of(*folders: Path | None) -> Repository | None:
    """The first repository that holds one of the folders, seen from its top."""
    found = (repository_around(each.resolve()) for each in folders if each)
    return next((repository_at(each.top) for each in found if each), None)


def inputs_of(campaign: Campaign, snapshot: Snapshot, pins: Pins, own_output: Sequence[Path]) -> Inputs:
    found = _files(campaign, snapshot, pins, own_output)
    # A run needs no repository but its workspace's, so it must not fail on another.
    with suppress(GitError):
        return _inputs(campaign, snapshot, *found, repository_of(campaign.workspace.path, campaign.folder))
    return _inputs(campaign, snapshot, *found, None)


def _inputs(
    campaign: Campaign,
    snapshot: Snapshot,
    code: set[str],
    found: dict[Part, dict[str, str]],
    repository: Repository | None,
) -> Inputs:
    workspace = (campaign.workspace.path or campaign.folder).resolve()
    top = repository.top if repository else workspace
    roots = (f"{top}/", ""), (f"{campaign.folder}/", "$HK_CAMPAIGN_DIR/"), (f"{workspace}/", "$HK_WORKSPACE/")

    def name(path: str) -> str:
        """No folder of this machine is in it, so that a checkout may move."""
        whole = path if path.startswith("/") else f"{workspace}/{path}"
        named = (prefix + whole.removeprefix(root) for root, prefix in roots if whole.startswith(root))
        return storable(next(named, None) or f".../{Path(whole).name}")

    campaign_file = name(str(campaign.file))
    listed = {campaign_file}  # Its values say what changed in it.
    files: dict[Part, dict[str, str]] = {}
    for part, hashes in found.items():
        if own := [(named, hash) for path, hash in hashes.items() if (named := name(path)) not in listed]:
            listed.update(path for path, _ in own)
            files[part] = listing_of(own, _MOST_LISTED, always=set(map(name, code)))
    edited = _uncommitted(repository, listed) if repository else set()
    if campaign.workspace.ref:  # The snapshot has none of the edits.
        edited -= set(map(name, found["workspace"])) - {campaign_file}
    return Inputs(
        commit=snapshot.commit or (repository.resolve("HEAD") if repository else None),
        uncommitted=sorted(edited)[:_MOST_LISTED],
        campaign_file=campaign_file,
        values={} if repository and _is_ignored(campaign.file, repository) else values_of(campaign),
        files=files,
    )


def _is_ignored(file: Path, repository: Repository) -> bool:
    """A campaign that is kept out of git may hold a password that nothing marks as one."""
    top = repository.top
    return file.is_relative_to(top) and bool(repository.git.ignored([file.relative_to(top).as_posix()]))


def _uncommitted(repository: Repository, listed: set[str]) -> set[str]:
    """The listed files that differ from HEAD, and the deleted ones beside them."""
    folders = {path.rpartition("/")[0] for path in listed if not path.startswith(("$HK_", ".../"))}
    folder = repository.top / os.path.commonpath(folders or [""])
    edited = RepositoryHistory(repository).uncommitted_in(folder) if folder.is_dir() else []
    return {
        storable(it) for it in edited if storable(it) in listed or not os.path.lexists(repository.top / it)
    }


def _files(
    campaign: Campaign, snapshot: Snapshot, pins: Pins, own_output: Sequence[Path]
) -> tuple[set[str], dict[Part, dict[str, str]]]:
    """The agents' code, and each part's files with their hashes. A relative path is one of the snapshot."""
    sections: dict[Part, Mapping[str, Agent | Task | Service]] = {
        "agent": campaign.agents,
        "checks": campaign.tasks,
        "services": campaign.services,
    }
    parties = [(part, each) for part, section in sections.items() for each in section.values()]
    blobs, code = files_by_party(campaign, snapshot, (party for _, party in parties))
    paths: dict[Part, set[str]] = {part: set() for part in sections}
    of_agents: set[str] = set()
    for (part, party), own in zip(parties, code, strict=True):
        paths[part] |= own | _within(files_of(party, campaign), set(map(str, own_output)))
        of_agents |= own if part == "agent" else set()
    graders = (path for each in pins["judges"].values() for path in each["by_path"])
    paths["checks"].update(filter(blobs.__contains__, graders))
    paths["workspace"] = set(blobs)
    return of_agents, {
        part: {path: blobs.get(path) or _blob_id(Path(path)) for path in own} for part, own in paths.items()
    }


def _within(paths: Sequence[Path], left_out: Collection[str]) -> set[str]:
    inner = (file for path in paths for _, files in walk(str(path), left_out) for file in files)
    found = {*inner, *(str(path) for path in paths if not path.is_dir())}
    return set(without_own_output(Path("/"), found))


def _blob_id(path: Path) -> str:
    """The id that git gives it, so that a file is the same inside the workspace and outside."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as stream:
                return blob_id(stream, os.fstat(stream.fileno()).st_size)
    return ""
