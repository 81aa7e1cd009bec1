"""A delay makes up for the time that its request lost in the gateway, and for nothing else."""

import os
import sys
import time

import pytest
import trio

from hardknock_chaos.gateway.backends import upstream
from hardknock_chaos.protocols.call import Lag
from tests.support.wire import ok, open_wire

HELD = {"kind": "latency", "delay": "300ms"}


def send_and_stall(peer, data):
    os.write(peer.stream.socket.fileno(), data)
    time.sleep(0.1)


def test_lag_is_made_up_once():
    lag = Lag(3)
    assert [lag.rest_of(2) for _ in range(3)] == [0, 1, 2]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux says when data arrived")
async def test_a_stalled_gateway_shortens_the_hold_by_as_much(monkeypatch):
    lost, rest_of = [], Lag.rest_of
    monkeypatch.setattr(Lag, "rest_of", lambda lag, delay: lost.append(lag.seconds) or rest_of(lag, delay))

    async def service(request, peer):
        send_and_stall(peer, ok())

    async with open_wire(HELD, service=service) as wire:
        agent = await wire.connect()
        await agent.request()  # The kernel begins to stamp a moment after it is asked to.
        began = time.monotonic()
        send_and_stall(agent, b"GET / HTTP/1.1\r\n\r\n")
        await agent.message()
        assert time.monotonic() - began >= 0.3
    assert lost[-1] >= 0.15


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux says when data arrived")
@pytest.mark.parametrize(("dialling", "is_ours"), [(0.05, True), (1, False)])
async def test_connecting_on_loopback_is_lag_unless_the_service_held_it_up(monkeypatch, dialling, is_ours):
    clock, now, dial, lost = [0.0], trio.current_time, upstream.dial, []

    async def slow_dial(address, **how):
        clock[0] += dialling * 1000
        return await dial(address, **how)

    monkeypatch.setattr(upstream, "dial", slow_dial)
    monkeypatch.setattr(upstream, "_MAX_OWN_DIAL", upstream._MAX_OWN_DIAL * 1000)
    monkeypatch.setattr(trio, "current_time", lambda: now() + clock[0])
    monkeypatch.setattr(Lag, "rest_of", lambda lag, delay: lost.append(lag.seconds) or 0)
    async with open_wire(HELD) as wire:
        await wire.request()
    assert (lost[0] >= dialling * 1000) == is_ours


async def test_a_slow_service_and_a_second_delay_still_add_up():
    async def service(request, peer):
        await trio.sleep(0.2)
        await peer.send(ok())

    async with open_wire(HELD, HELD, service=service) as wire:
        began = time.monotonic()
        await wire.request()
        assert time.monotonic() - began >= 0.8
