"""Telling new steps from retries."""

import time
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from hardknock_chaos.gateway.pipeline.similarity import MAX_COMPARED_BYTES, Similarity, likeness_of
from hardknock_chaos.protocols.dialect import Dialect, RequestInfo
from hardknock_chaos.protocols.messages import Request
from hardknock_chaos.recordings.times import Span

_MAX_OPEN = 4096
"""Beyond these, the oldest request that never succeeded is forgotten."""
_MAX_IN_DOUBT = 64
"""Beyond these, the oldest is known again only by an equal request."""
_MAX_SIZE_CHANGE = 512
"""New times and ids change a body by fewer bytes. This spares a growing conversation a slow comparison."""
_MAX_WRITES = 64
_LARGEST_WRITE = 2**16
"""A write that is older or larger is known again only by an equal request."""


class _Endpoint(NamedTuple):
    method: str
    path: str | None
    tool: str | None


@dataclass
class Step:
    number: int
    digest: str
    tool_calls_before: int
    attempts: int = 0
    resembles: int | None = None
    """The first of the steps in doubt from which it differs only in the values `made_up`."""
    made_up: set[str] = field(default_factory=set)
    repeats: str | None = None
    """The digest of an earlier write from which it differs only in its times and ids."""

    def again(self) -> int:
        self.attempts += 1
        return self.attempts


@dataclass
class _Sent:
    step: Step
    endpoint: _Endpoint
    size: int
    request: Request | None
    """Kept only until its likeness is first needed."""
    likeness: Similarity | None = None
    is_made_up_for: bool = False


class Steps:
    """A request equal to one whose whole, successful reply has not reached the agent is a retry. Once that
    one has failed or been struck by a fault, so is a request that differs only in its times and ids."""

    def __init__(self, heard: Iterable[bytes] = ()) -> None:
        self.tool_calls = 0
        self._count = 0
        self._open: dict[str, Step] = {}
        self._in_doubt: dict[int, _Sent] = {}
        self._writes: deque[_Sent] = deque(maxlen=_MAX_WRITES)
        self._heard = heard
        self._since = time.time()

    def attempt(
        self, request: Request, dialect: Dialect, facts: RequestInfo, *, after_a_fault: bool = False
    ) -> Step:
        """`after_a_fault` says that a fault has struck some service, so the agent may be starting over."""
        digest = dialect.digest(request)
        step = self._open.get(digest)
        if step is None:
            likeness, earlier = self._comparable(request, dialect, facts, self._in_doubt.values())
            step = self._resent(likeness, earlier, facts) if likeness else None
            if step is None:
                self._count += 1
                step = self._open[digest] = Step(self._count, digest, self.tool_calls)
                self.tool_calls += facts.tool is not None
                if likeness and not facts.generates:
                    self._find_resemblance(step, likeness, earlier)
                if not facts.harmless and len(request.body) <= _LARGEST_WRITE:
                    if after_a_fault:
                        self._find_repeat(step, request, dialect, facts)
                    self._writes.append(_Sent(step, _endpoint(facts), len(request.body), request))
        while len(self._open) > _MAX_OPEN:
            del self._open[next(iter(self._open))]
        step.again()
        return step

    def doubt(self, step: Step, request: Request, facts: RequestInfo) -> None:
        """An attempt has failed, or a fault has struck it, so the agent may send it again."""
        is_new = self._open.get(step.digest) is step and step.number not in self._in_doubt
        if is_new and len(request.body) <= MAX_COMPARED_BYTES:
            self._in_doubt[step.number] = _Sent(step, _endpoint(facts), len(request.body), request)
            if len(self._in_doubt) > _MAX_IN_DOUBT:
                del self._in_doubt[next(iter(self._in_doubt))]

    def settle(self, step: Step) -> None:
        self._in_doubt.pop(step.number, None)
        for each in self._in_doubt.values() if step.resembles else ():
            if step.resembles in (each.step.number, each.step.resembles):
                each.is_made_up_for = True  # so the next call of this shape is other work
        if self._open.get(step.digest) is step:
            del self._open[step.digest]

    def reopen(self, step: Step) -> None:
        self._open.setdefault(step.digest, step)

    def _comparable(
        self, request: Request, dialect: Dialect, facts: RequestInfo, among: Iterable[_Sent]
    ) -> tuple[Similarity | None, list[_Sent]]:
        """The request's likeness, if any of these steps is of its kind and size, and those steps."""
        earlier = [
            each
            for each in among
            if (each.endpoint.method, each.endpoint.tool) == (facts.method, facts.tool)
            and (each.endpoint.path == facts.path or not facts.harmless)
            and abs(each.size - len(request.body)) <= _MAX_SIZE_CHANGE
        ]
        if not earlier:
            return None, []
        span = Span(self._since, time.time())
        for each in earlier:
            if each.request:
                each.likeness = likeness_of(each.request, dialect, span)
                each.request = None
        return likeness_of(request, dialect, span), earlier

    def _resent(self, likeness: Similarity, earlier: list[_Sent], facts: RequestInfo) -> Step | None:
        for each in earlier:
            is_same_place = each.endpoint.path == facts.path
            if is_same_place and each.likeness and each.likeness.is_resent_as(likeness, self._heard):
                return each.step
        return None

    def _find_repeat(self, step: Step, request: Request, dialect: Dialect, facts: RequestInfo) -> None:
        likeness, earlier = self._comparable(request, dialect, facts, self._writes)
        if likeness and (same := self._resent(likeness, earlier, facts)):
            step.repeats = same.repeats or same.digest

    def _find_resemblance(self, step: Step, likeness: Similarity, earlier: list[_Sent]) -> None:
        for each in reversed(earlier):
            if each.is_made_up_for or each.likeness is None:
                continue
            if (values := each.likeness.made_up_in(likeness, self._heard)) is not None:
                step.resembles, step.made_up = each.step.resembles or each.step.number, values
                return


def _endpoint(facts: RequestInfo) -> _Endpoint:
    return _Endpoint(facts.method, facts.path, facts.tool)
