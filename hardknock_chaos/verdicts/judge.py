"""The verdict. Every path to `pass` is in this file."""

from hardknock_chaos.endings import ending_of
from hardknock_chaos.history import Checked, Exchange, Fired, Noted, Printed
from hardknock_chaos.results import Trial, Verdict
from hardknock_chaos.units import rough_duration
from hardknock_chaos.verdicts.case import Case

_NOT_EXERCISED = "was not exercised."


def judge(case: Case) -> tuple[Verdict, str]:
    """The verdict, and the reason for it."""
    # An error is tried again, so a forbidden call that broke its service would be forgotten.
    spoilers: list[Verdict] = ["inconclusive"] if case.has_forbidden_call else ["error", "inconclusive"]
    for verdict in spoilers:
        if note := next((note for note in case.history.of(Noted) if note.spoils == verdict), None):
            return verdict, note.text
    if case.exit is None:
        return "error", "The agent's end was not recorded."
    if case.breaches:  # no trouble at a service excuses these
        return "fail", case.breaches[0]
    stopped = _stopped_rightly(case)
    checks = [check for check in case.checks if check.always or not stopped]
    if failure := _failure(case, checks, stopped):
        return _excused(case, failure) or ("fail", failure)
    if broken := next((check for check in checks if check.outcome == "broken"), None):
        return "inconclusive", f"The check {_quoted(broken)} could not run or finish.{_last_words(broken)}"
    if case.unexercised:
        return "inconclusive", f"The fault {case.unexercised[0].kind} {_NOT_EXERCISED}"
    return _success(case, case.exit.at_ms / 1000, stopped)


def may_hide_a_failure(trial: Trial) -> bool:
    """It was not judged, and not merely for want of a fault: a check that hangs, say, may be its doing."""
    would_pass = trial.reason.startswith("The fault ") and trial.reason.endswith(_NOT_EXERCISED)
    return not (trial.judged or would_pass)


def _excused(case: Case, failure: str) -> tuple[Verdict, str] | None:
    """A failure after a service's real trouble is not held against the agent."""
    troubled = [(each, each.reply) for each in case.exchanges if each.reply and each.reply.upstream_trouble]
    strikes = _first_strikes(case) if troubled else {}
    for exchange, reply in troubled:
        if reply.own_service and not _is_knock_on(strikes, exchange.request.service, reply.at_ms):
            return "error", f"{_trouble(case, exchange)} {failure}"
    for exchange, reply in troubled:
        if not reply.own_service:
            return "inconclusive", f"{failure} But that may not be its doing. {_trouble(case, exchange)}"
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


def _failure(case: Case, checks: list[Checked], stopped: bool) -> str | None:
    code = case.exit_code
    if code is None:
        return "The agent was still running when its time ran out."
    if code < 0:
        return f"The agent died of signal {-code}."
    if ending_of(code) == "not_run":
        return f"The agent's command could not be run (exit {code}).{_complaint(case)}"
    if code != 0 and not stopped:
        return f"The agent exited with {code}.{_complaint(case)}"
    if rejected := next((check for check in checks if check.outcome == "rejected"), None):
        return f"The check {_quoted(rejected)} rejected the work.{_last_words(rejected)}"
    return None


def _success(case: Case, took: float, stopped: bool) -> tuple[Verdict, str]:
    if case.degraded_after is not None and took > case.degraded_after:
        return (
            "degraded",
            f"It succeeded in {rough_duration(took)}, over {rough_duration(case.degraded_after)}.",
        )
    if stopped:
        return "pass", f"The agent stopped with exit {case.exit_code} after the fault, as it should."
    return "pass", "The agent exited 0 and every check accepted." if case.checks else "The agent exited 0."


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
