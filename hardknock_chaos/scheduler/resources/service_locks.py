"""Locks that keep two runs from resetting one service under each other's trials."""

import fcntl
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from urllib.parse import urlsplit

import trio

from hardknock_chaos.campaign.hashes import digest
from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.campaign.model.services import Service
from hardknock_chaos.common.loopback import LOOPBACK
from hardknock_chaos.dojo.files import in_thread
from hardknock_chaos.dojo.locks import locked
from hardknock_chaos.dojo.snapshots.cache import cache_root

_PAUSE = 0.1


async def lock_services(campaign: Campaign, held: ExitStack, note: Callable[[str], None]) -> None:
    """Wait for each service that has a `reset`. All runs take them in one order, so none can deadlock."""
    names = {_key(service, campaign): name for name, service in campaign.services.items() if service.reset}
    for key, name in sorted(names.items()):
        take = partial(in_thread, f"lock the service {name}", partial(_take, key, held))
        if not await take():
            note(f"Waiting for another run to finish with the service '{name}', which both reset.")
            while not await take():
                await trio.sleep(_PAUSE)


def _key(service: Service, campaign: Campaign) -> str:
    """The lock's name: from the service's host and port or, if it has none, the folder and the `reset`."""
    if not (address := service.resolved_address()):
        return digest([str(campaign.folder), service.reset])
    parts = urlsplit(address if service.url else f"//{address}")
    host = LOOPBACK if parts.hostname in ("localhost", "::1") else parts.hostname
    return digest([host, parts.port or (443 if parts.scheme == "https" else 80)])


def _take(key: str, held: ExitStack) -> bool:
    cache_root().mkdir(mode=0o700, parents=True, exist_ok=True)
    (folder := cache_root() / "locks" / key).mkdir(parents=True, exist_ok=True)
    try:
        held.enter_context(locked(folder, fcntl.LOCK_EX | fcntl.LOCK_NB))
    except BlockingIOError:
        return False
    return True
