"""What a workflow and its studies are told about their run."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.recordings.index import RecordingIndex
from hardknock_chaos.results import Reflex
from hardknock_chaos.results.pins import Pins
from hardknock_chaos.studies.coverage.steps import StepLog


@dataclass(frozen=True)
class WorkflowContext:
    """The facts of a run that its workflow and studies read."""

    campaign: Campaign
    run: str
    seed: int
    trials_left: Callable[[], int]
    recording_index: RecordingIndex = field(default_factory=RecordingIndex)
    pins: Pins = field(default_factory=dict)
    """Empty if the run was stopped before it could be pinned."""
    known: Mapping[str, Reflex] = field(default_factory=dict)
    """By id, the reflexes in the evidence."""
    steps: StepLog = field(default_factory=StepLog)
