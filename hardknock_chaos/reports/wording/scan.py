"""The lines of a scan's answer that follow its problems: what held, what is unknown, and what is next."""

import shlex
from collections.abc import Sequence

from hardknock_chaos.analysis.survival import StepsCovered, Survival
from hardknock_chaos.common.grouping import grouped
from hardknock_chaos.common.units import a_few_of, counted
from hardknock_chaos.reports.wording import scope
from hardknock_chaos.reports.wording.findings import in_words
from hardknock_chaos.reports.wording.problems import sentence, strikes_once, trouble, troubles_by_service
from hardknock_chaos.reports.wording.text import clipped
from hardknock_chaos.results import FoundService, RunResult, Trial
from hardknock_chaos.results.base import ON_A_RECORDING

TOLD_THE_MODEL = "needs_live_model"
_LONGEST_REASON = 260


def survived(survivals: Sequence[Survival]) -> str:
    """The troubles that it bore on one service. Those whose claims have the same limits share them."""
    parts = []
    for limits, alike in sorted(grouped(survivals, _limits).items()):
        harshest = (max(each.trials, key=lambda trial: trial.max_streak) for each in alike)
        troubles = list(dict.fromkeys(map(trouble, harshest)))
        parts.append(", ".join(troubles) + (limits and f" ({'each ' if troubles[1:] else ''}{limits})"))
    return "; ".join(parts)


def _limits(survival: Survival) -> str:
    coverage, trials = survival.envelope.coverage, survival.trials
    limits = [*scope.staying_under(survival.points), *scope.untried(survival.points)]
    if any(map(strikes_once, trials[0].faults)):
        limits.append("once")
    if coverage and 0 < survival.steps < coverage.steps:
        limits.append(f"at {survival.steps} of {coverage.steps} calls")
    aims = (each.get("match") or {} for each in survival.envelope.faults)
    limits += [f"{aim[key]} only" for aim in aims for key in ("method", "path", "tool") if key in aim]
    if coverage and coverage.fails_together:
        limits.append("at one call at a time")
    if abandoned := list(dict.fromkeys(call for trial in trials for call in trial.abandoned)):
        limits.append(f"by going without {a_few_of(abandoned)}")
    if coverage and coverage.findings:
        limits.append(f"but it {' and '.join(map(in_words, coverage.findings))}")
    return ", ".join(limits)


def stops(survivals: Sequence[Survival]) -> str:
    """What an honest stop is, ahead of the faults that led to one."""
    crashed = [trial.crash is not None for each in survivals for trial in each.trials if trial.exit_code]
    how = "" if not any(crashed) else f", {'' if all(crashed) else 'at times '}on an uncaught error"
    return f"Does not get through these, but exits non-zero{how}."


def unjudged(trials: Sequence[Trial]) -> str:
    """Trials that were not judged for one cause."""
    where = "; ".join(troubles_by_service(_one_a_profile(trials)))
    count, first = counted(len(trials), "trial"), trials[0]
    if first.cause == TOLD_THE_MODEL and first.basis != "prefix":
        return f"In {count} it told the model; `--live` shows what it does next: {where}."
    if first.cause == "result_differs":
        return f"In {count} it carried on to exit 0, and its result differs ({first.last_words}): {where}."
    early = "It failed before any fault fired. " if first.verdict == "fail" else ""
    return f"{count} {where}. {early}{sentence(clipped(first.reason, _LONGEST_REASON))}"


def _one_a_profile(trials: Sequence[Trial]) -> list[Trial]:
    return [own[0] for own in grouped(trials, lambda trial: trial.profile).values()]


def found(services: Sequence[FoundService]) -> str:
    def one(service: FoundService) -> str:
        writes = counted(service.writes, "write") if service.writes else ""
        facts = [counted(service.calls, "call"), writes, service.found_by]
        return f"{service.name} ({', '.join(filter(None, facts))})"

    return ", ".join(map(one, services))


def covered(steps: StepsCovered) -> str:
    which = f"{steps.calls_struck} of its {steps.calls} calls"
    if steps.calls == 1:
        which = "Its only call" if steps.calls_struck else "No call"
    said = f"{which} met a fault"
    if not steps.places:
        return f"{said}."
    percent = 100 * steps.places_struck // steps.places
    return f"{said}; {percent}% of the {counted(steps.places, 'way')} to put a fault on a call were tried."


def not_shown(result: RunResult) -> str:
    if any(trial.basis == "prefix" for trial in result.trials):
        return f"Other prompts. Up to its fault, each trial ran {ON_A_RECORDING}."
    if not any(trial.struck and trial.struck.to_model for trial in result.trials):
        return f"Other inputs, or what a real service does after a fault: this ran {ON_A_RECORDING}."
    return (
        f"Other prompts, or what the model does after a fault: this ran {ON_A_RECORDING}. "
        "`scan --live COST` asks the real model after a fault, and makes no write."
    )


def run_again(campaign: str, *, has_problems: bool) -> tuple[str, str]:
    """What a command is for, and the command."""
    purpose = "Test your fix" if has_problems else "Run it again"
    return f"{purpose}, with no key:", f"hardknock-chaos run {shlex.quote(campaign)}"


def keep_what_holds(campaign: str) -> tuple[str, str]:
    command = f"hardknock-chaos baseline {shlex.quote(campaign)} --file baseline.json"
    return "Keep what holds, for CI:", command
