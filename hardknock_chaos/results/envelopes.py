"""How much an agent can take."""

from collections.abc import Collection
from typing import Any, Literal

from hardknock_chaos.common.units import exact_size, readable_duration
from hardknock_chaos.results.base import Basis, Level, Levels, Record, percentage
from hardknock_chaos.results.task_sets import BrokenTask, TaskCounts
from hardknock_chaos.results.trials import Counts


class Point(Counts):
    """The trials at one level."""

    level: Level | None
    outcome: Literal["held", "broke", "unknown"]
    fail_unprovoked: int = 0
    """Failures in which no fault had fired: they count against holding, but not toward breaking."""
    unstruck: int = 0
    """Successes in which a fault was on, but no draw of its probability hit."""
    stayed_under: int = 0
    """Successes in which the agent kept to a fault's limit, and so was never refused by it."""
    untried: list[str] = []
    """The clauses of `untried` that every success has."""
    uncaught_errors: int = 0
    """Successes under `expect: stop` in which the agent stopped on an error that it did not catch."""
    script_went_on: int = 0
    """Trials in which the scripted model went on although a tool had failed."""
    needs_live_model: int = 0
    """Inconclusive trials in which the agent told its model of the fault, and the recording had no reply."""
    recovery_ms: float | None = None
    slowdown: float | None = None
    """`duration_ms` over the controls' median."""
    calls_ratio: float | None = None
    cost_ratio: float | None = None
    """`model_calls` and `cost` over the controls'."""
    unhit_calls_ratio: float | None = None
    """`calls_ratio` without the calls that a fault hit, which any agent has to repeat."""
    max_streak: int | None = None
    """The smallest `max_streak` among the judged trials."""
    max_attempts: int = 0
    retry_rounds: int | None = None
    """The largest `max_attempts` among the judged trials, and that trial's `retry_rounds`."""
    example: str | None = None
    """A trial worth looking at: one that did not succeed, if there is one."""


class Axis(Record):
    """What a ladder's name, such as `0.times`, stands for."""

    kind: str
    key: str
    service: str | None = None
    is_duration: bool = False
    is_size: bool = False

    def text(self, level: Level) -> str:
        if self.is_duration:
            return readable_duration(level / 1000)
        if self.is_size:
            return exact_size(int(level))
        return percentage(level) if self.key == "probability" else f"{level:.12g}"


class Coverage(Record):
    """The steps of the agent at which a claim was tested."""

    steps: int
    """How many steps of the controls the profile's faults match."""
    struck: int
    """At how many of those the claimed level was tried."""
    untested: list[str] = []
    """The kinds of call that were never hit, such as `llm POST /v1/chat/completions`."""
    hit: list[str] = []
    """The kinds that were."""
    weakest: int | None = None
    """The step that set the boundary."""
    weakest_call: str | None = None
    """What that step is, if it is a later one and the steps are of several kinds."""
    fails_together: bool = False
    """The agent held the claimed level at each step alone, but never at all of them in one trial."""
    stepless: bool = False
    """The faults go by no steps, as when a tool is gone, so only `abandoned` says anything."""
    renewed_in_time: bool = False
    """Its credentials had a `ttl`, and at the claimed level it outlived one and never sent an expired one."""
    calls: str = "call"
    """What one such step is called, such as `model call`."""
    only_step: int | None = None
    """The step, if just one was struck."""
    chosen: list[str] = []
    """The keys by which the user chose the steps, such as `at`."""
    moved: bool = False
    """A fault that starts at the first step had to be moved to reach the others."""
    certified: int = 0
    """How many of the steps a certificate covers."""
    least_trials: int | None = None
    """The fewest trials that a later step had at the claimed level."""
    others: int = 0
    others_hold_to: Level | None = None
    """How many steps other than the weakest held at a harder level than it does, and that level."""
    abandoned: list[str] = []
    """The calls that never succeeded in a trial that passed at the claimed level."""
    findings: list[str] = []
    """The findings of rude retries in those trials."""
    uncaught_errors: int = 0
    """How many of those trials stopped on an error that the agent did not catch."""
    script_went_on: int = 0
    """In how many of them the scripted model went on although a tool had failed."""

    def spared(self, hit_elsewhere: Collection[str]) -> list[str]:
        """Of the calls that the same faults hit in another agent, those that this one makes too, while the
        steps that the user chose fall on other calls."""
        has_moved = bool(self.chosen) and not set(self.hit) <= set(hit_elsewhere)
        return [call for call in self.untested if has_moved and call in hit_elsewhere]


class MilderLevels(Record):
    """The levels under a certified one. They were only spot-checked, so a dip may have gone unseen."""

    levels: int
    untried: int
    least_trials: int | None
    """The fewest judged trials among those that were tried."""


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
    exercised: bool = True
    """False if one of the profile's faults never fired, so that passes prove nothing."""
    dips: list[Level] = []
    points: list[Point]
    axes: dict[str, Axis] = {}
    faults: list[dict[str, Any]] = []
    """The profile's faults, with the keys that the user set and without its ladders."""
    expect: Literal["recover", "stop"] = "recover"
    method: Literal["sweep", "search"] = "sweep"
    milder: MilderLevels | None = None
    """Of a search: the levels under `holds_up_to`."""
    best_guess: Level | None = None
    """Of a search: the last level that it believes to hold, certified or not."""
    passes_needed: int | None = None
    """How many more clean passes would certify that guess."""
    coverage: Coverage | None = None
    """None if no fault matches a step, or the run was stored before steps were counted."""
    tasks: TaskCounts | None = None
    broken_tasks: list[BrokenTask] = []
    """Of a task set: the tasks that failed, mildest level first."""

    def levels_at(self, level: Level | None) -> Levels:
        """The levels of all its ladders, with `axis` at this one."""
        return self.fixed if self.axis is None or level is None else {**self.fixed, self.axis: level}

    @property
    def is_by_step(self) -> bool:
        """Whether its levels are the steps that were struck."""
        return (self.axis or "").endswith(".at")

    @property
    def has_uncaught_errors(self) -> bool:
        """Whether some of the agent's expected stops came from an error that it did not catch."""
        return any(each.uncaught_errors for each in (*self.points, self.coverage) if each)


class Requirement(Record):
    """A `require`: of a profile or, with none, of the task with no fault."""

    agent: str
    task: str
    profile: str | None
    outcome: Literal["met", "missed", "undecided"]
    level: Level | None = None
    """The level up to which the profile must hold."""
    decided_at: Level | None = None
    """The level that the counts are of."""
    fixed: Levels = {}
    """The levels of the profile's other ladders there."""
    by_search: bool = False
    """The search's own claim decided it, and the counts include the neighbouring levels that bear on it."""
    successes: int = 0
    failures: int = 0
    unjudged: int = 0
    passes_needed: int | None = None
    example: str | None = None
    basis: Basis | None = None
    coverage: Coverage | None = None
    milder: MilderLevels | None = None
    """If it is met: the required levels that were only spot-checked, under the one that was certified."""
    by_harder_level: bool = False
    """It is met because a search certified a harder level, so `level` itself is among `milder`."""
    tasks: TaskCounts | None = None


class Interaction(Record):
    """Faults that fail together, and from which no single one could be removed."""

    agent: str
    task: str
    profile: str
    faults: list[int]
    failures: int
    trials: int
    example: str
    as_profile: dict[str, Any]
    """Ready to go under `profiles`."""
