"""The commits that an agent made, read from a repository that cannot be trusted.

Git never runs in that repository. Its plain objects and branches are moved into a new one, which leaves
behind its settings, hooks, alternates, grafts, links and pipes."""

import os
import re
import stat
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from hardknock_chaos.dojo import files
from hardknock_chaos.dojo.git import Git, GitError, borrow, create_bare
from hardknock_chaos.dojo.objects import TreeEntry
from hardknock_chaos.dojo.worktrees.agent_repository import BRANCH, AgentRepository
from hardknock_chaos.dojo.worktrees.patch import printable

_PLAIN_DATA = re.compile(r"packed-refs|refs/heads/.+|objects/(\w\w/\w+|pack/[^/]+\.(pack|idx))")
# A few small objects can stand for a billion files. These are a minute of CPU, 64 MiB of output and 4 GiB.
_BOUNDED = ("/bin/sh", "-c", 'ulimit -c 0; ulimit -t 60; ulimit -f 131072; ulimit -v 4194304; exec "$@"', "-")
_LOG_FORMAT = "%x00%H%x00%P%x00%an%x00%ae%x00%B"
_LOG_ENTRY = re.compile(r"\0(\w+)\0" + r"([^\0]*)\0" * 4 + r"\n?((?:[^\0]+\0)*)")

Changes = Mapping[str, TreeEntry | None]
"""By path, what a file has become, or None if it was deleted."""


@dataclass(frozen=True)
class Commit:
    """One commit, with the fields that checks are given."""

    id: str
    subject: str
    message: str
    author: dict[str, str]
    parents: list[str]
    branch: str | None
    branches: list[str]
    checked_out: bool
    files: list[str]


@dataclass(frozen=True)
class Commits:
    """What an agent committed, oldest first, and the paths at which its work differs from its HEAD."""

    made: tuple[Commit, ...] = ()
    uncommitted: tuple[str, ...] = ()
    damage: str | None = None
    """Why the commits are unknown, as a clause about the repository."""


class DamageError(Exception):
    """The agent left a repository that cannot say what it committed."""


def read_commits(
    repository: AgentRepository, scratch: Path, unlisted: Collection[str]
) -> tuple[tuple[Commit, ...], Changes]:
    """The commits, less their `unlisted` files, and what HEAD changes. This takes the repository apart."""
    start, output = repository.export.commit, scratch / "output"
    try:
        git = _salvaged(repository, scratch)
        if not (head := git.line("rev-parse", "--quiet", "--verify", "HEAD^{commit}", ok=(0, 1))):
            raise DamageError("its HEAD names no commit")
        new = ("--branches", head, f"^{start}")
        git.run("rev-list", "--quiet", "--verify-objects", *new)
        branches = _text(git.run("for-each-ref", "--format=%(objectname) %(refname:lstrip=2)", "refs/heads"))
        listing = ("-z", "--no-renames", f"--output={output}")
        order = ("--date-order", "--reverse", "--diff-merges=first-parent")
        git.run("log", *listing, *order, "--name-only", f"--format={_LOG_FORMAT}", *new)
        log = _text(output.read_bytes())
        git.run("diff-tree", *listing, "-r", start, head)
        changes = _changes_in(os.fsdecode(output.read_bytes()))
    except GitError as error:
        raise DamageError("git cannot read it") from error
    finally:
        files.remove(scratch)
    tips = {name: id for id, name in (line.split(" ", 1) for line in branches.split("\n")[:-1])}
    commits = _commits_in(log, tips, head, printable(unlisted))
    if start not in {head, *tips.values(), *(parent for each in commits for parent in each.parents)}:
        raise DamageError("no branch has the commit that the agent started from")
    return commits, changes


def _salvaged(repository: AgentRepository, scratch: Path) -> Git:
    if not repository.is_in_place():
        raise DamageError(".git was deleted or replaced")
    git, source = create_bare(scratch), repository.directory
    borrow(scratch / "objects", repository.export.objects)
    (scratch / "HEAD").unlink()
    head = str(repository.head.relative_to(source))
    for path, stamp in files.scan(source).items():
        if stat.S_ISREG(stamp[0]) and (path == head or _PLAIN_DATA.fullmatch(path)):
            moved = scratch / ("HEAD" if path == head else path)
            moved.parent.mkdir(parents=True, exist_ok=True)
            (source / path).replace(moved)
    return replace(git, launcher=_BOUNDED).with_environment(GIT_NO_REPLACE_OBJECTS="1", GIT_REF_PARANOIA="1")


def _commits_in(
    log: str, tips: Mapping[str, str], head: str, unlisted: Collection[str]
) -> tuple[Commit, ...]:
    """`tips` has each branch's last commit."""
    holders: dict[str, set[str | None]] = {head: {None}}  # None stands for HEAD
    for name, id in tips.items():
        holders.setdefault(id, set()).add(name)
    commits = []
    for id, parents, name, email, message, paths in reversed(_LOG_ENTRY.findall(log)):
        held_by = holders.get(id, set())
        for parent in parents.split():
            holders.setdefault(parent, set()).update(held_by)
        branches = sorted(filter(None, held_by))
        commit = Commit(
            id=id,
            subject=message.partition("\n")[0],
            message=message.rstrip("\n"),
            author={"name": name, "email": email},
            parents=parents.split(),
            branch=BRANCH if BRANCH in branches else next(iter(branches), None),
            branches=branches,
            checked_out=None in held_by,
            files=[path for path in paths.split("\0")[:-1] if path not in unlisted],
        )
        commits.append(commit)
    return tuple(reversed(commits))


def _changes_in(raw_diff: str) -> Changes:
    fields = raw_diff.split("\0")[:-1]
    records = ((path, record.split()) for record, path in zip(fields[::2], fields[1::2], strict=True))
    return {path: None if how == "D" else TreeEntry(mode, oid) for path, (_, mode, _, oid, how) in records}


def _text(output: bytes) -> str:
    return output.decode(errors="backslashreplace")
