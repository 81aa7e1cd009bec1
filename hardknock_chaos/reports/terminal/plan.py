"""A campaign's plan, laid out for the terminal. It imports no other report, so that `plan` starts quickly."""

from hardknock_chaos.common.units import counted
from hardknock_chaos.reports.terminal.layout import Blocks, cell, columns
from hardknock_chaos.reports.wording.phrases import duration, money
from hardknock_chaos.reports.wording.text import with_fix
from hardknock_chaos.reports.wording.times import NOTICEABLE_SKIP_MS
from hardknock_chaos.studies.planning.plan import Estimate, Plan


def plan_blocks(plan: Plan) -> Blocks:
    rows = [
        (row.what, str(row.conditions), _span(row.trials, row.up_to), row.note or "") for row in plan.rows
    ]
    agents = f"{counted(len(plan.agents), 'agent')} ({', '.join(plan.agents)})"
    tasks = (
        f"a set of {counted(plan.tasks_in_set, 'task')}"
        if plan.tasks_in_set
        else counted(len(plan.tasks), "task")
    )
    trials = _span(plan.trials, plan.up_to)
    lines = [f"Trials: {trials}, {plan.concurrency} at a time; the limit is {plan.limit}."]
    if plan.mutants:
        lines.append(f"Besides, {counted(plan.mutants, 'trial')} of mutants test the checks.")
    lines += [f"Can certify {each}." for each in plan.can_certify]
    if plan.estimate:
        lines.append(_estimated(plan.estimate))
    unskipped = ", if no time can be skipped" if plan.clock == "skip" else ""
    lines.append(f"Time: at worst about {duration(plan.longest_ms)}{unskipped}. Nothing was run.")
    notes = [cell(f"Note: {with_fix(caveat.text, caveat.fix)}", "yellow") for caveat in plan.caveats]
    return [
        [cell(f"{plan.campaign} is valid: {agents}, {tasks}.", "bold")],
        [columns(rows, ("What", "Conditions", "Trials", ""), keep=[1, 2])],
        [*map(cell, lines), *notes],
    ]


def _estimated(estimate: Estimate) -> str:
    cost = "an unknown cost" if estimate.cost is None else money(estimate.cost)
    trials, time = counted(estimate.trials, "trial"), duration(estimate.duration_ms)
    if estimate.skipped_ms >= NOTICEABLE_SKIP_MS:
        time += f" and skip {duration(estimate.skipped_ms)} of waiting"
    proviso = "if the workspace, the model and whatever is installed are as they were"
    return f"Going by {estimate.run}, {trials} would take about {time}, at {cost}, {proviso}."


def _span(least: int, most: int) -> str:
    return str(least) if most <= least else f"{least} to {most}"
