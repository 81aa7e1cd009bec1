"""The services that speak HTTP: `url`, `start` and `script`."""

import os
from functools import cache, partial

from hardknock_chaos.campaign.model.prices import cost_of
from hardknock_chaos.campaign.model.services import Service
from hardknock_chaos.campaign.model.variables import service_variable
from hardknock_chaos.common.loopback import LOOPBACK
from hardknock_chaos.gateway.backends.cookies import Cookies
from hardknock_chaos.gateway.backends.links import with_links_noticed, with_port_hidden
from hardknock_chaos.gateway.backends.meter import metered
from hardknock_chaos.gateway.backends.scripted import ScriptedModel
from hardknock_chaos.gateway.backends.stand_ins import StandIns
from hardknock_chaos.gateway.backends.upstream import with_outages_unanswered
from hardknock_chaos.gateway.core.sink import Origin
from hardknock_chaos.gateway.gateway import handler
from hardknock_chaos.gateway.net.dialer import Address
from hardknock_chaos.gateway.pipeline.pipeline import PipelineSettings, ServicePipeline
from hardknock_chaos.gateway.transports.http_server import Handler
from hardknock_chaos.gateway.transports.proxy import Route
from hardknock_chaos.history import Billed, Noted
from hardknock_chaos.trial.context import ServiceContext
from hardknock_chaos.trial.services.hooks import fresh_credential
from hardknock_chaos.trial.services.ports import reserved_port
from hardknock_chaos.trial.services.replay import TrialReplay


class HttpServices:
    def __init__(self, context: ServiceContext, replay: TrialReplay | None) -> None:
        self.routes: list[Route] = []
        """Of the services to intercept."""
        self.ports_to_start: dict[str, int] = {}
        self._context = context
        self._replay = replay
        self._cookies = Cookies()
        passed = {name.lower() for name in context.agent.pass_env}
        context.gateway.uses_http_proxy = context.is_guarded or not passed.isdisjoint(
            ("http_proxy", "all_proxy")
        )

    async def add(self, settings: PipelineSettings, service: Service) -> None:
        context, name = self._context, settings.service
        url, path = service.resolved_address(), service.base_path()
        origin = metered(name, self._origin(settings, service), self._bill)
        if service.auth.secret_env:
            origin = self._with_stand_ins(name, service, service.auth.secret_env, origin)
        if self._replay:
            origin = self._replay.around(name, origin)
        pipeline = context.gateway.add_pipeline(settings)
        is_real = context.is_guarded and service.form != "script"
        handle = handler(pipeline, origin, service.protocol, passes_websocket=is_real)
        if context.is_guarded:
            handle = with_outages_unanswered(
                handle, lambda text: context.recorder.add(Noted(text=text, code="outage"))
            )
        context.ways_in[name] = handler(pipeline, origin, service.protocol, is_aside=True)
        calm = handler(ServicePipeline(PipelineSettings(name), context.recorder), origin, service.protocol)
        variable = service_variable(name, "URL")
        context.variables[variable] = self._listen(handle, path)
        context.fault_free_routes[variable] = partial(self._listen, calm, path)
        if service.intercept:
            self.routes.append(Route(name, Address.of(url), path, handle))

    def _bill(self, bill: Billed) -> None:
        bill.cost = cost_of(bill, self._context.campaign.prices)
        self._context.charge(self._context.recorder.add(bill))

    def _listen(self, handle: Handler, path: str) -> str:
        return f"http://{LOOPBACK}:{self._context.gateway.listen_http(handle)}{path}"

    def _origin(self, settings: PipelineSettings, service: Service) -> Origin:
        context, name = self._context, settings.service
        if service.form == "script":
            return ScriptedModel(service.turns)
        if service.form == "start":
            port = self.ports_to_start[name] = context.cleanup.enter_context(reserved_port())
            upstream = context.gateway.upstream(name, f"http://{LOOPBACK}:{port}", is_ours=True)
            return with_port_hidden(self._cookies.around(upstream, upstream.address), port)
        upstream = context.gateway.upstream(name, service.resolved_address(), is_ours=False)
        origin = self._cookies.around(upstream, upstream.address)
        if context.is_guarded or service.intercept or context.campaign.isolation == "sandbox":
            return origin
        text = (
            f"Replies of {name} hold links to its real address. An agent that follows one meets no fault, "
            f"and `forbid` does not see it. Give {name} `intercept: true`."
        )
        noted = Noted(text=text, service=name, code="links_to_itself")
        if self._is_watched(settings):
            noted = Noted(text=text, spoils="inconclusive", code="unseen_call")
        note = cache(lambda: context.recorder.add(noted))
        return with_links_noticed(origin, f"{upstream.address.authority}{service.base_path()}", note)

    def _is_watched(self, settings: PipelineSettings) -> bool:
        """A control counts too if a profile strikes the service, so that the run stops at its cheapest."""
        patterns = filter(None, (rule.call or rule.twice for rule in settings.forbid))
        profiles = self._context.campaign.profiles.values()
        return bool(
            settings.schedules
            or any(each.service in (None, settings.service) for each in patterns)
            or any(fault.service == settings.service for each in profiles for fault in each.faults)
        )

    def _with_stand_ins(self, name: str, service: Service, variable: str, origin: Origin) -> Origin:
        context, refresh = self._context, service.auth.refresh
        fresh = partial(fresh_credential, context, name, refresh) if refresh else None
        stand_ins = StandIns(name, os.environ[variable].strip(), origin, context.recorder, fresh)
        context.variables[variable] = stand_ins.for_others
        context.variables[service_variable(name, "TOKEN_URL")] = self._listen(stand_ins.serve_token, "/token")
        context.variables[service_variable(name, "REFRESH_TOKEN")] = stand_ins.refresh_token
        context.agent_variables[variable] = stand_ins.for_agent
        context.stand_ins[name] = stand_ins
        return stand_ins
