"""The middleware in which reflexes act. It stands before the faults, so each resend meets them anew."""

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
from hardknock_chaos.gateway.recovery.fallback import Reroute, RestoringTools
from hardknock_chaos.gateway.recovery.mcp_client import handshake
from hardknock_chaos.history import Reacted
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.credentials import with_credential
from hardknock_chaos.protocols.mcp import OPENINGS, SESSION_HEADER
from hardknock_chaos.protocols.messages import Request, header, without
from hardknock_chaos.reflexes.base import AttemptOutcome, ReflexAction, Strategy
from hardknock_chaos.reflexes.fallback import Fallback

_MAX_RENEWALS = 256
_MARGIN = 1.5
"""A deadline is at least this many times the longest silence that led to a good reply."""

Revive = Callable[[], Awaitable[bool]]


@dataclass(frozen=True)
class ArmedReflex:
    """A reflex that acts in this trial."""

    id: str
    strategy: Strategy


@dataclass(frozen=True)
class Reflexes:
    """The armed reflexes of one service, and what they work with."""

    armed: Sequence[ArmedReflex] = ()
    seed: int = 0
    refresh: Callable[[str], Awaitable[str | None]] | None = None
    """Gives a credential to use in the place of the agent's."""
    fallback: Reroute | None = None


@dataclass(frozen=True)
class RetryRoute:
    """What a reflex needs in order to retry one request."""

    next_attempt: Callable[[], int]
    send_own: Handler | None
    """Sends a request of the reflex's own. None within such a request: no reconnecting or falling back."""
    revive: Revive | None = None
    """Starts a stdio server again."""


class ReflexDriver:
    """The performer of a service's reflexes. The first that can act does, but a fallback comes last."""

    def __init__(self, service: str, reflexes: Reflexes, recorder: Recorder) -> None:
        self._service = service
        self._settings = reflexes
        self._reflexes = sorted(reflexes.armed, key=lambda each: isinstance(each.strategy, Fallback))
        self._holds_streams = any(each.strategy.holds_streams for each in self._reflexes)
        self._recorder = recorder
        self._credentials, self._sessions = _Renewals(), _Renewals()
        self._slowest = 0.0
        """The longest silence before a good reply to a resend. A service may be slower than in trials."""
        self._opening: Request | None = None
        self._unproven: tuple[ArmedReflex, str] | None = None
        """The latest fresh credential, until the service has accepted it."""

    async def handle(self, route: RetryRoute, onward: Backend, call: Call, sink: Sink) -> None:
        if call.info.method in OPENINGS and route.send_own:
            self._opening = call.request
        elif call.info.method == "tools/list" and route.send_own:
            sink = self._restoring_tools(call, sink)
        used = [0] * len(self._reflexes)
        while True:
            attempt = Attempt(
                sink,
                self._renewed(call),
                self._recorder.clock,
                partial(self._patience, used),
                may_give_up=_is_repeatable(call),
                holds_streams=self._holds_streams,
            )
            try:
                outcome = await attempt.make(onward)
            finally:
                self._note_acceptance(attempt)
                if attempt.is_overdue and not _is_repeatable(call):
                    self._note_silence(attempt, used)
            is_good = (
                attempt.head and attempt.head.status < 400 and (not outcome or outcome.ending == "whole")
            )
            if is_good and any(used):
                self._slowest = max(self._slowest, attempt.longest_silence)
            if outcome is None:
                return
            for reflex, proposal in self._actions(call, outcome, used):
                note = partial(self._note, reflex, proposal, attempt, outcome)
                is_safe = call.safe_to_repeat if proposal.action == "fall_back" else _is_repeatable(call)
                if not is_safe and not outcome.turned_away:
                    note("refused")
                elif proposal.action == "fall_back":
                    reroute = self._settings.fallback if route.send_own else None
                    if reroute and await reroute(call, sink, partial(note, "fired")):
                        return
                    note("failed")
                elif await self._prepare(reflex, proposal, route, call, attempt.call):
                    note("fired")
                    used[self._reflexes.index(reflex)] += 1
                    await self._recorder.clock.sleep(proposal.wait_ms / 1000)
                    call = replace(call, attempt=route.next_attempt())
                    break
                else:
                    note("failed")
            else:
                await attempt.conclude()
                return

    def _actions(
        self, call: Call, outcome: AttemptOutcome, used: list[int]
    ) -> list[tuple[ArmedReflex, ReflexAction]]:
        draw = seeds.draw(self._settings.seed, "jitter", self._service, call.step, call.attempt)
        pairs = zip(self._reflexes, used, strict=True)
        actions = ((each, each.strategy.react(outcome, count, draw)) for each, count in pairs)
        return [(each, action) for each, action in actions if action]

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
        self, reflex: ArmedReflex, proposal: ReflexAction, route: RetryRoute, call: Call, sent: Call
    ) -> bool:
        """Renew what the resend needs. `call` is as the agent made it, and `sent` as it last went out."""
        if proposal.action == "resend":
            return True
        if proposal.action == "refresh":
            if not (call.credential and sent.credential):
                return False
            obtain = partial(self._fresh_credential, reflex, call.credential)
            return await self._credentials.renew(call.credential, sent.credential, obtain)
        if route.send_own is None or call.request.method == "DELETE":
            return False
        if call.session and sent.session:
            return await self._sessions.renew(
                call.session, sent.session, partial(self._session, route.send_own)
            )
        return route.revive is not None and await route.revive()

    async def _fresh_credential(self, reflex: ArmedReflex, original: str) -> str | None:
        fresh = await self._settings.refresh(original) if self._settings.refresh else None
        if fresh and fresh != self._credentials.current(original):
            self._unproven = (reflex, fresh)
        return fresh

    async def _session(self, send: Handler) -> str | None:
        headers = await handshake(send, self._opening) if self._opening else None
        return header(headers or (), SESSION_HEADER)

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

    def _note_silence(self, attempt: Attempt, used: list[int]) -> None:
        outcome = AttemptOutcome("silent", is_stream=bool(attempt.head and attempt.head.is_stream))
        for reflex, proposal in self._actions(attempt.call, outcome, used)[:1]:
            self._note(reflex, proposal, attempt, outcome, "refused")

    def _note(
        self,
        reflex: ArmedReflex,
        proposal: ReflexAction,
        attempt: Attempt,
        outcome: AttemptOutcome,
        result: Literal["fired", "refused", "failed"],
    ) -> None:
        self._recorder.add(
            Reacted(
                reflex=reflex.id,
                action=proposal.action,
                outcome=result,
                after=str(outcome),
                request=attempt.call.id,
                attempt=attempt.call.attempt,
                status=outcome.status,
                wait_ms=proposal.wait_ms if result == "fired" else None,
                turned_away=outcome.turned_away,
                # For the audit alone: what the fault knows shows when the wire misled a reflex.
                permanent=outcome.permanent or bool(attempt.head and attempt.head.permanent),
            )
        )


class _Renewals:
    """The fresh values that the gateway presents in place of dead credentials or sessions."""

    def __init__(self) -> None:
        self._current: dict[str, str] = {}
        self._turn = trio.Lock()
        self._tries = 0
        self._last_tried: str | None = None

    def current(self, original: str) -> str:
        return self._current.get(original, original)

    async def renew(self, original: str, dead: str, obtain: Callable[[], Awaitable[str | None]]) -> bool:
        """Try to replace `dead`, and return whether that worked. Requests that fail together share a try."""
        tries = self._tries
        async with self._turn:
            was_just_tried = self._tries != tries and self._last_tried == dead
            if self.current(original) == dead and not was_just_tried:
                fresh = await obtain()
                self._tries, self._last_tried = self._tries + 1, dead
                if fresh:
                    self._current.pop(original, None)
                    self._current[original] = fresh
                if len(self._current) > _MAX_RENEWALS:
                    del self._current[next(iter(self._current))]
            return self.current(original) != dead


def _is_repeatable(call: Call) -> bool:
    return call.safe_to_repeat or call.idempotency_key is not None
