"""The stage that sees a single-use refresh token being sent twice."""

from collections import Counter
from collections.abc import Callable, Mapping
from urllib.parse import parse_qsl

from hardknock_chaos.gateway.core.recorder import Recorder
from hardknock_chaos.gateway.core.replies import ReplyReader
from hardknock_chaos.gateway.core.sink import Backend, Head, Sink
from hardknock_chaos.history import Noted
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.oauth import MAX_OAUTH_BYTES
from hardknock_chaos.protocols.token_replies import fields_of

_NAMES = ("refresh_token", "refreshToken")


def _token_in(fields: Mapping[str, object]) -> str | None:
    return next((token for name in _NAMES if isinstance(token := fields.get(name), str) and token), None)


class RefreshTokens:
    """The refresh tokens that reached one service. One is single-use if a reply gave another in its place.

    It stands behind the faults, since a request that a fault answered has not spent its token."""

    def __init__(self, service: str, recorder: Recorder) -> None:
        self._service = service
        self._recorder = recorder
        self._sent: Counter[str] = Counter()
        self._spent_by: dict[str, int] = {}
        self._has_noted = False

    @staticmethod
    def sent_by(call: Call) -> str | None:
        body = call.request.body
        if call.info.generates or len(body) > MAX_OAUTH_BYTES or b"refresh" not in body:
            return None
        return _token_in(call.request.json or dict(parse_qsl(body.decode("latin-1"))))

    async def handle(self, token: str, onward: Backend, call: Call, sink: Sink) -> None:
        def on_issue(successor: str) -> None:
            if successor != token:
                self._spent_by.setdefault(token, call.id)
                self._look_at(token)

        self._sent[token] += 1
        self._look_at(token)
        await onward(call, _TokenReader(sink, call, on_issue))

    def _look_at(self, token: str) -> None:
        if self._sent[token] > 1 and token in self._spent_by and not self._has_noted:
            self._has_noted = True
            text = f"The agent sent {self._service} the same single-use refresh token twice."
            note = Noted(
                text=text, request=self._spent_by[token], service=self._service, code="refresh_reused"
            )
            self._recorder.add(note)


class _TokenReader(ReplyReader):
    def __init__(self, onward: Sink, call: Call, on_issue: Callable[[str], None]) -> None:
        super().__init__(onward, call)
        self.limit = MAX_OAUTH_BYTES
        self._on_issue = on_issue

    def on_end(self, head: Head) -> None:
        if head.status < 300 and (successor := _token_in(fields_of(head.headers, self.body()))):
            self._on_issue(successor)
