"""Scanning, copying and removing folders that an agent may have left in any state. No link is followed."""

import os
import shutil
import stat
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import trio

from hardknock_chaos.errors import HarnessError

T = TypeVar("T")

# (mode,) for a folder; (mode, ctime, inode, size) for the rest. Any write moves ctime, and nothing sets it.
Stamp = tuple[int, ...]


async def in_thread(job: str, work: Callable[[], T]) -> T:
    """Do file work off the event loop, to its end even if cancelled. `job` completes "Could not ..."."""
    try:
        return await trio.to_thread.run_sync(work)
    except OSError as error:
        raise HarnessError(
            f"Could not {job}: {error}.",
            "Check permissions and free space, or point XDG_CACHE_HOME at a folder with both.",
        ) from error


def stamp_of(status: os.stat_result) -> Stamp:
    if stat.S_ISDIR(mode := status.st_mode):
        return (mode,)
    return (mode, status.st_ctime_ns, status.st_ino, status.st_size)


def full_stamp(path: str | Path) -> Stamp:
    """A stamp that has a ctime for a folder too, and so changes when an entry is added or removed."""
    status = os.lstat(path)
    return (status.st_mode, status.st_ctime_ns, status.st_ino, status.st_size)


def is_folder(stamp: Stamp) -> bool:
    return stat.S_ISDIR(stamp[0])


def is_content(stamp: Stamp) -> bool:
    """Whether the stamp is of a file or a link, and not of a folder, pipe, socket or device."""
    return stat.S_ISREG(stamp[0]) or stat.S_ISLNK(stamp[0])


Listings = dict[str, tuple[Stamp, list[tuple[bytes, str]]]]
"""By folder, its ctime and inode when it was last listed, and the name and path of each entry."""


def scan(root: Path, listings: Listings | None = None, now_ns: int = 0) -> dict[str, Stamp]:
    """Stamp everything under `root` but its own .git, parents first. Unreadable folders are made readable.

    `listings` spares later scans the listing of unchanged folders. It takes those that last changed before
    `now_ns`, the file system's time, since a change within the same tick would leave the stamp as it is."""
    found: dict[str, Stamp] = {}
    pending, lstat, is_dir = [""], os.lstat, stat.S_ISDIR
    while pending:
        prefix = pending.pop()
        descriptor = os.open(f"{root}/{prefix}", os.O_RDONLY | os.O_DIRECTORY)
        try:
            for name, path in _entries(descriptor, prefix, {} if listings is None else listings, now_ns):
                status = lstat(name, dir_fd=descriptor)  # by descriptor, each lookup is one step
                if is_dir(mode := status.st_mode):
                    found[path] = (mode,)
                    if ~mode & stat.S_IRWXU:
                        _grant(root / path, mode, stat.S_IRWXU)
                    pending.append(path + "/")
                else:  # `stamp_of`, written out because this line runs for every file of every trial
                    found[path] = (mode, status.st_ctime_ns, status.st_ino, status.st_size)
        except FileNotFoundError as error:
            raise HarnessError(
                f"{root / prefix} was changing while it was read.",
                "Keep services and other background processes from writing in the workspace.",
            ) from error
        finally:
            os.close(descriptor)
    return found


def _entries(descriptor: int, prefix: str, listings: Listings, now_ns: int) -> list[tuple[bytes, str]]:
    status = os.fstat(descriptor)
    stamp = (status.st_ctime_ns, status.st_ino)
    if prefix in listings and listings[prefix][0] == stamp:
        return listings[prefix][1]
    names = os.listdir(descriptor)
    entries = [(os.fsencode(name), prefix + name) for name in names if prefix + name != ".git"]
    if status.st_ctime_ns < now_ns:
        listings[prefix] = (stamp, entries)
    return entries


def _grant(path: Path, mode: int, needed: int) -> None:
    if mode & needed != needed:
        path.chmod(stat.S_IMODE(mode) | needed)


def make_readable(path: Path, stamp: Stamp) -> None:
    if stat.S_ISREG(stamp[0]):
        _grant(path, stamp[0], stat.S_IRUSR)


def make_folder(path: Path) -> None:
    """Make `path` a real folder, whatever has taken its place."""
    with suppress(FileNotFoundError):
        if stat.S_ISDIR(path.lstat().st_mode):
            return
        path.unlink()
    path.mkdir()


def ensure_folder(path: Path) -> None:
    """Make `path` a real folder that is open to its owner."""
    make_folder(path)
    path.chmod(0o755)


def remove(path: Path) -> None:
    """Remove a file, link or folder, if it exists, whatever its depth and permissions."""
    with suppress(OSError):
        path.rmdir()  # most of a trial's folders stay empty
        return
    pending = [path]
    while pending:
        try:
            mode = pending[-1].lstat().st_mode
        except (FileNotFoundError, NotADirectoryError):
            pending.pop()
            continue
        if not stat.S_ISDIR(mode):
            pending.pop().unlink()
            continue
        _grant(pending[-1], mode, stat.S_IRWXU)
        if folders := _unlink_files(pending[-1]):
            pending += folders
        else:
            pending.pop().rmdir()


def _unlink_files(folder: Path) -> list[Path]:
    """Remove all but the subfolders, and return those."""
    folders = []
    with os.scandir(folder) as entries:
        for entry in list(entries):
            if entry.is_dir(follow_symlinks=False):
                folders.append(Path(entry.path))
            else:
                os.unlink(entry.path)  # noqa: PTH108 - a Path for each file costs as much as the call
    return folders


def copy(source: Path, destination: Path, paths: Iterable[str]) -> None:
    """Copy the named files and links, with their modes and times."""
    for path in paths:
        (destination / path).parent.mkdir(parents=True, exist_ok=True)
        (destination / path).unlink(missing_ok=True)
        shutil.copy2(source / path, destination / path, follow_symlinks=False)


def wait_for_clock_tick(probe: Path, stamps: Iterable[Stamp]) -> None:
    """Wait for the file system's clock to move on, so that no later write can leave a stamp as it is."""
    ctimes = {stamp[1] for stamp in stamps if len(stamp) > 1}
    while ctimes:
        if time_of_file_system(probe) not in ctimes:
            return
        time.sleep(0.001)


def time_of_file_system(probe: Path) -> int:
    probe.touch()
    return probe.stat().st_ctime_ns


async def remove_async(folder: Path) -> None:
    """`remove`, in a thread unless the folder is empty."""
    try:
        folder.rmdir()
    except OSError:
        await in_thread(f"remove {folder}", lambda: remove(folder))
