"""The process that runs one request. It stops when its stdin closes, as it does however the bridge ends."""

import contextlib
import os
import pickle
import signal
import sys
import tempfile
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from hardknock_chaos.bridge.answers import Answer, answer_of
from hardknock_chaos.bridge.failures import explained
from hardknock_chaos.bridge.proposal import Proposal
from hardknock_chaos.campaign.model.campaign import Campaign, CandidateSpec
from hardknock_chaos.dojo.snapshots.snapshot import Snapshot
from hardknock_chaos.errors import ExitCode, HardknockError
from hardknock_chaos.evidence.store import read_evidence
from hardknock_chaos.progress import Silence
from hardknock_chaos.results import Trial
from hardknock_chaos.results.base import FREE_OF_THE_LIMIT
from hardknock_chaos.scheduler.options import RunOptions
from hardknock_chaos.scheduler.run import run_workflow
from hardknock_chaos.studies.workflows.experiment import ExperimentRequest, ExperimentWorkflow
from hardknock_chaos.trial.environment.secrets import redactor_for

# With -P, nothing is imported from the current folder, which a caller may be able to write.
COMMAND = (sys.executable, "-P", "-c", f"from {__name__} import main; main()")


@dataclass(frozen=True)
class BridgeJob:
    """One request, with all that its process needs to run it."""

    campaign: Campaign
    """Its limits are what the bridge has left."""
    snapshot: Snapshot
    own_output: Sequence[Path]
    question: ExperimentRequest
    proposal: Proposal | None
    is_trusted: bool


@dataclass
class Receipt(Silence):
    """A request's answer, and the trials and money that it spent."""

    answer: Answer | None = None
    error: str | None = None
    """For a trusted caller, why there is no answer."""
    trials: int = 0
    cost: float = 0.0
    is_whole: bool = True
    """False if more may have been spent than it says."""

    def trial_ended(self, trial: Trial, label: str) -> None:
        self.trials += trial.purpose not in FREE_OF_THE_LIMIT
        self.cost += trial.cost or 0


def main() -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(ExitCode.TERMINATED))
    with contextlib.suppress(EOFError, BrokenPipeError):
        job = pickle.load(sys.stdin.buffer)
        threading.Thread(target=_stop_when_abandoned, daemon=True).start()
        with tempfile.TemporaryDirectory() as scratch:
            receipt = _run(job, Path(scratch))
        os.write(sys.stdout.fileno(), pickle.dumps(receipt))


def _stop_when_abandoned() -> None:
    os.read(sys.stdin.fileno(), 1)
    os.kill(os.getpid(), signal.SIGTERM)


def _run(job: BridgeJob, scratch: Path) -> Receipt:
    campaign, receipt, redactor = job.campaign, Receipt(), redactor_for(job.campaign)
    if proposal := job.proposal:
        name = proposal.name(is_trusted=job.is_trusted)
        (file := scratch / name).write_bytes(proposal.patch)
        hypothesis = redactor.text(proposal.hypothesis) if proposal.hypothesis else None
        candidates = {name: CandidateSpec.model_construct(patch=file, hypothesis=hypothesis)}
        campaign = campaign.model_copy(update={"candidates": candidates})
    options = RunOptions(partial(ExperimentWorkflow, job.question), receipt, job.own_output, job.snapshot)
    try:
        result = run_workflow(campaign, options)
    except HardknockError as error:
        print(f"error: {error}", file=sys.stderr)
        receipt.error = redactor.text(f"{error.cause} {error.fix}") if job.is_trusted else None
        receipt.is_whole = not receipt.trials
    else:
        receipt.answer = answer_of(result, job.question)
        if job.is_trusted:
            receipt.answer = read_evidence(partial(explained, receipt.answer, result))
        receipt.is_whole = result.exit_code != ExitCode.USAGE  # a model had no price
    return receipt
