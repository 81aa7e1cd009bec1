"""The process in which a worker runs one run's trials. When its stdin closes, they stop."""

import functools
import gc
import math
import pickle
import socket
from collections.abc import AsyncIterator
from contextlib import closing, suppress
from dataclasses import replace

import trio

from hardknock_chaos.cluster.blobs import stored
from hardknock_chaos.cluster.bundle import unpack
from hardknock_chaos.cluster.messages import LENGTH, Message
from hardknock_chaos.dojo.snapshots.cache import cache_root
from hardknock_chaos.dojo.worktrees.run_folder import RunFolder
from hardknock_chaos.errors import HardknockError, UsageError, leaves
from hardknock_chaos.history import Billed
from hardknock_chaos.protocols.messages import JsonObject
from hardknock_chaos.scheduler.executor import Job, LocalExecutor, open_local


class _Child:
    def __init__(self, lifeline: trio.SocketStream) -> None:
        self._lifeline = lifeline
        self._outbox, self._to_send = trio.open_memory_channel[Message](math.inf)
        self._inbox, self._orders = trio.open_memory_channel[Message](math.inf)
        self._scopes: dict[str, trio.CancelScope] = {}

    async def live(self) -> None:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._send)
            nursery.start_soon(self._work)
            with suppress(trio.BrokenResourceError):
                async for message in self._received():
                    self._inbox.send_nowait(message)
            nursery.cancel_scope.cancel()

    async def _received(self) -> AsyncIterator[Message]:
        held = bytearray()
        async for chunk in self._lifeline:
            held += chunk
            while len(held) >= LENGTH.size and len(held) >= (
                end := LENGTH.size + LENGTH.unpack_from(held)[0]
            ):
                yield pickle.loads(held[LENGTH.size : end])
                del held[:end]

    async def _send(self) -> None:
        with suppress(trio.BrokenResourceError):
            async for message in self._to_send:
                await self._lifeline.send_all(message.framed())

    async def _work(self) -> None:
        bundle = pickle.loads((await self._orders.receive()).payload)
        try:
            with closing(RunFolder(cache_root() / "dojo")) as folder:
                campaign, snapshot = await trio.to_thread.run_sync(unpack, bundle, folder.path)
                async with open_local(Job(campaign, snapshot, (), lambda _: None, lambda _: None)) as local:
                    self._outbox.send_nowait(Message("ready", "", pickle.dumps(await local.prepare())))
                    await self._take_orders(local)
        except Exception as raised:
            error = leaves(raised)[0]
            cause, fix = (
                (error.cause, error.fix) if isinstance(error, HardknockError) else (repr(error), None)
            )
            told = (isinstance(error, UsageError), cause, fix)
            self._outbox.send_nowait(Message("refused", "", pickle.dumps(told)))

    async def _take_orders(self, local: LocalExecutor) -> None:
        async with trio.open_nursery() as nursery:
            async for order in self._orders:
                scope = self._scopes.setdefault(order.ticket, trio.CancelScope())
                if order.kind == "cancel":
                    scope.cancel()
                else:
                    nursery.start_soon(self._run, local, order, scope)

    async def _run(self, local: LocalExecutor, order: Message, scope: trio.CancelScope) -> None:
        spec, digests = pickle.loads(order.payload)
        bills: list[Billed] = []

        def charge(bill: Billed) -> None:
            bills.append(bill)
            self._outbox.send_nowait(Message("bill", order.ticket, pickle.dumps(bill)))

        recordings = {name: await trio.to_thread.run_sync(_tape, digest) for name, digest in digests.items()}
        outcome = await replace(local, resources=replace(local.resources, charge=charge)).run(
            spec, scope, recordings
        )
        del self._scopes[order.ticket]
        self._outbox.send_nowait(Message("done", order.ticket, pickle.dumps((outcome, bills))))


@functools.cache
def _tape(digest: str) -> JsonObject:
    tape: JsonObject = pickle.loads(stored(digest).read_bytes())
    return tape


async def _live() -> None:
    await _Child(trio.SocketStream(trio.socket.from_stdlib_socket(socket.socket(fileno=0)))).live()


def main() -> None:
    trio.run(_live)
    gc.freeze()  # Python would search every object once more on the way out, while the coordinator waits.
