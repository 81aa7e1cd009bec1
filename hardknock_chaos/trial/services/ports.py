"""Reserves and probes the ports of commands that listen on HK_PORT."""

import errno
import random
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Literal

import trio

from hardknock_chaos.common.loopback import LOOPBACK
from hardknock_chaos.errors import HarnessError
from hardknock_chaos.processes.client import Process
from hardknock_chaos.processes.sandbox.bubblewrap import Sandbox, SandboxedProcess

# Below the range that the system hands out, so no other socket takes the port before its command does.
_PORTS = range(15000, 32000)
_PROBE_TIMEOUT = 3.0


@contextmanager
def reserved_port() -> Iterator[int]:
    """A free TCP port. Holding the UDP port of the same number keeps every other trial and run off it."""
    for port in random.sample(_PORTS, 200):
        with socket.socket(type=socket.SOCK_DGRAM) as claim:
            try:
                claim.bind((LOOPBACK, port))
                with socket.socket() as probe:
                    probe.bind((LOOPBACK, port))
            except OSError as error:
                if error.errno == errno.EADDRINUSE:
                    continue
                raise
            yield port
            return
    raise HarnessError("No free loopback port was found.", "Lower limits.concurrency.")


async def accepts(port: int, process: Process | SandboxedProcess, sandbox: Sandbox | None = None) -> bool:
    """Wait until the port accepts. False if the command failed first; one that exits 0 may have forked."""
    pause, is_listening = 0.005, sandbox.is_listening if sandbox else _is_listening
    while not process.returncode:
        if await is_listening(port):
            return True
        await trio.sleep(pause := min(pause * 1.3, 0.1))
    return False


async def state_of(port: int) -> Literal["serving", "closed", "stuck"]:
    """A server's state. The probe sends no request: it hangs up, and a live server then does the same."""
    with trio.socket.socket() as probe, trio.move_on_after(_PROBE_TIMEOUT):
        try:
            await probe.connect((LOOPBACK, port))
        except OSError:
            return "closed"
        with suppress(OSError):
            probe.shutdown(socket.SHUT_WR)
            await probe.recv(1)
        return "serving"
    return "stuck"


async def _is_listening(port: int) -> bool:
    with trio.socket.socket() as probe, suppress(OSError):
        await probe.connect((LOOPBACK, port))
        return True
    return False
