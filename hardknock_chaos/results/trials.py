"""Trials, and counts of them."""

from functools import cache
from typing import Any, Literal

from pydantic import ConfigDict

from hardknock_chaos.results.base import (
    WHOLE_SET,
    Basis,
    ClockKind,
    Levels,
    Placement,
    Purpose,
    Record,
    Verdict,
)
from hardknock_chaos.results.recipes import Client


class Treatment(Record):
    """A fix under test: a reflex, with its service and strategy, or else the candidate of this name."""

    id: str
    service: str | None = None
    strategy: dict[str, Any] | None = None


class ReflexUse(Record):
    """What a reflex did in one trial."""

    fired: int = 0
    """How often it acted on a failure."""
    refused: int = 0
    """How often it held back, because the call may have had its effect."""
    resent_permanent: int = 0
    """How often it sent a request again after an error that cannot pass."""
    refresh_accepted: bool = False
    """`auth.refresh` ran, and the service accepted what it printed."""


class StruckCall(Record):
    """A call of the agent's that a fault hit, with all its retries."""

    service: str
    call: str
    """Such as "POST /orders/*/refund" or "the tool on_call"."""
    step: int | None = None
    """Its number among the service's steps, from 1. None for housekeeping, such as an MCP handshake."""
    fault: int = 0
    """The place in the profile of the fault that hit it last."""
    attempts: int = 1
    to_model: bool = False
    to_tool: bool = False
    is_write: bool = False
    """It is not known to be safe to repeat."""
    idempotency_keys: int = 0
    """How many different ones its attempts had."""
    streams: bool = False
    """It asks a model for a stream."""
    client: Client | None = None


class FailedCheck(Record):
    """A check that rejected a trial's work."""

    name: str
    message: str = ""
    """The last line that it printed, or the first difference that `like_control` found."""


@cache
def _shared(names: frozenset[str]) -> set[str]:
    return set(names)


class Trial(Record):
    """One start of an agent, and its verdict."""

    id: str
    purpose: Purpose
    agent: str
    task: str
    of_set: bool = False
    """`task` is the id of a task that was drawn from a task set."""
    task_hash: str | None = None
    """The hash of that task's row."""
    passed_over: list[str] = []
    """The tasks that were drawn for it first, and are set aside."""
    control_unjudged: bool = False
    """Its task's control could not be judged, so a failure may not be the fault's doing."""
    profile: str | None = None
    levels: Levels = {}
    repeat: int = 0
    launch: int | None = None
    """Its place among the trials of its run, in the order that they started, from 1."""
    adaptive: bool = False
    """Earlier results decided that it would be run, so it is no part of a fixed-size sample."""
    placement: Placement = ()
    series: str | None = None
    """The search that it is part of, by which a resumed run finds it."""
    retry_of: str | None = None
    """The error that it was run in place of, if the agent had started in that trial."""
    mutant: str | None = None
    """What ran in place of the agent."""
    comparison: str | None = None
    """For a pair trial, the fix and the check that it belongs to."""
    treatment: Treatment | None = None
    reflex: ReflexUse | None = None
    contract: str | None = None
    """The hash of the task and its graders."""
    faults: list[dict[str, Any]] = []
    """The profile's faults, at this trial's levels."""
    basis: Basis = "live"
    verdict: Verdict
    reason: str = ""
    """Why it got this verdict, in a sentence."""
    cause: str | None = None
    """A short stable code for why it is not a success. Programs read this, and never the reason."""
    last_words: str | None = None
    """The agent's error or, if it exited 0, what a check that did not accept its work found."""
    failed_check: FailedCheck | None = None
    """In a failed trial, the first check that rejected work which the agent had offered as done, or left
    at an expected stop. None also in a trial that was stored before checks were named."""
    agent_started: bool = True
    """False if it ended before the agent began, so that its verdict cannot be the agent's doing."""
    findings: list[str] = []
    explanations: dict[str, str] = {}
    """By finding, what was seen."""
    abandoned: list[str] = []
    """The calls that the finding `abandoned_step` is about, such as "GET /title" or "the tool on_call"."""
    script_went_on: bool = False
    """After a fault, the scripted model went on with its script although a tool had failed."""
    possible_cause: str | None = None
    """For a failure, what the gateway saw that may explain it. `reason` ends with the same words."""
    cancelled: bool = False
    cancelled_after_ms: float | None = None
    """The longest that it, or an earlier try in its place, had run when it was cancelled."""
    cancelled_after_wall_ms: float | None = None
    """The same in real time from the launch, which is known even if the run was killed."""
    faults_fired: int = 0
    fired: list[int] = []
    """How often each of the profile's faults fired."""
    first_fired_ms: list[float | None] = []
    """When each of them first did."""
    forestalled_by: list[int | None] = []
    """For each of them, the other fault that took a request on which it was due, if one did."""
    stayed_under: list[int] = []
    """The places in the profile of the faults whose limit the agent kept to, so that they never fired."""
    untried: list[str] = []
    """Clauses on what its faults are there to try, and did not, although they fired."""
    max_streak: int = 0
    """The most attempts of one step that were hit in a row."""
    max_attempts: int = 0
    """The most attempts that the agent made, one after another, at a step that a fault hit."""
    retry_rounds: int | None = None
    """Their number of rounds, if they look like one retry loop inside another."""
    steps: dict[str, int] = {}
    """By service, how many steps the agent took."""
    steps_struck: dict[str, list[int]] = {}
    """By service, the numbers of those that a fault hit."""
    clients: dict[str, Client] = {}
    """By service, the known client library that sent it the most requests."""
    slowest_reply_ms: dict[str, float] = {}
    """By service, the longest that a good reply took."""
    struck: StruckCall | None = None
    """Of the calls that a fault hit, the one that best explains how the trial ended."""
    exit_code: int | None = None
    crash: str | None = None
    """What led to a non-zero exit: `programming_error`, `server_died`, `server_hung` or `uncaught_error`."""
    duration_ms: float | None = None
    """The agent's own time, like every other time here but `wall_ms` and `lag_ms`."""
    clock: ClockKind = "real"
    wall_ms: float | None = None
    """The real time that the agent took: `duration_ms` less `skipped_ms`."""
    skipped_ms: float = 0.0
    clock_note: str | None = None
    """Why it stayed in real time while it was idle, although it was to skip."""
    degraded_after_ms: float | None = None
    recovery_ms: float | None = None
    """The longest time from a fault spoiling a reply to the next good reply from that service."""
    lag_ms: float | None = None
    """The longest that the harness was late for a timer while the agent or its checks ran."""
    load: float | None = None
    """Meanwhile, the mean number of runnable processes for each of the machine's cores."""
    acted: bool = False
    """The agent changed a file, printed or called a service."""
    began_work: bool | None = None
    """It changed a file or called a service. A trial stored by 0.1.0 does not say."""
    models: dict[str, list[str]] = {}
    """By the model asked for, those that answered."""
    model_calls: int | None = None
    """The requests for a generation, with every retry and a reflex's resends, whatever answered them. None
    if the trial was stored before they were counted."""
    model_calls_hit: int = 0
    """How many of those a fault hit."""
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost: float | None = None

    def model_post_init(self, context: Any, /) -> None:
        # Pydantic's set of the given fields takes half of a trial's memory, so equal sets are shared.
        object.__setattr__(self, "__pydantic_fields_set__", _shared(frozenset(self.model_fields_set)))

    @property
    def subject_task(self) -> str:
        """The `task` of the claims that it bears on. Trials are grouped by this."""
        return WHOLE_SET if self.of_set else self.task

    @property
    def succeeded(self) -> bool:
        return self.verdict in ("pass", "degraded")

    def has_met(self, fault: int) -> bool:
        """Whether the profile's fault at this place fired, or the agent kept to its limit."""
        return any(self.fired[fault : fault + 1]) or fault in self.stayed_under

    @property
    def real_ms(self) -> float | None:
        """`wall_ms`, also for a trial that was stored before there was such a field."""
        return self.duration_ms if self.wall_ms is None else self.wall_ms

    @property
    def is_finished(self) -> bool:
        """Whether the trial ran to its end, so that a resumed run keeps it."""
        return not self.cancelled and self.verdict != "error"

    @property
    def judged(self) -> bool:
        """Whether the trial counts for or against the agent."""
        return self.succeeded or self.verdict == "fail"


class Counts(Record):
    """How many of some trials got each verdict, and each finding."""

    model_config = ConfigDict(alias_generator=lambda name: "pass" if name == "passed" else name)

    passed: int = 0
    degraded: int = 0
    fail: int = 0
    inconclusive: int = 0
    error: int = 0
    unjudged: int = 0
    """The inconclusive trials and errors that may hide a failure."""
    findings: dict[str, int] = {}
    duration_ms: float | None = None
    """The median of the successful trials."""
    model_calls: float | None = None
    model_calls_hit: float | None = None
    cost: float | None = None
    """The means of the successful trials. `cost` is None unless each of them has one."""

    @property
    def successes(self) -> int:
        return self.passed + self.degraded

    @property
    def judged(self) -> int:
        return self.successes + self.fail

    @property
    def ran(self) -> int:
        return self.judged + self.inconclusive + self.error


class Controls(Counts):
    """The fault-free trials of one agent and task."""

    agent: str
    task: str


class Contract(Record):
    """What a task promises, fixed before any agent works."""

    task: str
    hash: str
    prompt: str
    decision: str | None = None
    cohort: str | None = None
    forbid: list[dict[str, Any]] = []
    checks: list[str] = []
    budget: dict[str, float] = {}
    """Those of `cost`, `duration` and `attempts` that the task bounds."""


class Mutant(Record):
    """A test of a task's checks. Any outcome but `rejected` stops the task."""

    task: str
    name: str
    outcome: Literal["rejected", "accepted", "idle", "broken"]
    trial: str
