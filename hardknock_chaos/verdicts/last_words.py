"""What a check or the agent said last, which is usually why it ended as it did."""

from hardknock_chaos.history import Checked, Printed
from hardknock_chaos.results import FailedCheck
from hardknock_chaos.verdicts.case import Case
from hardknock_chaos.verdicts.crashes import crash_in

_WIDTH = 200


def of_trial(case: Case) -> str | None:
    """The agent's if it exited with an error, and else those of a check that did not accept its work."""
    if case.exit_code:
        return of_agent(case) or None
    objections = [
        each for outcome in ("rejected", "undecided") for each in case.checks if each.outcome == outcome
    ]
    return next((check.difference or of_check(check) or None for check in objections), None)


def failed_check(case: Case, cause: str | None) -> FailedCheck | None:
    """After an exit with an error, unfinished work is no news: only a check that decided is named."""
    is_done = case.exit_code == 0
    if not is_done and cause != "check_rejected":
        return None
    rejected = (each for each in case.checks if each.outcome == "rejected" and (is_done or each.always))
    if (check := next(rejected, None)) is None:
        return None
    return FailedCheck(name=shortened(check.name, _WIDTH), message=check.difference or of_check(check))


def of_check(check: Checked) -> str:
    lines = check.output.strip().splitlines()
    return shortened(lines[-1], _WIDTH) if lines else ""


def of_agent(case: Case) -> str:
    printed = (line for line in case.history.of(Printed) if line.at_ms >= case.last_turn_ms)
    lines = [line.text for line in printed if line.stream == "stderr"]
    if not lines:
        return ""
    # A crash report may end in a note or in the runtime's version, and not in the error.
    crash = crash_in("\n".join(lines), case.exit_code or 0)
    return shortened(crash.error if crash else lines[-1], _WIDTH)


def shortened(text: str, width: int) -> str:
    text = " ".join(text.split())
    return text if len(text) <= width else text[: width - 3] + "..."
