"""The numbering of a service's steps, which tells a new step from a retry."""

from collections import Counter, deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from hardknock_chaos.gateway.pipeline.similarity import MAX_COMPARED_BYTES, RequestFingerprint, fingerprint_of
from hardknock_chaos.history.numbering import StepNumbers
from hardknock_chaos.protocols.dialect import Dialect, RequestInfo
from hardknock_chaos.protocols.messages import Request
from hardknock_chaos.recordings.times import TimeSpan

_MAX_OPEN = 4096
"""Steps that have not succeeded. Beyond these, the oldest is forgotten."""
_MAX_IN_DOUBT = 64
"""Steps that failed or were struck. Beyond these, only an equal request is a retry of the oldest."""
_MAX_SIZE_CHANGE = 512
"""New times and ids change a body by fewer bytes. This spares a growing conversation a slow comparison."""
_MAX_WRITES = 64
_MAX_WRITE_SIZE = 2**16
"""Only an equal request counts as a repeat of a write that is older or larger than these."""


@dataclass
class Step:
    """One request of the agent, with all its retries."""

    number: int
    digest: str
    tool_calls_before: int
    turn: int = 0
    attempts: int = 0
    resembles: int | None = None
    """The first step in doubt from which this one differs only in the values `made_up`."""
    made_up: set[str] = field(default_factory=set)
    repeats: str | None = None
    """The digest of an earlier write from which this one differs only in its times and ids."""
    struck_attempt: int | None = None
    """The latest attempt that a fault struck, or that failed."""

    def again(self) -> int:
        self.attempts += 1
        return self.attempts


@dataclass
class _Sent:
    step: Step
    info: RequestInfo
    size: int
    request: Request | None
    """Kept only until its fingerprint is first needed."""
    fingerprint: RequestFingerprint | None = None
    is_replaced: bool = False


class Steps:
    """The steps of one service.

    A request is a retry if it equals one whose whole, successful reply has not reached the agent. A step
    that failed or was struck is in doubt: then one that differs only in times and ids is a retry too.

    On stdio an agent cannot hang up, so a reply that it no longer waits for still arrives. There, a repeat of
    a struck request is a retry if the controls sent it less often, which `usual(digest)` says."""

    def __init__(
        self,
        heard: Iterable[bytes],
        date: Callable[[], float],
        usual: Callable[[str], int] = lambda _: 0,
    ) -> None:
        self._usual = usual
        self._answered: Counter[str] = Counter()
        self._maybe_too_late: dict[str, Step] = {}
        self.tool_calls = 0
        self._numbers = StepNumbers()
        self._turn = 0
        self._open: dict[str, Step] = {}
        self._in_doubt: dict[int, _Sent] = {}
        self._writes: deque[_Sent] = deque(maxlen=_MAX_WRITES)
        self._heard = heard
        self._date = date
        self._since = date()

    def attempt(
        self,
        request: Request,
        dialect: Dialect,
        info: RequestInfo,
        *,
        after_a_fault: bool = False,
        reserved: int | None = None,
    ) -> Step:
        """Count an attempt, and return its step. After a fault, the agent may be repeating old writes.

        If the step is new, it gets the `reserved` number."""
        digest = dialect.digest(request)
        if late := self._maybe_too_late.pop(digest, None):
            self.reopen(late)
        step = self._open.get(digest)
        if step is None:
            fingerprint, earlier = self._comparable(request, dialect, info, self._in_doubt.values())
            step = self._resent(fingerprint, earlier, info) if fingerprint else None
            if step is None:
                number = reserved or self.reserve(housekeeping=info.housekeeping)
                step = self._open[digest] = Step(number, digest, self.tool_calls, self._turn)
                self.tool_calls += info.tool is not None
                if fingerprint and not info.generates:
                    self._find_resemblance(step, fingerprint, earlier)
                if not info.harmless and len(request.body) <= _MAX_WRITE_SIZE:
                    if after_a_fault:
                        self._find_repeat(step, request, dialect, info)
                    self._writes.append(_Sent(step, info, len(request.body), request))
        while len(self._open) > _MAX_OPEN:
            del self._open[next(iter(self._open))]
        step.again()
        return step

    def reserve(self, *, housekeeping: bool) -> int:
        """A number for a step that has yet to arrive."""
        return self._numbers.take(housekeeping=housekeeping)

    def doubt(self, step: Step, request: Request, info: RequestInfo) -> None:
        """An attempt has failed, or a fault has struck it, so the agent may send it again."""
        step.struck_attempt = step.attempts
        is_new = self._open.get(step.digest) is step and step.number not in self._in_doubt
        if is_new and len(request.body) <= MAX_COMPARED_BYTES:
            self._in_doubt[step.number] = _Sent(step, info, len(request.body), request)
            if len(self._in_doubt) > _MAX_IN_DOUBT:
                del self._in_doubt[next(iter(self._in_doubt))]

    def settle(self, step: Step, *, may_go_unheard: bool = False) -> None:
        if may_go_unheard and (usual := self._usual(step.digest)):
            self._answered[step.digest] += 1
            if step.struck_attempt == step.attempts and self._answered[step.digest] >= usual:
                self._maybe_too_late[step.digest] = step
        self._in_doubt.pop(step.number, None)
        for each in self._in_doubt.values() if step.resembles else ():
            if step.resembles in (each.step.number, each.step.resembles):
                each.is_replaced = True  # so the next call of this shape is other work
        if self._open.get(step.digest) is step:
            del self._open[step.digest]

    def reopen(self, step: Step) -> None:
        if step.turn == self._turn:
            self._open.setdefault(step.digest, step)

    def begin_turn(self) -> None:
        """The agent has been asked anew, so no request from now on retries or repeats an earlier one."""
        self._turn += 1
        for earlier in (self._open, self._in_doubt, self._maybe_too_late, self._writes):
            earlier.clear()

    def _comparable(
        self, request: Request, dialect: Dialect, info: RequestInfo, among: Iterable[_Sent]
    ) -> tuple[RequestFingerprint | None, list[_Sent]]:
        """The request's fingerprint, and the steps of its kind and size. None if there is no such step."""
        earlier = [
            each
            for each in among
            if (each.info.method, each.info.tool) == (info.method, info.tool)
            and (each.info.path == info.path or not info.harmless)
            and abs(each.size - len(request.body)) <= _MAX_SIZE_CHANGE
        ]
        if not earlier:
            return None, []
        span = TimeSpan(self._since, self._date())
        for each in earlier:
            if each.request:
                each.fingerprint = fingerprint_of(each.request, dialect, span)
                each.request = None
        return fingerprint_of(request, dialect, span), earlier

    def _resent(
        self, fingerprint: RequestFingerprint, earlier: list[_Sent], info: RequestInfo
    ) -> Step | None:
        for each in earlier:
            is_same_place = each.info.path == info.path
            if is_same_place and each.fingerprint and each.fingerprint.is_resent_as(fingerprint, self._heard):
                return each.step
        return None

    def _find_repeat(self, step: Step, request: Request, dialect: Dialect, info: RequestInfo) -> None:
        fingerprint, earlier = self._comparable(request, dialect, info, self._writes)
        if fingerprint and (same := self._resent(fingerprint, earlier, info)):
            step.repeats = same.repeats or same.digest

    def _find_resemblance(self, step: Step, fingerprint: RequestFingerprint, earlier: list[_Sent]) -> None:
        for each in reversed(earlier):
            if each.is_replaced or each.fingerprint is None:
                continue
            if (values := each.fingerprint.made_up_in(fingerprint, self._heard)) is not None:
                step.resembles, step.made_up = each.step.resembles or each.step.number, values
                return
