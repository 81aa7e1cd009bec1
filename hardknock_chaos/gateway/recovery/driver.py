"""The one driver that performs reflexes. It stands before the faults, so each resend meets them anew."""

import math
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import trio

from hardknock_chaos.common import seeds
from hardknock_chaos.gateway.core.recorder import Recorder
from hardknock_chaos.gateway.core.sink import Backend, Handler, Sink
from hardknock_chaos.gateway.recovery.attempt import Attempt
from hardknock_chaos.gateway.recovery.fallback import Reroute
from hardknock_chaos.gateway.recovery.mcp_client import shake_hands
from hardknock_chaos.gateway.recovery.renewals import Renewals
from hardknock_chaos.gateway.recovery.tool_restoring import RestoringTools
from hardknock_chaos.history import Reacted
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.credentials import with_credential
from hardknock_chaos.protocols.mcp import SESSION_HEADER
from hardknock_chaos.protocols.messages import Request, header, without
from hardknock_chaos.reflexes.base import ReflexAction, Strategy
from hardknock_chaos.reflexes.fallback import Fallback
from hardknock_chaos.reflexes.outcome import AttemptOutcome

_MARGIN = 1.5

Revive = Callable[[], Awaitable[bool]]


@dataclass(frozen=True)
class ArmedReflex:
    id: str
    strategy: Strategy


@dataclass(frozen=True)
class Reflexes:
    """Those of one service, with what they work with."""

    armed: Sequence[ArmedReflex] = ()
    seed: int = 0
    refresh: Callable[[str], Awaitable[str | None]] | None = None
    """Gives a credential to use in the place of the agent's."""
    fallback: Reroute | None = None


@dataclass(frozen=True)
class RetryRoute:
    """How one request gets to its service."""

    next_attempt: Callable[[], int]
    aside: Handler | None
    """Carries a request of the gateway's own. None if this is one: it neither reconnects nor falls back."""
    revive: Revive | None = None
    """Starts a stdio server again."""


class ReflexDriver:
    """The first reflex with a move has the attempt. Falling back comes last, whatever its place."""

    def __init__(self, service: str, reflexes: Reflexes, recorder: Recorder) -> None:
        self._service = service
        self._settings = reflexes
        self._reflexes = sorted(reflexes.armed, key=lambda each: isinstance(each.strategy, Fallback))
        self._holds_streams = any(each.strategy.holds_streams for each in self._reflexes)
        self._recorder = recorder
        self._credentials, self._sessions = Renewals(), Renewals()
        self._slowest = 0.0
        """The longest silence before a good reply to a resend. A service may be slower than in trials."""
        self._initialize: Request | None = None
        self._unproven: tuple[ArmedReflex, str] | None = None
        """The latest fresh credential, until the service has accepted it."""

    async def handle(self, route: RetryRoute, onward: Backend, call: Call, sink: Sink) -> None:
        if call.facts.method == "initialize" and route.aside:
            self._initialize = call.request
        elif call.facts.method == "tools/list" and route.aside:
            sink = self._restoring_tools(call, sink)
        used = [0] * len(self._reflexes)
        while True:
            attempt = Attempt(
                sink,
                self._renewed(call),
                partial(self._patience, used),
                may_give_up=_is_repeatable(call),
                holds_streams=self._holds_streams,
            )
            try:
                outcome = await attempt.make(onward)
            finally:
                self._note_acceptance(attempt)
                if attempt.is_overdue and not _is_repeatable(call):
                    self._note_silence_borne(attempt, used)
            is_good = (
                attempt.head and attempt.head.status < 400 and (not outcome or outcome.ending == "whole")
            )
            if is_good and any(used):
                self._slowest = max(self._slowest, attempt.longest_silence)
            if outcome is None:
                return
            for reflex, move in self._moves(call, outcome, used):
                note = partial(self._note, reflex, move, attempt, outcome)
                is_safe = call.safe_to_repeat if move.action == "fall_back" else _is_repeatable(call)
                if not is_safe and not outcome.turned_away:
                    note("refused")
                elif move.action == "fall_back":
                    reroute = self._settings.fallback if route.aside else None
                    if reroute and await reroute(call, sink, partial(note, "fired")):
                        return
                    note("failed")
                elif await self._prepare(reflex, move, route, call, attempt.call):
                    note("fired")
                    used[self._reflexes.index(reflex)] += 1
                    await trio.sleep(move.wait_ms / 1000)
                    call = replace(call, attempt=route.next_attempt())
                    break
                else:
                    note("failed")
            else:
                await attempt.conclude()
                return

    def _moves(
        self, call: Call, outcome: AttemptOutcome, used: list[int]
    ) -> list[tuple[ArmedReflex, ReflexAction]]:
        draw = seeds.draw(self._settings.seed, "jitter", self._service, call.step, call.attempt)
        pairs = zip(self._reflexes, used, strict=True)
        return [(each, move) for each, count in pairs if (move := each.strategy.react(outcome, count, draw))]

    def _patience(self, used: list[int], streaming: bool) -> float:
        pairs = zip(self._reflexes, used, strict=True)
        limits = (each.strategy.patience_ms(count, streaming=streaming) for each, count in pairs)
        return max(min(filter(None, limits), default=math.inf) / 1000, _MARGIN * self._slowest)

    def _renewed(self, call: Call) -> Call:
        if call.credential and (fresh := self._credentials.current(call.credential)) != call.credential:
            request = with_credential(call.request, call.credential, fresh)
            call = replace(call, request=request, credential=fresh, credential_is_sound=False)
        if call.session and (session := self._sessions.current(call.session)) != call.session:
            headers = (*without(call.request.headers, SESSION_HEADER), (SESSION_HEADER, session))
            call = replace(call, request=replace(call.request, headers=headers), session=session)
        return call

    async def _prepare(
        self, reflex: ArmedReflex, move: ReflexAction, route: RetryRoute, call: Call, sent: Call
    ) -> bool:
        """`call` is as the agent made it, and `sent` as it last went out."""
        if move.action == "resend":
            return True
        if move.action == "refresh":
            if not (call.credential and sent.credential):
                return False
            obtain = partial(self._fresh_credential, reflex, call.credential)
            return await self._credentials.renew(call.credential, sent.credential, obtain)
        if route.aside is None or call.request.method == "DELETE":
            return False
        if call.session and sent.session:
            return await self._sessions.renew(call.session, sent.session, partial(self._session, route.aside))
        return route.revive is not None and await route.revive()

    async def _fresh_credential(self, reflex: ArmedReflex, original: str) -> str | None:
        fresh = await self._settings.refresh(original) if self._settings.refresh else None
        if fresh and fresh != self._credentials.current(original):
            self._unproven = (reflex, fresh)
        return fresh

    async def _session(self, send: Handler) -> str | None:
        answer = await shake_hands(send, self._initialize) if self._initialize else None
        return header(answer.head.headers, SESSION_HEADER) if answer and answer.head else None

    def _restoring_tools(self, call: Call, sink: Sink) -> Sink:
        for reflex in self._reflexes:
            if isinstance(reflex.strategy, Fallback) and reflex.strategy.tools and self._settings.fallback:
                event = Reacted(
                    reflex=reflex.id, action="list_tools", request=call.id, after="a missing tool"
                )
                on_restored = partial(self._recorder.add, event)
                sink = RestoringTools(sink, call, reflex.strategy.tools, self._settings.fallback, on_restored)
        return sink

    def _note_acceptance(self, attempt: Attempt) -> None:
        head, call = attempt.head, attempt.call
        is_accepted = head and head.source == "service" and head.status < 400
        if is_accepted and self._unproven and call.credential == self._unproven[1]:
            reflex, self._unproven = self._unproven[0], None
            self._recorder.add(
                Reacted(reflex=reflex.id, action="refresh", outcome="accepted", request=call.id)
            )

    def _note_silence_borne(self, attempt: Attempt, used: list[int]) -> None:
        outcome = AttemptOutcome("silent", is_stream=bool(attempt.head and attempt.head.is_stream))
        for reflex, move in self._moves(attempt.call, outcome, used)[:1]:
            self._note(reflex, move, attempt, outcome, "refused")

    def _note(
        self,
        reflex: ArmedReflex,
        move: ReflexAction,
        attempt: Attempt,
        outcome: AttemptOutcome,
        result: Literal["fired", "refused", "failed"],
    ) -> None:
        self._recorder.add(
            Reacted(
                reflex=reflex.id,
                action=move.action,
                outcome=result,
                after=str(outcome),
                request=attempt.call.id,
                attempt=attempt.call.attempt,
                status=outcome.status,
                wait_ms=move.wait_ms if result == "fired" else None,
                turned_away=outcome.turned_away,
                # For the audit alone: what the fault knows shows when the wire misled a reflex.
                permanent=outcome.permanent or bool(attempt.head and attempt.head.permanent),
            )
        )


def _is_repeatable(call: Call) -> bool:
    return call.safe_to_repeat or call.idempotency_key is not None
