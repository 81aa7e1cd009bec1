import os
import subprocess
import time
from pathlib import Path

import pytest
import trio

from hardknock_chaos.trial.load.machine import is_computing
from hardknock_chaos.trial.load.stats import LoadStats, load_monitor


async def test_a_blocked_loop_shows_as_lag_in_the_trials_that_it_held_up():
    ticked, left = LoadStats(), LoadStats()
    with load_monitor().watching(ticked):
        with load_monitor().watching(left):
            time.sleep(0.25)
        await trio.sleep(0.01)
    assert min(ticked.lag_ms, left.lag_ms) >= 190
    assert ticked.load >= 0
    assert LoadStats().lag_ms is None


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
