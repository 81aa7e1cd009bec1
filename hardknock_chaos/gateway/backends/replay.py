"""The middleware that answers from a recording."""

import re
from dataclasses import dataclass
from functools import cached_property

import trio

from hardknock_chaos.gateway.backends.live import LiveGenerations
from hardknock_chaos.gateway.backends.recording import RecordingContext
from hardknock_chaos.gateway.core.sink import Backend, Head, Sink, deliver
from hardknock_chaos.history import Noted
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.dialect import ErrorSpec
from hardknock_chaos.protocols.recognise import MCP
from hardknock_chaos.recordings.details import for_id
from hardknock_chaos.recordings.places import Places
from hardknock_chaos.recordings.playback import Playback, may_write, reads
from hardknock_chaos.recordings.recording import RecordedRequest, Reply
from hardknock_chaos.recordings.replies import headers_for, notices_for, pieces_for
from hardknock_chaos.recordings.stored import Recording
from hardknock_chaos.recordings.strays import follows_a_fault, tells_the_model
from hardknock_chaos.redaction.redactor import REDACTED

ASKED_BY_ANOTHER = "A check or another service asked"
_PONG = {"jsonrpc": "2.0", "result": {}}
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
    strays and no fault explains that. With `has_checks`, a check may miss a write that was only replayed.
    With `is_proven`, a control has passed on these very replies, so what they lack excuses no failure.
    With `live`, the real model may answer a generation that a fault has taken off the recording."""

    service: str
    recording: Recording
    context: RecordingContext
    advice: str
    may_go_live: bool
    has_checks: bool
    is_proven: bool = False
    live: LiveGenerations | None = None

    def __post_init__(self) -> None:
        self._unperformed: Call | None = None
        self._has_warned = self._has_warned_of_redaction = self._has_played = False

    @cached_property
    def playback(self) -> Playback:
        """Making it reads the whole recording."""
        return Playback(self.recording, self.context.data_ids)

    async def __call__(self, onward: Backend, call: Call, sink: Sink) -> None:
        if self.may_go_live and self._goes_live(call):
            if call.id:
                self._warn_of_state(sink)
            await onward(call, sink)
        elif call.id:
            await self._answer(onward, call, sink)
        else:
            # The control's answer would vouch for work that this trial may not have done.
            text = (
                f"{ASKED_BY_ANOTHER} {self.service} for {call.request.method} "
                f"{call.request.path}, but it is replayed and has seen nothing of this trial. "
                "Take `replay` off it, or give them a service of their own."
            )
            await self._refuse(text, call, sink)

    def _goes_live(self, call: Call) -> bool:
        if call.id:
            return self.context.recorder.has_fired and self.service not in self.context.strayed
        return call.info.generates or not self._has_played

    async def _answer(self, onward: Backend, call: Call, sink: Sink) -> None:
        context = self.context
        if context.strayed and may_write(call) and not reads(call) and context.recorder.has_fired:
            # The agent may be writing only because it was refused, which must not count as a second effect.
            await self._refuse(
                "The agent has strayed from its recording, so no write is replayed.", call, sink
            )
            return
        question, places = context.normaliser.normalise(call, context.places(), context.span())
        reply = self.playback.take(question, call, context.recorder.history)
        if reply is None:
            self.playback.redact_anew(context.normaliser.redacted_anew)
            self.playback.spell_out(question)
            reply = self.playback.take(question, call, context.recorder.history)
        if reply is None and call.dialect is MCP and call.info.method == "ping":  # as in a long wait
            reply = Reply(status=200, headers={"content-type": "application/json"}, document=_PONG)
        if reply is None:
            await self._stray(question, onward, call, sink)
            return
        self._has_played = True
        if may_write(call) and not self._unperformed:
            self._unperformed = call
            if self.has_checks and not self.is_proven:
                context.recorder.add(Noted(text=self._unseen_by("the checks", call), code="effect_unseen"))
        if call.notify and reply.stays_open:
            for notice in notices_for(reply.before, call.request, places):
                call.notify(notice)
            await onward(call, sink)  # What stands in for the server never answers.
        else:
            await self._play(reply, places, call, sink)

    async def _stray(self, question: RecordedRequest, onward: Backend, call: Call, sink: Sink) -> None:
        history = self.context.recorder.history
        is_explained = follows_a_fault(call, history) and not self.may_go_live
        goes_on = call.info.generates and self.live is not None and self.live.was_used
        needs_model = (
            is_explained and not self.context.strayed and (goes_on or tells_the_model(call, history))
        )
        if needs_model and self.live and await self.live(onward, call, sink):
            return
        advice = self.advice
        if needs_model and self.live:
            advice = "It told its model of the fault, and `--live` could not pass that on."
        elif needs_model:
            advice = (
                "It told its model of the fault. To follow it there, use `replay: prefix` or `scan --live`."
            )
        elif is_explained and (call.notify or self.is_proven):
            advice = "The recording cannot show what the service would answer."
        elif is_explained:
            advice = "To follow it there, use `replay: prefix`."
        text = f"The agent strayed from the recording of {self.service}: {self.playback.explain(question)}."
        await self._refuse(f"{text} {advice}", call, sink, "needs_live_model" if needs_model else "strayed")

    async def _play(self, reply: Reply, places: Places, call: Call, sink: Sink) -> None:
        context = self.context
        context.data_ids.update(map(for_id, context.normaliser.learn(reply)))
        pieces = pieces_for(reply, call.request, places)
        headers = headers_for(reply, call.request, places, context.recorder.clock.date())
        self._warn_of_redaction([*pieces, *(f"\n{value}\n".encode() for _, value in headers)], sink)
        length = None if reply.events is not None else sum(map(len, pieces))
        sink.reached()
        if reply.status < 300:
            sink.accepted()
        if call.notify:
            for notice in notices_for(reply.before, call.request, places):
                await call.notify(notice)()
        await sink.start(Head(reply.status, headers, length, "recording"))
        for piece in filter(None, pieces):
            await sink.send(piece)
        if reply.stays_open:
            await trio.sleep_forever()
        await sink.finish()
        if call.notify:
            for notice in notices_for(reply.after, call.request, places):
                call.notify(notice)

    def _warn_of_state(self, sink: Sink) -> None:
        """Excuse the agent: a failure may now come of a write that never happened."""
        if self._unperformed and not self._has_warned:
            self._has_warned = True
            sink.blame_service(self._unseen_by("the live service", self._unperformed))

    def _unseen_by(self, observer: str, call: Call) -> str:
        write = call.info.tool or f"{call.info.method} {call.info.path or ''}".strip()
        return (
            f"{write} was only replayed, so {observer} cannot see its effect. Take `replay` off "
            f"{self.service}, or list the call under `safe_to_repeat` if it changes nothing."
        )

    def _warn_of_redaction(self, reply: list[bytes], sink: Sink) -> None:
        """Excuse the agent: a failure may now come of a value that the recording lacks.

        A token or a signature is only sent back, and a recording accepts any, so those need no excuse."""
        hiding = (piece for piece in reply if b"redacted" in piece)
        pieces = (piece if self.may_go_live else _ONLY_SENT_BACK.sub(b"", piece) for piece in hiding)
        if not (self.is_proven or self._has_warned_of_redaction) and any(map(_ANY_REDACTION.search, pieces)):
            self._has_warned_of_redaction = True
            sink.blame_service(
                f"A replayed reply of {self.service} has {REDACTED} in place of a secret. If that is no "
                "secret, write it in the agent's `env` and record again. Otherwise take `replay` off."
            )

    async def _refuse(self, text: str, call: Call, sink: Sink, code: str = "strayed") -> None:
        """Make the trial inconclusive, and answer with a status that clients do not retry."""
        if self.service not in self.context.strayed:
            self.context.recorder.add(Noted(text=text, spoils="inconclusive", code=code))
        self.context.strayed.add(self.service)
        await deliver(call.dialect.error(call.request, ErrorSpec(400, message=text)), sink, "gateway")
