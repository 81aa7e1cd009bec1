"""The way of a request through the gateway. `ServicePipeline._middleware` lists the stages in order."""

import math
import sys
from collections.abc import Awaitable, Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count

import trio

from hardknock_chaos.campaign.model.rules import Rule, methods_fitting
from hardknock_chaos.common.settings import Match
from hardknock_chaos.faults.schedule import Schedule
from hardknock_chaos.gateway.backends.blame import Credentials
from hardknock_chaos.gateway.backends.meter import Meter
from hardknock_chaos.gateway.core.events import WholeEvents
from hardknock_chaos.gateway.core.recorder import Recorder
from hardknock_chaos.gateway.core.sink import Backend, Middleware, Relay, Severed, Sink, deliver
from hardknock_chaos.gateway.injection.connections import ConnectionFaults
from hardknock_chaos.gateway.injection.injector import Injector, Perform
from hardknock_chaos.gateway.net.transfer import alongside
from hardknock_chaos.gateway.pipeline.challenges import Challenges
from hardknock_chaos.gateway.pipeline.follow_ups import FollowUps, Origin, as_counted, without_its_body
from hardknock_chaos.gateway.pipeline.observer import ReplyObserver
from hardknock_chaos.gateway.pipeline.refresh_tokens import RefreshTokens
from hardknock_chaos.gateway.pipeline.similarity import may_name_a_thing
from hardknock_chaos.gateway.pipeline.steps import Step, Steps
from hardknock_chaos.gateway.pipeline.tool_notices import Listener, NoticeStream
from hardknock_chaos.gateway.pipeline.unclassified import UnclassifiedRequests
from hardknock_chaos.gateway.recovery.driver import ReflexDriver, Reflexes, RetryRoute, Revive
from hardknock_chaos.history import Announced, Endpoint, Noted, Requested, Source
from hardknock_chaos.protocols.call import Call, Lag
from hardknock_chaos.protocols.credentials import disclosed_in, identity_of, presented_by
from hardknock_chaos.protocols.dialect import Dialect, RequestInfo
from hardknock_chaos.protocols.idempotence import idempotency_key, sdk_attempt
from hardknock_chaos.protocols.mcp import SESSION_HEADER, may_be_resumed
from hardknock_chaos.protocols.mcp_sse import endpoint_of, may_open_a_stream
from hardknock_chaos.protocols.messages import Request, header
from hardknock_chaos.protocols.oauth_flow import is_oauth
from hardknock_chaos.protocols.recognise import HTTP, MCP

UNCHECKABLE = "Tool calls must come one at a time, each with an id, for the forbid rules to be checked."

Admission = Callable[[Requested, Backend, Call, Sink], Awaitable[None]]
"""The middleware of `guard`, which first takes the request's event. It may raise `Refused`."""


class Refused(Exception):
    """A refusal by `guard`, raised before the sink is touched. No reflex catches it or works around it."""


@dataclass(frozen=True)
class PipelineSettings:
    """The parts of one service's pipeline. `ServicePipeline._middleware` says what each does."""

    service: str
    schedules: Sequence[Schedule] = ()
    safe_to_repeat: Sequence[Match] | None = None
    perform: Perform | None = None
    reflexes: Reflexes = field(default_factory=Reflexes)
    admission: Admission | None = None
    forbid: Sequence[Rule] = ()
    """The rules by which the history will be judged."""
    outages: Middleware | None = None
    lifetimes: Middleware | None = None
    replay: Middleware | None = None
    stand_ins: Middleware | None = None
    meter: Meter | None = None
    links: Middleware | None = None
    oauth: Middleware | None = None
    cookies: Middleware | None = None
    signing: Callable[[Request], Middleware | None] | None = None


class ServicePipeline:
    """The handler of one service's requests during a trial.

    Faults, reflexes and the history are on only while it is `injecting`, which is while the agent runs.
    Before and after, it is a passthrough."""

    def __init__(self, settings: PipelineSettings, recorder: Recorder) -> None:
        self.service = settings.service
        self.recorder = recorder
        self.injecting = False
        self.admission = settings.admission
        self.unclassified = UnclassifiedRequests(
            self.service, settings.forbid, has_faults=bool(settings.schedules)
        )
        self._listeners: list[Listener] = []
        self._settings = settings
        self._injector = Injector(settings.schedules, recorder, settings.perform)
        self._driver = ReflexDriver(self.service, settings.reflexes, recorder)
        self._steps = Steps(recorder.heard, recorder.clock.date, partial(recorder.usual, self.service))
        self._credentials = Credentials(recorder.heard)
        self._refresh_tokens = RefreshTokens(self.service, recorder)
        self._connection_faults: dict[bool, ConnectionFaults] = {}
        """By whether the port is the token endpoint's."""
        self.server_numbers = count(1)
        self._harmless_tools: set[str] = set()
        self._follow_ups = FollowUps(self._steps)
        self._speaks_mcp = False
        self._challenges = Challenges()
        self._unannounced = [schedule.fault for schedule in settings.schedules]
        self._may_announce = any(each.announces(sys.maxsize, math.inf) for each in self._unannounced)
        self._in_flight: dict[trio.CancelScope, trio.Event] = {}

    async def handle(
        self,
        request: Request,
        dialect: Dialect,
        backend: Backend,
        sink: Sink,
        *,
        revive: Revive | None = None,
        by_reflex: bool = False,
        endpoint: Endpoint | None = None,
        server: int | None = None,
    ) -> None:
        """Push a request's reply into `sink`. Raises `Severed` if the agent's connection is to break.

        `revive` restarts a stdio server. With `by_reflex`, a reflex made the request, and not the agent.
        With `endpoint`, the backend is the gateway's own. `server` is the number of a stdio server."""
        call = self._call_for(request, dialect)
        if endpoint:
            call.info = replace(call.info, endpoint=endpoint, housekeeping=True, harmless=True)
        credential = self._learn_secrets(request, call.info)
        call.credential_is_sound = credential is not None
        tracked = self._track(call, credential, sink.asked_at) if self.injecting else None
        if tracked:
            tracked[1].server = server
        onward = backend
        for middleware in reversed(self._middleware(call, tracked, backend, revive, by_reflex=by_reflex)):
            if middleware:
                onward = partial(middleware, onward)
        await onward(call, sink)

    def _middleware(
        self,
        call: Call,
        tracked: tuple[Origin, Requested] | None,
        backend: Backend,
        revive: Revive | None,
        *,
        by_reflex: bool,
    ) -> list[Middleware | None]:
        """Every stage from the agent to the backend, in order. The reply comes back through them."""
        settings, dialect, endpoint = self._settings, call.dialect, call.info.endpoint
        stages = [None if by_reflex else settings.outages]  # under `guard`, an outage breaks the connection
        if tracked is None:
            stages.append(self._pass_through)
        else:
            own_call, requested = tracked
            step = own_call.step
            # The history shows the reply as the agent gets it.
            stages.append(partial(self._record_reply, own_call, requested))
            if dialect is MCP:
                stages.append(self._challenges.handle)
            if connections := self._connection_faults.get(endpoint == "token"):
                stages.append(connections.handle)
            if self._may_announce and dialect.opens_notice_stream(call.request):
                stages.append(self._add_notices)
            # A REFLEX ACTS HERE. Each attempt that it makes passes all the later stages anew.
            if settings.reflexes.armed and dialect.has_visible_replies and not endpoint:
                own = None if by_reflex else partial(self._handle_for_reflex, dialect, backend)
                stages.append(partial(self._driver.handle, RetryRoute(step.again, own, revive)))
            # `guard` refuses what the task forbids.
            if settings.admission and not endpoint:
                stages.append(partial(settings.admission, requested))
            # A FAULT STRIKES HERE.
            if settings.schedules:
                stages.append(partial(self._injector.handle, partial(self._expect_a_retry, call, own_call)))
            if may_open_a_stream(call.request):
                stages.append(partial(self.unclassified.check_stream, self.recorder.add))
            if token := RefreshTokens.sent_by(call):
                stages.append(partial(self._refresh_tokens.handle, token))
        if endpoint:
            return stages
        stages += (
            settings.lifetimes,  # makes token replies say what a fault's `ttl` is
            settings.replay,  # answers from a recording, or makes one
            without_its_body if tracked and tracked[0].earlier and call.request.method == "GET" else None,
            settings.stand_ins,  # puts the real secret in place of the agent's stand-in
            settings.meter,  # bills tokens, even those of a reply that a fault then cuts
            settings.links,  # finds the service's real address in replies
            settings.oauth,  # shows an OAuth client and its servers the addresses that each knows
            settings.cookies,  # keeps the services' cookies apart
            settings.signing(call.request) if settings.signing else None,  # signs a request to AWS again
        )
        return stages

    def connection_refuser(self, *, for_tokens: bool = False) -> Callable[[], bool] | None:
        """A function that decides on each connection to a port, if a fault refuses those.

        An armed reflex stands between the agent and the outage, so then its attempts are reset instead."""
        schedules = [
            each
            for each in self._settings.schedules
            if each.fault.refuses_connections
            and for_tokens == bool(each.fault.match and each.fault.match.token_endpoint)
        ]
        if not schedules or (self._settings.reflexes.armed and not for_tokens):
            return None
        faults = ConnectionFaults(self.service, schedules, self.recorder, for_tokens=for_tokens)
        self._connection_faults[for_tokens] = faults
        return lambda: self.injecting and faults.refuses(faults.step or self._steps.reserve())

    def _call_for(self, request: Request, dialect: Dialect) -> Call:
        self._speaks_mcp |= dialect is MCP
        signs_in = self._speaks_mcp and is_oauth(request)
        dialect = HTTP if signs_in else dialect
        info = dialect.describe(request)
        info.size = len(request.body)
        if signs_in:
            info.signs_in = info.housekeeping = True
        return Call(0, request, dialect, info, step=0, attempt=1)

    def start_injecting(self) -> None:
        self.injecting = True

    async def stop_injecting(self) -> None:
        """End the requests still in flight, so that the history is whole before it is judged."""
        self.injecting = False
        for scope, ended in list(self._in_flight.items()):
            scope.cancel()
            await ended.wait()
        if self._settings.meter:
            self._settings.meter.close()
        for doubt in filter(None, (schedule.doubt for schedule in self._settings.schedules)):
            self.recorder.add(Noted(text=doubt, spoils="inconclusive", code="fault_in_doubt"))

    def tell_of_tool_changes(self, listener: Listener, until_closed: ExitStack) -> None:
        self._listeners.append(listener)
        until_closed.callback(self._listeners.remove, listener)

    def _learn_secrets(self, request: Request, info: RequestInfo) -> str | None:
        """Tell the redactor the request's secrets, and return the request's credential."""
        presented, redactor = presented_by(request), self.recorder.redactor
        redactor.add(presented.secrets)
        if "?" in request.target:
            redactor.add(presented.credentials, surely=False)
        body = b"" if info.generates else request.body
        redactor.add_found(disclosed_in(request.headers, body, request.target))
        return presented.credentials[0] if presented.credentials else None

    def _track(self, call: Call, credential: str | None, asked_at: float | None) -> tuple[Origin, Requested]:
        """Number the call as a new step or a retry, fill it in, and write it into the history."""
        earlier = self._follow_ups.recognise(call) if call.dialect is MCP else None
        request, info = call.request, call.info
        is_work = info.endpoint == "token" or not info.housekeeping
        connections = self._connection_faults.get(info.endpoint == "token") if is_work else None
        reserved, has_fired = connections.step if connections else None, self.recorder.has_fired
        if earlier and request.method == "GET" and not earlier.is_whole:  # it mends a stream that broke
            (step := earlier.step).again()
        else:
            counted = as_counted(call, earlier) if earlier else request
            step = self._steps.attempt(
                counted, call.dialect, info, after_a_fault=has_fired, reserved=reserved
            )
        call.id, call.step, call.attempt = next(self.recorder.request_ids), step.number, step.attempts
        call.credential, call.session = credential, header(request.headers, SESSION_HEADER)
        call.safe_to_repeat = self._is_safe_to_repeat(info)
        call.tool_calls_before = step.tool_calls_before
        if not info.harmless:
            # A key in a generation's body is only something that was said to the model.
            call.idempotency_key = idempotency_key(replace(request, body=b"") if info.generates else request)
        if asked_at is not None:
            call.lag = Lag(trio.current_time() - asked_at)
        requested = self._record_request(call, step)
        if connections:
            step.attempts += connections.adopt(requested)
            call.attempt, connections.step = step.attempts, None if step.number == reserved else reserved
        if step.made_up:
            self.recorder.note_made_up(requested, step.made_up)
        call.credential_is_sound = self._credentials.is_sound(requested.credential, call)
        if note := self.unclassified.note_on(call):
            self.recorder.add(note)
        self._announce_tool_changes()
        message_id = request.json.get("id") if call.dialect is MCP else None
        return Origin(step, info, message_id, call.session, earlier), requested

    async def _pass_through(self, onward: Backend, call: Call, sink: Sink) -> None:
        await onward(call, _Passthrough(sink, self.recorder))

    async def _handle_for_reflex(
        self, dialect: Dialect, backend: Backend, request: Request, sink: Sink
    ) -> None:
        await self.handle(request, dialect, backend, sink, by_reflex=True)

    async def _record_reply(
        self, own: Origin, requested: Requested, onward: Backend, call: Call, sink: Sink
    ) -> None:
        step = own.step

        def succeed() -> None:
            # On stdio and HTTP+SSE, an agent that stops waiting closes no connection.
            is_shared = bool(requested.server or endpoint_of(call.request))
            may_go_unheard = is_shared and not requested.housekeeping
            self._follow_ups.note_success(own, observer.info, may_go_unheard=may_go_unheard)
            self.recorder.questions.close(call.id, *requested.restates or ())
            self._steps.tool_calls += len(observer.info.tool_calls)
            self._harmless_tools.update(observer.info.harmless_tools)

        observer = ReplyObserver(sink, call, self.recorder, succeed)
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
                self._steps.reopen(step)
                raise
            except BaseException:
                abandoned = True
                raise
            finally:
                self._in_flight.pop(scope).set()
                reply = self.recorder.add(observer.to_event(severed_by, abandoned=abandoned))
                self._credentials.observe(requested.credential, reply)
                if not reply.ok and not (own.earlier and reply.is_own_refusal and reply.status == 200):
                    self._expect_a_retry(call, own)
        if scope.cancelled_caught:
            raise Severed("gateway")

    def _expect_a_retry(self, call: Call, own: Origin) -> None:
        """The call has failed or a fault has struck it, so the agent may ask again in other words."""
        if own.earlier:
            self._follow_ups.note_failure(own)
        else:
            self._steps.doubt(own.step, call.request, call.info)
        if call.info.generates:
            self.recorder.questions.add(call)

    async def _add_notices(self, onward: Backend, call: Call, sink: Sink) -> None:
        def listen(listener: Listener) -> None:
            self.tell_of_tool_changes(listener, listening)
            self._announce_tool_changes()

        stream = NoticeStream(sink, call.request, listen)
        with ExitStack() as listening:
            async with alongside(stream.send_notices):
                await onward(call, WholeEvents(stream))

    def _is_safe_to_repeat(self, info: RequestInfo) -> bool:
        if info.harmless or info.tool in self._harmless_tools:
            return True
        rules = self._settings.safe_to_repeat or ()
        return any(rule.fits(info.method, info.path, info.tool, info.model) for rule in rules)

    def _record_request(self, call: Call, step: Step) -> Requested:
        info, number = call.info, self.recorder.number
        return self.recorder.add(
            Requested(
                request=call.id,
                service=self.service,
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
                restates=(info.generates and self.recorder.questions.restated_by(call)) or None,
                resembles=step.resembles,
                may_be_another=bool(step.resembles) and may_name_a_thing(step.made_up, call.request),
                subcommands=methods_fitting(self._settings.forbid, info.subcommands),
                size=info.size,
                endpoint=info.endpoint,
                sdk_attempt=sdk_attempt(call.request),
            )
        )

    def _announce_tool_changes(self) -> None:
        if not self._listeners:
            return
        for fault in list(self._unannounced):
            if not fault.is_off and fault.announces(self._steps.tool_calls, self.recorder.elapsed):
                self._unannounced.remove(fault)
                self.recorder.add(Announced(service=self.service))
                for listener in self._listeners:
                    listener()


class _Passthrough(Relay):
    """A sink that notes only a service's own failure: a check that meets one has judged nothing."""

    def __init__(self, onward: Sink, recorder: Recorder) -> None:
        super().__init__(onward)
        self._recorder = recorder

    def blame_service(self, text: str, *, silent_since: float | None = None, is_ours: bool = False) -> None:
        if not is_ours:
            self._recorder.note_passthrough_problem(text)
