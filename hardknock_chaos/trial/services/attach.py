"""Puts a campaign's services behind a gateway, and combines what each of them adds."""

import re
import secrets
from collections.abc import Callable, Sequence
from functools import cached_property, partial

import trio

from hardknock_chaos.campaign.model.host import HostUser
from hardknock_chaos.campaign.model.rules import Rule
from hardknock_chaos.campaign.model.services import Service
from hardknock_chaos.campaign.model.variables import argv_of, service_variable
from hardknock_chaos.common.loopback import LOOPBACK, past_proxies
from hardknock_chaos.common.settings import Command
from hardknock_chaos.faults.schedule import Schedule
from hardknock_chaos.gateway.core.sink import Sink
from hardknock_chaos.gateway.injection.injector import Perform
from hardknock_chaos.gateway.injection.lifetimes import Lifetimes
from hardknock_chaos.gateway.net.dialer import Address
from hardknock_chaos.gateway.net.toxiproxy import TcpProxies
from hardknock_chaos.gateway.pipeline.admission import Admission
from hardknock_chaos.gateway.pipeline.pipeline import PipelineSettings
from hardknock_chaos.gateway.recovery.driver import ArmedReflex, Reflexes
from hardknock_chaos.gateway.recovery.fallback import FallbackRoute
from hardknock_chaos.gateway.transports.proxy import Route
from hardknock_chaos.gateway.transports.tcp import TcpService
from hardknock_chaos.history import Noted
from hardknock_chaos.processes.client import Finished
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.reflexes.registry import strategy_of
from hardknock_chaos.results import Treatment
from hardknock_chaos.trial.context import PrivateDirs, ServiceContext
from hardknock_chaos.trial.environment.variables import Variables
from hardknock_chaos.trial.services import shims
from hardknock_chaos.trial.services.attachment import Attachment
from hardknock_chaos.trial.services.commands import ServiceFailed, how_it_failed, run_service
from hardknock_chaos.trial.services.http import HttpServices
from hardknock_chaos.trial.services.network import open_network, trust_as_env_files_do
from hardknock_chaos.trial.services.replay import TrialReplay

_RESET_TIMEOUT = 300.0
_REFRESH_TIMEOUT = 60.0


def armed_reflexes(service: str | None, treatments: Sequence[Treatment]) -> list[ArmedReflex]:
    """The reflexes on a service or, with None, those on the agent's process."""
    own = (each for each in treatments if each.service == service)
    return [ArmedReflex(each.id, strategy_of(each.strategy)) for each in own if each.strategy]


class Services:
    """A campaign's services behind one gateway. With no `replay`, none is replayed or reset."""

    def __init__(self, context: ServiceContext, variables: Variables, replay: TrialReplay | None) -> None:
        self.attached = Attachment(variables=variables)
        self._context = context
        self._services = context.campaign.services
        self._replay = replay
        self._http = HttpServices(context, replay, self._fresh_credential)
        self._fallbacks: dict[str, FallbackRoute] = {}

    async def open(
        self,
        treatments: Sequence[Treatment],
        seed: int,
        *,
        schedules: Sequence[Schedule] = (),
        perform: Perform | None = None,
        gate: Admission | None = None,
        forbid: Sequence[Rule] = (),
    ) -> None:
        """Attach, start and reset them. All get their addresses first, since they may call each other."""
        context, replay = self._context, self._replay
        trust_as_env_files_do(context.campaign)
        lifetimes = Lifetimes(schedules, context.recorder)
        for name, service in self._services.items():
            own = [schedule for schedule in schedules if schedule.fault.service == name]
            reroute = partial(self._reroute, name, service.fallback) if service.fallback else None
            reflexes = Reflexes(armed_reflexes(name, treatments), seed, partial(self._renew, name), reroute)
            settings = PipelineSettings(name, own, service.safe_to_repeat, perform, reflexes, gate, forbid)
            self.attached |= await self._attach(settings, service, lifetimes)
        self.attached |= await open_network(context, self.attached, partial(self._discover, lifetimes))
        live = {name: each for name, each in self._services.items() if not (replay and replay.replaces(name))}
        async with trio.open_nursery() as starting:
            for name, port in self.attached.ports_to_start.items():
                if name in live:
                    env = self.trusted_environment(live[name], {"HK_PORT": str(port)})
                    starting.start_soon(context.nursery.start, run_service, context, name, port, env)
        for name, service in live.items():
            if service.reset and replay:
                finished = await self._run_hook(name, service.reset, _RESET_TIMEOUT)
                if finished.exit_code != 0:
                    raise ServiceFailed(f"The reset of {name} {how_it_failed(finished)}")

    async def _attach(self, settings: PipelineSettings, service: Service, lifetimes: Lifetimes) -> Attachment:
        if service.form == "stdio":
            environment = partial(self.trusted_environment, service, {})
            return shims.attach_stdio(
                self._context,
                settings,
                service,
                environment,
                lambda: self.attached.server_launcher,
                self._replay,
            )
        if service.form == "program":
            return shims.attach_program(self._context, settings, service)
        if service.form == "tcp":
            return await _attach_tcp(self._context, settings, service)
        return self._http.attach(settings, service, lifetimes)

    def _discover(self, lifetimes: Lifetimes, address: Address) -> Route:
        """Attach a service for an undeclared address that the agent has just reached."""
        assert self._context.discover is not None
        assert self._replay is not None
        name, service = self._context.discover(address)
        attachment = self._http.attach(PipelineSettings(name), service, lifetimes)
        self._replay.note_late_service()
        return attachment.intercepted[0]

    def trusted_environment(
        self, owner: HostUser, given: Variables, private_dirs: PrivateDirs | None = None
    ) -> Variables:
        """The environment of a service, check or drift. The host gives real secrets, not stand-ins."""
        context = self._context
        own = owner.from_host()
        shared = {name: text for name, text in self.attached.variables.items() if name not in own}
        variables = shared | {"HK_TRIAL_DIR": str(context.state_folder)} | given
        env = context.environment(owner, variables, private_dirs or context.new_private_dirs())
        return context.on_trial_clock(env)

    @cached_property
    def fault_free_variables(self) -> Variables:
        """Addresses at which the services meet no fault. Their ports open at the first use."""
        return {name: open_route() for name, open_route in self.attached.fault_free_routes.items()}

    async def _run_hook(self, name: str, command: Command, timeout: float) -> Finished:
        """Run `reset` or `auth.refresh`, with the host's variables and addresses that meet no fault."""
        context = self._context
        ours = {key: value for key, value in self.attached.variables.items() if key.startswith("HK_")}
        ours |= {**self.fault_free_variables, "HK_TRIAL_DIR": str(context.state_folder)}
        env, cwd = (
            past_proxies({**self._services[name].host.variables, **ours}, ours),
            context.campaign.folder,
        )
        if self._services[name].form != "url":  # It may date a token, so it goes by its service's clock.
            env = context.on_trial_clock(env)
        with context.recorder.clock.outside():
            return await context.supervisor.run(argv_of(command, env), env=env, cwd=cwd, timeout=timeout)

    async def _fresh_credential(self, name: str) -> str | None:
        """The credential that `auth.refresh` printed. If it printed none, a note in the history says why."""
        if not (command := self._services[name].auth.refresh):
            return None
        if self._replay and self._replay.replaces(name):  # A recording accepts any credential.
            self._context.recorder.redactor.add([made_up := secrets.token_hex(20)])
            return made_up
        done = await self._run_hook(name, command, _REFRESH_TIMEOUT)
        self._context.recorder.redactor.add(done.stdout.split())
        if done.exit_code == 0 and re.fullmatch(r"[ -~]+", credential := done.stdout.strip()):
            return credential
        why = "did not print one line with a credential." if done.exit_code == 0 else how_it_failed(done)
        self._context.recorder.add(Noted(text=f"The auth.refresh of {name} {why}", code="refresh_failed"))
        return None

    async def _renew(self, name: str, presented: str) -> str | None:
        stand_ins = self.attached.stand_ins.get(name)
        return await (stand_ins.renew_for(presented) if stand_ins else self._fresh_credential(name))

    async def _reroute(
        self, name: str, fallback: str, call: Call, sink: Sink, on_going: Callable[[], object]
    ) -> bool:
        """The route is made at its first use, since the fallback may be attached after the service."""
        if name not in self._fallbacks:
            stand_ins = self.attached.stand_ins.get(fallback)
            self._fallbacks[name] = FallbackRoute(
                self.attached.fallback_handlers[fallback],
                (self._services[name].base_path(), self._services[fallback].base_path()),
                stand_ins.for_others if stand_ins else None,
                on_stdio=self._services[fallback].form == "stdio",
            )
        return await self._fallbacks[name](call, sink, on_going)


async def _attach_tcp(context: ServiceContext, settings: PipelineSettings, service: Service) -> Attachment:
    """A TCP service is reached through Toxiproxy."""
    variable = service_variable(settings.service, "ADDRESS")
    if context.toxiproxy is None:  # under guard, with neither fault nor reflex to apply
        return Attachment(variables={variable: service.resolved_address()})
    gateway, proxies = context.gateway, TcpProxies(context.toxiproxy)
    context.cleanup.push_async_callback(proxies.aclose)
    await proxies.prepare()
    host, _, port = service.resolved_address().rpartition(":")
    address = host.strip("[]"), int(port)
    tcp = TcpService(settings.service, address, settings.schedules, proxies, context.recorder)
    open_fault_free = partial(gateway.listen, tcp.serve_passthrough, fault_free=True)
    return Attachment(
        variables={variable: f"{LOOPBACK}:{gateway.listen_tcp(tcp)}"},
        fault_free_routes={variable: lambda: f"{LOOPBACK}:{open_fault_free()}"},
        after_a_failure=(tcp.note_if_down,),
    )
