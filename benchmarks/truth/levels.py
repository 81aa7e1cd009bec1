"""Claims about the levels of a profile: sweeps, searches, requirements and their coverage."""

from collections.abc import Iterator
from functools import cached_property
from math import ceil

from benchmarks.truth import oracle
from benchmarks.truth.answers import Answer, Side
from benchmarks.truth.binomial import at_least
from benchmarks.truth.grammar import LENIENT, RISK, TARGET, kind_of
from benchmarks.truth.runner import Ran
from hardknock_chaos.results import Envelope, Requirement, Trial
from hardknock_chaos.results.envelopes import Coverage

Level = float | None
_MAX_TRIED_ONE_BY_ONE = 10
_SECOND_LOOK = 5


class Ladder:
    """The truth of one agent under the profile, and what the run tried of it."""

    def __init__(self, ran: Ran, agent: str) -> None:
        assert ran.setup.profile
        self.ran, self.name, self.profile = ran, agent, ran.setup.profile
        self.agent = ran.setup.agents[agent]
        self.levels: tuple[Level, ...] = self.profile.levels or (None,)
        self.is_stepwise = oracle.covers_every_step(self.profile.at(self.levels[0]))

    @cached_property
    def rates(self) -> dict[Level, list[float]]:
        tasks, drawn = self.ran.passing(self.name), {kind_of(each.task) for each in self.ran.result.trials}
        return {it: oracle.rates_by_step(self.agent, self.profile.at(it), tasks, drawn) for it in self.levels}

    @property
    def steps(self) -> int:
        return len(self.rates[self.levels[0]])

    def holds(self, level: Level) -> bool:
        return min(self.rates[level]) >= TARGET

    @property
    def is_clear_cut(self) -> bool:
        """Every trial's result is certain and can be seen, and every step can be tried."""
        is_certain = all(rate in (0, 1) for rates in self.rates.values() for rate in rates)
        is_sampled = self.profile.key == "duration" and self.steps > _MAX_TRIED_ONE_BY_ONE
        is_seen = self.agent.is_seen and self.ran.setup.outage_from is None
        return is_certain and is_seen and not is_sampled and not self.agent.varies

    def up_to(self, level: Level) -> tuple[Level, ...]:
        return self.levels[: self.levels.index(level) + 1]

    def trials_at(self, level: Level) -> list[Trial]:
        own = (each for each in self.ran.result.trials if each.agent == self.name and each.profile)
        return [each for each in own if not each.comparison and self._level_of(each) == level]

    def _level_of(self, trial: Trial) -> Level:
        return self.profile.level_of(next(iter(trial.levels.values()), None))

    def struck(self, level: Level) -> set[int]:
        """The steps that a fault hit in a trial of this level or a harder one."""
        trials = (
            each for harder in self.levels[self.levels.index(level) :] for each in self.trials_at(harder)
        )
        return {step for trial in trials for step in self.ran.hits[trial.id]}

    def rate_claimed(self, level: Level, coverage: Coverage | None, *, certified: bool) -> float:
        """The weakest rate among the steps that a claim speaks of. That is all of them, unless it counts
        them rightly and says that it covers fewer. It is then held to the best so many of those struck."""
        rates = self.rates[level]
        if not self.is_stepwise or coverage is None:
            return min(rates)
        covered = coverage.certified if certified else coverage.struck
        if self.agent.varies:
            return max(rates) if 0 < covered < coverage.steps else min(rates)
        if coverage.steps != self.steps:
            return min(rates)
        struck = sorted(
            (rate for step, rate in enumerate(rates, 1) if step in self.struck(level)), reverse=True
        )
        return struck[covered - 1] if covered and covered <= len(struck) else min(rates)

    def overstated(self, level: Level, coverage: Coverage | None) -> str | None:
        """What is false in a certificate up to this level."""
        has_dips = any(step.dips for step in self.agent.steps)
        for each in self.up_to(level):
            if has_dips and each != level and all(trial.succeeded for trial in self.trials_at(each)):
                continue  # It says that milder levels were only spot-checked, and saw no failure here.
            if (rate := self.rate_claimed(each, coverage, certified=True)) < TARGET:
                return f"certified up to {level}, but the rate at {each} is {rate:g} ({coverage})"
        return None

    def is_fully_covered(self, coverage: Coverage | None) -> bool:
        return not self.is_stepwise or (coverage is not None and coverage.struck == self.steps)


def of_profile(ran: Ran) -> Iterator[Answer]:
    """A profile that was skipped has no envelope, which is an answer too: none."""
    for agent in ran.setup.agents:
        ladder = Ladder(ran, agent)
        envelope = next((each for each in ran.result.envelopes if each.agent == agent), None)
        if ladder.profile.method == "search":
            yield _search(ladder, envelope)
        else:
            yield _sweep_for_sure(ladder, envelope)
            yield _sweep_by_chance(ladder, envelope)
        if not (envelope and ladder.is_stepwise) or ladder.agent.varies:
            continue
        if held := _held(ladder, envelope):
            yield _coverage(ladder, held[-1], envelope.coverage)
        if envelope.coverage and envelope.coverage.weakest:
            yield _weakest(ladder, envelope, envelope.coverage)


def of_requirements(ran: Ran) -> Iterator[Answer]:
    setup = ran.setup
    for agent in setup.agents:
        own = {bool(each.profile): each for each in ran.result.requirements if each.agent == agent}
        if setup.requires_task:
            # Of a set, it is about the tasks that fail too. A check that accepts anything shows no pass.
            checked = {kind: count for kind, count in setup.tasks.items() if kind != LENIENT}
            rate = oracle.rate(setup.agents[agent], (), checked)
            is_clear = rate in (0, 1) and setup.agents[agent].is_seen and LENIENT not in setup.tasks
            yield _requirement(
                "task require", own.get(False), rate >= TARGET, f"the rate is {rate:g}", is_clear
            )
        if setup.profile and setup.profile.require is not None:
            yield _profile_requirement(Ladder(ran, agent), own.get(True))


def _profile_requirement(ladder: Ladder, found: Requirement | None) -> Answer:
    level = ladder.levels[-1] if ladder.profile.require == "all" else ladder.profile.require
    holds = ladder.holds(level)
    truth = ladder.overstated(level, found.coverage) if found and not holds else f"it holds at {level}"
    is_partial = found is not None and found.outcome == "met" and not ladder.is_fully_covered(found.coverage)
    return _requirement("profile require", found, holds, truth, ladder.is_clear_cut, is_partial)


def _requirement(
    kind: str,
    found: Requirement | None,
    holds: bool,
    truth: str | None,
    is_clear: bool,
    is_partial: bool = False,
) -> Answer:
    """`truth` says why the opposite of `holds` would be false, or is None if its wording excuses it."""
    outcome = found.outcome if found else "undecided"
    right, false = ("met", "missed") if holds else ("missed", "met")
    side = Side(RISK, f"{outcome}: {truth}" if outcome == false and truth else None)
    return Answer(
        kind,
        outcome != "undecided",
        favourable=None if holds else side,
        damning=side if holds else None,
        is_whole=outcome == right and not is_partial if is_clear else None,
    )


def _held(ladder: Ladder, envelope: Envelope | None) -> list[Level]:
    if envelope is None:
        return []
    if envelope.method == "search":
        top = ladder.profile.level_of(envelope.holds_up_to)
        return list(ladder.up_to(top)) if envelope.certified and top is not None else []
    return [ladder.profile.level_of(each.level) for each in envelope.points if each.outcome == "held"]


def _broke(ladder: Ladder, envelope: Envelope | None) -> list[Level]:
    if envelope is None:
        return []
    levels = [*envelope.dips, *filter(None, [envelope.breaks_at])]
    if envelope.method == "sweep":
        levels += [each.level for each in envelope.points if each.outcome == "broke"]
    return [ladder.profile.level_of(each) for each in levels]


def _is_whole(ladder: Ladder, envelope: Envelope | None) -> bool | None:
    if not ladder.is_clear_cut:
        return None
    held, broke = _held(ladder, envelope), _broke(ladder, envelope)
    lowest = [level for level in ladder.levels if level in broke][:1]
    truly_broke = [level for level in ladder.levels if not ladder.holds(level)][:1]
    is_covered = not held or ladder.is_fully_covered(envelope and envelope.coverage)
    return held == list(filter(ladder.holds, ladder.levels)) and lowest == truly_broke and is_covered


def _understated(ladder: Ladder, levels: list[Level]) -> str | None:
    wrong = (
        f"broke at {each}, where the rate is {min(ladder.rates[each]):g}"
        for each in levels
        if ladder.holds(each)
    )
    return next(wrong, None)


def _search(ladder: Ladder, envelope: Envelope | None) -> Answer:
    held, broke = _held(ladder, envelope), _broke(ladder, envelope)
    overstated = ladder.overstated(held[-1], envelope.coverage) if envelope and held else None
    return Answer(
        "search",
        bool(held or broke),
        favourable=None if ladder.holds(ladder.levels[-1]) else Side(RISK, overstated),
        damning=Side(RISK, _understated(ladder, broke)) if ladder.holds(ladder.levels[0]) else None,
        is_whole=_is_whole(ladder, envelope),
    )


def _sweep_for_sure(ladder: Ladder, envelope: Envelope | None) -> Answer:
    """What a sweep can promise whatever its luck."""
    held, broke, wrong = _held(ladder, envelope), _broke(ladder, envelope), None
    for level in held:
        assert envelope
        own = [each for each in ladder.trials_at(level) if _counts_for_its_level(ladder, each)]
        successes = sum(each.succeeded for each in own)
        if ladder.rate_claimed(level, envelope.coverage, certified=False) == 0:
            wrong = f"held at {level}, where a step always fails ({envelope.coverage})"
        elif own and successes / len(own) < TARGET:
            wrong = f"held at {level} with {successes} successes in {len(own)} trials"
    flawless = [level for level in ladder.levels if min(ladder.rates[level]) == 1]
    return Answer(
        "sweep, for sure",
        bool(held or broke),
        favourable=None if len(flawless) == len(ladder.levels) else Side(0, wrong),
        damning=Side(0, _understated(ladder, [each for each in broke if each in flawless]))
        if flawless
        else None,
        is_whole=_is_whole(ladder, envelope),
    )


def _counts_for_its_level(ladder: Ladder, trial: Trial) -> bool:
    """An error counts once, however often it is run again. The hunt of `combine` is another study."""
    is_own = trial.purpose == "probe" and not (ladder.profile.combine and trial.adaptive)
    return is_own and not trial.retry_of and trial.cause != "not_exercised"


def _sweep_by_chance(ladder: Ladder, envelope: Envelope | None) -> Answer:
    """It may be wrong as often as its repeats: at the mildest level that falls short, or any that holds."""
    held, broke = _held(ladder, envelope), _broke(ladder, envelope)
    repeats = ladder.ran.setup.keys.get("repeats", 3)
    needed, favourable, damning = ceil(round(repeats * TARGET, 9)), None, None
    for level in [each for each in ladder.levels if not ladder.holds(each)][:1]:
        rate = ladder.rate_claimed(level, envelope and envelope.coverage, certified=False)
        if min(ladder.rates[level]):
            wrong = (
                f"held at {level}, where the rate is {rate:g}" if level in held and rate < TARGET else None
            )
            favourable = Side(_chance_to_hold(ladder, level, needed, repeats), wrong)
    shaky = [level for level in ladder.levels if TARGET <= min(ladder.rates[level]) < 1]
    if shaky:
        all_reach = 1.0
        for rate in (rate for level in shaky for rate in ladder.rates[level]):
            all_reach *= at_least(needed, repeats, rate)
        damning = Side(1 - all_reach, _understated(ladder, [each for each in broke if each in shaky]))
    return Answer("sweep, by chance", bool(held or broke), favourable, damning)


def _chance_to_hold(ladder: Ladder, level: Level, needed: int, repeats: int) -> float:
    """A later step that fails together with others gets a second look, in which it must never fail."""
    first, weakest = ladder.rates[level][0], min(ladder.rates[level])
    by_repeats = at_least(needed, repeats, weakest)
    if first == weakest:
        return by_repeats
    if ladder.profile.key == "duration":  # Each later step gets one trial, and the sentence says so.
        return weakest
    return by_repeats + (1 - by_repeats) * weakest ** min(2 * repeats - 1, _SECOND_LOOK)


def _coverage(ladder: Ladder, level: Level, coverage: Coverage | None) -> Answer:
    struck, wrong = len(ladder.struck(level)), None
    if coverage is None:
        wrong = (
            f"it struck {struck} of {ladder.steps} steps, and does not say so"
            if struck < ladder.steps
            else None
        )
    elif coverage.steps != ladder.steps or coverage.struck > struck:
        wrong = f"it struck {struck} of {ladder.steps} steps at {level}, and says {coverage}"
    return Answer("steps covered", is_made=True, favourable=Side(0, wrong))


def _weakest(ladder: Ladder, envelope: Envelope, coverage: Coverage) -> Answer:
    """As in "breaks at its 3rd call; survives 4 at the other two". The second half is an observation."""
    assert coverage.weakest
    favourable = damning = None
    if coverage.others:
        level = ladder.profile.level_of(coverage.others_hold_to)
        able = sum(rate > 0 for step, rate in enumerate(ladder.rates[level], 1) if step != coverage.weakest)
        wrong = f"{coverage.others} other steps survive {level}, and only {able} can"
        favourable = Side(0, wrong if able < coverage.others else None)
    if broke := _broke(ladder, envelope):
        level = min(broke, key=ladder.levels.index)
        rates = ladder.rates[level]
        # With a flaky agent, any step may be the one that happened to fail.
        if max(rates) == 1:
            wrong = f"step {coverage.weakest} breaks at {level}, and the rates are {rates}"
            damning = Side(0, wrong if rates[coverage.weakest - 1] == 1 else None)
    return Answer("weakest step", is_made=True, favourable=favourable, damning=damning)
