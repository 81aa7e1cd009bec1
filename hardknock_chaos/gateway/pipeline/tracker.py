"""The place of each of a service's requests in the history: its step, its event and its reply's."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import trio

from hardknock_chaos.campaign.model.rules import Rule, methods_fitting
from hardknock_chaos.common.settings import Match
from hardknock_chaos.gateway.backends.blame import Credentials
from hardknock_chaos.gateway.core.recorder import Recorder
from hardknock_chaos.gateway.core.sink import Backend, Severed, Sink, deliver
from hardknock_chaos.gateway.pipeline.admission import Refused
from hardknock_chaos.gateway.pipeline.follow_ups import FollowUps, Origin, as_counted
from hardknock_chaos.gateway.pipeline.observer import ReplyObserver
from hardknock_chaos.gateway.pipeline.refusals import Refusals
from hardknock_chaos.gateway.pipeline.similarity import gist_of, may_name_a_thing
from hardknock_chaos.gateway.pipeline.steps import Step, Steps
from hardknock_chaos.history import Requested, Source
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.credentials import identity_of
from hardknock_chaos.protocols.dialect import RequestInfo
from hardknock_chaos.protocols.idempotence import idempotency_key, sdk_attempt
from hardknock_chaos.protocols.mcp import SESSION_HEADER, may_be_resumed
from hardknock_chaos.protocols.mcp_sse import endpoint_of
from hardknock_chaos.protocols.messages import header
from hardknock_chaos.protocols.method_override import overriding_methods
from hardknock_chaos.protocols.recognise import MCP
from hardknock_chaos.recipes.recognition import recognise


@dataclass(slots=True)
class Tracked:
    """A request that is in the history."""

    origin: Origin
    requested: Requested


class Tracker:
    """The writer of one service's requests and replies."""

    def __init__(
        self, service: str, recorder: Recorder, safe_to_repeat: Sequence[Match], forbid: Sequence[Rule]
    ) -> None:
        self.steps = Steps(recorder.heard, recorder.clock.date, partial(recorder.usual, service))
        recorder.on_new_turn.append(self.steps.begin_turn)
        self._service = service
        self._recorder = recorder
        self._safe_to_repeat = safe_to_repeat
        self._forbid = forbid
        self._credentials = Credentials(recorder.heard)
        self._follow_ups = FollowUps(self.steps)
        self._harmless_tools: set[str] = set()
        self._in_flight: dict[trio.CancelScope, trio.Event] = {}

    def track(self, call: Call, refusals: Refusals) -> Tracked:
        """Number the call as a new step or a retry, fill it in, and write it into the history."""
        earlier = self._follow_ups.recognise(call) if call.dialect is MCP else None
        step = self._step_of(call, earlier, refusals.reserved_for(call))
        self._fill_in(call, step)
        requested = self._record_request(call, step)
        refusals.adopt(call, step, requested)
        if step.made_up:
            self._recorder.note_made_up(requested, step.made_up)
        call.credential_is_sound = self._credentials.is_sound(requested.credential, call)
        message_id = call.request.json.get("id") if call.dialect is MCP else None
        return Tracked(Origin(step, call.info, message_id, call.session, earlier), requested)

    async def end_all(self) -> None:
        """End the requests still in flight, so that the history is whole before it is judged."""
        for scope, ended in list(self._in_flight.items()):
            scope.cancel()
            await ended.wait()

    def _step_of(self, call: Call, earlier: Origin | None, reserved: int | None) -> Step:
        if earlier and earlier.is_mended_by(call):
            earlier.step.again()
            return earlier.step
        counted = as_counted(call, earlier) if earlier else call.request
        return self.steps.attempt(
            counted, call.dialect, call.info, after_a_fault=self._recorder.has_fired, reserved=reserved
        )

    def _fill_in(self, call: Call, step: Step) -> None:
        request, info = call.request, call.info
        call.id, call.step, call.attempt = next(self._recorder.request_ids), step.number, step.attempts
        call.session = header(request.headers, SESSION_HEADER)
        call.safe_to_repeat = self._is_safe_to_repeat(info)
        call.tool_calls_before = step.tool_calls_before
        if not info.harmless:
            # A key in a generation's body is only something that was said to the model.
            call.idempotency_key = idempotency_key(replace(request, body=b"") if info.generates else request)

    def _is_safe_to_repeat(self, info: RequestInfo) -> bool:
        if info.harmless or info.tool in self._harmless_tools:
            return True
        return any(rule.fits(info.method, info.path, info.tool, info.model) for rule in self._safe_to_repeat)

    def _record_request(self, call: Call, step: Step) -> Requested:
        info, number = call.info, self._recorder.number
        other_methods = (*info.subcommands, *overriding_methods(call.request)) if self._forbid else ()
        # An MCP client sends through a library of its own, which no recipe for that library would reach.
        client, client_version = (None, None) if call.dialect is MCP else recognise(call.request)
        return self._recorder.add(
            Requested(
                request=call.id,
                service=self._service,
                step=call.step,
                attempt=call.attempt,
                method=info.method,
                path=info.path,
                tool=info.tool,
                model=info.model,
                digest=step.repeats or step.digest,
                credential=number(
                    "credential", call.credential and identity_of(call.credential, call.request)
                ),
                session=number("session", call.session),
                idempotency_key=number("idempotency", call.idempotency_key),
                safe_to_repeat=call.safe_to_repeat,
                housekeeping=info.housekeeping,
                signs_in=info.signs_in,
                result_of=info.result_of,
                tools_offered=info.tools_offered,
                protocol=call.dialect.name,
                idempotent=not call.safe_to_repeat and call.dialect.is_idempotent(call.request, info),
                restates=(info.generates and self._recorder.questions.restated_by(call)) or None,
                resembles=step.resembles,
                may_be_another=bool(step.resembles) and may_name_a_thing(step.made_up, call.request),
                subcommands=methods_fitting(self._forbid, other_methods),
                size=info.size,
                endpoint=info.endpoint,
                sdk_attempt=sdk_attempt(call.request),
                streams=info.streams,
                client=client,
                client_version=client_version,
                gist=gist_of(call.request, call.dialect),
            )
        )

    async def record_reply(self, tracked: Tracked, onward: Backend, call: Call, sink: Sink) -> None:
        """The stage that records the reply, and learns from how the call went."""
        own, requested = tracked.origin, tracked.requested

        def succeed() -> None:
            # On stdio and HTTP+SSE, an agent that stops waiting closes no connection.
            is_shared = bool(requested.server or endpoint_of(call.request))
            may_go_unheard = is_shared and not requested.housekeeping
            self._follow_ups.note_success(own, observer.info, may_go_unheard=may_go_unheard)
            self._recorder.questions.close(call.id, *requested.restates or ())
            self.steps.tool_calls += len(observer.info.tool_calls)
            self._harmless_tools.update(observer.info.harmless_tools)

        observer = ReplyObserver(sink, call, self._recorder, succeed)
        observer.on_refusal = partial(self._follow_ups.note_outcome, own)
        if call.dialect is MCP and may_be_resumed(call.request):
            observer.on_id = partial(self._follow_ups.note_event, own)
        severed_by: Source | None = None
        abandoned = False
        with trio.CancelScope() as scope:
            self._in_flight[scope] = trio.Event()
            try:
                await onward(call, observer)
            except Refused as refusal:
                text = f"Refused by hardknock-chaos guard. {refusal}"
                await deliver(call.dialect.refusal(call.request, text), observer, "gateway")
            except Severed as severed:
                severed_by = severed.source
                self.steps.reopen(own.step)
                raise
            except BaseException:
                abandoned = True
                raise
            finally:
                self._in_flight.pop(scope).set()
                reply = self._recorder.add(observer.to_event(severed_by, abandoned=abandoned))
                self._credentials.observe(requested.credential, reply)
                if not reply.ok and not (own.earlier and reply.is_own_refusal and reply.status == 200):
                    self.expect_a_retry(call, own)
        if scope.cancelled_caught:
            raise Severed("gateway")

    def expect_a_retry(self, call: Call, own: Origin) -> None:
        """The call has failed or a fault has struck it, so the agent may ask again in other words."""
        if own.earlier:
            self._follow_ups.note_failure(own)
        else:
            self.steps.doubt(own.step, call.request, call.info)
        if call.info.generates:
            self._recorder.questions.add(call)
