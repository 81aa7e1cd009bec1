"""The stage of a pipeline in which token replies come to say what a fault's `ttl` is."""

from collections.abc import Iterable
from dataclasses import replace

from hardknock_chaos.common.units import exact_duration
from hardknock_chaos.faults.effects import WARNING
from hardknock_chaos.faults.schedule import Schedule
from hardknock_chaos.faults.stale_credentials import StaleCredentials
from hardknock_chaos.gateway.core.recorder import Recorder
from hardknock_chaos.gateway.core.replies import ReplyEditor
from hardknock_chaos.gateway.core.sink import Backend, Head, Sink
from hardknock_chaos.history import Fired, Noted
from hardknock_chaos.protocols import token_replies
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.messages import JsonObject, Request
from hardknock_chaos.protocols.oauth import MAX_OAUTH_BYTES


class Lifetimes:
    """The middleware for a trial's tokens. All its services share one, since one may issue another's token.

    A JWT whose `exp` was changed has a wrong signature, so a service gets the original in its place."""

    def __init__(self, schedules: Iterable[Schedule], recorder: Recorder) -> None:
        self._recorder = recorder
        self._expiring = [
            (each, each.fault, each.fault.ttl)
            for each in schedules
            if isinstance(each.fault, StaleCredentials) and each.fault.ttl and not each.fault.is_off
        ]
        self._originals: dict[str, str] = {}
        self._note: Noted | None = None

    def __bool__(self) -> bool:
        return bool(self._expiring)

    async def handle(self, service: str, onward: Backend, call: Call, sink: Sink) -> None:
        if call.id and not call.info.generates:
            sink = _TokenEditor(sink, call, service, self)
        if self._note and (request := self._restored(call.request)) != call.request:
            if call.id and not call.info.generates:  # So the agent did not balk at the signature.
                self._note.code = None
            call = replace(call, request=request)
        await onward(call, sink)

    def issue(
        self, service: str, fields: JsonObject, key: str, call: Call | None = None, *, replayed: bool = False
    ) -> JsonObject:
        """Start the life of the token under `key`, and return the reply that says how long it is."""
        own = [each for each in self._expiring if each[1].service == service]
        if not (expiring := own or self._expiring):
            return fields
        recorder, (schedule, fault, ttl) = self._recorder, min(expiring, key=lambda each: each[2])
        told = token_replies.expiring(fields, key, ttl, recorder.clock.date())
        if told != fields:
            detail = f"{service} issued a token, said to live {exact_duration(ttl)}"
            recorder.add(Fired(fault=schedule.index, kind=fault.kind, detail=detail, code=WARNING))
        if told[key] != fields[key]:
            recorder.redactor.add([fields[key], told[key]])
            text = "A JWT's `exp` was lowered, so its signature is wrong. Declared services get the original."
            self._note = self._note or recorder.add(Noted(text=text, code="jwt_unused"))
            self._originals[told[key]] = fields[key]
        elif replayed and call:  # A recording's tokens are all redacted alike, and it accepts any.
            told[key] += f"-{call.id}"
        for schedule, fault, _ in self._expiring:
            asked_at = call.request.path if call and fault.service == service else None
            fault.issued(told[key], asked_at, recorder.elapsed, schedule.memory)
        return told

    def _restored(self, request: Request) -> Request:
        def restored(text: str) -> str:
            return token_replies.JWT.sub(lambda found: self._originals.get(found[0], found[0]), text)

        headers = tuple((name, restored(value)) for name, value in request.headers)
        body = restored(request.body.decode("latin-1")).encode("latin-1")
        return replace(request, target=restored(request.target), headers=headers, body=body)


class _TokenEditor(ReplyEditor):
    def __init__(self, onward: Sink, call: Call, service: str, lifetimes: Lifetimes) -> None:
        super().__init__(onward, call)
        self.limit = MAX_OAUTH_BYTES
        self._service = service
        self._lifetimes = lifetimes

    def applies_to(self, head: Head) -> bool:
        """A body of unknown length may be a slow feed, which must not be held back."""
        may_wait = head.length is not None or token_replies.may_ask_for_a_token(self.call.request)
        return may_wait and head.is_genuine and head.status < 300 and not head.is_stream

    async def edit(self, data: bytes, head: Head) -> bytes | None:
        fields = token_replies.fields_of(head.headers, data)
        if (key := token_replies.token_key(self.call.request, fields)) is None:
            return None
        replayed = head.source == "recording"
        told = self._lifetimes.issue(self._service, fields, key, self.call, replayed=replayed)
        return None if told == fields else token_replies.body_of(head.headers, told)
