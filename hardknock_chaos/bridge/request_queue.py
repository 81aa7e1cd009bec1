"""The queue of a bridge's requests for trials."""

import contextlib
import logging
import pickle
import secrets
import subprocess
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import replace

import trio

from hardknock_chaos.bridge import worker
from hardknock_chaos.bridge.admission import RefusalError
from hardknock_chaos.bridge.answers import Answer
from hardknock_chaos.bridge.frozen_campaign import FrozenCampaign
from hardknock_chaos.bridge.proposal import Proposal
from hardknock_chaos.campaign.model.campaign import Limits
from hardknock_chaos.dojo.snapshots.snapshot import find_snapshot
from hardknock_chaos.studies.workflows.experiment import ExperimentRequest

MAX_WAITING = 10
_RESTART = "The campaign's owner can start the bridge again."
_FAILED = "It could not be run. The reason is in the bridge's log."


class RequestQueue:
    """Runs requests one at a time, and keeps the campaign's limits over all of them together."""

    def __init__(self, frozen: FrozenCampaign) -> None:
        self.left: Limits = frozen.campaign.limits
        self._frozen = frozen
        self._requests: dict[str, Future[Answer]] = {}
        self._queue = ThreadPoolExecutor(1)
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._closed_because: str | None = None

    def submit(self, question: ExperimentRequest, proposal: Proposal | None = None) -> str:
        self._require_able_to_run()
        with self._lock:
            if sum(not each.done() for each in self._requests.values()) >= MAX_WAITING:
                raise RefusalError(f"{MAX_WAITING} requests are waiting.", "Fetch their results first.")
            id, question = f"q-{secrets.token_hex(6)}", replace(question, repeat=len(self._requests))
            self._requests[id] = self._queue.submit(self._serve, question, proposal)
        return id

    def fetch(self, id: str, seconds: float) -> Answer:
        if (request := self._requests.get(id)) is None:
            raise RefusalError("This bridge has no such request.", "Give the id that a request returned.")
        if wait([request], seconds).done:
            return request.result()
        return {"state": "running" if request.running() else "queued"}

    def close(self) -> None:
        with self._lock:
            self._closed_because = "The bridge is closing."
            if self._process and self._process.stdin:
                with contextlib.suppress(OSError):
                    self._process.stdin.close()
        self._queue.shutdown()

    def _require_able_to_run(self) -> None:
        if self._closed_because:
            raise RefusalError(self._closed_because, _RESTART)
        for name in ("trials", "duration", "cost"):
            if (left := getattr(self.left, name)) is not None and left <= 0:
                raise RefusalError(f"This bridge has used up limits.{name}.", _RESTART)
        if self._frozen.files.first_change():
            raise RefusalError("A file of an agent, a service or a task has changed.", _RESTART)

    def _serve(self, question: ExperimentRequest, proposal: Proposal | None) -> Answer:
        frozen, left, started = self._frozen, self.left, time.monotonic()
        campaign = frozen.campaign.model_copy(update={"limits": left})
        try:
            self._require_able_to_run()
            if trio.run(find_snapshot, frozen.snapshot.tree) is None:
                raise RefusalError("The bridge's snapshot of the workspace has been pruned.", _RESTART)
            job = worker.BridgeJob(
                campaign, frozen.snapshot, frozen.own_output, question, proposal, frozen.is_trusted
            )
            receipt = self._run(job)
        except RefusalError as refusal:
            return {"state": "refused", "summary": f"{refusal.cause} {refusal.fix}"}
        except Exception as error:
            if not self._closed_because:
                logging.getLogger(__name__).error("A request ended with no result: %r", error)
            receipt = worker.Receipt(is_whole=False)
        remains = {
            "trials": max(0, left.trials - receipt.trials),
            "duration": max(0, left.duration - (time.monotonic() - started)),
            "cost": left.cost and max(0, left.cost - receipt.cost),
        }
        self.left = left.model_copy(update=remains)
        if not receipt.is_whole:
            self._closed_because = "What an earlier request spent is unknown, so the limits cannot be kept."
        if receipt.answer:
            return {"state": "done", **receipt.answer, "trials": receipt.trials}
        return {"state": "failed", "summary": receipt.error or _FAILED}

    def _run(self, job: worker.BridgeJob) -> worker.Receipt:
        with self._lock:
            if self._closed_because:
                raise RefusalError(self._closed_because, _RESTART)
            # In a session of its own, it can still clean up after a client kills the bridge's group.
            self._process = process = subprocess.Popen(
                worker.COMMAND, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
            )
        with process:
            assert process.stdin and process.stdout
            process.stdin.write(pickle.dumps(job))
            process.stdin.flush()
            receipt: worker.Receipt = pickle.loads(process.stdout.read())
        return receipt
