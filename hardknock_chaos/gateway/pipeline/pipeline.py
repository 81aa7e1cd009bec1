"""The way of a request through the gateway. `ServicePipeline._middleware` lists the stages in order."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count

import trio

from hardknock_chaos.campaign.model.rules import Rule
from hardknock_chaos.common.settings import Match
from hardknock_chaos.faults.schedule import Schedule
from hardknock_chaos.gateway.backends.meter import Meter
from hardknock_chaos.gateway.core.recorder import Recorder
from hardknock_chaos.gateway.core.sink import Backend, Middleware, Relay, Sink
from hardknock_chaos.gateway.injection.injector import Injector, Perform
from hardknock_chaos.gateway.pipeline.admission import Admission
from hardknock_chaos.gateway.pipeline.challenges import Challenges
from hardknock_chaos.gateway.pipeline.follow_ups import without_its_body
from hardknock_chaos.gateway.pipeline.refresh_tokens import RefreshTokens
from hardknock_chaos.gateway.pipeline.refusals import Refusals
from hardknock_chaos.gateway.pipeline.tool_notices import ToolNotices
from hardknock_chaos.gateway.pipeline.tracker import Tracked, Tracker
from hardknock_chaos.gateway.pipeline.unclassified import UnclassifiedRequests
from hardknock_chaos.gateway.recovery.driver import ReflexDriver, Reflexes, RetryRoute, Revive
from hardknock_chaos.history import Endpoint, Noted
from hardknock_chaos.protocols.call import Call, Lag, Notify
from hardknock_chaos.protocols.credentials import disclosed_in, presented_by
from hardknock_chaos.protocols.dialect import Dialect, RequestInfo
from hardknock_chaos.protocols.mcp_sse import may_open_a_stream
from hardknock_chaos.protocols.messages import Request
from hardknock_chaos.protocols.oauth_flow import is_oauth
from hardknock_chaos.protocols.recognise import HTTP, MCP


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
    query: Middleware | None = None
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
        self.server_numbers = count(1)
        self._settings = settings
        self._tracker = Tracker(self.service, recorder, settings.safe_to_repeat or (), settings.forbid)
        self.tool_notices = ToolNotices(self.service, settings.schedules, recorder, self._tracker.steps)
        self._refusals = Refusals(self.service, settings.schedules, recorder, self._tracker.steps)
        self._injector = Injector(settings.schedules, recorder, settings.perform)
        self._driver = ReflexDriver(self.service, settings.reflexes, recorder)
        self._refresh_tokens = RefreshTokens(self.service, recorder)
        self._challenges = Challenges()
        self._speaks_mcp = False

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
        notify: Notify | None = None,
    ) -> None:
        """Push a request's reply into `sink`. Raises `Severed` if the agent's connection is to break.

        `revive` restarts a stdio server. With `by_reflex`, a reflex made the request, and not the agent.
        With `endpoint`, the backend is the gateway's own. `server` is the number of a stdio server."""
        call = self._call_for(request, dialect)
        call.notify = notify
        if endpoint:
            call.info = replace(call.info, endpoint=endpoint, housekeeping=True, harmless=True)
        credential = self._learn_secrets(request, call.info)
        call.credential_is_sound = credential is not None
        tracked = self._track(call, credential, sink.asked_at) if self.injecting else None
        if tracked:
            tracked.requested.server = server
        onward = backend
        for middleware in reversed(self._middleware(call, tracked, backend, revive, by_reflex=by_reflex)):
            if middleware:
                onward = partial(middleware, onward)
        await onward(call, sink)

    def _middleware(
        self,
        call: Call,
        tracked: Tracked | None,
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
            origin = tracked.origin
            # The history shows the reply as the agent gets it.
            stages.append(partial(self._tracker.record_reply, tracked))
            if dialect is MCP:
                stages.append(self._challenges.handle)
            if settings.schedules:
                stages += (self._refusals.stage_for(call), self.tool_notices.stage_for(call))
            # A REFLEX ACTS HERE. Each attempt that it makes passes all the later stages anew.
            if settings.reflexes.armed and dialect.has_visible_replies and not endpoint:
                own = None if by_reflex else partial(self._handle_for_reflex, dialect, backend)
                stages.append(partial(self._driver.handle, RetryRoute(origin.step.again, own, revive)))
            # `guard` refuses what the task forbids.
            if settings.admission and not endpoint:
                stages.append(partial(settings.admission, tracked.requested))
            # A FAULT STRIKES HERE.
            if settings.schedules:
                on_strike = partial(self._tracker.expect_a_retry, call, origin)
                stages.append(partial(self._injector.handle, on_strike))
            if may_open_a_stream(call.request):
                stages.append(partial(self.unclassified.check_stream, self.recorder.add))
            if token := RefreshTokens.sent_by(call):
                stages.append(partial(self._refresh_tokens.handle, token))
        if endpoint:
            return stages
        stages += (
            settings.lifetimes,  # makes token replies say what a fault's `ttl` is
            settings.replay,  # answers from a recording, or makes one
            without_its_body if tracked and tracked.origin.earlier and call.request.method == "GET" else None,
            settings.stand_ins,  # puts the real secret in place of the agent's stand-in
            settings.meter,  # bills tokens, even those of a reply that a fault then cuts
            settings.links,  # finds the service's real address in replies
            settings.oauth,  # shows an OAuth client and its servers the addresses that each knows
            settings.cookies,  # keeps the services' cookies apart
            settings.query,  # adds the query of the service's `url`
            settings.signing(call.request) if settings.signing else None,  # signs a request to AWS again
        )
        return stages

    def connection_refuser(self, *, for_tokens: bool = False) -> Callable[[], bool] | None:
        """A function that decides on each connection to a port, if a fault refuses those.

        An armed reflex stands between the agent and the outage, so then its attempts are reset instead."""
        if self._settings.reflexes.armed and not for_tokens:
            return None
        refuses = self._refusals.refuser(for_tokens=for_tokens)
        return (lambda: self.injecting and refuses()) if refuses else None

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
        self.injecting = False
        await self._tracker.end_all()
        if self._settings.meter:
            self._settings.meter.close()
        for doubt in filter(None, (schedule.doubt for schedule in self._settings.schedules)):
            self.recorder.add(Noted(text=doubt, spoils="inconclusive", code="fault_in_doubt"))

    def _learn_secrets(self, request: Request, info: RequestInfo) -> str | None:
        """Tell the redactor the request's secrets, and return the request's credential."""
        presented, redactor = presented_by(request), self.recorder.redactor
        redactor.add(presented.secrets)
        if "?" in request.target:
            redactor.add(presented.credentials, surely=False)
        body = b"" if info.generates else request.body
        redactor.add_found(disclosed_in(request.headers, body, request.target))
        return presented.credentials[0] if presented.credentials else None

    def _track(self, call: Call, credential: str | None, asked_at: float | None) -> Tracked:
        call.credential = credential
        tracked = self._tracker.track(call, self._refusals)
        if asked_at is not None:
            call.lag = Lag(trio.current_time() - asked_at)
        if note := self.unclassified.note_on(call):
            self.recorder.add(note)
        self.tool_notices.announce_what_is_due()
        return tracked

    async def _pass_through(self, onward: Backend, call: Call, sink: Sink) -> None:
        await onward(call, _Passthrough(sink, self.recorder))

    async def _handle_for_reflex(
        self, dialect: Dialect, backend: Backend, request: Request, sink: Sink
    ) -> None:
        await self.handle(request, dialect, backend, sink, by_reflex=True)


class _Passthrough(Relay):
    """A sink that notes only a service's own failure: a check that meets one has judged nothing."""

    def __init__(self, onward: Sink, recorder: Recorder) -> None:
        super().__init__(onward)
        self._recorder = recorder

    def blame_service(self, text: str, *, silent_since: float | None = None, is_ours: bool = False) -> None:
        if not is_ours:
            self._recorder.note_passthrough_problem(text)
