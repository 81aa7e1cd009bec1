"""The executor: which workers take part in a run, and which of them gets a trial."""

import pickle
import shlex
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from functools import partial
from pathlib import Path

import trio

from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.cluster.address import WAIT_VARIABLE, seconds_to_wait
from hardknock_chaos.cluster.blobs import Blob
from hardknock_chaos.cluster.bundle import RunBundle, pack
from hardknock_chaos.cluster.client import DaskClient, open_client
from hardknock_chaos.cluster.link import WorkerLink
from hardknock_chaos.cluster.worker_process import LEASE
from hardknock_chaos.common.units import a_few_of, counted
from hardknock_chaos.dojo.snapshots.cache import RunFolder
from hardknock_chaos.errors import HardknockError, HarnessError, UsageError
from hardknock_chaos.evidence.artifacts import Artifacts
from hardknock_chaos.history import History, Noted
from hardknock_chaos.protocols.messages import JsonObject
from hardknock_chaos.recordings.recording import Recordings
from hardknock_chaos.results.pins import Pins, pin_changes
from hardknock_chaos.scheduler.executor import Job, Prepared
from hardknock_chaos.trial.environment.secrets import redactor_for
from hardknock_chaos.trial.record import CANCELLED, unfinished_record
from hardknock_chaos.trial.spec import Outcome, TrialSpec

_MAY_DIFFER = ("python", "git", "os")


_SECONDS_BETWEEN_POLLS = 1.0
_MAX_LOSSES = 3
"""How often one trial, or one worker's address, may be lost."""


def pause_after_loss(campaign: Campaign) -> float:
    """Seconds for the loss of a worker to be noticed. One that is only cut off keeps its agents until its
    lease ends, and they must not write to a shared service after the next trial's `reset`."""
    shares_state = any(service.reset for service in campaign.services.values())
    return _SECONDS_BETWEEN_POLLS + (LEASE if shares_state else 0)


class ClusterExecutor:
    """Runs each trial on the least busy worker, and on another if that one is lost."""

    def __init__(self, job: Job, client: DaskClient, nursery: trio.Nursery, scratch: Path) -> None:
        self._job = job
        self._client = client
        self._nursery = nursery
        self._scratch = scratch
        self._seconds_to_wait = seconds_to_wait()
        self._pins = SharedPins()
        self._links: dict[str, WorkerLink] = {}
        self._losses: Counter[str] = Counter()
        self._refusals: dict[str, HardknockError] = {}
        self._recordings: dict[int, tuple[JsonObject, Blob]] = {}
        self._changed = trio.Event()
        self._passed_on: set[str] = set()
        self._has_begun = False

    async def prepare(self) -> Prepared:
        """Wait for the workers present at the start, which must all be fit. A later unfit one is left out."""
        job = self._job
        await self._client.connect()
        arguments = job.campaign, job.snapshot, job.own_output, self._scratch
        bundle, files = await trio.to_thread.run_sync(pack, *arguments)
        if withheld := bundle.withheld:
            job.note(
                f"The workers do not get {a_few_of(withheld)}, which may hold secrets. "
                "List such a file under `files` if a trial needs it."
            )
        self._nursery.start_soon(self._poll_workers, bundle, files)
        first: set[WorkerLink] = set()
        while not self._refusals and not (first and all(link.is_ready for link in first)):
            await self._changed.wait()
            first = first.intersection(self._links.values()) or set(self._links.values())
        if self._refusals:
            raise next(iter(self._refusals.values()))
        self._has_begun = True
        threads, allowed = sum(link.threads for link in first), job.campaign.concurrency
        has_more = allowed < threads and allowed == job.campaign.limits.concurrency
        workers = f"{counted(len(first), 'worker')} with {counted(threads, 'thread')}"
        hint = f" --jobs {threads} uses all." if has_more else ""
        job.note(f"{workers}: {counted(min(threads, allowed), 'trial')} at once.{hint}")
        return self._pins.prepared

    async def run(self, spec: TrialSpec, scope: trio.CancelScope, recordings: Recordings) -> Outcome:
        """A cancelled trial is waited for, so that what it did until then is kept."""
        cancelled = trio.Event()

        async def watch() -> None:
            with scope:
                await trio.sleep_forever()
            cancelled.set()
            self._wake_waiters()

        async with trio.open_nursery() as nursery:
            nursery.start_soon(watch)
            outcome = await self._run_on_any_worker(spec, scope, cancelled, recordings)
            nursery.cancel_scope.cancel()
        return outcome or _stand_in_outcome(spec, self._job.campaign, scope.cancel_called)

    async def _run_on_any_worker(
        self, spec: TrialSpec, scope: trio.CancelScope, cancelled: trio.Event, recordings: Recordings
    ) -> Outcome | None:
        blobs = {name: self._blob_of(recording) for name, recording in recordings.items()}
        for _ in range(_MAX_LOSSES):
            while not scope.cancel_called and not (link := self._least_busy()):
                await self._changed.wait()
            if scope.cancel_called or not link:
                break
            link.busy += 1
            try:
                if outcome := await link.attempt(spec, blobs, cancelled):
                    return outcome
                with trio.move_on_after(pause_after_loss(self._job.campaign)):
                    await cancelled.wait()
            finally:
                link.busy -= 1
                self._wake_waiters()
        return None

    def _least_busy(self) -> WorkerLink | None:
        free = (link for link in self._links.values() if link.is_ready and link.busy < link.threads)
        return min(free, key=lambda link: link.busy / link.threads, default=None)

    def _blob_of(self, recording: JsonObject) -> Blob:
        if id(recording) not in self._recordings:
            (file := self._scratch / f"recording-{len(self._recordings)}").write_bytes(
                pickle.dumps(recording)
            )
            self._recordings[id(recording)] = recording, Blob.of(file)
        return self._recordings[id(recording)][1]

    def _wake_waiters(self) -> None:
        self._changed.set()
        self._changed = trio.Event()

    async def _poll_workers(self, bundle: RunBundle, files: list[Blob]) -> None:
        alone_since = None
        while True:
            present = await self._client.threads()
            for address in present.keys() - self._links.keys() - self._refusals.keys():
                link = self._links[address] = WorkerLink(
                    self._client, address, present[address], self._job.charge
                )
                self._nursery.start_soon(self._serve, link, bundle, files)
                self._wake_waiters()
            for address in self._links.keys() - present.keys():
                self._links[address].give_up()
            if self._links:
                alone_since = None
            elif alone_since is None:
                alone_since = trio.current_time()
                self._job.note(f"Waiting up to {self._seconds_to_wait:g} s for a worker.")
            elif trio.current_time() - alone_since >= self._seconds_to_wait:
                start = shlex.join(["dask", "worker", self._client.address])
                raise (HarnessError if self._has_begun else UsageError)(
                    f"the scheduler at {self._client.address} has no worker that can run trials",
                    f"Start one with `{start}`, or raise {WAIT_VARIABLE}.",
                )
            await trio.sleep(_SECONDS_BETWEEN_POLLS)

    async def _serve(self, link: WorkerLink, bundle: RunBundle, files: list[Blob]) -> None:
        address = link.address
        try:
            await link.serve(bundle, files, partial(self._admit, link), partial(self._pass_on, address))
        except Exception as error:
            self._losses[address] += 1
            if isinstance(error, UsageError):
                self._refusals[address] = error
            elif self._losses[address] >= _MAX_LOSSES:
                cause = f"the worker {address} keeps failing: {str(error) or repr(error)}"
                self._refusals[address] = HarnessError(cause, "See that worker's log.")
            if self._has_begun:
                refusal = self._refusals.get(address)
                lost = f"The worker {address} was lost. The trials that it was running start again."
                self._job.note(f"A worker is left out: {refusal}" if refusal else lost)
        del self._links[address]
        self._wake_waiters()

    def _pass_on(self, address: str, note: str) -> None:
        """Workers are mostly alike, so a note is given for the first that has it."""
        if note not in self._passed_on:
            self._passed_on.add(note)
            self._job.note(f"On the worker {address}, and any like it: {note}")

    def _admit(self, link: WorkerLink, prepared: Prepared) -> None:
        self._job.repin(self._pins.admit(link.address, prepared))
        link.is_ready = True
        self._wake_waiters()


@asynccontextmanager
async def open_cluster(address: str, job: Job) -> AsyncIterator[ClusterExecutor]:
    with closing(RunFolder()) as scratch:
        async with open_client(address) as client, trio.open_nursery() as nursery:
            yield ClusterExecutor(job, client, nursery, scratch.path)
            nursery.cancel_scope.cancel()


class SharedPins:
    """The pins and contracts of the first worker, which every other worker must match."""

    def __init__(self) -> None:
        self.prepared: Prepared = {}, []
        self._first: str | None = None
        self._seen: dict[str, set[str]] = {tool: set() for tool in _MAY_DIFFER}

    def admit(self, worker: str, prepared: Prepared) -> Pins:
        """Refuse a worker that differs. Otherwise return the pins in which workers may, as they now are."""
        if self._first is None:
            self._first, self.prepared = worker, prepared
        ours, theirs = self.prepared[0], prepared[0]
        variables = dict(ours["variables"])
        for change in pin_changes(ours, theirs):
            if change.pin.startswith("variables."):  # Each worker has its own, so it is no pin of the run.
                del variables[change.pin.removeprefix("variables.")]
            elif change.pin.removeprefix("versions.") not in _MAY_DIFFER:
                raise UsageError(
                    f"{change.pin} is {change.after!r} on the worker {worker}, "
                    f"and {change.before!r} on {self._first}",
                    "Their trials would not be of the same thing. Install the same on every worker.",
                )
        for tool, seen in self._seen.items():
            seen.add(theirs["versions"][tool])
        versions = ours["versions"] | {tool: ", ".join(sorted(seen)) for tool, seen in self._seen.items()}
        changed = {"variables": variables, "versions": versions}
        self.prepared = ours | changed, self.prepared[1]
        return changed


def _stand_in_outcome(spec: TrialSpec, campaign: Campaign, cancelled: bool) -> Outcome:
    """The outcome of a trial that no worker answered for."""
    note = Noted(
        text=f"Its worker was lost {_MAX_LOSSES} times in a row.", spoils="error", code="worker_lost"
    )
    if cancelled:
        note = Noted(text=CANCELLED, spoils="inconclusive", code="cancelled")
    blank = unfinished_record(spec, campaign, redactor_for(campaign).value)
    ending = {"verdict": note.spoils, "cause": note.code, "reason": note.text, "cancelled": cancelled}
    return Outcome(blank.model_copy(update=ending), Artifacts(History([note]), b"", b"", b""))
