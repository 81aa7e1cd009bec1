"""What the place in which the database lies allows."""

import os
from contextlib import suppress
from pathlib import Path

_MOUNTS = Path("/proc/self/mountinfo")
_NETWORKED = ("nfs", "cifs", "smb", "ceph", "lustre", "gpfs", "beegfs", "afs", "9p", "glusterfs", "sshfs")


def is_on_a_network(path: Path) -> bool:
    """There a write-ahead log is unsafe, since its index is memory that all users of the file must share."""
    with suppress(OSError):
        device = path.stat().st_dev
        for line in os.fsdecode(_MOUNTS.read_bytes()).splitlines():
            if line.split()[2] == f"{os.major(device)}:{os.minor(device)}":
                return line.partition(" - ")[2].removeprefix("fuse.").startswith(_NETWORKED)
    return False


def is_read_only(path: Path) -> bool:
    return path.exists() and not (os.access(path, os.W_OK) and os.access(path.parent, os.W_OK))


def uri_to_read(path: Path) -> str:
    """Even to read, SQLite makes its log's files. Where it must not, and there is no log, it is told so."""
    has_log = any(Path(f"{path}-{suffix}").exists() for suffix in ("wal", "journal"))
    return path.absolute().as_uri() + ("?immutable=1" if is_read_only(path) and not has_log else "")
