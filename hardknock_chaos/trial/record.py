"""Builds a trial's record from its history: the verdict, the findings and the measures."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.gateway.core.recorder import Recorder
from hardknock_chaos.history import History
from hardknock_chaos.results import Basis, Trial
from hardknock_chaos.trial.load.stats import LoadStats
from hardknock_chaos.trial.spec import TrialSpec
from hardknock_chaos.verdicts import last_words, measures, seal, struck, turns
from hardknock_chaos.verdicts.budget import BudgetRules
from hardknock_chaos.verdicts.case import Case
from hardknock_chaos.verdicts.findings import abandoned_step
from hardknock_chaos.verdicts.findings.catalogue import BLAMING, explain
from hardknock_chaos.verdicts.forbidden import Rulebook
from hardknock_chaos.verdicts.judge import judge

CANCELLED = "The trial was cancelled."
_POSSIBLE_CAUSES = ("script_refused", "split_character")
"""The notes that a failure's reason repeats."""
_AS_REQUESTED = (
    *("purpose", "profile", "levels", "repeat", "adaptive", "placement", "series", "retry_of"),
    *("mutant", "comparison", "treatment", "passed_over", "control_unjudged"),
)
"""The fields that a record copies from its request."""


class ClockUse(NamedTuple):
    """The clock that a trial had, and why it stayed in real time, if it was meant to skip."""

    kind: Literal["real", "skip"]
    note: str | None


def record(
    spec: TrialSpec,
    campaign: Campaign,
    history: History,
    recorder: Recorder,
    basis: Basis,
    *,
    cancelled: bool,
    load_stats: LoadStats,
    clock: ClockUse,
    since_launch_ms: float = 0,
) -> Trial:
    """Judge and measure a trial. `history` is the redacted one, as it is stored."""
    request, redact = spec.request, recorder.redactor.value
    task = spec.task(campaign)
    replayed = [name for name, each in campaign.services.items() if each.replay and basis != "live"]
    case = Case(
        history,
        spec.faults(campaign),
        spec.expects_stop(campaign),
        spec.degraded_after,
        Rulebook.of(task.forbid, campaign),
        recorder.history,
        task.fail_on,
        {name: service.fallback for name, service in campaign.services.items()},
        needed=spec.needed,
        routine=spec.routine,
        cancelled_after_ms=request.cancelled_after_ms,
        cancelled_after_wall_ms=request.cancelled_after_wall_ms,
        since_launch_ms=since_launch_ms,
        # Only the checks may reject a mutant, since they are what it tests.
        budget=BudgetRules(task.budget, campaign.prices, replayed)
        if task.budget and not request.mutant
        else None,
    )
    verdict, reason, cause = judge(case)
    possible_cause = _notes(case, *_POSSIBLE_CAUSES) if verdict == "fail" else None
    refused = seal.behind_a_control(case) if verdict == "fail" else None
    where = None if cancelled else turns.in_words(case)
    reason = " ".join(filter(None, [where, reason, _notes(case, "script_went_on"), possible_cause, refused]))
    explanations = {} if cancelled or verdict == "error" else explain(case)
    if verdict == "inconclusive":  # a failure that is not held against the agent must not read as its own
        explanations = {name: text for name, text in explanations.items() if name not in BLAMING}
    recovered = verdict in ("pass", "degraded") and case.exit_code == 0
    attempts = measures.most_attempted(case)
    skipped_ms = round(recorder.clock.skipped * 1000, 1)
    return Trial(
        **_heading(spec, campaign, redact),
        reflex=measures.reflex_use(case) if request.treatment and request.treatment.strategy else None,
        basis=basis,
        verdict=verdict,
        reason=redact(reason),
        cause=cause,
        last_words=redact(last_words.of_trial(case)),
        failed_check=last_words.failed_check(case, cause) if verdict == "fail" else None,
        agent_started=recorder.agent_started,
        findings=list(explanations),
        explanations=redact(explanations),
        abandoned=[] if cancelled or verdict == "error" else abandoned_step.calls(case),
        script_went_on=case.note("script_went_on") is not None,
        possible_cause=redact(possible_cause),
        cancelled=cancelled,
        cancelled_after_ms=max(case.last_ms, request.cancelled_after_ms or 0)
        if cancelled
        else request.cancelled_after_ms,
        cancelled_after_wall_ms=max(since_launch_ms, request.cancelled_after_wall_ms or 0)
        if cancelled
        else request.cancelled_after_wall_ms,
        faults_fired=sum(case.fired),
        fired=case.fired,
        stayed_under=case.stayed_under,
        untried=case.untried,
        first_fired_ms=case.first_fired_ms,
        forestalled_by=case.forestalled_by,
        max_streak=measures.max_streak(case),
        max_attempts=len(attempts),
        retry_rounds=measures.retry_rounds(attempts),
        steps=measures.steps_by_service(case),
        steps_struck=struck.steps(case),
        clients=measures.clients(case),
        slowest_reply_ms=measures.slowest_reply_ms(case),
        struck=struck.deciding_call(case),
        exit_code=case.exit_code,
        crash=case.crash.code if case.crash and case.exit_code else None,
        duration_ms=case.exit.at_ms if case.exit else None,
        clock=clock.kind,
        wall_ms=round(case.exit.at_ms - skipped_ms, 1) if case.exit else None,
        skipped_ms=skipped_ms,
        clock_note=redact(clock.note),
        degraded_after_ms=None if spec.degraded_after is None else round(spec.degraded_after * 1000, 1),
        recovery_ms=measures.recovery_ms(case) if recovered else None,
        lag_ms=load_stats.lag_ms,
        load=load_stats.load,
        acted=measures.acted(case),
        began_work=measures.began_work(case),
        **measures.usage(case),
    )


def _notes(case: Case, *codes: str) -> str | None:
    return " ".join(note.text for code in codes if (note := case.note(code))) or None


def unfinished_record(spec: TrialSpec, campaign: Campaign, redact: Callable[[Any], Any]) -> Trial:
    """The record that stands for a trial if its run dies while the trial is under way."""
    return Trial(
        **_heading(spec, campaign, redact),
        basis=campaign.basis,
        clock=campaign.clock,
        verdict="inconclusive",
        reason="The run died while the trial was under way.",
        cause="run_died",
        cancelled_after_ms=spec.request.cancelled_after_ms,
        cancelled_after_wall_ms=spec.request.cancelled_after_wall_ms,
        cancelled=True,
    )


def _heading(spec: TrialSpec, campaign: Campaign, redact: Callable[[Any], Any]) -> dict[str, Any]:
    request = spec.request
    return {
        "id": spec.id,
        "agent": request.subject.agent,
        "task": request.drawn or request.subject.task,
        "of_set": request.drawn is not None,
        "task_hash": request.drawn and campaign.task_set and campaign.task_set.hash_of(request.drawn),
        **{name: getattr(request, name) for name in _AS_REQUESTED},
        "launch": spec.launch,
        "contract": spec.contract,
        "faults": redact([fault.settings for fault in spec.faults(campaign)]),
    }
