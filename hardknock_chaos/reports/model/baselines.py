"""The report of `baseline`: what was recorded, and what was left out."""

from collections.abc import Iterator, Sequence

from hardknock_chaos.common.units import counted
from hardknock_chaos.errors import ExitCode
from hardknock_chaos.reports.model.blocks import Answer, Block, Paragraph, Section, Statement, Statements
from hardknock_chaos.reports.wording.findings import in_words
from hardknock_chaos.reports.wording.gate import condition_text
from hardknock_chaos.reports.wording.sensitivity import catches, quiet_night
from hardknock_chaos.results import RunResult
from hardknock_chaos.results.base import on_a_recording, placement_text
from hardknock_chaos.results.gate import Condition
from hardknock_chaos.studies.regression.forecast import Pace, pace_of
from hardknock_chaos.studies.regression.sensitivity import Night

_ON_THE_FIRST_SCREEN = 3


def answer(result: RunResult) -> Answer | None:
    if result.kind != "baseline":
        return None
    is_written = result.exit_code == ExitCode.OK
    decision = "The baseline was recorded." if is_written else "No baseline was recorded."
    if result.recorded is None:  # The run was stored before its conditions were.
        return Answer("mapped", decision, "Its file lists the scenarios that held.")
    held, dropped = result.recorded.held, result.recorded.dropped
    basis = on_a_recording(next((each.basis for each in held), None))
    headline = f"{len(held)} of {counted(len(held) + len(dropped), 'scenario')} held{basis}."
    if dropped and is_written:
        headline += f" {counted(len(dropped), 'is', 'are')} left out, and will not be checked."
    if not (is_written and held):
        return Answer("mapped", decision, headline)
    night = Night(held)
    support = [Paragraph(catches(night)), Paragraph(quiet_night(night, _pace(result)))]
    return Answer("mapped", decision, headline, support)


def _pace(result: RunResult) -> Pace:
    """By the run's own clock. Its controls may have been live where a night is replayed, and cost more."""
    seconds = result.duration_ms / 1000 / len(result.trials) if result.duration_ms and result.trials else None
    return Pace(seconds, pace_of([each for each in result.trials if each.purpose == "gate"], 1).cost)


def sections(result: RunResult) -> Iterator[Section]:
    if result.recorded is None:
        return
    dropped = result.recorded.dropped
    first, rest = dropped[:_ON_THE_FIRST_SCREEN], dropped[_ON_THE_FIRST_SCREEN:]
    more = [Paragraph(f"And {counted(len(rest), 'more scenario')}, further down.")] if rest else []
    yield Section("left-out", "What was left out", "answer", [*_listed("left out", first), *more])
    yield Section("recorded", "What held", "evidence", _listed("holds", result.recorded.held))
    yield Section("left-out", "Also left out", "evidence", _listed("left out", rest))


def next_steps(result: RunResult) -> Iterator[Paragraph]:
    if result.kind == "baseline" and result.exit_code == ExitCode.OK:
        said = "Commit the baseline's file, and give it to `run --baseline` each night."
        yield Paragraph(said, is_detail=True)  # The command ends by saying this, with the file's name.


def _listed(outcome: str, conditions: Sequence[Condition]) -> list[Block]:
    items = [Statement(outcome, condition_text(each), "", _counts(each)) for each in conditions]
    return [Statements("Scenario", items)] if items else []


def _counts(condition: Condition) -> str:
    said = f"passed {condition.successes}/{condition.trials}"
    said += f", {placement_text(condition.placement, condition.faults)}" if condition.placement else ""
    if condition.later:
        said = "passed {}/{}, and at later steps {}/{} or better".format(
            condition.successes, condition.trials, *condition.later
        )
    if tasks := condition.tasks:
        said += f"; on {tasks.tried - tasks.set_aside} of {tasks.total:,} tasks"
        said += f", with {tasks.set_aside} more set aside" if tasks.set_aside else ""
    if "abandoned_step" in (condition.findings or ()):
        said += f"; it {in_words('abandoned_step')}"
    return said
