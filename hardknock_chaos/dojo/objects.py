"""Git's loose objects, written and read here because a git process costs more than most changes do."""

import hashlib
import os
import stat
import zlib
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from io import BufferedIOBase
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from hardknock_chaos.dojo.git import Git, borrow

LINK, EXECUTABLE, REGULAR, _FOLDER = "120000", "100755", "100644", "40000"
_CHUNK = 2**16


class TreeEntry(NamedTuple):
    """A file as git records it."""

    mode: str
    oid: str


def list_tree(git: Git, tree: str) -> dict[str, TreeEntry]:
    """Every file and submodule of a tree, by path."""
    entries = {}
    for record in git.records("ls-tree", "-r", "-z", "--full-tree", tree):
        details, _, path = record.partition("\t")
        mode, _, oid = details.split()
        entries[path] = TreeEntry(mode, oid)
    return entries


class ScratchObjects:
    """An object folder for one change at a time. Its `git` also reads all that `lender` holds."""

    def __init__(self, folder: Path, lender: Git) -> None:
        borrow(folder, lender.directory / "objects")
        self.git = lender.with_environment(GIT_OBJECT_DIRECTORY=str(folder))
        self._folder = folder
        self._stored: set[Path] = set()

    def clear(self) -> None:
        while self._stored:
            self._stored.pop().unlink(missing_ok=True)

    def add_file(self, file: Path) -> TreeEntry:
        """Store a regular file or a link, byte for byte."""
        if file.is_symlink():
            target = os.fsencode(os.readlink(file))  # noqa: PTH115 - a Path would normalise the target
            return TreeEntry(LINK, self._store("blob", len(target), [target]))
        with os.fdopen(os.open(file, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as stream:
            status = os.fstat(stream.fileno())
            oid = self._store("blob", status.st_size, iter(partial(stream.read, _CHUNK), b""))
            if stream.tell() != status.st_size:
                raise OSError(f"{file} was changing while it was read")
        return TreeEntry(EXECUTABLE if status.st_mode & stat.S_IXUSR else REGULAR, oid)

    def add_tree(self, entries: Mapping[str, TreeEntry]) -> str:
        """Store a tree that holds just these paths, and return its id."""
        folders: dict[str, dict[str, TreeEntry]] = {"": {}}
        for path, entry in entries.items():
            for parent in parents_of(path):
                folders.setdefault(parent, {})
            parent, _, name = path.rpartition("/")
            folders[parent][name] = entry
        for folder in sorted(folders, reverse=True):  # children first, and the root last
            # Git sorts a folder as if its name ended in a slash, and each name here does.
            named = sorted((os.fsencode(name), entry) for name, entry in folders[folder].items())
            content = b"".join(
                b"%s %s\0%s" % (mode.encode(), name.rstrip(b"/"), bytes.fromhex(oid))
                for name, (mode, oid) in named
            )
            oid = self._store("tree", len(content), [content])
            parent, _, name = folder.rpartition("/")
            folders[parent][f"{name}/"] = TreeEntry(_FOLDER, oid)
        return oid

    def check_out(self, entry: TreeEntry, file: Path) -> None:
        """Create `file`, which must not exist, from what `add_file` stored."""
        if entry.mode == LINK:
            file.symlink_to(os.fsdecode(b"".join(self._content(entry.oid))))
            return
        mode = 0o777 if entry.mode == EXECUTABLE else 0o666
        with os.fdopen(os.open(file, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as stream:
            stream.writelines(self._content(entry.oid))

    def _path(self, oid: str) -> Path:
        return self._folder / oid[:2] / oid[2:]

    def _store(self, kind: str, size: int, chunks: Iterable[bytes]) -> str:
        digest, compressor = hashlib.sha1(usedforsecurity=False), zlib.compressobj(1)
        with (draft := self._folder / "draft").open("wb") as stream:
            for chunk in chain([f"{kind} {size}\0".encode()], chunks):
                digest.update(chunk)
                stream.write(compressor.compress(chunk))
            stream.write(compressor.flush())
        path = self._path(digest.hexdigest())
        path.parent.mkdir(exist_ok=True)
        self._stored.add(draft.replace(path))
        return digest.hexdigest()

    def _content(self, oid: str) -> Iterator[bytes]:
        decompressor = zlib.decompressobj()
        with self._path(oid).open("rb") as stream:
            chunks = map(decompressor.decompress, iter(partial(stream.read, _CHUNK), b""))
            yield next(chunks).partition(b"\0")[2]
            yield from chunks
        if not decompressor.eof:
            raise OSError(f"{self._path(oid)} is cut short")


def parents_of(path: str) -> Iterator[str]:
    """The folders that hold a relative path, nearest first."""
    while path := path.rpartition("/")[0]:
        yield path


def blob_id(stream: BufferedIOBase, size: int) -> str:
    """The id that git gives a file of this size and content."""
    start = partial(hashlib.sha1, b"blob %d\0" % size, usedforsecurity=False)
    return hashlib.file_digest(stream, start).hexdigest()
