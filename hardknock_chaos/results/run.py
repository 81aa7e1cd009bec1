"""The top level of a result."""

from typing import Annotated, Any

from pydantic import Field

from hardknock_chaos.results.base import Caveat, ClockKind, Kind, Record, Status
from hardknock_chaos.results.changes import Inputs, Since
from hardknock_chaos.results.envelopes import Envelope, Interaction, Requirement
from hardknock_chaos.results.fixes import Candidate, Reflex
from hardknock_chaos.results.gate import Gate, Recorded
from hardknock_chaos.results.lessons import Lesson
from hardknock_chaos.results.recipes import Finding, RecipeCheck
from hardknock_chaos.results.scorecards import Difference, Scorecard
from hardknock_chaos.results.services import FoundService
from hardknock_chaos.results.task_sets import TaskSample
from hardknock_chaos.results.trials import Contract, Controls, Mutant, Trial


class RunCheckout(Record):
    """Where a run's campaign lay in its git repository."""

    commit: Annotated[str, Field(pattern="^[0-9a-f]+$")] | None
    campaign: str
    """From the repository's top folder."""
    is_detached: bool = False
    """No branch was checked out, as with a pull request's merge, so a clone may lack the commit."""


class RunResult(Record):
    """Everything that a run found. It is what result.json holds and the Python API returns."""

    format: int = 1
    run: str
    kind: Kind = "run"
    """The command that made it. `gate` is `run --baseline`, and `against` is `run --against`."""
    campaign: str
    seed: int
    status: Status
    exit_code: int | None
    started_at: str
    duration_ms: float | None = None
    """Real time, whatever its trials skipped."""
    clock_override: ClockKind | None = None
    """The clock that it was given in place of its campaign's, which a resume keeps."""
    target: float
    confidence: float
    pins: dict[str, Any] = {}
    inputs: Inputs | None = None
    since: Since | None = None
    """None unless the run has a baseline, or the evidence an earlier run to compare it with."""
    checkout: RunCheckout | None = None
    surroundings: dict[str, str] | None = None
    """Where the workspace lay in its repository, and the ignore rules from above it."""
    contracts: list[Contract] = []
    task_set: TaskSample | None = None
    picked_tasks: list[str] = []
    """The tasks that `--task` chose. Every claim is about these alone."""
    mutants: list[Mutant] = []
    trials: list[Trial] = []
    controls: list[Controls] = []
    scorecards: list[Scorecard] = []
    differences: list[Difference] = []
    envelopes: list[Envelope] = []
    requirements: list[Requirement] = []
    interactions: list[Interaction] = []
    findings: list[Finding] = []
    """The worst first."""
    recipe_check: RecipeCheck | None = None
    """None if there is no recipe, or the campaign is in no file."""
    reflexes: list[Reflex] = []
    candidates: list[Candidate] = []
    lessons: list[Lesson] = []
    gate: Gate | None = None
    recorded: Recorded | None = None
    """Of a run of `baseline`."""
    original: Trial | None = None
    """Of a replay, the trial that it ran again."""
    services: list[FoundService] = []
    """What a scan found that the agent calls."""
    unreached: list[str] = []
    """Sentences on what a scan saw, and could not record or test."""
    wrote: list[str] = []
    """The campaign file and the cassette that a scan left, in that order, as the user would type them."""
    caveats: list[Caveat] = []
