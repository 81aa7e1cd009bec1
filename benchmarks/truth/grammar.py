"""The parts that agents and campaigns are generated from, and the campaign file that they make."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

TARGET = 0.8
RISK = 0.05
"""1 - `confidence`. Both are the product's defaults, which the campaigns leave as they are."""

Fault = dict[str, Any]
"""A fault's keys, with durations in seconds."""

_CHECK = 'case "$(cat work.txt)" in good) exit 0;; endless) exec sleep 60;; esac; exit 1'

LENIENT = "lenient"
"""The kind of task whose check accepts anything."""
SET_FILE = "tasks.jsonl"


@dataclass(frozen=True)
class Step:
    name: str
    service: Literal["api", "store"] = "api"
    """`api` is a `url` service, and `store` one that each trial starts."""
    retries: int = 0
    wait: float = 0.0
    gives_up: Literal["exit", "go_on", "repeat"] = "exit"
    """`repeat` sends the request once more, at once, and goes on."""
    needed: bool = True
    """False for a side call, without which the work is still good."""
    writes: bool = False
    keyed: bool = False
    """It sends an Idempotency-Key, so that a repeated write has its effect once."""
    shaky: float = 0.0
    """The chance that trouble at this step spoils the work, even if a retry gets through."""
    dips: tuple[int, ...] = ()
    """Getting through after just so many failures spoils the work half the time. More failures do not."""
    skipped: float = 0.0
    """The chance that a trial does without it."""


@dataclass(frozen=True)
class Spends:
    """What a trial spends on a model. Only simulated trials do."""

    calls: int = 3
    price: float = 0.01
    """Of a call."""
    spread: float = 0.0
    """The sigma of a log-normal factor on its cost, and half of that on its calls."""
    tail: float | None = None
    """The index of a Pareto factor on both. Under 2 it has no variance."""
    has_price: bool = True

    @property
    def is_constant(self) -> bool:
        return not (self.spread or self.tail)


@dataclass(frozen=True)
class Agent:
    steps: tuple[Step, ...]
    budget: int | None = None
    """The retries that all its steps share."""
    flake: float = 0.0
    """The chance that its work is bad for no reason."""
    hides: Literal["check", "service", "slow"] | None = None
    """What a failure also does: it hangs the check, kills `store`, or ends late."""
    hidden_share: float = 1.0
    lingers: float = 0.0
    """How late, in seconds."""
    shuffles: bool = False
    """Each trial takes its steps in an order of its own."""
    pause: float = 0.0
    """The seconds of work between its steps."""
    renews: Literal["never", "in_time", "on_401", "by_habit", "in_vain"] | None = None
    """It logs in first, and gets a new token: as `expires_in` says, once refused, or every `habit` seconds.
    `in_vain` gets one in time and goes on with the old."""
    habit: float = 0.0
    unchecked: float = 0.0
    """The chance that its work is good, and hangs the check all the same."""
    spends: Spends | None = None
    by_kind: dict[str, "Agent"] = field(default_factory=dict)
    """In a task set, what it is instead on the tasks of these kinds."""

    def on(self, kind: str) -> "Agent":
        return self.by_kind.get(kind, self)

    @property
    def forms(self) -> list["Agent"]:
        return [self, *self.by_kind.values()]

    @property
    def varies(self) -> bool:
        """A step then has no fixed number, and its rate is that of the trials in which it is struck."""
        lengths = {len(each.steps) for each in self.forms}
        return self.shuffles or any(step.skipped for step in self.steps) or len(lengths) > 1

    @property
    def is_seen(self) -> bool:
        """Nothing keeps its trials from being judged."""
        return not any(each.hides or each.unchecked for each in self.forms)

    def aimed_as_in(self, other: "Agent", faults: Sequence[Fault]) -> list[Fault]:
        """The faults, with each `at` moved past the calls that this agent makes before the other's first."""
        added = len(self.steps) - len(other.steps)
        return [fault | {"at": fault["at"] + added} if "at" in fault else fault for fault in faults]


@dataclass(frozen=True)
class Profile:
    faults: tuple[Fault, ...]
    key: str | None = None
    """The key of the first fault that the ladder sets."""
    levels: tuple[float, ...] = ()
    method: Literal["sweep", "search"] = "sweep"
    require: float | Literal["all"] | None = None
    combine: bool = False

    def at(self, level: float | None) -> tuple[Fault, ...]:
        if self.key is None:
            return self.faults
        return (self.faults[0] | {self.key: level}, *self.faults[1:])

    def level_of(self, reported: float | None) -> float | None:
        """Results give durations in milliseconds."""
        return reported / 1000 if reported is not None and self.key in ("duration", "ttl") else reported


@dataclass(frozen=True)
class Setup:
    """One campaign file, and the world that it runs in."""

    agents: dict[str, Agent]
    profile: Profile | None = None
    candidate: Agent | None = None
    requires_task: bool = False
    keys: dict[str, Any] = field(default_factory=dict)
    """Further top-level keys of the campaign."""
    outage_from: int | None = None
    """`api` really answers 503 to every trial after this many."""
    tasks: dict[str, int] = field(default_factory=dict)
    """Of a task set, how many tasks it has of each kind, in the order of its file."""

    @property
    def agent(self) -> Agent:
        return next(iter(self.agents.values()))


@dataclass(frozen=True)
class Case:
    setup: Setup
    tonight: Setup | None = None
    """If given, `setup` records a baseline, and this runs against it on two nights."""
    most_trials: int | None = None
    """The goal for what its search may cost."""
    is_masked: bool = False
    """It runs again with some of its verdicts taken away, which must add no claim."""


def campaign_of(setup: Setup, api_url: str) -> dict[str, Any]:
    agents = [form for each in (*setup.agents.values(), setup.candidate) if each for form in each.forms]
    services: dict[str, Any] = {"api": {"url": api_url}}
    if any(each.hides == "service" or any(step.service == "store" for step in each.steps) for each in agents):
        services["store"] = {"start": _python("store.py")}
    campaign = {
        "agents": {
            name: {"command": _python("agent.py"), "env": _env(agent)} for name, agent in setup.agents.items()
        },
        "services": services,
        "task": {"checks": [{"run": _CHECK, "timeout": "2s"}], "require": setup.requires_task},
    }
    if setup.tasks:
        checks = [{"run": f'grep -q {LENIENT} "$HK_TASK" && exit 0; {_CHECK}', "timeout": "2s"}]
        campaign["task_set"] = campaign.pop("task") | {"file": SET_FILE, "prompt": "{kind}", "checks": checks}
    if setup.profile:
        campaign["profiles"] = {"trouble": _profile(setup.profile)}
    if setup.candidate:
        campaign["candidates"] = {"fix": {"env": _env(setup.candidate)}}
    return campaign | setup.keys


def rows_of(setup: Setup) -> list[dict[str, str]]:
    return [{"id": f"{kind}-{n}", "kind": kind} for kind, count in setup.tasks.items() for n in range(count)]


def kind_of(task: str) -> str:
    return task.rpartition("-")[0]


def _python(file: str) -> list[str]:
    return ["${HK_PYTHON}", "-IS", f"${{HK_CAMPAIGN_DIR}}/{file}"]


def _env(agent: Agent) -> dict[str, str]:
    return {"AGENT": json.dumps(asdict(agent))}


def _profile(profile: Profile) -> dict[str, Any]:
    faults = [{key: _typed(key, value) for key, value in fault.items()} for fault in profile.faults]
    if profile.key:
        faults[0][profile.key] = {profile.method: [_typed(profile.key, each) for each in profile.levels]}
    require = profile.require if profile.require in (None, "all") else _typed(profile.key, profile.require)
    return {"faults": faults, "require": require, "combine": profile.combine}


def _typed(key: str | None, value: Any) -> Any:
    return f"{round(value * 1000)}ms" if key in ("duration", "ttl") else value
