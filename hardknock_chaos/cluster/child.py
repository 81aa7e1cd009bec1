"""The process in which a worker runs one run's trials. When its stdin closes, they stop."""

import functools
import gc
import math
import pickle
import socket
from contextlib import closing, suppress
from dataclasses import replace

import trio

from hardknock_chaos.cluster.blobs import stored
from hardknock_chaos.cluster.bundle import unpack
from hardknock_chaos.cluster.worker_process import ChildMessage
from hardknock_chaos.dojo.snapshots.cache import RunFolder
from hardknock_chaos.errors import HardknockError, UsageError, leaves
from hardknock_chaos.history import Billed
from hardknock_chaos.protocols.messages import JsonObject
from hardknock_chaos.scheduler.executor import Job, LocalExecutor, open_local
from hardknock_chaos.trial.run import run_trial


class _Child:
    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self._outbox, self._to_send = trio.open_memory_channel[ChildMessage](math.inf)
        self._inbox, self._received = trio.open_memory_channel[ChildMessage](math.inf)
        self._scopes: dict[str, trio.CancelScope] = {}
        # Sending and receiving have a thread each, so that they never queue behind the trials' threads.
        self._in_thread = functools.partial(trio.to_thread.run_sync, limiter=trio.CapacityLimiter(2))

    async def serve(self) -> None:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._send)
            nursery.start_soon(self._work)
            with (
                suppress(OSError, EOFError, pickle.UnpicklingError),
                self._connection.makefile("rb") as stream,
            ):
                while True:
                    self._inbox.send_nowait(await self._in_thread(pickle.load, stream))
            nursery.cancel_scope.cancel()

    async def _send(self) -> None:
        with suppress(OSError):
            async for message in self._to_send:
                await self._in_thread(self._connection.sendall, pickle.dumps(message))

    async def _work(self) -> None:
        bundle = pickle.loads((await self._received.receive()).payload)
        try:
            with closing(RunFolder()) as folder:
                campaign, snapshot = await trio.to_thread.run_sync(unpack, bundle, folder.path)
                async with open_local(Job(campaign, snapshot, (), lambda _: None, self._note)) as local:
                    self._outbox.send_nowait(ChildMessage("ready", "", pickle.dumps(await local.prepare())))
                    await self._run_trials(local)
        except Exception as raised:
            error = leaves(raised)[0]
            cause, fix = (
                (error.cause, error.fix) if isinstance(error, HardknockError) else (repr(error), None)
            )
            told = (isinstance(error, UsageError), cause, fix)
            self._outbox.send_nowait(ChildMessage("refused", "", pickle.dumps(told)))

    def _note(self, text: str) -> None:
        self._outbox.send_nowait(ChildMessage("note", "", pickle.dumps(text)))

    async def _run_trials(self, local: LocalExecutor) -> None:
        async with trio.open_nursery() as nursery:
            async for request in self._received:
                scope = self._scopes.setdefault(request.ticket, trio.CancelScope())
                if request.kind == "cancel":
                    scope.cancel()
                else:
                    nursery.start_soon(self._run, local, request, scope)

    async def _run(self, local: LocalExecutor, request: ChildMessage, scope: trio.CancelScope) -> None:
        spec, digests = pickle.loads(request.payload)
        bills: list[Billed] = []

        def charge(bill: Billed) -> None:
            bills.append(bill)
            self._outbox.send_nowait(ChildMessage("bill", request.ticket, pickle.dumps(bill)))

        recordings = {
            name: await trio.to_thread.run_sync(_recording, digest) for name, digest in digests.items()
        }
        outcome = await run_trial(spec, replace(local.resources, charge=charge), scope, recordings)
        del self._scopes[request.ticket]
        self._outbox.send_nowait(ChildMessage("done", request.ticket, pickle.dumps((outcome, bills))))


@functools.cache
def _recording(digest: str) -> JsonObject:
    recording: JsonObject = pickle.loads(stored(digest).read_bytes())
    return recording


def main() -> None:
    trio.run(_Child(socket.socket(fileno=0)).serve)
    gc.freeze()  # Python would search every object once more on the way out, while the coordinator waits.
