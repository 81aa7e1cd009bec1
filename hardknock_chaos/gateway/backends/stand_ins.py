"""Stand-in credentials, which keep a real secret from the agent. It renews them as RFC 6749 says."""

import base64
import secrets
from collections.abc import Awaitable, Callable
from dataclasses import replace
from urllib.parse import parse_qsl, quote

from hardknock_chaos.gateway.core.recorder import Recorder
from hardknock_chaos.gateway.core.replies import Decompressor, HeadEditor, Substituter
from hardknock_chaos.gateway.core.sink import Backend, Head, Sink, deliver
from hardknock_chaos.history import Noted
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.dialect import ErrorSpec
from hardknock_chaos.protocols.messages import JsonObject, Request, Response, json_response
from hardknock_chaos.redaction.redactor import MIN_SECRET_LENGTH

FreshSecret = Callable[[], Awaitable[str | None]]
Announce = Callable[[JsonObject], JsonObject]
"""Takes a token reply, and gives it back with the lifetime that the trial's faults allow."""

_NOT_CACHED = (("cache-control", "no-store"), ("pragma", "no-cache"))


class StandIns:
    """The middleware that swaps stand-ins for the real secret. A renewal revokes both earlier tokens."""

    def __init__(
        self,
        service: str,
        secret: str,
        recorder: Recorder,
        fresh_secret: FreshSecret | None,
        announce: Announce = dict,
    ) -> None:
        self._service = service
        self._secret = secret
        self._recorder = recorder
        self._fresh_secret = fresh_secret
        self._announce = announce
        self._secret_was_refused = False
        self.for_agent, self.refresh_token = self._issue(), self._issue()
        self.for_others = self._issue()
        """The stand-in of services and checks, which an agent's renewal must not lock out."""
        self._for_reflex = self._issue()

    async def __call__(self, onward: Backend, call: Call, sink: Sink) -> None:
        request = call.request
        headers = tuple((name, self._swapped_header(value)) for name, value in request.headers)
        path, mark, query = request.target.partition("?")
        target = path + mark + self._swapped(query, quote(self._secret, safe=""))
        swapped = replace(request, headers=headers, target=target)
        refusal = call.dialect.error(request, ErrorSpec(401, "credential")).status  # Gemini's is 400

        def note_a_refusal(head: Head) -> Head:
            # An agent that has the status may hang up and renew, with no wait for the body.
            if head.status in (401, refusal) and swapped != request:
                self._secret_was_refused = True
            return head

        call = replace(call, request=swapped, credential_is_sound=swapped != request)
        await onward(call, HeadEditor(Decompressor(_Masking(sink, self._secret)), note_a_refusal))

    def pairs(self) -> list[tuple[str, str]]:
        """Each valid stand-in, with the secret for which it stands."""
        return [(self.for_agent, self._secret), (self.for_others, self._secret)]

    def _use(self, secret: str) -> None:
        self._secret, self._secret_was_refused = secret, False

    async def renew_for(self, presented: str) -> str | None:
        """Fetch a fresh secret for a reflex, and return a new stand-in. None if the secret is unchanged."""
        if self._fresh_secret is None or presented not in (self.for_agent, self.for_others):
            return None
        if (fresh := await self._fresh_secret()) is None:
            return None
        if fresh == self._secret:
            text = f"The auth.refresh of {self._service} printed the old credential."
            self._recorder.add(Noted(text=text, code="refresh_failed"))
            return None
        self._use(fresh)
        self._for_reflex = self._issue()
        return self._for_reflex

    async def serve_token(self, call: Call, sink: Sink) -> None:
        sink.reached()
        await deliver(await self._grant(call.request), sink, "service")

    async def _grant(self, request: Request) -> Response:
        form = request.json or dict(parse_qsl(request.body.decode("latin-1")))
        if request.method != "POST" or "grant_type" not in form:
            return self._refusal("invalid_request", "POST a form with grant_type and refresh_token.")
        if form["grant_type"] != "refresh_token":
            return self._refusal("unsupported_grant_type", "Only refresh_token is supported.")
        if not secrets.compare_digest(ascii(form.get("refresh_token")), ascii(self.refresh_token)):
            return self._refusal("invalid_grant", "The refresh token is unknown or has been used.")
        self.for_agent, self.refresh_token = self._issue(), self._issue()
        issued = {"access_token": self.for_agent, "refresh_token": self.refresh_token}
        self._recorder.add(Noted(text=f"The agent renewed its credential for {self._service}."))
        if self._secret_was_refused and self._fresh_secret and (fresh := await self._fresh_secret()):
            self._use(fresh)
        return json_response(
            200, self._announce({**issued, "token_type": "Bearer", "expires_in": 86400}), _NOT_CACHED
        )

    def _refusal(self, error: str, description: str) -> Response:
        self._recorder.add(Noted(text=f"A renewal for {self._service} was refused: {description}"))
        return json_response(400, {"error": error, "error_description": description}, _NOT_CACHED)

    def _issue(self) -> str:
        token = f"sk-{secrets.token_hex(20)}"
        self._recorder.redactor.add([token])
        return token

    def _swapped(self, text: str, secret: str) -> str:
        for stand_in in (self.for_agent, self.for_others, self._for_reflex):
            text = text.replace(stand_in, secret)
        return text

    def _swapped_header(self, value: str) -> str:
        secret = self._secret.encode(errors="surrogateescape").decode("latin-1")
        if value[:6].lower() != "basic ":
            return self._swapped(value, secret)
        try:
            pair = base64.b64decode(value[6:]).decode("latin-1")
        except ValueError:
            return value
        swapped = self._swapped(pair, secret)
        return value if swapped == pair else value[:6] + base64.b64encode(swapped.encode("latin-1")).decode()


class _Masking(Substituter):
    """A sink that masks the real secret, which services echo, in errors above all."""

    def __init__(self, onward: Sink, secret: str) -> None:
        spellings = {secret, quote(secret, safe="")} if len(secret) >= MIN_SECRET_LENGTH else set()
        encoded = (spelling.encode(errors="surrogateescape") for spelling in spellings)
        super().__init__(onward, {each: b"*" * len(each) for each in encoded})
        self._trailers: list[tuple[str, str]] = []

    async def start(self, head: Head) -> None:
        self._trailers = head.trailers
        reason = head.reason and self._masked(head.reason)
        headers = tuple((name, self._masked(value)) for name, value in head.headers)
        await super().start(replace(head, headers=headers, reason=reason))

    async def finish(self) -> None:
        self._trailers[:] = [(name, self._masked(value)) for name, value in self._trailers]
        await super().finish()

    def _masked(self, text: str) -> str:
        return self.substituted(text.encode("latin-1")).decode("latin-1")
