"""The answer of a replay: whether the failure came back."""

from collections.abc import Iterator

from hardknock_chaos.analysis.changes import changes_between
from hardknock_chaos.analysis.remedies import harm_of
from hardknock_chaos.common.units import a_few_of
from hardknock_chaos.reports.model.blocks import Answer, Paragraph
from hardknock_chaos.reports.wording.changes import change_text
from hardknock_chaos.reports.wording.phrases import SHORT_HASH
from hardknock_chaos.reports.wording.trials import what_and_why
from hardknock_chaos.results import RunResult, Trial
from hardknock_chaos.results.gate import PinChange
from hardknock_chaos.results.pins import pin_changes

_ONE_TRIAL = "One trial cannot show that it is fixed, if it fails only now and then."


def replayed(result: RunResult) -> Trial | None:
    """Any trials before it only prepared the judging."""
    purpose = result.original and result.original.purpose
    return next((each for each in reversed(result.trials) if purpose in (None, each.purpose)), None)


def answer(result: RunResult) -> Answer | None:
    if result.kind != "replay":
        return None
    was, now = result.original, replayed(result)
    if now is None:
        return Answer("unknown", "Cannot tell.", "The trial did not run.")
    if was is None:  # The run was stored before its original was.
        return Answer("mapped", "A trial was run again.", f"Its verdict is {now.verdict}.")
    headline = f"The verdict was {was.verdict}, and is now {now.verdict}."
    if was.verdict == now.verdict:
        headline = f"The same verdict as {was.id}."
    if now.mutant:  # It is meant to fail.
        return Answer("mapped", "The test of the checks was run again.", headline)
    if not now.judged:
        return Answer(
            "unknown", "Cannot tell: the trial could not be judged.", headline, [Paragraph(now.reason)]
        )
    if was.verdict != "fail":
        again = " again" if was.succeeded else ""
        return (
            Answer("mapped", f"It passed{again}.", headline)
            if now.succeeded
            else Answer("broke", "It fails now.", headline)
        )
    if now.succeeded and was.contract != now.contract:
        return Answer("mapped", "It passed, but the task or its checks may have changed.", headline)
    if now.succeeded:
        return Answer("mapped", "The failure did not come back.", headline, [Paragraph(_ONE_TRIAL)])
    if _failed_alike(was, now):
        return Answer("broke", "The failure came back.", headline)
    return Answer(
        "broke", "It failed again, in another way.", headline, [Paragraph(f"{what_and_why(was)}.", "Before")]
    )


def changed_pins(original: RunResult, result: RunResult) -> list[PinChange]:
    """Less the profiles and tasks that the first run left out, as under `--only`."""
    return [
        each
        for each in pin_changes(original.pins, result.pins)
        if not each.pin.startswith(("models.", "commit", "dirty"))
        and not (
            each.before is None and each.pin.startswith(("settings.profiles.", "settings.tasks.", "graders."))
        )
    ]


def checkout_notes(original: RunResult, result: RunResult, agent: str) -> Iterator[str]:
    """How the files that a report's trial ran on again differ from its run's."""
    was, now = (
        each.checkout.commit if each.checkout else each.pins.get("commit") for each in (original, result)
    )
    if was and was != now:
        here = f"This checkout is at {now[:SHORT_HASH]}" if now else "This folder is in no commit"
        yield f"{here}, and the report is of {str(was)[:SHORT_HASH]}."
    if had_uncommitted_changes(original):
        yield "The report's run had changes that were not in its commit."
    pins = changed_pins(original, result)
    parts = tuple(f"{part}.{agent}." for part in ("agents", "code", "settings.agents", "variables.agents"))
    if any(f"{each.pin}.".startswith(parts) for each in pins):
        yield "The agent differs from the report's, so this tried your version of it."


def change_notes(original: RunResult, result: RunResult) -> Iterator[str]:
    """The keys, values and files that differ from those of the trial's own run."""
    if changes := changes_between(changed_pins(original, result), original.inputs, result.inputs).items:
        yield f"Changed since then: {a_few_of(list(map(change_text, changes)))}."


def had_uncommitted_changes(result: RunResult) -> bool:
    return bool(result.inputs.uncommitted if result.inputs else result.pins.get("dirty"))


def _failed_alike(was: Trial, now: Trial) -> bool:
    checks = {each.failed_check.name for each in (was, now) if each.failed_check}
    return (was.cause, harm_of(was)) == (now.cause, harm_of(now)) and len(checks) <= 1
