"""Assembles the summary of a run: which sections it has, in what order and how prominent."""

from collections.abc import Iterator
from dataclasses import replace
from typing import get_args

from hardknock_chaos.reports.model import (
    against,
    baselines,
    changes,
    decisions,
    envelopes,
    fixes,
    next_steps,
    problems,
    scan,
    scorecards,
    task_sets,
)
from hardknock_chaos.reports.model.answer import NO_SOUND_ANSWER, answer_of
from hardknock_chaos.reports.model.blocks import Answer, Notice, Paragraph, Rank, Section, Summary
from hardknock_chaos.reports.model.prose import with_code_marked
from hardknock_chaos.reports.wording import headlines
from hardknock_chaos.reports.wording.phrases import SHORT_HASH, money, spending
from hardknock_chaos.reports.wording.text import with_fix
from hardknock_chaos.reports.wording.times import trials_and_time, why_real
from hardknock_chaos.results import Caveat, RunResult, percentage
from hardknock_chaos.studies.counts import usage_of

_BASES = {
    "scripted": "The model was scripted: this tests the agent's code, not a model's judgement.",
    "replayed": "Replies were replayed from a recording: this tests the agent's code, "
    "not what the live model or service would do after a fault, nor its speed.",
    "prefix": "Replies were replayed up to the first fault and live after it: "
    "other ways to reach that fault are untested, and slowdown is not measured.",
}
_STATUSES = {
    "running": "Still running: these are the trials so far.",
    "stopped": "Stopped early: these results are partial.",
    "interrupted": "Interrupted: these results are partial.",
}


def summarise(result: RunResult) -> Summary:
    answer, is_scan = answer_of(result), scan.is_scan(result)
    sections = [section for section in _sections(result, answer) if section.blocks]
    summary = Summary(
        campaign=result.campaign,
        facts=f"{trials_and_time(result)}, seed {result.seed}, run {result.run}",
        status=_STATUSES.get(result.status),
        answer=answer,
        caveats=list(_notices(result, answer)),
        sections=sorted(sections, key=lambda each: get_args(Rank).index(each.rank)),
        scope=[] if is_scan else list(_scope(result)),
        footer=[*_spending(result), *_pins(result)],
        reflex_hint=None if is_scan else fixes.hint(result),
    )
    return with_code_marked(summary, result)


def notice(caveat: Caveat) -> Notice:
    label = NO_SOUND_ANSWER if caveat.unsound else "Note"
    return Notice(with_fix(caveat.text, caveat.fix), label, unsound=caveat.unsound)


def _notices(result: RunResult, answer: Answer) -> Iterator[Notice]:
    details = scan.DETAILS if scan.is_scan(result) else ()
    for caveat in result.caveats:
        said = replace(notice(caveat), is_detail=caveat.code in details)
        if caveat.unsound and answer.headline.startswith(NO_SOUND_ANSWER):
            said = replace(said, label="Reason")
        elif caveat.unsound and answer.outcome == "broke":  # The failure is a sound answer.
            said = replace(said, label="Also in doubt")
        yield said


def _sections(result: RunResult, answer: Answer) -> Iterator[Section]:
    """What got worse, why, and what next; and then the evidence. Each rank keeps this order."""
    found = problems.of_run(result)
    explained = {trial.id for problem in found.leading for trial in problem.trials}
    yield from against.sections(result, explained)
    yield from baselines.sections(result)
    yield from decisions.baseline(result, explained)
    yield from decisions.requirements(result, explained)
    yield from changes.moves(result, explained)
    is_explaining = answer.outcome == "broke" and not scan.is_scan(result)
    title = "Why" if is_explaining else "What went wrong" if found.leading else "What changed"
    yield Section("why", title, "answer", [*found.blocks(), *changes.leading(result)])
    yield next_steps.section(result, found)
    yield from found.sections()
    yield changes.section(result)
    if result.kind == "against":  # Its controls and scorecards are of the ref alone.
        yield task_sets.set_aside(result)
        return
    yield envelopes.unjudged_controls(result)
    if scan.is_scan(result):
        yield from scan.sections(result)
        yield from (replace(each, rank="appendix") for each in _measurements(result))
        yield Section("method", "Method", "appendix", [Paragraph(note) for note in _scope(result)])
    elif result.kind in ("baseline", "replay", "verify"):  # They are not there to measure the agent.
        yield from (it if it.id == "fixes" else replace(it, rank="appendix") for it in _measurements(result))
    else:
        yield from _measurements(result)


def _measurements(result: RunResult) -> Iterator[Section]:
    # A gate's envelopes only serve its requirements.
    rank: Rank = "appendix" if result.gate else "evidence"
    scorecards_lead = _scorecards_lead(result)
    if scorecards_lead:
        yield from scorecards.sections(result, "evidence")
    yield envelopes.in_words(result, rank)
    yield envelopes.interactions(result)
    yield envelopes.counts(result, rank, controls=not scorecards_lead)
    if compares_agents := not scorecards_lead and _has_rivals(result):
        yield from scorecards.sections(result, "evidence")
    yield fixes.tested(result)
    yield task_sets.set_aside(result)
    yield envelopes.spending_by_level(result)
    if not (scorecards_lead or compares_agents):
        yield from scorecards.sections(result, "appendix")
    yield fixes.untested(result)


def _scorecards_lead(result: RunResult) -> bool:
    tasks = len(scorecards.tasks(result))
    return (
        result.kind != "against" and not result.gate and (tasks > 1 or (tasks == 1 and not result.envelopes))
    )


def _has_rivals(result: RunResult) -> bool:
    return len({card.agent for card in result.scorecards}) > 1


def _scope(result: RunResult) -> Iterator[str]:
    methods = {envelope.method for envelope in result.envelopes}
    if "sweep" in methods:
        which = "Without a search it is observed" if "search" in methods else "Observed"
        holding = f"Holding is {percentage(result.target)} success."
        yield f"{holding} {which}, not certified; other levels are untested."
    if "search" in methods:
        yield "A search picks levels as it goes, so these counts are not success rates."
        yield "A search assumes that an agent that holds at one level also holds at the milder ones."
    if result.task_set:
        yield "Each trial draws its task at random: a claim is about the set as a whole, not about each task."
    if result.requirements:
        yield f"A requirement is met by {headlines.standard(result.target, result.confidence)}."
    if result.gate:
        yield f"Each night draws its faults afresh. To repeat this one, add --seed {result.seed}."
    if result.exit_code is None:
        yield "The counts may lack the last trials, because the run has not reported its end."
    bases = {trial.basis for trial in result.trials} | {envelope.basis for envelope in result.envelopes}
    yield from (note for basis, note in _BASES.items() if basis in bases)
    yield from why_real(result.trials)


def _spending(result: RunResult) -> Iterator[Paragraph]:
    """Nothing, if no model was called, or only a scripted one with no price."""
    if any(trial.models and (trial.cost or trial.basis != "scripted") for trial in result.trials):
        usage, known = usage_of(result.trials), sum(trial.cost or 0 for trial in result.trials)
        floor = f" (at least {money(known)})" if known and usage.cost is None else ""
        yield Paragraph(f"In all: {spending(**usage.model_dump())}{floor}")


def _pins(result: RunResult) -> Iterator[Paragraph]:
    pins = result.pins
    parts = [f"{key} {pins[key][:SHORT_HASH]}" for key in ("commit", "tree", "campaign") if pins.get(key)]
    if pins.get("commit") and pins.get("dirty"):
        parts[0] += " with changes"
    parts += [f"{name} {each['version']}" for name, each in pins.get("agents", {}).items() if each["version"]]
    for asked, answered in pins.get("models", {}).items():
        alias = "" if answered in ([], [asked]) else f" as {' and '.join(answered)}"
        parts.append(f"model {asked}{alias}")
    if version := pins.get("versions", {}).get("hardknock_chaos"):
        parts.append(f"hardknock-chaos {version}")
    if parts:
        yield Paragraph(
            f"Pins: {', '.join(parts)}", is_detail=not (result.kind == "run" and _scorecards_lead(result))
        )
