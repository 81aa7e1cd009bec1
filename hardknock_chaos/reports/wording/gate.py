"""A night's gate in plain words."""

from collections.abc import Iterator, Sequence

from hardknock_chaos.common.grouping import grouped
from hardknock_chaos.common.units import a_few_of, counted
from hardknock_chaos.reports.wording import findings, scope
from hardknock_chaos.reports.wording.faults import describe
from hardknock_chaos.reports.wording.phrases import duration
from hardknock_chaos.reports.wording.requirements import share_of
from hardknock_chaos.reports.wording.spending import NOUNS, figure, times
from hardknock_chaos.reports.wording.task_sets import has_a_name
from hardknock_chaos.results import Requirement
from hardknock_chaos.results.base import on_a_recording, placement_text
from hardknock_chaos.results.gate import Condition, Gate, Screened, SpendingChange
from hardknock_chaos.studies.regression.confirmation import TRIALS_TO_AWAIT_A_FAULT, screening_trials
from hardknock_chaos.studies.regression.doubling import is_doubled

_NOTABLE_DROP = 0.25


def gate_verdict(gate: Gate, requirements: Sequence[Requirement] = ()) -> tuple[str, str]:
    """The night's outcome (`held`, `broke` or `unknown`) and its headline."""
    outcome, headline = _against_the_baseline(gate)
    for word, worse in (("undecided", "unknown"), ("missed", "broke")):
        if share := share_of(requirements, word):
            headline = f"{share} {headline}"
            outcome = outcome if outcome == "broke" else worse
    unalarming = (each for each in gate.conditions if each.outcome in ("steady", "cleared"))
    if new := sorted({finding for each in unalarming for finding in each.new_findings}):
        headline += f" New since the baseline: {', '.join(map(findings.in_words, new))}."
    return outcome, headline


def _against_the_baseline(gate: Gate) -> tuple[str, str]:
    basis = next((each.condition.basis for each in gate.conditions), None)
    conditions = counted(len(gate.conditions), "scenario") + on_a_recording(basis)
    if gate.regressions:
        dearer = sum(any(it.outcome == "regressed" for it in each.spending) for each in gate.regressions)
        how = {0: "", len(gate.regressions): " in cost or calls"}.get(dearer, f", {dearer} in cost or calls")
        return "broke", f"Worse than the baseline: {len(gate.regressions)} of {conditions} regressed{how}."
    if unknown := sum(each.outcome == "unknown" for each in gate.conditions):
        return "unknown", f"No regression was shown, but {unknown} of {conditions} could not be decided."
    if gate.changed_checks or gate.changed_tests:
        return "unknown", f"No regression was shown in {conditions}, but the checks are not the baseline's."
    if gate.changed_tasks:
        return "unknown", f"No regression was shown in {conditions}, but the tasks are not the baseline's."
    if gate.first_step_only:
        conditions += ", at the first step only (record the baseline again to guard every step)"
    if lower := sum(_looks_lower(each) or any(map(_looks_dearer, each.spending)) for each in gate.conditions):
        conditions += f", but {lower} did worse than before"
    if failed := {task.task for each in gate.conditions for task in each.broken_tasks}:
        conditions += f", though {counted(len(failed), 'task')} failed"
    return "held", f"No regression was shown in {conditions}."


def common_cause(gate: Gate) -> Iterator[str]:
    """A sentence for each agent whose fall in successes no one fault explains."""
    agents = grouped(gate.conditions, lambda each: each.condition.agent)
    for agent, own in agents.items():
        name = agent if len(agents) > 1 else "The agent"
        fallen = [each.condition for each in own if has_fallen(each)]
        with_faults = sum(each.condition.profile is not None for each in own)
        if any(each.profile is None for each in fallen) and with_faults:
            yield f"{name} now fails even with no fault, so look at that before any one fault."
        elif len(fallen) == with_faults and len({each.profile for each in fallen}) > 1:
            yield f"{name} got worse under every fault, so no one fault is to blame."


def has_fallen(screened: Screened) -> bool:
    """Whether it regressed in its successes, and not in what it spends."""
    return screened.outcome == "regressed" and all(it.outcome != "regressed" for it in screened.spending)


def is_worrying(screened: Screened) -> bool:
    """Whether it did worse than before in any way, although that may be chance."""
    is_worse = _looks_lower(screened) or any(map(_looks_dearer, screened.spending))
    return is_worse or bool(screened.new_findings or screened.broken_tasks)


def is_remarkable(screened: Screened) -> bool:
    """Whether there is more to say of a condition than that it is steady."""
    return screened.outcome != "steady" or bool(
        screened.new_findings or screened.step_change or screened.slower_ms or _limits(screened)
    )


def _limits(screened: Screened) -> list[str]:
    """What was left untried. Steps that the user chose to leave out are not mentioned."""
    coverage = screened.coverage
    is_guarded = coverage is not None and coverage.moved and screened.condition.every_step
    return list(scope.limits_of_holding(coverage) if is_guarded else scope.skipped_calls(coverage))


def condition_text(condition: Condition) -> str:
    who = f"{condition.agent} / {condition.task}" if has_a_name(condition.task) else condition.agent
    faults = " and ".join(describe(dict(fault)) for fault in condition.faults)
    return f"{who}, {condition.profile}: {faults}" if condition.profile else f"{who}, no fault"


def screened_text(screened: Screened) -> str:
    if screened.step_change == "gone":
        return "not run, as the agent no longer takes that step"
    if screened.spared and screened.outcome == "unknown":
        return (
            f"its fault no longer strikes {a_few_of(screened.spared)}, as the agent's steps have changed. "
            "Aim it with `match`, and record the baseline again"
        )
    is_shifted = screened.step_change == "shifted"
    if is_shifted and screened.outcome == "unknown" and screened.successes < screened.trials:
        return (
            f"passed {screened.successes}/{screened.trials}. The agent's steps have changed, and this may be "
            "the call that `at` struck in the baseline. Fix it or, if it is another call, record the "
            "baseline again"
        )
    clauses = [*map(_spending_text, screened.spending), _counts_text(screened)]
    if is_shifted:
        clauses.append("added, as the call that `at` struck in the baseline may have moved here")
    if screened.step_change == "new":
        clauses.append("a new step, held to the counts of an earlier one")
    if screened.outcome == "unknown" and not (screened.trials or screened.unjudged) and screened.example:
        clauses.append("no call matched its fault. If the agent's calls have changed, record a new baseline")
    if screened.outcome == "steady":
        clauses[0] += scope.where_it_held(screened.coverage, screened.condition.faults)
        clauses += _limits(screened)
    if screened.slower_ms and (spending := screened.condition.spending):
        clauses.append(
            f"slower: at least {duration(screened.slower_ms)} a trial, where the median was at most "
            f"{duration(spending.duration_ms)}"
        )
    if screened.new_findings and not has_fallen(screened):  # Of a fall, the example says how it failed.
        clauses.append(f"new: {', '.join(map(findings.in_words, screened.new_findings))}")
    return "; ".join(clauses)


def _counts_text(screened: Screened) -> str:
    before = "{}/{}".format(*screened.condition.counts_at(screened.placement))
    now = f"{screened.successes}/{screened.trials}" if screened.trials else "no judged trial"
    if screened.placement:
        now += f" with the fault {placement_text(screened.placement, screened.condition.faults)}"
    if screened.spending and not (screened.screen_failures or screened.unjudged):
        return f"passed {now} (was {before})"
    if screened.outcome == "cleared" or screened.spending:
        few = {0: "could not be judged", 1: "failed once", 2: "failed twice"}
        doubt = few.get(screened.screen_failures, f"failed {screened.screen_failures} times")
        reading = "lower, but it may be chance" if _looks_lower(screened) else "no drop was shown"
        return f"{doubt}, then passed {now} (was {before}): {reading}"
    if screened.outcome == "unknown" and screened.trials:
        return f"was {before}, now {now}: {_why_unknown(screened)}"
    return f"was {before}, now {now}" + ("" if screened.p_value is None else f" (p = {screened.p_value:.1g})")


def _spending_text(change: SpendingChange) -> str:
    noun, before = NOUNS[change.measure], figure(change.measure, change.before)
    if not change.trials:
        return f"{noun} may have doubled (was {before} a trial), and no fresh trial tested that"
    if change.now is None:
        return f"{noun} cannot be told (was {before} a trial): a model has no price, or a reply had no usage"
    ratio = f", {times(change.now / change.before)}" if change.before else ""
    said = f"{noun} {figure(change.measure, change.now)} a trial (was {before}{ratio}"
    if change.outcome == "regressed":
        return f"{said}, p = {change.p_value:.1g})"
    if change.outcome == "unknown":
        return f"{said}): too few trials to tell"
    return f"{said}): {'higher, but it may be chance' if _looks_dearer(change) else 'no doubling was shown'}"


def _looks_dearer(change: SpendingChange) -> bool:
    return change.outcome == "cleared" and is_doubled(change.before, change.now or 0)


def _why_unknown(screened: Screened) -> str:
    if screened.unjudged:
        return f"{counted(screened.unjudged, 'other trial')} could not be judged"
    if screened.trials >= TRIALS_TO_AWAIT_A_FAULT and screened.successes == screened.trials:
        return "a fault never fired"
    if screened.screen_failures:
        return "too few trials to tell"
    if screened.example:
        return "its other trials could not be judged"
    if screened.trials < (planned := screening_trials(screened.condition)):
        return f"the run stopped before its {planned} trials had run"
    return "the run stopped before each fault had fired"


def _looks_lower(screened: Screened) -> bool:
    successes, trials = screened.condition.counts_at(screened.placement)
    before = successes / trials
    return screened.outcome == "cleared" and screened.successes < (before - _NOTABLE_DROP) * screened.trials
