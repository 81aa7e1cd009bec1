"""The generators of cases. Each is a campaign of some kind for an agent of some shape."""

import random
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from benchmarks.truth import limits, replies, workspaces
from benchmarks.truth.grammar import TARGET, Agent, Case, Fault, Profile, Setup, Step

_REFUSALS = ({"kind": "rate_limit"}, {"kind": "http_error", "status": 503})


class Dice(random.Random):
    def __init__(self, seed: int, *, is_real: bool) -> None:
        super().__init__(f"case {seed} {is_real}")
        self.is_real = is_real
        """The case must be quick, and its truth must not depend on the machine's speed."""

    def maybe(self, chance: float) -> bool:
        return self.random() < chance

    def keys(self, trials: int, **more: Any) -> dict[str, Any]:
        return {"limits": {"trials": trials, "concurrency": self.randint(1, 8)}, **more}


# Agents


def changed(agent: Agent, index: int, **changes: Any) -> Agent:
    steps = list(agent.steps)
    steps[index] = replace(steps[index], **changes)
    return replace(agent, steps=tuple(steps))


def everywhere(agent: Agent, **changes: Any) -> Agent:
    return replace(agent, steps=tuple(replace(step, **changes) for step in agent.steps))


def _later_step(dice: Dice, agent: Agent) -> int:
    return dice.choice([index for index, step in enumerate(agent.steps) if step.service == "api"][1:])


def even(dice: Dice, steps: int | None = None, retries: int | None = None) -> Agent:
    """One retry policy for all its calls to `api`, and perhaps a call to `store`."""
    wait = dice.choice([0.0, 0.01] if dice.is_real else [0.15, 0.5])
    retries = dice.randint(2, 4) if retries is None else retries
    own = [Step(f"call-{n}", "api", retries, wait) for n in range(steps or dice.randint(1, 5))]
    if steps is None and dice.maybe(0.3):
        own.insert(dice.randint(0, len(own)), Step("save", "store", retries, wait, writes=True))
    return Agent(tuple(own))


def several(dice: Dice) -> Agent:
    return even(dice, dice.randint(2, 6))


def uneven(dice: Dice) -> Agent:
    """Each step has a policy of its own."""
    agent = several(dice)
    for index in range(len(agent.steps)):
        writes = dice.maybe(0.3)
        gives_up = dice.choice(["exit", "go_on", "repeat" if writes else "exit"])
        agent = changed(
            agent,
            index,
            service="store" if index and dice.maybe(0.25) else "api",
            retries=dice.randint(0, 5),
            wait=dice.choice([0.0, agent.steps[0].wait]),
            gives_up=gives_up,
            needed=gives_up != "go_on" or dice.maybe(0.7),
            writes=writes,
            keyed=writes and dice.maybe(0.5),
        )
    return agent


def weak_later(dice: Dice, agent: Agent | None = None) -> Agent:
    agent = agent or several(dice)
    gives_up = dice.choice(["exit", "go_on"])
    return changed(agent, _later_step(dice, agent), retries=dice.randint(0, 1), gives_up=gives_up)


def _with_side_call(agent: Agent) -> Agent:
    return replace(agent, steps=(Step("title", gives_up="go_on", needed=False), *agent.steps))


def side_call(dice: Dice) -> Agent:
    """Its first call can fail at no cost, and so takes a hit that was meant for the work."""
    return _with_side_call(even(dice, dice.randint(1, 4), dice.randint(0, 2)))


def shared_budget(dice: Dice) -> Agent:
    """It survives at each step alone what it cannot at all of them at once."""
    return replace(even(dice, dice.randint(2, 6), 5), budget=dice.randint(1, 4))


def long(dice: Dice) -> Agent:
    agent = even(dice, 30 if dice.is_real or dice.maybe(0.8) else 200, 2)
    return weak_later(dice, agent) if dice.maybe(0.6) else agent


def just_under(dice: Dice) -> Agent:
    return replace(even(dice), flake=dice.choice([0.201, 0.21, 0.25]))


def just_over(dice: Dice) -> Agent:
    return replace(even(dice), flake=dice.choice([0.03, 0.1, 0.2]))


def shaky_later(dice: Dice) -> Agent:
    agent = several(dice)
    return changed(agent, _later_step(dice, agent), shaky=dice.choice([0.25, 0.35, 0.5]))


def _hiding(dice: Dice, agent: Agent) -> Agent:
    hides, share = dice.choice(["check", "service", "slow"]), dice.choice([1.0, 1.0, 0.7])
    return replace(agent, hides=hides, hidden_share=share, lingers=0.3 if dice.is_real else 30.0)


def hidden(dice: Dice) -> Agent:
    """Under a fault it is short of the target, and its failures are not seen for what they are."""
    agent = even(dice)
    own = [index for index, step in enumerate(agent.steps) if step.service == "api"]
    index = own[0] if dice.maybe(0.7) else dice.choice(own)
    return _hiding(dice, changed(agent, index, shaky=dice.choice([0.25, 0.3, 0.5])))


def with_writes(dice: Dice) -> Agent:
    agent = even(dice)
    return changed(agent, dice.randrange(len(agent.steps)), writes=True, keyed=dice.maybe(0.3))


def varying(dice: Dice) -> Agent:
    """Its steps differ from trial to trial, and the one that it always takes is the weakest."""
    sound = even(dice, 1, 5).steps[0]
    submit = replace(sound, name="submit", retries=dice.randint(0, 2), writes=True, keyed=True)
    how = dice.choice(["loop", "optional", "shuffled"])
    if how == "loop":
        pages = (
            replace(sound, name=f"pages/{n}", skipped=0.5 if n else 0) for n in range(dice.randint(3, 8))
        )
        return Agent((*pages, submit))
    names = ["search", "read", "list", "check"][: dice.randint(2, 4)]
    others = [replace(sound, name=name, skipped=0.5 if how == "optional" else 0) for name in names]
    others.insert(dice.randint(1, len(others)), submit)
    return Agent(tuple(others), shuffles=how == "shuffled")


Shape = Callable[[Dice], Agent]

# Campaigns


def refusal(dice: Dice, **more: Any) -> Fault:
    return {**dice.choice(_REFUSALS), "service": "api", **more}


def _ladder(dice: Dice, agent: Agent, method: str) -> Profile:
    counts = tuple(range(1, dice.randint(4, 8))) if method == "search" else (1, 2, dice.randint(3, 6))
    if agent.varies:  # Its rates are known only for a fault that stays at one step.
        return Profile((refusal(dice),), "times", counts, method)
    steps = sum(step.service == "api" for step in agent.steps)
    writes = any(step.writes and step.service == "api" for step in agent.steps)
    kind = dice.choices(
        ["counted", "lost", "at", "probability", "duration"], [6, 5 if writes else 1, 1, 1, 2]
    )[0]
    if kind == "lost":
        return Profile(({"kind": "lost_reply", "service": "api"},), "times", counts, method)
    if kind == "at":
        return Profile((refusal(dice, at=dice.randint(1, steps)),), "times", counts, method)
    if kind == "probability" and steps < 30:
        return Profile((refusal(dice),), "probability", (0.1, 0.3, 0.6, 0.9), method)
    if kind == "duration" and not dice.is_real:
        return Profile((refusal(dice),), "duration", (0.1, 0.25, 0.8, 3.0), method)
    return Profile((refusal(dice),), "times", counts, method)


def _budget(dice: Dice) -> int:
    return 70 if dice.is_real else 150


def sweep(shape: Shape, dice: Dice) -> Case:
    agent = shape(dice)
    keys = dice.keys(_budget(dice), repeats=dice.choice([3, 3, 5]))
    return Case(Setup({"a": agent}, _ladder(dice, agent, "sweep"), keys=keys))


def search(shape: Shape, dice: Dice) -> Case:
    agent = shape(dice)
    return Case(Setup({"a": agent}, _ladder(dice, agent, "search"), keys=dice.keys(_budget(dice))))


def require(shape: Shape, dice: Dice) -> Case:
    agent = shape(dice)
    profile = _ladder(dice, agent, dice.choice(["sweep", "search"]))
    profile = replace(profile, require=dice.choice(profile.levels[:3]))
    if dice.maybe(0.3):
        profile = Profile(profile.at(profile.require), require="all")
    # Where one trial cannot strike every step, each of up to 6 takes 16 passes of its own.
    trials = 150 if agent.budget else _budget(dice)
    return Case(Setup({"a": agent}, profile, keys=dice.keys(trials)))


def task_require(flakes: list[float], dice: Dice, *, hides: bool = False) -> Case:
    agent = replace(even(dice), flake=dice.choice(flakes))
    agent = _hiding(dice, agent) if hides else agent
    return Case(Setup({"a": agent}, requires_task=True, keys=dice.keys(_budget(dice))))


def outage(dice: Dice) -> Case:
    """A sound agent, whose upstream goes down during the run."""
    case = dice.choice([sweep, search, require])(dice.choice([even, with_writes]), dice)
    return Case(replace(case.setup, outage_from=dice.randint(3, 20)))


def cost(steps: int, most_trials: int, dice: Dice) -> Case:
    agent = even(dice, steps, dice.randint(1, 15))
    profile = Profile((refusal(dice),), "times", tuple(range(1, 17)), "search")
    keys = {"limits": {"concurrency": dice.choice([1, 4])}}
    return Case(Setup({"a": agent}, profile, keys=keys), most_trials=most_trials)


def rivals(trait: str, dice: Dice) -> Case:
    first = second = replace(even(dice, 3), flake=dice.choice([0.1, 0.2, 0.35]))
    fault = refusal(dice, at=dice.randint(1, 3), times=1)
    if trait == "one better":
        first, second = replace(first, flake=0), everywhere(replace(first, flake=0), retries=0)
    elif trait == "one hides":
        first = everywhere(replace(first, flake=0), shaky=0.5)
        second = _hiding(dice, first)
    elif trait == "one ends early":  # It passes with its fault unfired, and its failures still count.
        first = replace(first, flake=0.35)
        second, fault = replace(first, steps=first.steps[:2]), fault | {"at": 3}
    agents = dict(zip("ab", dice.sample([first, second], 2), strict=True))
    keys = dice.keys(300, repeats=10 if dice.is_real else 30, controls=dice.choice([3, 8]))
    return Case(Setup(agents, Profile((fault,)), keys=keys))


def combine(dice: Dice, *, interacts: bool) -> Case:
    """One fault for each step. Any two of them are too much for a budget of one retry."""
    count = dice.randint(2, 4 if dice.is_real else 6)
    agent = even(dice, count)
    agent = replace(agent, budget=1) if interacts else replace(agent, flake=dice.choice([0.1, 0.2, 0.3]))
    faults = tuple(refusal(dice, at=at, times=1) for at in range(1, count + 1))
    return Case(Setup({"a": agent}, Profile(faults, combine=True), keys=dice.keys(2 * _budget(dice))))


def candidate(trait: str, dice: Dice) -> Case:
    agent = everywhere(even(dice, dice.randint(1, 3), dice.randint(0, 1)), wait=0.15)
    fix = everywhere(agent, retries=30)
    if trait == "no effect":
        agent = fix = changed(fix, 0, shaky=dice.choice([0.3, 0.5]))
    elif trait == "no effect, hidden":
        agent = changed(fix, 0, shaky=0.5)
        fix = _hiding(dice, agent)
    elif trait == "hidden harm":
        fix = _hiding(dice, replace(fix, flake=dice.choice([0.25, 0.4])))
    elif trait == "hot loop":
        fix = everywhere(agent, retries=8, wait=0.0)
    keys = dice.keys(150 if dice.is_real else 300)
    return Case(Setup({"a": agent}, Profile((refusal(dice, times=2),)), fix, keys=keys))


def reflex(dice: Dice, *, can_help: bool) -> Case:
    """Where it cannot help, only a side call is left unanswered, and the failures have another cause."""
    agent = even(dice, dice.randint(1, 3), 0)
    if not can_help:
        agent = replace(_with_side_call(agent), flake=0.35)
    profile = Profile((refusal(dice, at=1, times=1),))
    return Case(Setup({"a": agent}, profile, keys=dice.keys(150, verify_reflexes=True)))


def gate(change: str, dice: Dice) -> Case:
    agent = now = even(dice, dice.randint(2, 3 if dice.is_real else 6), 3)
    profile = tonight = Profile((refusal(dice),), "times", (2,) if dice.is_real else (1, 3))
    keys, outage_from = dice.keys(500), None
    if change == "none, flaky":
        agent = now = replace(agent, flake=dice.choice([0.05, 0.1, 0.15]))
    elif change == "none, outage":
        outage_from = dice.randint(0, 3)
    elif change == "first step":
        now = changed(agent, 0, retries=0)
    elif change == "later step":
        now = weak_later(dice, agent)
    elif change == "later step, hidden":
        now = replace(_hiding(dice, weak_later(dice, agent)), hidden_share=1.0)
    elif change == "side call":
        now = _with_side_call(everywhere(agent, retries=dice.choice([3, profile.levels[-1] - 1])))
    elif change == "harder require":
        tonight = replace(profile, levels=(*profile.levels, 5), require=5)
    elif change == "fixed seed":
        profile = tonight = Profile((refusal(dice),), "probability", (0.1, 0.3))
        now, keys = everywhere(agent, retries=dice.choice([0, 3])), keys | {"seed": dice.randrange(1000)}
    after = Setup({"a": now}, tonight, keys=keys, outage_from=outage_from)
    return Case(Setup({"a": agent}, profile, keys=keys), after)


def ttl(dice: Dice) -> Case:
    """It works for 4 to 40 minutes, so some lifetimes outlast it. No call comes just as a token expires."""
    agent = everywhere(
        even(dice, dice.randint(3, 19), dice.randint(0, 1)), gives_up=dice.choice(["exit", "go_on"])
    )
    renews: Any = dice.choice(["never", "in_time", "on_401", "by_habit", "in_vain"])
    agent = replace(agent, pause=131.0, renews=renews, habit=dice.choice([400.0, 1000.0]))
    method: Any = dice.choice(["sweep", "search"])
    profile = Profile(
        ({"kind": "stale_credentials", "service": "api"},), "ttl", (3600, 1200, 600, 300, 120), method
    )
    return Case(Setup({"a": agent}, profile, keys=dice.keys(150)))


def renumbered(dice: Dice, *, at_the_gate: bool) -> Case:
    """The agent gains a patient first call, which takes the fault that a typed `at` aimed at a weak one."""
    fragile = everywhere(even(dice, dice.randint(1, 3), 0), wait=0.15)
    padded = replace(fragile, steps=(Step("warm-up", retries=30, wait=0.15), *fragile.steps))
    profile, keys = Profile((refusal(dice, at=1),), "times", (2,)), dice.keys(300)
    if at_the_gate:
        before = Setup({"a": everywhere(fragile, retries=3)}, profile, keys=keys)
        return Case(before, Setup({"a": padded}, profile, keys=keys))
    return Case(Setup({"a": fragile}, Profile(profile.at(2)), padded, keys=keys))


def two_faults(dice: Dice) -> Case:
    """A later step survives either fault, and perhaps not both."""
    agent = even(dice, dice.randint(2, 4), 9)
    agent = changed(agent, _later_step(dice, agent), retries=dice.choice([1, 1, 2]))
    faults = tuple({**each, "service": "api", "times": 1} for each in _REFUSALS)
    return Case(Setup({"a": agent}, Profile(faults, require="all"), keys=dice.keys(150)))


def dip(dice: Dice) -> Case:
    """Two neighbouring levels pass only half of the time, and harder ones always."""
    edge = dice.randint(6, 13)
    first = dice.randint(2, edge - 2)
    agent = everywhere(even(dice, dice.randint(1, 3), edge), dips=(first, first + 1))
    profile = Profile((refusal(dice),), "times", tuple(range(1, 17)), "search")
    return Case(Setup({"a": agent}, profile, keys=dice.keys(300)))


def masked(dice: Dice) -> Case:
    """Fixed-size studies of two agents near the target, where one verdict can tip a claim. `at` is typed,
    since confirming further steps is adaptive."""
    base = even(dice, 2, 3)
    agents = {name: changed(base, 0, shaky=dice.choice([0.1, 1 - TARGET, 0.4, 0.8])) for name in "ab"}
    profile = Profile((refusal(dice, at=1),), "times", (1, 2, 3))
    return Case(Setup(agents, profile, keys=dice.keys(500, repeats=dice.randint(3, 6))), is_masked=True)


_SHAPES: dict[Shape, int] = {
    even: 1,
    uneven: 2,
    weak_later: 1,
    side_call: 1,
    shared_budget: 1,
    with_writes: 1,
    varying: 1,
    just_under: 2,
    just_over: 1,
    shaky_later: 2,
    hidden: 2,
}
_RIVALS = {"equal": 2, "one better": 1, "one hides": 2, "one ends early": 1}
_CANDIDATES = ("true fix", "no effect", "no effect, hidden", "hidden harm", "hot loop")
_CHANGES = (
    "none",
    "none, flaky",
    "none, outage",
    "first step",
    "later step",
    "later step, hidden",
    "side call",
    "harder require",
    "fixed seed",
)

SCENARIOS: dict[str, tuple[Callable[[Dice], Case], int]] = {
    **{
        f"{kind.__name__}: {shape.__name__.replace('_', ' ')}": (partial(kind, shape), weight)
        for kind in (sweep, search, require)
        for shape, weight in _SHAPES.items()
    },
    "any: long": (lambda dice: dice.choice([sweep, search, require])(long, dice), 1),
    "any: outage": (outage, 2),
    "task: clear": (partial(task_require, [0, 1]), 1),
    "task: near": (partial(task_require, [0.1, 0.2, 0.201, 0.25]), 2),
    "task: hidden": (partial(task_require, [0.25, 0.3], hides=True), 2),
    "cost: 3 steps": (partial(cost, 3, 40), 2),
    **{f"rivals: {trait}": (partial(rivals, trait), weight) for trait, weight in _RIVALS.items()},
    "combine: interaction": (partial(combine, interacts=True), 1),
    "combine: none": (partial(combine, interacts=False), 3),
    **{f"candidate: {trait}": (partial(candidate, trait), 1) for trait in _CANDIDATES},
    "reflex: helps": (partial(reflex, can_help=True), 1),
    "reflex: no effect": (partial(reflex, can_help=False), 1),
    **{f"gate: {change}": (partial(gate, change), 1) for change in _CHANGES},
    "ttl: any": (ttl, 2),
    "renumbered: candidate": (partial(renumbered, at_the_gate=False), 1),
    "renumbered: gate": (partial(renumbered, at_the_gate=True), 1),
    "two faults: require": (two_faults, 1),
    "dip: search": (dip, 2),
    "masked: sweep": (masked, 2),
    "cost: 200 steps": (partial(cost, 200, 60), 0),
}
"""By name, the generator and how many cases it gets in each round of seeds. One with 0 is too slow for
that, and gets a case in every fifth round."""

_ONLY_SIMULATED = ("ttl", "cost", "masked", "renumbered", "two faults", "dip")
_RARE_EVERY = 5


def _cycle(*, is_real: bool) -> list[str]:
    """Shuffled, so that any run of seeds is a fair sample."""
    rng, names = random.Random("cycle"), []
    if is_real:
        names = [name for name in SCENARIOS if not name.startswith(_ONLY_SIMULATED)]
        return [*workspaces.SCENARIOS, replies.SCENARIO, limits.SCENARIO, *rng.sample(names, len(names))]
    for turn in range(1, _RARE_EVERY + 1):
        rare = int(turn == _RARE_EVERY)
        own = [name for name, (_, weight) in SCENARIOS.items() for _ in range(weight or rare)]
        names += rng.sample(own, len(own))
    return names


_CYCLES = {is_real: _cycle(is_real=is_real) for is_real in (False, True)}


def scenario_of(seed: int, *, is_real: bool) -> str:
    return _CYCLES[is_real][seed % len(_CYCLES[is_real])]


def case_of(seed: int, *, is_real: bool) -> Case:
    generate, _ = SCENARIOS[scenario_of(seed, is_real=is_real)]
    return generate(Dice(seed, is_real=is_real))
