"""The lines of a scan's answer that follow its problems: what held, what is unknown, and what is next."""

import shlex
from collections.abc import Iterator, Sequence

from hardknock_chaos.analysis.survival import StepsCovered, Survival
from hardknock_chaos.common.units import a_few_of, counted
from hardknock_chaos.reports.wording import scope
from hardknock_chaos.reports.wording.findings import in_words
from hardknock_chaos.reports.wording.problems import by_service, sentence, service_of, trouble
from hardknock_chaos.reports.wording.text import clipped
from hardknock_chaos.results import FoundService, RunResult, Trial

TOLD_THE_MODEL = "needs_live_model"
_LONGEST_REASON = 260


def survived(survival: Survival) -> str:
    """The trouble that it bore, with all that limits the claim."""
    coverage, trials = survival.envelope.coverage, survival.trials
    limits = [*scope.staying_under([survival.point]), *scope.untried([survival.point])]
    if coverage and 0 < coverage.struck < coverage.steps:
        limits.append(f"at {coverage.struck} of {coverage.steps} calls")
    if coverage and coverage.fails_together:
        limits.append("at one call at a time")
    if abandoned := list(dict.fromkeys(call for trial in trials for call in trial.abandoned)):
        limits.append(f"by going without {a_few_of(abandoned)}")
    if coverage and coverage.findings:
        limits.append(f"but it {' and '.join(map(in_words, coverage.findings))}")
    if any(trial.crash for trial in trials):
        limits.append("on an uncaught error")
    harshest = max(trials, key=lambda trial: trial.max_streak)
    return trouble(harshest) + (f" ({'; '.join(limits)})" if limits else "")


def unjudged(trials: Sequence[Trial]) -> str:
    """Trials that were not judged for one cause."""
    where = by_service((service_of(trial), trouble(trial)) for trial in _one_a_profile(trials))
    count, first = counted(len(trials), "trial"), trials[0]
    if first.cause == TOLD_THE_MODEL:
        return f"In {count} it told the model; `--live` shows what it does next: {where}."
    early = "It failed before any fault fired. " if first.verdict == "fail" else ""
    return f"{count} {where}. {early}{sentence(clipped(first.reason, _LONGEST_REASON))}"


def _one_a_profile(trials: Sequence[Trial]) -> list[Trial]:
    return list({trial.profile: trial for trial in reversed(trials)}.values())[::-1]


def found(services: Sequence[FoundService]) -> str:
    def one(service: FoundService) -> str:
        writes = counted(service.writes, "write") if service.writes else ""
        facts = [counted(service.calls, "call"), writes, service.found_by]
        return f"{service.name} ({', '.join(filter(None, facts))})"

    return ", ".join(map(one, services))


def covered(steps: StepsCovered) -> str:
    share = f"{steps.calls_struck} of its {counted(steps.calls, 'call')}"
    if steps.calls_struck == steps.calls:
        share = f"all {steps.calls} of its calls" if steps.calls > 1 else "its only call"
    if not steps.places:
        return f"Faults struck {share}."
    if steps.places_struck == steps.places:
        return f"Faults struck {share}, and each fault every call that it fits."
    percent = 100 * steps.places_struck // steps.places
    tried = f"{steps.places_struck} of {steps.places} pairs of a fault and a call"
    return f"Faults struck {share}; {tried} were tried ({percent}%)."


def not_shown(result: RunResult) -> str:
    if any(trial.basis == "prefix" for trial in result.trials):
        return (
            "Other prompts and conversations. The model was live only after a fault; the rest was replayed."
        )
    return (
        "A recording tests the agent's code, not how the model answers a fault, or other prompts. "
        "`scan --live COST` lets the model go on after a fault, and still makes no real write."
    )


def next_steps(campaign: str, *, has_problems: bool) -> Iterator[tuple[str, str]]:
    """Each command, after what it is for."""
    file = shlex.quote(campaign)
    yield (
        f"{'Test your fix' if has_problems else 'Run it again'}, with no key:",
        f"hardknock-chaos run {file}",
    )
    yield "Keep what holds, for CI:", f"hardknock-chaos baseline {file} --file baseline.json"
