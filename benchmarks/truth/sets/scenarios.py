"""The generators of cases with a task set. They have seeds of their own."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from benchmarks.truth.grammar import LENIENT, Agent, Case, Profile, Setup
from benchmarks.truth.scenarios import Dice, changed, even, everywhere, refusal

FIRST_SEED = 1_000_000
_MOST_STARTS = 120

Kinds = dict[str, tuple[float, Agent]]
"""By kind of task, its share of the set and what the agent is on it."""
Mix = Callable[[Dice, Agent], Kinds]
"""From a sound agent, the kinds on which it is something else."""

# Sets


def unsolvable(dice: Dice, sound: Agent) -> Kinds:
    return {"unsolvable": (dice.choice([0.1, 0.1, 0.4]), replace(sound, flake=1))}


def flaky(dice: Dice, sound: Agent) -> Kinds:
    """A lucky control lets in a task that then fails for no reason."""
    return {"flaky": (dice.choice([0.2, 0.7, 0.9]), replace(sound, flake=dice.choice([0.1, 0.3, 0.5])))}


def _fragile(dice: Dice, sound: Agent) -> Agent:
    return changed(
        sound, dice.randrange(len(sound.steps)), retries=0, gives_up=dice.choice(["exit", "go_on"])
    )


def fragile(dice: Dice, sound: Agent) -> Kinds:
    """Of the tasks that pass, a share fails under any fault: well within the target, or just past it."""
    share = dice.choice([0.03, 0.1, 0.21, 0.21, 0.25, 0.5])
    return {"unsolvable": (0.2, replace(sound, flake=1)), "fragile": (0.8 * share, _fragile(dice, sound))}


def weak_late(dice: Dice, sound: Agent) -> Kinds:
    """Only the long tasks have the weak step, and the first controls may all be of short ones."""
    more = [replace(sound.steps[0], name=name) for name in ("review", "submit")]
    long = changed(replace(sound, steps=(*sound.steps, *more)), -1, retries=0)
    return {"long": (dice.choice([0.1, 0.3, 0.7]), long)}


def lenient(dice: Dice, sound: Agent) -> Kinds:
    """Many checks accept anything, and would dilute the tasks that fail until the target is met."""
    return {LENIENT: (0.35, sound), "fragile": (dice.choice([0.14, 0.18]), _fragile(dice, sound))}


def _hiding(dice: Dice, agent: Agent) -> Agent:
    return replace(
        agent, hides=dice.choice(["check", "service", "slow"]), lingers=0.3 if dice.is_real else 30
    )


def hidden(dice: Dice, sound: Agent) -> Kinds:
    """Failures are not seen for what they are, in the controls or under the fault."""
    return {
        "unsolvable": (0.2, _hiding(dice, replace(sound, flake=1))),
        "fragile": (dice.choice([0.2, 0.3]), _hiding(dice, _fragile(dice, sound))),
    }


def unchecked(dice: Dice, sound: Agent) -> Kinds:
    """The fragile tasks pass with no fault, and their controls often have no verdict."""
    return {"fragile": (0.35, replace(_fragile(dice, sound), unchecked=dice.choice([0.6, 0.9])))}


def _size(dice: Dice) -> int:
    return dice.choice([12, 40] if dice.is_real else [3, 10, 40, 300, 2000])


def _setup(dice: Dice, sound: Agent, kinds: Kinds, size: int, profile: Profile | None = None) -> Setup:
    """The tasks of a kind stand together, so that a draw which favours a part of the file shows."""
    counts = {kind: max(1, round(share * size)) for kind, (share, _) in kinds.items()}
    counts["plain"] = max(1, size - sum(counts.values()))
    agent = replace(sound, by_kind={kind: form for kind, (_, form) in kinds.items()})
    tasks = dict(dice.sample([*counts.items()], len(counts)))
    return Setup({"a": agent}, profile, keys=dice.keys(150 if dice.is_real else 300), tasks=tasks)


def _sound(dice: Dice) -> Agent:
    return even(dice, dice.randint(1, 3), dice.randint(2, 4))


# Campaigns


def levels(kind: str, mix: Mix, dice: Dice) -> Case:
    sound = _sound(dice)
    profile = {
        "sweep": Profile((refusal(dice),), "times", (1, 2, 5)),
        "search": Profile((refusal(dice),), "times", tuple(range(1, 7)), "search"),
        "require": Profile((refusal(dice, times=2),), require="all"),
    }[kind]
    return Case(_setup(dice, sound, mix(dice, sound), _size(dice), profile))


def task_require(mix: Mix, dice: Dice) -> Case:
    """Among the tasks that pass with no fault it would be met by any agent."""
    sound = _sound(dice)
    kinds = mix(dice, sound)
    if mix is lenient:
        kinds["fragile"] = (0.15, replace(sound, flake=1))
    return Case(replace(_setup(dice, sound, kinds, _size(dice)), requires_task=True))


def cost(dice: Dice) -> Case:
    sound = even(dice, 3, dice.randint(1, 15))
    profile = Profile((refusal(dice),), "times", tuple(range(1, 17)), "search")
    setup = _setup(dice, sound, {"unsolvable": (0.1, replace(sound, flake=1))}, 2000, profile)
    return Case(
        replace(setup, keys={"limits": {"concurrency": dice.choice([1, 4])}}), most_trials=_MOST_STARTS
    )


def candidate(trait: str, dice: Dice) -> Case:
    agent = everywhere(even(dice, dice.randint(1, 2), 0), wait=0.15)
    patient = everywhere(agent, retries=30)
    if trait == "no effect":
        agent = patient = changed(patient, 0, shaky=0.5)
    kinds = {"unsolvable": (0.2, replace(agent, flake=1)), "harmed": (dice.choice([0.2, 0.3]), agent)}
    setup = _setup(dice, agent, kinds, _size(dice), Profile((refusal(dice, times=2),)))
    worse = ["unsolvable", "harmed"] if trait == "harms some tasks" else ["unsolvable"]
    return Case(
        replace(setup, candidate=replace(patient, by_kind=dict.fromkeys(worse, replace(patient, flake=1))))
    )


def reflex(dice: Dice) -> Case:
    agent = even(dice, dice.randint(1, 3), 0)
    setup = _setup(
        dice, agent, unsolvable(dice, agent), _size(dice), Profile((refusal(dice, at=1, times=1),))
    )
    return Case(replace(setup, keys=setup.keys | {"verify_reflexes": True}))


def gate(change: str, dice: Dice) -> Case:
    """Tonight the agent may be worse on the tasks of one kind, which are most of those that passed."""
    sound = _sound(dice)
    kinds = {"unsolvable": (0.1, replace(sound, flake=1)), "touched": (dice.choice([0.7, 0.8]), sound)}
    if change == "none, flaky":
        kinds = flaky(dice, sound) | {"unsolvable": (0.1, replace(sound, flake=1))}
    elif change == "none, many unsolvable":
        kinds = {"unsolvable": (0.3, replace(sound, flake=1))}
    size = _size(dice) if change.startswith("none") else max(10, _size(dice))
    setup = _setup(dice, sound, kinds, size, Profile((refusal(dice),), "times", (2,)))
    worse = {
        "with no fault, seen": replace(sound, flake=1),
        "with no fault, hidden": _hiding(dice, replace(sound, flake=1)),
        "under the fault": _fragile(dice, sound),
    }
    by_kind = setup.agent.by_kind | ({"touched": worse[change]} if change in worse else {})
    return Case(setup, replace(setup, agents={"a": replace(sound, by_kind=by_kind)}))


_MIXES = (unsolvable, flaky, fragile, weak_late, lenient, hidden, unchecked)
_CANDIDATES = ("true fix", "no effect", "harms some tasks")
_CHANGES = (
    "none",
    "none, flaky",
    "none, many unsolvable",
    "with no fault, seen",
    "with no fault, hidden",
    "under the fault",
)

SCENARIOS: dict[str, Callable[[Dice], Case]] = {
    **{
        f"set: {kind}, {mix.__name__.replace('_', ' ')}": partial(levels, kind, mix)
        for kind in ("sweep", "search", "require")
        for mix in _MIXES
    },
    **{
        f"set: task, {mix.__name__}": partial(task_require, mix)
        for mix in (unsolvable, flaky, lenient, hidden)
    },
    "set: cost, 2,000 tasks": cost,
    **{f"set: candidate, {trait}": partial(candidate, trait) for trait in _CANDIDATES},
    "set: reflex, helps": reflex,
    **{f"set: gate, {change}": partial(gate, change) for change in _CHANGES},
}
REAL = ("set: sweep, lenient", "set: gate, with no fault, seen")


def scenario_of(seed: int, *, is_real: bool) -> str:
    names = REAL if is_real else [*SCENARIOS]
    return names[(seed - FIRST_SEED) % len(names)]


def case_of(seed: int, *, is_real: bool) -> Case:
    return SCENARIOS[scenario_of(seed, is_real=is_real)](Dice(seed, is_real=is_real))
