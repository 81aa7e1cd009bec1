"""The alignment of two histories by their steps, in time that grows with their length and no faster."""

from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal

from hardknock_chaos.common.grouping import grouped
from hardknock_chaos.history import (
    CONNECTION,
    SLACK_MS,
    Exchange,
    Fired,
    History,
    Requested,
    times_done_by,
)
from hardknock_chaos.verdicts.routine import folded, is_unsafe

StepDifference = Literal["fault", "reply", "gave_up", "repeated", "unmatched", "other_body", "other_order"]
"""How the two trials differ at a step. `fault` and `reply` are what the agent met, and the rest is what it
did: in one trial it never got the step to succeed; it sent a write more often; only one trial has the step;
the requests differ; it came after the next step in one trial, and before it in the other."""
_MET = ("fault", "reply")


@dataclass(slots=True)
class TakenStep:
    """A call with all its retries, or else a fault that struck no request, such as a kill."""

    attempts: Sequence[Exchange]
    faults: Sequence[Fired]
    at_ms: float
    repeats: int | None = None
    """The number of an earlier step that sent the same write."""

    @property
    def request(self) -> Requested | None:
        return self.attempts[0].request if self.attempts else None

    @property
    def ok(self) -> bool:
        return any(each.ok for each in self.attempts)

    @property
    def is_work(self) -> bool:
        return self.request is not None and not self.request.housekeeping

    @property
    def times_done(self) -> int:
        """How often it may have had an effect that is not safe to repeat."""
        return times_done_by(self.attempts) if self.attempts and is_unsafe(self.attempts[-1]) else 0

    def ended_before(self, other: "TakenStep") -> bool:
        """Clearly so. Calls that are sent side by side can arrive a little apart."""
        reply = self.attempts[-1].reply if self.attempts else None
        return reply is not None and reply.at_ms + SLACK_MS < other.at_ms


@dataclass(slots=True)
class AlignedRow:
    """A step of the first trial, the same step of the second, or both."""

    first: TakenStep | None
    second: TakenStep | None
    differences: list[StepDifference] = field(default_factory=list)
    uncompared: bool = False
    """The requests are not equal, and it is not known whether only ids or times differ."""

    @property
    def sides(self) -> tuple[TakenStep | None, TakenStep | None]:
        return self.first, self.second

    @property
    def step(self) -> TakenStep:
        return next(filter(None, self.sides))

    @property
    def act(self) -> StepDifference | None:
        """What the agent did differently here."""
        return next((each for each in self.differences if each not in _MET), None)


@dataclass(frozen=True)
class Alignment:
    """Every step of two trials, and the positions in `rows` of the differences that matter most."""

    rows: Sequence[AlignedRow]
    first_difference: int | None
    first_fault: int | None
    """The first fault that the two did not meet alike."""
    first_act: int | None
    """The first thing that the agent did differently from that fault on, or else at all."""


def align(first: History, second: History) -> Alignment:
    ours, theirs = _steps(first), _steps(second)
    rows = list(_rows(ours, theirs, _partners(ours, theirs)))
    for row in rows:
        row.differences += _differences(row)
    shared = [(row, row.first, row.second) for row in rows if row.first and row.second and row.step.is_work]
    for (row, our, their), (_, our_next, their_next) in pairwise(shared):
        if our.ended_before(our_next) and their_next.ended_before(their):
            row.differences.append("other_order")
    differing = [at for at, row in enumerate(rows) if row.differences]
    fault = next((at for at in differing if "fault" in rows[at].differences), None)
    acts = list(_acts(rows))
    act = next((at for at in acts if at >= (fault or 0)), next(iter(acts), None))
    return Alignment(rows, next(iter(differing), None), fault, act)


def _acts(rows: Sequence[AlignedRow]) -> Iterator[int]:
    """A conversation that differs once does so in every later call, which says nothing new."""
    diverged: set[str] = set()
    for at, row in enumerate(rows):
        if row.act == "other_body" and (exchange := row.step.attempts[-1]).asks_a_model:
            if exchange.request.service in diverged:
                continue
            diverged.add(exchange.request.service)
        if row.act:
            yield at


def _steps(history: History) -> list[TakenStep]:
    steps = [TakenStep([], [each], each.at_ms) for each in history.of(Fired) if each.request is None]
    writes: dict[Hashable, Requested] = {}
    for attempts in _with_retries(history):
        step = TakenStep(attempts, [it for each in attempts for it in each.faults], attempts[0].request.at_ms)
        if step.times_done:
            request = attempts[0].request
            earlier = writes.setdefault((request.service, request.turn, request.digest), request)
            step.repeats = None if earlier is request else earlier.step
        steps.append(step)
    return sorted(steps, key=lambda each: each.at_ms)


def _with_retries(history: History) -> Iterable[list[Exchange]]:
    """Each step's attempts. One that is sent again with values made up anew is a retry here too."""

    def origin(exchange: Exchange) -> Hashable:
        request = exchange.request
        return request.service, (None if request.may_be_another else request.resembles) or request.step

    return grouped(history.exchanges(), origin).values()


def _call(step: TakenStep) -> Hashable:
    """The kind of call, whatever the ids in its path."""
    if (request := step.request) is None:
        return step.faults[0].kind
    return request.service, request.method, folded(step.attempts[0].call), request.model


def _content(step: TakenStep) -> Hashable:
    return _call(step), step.request and (step.request.gist or step.request.digest)


def _whole(step: TakenStep) -> Hashable:
    return _content(step), step.request and step.request.path


def _purpose(step: TakenStep) -> Hashable:
    """A write that is sent again is not some later call of its kind."""
    return _call(step), step.repeats is None


def _service(step: TakenStep) -> Hashable:
    return step.request and step.is_work and step.request.service


def _partners(ours: Sequence[TakenStep], theirs: Sequence[TakenStep]) -> dict[int, int]:
    """For each of our steps, its position in theirs. The closest likeness wins, and among equals the n-th
    goes with the n-th. So it does not matter in which order different calls came."""
    partners: dict[int, int] = {}

    def pair(key: Callable[[TakenStep], Hashable], mine: Sequence[int], others: Sequence[int]) -> None:
        taken = set(partners.values())
        free = grouped((at for at in others if at not in taken), lambda at: key(theirs[at]))
        waiting = {likeness: deque(positions) for likeness, positions in free.items() if likeness}
        for at in mine:
            if at not in partners and (candidates := waiting.get(key(ours[at]))):
                partners[at] = candidates.popleft()

    mine, others = range(len(ours)), range(len(theirs))
    for key in (_whole, _content, _purpose):
        pair(key, mine, others)
    # A refused connection cannot say what it was for.
    pair(_service, [at for at in mine if _is_refused(ours[at])], others)
    pair(_service, mine, [at for at in others if _is_refused(theirs[at])])
    return partners


def _is_refused(step: TakenStep) -> bool:
    return step.request is not None and step.request.method == CONNECTION and not step.request.digest


def _rows(
    ours: Sequence[TakenStep], theirs: Sequence[TakenStep], partners: dict[int, int]
) -> Iterator[AlignedRow]:
    """In our order. A step that only they took comes before the next one that both did."""
    alone = deque(sorted(set(range(len(theirs))) - set(partners.values())))
    for at, step in enumerate(ours):
        while at in partners and alone and alone[0] < partners[at]:
            yield AlignedRow(None, theirs[alone.popleft()])
        yield AlignedRow(step, theirs[partners[at]] if at in partners else None)
    yield from (AlignedRow(None, theirs[at]) for at in alone)


def _differences(row: AlignedRow) -> Iterator[StepDifference]:
    ours, theirs = row.sides
    if ours is None or theirs is None:
        if row.step.faults:
            yield "fault"
        if row.step.is_work:
            yield "repeated" if row.step.repeats else "unmatched"
        return
    if not _met_the_same_faults(ours, theirs):
        yield "fault"
    if _answer(ours) != _answer(theirs) and not any(map(_ends_in_a_fault, (ours, theirs))):
        yield "reply"
    if ours.ok != theirs.ok and not _was_refused_for_good(theirs if ours.ok else ours):
        yield "gave_up"
    if max(ours.times_done, 1) != max(theirs.times_done, 1):
        yield "repeated"
    if ours.is_work and ours.request and theirs.request and ours.request.digest != theirs.request.digest:
        row.uncompared = not (ours.request.gist and theirs.request.gist)
        if not row.uncompared and ours.request.gist != theirs.request.gist:
            yield "other_body"


def _met_the_same_faults(ours: TakenStep, theirs: TakenStep) -> bool:
    """For as many attempts as both made. Further ones are the agent's doing."""
    hits = ([it.was_hit for each in step.attempts for it in each.tries] for step in (ours, theirs))
    faults = ([(each.kind, each.detail) for each in step.faults] for step in (ours, theirs))
    return all(one == other for pair in (hits, faults) for one, other in zip(*pair, strict=False))


def _ends_in_a_fault(step: TakenStep) -> bool:
    return not step.attempts or bool(step.attempts[-1].faults)


def _was_refused_for_good(step: TakenStep) -> bool:
    reply = step.attempts[-1].reply
    return reply is not None and reply.is_own_refusal and not step.faults


def _answer(step: TakenStep) -> Hashable:
    reply = step.attempts[-1].reply if step.attempts else None
    return reply and (reply.status, reply.error, *sorted(reply.tool_calls or ()))
