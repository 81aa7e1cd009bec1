import os
import subprocess
import time
from pathlib import Path

import pytest
import trio

from hardknock_chaos.trial import strain
from hardknock_chaos.trial.strain import Strain, is_computing, monitor


async def test_a_blocked_loop_shows_as_lag_in_the_trials_that_it_held_up():
    ticked, left = Strain(), Strain()
    with monitor().watching(ticked):
        with monitor().watching(left):
            time.sleep(0.25)
        await trio.sleep(0.01)
    assert min(ticked.lag_ms, left.lag_ms) >= 190
    assert ticked.load >= 0
    assert Strain().lag_ms is None


async def starts_at(count, is_busy=True):
    started, times = trio.Event(), []
    started.set()
    async with trio.open_nursery() as nursery:
        for _ in range(count):
            await nursery.start(monitor().stagger, started, lambda: is_busy)
            times.append(trio.current_time())
    return times


async def test_agents_start_in_turns_only_on_a_crowded_machine(autojump_clock, monkeypatch):
    at_once = strain._STARTING_AT_ONCE
    monkeypatch.setattr(strain, "machine_load", lambda: 0.5)
    assert set(await starts_at(3 * at_once)) == {0}
    monkeypatch.setattr(strain, "machine_load", lambda: 8)
    assert set(await starts_at(3 * at_once, is_busy=False)) == {0}
    assert await starts_at(3 * at_once) == [0] * at_once + [0.25] * at_once + [0.5] * at_once


@pytest.mark.skipif(not Path("/proc/thread-self/children").exists(), reason="/proc lists no children")
def test_a_waiting_tree_is_not_computing():
    assert is_computing(os.getpid())
    with subprocess.Popen(["sh", "-c", "cat; true"], stdin=subprocess.PIPE) as waiting:
        while is_computing(waiting.pid):
            time.sleep(0.01)


def test_a_trial_records_lag_and_load_and_show_prints_them(lab):
    [trial] = lab.run({"agent": {"command": "true"}, "controls": 1})["trials"]
    assert min(trial["lag_ms"], trial["load"]) >= 0
    assert f"load {trial['load']:.1f} for each core" in lab.cli("show", trial["id"]).stdout
