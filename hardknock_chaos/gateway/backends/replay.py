"""The middleware that answers from a recording."""

import re
from dataclasses import dataclass
from functools import cached_property

import trio

from hardknock_chaos.gateway.backends.recording import RecordingContext
from hardknock_chaos.gateway.core.sink import Backend, Head, Sink, deliver
from hardknock_chaos.history import Fired, Noted
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.dialect import ErrorSpec
from hardknock_chaos.protocols.token_replies import is_a_grant
from hardknock_chaos.recordings.details import for_id
from hardknock_chaos.recordings.playback import Playback
from hardknock_chaos.recordings.replies import headers_for, pieces_for
from hardknock_chaos.recordings.stored import Recording
from hardknock_chaos.redaction.redactor import REDACTED

_ANY_REDACTION = re.compile(rb"(?:\[|%5B)redacted")
_ONLY_SENT_BACK = re.compile(
    rb'(?:(?<!id_)(?<!id)token|signature|sig|credential|session_?id|code)(?:\\?"\s*:\s*\\?"|=)(?:\[|%5B)redacted'
    rb"|\A\n(?:\w+ )?\[redacted[-\w]*\]\n\Z",  # the whole value of a header
    re.IGNORECASE,
)


@dataclass
class ReplayMiddleware:
    """The middleware that answers one service's calls from its recording.

    With `may_go_live`, the real service takes over once a fault has fired. `advice` is shown if the agent
    strays and no fault explains that. With `has_checks`, a check may miss a write that was only replayed."""

    service: str
    recording: Recording
    context: RecordingContext
    advice: str
    may_go_live: bool
    has_checks: bool

    def __post_init__(self) -> None:
        self._unperformed: Call | None = None
        self._has_warned = self._has_warned_of_redaction = self._has_played = self._has_strayed = False

    @cached_property
    def playback(self) -> Playback:
        """Making it reads the whole recording."""
        return Playback(self.recording, self.context.data_ids)

    async def __call__(self, onward: Backend, call: Call, sink: Sink) -> None:
        if self.may_go_live and self._goes_live(call):
            if call.id:
                self._warn_of_state("the live service", sink)
            await onward(call, sink)
        elif call.id:
            await self._play(call, sink)
        else:
            # The control's answer would vouch for work that this trial may not have done.
            text = (
                f"A check or another service asked {self.service} for {call.request.method} "
                f"{call.request.path}, but it is replayed and has seen nothing of this trial. "
                "Take `replay` off it, or give them a service of their own."
            )
            await self._refuse(text, call, sink)

    def _goes_live(self, call: Call) -> bool:
        if call.id:
            return self.context.recorder.has_fired and not self._has_strayed
        return call.info.generates or not self._has_played

    async def _play(self, call: Call, sink: Sink) -> None:
        context = self.context
        question, places = context.normaliser.normalise(call, context.places(), context.span())
        reply = self.playback.take(question, call, context.recorder.history)
        if reply is None:
            self.playback.redact_anew(context.normaliser.redacted_anew)
            self.playback.spell_out(question)
            reply = self.playback.take(question, call, context.recorder.history)
        if reply is None:
            # A fault on this very request cannot have shaped it.
            follows_a_fault = any(fired.request != call.id for fired in context.recorder.history.of(Fired))
            could_go_live = follows_a_fault and not self.may_go_live
            advice = "To follow it there, use `replay: prefix`." if could_go_live else self.advice
            how = self.playback.explain(question)
            text = f"The agent strayed from the recording of {self.service}: {how}. {advice}"
            await self._refuse(text, call, sink)
            return
        self._has_played = True
        if not (call.safe_to_repeat or call.info.housekeeping or is_a_grant(call.request)):
            self._unperformed = self._unperformed or call
            if self.has_checks:
                self._warn_of_state("the checks", sink)
        context.data_ids.update(map(for_id, context.normaliser.learn(reply)))
        pieces = pieces_for(reply, call.request, places)
        headers = headers_for(reply, call.request, places, context.recorder.clock.date())
        self._warn_of_redaction([*pieces, *(f"\n{value}\n".encode() for _, value in headers)], sink)
        length = None if reply.events is not None else sum(map(len, pieces))
        sink.reached()
        if reply.status < 300:
            sink.accepted()
        await sink.start(Head(reply.status, headers, length, "recording"))
        for piece in filter(None, pieces):
            await sink.send(piece)
        if reply.stays_open:
            await trio.sleep_forever()
        await sink.finish()

    def _warn_of_state(self, observer: str, sink: Sink) -> None:
        """Excuse the agent: a failure may now come of a write that never happened."""
        if self._unperformed is None or self._has_warned:
            return
        self._has_warned = True
        info = self._unperformed.info
        write = info.tool or f"{info.method} {info.path or ''}".strip()
        sink.blame_service(
            f"{write} was only replayed, so {observer} cannot see its effect. Take `replay` off "
            f"{self.service}, or list the call under `safe_to_repeat` if it changes nothing."
        )

    def _warn_of_redaction(self, reply: list[bytes], sink: Sink) -> None:
        """Excuse the agent: a failure may now come of a value that the recording lacks.

        A token or a signature is only sent back, and a recording accepts any, so those need no excuse."""
        hiding = (piece for piece in reply if b"redacted" in piece)
        pieces = (piece if self.may_go_live else _ONLY_SENT_BACK.sub(b"", piece) for piece in hiding)
        if not self._has_warned_of_redaction and any(map(_ANY_REDACTION.search, pieces)):
            self._has_warned_of_redaction = True
            sink.blame_service(
                f"A replayed reply of {self.service} has {REDACTED} in place of a secret. If that is no "
                "secret, write it in the agent's `env` and record again. Otherwise take `replay` off."
            )

    async def _refuse(self, text: str, call: Call, sink: Sink) -> None:
        """Make the trial inconclusive, and answer with a status that clients do not retry."""
        if not self._has_strayed:
            self.context.recorder.add(Noted(text=text, spoils="inconclusive", code="strayed"))
        self._has_strayed = True
        await deliver(call.dialect.error(call.request, ErrorSpec(400, message=text)), sink, "gateway")
