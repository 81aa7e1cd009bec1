"""The difference between a real service's own failure, such as an empty account, and an agent's mistake."""

import re
import zlib
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress

import trio

from hardknock_chaos.gateway.backends.timing import UpstreamTiming
from hardknock_chaos.gateway.core.replies import ReplyReader
from hardknock_chaos.gateway.core.sink import Head, Relay, Sink
from hardknock_chaos.history import Replied, refuses_credential
from hardknock_chaos.protocols import aws_events, sse
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.dialect import ReplyInfo
from hardknock_chaos.protocols.messages import Headers, header, inflater, without
from hardknock_chaos.protocols.oauth_flow import metadata_url_in
from hardknock_chaos.redaction.redactor import REDACTED

# Not the bare word "billing": a shop that misses a billing address has found the agent's mistake.
_OUT_OF_CREDIT = re.compile(
    rb"credit.balance|insufficient.(?:quota|credit)|(?:out of|no|enough) credits|payment.required"
    rb"|(?:usage|spend|spending).limit|plan and billing|enable billing|billing to be enabled"
    rb"|billing.(?:error|hard.limit|account|(?:is.)?(?:not.active|not.enabled|disabled))"
    rb"|(?:quota|budget).{0,20}(?:exceeded|exhausted)|exceeded.{0,30}quota|tokens per day",
    re.IGNORECASE,
)
_EARNED = re.compile(r"^invalid_|^validation|image|policy|residency", re.IGNORECASE)
_MCP_ERROR = re.compile(rb'"isError"\s*:\s*true|"error"\s*:\s*\{')
_MAX_READ = 2**14
_MIN_TOKEN_LENGTH = 8
_LAST_EVENTS_KEPT = 64  # usage, annotations and heartbeats may follow the terminal event
_EVENT_OPENINGS = (b"data:", b"event:", b":")


class Credentials:
    """The record of which credentials one service has accepted. Each is known by its number."""

    def __init__(self, heard: Iterable[bytes]) -> None:
        self._heard = heard
        self._current: int | None = None
        self._expired: set[int] = set()
        self._first_headers: set[str] | None = None

    def is_sound(self, number: int | None, call: Call) -> bool:
        """Whether the service should accept the call's credential.

        It should if no fault has refused it, and it is the first presented, the last that worked, or one that
        a reply handed out. With no credential in sight, a call must have all the first call's headers."""
        if number is None or (value := call.credential) is None:
            names = {name.lower() for name, _ in call.request.headers}
            if self._first_headers is None:
                self._first_headers = {name for name in names if not name.startswith("content-")}
            return self._current is None and self._first_headers <= names
        if number in self._expired:
            return False
        self._current = self._current or number
        if number == self._current:
            return True
        token = value.encode(errors="replace")
        return len(token) >= _MIN_TOKEN_LENGTH and any(token in text for text in self._heard)

    def observe(self, number: int | None, reply: Replied) -> None:
        if number and reply.ok:
            self._current = number
        elif number and reply.source == "fault" and refuses_credential(reply.status, reply.error):
            self._expired.add(number)


def watch_reply(
    sink: Sink, call: Call, head: Head, timing: UpstreamTiming, blame: Callable[[str], None], *, is_ours: bool
) -> Sink:
    """Blame a service for a reply that is not the agent's doing. Returns the sink to use.

    With `is_ours`, the harness started the service, and its errors are part of the trial."""
    status = head.status
    if trouble := timing.answered(call, status):
        blame(trouble)
    elif not is_ours and (status == 429 or status >= 500):
        blame(f"really answered {status}")
    elif status >= 400 and call.credential == REDACTED:
        blame(f"refused a replayed token, which is {REDACTED}")
    elif is_ours:
        return sink
    elif status == 402:
        blame("really answered 402, so its account may have run dry")
    elif status in (408, 424) and call.info.generates:  # Bedrock's for a model that timed out or broke
        blame(f"really answered {status}")
    elif status == 401 and call.credential_is_sound:
        if call.credential is None and metadata_url_in(head.headers):
            blame("answered 401 to have the agent sign in, which is trouble only if the agent cannot")
        else:
            blame("really answered 401, though nothing in the trial had made a credential stale")
    elif status == 200 and call.info.generates:
        return _GenerationValidator(sink, call, blame)
    elif status in (400, 403) or (status == 200 and call.info.tool):
        return ErrorReader(sink, call, head, blame)
    return sink


class ErrorReader(Relay):
    """A sink that reads the start of a reply, where the status leaves open whose fault an error is."""

    def __init__(self, onward: Sink, call: Call, head: Head, blame: Callable[[str], None]) -> None:
        super().__init__(onward)
        self.settled = trio.Event()
        """Set once nothing more of the body can change whose fault it is."""
        self._call = call
        self._status = head.status
        self._headers = without(head.headers, "content-encoding")
        self._blame = blame
        self._inflater = inflater(head.headers)
        self._text = b""

    async def send(self, piece: bytes) -> None:
        self.read(piece)
        await self.onward.send(piece)

    def read(self, piece: bytes) -> None:
        """Take the body's next piece, which is empty at its end."""
        if self.settled.is_set():
            return
        with suppress(zlib.error):
            self._text += self._inflater.decompress(piece, _MAX_READ) if self._inflater else piece[:_MAX_READ]
        if problem := self._problem():
            self._blame(problem)
        if problem or not piece or len(self._text) >= _MAX_READ:
            self.settled.set()

    def give_up(self) -> None:
        """No more of the body will come."""
        if not self.settled.is_set():
            self._blame(f"really answered {self._status}, and did not finish saying why")
            self.settled.set()

    def _problem(self) -> str | None:
        if self._status == 200 and not _MCP_ERROR.search(self._text):
            return None
        if _OUT_OF_CREDIT.search(self._text[:_MAX_READ]):
            return f"really answered {self._status}, saying that its account has run dry"
        if self._status != 200 and self._call.credential_is_sound:  # Gemini and AWS have no 401
            info = self._call.read_reply(self._headers, self._text)
            if b"API_KEY_INVALID" in self._text or (info and refuses_credential(None, info.error)):
                return "really refused a key that nothing in the trial had made stale"
        return None


class _GenerationValidator(ReplyReader):
    """A reader that blames the provider for a malformed reply, before any fault can change that reply.

    Of a stream, only the last events and those that mention an error are parsed."""

    def __init__(self, onward: Sink, call: Call, blame: Callable[[str], None]) -> None:
        super().__init__(onward, call)
        self._blame = blame
        self._has_met_error = False
        self._last_events: deque[bytes] = deque(maxlen=_LAST_EVENTS_KEPT)

    def on_event(self, event: bytes) -> None:
        self._last_events.append(event)
        may_be_an_error = event.find(b'"error"') >= 0 or aws_events.is_an_error(event)  # quicker than `in`
        if may_be_an_error and not self._has_met_error:
            self._check_error(self._read_alone(event), event)

    def on_end(self, head: Head) -> None:
        if not self.is_stream:
            self._check_body(head.headers, self.body())
        elif not self._has_met_error and not any(map(self._is_terminal, reversed(self._last_events))):
            self._blame("ended its stream before the model's reply was finished")

    def _read_alone(self, event: bytes) -> ReplyInfo:
        self.info = ReplyInfo()
        self.read_event(sse.data_of(event) or b"")
        return self.info

    def _is_terminal(self, event: bytes) -> bool:
        return sse.data_of(event) == b"[DONE]" or self._read_alone(event).finished

    def _check_body(self, headers: Headers, body: bytes) -> None:
        is_opaque = header(headers, "content-encoding") not in (None, "identity") and not inflater(headers)
        is_mislabelled_stream = body[:256].lstrip().startswith(_EVENT_OPENINGS)
        if is_opaque or is_mislabelled_stream or self.is_too_large():
            return
        if self.read_body(body):
            self._check_error(self.info, body)
        else:
            kind = (header(headers, "content-type") or "no content type")[:60]
            self._blame(f"answered 200 with a body that is not JSON ({kind})")

    def _check_error(self, info: ReplyInfo, text: bytes) -> None:
        if info.error is None:
            return
        self._has_met_error = True
        # Too long a prompt, a bad image or a forbidden request is the agent's own doing, as with a 400.
        is_the_agents = info.permanent or _EARNED.search(info.error)
        if not is_the_agents or "quota" in info.error or _OUT_OF_CREDIT.search(text[:_MAX_READ]):
            self._blame(f"answered 200 and then reported {info.error[:80]}")
