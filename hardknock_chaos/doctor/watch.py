"""Looks at an agent's processes from outside, for what the gateway cannot see."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

import psutil

_SECONDS_BETWEEN_LOOKS = 0.05


@dataclass
class Observed:
    """It is sampled, so a brief connection can be missed."""

    bypasses: set[tuple[str, int]] = field(default_factory=set)
    """The addresses that the agent connected to, other than the gateway's and its own."""
    last_programs: list[str] = field(default_factory=list)
    """The innermost of its processes when it was last seen."""


@contextmanager
def watching() -> Iterator[Observed]:
    observed, done = Observed(), threading.Event()

    def keep_looking() -> None:
        while not done.wait(_SECONDS_BETWEEN_LOOKS):
            with suppress(psutil.Error):
                _look(observed)

    thread = threading.Thread(target=keep_looking)
    thread.start()
    try:
        yield observed
    finally:
        done.set()
        thread.join()


def _look(observed: Observed) -> None:
    harness = psutil.Process()
    agents = [process for process in harness.children(recursive=True) if _is_the_agents(process)]
    if not agents:
        return
    connections = [each for process in agents for each in process.net_connections("tcp")]
    ours = {each.laddr for each in (*harness.net_connections("tcp"), *connections)}
    own_ports = {address.port for address in ours if address}
    observed.bypasses |= {
        (each.raddr.ip, each.raddr.port)
        for each in connections
        if each.raddr and each.raddr.port not in own_ports
    }
    parents = {process.ppid() for process in agents}
    observed.last_programs = sorted({process.name() for process in agents if process.pid not in parents})


def _is_the_agents(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        names = process.environ()
        return "HK_TRIAL_ID" in names and "HK_TRIAL_DIR" not in names
    return False
