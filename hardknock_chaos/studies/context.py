"""What the studies of a run are told about that run."""

from collections.abc import Callable
from dataclasses import dataclass, field

from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.recordings.index import RecordingIndex
from hardknock_chaos.results import Reflex
from hardknock_chaos.results.pins import Pins
from hardknock_chaos.studies.coverage.steps import StepLog


@dataclass(frozen=True)
class WorkflowContext:
    """What an agenda is told of its run."""

    campaign: Campaign
    run: str
    seed: int
    trials_left: Callable[[], int]
    recording_index: RecordingIndex = field(default_factory=RecordingIndex)
    pins: Pins = field(default_factory=dict)
    """Filled in, like `known`, before the first stage."""
    known: dict[str, Reflex] = field(default_factory=dict)
    """By id, the reflexes in the evidence."""
    steps: StepLog = field(default_factory=StepLog)
    invariants: dict[str, tuple[int, ...]] = field(default_factory=dict)
    """By task, the positions of the checks that accept doing nothing, once that has been graded."""
