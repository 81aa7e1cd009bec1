"""The sections on what each agent can take: envelopes, their counts, interactions and failed controls."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from hardknock_chaos.common.grouping import grouped
from hardknock_chaos.reports.model import blocks, task_sets
from hardknock_chaos.reports.model.blocks import Paragraph, Rank, Section, Statement, Statements, TableRow
from hardknock_chaos.reports.wording import envelopes as wording
from hardknock_chaos.reports.wording import headlines
from hardknock_chaos.reports.wording.phrases import duration, gravity
from hardknock_chaos.reports.wording.requirements import interaction_text, interactions_yaml
from hardknock_chaos.reports.wording.trials import what_and_why, what_happened, who
from hardknock_chaos.results import Envelope, Point, RunResult, Trial

_LEGEND = "Recovery, and duration against the controls, are at the hardest level that held."


def in_words(result: RunResult, rank: Rank) -> Section:
    standard = headlines.standard(result.target, result.confidence)
    trials = {trial.id: trial for trial in result.trials}
    items: list[Statement] = []
    seen = set()
    for each in _in_order(result):
        agent, (trial, why) = who(result, each), _failure(each, trials)
        heading = "" if (each.profile, agent) in seen else headlines.frontier(each)
        seen.add((each.profile, agent))
        text, case = headlines.headline(each, standard), f"envelope: {agent}: {wording.place(each)}"
        tasks = task_sets.broken(each.broken_tasks, trials, partial(wording.level_text, each))
        said = Statement(wording.outcome(each), each.profile, agent, text, trial, why, heading, case, tasks)
        is_listed = any(task.trial == trial for task in said.first_tasks)
        items.append(replace(said, trial=None, why="") if is_listed else said)
    return Section("envelopes", "Envelopes", rank, [Statements("Profile", items)] if items else [])


def counts(result: RunResult, rank: Rank, *, controls: bool) -> Section:
    content: list[blocks.Block] = []
    if rows := [_counts(result, envelope) for envelope in _in_order(result)]:
        header = ("Profile", "Agent", "Successes by level", "Recovery", "Duration")
        content += [blocks.Table(header, rows), Paragraph(_LEGEND, is_detail=True)]
    tallies = [
        f"{who(result, each)} {wording.tally(each)}"
        + ("" if each.duration_ms is None else f" in {duration(each.duration_ms)}")
        for each in result.controls
        if each.ran
    ]
    if controls and tallies:
        label = "With no faults (duration 1.0x)" if rows else "With no faults"
        content.append(blocks.ItemList(label, tallies))
    return Section("counts", "Counts", rank, content)


def interactions(result: RunResult) -> Section:
    items = []
    for each in result.interactions:
        agent, text = who(result, each), interaction_text(each)
        case = f"interaction: {agent}: {each.profile}"
        items.append(Statement("fail", each.profile, agent, text, each.example, case=case))
    caption = "interactions.yaml has these faults as a profile, ready to go in the campaign."
    snippet = blocks.Snippet(caption, interactions_yaml(result.interactions))
    content: list[blocks.Block] = [Statements("Profile", items), snippet] if items else []
    return Section("interactions", "Faults that fail together", "answer", content)


def failed_controls(result: RunResult, *, has_scorecards: bool) -> Section:
    """With `has_scorecards`, it leaves out the agents whose failure a scorecard has already explained."""
    cards = result.scorecards if has_scorecards else []
    explained = {(card.agent, card.task) for card in cards if card.example and not card.with_faults}
    listed = {each.trial for each in result.task_set.set_aside} if result.task_set else set()
    troubled = [
        trial
        for trial in result.trials
        if trial.purpose == "control" and not (trial.succeeded or trial.cancelled or trial.id in listed)
    ]
    items = []
    for each in result.controls:
        own = [trial for trial in troubled if (trial.agent, trial.subject_task) == (each.agent, each.task)]
        if own and (each.agent, each.task) not in explained:
            trial = min(own, key=lambda trial: not trial.judged)  # A failure says more than an unjudged one.
            items.append(
                Statement(trial.verdict, "no faults", who(result, each), what_happened(trial), trial.id)
            )
    return Section("controls", "Failed controls", "answer", [Statements("Profile", items)] if items else [])


def _in_order(result: RunResult) -> list[Envelope]:
    """Each profile's envelopes stay together, and the profiles with the worst news come first."""
    profiles = grouped(result.envelopes, lambda each: each.profile)
    groups = sorted(profiles.values(), key=lambda own: min(gravity(wording.outcome(each)) for each in own))
    return [envelope for group in groups for envelope in group]


def _counts(result: RunResult, envelope: Envelope) -> TableRow:
    def labelled(point: Point) -> str:
        level = "" if point.level is None else f"{wording.level_text(envelope, point.level)}:"
        return level + wording.tally(point)

    tried = [each for each in envelope.points if envelope.method == "sweep" or each.example]
    fixed = f"({wording.fixed_text(envelope)}) " if envelope.fixed else ""
    levels = fixed + ("  ".join(map(labelled, tried)) or "?")
    times = [each or "-" for each in wording.recovery_and_slowdown(envelope)]
    return TableRow((envelope.profile, who(result, envelope), levels, *times), wording.outcome(envelope))


def _failure(envelope: Envelope, trials: Mapping[str, Trial]) -> tuple[str | None, str]:
    """The trial that best shows why the agent broke, or why that is unknown, and what happened in it."""
    troubled = [point for point in envelope.points if point.fail or point.inconclusive or point.error]
    for point in sorted(troubled, key=lambda point: (point.outcome != "broke", not point.fail)):
        if trial := trials.get(point.example or ""):
            where = "" if point.level is None else f"at {wording.level_text(envelope, point.level)}: "
            return trial.id, where + what_and_why(trial)
    return None, ""
