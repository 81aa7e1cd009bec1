"""The decision that a report opens with, the finding that leads to it, and the few lines that support it."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace

from hardknock_chaos.analysis.problems import as_it_is, problems, usual_failures
from hardknock_chaos.common.grouping import grouped
from hardknock_chaos.common.units import a_few_of, counted
from hardknock_chaos.errors import ExitCode
from hardknock_chaos.reports.model import against, baselines, fixes, ranking, replays, scan
from hardknock_chaos.reports.model.blocks import Answer, Paragraph
from hardknock_chaos.reports.wording import envelopes, gate, task_sets
from hardknock_chaos.reports.wording.phrases import gravity
from hardknock_chaos.reports.wording.requirements import share_of
from hardknock_chaos.reports.wording.sensitivity import could_have_missed
from hardknock_chaos.reports.wording.trials import who
from hardknock_chaos.results import RunResult
from hardknock_chaos.results.base import ON_A_RECORDING, RECORDED

NO_SOUND_ANSWER = "No sound answer"
_SHIPPING = {
    "broke": "Do not ship.",
    "unknown": "Cannot tell whether to ship.",
    "held": "Nothing here blocks shipping.",
}
_MEASURED = "Measured only: nothing was required."
_RECORD = {"broke": "broke under", "unknown": "is undecided under", "held": "held under"}


def answer_of(result: RunResult) -> Answer:
    """A failure goes before a doubt, and a doubt before a pass. Whichever comes second is said next."""
    kinds = (replays.answer, baselines.answer, fixes.answer, _release, _scan)
    found = next(filter(None, (of_kind(result) for of_kind in kinds)), None) or _measurement(result)
    answer = _with_doubt(result, found)
    support = [*answer.support, *_records(result)]
    if result.exit_code is not None:
        is_a_result = result.exit_code == ExitCode.OK and found.decision == _MEASURED
        why = ": nothing was required, so failures are results" if is_a_result else ""
        support.append(Paragraph(f"Exit code {result.exit_code}{why}.", is_detail=True))
    return replace(answer, headline=" ".join([answer.headline, *task_sets.of_run(result)]), support=support)


def _release(result: RunResult) -> Answer | None:
    """What `--against`, the gate or the requirements found. None if the run had none of them."""
    if verdict := against.verdict(result):
        outcome, decision, headline = verdict
        return Answer(outcome, decision, headline)
    support: list[str] = []
    if result.gate:
        outcome, headline = gate.gate_verdict(result.gate, result.requirements)
        support += [could_have_missed(result.gate)] if outcome == "held" else gate.common_cause(result.gate)
    elif result.requirements:
        words = {"missed": "broke", "undecided": "unknown", "met": "held"}
        word = next(word for word in words if share_of(result.requirements, word))
        outcome, headline = words[word], _on_its_basis(result, share_of(result.requirements, word) or "")
        if failing := _fails_with_no_fault(result):
            support.append(f"Look at this before any one fault: {failing}.")
    else:
        return None
    decision = _SHIPPING[outcome]
    if outcome == "broke" and (agents := _to_hold_back(result)):
        decision = f"Do not ship {a_few_of(agents)}."
    if outcome == "held" and not result.gate and _has_alarming_failures(result):
        decision = "Read the failures below before you ship."
    if outcome == "held" and (broken := _broken_profiles(result)):
        outcome = "mapped"
        support.insert(0, f"But it broke beyond what is required, under {a_few_of(broken)}.")
    elif outcome == "held" and _has_bad_news(result):
        outcome = "mapped"
        support[:0] = [] if result.gate else [f"But {each}." for each in _failures(result)]
    if rivals := ranking.answer(result):
        support.insert(0, " ".join([rivals.decision, rivals.headline, *map(str, rivals.support)]))
    return Answer(outcome, decision, headline, [Paragraph(each) for each in support])


def _to_hold_back(result: RunResult) -> list[str]:
    """The agents that failed, unless all did."""
    screened = result.gate.conditions if result.gate else []
    outcomes: list[tuple[str, str]] = [(each.condition.agent, each.outcome) for each in screened]
    outcomes += [(each.agent, each.outcome) for each in result.requirements]
    failed = dict.fromkeys(agent for agent, outcome in outcomes if outcome in ("regressed", "missed"))
    is_sure = not any(outcome in ("unknown", "undecided") for _, outcome in outcomes)
    return list(failed) if is_sure and len(failed) < len(dict(outcomes)) else []


def _has_bad_news(result: RunResult) -> bool:
    """Whether the first screen shows failures that decide nothing, beside which green would say too much."""
    return any(map(gate.is_worrying, result.gate.conditions)) if result.gate else bool(problems(result))


def _has_alarming_failures(result: RunResult) -> bool:
    """Whether the agent did worse than stop under a fault: it failed with none, or did harm."""
    return any(each.harm != "failure" or not each.has_fault for each in problems(result))


def _broken_profiles(result: RunResult) -> list[str]:
    broken = [each.profile for each in result.envelopes if envelopes.outcome(each) == "broke"]
    return list(dict.fromkeys([*broken, *(each.profile for each in result.interactions)]))


def _scan(result: RunResult) -> Answer | None:
    if not scan.is_scan(result):
        return None
    outcome, headline, doubt = scan.verdict(result)
    decision = {"broke": "The agent needs fixing.", "held": _MEASURED}.get(outcome, _SHIPPING["unknown"])
    headline = f"{headline.removesuffix('.')}, {ON_A_RECORDING}." if outcome == "held" else headline
    return Answer(outcome, decision, headline, [Paragraph(doubt)] if doubt else [])


def _measurement(result: RunResult) -> Answer:
    found = _on_its_basis(result, _map(result))
    if rivals := ranking.answer(result):
        measured = Paragraph(f"{_MEASURED} {found}" if result.envelopes else _MEASURED)
        return replace(rivals, support=[*rivals.support, measured])
    return Answer("mapped", _MEASURED, found)


def _on_its_basis(result: RunResult, headline: str) -> str:
    bases = {each.basis for each in result.envelopes} | {each.basis for each in result.requirements}
    return f"{headline.removesuffix('.')}, {ON_A_RECORDING}." if bases.intersection(RECORDED) else headline


def _with_doubt(result: RunResult, answer: Answer) -> Answer:
    """A failure that was shown stands, whatever else was left undecided. Nothing else does."""
    is_sound = result.exit_code == ExitCode.OK and not any(each.unsound for each in result.caveats)
    if result.exit_code == ExitCode.HARNESS:
        doubt = f"{NO_SOUND_ANSWER}: the harness had trouble."
    elif result.exit_code is None or result.status == "interrupted":
        doubt = f"{NO_SOUND_ANSWER}: the run has not finished."
    elif answer.outcome == "broke" or is_sound:
        return answer
    elif answer.outcome == "unknown" and (result.kind not in ("run", "gate") or scan.is_scan(result)):
        return answer  # Its own headline says so.
    else:
        is_unfit = any(each.code == "controls_failed" for each in result.caveats)
        failing = _fails_with_no_fault(result) if is_unfit else ""
        doubt = f"{NO_SOUND_ANSWER}{failing and f': {failing}'}."
    if answer.outcome == "broke":
        return replace(answer, support=[Paragraph(doubt), *answer.support])
    is_empty = answer.outcome == "mapped" and _is_measurement(result)  # Counts of a part would mislead.
    support = [] if is_empty else [Paragraph(answer.headline), *answer.support]
    decisions = {"baseline": answer.decision, "verify": fixes.CANNOT_TELL, "replay": "Cannot tell."}
    return Answer("unknown", decisions.get(result.kind, _SHIPPING["unknown"]), doubt, support)


def _is_measurement(result: RunResult) -> bool:
    return result.kind == "run" and not (result.gate or result.requirements)


def _fails_with_no_fault(result: RunResult) -> str:
    """A clause that names the agents that usually do. Empty if there is none."""
    agents = list(dict.fromkeys(each.agent for each in usual_failures(result)))
    names = a_few_of(agents) if len({each.agent for each in result.trials}) > 1 else "the agent"
    return f"{names} {'fail' if agents[1:] else 'fails'} even with no fault" if agents else ""


def _map(result: RunResult) -> str:
    """The headline of a run that only measures."""
    found: defaultdict[str, set[str]] = defaultdict(set)
    for envelope in result.envelopes:
        found[envelopes.outcome(envelope)].add(envelope.profile)
    profiles = counted(len({envelope.profile for envelope in result.envelopes}), "profile")
    if found["broke"]:
        return f"Breaking points found in {len(found['broke'])} of {profiles}."
    if result.interactions:
        return "Some faults fail together."
    if found["unknown"]:
        doubts = [f"{len(found['unknown'])} of {profiles} undecided", *_failures(result)]
        return f"No breaking point found, but {' and '.join(doubts)}."
    if found["held"]:
        unjudged = sum(point.inconclusive + point.error for each in result.envelopes for point in each.points)
        doubts = list(_failures(result))
        if unjudged:
            doubts.append(f"{counted(unjudged, 'trial')} could not be judged")
        but = f", but {' and '.join(doubts)}" if doubts else ""
        return f"No breaking point found in {profiles}{but}."
    cards = result.scorecards
    if trials := sum(card.judged + card.unjudged for card in cards):
        return f"{sum(card.accepted for card in cards)} of {counted(trials, 'trial')} accepted."
    return "No envelope or scorecard was measured."


def _failures(result: RunResult) -> Iterator[str]:
    """A clause that counts them, if there were any. An agent can hold although it fails now and then."""
    own = as_it_is(result)
    if failed := sum(each.verdict == "fail" for each in own):
        yield f"{failed:,} of {counted(len(own), 'trial')} failed"


def _records(result: RunResult) -> Iterator[Paragraph]:
    """For each agent, under how many profiles it broke and held. A profile's worst envelope counts."""
    for agent, own in grouped(result.envelopes, lambda each: who(result, each)).items():
        profiles = grouped(own, lambda each: each.profile).values()
        counts = Counter[str](min(map(envelopes.outcome, each), key=gravity) for each in profiles)
        first, *others = (f"{said} {counts[outcome]}" for outcome, said in _RECORD.items() if counts[outcome])
        record = ", ".join([f"{first} of {counted(len(profiles), 'profile')}", *others])
        yield Paragraph(f"{agent} {record}.", is_detail=True)
