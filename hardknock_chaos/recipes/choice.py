"""The recipes for a run's failures and reflexes."""

from collections.abc import Iterator, Sequence

from hardknock_chaos.analysis.problems import AgentProblem, problems
from hardknock_chaos.analysis.remedies import Remedy, remedy_of
from hardknock_chaos.common.grouping import grouped
from hardknock_chaos.recipes.catalogue import Template, known_clients
from hardknock_chaos.recipes.fitting import NOTHING, demand_of, filled, with_room
from hardknock_chaos.results import Finding, Recipe, Reflex, RunResult, Trial

_REMEDIES: dict[str, Sequence[Remedy]] = {
    "exponential_backoff_with_full_jitter": ["retry"],
    "refresh_credential_and_resend": ["refresh"],
    "reconnect_and_resend": ["reconnect"],
    "hold_stream_and_retry": ["set_a_timeout", "retry", "check_stream"],
    "deadline_and_retry": ["set_a_timeout", "retry"],
    "longer_timeout": ["wait_longer"],
}
"""What a reflex does, by its algorithm: the one of these that its failure calls for, or else the last."""
_ONLY_ADVICE = "change_the_agent"


def with_recipes(result: RunResult) -> RunResult:
    """The result with its findings, and with a recipe for each reflex that has one."""
    if result.kind == "against":  # Its failures are mostly those of the commit, which is being replaced.
        return result
    by_id = {trial.id: trial for trial in result.trials}
    reflexes = []
    for reflex in result.reflexes:
        failed = [by_id[id] for id in reflex.provenance.get("trials", ()) if id in by_id]
        remedy = _remedy_of_reflex(reflex, failed[0]) if failed else None
        recipe = recipe_for(remedy, failed, result, [reflex]) if remedy else reflex.recipe
        reflexes.append(reflex.model_copy(update={"recipe": recipe}))
    provoked = (problem for problem in problems(result) if problem.has_fault)
    findings = [each for problem in provoked for each in _findings(problem, result)]
    return result.model_copy(update={"findings": findings, "reflexes": reflexes})


def recipe_for_trial(trial: Trial, result: RunResult) -> Recipe | None:
    """The recipe for one trial in which the agent, as it is, failed under a fault."""
    if trial.verdict != "fail" or not trial.faults_fired or trial.treatment or trial.mutant:
        return None
    return recipe_for(remedy_of(trial), [trial], result)


def recipe_for(
    remedy: Remedy, failed: Sequence[Trial], result: RunResult, reflexes: Sequence[Reflex] = ()
) -> Recipe | None:
    """The recipe for the call that the first of `failed` broke at. `reflexes` were fitted to those failures.

    None if it would multiply the agent's own retries, or cannot mend the failure within the task's budget."""
    first, call, template = failed[0], failed[0].struck, _template(remedy, failed[0])
    if not (call and call.client and template):
        return None
    own = [each for each in result.trials if each.agent == first.agent]
    stacked = {
        each.struck.service for each in own if each.struck and each.retry_rounds and not each.treatment
    }
    if template.back_off and call.service in stacked:
        return None
    strategies = [each.strategy for each in reflexes if each.status == "supported"]
    budget = next(
        (each.budget for each in result.contracts if each.task in (first.task, first.subject_task)), {}
    )
    demand = demand_of(failed, own)
    # An agent that is to make fewer attempts need not get through the trouble.
    needed = NOTHING if remedy == "limit_retries" else demand
    if (change := filled(template, with_room(demand, call, strategies), needed, budget)) is None:
        return None
    return Recipe(
        client=call.client.name,
        version=call.client.version,
        name=template.name,
        where=template.where,
        change=change,
        why=template.why,
        tested_with=known_clients()[call.client.name].tested_with,
    )


def _template(remedy: Remedy, trial: Trial) -> Template | None:
    call = trial.struck
    if call is None or call.client is None or (client := known_clients().get(call.client.name)) is None:
        return None
    return client.template_for(remedy, trial)


def _remedy_of_reflex(reflex: Reflex, failed: Trial) -> Remedy | None:
    algorithm, called_for = reflex.strategy.get("algorithm", ""), remedy_of(failed)
    remedies = _REMEDIES.get(algorithm, ())
    if algorithm == _ONLY_ADVICE or called_for in remedies:
        return called_for
    return remedies[-1] if remedies else None


def _findings(problem: AgentProblem, result: RunResult) -> Iterator[Finding]:
    """One for each recipe, since a problem may lie in calls of several clients or forms."""
    for own in grouped(problem.examples, lambda each: id(_template(problem.remedy, each))).values():
        profiles = [each.profile for each in own if each.profile]
        reflexes = [reflex for reflex, trial in problem.verified if trial.profile in profiles]
        yield Finding(
            agent=own[0].agent,
            task=own[0].subject_task,
            harm=problem.harm,
            remedy=problem.remedy,
            names=list(dict.fromkeys(name for each in own for name in each.findings)),
            profiles=profiles,
            trials=[each.id for each in own],
            recipe=recipe_for(problem.remedy, own, result, reflexes),
        )
