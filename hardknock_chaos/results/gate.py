"""Baselines, and what a gate finds when it compares a run with one."""

from collections.abc import Iterable
from typing import Annotated, Any, Literal

from pydantic import Field

from hardknock_chaos.results.base import AS_LIST, WHOLE_SET, Basis, Levels, Measure, Placement, Record
from hardknock_chaos.results.changes import Inputs
from hardknock_chaos.results.envelopes import Coverage
from hardknock_chaos.results.task_sets import BrokenTask, TaskCounts

StepChange = Literal["new", "gone", "shifted"]
SPENDING_TRIALS = 60
"""The most trials of a condition whose spending a baseline keeps."""


class PinChange(Record):
    """A pin whose value differs between two runs."""

    pin: str
    """Such as `tree`, `settings.profiles.throttled` or `agents.naive.version`."""
    before: Any
    after: Any


_Amounts = list[Annotated[float, Field(ge=0, allow_inf_nan=False)]]


class BaselineSpending(Record):
    """What a condition's successful trials spent: each one's figure, in rising order."""

    model_calls: list[Annotated[int, Field(ge=0)]] = Field(min_length=1, max_length=SPENDING_TRIALS)
    cost: _Amounts | None = Field(min_length=1, max_length=SPENDING_TRIALS)
    """To three digits. None unless every trial's is known."""
    duration_ms: int = Field(gt=0)
    """Their median, rounded up to 1, 2, 5, 10 seconds and so on, so that noise seldom changes the file."""


class SpendingChange(Record):
    """A measure that looked doubled in a condition's screening, or could not be told there."""

    measure: Measure
    before: float
    now: float | None
    """Each is the mean of a trial, without the dearest tenth. None if tonight's is not known."""
    trials: int
    """The fresh trials that tested it."""
    outcome: Literal["cleared", "regressed", "unknown"]
    p_value: float | None = None


MAX_BASELINE_TRIALS = 10_000
"""Of one condition at one step, in a baseline or on a night."""
_Trials = Annotated[int, Field(ge=1, le=MAX_BASELINE_TRIALS)]


class GateSizes(Record):
    """How many trials a night gives a condition. The defaults are those of a baseline with no `--detect`."""

    detect: float | None = Field(default=None, gt=0, lt=1)
    """The success rate that they were chosen to catch a fall to."""
    screening: _Trials = 2
    confirmation: _Trials = 40
    """The most fresh trials of a suspect."""
    passes_to_clear: _Trials = 4
    passes_per_failure: _Trials = 3
    """A suspect is cleared once it has `passes_to_clear` passes, and this many more for each failure."""
    looks: _Trials = 1
    """At how many numbers of trials the baseline could have stopped. They share the risk of a false alarm."""


class Condition(Record):
    """One agent and task under one set of faults, and how it fared when the baseline was recorded."""

    agent: str
    task: str
    profile: str | None = None
    levels: Levels = {}
    faults: list[dict[str, Any]] = []
    basis: Basis = "live"
    successes: int = Field(default=0, ge=0)
    trials: int = Field(default=0, ge=0)
    expect: Literal["recover", "stop"] | None = None
    of_steps: int | None = None
    """Under `at: {sweep: each}`, how many steps there were."""
    every_step: bool = False
    """The condition is tested at every step. Format 1 tried a bounded fault only at the first step."""
    placement: Placement = ()
    """The steps that its counted trials struck."""
    later: Annotated[tuple[int, int], AS_LIST] | None = None
    """The successes and trials of the weakest later step, if each step had trials of its own."""
    findings: list[str] | None = None
    """The findings that its trials showed. A baseline of format 1 does not say."""

    steps: int | None = None
    hit: list[str] = []
    """If the profile chooses its steps: how many the agent took, and the kinds of call that were struck."""
    tasks: TaskCounts | None = None
    spending: BaselineSpending | None = None
    """Formats 1 and 2 do not have it."""
    later_steps: int = Field(default=0, ge=0)
    """How many steps after the first need trials of their own."""
    sizes: GateSizes = GateSizes()

    @property
    def is_rate_of_a_set(self) -> bool:
        """Whether it is a task set's success rate with no fault, which is guarded even under the target."""
        return self.task == WHOLE_SET and not self.faults

    def counts_at(self, placement: Placement) -> tuple[int, int]:
        """The successes and trials that a fault at these steps is compared with."""
        return self.later if placement and self.later else (self.successes, self.trials)


def detected_by(conditions: Iterable[Condition]) -> float | None:
    """The `--detect` that a baseline's conditions were recorded with."""
    return next((each.sizes.detect for each in conditions), None)


class Baseline(Record):
    """The file that `baseline` writes. It has no id or date, so equal results give an equal file."""

    format: int = 3
    baseline: str
    """The campaign's name."""
    target: float = Field(gt=0, le=1)
    pins: dict[str, Any]
    inputs: Inputs | None = None
    """An older baseline has only the hashes of `pins`."""
    passed_tasks: dict[str, dict[str, str]] = {}
    """Of a task set, by agent and id: the hash of each task that passed with no fault."""
    conditions: list[Condition]


class Recorded(Record):
    """What a run of `baseline` measured. The file is written only if the run exits 0."""

    held: list[Condition]
    dropped: list[Condition]


class Screened(Record):
    """How one condition of a baseline fared in this run."""

    condition: Condition
    outcome: Literal["steady", "cleared", "regressed", "unknown"]
    """A failure or an unjudged trial makes a suspect, which never ends as `steady`."""
    screen_failures: int
    successes: int
    trials: int
    """Of a suspect, the fresh trials that tested it; otherwise those that screened it."""
    unjudged: int = 0
    """Trials, of the screening or fresh, that could not be judged and may hide a failure."""
    p_value: float | None = None
    example: str | None = None
    new_findings: list[str] = []
    """The findings that this run's trials show and the baseline's never did."""
    placement: Placement = ()
    """Of a suspect, the steps that its fresh trials struck."""
    coverage: Coverage | None = None
    later_steps: int = 0
    """As the condition's, in this run."""
    step_change: StepChange | None = None
    """Under `at: {sweep: each}`, the agent did not take its step when the baseline was recorded, or does not
    take it now. A new one is held to the counts of the step before it. `shifted` is a step to which the
    call under a typed `at` may have moved."""
    tasks: TaskCounts | None = None
    broken_tasks: list[BrokenTask] = []
    """Of a task set: the tasks that failed in this run."""
    spending: list[SpendingChange] = []
    slower_ms: float | None = None
    """The quickest screening trial, if it took over twice the baseline's duration. It decides nothing."""

    @property
    def spared(self) -> list[str]:
        """The calls that the baseline struck, and that the same step numbers miss tonight."""
        return self.coverage.spared(self.condition.hit) if self.coverage else []


class Gate(Record):
    """The result of a run against a baseline."""

    conditions: list[Screened]
    changed_pins: list[PinChange]
    first_step_only: bool = False
    """The baseline is of format 1, and has a fault that leaves later steps untried."""
    guards_spending: bool = False
    """The baseline has what its conditions spent."""
    changed_checks: list[str] = []
    """The tasks whose checks, `forbid`, `fail_on` or `budget` are not the baseline's: a pass proves less."""
    changed_tests: list[str] = []
    """The workspace's tests and graders that were changed or removed, and its tools' new settings."""
    changed_tasks: list[str] = []
    """The tasks of a set that the baseline saw pass, and that have been edited or removed."""

    @property
    def regressions(self) -> list[Screened]:
        return [each for each in self.conditions if each.outcome == "regressed"]
