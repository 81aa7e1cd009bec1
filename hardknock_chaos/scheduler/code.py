"""The pin of the code that each agent runs, in the workspace or anywhere else. It blocks."""

import hashlib
import os
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from hardknock_chaos.campaign.code import CodeFinder
from hardknock_chaos.campaign.identity import digest
from hardknock_chaos.campaign.schema import Campaign
from hardknock_chaos.dojo.fingerprints import walk
from hardknock_chaos.dojo.plumbing import Git
from hardknock_chaos.dojo.snapshot import Snapshot

_WORKTREE = "/<worktree>"
_OF_THE_SYSTEM = re.compile(r"/(?:dev|proc|sys|run|etc|s?bin|usr/(?:s?bin|lib|share))/")
_LARGEST_TEXT = 2**20


def code_hashes(campaign: Campaign, snapshot: Snapshot) -> dict[str, str]:
    """By agent. It is empty for one that runs only installed programs."""
    files = _Files(campaign, snapshot)
    return {name: files.hash_of(_code_of(name, campaign, files)) for name in campaign.agents}


def _code_of(name: str, campaign: Campaign, files: "_Files") -> set[str]:
    agent, cwd = campaign.agents[name], os.path.normpath(f"{_WORKTREE}/{campaign.workspace.cwd}")
    variables = {"HK_CAMPAIGN_DIR": str(campaign.folder), "HK_WORKSPACE": _WORKTREE, "PWD": cwd}
    variables |= {each: os.environ.get(each, "") for each in agent.pass_env if each != "PATH"}
    for key, value in agent.env.items():
        variables[key] = re.sub(r"\$\{?(\w+)\}?", lambda found: variables.get(found[1], ""), value)
    commands = [
        each if isinstance(each, str) else shlex.join(each) for each in (agent.command, agent.start) if each
    ]
    return CodeFinder(files, cwd, variables | {"HK_PYTHON": "python"}).run_by(commands)


class _Files:
    """The snapshot's files under `_WORKTREE`, and this machine's at their own paths."""

    def __init__(self, campaign: Campaign, snapshot: Snapshot) -> None:
        self._git = Git(snapshot.store)
        self._tree = snapshot.tree if campaign.workspace.path else None

    @cached_property
    def _blobs(self) -> dict[str, str]:
        records = self._git.records("ls-tree", "-r", "-z", self._tree) if self._tree else []
        entries = (record.partition("\t") for record in records)
        return {f"{_WORKTREE}/{path}": entry.split()[2] for entry, _, path in entries}

    def has(self, path: str) -> bool:
        if path.startswith(_WORKTREE):
            return path in self._blobs
        return os.path.isfile(path) and not _OF_THE_SYSTEM.match(path)  # noqa: PTH113 - it takes any text

    def under(self, folder: str) -> Iterator[str]:
        if folder.startswith(_WORKTREE):
            return (path for path in self._blobs if path.startswith(f"{folder}/"))
        return (path for _, paths in walk(folder, ()) for path in paths)

    def texts(self, paths: Sequence[str]) -> Mapping[str, str]:
        contents = dict(self._stored([path for path in paths if path in self._blobs]))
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
        ids = "".join(f"{self._blobs[path]}\n" for path in paths).encode()
        output, position = self._git.run("cat-file", "--batch", stdin=ids) if paths else b"", 0
        for path in paths:
            start = output.index(b"\n", position) + 1
            end = start + int(output[position:start].split()[2])
            yield path, output[start:end]
            position = end + 1

    def hash_of(self, paths: Iterable[str]) -> str:
        """Folders are left out, so that a checkout may move."""
        named = sorted((Path(path).name, self._blobs.get(path) or _content_hash(path)) for path in paths)
        return digest(named) if named else ""


def _content_hash(path: str) -> str:
    with suppress(OSError), Path(path).open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
    return "unreadable"
