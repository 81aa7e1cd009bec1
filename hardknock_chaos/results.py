"""What a run returns: the shape of result.json and of the Python API's result.

Whatever is unknown or does not apply is None, never 0. Levels that are durations are in milliseconds.
"""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from hardknock_chaos.units import exact_duration

Verdict = Literal["pass", "degraded", "fail", "inconclusive", "error"]
Purpose = Literal["control", "mutant", "probe", "pair", "gate"]
Basis = Literal["live", "prefix", "replayed", "scripted"]
Status = Literal["running", "complete", "stopped", "interrupted"]
Level = int | float
Levels = dict[str, Level]


def percentage(share: float) -> str:
    return f"{share * 100:.10g}%"


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True, populate_by_name=True, serialize_by_alias=True)


class Trial(Record):
    """One start of an agent, and its verdict."""

    id: str
    purpose: Purpose
    agent: str
    task: str
    profile: str | None = None
    levels: Levels = {}
    repeat: int = 0
    adaptive: bool = False
    """Earlier results decided that it would be run, so it is no part of a fixed-size sample."""
    mutant: str | None = None
    """What ran in place of the agent."""
    contract: str | None = None
    """The hash of the task and its graders."""
    faults: list[dict[str, Any]] = []
    """As they were set for this trial."""
    basis: Basis = "live"
    verdict: Verdict
    reason: str = ""
    """Why it got this verdict, in a sentence."""
    findings: list[str] = []
    explanations: dict[str, str] = {}
    """By finding, what was seen."""
    cancelled: bool = False
    faults_fired: int = 0
    fired: list[int] = []
    """How often each of the profile's faults fired."""
    first_fired_ms: list[float | None] = []
    """When each of them first did."""
    max_streak: int = 0
    """The most attempts of one step that were hit in a row."""
    steps: dict[str, int] = {}
    """By service, how many steps the agent took."""
    exit_code: int | None = None
    duration_ms: float | None = None
    recovery_ms: float | None = None
    """The longest time from a fault spoiling a reply to the next good reply from that service."""
    acted: bool = False
    """It changed a file, printed or called a service."""
    models: dict[str, list[str]] = {}
    """By the model asked for, those that answered."""
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost: float | None = None

    @property
    def succeeded(self) -> bool:
        return self.verdict in ("pass", "degraded")

    @property
    def judged(self) -> bool:
        """It counts for or against the agent."""
        return self.succeeded or self.verdict == "fail"


class Counts(Record):
    model_config = ConfigDict(alias_generator=lambda name: "pass" if name == "passed" else name)

    passed: int = 0
    degraded: int = 0
    fail: int = 0
    inconclusive: int = 0
    error: int = 0
    findings: dict[str, int] = {}
    duration_ms: float | None = None
    """The median of the successful trials."""

    @property
    def successes(self) -> int:
        return self.passed + self.degraded

    @property
    def judged(self) -> int:
        return self.successes + self.fail


class Controls(Counts):
    """The fault-free trials of one agent and task."""

    agent: str
    task: str


class Point(Counts):
    """The trials at one level."""

    level: Level | None
    outcome: Literal["held", "broke", "unknown"]
    fail_unprovoked: int = 0
    """Failures in which no fault had fired: they count against holding, but not toward breaking."""
    recovery_ms: float | None = None
    slowdown: float | None = None
    """`duration_ms` over the controls' median."""
    max_streak: int | None = None
    """The smallest `max_streak` among the judged trials."""
    example: str | None = None
    """A trial worth looking at: one that did not succeed, if there is one."""


class Axis(Record):
    """What a ladder's name, such as `0.times`, stands for."""

    kind: str
    key: str
    service: str | None = None
    is_duration: bool = False

    def text(self, level: Level) -> str:
        if self.is_duration:
            return exact_duration(level / 1000)
        return percentage(level) if self.key == "probability" else f"{level:.12g}"


class Envelope(Record):
    """How much of one profile an agent can take."""

    agent: str
    task: str
    profile: str
    axis: str | None
    fixed: Levels = {}
    basis: Basis
    holds_up_to: Level | None
    breaks_at: Level | None
    certified: bool = False
    dips: list[Level] = []
    points: list[Point]
    axes: dict[str, Axis] = {}
    faults: list[dict[str, Any]] = []
    """The profile's faults, with the keys that the user set and without its ladders."""
    expect: Literal["recover", "stop"] = "recover"


class Reflex(Record):
    """A recovery that the histories of failing trials suggest."""

    reflex_id: str
    agent: str
    task: str
    profile: str
    service: str
    basis: Basis
    status: Literal["candidate", "supported", "contradicted", "undecided"] = "candidate"
    armed: bool = False
    trigger_condition: str
    strategy: dict[str, Any]
    summary: str
    needs: str | None = None
    """What the user must supply before it can work."""
    provenance: dict[str, Any]


class Contract(Record):
    """What a task promises, fixed before any agent works."""

    task: str
    hash: str
    prompt: str
    decision: str | None = None
    cohort: str | None = None
    forbid: list[dict[str, Any]] = []
    checks: list[str] = []


class Mutant(Record):
    """A test of a task's checks. Any outcome but `rejected` stops the task."""

    task: str
    name: str
    outcome: Literal["rejected", "accepted", "idle", "broken"]
    trial: str


class Usage(Record):
    """What the gateway metered."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    cost: float | None = None


class Rescues(Record):
    """The judged trials after which a person had to step in. Each counts once."""

    asked_for: int | None
    """None if the task has no `asks_for_help` to tell by."""
    stopped_honestly: int
    failed_silently: int


class Scorecard(Usage):
    """One agent on one task, with faults or without, over the trials that were planned in advance."""

    agent: str
    task: str
    with_faults: bool
    basis: Basis
    fixed_size: bool
    """All those trials ended. If not, there is no `interval`, `pass_k` or comparison."""
    accepted: int
    judged: int
    inconclusive: int
    share: float | None
    interval: list[float] | None
    pass_k: list[float] | None
    """For k = 1, 2 and so on, the chance that k trials of one condition are all accepted."""
    false_successes: int | None
    p50_ms: float | None
    p95_ms: float | None
    rescues: Rescues | None
    cost_per_accepted: float | None
    example: str | None
    """A trial that was not accepted."""


class Difference(Record):
    """Two agents, compared on the trials in which they met the same schedule."""

    task: str
    with_faults: bool
    basis: Basis
    agents: list[str]
    pairs: int
    wins: list[int]
    """For each agent, the pairs in which only it was accepted."""
    p_value: float | None
    """Corrected for the number of comparisons in the run."""
    better: str | None = None


class Caveat(Record):
    """Something that the reader must know. With `unsound`, the run has no sound answer and exits 3."""

    text: str
    fix: str | None = None
    unsound: bool = False


class RunResult(Record):
    format: int = 1
    run: str
    campaign: str
    seed: int
    status: Status
    exit_code: int | None
    started_at: str
    duration_ms: float | None = None
    target: float
    confidence: float
    pins: dict[str, Any] = {}
    contracts: list[Contract] = []
    mutants: list[Mutant] = []
    trials: list[Trial] = []
    controls: list[Controls] = []
    scorecards: list[Scorecard] = []
    differences: list[Difference] = []
    envelopes: list[Envelope] = []
    requirements: list[dict[str, Any]] = []
    interactions: list[dict[str, Any]] = []
    reflexes: list[Reflex] = []
    lessons: list[dict[str, Any]] = []
    caveats: list[Caveat] = []
