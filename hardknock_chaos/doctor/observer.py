"""Watches an agent's processes from outside, for what the gateway cannot see."""

import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

import psutil

_POLL_SECONDS = 0.05


@dataclass
class Observed:
    """What was seen of one trial's agent. Its processes are sampled, so a short connection can be missed."""

    bypasses: set[tuple[str, int]] = field(default_factory=set)
    """The addresses that the agent connected to, other than the gateway's and its own."""
    last_programs: list[str] = field(default_factory=list)
    """The names of the agent's innermost processes in the last sample."""


@contextmanager
def watching() -> Iterator[defaultdict[str, Observed]]:
    """Sample this process's agents in a thread. Gives what was seen, by trial id."""
    observed = defaultdict[str, Observed](Observed)
    done = threading.Event()

    def keep_sampling() -> None:
        while not done.wait(_POLL_SECONDS):
            with suppress(psutil.Error):
                for trial, processes in _agents().items():
                    _sample(observed[trial], processes)

    thread = threading.Thread(target=keep_sampling)
    thread.start()
    try:
        yield observed
    finally:
        done.set()
        thread.join()


def _sample(observed: Observed, agents: list[psutil.Process]) -> None:
    connections = [each for process in agents for each in process.net_connections("tcp")]
    ours = {each.laddr for each in (*psutil.Process().net_connections("tcp"), *connections)}
    own_ports = {address.port for address in ours if address}
    observed.bypasses |= {
        (each.raddr.ip, each.raddr.port)
        for each in connections
        if each.raddr and each.raddr.port not in own_ports
    }
    parents = {process.ppid() for process in agents}
    observed.last_programs = sorted({process.name() for process in agents if process.pid not in parents})


def _agents() -> dict[str, list[psutil.Process]]:
    found = defaultdict(list)
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            variables = process.environ()
            if "HK_TRIAL_ID" in variables and "HK_TRIAL_DIR" not in variables:
                found[variables["HK_TRIAL_ID"]].append(process)
    return found
