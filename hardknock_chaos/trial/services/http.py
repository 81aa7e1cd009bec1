"""Attaches the services that speak HTTP: those with `url`, `start` or `script`."""

import time
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache, partial

from hardknock_chaos.campaign.model.prices import price_of, priced
from hardknock_chaos.campaign.model.services import Service
from hardknock_chaos.campaign.model.variables import service_variable
from hardknock_chaos.common.loopback import LOOPBACK
from hardknock_chaos.gateway.backends.cookies import Cookies
from hardknock_chaos.gateway.backends.links import hide_port, notice_links
from hardknock_chaos.gateway.backends.meter import Meter
from hardknock_chaos.gateway.backends.oauth import OAuthAddresses
from hardknock_chaos.gateway.backends.replay import ReplayMiddleware
from hardknock_chaos.gateway.backends.scripted import ScriptedModel
from hardknock_chaos.gateway.backends.signing import Signer
from hardknock_chaos.gateway.backends.stand_ins import StandIns
from hardknock_chaos.gateway.backends.timing import UpstreamTiming
from hardknock_chaos.gateway.backends.upstream import Upstream, sever_on_outage
from hardknock_chaos.gateway.core.sink import Backend, Handler, Sink
from hardknock_chaos.gateway.gateway import handler, token_handler
from hardknock_chaos.gateway.injection.lifetimes import Lifetimes
from hardknock_chaos.gateway.net.dialer import Address
from hardknock_chaos.gateway.pipeline.pipeline import PipelineSettings, ServicePipeline
from hardknock_chaos.gateway.transports.proxy import Route
from hardknock_chaos.history import Billed, Noted
from hardknock_chaos.protocols.base_query import BaseQuery
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.messages import Request
from hardknock_chaos.trial.context import ServiceContext
from hardknock_chaos.trial.services.attachment import Attachment
from hardknock_chaos.trial.services.aws_secrets import aws_secrets
from hardknock_chaos.trial.services.configured import replay_or_refusal
from hardknock_chaos.trial.services.ports import reserved_port
from hardknock_chaos.trial.services.replay import TrialReplay


@dataclass(frozen=True)
class HttpServices:
    """Attaches HTTP services, which share one jar of cookies."""

    _context: ServiceContext
    _replay: TrialReplay | None
    _fresh_credential: Callable[[str], Awaitable[str | None]]
    _cookies: Cookies = field(default_factory=Cookies)
    _oauth: OAuthAddresses = field(default_factory=OAuthAddresses)

    def attach(self, settings: PipelineSettings, service: Service, lifetimes: Lifetimes) -> Attachment:
        context, name = self._context, settings.service
        url, path = service.resolved_address(), service.base_path()
        port = context.cleanup.enter_context(reserved_port()) if service.form == "start" else None
        backend, settings = self._backend(settings, service, port)
        secret = service.auth.secret_env
        credentials = self._stand_ins(name, service, secret, lifetimes) if secret else Attachment()
        stand_ins = credentials.stand_ins.get(name)
        signer = self._signer(name, service, backend, stand_ins) if isinstance(backend, Upstream) else None
        settings = replace(
            settings,
            signing=signer.stage_for if signer else None,
            meter=self._meter(name),
            lifetimes=partial(lifetimes.handle, name) if lifetimes else None,
            stand_ins=stand_ins,
            query=partial(_add_query, BaseQuery(path, query)) if (query := service.base_query()) else None,
            oauth=partial(self._oauth.handle, name) if isinstance(backend, Upstream) else None,
            replay=replay_or_refusal(context, name, service, self._replay),
        )
        passthrough = handler(ServicePipeline(settings, context.recorder), backend, service.protocol)
        if context.is_guarded:
            settings = replace(settings, outages=partial(sever_on_outage, self._note_outage))
        pipeline = context.gateway.add_pipeline(settings)
        is_real = context.is_guarded and service.form != "script"
        handle = handler(pipeline, backend, service.protocol, passes_websocket=is_real)
        if signer and isinstance(backend, Upstream) and not (self._replay and self._replay.replaces(name)):
            handle = partial(_timed, backend.timing, signer, handle)
        variable = service_variable(name, "URL")
        route = Route(name, Address.of(url), path, handle, refuser := pipeline.connection_refuser())
        origin = self._listen(handle, "", refuser=refuser)
        variables = {variable: origin + path}
        if isinstance(backend, Upstream):
            self._oauth.add(name, backend.address, None if service.intercept else origin, is_ours=bool(port))
            self._oauth.has_replays |= isinstance(settings.replay, ReplayMiddleware)
        if stand_ins:
            renew = token_handler(pipeline, stand_ins.serve_token)
            refuser = pipeline.connection_refuser(for_tokens=True)
            variables[service_variable(name, "TOKEN_URL")] = self._listen(renew, "/token", refuser=refuser)
        return credentials | Attachment(
            variables=variables,
            fault_free_routes={variable: partial(self._listen, passthrough, path, fault_free=True)},
            fallback_handlers={name: handler(pipeline, backend, service.protocol, by_reflex=True)},
            ports_to_start={name: port} if port else {},
            intercepted=(route,) if service.intercept else (),
        )

    def _signer(self, name: str, service: Service, upstream: Upstream, stand_ins: StandIns | None) -> Signer:
        context = self._context

        def secrets() -> Iterator[tuple[str, str]]:
            yield from stand_ins.pairs() if stand_ins else ()
            yield from ((each, each) for each in aws_secrets(context.campaign, is_guarded=context.is_guarded))

        date = time.time if service.url else context.recorder.clock.date
        return Signer(name, upstream.address.authority, secrets, date, context.recorder)

    def _note_outage(self, text: str) -> None:
        self._context.recorder.add(Noted(text=text, code="outage"))

    def _meter(self, name: str) -> Meter:
        context, prices = self._context, self._context.campaign.prices
        has_a_limit = (context.campaign.limits.cost or context.campaign.live) is not None
        has_a_limit |= any(task.has_cost_budget for task in context.campaign.tasks.values())
        unheard = context.gateway.unheard if has_a_limit and not context.is_guarded else None
        meter = Meter(name, self._bill, lambda model: price_of(prices, model) is not None, unheard)
        context.cleanup.callback(meter.close)  # for what a check has begun
        return meter

    def _bill(self, bill: Billed) -> None:
        bill = priced(bill, self._context.campaign.prices)
        bill.unseen = bill.unseen and self._context.recorder.redactor.text(bill.unseen)
        self._context.charge(self._context.recorder.add(bill))

    def _listen(
        self,
        handle: Handler,
        path: str,
        *,
        fault_free: bool = False,
        refuser: Callable[[], bool] | None = None,
    ) -> str:
        port = self._context.gateway.listen_http(handle, fault_free=fault_free, refuser=refuser)
        return f"http://{LOOPBACK}:{port}{path}"

    def _backend(
        self, settings: PipelineSettings, service: Service, port: int | None
    ) -> tuple[Backend, PipelineSettings]:
        """The backend, and the settings with the middleware for its cookies and links."""
        context, name = self._context, settings.service
        if service.form == "script":
            return ScriptedModel(service.turns, context.recorder, service.on_tool_error), settings
        if port:
            upstream = context.gateway.upstream(
                name, f"http://{LOOPBACK}:{port}", is_ours=True, is_live=False
            )
            cookies = partial(self._cookies.handle, upstream.address)
            return upstream, replace(settings, cookies=cookies, links=partial(hide_port, port))
        upstream = context.gateway.upstream(name, service.resolved_address(), is_ours=False, is_live=True)
        settings = replace(settings, cookies=partial(self._cookies.handle, upstream.address))
        if context.is_guarded or service.intercept or context.campaign.isolation == "sandbox":
            return upstream, settings
        text = (
            f"Replies of {name} hold links to its real address. An agent that follows one meets no fault, "
            f"and `forbid` does not see it. Give {name} `intercept: true`."
        )
        noted = Noted(text=text, service=name, code="links_to_itself")
        if self._is_watched(settings):
            noted = Noted(text=text, spoils="inconclusive", code="unseen_call")
        note = cache(lambda: context.recorder.add(noted))
        links = partial(notice_links, f"{upstream.address.authority}{service.base_path()}", note)
        return upstream, replace(settings, links=links)

    def _is_watched(self, settings: PipelineSettings) -> bool:
        """Whether a fault or rule must see every call. Controls count too, so that a run stops early."""
        patterns = filter(None, (rule.call or rule.twice for rule in settings.forbid))
        profiles = self._context.campaign.profiles.values()
        return bool(
            settings.schedules
            or any(each.service in (None, settings.service) for each in patterns)
            or any(fault.service == settings.service for each in profiles for fault in each.faults)
        )

    def _stand_ins(self, name: str, service: Service, variable: str, lifetimes: Lifetimes) -> Attachment:
        fresh = partial(self._fresh_credential, name) if service.auth.refresh else None
        announce = partial(lifetimes.issue, name, key="access_token")
        stand_ins = StandIns(name, service.real_secret(), self._context.recorder, fresh, announce)
        return Attachment(
            variables={
                variable: stand_ins.for_others,
                service_variable(name, "REFRESH_TOKEN"): stand_ins.refresh_token,
            },
            agent_variables={variable: stand_ins.for_agent},
            stand_ins={name: stand_ins},
        )


async def _add_query(query: BaseQuery, onward: Backend, call: Call, sink: Sink) -> None:
    await onward(replace(call, request=query.added_to(call.request)), sink)


async def _timed(
    timing: UpstreamTiming, signer: Signer, handle: Handler, request: Request, sink: Sink
) -> None:
    if not (timing.clock.real_for_good or signer.can_sign(request)):
        timing.asked(request)
    await handle(request, sink)
