"""One trial in plain words."""

from collections.abc import Iterator
from typing import NamedTuple

from hardknock_chaos.reports.terminal.layout import STYLES
from hardknock_chaos.reports.wording import findings
from hardknock_chaos.reports.wording.envelopes import level_text
from hardknock_chaos.reports.wording.phrases import duration
from hardknock_chaos.results import RunResult, Trial
from hardknock_chaos.results.base import placement_text
from hardknock_chaos.studies.preflight.mutants import outcome_of


def what_happened(trial: Trial) -> str:
    """A finding on the side must not hide why a trial could not be judged."""
    finding = findings.gravest(trial.findings) if trial.judged and trial.purpose != "mutant" else None
    return findings.in_words(finding) if finding else trial.reason.rstrip(".") or trial.verdict


def actor(trial: Trial) -> str:
    return f"the mutant {trial.mutant}" if trial.mutant else trial.agent


def arm(trial: Trial) -> str:
    return f"with {trial.treatment.id}" if trial.treatment else "untreated"


def condition(trial: Trial, result: RunResult) -> str:
    envelope = next((envelope for envelope in result.envelopes if envelope.profile == trial.profile), None)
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
    return ", ".join(filter(None, [trial.profile or trial.purpose, *levels, placement_text(trial.placement)]))


def verdict_word(trial: Trial) -> tuple[str, str]:
    """The word and its style. A mutant is meant to fail, so its failure must not read as the agent's."""
    if not trial.mutant:
        return trial.verdict, STYLES[trial.verdict]
    outcome = "unjudged" if trial.cancelled else outcome_of(trial)
    return outcome, "green" if outcome == "rejected" else "red"


class TrialRow(NamedTuple):
    trial: Trial
    agent: str
    condition: str
    took: str
    remark: str


def trial_rows(result: RunResult) -> Iterator[TrialRow]:
    several_tasks = len({trial.task for trial in result.trials}) > 1
    for trial in result.trials:
        yield TrialRow(
            trial,
            actor(trial) + f" / {trial.task}" * several_tasks,
            condition(trial, result) + f", {arm(trial)}" * (trial.purpose == "pair"),
            duration(trial.duration_ms),
            "" if trial.verdict == "pass" and not trial.findings else what_happened(trial),
        )
