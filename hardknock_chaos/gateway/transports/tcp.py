"""A TCP service in one trial. Each connection is a step, and faults strike it as its data passes."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import count

import trio

from hardknock_chaos.errors import HarnessError, leaves
from hardknock_chaos.faults.network import Network, Toxic
from hardknock_chaos.faults.schedule import Hit, Schedule
from hardknock_chaos.gateway.core.recorder import Recorder
from hardknock_chaos.gateway.injection.hit import FaultHit
from hardknock_chaos.gateway.net.dialer import CONNECT_TIMEOUT
from hardknock_chaos.gateway.net.toxiproxy import TcpProxies, TcpProxy
from hardknock_chaos.gateway.net.transfer import splice
from hardknock_chaos.gateway.transports.tcp_relay import Flow, TcpRelay, reset
from hardknock_chaos.history import CONNECTION, Forwarded, Noted, Replied, Requested, Spared
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.dialect import Dialect, RequestInfo
from hardknock_chaos.protocols.messages import Request

_DOWN = "accepts no connection. Is it running at its `tcp` address?"
_LONG_SILENCE = 5.0


@dataclass
class TcpService:
    """The server for one TCP service's connections, which it passes through Toxiproxy."""

    name: str
    address: tuple[str, int]
    schedules: Sequence[Schedule]
    proxies: TcpProxies
    recorder: Recorder
    injecting: bool = False
    recorded: list["_Connection"] = field(default_factory=list)
    """The open connections that are in the history."""
    steps: "count[int]" = field(default_factory=lambda: count(1))
    ends: dict[int, float] = field(default_factory=dict)
    """When each fault's `duration` is over, by the fault's index."""
    has_hung_up: bool = False
    """The service closed a connection first. That is how some protocols end, and how a death looks."""

    def start_injecting(self) -> None:
        self.injecting = True

    async def stop_injecting(self) -> None:
        self.injecting = False
        for connection in list(self.recorded):
            connection.stop_injecting()

    async def serve(self, client: trio.SocketStream) -> None:
        await _Connection(self).serve(client)

    async def serve_passthrough(self, client: trio.SocketStream) -> None:
        if server := await self.dial():
            async with server:
                await splice(client, server)
        else:
            self.recorder.note_passthrough_problem(f"The service {self.name} {_DOWN}")
            reset(client)

    async def note_if_down(self) -> None:
        if not self.has_hung_up:
            return
        if server := await self.dial():
            await server.aclose()
        else:
            text = f"The service {self.name} closed a connection, and now {_DOWN}"
            self.recorder.add(Noted(text=text, code="service_down"))

    async def dial(self) -> trio.SocketStream | None:
        self.recorder.clock.stay_real(f"The agent used {self.name}, a TCP service that runs in real time.")
        try:
            with trio.fail_after(CONNECT_TIMEOUT):  # noqa: TID251 - the clock now stays real
                return await trio.open_tcp_stream(*self.address)  # noqa: TID251
        except (OSError, UnicodeError, trio.TooSlowError):
            return None


class _Connection:
    """One connection. If it was opened before the agent started, it is recorded from its next piece on."""

    _proxy: TcpProxy
    _timers: trio.Nursery

    def __init__(self, service: TcpService) -> None:
        self._service = service
        self._recorder = service.recorder
        self._call: Call | None = None
        self._opened_at = 0.0
        self._relay: TcpRelay | None = None
        self._undecided = list(service.schedules)
        self._hits: list[FaultHit] = []
        self._toxics: list[Toxic] = []
        """Those that are on, in the order in which data meets them."""
        self._allowances: dict[FaultHit, int] = {}
        """The bytes that may yet pass before each toxic has had an effect."""
        self._problem: str | None = None

    async def serve(self, client: trio.SocketStream) -> None:
        self._begin()
        try:
            if server := await self._service.dial():
                async with server:
                    await self._pass_data(client, server)
            else:
                self._problem = _DOWN
                reset(client)
        except* HarnessError as errors:
            self._recorder.add(Noted(text=str(leaves(errors)[0]), spoils="error", code="harness_error"))
        finally:
            self._conclude()

    async def _pass_data(self, client: trio.SocketStream, server: trio.SocketStream) -> None:
        if self._call:
            self._recorder.add(Forwarded(request=self._call.id))
        async with (
            self._service.proxies.connection() as (self._proxy, front, back),
            trio.open_nursery() as self._timers,
        ):
            up = Flow("upstream", client, front, back, server)
            down = Flow("downstream", server, back, front, client)
            self._relay = TcpRelay(up, down, self._prepare)
            await self._relay.run()
            self._conclude()
            self._timers.cancel_scope.cancel()

    def _begin(self) -> None:
        if self._call or not self._service.injecting:
            return
        number, step = next(self._recorder.request_ids), next(self._service.steps)
        self._call = Call(number, Request(CONNECTION, ""), Dialect(), RequestInfo(CONNECTION), step, 1)
        self._opened_at = self._recorder.elapsed
        name = self._service.name
        self._recorder.add(
            Requested(request=number, service=name, step=step, attempt=1, method=CONNECTION, digest=str(step))
        )
        self._service.recorded.append(self)
        for schedule in self._undecided:  # the step counts now, but only traffic is hit
            if isinstance(decision := schedule.strike(self._call, self._opened_at), Hit):
                schedule.take_back(decision)

    async def _prepare(self, flow: Flow, size: int) -> None:
        assert self._relay is not None
        self._begin()
        if flow is self._relay.down and size == 0:
            if self._relay.up.source_ended:
                return  # nobody is waiting for this close
            self._service.has_hung_up = True
            if not self._hits and (flow.source_broke or (self._relay.up.sent and not flow.sent)):
                self._problem = "dropped a connection without an answer."
        for schedule in list(self._undecided):
            fault = schedule.fault
            if isinstance(fault, Network) and fault.stream == flow.direction and fault.touches(size):
                await self._decide(schedule)
        for hit in list(self._allowances):
            if self._call and isinstance(toxic := hit.effect, Toxic) and toxic.stream == flow.direction:
                self._allowances[hit] -= size
                if self._allowances[hit] <= 0:
                    del self._allowances[hit]
                    self._relay.fired.append(toxic)
                    hit.fire()

    async def _decide(self, schedule: Schedule) -> None:
        now = self._recorder.elapsed
        if self._call is None or (decision := schedule.strike(self._call, now)) is None:
            return
        self._undecided.remove(schedule)
        if decision == "spared":
            self._recorder.add(Spared(fault=schedule.index, request=self._call.id))
            return
        toxic, ends = decision.effect, self._service.ends
        assert isinstance(toxic, Toxic)
        self._hits.append(hit := FaultHit(decision, self._call, self._recorder))
        self._proxy.is_clean = False
        await self._service.proxies.server.add_toxic(self._proxy.name, str(schedule.index), toxic)
        self._toxics.append(toxic)
        self._allowances[hit] = toxic.attributes.get("bytes", 0)
        if schedule.fault.duration is not None and toxic.type != "reset_peer":
            if ends.get(schedule.index, now) <= now:
                ends[schedule.index] = now + schedule.fault.duration
            self._timers.start_soon(self._lift, schedule.index, hit)

    async def _lift(self, fault: int, hit: FaultHit) -> None:
        await self._recorder.clock.sleep(self._service.ends[fault] - self._recorder.elapsed)
        toxic = hit.effect
        assert self._relay is not None and isinstance(toxic, Toxic)
        flow = self._relay.up if toxic.stream == "upstream" else self._relay.down
        async with flow.preparing:
            # What it holds would be rushed into a later toxic, and dropped if that took it too slowly.
            beside = [each for each in self._toxics if each.stream == toxic.stream]
            if beside[-1] is not toxic and not any(each.breaks for each in beside):
                await flow.until_toxiproxy_is_empty()
            await self._service.proxies.server.remove_toxic(self._proxy.name, str(fault))
            self._toxics = [each for each in self._toxics if each is not toxic]
        self._allowances.pop(hit, None)

    def stop_injecting(self) -> None:
        """A service may keep its connection for the checks, but not one with a toxic."""
        self._conclude()
        if self._relay and self._hits:
            self._relay.abort()

    def _conclude(self) -> None:
        if self._call is None:
            return
        call, self._call, relay = self._call, None, self._relay
        self._service.recorded.remove(self)
        for hit in self._hits:
            hit.close(self._hits)
        is_unanswered = relay and relay.up.sent and not relay.down.sent and not self._hits
        if is_unanswered and self._recorder.elapsed - self._opened_at > _LONG_SILENCE:
            self._problem = self._problem or "never answered on a connection."
        if self._problem:
            self._recorder.add(
                Noted(text=f"The service {self._service.name} {self._problem}", request=call.id)
            )
        is_cut = relay is not None and any(toxic.breaks for toxic in relay.fired)
        ok = relay is not None and not is_cut and not self._problem
        self._recorder.add(
            Replied(
                request=call.id,
                source="fault" if is_cut else "service",
                ending="whole" if ok else "cut" if relay and relay.down.delivered else "lost",
                ok=ok,
                upstream_trouble=self._problem is not None,
            )
        )
