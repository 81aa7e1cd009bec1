"""Runs the user's command with guard's own streams, terminal and signals."""

import os
import resource
import signal
import socket
import sys
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, nullcontext, suppress
from itertools import count
from pathlib import Path

import trio

from hardknock_chaos.common.endings import as_a_shell_reports
from hardknock_chaos.gateway.net.transfer import STREAM_ERRORS
from hardknock_chaos.gateway.recovery.driver import ArmedReflex
from hardknock_chaos.guard.inputs import CommandInputs
from hardknock_chaos.guard.log import GuardLog
from hardknock_chaos.guard.monitor import LEAVE_THEM, SOME_LEFT
from hardknock_chaos.history import Exited
from hardknock_chaos.processes.client import encode_request
from hardknock_chaos.trial.agent.launch import restart_after

_ENDING = (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM)
_FORWARDED = (*_ENDING, signal.SIGUSR1, signal.SIGUSR2, signal.SIGALRM, signal.SIGWINCH, signal.SIGCONT)
# Ctrl-C in a terminal that the command has taken over, and a closed pipe, as with `| head`.
_DELIBERATE_EXITS = {code for each in (signal.SIGINT, signal.SIGPIPE) for code in (-each, 128 + each)}


class GuardedCommand:
    """The user's command, which is restarted with the same input if a reflex says so."""

    def __init__(
        self, argv: Sequence[str], env: Mapping[str, str], reflexes: Sequence[ArmedReflex], log: GuardLog
    ) -> None:
        self.left_some_running = False
        self._request = encode_request(argv, env, Path())
        self._reflexes = reflexes
        self._log = log
        self._inputs = CommandInputs() if reflexes else None
        self._was_told_to_end = False

    async def run(self) -> int:
        """Returns the command's exit code, or -N for signal N."""
        heeded = [each for each in _FORWARDED if signal.getsignal(each) != signal.SIG_IGN]  # as under nohup
        with trio.open_signal_receiver(*heeded) as signals:
            for restarts in count():
                async with AsyncExitStack() as launch:
                    # The input is settled before a restart is decided, and the monitor is told after that.
                    async with self._inputs.given() if self._inputs else nullcontext() as stdin:
                        lifeline = await launch.enter_async_context(_start_monitor(stdin))
                        reply = await self._run_once(lifeline, signals)
                    code = reply.replace(SOME_LEFT, b"").strip()
                    exit_code = int(code) if code else -signal.SIGKILL
                    if not code or not self._restarts(exit_code, restarts):
                        self.left_some_running = SOME_LEFT in reply
                        if code:
                            with suppress(*STREAM_ERRORS):
                                await lifeline.send_all(LEAVE_THEM)
                        break
                if self._inputs:
                    self._inputs.rewind()
        return exit_code

    def _restarts(self, exit_code: int, restarts: int) -> bool:
        restart = restart_after(self._reflexes, Exited(exit_code=exit_code), restarts)
        if not restart or not self._inputs or self._was_told_to_end or exit_code in _DELIBERATE_EXITS:
            return False
        if obstacle := self._inputs.obstacle():
            self._log.warn(f"the command is not restarted: {obstacle}")
            restart.outcome = "refused"
        self._log.add(restart)
        return not obstacle

    async def _run_once(self, lifeline: trio.SocketStream, signals: AsyncIterator[int]) -> bytes:
        """Have the monitor run the command, forward signals to it, and return all that it sends back."""
        reply = b""
        async with trio.open_nursery() as nursery:
            with suppress(*STREAM_ERRORS):
                await lifeline.send_all(self._request)
                reply = bytes(await lifeline.receive_some())
                nursery.start_soon(self._forward, signals, lifeline)
                async for data in lifeline:
                    reply += data
            nursery.cancel_scope.cancel()
        return reply

    async def _forward(self, signals: AsyncIterator[int], lifeline: trio.SocketStream) -> None:
        async for number in signals:
            self._was_told_to_end |= number in _ENDING
            with suppress(*STREAM_ERRORS):
                await lifeline.send_all(bytes([number]))


@asynccontextmanager
async def _start_monitor(stdin: int | None) -> AsyncIterator[trio.SocketStream]:
    """Start `monitor.py`, and give the socket to it. Afterwards no process of guard's own is left."""
    near_end, far_end = socket.socketpair()
    with near_end, far_end:
        far_end.set_inheritable(True)
        script = Path(__file__).with_name("monitor.py")
        reaper = await trio.lowlevel.open_process(
            [sys.executable, "-I", "-S", script, str(far_end.fileno())], stdin=stdin, close_fds=False
        )
        lifeline = trio.SocketStream(trio.socket.socket(fileno=near_end.detach()))
    try:
        async with lifeline:
            yield lifeline
    finally:
        with trio.CancelScope(shield=True):
            await reaper.wait()


def end_like(exit_code: int) -> int:
    """Die of the signal that the command died of, since only that makes a shell stop its script."""
    if exit_code >= 0:
        return exit_code
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(OSError):
        signal.signal(-exit_code, signal.SIG_DFL)
    os.kill(os.getpid(), -exit_code)
    return as_a_shell_reports(exit_code)
