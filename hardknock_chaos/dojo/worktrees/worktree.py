"""One pooled worktree: how it starts, how it differs from that now, and how to put it back."""

import hashlib
import os
import secrets
import stat
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from hardknock_chaos.common.patterns import PathSet
from hardknock_chaos.dojo import files
from hardknock_chaos.dojo.files import Stamp, is_content, is_folder
from hardknock_chaos.dojo.git import is_storable
from hardknock_chaos.dojo.redirection.redirection import Checkout, Redirection
from hardknock_chaos.dojo.snapshots.cache import cache_root
from hardknock_chaos.dojo.worktrees.agent_repository import AgentRepository
from hardknock_chaos.dojo.worktrees.base import Bases
from hardknock_chaos.dojo.worktrees.commits import Changes, Commit, Commits, DamageError, read_commits
from hardknock_chaos.dojo.worktrees.ignores import Ignores
from hardknock_chaos.dojo.worktrees.links import is_an_interpreter, leads_to_the_system
from hardknock_chaos.dojo.worktrees.originals import Originals
from hardknock_chaos.dojo.worktrees.patch import Differ, Patch, printable
from hardknock_chaos.dojo.worktrees.shown import ShownFiles
from hardknock_chaos.errors import HarnessError


@dataclass(frozen=True)
class Layout:
    """What a trial's worktree hides, captures and starts with."""

    hidden: tuple[str, ...] = ()
    """Files, folders or globs that are in neither the agent's worktree nor its git objects."""
    outputs: tuple[str, ...] = ()
    """Ignored paths that are part of the agent's work, and so of its patch."""
    patch: bytes | None = None
    """A candidate fix, applied to the base before the agent starts."""


class Worktree:
    """A folder of files that trials use in turn. Every method blocks.

    Its start is the base's visible files, as `setup` left them."""

    def __init__(
        self, bases: Bases, layout: Layout, keep: PathSet, root: Path, *, own_repository: bool
    ) -> None:
        name = secrets.token_hex(4)
        self.path = path = root / name / "workspace"
        self.layout = layout
        self.redirection: Redirection | None = None
        self._private = private = root / "private" / name
        self._bases = bases
        self._base = base = bases.derive(layout.hidden, layout.patch)
        self._hidden, self._outputs, self._keep = PathSet(layout.hidden), PathSet(layout.outputs), keep
        git = bases.git.at(path)
        self._visible = git.with_index(private / "visible.index")
        # This index has no stat data, so git reads every file that it is asked to add.
        self._whole = git.with_index(private / "whole.index")
        self._tree = base.tree
        self._saved: set[str] = set()  # Made by setup and not in the tree: restored from a plain copy.
        self._saved_hidden: set[str] = set()
        self._from_checkout: dict[str, Stamp] = {}  # Copied tools, which need no second copy.
        path.mkdir(parents=True)
        private.mkdir(parents=True)
        self._whole.run("read-tree", base.tree)
        self._visible.run("read-tree", "--reset", "-u", base.visible_tree)
        ignore_rules = bases.snapshot.inherited_ignores + keep.ignore_rules()
        self.repository = AgentRepository(path, own_repository, bases.export(base.visible_tree), ignore_rules)
        self._repository_stamps: dict[str, Stamp] = {}
        self._left_by_agent: dict[str, Stamp] | None = None
        self._start: dict[str, Stamp] = {}
        self._shown = ShownFiles(path, private / "clock")
        self._listings: files.Listings = {}
        self._record_start(self._scan())
        self._ignores = Ignores(bases, path, self._start, private)
        self._write_repository()
        self._note_surroundings()

    def starts_with(self, path: str) -> bool:
        """Whether this file or folder is there when an agent starts, or is put back for its checks."""
        hidden = (*self._base.hidden, *self._saved_hidden)
        return path == "." or path in self._start or any(f"{each}/".startswith(f"{path}/") for each in hidden)

    def redirect_from(self, checkout: Checkout) -> None:
        self.redirection = checkout.redirect_to(self.path, self.starts_with)
        if copies := tuple(f"{name}/" for name, python in checkout.tools.items() if not python):
            copied = {path: stamp for path, stamp in self._scan().items() if path.startswith(copies)}
            self._from_checkout = {path: stamp for path, stamp in copied.items() if stat.S_ISREG(stamp[0])}
            files.wait_for_clock_tick(self._private / "clock", copied.values())
        self._note_surroundings()

    def adopt_setup(self) -> None:
        """Make the present files the start, so that no tool and nothing of `setup` is taken for work."""
        now = self._scan()
        self._ignores = Ignores(self._bases, self.path, now, self._private)
        withheld = self._hidden.among(now)
        work = self._work_in({path: now[path] for path in now.keys() - withheld})
        written, deleted = work.written, work.deleted
        made = {path for path in self._touched(now) if is_content(now[path])} - written
        for path in made:
            files.make_readable(self.path / path, now[path])
        unchanged = (path for path in made - withheld if self._from_checkout.get(path) == now[path])
        self._from_checkout = {path: now[path] for path in unchanged}
        files.copy(self.path, self._private / "saved", made - self._from_checkout.keys())
        self._saved, self._saved_hidden = (
            made - withheld,
            self._bases.graders_of(self.layout.hidden, self._base, made & withheld),
        )
        for path in sorted(withheld, reverse=True):
            files.remove(self.path / path)
        if written or deleted:
            for git in (self._visible, self._whole):
                git.drop(deleted)
                git.add(written)
            self._tree = self._whole.line("write-tree")
            self._whole.run("read-tree", self._tree)
            self._repository_stamps = {}
            self.repository = replace(
                self.repository, export=self._bases.export(self._visible.line("write-tree"))
            )
        self._note_surroundings()
        self._start.clear()
        self._record_start(
            {path: now for path, now in self._scan().items() if is_content(now) or is_folder(now)}
        )
        self.reset()

    def reset(self) -> None:
        """Go back to the start, for the next trial."""
        if self.redirection and self.redirection.stamps() != self._python_stamps:
            raise HarnessError("A trial changed the worktree's Python, so the worktree cannot be reused.")
        self._left_by_agent = None
        self._shown.forget()
        self._restore(self._scan())
        self._write_repository()

    def show(self, path: str, content: bytes | Path) -> None:
        """Until the next reset, put this content at a path, or a link to the file that has it."""
        self._shown.add(path, content)

    def read_patch(self) -> Patch:
        self._left_by_agent = self._scan()
        work = self._work_in(self._shown.left_out_of(self._left_by_agent, self._start))
        work = replace(work, ignored=work.ignored + printable(self._shown.changed_through_links()))
        return self._differ.compare(self.path, work)

    def read_commits(self, change: Patch) -> Commits:
        """What the agent committed, and what it left out. `change` is the patch that was read last."""
        # Where the harness changed a tracked file, `git commit -a` takes that along.
        not_its_own = set(filter(self._is_tracked, self._shown.untouched(self._left_by_agent or {})))
        made: tuple[Commit, ...] = ()
        committed: Changes = {}
        if self._changed_in_repository() not in ([], [str(self._private / "visible.index")]):
            self._repository_stamps = {}
            try:
                made, committed = read_commits(self.repository, self._private / "commits.git", not_its_own)
            except DamageError as damage:
                return Commits(uncommitted=(".git",), damage=str(damage))
        work: Changes = {**dict.fromkeys(change.deleted), **self._differ.written}
        differing = {path for path, _ in work.items() ^ committed.items()} - not_its_own
        new = {path for path in differing if not self._is_tracked(path)}
        # A new file of the patch can be an ignored one only if it is an output.
        ignored = self._ignores.among((new - work.keys()) | self._outputs.among(new)) | self._keep.among(new)
        return Commits(made, printable(differing - ignored))

    @cached_property
    def _differ(self) -> Differ:
        """The differ is made on first use, since `setup` may change the tree."""
        entries = self._bases.files_of(self._tree)
        return Differ(self._bases.git, entries, self._private / "objects", self._bases.snapshot.prefix)

    def arrange_for_checks(self, change: Patch, own_places: Sequence[Path]) -> list[str]:
        """Go back to the start and replay the change, so that the checks see nothing else of the agent's.

        Returns the agent's links that lead beyond its own work."""
        # The agent was dead when the change was read, so that scan is valid until the first check runs.
        now, self._left_by_agent = self._left_by_agent, None
        written = change.written - self._hidden.among(change.written)
        self._restore(now or self._scan(), written)
        for path in change.deleted - self._base.hidden:
            self._delete(path)
        self._differ.write_back(self.path, written)
        # Git replaces any file or link that stands where a hidden path needs a folder.
        self._whole.check_out(self._base.hidden)
        for path in self._saved_hidden:
            for parent in reversed(Path(path).parents):
                files.ensure_folder(self.path / parent)
        files.copy(self._private / "saved", self.path, self._saved_hidden)
        for path in change.modes.keys() - self._hidden.among(change.modes):
            if os.path.lexists(self.path / path):  # An empty folder has gone.
                _give_mode(self.path / path, change.modes[path])
        self._write_repository()
        return sorted(path for path in written if self._is_foreign_link(path, own_places))

    @cached_property
    def originals(self) -> Originals:
        git = self._whole.with_index(self._private / "originals.index")
        snapshot = self._bases.snapshot.tree
        return Originals(git, self.path, snapshot=snapshot, patched=self._base.tree, start=self._tree)

    def _is_foreign_link(self, path: str, own_places: Sequence[Path]) -> bool:
        """Whether this link could pass off a hidden file, or one that no patch holds, as the agent's work."""
        if not (self.path / path).is_symlink():
            return False
        target = Path(os.path.realpath(self.path / path))
        if not target.is_relative_to(self.path):
            places = [*own_places, cache_root()]
            return not (
                leads_to_the_system(target, places) or is_an_interpreter(self.path / path, target, places)
            )
        return any(
            (self.path / each).is_relative_to(target) for each in self._base.hidden | self._saved_hidden
        )

    def remove_hidden_files(self) -> None:
        """Remove the hidden files from an idle worktree, which lies next to those of running agents."""
        self._repair_root()
        for path in self._base.hidden | self._saved_hidden:
            folder = (self.path / path).parent
            if os.path.realpath(folder) == str(folder):
                files.remove(self.path / path)

    def copy_to(self, destination: Path) -> None:
        destination.mkdir(parents=True, exist_ok=True)
        for path, stamp in self._scan().items():
            if is_folder(stamp):
                files.ensure_folder(destination / path)
            elif is_content(stamp):
                files.make_readable(self.path / path, stamp)
                files.copy(self.path, destination, [path])

    def discard(self) -> None:
        files.remove(self.path.parent)
        files.remove(self._private)

    def _repair_root(self) -> None:
        files.ensure_folder(self.path.parent)
        files.ensure_folder(self.path)

    def _scan(self) -> dict[str, Stamp]:
        self._repair_root()
        return files.scan(self.path, self._listings, files.time_of_file_system(self._private / "clock"))

    def _write_repository(self) -> None:
        """Rewrite the agent's repository if it has changed, or else only its index if ours has."""
        stamps, index = self._repository_stamps, self._private / "visible.index"
        if (changed := self._changed_in_repository()) == []:
            return
        self._repository_stamps = {}
        if changed == [str(index)]:
            written = [self.repository.copy_index(index)]
        else:
            stamps, written = {}, self.repository.write(index)
        stamps |= {str(path): files.full_stamp(path) for path in (index, *written)}
        files.wait_for_clock_tick(self._private / "clock", stamps.values())
        self._repository_stamps = stamps

    def _changed_in_repository(self) -> list[str] | None:
        """None for unknown, unless the repository has been written and is all there."""
        if stamps := self._repository_stamps:
            with suppress(OSError):
                return [path for path, stamp in stamps.items() if files.full_stamp(path) != stamp]
        return None

    def _note_surroundings(self) -> None:
        self._beside = set(self.path.parent.iterdir())
        self._python_stamps = self.redirection.stamps() if self.redirection else {}

    def _record_start(self, stamps: dict[str, Stamp]) -> None:
        self._start.update(stamps)
        files.wait_for_clock_tick(self._private / "clock", stamps.values())

    def _touched(self, now: dict[str, Stamp]) -> list[str]:
        start = self._start
        return [path for path, stamp in now.items() if start.get(path) != stamp]

    def _restore(self, now: dict[str, Stamp], to_be_written: frozenset[str] = frozenset()) -> None:
        """Undo every change since the start. Files `to_be_written` are only removed, until the next reset."""
        # Tools look for settings and packages in the folders above, as in ../conftest.py.
        for stray in set(self.path.parent.iterdir()) - self._beside:
            files.remove(stray)
        touched = self._touched(now)
        for path in reversed(touched):
            if not (is_folder(now[path]) and path in self._start and is_folder(self._start[path])):
                files.remove(self.path / path)
        lost = (self._start.keys() - now.keys()) | (self._start.keys() & touched)
        folders = {path for path in lost if is_folder(self._start[path])}
        lost -= to_be_written - folders
        for path in sorted(folders):
            (self.path / path).mkdir(exist_ok=True)
            (self.path / path).chmod(stat.S_IMODE(self._start[path][0]))
        self._visible.check_out(lost - folders - self._saved, "--index")
        for path in lost & self._saved:
            files.copy(self._saved_in(path), self.path, [path])
        self._record_start({path: _give_mode(self.path / path, self._start[path][0]) for path in lost})

    def _delete(self, path: str) -> None:
        """As `git apply` does, take along the folders that this empties."""
        (self.path / path).unlink()
        for parent in Path(path).parents[:-1]:
            if any((self.path / parent).iterdir()):
                break
            (self.path / parent).rmdir()

    def _work_in(self, now: dict[str, Stamp]) -> Patch:
        """The files written and deleted since the start that belong in a patch, made readable."""
        touched = self._touched(now)
        written = {path for path in touched if is_content(now[path]) and _git_can_hold(path, now[path])}
        gone = (self._start.keys() - now.keys()) | (set(touched) - written)
        deleted = {path for path in gone if self._is_tracked(path)}
        altered = {path for path in (written | gone) & self._saved if self._differs_from_saved(path, now)}
        written -= self._saved
        kept = self._keep.among(written | deleted | altered)
        withheld = self._base.hidden | self._saved_hidden  # `forbid` must see a write to one, ignored or not
        new = {path for path in written - kept - withheld if not self._is_tracked(path)}
        ignored = self._ignores.among(new - self._outputs.among(new))
        written -= kept | ignored
        for path in written:
            files.make_readable(self.path / path, now[path])
        folders = {path for path in touched if is_folder(now[path])}
        return Patch(
            written=frozenset(written),
            deleted=frozenset(deleted - kept),
            ignored=printable(ignored),
            under_keep=printable(kept),
            undone=printable(altered | set(filter(self._is_tracked, kept))),
            modes={path: now[path][0] for path in written | (folders - self._keep.among(folders))},
        )

    def _differs_from_saved(self, path: str, now: dict[str, Stamp]) -> bool:
        """Compare by content, since installers write the same bytes again and a hard link moves a ctime."""
        if path not in now or now[path][0] != self._start[path][0]:
            return True
        return content_of(self.path / path) != content_of(self._saved_in(path) / path)

    def _saved_in(self, path: str) -> Path:
        """The folder that has this file as it was at the start."""
        if self.redirection and path in self._from_checkout:
            return self.redirection.checkout.root
        return self._private / "saved"

    def _is_tracked(self, path: str) -> bool:
        return path in self._start and is_content(self._start[path]) and path not in self._saved


def _git_can_hold(path: str, stamp: Stamp) -> bool:
    return is_storable(path) and not (stat.S_ISLNK(stamp[0]) and ".gitmodules" in path.lower().split("/"))


def content_of(file: Path) -> bytes:
    if file.is_symlink():
        return os.fsencode(file.readlink())
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").digest()


def _give_mode(path: Path, mode: int) -> Stamp:
    """Set a path's mode, keeping its owner's access, unless the path is of another kind or behind a link."""
    status = path.lstat()
    mode |= stat.S_IRWXU if stat.S_ISDIR(mode) else stat.S_IRUSR
    is_alike = stat.S_IFMT(mode) == stat.S_IFMT(status.st_mode) and not stat.S_ISLNK(mode)
    if mode != status.st_mode and is_alike and os.path.realpath(path) == str(path):
        path.chmod(stat.S_IMODE(mode))
        status = path.lstat()
    return files.stamp_of(status)
