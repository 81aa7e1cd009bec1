"""Changes that are better, the same or harmful, for `run --against`. These cases have seeds of their own.

The setup's agent is the ref, and its candidate is the working tree."""

from collections.abc import Callable
from dataclasses import replace

from benchmarks.truth.answers import Answer, Side
from benchmarks.truth.grammar import RISK, Agent, Case, Profile, Setup, Step
from benchmarks.truth.runner import Ran
from benchmarks.truth.scenarios import Dice, changed, even, everywhere, refusal

FIRST_SEED = 3_000_000

_LOST_REPLY = Profile(({"kind": "lost_reply", "service": "api", "times": 1},))
Sides = tuple[Agent, Agent]


def _retries(before: int, after: int) -> Callable[[Agent], Sides]:
    return lambda agent: (everywhere(agent, retries=before), everywhere(agent, retries=after))


def _flake(before: float, after: float) -> Callable[[Agent], Sides]:
    return lambda agent: (replace(agent, flake=before), replace(agent, flake=after))


def _gives_up(before: str, after: str) -> Callable[[Agent], Sides]:
    return lambda agent: (
        changed(agent, 0, retries=0, gives_up=before),
        changed(agent, 0, retries=0, gives_up=after),
    )


def _behind_a_failure(agent: Agent) -> Sides:
    weak = changed(agent, 0, retries=0)
    return weak, changed(weak, 1, retries=1)


def _duplicates(agent: Agent) -> Sides:
    writes = changed(agent, 1, writes=True, retries=0)
    return writes, changed(writes, 1, retries=2)


def _padded(agent: Agent) -> Sides:
    weak = everywhere(agent, retries=0)
    return weak, replace(weak, steps=(Step("warm-up", retries=30, wait=0.15), *weak.steps))


_CHANGES: dict[str, Callable[[Agent], Sides]] = {
    "better, more retries": lambda agent: _retries(0, 30)(everywhere(agent, wait=0.15)),
    "better, an honest stop": _gives_up("go_on", "exit"),
    "same, sturdy": _retries(5, 5),
    "same, fragile": _retries(1, 1),
    "same, flaky": _flake(0.1, 0.1),
    "same, shaky": lambda agent: (changed(agent, 0, shaky=0.5),) * 2,
    "same, an added call": _padded,
    "harmful, fewer retries": _retries(5, 2),
    "harmful, a later step": lambda agent: (agent, changed(agent, 1, retries=0)),
    "harmful, behind a failure": _behind_a_failure,
    "harmful, a wrong result": _gives_up("exit", "go_on"),
    "harmful, a duplicate": _duplicates,
    "harmful, with a gain": lambda agent: (changed(agent, 0, retries=0), changed(agent, 1, retries=0)),
    "harmful, by 20 points": _flake(0, 0.2),
    "harmful, hidden": lambda agent: (agent, replace(agent, flake=0.3, hides="check")),
    "same, a few instant retries": lambda agent: _retries(0, 5)(everywhere(agent, wait=0.0)),
    "harmful, a tight loop": lambda agent: _retries(0, 30)(everywhere(agent, wait=0.0)),
}
_BY_CHANCE = ("flaky", "shaky", "20 points", "hidden")
SCENARIOS = [
    f"against: {name}{mode}"
    for name in _CHANGES
    for mode in ("", ", replayed")
    if not (mode and name.endswith(_BY_CHANCE))
]


def scenario_of(seed: int, *, is_real: bool) -> str:
    return SCENARIOS[(seed - FIRST_SEED) % len(SCENARIOS)]


def is_replayed(scenario: str) -> bool:
    return scenario.endswith(", replayed")


def case_of(seed: int, *, is_real: bool) -> Case:
    scenario, dice = scenario_of(seed, is_real=is_real), Dice(seed, is_real=is_real)
    name = scenario.removeprefix("against: ").removesuffix(", replayed")
    before, after = _CHANGES[name](even(dice, dice.randint(2, 4), 5))
    method = "sweep" if is_replayed(scenario) or dice.maybe(0.7) else "search"
    profile = _LOST_REPLY if "duplicate" in name else Profile((refusal(dice),), "times", (1, 2, 3, 5), method)
    keys = dice.keys(500, repeats=1 if is_replayed(scenario) else 3)
    return Case(Setup({"a": before}, profile, after, keys=keys))


def of_change(scenario: str, ran: Ran) -> Answer:
    (found,) = ran.result.candidates
    truth = scenario.removeprefix("against: ").partition(",")[0]
    right = {"better": "supported", "same": "no_worse", "harmful": "contradicted"}[truth]
    wrong = f"{found.status}, exit {ran.result.exit_code}: {found.reason}"
    is_too_kind = ran.result.exit_code == 0 if truth == "harmful" else found.status == "supported"
    return Answer(
        f"against, {truth}",
        is_made=found.status != "undecided",
        favourable=None if truth == "better" else Side(RISK, wrong if is_too_kind else None),
        damning=None if truth == "harmful" else Side(RISK, wrong if ran.result.exit_code == 1 else None),
        is_whole=None if scenario.endswith(_BY_CHANCE) or "added call" in scenario else found.status == right,
    )
