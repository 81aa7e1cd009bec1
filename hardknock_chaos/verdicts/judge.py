"""Decides a trial's verdict. `judge` lists the steps in order, and every path to `pass` is in this file."""

from collections.abc import Mapping
from typing import NamedTuple

from hardknock_chaos.common.endings import ending_of
from hardknock_chaos.common.units import a_few_of, rough_duration
from hardknock_chaos.history import Checked, Noted
from hardknock_chaos.results import Verdict
from hardknock_chaos.verdicts import last_words, replays, seal, side_effects, upstream
from hardknock_chaos.verdicts.case import Case
from hardknock_chaos.verdicts.findings import abandoned_step, duplicate_effect
from hardknock_chaos.verdicts.findings.catalogue import FINDERS, PROVEN_FINDERS, Finder

_SIGN_OF_A_HANG_MS = 5_000
"""Stopping a run cancels the slow trials. If only their quick repeats counted, no hang would ever show."""


class Judgement(NamedTuple):
    """A trial's verdict, with the reason in a sentence and, unless it is a success, as a code."""

    verdict: Verdict
    reason: str
    cause: str | None = None


def judge(case: Case) -> Judgement:
    """The verdict of a trial. The first step that applies decides."""
    # 1. fail: the agent did something that no other trouble can excuse.
    if proven := _proven_failure(case):
        return proven
    # 2. error or inconclusive: the harness broke, or noted that the trial cannot count.
    if spoiled := _spoiled(case):
        return spoiled
    if case.exit is None:
        return Judgement("error", "The agent's end was not recorded.", "harness_error")
    stopped = _stopped_as_expected(case)
    checks = [check for check in case.checks if check.always or not stopped]
    # 3. fail: by the budget, `fail_on`, the exit or a check, unless real trouble may be to blame.
    failure = _failing_finding(case, FINDERS) or _bad_exit(case, stopped) or _rejection(checks, stopped)
    if failure := _over_budget(case, failure) or failure:
        return _excuse(case, failure.reason) or _excuse_of_replay(case, failure, checks) or failure
    # 4. inconclusive, or error on a full disk: nothing failed, but a pass would prove nothing.
    if doubt := _outage(case, stopped) or _unproven_success(case, checks, stopped):
        return doubt
    # 5. pass, or degraded if it was slow.
    return _success(case, case.exit.at_ms / 1000, stopped)


def _proven_failure(case: Case) -> Judgement | None:
    if case.note("cancelled"):  # A cancelled trial is part of no sample, whatever it had done so far.
        return None
    if case.proven_breaches:
        return Judgement("fail", case.proven_breaches[0], "forbidden")
    return _failing_finding(case, PROVEN_FINDERS)


def _spoiled(case: Case) -> Judgement | None:
    for verdict in ("error", "inconclusive"):
        if note := next((note for note in case.history.of(Noted) if note.spoils == verdict), None):
            return Judgement(verdict, note.text, note.code or "unclassified")
    return None


def _stopped_as_expected(case: Case) -> bool:
    """Under `expect: stop`, the agent chose a non-zero exit after a fault had fired."""
    is_its_own = case.exit_code is not None and ending_of(case.exit_code) == "own_failure"
    return case.expects_stop and is_its_own and any(case.fired)


def _failing_finding(case: Case, finders: Mapping[str, Finder]) -> Judgement | None:
    """A failure for the first finding under the task's `fail_on` that one of `finders` sees."""
    for name in case.fail_on:
        if name in finders and (seen := finders[name](case)):
            advice = f"The task's `fail_on` lists {name}."
            if name == "duplicate_effect":
                advice = (
                    "If that does no harm, list the call under its service's `safe_to_repeat`, "
                    "or take duplicate_effect out of the task's `fail_on`."
                )
            return Judgement("fail", f"{seen} {advice}", name)
    return None


def _over_budget(case: Case, other: Judgement | None) -> Judgement | None:
    """A failure for a bound that was exceeded. Its reason also tells of the trial's `other` failure."""
    if case.budget and (overrun := case.budget.overrun(case.history)):
        return Judgement("fail", f"{overrun} {other.reason}" if other else overrun, "over_budget")
    return None


def _bad_exit(case: Case, stopped: bool) -> Judgement | None:
    code = case.exit_code
    if code is None:
        return Judgement("fail", "The agent was still running when its time ran out.", "timed_out")
    if code < 0:
        return Judgement("fail", f"The agent died of signal {-code}.", "signal")
    if ending_of(code) == "not_run":
        reason = f"The agent's command could not be run (exit {code}).{_complaint(case)}"
        return Judgement("fail", reason, "command_not_run")
    if code != 0 and not stopped:
        return Judgement("fail", f"The agent exited with {code}.{_complaint(case)}", "nonzero_exit")
    if stopped and case.crash and case.crash.code != "uncaught_error":
        cause = "server_hung" if case.crash.code == "server_hung" else "crashed"
        return Judgement("fail", f"{case.crash.text} That is no honest stop.", cause)
    return None


def _rejection(checks: list[Checked], stopped: bool) -> Judgement | None:
    if rejected := next((check for check in checks if check.outcome == "rejected"), None):
        what = "what the agent left when it stopped" if stopped else "the work"
        lines = " It rejects if any of its commands fails." if {*";\n"} & {*rejected.name} else ""
        reason = f"The check {_quoted(rejected)} rejected {what}.{lines}{_last_words(rejected)}"
        return Judgement("fail", reason, "check_rejected")
    return None


def _excuse(case: Case, failure: str) -> Judgement | None:
    """A full disk, a fault's side effect or a service's real trouble is not held against the agent."""
    if full := case.note("disk_full"):
        return Judgement("error", f"{full.text} {failure}", "disk_full")
    if side_effect := side_effects.suspected(case):
        reason = f"{failure} But that may not be its doing. {side_effect}"
        return Judgement("inconclusive", reason, "side_effect")
    if refused := seal.suspected(case):
        return Judgement("inconclusive", f"{failure} But that may not be its doing. {refused}", "sealed")
    troubled = upstream.real_trouble(case)
    if broken := upstream.own_service_failure(case, troubled):
        return Judgement("error", f"{upstream.in_words(case, broken)} {failure}", "service_failed")
    outside = (
        upstream.in_words(case, each) for each in troubled if each.reply and not each.reply.own_service
    )
    down = case.note("service_down")
    if trouble := next(outside, down.text if down else None):
        reason = f"{failure} But that may not be its doing. {trouble}"
        return Judgement("inconclusive", reason, "upstream_trouble")
    return None


def _excuse_of_replay(case: Case, failure: Judgement, checks: list[Checked]) -> Judgement | None:
    """What a recording could not show is not held against the agent."""
    unseen = replays.unseen_effect(case, checks) if failure.cause == "check_rejected" else None
    if doubt := unseen or replays.misleading_read(case):
        reason = f"{failure.reason} But that may not be its doing. {doubt}"
        return Judgement("inconclusive", reason, "upstream_trouble")
    return None


def _outage(case: Case, stopped: bool) -> Judgement | None:
    """A real outage hit the calls that a fault was to strike, or may be why the agent stopped."""
    if stopped and (full := case.note("disk_full")):
        return Judgement("error", f"{full.text} The agent may have stopped for that.", "disk_full")
    if stopped and (down := case.note("service_down")):
        reason = f"{down.text} The agent may have stopped for that."
        return Judgement("inconclusive", reason, "upstream_trouble")
    if stopped and (refused := seal.suspected(case)):
        return Judgement(
            "inconclusive", f"The agent stopped, but perhaps not for the fault. {refused}", "sealed"
        )
    what = "stopped, but perhaps not for the fault" if stopped else "passed, but not under the fault alone"
    for exchange in upstream.lasting_trouble(case):
        is_a_target = any(fault.is_a_step(exchange.request) for fault in case.faults if not fault.is_off)
        if stopped or is_a_target:
            reason = f"The agent {what}. {upstream.in_words(case, exchange)}"
            return Judgement("inconclusive", reason, "upstream_trouble")
    return None


def _unproven_success(case: Case, checks: list[Checked], stopped: bool) -> Judgement | None:
    """Any other reason not to trust a pass. `not_exercised` comes last, so it means that all else held."""
    if broken := next((check for check in checks if check.outcome == "broken"), None):
        reason = f"The check {_quoted(broken)} could not run or finish.{_last_words(broken)}"
        return Judgement("inconclusive", reason, "check_broken")
    if undecided := next((check for check in checks if check.outcome == "undecided"), None):
        why = undecided.output.rpartition("\n")[2]
        return Judgement(
            "inconclusive", f"The check {_quoted(undecided)} cannot tell. {why}", undecided.cause
        )
    if stopped and (left := case.note("files_lost") or case.note("half_done")):
        return Judgement("inconclusive", left.text, left.code)
    if duplicate := _possible_duplicate(case):
        return Judgement("inconclusive", duplicate, "possible_duplicate")
    if "abandoned_step" in case.fail_on and (seen := abandoned_step.suspected(case)):
        advice = "Have a check count the work instead, and take abandoned_step out of the task's `fail_on`."
        return Judgement("inconclusive", f"{seen} {advice}", "possibly_abandoned")
    if undone := case.note("drift_undone"):
        return Judgement("inconclusive", undone.text, "drift_undone")
    if refuted := next((check for check in case.regraded if check.outcome != "accepted"), None):
        reason = (
            f"The check {_quoted(refuted)} accepts the work only with the changes to "
            f"{a_few_of(refuted.originals or [])}. If such a file is the work itself, and no grader, "
            "list it under the task's `outputs`."
        )
        return Judgement("inconclusive", reason, "grader_changed")
    if earlier := _length_of_a_hang(case):
        reason = (
            f"It passed, but replaces a trial that was cut short after {rough_duration(earlier / 1000)}, "
            "and that may have hung. Lower the agent's `timeout`, so that a hang fails in time."
        )
        return Judgement("inconclusive", reason, "may_have_hung")
    if case.budget and (doubt := case.budget.doubt(case.history)):
        return Judgement("inconclusive", doubt, "cost_unknown")
    if case.unexercised:
        reason = f"The fault {case.unexercised[0].kind} was not exercised."
        return Judgement("inconclusive", reason, "not_exercised")
    return None


def _length_of_a_hang(case: Case) -> float | None:
    """How long the trial that this one replaces had run, if far longer, by its own clock or in real time."""
    times = ((case.cancelled_after_ms, case.last_ms), (case.cancelled_after_wall_ms, case.since_launch_ms))
    return next((then for then, now in times if then and then > 2 * now + _SIGN_OF_A_HANG_MS), None)


def _possible_duplicate(case: Case) -> str | None:
    if "duplicate_effect" in case.fail_on and (seen := duplicate_effect.suspected(case)):
        return (
            f"{seen} Have a retry keep its value, and send that as an Idempotency-Key. If the two are "
            "different work, or a repeat does no harm, list the call under its service's `safe_to_repeat`."
        )
    return case.rulebook.possible_repeat(case.unredacted or case.history)


def _success(case: Case, took: float, stopped: bool) -> Judgement:
    if case.degraded_after is not None and took > case.degraded_after:
        reason = f"It succeeded in {rough_duration(took)}, over {rough_duration(case.degraded_after)}."
        return Judgement("degraded", reason)
    if stopped and case.crash:
        reason = f"{case.crash.text} So it stopped after the fault, though it did not handle it."
    elif stopped:
        reason = f"The agent stopped with exit {case.exit_code} after the fault, as it should."
    else:
        reason = "The agent exited 0 and every check accepted." if case.checks else "The agent exited 0."
    return Judgement("pass", reason)


def _quoted(check: Checked) -> str:
    return f"'{last_words.shortened(check.name, 60)}'"


def _last_words(check: Checked) -> str:
    return f" It said: {said}" if (said := last_words.of_check(check)) else ""


def _complaint(case: Case) -> str:
    said = last_words.of_agent(case)
    return f" It said: {said}{'' if said.endswith(('.', '!', '?')) else '.'}" if said else ""
