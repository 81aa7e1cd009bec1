"""The services that speak HTTP: `url`, `start` and `script`."""

import os
from functools import cache, partial

from hardknock_chaos.campaign.prices import cost_of
from hardknock_chaos.campaign.services import Service
from hardknock_chaos.campaign.variables import service_variable
from hardknock_chaos.gateway.cookies import Cookies
from hardknock_chaos.gateway.dialer import Address
from hardknock_chaos.gateway.gateway import handler
from hardknock_chaos.gateway.http_server import Handler
from hardknock_chaos.gateway.lane import Lane, LaneSettings
from hardknock_chaos.gateway.links import with_links_noticed, with_port_hidden
from hardknock_chaos.gateway.meter import metered
from hardknock_chaos.gateway.proxy import Route
from hardknock_chaos.gateway.scripted import ScriptedModel
from hardknock_chaos.gateway.sink import Origin
from hardknock_chaos.gateway.stand_ins import StandIns
from hardknock_chaos.gateway.upstream import with_outages_unanswered
from hardknock_chaos.history import Billed, Noted
from hardknock_chaos.loopback import LOOPBACK
from hardknock_chaos.trial.housekeeping import fresh_credential
from hardknock_chaos.trial.ports import reserved_port
from hardknock_chaos.trial.replay import Deck
from hardknock_chaos.trial.stage import Stage


class HttpServices:
    def __init__(self, stage: Stage, deck: Deck | None) -> None:
        self.routes: list[Route] = []
        """Of the services to intercept."""
        self.ports_to_start: dict[str, int] = {}
        self._stage = stage
        self._deck = deck
        self._cookies = Cookies()
        passed = {name.lower() for name in stage.agent.pass_env}
        stage.gateway.uses_http_proxy = stage.is_guarded or not passed.isdisjoint(("http_proxy", "all_proxy"))

    async def add(self, settings: LaneSettings, service: Service) -> None:
        stage, name = self._stage, settings.service
        url, path = service.resolved_address(), service.base_path()
        origin = metered(name, self._origin(settings, service), self._bill)
        if service.auth.secret_env:
            origin = self._with_stand_ins(name, service, service.auth.secret_env, origin)
        if self._deck:
            origin = self._deck.around(name, origin)
        lane = stage.gateway.add_lane(settings)
        is_real = stage.is_guarded and service.form != "script"
        handle = handler(lane, origin, service.protocol, passes_websocket=is_real)
        if stage.is_guarded:
            handle = with_outages_unanswered(
                handle, lambda text: stage.recorder.add(Noted(text=text, code="outage"))
            )
        stage.ways_in[name] = handler(lane, origin, service.protocol, is_aside=True)
        calm = handler(Lane(LaneSettings(name), stage.recorder), origin, service.protocol)
        variable = service_variable(name, "URL")
        stage.variables[variable] = self._listen(handle, path)
        stage.side_doors[variable] = partial(self._listen, calm, path)
        if service.intercept:
            self.routes.append(Route(name, Address.of(url), path, handle))

    def _bill(self, bill: Billed) -> None:
        bill.cost = cost_of(bill, self._stage.campaign.prices)
        self._stage.charge(self._stage.recorder.add(bill))

    def _listen(self, handle: Handler, path: str) -> str:
        return f"http://{LOOPBACK}:{self._stage.gateway.listen_http(handle)}{path}"

    def _origin(self, settings: LaneSettings, service: Service) -> Origin:
        stage, name = self._stage, settings.service
        if service.form == "script":
            return ScriptedModel(service.turns)
        if service.form == "start":
            port = self.ports_to_start[name] = stage.cleanup.enter_context(reserved_port())
            upstream = stage.gateway.upstream(name, f"http://{LOOPBACK}:{port}", is_ours=True)
            return with_port_hidden(self._cookies.around(upstream, upstream.address), port)
        upstream = stage.gateway.upstream(name, service.resolved_address(), is_ours=False)
        origin = self._cookies.around(upstream, upstream.address)
        if stage.is_guarded or service.intercept or stage.campaign.isolation == "sandbox":
            return origin
        text = (
            f"Replies of {name} hold links to its real address. An agent that follows one meets no fault, "
            f"and `forbid` does not see it. Give {name} `intercept: true`."
        )
        noted = Noted(text=text, service=name, code="links_to_itself")
        if self._is_watched(settings):
            noted = Noted(text=text, spoils="inconclusive", code="unseen_call")
        note = cache(lambda: stage.recorder.add(noted))
        return with_links_noticed(origin, f"{upstream.address.authority}{service.base_path()}", note)

    def _is_watched(self, settings: LaneSettings) -> bool:
        """A control counts too if a profile strikes the service, so that the run stops at its cheapest."""
        patterns = filter(None, (rule.call or rule.twice for rule in settings.forbid))
        profiles = self._stage.campaign.profiles.values()
        return bool(
            settings.schedules
            or any(each.service in (None, settings.service) for each in patterns)
            or any(fault.service == settings.service for each in profiles for fault in each.faults)
        )

    def _with_stand_ins(self, name: str, service: Service, variable: str, origin: Origin) -> Origin:
        stage, refresh = self._stage, service.auth.refresh
        fresh = partial(fresh_credential, stage, name, refresh) if refresh else None
        stand_ins = StandIns(name, os.environ[variable].strip(), origin, stage.recorder, fresh)
        stage.variables[variable] = stand_ins.for_others
        stage.variables[service_variable(name, "TOKEN_URL")] = self._listen(stand_ins.serve_token, "/token")
        stage.variables[service_variable(name, "REFRESH_TOKEN")] = stand_ins.refresh_token
        stage.agent_variables[variable] = stand_ins.for_agent
        stage.stand_ins[name] = stand_ins
        return stand_ins
