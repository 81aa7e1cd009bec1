"""What a run is asked to do with its campaign."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from hardknock_chaos.dojo.snapshots.snapshot import Snapshot
from hardknock_chaos.progress import Progress, Silence
from hardknock_chaos.results import RunResult
from hardknock_chaos.results.base import ClockKind
from hardknock_chaos.scheduler.executor import OpenExecutor, open_local
from hardknock_chaos.studies.context import WorkflowContext
from hardknock_chaos.studies.workflows.base import Workflow
from hardknock_chaos.studies.workflows.campaign import CampaignWorkflow


@dataclass(frozen=True)
class RunOptions:
    """Which workflow to run, and how."""

    workflow: Callable[[WorkflowContext], Workflow] = CampaignWorkflow
    progress: Progress = field(default_factory=Silence)
    own_output: Sequence[Path] = ()
    """What this tool writes besides the evidence. It is left out of the workspace."""
    snapshot: Snapshot | None = None
    """The files to run on, in place of the workspace as it is now."""
    recordings_of: RunResult | None = None
    """The run whose controls' recordings are replayed."""
    clock: ClockKind | None = None
    """In place of the campaign's, and of the one that a resumed run was given."""
    keep_worktrees: bool = False
    resume: bool = False
    """Continue the campaign's newest unfinished run, if it has one."""
    owes_report: bool = False
    """The run creates a `PendingReport`, which the caller settles once it has written the reports."""
    diffs: Mapping[str, bytes] = field(default_factory=dict)
    """For lessons, the change of a candidate that the executor applies, from the repository's top folder."""
    executor: OpenExecutor = open_local
