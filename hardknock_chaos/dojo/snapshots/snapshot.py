"""Taking a snapshot: one git tree with no history, in a private store that outlives the run."""

import errno
import fcntl
import json
import os
import re
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path

from hardknock_chaos.dojo.files import in_thread
from hardknock_chaos.dojo.git import Git, GitError
from hardknock_chaos.dojo.locks import locked, new_name
from hardknock_chaos.dojo.snapshots.cache import cache_root, open_store, retain, store_path, sweep
from hardknock_chaos.dojo.snapshots.checkout import make_links_relative
from hardknock_chaos.dojo.snapshots.own_output import IN_EVIDENCE, without_own_output
from hardknock_chaos.dojo.snapshots.revision import Revision
from hardknock_chaos.dojo.snapshots.source import Repository, WorkspaceFiles, repository_around
from hardknock_chaos.errors import UsageError


def rules_within(rules: str, child: str) -> str:
    """A folder's ignore rules, reworded to mean the same from inside its subfolder `child`."""
    reworded = []
    for line in re.split(r"\r?\n", rules):
        if line.strip() and not line.startswith("#"):
            sign = "!" if line.startswith("!") else ""
            reworded += [f"{sign}{rule}\n" for rule in _rule_within(line.removeprefix(sign), child)]
    return "".join(reworded)


def _rule_within(rule: str, child: str) -> list[str]:
    if "/" not in rule.rstrip().removesuffix("/"):
        return [rule]
    first, _, rest = rule.removeprefix("/").partition("/")
    if first == "**":
        return [rule, *(_rule_within(f"/{rest}", child) if rest else [])]
    return [f"/{rest}"] if rest.strip() and fnmatchcase(child, first) else []


@dataclass(frozen=True)
class Snapshot:
    """A frozen copy of the workspace, and where in the user's repository it came from."""

    store: Path
    tree: str
    commit: str | None = None
    """None, like `dirty`, for a plain folder or a repository with no commits."""
    dirty: bool | None = None
    inherited_ignores: str = ""
    """For a subfolder of a repository, the rules of the .gitignore files above it."""
    prefix: str = ""
    """That subfolder, as in "a/b/"."""

    @property
    def surroundings(self) -> dict[str, str]:
        """The fields that a run stores for itself, since equal trees share one record in the store."""
        return {"prefix": self.prefix, "inherited_ignores": self.inherited_ignores}

    def within(self, surroundings: Mapping[str, str]) -> "Snapshot":
        return replace(
            self, prefix=surroundings["prefix"], inherited_ignores=surroundings["inherited_ignores"]
        )


async def take_snapshot(
    path: Path | None, ref: str | None = None, leave_out: Sequence[Path] = (), tools: Sequence[str] = ()
) -> Snapshot:
    """Freeze the files under `path` at `ref`, or as they are now less the ignored ones. None gives none.

    `tools` are folders under `path` that are left out too, even if they are links or are not ignored."""
    try:
        return await in_thread("take a snapshot of the workspace", lambda: _take(path, ref, leave_out, tools))
    except GitError as error:
        if "promisor remote" not in error.complaint:
            raise
        # Guessing at a .gitignore that is not here could hand the agent a file of secrets.
        raise UsageError(
            f"{path} is in a partial clone that lacks a file which git needs, such as a .gitignore.",
            "Run `git sparse-checkout add .gitignore .gitattributes` there, which fetches them. "
            "With a `ref`, check that commit out once.",
        ) from error


async def find_snapshot(tree: str) -> Snapshot | None:
    """An earlier snapshot, if the cache still has it."""
    return await in_thread("look for the snapshot", lambda: _find(tree))


def _find(tree: str) -> Snapshot | None:
    store = store_path()
    record = store / "taken" / tree
    if not re.fullmatch(r"[0-9a-f]{40}", tree) or not record.is_file():
        return None
    return Snapshot(store, tree, **json.loads(record.read_bytes()))


def _take(path: Path | None, ref: str | None, leave_out: Sequence[Path], tools: Sequence[str]) -> Snapshot:
    folder = None if path is None else _checked(path)
    repository = repository_around(folder) if folder else None
    if ref is not None and repository is None:
        raise UsageError(
            f"The workspace has the ref '{ref}', but {path or 'it'} is not part of a git repository.",
            "Leave ref out to use the files as they are now.",
        )
    store = open_store()
    sweep(store)
    with (
        locked(store, fcntl.LOCK_SH),
        tempfile.TemporaryDirectory(dir=store, prefix=f"tmp-{new_name()}-") as name,
    ):
        scratch = Path(name)
        git = Git(store).with_index(scratch / "index")
        outputs = [output.resolve() for output in (*leave_out, cache_root())]
        if folder and folder in outputs:  # The evidence shares the workspace's folder.
            outputs += [folder / name for name in IN_EVIDENCE]
        # An output folder above the workspace must not exclude all of the workspace.
        outputs = [output for output in outputs if folder in output.parents]
        outputs += [folder / name for name in tools] if folder else []
        if folder is None:
            snapshot = Snapshot(store, git.line("write-tree"))
        elif ref is not None and repository is not None:
            snapshot = _of_ref(git.at(scratch / "files"), scratch / "files", repository, ref, outputs)
        else:
            snapshot = _of_files(git, folder, repository, outputs)
        record = {key: getattr(snapshot, key) for key in ("commit", "dirty", "inherited_ignores", "prefix")}
        (scratch / "record").write_text(json.dumps(record))
        (scratch / "record").replace(store / "taken" / snapshot.tree)
        for home in (output for output in leave_out if (output / "evidence.db").exists()):
            retain(store, snapshot.tree, home)
    return snapshot


def _checked(path: Path) -> Path:
    folder = path.resolve()
    if not folder.is_dir():
        raise UsageError(f"The workspace {path} is not a folder.", "Name a git repository or a plain folder.")
    if folder.is_relative_to(cache_root()):
        raise UsageError(
            f"The workspace {path} is inside the cache, where old folders are deleted.",
            "Move the workspace, or point XDG_CACHE_HOME elsewhere.",
        )
    return folder


def _of_files(git: Git, folder: Path, repository: Repository | None, outputs: list[Path]) -> Snapshot:
    listing = WorkspaceFiles(folder, outputs, git)
    listing.include(folder, repository)
    try:
        git.at(folder).add(paths := without_own_output(folder, listing.paths))
    except GitError as error:
        if "unable to write" in error.complaint or os.strerror(errno.ENOSPC) in error.complaint:
            raise OSError(error.complaint) from error  # The cache is at fault, not the workspace.
        raise UsageError(
            f"A file in {folder} could not be copied: {error.complaint}",
            "Make it readable or add it to .gitignore.",
        ) from error
    make_links_relative(git.at(folder), folder, paths, folder, repository.top if repository else folder)
    tree = git.line("write-tree")
    if repository is None:
        return Snapshot(git.directory, tree)
    commit = repository.resolve("HEAD")
    dirty = listing.dirty if commit else None
    ignores = _inherited_ignores(repository, lambda path: _text_if_any(repository.top / path))
    return Snapshot(git.directory, tree, commit, dirty, ignores, repository.prefix)


def _of_ref(git: Git, files: Path, repository: Repository, ref: str, outputs: list[Path]) -> Snapshot:
    commit = repository.resolve(ref)
    if commit is None:
        raise UsageError(
            f"'{ref}' is not a commit in {repository.top}.",
            "Name a branch, tag or commit that you have, or leave ref out to use the files as they are now.",
        )
    revision = Revision(replace(repository.git, cwd=None), repository.top, commit)
    prefix = repository.prefix
    left_out = tuple(f"{output.relative_to(repository.folder)}/" for output in outputs)
    files.mkdir()
    exported = [path for path in revision.export(prefix, files) if not f"{path}/".startswith(left_out)]
    git.add(paths := without_own_output(files, exported))
    make_links_relative(git, files, paths, repository.folder, repository.top)
    ignores = _inherited_ignores(repository, revision.read)
    return Snapshot(git.directory, git.line("write-tree"), commit, False, ignores, prefix)


def _inherited_ignores(repository: Repository, read: Callable[[str], str]) -> str:
    rules = parent = ""
    for child in repository.folder.relative_to(repository.top).parts:
        rules = rules_within(rules + read(f"{parent}.gitignore"), child)
        parent += f"{child}/"
    return rules


def _text_if_any(path: Path) -> str:
    return os.fsdecode(path.read_bytes()) if path.is_file() else ""
