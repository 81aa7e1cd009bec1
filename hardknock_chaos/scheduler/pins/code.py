"""Hashes of the code that agents, checks and services run, in the workspace or elsewhere. It blocks."""

import hashlib
import os
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from hardknock_chaos.campaign.commands.code import CodeFinder
from hardknock_chaos.campaign.commands.grading_hashes import judges_of
from hardknock_chaos.campaign.commands.loading import CODE, Project
from hardknock_chaos.campaign.commands.needs import commands_of
from hardknock_chaos.campaign.commands.scripts import CAMPAIGN_FOLDER
from hardknock_chaos.campaign.hashes import digest
from hardknock_chaos.campaign.model.campaign import Agent, Campaign
from hardknock_chaos.campaign.model.services import Service
from hardknock_chaos.campaign.model.tasks import Task
from hardknock_chaos.dojo.git import Git
from hardknock_chaos.dojo.snapshots.snapshot import Snapshot
from hardknock_chaos.dojo.user_files.fingerprints import walk

_WORKTREE = "/<worktree>"
_OF_THE_SYSTEM = re.compile(r"/(?:dev|proc|sys|run|etc|s?bin|usr/(?:s?bin|lib|share))/")
_LARGEST_TEXT = 2**20


def code_hashes(campaign: Campaign, snapshot: Snapshot) -> dict[str, str]:
    """The hash of each agent's code, which is empty for an agent that runs only installed programs."""
    files = _Files(campaign, snapshot)
    return {name: files.hash_of(_code_of(agent, campaign, files)) for name, agent in campaign.agents.items()}


def judge_hashes(campaign: Campaign, snapshot: Snapshot) -> dict[str, dict[str, Any]]:
    """The hashes of each task's graders. `code` is what its checks alone load from outside the workspace."""
    files = _Files(campaign, snapshot)
    of_agents = {path for agent in campaign.agents.values() for path in _code_of(agent, campaign, files)}
    workspace = {path.removeprefix(f"{_WORKTREE}/"): blob for path, blob in files.blobs.items()}

    own_code = {path.removeprefix(f"{_WORKTREE}/") for path in of_agents}

    @cache
    def sources() -> dict[str, str]:
        texts = files.texts(list(filter(CODE.search, files.blobs)))
        return {path.removeprefix(f"{_WORKTREE}/"): text for path, text in texts.items()}

    @cache
    def holding(word: str) -> list[str]:
        return [path for path, text in sources().items() if word in text]

    @cache
    def read(path: str) -> str:
        if CODE.search(path) and path in workspace:
            return sources().get(path, "")
        real = f"{campaign.folder}/{path.removeprefix(CAMPAIGN_FOLDER)}"
        path = real if path.startswith(CAMPAIGN_FOLDER) else f"{_WORKTREE}/{path}"
        return files.texts([path]).get(path, "")

    project, found = Project(workspace, read, holding), {}
    repeatable = {
        name: sorted(
            digest(call.model_dump(mode="json", exclude_defaults=True))
            for call in service.safe_to_repeat or ()
        )
        for name, service in campaign.services.items()
    }
    for name, task in campaign.tasks.items():
        code = _code_of(task, campaign, files) - of_agents
        loaded = (path.removeprefix(f"{_WORKTREE}/") for path in code if path in files.blobs)
        found[name] = judges_of(task, workspace, campaign.workspace.cwd, project, loaded, own_code)
        if outside := files.hash_of(code - files.blobs.keys()):
            found[name]["code"] = outside
        found[name] |= {"safe_to_repeat": repeatable, "setup": digest(campaign.workspace.setup)}
        if task.has_cost_budget:  # A lower price loosens it.
            found[name]["prices"] = digest({key: each.model_dump() for key, each in campaign.prices.items()})
        if campaign.task_set:
            found[name]["rows"] = campaign.task_set.digest
    return found


def files_by_party(
    campaign: Campaign, snapshot: Snapshot, parties: Iterable[Agent | Service | Task]
) -> tuple[dict[str, str], list[set[str]]]:
    """The snapshot's files with their ids in git, and the code that each party runs.

    A relative path is one of the snapshot."""

    def as_path(path: str) -> str:
        return path.removeprefix(f"{_WORKTREE}/")

    files = _Files(campaign, snapshot)
    code = [set(map(as_path, _code_of(each, campaign, files))) for each in parties]
    return {as_path(path): blob for path, blob in files.blobs.items()}, code


def real_files_loaded(campaign: Campaign, snapshot: Snapshot) -> Iterator[tuple[str, set[str]]]:
    """The files that each agent, service and task loads from outside the worktree, by a label like `agent a`.

    For a task, that includes each module that would shadow an import and, unless it lists its `files`, the
    files beside its code that the code names."""
    files = _Files(campaign, snapshot)

    def real_code_of(party: Agent | Service | Task) -> set[str]:
        files.missed.clear()
        return {path for path in _code_of(party, campaign, files) if not path.startswith(_WORKTREE)}

    yield from ((f"agent {name}", real_code_of(each)) for name, each in campaign.agents.items())
    yield from ((f"service {name}", real_code_of(each)) for name, each in campaign.services.items())
    for name, task in campaign.tasks.items():
        code = real_code_of(task)
        folders = {str(Path(path).parent) for path in code}
        beside = (path for path in files.missed if str(Path(path).parent) in folders)
        shadows = {path for path in beside if path.endswith(".py")}
        text = "\n".join(files.texts(sorted(code)).values()) if task.files is None else ""
        words = set(re.findall(r"(?<![\w$])\w[\w./-]*", re.sub(r"""["'] */ *["']""", "/", text)))
        named = {os.path.normpath(f"{each}/{word}") for each in (*folders, campaign.folder) for word in words}
        yield f"task {name}", {*code, *shadows, *filter(files.has, named)}


def _code_of(party: Agent | Service | Task, campaign: Campaign, files: "_Files") -> set[str]:
    cwd = os.path.normpath(f"{_WORKTREE}/{campaign.workspace.cwd}")
    variables = {"HK_CAMPAIGN_DIR": str(campaign.folder), "HK_WORKSPACE": _WORKTREE, "PWD": cwd}
    variables |= {name: text for name, text in party.from_host().items() if name != "PATH"}
    for key, value in party.env.items():
        variables[key] = re.sub(r"\$\{?(\w+)\}?", lambda found: variables.get(found[1], ""), value)
    run = (party.command, party.start) if isinstance(party, Agent) else commands_of(party)
    commands = [each if isinstance(each, str) else shlex.join(each) for each in run if each]
    return CodeFinder(files, cwd, variables | {"HK_PYTHON": "python"}).run_by(commands)


class _Files:
    """The snapshot's files under `_WORKTREE`, and this machine's at their own paths."""

    def __init__(self, campaign: Campaign, snapshot: Snapshot) -> None:
        self._git = Git(snapshot.store)
        self._tree = snapshot.tree if campaign.workspace.path else None
        self.missed: set[str] = set()
        """The paths on this machine that were asked for and do not exist."""

    @cached_property
    def blobs(self) -> dict[str, str]:
        records = self._git.records("ls-tree", "-r", "-z", self._tree) if self._tree else []
        entries = (record.partition("\t") for record in records)
        return {f"{_WORKTREE}/{path}": entry.split()[2] for entry, _, path in entries}

    def has(self, path: str) -> bool:
        if path.startswith(_WORKTREE):
            return path in self.blobs
        if not os.path.isfile(path):  # noqa: PTH113 - it takes any text
            self.missed.add(path)
            return False
        return not _OF_THE_SYSTEM.match(path)

    def under(self, folder: str) -> Iterator[str]:
        if folder.startswith(_WORKTREE):
            return (path for path in self.blobs if path.startswith(f"{folder}/"))
        return (path for _, paths in walk(folder, ()) for path in paths)

    def texts(self, paths: Sequence[str]) -> Mapping[str, str]:
        contents = dict(self._stored([path for path in paths if path in self.blobs]))
        for path in paths:
            with suppress(OSError):
                if path not in contents and Path(path).stat().st_size <= _LARGEST_TEXT:
                    contents[path] = Path(path).read_bytes()
        return {
            path: contents[path].decode(errors="replace")
            for path in paths
            if path in contents and len(contents[path]) <= _LARGEST_TEXT and b"\0" not in contents[path]
        }

    def _stored(self, paths: Sequence[str]) -> Iterator[tuple[str, bytes]]:
        ids = "".join(f"{self.blobs[path]}\n" for path in paths).encode()
        output, position = self._git.run("cat-file", "--batch", stdin=ids) if paths else b"", 0
        for path in paths:
            start = output.index(b"\n", position) + 1
            end = start + int(output[position:start].split()[2])
            yield path, output[start:end]
            position = end + 1

    def hash_of(self, paths: Iterable[str]) -> str:
        """Folders are left out, so that a checkout may move."""
        named = sorted((Path(path).name, self.blobs.get(path) or _content_hash(path)) for path in paths)
        return digest(named) if named else ""


def _content_hash(path: str) -> str:
    with suppress(OSError), Path(path).open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
    return "unreadable"
