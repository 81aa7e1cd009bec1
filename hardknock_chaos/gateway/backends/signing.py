"""The middleware that signs a request to AWS again, since its signature covers the gateway's address."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial

from hardknock_chaos.gateway.core.recorder import Recorder
from hardknock_chaos.gateway.core.replies import ReplyReader
from hardknock_chaos.gateway.core.sink import Backend, Head, Middleware, Sink
from hardknock_chaos.history import Noted
from hardknock_chaos.protocols import aws_events, sigv4
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.messages import Request, header

_FRESH_KEYS = re.compile(r"\S+ (\w+):([^:\s]+)(?::(\S+))?")  # as a reflex puts them in place of the signature
_MAX_ERROR_BYTES = 2**16
_INTERCEPT = "give the service `intercept: true`, and have the agent call its real address"


@dataclass
class Signer:
    """The signer for one service. It signs only what it has verified, so it lends nobody a key.

    `secrets` gives each secret key that a client may hold, with the one to sign with: for a stand-in, the
    real one. `date` is the service's own time."""

    service: str
    host: str
    secrets: Callable[[], Iterable[tuple[str, str]]]
    date: Callable[[], float]
    recorder: Recorder

    def can_sign(self, request: Request) -> bool:
        signature = sigv4.signature_of(request) if sigv4.is_signed_for_aws(request) else None
        return bool(signature and self._secret_of(request, signature))

    def stage_for(self, request: Request) -> Middleware | None:
        """The last stage for a request that just arrived. It signs what faults and reflexes make of it."""
        if not sigv4.is_signed_for_aws(request):
            return None
        return partial(self._send, request, self.recorder.clock.date())

    def _secret_of(self, request: Request, signature: sigv4.Signature) -> str | None:
        for held, real in self.secrets() if aws_events.has_botocore() else ():
            if sigv4.is_made_with(held, request, signature):
                self.recorder.redactor.add([held, real])
                return real
        return None

    def _keys(self, original: Request, signature: sigv4.Signature, now: Request) -> sigv4.Keys | None:
        if (authorization := header(now.headers, "authorization")) == header(
            original.headers, "authorization"
        ):
            secret = self._secret_of(original, signature)
            return sigv4.Keys(signature.key_id, secret, sigv4.token_of(now)) if secret else None
        if not (fresh := _FRESH_KEYS.fullmatch(authorization or "")):
            return None
        self.recorder.redactor.add(filter(None, fresh.groups()))
        return sigv4.Keys(fresh[1], fresh[2], fresh[3])

    async def _send(self, original: Request, arrival: float, onward: Backend, call: Call, sink: Sink) -> None:
        request = call.request
        signature = sigv4.signature_of(original) if aws_events.has_botocore() else None
        if signature and (keys := self._keys(original, signature, request)):
            # A signature that was old on arrival stays as old, so that the service still refuses it.
            time = datetime.fromtimestamp(self.date() - (arrival - signature.time.timestamp()), UTC)
            call = replace(call, request=sigv4.signed_anew(request, signature, keys, self.host, time))
        elif header(request.headers, "host") != self.host or request.body != original.body:
            sink = _RefusalReader(sink, call, partial(self._explain, signature))
        await onward(call, sink)

    def _explain(self, signature: sigv4.Signature | None) -> None:
        if not aws_events.has_botocore():
            why = f"That needs botocore. {aws_events.INSTALL}"
        elif signature:
            why = (
                "It has no secret key that fits the signature. Give the agent its keys in "
                f"AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or {_INTERCEPT}."
            )
        else:
            why = f"It cannot sign with SigV4a, or chunk by chunk, so {_INTERCEPT}."
        text = f"{self.service} refused a signed request that the gateway could not sign again. {why}"
        self.recorder.add(Noted(text=text, spoils="inconclusive", code="cannot_sign"))


class _RefusalReader(ReplyReader):
    """A reader that calls back if the service refuses the signature."""

    def __init__(self, onward: Sink, call: Call, on_refusal: Callable[[], None]) -> None:
        super().__init__(onward, call)
        self.limit = _MAX_ERROR_BYTES
        self._on_refusal = on_refusal

    def on_end(self, head: Head) -> None:
        if head.status in (401, 403) or (head.status == 400 and b"signature" in self.body().lower()):
            self._on_refusal()
