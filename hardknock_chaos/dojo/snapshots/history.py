"""Reading what happened between two commits of the user's repository. No git command here writes."""

import os
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from hardknock_chaos.dojo.snapshots.source import Repository
from hardknock_chaos.results.changes import CommitRange, ListedCommit

_MOST_COMMITS = 20
_MOST_PATHS = 200
_LOG = ("log", "-z", "--no-show-signature", "--no-merges")
_HOW: dict[str, Literal["changed", "added", "removed"]] = {"A": "added", "D": "removed"}


def storable(text: str) -> str:
    """A path or a subject, less the bytes that are not UTF-8."""
    return os.fsencode(text).decode(errors="replace")


@dataclass(frozen=True)
class RepositoryHistory:
    """The commits of a repository, which may be a shallow clone."""

    repository: Repository

    @property
    def is_shallow(self) -> bool:
        return self.repository.git.line("rev-parse", "--is-shallow-repository") == "true"

    def uncommitted_in(self, folder: Path) -> list[str]:
        """Only that folder is looked at, as the repository may be a whole home."""
        return replace(self.repository, git=replace(self.repository.git, cwd=folder)).changes()

    def last_to_edit(self, file: Path) -> str | None:
        """The commit that made the file what it is. A shallow clone's oldest only seems to add every file."""
        if not file.is_relative_to(self.repository.top):
            return None
        path, git = file.relative_to(self.repository.top).as_posix(), self.repository.git
        records = git.records(*_LOG, "-1", "--format=%H %P", "--", f":(literal){path}")
        commit, *parents = records[0].split() if records else [""]
        is_known = (
            commit and (parents or not self.is_shallow) and path not in self.uncommitted_in(file.parent)
        )
        return commit if is_known else None

    def text_at(self, commit: str, file: Path) -> str | None:
        if not file.is_relative_to(self.repository.top):
            return None
        name = f"{commit}:{file.relative_to(self.repository.top).as_posix()}"
        return self.repository.git.run("cat-file", "blob", name, ok=(0, 128)).decode("utf-8-sig", "replace")

    def paths_between(self, before: str, after: str) -> dict[str, Literal["changed", "added", "removed"]]:
        found = self.repository.git.records("diff-tree", "-r", "-z", "--name-status", before, after)
        return {
            storable(path): _HOW.get(how, "changed")
            for how, path in zip(found[::2], found[1::2], strict=True)
        }

    def commits_between(self, before: str, after: str, paths: Collection[str]) -> CommitRange:
        """Both commits must be here. Those that touch `paths` are listed first."""
        git, span = self.repository.git, f"{before}..{after}"
        if self.is_shallow and not git.line("merge-base", before, after, ok=(0, 1)):
            return CommitRange(before=before, after=after, gap="shallow")

        def log(*only: str) -> dict[str, str]:
            records = git.records(*_LOG, f"-{_MOST_COMMITS}", "--format=%H %s", span, "--", *only)
            return {id: storable(subject) for id, _, subject in (each.partition(" ") for each in records)}

        inside = [f":(literal){path}" for path in paths if ".." not in path.split("/") and path[:1] != "/"]
        touching = log(*inside[:_MOST_PATHS]) if inside else {}
        counts = git.line("rev-list", "--no-merges", "--count", "--left-right", f"{before}...{after}")
        behind, count = map(int, counts.split())
        listed = [
            ListedCommit(id=id, subject=subject, touches_a_change=id in touching)
            for id, subject in (touching | log()).items()
        ]
        return CommitRange(
            before=before, after=after, listed=listed[:_MOST_COMMITS], count=count, behind=behind
        )
