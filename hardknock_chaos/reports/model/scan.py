"""What is particular to a scan's report: its headline, what held, what is unknown, and the files it wrote."""

from collections.abc import Iterator, Sequence

from hardknock_chaos.analysis import survival
from hardknock_chaos.analysis.problems import problems, under_faults
from hardknock_chaos.common.grouping import grouped
from hardknock_chaos.common.units import a_few_of, counted
from hardknock_chaos.reports.model.blocks import LabelledLine, Lines, Section
from hardknock_chaos.reports.wording import problems as wording
from hardknock_chaos.reports.wording import scan
from hardknock_chaos.reports.wording.phrases import show_command
from hardknock_chaos.results import RunResult, Trial

DETAILS = (
    "unjudged_trials",
    "beyond_the_recording",
    "needs_live_model",
    "nothing_holds",
    "fault_fell_short",
    "reflexes_not_tested",
)
"""The caveats that say again, for one profile, what the answer says for all, or that limit no claim."""


def is_scan(result: RunResult) -> bool:
    """True of a scan, and of a later run of the campaign that it left, so that the two read alike."""
    is_scanned = len(result.controls) == 1 and any("like_control" in each.checks for each in result.contracts)
    only_sweeps = {each.method for each in result.envelopes} == {"sweep"}
    only_maps = result.kind == "run" and only_sweeps and not (result.requirements or result.candidates)
    return result.kind == "scan" or (is_scanned and only_maps)


def verdict(result: RunResult) -> tuple[str, str, str | None]:
    """The outcome, the headline, and a doubt that must follow it."""
    found = [each for each in problems(result) if each.has_fault]
    trials = survival.tested(under_faults(result))
    unjudged, undecided = _unjudged(result), _undecided(result)
    doubt = None
    if unjudged:
        doubt = f"{len(unjudged)} of {counted(len(trials), 'trial')} with faults could not be judged"
    elif undecided:
        doubt = f"{counted(len(undecided), 'profile')} had no result"
    elif any(each.fail for each in result.controls):
        doubt = "it also failed with no fault"
    elif result.unreached:
        doubt = "not all that it calls could be tested"
    if found:
        return "broke", f"Found {wording.tally(found)}.", doubt and f"There may be more: {doubt}."
    if not trials:
        return "unknown", "No answer: no fault was tried.", None
    if 2 * len(unjudged) >= len(trials):
        return "unknown", f"No answer: {doubt}.", None
    if doubt:
        return "unknown", f"No full answer: {doubt}; the rest showed no problem.", None
    steps = survival.steps_covered(result)
    gap = f"Only {steps.calls_struck} of its {steps.calls} calls met a fault."
    headline = f"No problem found in {counted(len(trials), 'trial')} with faults."
    return "held", headline, gap if steps.calls_struck < steps.calls else None


def sections(result: RunResult) -> Iterator[Section]:
    yield Section(
        "outcomes", "What held, and what is unknown", "evidence", _block([*_unknown(result), *_held(result)])
    )
    yield Section("scanned", "About this scan", "evidence", _block([*_about(result)]))


def next_steps(result: RunResult, *, has_problems: bool, has_check: bool) -> Iterator[LabelledLine]:
    """With `has_check`, the reader has been told how to verify a recipe."""
    if result.wrote and not has_check:
        purpose, command = scan.run_again(result.wrote[0], has_problems=has_problems)
        yield LabelledLine("Then", purpose, command=command)
    if result.wrote and survival.survivals(result):
        purpose, command = scan.keep_what_holds(result.wrote[0])
        yield LabelledLine("Then", purpose, command=command)


def _block(lines: Sequence[LabelledLine]) -> list[Lines]:
    return [Lines(lines)] if lines else []


def _unjudged(result: RunResult) -> list[Trial]:
    """With those that failed before any fault fired, which say nothing of the fault."""
    trials = survival.tested(under_faults(result))
    return [each for each in trials if not (each.succeeded or (each.judged and each.faults_fired))]


def _undecided(result: RunResult) -> list[str]:
    return list(dict.fromkeys(each.profile for each in survival.undecided(result)))


def _unknown(result: RunResult) -> Iterator[LabelledLine]:
    causes = grouped(_unjudged(result), lambda each: each.cause)
    for cause, trials in sorted(causes.items(), key=lambda each: each[0] == scan.TOLD_THE_MODEL):
        command = None if cause == scan.TOLD_THE_MODEL else show_command(trials[0].id)
        yield LabelledLine("Not judged", scan.unjudged(trials), "unknown", command, trials[0].id)
    if profiles := _undecided(result):
        text = f"{a_few_of(profiles)}: the fault never fired, or too few trials ran."
        yield LabelledLine("No result", text, "unknown")


def _held(result: RunResult) -> Iterator[LabelledLine]:
    survivals = sorted(survival.survivals(result), key=lambda each: not each.stopped)
    for stopped, alike in grouped(survivals, lambda each: each.stopped).items():
        services = grouped(alike, lambda each: wording.service_of(each.trials[0]))
        lists = [f"{service}: {scan.survived(own)}." for service, own in services.items()]
        if stopped:
            yield LabelledLine("Stops", " ".join([scan.stops(alike), *lists]))
        else:
            yield from (LabelledLine("Survives", each, "held") for each in lists)


def _about(result: RunResult) -> Iterator[LabelledLine]:
    if result.services:
        yield LabelledLine("Found", scan.found(result.services))
    yield from (LabelledLine("Not reached", each, "unknown") for each in result.unreached)
    if (steps := survival.steps_covered(result)).calls:
        yield LabelledLine("Covered", scan.covered(steps))
    yield LabelledLine("Not shown", scan.not_shown(result))
    if result.wrote:
        yield LabelledLine("Wrote", wording.in_a_row(result.wrote))
