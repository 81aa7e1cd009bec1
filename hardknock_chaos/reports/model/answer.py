"""A report's headline, and the few lines that support it."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from hardknock_chaos.common.grouping import grouped
from hardknock_chaos.common.units import counted
from hardknock_chaos.errors import ExitCode
from hardknock_chaos.reports.model import against, scan
from hardknock_chaos.reports.model.blocks import Answer, Paragraph
from hardknock_chaos.reports.wording import envelopes, task_sets
from hardknock_chaos.reports.wording.gate import gate_verdict
from hardknock_chaos.reports.wording.phrases import gravity
from hardknock_chaos.reports.wording.requirements import share_of
from hardknock_chaos.reports.wording.trials import who
from hardknock_chaos.results import RunResult
from hardknock_chaos.results.base import ON_A_RECORDING, RECORDED

_RECORD = {"broke": "broke under", "unknown": "is undecided under", "held": "held under"}


def answer_of(result: RunResult) -> Answer:
    """A failure goes before a doubt, and a doubt before a pass. Whichever comes second is said next."""
    if scan.leads_with_problems(result):
        return _of_a_scan(result)
    outcome, headline = _decision(result) or ("mapped", _map(result))
    bases = {each.basis for each in result.envelopes} | {each.basis for each in result.requirements}
    if not result.gate and bases.intersection(RECORDED):
        headline = f"{headline.removesuffix('.')}, {ON_A_RECORDING}."  # The gate's own headline says so.
    support = []
    if (doubt := _why_unsound(result, outcome)) and outcome == "broke":
        support.append(Paragraph(doubt))
    elif doubt:
        if outcome != "mapped":
            support.append(Paragraph(headline))
        outcome, headline = "unknown", doubt
    support += _records(result)
    if result.exit_code is not None:
        why = ": nothing was required, so failures are results" if outcome == "mapped" else ""
        support.append(Paragraph(f"Exit code {result.exit_code}{why}.", is_detail=True))
    return Answer(outcome, " ".join([headline, *task_sets.of_run(result)]), support)


def _of_a_scan(result: RunResult) -> Answer:
    outcome, headline, doubt = scan.verdict(result)
    if outcome == "held":
        headline = f"{headline.removesuffix('.')}, {ON_A_RECORDING}."
    unsound = _why_unsound(result, outcome)
    if unsound and outcome == "held":
        outcome, headline, doubt = "unknown", unsound, " ".join(filter(None, [headline, doubt]))
    elif unsound and (outcome == "broke" or result.exit_code != ExitCode.NO_SOUND_ANSWER):
        doubt = " ".join(filter(None, [unsound, doubt]))
    support = [Paragraph(doubt)] if doubt else []
    if result.exit_code is not None:
        why = ": nothing was required, so problems are results" if result.exit_code == ExitCode.OK else ""
        support.append(Paragraph(f"Exit code {result.exit_code}{why}.", is_detail=True))
    return Answer(outcome, headline, support)


def _decision(result: RunResult) -> tuple[str, str] | None:
    """What `--against`, the gate or the requirements found. None if the run had none of them."""
    if verdict := against.verdict(result):
        return verdict
    if result.gate:
        return gate_verdict(result.gate, result.requirements)
    for word, outcome in (("missed", "broke"), ("undecided", "unknown"), ("met", "held")):
        if share := share_of(result.requirements, word):
            return outcome, share
    return None


def _why_unsound(result: RunResult, outcome: str) -> str | None:
    if result.exit_code == ExitCode.HARNESS:
        return "No sound answer: the harness had trouble."
    if result.exit_code is None or result.status == "interrupted":
        return "No sound answer: the run has not finished."
    if outcome == "broke":  # A failure that was shown stands, whatever else was left undecided.
        return None
    if outcome == "unknown" and result.kind == "against":  # Its own headline says so.
        return None
    is_sound = result.exit_code == ExitCode.OK and not any(each.unsound for each in result.caveats)
    return None if is_sound else "No sound answer."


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
        return f"No breaking point found, but {len(found['unknown'])} of {profiles} undecided."
    if found["held"]:
        return f"No breaking point found in {profiles}."
    cards = result.scorecards
    if trials := sum(card.judged + card.unjudged for card in cards):
        return f"{sum(card.accepted for card in cards)} of {counted(trials, 'trial')} accepted."
    return "No envelope or scorecard was measured."


def _records(result: RunResult) -> Iterator[Paragraph]:
    """For each agent, under how many profiles it broke and held. A profile's worst envelope counts."""
    for agent, own in grouped(result.envelopes, lambda each: who(result, each)).items():
        profiles = grouped(own, lambda each: each.profile).values()
        counts = Counter[str](min(map(envelopes.outcome, each), key=gravity) for each in profiles)
        first, *others = (f"{said} {counts[outcome]}" for outcome, said in _RECORD.items() if counts[outcome])
        record = ", ".join([f"{first} of {counted(len(profiles), 'profile')}", *others])
        yield Paragraph(f"{agent} {record}.", is_detail=True)
