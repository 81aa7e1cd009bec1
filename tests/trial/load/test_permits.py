import pytest
import trio

from hardknock_chaos.trial.load import permits as module
from hardknock_chaos.trial.load.permits import cpu_permits


@pytest.fixture(autouse=True)
def crowded(monkeypatch):
    monkeypatch.setattr(module, "_AT_ONCE", 2)
    monkeypatch.setattr(module, "machine_load", lambda: 8)


async def starts(count, *, lasting=10, is_needed=True):
    times = []

    async def trial():
        with cpu_permits() as (starting, _):
            await starting.take()
            starting.is_needed = lambda: is_needed
            await starting.take()
            times.append(trio.current_time())
            await trio.sleep(lasting)

    async with trio.open_nursery() as nursery:
        for _ in range(count):
            nursery.start_soon(trial)
    return pytest.approx(times, abs=0.011)


async def test_a_turn_passes_on_when_it_ends(autojump_clock):
    assert await starts(6, lasting=0.1) == [0, 0, 0.1, 0.1, 0.2, 0.2]


async def test_a_long_turn_lapses(autojump_clock):
    assert await starts(6) == [0, 0, 0.25, 0.25, 0.5, 0.5]


async def test_an_agent_that_only_waits_holds_up_nobody(autojump_clock):
    assert await starts(6, is_needed=False) == [0] * 6


async def test_an_idle_core_lets_the_next_in(autojump_clock, monkeypatch):
    monkeypatch.setattr(module, "machine_load", lambda: 0.5)
    assert await starts(4) == [0] * 4


async def test_a_start_does_not_wait_for_endings(autojump_clock):
    with cpu_permits() as (_, first), cpu_permits() as (_, second):
        await first.take()
        await second.take()
        assert await starts(2) == [0, 0]
