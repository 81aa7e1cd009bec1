"""Host names: what they resolve to here, and a made-up answer for a replay on a machine with no DNS."""

import ipaddress
import socket
import struct
from contextlib import suppress

import trio

MADE_UP = "192.0.2.1"
"""An address that is reserved for documentation, so no real host has it."""
_PATIENCE = 2.0
_A_RECORD = b"\0\1\0\1"
_resolves: dict[str, bool] = {}


async def addresses_of(host: str) -> set[str]:
    """Empty if the name does not resolve in good time."""
    with suppress(OSError, UnicodeError), trio.move_on_after(_PATIENCE):  # noqa: TID251 - DNS is outside
        return {
            str(each[4][0]) for each in await trio.socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
        }
    return set()


async def resolves(host: str) -> bool:
    """The answer is kept, since a machine with no DNS is slow to give it."""
    if host not in _resolves:
        _resolves[host] = bool(await addresses_of(host))
    return _resolves[host]


async def leads_to(host: str, ip: str) -> bool:
    """Whether a name stands for the server at an IP address. A public name may have many."""
    known = await addresses_of(host)
    is_public = bool(known) and all(ipaddress.ip_address(each).is_global for each in (ip, *known))
    return ip in known or is_public or (host, ip) == ("localhost", "::1")


def made_up_answer(query: bytes) -> bytes:
    """A DNS reply that gives `MADE_UP` for any name, and no record of any other type."""
    question = query[12 : query.find(b"\0", 12) + 5]
    record = b"\xc0\x0c" + _A_RECORD + struct.pack("!IH", 0, 4) + socket.inet_aton(MADE_UP)
    count = int(question.endswith(_A_RECORD))
    return query[:2] + struct.pack("!5H", 0x8180, 1, count, 0, 0) + question + record * count
