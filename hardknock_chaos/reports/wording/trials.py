"""One trial in plain words."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from hardknock_chaos.reports.wording import findings
from hardknock_chaos.reports.wording.envelopes import level_text
from hardknock_chaos.reports.wording.phrases import Tone, tone_of
from hardknock_chaos.reports.wording.text import shortened
from hardknock_chaos.reports.wording.times import took
from hardknock_chaos.results import (
    Candidate,
    Controls,
    Envelope,
    Interaction,
    Reflex,
    Requirement,
    RunResult,
    Trial,
)
from hardknock_chaos.results.base import placement_text
from hardknock_chaos.results.changes import ScenarioChange
from hardknock_chaos.studies.preflight.mutants import outcome_of

_LONGEST_NAME = 60
_CAUSES = ("forbidden", "refresh_reused", "late_reply", "duplicate_effect", "crashed")
"""The findings whose explanation says why a trial failed, where the others say only how."""


def what_happened(trial: Trial) -> str:
    """The trial's gravest finding and the check that failed, or else its reason."""
    if not (finding := _telling_finding(trial)):
        return trial.reason.rstrip(".") or trial.verdict
    return "; ".join(filter(None, [findings.in_words(finding), failed_check(trial)]))


def _telling_finding(trial: Trial) -> str | None:
    """None if the reason says more, as it does of a trial that is unjudged or over budget."""
    is_explained = trial.judged and trial.purpose != "mutant" and trial.cause != "over_budget"
    return findings.gravest(trial.findings) if is_explained else None


def failed_check(trial: Trial) -> str:
    """A clause with the check's name and message. Empty if none failed."""
    if (check := trial.failed_check) is None:
        return ""
    message = check.message.rstrip(".")
    return f"the check '{shortened(check.name, _LONGEST_NAME)}' failed{message and f': {message}'}"


def what_and_why(trial: Trial) -> str:
    """What happened, with its cause if the trial shows one, and the words of the check or the agent."""
    if not (finding := _telling_finding(trial)):
        return what_happened(trial)
    if finding == "backing_off" and (how := trial.explanations.get("backing_off")):
        return _as_a_clause(how)  # How the waits grew is the cause.
    cause = next(filter(None, map(trial.explanations.get, _CAUSES)), trial.possible_cause)
    said = findings.in_words(finding) + (f": {_as_a_clause(cause)}" if cause else "")
    if check := failed_check(trial):
        return f"{said}; {check}"
    words = (trial.last_words or "").rstrip(".")
    return f"{said} ({words})" if words and words not in said and not trial.succeeded else said


def _as_a_clause(sentence: str) -> str:
    return sentence[0].lower() + sentence[1:].rstrip(".")


def who(
    result: RunResult,
    subject: Envelope | Controls | Reflex | Requirement | Interaction | Candidate | ScenarioChange,
) -> str:
    """The agent, and the task too if the run has several."""
    tasks = (each.task for records in (result.controls, result.envelopes) for each in records)
    first = next(tasks, None)
    # This is called for every row, so a run of one task is known by its one contract, with no search.
    has_several = len(result.contracts) != 1 and any(task != first for task in tasks)
    return f"{subject.agent} / {subject.task}" if has_several else subject.agent


def actor(trial: Trial) -> str:
    return f"the mutant {trial.mutant}" if trial.mutant else trial.agent


def arm(trial: Trial) -> str:
    return f"with {trial.treatment.id}" if trial.treatment else "untreated"


def condition(trial: Trial, envelopes: Iterable[Envelope]) -> str:
    envelope = next((envelope for envelope in envelopes if envelope.profile == trial.profile), None)
    levels = [
        f"{ladder.partition('.')[2]} {level_text(envelope, level, ladder) if envelope else level}"
        for ladder, level in trial.levels.items()
    ]
    on = [fault["kind"] for fault in trial.faults if fault.get("times") != 0]
    if not levels and 0 < len(on) < len(trial.faults):
        levels = [f"only {' + '.join(on)}"]
    if trial.purpose == "pair" and not trial.levels:
        levels += [f"for {fault['duration']}" for fault in trial.faults if fault.get("duration")]
        levels += ["spent quota" for fault in trial.faults if fault.get("permanent")]
    where = placement_text(trial.placement, envelope.faults if envelope else trial.faults)
    return ", ".join(filter(None, [trial.profile or trial.purpose, *levels, where]))


def verdict_word(trial: Trial) -> tuple[str, Tone]:
    """The word and its tone. A mutant is meant to fail, so its failure must not read as the agent's."""
    if trial.purpose == "reference" and trial.succeeded:  # `like_control` has not judged it.
        return "kept", "good"
    if not trial.mutant:
        return trial.verdict, tone_of(trial.verdict)
    outcome = "unjudged" if trial.cancelled else outcome_of(trial)
    return outcome, "good" if outcome == "rejected" else "bad"


class TrialRow(NamedTuple):
    """One line in a list of trials."""

    trial: Trial
    agent: str
    condition: str
    took: str
    remark: str


def trial_rows(result: RunResult) -> Iterator[TrialRow]:
    several_tasks = len({trial.task for trial in result.trials}) > 1
    of_profile = {each.profile: [each] for each in reversed(result.envelopes)}
    for trial in result.trials:
        yield TrialRow(
            trial,
            actor(trial) + (f" / {trial.task}" if several_tasks or trial.of_set else ""),
            condition(trial, of_profile.get(trial.profile or "", ()))
            + (f", {arm(trial)}" if trial.purpose == "pair" else ""),
            took(trial),
            "" if trial.verdict == "pass" and not trial.findings else what_happened(trial),
        )
