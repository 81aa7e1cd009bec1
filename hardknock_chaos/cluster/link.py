"""The coordinator's link to one worker."""

import pickle
import secrets
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import cast

import trio

from hardknock_chaos.cluster import blobs, worker
from hardknock_chaos.cluster.blobs import Blob
from hardknock_chaos.cluster.bundle import RunBundle
from hardknock_chaos.cluster.client import SAME_EVERYWHERE, DaskClient, refuse_other_versions
from hardknock_chaos.errors import HarnessError, UsageError
from hardknock_chaos.history import Billed
from hardknock_chaos.scheduler.executor import Prepared
from hardknock_chaos.trial.spec import Outcome, TrialSpec

_CHUNK_BYTES = 4 * 2**20
_SECONDS_TO_STOP = 15.0


class WorkerLink:
    """Sends one worker the run's files and trials, and takes in its bills and outcomes."""

    def __init__(
        self, client: DaskClient, address: str, threads: int, charge: Callable[[Billed], None]
    ) -> None:
        self.address = address
        self.threads = threads
        self.busy = 0
        self.is_ready = False
        self._client = client
        self._charge = charge
        self._token = secrets.token_hex(8)
        self._delivered: set[str] = set()
        self._delivering = trio.Lock()
        self._charged: dict[str, int] = {}
        """By ticket, how many of a running trial's bills have come ahead of its outcome."""
        self._attempts: set[trio.CancelScope] = set()
        self._serving = trio.CancelScope()

    async def serve(
        self,
        bundle: RunBundle,
        files: Sequence[Blob],
        admit: Callable[[Prepared], None],
        note: Callable[[str], None],
    ) -> None:
        """Serve until the worker or its child is lost, or refuses the run. It always ends with an error."""
        try:
            with self._serving:
                await self._check_versions()
                await self._deliver(files)
                await self._client.ask(self.address, worker.start_child, self._token, pickle.dumps(bundle))
                await self._listen(admit, note)
            raise HarnessError("the process that runs its trials ended")
        finally:
            self.is_ready = False
            for attempt in self._attempts:
                attempt.cancel()
            with trio.move_on_after(_SECONDS_TO_STOP, shield=True), suppress(Exception):
                if self.address in await self._client.threads():
                    await self._client.ask(self.address, worker.stop_child, self._token)

    def give_up(self) -> None:
        self._serving.cancel()

    async def _listen(self, admit: Callable[[Prepared], None], note: Callable[[str], None]) -> None:
        while (news := await self._client.ask(self.address, worker.news, self._token)) is not None:
            for kind, ticket, payload in news:
                told = pickle.loads(payload)
                if kind == "ready":
                    admit(told)
                elif kind == "note":
                    note(told)
                elif kind == "refused":
                    is_usage, cause, fix = told
                    error = UsageError if is_usage else HarnessError
                    raise error(f"on the worker {self.address}: {cause}", fix)
                elif ticket in self._charged:
                    self._charged[ticket] += 1
                    self._charge(told)

    async def attempt(
        self, spec: TrialSpec, recordings: Mapping[str, Blob], cancelled: trio.Event
    ) -> Outcome | None:
        """Run a trial on this worker. None if no outcome came back, and then any later one is ignored."""
        ticket, answer = secrets.token_hex(8), None
        request = pickle.dumps((spec, {name: recording.digest for name, recording in recordings.items()}))
        self._attempts.add(scope := trio.CancelScope())
        self._charged[ticket] = 0
        try:
            with scope:
                async with trio.open_nursery() as nursery:
                    nursery.start_soon(self._forward_cancellation, cancelled, ticket, scope)
                    with suppress(Exception):  # Dask has many ways to say that a worker has gone.
                        await self._deliver(list(recordings.values()))
                        answer = await self._client.run_trial(self.address, self._token, ticket, request)
                    nursery.cancel_scope.cancel()
        finally:
            self._attempts.remove(scope)
            charged = self._charged.pop(ticket)
        if answer is None or scope.cancelled_caught:
            return None
        outcome, bills = cast(tuple[Outcome, list[Billed]], pickle.loads(answer))
        for bill in bills[charged:]:
            self._charge(bill)
        return outcome

    async def _forward_cancellation(
        self, cancelled: trio.Event, ticket: str, attempt: trio.CancelScope
    ) -> None:
        await cancelled.wait()
        attempt.deadline = trio.current_time() + _SECONDS_TO_STOP
        with suppress(Exception):
            if not await self._client.ask(self.address, worker.cancel, self._token, ticket):
                # The trial has not started, or its outcome is on the way.
                attempt.deadline = trio.current_time() + 1

    async def _check_versions(self) -> None:
        try:
            theirs = await self._client.ask(self.address, worker.versions)
        except (ImportError, AttributeError) as error:
            cause = f"the worker {self.address} cannot run hardknock-chaos: {error}"
            raise UsageError(cause, SAME_EVERYWHERE) from error
        refuse_other_versions(f"the worker {self.address}", theirs)

    async def _deliver(self, wanted: Sequence[Blob]) -> None:
        for blob in wanted:
            async with self._delivering:
                if blob.digest in self._delivered:
                    continue
                if not await self._client.ask(self.address, blobs.has, blob.digest):
                    await self._send(blob)
                self._delivered.add(blob.digest)

    async def _send(self, blob: Blob) -> None:
        with blob.file.open("rb") as stream:
            while True:
                offset, chunk = stream.tell(), await trio.to_thread.run_sync(stream.read, _CHUNK_BYTES)
                await self._client.ask(self.address, worker.receive, blob.digest, self._token, offset, chunk)
                if not chunk:
                    return
