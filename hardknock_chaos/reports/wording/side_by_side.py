"""The differences between two trials, in words."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, takewhile

from hardknock_chaos.analysis.side_by_side.alignment import AlignedRow, Alignment, StepDifference, TakenStep
from hardknock_chaos.analysis.side_by_side.counterparts import Counterpart, Relation
from hardknock_chaos.common.units import counted
from hardknock_chaos.history import Checked, Exchange, Exited
from hardknock_chaos.reports.wording.phrases import compare_command
from hardknock_chaos.reports.wording.text import safe_lines
from hardknock_chaos.reports.wording.timeline import call_text, exit_text, fault_text, reply_text, step_name
from hardknock_chaos.reports.wording.trials import actor, arm, condition, verdict_word
from hardknock_chaos.results import Envelope, Trial

Names = tuple[str, str]
"""What a sentence calls the first trial and the second."""
NO_COUNTERPART = "No trial of this task passed in this run, so there is none to compare with."
_RELATIONS: dict[Relation, str] = {
    "twin": "its twin, which met the same faults and passed",
    "same_faults": "which passed under the same faults",
    "same_level": "which passed at the same level, struck at another step",
    "milder": "which passed at the nearest milder level",
    "no_fault": "which passed with no fault",
    "other_faults": "which passed under other faults",
    "other_agent": "in which another agent passed",
}
_LABELS = {"first": "First difference", "fault": "The fault", "agent": "What the agent did"}
_ASIDES: dict[StepDifference, str] = {
    "other_body": "the body or query differs",
    "other_order": "in another order",
}


def counterpart(other: Counterpart) -> str:
    return f"{other.trial.id}, {relation(other)}"


def relation(other: Counterpart) -> str:
    return _RELATIONS[other.relation]


def names(first: Trial, second: Trial) -> Names:
    words = [
        "the passing trial" if each.succeeded else "the failing trial" if each.judged else ""
        for each in (first, second)
    ]
    return (words[0], words[1]) if all(words) and words[0] != words[1] else (first.id, second.id)


def setting(trial: Trial, other: Trial, envelopes: Iterable[Envelope]) -> str:
    """A trial's condition, with its agent, task and fix where the other's are not the same."""
    parts = [
        actor(trial) if actor(trial) != actor(other) else "",
        f"task {trial.task}" if trial.task != other.task else "",
        condition(trial, envelopes) if trial.faults else "no fault",
        arm(trial) if trial.treatment or other.treatment else "",
    ]
    return ", ".join(filter(None, parts))


def mismatches(first: Trial, second: Trial, first_run: str, second_run: str) -> Iterator[str]:
    """What else than a fault or chance may explain a difference."""
    if first.id == second.id:
        yield "These are one and the same trial."
    if first_run != second_run:
        yield (
            f"They are of different runs, so the agent or its inputs may have changed between them: "
            f"`{compare_command(first_run, second_run)}` says what did."
        )
    if first.task != second.task:
        yield f"They are of different tasks, '{first.task}' and '{second.task}', so they need not be alike."
    if actor(first) != actor(second):
        yield f"They are of different agents: {actor(first)} and {actor(second)}."


def likeness(alignment: Alignment, *, ends_otherwise: bool) -> Iterator[str]:
    """What is the same, and how far that is known."""
    if alignment.first_difference is None and not ends_otherwise:
        yield "No difference was found, apart from retries, ids, ports, paths and times."
    elif not alignment.rows:
        yield "Neither called a service."
    elif alignment.first_act is None:
        rest = "It differs in how it ended." if ends_otherwise else "It ended alike, too."
        yield f"Retries and ids apart, the agent made the same calls in both. {rest}"
    if unknown := sum(row.uncompared for row in alignment.rows):
        yield (
            f"At {counted(unknown, 'step')} the bodies are not equal, but were too large or are too old to "
            "tell whether more than ids and times differ."
        )


def label(kind: str, *, is_first: bool) -> str:
    if is_first and kind == "agent":
        return "First difference, by the agent"
    return _LABELS["first" if is_first else kind]


def fault(row: AlignedRow, names: Names) -> str:
    def met(step: TakenStep | None) -> tuple[str, str]:
        if not (step and step.faults):
            return "no fault", ""
        first, count = step.faults[0], len(step.faults)
        return f"{first.kind} ({first.detail})", f" {count:,} times" if count > 1 else " once"

    (ours, our_times), (theirs, their_times) = map(met, row.sides)
    struck = next(step for step in row.sides if step and step.faults)
    said = f"{names[0]} met {ours}{our_times}, and {names[1]} met {'it' if theirs == ours else theirs}"
    said += f"{their_times}."
    return f"At {_place(struck)}, {said}" if struck.request else _capital(said)


def reply(row: AlignedRow, names: Names) -> str:
    ours, theirs = (_outcome(step.attempts[-1]) for step in row.sides if step)
    return f"At {_place(row.step)}, {names[0]} got the reply '{ours}', and {names[1]} '{theirs}'."


def act(rows: Sequence[AlignedRow], at: int, names: Names, ends: Sequence[Exited | None]) -> str:
    row = rows[at]
    ours, theirs = row.sides
    if ours is None or theirs is None:
        return _alone(rows, at, names)
    if row.act == "gave_up":
        side = int(ours.ok)
        return _gave_up(rows, at, side, names, ends[side])
    if row.act == "repeated":
        side = int(ours.times_done < theirs.times_done)
        more, fewer = (theirs, ours) if side else (ours, theirs)
        return (
            f"In {names[side]} it sent {_place(more)} again, so that it reached the service "
            f"{counted(more.times_done, 'time')}; in {names[1 - side]}, {counted(fewer.times_done, 'time')}."
        )
    if row.act == "other_order":
        return f"It made {_place(ours)} earlier among its calls in {names[0]} than in {names[1]}."
    passed_on = ", or passed on a reply that differed" if ours.attempts[-1].asks_a_model else ""
    return f"At {_place(ours)}, it sent another body or query{passed_on}."


def _gave_up(rows: Sequence[AlignedRow], at: int, side: int, names: Names, end: Exited | None) -> str:
    own, other = (step for step in rows[at].sides[:: -1 if side else 1] if step)
    attempts = counted(_tries(own), "attempt") + _with_a_reflex(own)
    went_on = any(
        step and step.is_work and step.at_ms > own.at_ms for row in rows if (step := row.sides[side])
    )
    code = end.exit_code if end else None
    if end and not went_on and (code is None or code < 0):
        when = f"when it {'was ' if code else ''}{ending(end)}"
        said = f"it was still at {_place(own)}, after {attempts}, {when}"
    else:
        then = ", and went on" if went_on else f", and {ending(end)}" if end else ""
        said = f"it gave up {_place(own)} after {attempts}{then}"
    success = f"attempt {_tries(other)} succeeded{_with_a_reflex(other)}"
    return f"In {names[side]} {said}. In {names[1 - side]}, {success}."


def _tries(step: TakenStep) -> int:
    return sum(len(each.tries) for each in step.attempts)


def _with_a_reflex(step: TakenStep) -> str:
    by_a_reflex = _tries(step) - len(step.attempts)
    return f" (a reflex made {by_a_reflex:,} of the attempts)" if by_a_reflex else ""


def _alone(rows: Sequence[AlignedRow], at: int, names: Names) -> str:
    """A step that one trial lacks is told as the failing trial's doing, if one of them is that."""
    side, step = int(rows[at].first is None), rows[at].step
    if step.repeats:
        again = f"it sent step {step.repeats} again, as {_place(step)}"
        return f"In {names[side]} {again}. In {names[1 - side]} it did not."
    alike = list(takewhile(lambda row: row.sides[1 - side] is None, rows[at:]))
    others = sum(row.step.is_work for row in alike) - 1
    more = f" and {counted(others, 'more call')}" if others else ""
    if names[side] == "the failing trial":
        return f"In {names[side]} it made {_place(step)}{more}, which it did not in {names[1 - side]}."
    verb = "ended before" if at + len(alike) == len(rows) else "skipped"
    return f"In {names[1 - side]} it {verb} {_place(step)}{more}, which it made in {names[side]}."


def _place(step: TakenStep) -> str:
    request = step.attempts[0].request
    where = f"{request.service} ({call_text(request)})"
    return f"a protocol message to {where}" if request.housekeeping else f"step {request.step} of {where}"


def _capital(text: str) -> str:
    return text if text.startswith("t-") else text[:1].upper() + text[1:]


def _outcome(exchange: Exchange) -> str:
    return reply_text(exchange.reply, exchange.request) if exchange.reply else "never answered"


def step_lines(step: TakenStep, differences: Sequence[StepDifference]) -> Iterator[str]:
    if (request := step.request) is None:
        yield f"FAULT {fault_text(step.faults[0], None)}"
        return
    call = f"{request.service} {step_name(request)} -> {call_text(request)}"
    if not (step.faults or step.attempts[1:]):
        yield f"{call} <- {_outcome(step.attempts[0])}"
    else:
        yield call
        yield from _attempt_lines(step.attempts)
    yield from (f"({_ASIDES[each]})" for each in differences if each in _ASIDES)


def _attempt_lines(attempts: Sequence[Exchange]) -> Iterator[str]:
    """Attempts in a row that went alike share their lines."""

    def course(numbered: tuple[int, Exchange]) -> tuple[str, ...]:
        each = numbered[1]
        faults = dict.fromkeys(f"FAULT {fault_text(fired, each)}" for fired in each.faults)
        again = f", after a reflex made {counted(len(each.tries) - 1, 'more try', 'more tries')}"
        return *faults, _outcome(each) + (again if each.tries[1:] else "")

    for (*faults, outcome), group in groupby(enumerate(attempts, 1), course):
        first, *rest = (number for number, _ in group)
        yield from faults
        yield f"{f'attempts {first} to {rest[-1]}' if rest else f'attempt {first}'} <- {outcome}"


def fold(rows: Sequence[AlignedRow]) -> str:
    work = [row for row in rows if row.step.is_work]
    parts = [counted(len(work), "step")] if work else []
    parts += [counted(len(rows) - len(work), "other event")] if len(work) < len(rows) else []
    what, differing = " and ".join(parts), sum(bool(row.differences) for row in rows)
    if any(all(row.sides[side] is None for row in rows) for side in (0, 1)):
        return f"{what} that only one of them has"
    return f"{what}, with a difference at {differing:,}" if differing else f"{what} with no difference"


def verdict(trial: Trial) -> str:
    return f"{verdict_word(trial)[0]}: {trial.reason}".removesuffix(": ")


def ending(end: Exited | None) -> str:
    return exit_text(end.exit_code) if end else "no exit was recorded"


def check(name: str, checked: Checked | None) -> list[str]:
    if checked is None:
        return [f"not run: {name}"]
    return [
        f"{checked.outcome}: {name}",
        *([] if checked.outcome == "accepted" else safe_lines(checked.output)),
    ]


def own_lines(own: Sequence[str], whole: Sequence[str], *, differs: bool) -> list[str]:
    """The lines of an output or a patch that the other trial lacks."""
    if not whole:
        return ["(none)"]
    shared = counted(len(whole) - len(own), "line")
    return [
        *own,
        *([f"({shared} in both)" if differs else f"{shared}, alike"] if len(own) < len(whole) else []),
    ]
