"""The sections that decide the exit code: the gate's conditions, and the requirements."""

from collections.abc import Sequence

from hardknock_chaos.reports.model import task_sets
from hardknock_chaos.reports.model.blocks import Block, ItemList, Paragraph, Section, Statement, Statements
from hardknock_chaos.reports.wording import gate
from hardknock_chaos.reports.wording.phrases import gravity
from hardknock_chaos.reports.wording.requirements import requirement_text
from hardknock_chaos.reports.wording.task_sets import tried
from hardknock_chaos.reports.wording.trials import what_happened, who
from hardknock_chaos.results import Requirement, RunResult
from hardknock_chaos.results.gate import Screened

_NO_CHANGE = Paragraph("No pin has changed.")


def baseline(result: RunResult) -> Section:
    blocks: list[Block] = []
    if result.gate:
        blocks += _conditions(result, list(filter(gate.is_remarkable, result.gate.conditions)))
        changes = [gate.gate_change_text(each) for each in result.gate.changed_pins]
        blocks.append(ItemList("Changed since the baseline", changes) if changes else _NO_CHANGE)
    return Section("baseline", "Against the baseline", "answer", blocks, decides=True)


def steady_conditions(result: RunResult) -> Section:
    steady = [each for each in result.gate.conditions if not gate.is_remarkable(each)] if result.gate else []
    return Section("baseline", "Steady conditions", "appendix", _conditions(result, steady), decides=True)


def requirements(result: RunResult) -> Section:
    items = [_requirement(result, each) for each in result.requirements]
    items.sort(key=lambda each: gravity(each.outcome))
    blocks = [Statements("Profile", items)] if items else []
    return Section("requirements", "Requirements", "answer", blocks, decides=True)


def _conditions(result: RunResult, conditions: Sequence[Screened]) -> list[Statements]:
    trials = {trial.id: trial for trial in result.trials}
    items = []
    for each in sorted(conditions, key=lambda each: gravity(each.outcome)):
        name = gate.condition_text(each.condition)
        text = "; ".join([gate.screened_text(each), *tried(each.tasks)])
        reason = what_happened(trials[each.example]) if each.example in trials else ""
        if reason and each.spending and trials[each.example or ""].succeeded:
            reason = "one of those trials"
        tasks = task_sets.broken(each.broken_tasks, trials)
        items.append(Statement(each.outcome, name, "", text, each.example, reason, case=name, tasks=tasks))
    return [Statements("Condition", items)] if items else []


def _requirement(result: RunResult, requirement: Requirement) -> Statement:
    key = (requirement.agent, requirement.task, requirement.profile)
    envelope = next((each for each in result.envelopes if (each.agent, each.task, each.profile) == key), None)
    profile, agent = requirement.profile or "no faults", who(result, requirement)
    trial = None if requirement.outcome == "met" else requirement.example
    text = requirement_text(requirement, envelope)
    return Statement(requirement.outcome, profile, agent, text, trial, case=f"{agent}: {profile}")
