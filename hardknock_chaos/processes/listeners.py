"""Finds out from /proc whether it is one of a trial's own processes that listens at an address."""

import ipaddress
import os
import socket
import struct
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal

from hardknock_chaos.processes.client import Supervisor
from hardknock_chaos.processes.connect_attempt import Endpoint, host_of

Owner = Literal["trial", "other", "nobody"]
_LISTENING = "0A"


def owner_of_port(supervisor: Supervisor, endpoint: Endpoint, protocol: str = "tcp") -> Owner:
    """Who would get what is sent to an endpoint. On another machine, that is always some other."""
    if not _is_local(endpoint):
        return "other"
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(endpoint.host, endpoint.host)
    fitting = (host, "::") if ":" in host else (host, "::", "0.0.0.0")
    inodes = {
        inode for each, inode in _bound(protocol) if each.port == endpoint.port and each.host in fitting
    }
    if not inodes:
        return "nobody"
    return "trial" if inodes <= _sockets_of(supervisor).keys() else "other"


def owner_of_path(supervisor: Supervisor, name: str, caller: Path) -> Owner:
    """Who has bound a Unix socket. `caller` is the folder in /proc of the process that names it."""
    is_abstract, own = name.startswith("@"), _sockets_of(supervisor)
    if not is_abstract and not _as_seen_by(caller, name).is_socket():
        return "nobody"
    rows = (line.split(maxsplit=7) for line in os.fsdecode((caller / "net/unix").read_bytes()).split("\n"))
    bound = [(row[6], row[7]) for row in rows if len(row) == 8]
    if is_abstract:
        inodes = {inode for inode, each in bound if each == name}
        return "nobody" if not inodes else "trial" if inodes & own.keys() else "other"
    for inode, each in bound:
        with suppress(OSError):
            if inode in own and _as_seen_by(own[inode], each).samefile(_as_seen_by(caller, name)):
                return "trial"
    return "other"


def _as_seen_by(process: Path, path: str) -> Path:
    if path.startswith("/proc/self/"):
        return process / path.removeprefix("/proc/self/")
    return process / ("root" if path.startswith("/") else "cwd") / path.lstrip("/")


def _is_local(endpoint: Endpoint) -> bool:
    address = ipaddress.ip_address(endpoint.host)
    if address.is_loopback or address.is_unspecified:
        return True
    family = socket.AF_INET if address.version == 4 else socket.AF_INET6
    with suppress(OSError), socket.socket(family, socket.SOCK_DGRAM) as route:
        route.connect(endpoint)  # It sends nothing.
        return bool(route.getsockname()[0] == endpoint.host)
    return False


def _bound(protocol: str) -> Iterator[tuple[Endpoint, str]]:
    """The address and inode of each TCP listener, or of each UDP socket."""
    for table in (protocol, f"{protocol}6"):
        with suppress(FileNotFoundError), Path("/proc/net", table).open(encoding="ascii") as lines:
            next(lines)
            for row in map(str.split, lines):
                if protocol == "tcp" and row[3] != _LISTENING:  # Listeners come first.
                    break
                host, port = row[1].split(":")
                words = (struct.pack("I", int(host[at : at + 8], 16)) for at in range(0, len(host), 8))
                yield Endpoint(host_of(b"".join(words)), int(port, 16)), row[9]


def _sockets_of(supervisor: Supervisor) -> dict[str, Path]:
    """By the inode of each socket that its commands hold, a holder's folder in /proc."""
    found = {}
    for process in _trees(each.reaper for each in supervisor.running if each.reaper):
        for descriptor in _entries(process / "fd"):
            with suppress(OSError):
                if (target := descriptor.readlink().name).startswith("socket:["):
                    found[target.removeprefix("socket:[")[:-1]] = process
    return found


def _trees(roots: Iterable[int]) -> Iterator[Path]:
    pending = list(roots)
    for pid in pending:
        yield (process := Path(f"/proc/{pid}"))
        for thread in _entries(process / "task"):
            with suppress(OSError):
                pending += map(int, (thread / "children").read_bytes().split())


def _entries(folder: Path) -> list[Path]:
    try:
        return list(folder.iterdir())
    except OSError:  # The process has ended.
        return []
