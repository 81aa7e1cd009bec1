"""The sections on what each agent can take: envelopes, their counts, interactions and unjudged controls."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from hardknock_chaos.common.grouping import grouped
from hardknock_chaos.reports.model import blocks, task_sets
from hardknock_chaos.reports.model.blocks import Paragraph, Rank, Section, Statement, Statements, TableRow
from hardknock_chaos.reports.wording import envelopes as wording
from hardknock_chaos.reports.wording import headlines, spending
from hardknock_chaos.reports.wording.phrases import duration, gravity
from hardknock_chaos.reports.wording.requirements import interaction_text, interactions_yaml
from hardknock_chaos.reports.wording.trials import what_and_why, what_happened, who
from hardknock_chaos.results import Envelope, Point, RunResult, Trial

_LEGEND = "Recovery, and {} against the controls, are at the hardest level that held."
_LEGEND_OF_LEVELS = "Each figure is of a level's successful trials, against the controls'."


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
        said = Statement(
            wording.shown_outcome(each), each.profile, agent, text, trial, why, heading, case, tasks
        )
        is_listed = any(task.trial == trial for task in said.first_tasks)
        items.append(replace(said, trial=None, why="") if is_listed else said)
    return Section("envelopes", "What it can take", rank, [Statements("Profile", items)] if items else [])


def counts(result: RunResult, rank: Rank, *, controls: bool) -> Section:
    content: list[blocks.Block] = []
    spent = _measures(result)
    if rows := [_counts(result, envelope, spent) for envelope in _in_order(result)]:
        header = ("Profile", "Agent", "Successes by level", "Recovery", "Duration", *spent)
        legend = _LEGEND.format(" and ".join(["duration", *map(str.lower, spent)]))
        content += [blocks.Table(header, rows), Paragraph(legend, is_detail=True)]
    tallies = [
        f"{who(result, each)} {wording.tally(each)}"
        + ("" if each.duration_ms is None else f" in {duration(each.duration_ms)}")
        + (f" ({', '.join(used)})" if (used := spending.per_trial(each)) else "")
        for each in result.controls
        if each.ran
    ]
    if controls and tallies:
        label = "With no faults (duration 1.0x)" if rows else "With no faults"
        content.append(blocks.ItemList(label, tallies))
    return Section("counts", "Counts", rank, content)


def spending_by_level(result: RunResult) -> Section:
    """What each level costs over the controls, in a run that called a model."""
    spent, rows = _measures(result), []
    for envelope in _in_order(result) if spent else ():
        for point in (each for each in envelope.points if each.successes):
            level = "-" if point.level is None else wording.level_text(envelope, point.level)
            ratios = [wording.slowdown(point), *spending.over_the_controls(point)[: len(spent)]]
            cells = (wording.place(envelope), who(result, envelope), level, *(it or "-" for it in ratios))
            rows.append(TableRow(cells, wording.level_outcome(point)))
    table = blocks.Table(("Profile", "Agent", "Level", "Duration", *spent), rows)
    content: list[blocks.Block] = [table, Paragraph(_LEGEND_OF_LEVELS, is_detail=True)] if rows else []
    return Section("spending", "What each level costs", "appendix", content)


def _measures(result: RunResult) -> tuple[str, ...]:
    """The headings of the columns on spending that the run can fill."""
    points = [point for envelope in result.envelopes for point in envelope.points]
    if any(point.cost_ratio is not None for point in points):
        return "Calls", "Cost"
    return ("Calls",) if any(point.calls_ratio is not None for point in points) else ()


def interactions(result: RunResult) -> Section:
    items = []
    for each in result.interactions:
        agent, text = who(result, each), interaction_text(each)
        case = f"interaction: {agent}: {each.profile}"
        items.append(Statement("fail", each.profile, agent, text, each.example, case=case))
    caption = "interactions.yaml has these faults as a profile, ready to go in the campaign."
    snippet = blocks.Snippet(caption, interactions_yaml(result.interactions))
    content: list[blocks.Block] = [Statements("Profile", items), snippet] if items else []
    return Section("interactions", "Faults that fail together", "evidence", content)


def unjudged_controls(result: RunResult) -> Section:
    """One for each agent and task. Those that failed are among the problems."""
    listed = {each.trial for each in result.task_set.set_aside} if result.task_set else set()
    controls = (each for each in result.trials if each.purpose == "control" and each.id not in listed)
    unjudged = [each for each in controls if not (each.judged or each.cancelled)]
    items = []
    for each in result.controls:
        for trial in [it for it in unjudged if (it.agent, it.subject_task) == (each.agent, each.task)][:1]:
            items.append(
                Statement(trial.verdict, "no faults", who(result, each), what_happened(trial), trial.id)
            )
    content = [Statements("Profile", items)] if items else []
    return Section("controls", "Not judged, with no fault", "evidence", content)


def _in_order(result: RunResult) -> list[Envelope]:
    """Each profile's envelopes stay together, and the profiles with the worst news come first."""
    profiles = grouped(result.envelopes, lambda each: each.profile)
    groups = sorted(profiles.values(), key=lambda own: min(gravity(wording.outcome(each)) for each in own))
    return [envelope for group in groups for envelope in group]


def _counts(result: RunResult, envelope: Envelope, spent: tuple[str, ...]) -> TableRow:
    def labelled(point: Point) -> str:
        level = "" if point.level is None else f"{wording.level_text(envelope, point.level)}:"
        return level + wording.tally(point)

    tried = [each for each in envelope.points if envelope.method == "sweep" or each.example]
    fixed = f"({wording.fixed_text(envelope)}) " if envelope.fixed else ""
    levels = fixed + ("  ".join(map(labelled, tried)) or "?")
    hardest = wording.hardest_held(envelope)
    ratios = spending.over_the_controls(hardest) if hardest else ("", "")
    times = [each or "-" for each in (*wording.recovery_and_slowdown(envelope), *ratios[: len(spent)])]
    return TableRow(
        (envelope.profile, who(result, envelope), levels, *times), wording.shown_outcome(envelope)
    )


def _failure(envelope: Envelope, trials: Mapping[str, Trial]) -> tuple[str | None, str]:
    """The trial that best shows why the agent broke, or why that is unknown, and what happened in it."""
    troubled = [point for point in envelope.points if point.fail or point.inconclusive or point.error]
    for point in sorted(troubled, key=lambda point: (point.outcome != "broke", not point.fail)):
        if trial := trials.get(point.example or ""):
            where = "" if point.level is None else f"at {wording.level_text(envelope, point.level)}: "
            # Beneath "holds", the bare reason would seem to be said of every trial.
            aside = "one trial could not be judged: " if point.judged and not trial.judged else ""
            return trial.id, where + aside + what_and_why(trial)
    return None, ""
