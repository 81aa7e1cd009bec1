"""A campaign's plan, laid out for the terminal. It imports no other report, so that `plan` starts quickly."""

from hardknock_chaos.common.units import counted, rough_duration
from hardknock_chaos.reports.terminal.layout import Blocks, cell, columns
from hardknock_chaos.reports.wording.phrases import money
from hardknock_chaos.reports.wording.text import with_fix
from hardknock_chaos.studies.planning.plan import Estimate, Plan


def plan_blocks(plan: Plan) -> Blocks:
    rows = [
        (row.what, str(row.conditions), _span(row.trials, row.up_to), row.note or "") for row in plan.rows
    ]
    cast = (
        f"{counted(len(plan.agents), 'agent')} ({', '.join(plan.agents)}), {counted(len(plan.tasks), 'task')}"
    )
    total = (
        f"Trials: {_span(plan.trials, plan.up_to)}, {plan.concurrency} at a time; the limit is {plan.limit}."
    )
    return [
        [cell(f"{plan.campaign} is valid: {cast}.", "bold")],
        [columns(rows, ("What", "Conditions", "Trials", ""), keep=[1, 2])],
        [
            cell(total),
            *(
                [cell(f"Besides, {counted(plan.mutants, 'trial')} of mutants test the checks.")]
                * bool(plan.mutants)
            ),
            *(cell(f"Can certify {each}.") for each in plan.can_certify),
            *([cell(_estimated(plan.estimate))] if plan.estimate else []),
            cell(f"Time: at worst about {rough_duration(plan.longest_ms / 1000)}. Nothing was run."),
            *(cell(f"Note: {with_fix(caveat.text, caveat.fix)}", "yellow") for caveat in plan.caveats),
        ],
    ]


def _estimated(estimate: Estimate) -> str:
    cost = "an unknown cost" if estimate.cost is None else money(estimate.cost)
    trials, time = counted(estimate.trials, "trial"), rough_duration(estimate.duration_ms / 1000)
    proviso = "if the workspace, the model and whatever is installed are as they were"
    return f"Going by {estimate.run}, {trials} would take about {time}, at {cost}, {proviso}."


def _span(least: int, most: int) -> str:
    return str(least) if most <= least else f"{least} to {most}"
