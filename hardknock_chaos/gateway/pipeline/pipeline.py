"""One service's part of the gateway in one trial: steps are counted, faults strike, history is written."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import trio

from hardknock_chaos.campaign.model.rules import Rule, methods_fitting
from hardknock_chaos.common.settings import Match
from hardknock_chaos.faults.schedule import Schedule
from hardknock_chaos.gateway.backends.accounts import Credentials
from hardknock_chaos.gateway.core.generated_values import may_name_a_thing
from hardknock_chaos.gateway.core.recorder import Recorder
from hardknock_chaos.gateway.core.sink import Origin, Relay, Severed, Sink, deliver
from hardknock_chaos.gateway.injection.injector import Injector, Perform
from hardknock_chaos.gateway.pipeline.admission import Admission, Refused
from hardknock_chaos.gateway.pipeline.observer import ReplyObserver
from hardknock_chaos.gateway.pipeline.steps import Step, Steps
from hardknock_chaos.gateway.pipeline.tool_notices import Listener, NoticeStream
from hardknock_chaos.gateway.pipeline.unclassified import UnclassifiedRequests
from hardknock_chaos.gateway.recovery.driver import ReflexDriver, Reflexes, RetryRoute, Revive
from hardknock_chaos.history import Announced, Noted, Requested, Source
from hardknock_chaos.protocols.call import Call, Lag
from hardknock_chaos.protocols.credentials import disclosed_in, identity_of, presented_by
from hardknock_chaos.protocols.dialect import Dialect, RequestInfo
from hardknock_chaos.protocols.idempotence import idempotency_key
from hardknock_chaos.protocols.mcp import SESSION_HEADER, opens_notice_stream
from hardknock_chaos.protocols.messages import Request, header


@dataclass(frozen=True)
class PipelineSettings:
    service: str
    schedules: Sequence[Schedule] = ()
    safe_to_repeat: Sequence[Match] | None = None
    perform: Perform | None = None
    reflexes: Reflexes = field(default_factory=Reflexes)
    gate: Admission | None = None
    forbid: Sequence[Rule] = ()
    """The rules by which the history will be judged."""


class _Bystander(Relay):
    """Of a calm lane's replies only real trouble is noted: a check that meets it has judged nothing."""

    def __init__(self, onward: Sink, recorder: Recorder) -> None:
        super().__init__(onward)
        self._recorder = recorder

    def troubled(self, text: str, *, silent_since: float | None = None, is_ours: bool = False) -> None:
        if not is_ours:
            self._recorder.calm_trouble = text


def _key_of(request: Request, facts: RequestInfo) -> str | None:
    """A key in a generation's body is only something that was said to the model."""
    if facts.harmless:
        return None
    return idempotency_key(replace(request, body=b"") if facts.generates else request)


class ServicePipeline:
    """It starts calm, passing requests on untouched and unrecorded, and is armed while the agent lives."""

    def __init__(self, settings: PipelineSettings, recorder: Recorder) -> None:
        self.service = settings.service
        self.recorder = recorder
        self.armed = False
        self.gate = settings.gate
        self.blind_spots = UnclassifiedRequests(
            self.service, settings.forbid, has_faults=bool(settings.schedules)
        )
        self.tool_change_listeners: list[Listener] = []
        self._settings = settings
        self._injector = Injector(settings.schedules, recorder, settings.perform)
        self._driver = ReflexDriver(self.service, settings.reflexes, recorder)
        self._steps = Steps(recorder.heard)
        self._credentials = Credentials(recorder.heard)
        self._harmless_tools: set[str] = set()
        self._unannounced = [schedule.fault for schedule in settings.schedules]
        self._in_flight: dict[trio.CancelScope, trio.Event] = {}

    async def carry(
        self,
        request: Request,
        dialect: Dialect,
        origin: Origin,
        sink: Sink,
        *,
        revive: Revive | None = None,
        is_aside: bool = False,
    ) -> None:
        """Get a request its reply. Raises `Severed` when the agent's connection is to break.

        With `is_aside`, a reflex made the request, and not the agent."""
        facts = dialect.describe(request)
        presented = presented_by(request)
        credentials = presented.credentials
        self.recorder.redactor.add(presented.secrets)
        if "?" in request.target:
            self.recorder.redactor.add(credentials, surely=False)
        body = b"" if facts.generates else request.body
        self.recorder.redactor.add_found(disclosed_in(request.headers, body, request.target))
        if not self.armed:
            call = Call(0, request, dialect, facts, step=0, attempt=1, credential_is_sound=bool(credentials))
            await origin(call, _Bystander(sink, self.recorder))
            return
        step = self._steps.attempt(request, dialect, facts, is_troubled=self.recorder.has_fired)
        call = Call(
            next(self.recorder.request_ids),
            request,
            dialect,
            facts,
            step.number,
            step.attempts,
            credential=credentials[0] if credentials else None,
            session=header(request.headers, SESSION_HEADER),
            safe_to_repeat=self._is_safe_to_repeat(facts),
            idempotency_key=_key_of(request, facts),
            tool_calls_before=step.tool_calls_before,
            lag=None if sink.asked_at is None else Lag(trio.current_time() - sink.asked_at),
        )
        requested = self._record_request(call, step)
        if step.made_up:
            self.recorder.note_made_up(requested, step.made_up)
        call.credential_is_sound = self._credentials.is_sound(requested.credential, call)
        if note := self.blind_spots.note_on(call):
            self.recorder.add(note)
        self._announce_tool_changes()
        onward = origin
        if self._settings.schedules:
            onward = partial(self._inject, origin, partial(self._doubt, call, step))
        if self.gate:
            onward = partial(self.gate, requested, onward)
        if self._settings.reflexes.armed and dialect.name != "program":

            async def aside(own: Request, its_sink: Sink) -> None:
                await self.carry(own, dialect, origin, its_sink, is_aside=True)

            route = RetryRoute(onward, step.again, None if is_aside else aside, revive)
            onward = partial(self._driver.carry, route)
        with trio.CancelScope() as scope:
            self._in_flight[scope] = trio.Event()
            try:
                await self._observer(call, requested, step, onward, sink)
            finally:
                self._in_flight.pop(scope).set()
        if scope.cancelled_caught:
            raise Severed("gateway")

    async def disarm(self) -> None:
        """End what is still in flight, so that the history is whole before it is judged."""
        self.armed = False
        for scope, ended in list(self._in_flight.items()):
            scope.cancel()
            await ended.wait()
        for doubt in filter(None, (schedule.doubt for schedule in self._settings.schedules)):
            self.recorder.add(Noted(text=doubt, spoils="inconclusive", code="fault_in_doubt"))

    async def _observer(
        self, call: Call, requested: Requested, step: Step, origin: Origin, sink: Sink
    ) -> None:
        def succeed() -> None:
            self._steps.settle(step)
            self.recorder.questions.close(call.id, *requested.restates or ())
            self._steps.tool_calls += len(observer.reading.tool_calls)
            self._harmless_tools.update(observer.reading.harmless_tools)

        observer = ReplyObserver(sink, call, self.recorder, succeed)
        severed_by: Source | None = None
        abandoned = False
        try:
            if call.dialect.name == "mcp" and opens_notice_stream(call.request):
                await self._with_notices(call, origin, observer)
            else:
                await origin(call, observer)
        except Refused as refusal:
            await deliver(refusal.response(call), observer, "gateway")
        except Severed as severed:
            severed_by = severed.source
            self._steps.reopen(step)
            raise
        except BaseException:
            abandoned = True
            raise
        finally:
            reply = self.recorder.add(observer.to_event(severed_by, abandoned=abandoned))
            self._credentials.observe(requested.credential, reply)
            if not reply.ok:
                self._doubt(call, step)

    def _doubt(self, call: Call, step: Step) -> None:
        """The call has failed or a fault has struck it, so the agent may ask again in other words."""
        self._steps.doubt(step, call.request, call.facts)
        if call.facts.generates:
            self.recorder.questions.add(call)

    async def _inject(self, origin: Origin, on_strike: Callable[[], None], call: Call, sink: Sink) -> None:
        await self._injector.carry(call, origin, sink, on_strike)

    async def _with_notices(self, call: Call, origin: Origin, sink: Sink) -> None:
        stream = NoticeStream(sink, call.request, self._listen)
        try:
            await stream.relay(partial(origin, call))
        finally:
            if stream.notify in self.tool_change_listeners:
                self.tool_change_listeners.remove(stream.notify)

    def _listen(self, listener: Listener) -> None:
        self.tool_change_listeners.append(listener)
        self._announce_tool_changes()

    def _is_safe_to_repeat(self, facts: RequestInfo) -> bool:
        rules = self._settings.safe_to_repeat or ()
        declared = any(rule.fits(facts.method, facts.path, facts.tool, facts.model) for rule in rules)
        return declared or facts.harmless or facts.tool in self._harmless_tools

    def _record_request(self, call: Call, step: Step) -> Requested:
        facts, number = call.facts, self.recorder.number
        return self.recorder.add(
            Requested(
                request=call.id,
                service=self.service,
                step=call.step,
                attempt=call.attempt,
                method=facts.method,
                path=facts.path,
                tool=facts.tool,
                model=facts.model,
                digest=step.repeats or step.digest,
                credential=number(
                    "credential", call.credential and identity_of(call.credential, call.request)
                ),
                session=number("session", call.session),
                idempotency_key=number("idempotency", call.idempotency_key),
                safe_to_repeat=call.safe_to_repeat,
                housekeeping=facts.housekeeping,
                tools_offered=facts.tools_offered,
                protocol=call.dialect.name,
                idempotent=not call.safe_to_repeat and call.dialect.is_idempotent(call.request, facts),
                restates=(facts.generates and self.recorder.questions.restated_by(call)) or None,
                resembles=step.resembles,
                may_be_another=bool(step.resembles) and may_name_a_thing(step.made_up, call.request),
                subcommands=methods_fitting(self._settings.forbid, facts.subcommands),
            )
        )

    def _announce_tool_changes(self) -> None:
        if not self.tool_change_listeners:
            return
        for fault in list(self._unannounced):
            if not fault.is_off and fault.announces(self._steps.tool_calls, self.recorder.elapsed):
                self._unannounced.remove(fault)
                self.recorder.add(Announced(service=self.service))
                for listener in self.tool_change_listeners:
                    listener()
