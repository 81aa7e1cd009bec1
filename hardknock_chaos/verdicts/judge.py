"""The verdict. Every path to `pass` is in this file."""

from typing import NamedTuple

from hardknock_chaos.common.endings import ending_of
from hardknock_chaos.common.units import a_few_of, rough_duration
from hardknock_chaos.history import Checked, Exchange, Fired, Noted, Printed
from hardknock_chaos.results import Verdict
from hardknock_chaos.verdicts.case import Case
from hardknock_chaos.verdicts.findings import first_failing, possible_duplicate
from hardknock_chaos.verdicts.upstream import lasting_trouble, real_trouble


class Judgement(NamedTuple):
    """A trial's verdict, with the reason in a sentence and, unless it is a success, as a code."""

    verdict: Verdict
    reason: str
    cause: str | None = None


def judge(case: Case) -> Judgement:
    # No other trouble excuses these. A cancelled trial is part of no sample, whatever it had done so far.
    if not case.note("cancelled") and (proven := _proven_failure(case)):
        return proven
    if spoiled := _spoiled(case):
        return spoiled
    if case.exit is None:
        return Judgement("error", "The agent's end was not recorded.", "harness_error")
    stopped = _stopped_rightly(case)
    checks = [check for check in case.checks if check.always or not stopped]
    if failure := _failing_finding(case, proven=False) or _failure(case, checks, stopped):
        return _excused(case, failure.reason) or failure
    if outage := _cut_short(case, stopped):
        return outage
    if broken := next((check for check in checks if check.outcome == "broken"), None):
        reason = f"The check {_quoted(broken)} could not run or finish.{_last_words(broken)}"
        return Judgement("inconclusive", reason, "check_broken")
    if stopped and (lost := case.note("files_lost")):
        return Judgement("inconclusive", lost.text, "files_lost")
    if doubt := possible_duplicate(case):
        return Judgement("inconclusive", doubt, "possible_duplicate")
    if refuted := next((check for check in case.regraded if check.outcome != "accepted"), None):
        return Judgement("inconclusive", _refutation(refuted), "grader_changed")
    if case.unexercised:
        reason = f"The fault {case.unexercised[0].kind} was not exercised."
        return Judgement("inconclusive", reason, "not_exercised")
    return _success(case, case.exit.at_ms / 1000, stopped)


def _refutation(check: Checked) -> str:
    return (
        f"The check {_quoted(check)} accepts the work only with the changes to "
        f"{a_few_of(check.originals or [])}. If such a file is the work itself, and no grader, "
        "list it under the task's `outputs`."
    )


def _proven_failure(case: Case) -> Judgement | None:
    if case.proven_breaches:
        return Judgement("fail", case.proven_breaches[0], "forbidden")
    return _failing_finding(case, proven=True)


def _failing_finding(case: Case, *, proven: bool) -> Judgement | None:
    if (found := first_failing(case, proven=proven)) is None:
        return None
    name, seen = found
    if name == "duplicate_effect":
        advice = (
            "If that does no harm, list the call under its service's `safe_to_repeat`, "
            "or take duplicate_effect out of the task's `fail_on`."
        )
    else:
        advice = f"The task's `fail_on` lists {name}."
    return Judgement("fail", f"{seen} {advice}", name)


def _spoiled(case: Case) -> Judgement | None:
    for verdict in ("error", "inconclusive"):
        if note := next((note for note in case.history.of(Noted) if note.spoils == verdict), None):
            return Judgement(verdict, note.text, note.code or "unclassified")
    return None


def _excused(case: Case, failure: str) -> Judgement | None:
    """A failure on a full disk, or after a service's real trouble, is not held against the agent."""
    if full := case.note("disk_full"):
        return Judgement("error", f"{full.text} {failure}", "disk_full")
    troubled = [(each, each.reply) for each in real_trouble(case) if each.reply]
    strikes = _first_strikes(case) if troubled else {}
    for exchange, reply in troubled:
        if reply.own_service and not _is_knock_on(strikes, exchange.request.service, reply.at_ms):
            return Judgement("error", f"{_trouble(case, exchange)} {failure}", "service_failed")
    outside = (_trouble(case, exchange) for exchange, reply in troubled if not reply.own_service)
    down = case.note("service_down")
    if trouble := next(outside, down.text if down else None):
        reason = f"{failure} But that may not be its doing. {trouble}"
        return Judgement("inconclusive", reason, "upstream_trouble")
    return None


def _cut_short(case: Case, stopped: bool) -> Judgement | None:
    """A pass shows nothing of a fault if the calls that it was to strike met a real outage, or if the agent
    may have stopped for that."""
    if stopped and (full := case.note("disk_full")):
        return Judgement("error", f"{full.text} The agent may have stopped for that.", "disk_full")
    if stopped and (down := case.note("service_down")):
        return Judgement(
            "inconclusive", f"{down.text} The agent may have stopped for that.", "upstream_trouble"
        )
    for exchange in lasting_trouble(case):
        is_a_target = any(fault.is_a_step(exchange.request) for fault in case.faults if not fault.is_off)
        if stopped or is_a_target:
            what = (
                "stopped, but perhaps not for the fault"
                if stopped
                else "passed, but not under the fault alone"
            )
            return Judgement(
                "inconclusive", f"The agent {what}. {_trouble(case, exchange)}", "upstream_trouble"
            )
    return None


def _first_strikes(case: Case) -> dict[str, float]:
    """By service, when a fault first struck it."""
    services = {each.request.request: each.request.service for each in case.exchanges}
    first: dict[str, float] = {}
    for fired in case.history.of(Fired):
        service = case.faults[fired.fault].service if fired.request is None else services[fired.request]
        if service is not None:
            first[service] = min(fired.at_ms, first.get(service, fired.at_ms))
    return first


def _is_knock_on(first_strikes: dict[str, float], service: str, at_ms: float) -> bool:
    """A fault on another service came first, and a service that depends on that one may break with it."""
    return any(struck != service and since <= at_ms for struck, since in first_strikes.items())


def _trouble(case: Case, exchange: Exchange) -> str:
    notes = (note.text for note in case.history.of(Noted) if note.request == exchange.request.request)
    return next(notes, f"There was no usable answer to {exchange.label}.")


def _stopped_rightly(case: Case) -> bool:
    is_its_own = case.exit_code is not None and ending_of(case.exit_code) == "own_failure"
    return case.expects_stop and is_its_own and any(case.fired)


def _failure(case: Case, checks: list[Checked], stopped: bool) -> Judgement | None:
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
    if rejected := next((check for check in checks if check.outcome == "rejected"), None):
        what = "what the agent left when it stopped" if stopped else "the work"
        lines = " Any of its commands that fails rejects." if {*";\n"} & {*rejected.name} else ""
        reason = f"The check {_quoted(rejected)} rejected {what}.{lines}{_last_words(rejected)}"
        return Judgement("fail", reason, "check_rejected")
    return None


def _success(case: Case, took: float, stopped: bool) -> Judgement:
    if case.degraded_after is not None and took > case.degraded_after:
        reason = f"It succeeded in {rough_duration(took)}, over {rough_duration(case.degraded_after)}."
        return Judgement("degraded", reason)
    if stopped and case.crash:
        return Judgement(
            "pass", f"{case.crash.text} So it stopped after the fault, though it did not handle it."
        )
    if stopped:
        return Judgement(
            "pass", f"The agent stopped with exit {case.exit_code} after the fault, as it should."
        )
    checked = " and every check accepted" if case.checks else ""
    return Judgement("pass", f"The agent exited 0{checked}.")


def _quoted(check: Checked) -> str:
    return f"'{_shortened(check.name, 60)}'"


def _last_words(check: Checked) -> str:
    lines = check.output.strip().splitlines()
    return f" It said: {_shortened(lines[-1], 200)}" if lines else ""


def _complaint(case: Case) -> str:
    lines = [line.text for line in case.history.of(Printed) if line.stream == "stderr"]
    if not lines:
        return ""
    said = _shortened(lines[-1], 200)
    return f" It said: {said}{'' if said.endswith(('.', '!', '?')) else '.'}"


def _shortened(text: str, width: int) -> str:
    text = " ".join(text.split())
    return text if len(text) <= width else text[: width - 3] + "..."
